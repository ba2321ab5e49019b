"""Run the samples of any number of groups under one cap and one limit on calls in flight."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any, Protocol

from receipts_exp.errors import CapReached, GroupError, MonthlyCapReached, ReceiptsError, StorageError
from receipts_exp.events import Event, emit
from receipts_exp.llm.client import Client
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.caller import Caller
from receipts_exp.runner.job import Job
from receipts_exp.runner.ledger import Ledger
from receipts_exp.runner.model import Holds, NotWanted, PayingModel, result_of
from receipts_exp.runner.probation import Probation
from receipts_exp.runner.watch import excuse_unproved
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.records import OUTDATED, Call, Row
from receipts_exp.store.results import encode, keep_latest
from receipts_exp.task import CONTROLS, Result

SAMPLES_PER_SLOT = 4
"""More samples than slots are under way, so that one waiting to retry leaves no slot idle."""


@dataclass(frozen=True)
class SampleFinished(Event):
    """A sample has its row, which may be a pending one."""

    row: Row


class Pace(Protocol):
    """A rule for choosing the next sample, which may end groups before their last."""

    keeps_in_step: bool
    """The cap ends all groups together."""

    def is_settled(self, job: Job) -> bool:
        """Whether the group needs no more samples."""

    def may_begin(self, job: Job, finished: int) -> float:
        """How many of its samples may have begun by now, if every open group has finished so many."""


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
    """The group that has started the fewest; None if all have to wait. What is free anyway goes first."""
    left = [feed for feed in feeds if not feed.is_empty]
    if free := [feed for feed in left if not (feed.is_open and (pace or feed.job.stages))]:
        return free[0]
    if pace is not None:
        finished = min(feed.finished for feed in left)
        left = [f for f in left if f.started < pace.may_begin(f.job, finished)]
    return min(left, key=lambda feed: feed.started, default=None)


async def run_jobs(
    jobs: Sequence[Job],
    folder: RunFolder,
    activity: Activity,
    pace: Pace | None = None,
) -> None:
    """Solve the samples and store their rows. What cut the run short is raised once no call is in flight.

    A group whose next call does not fit under the cap begins no new sample. The others go on, as they may
    be cheaper or free. With a `pace`, a group also ends once that says so.
    """
    client = Client(jobs[0].policy.timeout, folder.uid)
    with folder.locks.alive():
        scheduler = _Scheduler(jobs, folder, client, activity, pace)
        activity.total = sum(len(job.task.spec.samples) for job in jobs)
        try:
            await scheduler.run()
        finally:
            await client.close()
    if cause := activity.stopped_by or scheduler.broken or scheduler.probation.verdict() or scheduler.capped:
        raise cause


class _Scheduler:
    def __init__(
        self,
        jobs: Sequence[Job],
        folder: RunFolder,
        client: Client,
        activity: Activity,
        pace: Pace | None,
    ) -> None:
        self._folder, self._activity, self._pace = folder, activity, pace
        self._concurrency = jobs[0].policy.concurrency
        rows = folder.results.read()
        ledger = Ledger(folder)
        ledger.check_against(rows, activity.warn)
        finished = {step for row in rows if row.result.status != "pending" for step in row.steps}
        excuse_unproved(ledger, finished, folder.locks.is_alive)
        self._stored = {(row.group, row.sample): row for row in rows}
        self._caller = Caller(ledger, client, activity, self._concurrency)
        self._feeds = {job: Feed(job) for job in jobs}
        self._holds = Holds(self._caller, self._is_wanted)
        self.probation = Probation(jobs, ledger, activity, lambda job: self._feeds[job].is_open)
        by_id = {job.id: job for job in jobs}
        for row in rows:
            if row.group in by_id:
                self.probation.note_stored(by_id[row.group], row)
        self._asking_controls = asyncio.Lock()
        self._with_controls: set[Job] = set()
        self._unconfirmed = {job: set(job.task.spec.samples) for job in jobs}
        """The samples whose stored rows this command has not yet worked out again."""
        self._one_ended = asyncio.Event()
        self._priority = 0
        self.capped: CapReached | None = None
        self.broken: GroupError | None = None

    async def run(self) -> None:
        feeds = list(self._feeds.values())
        for each in feeds:
            self._skip_if_done(each)
        async with asyncio.TaskGroup() as solving:
            try:
                while not self._activity.stopped_by and not all(feed.is_empty for feed in feeds):
                    self._one_ended.clear()
                    feed = next_feed(feeds, self._pace)
                    under_way = sum(len(each.under_way) for each in feeds)
                    if feed is None and not under_way:  # the pace wants nothing more
                        for each in feeds:
                            self._close(each.job)
                    elif feed is None or under_way >= self._concurrency * SAMPLES_PER_SLOT:
                        await self._one_ended.wait()
                    elif feed.is_open and not self._is_wanted(feed.job):
                        continue
                    elif item := await self._next(feed):
                        feed.under_way.add(item[0])
                        self._priority += 1
                        solving.create_task(self._finish(feed, *item, self._priority))
            except Exception as error:
                self._activity.stop(error)
        try:
            self._caller.close()
        except StorageError as error:
            self._activity.stop(error)
        if self._pace and not self._activity.stopped_by:  # what it did not need is not left to do
            self._activity.total = self._activity.done + self._activity.pending

    def _skip_if_done(self, feed: Feed) -> None:
        """A group whose every row stands need not even load its data."""
        names = feed.job.task.spec.samples
        rows = list(takewhile(bool, (self._caller.ledger.kept(feed.job, name) for name in names)))
        if len(rows) == len(names):
            feed.is_empty = True
            for row in filter(None, rows):
                self._count(row.result)
                self.probation.note_ended(feed.job)

    async def _next(self, feed: Feed) -> tuple[int, str, Any] | None:
        self._activity.is_feeding = True
        try:
            return await feed.next()
        finally:
            self._activity.is_feeding = False

    def _is_wanted(self, job: Job) -> bool:
        if self._pace and self._feeds[job].is_open and self._pace.is_settled(job):
            self._close(job)
        return self._feeds[job].is_open

    def _close(self, job: Job) -> None:
        if self._feeds[job].is_open:
            done = (sample for id, sample in self._stored if id == job.id and not job.stages)
            self._feeds[job].close(self._caller.ledger.calls.values(), done)

    async def _finish(self, feed: Feed, place: int, name: str, sample: Any, priority: int) -> None:
        job = feed.job
        model = PayingModel(
            job,
            name,
            self._caller,
            priority,
            self._holds,
            probation=self.probation,
            may_be_dropped=bool(self._pace),
            before_paying=partial(self._ask_controls, job),
        )
        try:
            row = self._caller.ledger.kept(job, name)
            row = row or Row(job.id, name, await self._solve(job, sample, model), tuple(model.steps))
            row = self._checked_against_stored(job, row, model)
            self._store(row)
            self._count(row.result)
            if row.result.status != "pending":
                self.probation.note_ended(job)
        except NotWanted:
            pass
        except Exception as error:  # raised later: cancelling the other samples would lose paid replies
            self._activity.stop(error)
        finally:
            self._holds.release(model)
            feed.under_way.remove(place)
            self._one_ended.set()

    async def _ask_controls(self, job: Job) -> None:
        """Before a group's first call, so that no answer is paid for that its judge could not grade."""
        ask_controls = getattr(job.task, "ask_controls", None)
        if ask_controls is None or job in self._with_controls:
            return
        async with self._asking_controls:
            if job not in self._with_controls:
                await ask_controls(PayingModel(job, CONTROLS, self._caller, 0, probation=self.probation))
                self._with_controls.add(job)

    def _checked_against_stored(self, job: Job, row: Row, model: PayingModel) -> Row:
        """A completed row is outdated if it cannot be made again. Then, or if its scores have changed, so
        are the group's other stored rows until they are made again, in case the command is cut short.
        """
        self._unconfirmed[job].discard(row.sample)
        stored = self._stored.get((job.id, row.sample))
        if stored is None or stored.result.status != "completed":
            return row
        if row.result.status == "pending":
            if not (model.lacks_a_reply or row.result.reason == "error"):
                return row
            row = replace(row, result=replace(OUTDATED, message=row.result.message))
        elif all(
            row.result.metrics.get(name, value) == value for name, value in stored.result.metrics.items()
        ):
            return row
        for sample in sorted(self._unconfirmed[job]):
            other = self._stored.get((job.id, sample))
            if other and other.result.status == "completed" and not self._caller.ledger.kept(job, sample):
                self._store(replace(other, result=OUTDATED))
        self._unconfirmed[job].clear()
        return row

    def _store(self, row: Row) -> None:
        stored = self._stored.get((row.group, row.sample))
        if stored != row and (stored is None or encode(stored) != encode(row)):
            with self._folder.locks.folder():
                self._folder.results.append(row)
            keep_latest(self._stored, row)
        emit(SampleFinished(row))

    def _count(self, result: Result) -> None:
        self._activity.pending += result.status == "pending"
        self._activity.done += result.status != "pending"
        self._activity.failed += result.status == "failed"

    async def _solve(self, job: Job, sample: Any, model: PayingModel) -> Result:
        try:
            return await result_of(job, sample, model)
        except CapReached as error:
            self.capped = error if isinstance(error, MonthlyCapReached) else self.capped or error
            for each in self._feeds if self._pace and self._pace.keeps_in_step else [job]:
                self._close(each)
            return Result("pending", reason="cap")
        except GroupError as error:
            self.broken = self.broken or error
            return Result("pending", reason="error", message=str(error))
        except ReceiptsError as error:
            self._activity.stop(error)
            return Result("pending", reason="stopped")
