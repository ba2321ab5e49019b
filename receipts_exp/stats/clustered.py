"""The test of means for samples that come in clusters, such as the probes of one conversation.

Two tests must both reject. The bounded test over the samples holds for the clusters that were asked about,
whatever they are like. Student's t over the clusters guards against a lead that a few of them carry. No test
can speak for unseen clusters from ten or twenty, since a rare odd one may not have been met.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean

from scipy import special

from receipts_exp.stats.fixed import fixed_test
from receipts_exp.stats.scores import ALPHA, Scores


def clustered_test(terms: Sequence[Scores]) -> Callable[[float], float]:
    (scores,) = terms
    mean, error = scores.mean, error_of(scores)
    over_samples = fixed_test([scores]) if scores.is_bounded else lambda most: 0.0
    if not error:  # the clusters all agree, which shows no spread to scale by
        over_clusters = fixed_test([scores.cluster_means()])
        return lambda most: max(over_clusters(most), over_samples(most))
    return lambda most: max(float(special.stdtr(scores.units - 1, (most - mean) / error)), over_samples(most))


def error_of(scores: Scores) -> float:
    """The larger of the plain and the cluster-robust standard error."""
    values = scores.linearised().tolist()
    error = standard_error(values)
    return max(error, clustered_error(values, scores.clusters)) if error and scores.clusters else error


def critical_t(freedom: float) -> float:
    return float(special.stdtrit(freedom, 1 - ALPHA / 2))


def variance(values: Sequence[float]) -> float:
    if max(values) - min(values) < 1e-12:  # rounding must not pass for spread
        return 0.0
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def standard_error(values: Sequence[float]) -> float:
    return math.sqrt(variance(values) / len(values))


def clustered_error(values: Sequence[float], clusters: Sequence[Hashable]) -> float:
    """The standard error of a mean whose samples are alike within a cluster."""
    mean = fmean(values)
    totals: dict[Hashable, float] = defaultdict(float)
    for value, cluster in zip(values, clusters, strict=True):
        totals[cluster] += value - mean
    spread = math.fsum(total**2 for total in totals.values())
    return math.sqrt(spread * len(totals) / (len(totals) - 1)) / len(values)
