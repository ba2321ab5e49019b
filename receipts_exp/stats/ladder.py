"""Which lengths are above a threshold and which are below it, and where the next samples are best spent.

Each length is bet on, as in `anytime.py`. Whatever its mean, only one of the two claims about it is false, so
with 5% shared among the lengths all claims hold together, however samples are chosen and whenever one stops.
The guesses below only steer the spending.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from receipts_exp.stats.anytime import anytime_test
from receipts_exp.stats.scores import ALPHA, Scores

CLIMB = 3
"""Samples at each length on the way up."""
_MOST_AT_ONCE = 8
_DETOUR = 3
"""A length one step further from the edge is preferred once it looks this many times cheaper to settle."""
_USUAL_SPREAD = 0.15


@dataclass(frozen=True)
class Level:
    """One length's scores, from 0 to 1, in the order in which their samples began."""

    length: int
    threshold: float
    scores: tuple[float, ...] = ()
    is_open: bool = True
    """More samples can be had."""

    @cached_property
    def p_values(self) -> dict[int, float]:
        """Under 1 for being above the threshold, and under -1 for being below it."""
        if not self.scores:
            return {1: 1, -1: 1}
        scores = Scores.of(self.scores, (0, 1))
        return {1: anytime_test([scores])(self.threshold), -1: anytime_test([-scores])(-self.threshold)}

    @cached_property
    def lead(self) -> float:
        return math.fsum(self.scores) / len(self.scores) - self.threshold if self.scores else 0

    def samples_to_go(self, side: int, alpha: float, lead: float) -> float:
        """A hopeful guess, from the growth of a bettor's wealth with such a lead."""
        count = len(self.scores)
        room = self.threshold if side > 0 else 1 - self.threshold
        gap = min(max(side * lead, 0) + 0.5 * _USUAL_SPREAD / math.sqrt(count + 1), 1 - room)
        variance = ((float(np.var(self.scores)) * count if count else 0) + _USUAL_SPREAD**2) / (count + 1)
        growth = min(gap**2 / (2 * variance), math.log1p(0.9 * gap / room))
        return max(math.log(self.p_values[side] / alpha) / growth, 1)


@dataclass(frozen=True)
class Ladder:
    levels: Sequence[Level]
    """Shortest first."""
    tests: int
    """The lengths among which the 5% is shared."""

    def side(self, level: Level) -> int:
        """1 if it is shown to be above the threshold, -1 if below, and 0 if neither or both."""
        return sum(side for side, p in level.p_values.items() if p < ALPHA / self.tests)

    @cached_property
    def holds_to(self) -> int | None:
        return max((each.length for each in self.levels if self.side(each) > 0), default=None)

    @cached_property
    def fails_at(self) -> int | None:
        return min((each.length for each in self.levels if self.side(each) < 0), default=None)

    @cached_property
    def unsettled(self) -> list[Level]:
        return [x for x in self.levels if (self.holds_to or 0) < x.length < (self.fails_at or math.inf)]

    def wanted(self) -> tuple[int, int] | None:
        """The length to pay for next, and how many samples of it may be under way at once."""
        holding = list(takewhile(lambda each: each.scores and each.lead >= 0, self.unsettled))
        short = self.unsettled[len(holding) :]
        for each in (*holding, *short[:1]):
            if each.is_open and len(each.scores) < CLIMB:
                return each.length, CLIMB - len(each.scores)
        # A length that has not been tried is taken to be somewhat worse than the one before it.
        options, lead = [(x, 1, x.lead, steps) for steps, x in enumerate(reversed(holding))], 0.0
        for steps, each in enumerate(short):
            lead = each.lead if each.scores else lead - _USUAL_SPREAD
            options.append((each, 1 if lead > 0 else -1, lead, steps))
        guesses = [
            (
                to_go * each.length * _DETOUR**steps,
                each.length,
                min(math.ceil(to_go / 2), len(each.scores) or 1),
            )
            for each, side, lead, steps in options
            if each.is_open and (to_go := each.samples_to_go(side, ALPHA / self.tests, lead))
        ]
        return (min(guesses)[1], min(min(guesses)[2], _MOST_AT_ONCE)) if guesses else None

    def climbed(
        self, score: Callable[[int], float], most: int, usd: Mapping[int, float], cap: float
    ) -> "Ladder":
        """The ladder at its end, if a length's samples score and cost so, and it has `most` at most."""
        ladder = self
        while wanted := ladder.wanted():
            length, count = wanted
            (level,) = (each for each in ladder.levels if each.length == length)
            count = min(count, most - len(level.scores), int(cap / usd[length]) if usd[length] else count)
            if count <= 0:
                break
            scores, cap = (*level.scores, *(score(length) for _ in range(count))), cap - count * usd[length]
            level = replace(level, scores=scores, is_open=len(scores) < most)
            ladder = replace(ladder, levels=[level if x.length == length else x for x in ladder.levels])
        return ladder
