"""JSON Lines, and JSON lists of records, with the keys that a table would have as column names."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from receipts_exp.conversation.chats.chat import NotAChat, Offer
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.table import Columns, Table
from receipts_exp.conversation.chats.text_file import TextFile, decode, is_json_lines, records

_columns = lru_cache(maxsize=256)(Columns.among)


def recognises(file: TextFile) -> bool:
    return file.is_json


def chats(files: list[TextFile]) -> list[Offer]:
    offers = []
    for file in files:
        if is_json_lines(file.data):
            offers += from_lines(file.data, file.title)
        else:
            offers += from_document(file.document(), file.title)
    return offers


def from_lines(data: bytes, title: str) -> list[Offer]:
    """The chats in JSON Lines."""
    return _offers(numbered_lines(data), Table("JSON Lines", "line"), title)


def from_document(document: Any, title: str) -> list[Offer]:
    """The chats in a list of records, which may stand under the key `messages`."""
    items = document.get("messages", [document]) if isinstance(document, dict) else document
    return _offers(enumerate(records(items), 1), Table("JSON", "record"), title)


def numbered_lines(data: bytes) -> Iterator[tuple[int, Any]]:
    """The value on each line that is not blank."""
    for number, line in enumerate(lines(data), 1):
        if line := line.strip().lstrip("\ufeff"):
            yield number, decode(line.encode(), number)


def fill(
    table: Table,
    numbered: Iterable[tuple[int, Any]],
    sift: Callable[[dict[str, Any]], str | None] | None = None,
) -> Columns:
    """Add the records, but for those that an app's `sift` has a reason against. Gives the fullest keys."""
    best = _columns(())
    for number, record in numbered:
        if not isinstance(record, dict):
            table.left_out["values that are not records"] += 1
            continue
        columns = _columns(tuple(record))
        if best.missing and len(columns.missing) < len(best.missing):
            best = columns
        if sift and (reason := sift(record)):
            table.leave_out(reason, list(record.values()), columns)
        elif len(columns.missing) < 2 or not best.missing:
            table.add(number, list(record.values()), columns)
        else:
            table.left_out["records that are not Messages"] += 1
    return best


def _offers(numbered: Iterable[tuple[int, Any]], table: Table, title: str) -> list[Offer]:
    best = fill(table, numbered)
    if len(best.missing) == 1:
        raise NotAChat(best.cure("key"))
    if best.missing:
        raise NotAChat(
            "It is JSON, but not a chat: no Messages with a sender, a date and a text were found. "
            "Give Telegram's result.json, Messenger's message_1.json, or records with those keys."
        )
    return table.offers(title)
