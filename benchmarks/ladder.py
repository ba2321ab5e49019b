"""Seeded studies through the ladder's own rule, on curves whose truth is known.

Lengths run from 1,000 to 512,000 tokens, at $0.40 a million and under a cap of $8. Each curve crosses 80% at
places from 16,000 to 180,000, evenly spaced on a log scale. They are not drawn, since the cost doubles with
each length, and a median would then jump with the draw. A call's ten questions share its luck.
"""

import math
from statistics import fmean, median

import numpy as np

from benchmarks.tables import Findings, Table, Target
from receipts_exp.stats.ladder import Ladder, Level

ROUNDS = 200
THRESHOLD, ASKED, MOST, CAP = 0.8, 10, 200, 8
USD = {1000 * 2**step: 1000 * 2**step * 0.4e-6 for step in range(10)}
CURVES = {  # of the length over that of the crossing
    "a cliff": lambda x: 0.97 if x < 1 else 0.2,
    "a fixed window": lambda x: 0.97 * min(1, THRESHOLD / 0.97 / x),
    "logistic in log length": lambda x: 0.97 / (1 + (0.97 / THRESHOLD - 1) * x**2),
    "a slow straight fall": lambda x: min(THRESHOLD - 0.02 * math.log2(x), 0.97),
    "flat, just under the threshold": lambda x: 0.795,
}


def study(curve, seed: int, rounds: int) -> tuple[bool, float, float]:
    """Whether both claims are right, the ratio of their lengths, and the cost."""
    chance = np.random.default_rng(seed)
    crossing = 16_000 * (180 / 16) ** ((seed + 0.5) / rounds)

    def truth(length: int) -> float:
        return curve(length / crossing)

    def score(length: int) -> float:
        return chance.binomial(ASKED, chance.beta(10 * truth(length), 10 * (1 - truth(length)))) / ASKED

    end = Ladder([Level(length, THRESHOLD) for length in USD], len(USD)).climbed(score, MOST, USD, CAP)
    holds, fails = end.holds_to, end.fails_at
    is_right = (not holds or truth(holds) >= THRESHOLD) and (not fails or truth(fails) < THRESHOLD)
    usd = sum(len(each.scores) * USD[each.length] for each in end.levels)
    return is_right, fails / holds if holds and fails else math.inf, usd


def run(rounds: int) -> Findings:
    rows = {}
    for name, curve in CURVES.items():
        right, ratios, costs = zip(*(study(curve, seed, rounds) for seed in range(rounds)), strict=True)
        rows[name] = fmean(right), *(fmean(x <= most for x in ratios) for most in (2, 4)), median(costs)
    columns = "true curve", "both claims right", "within a factor of 2", "of 4", "median dollars"
    yield Table("Studies", columns, [(name, *row) for name, row in rows.items()])
    yield from (Target(f"{name}: both claims right", row[0], "at least", 0.95) for name, row in rows.items())
    yield Target("a cliff: median dollars", rows["a cliff"][-1], "at most", 1)
