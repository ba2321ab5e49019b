"""What a memory takes to reach its score: what it shows, its time, and its model's calls."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

from receipts_exp.memories.history import Probe, Turn, text_tokens
from receipts_exp.memories.priming import PRIME, RECALL, Effort, Recall
from receipts_exp.page import PaidCall, Shown
from receipts_exp.safe_text import whole_characters
from receipts_exp.secrets import mask
from receipts_exp.task import Result

MOST_LISTED, FIRST_LISTED = 150, 20
"""Of more items than the former, as `in_context` recalls, only the first few and the cited are listed."""
OPENING = 80
"""The characters that are kept of each item."""
USUAL_TOKENS = 8000
"""The default `memory.tokens` of the built-in memories."""
TIMINGS = ("prime_seconds", "recall_seconds")


def shown_in(recalls: Sequence[Recall]) -> list[Turn | str]:
    return [item for recall in recalls for item in recall.items]


def recall_detail(probe: Probe, recalls: Sequence[Recall], priming: Effort) -> dict[str, Any]:
    items = list(dict.fromkeys(shown_in(recalls)))
    first = len(items) if len(items) <= MOST_LISTED else FIRST_LISTED
    listed = [item for place, item in enumerate(items) if place < first or _is_cited(item, probe)]
    return {
        "cited": sorted(probe.evidence),
        "recalled": [_entry(item) for item in listed],
        "recalled_count": len(items),
        "tokens_shown": [sum(text_tokens(_text(item)) for item in recall.items) for recall in recalls],
        "prime_seconds": round(priming.seconds, 6),
        "recall_seconds": round(sum(recall.effort.seconds for recall in recalls), 6),
        "unusable_in_priming": priming.unusable_calls,
        "unusable_in_recall": sum(recall.effort.unusable_calls for recall in recalls),
    }


def _is_cited(item: Turn | str, probe: Probe) -> bool:
    return isinstance(item, Turn) and item.id in probe.evidence


def _entry(item: Turn | str) -> dict[str, object]:
    opening = _opening(_text(item)[: 4 * OPENING])
    return (
        {"id": item.id, "role": item.role, "text": opening} if isinstance(item, Turn) else {"text": opening}
    )


@lru_cache(maxsize=4096)  # many questions recall the same passages
def _opening(start: str) -> str:
    """Secrets are masked first, since a part of one would not be recognised."""
    text = " ".join(mask(start).split())
    return whole_characters(text if len(text) <= OPENING else f"{text[: OPENING - 1]}…")


def _text(item: Turn | str) -> str:
    return item.text if isinstance(item, Turn) else item


def memory_figures(group: Shown) -> dict[str, float | None]:
    """Means for each conversation or probe. They are None for results stored before these were measured."""
    details = [result.detail for result in group.completed if "tokens_shown" in result.detail]
    priming = {_history(result): result.detail.get("prime_seconds") for result in group.completed}
    to_prime = _mean(seconds for seconds in priming.values() if seconds is not None)
    to_recall = _mean(detail["recall_seconds"] for detail in details)

    def of_calls(stage: str, amount: Callable[[PaidCall], float]) -> float:
        """For each conversation that has a result, so that one primed in part lowers no mean."""
        own = (call for call in group.calls if call.stage == stage and call.sample in priming)
        return math.fsum(map(amount, own)) / len(priming)

    if to_prime is not None and to_recall is not None:
        to_prime += of_calls(PRIME, lambda call: call.seconds)
        to_recall += of_calls(RECALL, lambda call: call.seconds) * len(priming) / len(group.completed)
    return {
        "tokens_shown": _mean(sum(detail["tokens_shown"]) for detail in details),
        "most_tokens_in_a_recall": max(_sizes(group), default=None),
        "seconds_to_prime": to_prime,
        "seconds_to_recall": to_recall,
        "usd_to_prime": of_calls(PRIME, lambda call: call.usd) if details else None,
    }


def memory_warnings(group: Shown) -> Iterator[str]:
    sizes, limit = _sizes(group), group.facts.get("tokens")
    if limit is not None:
        bound = f"its memory.tokens={limit}"
    else:
        limit = USUAL_TOKENS if group.facts.get("own_memory") else math.inf
        bound = f"the {USUAL_TOKENS:,} that built-in memories keep to (it sets no memory.tokens)"
    if over := [size for size in sizes if size > limit]:
        yield (
            f"The memory showed up to {max(over):,} tokens, more than {bound}, in {len(over)} of "
            f"{len(sizes)} recalls. A lead over memories that show less is not a fair one."
        )
    in_priming = {_history(each): each.detail.get("unusable_in_priming", 0) for each in group.completed}
    lost = sum(in_priming.values()) + sum(r.detail.get("unusable_in_recall", 0) for r in group.completed)
    if lost:
        yield (
            f"The model gave no usable reply to {lost} of the memory's requests, and the memory went on "
            "without them. If they were truncated, raise model.budget."
        )


def _history(result: Result) -> object:
    return result.detail.get("history", result.cluster)


def _sizes(group: Shown) -> list[int]:
    return [size for result in group.completed for size in result.detail.get("tokens_shown", ())]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
