"""Poem-like data with a known truth. `python -m tests.analysis.simulation` prints the docs' figures."""

import numpy as np

from receipts_exp.stats.intervals import estimate
from receipts_exp.tasks.poems.metrics import METRICS

FAILURE_RATES = (0, 0.02, 0.05, 0.15, 0.3, 0.5, 0.8)
KINDS = {each.metric.name: each.metric for each in METRICS}


def poems(chance, count, failure_rate):
    """Each metric's values, NaN where it has none. A failed Poem scores 0."""
    done = chance.random(count) >= failure_rate
    lines = chance.integers(8, 15, count)
    hers = chance.binomial(lines, 0.6)
    coverage = (1 + chance.binomial(9, 0.59, count)) / 10
    callbacks = chance.negative_binomial(0.6, 0.2, count)  # mostly none or few, now and then a dozen
    values = {
        "verification_rate": np.ones(count),
        "timeline_coverage": coverage,
        "sender_balance": 2 * np.minimum(hers, lines - hers) / lines,
        "note_callbacks": callbacks,
        "lines": lines,
        "coverage_lift": coverage - (0.35 + 0.021 * lines),
        "quarters_hit": 1 + chance.binomial(3, 0.9, count),
    }
    reach = np.where(done & (callbacks > 0), chance.gamma(2, 100, count), np.nan)
    return {**{name: found * done for name, found in values.items()}, "callback_reach": reach}


def known(values):
    return values[~np.isnan(values)].tolist()


def coverage(failure_rates=FAILURE_RATES, rounds=2000):
    """For each metric, the least share of intervals that hold the truth, over the failure rates."""
    chance, least = np.random.default_rng(0), {}
    for rate in failure_rates:
        for name, values in poems(chance, rounds * 20, rate).items():
            truth = np.nanmean(poems(chance, 200_000, rate)[name])
            intervals = [
                estimate(known(row), KINDS[name].kind).interval for row in values.reshape(rounds, 20)
            ]
            held = np.mean([low <= truth <= high for low, high in filter(None, intervals)])
            least[name] = min(least.get(name, 1), float(held))
    return least


if __name__ == "__main__":
    usual, every = coverage(FAILURE_RATES[:5]), coverage()
    for name, share in every.items():
        print(f"{name} ({KINDS[name].kind}): {usual[name]:.1%} up to 30% failures, {share:.1%} up to 80%")
