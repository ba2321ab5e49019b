"""One history in one memory, which is primed when the first probe needs it.

A memory's code runs on a thread of its own, so that it never holds up the calls in flight. Its queries are
carried from there to `ask`, and so under the cap and into the journal.
"""

import asyncio
import contextvars
import inspect
import threading
import time
import weakref
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from receipts_exp.errors import GroupError, InputError
from receipts_exp.fingerprint import fingerprint
from receipts_exp.memories.history import Probe, Probed, Turn, evidence_recall
from receipts_exp.memories.interface import Llm, Memory, Query
from receipts_exp.memories.loading import described
from receipts_exp.memories.simple import Oracle
from receipts_exp.task import Ask, Rejected, Request, Stage

T = TypeVar("T")
_Jobs = SimpleQueue[Callable[[], None] | None]
_own = threading.local()
_MOST_COMPARED = 3
"""A memory shows nearly every probe the same, as `in_context` does, or nearly none."""
MEMORY_FAILED = "memory-failed"
PRIME, RECALL = "prime", "recall"
"""The names of the stages in which a memory asks a model."""


class Worker:
    """Runs jobs one at a time, in the order given. Its thread ends when it is no longer referred to."""

    async def run(self, job: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        self._jobs.put(partial(contextvars.copy_context().run, _attempt, job, outcome))
        return await asyncio.wrap_future(outcome)

    @cached_property
    def _jobs(self) -> _Jobs:
        jobs: _Jobs = SimpleQueue()
        threading.Thread(target=_serve, args=(jobs,), name="beam-memory", daemon=True).start()
        weakref.finalize(self, jobs.put, None)
        return jobs


def awaited(value: object) -> object:
    """Within a job: the value, or, if it is awaitable, its result from the worker's own event loop."""

    async def result(pending: Awaitable[object]) -> object:
        return await pending

    if not inspect.isawaitable(value):
        return value
    return _own.runner.run(result(value), context=contextvars.copy_context())


def _serve(jobs: _Jobs) -> None:
    with asyncio.Runner() as _own.runner:
        while job := jobs.get():
            job()
            del job  # it refers to the worker, and would keep this thread alive


def _attempt(job: Callable[[], T], outcome: Future[T]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)


class ParserCrashed(Exception):
    """A memory's `parse` raised the error that is this one's cause."""


class MemoryCalls:
    """The calls of one piece of a memory's work: priming, or one recall."""

    def __init__(self, model: Ask, stage: Stage, conversation: str, loop: asyncio.AbstractEventLoop) -> None:
        self._model, self._stage, self._conversation, self._loop = model, stage, conversation, loop
        self._asked: Counter[str] = Counter()
        self._open = 0
        self._opened_at = 0.0
        self._changed = threading.Condition()
        self.stopped_by: BaseException | None = None
        """Such as the cap. It is kept here because a library may swallow it and go on with a gap."""
        self.unusable = 0
        """The queries for which no attempt gave a usable reply."""
        self.stood_in = False
        """Whether a stand-in took the place of a reply."""
        self.seconds_waited = 0.0

    def send(self, query: Query) -> Future[Any]:
        """Start a call, from any thread."""
        if self.stopped_by is not None:
            raise self.stopped_by
        # A step is named by its content, so the order of asking does not matter. A repeat is a fresh draw.
        content = fingerprint({"system": query.system, "prompt": query.prompt, "schema": query.schema})
        with self._changed:
            self._asked[content] += 1
            step = f"{content}-{self._asked[content]}"
            if not self._open:
                self._opened_at = time.perf_counter()
            self._open += 1
        request = Request(
            self._stage,
            query.prompt,
            system=query.system,
            schema=query.schema,
            step=step,
            stand_in=query.stand_in,
            owner=self._conversation,
        )
        sent = asyncio.run_coroutine_threadsafe(self._ask(request, query), self._loop)
        sent.add_done_callback(self._close)
        return sent

    def wait(self) -> None:
        """Until no call is in flight, whether or not the memory still wants its reply."""
        with self._changed:
            self._changed.wait_for(lambda: not self._open)

    async def _ask(self, request: Request, query: Query) -> Any:
        try:
            return await self._model.ask(request, partial(self._parse, query))
        except Rejected:
            self.unusable += 1
            raise
        except BaseException as error:
            self.stopped_by = self.stopped_by or error
            raise

    def _parse(self, query: Query, reply: str) -> Any:
        self.stood_in |= reply == query.stand_in
        try:
            return query.parse(reply)
        except Rejected:
            raise
        except ValueError as error:
            raise Rejected("invalid-response", str(error)) from error
        except Exception as error:
            raise ParserCrashed from error

    def _close(self, _: Future[Any]) -> None:
        with self._changed:
            self._open -= 1
            if not self._open:
                self.seconds_waited += time.perf_counter() - self._opened_at
                self._changed.notify_all()


class MemoryFailed(Rejected):
    """The memory gave up, because a model gave it no usable reply."""


@dataclass(frozen=True)
class Effort:
    seconds: float = 0.0
    """Without the waits for a model, which depend on the queue and are absent when a run is resumed."""
    unusable_calls: int = 0


@dataclass(frozen=True)
class Recall:
    query: str
    items: list[Turn | str]
    effort: Effort


@dataclass
class MemoryUnderTest:
    """What a group's conversations share."""

    name: str
    new: Callable[..., Memory | Oracle]
    stages: dict[str, Stage]
    """By name; empty unless the memory asks a model."""
    worker: Worker
    """For a memory that asks no model. Sharing one keeps such memories from running side by side."""
    broken_by: GroupError | None = None


@dataclass(eq=False)
class PrimedMemory:
    """Its private methods run on the worker, one job at a time, so they need no lock."""

    entry: Probed
    tested: MemoryUnderTest
    priming: Effort = field(default=Effort(), init=False)

    def __post_init__(self) -> None:
        self.pairs = self.entry.pairs()
        self._worker = Worker() if self.tested.stages else self.tested.worker
        self._llm = Llm()
        self._memory: Any = None
        self._not_primed: BaseException | None = None
        self._for_questions: dict[str, Recall | MemoryFailed] = {}
        self._kinds_recalled: set[type] = set()
        self._recalls_turns = True
        self._latest_prefix: tuple[list[Turn | str], str] | None = None

    async def recall(self, probe: Probe, query: str, model: Ask) -> Recall:
        """What the memory gives for a query of the agent's own."""
        calls = partial(self._calls, model, asyncio.get_running_loop())
        return await self._worker.run(partial(self._recall, probe, query, calls))

    async def recall_for_question(self, probe: Probe, model: Ask) -> Recall:
        """What it gives for the probe's question. All probes are recalled for at once, to free the memory."""
        calls = partial(self._calls, model, asyncio.get_running_loop())
        await self._worker.run(partial(self._recall_all, calls))
        if isinstance(found := self._for_questions[probe.id], MemoryFailed):
            raise found
        return found

    async def prime(self, model: Ask) -> None:
        await self._worker.run(partial(self._prime, partial(self._calls, model, asyncio.get_running_loop())))

    def evidence_recall(self, probe: Probe, shown: Sequence[Turn | str]) -> float | None:
        """None for a memory that gives only strings, as there is no telling which turns they rest on."""
        if not self._recalls_turns or self._kinds_recalled == {str}:
            return None
        return evidence_recall(probe, shown, self.pairs)

    def is_shown_to_another(self, probe: Probe) -> bool:
        """Whether another probe's recall is the same as this one's. Only then does a cache write pay."""
        own = self._for_questions[probe.id]
        others = (recall for id, recall in self._for_questions.items() if id != probe.id)
        return any(
            isinstance(own, Recall) and isinstance(other, Recall) and other.items == own.items
            for other in islice(others, _MOST_COMPARED)
        )

    def prefix_for(self, items: list[Turn | str], write: Callable[[list[Turn | str]], str]) -> str:
        """`write(items)`. Probes that are shown the same, as with `in_context`, share one copy."""
        if self._latest_prefix is None or self._latest_prefix[0] != items:
            self._latest_prefix = items, write(items)
        return self._latest_prefix[1]

    def _calls(self, model: Ask, loop: asyncio.AbstractEventLoop, stage: str) -> MemoryCalls | None:
        stages = self.tested.stages
        return MemoryCalls(model, stages[stage], self.entry.id, loop) if stages else None

    def _prime(self, calls: Callable[[str], MemoryCalls | None]) -> None:
        if self._not_primed is not None:
            raise self._not_primed
        if self._memory is None:
            try:
                self._memory, self.priming = self._watched("priming", self._read_all, calls(PRIME))
            except Exception as error:
                self._not_primed = error
                raise

    def _read_all(self) -> Memory | Oracle:
        memory = self.tested.new(self._llm) if self.tested.stages else self.tested.new()
        self._recalls_turns = getattr(memory, "recalls_turns", True)
        for pair in self.pairs:
            awaited(memory.remember(pair))
        if finish := getattr(memory, "finish_priming", None):
            awaited(finish())
        return memory

    def _recall_all(self, calls: Callable[[str], MemoryCalls | None]) -> None:
        for probe in self.entry.probes:
            if probe.id not in self._for_questions:
                try:
                    self._for_questions[probe.id] = self._recall(probe, probe.question, calls)
                except MemoryFailed as error:
                    self._for_questions[probe.id] = error
        self._memory = None

    def _recall(self, probe: Probe, query: str, calls: Callable[[str], MemoryCalls | None]) -> Recall:
        self._prime(calls)
        items, effort = self._watched("recall", partial(self._items, probe, query), calls(RECALL))
        self._kinds_recalled |= {Turn if isinstance(item, Turn) else str for item in items}
        return Recall(query, items, effort)

    def _items(self, probe: Probe, query: str) -> list[Turn | str]:
        memory = self._memory
        given = memory.cited(probe) if isinstance(memory, Oracle) else awaited(memory.recall(query))
        items: list[Any] = (
            [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        )
        for item in items:
            if not isinstance(item, Turn | str):
                raise InputError(
                    f"{type(memory).__name__}.recall gave a {type(item).__name__}. "
                    "Return a list of Turns or strings."
                )
        return items

    def _watched(self, doing: str, work: Callable[[], T], calls: MemoryCalls | None) -> tuple[T, Effort]:
        """Time the memory's work, and tell its own errors from those of the run."""
        if self.tested.broken_by is not None:
            raise self.tested.broken_by
        start = time.perf_counter()
        try:
            done = work() if calls is None else self._with_llm(work, calls)
        except Rejected as error:
            raise MemoryFailed(
                MEMORY_FAILED, f"The memory got no usable reply in {doing}. {error.message}"
            ) from error
        except (Exception, SystemExit) as error:
            if calls and error is calls.stopped_by and not isinstance(error, ParserCrashed):
                raise
            self.tested.broken_by = self._explained(doing, error, calls)
            raise self.tested.broken_by from error
        effort = Effort(time.perf_counter() - start)
        if calls is not None:
            effort = replace(
                effort, seconds=effort.seconds - calls.seconds_waited, unusable_calls=calls.unusable
            )
        return done, effort

    def _with_llm(self, work: Callable[[], T], calls: MemoryCalls) -> T:
        self._llm.send = calls.send
        try:
            return work()
        finally:
            self._llm.send = None
            calls.wait()
            if calls.stopped_by is not None:
                raise calls.stopped_by

    def _explained(self, doing: str, error: BaseException, calls: MemoryCalls | None) -> GroupError:
        cause = error.__cause__ if isinstance(error, ParserCrashed) and error.__cause__ else error
        hint = " Its `llm` had answered with a stand_in, as in `plan`." if calls and calls.stood_in else ""
        return GroupError(
            f"memory={self.tested.name} failed in {doing}, on conversation {self.entry.id}: "
            f"{described(cause)}{hint} Correct it and run again: no stored reply is paid for twice."
        )
