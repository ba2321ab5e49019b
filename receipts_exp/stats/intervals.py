"""A mean with its 95% interval, which holds every value that a test does not reject."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy import special

from receipts_exp.stats.anytime import anytime_test
from receipts_exp.stats.clustered import critical_t, error_of, standard_error
from receipts_exp.stats.fixed import fixed_test
from receipts_exp.stats.scores import ALPHA, Scores, Test
from receipts_exp.task import RANGES, Bounds


@dataclass(frozen=True)
class Estimate:
    n: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> list[float] | None:
        return None if self.low is None or self.high is None else [self.low, self.high]


def estimate(values: Sequence[float], kind: str, clusters: Sequence[Hashable] | None = None) -> Estimate:
    """For values within the usual range of their kind of metric."""
    return estimate_mean(Scores.of(values, RANGES[kind], clusters=clusters), kind)


def estimate_mean(
    scores: Scores, kind: str, *, evidence: Scores | None = None, sequential: bool = False
) -> Estimate:
    """The interval comes from `evidence`, if not all the scores are independent. Under two give none."""
    evidence = scores if evidence is None else evidence
    mean = scores.mean if len(scores) else None
    if mean is None or evidence.units < 2:
        return Estimate(len(scores), mean)
    if evidence.is_bounded and sequential:
        low, high = interval(anytime_test, [evidence.cluster_means()])
    elif evidence.is_bounded and evidence.units == len(evidence):
        low, high = interval(fixed_test, [evidence])
    else:
        low, high = _rough_interval(evidence, kind)
    return Estimate(len(scores), mean, min(low, mean), max(high, mean))


def interval(test: Test, terms: Sequence[Scores]) -> Bounds:
    """For the sum of the terms' means."""

    def lowest(terms: Sequence[Scores]) -> float:
        return _crossing(test(terms), sum(each.low for each in terms), sum(each.mean for each in terms))

    return lowest(terms), 0 - lowest([-each for each in terms])


def _crossing(p: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising p-value reaches 2.5%, by false position on the scale on which it is nearly straight."""

    def excess(at: float) -> float:
        return float(special.ndtri(min(max(p(at), 1e-9), 0.999)) - special.ndtri(ALPHA / 2))

    if high <= low or (under := excess(low + (high - low) * 1e-8)) >= 0:
        return low
    if (over := excess(high)) <= 0:
        return high
    for _ in range(60):
        middle = high - over * (high - low) / (over - under)
        if abs(found := excess(middle)) < 1e-7:
            break
        low, under = (high, over) if found * over < 0 else (low, under / 2)
        high, over = middle, found
    return middle


def _rough_interval(scores: Scores, kind: str) -> Bounds:
    """For clusters, and for scores with no upper bound: Student's t, after adding a low and a high value."""
    values = scores.linearised().tolist()
    if scores.is_bounded:
        added = scores.low, scores.high
    elif kind == "amount":
        added = min(values) / 2, 2 * max(values) - 0.9 * fmean(values)
    else:  # counts have a long right tail, so the high value lies twice as far out as the highest seen
        added = max(scores.low, min(values) - 1), 2 * max(values) - fmean(values) + 1
    padded = [*values, *added]
    freedom = scores.units - 1 if scores.clusters else len(padded) - 1
    half = critical_t(freedom) * max(standard_error(padded), error_of(scores) if scores.clusters else 0)
    return max(scores.low, fmean(padded) - half), min(scores.high, fmean(padded) + half)
