"""Whether an endpoint is well, and so whose fault a failed call is. It has no I/O and reads no clock.

A failure counts against its sample only once the endpoint has served a call that was sent afterwards. Until
then calls go one at a time, as trials:

    state         a trial is served               a trial fails
    in doubt      well, and the failures stand    in an outage, if it was a new request
    in an outage  well, and they are excused      the run stops, after three to five

A refusal may be the fault of its prompt or of its stage's settings, so it puts only that stage in doubt.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count

from receipts_exp.llm.faults import Fault
from receipts_exp.llm.reply import Reply
from receipts_exp.runner.attempts import NextAttempt
from receipts_exp.runner.job import Step

FEWEST_TRIALS, MOST_TRIALS = 3, 5
CAP_SHARE = 0.25
"""Past the fewest trials, another is sent only if the failures would stay within this share of the cap."""
STRANGE_PAGES = 3
"""An address that has never streamed is no API if it answers 200 this many times with something else."""
CHECK_ADDRESS = "Check the model's `base_url`, which often ends in /v1, and that the server is running."
_NEWER_PORT = " From b11521, llama-server listens on port 9931 unless you start it with --port 8080."


@dataclass(eq=False)
class Ticket:
    """A request's place in the queue for the endpoint."""

    key: str
    stage: str
    prefix: str
    place: int = 0
    sent: int = 0
    """When, counted in the endpoint's events."""


@dataclass(frozen=True, eq=False)
class Failure:
    ticket: Ticket
    call: str
    fault: Fault
    cap_share: float = 0.0
    """What the call counts as, over the cap."""


@dataclass
class Ruling:
    """What the journal must be told, and whether the run ends. A failure that simply stands needs nothing."""

    excused: list[Failure] = field(default_factory=list)
    blocked: list[Failure] = field(default_factory=list)
    stop: str | None = None


class Health:
    """What one command knows of one endpoint. All groups that use the endpoint share it."""

    def __init__(self, host: str, warn: Callable[[str, object], None]) -> None:
        self._host, self._warn = host, warn
        self._clock = count(1)
        self._has_streamed, self._pages = False, 0
        self._last_served = 0
        self._served: set[str] = set()
        self._blocked_prefixes: set[str] = set()
        self._failures_of: Counter[str] = Counter()
        self._waiting: dict[Ticket, None] = {}
        self._open: dict[Failure, int] = {}
        """The failures that await a ruling, each with when it was seen."""
        self._outage: list[Failure] = []
        self._outage_began = self._outage_ended = 0
        self._failed_trials: Counter[str | None] = Counter()
        """By the stage of refusals, and under None for failures in transport."""
        self.trial: Ticket | None = None
        self.check = Ticket("", "", "")
        """Stands for a tiny call, which is the trial where no sample can be."""

    def recall(self, served: Iterable[str], blocked: Iterable[str], failed: Iterable[str]) -> None:
        """From earlier commands: stages and prefixes served, prefixes blocked, and keys that failed."""
        self._served.update(served)
        self._blocked_prefixes.update(blocked)
        self._failures_of.update(failed)

    # What may be sent

    def join(self, ticket: Ticket) -> None:
        self._waiting[ticket] = None

    def leave(self, ticket: Ticket) -> None:
        self._waiting.pop(ticket, None)
        self.trial = None if self.trial is ticket else self.trial

    def allows(self, ticket: Ticket) -> bool:
        return ticket is self.trial or not (self._broken() or self.doubts(ticket.stage))

    def doubts(self, stage: str) -> bool:
        return bool(self._refused(stage))

    def awaits(self, key: str) -> bool:
        """Whether a failure of this request has no ruling yet."""
        return any(failure.ticket.key == key for failure in self._open)

    @property
    def failed_trials(self) -> int:
        """In transport, and in a row. The pause before the next one grows with it."""
        return self._failed_trials[None]

    def choose_trial(self, *, more_may_come: bool, more_in_flight: bool) -> Ruling:
        """Name the next trial, if one is due and can be had. A sample that is yet to ask may be better."""
        if self.trial is None and (broken := self._broken()):
            self.trial = self._trial_after(broken, more_may_come)
        elif self.trial is None and self._open:
            refused = self._refused(next(iter(self._open)).ticket.stage)
            prefixes = {failure.ticket.prefix for failure in refused}
            self.trial = min(
                (each for each in self._waiting if each.stage == refused[0].ticket.stage),
                key=lambda each: (each.prefix in prefixes, self._failures_of[each.key], each.place),
                default=None,
            )
            if self.trial is None and not (more_may_come or more_in_flight):
                is_own = refused[0].ticket.stage in self._served and not self._blame_the_stage(refused)
                return self._let_stand(refused) if is_own else self._cannot_be_used(refused)
        return Ruling()

    def _trial_after(self, broken: list[Failure], more_may_come: bool) -> Ticket | None:
        """A new request shows whether others fail too, and a retry whether the fault has passed."""
        keys = Counter(failure.ticket.key for failure in broken)
        waiting = sorted(self._waiting, key=lambda each: (-keys[each.key], each.place))
        stages = {failure.ticket.stage for failure in broken}  # one group may fail while others are served
        new = sorted((x for x in waiting if not self._failures_of[x.key]), key=lambda x: x.stage in stages)
        retries = [each for each in waiting if self._failures_of[each.key]]
        if self._outage and self._is_last_trial() and self._has_streamed and not new:
            return self.check  # a few samples that always break it must not pass for an outage
        if self._outage:  # they take turns
            choices = retries + new if keys[broken[-1].ticket.key] == 1 else new + retries
            return next(iter(choices), None if more_may_come else self.check)
        if new or more_may_come:
            return next(iter(new), None)
        is_alone = len(keys) == 1 and self.failed_trials < FEWEST_TRIALS
        return next((each for each in retries if is_alone and each.key in keys), self.check)

    # What became of a call

    def sent(self, ticket: Ticket) -> None:
        self._waiting.pop(ticket, None)
        ticket.sent = next(self._clock)

    def streamed(self) -> None:
        self._has_streamed = True

    def served(self, ticket: Ticket) -> Ruling:
        """The model has begun to answer. A stream that began before a failure can outlive its gateway."""
        self.streamed()
        self._served |= {ticket.stage, ticket.prefix}
        self._last_served = max(self._last_served, ticket.sent)
        if self._outage and ticket.sent > self._outage_began:
            self._outage, self._outage_ended = [], ticket.sent
            del self._failed_trials[None]
        self.leave(ticket)
        earlier = (failure for failure, seen in self._open.items() if seen < ticket.sent)
        return self._let_stand([f for f in earlier if _stage_of(f) in (None, ticket.stage)])

    def failed(self, failure: Failure) -> Ruling:
        """For a failure in transport, or a refusal that may be for the prompt."""
        ticket, stage = failure.ticket, _stage_of(failure)
        is_trial, is_new = ticket is self.trial, ticket is self.check or not self._failures_of[ticket.key]
        if ticket is self.check and not is_trial:  # it was served, which is all that it was sent to show
            return Ruling()
        shows_outage = is_trial and is_new and bool(self._broken())
        self.leave(ticket)
        self._failures_of[ticket.key] += 1
        if stage is None and ticket.sent < self._outage_ended:  # it was in flight during an outage
            return Ruling(excused=[failure])
        # Until a call is served, each goes alone anyway.
        self._failed_trials[stage] += is_trial or not (stage in self._served if stage else self._has_streamed)
        self._open[failure] = next(self._clock)
        if stage is not None:
            refused = self._refused(stage)
            has_failed = self._failed_trials[stage] >= MOST_TRIALS and self._blame_the_stage(refused)
            return self._cannot_be_used(refused) if has_failed else Ruling()
        if not (self._outage or shows_outage):
            return Ruling()
        self._outage_began = self._outage_began if self._outage else self._open[failure]
        excused = self._excuse()
        self._outage += excused
        return Ruling(excused, stop=self.why_down() if self.failed_trials >= self._most_trials() else None)

    def give_up(self) -> Ruling:
        """No more trials can be made. What has not been shown to be a sample's fault is not."""
        stop = self.why_down() if self._outage else None
        return Ruling(self._excuse(), stop=stop)

    def why_down(self) -> str:
        broken = self._broken()
        return (
            f"{self._host} seems to be down: {len(broken)} calls in a row have failed. "
            f"{broken[-1].fault.message}\nThey use no attempt. Once it is back, run the same command again."
            + ("" if self._has_streamed else f" {CHECK_ADDRESS}")
        )

    def _broken(self) -> list[Failure]:
        return [*self._outage, *self._refused(None)]

    def _refused(self, stage: str | None) -> list[Failure]:
        return [failure for failure in self._open if _stage_of(failure) == stage]

    def _excuse(self) -> list[Failure]:
        excused = self._refused(None)
        for failure in excused:
            del self._open[failure]
        return excused

    def _let_stand(self, failures: list[Failure]) -> Ruling:
        for failure in failures:
            del self._open[failure], self._failed_trials[_stage_of(failure)]
        blocked = list(filter(_stage_of, failures))
        self._blocked_prefixes |= {failure.ticket.prefix for failure in blocked}
        return Ruling(blocked=blocked)

    def _is_last_trial(self) -> bool:
        return self.failed_trials + 1 >= self._most_trials()

    def _most_trials(self) -> int:
        shares = [failure.cap_share for failure in self._outage]
        is_cheap = math.fsum(shares) + shares[-1] <= CAP_SHARE
        is_hopeless = self._outage[-1].fault.no_response and not self._has_streamed
        return MOST_TRIALS if is_cheap and not is_hopeless else FEWEST_TRIALS

    def _blame_the_stage(self, refused: list[Failure]) -> bool:
        """Whether more than one refusal may be for something other than its own prompt."""

        def is_own(ticket: Ticket) -> bool:
            is_blocked = ticket.prefix in self._blocked_prefixes - self._served  # such as one conversation
            return ticket.stage in self._served and (is_blocked or self._last_served > ticket.sent)

        return sum(not is_own(failure.ticket) for failure in refused) > 1

    def _cannot_be_used(self, refused: list[Failure]) -> Ruling:
        return Ruling(stop=self.why_stop(refused[-1].fault, tries_left=False))

    # The faults that need no trial

    def reclassified(self, step: Step, turn: NextAttempt, reply: Reply) -> Reply:
        """The reply, with its fault's kind changed where the status alone gives the wrong one."""
        fault = reply.fault
        if fault is not None and fault.may_be_the_prompt and (reply.text or reply.reasoning):
            # The model had begun to answer, so the request was in order.
            words = fault.message.partition("\n")[0]
            return replace(reply, fault=Fault("refusal", words))
        if fault is not None and fault.is_too_long and step.request.tests_window:
            return replace(reply, fault=Fault("too-long", fault.message.partition("\n")[0], free=fault.free))
        if fault is None or fault.kind not in ("network", "http"):
            return reply
        self._warn(f"A call to {self._host} failed. {fault.message}", (self._host, fault.kind))
        self._pages += fault.not_an_api
        if self._has_streamed or self._pages < STRANGE_PAGES:
            return reply
        return replace(
            reply, fault=replace(fault, kind="refused", message=f"{fault.message}\n{CHECK_ADDRESS}")
        )

    review = reclassified  # its name in release 1.0

    def why_stop(self, fault: Fault, tries_left: bool) -> str | None:
        if fault.kind == "refused":
            return f"{self._host} cannot be used. {fault.message}"
        if fault.kind == "unreachable" and not (self._has_streamed and tries_left):
            port = _NEWER_PORT if self._host.endswith(":8080") else ""
            return f"{self._host} cannot be reached. {fault.message}\n{CHECK_ADDRESS}{port}"
        return None


def _stage_of(failure: Failure) -> str | None:
    """The stage that a refusal puts in doubt. A failure in transport has none, as it concerns them all."""
    return failure.ticket.stage if failure.fault.may_be_the_prompt else None
