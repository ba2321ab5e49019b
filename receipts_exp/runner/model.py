"""`model.ask`: a journalled reply if there is one, else a new attempt. Resuming is just running again."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from receipts_exp.runner.attempts import Turn, next_turn, replay
from receipts_exp.runner.caller import Caller
from receipts_exp.runner.holds import Holds
from receipts_exp.runner.job import Job, Step
from receipts_exp.runner.ledger import History
from receipts_exp.task import Rejected, Request

T = TypeVar("T")


class JournalledModel(ABC):
    """What one sample asks. A subclass says what to do where the journal has no answer."""

    def __init__(self, job: Job, sample: str, history: History) -> None:
        self._job, self._sample, self._history = job, sample, history
        self.steps: list[str] = []
        self._is_begun = False
        """Whether a call has been paid for that serves this sample alone."""

    async def ask(self, request: Request, parse: Callable[[str], T]) -> T:
        step = Step(self._job, self._sample, request)
        self.steps.append(step.key)
        seen, rejected = 0, None
        redo_round = self._history.redo_round_of(step)
        while True:
            attempts = self._history.attempts(step)
            self._is_begun |= request.owner is None and any(not call.is_excused for call in attempts)
            for call in attempts[seen:]:
                assert call.settle is not None
                try:
                    return replay(request, call.settle, partial(self._history.text, call), parse)
                except Rejected as error:
                    rejected = error
            seen = len(attempts)
            turn = next_turn(attempts, self._job.policy, redo_round)
            if turn is None:
                assert rejected is not None
                raise rejected
            stand_in = await self._attempt(step, turn, parse)
            if stand_in is not None:
                return parse(stand_in)

    @abstractmethod
    async def _attempt(self, step: Step, turn: Turn, parse: Callable[[str], object]) -> str | None:
        """Put the attempt in the journal, or give a text to go on with instead."""


class PayingModel(JournalledModel):
    def __init__(
        self,
        job: Job,
        sample: str,
        caller: Caller,
        priority: int,
        holds: Holds | None = None,
        *,
        may_be_dropped: bool = False,
    ) -> None:
        super().__init__(job, sample, caller.ledger)
        self._caller, self._priority, self._holds = caller, priority, holds
        self._may_be_dropped = may_be_dropped

    async def _attempt(self, step: Step, turn: Turn, parse: Callable[[str], object]) -> None:
        if self._holds is not None:
            stages = list(step.job.stages)
            later = len(stages) - 1 - stages.index(step.request.stage.name)
            await self._holds.take(self, step, turn.left + later, is_begun=self._is_begun)
        await self._caller.attempt(step, turn, parse, self._priority, self._check_wanted)

    def _check_wanted(self) -> None:
        """A study may have been settled while the sample waited for a slot."""
        if self._may_be_dropped and self._holds is not None and not self._is_begun:
            self._holds.check_wanted(self._job)
