"""JSON Lines, and JSON lists of records, with the keys that a table would have as column names."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from receipts_exp.conversation.chats.chat import NotAChat, Offer
from receipts_exp.conversation.chats.columns import Columns
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.json_values import decode, records
from receipts_exp.conversation.chats.table import Table

_columns = lru_cache(maxsize=256)(Columns.among)


def is_json_lines(data: bytes) -> bool:
    """Whether the first line is an object by itself, with more after it."""
    if data.find(b"\n", 0, 2**20) < 0 and data.find(b"\r", 0, 2**20) < 0:
        return False  # spares a large file on one line from being decoded whole
    first = list(islice(filter(None, map(str.strip, lines(data))), 2))
    return (
        len(first) == 2 and first[0].startswith("{") and first[0].endswith("}") and first[1][0] not in ",]}"
    )


def from_lines(data: bytes, title: str) -> list[Offer]:
    """The chats in JSON Lines."""
    return _offers(_numbered_lines(data), Table("JSON Lines", "line"), title)


def from_document(document: Any, title: str) -> list[Offer]:
    """The chats in a list of records, which may stand under the key `messages`."""
    items = document.get("messages", [document]) if isinstance(document, dict) else document
    return _offers(enumerate(records(items), 1), Table("JSON", "record"), title)


def _numbered_lines(data: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines(data), 1):
        if line := line.strip().lstrip("\ufeff"):
            yield number, decode(line.encode(), number)


def _offers(numbered: Iterable[tuple[int, Any]], table: Table, title: str) -> list[Offer]:
    best = _columns(())
    for number, record in numbered:
        if not isinstance(record, dict):
            table.left_out["values that are not records"] += 1
            continue
        columns = _columns(tuple(record))
        if best.missing and len(columns.missing) < len(best.missing):
            best = columns
        if len(columns.missing) < 2 or not best.missing:
            table.add(number, list(record.values()), columns)
        else:
            table.left_out["records that are not Messages"] += 1
    if len(best.missing) == 1:
        raise NotAChat(best.cure("key"))
    if best.missing:
        raise NotAChat(
            "It is JSON, but not a chat: no Messages with a sender, a date and a text were found. "
            "Give Telegram's result.json, Messenger's message_1.json, or records with those keys."
        )
    return table.offers(title)
