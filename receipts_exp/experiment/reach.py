"""How many samples a group the cap buys, the smallest difference that they can settle, and what buys more."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from scipy import special

from receipts_exp.analysis.call_metrics import COST
from receipts_exp.analysis.formats import counted, listed, size
from receipts_exp.analysis.views import view_of
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.study import question_of, tested_groups
from receipts_exp.runner.forecast import Forecast
from receipts_exp.stats.power import Design
from receipts_exp.task import Metric

USEFUL = 0.4
"""A study is of little use if it can settle only a difference above this share of the metric's range."""
_SMALLER_BUDGET, _SHORTER_PROMPT = 0.25, 0.1
_WORTH_SAYING = 0.9
_MOST_SAMPLES = 500
_smallest_difference = cache(Design.smallest_difference)


@dataclass(frozen=True)
class Reach:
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
        return _bought(prices, self.left_usd / share, max(each.largest_usd for each in self.forecasts))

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
            batch.folder and batch.folder.study.sequential
        )
        each = self.asked / (batch.jobs[0].task.spec.clusters or self.asked) if self.asked else 1
        return Design(
            count=int(self.samples / each),
            tests=max(math.comb(self.rivals, 2), 1),
            spread=self.spread / math.sqrt(each),
            sequential=sequential,
            paired=first.task.paired or bool(first.items),
            clustered=each > 1,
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
    def cached(self) -> "Reach":
        return replace(self, price=lambda each: each.cached_usd)

    @cached_property
    def uncached(self) -> "Reach":
        return replace(self, price=lambda each: each.uncached_usd)

    def sentences(self) -> str:
        noun, plain, cached, said = self.batch.groups[0].task.noun, self.uncached, self.cached, []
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
            if cached.share != plain.share:
                said.append(f"With the cache's {cached.samples:,}, it is {cached._figure()}.")
        return " ".join(said)

    @property
    def is_useful(self) -> bool:
        return self.design.settles(USEFUL if self.has_bounds else 2 * USEFUL)

    def warning(self) -> str | None:
        """Said first, if the money can settle only a difference too large to be of use."""
        if self.rivals < 2 or self.bought is None or self.is_useful:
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

    def _alternatives(self) -> Iterator[tuple[str, "Reach"]]:
        free, view = replace(self, limit=_MOST_SAMPLES), view_of(self.batch.groups[0].task)
        budgets = {next(iter(job.models.values())).budget for job in self.batch.jobs}
        if free.samples > self.samples:
            counts = range(10, free.samples, 10)
            place = bisect_left(counts, True, key=lambda count: replace(self, limit=count).is_useful)
            more = replace(self, limit=counts[place]) if place < len(counts) else free
            noun = self.batch.groups[0].task.noun
            yield f"{view.count_key}={more.samples}" if view.count_key else counted(more.samples, noun), more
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


def _bought(prices: Sequence[tuple[int, float]], usd: float, largest: float) -> int:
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
