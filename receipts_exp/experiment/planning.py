"""What a batch would cost, and what the cap can settle. Planning calls no model and writes nothing."""

import copy
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from scipy import special

from receipts_exp.analysis.ladders import climbs
from receipts_exp.analysis.report import build_report
from receipts_exp.analysis.samples import COST
from receipts_exp.analysis.summary import view_of
from receipts_exp.errors import InputError, StorageError
from receipts_exp.events import warn
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.hosts import hosts_of, note_other_hosts, where_text_goes
from receipts_exp.experiment.study import ended_by_older_test, question_of, stopped_groups, tested_groups
from receipts_exp.page import Block, Heading, Table, Text
from receipts_exp.reports.formats import counted, dollars, listed, size
from receipts_exp.runner.costs import Repricing, repricings
from receipts_exp.runner.forecast import Forecast, first_request, forecast
from receipts_exp.runner.job import Job, MonthlyCap
from receipts_exp.runner.ledger import History
from receipts_exp.secrets import mask_prompt
from receipts_exp.stats.power import Design
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.month import Month, this_month
from receipts_exp.store.names import short_names
from receipts_exp.store.records import Call, is_sequential
from receipts_exp.store.run import GroupData, read_run
from receipts_exp.task import Metric

_SUMMED = (
    "samples_left",
    "calls_left",
    "calls_at_most",
    "prompt_tokens",
    "expected_usd",
    "worst_usd",
    "skipped_samples",
)
USEFUL = 0.4
"""A study is of little use if it can settle only a difference above this share of the metric's range."""
_SMALLER_BUDGET, _SHORTER_PROMPT = 0.25, 0.1
_WORTH_SAYING = 0.9
_MOST_SAMPLES = 500
_HOLDING, _FAILING = 0.97, 0.2
_smallest_difference = cache(Design.smallest_difference)


@dataclass(frozen=True)
class Power:
    """How many samples a group the cap buys, what they can settle, and what would buy more."""

    batch: Batch
    forecasts: Sequence[Forecast]
    left_usd: float
    price: Callable[[Forecast], float] = lambda each: each.expected_usd
    groups: int | None = None
    """Fewer groups than the batch has, to share the money."""
    limit: int | None = None
    """Another number of samples than was asked for."""

    @cached_property
    def metric(self) -> Metric:
        return question_of(self.batch.groups[0].task, self.batch.experiments[0].study, self.batch.folder)

    @property
    def asked(self) -> int:
        return max(len(group.planned) for group in self.batch.groups)

    @cached_property
    def bought(self) -> int | None:
        """Samples in each paid group, counting those that are done. None if nothing is left to pay for."""
        named = zip(self.batch.groups, self.forecasts, strict=True)
        paying = [(len(g.planned), each) for g, each in named if each.expected_usd]
        prices = [(asked - x.samples_left, max(self.price(x), 1e-9) / x.samples_left) for asked, x in paying]
        if not prices:
            return None
        share = min(len(prices), self.groups or len(prices)) / len(prices)
        return _most_bought(prices, self.left_usd / share, max(each.largest_usd for each in self.forecasts))

    @cached_property
    def samples(self) -> int:
        """In each group, as far as they are evidence."""
        limits = self.limit or self.asked, self.bought, self.batch.groups[0].items
        return min(each for each in limits if each is not None)

    @cached_property
    def rivals(self) -> int:
        tested = tested_groups(self.batch.experiments[0].study, self.batch.groups, self.batch.folder)
        return self.groups or sum(group.data == self.batch.groups[0].data for group in tested)

    @property
    def spread(self) -> float:
        """The standard deviation that is assumed, as a share of the range."""
        is_rate = self.metric.kind == "rate" or self.metric.name == "truncation_rate"
        return 0.5 if is_rate else self.batch.experiments[0].policy.guess.spread

    @property
    def has_bounds(self) -> bool:
        return self.metric == COST or math.isfinite(self.metric.bounds[1])

    @cached_property
    def design(self) -> Design:
        batch, first = self.batch, self.batch.groups[0]
        sequential = batch.experiments[0].study.stop_early or bool(
            batch.folder and is_sequential(batch.folder.study, batch.folder.groups())
        )
        each = self.asked / (batch.jobs[0].task.spec.clusters or self.asked) if self.asked else 1
        return Design(
            count=int(self.samples / each),
            tests=max(math.comb(self.rivals, 2), 1),
            spread=self.spread / math.sqrt(each),
            sequential=sequential,
            paired=first.task.paired or bool(first.items),
            clustered=each > 1,
            cluster_size=round(each),
            by_signs=not self.has_bounds,
        )

    @property
    def share(self) -> float | None:
        """The smallest difference, as a share of the range."""
        return _smallest_difference(self.design)

    @property
    def difference(self) -> float | None:
        """In the metric's own unit, if its range is known now."""
        low, high = self.metric.bounds
        return self.share * (high - low) if self.share and math.isfinite(high) else None

    @property
    def deviations(self) -> float | None:
        if self.share is None:
            return None
        return (
            self.share / self.spread
            if self.has_bounds
            else math.sqrt(2) * float(special.ndtri(min(self._pairs_won, 0.99)))
        )

    @cached_property
    def cached(self) -> "Power":
        return replace(self, price=lambda each: each.cached_usd)

    @cached_property
    def uncached(self) -> "Power":
        return replace(self, price=lambda each: each.uncached_usd)

    def sentences(self) -> str:
        if self.batch.groups[0].rung:
            return ""
        noun, plain, cached, said = self.batch.groups[0].task.noun, self.uncached, self.cached, []
        more = ""
        if plain.bought is not None:
            more = f", or {cached.bought:,} if the provider caches their prefix" * (
                cached.bought != plain.bought
            )
            said.append(
                f"The cap buys about {counted(plain.bought, noun)} a group{more}; {self.asked:,} are asked "
                "for."
            )
        if self.rivals > 1:
            said.append(f"With {plain.samples:,} a group, {plain._what_is_settled()}.")
            if (most := replace(cached, limit=_MOST_SAMPLES)).samples > plain.samples and more:
                said.append(f"With the cache and {most.samples:,} a group, it is {most._figure()}.")
        return " ".join(said)

    @property
    def is_useful(self) -> bool:
        return self.design.settles(USEFUL if self.has_bounds else 2 * USEFUL)

    def warning(self) -> str | None:
        """Said first, if the money can settle only a difference too large to be of use."""
        if self.batch.groups[0].rung or self.rivals < 2 or self.bought is None or self.is_useful:
            return None
        can = f"settle only {self._figure()} or more" if self.share else "settle no difference"
        text = f"With {counted(self.samples, self.batch.groups[0].task.noun)} a group, this run can {can}"
        better = [
            (other.share, f"{words} ({other._figure()})")
            for words, other in self._alternatives()
            if other.share and other.share < (self.share or 2) * _WORTH_SAYING
        ]
        ways = listed([words for _, words in sorted(better)], 9, "or") if better else None
        cure = f"The same cap does better with {ways}." if ways else "Only a higher cap would do better."
        return f"{text} in {self.metric.title}. {cure}"

    def _alternatives(self) -> Iterator[tuple[str, "Power"]]:
        task = self.batch.groups[0].task
        free, view = replace(self, limit=_MOST_SAMPLES), view_of(task)
        budgets = {next(iter(job.models.values())).budget for job in self.batch.jobs}
        if free.samples > self.samples:
            counts = range(10, free.samples, 10)
            place = bisect_left(counts, True, key=lambda count: replace(self, limit=count).is_useful)
            more = replace(self, limit=counts[place]) if place < len(counts) else free
            words = counted(more.design.count, task.cluster_noun or task.noun)
            yield f"{view.count_key}={more.samples}" if view.count_key else words, more
            if more.is_useful:
                return
        yield "a provider that caches the prefix", free.cached
        yield (
            f"a tenth of the text in each prompt{view.shorter_prompt and f', as with {view.shorter_prompt}'}",
            replace(free, price=lambda x: x.reply_usd + (x.expected_usd - x.reply_usd) * _SHORTER_PROMPT),
        )
        if len(budgets) == 1:
            smaller = replace(free, price=lambda x: x.expected_usd - x.reply_usd * (1 - _SMALLER_BUDGET))
            yield f"model.budget={round(min(budgets) * _SMALLER_BUDGET)}", smaller
        if self.rivals > 2:
            yield "only two groups", replace(free, groups=2)

    @property
    def _pairs_won(self) -> float:
        return 0.5 + (self.share or 0) / 2

    def _figure(self) -> str:
        if self.share is None:
            return "no difference"
        if not self.has_bounds:
            return f"a lead in {self._pairs_won:.0%} of pairs"
        return (
            size(self.difference, self.metric) if self.difference else f"{self.share:.0%} of the worst case"
        )

    def _what_is_settled(self) -> str:
        title, (low, high) = self.metric.title, self.metric.bounds
        if self.share is None:
            return f"no difference in {title} is likely to be settled"
        is_guess = self.difference and self.spread < 0.5
        spread = (
            f", if its standard deviation is {size(self.spread * (high - low), self.metric)}"
            if is_guess
            else ""
        )
        return (
            f"the smallest difference in {title} with an 80% chance to be settled is {self._figure()}{spread}"
        )


def _most_bought(prices: Sequence[tuple[int, float]], usd: float, largest: float) -> int:
    """The most samples that every group can be brought to. Each has so many done, and a price for one."""
    done = min(have for have, _ in prices)
    if usd < largest:
        return done
    # The last call must still reserve its worst case.
    usd -= max(largest - max(price for _, price in prices), 0)
    counts = range(done, max(have for have, _ in prices) + int(min(usd / min(p for _, p in prices), 1e9)) + 2)

    def cost(count: int) -> float:
        return sum(max(count - have, 0) * price for have, price in prices)

    return counts[bisect_right(counts, usd, key=cost) - 1]


@dataclass(frozen=True)
class MonthSoFar:
    """The fields are keys of the JSON of `plan` and `ls`."""

    month: str
    month_usd: float | None
    """None if a run cannot be read."""
    monthly_cap_usd: float | None
    month_left_usd: float | None

    def in_words(self) -> str:
        if self.month_usd is None:
            return f"The spend of {self.month} is unknown, as a run cannot be read: see `receipts ls`."
        text = f"In {self.month}, all runs have spent {dollars(self.month_usd)}"
        if self.monthly_cap_usd is None:
            return f"{text}, with no monthly_cap."
        return (
            f"{text} of the monthly_cap of {dollars(self.monthly_cap_usd)}, which leaves "
            f"{dollars(self.month_left_usd)}."
        )


def month_of(settings: MonthlyCap, folder: RunFolder | None = None) -> MonthSoFar:
    cap = settings.monthly_cap
    try:
        usd = Month(settings.runs_dir, folder).count().usd
    except StorageError:
        return MonthSoFar(this_month(), None, cap, None)
    return MonthSoFar(this_month(), usd, cap, None if cap is None else max(cap - usd, 0))


@dataclass(frozen=True)
class Plan:
    batch: Batch
    forecasts: list[Forecast]
    spend_usd: float
    edges: Mapping[int, float] = field(default_factory=dict)
    """For ladders: what is left to pay if the model holds up to each of these lengths, and no further."""

    @cached_property
    def _month(self) -> MonthSoFar:
        return month_of(self.batch.jobs[0].policy, self.batch.folder)

    @property
    def _left(self) -> float:
        """Under both caps."""
        of_month = self._month.month_left_usd
        return min(max(self.batch.cap - self.spend_usd, 0), math.inf if of_month is None else of_month)

    @property
    def enough_cap(self) -> float:
        """The cap as it is if the next call fits under it, and else one that is likely to finish the run."""
        if self.spend_usd + max(left.largest_usd for left in self.forecasts) <= self.batch.cap:
            return self.batch.cap
        return enough_cap(self.spend_usd, self.forecasts)

    @cached_property
    def _total(self) -> dict[str, Any]:
        total = {key: sum(getattr(each, key) for each in self.forecasts) for key in _SUMMED}
        return {**total, "largest_prompt_tokens": max(each.largest_prompt_tokens for each in self.forecasts)}

    @cached_property
    def _power(self) -> Power:
        return Power(self.batch, self.forecasts, self._left)

    def as_json(self) -> dict[str, Any]:
        named = zip(self.batch.groups, self.forecasts, strict=True)
        return {
            "name": self.batch.output.name,
            "hosts": list(hosts_of(self.batch.jobs, self.batch.output.tracking.address))
            if self.batch.is_addressed
            else None,
            "cap_usd": self.batch.cap,
            "spend_usd": self.spend_usd,
            **asdict(self._month),
            **_known(self._total),
            "metric": self._power.metric.name,
            "samples_per_group": self._power.bought,
            "smallest_difference": self._power.difference,
            "smallest_difference_sd": self._power.deviations,
            "samples_per_group_cached": self._power.cached.bought,
            "smallest_difference_cached": self._power.cached.difference,
            "edges": [{"holds_to": edge or None, "expected_usd": usd} for edge, usd in self.edges.items()],
            "warnings": list(filter(None, [self._power.warning()])),
            "groups": [
                {"id": group.id, "label": group.label, **_known(asdict(each))} for group, each in named
            ],
        }

    def page(self) -> list[Block]:
        cap, total = self.batch.cap, Forecast(**self._total)
        known = [x for x in self.batch.folder.groups() if not x.dropped] if self.batch.folder else []
        names = short_names(list({x.id: x for x in (*known, *self.batch.groups)}.values()))
        rows = [
            _row(names[group.id] + "".join(f" ({mark})" for mark in group.marks), each)
            for group, each in zip(self.batch.groups, self.forecasts, strict=True)
        ]
        columns = "group", "largest prompt", "prompt tokens", "calls left", "expected", "worst case", "basis"
        noun = self.batch.groups[0].task.noun
        left = max(cap - self.spend_usd, 0)
        money = f"Cap {dollars(cap)}, spent {dollars(self.spend_usd)}, left {dollars(left)}."
        return [
            Heading(f"Plan for {self.batch.output.name}", 1),
            *(Text(text, "warning") for text in [self._power.warning()] if text),
            Table(columns, [*rows, [*_row("in all", total)[:-1], ""]]),
            Text(
                where_text_goes(self.batch.jobs, self.batch.output.tracking.address)
                if self.batch.is_addressed
                else "The text goes to the address that you have yet to give."
            ),
            Text(f"{money} {self._month.in_words()} {self._verdict(total, self._left)}"),
            *(self._edges() if self.edges else map(Text, filter(None, [self._power.sentences()]))),
            *(
                Text(
                    f"{names[g.id]}: {counted(f.skipped_samples, noun)} would be skipped. "
                    f"{f.skipped_because}",
                    "warning",
                )
                for g, f in zip(self.batch.groups, self.forecasts, strict=True)
                if f.skipped_samples
            ),
            Text(
                "The worst case uses every attempt and the whole budget, and a token for each byte of a "
                "prompt until the endpoint has counted it. A guess follows the `guess` settings.",
                "aside",
            ),
        ]

    def _edges(self) -> Iterator[Block]:
        rows = [
            [f"{edge:,} tokens" if edge else "no length", dollars(usd)] for edge, usd in self.edges.items()
        ]
        yield Table(("if the model holds up to", "the ladder costs about"), rows)
        yield Text(
            f"That is for a sharp edge, and the first table is for the one at {rows[len(rows) // 2][0]}. A "
            "gentle slope costs more, up to the cap.",
            "aside",
        )

    def _verdict(self, total: Forecast, left: float) -> str:
        largest = max(each.largest_usd for each in self.forecasts)
        if math.isinf(total.worst_usd):
            return (
                "The worst case is unknown, and the expected cost is too low: a later request depends on a "
                "reply. Give each request a `stand_in`: a reply to go on with, which leads to every stage. "
                "The cap holds all the same."
            )
        if total.worst_usd <= left:
            return "Even the worst case fits."
        if largest > left:
            return f"That is too little for a call that must reserve {dollars(largest)}."
        if self.batch.experiments[0].study.stop_early:
            return "The study ends once it is settled, or at the cap, whichever comes first."
        if total.expected_usd <= left:
            return (
                "The expected cost fits. The worst case does not: the run would then stop "
                "at the cap, and can resume."
            )
        return "The expected cost does not fit: the run is likely to stop at the cap, and can resume."


def enough_cap(spent: float, forecasts: Sequence[Forecast]) -> float:
    """A cap, in whole cents, under which the rest is likely to finish."""
    likely = 1.25 * sum(left.expected_usd for left in forecasts) + max(left.largest_usd for left in forecasts)
    return math.floor((spent + min(likely, sum(left.worst_usd for left in forecasts))) * 100 + 1) / 100


def plan_batch(batch: Batch) -> Plan:
    history = History(batch.folder)
    if batch.is_addressed and history.journal:
        check_stored_calls(batch.jobs, history.journal.calls.values())
    spend = corrected_spend(batch.jobs, history)
    if batch.experiments[0].study.stop_early and batch.groups[0].rung:
        return _plan_ladders(batch, history, spend)
    settled = _settled(batch)
    left = iter(forecast([job for job in batch.jobs if job.id not in settled], history))
    return Plan(batch, [Forecast() if job.id in settled else next(left) for job in batch.jobs], spend)


def _plan_ladders(batch: Batch, history: History, spend: float) -> Plan:
    """Climb on with made-up scores that fall off a cliff. The table is for the middle one of the edges."""
    stored = {data.group.id: data for data in read_run(batch.folder).groups} if batch.folder else {}
    every = stored | {g.id: replace(stored.get(g.id, GroupData(g, [], [])), group=g) for g in batch.groups}
    most = {group.id: len(group.planned) for group in batch.groups}
    whole = dict(zip(most, forecast(batch.jobs, history, enough=1), strict=True))
    found = climbs(every.values(), most)

    def if_it_holds_to(edge: int) -> list[Forecast]:
        counts = {}
        for climb in found:
            ids = {each.rung.length: each.data.group.id for each in climb.rungs}
            end = climb.ladder.climbed(
                lambda length: _HOLDING if length <= edge else _FAILING,
                max(most.values()),
                dict.fromkeys(ids, 0),
                0,
            )
            for before, after in zip(climb.ladder.levels, end.levels, strict=True):
                counts[ids[after.length]] = len(after.scores) - len(before.scores)
        return [each.for_samples(counts.get(id, 0)) for id, each in whole.items()]

    lengths = sorted({group.rung.length for group in batch.groups if group.rung})
    edges = {edge: if_it_holds_to(edge) for edge in (0, *lengths[::-2][::-1])}
    middle = zip(list(edges.values())[len(edges) // 2], whole.values(), strict=True)
    forecasts = [replace(x, worst_usd=own.worst_usd, calls_at_most=own.calls_at_most) for x, own in middle]
    if not any(climb.ladder.wanted() for climb in found):
        return Plan(batch, [Forecast() for _ in whole], spend)
    return Plan(
        batch, forecasts, spend, {edge: sum(x.expected_usd for x in own) for edge, own in edges.items()}
    )


def _settled(batch: Batch) -> set[str]:
    """The groups that a study which stops early will pay no more for."""
    study, folder = batch.experiments[0].study, batch.folder
    if not (study.stop_early and folder and folder.study.sequential) or study.metric not in (
        None,
        folder.study.metric,
    ):
        return set()
    if any(job.policy.redo_failed for job in batch.jobs):  # a redo can unsettle anything
        return set()
    running = {job.id for job in batch.jobs}
    if ended_by_older_test(folder, batch.jobs):
        return running
    folder = copy.copy(folder)
    folder.study = replace(folder.study, margin=study.margin or folder.study.margin)
    report = build_report(read_run(folder), verdicts_only=True)
    if running <= {each.group.id for each in report.groups}:
        return {each.group.id for each in stopped_groups(report, running)}
    return {each.group.id for choice in report.choices for each in choice.ruled_out}


def first_prompt(batch: Batch) -> str:
    request = next(filter(None, map(first_request, batch.jobs)), None)
    if request is None:
        raise InputError("These settings call no model, so there is no prompt. Choose settings that do.")
    return mask_prompt("\n\n".join(filter(None, (request.system, request.prefix + request.tail))))


def _known(figures: dict[str, Any]) -> dict[str, Any]:
    return figures | ({"worst_usd": None, "calls_at_most": None} if math.isinf(figures["worst_usd"]) else {})


def _row(label: str, each: Forecast) -> list[str]:
    calls = f"{each.calls_left:,} (at most {each.calls_at_most:,})" if each.calls_left else "0"
    tokens = f"{each.largest_prompt_tokens:,}", f"{each.prompt_tokens:,}"
    basis = ("history" if each.from_history else "guess") if each.calls_left else ""
    return [label, *tokens, calls, dollars(each.expected_usd), dollars(each.worst_usd), basis]


def corrected_spend(jobs: Sequence[Job], history: History) -> float:
    repriced = repricings(jobs, history.journal.calls.values() if history.journal else ())
    return history.committed_usd + sum(each.higher_usd - each.counted_usd for each in repriced)


def check_stored_calls(jobs: Sequence[Job], calls: Collection[Call]) -> list[Repricing]:
    """Warn of calls that were made at another price."""
    note_other_hosts(jobs, calls)
    found = repricings(jobs, calls)
    guessed = {model.name for job in jobs for model in job.models.values() if model.price.is_guess}
    for name, count in Counter(c.reserve.model for c in calls if not c.reserve.rates_are_guessed).items():
        if name in guessed:
            warn(
                f"The run's {counted(count, 'earlier call')} to {name} still count at the price that they "
                "were made "
                "at, which may be too low. Giving its true price corrects them."
            )
    for each in found:
        warn(
            f"The price of {each.model} has changed. At the new one, {counted(each.calls, 'stored call')} "
            f"would cost {dollars(each.new_usd)}, not {dollars(each.counted_usd)}. The higher is counted, "
            "unless it was a guess: "
            f"{dollars(each.higher_usd)}. `receipts reconcile` replaces it by the provider's own total."
        )
    return found
