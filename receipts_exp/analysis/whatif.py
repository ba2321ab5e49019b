"""Replay a group's stored calls under a smaller budget, fewer retries or other prices. It is free."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from scipy import special

from receipts_exp.analysis.formats import dollars, seconds
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.spend import best_estimates, completion_tokens
from receipts_exp.analysis.summary import Summary
from receipts_exp.stats.clustered import critical_t, standard_error
from receipts_exp.stats.scores import ALPHA
from receipts_exp.store.records import Call, Row
from receipts_exp.tokens import count_tokens

ASSUMPTION = (
    "This assumes that the model is not told its budget, so that a call which used more than a budget would "
    "have been truncated there, and every other call would have gone as it did. A call's time is scaled by "
    "the share of its tokens kept. A call with no usage counts at its best estimate."
)
_SHARES = (1 / 15, 2 / 15, 0.25, 0.4, 0.6, 0.8)
_WORTH_SAYING = 0.9


@dataclass(frozen=True)
class Scenario:
    """None leaves a setting as it was. Prices are dollars per million tokens."""

    budget: int | None = None
    retry_times: int | None = None
    input: float | None = None
    output: float | None = None
    cached: float | None = None


@dataclass(frozen=True)
class _Totals:
    """Of one sample, or of one cluster of samples."""

    calls: int = 0
    usable_calls: int = 0
    completed: int = 0
    usd: float = 0.0
    seconds: float = 0.0

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(**{name: value + vars(other)[name] for name, value in vars(self).items()})


@dataclass(frozen=True)
class Replay:
    summary: Summary
    budget: int
    scenario: Scenario
    units: list[_Totals]

    @property
    def total(self) -> _Totals:
        return sum(self.units, _Totals())

    def per_completed(self, what: str) -> float | None:
        """Dollars (`usd`) or `seconds`: the total of all calls over the completed samples."""
        return getattr(self.total, what) / self.total.completed if self.total.completed else None

    def influences(self, what: str) -> list[float] | None:
        """How each unit moves the logarithm of that ratio (the delta method). None with too few to tell."""
        amounts, completed = [getattr(u, what) for u in self.units], [u.completed for u in self.units]
        if sum(map(bool, completed)) < 2 or not sum(amounts):
            return None
        usual, share = fmean(amounts), fmean(completed)
        return [amount / usual - done / share for amount, done in zip(amounts, completed, strict=True)]

    def interval(self, what: str) -> tuple[float, float] | None:
        ratio, influences = self.per_completed(what), self.influences(what)
        if ratio is None or influences is None:
            return None
        factor = math.exp(critical_t(len(influences) - 1) * standard_error(influences))
        return ratio / factor, ratio * factor

    def as_json(self) -> dict[str, Any]:
        total, times = self.total, self.scenario.retry_times
        return {
            "id": self.summary.group.id,
            "label": self.summary.group.label,
            "budget": self.budget,
            "retry_times": self.summary.group.retry_times if times is None else times,
            "price": {
                k: v for k in ("input", "cached", "output") if (v := getattr(self.scenario, k)) is not None
            },
            "calls": total.calls,
            "usable_calls": total.usable_calls,
            "completed": total.completed,
            "cost_usd": total.usd,
            "cost_per_completed_usd": self.per_completed("usd"),
            "seconds_per_completed": self.per_completed("seconds"),
            "intervals": {
                "cost_per_completed_usd": self.interval("usd"),
                "seconds_per_completed": self.interval("seconds"),
            },
        }


def budget_of(summary: Summary) -> int | None:
    """The budget of the group's main model; None if no finished sample made a call."""
    calls = (call for row in summary.data.scored() for call in summary.data.calls_of(row))
    return next((call.reserve.budget for call in calls if summary.role_of(call) == "model"), None)


def replay(report: Report, summary: Summary, scenario: Scenario) -> Replay:
    used = budget_of(summary) or 0
    scenario, best = replace(scenario, budget=scenario.budget or used), best_estimates(summary.data.calls)
    units: dict[str, _Totals] = defaultdict(_Totals)
    for row in summary.data.scored():
        units[row.result.cluster or row.sample] += _sample(report, summary, row, scenario, best)
    return Replay(summary, scenario.budget or 0, scenario, list(units.values()))


def curve(report: Report, summary: Summary) -> list[Replay]:
    """From a fifteenth of the group's budget up to the whole of it."""
    used = budget_of(summary) or 0
    budgets = sorted({int(float(f"{used * share:.2g}")) for share in _SHARES} - {0} | {used})
    return [replay(report, summary, Scenario(budget)) for budget in budgets if 0 < budget <= used]


def savings(replays: Sequence[Replay]) -> Iterator[str]:
    """Say if a smaller budget of this curve is clearly cheaper or faster than the one that was used.

    Clearly means by a tenth or more, and beyond noise after Bonferroni's correction for the whole curve.
    """
    *smaller, as_run = replays
    noun = as_run.summary.task.noun
    for what, word, show in (("usd", "cheaper", dollars), ("seconds", "faster", seconds)):
        clear = [each for each in smaller if _p_of_saving(each, as_run, what) < ALPHA / (2 * len(smaller))]
        if clear:
            best = min(clear, key=lambda each: each.per_completed(what) or 0)
            figures = [show(each.per_completed(what)) for each in (best, as_run)]
            yield (
                f"a budget of {best.budget:,} would have been {word} than {as_run.budget:,}: {figures[0]} "
                f"against {figures[1]}{' seconds' * (what == 'seconds')} for each completed {noun}, with "
                f"{best.total.usable_calls} usable calls against {as_run.total.usable_calls}."
            )


def _p_of_saving(smaller: Replay, as_run: Replay, what: str) -> float:
    ours, theirs = smaller.influences(what), as_run.influences(what)
    if ours is None or theirs is None:
        return 1.0
    ratio = (smaller.per_completed(what) or 0) / (as_run.per_completed(what) or 1)
    error = standard_error([x - y for x, y in zip(ours, theirs, strict=True)])
    if ratio > _WORTH_SAYING or not error:
        return 1.0
    return 2 * float(special.stdtr(len(ours) - 1, math.log(ratio) / error))


def _sample(
    report: Report, summary: Summary, row: Row, scenario: Scenario, best: dict[str, float]
) -> _Totals:
    total, tries, lost_an_answer = _Totals(), Counter[str](), False
    for call in summary.data.calls_of(row):
        if call.settle is None or not call.settle.uses_attempt:
            continue
        tries[call.reserve.step] += 1
        if scenario.retry_times is not None and tries[call.reserve.step] > scenario.retry_times + 1:
            one = _Totals()
        else:
            own = scenario if summary.role_of(call) == "model" else Scenario()
            one = _call(report, call, own, best[call.reserve.call])
        total += one
        lost_an_answer |= call.settle.outcome == "ok" and not one.usable_calls
    return replace(total, completed=int(row.result.status == "completed" and not lost_an_answer))


def _call(report: Report, call: Call, scenario: Scenario, usd: float) -> _Totals:
    reserve, settle = call.reserve, call.settle
    assert settle is not None
    used = completion_tokens(call)
    reply_usd = min(usd, (used or 0) * reserve.output_rate)
    if used is None:  # no usage came, so the stored text has to tell the reply's length
        used = min(reserve.budget, count_tokens(*report.run.journal.reply(call)).likely)
    is_smaller = scenario.budget is not None and scenario.budget < reserve.budget
    kept = min(1, scenario.budget / used) if scenario.budget and is_smaller and used else 1
    usd = _prompt_usd(call, usd - reply_usd, scenario) + kept * (
        reply_usd if scenario.output is None else used * scenario.output / 1e6
    )
    return _Totals(1, int(settle.outcome == "ok" and kept == 1), 0, usd, settle.seconds * kept)


def _prompt_usd(call: Call, usd: float, scenario: Scenario) -> float:
    """The prompt's cost at the scenario's prices, given what it cost as it was run."""
    if scenario.input is None and scenario.cached is None:
        return usd
    reserve, settle = call.reserve, call.settle
    assert settle is not None
    tokens = settle.prompt_tokens or (
        usd / reserve.input_rate if reserve.input_rate else reserve.prompt_estimate
    )
    cached = min(settle.cached_tokens or 0, tokens)
    fresh_usd = min(usd, (tokens - cached) * reserve.input_rate) if cached else usd
    cached_usd = usd - fresh_usd if scenario.cached is None else cached * scenario.cached / 1e6
    if scenario.input is None:
        return fresh_usd + cached_usd
    return (tokens - cached) * scenario.input / 1e6 + min(cached_usd, cached * scenario.input / 1e6)
