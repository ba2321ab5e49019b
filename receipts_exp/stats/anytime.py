"""The test of means that holds however often it is looked at, so that a run may stop once it is settled.

A bettor bets, sample by sample, that the means add up to more than some number. If they do not, the chance
that the wealth ever reaches 1/p is at most p, for any scores within their bounds (Ville's inequality; see
Waudby-Smith and Ramdas, arXiv:2010.09686). The wealth is spread over several bets, so that none needs to
know the size of the difference.
"""

from collections.abc import Callable, Sequence

import numpy as np

from receipts_exp.stats.scores import Numbers, Scores

_STAKES = np.array([0.04, 0.15, 0.35, 0.6, 0.8, 0.95])
_SHARES = np.array([0.03, 0.07, 0.12, 0.2, 0.25, 0.33])
"""Of the wealth, for each stake. Bold bets get most, because few samples are affordable."""
_SPLITS = np.array([0.4, 0.6])
_ON_GAPS = 0.35
"""The share of the wealth that is bet on the gaps of independent groups, which suits rare events."""


def anytime_test(terms: Sequence[Scores]) -> Callable[[float], float]:
    count, floor = min(map(len, terms)), sum(each.low for each in terms)
    terms = [each.at(slice(count)) for each in terms]
    bet = _on_one if len(terms) == 1 else _on_ratios if any(each.is_ratio for each in terms) else _on_two
    return lambda most: float(np.exp(-max(bet(terms, max(most - floor, 1e-12)).max(), 0)))


def _on_one(terms: Sequence[Scores], room: float) -> Numbers:
    """The logarithm of the wealth after each sample. `room` is how far the sum may be above its floor."""
    (scores,) = terms
    return _wealth(1 + _STAKES * scores.weights[:, None] * (_heights(scores) / room - 1), _SHARES)


def _on_two(terms: Sequence[Scores], room: float) -> Numbers:
    """Independent groups can be bet on one after the other, which saves about a third of the samples.

    Both bets have one stake, and the room is split between them. Their expected gains then add up to 2 at
    most, so their product is at most 1. On scores of 0 and 1 this is the test of Turner, Ly and Grünwald
    (arXiv:2106.02693).
    """
    first, second = (_heights(each) / room for each in terms)
    stakes = _STAKES / _SPLITS.max()
    gains = [(1 + stakes * (first - split)) * (1 + stakes * (second - 1 + split)) for split in _SPLITS]
    shares = [_SHARES * (1 - _ON_GAPS) / len(_SPLITS)] * len(_SPLITS)
    on_gaps = 1 + _STAKES * (first + second - 1)
    return _wealth(np.hstack([*gains, on_gaps]), np.hstack([*shares, _SHARES * _ON_GAPS]))


def _on_ratios(terms: Sequence[Scores], room: float) -> Numbers:
    """Weights would unbalance those bets, so each group has its own, at the worst split of the room."""
    from scipy import optimize  # slow to import

    def wealth(split: float) -> Numbers:
        return _on_one(terms[:1], room * split) + _on_one(terms[1:], room * (1 - split))

    worst = optimize.minimize_scalar(  # it is convex
        lambda split: wealth(split).max(), bounds=(0, 1), method="bounded", options={"xatol": 1e-4}
    )
    return wealth(float(worst.x))


def _heights(scores: Scores) -> Numbers:
    return np.maximum(scores.values - scores.low, 0)[:, None]


def _wealth(gains: Numbers, shares: Numbers) -> Numbers:
    growth = np.log(gains).cumsum(axis=0)
    best = growth.max(axis=1)
    return np.asarray(best + np.log(np.exp(growth - best[:, None]) @ shares))
