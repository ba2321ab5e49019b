"""What the client needs to know of a wire protocol, and the parts that the protocols share."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from receipts_exp.llm.reply import ReplyReader
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.task import Request

_CACHE_MARKERS = {"prompt_cache_breakpoint": {"mode": "explicit"}, "cache_control": {"type": "ephemeral"}}
_LARGEST_NUMBER = 10**12
_SCHEMAS_BY_NAME = ("properties", "$defs", "definitions")
_SCHEMA_LISTS = ("anyOf", "allOf", "oneOf", "prefixItems")


class WireProtocol(Protocol):
    def path(self, base: str) -> str:
        """The path to post to, given that of the model's `base_url`."""

    def headers(self, token: str | None) -> dict[str, str]:
        """The protocol's own headers, with the token if there is one."""

    def body(self, model: ModelSettings, request: Request) -> dict[str, Any]:
        """The JSON to send. Only here are a request's prefix and tail joined."""

    def reader(self) -> ReplyReader:
        """A new reader for one reply's events."""


def given(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}


def prompt_content(model: ModelSettings, request: Request) -> str | list[dict[str, Any]]:
    """The user's message: one text, or for a model with a cache marker the marked prefix and the tail."""
    is_blank = not request.prefix or request.prefix.isspace()
    if model.cache_marker is None or is_blank or not request.shares_prefix:
        return request.prefix + request.tail
    # Anthropic refuses a part that is only white space.
    texts = [request.prefix, request.tail] if request.tail.strip() else [request.prefix + request.tail]
    parts: list[dict[str, Any]] = [{"type": "text", "text": text} for text in texts]
    parts[0][model.cache_marker] = _CACHE_MARKERS[model.cache_marker]
    return parts


def reported_number(fields: Any, key: str) -> float | None:
    """A count or a charge from an endpoint; None if it is missing or cannot be true."""
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST_NUMBER else None


class PastCall(NamedTuple):
    """A tool call from a request's history, as both protocols need it."""

    id: str
    name: str
    arguments: dict[str, Any]
    result: str
    reasoning: dict[str, Any]


def past_rounds(request: Request) -> Iterator[list[PastCall]]:
    """The request's history. Ids come from each call's place, so a resumed run sends the same bytes."""
    for number, results in enumerate(filter(None, request.history), 1):
        yield [
            # Nine letters and digits is the one form that every provider takes.
            PastCall(
                f"r{number:04d}c{place:03d}",
                each.call.name,
                _object(each.call.arguments),
                each.text,
                each.call.reasoning or {},
            )
            for place, each in enumerate(results, 1)
        ]


def joined_blocks(pieces: Iterable[dict[str, Any]], texts: Collection[str]) -> list[dict[str, Any]]:
    """Streamed pieces of one index and type make one block, whose `texts` are joined."""
    blocks = []
    for _, group in groupby(pieces, lambda piece: (piece.get("index"), piece.get("type"), piece.get("data"))):
        own = list(map(given, group))
        block = {key: value for piece in own for key, value in piece.items()}
        blocks.append(
            block | {k: "".join(str(piece.get(k, "")) for piece in own) for k in texts if k in block}
        )
    return blocks


def _object(arguments: str) -> dict[str, Any]:
    """Endpoints refuse a history whose arguments are not a JSON object, so those are sent as empty."""
    try:
        parsed = json.loads(arguments)
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def without_keywords(schema: Any, refused: Collection[str]) -> Any:
    """The schema with the refused keywords moved into descriptions, where the model still reads them."""
    if not refused or not isinstance(schema, Mapping):
        return schema
    kept: dict[str, Any] = {}
    rules = []
    for keyword, value in schema.items():
        if keyword in refused:
            rules.append(f"{keyword}: {json.dumps(value)}")
        elif keyword in _SCHEMAS_BY_NAME:
            kept[keyword] = {name: without_keywords(each, refused) for name, each in value.items()}
        elif keyword in _SCHEMA_LISTS:
            kept[keyword] = [without_keywords(each, refused) for each in value]
        else:
            kept[keyword] = without_keywords(value, refused) if keyword == "items" else value
    if rules:
        kept["description"] = f"{kept.get('description', '')} ({', '.join(rules)})".lstrip()
    return kept
