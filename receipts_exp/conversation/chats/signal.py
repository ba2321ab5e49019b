"""Signal, as signal-export writes it: a folder for each chat, with `chat.md` and `data.json`."""

import datetime as dt
import json
import re
from collections.abc import Iterator
from typing import Any

from receipts_exp.conversation.chats import json_records
from receipts_exp.conversation.chats.chat import (
    BEFORE_FIRST,
    CALLS,
    DELETED,
    MEDIA,
    NO_SENDER,
    OWNER,
    Chat,
    Draft,
    Offer,
)
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.table import Table
from receipts_exp.conversation.chats.text_file import TextFile, parse, records
from receipts_exp.errors import InputError

_HEAD = re.compile(r"\[(\d{4}-\d\d-\d\d),?\s\d\d:\d\d(?::\d\d)?\]\s([^\n]{1,120}?):(?:[ \xa0]|$)")
_RECORD = re.compile(r'\s*\{"date": ?"[^"]*", ?"sender":(?>.*?"body":).*"quote":')
_LONGEST_RECORD = 2**20
_NOBODY = "No-Sender"
_QUOTE = re.compile(r"\A *\n+(?:>.*\n)+")
_ATTACHMENT = re.compile(
    r"!?\[(?:[^\[\]\n]|\[[^\[\]\n]*+\])*+\]\(\.\.?/(?:media|exported_stickers)/\S{0,800}\) {0,2}"
    r"|\((?:media|attachment) not exported\) {0,2}|\n\(\( .{1,20} \)\)"
)
_REACTIONS = re.compile(r"\n\(- (?=.*: ).* -\)\s*\Z")
_CALL = re.compile(r"(?:Incoming|Outgoing|Missed)(?: voice| video| group)? call(?: \([\w, ]{1,40}\))?")


def recognises(file: TextFile) -> bool:
    """WhatsApp for iOS has the same stamps in some countries, but no `Me` and no Markdown line ends."""
    if file.is_json:
        return bool(_RECORD.match(file.start[:4096])) or (file.reading >= 3 and _has_own_keys(file))
    if not file.is_plain:
        return False
    start = file.start.split("\n")
    heads = [head for line in start if (head := _HEAD.match(line))]
    if not any(map(_HEAD.match, start[:10])) or "\n\u200e[" in file.start or ": \u200e" in file.start:
        return False
    line_ends = sum(line.endswith("  ") for line in start)
    return file.name.suffix == ".md" or any(head[2] == OWNER for head in heads) or line_ends >= len(heads)


def _has_own_keys(file: TextFile) -> bool:
    """Whether the first record has them, however long it is, in any order, and also in a list."""
    start = file.data[:_LONGEST_RECORD].decode(errors="replace").lstrip("[ \t\r\n")
    try:
        first, _ = json.JSONDecoder(strict=False).raw_decode(start)
    except (ValueError, RecursionError):
        return False
    return isinstance(first, dict) and first.keys() >= {"date", "sender", "body", "quote"}


def chats(files: list[TextFile]) -> list[Offer]:
    """Where a chat is there in both forms, the JSON is read: no typed line can pass for its structure."""
    with_json = {file.name.parent for file in files if file.is_json}
    offers = []
    for file in files:
        title = (file.name.stem in ("chat", "index", "data") and file.name.parent.name) or file.title
        if file.is_json:
            offers.append(file.offer(_read_json, title))
        elif file.name.parent in with_json and file.name.stem in ("chat", "index"):
            file.passed_over = True
        else:
            offers.append(file.offer(_read_markdown, title))
    return offers


def _read_markdown(data: bytes, order: str | None) -> Chat:
    """Its dates start with the year, so `order` has nothing to decide."""
    draft = Draft("Signal")
    for date, sender, body in _entries(data, draft):
        text, attachments = _ATTACHMENT.subn("", _QUOTE.sub("", body))
        text = _REACTIONS.sub("", text).strip()
        if reason := _reason_to_leave_out(sender, text, bool(attachments)):
            draft.left_out[reason] += 1
        else:
            draft.add(sender, date, text)
    return draft.finish()


def _entries(data: bytes, draft: Draft) -> Iterator[tuple[dt.date, str, str]]:
    current: tuple[dt.date, str] | None = None
    body: list[str] = []
    for number, line in enumerate(lines(data), 1):
        if head := _HEAD.match(line):
            if current:
                yield *current, "".join(body)
            try:
                current, body = (dt.date.fromisoformat(head[1]), head[2]), [line[head.end() :]]
            except ValueError:
                raise InputError(f"{head[1]} (line {number}) is not a date. Mend it in the file.") from None
        elif current:
            body.append(line)
        elif line.strip():
            draft.left_out[BEFORE_FIRST] += 1
    if current:
        yield *current, "".join(body)


def _read_json(data: bytes, order: str | None) -> Chat:
    is_list = data[:256].lstrip().startswith(b"[")
    table = Table("Signal", "record" if is_list else "line")
    numbered = enumerate(records(parse(data)), 1) if is_list else json_records.numbered_lines(data)
    json_records.fill(table, numbered, _sift_record)
    return table.offers("")[0].read(order)


def _sift_record(record: dict[str, Any]) -> str | None:
    if record.get("deleted") or record.get("call"):
        return DELETED if record.get("deleted") else CALLS
    media = bool(record.get("attachments") or record.get("sticker"))
    return _reason_to_leave_out(record.get("sender"), str(record.get("body") or "").strip(), media)


def _reason_to_leave_out(sender: object, text: str, media: bool) -> str | None:
    if not text:
        return MEDIA if media else None
    if text == "(This message was deleted)":
        return DELETED
    return CALLS if _CALL.fullmatch(text) else NO_SENDER if sender == _NOBODY else None
