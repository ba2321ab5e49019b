"""DiscordChatExporter's JSON and CSV, which write calls and pins as sentences in a person's name."""

import re
from itertools import chain
from typing import Any

from receipts_exp.conversation.chats import delimited, json_records
from receipts_exp.conversation.chats.chat import CALLS, MEDIA, NOTICES, Offer, forwarded_note
from receipts_exp.conversation.chats.table import Table, plain_name
from receipts_exp.conversation.chats.text_file import TextFile, records

_OWN_KEYS = re.compile(r'"guild"\s*:')
_COLUMNS = {"authorid", "author", "date", "content", "attachments", "reactions"}
_PART = re.compile(r" \[part (\d{1,9})\]$")
_MEDIA_KEYS = ("attachments", "stickers", "embeds")
_WRITTEN = ("Default", "Reply", "0", "19", "20", "23")
"""The types of what people and bots write. The exporter gives the number of a type that it cannot name."""
_CALL = re.compile(r"Started a call(?: that lasted [\d,.\s]+ minutes)?\.")
_NOTICE = re.compile(
    r"(?:Pinned a message|Changed the channel icon|Joined the server|Started a thread|Left the group)\."
    r"|(?:Added .{1,40} to|Removed .{1,40} from) the group\.|Changed the channel name: .{1,100}"
)


def recognises(file: TextFile) -> bool:
    if header := delimited.full_header(file):
        return header.places.keys() == _COLUMNS
    document = file.document(_OWN_KEYS)
    return isinstance(document, dict) and document.keys() >= {"guild", "channel", "messages"}


def chats(files: list[TextFile]) -> list[Offer]:
    """A long export is cut into `name.json`, `name [part 2].json` and so on, and likewise in CSV."""
    parts: dict[tuple[bool, str, str], list[TextFile]] = {}
    for file in sorted(files, key=lambda file: (file.is_json, _part_number(file))):
        title = _PART.sub("", file.title) if file.is_json or file.reading >= 3 else file.title
        parts.setdefault((file.is_json, str(file.name.parent), title), []).append(file)
    return [
        offer
        for (is_json, _, title), each in parts.items()
        for offer in (_from_json if is_json else _from_csv)(each).offers(title)
    ]


def _from_csv(parts: list[TextFile]) -> Table:
    table = Table("Discord", "line")
    for file in parts:
        if header := delimited.full_header(file):
            table.extend(delimited.read_table(file.data, header, "Discord", _sift_row))
    return table


def _from_json(parts: list[TextFile]) -> Table:
    table, forwards = Table("Discord", "record"), 0

    def sift(record: dict[str, Any]) -> str | None:
        nonlocal forwards
        if parts[0].reading < 3:
            return _sift_record(record)
        record["type"] = plain_name(str(record.get("type", "Default"))).capitalize()
        if isinstance(forward := record.get("forwardedMessage"), dict) and not record.get("content"):
            record |= {key: forward.get(key) for key in ("content", *_MEDIA_KEYS) if key in record}
            forwards += bool(record.get("content"))
        return _sift_record(record)

    numbered = enumerate(chain.from_iterable(records(file.document()["messages"]) for file in parts), 1)
    json_records.fill(table, numbered, sift)
    table.notes += forwarded_note(forwards)
    return table


def _part_number(file: TextFile) -> int:
    return int(part[1]) if (part := _PART.search(file.title)) else 1


def _sift_record(record: dict[str, Any]) -> str | None:
    kind = str(record.get("type", "Default"))
    if kind not in _WRITTEN:
        return CALLS if kind in ("Call", "3") else NOTICES
    return MEDIA if any(map(record.get, _MEDIA_KEYS)) and not record.get("content") else None


def _sift_row(row: delimited.Row) -> str | None:
    """CSV has no column for the type, so only the exporter's wording tells."""
    text = row["content"]
    if not text and row["attachments"]:
        return MEDIA
    return CALLS if _CALL.fullmatch(text) else NOTICES if _NOTICE.fullmatch(text) else None
