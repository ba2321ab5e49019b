"""Two groups against each other, by the test that their scores allow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from receipts_exp.stats.anytime import anytime_test
from receipts_exp.stats.clustered import clustered_test
from receipts_exp.stats.fixed import fixed_test
from receipts_exp.stats.intervals import interval
from receipts_exp.stats.scores import Scores, Test


@dataclass(frozen=True)
class Evidence:
    """What a p-value came from: the test of whether the terms' means add up to `null`."""

    test: Test
    terms: Sequence[Scores]
    null: float = 0.0

    @property
    def units(self) -> int:
        return min(each.units for each in self.terms)

    def p_above(self, value: float) -> float:
        """Doubled, as either side might have been the one to be tested."""
        return min(2 * self.test(self.terms)(value), 1)

    def p_below(self, value: float) -> float:
        return self.negated().p_above(-value)

    def negated(self) -> "Evidence":
        return Evidence(self.test, [-each for each in self.terms], -self.null)


@dataclass(frozen=True)
class Contrast:
    """The first mean minus the second. A field is None where there are too few samples for it."""

    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    unit_variance: float = 0.0
    """The variance that the difference would have with one sample, or one cluster, in each group."""
    clusters: int | None = None
    p_within: float | None = None
    """Against a difference of the margin or more, either way."""
    usually: float | None = None
    """Set for scores with no bounds, for which `p` is not about means. It is the share of the pairs in which
    the first group is the higher or, negated, that in which it is the lower, whichever is larger."""
    evidence: Evidence | None = field(default=None, compare=False, repr=False)
    """It is turned so that the side which is ahead is positive."""
    failures: tuple[int, float] | None = None
    """Set if `p` counts failures at the worst: the side that is then the higher, and the plain p-value."""

    @property
    def side(self) -> int:
        """1 if the first group is the higher, in the sense that `p` tests, and -1 if it is the lower."""
        if self.failures:
            return self.failures[0]
        lead = (self.difference or 0) if self.usually is None else self.usually
        return (lead > 0) - (lead < 0)

    def held_to(self, other: "Contrast") -> "Contrast":
        """This contrast, claiming only what also holds in another reading of the same samples."""
        if self.p is None:
            return self
        agrees = other.p is not None and other.side == self.side
        return replace(
            self,
            p=max(self.p, other.p) if agrees and other.p is not None else 1.0,
            p_within=None
            if self.p_within is None
            else max(self.p_within, 1.0 if other.p_within is None else other.p_within),
            low=self.low if self.low is None or other.low is None else min(self.low, other.low),
            high=self.high if self.high is None or other.high is None else max(self.high, other.high),
        )

    def reversed(self) -> "Contrast":
        ends = self.difference, self.high, self.low, self.usually
        gap, low, high, usually = (None if each is None else 0 - each for each in ends)
        return replace(
            self,
            difference=gap,
            low=low,
            high=high,
            usually=usually,
            failures=self.failures and (-self.failures[0], self.failures[1]),
        )


def contrast(
    a: Scores,
    b: Scores,
    *,
    paired: bool = False,
    sequential: bool = False,
    margin: float | None = None,
    difference: float | None = None,
    with_interval: bool = True,
) -> Contrast:
    """Give `difference` if these scores are only the part of the samples that can serve as evidence."""
    if difference is None and not (len(a) and len(b)):
        return Contrast()
    gap = a.mean - b.mean if difference is None else difference
    gap = gap if abs(gap) > 1e-12 else 0.0
    if min(a.units, b.units) < 2:
        return Contrast(gap)
    clusters = a.units if a.units < len(a) else None
    if not (a.is_bounded and b.is_bounded):
        usually, evidence = _signs(a.cluster_means(), b.cluster_means(), sequential)
        return Contrast(gap, p=evidence.p_above(0.5), clusters=clusters, usually=usually, evidence=evidence)
    evidence = evidence_of(a, b, paired=paired, sequential=sequential)
    ahead = evidence if gap >= 0 else evidence.negated()
    p = ahead.p_above(0) if gap else 1.0
    spread = sum(float(each.cluster_means().linearised().var(ddof=1)) for each in evidence.terms)
    found = Contrast(gap, p=p, unit_variance=spread, clusters=clusters, evidence=ahead)
    if margin is not None:
        within = max(evidence.p_above(-margin), evidence.p_below(margin)) if abs(gap) < margin else 1.0
        found = replace(found, p_within=within)
    if not with_interval:
        return found
    low, high = interval(evidence.test, evidence.terms)
    return replace(found, low=min(low, gap), high=max(high, gap))


def evidence_of(a: Scores, b: Scores, *, paired: bool, sequential: bool) -> Evidence:
    if paired and not sequential and a.units < len(a):
        return Evidence(clustered_test, [a - b])
    a, b, test = a.cluster_means(), b.cluster_means(), anytime_test if sequential else fixed_test
    # A ratio's two sides have weights of their own, so their gaps have no meaning.
    return Evidence(test, [a - b] if paired and not (a.is_ratio or b.is_ratio) else [a, -b])


def _signs(a: Scores, b: Scores, sequential: bool) -> tuple[float, Evidence]:
    """Whether one group is the higher in more than half of all pairs. An equal pair counts against that."""
    x, y = a.values[: len(b)], b.values[: len(a)]
    side = 1 if (x > y).sum() >= (x < y).sum() else -1
    wins = Scores.of((side * x > side * y).astype(float), (0, 1))
    return side * wins.mean, Evidence(anytime_test if sequential else fixed_test, [wins], 0.5)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Each p-value, adjusted for all the others."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = floor = max(floor, min(1.0, p * (len(ranked) - rank)))
    return adjusted
