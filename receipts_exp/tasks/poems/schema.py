"""The JSON schema that a model is asked to answer in."""

from typing import Any

from receipts_exp.schemas import strict_object
from receipts_exp.tasks.poems.excerpt import Excerpt

LONGEST_NOTE, MOST_CALLBACKS = 120, 3


def answer_schema(shown: Excerpt, *, bound_size: bool, bound_lines: bool) -> dict[str, Any]:
    """`bound_size` limits the number of Lines. `bound_lines` allows only real IDs, and short Notes."""
    id: dict[str, Any] = {"type": "string"}
    note = dict(id)
    callbacks: dict[str, Any] = {"type": "array", "items": id}
    if bound_lines:
        id["pattern"] = id_pattern(len(shown.snippets))
        note["maxLength"], callbacks["maxItems"] = LONGEST_NOTE, MOST_CALLBACKS
    size = {"minItems": shown.size.fewest, "maxItems": shown.size.most} if bound_size else {}
    line = strict_object(id=id, note=note, callbacks=callbacks)
    return strict_object(lines={"type": "array", "items": line, **size})


def id_pattern(count: int) -> str:
    """Matches `s0` to the last ID and nothing else. An enum would pass OpenAI's limit of 1,000 values."""
    limit, digit = str(count), "[0-9]"  # llama.cpp drops a grammar that has `\\d`
    shorter = [digit if n == 1 else "[1-9]" + digit * (n - 1) for n in range(1, len(limit))]
    as_long = []
    for place, bound in enumerate(map(int, limit)):
        lowest = int(place == 0 and len(limit) > 1)
        if bound > lowest:
            as_long.append(f"{limit[:place]}[{lowest}-{bound - 1}]{digit * (len(limit) - place - 1)}")
    return f"^s({'|'.join([*shorter, *as_long])})$"
