"""What it takes to settle a comparison with a chance of 80%, found by applying the tests themselves."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from receipts_exp.stats.anytime import anytime_test
from receipts_exp.stats.clustered import clustered_test
from receipts_exp.stats.contrasts import Contrast, Evidence, evidence_of
from receipts_exp.stats.fixed import fixed_test
from receipts_exp.stats.scores import ALPHA, Numbers, Scores

POWER = 0.8
_ROUNDS = 200
_MOST_SIMULATED = 500


@dataclass(frozen=True)
class Design:
    """A study yet to be run, on scores from 0 to 1. Pairs are taken to be no more alike than any two."""

    count: int
    """Samples in each group, or clusters."""
    tests: int
    spread: float
    sequential: bool = False
    paired: bool = False
    clustered: bool = False
    by_signs: bool = False
    """The scores have no bounds. A difference is then the share of pairs won less the share lost."""
    cluster_size: int = 1

    def settles(self, difference: float) -> bool:
        """In enough of some seeded studies, whose means lie either side of a half."""
        if self.count < 2:
            return False
        count = min(self.count, _MOST_SIMULATED)  # more samples are taken to settle less, by their root
        difference = min(difference * math.sqrt(self.count / count), 1)
        draws, failures = np.random.default_rng(0).random((count, _ROUNDS, 2)), 0
        for each in draws.transpose(1, 2, 0):
            a, b = (
                self._scores(0.5 + side * difference / 2, own)
                for side, own in zip((1, -1), each, strict=True)
            )
            evidence = self._evidence(a, b)
            failures += evidence.p_above(evidence.null) >= ALPHA / self.tests
            if failures > (1 - POWER) * _ROUNDS + 0.5:
                return False
        return True

    def smallest_difference(self) -> float | None:
        step = 0.01 / math.sqrt(max(self.count / _MOST_SIMULATED, 1))
        level = bisect_left(range(101), True, key=lambda level: self.settles(level * step))
        return round(level * step, 4) if level <= 100 else None

    def _scores(self, mean: float, draws: Numbers) -> Scores:
        """Of two values, with this mean and as much of the spread as the bounds allow."""
        scale = 1 if self.by_signs else min(self.spread / max(math.sqrt(mean * (1 - mean)), 1e-9), 1)
        return Scores.of(mean + scale * ((draws < mean) - mean), (0, 1))

    def _evidence(self, a: Scores, b: Scores) -> Evidence:
        if self.by_signs:
            return Evidence(anytime_test if self.sequential else fixed_test, [a], 0.5)
        if self.clustered and not self.sequential:
            return Evidence(clustered_test, [_as_clusters(a - b, self.cluster_size)])
        return evidence_of(a, b, paired=self.paired, sequential=self.sequential)


def samples_to_settle(found: Contrast, tests: int, most: int, margin: float | None = None) -> int | None:
    """Samples in each group, or clusters, if the scores go on as they began. None if `most` would not do.

    That is about when the test would settle an even draw of them with 0.84 standard errors to spare.
    """
    if (seen := found.evidence) is None:
        return None
    terms = [each.cluster_means() for each in seen.terms]

    def is_shown(evidence: Evidence, value: float) -> bool:
        error = math.sqrt(sum(float(each.linearised().var()) / each.units for each in evidence.terms))
        return evidence.p_above(value + float(special.ndtri(POWER)) * error) < ALPHA / tests

    def settles(count: int) -> bool:
        grown = replace(
            seen, terms=[_grown(each, count, root) for each, root in zip(terms, (2, 3), strict=False)]
        )
        if seen.test is clustered_test:
            size = round(len(seen.terms[0]) / seen.units)
            grown = replace(grown, terms=[_as_clusters(grown.terms[0], size)])
        is_tie = margin is not None and is_shown(grown.negated(), -margin) and is_shown(grown, -margin)
        return is_tie or is_shown(grown, seen.null)

    counts = range(seen.units + 1, most + 1)
    return counts[bisect_left(counts, True, key=settles)] if counts and settles(most) else None


def samples_to_go(found: Contrast, tests: int) -> float:
    """A quick guess at the samples until a test that may stop is settled, at the pace of its wealth so far.

    A head start of four bold pairs keeps the guess low while little is known.
    """
    p = min(1 if each is None else each for each in (found.p, found.p_within))
    earned, goal = math.log(2 / max(p, 1e-300)), math.log(2 * tests / ALPHA)
    return max(goal - earned, 0) * ((found.evidence.units if found.evidence else 0) + 4) / (earned + 3)


def _grown(scores: Scores, count: int, root: int) -> Scores:
    """So many of the scores, evenly drawn in every stretch. Different roots give unrelated orders."""
    ranks = np.argsort(np.argsort((0.5 + np.arange(count) * math.sqrt(root)) % 1))
    return scores.at(np.argsort(scores.values)[((ranks + 0.5) * len(scores) / count).astype(np.intp)])


def _as_clusters(means: Scores, size: int) -> Scores:
    """Clusters of so many samples, each of which has its cluster's mean."""
    clusters = np.repeat(np.arange(len(means)), size).tolist()
    return Scores.of(np.repeat(means.values, size), (means.low, means.high), clusters=clusters)
