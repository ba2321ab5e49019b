"""What is left to do and what it would cost, found by solving each sample with no model."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self, TypeVar, cast

from receipts_exp.errors import GroupError
from receipts_exp.price import Usage
from receipts_exp.runner.attempts import NextAttempt
from receipts_exp.runner.job import Job, Step
from receipts_exp.runner.ledger import History
from receipts_exp.runner.model import JournalledModel, result_of
from receipts_exp.runner.own_loop import on_own_loop
from receipts_exp.store.records import OUTDATED, Call, Row
from receipts_exp.task import Rejected, Request, Result
from receipts_exp.tokens import count_tokens

T = TypeVar("T")


@dataclass
class Forecast:
    samples_left: int = 0
    calls_left: int = 0
    """The calls needed if every one succeeds."""
    calls_at_most: int = 0
    prompt_tokens: int = 0
    """The prompt tokens of `calls_left`, added up."""
    expected_usd: float = 0.0
    worst_usd: float = 0.0
    """The cost if every attempt is used, and each costs what would be reserved for it now. It is
    infinite, which means unknown, if a sample may make requests that cannot be foreseen."""
    largest_prompt_tokens: int = 0
    largest_usd: float = 0.0
    """The largest reservation."""
    from_history: bool = False
    skipped_samples: int = 0
    skipped_because: str | None = None
    uncached_usd: float = 0.0
    cached_usd: float = 0.0
    """The expected cost if the provider serves every repeated prefix from its cache."""
    reply_usd: float = 0.0
    """The part of the expected cost that is for replies."""

    def for_samples(self, count: int) -> "Forecast":
        """If so many like these were left."""
        if not (count and self.samples_left):
            return Forecast()
        factor = count / self.samples_left
        counts: dict[str, Any] = {
            key: round(getattr(self, key) * factor)
            for key in ("calls_left", "calls_at_most", "prompt_tokens")
        }
        costs: dict[str, Any] = {key: usd * factor for key, usd in vars(self).items() if key.endswith("_usd")}
        costs["largest_usd"] = self.largest_usd
        return replace(self, samples_left=count, **counts, **costs)


@dataclass(frozen=True)
class _Habit:
    """How a stage's calls have gone."""

    attempts: float
    completion_tokens: float
    prompt_ratio: float
    """Reported prompt tokens over our estimate."""
    cached_share: float


class _Unanswered(Exception):
    pass


class _AnyReply(str):
    """Takes the place of a parsed reply of any shape, only to see whether another request would follow."""

    def __getattr__(self, name: str) -> Self:
        return self

    def __getitem__(self, key: object) -> Self:
        return self


class _DryModel(JournalledModel):
    """Notes each request that the journal cannot answer."""

    def __init__(self, job: Job, sample: str, history: History) -> None:
        super().__init__(job, sample, history)
        self.wanted: list[tuple[Step, NextAttempt]] = []
        self.result: Result | None = None
        self.has_guessed = self.is_cut_short = False

    async def ask(self, request: Request, parse: Callable[[str], T]) -> T:
        try:
            return await super().ask(request, parse)
        except _Unanswered:
            if self.is_cut_short:
                raise
            self.has_guessed = True
            return cast(T, _AnyReply("1"))

    async def _attempt(self, step: Step, turn: NextAttempt, parse: Callable[[str], object]) -> str:
        self.wanted.append((step, turn))
        self.is_cut_short = self.has_guessed
        if self.has_guessed or step.request.stand_in is None:
            raise _Unanswered
        return step.request.stand_in


async def _dry_run(job: Job, name: str, sample: object, history: History) -> _DryModel:
    model = _DryModel(job, name, history)
    if history.kept(job, name):
        return model
    try:
        result = await job.task.solve(sample, model)
        model.result = None if model.has_guessed else result
    except Exception as error:
        if not (model.has_guessed or isinstance(error, Rejected)):
            raise
        model.is_cut_short = bool(model.wanted)  # the task could not go on without a real reply
    if model.wanted and not (model.result and model.result.status in ("skipped", "failed")):
        needed = {job.stage_ids[stage.name] for stage in job.task.spec.stages if not stage.may_be_unused}
        model.is_cut_short |= not needed <= {step.partition("/")[0] for step in model.steps}
    return model


def replayed_rows(job: Job, samples: Collection[str], history: History) -> list[Row]:
    """These samples' rows from the journal alone. One that needs a request never made before is outdated."""

    async def replay() -> list[Row]:
        rows = []
        for name, sample in job.task.samples():
            if name not in samples:
                continue
            if kept := history.kept(job, name):
                rows.append(kept)
                continue
            model = _JournalOnly(job, name, history)
            try:
                result = await result_of(job, sample, model)
            except (_Unanswered, GroupError):
                if not model.lacks_a_reply:
                    continue
                result = OUTDATED
            rows.append(Row(job.id, name, result, tuple(model.steps)))
        return rows

    return on_own_loop(replay())


class _JournalOnly(JournalledModel):
    async def _attempt(self, step: Step, turn: NextAttempt, parse: Callable[[str], object]) -> None:
        raise _Unanswered


def first_request(job: Job) -> Request | None:
    """The request that a new run of this group would send first."""

    async def find() -> Request | None:
        for name, sample in job.task.samples() if job.stages else ():
            if wanted := (await _dry_run(job, name, sample, History(None))).wanted:
                return wanted[0][0].request
        return None

    return on_own_loop(find())


def forecast(jobs: Sequence[Job], history: History, enough: int | None = None) -> list[Forecast]:
    """A forecast for each job. A call that several share is counted for the first.

    With `enough`, only so many of a job's unfinished samples are looked at, and the rest are taken as alike.
    """
    habits = _habits(history)
    counted: set[tuple[str, str]] = set()
    prefixes: set[str] = set()

    async def one(job: Job) -> Forecast:
        total = Forecast()
        for seen, (name, sample) in enumerate(job.task.samples() if job.stages else ()):
            if total.samples_left == enough:
                return total.for_samples(total.samples_left + len(job.task.spec.samples) - seen)
            model = await _dry_run(job, name, sample, history)
            wanted = model.wanted
            if model.result and model.result.status == "skipped":
                total.skipped_samples += 1
                total.skipped_because = total.skipped_because or model.result.message
            total.samples_left += bool(wanted)
            total.worst_usd += math.inf if model.is_cut_short else 0
            # A later prompt may quote the first reply, which may fill its budget.
            quoted = wanted[0][0].model.budget if wanted else 0
            for index, (step, turn) in enumerate(wanted):
                # Later steps differ by group, behind equal stand-ins. One with an owner is named by content.
                key = step.key, job.id if index and not step.request.owner else ""
                if key not in counted:
                    counted.add(key)
                    _add(total, step, turn, habits, is_repeat=step.prefix in prefixes)
                    prefixes.add(step.prefix)
                    reserved = history.bounds.usd(step, quoted if index else 0)
                    total.worst_usd += turn.left * reserved
                    total.largest_usd = max(total.largest_usd, reserved)
        return total

    return [on_own_loop(one(job)) for job in jobs]


def _guess(step: Step) -> _Habit:
    """A model reasons at length, and so fails, in step with how much it is given to read."""
    guess = step.job.policy.guess
    size = min(max(step.tokens.likely / guess.prompt_tokens, 0.1), 1) if guess.prompt_tokens else 1
    return _Habit(1 + (guess.attempts - 1) * size, guess.budget_share * step.model.budget * size, 1, 0)


def _add(
    total: Forecast, step: Step, turn: NextAttempt, habits: dict[object, _Habit], *, is_repeat: bool
) -> None:
    stage, model = step.request.stage.name, step.model
    habit = habits.get(step.job.stage_ids[stage]) or habits.get(
        (stage, model.name, _size(step.tokens.likely))
    )
    total.from_history |= habit is not None
    habit = habit or _guess(step)
    prompt = round(step.tokens.likely * habit.prompt_ratio)
    completion = round(min(habit.completion_tokens, model.budget))
    shared = count_tokens(step.request.prefix).likely / step.tokens.likely if is_repeat and prompt else 0

    def usd(cached_share: float, completion: int = completion) -> float:
        usage = Usage(prompt, completion, cached=round(prompt * cached_share), tier=model.tier)
        return model.price.of(usage) * min(habit.attempts, turn.left)

    total.calls_left += 1
    total.calls_at_most += turn.left
    total.prompt_tokens += prompt
    total.largest_prompt_tokens = max(total.largest_prompt_tokens, prompt)
    total.expected_usd += usd(habit.cached_share)
    total.uncached_usd += usd(0)
    total.cached_usd += usd(shared)
    total.reply_usd += usd(0) - usd(0, 0)


def _habits(history: History) -> dict[object, _Habit]:
    """By stage fingerprint, and, for groups that have not run yet, by stage, model and size of prompt."""
    calls: dict[object, list[Call]] = defaultdict(list)
    for call in history.journal.calls.values() if history.journal else ():
        if call.attempt and call.attempt.cost_kind != "free":
            calls[call.reserve.stage_id].append(call)
            calls[call.reserve.stage, call.reserve.model, _size(call.reserve.prompt_estimate)].append(call)
    return {key: _habit(found) for key, found in calls.items()}


def _size(tokens: int) -> int:
    """Prompts within about a factor of four are alike."""
    return tokens.bit_length() // 2


def _habit(calls: Sequence[Call]) -> _Habit:
    pairs = [(call.reserve, call.settle) for call in calls if call.settle]
    counted = [
        (r, s.prompt_tokens, s.cached_tokens or 0) for r, s in pairs if s.prompt_tokens and r.prompt_estimate
    ]
    return _Habit(
        attempts=len(calls) / len({call.reserve.step for call in calls}),
        completion_tokens=fmean(
            s.completion_tokens or 0 if s.cost_kind == "usage" else r.budget for r, s in pairs
        ),
        prompt_ratio=fmean(prompt / r.prompt_estimate for r, prompt, _ in counted) if counted else 1,
        cached_share=fmean(cached / prompt for _, prompt, cached in counted) if counted else 0,
    )
