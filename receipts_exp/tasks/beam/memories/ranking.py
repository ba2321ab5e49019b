"""Order documents by their scores, and merge such orders."""

from collections.abc import Iterable, Sequence

# The constant of reciprocal rank fusion as it is usually published; not tuned here.
FUSION_K = 60


def best_first(scores: Sequence[float]) -> list[int]:
    """The indexes of `scores`, from the highest score down. Ties go to the earlier."""
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def fuse(rankings: Iterable[Sequence[int]], count: int) -> list[float]:
    """The score of each of `count` documents: 1 / (60 + rank), summed over the rankings that list it."""
    scores = [0.0] * count
    for ranking in rankings:
        for rank, index in enumerate(ranking, start=1):
            scores[index] += 1 / (FUSION_K + rank)
    return scores
