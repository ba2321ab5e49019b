"""How a judge's replies become a score."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from receipts_exp.task import Metric

SCORE = Metric("score", "score", "share")
PASS_RATE = Metric("pass_rate", "pass rate", "rate", percent=True)
EVIDENCE_RECALL = Metric("evidence_recall", "evidence recall", "share", compared=("all",))


def snap(grade: float) -> float:
    """The nearest of 0, 0.5 and 1, for a judge that does not keep to the schema."""
    return 1.0 if grade >= 0.75 else 0.5 if grade >= 0.25 else 0.0


def ordering_score(indexes: Sequence[int], nuggets: int) -> float:
    """Recall × (τ-b + 1) / 2, from the nugget that each event of the answer matches, or -1.

    With repeats dropped there are no ties, so (τ-b + 1) / 2 is the share of pairs in the right order.
    """
    found = list(dict.fromkeys(index for index in indexes if index >= 0))
    in_order = fmean(a < b for a, b in combinations(found, 2)) if len(found) > 1 else 1.0
    return len(found) / nuggets * in_order
