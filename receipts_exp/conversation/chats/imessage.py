"""iMessage, in the text that imessage-exporter writes: a stamp, a Sender and a body, each on its own lines.

The exporter writes in English everywhere, and does not mark its own lines: they are known by wording.
"""

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from receipts_exp.conversation.chats.chat import (
    BEFORE_FIRST,
    CALLS,
    DELETED,
    LIKES,
    MEDIA,
    NOTICES,
    POLLS,
    Chat,
    Draft,
    Offer,
    is_tapback,
)
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.text_file import TextFile
from receipts_exp.conversation.chats.timestamps import written_date
from receipts_exp.errors import InputError

_STAMP = r"(?P<date>[A-Z][a-z]{2} \d\d?, \d{4})[^\S\n]{1,2}\d\d?:\d\d:\d\d[^\S\n][AP]M"
_HEAD = re.compile(rf"(?P<indent> *)(?P<stamp>{_STAMP})(?: \(Read by .*\))?\s*")
_AFTER_A_REPLY = re.compile(r"\n *\n(?=\S)")

_ANNOUNCEMENT = re.compile(rf"(?<=\n\n){_STAMP} \S.*\n(?!Edited )")
_FIRST_VERSION = re.compile(rf"(?m)^{_STAMP} ")
_NEXT_VERSION = re.compile(r"(?m)^ *Edited .{1,80}? later: ")
_REACTION = (
    r"(?:(?:Loved|Liked|Disliked|Laughed|Emphasized|Questioned|[^\sA-Za-z]\S*) by|.{0,20}Sticker from) .+"
)
_EFFECTS = (
    "Confetti|Echo|Fireworks|Balloons|Heart|Lasers|Shooting Start?|Sparkles|Spotlight|Slam|Loud|Gentle"
    "|Invisible Ink"
)
_REMARKS = re.compile(
    rf"(?m)^(?:(?:Tapbacks|Reactions): *(?:\n *{_REACTION})+\n?|Sent with (?:{_EFFECTS})"
    r"|This message responded to an earlier message\.) *$\n?"
)
_EXTENSIONS = "heics?|jpe?g|png|gif|tiff?|webp|mov|mp4|m4a|caf|amr|mp3|pdf|vcf|pluginPayloadAttachment"
_ATTACHMENT = re.compile(
    r"(?m)^(?:(?:~?/|[A-Z]:\\)(?:.*[/\\](?:Attachments|attachments|StickerCache)[/\\].+|.*[/\\][0-9a-f]{40})"
    rf"|attachments[/\\].+|(?:(?:~?/|[A-Z]:\\).+|[^\s:]+|Audio Message)\.(?i:{_EXTENSIONS})"
    r"|(?:\w+ )?Sticker from .{1,80}: .*|Attachment missing!) *$(?:\nTranscription: .*)?\n?"
)
_UNSENT = re.compile(
    r"(?m)^(?:.{1,80} unsent this message part(?: .{1,80} after sending)?!"
    r"|(?:You|They) deleted a message\.) *$\n?"
)
_NOT_WORDS = {
    DELETED: r"This message was deleted from the conversation!(?s:.*)",
    CALLS: r"SharePlay Message\nEnded|FaceTime\nCall Ended",
    NOTICES: r"(?:Started|Stopped) sharing location!|Unable to format .{0,40}message: (?s:.*)",
    POLLS: r"- .* \(\d+\)(?:\n(?:- .* \(\d+\)|  - .*))+",
    MEDIA: r"(?:Apple\s(?:Pay|Cash) transaction|Check\xa0In|Find My|Photo album|Fitness message): (?s:.*)"
    r"|(?:GamePigeon|Digital Touch|com\.[\w.:-]+) [Mm]essage:(?s:.*)"
    r"|Handwritten messages are not yet supported!",
}
_WHOLE = re.compile("|".join(f"({pattern})" for pattern in _NOT_WORDS.values()))
_APP = r"(?!(?:A|An|The|This|That|My|Your|His|Her|Our|Their) )[A-Z]\w*"
# People too write `Original message:` above a text, so a card needs its link, or a name like a brand's.
_CARD = re.compile(
    rf"{_APP} message:\n(?:.+\n)?https?://\S+"
    rf"|(?=[A-Z][a-z]+ ?[A-Z]){_APP}(?: [A-Z]\w*){{0,3}} message:(?:\n.+){{0,6}}"
    rf"|.+\n(?:Expected|Was expected|Checked in) at {_STAMP}|Check\sIn: Timer \w+|Check\xa0In"
    r"|Find\sMy(?::.*)?"
    r"|(?:[* ]*\n){2,}+[* ]*"  # handwriting, drawn in stars
)
_FAULT = re.compile(
    r"(?m)^(?:Unable to format (?:announcement|attachment|message|reaction|sticker|tapback)"
    r"|(?:Attachment|Sticker) (?:missing \w+ metadata|not found|does not exist))! *$\n?"
)
_PREVIEW = re.compile(r"(?m)\A(https?://\S+)\n(?!https?://)|^(https://(?:music|apps|maps)\.apple\.com/\S+)$")
_TRANSLATED = "\nTranslated from:\n"


@dataclass(slots=True)
class _Entry:
    stamp: str
    date: dt.date
    sender: str
    body: str
    indent: int


def recognises(file: TextFile) -> bool:
    start = [line for line in file.start.split("\n", 100)[:100] if line.strip()]
    first = next((line for line in start[:10] if re.search(r"\d:\d\d", line)), "")
    return file.is_plain and bool(re.match(_STAMP, first)) and any(map(_HEAD.fullmatch, start))


def chats(files: list[TextFile]) -> list[Offer]:
    return [file.offer(partial(_read, reading=file.reading)) for file in files]


def _read(data: bytes, order: str | None, reading: int) -> Chat:
    """Its dates name their month, so `order` has nothing to decide."""
    draft, previews = Draft("iMessage"), 0
    for entry in _without_repeats(list(_entries(data, draft))):
        body, announcements = _ANNOUNCEMENT.subn("", f"\n{entry.body}\n")
        if announcements:
            draft.left_out[NOTICES] += announcements
        text, reason = _sift(body, reading)
        if reason:
            draft.left_out[reason] += 1
            continue
        if "\n" in text and (link := _PREVIEW.search(text)):
            text, previews = link[1] or link[2], previews + 1
        draft.add(entry.sender, entry.date, text)
    if previews:
        draft.notes.append(f"Links whose lines of preview were removed: {previews:,}.")
    return draft.finish()


def _entries(data: bytes, draft: Draft) -> Iterator[_Entry]:
    head: re.Match[str] | None = None
    date, body = dt.date.min, list[str]()
    for number, line in enumerate(lines(data), 1):
        found = _HEAD.fullmatch(line)
        if found and (found["indent"] or not body or body[-1].isspace()):  # any other stamp was typed
            if head:
                yield _entry(head, date, body)
            if not (day := _date(found["date"])):
                raise InputError(f"{found['date']} (line {number}) is not a date. Mend it in the file.")
            head, date, body = found, day, []
        elif head:
            body.append(line)
        elif line.strip():
            draft.left_out[NOTICES if re.match(_STAMP, line) else BEFORE_FIRST] += 1
    if head:
        yield _entry(head, date, body)


def _entry(head: re.Match[str], date: dt.date, body: list[str]) -> _Entry:
    sender, _, rest = "".join(body).lstrip("\n").partition("\n")
    return _Entry(head["stamp"], date, sender.strip(), rest, len(head["indent"]))


@lru_cache(maxsize=4096)
def _date(written: str) -> dt.date | None:
    numbers = written_date(written)
    try:
        return dt.date(*numbers) if numbers else None
    except ValueError:
        return None


def _without_repeats(entries: list[_Entry]) -> list[_Entry]:
    """A reply is written twice: indented under what it answers, and again in its own place.

    What follows the indented copy is the answered Message's, but for paragraphs of the reply itself,
    which early versions do not indent. A reply with no second copy is kept.
    """
    replies = {(entry.stamp, entry.sender) for entry in entries if entry.indent}
    repeats = {
        (entry.stamp, entry.sender): set(entry.body.split("\n"))
        for entry in (entries if replies else ())
        if not entry.indent and (entry.stamp, entry.sender) in replies
    }
    kept: list[_Entry] = []
    answered = None
    for entry in entries:
        if not entry.indent or answered is None:
            kept.append(answered := entry)
            continue
        own, *rest = _AFTER_A_REPLY.split(entry.body)
        repeat = repeats.get((entry.stamp, entry.sender))
        if repeat is None:
            entry.body = re.sub(r"(?m)^ {4}", "", own)
            kept.append(entry)
        for paragraph in rest:
            if paragraph.partition("\n")[0] not in (repeat or ()):
                answered.body = f"{answered.body.rstrip()}\n\n{paragraph}"
    return kept


def _sift(body: str, reading: int) -> tuple[str, str | None]:
    """The person's words; or, if there are none, why. Of an edited Message, the last version counts."""
    if "M " in body and (first := _FIRST_VERSION.search(body)):
        *_, last = first, *_NEXT_VERSION.finditer(body, first.end())
        if last is not first or not body[: first.start()].strip():
            body = body[: first.start()] + body[last.end() :]
    text, faults = _FAULT.subn("", body) if reading >= 3 else (body, 0)
    text = _REMARKS.sub("", text)
    if _TRANSLATED in text:
        text = text.partition(_TRANSLATED)[2]
    if whole := _WHOLE.fullmatch(text.strip()):
        return "", list(_NOT_WORDS)[(whole.lastindex or 1) - 1]
    text, attachments = _ATTACHMENT.subn("", text)
    text, unsent = _UNSENT.subn("", text) if " unsent " in text or " deleted " in text else (text, 0)
    if not (text := text.strip()):
        return "", MEDIA if attachments else DELETED if unsent else NOTICES if faults else None
    if reading >= 3 and _CARD.fullmatch("\n".join(map(str.rstrip, text.split("\n")))):
        return "", MEDIA
    return text, LIKES if is_tapback(text, reading) else None
