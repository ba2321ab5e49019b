"""`model.ask`: a journalled reply if there is one, else a new attempt. Resuming is just running again."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from receipts_exp.runner.attempts import NextAttempt, next_turn, replay
from receipts_exp.runner.caller import Caller
from receipts_exp.runner.job import Job, Step
from receipts_exp.runner.ledger import History
from receipts_exp.runner.probation import Probation
from receipts_exp.task import Rejected, Request, Result

_POLL = 0.1
_PROBING_SAMPLES = 3
T = TypeVar("T")


class NotWanted(Exception):
    """The sample's group has stopped, and nothing has been paid for the sample."""


@dataclass
class _Hold:
    step: Step
    calls: int
    usd: float
    """One call's worst case, when it was last worked out."""


class Holds:
    def __init__(self, caller: Caller, is_wanted: Callable[[Job], bool]) -> None:
        self._caller, self._is_wanted = caller, is_wanted
        self._holds: dict[object, _Hold] = {}
        self._queue = asyncio.Lock()  # new samples begin in the order in which they came
        self._released = asyncio.Event()

    async def take(self, sample: object, step: Step, calls: int, *, is_begun: bool) -> None:
        """Hold the worst case of so many calls. A new sample waits until that fits, or until it is alone."""
        hold = _Hold(step, calls, self._caller.ledger.bounds.usd(step))
        if not (is_begun or sample in self._holds):
            async with self._queue:
                # A sample may ask several things at once. It must not wait for its own hold.
                while self._is_wanted(step.job) and not (sample in self._holds or self._fits(hold)):
                    self._caller.activity.check()
                    self._released.clear()
                    with (
                        self._caller.activity.waiting("room under the cap"),
                        contextlib.suppress(TimeoutError),
                    ):
                        await asyncio.wait_for(self._released.wait(), _POLL)
            self.check_wanted(step.job)
        self._holds[sample] = hold

    def check_wanted(self, job: Job) -> None:
        if not self._is_wanted(job):
            raise NotWanted

    def release(self, sample: object) -> None:
        if self._holds.pop(sample, None):
            self._released.set()

    def _fits(self, new: _Hold) -> bool:
        if not self._holds or not new.usd:
            return True
        if len(self._holds) < _PROBING_SAMPLES and self._caller.is_in_doubt(new.step):
            return True  # it takes a second sample to tell a blocked prompt from a wrong setting
        ledger, holds = self._caller.ledger, [*self._holds.values(), new]
        reserved = {reserve.step for reserve in ledger.open.values()}

        def fits() -> bool:
            held = {each.step.key: each.usd * (each.calls - (each.step.key in reserved)) for each in holds}
            return ledger.committed_usd + sum(held.values()) <= ledger.limit(new.step.job.policy)

        if fits():
            return True
        for each in holds:  # a worst case shrinks once the endpoint has counted its prompt
            each.usd = ledger.bounds.usd(each.step)
        return fits()


class JournalledModel(ABC):
    """What one sample asks. A subclass says what to do where the journal has no answer."""

    def __init__(self, job: Job, sample: str, history: History) -> None:
        self._job, self._sample, self._history = job, sample, history
        self.steps: list[str] = []
        self._is_begun = False
        """Whether a call has been paid for that serves this sample alone."""
        self.lacks_a_reply = False
        """Whether it has asked something of its own that was never asked before."""

    async def ask(self, request: Request, parse: Callable[[str], T]) -> T:
        return await self._answer(Step(self._job, self._sample, request), parse)

    async def _answer(self, step: Step, parse: Callable[[str], T]) -> T:
        request = step.request
        self.steps.append(step.key)
        seen, rejected = 0, None
        redo_round = self._history.redo_round_of(step)
        while True:
            attempts = self._history.attempts(step)
            self._is_begun |= request.owner is None and any(call.attempt for call in attempts)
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
            self.lacks_a_reply |= not (attempts or step.is_control)
            stand_in = await self._attempt(step, turn, parse)
            if stand_in is not None:
                return parse(stand_in)

    @abstractmethod
    async def _attempt(self, step: Step, turn: NextAttempt, parse: Callable[[str], object]) -> str | None:
        """Put the attempt in the journal, or give a text to go on with instead."""


async def result_of(job: Job, sample: object, model: JournalledModel) -> Result:
    """The task's result. If the task lets a request's failure pass, the sample has failed."""
    try:
        return await job.task.solve(sample, model)
    except Rejected as error:
        zeros: dict[str, float | None] = {metric.name: 0.0 for metric in job.task.info.metrics}
        return Result("failed", zeros, error.reason, error.message)


class _OnProbation(Exception):
    """The sample must wait until the first ones have shown that the model can answer."""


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
        probation: Probation | None = None,
        before_paying: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(job, sample, caller.ledger)
        self._caller, self._priority, self._holds = caller, priority, holds
        self._probation = probation or Probation([job], caller.ledger, caller.activity, lambda job: True)
        self._may_be_dropped, self._before_paying = may_be_dropped, before_paying

    async def _answer(self, step: Step, parse: Callable[[str], T]) -> T:
        is_answered = is_given_up = False
        try:
            answer = await super()._answer(step, parse)
            is_answered = True
            return answer
        except Rejected:
            is_given_up = True
            raise
        finally:
            self._probation.note_end(step, is_answered=is_answered, is_given_up=is_given_up)

    async def _attempt(self, step: Step, turn: NextAttempt, parse: Callable[[str], object]) -> None:
        self._probation.note_attempt(step)
        if self._before_paying:
            await self._before_paying()
        if self._holds is not None:
            stages = list(step.job.stages)
            later = len(stages) - 1 - stages.index(step.request.stage.name)
            await self._holds.take(self, step, turn.left + later, is_begun=self._is_begun)
        try:
            await self._caller.attempt(step, turn, parse, self._priority, partial(self._check_wanted, step))
        except _OnProbation:
            if self._holds is not None:
                self._holds.release(self)
            await self._probation.wait(step)

    def _check_wanted(self, step: Step) -> None:
        """While the sample waited for a slot, a study may have been settled or a model put on probation."""
        if self._may_be_dropped and self._holds is not None and not self._is_begun:
            self._holds.check_wanted(self._job)
        if not self._probation.admits(step):
            raise _OnProbation
