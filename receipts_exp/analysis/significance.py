"""Is a difference more than noise, and how many samples would tell?"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy import special

from receipts_exp.analysis.intervals import (
    ALPHA,
    clustered_error,
    critical_t,
    estimate,
    standard_error,
    variance,
)

POWER = 0.8


@dataclass(frozen=True)
class Contrast:
    """The first mean minus the second. What too few samples cannot give is None."""

    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    unit_variance: float = 0.0
    """The variance of the difference, were there one sample in each group, or one cluster."""
    clusters: int | None = None


def independent(a: Sequence[float], b: Sequence[float], kind: str) -> Contrast:
    """Welch's t; Fisher's exact test for rates, and for two groups with no spread at all."""
    if not a or not b:
        return Contrast()
    difference = _tidy(fmean(a) - fmean(b))
    if min(len(a), len(b)) < 2:
        return Contrast(difference)
    spread = variance(a) + variance(b)
    if kind == "rate" or spread == 0:
        hits = (round(sum(a)), round(sum(b))) if kind == "rate" else (len(a), 0)
        p = _fisher(hits[0], len(a), hits[1], len(b)) if difference else 1.0
        return Contrast(difference, *_joined(a, b, kind), p, spread)
    each = [(variance(values) / len(values), len(values) - 1) for values in (a, b)]
    squared = sum(error for error, _ in each)
    freedom = squared**2 / sum(error**2 / df for error, df in each)
    return _student(difference, math.sqrt(squared), freedom, spread)


def paired(a: Sequence[float], b: Sequence[float], clusters: Sequence[Hashable]) -> Contrast:
    """A t test of the differences sample by sample, with as many degrees of freedom as clusters allow."""
    if not a:
        return Contrast()
    gaps = [x - y for x, y in zip(a, b, strict=True)]
    difference, units = _tidy(fmean(gaps)), len(set(clusters))
    if units < 2:
        return Contrast(difference)
    if variance(gaps) == 0:  # then all that is known is that every cluster agrees: a sign test
        bounds = estimate(gaps, "signed" if abs(difference) <= 1 else "count", clusters)
        return Contrast(difference, bounds.low, bounds.high, 0.5 ** (units - 1) if difference else 1.0)
    error = max(standard_error(gaps), clustered_error(gaps, clusters))
    return replace(_student(difference, error, units - 1, error**2 * units), clusters=units)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Each p-value, adjusted for all the others."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = floor = max(floor, min(1.0, p * (len(ranked) - rank)))
    return adjusted


def samples_needed(contrast: Contrast, comparisons: int) -> int | None:
    """Samples in each group, or clusters, for an 80% chance to settle a difference of this size."""
    if not contrast.difference or not contrast.unit_variance:
        return None
    strict = float(special.ndtri(1 - ALPHA / 2 / comparisons))
    normal = (strict + float(special.ndtri(POWER))) ** 2 * contrast.unit_variance / contrast.difference**2
    return math.ceil(normal + strict**2 / (2 if contrast.clusters else 4))  # Guenther's allowance for t


def _tidy(difference: float) -> float:
    return difference if abs(difference) > 1e-12 else 0.0


def _student(difference: float, error: float, freedom: float, unit_variance: float) -> Contrast:
    half = critical_t(freedom) * error
    p = 2 * float(special.stdtr(freedom, -abs(difference) / error))
    return Contrast(difference, difference - half, difference + half, p, unit_variance)


def _fisher(hits_a: int, count_a: int, hits_b: int, count_b: int) -> float:
    from scipy.stats import fisher_exact  # slow to import, and a run of one group never needs it

    return float(fisher_exact(np.array([[hits_a, count_a - hits_a], [hits_b, count_b - hits_b]])).pvalue)


def _joined(a: Sequence[float], b: Sequence[float], kind: str) -> tuple[float, float]:
    """Newcombe's way to an interval for a difference, from each group's own interval."""
    (low_a, high_a), (low_b, high_b) = (estimate(values, kind).interval or (0, 0) for values in (a, b))
    mean_a, mean_b = fmean(a), fmean(b)
    down, up = math.hypot(mean_a - low_a, high_b - mean_b), math.hypot(high_a - mean_a, mean_b - low_b)
    return mean_a - mean_b - down, mean_a - mean_b + up
