"""Telegram Desktop's JSON, of one chat or of a whole account."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from receipts_exp.conversation.chats.chat import (
    CALLS,
    EMPTY,
    MEDIA,
    NOTICES,
    POLLS,
    Chat,
    Draft,
    Offer,
    forwarded_note,
)
from receipts_exp.conversation.chats.names import clean_name, distinct
from receipts_exp.conversation.chats.text_file import TextFile, records
from receipts_exp.conversation.chats.timestamps import Timeline
from receipts_exp.errors import InputError

_DELETED_ACCOUNT = "Deleted Account"
_MEDIA_KEYS = {"photo", "file", "media_type", "location_information", "contact_information", "rich_message"}
_OWN_KEYS = re.compile(r'"(?:from_id|personal_information|date_unixtime)"\s*:')
_ESCAPE = re.compile(rb"\\(?:\\|x([01][0-9A-Fa-f]))")
_STRAY_BYTES = re.compile(rb"(\\u202[89])" + "\ufffd\ufffd".encode())
_BARE_PATH = re.compile(rb'"document_id": (?!["\s]|\d+[\s,}])[^"\n}]{0,300}?(?=,?\s*["}])')
_RICH_CONTENT = ("title", "text", "block", "blocks", "items", "rows", "cells", "caption", "credit")


def recognises(file: TextFile) -> bool:
    if file.is_json:
        file.data = _mended(file.data)
    return bool(offers(file.document(_OWN_KEYS)))


def chats(files: list[TextFile]) -> list[Offer]:
    return [offer for file in files for offer in offers(file.document())]


def _mended(data: bytes) -> bytes:
    """Mend Telegram's invalid JSON.

    It writes a control character as `\\x0C`, leaves two stray bytes after the escape of a Unicode line
    separator, and in some versions gives the file of an emoji without quotes.
    """
    data = _STRAY_BYTES.sub(rb"\1", data)
    if b"\\x" in data:
        data = _ESCAPE.sub(lambda escape: b"\\u00" + escape[1] if escape[1] else escape[0], data)
    return _BARE_PATH.sub(b'"document_id": 0', data)


def offers(document: Any) -> list[Offer]:
    """The chats in a parsed document; none if it is not Telegram's."""
    if not isinstance(document, dict):
        return []
    sections = [document.get("chats"), document.get("left_chats")]
    chats = [chat for each in sections if isinstance(each, dict) for chat in records(each.get("list"))]
    if _is_chat(document):
        chats.append(document)
    return [Offer(_title(chat), partial(_read, chat)) for chat in chats if isinstance(chat, dict)]


def _is_chat(document: dict[str, Any]) -> bool:
    return any(
        isinstance(record, dict)
        and record.get("type") in ("message", "service")
        and ("from" in record or "actor" in record)
        and ("text" in record or "rich_message" in record)
        and ("date" in record or "date_unixtime" in record)
        for record in islice(records(document.get("messages")), 20)
    )


def _title(chat: dict[str, Any]) -> str:
    unnamed = "Saved Messages" if chat.get("type") == "saved_messages" else _DELETED_ACCOUNT
    return str(chat.get("name") or unnamed)


def _read(chat: dict[str, Any], order: str | None) -> Chat:
    draft, timeline = Draft("Telegram"), Timeline()
    accounts: dict[tuple[str, str], int] = {}
    said: list[tuple[int, str]] = []
    forwarded = 0
    for number, record in enumerate(records(chat.get("messages")), 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {number} is not a Telegram message. Export the chat again.")
        text = _text(record.get("text") or record.get("text_entities"))
        if not text and "rich_message" in record:
            text = "\n".join(filter(None, _paragraphs(record["rich_message"])))
        if reason := _reason_to_leave_out(record, text):
            draft.left_out[reason] += 1
            continue
        timeline.add(record.get("date") or record.get("date_unixtime"), f"record {number}")
        account = (str(record.get("from") or _DELETED_ACCOUNT), str(record.get("from_id")))
        said.append((accounts.setdefault(account, len(accounts)), text))
        forwarded += "forwarded_from" in record
    senders = _senders(list(accounts))
    indexes, dates, notes = timeline.oldest_first(order)
    for index in indexes:
        draft.add(senders[said[index][0]], dates[index], said[index][1])
    draft.notes += notes + forwarded_note(forwarded)
    return draft.finish()


def _senders(accounts: list[tuple[str, str]]) -> list[str]:
    """A name for each (name, id). Two accounts with one name are two Senders."""
    cleaned = [(clean_name(name) or _DELETED_ACCOUNT, account_id) for name, account_id in accounts]
    first_id = {name: account_id for name, account_id in reversed(cleaned) if account_id != "None"}
    people = [(name, first_id.get(name) if each == "None" else each) for name, each in cleaned]
    unique = list(dict.fromkeys(people))
    names = dict(zip(unique, distinct(name for name, _ in unique), strict=True))
    return [names[person] for person in people]


def _text(value: object) -> str:
    """Formatted text is a list of strings and of objects that hold one."""
    pieces = value if isinstance(value, list) else [value]
    texts = (piece.get("text") if isinstance(piece, dict) else piece for piece in pieces)
    return "".join(str(text) for text in texts if isinstance(text, str | int | float))


def _paragraphs(rich: object) -> Iterator[str]:
    """A rich message is a tree of blocks, such as lists and tables, whose leaves are formatted text."""
    waiting = [rich]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += reversed(node)
        elif isinstance(node, dict):
            if isinstance(node.get("text"), str) or node.get("type") == "concat":
                yield _joined(node)
            else:
                waiting += (node.get(key) for key in reversed(_RICH_CONTENT))


def _joined(formatted: object) -> str:
    pieces, waiting = [], [formatted]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, list | dict):
            waiting += reversed(node) if isinstance(node, list) else [node.get("text")]
    return "".join(pieces)


def _reason_to_leave_out(record: dict[str, Any], text: str) -> str | None:
    if record.get("type") == "service" or "action" in record:
        return CALLS if str(record.get("action")).endswith("_call") else NOTICES
    if text:
        return None
    return POLLS if "poll" in record else EMPTY if _MEDIA_KEYS.isdisjoint(record) else MEDIA
