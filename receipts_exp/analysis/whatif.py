"""Replay a group's stored calls under a smaller budget, fewer retries or other prices. It is free."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from itertools import product
from operator import add
from statistics import fmean
from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError
from scipy import special

from receipts_exp.analysis.calls import best_estimates, completion_tokens, likely_usages
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import Bill, Sample
from receipts_exp.analysis.summary import Summary
from receipts_exp.errors import InputError
from receipts_exp.events import warn
from receipts_exp.price import Price
from receipts_exp.settings import explain
from receipts_exp.stats.clustered import critical_t, standard_error
from receipts_exp.stats.scores import ALPHA
from receipts_exp.store.records import Call
from receipts_exp.tokens import count_tokens

_SHARES = (1 / 15, 2 / 15, 0.25, 0.4, 0.6, 0.8)
_WORTH_SAYING = 0.9
KEYS: dict[str, tuple[str, Any]] = {
    "model.budget": ("budget", PositiveInt),
    "retry.times": ("retry_times", NonNegativeInt),
    **{f"model.price.{name}": (name, NonNegativeFloat) for name in ("input", "cached", "output")},
}


@dataclass(frozen=True)
class Scenario:
    """None leaves a setting as it was. Prices are dollars per million tokens."""

    budget: int | None = None
    retry_times: int | None = None
    input: float | None = None
    output: float | None = None
    cached: float | None = None

    @cached_property
    def is_only_a_budget(self) -> bool:
        return self.retry_times is None and not self.prices

    @cached_property
    def prices(self) -> dict[str, float]:
        return {
            key: value for key in ("input", "cached", "output") if (value := getattr(self, key)) is not None
        }


@dataclass(frozen=True)
class _Totals:
    """Of one sample, or of one cluster of samples."""

    calls: float = 0
    usable_calls: float = 0
    lost_answers: float = 0
    completed: int = 0
    usd: float = 0.0
    seconds: float = 0.0

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Replay:
    summary: Summary
    budget: int
    scenario: Scenario
    units: list[_Totals]

    @cached_property
    def total(self) -> _Totals:
        total = _Totals(*map(sum, zip(*(vars(unit).values() for unit in self.units), strict=True)))
        return replace(total, calls=round(total.calls), usable_calls=round(total.usable_calls))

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
            "price": self.scenario.prices,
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
    calls = (call for each in summary.finished for bill in each.bills for call in bill.calls)
    return next((call.reserve.budget for call in calls if summary.group.role_of(call) == "model"), None)


class _Replayer:
    """One group's stored calls, ready to be priced anew."""

    def __init__(self, report: Report, summary: Summary) -> None:
        self._run, self._summary = report.run, summary
        self._best, self._usages = best_estimates(summary.data.calls), likely_usages(summary.data.calls)
        self._as_run = cache(partial(_of_sample, of_bill=cache(partial(self._bill, Scenario()))))
        longest = cache(lambda bill: max(map(_tokens_at_most, bill.calls), default=0))
        self._most_tokens = {each: max(map(longest, each.bills)) for each in summary.finished}

    def replay(self, scenario: Scenario) -> Replay:
        summary = self._summary
        scenario = replace(scenario, budget=scenario.budget or budget_of(summary) or 0)
        of_bill = cache(partial(self._bill, scenario))
        units: dict[str, list[_Totals]] = defaultdict(list)
        for sample in summary.finished:
            is_same = self._most_tokens[sample] <= (scenario.budget or 0) and scenario.is_only_a_budget
            total = self._as_run(sample) if is_same else _of_sample(sample, of_bill)
            units[sample.row.result.cluster or sample.row.sample].append(total)
        return Replay(summary, scenario.budget or 0, scenario, [reduce(add, own) for own in units.values()])

    def _bill(self, scenario: Scenario, bill: Bill) -> _Totals:
        calls = usable = lost = usd = seconds = 0.0
        tries = Counter[str]()
        for call in bill.calls:
            own = scenario if self._summary.group.role_of(call) == "model" else Scenario()
            tries[call.reserve.step] += call.attempt is not None
            if scenario.retry_times is not None and tries[call.reserve.step] > scenario.retry_times + 1:
                lost += call.outcome == "ok"
                continue
            kept = self._share_kept(call, own.budget)
            usd += self._usd(call, kept, own)
            if call.attempt:
                calls, seconds = calls + 1, seconds + call.attempt.seconds * kept
                usable, lost = (
                    usable + (call.outcome == "ok" and kept == 1),
                    lost + (call.outcome == "ok" and kept < 1),
                )
        parts = bill.payers
        return _Totals(calls / parts, usable / parts, lost, 0, usd / parts, seconds / parts)

    def _share_kept(self, call: Call, budget: int | None) -> float:
        if not budget or budget >= call.reserve.budget:
            return 1
        used = completion_tokens(call)
        if used is None:  # no usage came, so the stored text has to tell the reply's length
            used = min(call.reserve.budget, count_tokens(*self._run.journal.reply(call)).likely)
        return budget / max(used, budget)

    def _usd(self, call: Call, kept: float, scenario: Scenario) -> float:
        """At the scenario's prices. With none, a cut reply costs its share of what it was counted as."""
        usage, usd = self._usages[call.reserve.call], self._best[call.reserve.call]
        if not call.settle or call.was_turned_away or (kept == 1 and not scenario.prices):
            return usd
        price, cut = self._price(call), replace(usage, completion=round(usage.completion * kept))
        if scenario.prices:
            return price.model_copy(update=scenario.prices).of(cut) * (call.settle.cost_kind != "free")
        return usd * price.of(cut) / (price.of(usage) or 1)

    def _price(self, call: Call) -> Price:
        """The journal has a call's rates. Discounts and tiers are in the stored config, if that agrees."""
        stored, rates = self._stored_price, (call.reserve.input_rate, call.reserve.output_rate)
        return stored if stored and stored.rates(call.reserve.prompt_estimate) == rates else call.price

    @cached_property
    def _stored_price(self) -> Price | None:
        model = self._run.folder.config(self._summary.group).get("model", {})
        with contextlib.suppress(ValidationError, AttributeError, TypeError):
            return Price.model_validate({**model.get("price", {}), "asked_tier": model.get("tier")})
        return None


def _of_sample(sample: Sample, of_bill: Callable[[Bill], _Totals]) -> _Totals:
    total = reduce(add, map(of_bill, sample.bills))
    return replace(total, completed=int(sample.row.result.status == "completed" and not total.lost_answers))


def _tokens_at_most(call: Call) -> int:
    return completion_tokens(call) or call.reserve.budget


def curve(report: Report, summary: Summary) -> list[Replay]:
    """From a fifteenth of the group's budget up to the whole of it."""
    used, replayer = budget_of(summary) or 0, _Replayer(report, summary)
    budgets = sorted({int(float(f"{used * share:.2g}")) for share in _SHARES} - {0} | {used})
    return [replayer.replay(Scenario(budget)) for budget in budgets if 0 < budget <= used]


def best_saving(replays: Sequence[Replay], what: str) -> Replay | None:
    """The smaller budget of this curve that saves most `usd` or `seconds`, if one clearly does.

    Clearly means by a tenth or more, and beyond noise after Bonferroni's correction for the whole curve.
    """
    *smaller, as_run = replays
    clear = [each for each in smaller if _p_of_saving(each, as_run, what) < ALPHA / (2 * len(smaller))]
    return min(clear, key=lambda each: each.per_completed(what) or 0, default=None)


def _p_of_saving(smaller: Replay, as_run: Replay, what: str) -> float:
    ours, theirs = smaller.influences(what), as_run.influences(what)
    if ours is None or theirs is None:
        return 1.0
    ratio = (smaller.per_completed(what) or 0) / (as_run.per_completed(what) or 1)
    error = standard_error([x - y for x, y in zip(ours, theirs, strict=True)])
    if ratio > _WORTH_SAYING or not error:
        return 1.0
    return 2 * float(special.stdtr(len(ours) - 1, math.log(ratio) / error))


def what_if(report: Report, words: Sequence[str]) -> list[Replay]:
    """A replay for each paid group and each combination of values. With no words, the curve of budgets."""
    scenarios, paid = _scenarios(words), [each for each in report.groups if budget_of(each)]
    if not paid:
        raise InputError(
            f"No finished sample of {report.run.name} called a model, so there is nothing to replay."
        )
    if not words:
        return [point for each in paid for point in curve(report, each)]
    if scenarios[0].cached is not None and not any(each.calls.tokens["cached"] for each in paid):
        warn(
            "No stored call had cached tokens, so model.price.cached changes nothing. To price every prompt "
            "as if it were cached, give that price as model.price.input."
        )
    for scenario in scenarios:
        beyond = list(filter(None, (_beyond(each, scenario) for each in paid)))
        if len(beyond) == len(paid):
            raise InputError(f"{beyond[-1]} Only a new run can tell; choose a value up to that.")
        for reason in beyond:
            warn(f"{reason} That row is left out.")
    return [_Replayer(report, each).replay(s) for each in paid for s in scenarios if not _beyond(each, s)]


def _scenarios(words: Sequence[str]) -> list[Scenario]:
    values: dict[str, list[Any]] = {}
    for word in words:
        key, _, given = word.partition("=")
        if key not in KEYS:
            raise InputError(
                f"Stored calls cannot tell what {key} would change. Choose from: {', '.join(KEYS)}."
            )
        name, kind = KEYS[key]
        try:
            checker = TypeAdapter(kind, config={"allow_inf_nan": False})
            values[name] = [checker.validate_python(each) for each in given.split(",")]
        except ValidationError as error:
            raise InputError(explain(error, key)) from error
    return [Scenario(**dict(zip(values, chosen, strict=True))) for chosen in product(*values.values())]


def _beyond(summary: Summary, scenario: Scenario) -> str | None:
    """Why the group's calls say nothing of this scenario, if they do not."""
    budget, times = budget_of(summary) or 0, summary.group.retry_times
    if times is None:  # an import that does not record it
        times = max(call.reserve.attempt for call in summary.data.calls) - 1
    if (scenario.budget or 0) > budget:
        return f"model.budget={scenario.budget} is above the {budget:,} that '{summary.group.label}' used."
    if (scenario.retry_times or 0) > times:
        return f"retry.times={scenario.retry_times} is above the {times} that '{summary.group.label}' used."
    return None
