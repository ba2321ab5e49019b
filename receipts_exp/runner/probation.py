"""Stop paying for a model whose first samples all have unusable replies, in every group.

Until a role has given one usable reply, an unusable one lets only the first few samples of each group go
on. The others wait for those, so that the run stops before they are paid for.
"""

import asyncio
import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from receipts_exp.errors import NothingUsable
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.job import Job, Step
from receipts_exp.runner.ledger import Ledger
from receipts_exp.store.records import Call, Row
from receipts_exp.task import TOO_LONG

SAMPLES_IN_ALL = 8
SAMPLES_IN_A_GROUP = 3
JUDGE_CONTROLS = 4
_NO_REPLY = ("ok", "network", "http", TOO_LONG)
_LONGEST_SHOWN = 400
_POLL = 0.1

Unit = tuple[Job, str]
"""A sample, or one request that samples share."""


def is_unusable(call: Call) -> bool:
    """Whether the model replied, and the reply could not be used."""
    return call.attempt is not None and call.outcome not in _NO_REPLY


@dataclass
class _Trial:
    """How one role's first samples have gone."""

    jobs: list[Job] = field(default_factory=list)
    has_passed: bool = False
    last_unusable: Call | None = None
    begun: set[Unit] = field(default_factory=set)
    under_way: set[Unit] = field(default_factory=set)
    failed: set[Unit] = field(default_factory=set)
    failed_controls: set[str] = field(default_factory=set)
    has_usable_control: bool = False

    @property
    def quota(self) -> int:
        """The samples of each group that are tried."""
        return max(SAMPLES_IN_A_GROUP, math.ceil(SAMPLES_IN_ALL / len(self.jobs)))


class Probation:
    def __init__(
        self, jobs: Sequence[Job], ledger: Ledger, activity: Activity, is_open: Callable[[Job], bool]
    ) -> None:
        """`is_open` says whether a group may still begin samples."""
        self._ledger, self._activity, self._is_open = ledger, activity, is_open
        self._trials: dict[str, _Trial] = defaultdict(_Trial)
        self._ended: Counter[Job] = Counter()
        self._changed = asyncio.Event()
        usable = {
            call.reserve.stage_id
            for call in ledger.calls.values()
            if call.outcome == "ok" and not call.is_control
        }
        for job in jobs:
            for role in job.models_used:
                self._trials[role].jobs.append(job)
            for stage in job.task.spec.stages:
                if job.policy.keep_going or job.stage_ids[stage.name] in usable:
                    self._trials[stage.role].has_passed = True
        for trial in self._trials.values():  # so few samples are no more than the trial would be
            trial.has_passed |= sum(len(job.task.spec.samples) for job in trial.jobs) <= SAMPLES_IN_ALL

    def admits(self, step: Step) -> bool:
        """Whether the step may be paid for now. If so, it counts as under way."""
        trial, unit = self._trials[step.request.stage.role], _unit(step)
        if trial.has_passed:
            return True
        if step.is_control:
            return not self._controls_are_hopeless(trial)
        tried = sum(job is step.job for job, _ in trial.begun | trial.failed)
        if trial.last_unusable and unit not in trial.begun and tried >= trial.quota:
            return False
        trial.begun.add(unit)
        trial.under_way.add(unit)
        return True

    async def wait(self, step: Step) -> None:
        """Return once the step is admitted. If the run stops meanwhile, raise `Interrupted`."""
        role = step.request.stage.role
        trial = self._trials[role]
        while trial.under_way and not trial.has_passed:
            self._activity.check()
            self._changed.clear()
            with self._activity.waiting("a first usable reply"), contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _POLL)
        if error := self._why_stop(role):
            self._activity.stop(error)
        self._activity.check()
        trial.begun.add(_unit(step))  # a group has yet to be tried, so samples go on, one at a time
        trial.under_way.add(_unit(step))

    def note_attempt(self, step: Step) -> None:
        attempts = self._ledger.attempts(step)
        if attempts and is_unusable(attempts[-1]):
            self._trials[step.request.stage.role].last_unusable = attempts[-1]

    def note_end(self, step: Step, *, is_answered: bool, is_given_up: bool) -> None:
        trial = self._trials[step.request.stage.role]
        if trial.has_passed:
            return
        self.note_attempt(step)
        has_failed = is_given_up and any(map(is_unusable, self._ledger.attempts(step)))
        if step.is_control:
            trial.has_usable_control |= is_answered
            trial.failed_controls |= {step.key} if has_failed else set()
            return
        trial.has_passed = is_answered
        trial.under_way.discard(_unit(step))
        trial.failed |= {_unit(step)} if has_failed else set()
        self._changed.set()

    def note_ended(self, job: Job) -> None:
        """One more of the group's samples has its result."""
        self._ended[job] += 1

    def note_stored(self, job: Job, row: Row) -> None:
        """A sample that failed in an earlier command counts, so that running again pays for no new trial."""
        if row.result.status not in ("failed", "unjudged") or not row.steps or job.policy.redo_failed:
            return
        for call in filter(is_unusable, self._ledger.latest_attempts(row.steps[-1])):
            for stage in job.task.spec.stages:
                if stage.name == call.reserve.stage and call.reserve.sample == row.sample:
                    self._trials[stage.role].failed.add((job, row.sample))
                    self._trials[stage.role].last_unusable = call

    def verdict(self) -> NothingUsable | None:
        """The error of a role that has failed its trial, if any has."""
        return next(filter(None, map(self._why_stop, self._trials)), None)

    def _controls_are_hopeless(self, trial: _Trial) -> bool:
        return len(trial.failed_controls) >= JUDGE_CONTROLS and not trial.has_usable_control

    def _why_stop(self, role: str) -> NothingUsable | None:
        trial = self._trials[role]
        if trial.has_passed or not (call := trial.last_unusable):
            return None
        failed = Counter(job for job, _ in trial.failed)
        is_every_group_tried = all(
            max(failed[job], self._ended[job]) >= min(trial.quota, len(job.task.spec.samples))
            or not self._is_open(job)
            for job in trial.jobs
        )
        if self._controls_are_hopeless(trial):
            tried = f"{len(trial.failed_controls)} controls"
        elif is_every_group_tried and len(trial.failed) >= SAMPLES_IN_ALL:
            tried = f"{len(trial.failed)} samples"
        else:
            return None
        text = " ".join(self._ledger.text(call).split())
        reply = f"“{text[:_LONGEST_SHOWN]}{'…' if len(text) > _LONGEST_SHOWN else ''}”" if text else "empty."
        cure = (
            f"Raise {role}.budget, or lower {role}.effort."
            if call.outcome == "truncated"
            else f"Check {role}.response_format and the prompt, or choose another {role}."
        )
        return NothingUsable(
            f"The {role}, {call.reserve.model}, gave no usable reply for its first {tried}, so the run has "
            f"stopped. The last was {call.outcome}: {call.error}\nIts text was {reply}\n"
            f"{cure} If you have mended the server, add redo_failed=true."
        )


def _unit(step: Step) -> Unit:
    return step.job, step.key if step.request.owner else step.sample
