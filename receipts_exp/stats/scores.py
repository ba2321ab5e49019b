"""What every test is given: one group's scores, with the bounds that they were known to keep."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from receipts_exp.task import Bounds

ALPHA = 0.05
Numbers = NDArray[np.float64]
UNBOUNDED: Bounds = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Scores:
    values: Numbers
    """In the order in which their samples began."""
    low: float
    high: float
    weights: Numbers
    """For a ratio, such as truncated calls over calls: each weight over the most that one can be."""
    clusters: Sequence[Hashable] | None = None

    @classmethod
    def of(
        cls,
        values: Sequence[float] | Numbers,
        bounds: Bounds = UNBOUNDED,
        weights: Sequence[float] | None = None,
        clusters: Sequence[Hashable] | None = None,
    ) -> Self:
        shares = np.ones(len(values)) if weights is None else np.array(weights, dtype=float)
        return cls(np.array(values, dtype=float), *bounds, shares, clusters)

    def __len__(self) -> int:
        return len(self.values)

    def __neg__(self) -> Self:
        return replace(self, values=-self.values, low=-self.high, high=-self.low)

    def __sub__(self, other: "Scores") -> "Scores":
        """The gaps, pair by pair."""
        bounds = self.low - other.high, self.high - other.low
        return Scores.of(self.linearised() - other.linearised(), bounds, clusters=self.clusters)

    def at(self, places: slice | NDArray[np.intp]) -> Self:
        return replace(self, values=self.values[places], weights=self.weights[places], clusters=None)

    @property
    def mean(self) -> float:
        return math.fsum((self.values * self.weights).tolist()) / math.fsum(self.weights.tolist())

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.high - self.low)

    @property
    def is_ratio(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def units(self) -> int:
        """How many independent pieces of evidence there are."""
        return len(self) if self.clusters is None else len(set(self.clusters))

    def linearised(self) -> Numbers:
        """Values whose plain mean is the weighted mean, and whose spread gives that mean's error."""
        if not self.is_ratio:
            return self.values
        mean = self.mean
        return mean + (self.values - mean) * self.weights / float(self.weights.mean())

    def cluster_means(self) -> "Scores":
        """One value for each cluster, in the order of their first samples."""
        if self.clusters is None:
            return self
        places = {cluster: place for place, cluster in enumerate(dict.fromkeys(self.clusters))}
        index = [places[cluster] for cluster in self.clusters]
        sums, weights = np.bincount(index, self.values * self.weights), np.bincount(index, self.weights)
        return Scores.of((sums / weights).tolist(), (self.low, self.high))


Test = Callable[[Sequence[Scores]], Callable[[float], float]]
"""Given one or two terms, the p-value against "their means add up to no more than this number".

A group's mean is one term. The difference of independent groups is two, the second negated. That of paired
groups is one, their gaps.
"""


class Spread(NamedTuple):
    mean: float
    deviation: float
    lowest: float
    highest: float


def spread_of(values: Sequence[float]) -> Spread:
    return Spread(fmean(values), stdev(values) if len(values) > 1 else 0, min(values), max(values))
