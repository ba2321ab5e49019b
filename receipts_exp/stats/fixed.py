"""The test of means at a fixed size. It assumes only that scores are independent and keep their bounds.

A small sample may not have met a rare bad case yet. So each group is given one more score, the worst
possible, and its scores are weighted by a flat Dirichlet draw (Gaffke, 2005; Learned-Miller and Thomas,
arXiv:1905.06208). Two groups are melded as in Fay, Proschan and Brittain (2015). On scores of 0 and 1 this
gives Clopper and Pearson's interval, Fisher's exact test and, for pairs, McNemar's.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from receipts_exp.stats.scores import Numbers, Scores

_STEPS = np.sinh(np.linspace(-3.4, 3.4, 161))
"""In standard deviations: close together in the middle, and out to 15 in the tails."""


def fixed_test(terms: Sequence[Scores]) -> Callable[[float], float]:
    *narrow, wide = sorted(map(_CautiousMean, terms), key=lambda each: each.deviation)
    places, chances = narrow[0].points() if narrow else (np.zeros(1), np.ones(1))
    return lambda most: float(wide.chance_below(most - places) @ chances)


class _CautiousMean:
    """The randomly weighted mean of some scores and their lower bound."""

    def __init__(self, scores: Scores) -> None:
        order = np.argsort(scores.values)
        self._low, weights = scores.low, np.append(1, scores.weights[order])
        self._values = values = np.append(0, np.maximum(scores.values[order] - scores.low, 0))
        self._mean = float(weights @ values / weights.sum())
        self.deviation = float(np.linalg.norm(weights * (values - self._mean)) / weights.sum())
        squares = weights**2
        parts = np.array([weights, weights * values, squares, squares * values, squares * values**2])
        self._sums = np.hstack([np.zeros((5, 1)), parts.cumsum(axis=1)])

    def chance_below(self, limits: Numbers) -> Numbers:
        """The mean is below a limit if the scores under it outweigh those over it.

        Each side is a sum of exponential draws, for which a gamma of the same two moments stands in. That
        is exact where the scores on each side are equal.
        """
        at = limits - self._low
        inside = (at > 1e-9 * self._values[-1]) & (at < (1 - 1e-9) * self._values[-1])
        chances, at = (at >= self._values[-1] / 2).astype(float), at[inside]
        under = self._sums[:, np.searchsorted(self._values, at)]
        (shape_under, scale_under), (shape_over, scale_over) = (
            _gamma(sums, at) for sums in (under, self._sums[:, -1:] - under)
        )
        chances[inside] = special.betainc(shape_over, shape_under, scale_under / (scale_under + scale_over))
        return np.asarray(chances)

    def points(self) -> tuple[Numbers, Numbers]:
        """Places, with a chance for each, that stand for the whole distribution."""
        if not self.deviation:
            return np.array([self._low]), np.ones(1)
        inner = np.clip(self._mean + self.deviation * _STEPS, 0, self._values[-1])
        edges = self._low + np.unique([0, *inner, self._values[-1]])
        return (edges[1:] + edges[:-1]) / 2, np.diff(np.maximum.accumulate(self.chance_below(edges)))


def _gamma(sums: Numbers, at: Numbers) -> tuple[Numbers, Numbers]:
    """The shape and the scale for one side's distances from each limit."""
    mean = np.maximum(np.abs(sums[1] - at * sums[0]), 1e-150)
    variance = sums[4] - 2 * at * sums[3] + at**2 * sums[2]
    # Rounding must not give more draws than there are scores, or fewer than one.
    shape = np.clip(mean**2 / np.maximum(variance, 1e-300), 1, np.maximum(sums[0] ** 2 / sums[2], 1))
    return shape, mean / shape
