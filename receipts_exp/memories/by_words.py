"""The memories that recall by the words that a pair shares with the question."""

import math
from collections.abc import Sequence
from itertools import accumulate

from pydantic import PositiveInt, validate_call

from receipts_exp.memories.history import Pair, Turn, turn_tokens
from receipts_exp.memories.search import Bm25Index, Stems, best_first, pack, word_index

USER_WEIGHT = 4
PAIR_WEIGHT = 2.5
NEIGHBOUR_WEIGHT = 2
DECAY = 0.95
"""A neighbour counts this much less for each pair of distance."""


class Bm25:
    """Ranks pairs by BM25 and packs the best into `tokens`."""

    @validate_call
    def __init__(self, *, tokens: PositiveInt, any_script: bool = False) -> None:
        self._tokens = tokens
        self._pairs: list[Pair] = []
        self._index = word_index(any_script)

    def remember(self, pair: Pair) -> None:
        self._pairs.append(pair)
        self._index.add(pair.text)

    def recall(self, question: str) -> list[Turn]:
        ranking = best_first(self._index.scores(question))
        return pack([self._pairs[index] for index in ranking], self._tokens)


class Focused:
    """Scores a pair by BM25 on its user turn, on its whole text and on the pairs around it."""

    @validate_call
    def __init__(self, *, tokens: PositiveInt) -> None:
        self._tokens = tokens
        self._pairs: list[Pair] = []
        stems = Stems()
        self._by_user, self._by_pair = Bm25Index(stems), Bm25Index(stems)

    def remember(self, pair: Pair) -> None:
        self._pairs.append(pair)
        self._by_user.add(pair.user.text)
        self._by_pair.add(pair.text)

    def recall(self, question: str) -> list[Turn]:
        users, wholes = _scaled(self._by_user.scores(question)), _scaled(self._by_pair.scores(question))
        scores = [
            USER_WEIGHT * user + PAIR_WEIGHT * whole + NEIGHBOUR_WEIGHT * around
            for user, whole, around in zip(users, wholes, _scaled(neighbour_means(wholes)), strict=True)
        ]
        for_size = [
            score - math.log(max(turn_tokens(pair.user), 1))
            for score, pair in zip(scores, self._pairs, strict=True)
        ]
        ranked, by_user = ([self._pairs[index] for index in best_first(each)] for each in (scores, for_size))
        return pack(ranked, self._tokens, by_user)


def neighbour_means(scores: Sequence[float]) -> list[float]:
    """For each score, the mean of the others, each weighted by `DECAY` to the power of its distance."""
    totals, weights = _neighbour_sums(scores), _neighbour_sums([1.0] * len(scores))
    return [total / weight if weight else 0.0 for total, weight in zip(totals, weights, strict=True)]


def _neighbour_sums(values: Sequence[float]) -> list[float]:
    """One pass in each direction, so the time is linear."""

    def earlier(run: Sequence[float]) -> list[float]:
        return list(accumulate(run, lambda total, value: DECAY * (total + value), initial=0.0))[:-1]

    return [a + b for a, b in zip(earlier(values), reversed(earlier(values[::-1])), strict=True)]


def _scaled(scores: Sequence[float]) -> list[float]:
    highest = max(scores, default=0) or 1
    return [score / highest for score in scores]
