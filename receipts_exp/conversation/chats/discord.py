"""DiscordChatExporter's JSON and CSV, which write calls and pins as sentences in a person's name."""

import re
from itertools import chain
from typing import Any

from receipts_exp.conversation.chats import delimited, json_records
from receipts_exp.conversation.chats.chat import CALLS, MEDIA, NOTICES, Offer
from receipts_exp.conversation.chats.table import Table
from receipts_exp.conversation.chats.text_file import TextFile, records

_OWN_KEYS = re.compile(r'"guild"\s*:')
_COLUMNS = {"authorid", "author", "date", "content", "attachments", "reactions"}
_PART = re.compile(r" \[part (\d{1,9})\]$")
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
    """A long export in JSON is cut into `name.json`, `name [part 2].json` and so on."""
    offers = []
    parts: dict[tuple[str, str], list[TextFile]] = {}
    for file in sorted(files, key=_part_number):
        if header := delimited.full_header(file):
            table = delimited.read_table(file.data, header, "Discord", _sift_row)
            offers += table.offers(file.title)
        else:
            parts.setdefault((str(file.name.parent), _PART.sub("", file.title)), []).append(file)
    for (_, title), each in parts.items():
        table = Table("Discord", "record")
        numbered = enumerate(chain.from_iterable(records(file.document()["messages"]) for file in each), 1)
        json_records.fill(table, numbered, _sift_record)
        offers += table.offers(title)
    return offers


def _part_number(file: TextFile) -> int:
    return int(part[1]) if (part := _PART.search(file.title)) else 1


def _sift_record(record: dict[str, Any]) -> str | None:
    kind = str(record.get("type", "Default"))
    if kind not in _WRITTEN:
        return CALLS if kind in ("Call", "3") else NOTICES
    media = record.get("attachments") or record.get("stickers") or record.get("embeds")
    return MEDIA if media and not record.get("content") else None


def _sift_row(row: delimited.Row) -> str | None:
    """CSV has no column for the type, so only the exporter's wording tells."""
    text = row["content"]
    if not text and row["attachments"]:
        return MEDIA
    return CALLS if _CALL.fullmatch(text) else NOTICES if _NOTICE.fullmatch(text) else None
