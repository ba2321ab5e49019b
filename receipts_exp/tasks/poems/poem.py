"""From a picker's answer to a verified Poem. The picker names IDs; only this code supplies words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from receipts_exp.prompting import parse_as, strict_object
from receipts_exp.task import Rejected
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.snippets import Snippet

LONGEST_NOTE, MOST_CALLBACKS = 120, 3


class Pick(BaseModel):
    id: str
    note: str = ""
    callbacks: list[str] = []


class _Answer(BaseModel):
    lines: list[Pick]


@dataclass(frozen=True)
class Line:
    id: str
    snippet: Snippet
    note: str | None
    """None if it was dropped for an unknown callback."""
    callbacks: tuple[tuple[str, Snippet], ...]

    @property
    def index(self) -> int:
        """The Snippet's place among those that were shown."""
        return int(self.id[1:])


@dataclass(frozen=True)
class Poem:
    lines: tuple[Line, ...]
    unknown_ids: tuple[str, ...] = ()
    shown: Excerpt | None = field(default=None, compare=False, repr=False)
    """What the Lines were picked from, and what their IDs count over."""

    @property
    def verified(self) -> bool:
        return bool(self.lines) and not self.unknown_ids


def read_picks(answer: str) -> list[Pick]:
    picks = parse_as(_Answer, answer).lines
    if any(pick.model_fields_set != Pick.model_fields.keys() for pick in picks):
        raise Rejected("invalid-response", "A Line of the reply lacks its note or its callbacks.")
    return picks


def verify(picks: Iterable[Pick], shown: Excerpt, *, enforce_size: bool) -> Poem:
    """Keep what is real, in the Conversation's order. Raises `Rejected` if that is no Poem."""
    lines: dict[int, Line] = {}
    unknown = []
    for pick in picks:
        index = shown.index(pick.id)
        if index is None:
            unknown.append(pick.id)
        elif index not in lines:
            lines[index] = _line(pick, shown.snippets[index], shown)
    if not lines:
        raise Rejected("invalid-response", "The answer names no real Snippet.")
    fewest, most = shown.size
    if enforce_size and not fewest <= len(lines) <= most:
        raise Rejected("wrong-size", f"The answer has {len(lines)} Lines, not {fewest} to {most}.")
    return Poem(tuple(lines[index] for index in sorted(lines)), tuple(unknown), shown)


def _line(pick: Pick, snippet: Snippet, shown: Excerpt) -> Line:
    known = [(id, shown.snippets[index]) for id in pick.callbacks if (index := shown.index(id)) is not None]
    if len(known) < len(pick.callbacks):
        return Line(pick.id, snippet, None, ())
    return Line(pick.id, snippet, pick.note, tuple(known))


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
