"""Do what an endpoint's `Health` says: wait, send its tiny check, and write its rulings in the journal."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from receipts_exp.errors import CapReached, EndpointError
from receipts_exp.llm.faults import Fault
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.health import Failure, Health, Ruling, Ticket
from receipts_exp.runner.job import Job, Step
from receipts_exp.runner.ledger import Ledger
from receipts_exp.store.records import CHECK, Call, Change
from receipts_exp.task import Request, Stage

CHECK_BUDGET = 256
"""Some reasoning models refuse a request with much less."""
_FAULTS = ("network", "http", "refused")
_POLL = 0.1
_PATIENCE = 0.25  # seconds for which a sample that has not asked yet is waited for, to be the trial


class Watch:
    def __init__(
        self, host: str, ledger: Ledger, activity: Activity, send: Callable[[Step, Ticket], Awaitable[object]]
    ) -> None:
        self.health = Health(host, activity.warn)
        self._ledger, self._activity, self._send = ledger, activity, send
        self._textless: dict[str, Step] = {}
        """The calls that failed before any text."""
        self._held = 0
        self._pause_ends = self._last_event = 0.0
        self._is_checking = False
        self._changed = asyncio.Event()
        calls = [call for call in ledger.calls.values() if call.reserve.host in (host, None)]
        self.health.recall(
            served=(name for c in calls if c.was_served for name in (c.reserve.stage_id, c.reserve.prefix)),
            blocked=(c.reserve.prefix for c in calls if c.outcome == "refusal"),
            failed=(c.reserve.step for c in calls if c.settle and not c.attempt and c.outcome in _FAULTS),
        )

    async def until(self, is_over: Callable[[], bool], step: Step) -> None:
        """Wait, and meanwhile see to it that trials are made. Raises `Interrupted` if the run stops."""
        self._held += 1
        try:
            while not is_over():
                self._activity.check()
                if (pause := self._pause_ends - time.monotonic()) <= 0 and await self._try(step):
                    continue
                until = time.time() + pause if pause > 0 else None
                with (
                    self._activity.waiting("a test of the endpoint", until),
                    contextlib.suppress(TimeoutError),
                ):
                    await asyncio.wait_for(self._changed.wait(), min(pause, _POLL) if until else _POLL)
        finally:
            self._held -= 1

    def failed(self, step: Step, ticket: Ticket, call: Call, fault: Fault) -> None:
        was_trial, policy = self.health.trial is ticket, step.job.policy
        if not call.was_served:
            self._textless[call.reserve.call] = step
        share = call.usd / policy.cap if policy.cap else 0
        self.apply(self.health.failed(Failure(ticket, call.reserve.call, fault, share)))
        if was_trial and not fault.may_be_the_prompt:
            self._pause_ends = time.monotonic() + policy.retry.wait(self.health.failed_trials - 1 or 1)

    def apply(self, ruling: Ruling) -> None:
        if ruling.stop:
            self._activity.stop(EndpointError(ruling.stop))
        self._ledger.correct("outage", {failure.call: Change() for failure in ruling.excused})
        words = {f.call: Change(error=f.fault.message.partition("\n")[0]) for f in ruling.blocked}
        self._ledger.correct("blocked", words)
        self._last_event = time.monotonic()
        self.wake()

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def close(self) -> None:
        """Excuse what is unproved. An excused call's prompt may have been counted since, which lowers it."""
        self.apply(self.health.give_up())
        calls = {id: self._ledger.calls[id] for id in self._textless}
        worst = {id: self._ledger.bounds.usd(self._textless[id]) for id in calls}
        lower = (id for id, call in calls.items() if call.is_estimate and not call.attempt)
        self._ledger.correct(
            "outage", {id: Change(usd=worst[id]) for id in lower if worst[id] < calls[id].usd}
        )

    async def _try(self, step: Step) -> bool:
        """True if something has changed."""
        health, activity, before = self.health, self._activity, self.health.trial
        retrying = sum(why == "a retry" for why, _ in activity.waits.values())
        unheard = (
            activity.total - activity.done - activity.pending - activity.in_flight - retrying - self._held
        )
        may_come = activity.is_feeding or (unheard > 0 and time.monotonic() < self._last_event + _PATIENCE)
        ruling = health.choose_trial(more_may_come=may_come, more_in_flight=bool(activity.in_flight))
        if has_changed := ruling != Ruling() or health.trial is not before:
            self.apply(ruling)
        if health.trial is not health.check or self._is_checking:
            return has_changed
        self._is_checking = True
        try:
            made = sum(call.reserve.group == CHECK for call in self._ledger.calls.values())
            await self._send(_check_step(step, made + 1), health.check)
        except CapReached:
            activity.stop(EndpointError(f"The cap leaves no room to test the endpoint. {health.why_down()}"))
        finally:
            self._is_checking = False
        return True


def excuse_unproved(ledger: Ledger, finished: Collection[str], is_alive: Callable[[str], bool]) -> None:
    """A command that was killed may have left failures with no ruling. `finished`: the steps of results."""
    served: dict[tuple[str | None, str], float] = {}
    for call in ledger.calls.values():
        if call.was_served:
            served[call.reserve.host, call.reserve.model] = call.reserve.at
    unproved = (
        id
        for id, call in ledger.calls.items()
        if call.attempt and call.broke_in_transport
        if call.ended_at > served.get((call.reserve.host, call.reserve.model), 0)
        if call.reserve.host and call.reserve.step not in finished and not is_alive(call.reserve.process)
    )
    ledger.correct("outage", dict.fromkeys(unproved, Change()))


@dataclass(frozen=True, eq=False)
class _CheckJob(Job):
    """A check belongs to no group."""

    id = CHECK
    stage_ids = {CHECK: CHECK}  # noqa: RUF012


def _check_step(failed: Step, number: int) -> Step:
    model = failed.model.model_copy(update={"budget": min(failed.model.budget, CHECK_BUDGET)})
    request = Request(Stage(CHECK, "model", {}), "Reply with OK.", step=str(number))
    return Step(_CheckJob(failed.job.task, {"model": model}, failed.job.policy), CHECK, request)
