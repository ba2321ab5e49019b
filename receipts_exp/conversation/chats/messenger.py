"""Messenger's and Instagram's JSON, and the download of Messenger's end-to-end encrypted chats."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import islice, takewhile
from operator import itemgetter
from pathlib import PurePosixPath
from typing import Any

from receipts_exp.conversation.chats.chat import (
    CALLS,
    DELETED,
    LIKES,
    MEDIA,
    NOTICES,
    READING,
    REPEATS,
    Chat,
    Draft,
    Offer,
)
from receipts_exp.conversation.chats.text_file import TextFile, records
from receipts_exp.conversation.chats.timestamps import epoch_seconds, utc_date
from receipts_exp.errors import InputError

PART_NAME = re.compile(r"message_\d+\.json", re.IGNORECASE)
"""A long chat is cut into files with such names."""

_OWN_KEYS = re.compile(r'"(?:participants|sender_name)"\s*:')
_GARBLED = re.compile("[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_SOUND = re.compile(r"[^\s\0-\x7f]")
_EDITED = " (edited)"
_MEDIA_KEYS = ("photos", "videos", "audio_files", "files", "gifs", "sticker", "share", "media")
_LIKE = re.compile(
    r"(?P<who>.{1,60} )??(?:[Ll]iked a message|[Rr]eacted \W\S{0,11} to your message)"
    r"|Le (?:gustó|ha gustado) un mensaje|(?:Reaccionó|Ha reaccionado) con \W\S{0,11} a tu mensaje"
    r"|Curtiu uma mensagem|Reagiu com \W\S{0,11} à sua mensagem"
    r"|A aimé un message|A réagi (?:avec )?\W\S{0,11} à votre message"
    r"|Gefällt eine Nachricht|Hat mit \W\S{0,11} auf deine Nachricht reagiert\.?"
    r"|Ha messo \"Mi piace\" a un messaggio|Ha aggiunto la reazione \W\S{0,11} al tuo messaggio"
)
_NOTICE = re.compile(
    r"(?P<who>.{1,60}? )(?:sent an attachment|unsent a message|(?:left|created) the group"
    r"|(?:named the group|changed the (?:chat )?theme to|set the (?:emoji|quick reaction) to) .{1,80}"
    r"|set (?:the nickname for .{1,60}|(?:your|his own|her own|their own) nickname) to .{1,80}"
    r"|changed the group photo|(?:started|joined) (?:a|an|the) (?:video chat|(?:video |audio )?call))\.?"
    r"|You (?:are now connected on Messenger|can now (?:message and )?call each other .{1,120})\.?"
)


def recognises(file: TextFile) -> bool:
    return is_part(file.document(_OWN_KEYS))


def chats(files: list[TextFile]) -> list[Offer]:
    return offers({file.name: file.document() for file in files}, files[0].reading) if files else []


def is_part(document: Any) -> bool:
    """Whether a parsed document is a Messenger or Instagram chat, or a part of one."""
    if not isinstance(document, dict) or not isinstance(document.get("messages"), list):
        return False
    first = [record for record in islice(records(document["messages"]), 20) if isinstance(record, dict)]
    if not first:
        return "participants" in document
    return any(
        {"sender_name", "timestamp_ms"} <= record.keys()
        or ("senderName" in record and "timestamp" in record and "participants" in document)
        for record in first
    )


def offers(parts: Mapping[PurePosixPath, dict[str, Any]], reading: int = READING) -> list[Offer]:
    """One offer for each chat that these parts, given by file name, make up."""
    chats: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for name, part in parts.items():
        thread = str(part.get("threadName") or name.parent.name)
        title = _mend(str(part.get("title") or "")) or (_mend(thread) if reading >= 3 else thread)
        place = part.get("thread_path") or name.parent
        chats.setdefault((str(place), title), []).append(part)
    return [
        Offer(_without_serial(title, each), partial(_read, each, reading))
        for (_, title), each in chats.items()
    ]


def _without_serial(title: str, parts: list[dict[str, Any]]) -> str:
    return (re.sub(r"_\d+$", "", title) if "threadName" in parts[0] else title) or "Untitled"


def _read(parts: list[dict[str, Any]], reading: int, order: str | None) -> Chat:
    """Timestamps are numbers here, so `order` has nothing to decide."""
    draft = Draft("Messenger or Instagram")
    by_part = sorted(
        filter(None, (_said(part, draft, reading) for part in parts)), key=lambda rows: rows[0][0]
    )
    for seconds, sender, text in sorted(_without_overlap(by_part, draft), key=itemgetter(0)):
        draft.add(sender, utc_date(int(seconds // 86_400)), text)
    draft.notes.append("Its timestamps name no time zone, so dates are those in UTC.")
    if len(parts) > 1:
        draft.notes.append(f"The chat is joined from {len(parts):,} files.")
    return draft.finish()


def _said(part: dict[str, Any], draft: Draft, reading: int) -> list[tuple[float, str, str]]:
    """The time, Sender and text of what people wrote, oldest first."""
    rows, newest_first = [], False
    garbled = reading >= 3 and _is_garbled(part)
    for number, record in enumerate(records(part["messages"]), 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {number} is not a message. Download the chat again.")
        if newest_first := "senderName" not in record:
            sender, text = (
                _mend_name(_string(record.get("sender_name"))),
                _mend(_string(record.get("content"))).removesuffix(_EDITED),
            )
        else:
            sender, text = _string(record["senderName"]), _string(record.get("text"))
            if garbled:
                sender, text = _mend_name(sender), _mend_in_pieces(text)
        if reason := _reason_to_leave_out(record, sender, text.strip()):
            draft.left_out[reason] += 1
        else:
            rows.append((_seconds(record.get("timestamp_ms", record.get("timestamp")), number), sender, text))
    if rows and rows[0][0] != rows[-1][0]:
        newest_first = rows[0][0] > rows[-1][0]
    return rows[::-1] if newest_first else rows


def _is_garbled(part: dict[str, Any]) -> bool:
    """Only some downloads of encrypted chats are. Most of their accents must say so: a few can by chance."""
    said = takewhile(
        lambda record: isinstance(record, dict) and "senderName" in record, records(part["messages"])
    )
    texts = {_string(record.get(key)) for record in said for key in ("senderName", "text")}
    rest, garbled = _GARBLED.subn("", unicodedata.normalize("NFC", "\n".join(texts)))
    return garbled > len(_SOUND.findall(rest))


def _without_overlap(
    parts: list[list[tuple[float, str, str]]], draft: Draft
) -> Iterable[tuple[float, str, str]]:
    """Two downloads of one chat may lie side by side."""
    seen: set[tuple[float, str, str]] = set()
    for rows in parts:
        fresh = [row for row in rows if row not in seen]
        if len(fresh) < len(rows):
            draft.left_out[REPEATS] += len(rows) - len(fresh)
        if rows is not parts[-1]:
            seen.update(fresh)
        yield from fresh


def _reason_to_leave_out(record: dict[str, Any], sender: str, text: str) -> str | None:
    kind = record.get("type")
    if record.get("is_unsent") or record.get("isUnsent"):
        return DELETED
    if "call_duration" in record or kind == "Call":
        return CALLS
    if kind in ("Subscribe", "Unsubscribe", "placeholder") or record.get("users"):
        return NOTICES
    if any(map(record.get, _MEDIA_KEYS)) and (not text or _announces_share(record, sender, text)):
        return MEDIA
    if "messag" in text or "mensa" in text or "Nachricht" in text:
        like = _LIKE.fullmatch(text)
        if like and (not like["who"] or _is_actor(like["who"], sender)):
            return LIKES
    if text.endswith((".", "Messenger", "call", "chat")) and (notice := _NOTICE.fullmatch(text)):
        return NOTICES if not notice["who"] or _is_actor(notice["who"], sender) else None
    return None


def _announces_share(record: dict[str, Any], sender: str, text: str) -> bool:
    """In any language, the app's stand-in for a share is one short sentence about its Sender."""
    if not record.get("share") or not text.endswith((".", "。")) or "://" in text:
        return False
    subjects = (sender, sender.partition(" ")[0], "You sent")
    return any(each and text.startswith(each) and len(text) - len(each) <= 40 for each in subjects)


def _is_actor(who: str, sender: str) -> bool:
    return who.strip() in ("You", sender, sender.partition(" ")[0])


def _seconds(stamp: Any, number: int) -> float:
    try:
        seconds = epoch_seconds(float(stamp))
    except (TypeError, ValueError, OverflowError):
        seconds = None
    if seconds is None:
        raise InputError(f"Record {number} has {stamp!r:.40} for a timestamp. Download the chat again.")
    return seconds


def _string(value: object) -> str:
    return "" if value is None else str(value)


def _mend(text: str) -> str:
    """Meta writes each byte of UTF-8 as a character of its own. Text that is not so garbled stays."""
    try:
        return unicodedata.normalize("NFC", text).encode("latin-1").decode()
    except UnicodeError:
        return text


def _mend_in_pieces(text: str) -> str:
    """For a text that may have sound characters among the garbled ones."""
    mended, pieces = _GARBLED.subn(lambda found: _mend(found[0]), unicodedata.normalize("NFC", text))
    return mended if pieces else text


_mend_name = lru_cache(maxsize=1024)(_mend)
