"""Keep money aside for the samples that are under way, so that a new one cannot take what they need.

Without this, a cap would leave unfinished exactly those samples whose first attempt failed.
"""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from receipts_exp.runner.caller import Caller
from receipts_exp.runner.job import Job, Step

_POLL = 0.1
_PROBING_SAMPLES = 3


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
            return ledger.committed_usd + sum(held.values()) <= new.step.job.policy.cap

        if fits():
            return True
        for each in holds:  # a worst case shrinks once the endpoint has counted its prompt
            each.usd = ledger.bounds.usd(each.step)
        return fits()
