"""Which sample starts next. Paid groups advance together, so that a stop leaves them about equal."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from receipts_exp.runner.job import Job
from receipts_exp.store.records import Call

SHORTEST_LEAD = 2
"""Even a group that is about to stop has two samples under way, which an outage is recognised by."""


class Pace(Protocol):
    """A rule that ends groups before their last sample."""

    def is_settled(self, job: Job) -> bool:
        """Whether the group needs no more samples."""

    def samples_to_go(self, job: Job) -> float:
        """A low guess at how many more it needs."""


class Feed:
    """One group's samples, in order."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.started = 0
        self.under_way: set[int] = set()
        self.is_open = True
        """Whether samples that nothing has been paid for may still begin."""
        self.is_empty = False
        self._samples: Iterator[tuple[str, Any]] | None = None
        self._paid: set[str] = set()

    @property
    def finished(self) -> int:
        """How many of the first samples are finished, with no gap."""
        return min(self.under_way, default=self.started)

    def close(self, calls: Iterable[Call], done: Iterable[str] = ()) -> None:
        """From now on give only the samples that these calls were made for, and those that are done."""
        stages = set(self.job.stage_ids.values())
        paid = {call.reserve.sample for call in calls if call.reserve.stage_id in stages}.union(done)
        self.is_open, self._paid = False, paid.intersection(self.job.task.spec.samples[self.started :])
        self.is_empty |= not self._paid

    async def next(self) -> tuple[int, str, Any] | None:
        """A sample with its place and name. Making it may be slow, so that runs off the event loop."""
        self._samples = self._samples or iter(self.job.task.samples())
        while not self.is_empty and (item := await asyncio.to_thread(next, self._samples, None)):
            self.started += 1
            if self.is_open or item[0] in self._paid:
                self._paid.discard(item[0])
                self.is_empty = not (self.is_open or self._paid)
                return self.started - 1, *item
        self.is_empty = True
        return None


def next_feed(feeds: Sequence[Feed], pace: Pace | None) -> Feed | None:
    """The group that has started the fewest; None if all have to wait. What is free anyway goes first.

    With a pace, a group runs ahead of the finished samples of all by no more than it is likely to need. So
    the slots are busy while the test is far from settled, and little is bought in vain once it is.
    """
    left = [feed for feed in feeds if not feed.is_empty]
    if free := [feed for feed in left if not (feed.is_open and (pace or feed.job.stages))]:
        return free[0]
    if pace is not None:
        finished = min(feed.finished for feed in left)
        left = [f for f in left if f.started < finished + max(pace.samples_to_go(f.job), SHORTEST_LEAD)]
    return min(left, key=lambda feed: feed.started, default=None)
