"""Make one attempt: wait for its turn, reserve, stream, settle."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from receipts_exp.errors import CapReached, EndpointError, StorageError
from receipts_exp.events import Event, emit
from receipts_exp.llm.client import Client, Send
from receipts_exp.llm.faults import Fault
from receipts_exp.llm.reply import Reply, with_misplaced_answer
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.attempts import NextAttempt, read_answer
from receipts_exp.runner.costs import broken_promise, failure, settlement, surprises
from receipts_exp.runner.health import Health, Ticket
from receipts_exp.runner.job import Step
from receipts_exp.runner.ledger import Decision, Ledger
from receipts_exp.runner.traffic import Gates, Slots, Throttle
from receipts_exp.runner.watch import Watch
from receipts_exp.store.records import CHECK, OTHER_MODEL, Call, Reserve
from receipts_exp.task import Rejected

_POLL = 0.1  # seconds between looks at what other processes have written
_FIRST_TURN = NextAttempt(1, 0, 1, 0)


@dataclass(frozen=True)
class CallSettled(Event):
    """A reply, or a failure, is in the journal."""

    call: Call


class Caller:
    """All groups of a command share one, and so share the slots, the gates and the rate limit."""

    def __init__(self, ledger: Ledger, client: Client, activity: Activity, concurrency: int) -> None:
        self.ledger, self.activity = ledger, activity
        self._client = client
        self._slots = Slots(concurrency)
        self._gates = Gates(activity)
        self._throttle = Throttle(activity, self._slots)
        self._settled = asyncio.Event()
        self._watches: dict[object, Watch] = {}
        self._show_money()

    async def attempt(
        self,
        step: Step,
        turn: NextAttempt,
        parse: Callable[[str], object],
        priority: int,
        check_wanted: Callable[[], None] = lambda: None,
    ) -> None:
        """Return once the journal holds this attempt, whoever made it.

        If it is the step's last and has failed, return only once it is known whose fault that is.
        `check_wanted` is called just before money is reserved, and may raise.
        """
        watch, stage = self._watch(step), step.job.stage_ids[step.request.stage.name]
        ruling = partial(watch.until, lambda: not watch.health.awaits(step.key), step)
        # The clock of the machine that wrote the journal may be ahead of this one's.
        wait = min(turn.not_before - time.time(), max(step.job.policy.retry.waits, default=0))
        unreachable = 0
        # A call that is rate-limited, refused or finds no connection is no attempt.
        while len(self.ledger.attempts(step)) < turn.attempt:
            ticket = Ticket(step.key, stage, step.prefix, priority)
            try:
                sent = await self._send(step, ticket, turn, parse, wait, check_wanted)
            except CapReached:
                await ruling()  # an outage is the reason to stop, rather than the cap that it used up
                raise
            wait, fault = 0, None if isinstance(sent, str) else sent.fault
            if sent == "taken":
                await self._next_settlement("the same call, made elsewhere")
            elif fault and fault.kind == "unreachable":
                unreachable += 1
                self._stop_for(watch.health.why_stop(fault, unreachable <= step.job.policy.retry.times))
                await self.activity.sleep(step.job.policy.retry.wait(unreachable), "a connection")
            elif fault and (fault.may_be_the_prompt or turn.left == 1):
                await ruling()

    def is_in_doubt(self, step: Step) -> bool:
        """Whether it takes another sample to tell why the step's stage was refused."""
        return self._watch(step).health.doubts(step.job.stage_ids[step.request.stage.name])

    def close(self) -> None:
        """Call this once no call is in flight."""
        for watch in self._watches.values():
            watch.close()
        self._show_money()

    async def _send(
        self,
        step: Step,
        ticket: Ticket,
        turn: NextAttempt = _FIRST_TURN,
        parse: Callable[[str], object] = str,
        wait: float = 0,
        check_wanted: Callable[[], None] = lambda: None,
    ) -> Decision | Literal["in doubt"] | Reply:
        watch = self._watch(step)
        watch.health.join(ticket)
        try:
            await self.activity.sleep(wait, "a retry")
            await watch.until(partial(watch.health.allows, ticket), step)
            async with (
                self._gates.through(_endpoint(step)),
                self._gates.through(step.prefix),
                self._slots.take(ticket.place),
            ):
                admitted = await self._admit(step, ticket, turn, check_wanted)
                if isinstance(admitted, str):
                    return admitted
                watch.health.sent(ticket)
                reply = await self._call(step, ticket, turn, *admitted, parse)
                if reply.fault is not None:  # before the gates let another call through
                    self._react(step, ticket, self.ledger.calls[admitted[0].call], reply.fault)
                return reply
        finally:
            watch.health.leave(ticket)
            watch.wake()

    async def _admit(
        self, step: Step, ticket: Ticket, turn: NextAttempt, check_wanted: Callable[[], None]
    ) -> Decision | Literal["in doubt"] | tuple[Reserve, Send]:
        health = self._health(step)
        while True:
            await self._throttle.clear()
            self.activity.check()
            check_wanted()
            if not health.allows(ticket):
                return "in doubt"
            with self.ledger.admitting(step.job.policy):
                decision = self.ledger.decide(step, turn.attempt - 1)
                if decision == "go":
                    send = self._client.call(step.model, step.request, f"{step.key}/{turn.attempt}")
                    return self.ledger.reserve(step, turn.attempt, turn.round), send
            if decision != "wait":
                return decision
            await self._next_settlement("room under the cap")

    async def _call(
        self,
        step: Step,
        ticket: Ticket,
        turn: NextAttempt,
        reserve: Reserve,
        send: Send,
        parse: Callable[[str], object],
    ) -> Reply:
        heard, first_token_at = 0, None

        def on_text(size: int) -> None:
            nonlocal heard, first_token_at
            if first_token_at is None:
                first_token_at = time.time() if size else None
                self._gates.open(_endpoint(step))
                self._gates.open(step.prefix)
                if size:
                    self._served(step, ticket)
            self.activity.characters += size - heard
            heard = size

        self.activity.in_flight += 1
        self._show_money()
        try:
            reply = self._health(step).reclassified(step, turn, await send(on_text))
        finally:
            self.activity.in_flight -= 1
        reply = with_misplaced_answer(reply) if step.request.schema else reply
        rejected = self._other_model(step, reserve, reply) or failure(step, reply)
        try:
            if rejected is None:
                read_answer(step.request, reply.text, parse)
        except Rejected as error:
            rejected = error
        finally:  # even a parser that crashes must not lose a paid reply
            self._settle(step, reserve, reply, rejected, first_token_at)
        if first_token_at is None and (reply.fault is None or reply.fault.kind == "refusal"):
            self._served(step, ticket)  # it declined, or spent its budget on unseen reasoning
        return reply

    def _other_model(self, step: Step, reserve: Reserve, reply: Reply) -> Rejected | None:
        """Stop the run if the reply is from another model than its stage's earlier ones."""
        known = self.ledger.served.get(reserve.stage_id)
        if not (known and reply.model) or reply.fault or reply.model.casefold() in known:
            return None
        role, first = step.request.stage.role, next(iter(known.values()))
        message = f"{step.model.host} now serves {reply.model} as {step.model.name}, where it served {first}."
        cure = "use another `name`" if reply.model == step.model.name else f"set {role}.name={reply.model}"
        self.activity.stop(
            EndpointError(
                f"{message} A group's replies come from one model, so this one is not used. "
                f"Have {first} served again, or {cure} to start afresh with this one."
            )
        )
        return Rejected(OTHER_MODEL, message)

    def _served(self, step: Step, ticket: Ticket) -> None:
        self._throttle.served()
        try:
            self._watch(step).apply(self._health(step).served(ticket))
        except StorageError as error:  # raising it here would drop the reply that is streaming
            self.activity.stop(error)

    def _settle(
        self,
        step: Step,
        reserve: Reserve,
        reply: Reply,
        rejected: Rejected | None,
        first_token_at: float | None,
    ) -> None:
        worst = self.ledger.bounds.usd(step)  # it may be tighter by now than what was reserved
        settle = settlement(step, reserve, reply, rejected, worst, first_token_at)
        try:
            self.ledger.settle(settle, reply.text, reply.reasoning)
        except StorageError as error:
            self.activity.stop(error)
            raise
        finally:
            self._settled.set()
            self._settled = asyncio.Event()
        self._show_money()
        emit(CallSettled(Call(reserve, settle)))
        if reserve.group == CHECK:
            return
        for kind, warning in surprises(reserve, settle, step.model.host):
            self.activity.warn(warning, once=(kind, step.job.id))
        if reason := broken_promise(reserve, settle, step.model.host):
            self.activity.stop(EndpointError(reason))
            if not isinstance(self.activity.stopped_by, EndpointError):  # another cause will be reported
                self.activity.warn(reason, once="promise")

    def _watch(self, step: Step) -> Watch:
        if _endpoint(step) not in self._watches:
            self._watches[_endpoint(step)] = Watch(step.model.host, self.ledger, self.activity, self._send)
        return self._watches[_endpoint(step)]

    def _health(self, step: Step) -> Health:
        return self._watch(step).health

    def _react(self, step: Step, ticket: Ticket, call: Call, fault: Fault) -> None:
        watch, patience = self._watch(step), step.job.policy.retry.rate_limit_wait
        if fault.kind == "rate-limited":
            self._stop_for(self._throttle.limited(fault, step.model.host, patience))
        elif ticket is watch.health.check and (fault.kind == "unreachable" or fault.may_be_the_prompt):
            watch.failed(step, ticket, call, replace(fault, may_be_the_prompt=False))  # it was not served
        elif fault.kind in ("network", "http") or fault.may_be_the_prompt:
            watch.failed(step, ticket, call, fault)
        else:
            self._stop_for(watch.health.why_stop(fault, tries_left=True))

    def _stop_for(self, reason: str | None) -> None:
        if reason:
            self.activity.stop(EndpointError(reason))

    async def _next_settlement(self, why: str) -> None:
        with self.activity.waiting(why), contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), _POLL)

    def _show_money(self) -> None:
        self.activity.reserved = self.ledger.in_flight_usd
        self.activity.spent = self.ledger.committed_usd - self.activity.reserved


def _endpoint(step: Step) -> tuple[str, str, str | None]:
    return step.model.base_url, step.model.name, step.model.api_key_env
