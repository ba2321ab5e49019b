"""Android's SMS, MMS and RCS, in the XML of SMS Backup & Restore: one file holds every chat of a phone."""

import datetime as dt
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler

from receipts_exp.conversation.chats import containers
from receipts_exp.conversation.chats.chat import (
    DRAFTS,
    LIKES,
    MEDIA,
    OWNER,
    REPEATS,
    Chat,
    Draft,
    Offer,
    is_tapback,
)
from receipts_exp.conversation.chats.names import clean_name, distinct, phone_digits
from receipts_exp.conversation.chats.text_file import TextFile
from receipts_exp.conversation.chats.timestamps import epoch_seconds, utc_date
from receipts_exp.errors import InputError

if TYPE_CHECKING:
    from xml.sax.xmlreader import AttributesImpl, Locator
_BASE64 = r"[A-Za-z0-9+/=\r\n]"
_ATTACHMENT = re.compile(rf"( data=[\"']{_BASE64}{{64}})(?:{_BASE64}++|&#1[03];)++")
_REFERENCES = re.compile(r"(?:&#(?:\d{1,7}|x[0-9A-Fa-f]{1,6});)++")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST_ELEMENT = 2**24
_ROOT = re.compile(r"<smses[\s>]")
_RECEIVED, _SENT = "1", "2"
_FROM = "137"
"""The type of the address that an MMS came from."""
_NO_NAME = ("", "null", "(Unknown)")
_CLOCK = re.compile(r"\d+:\d\d(?::\d\d)?|\d+\.\d\d\.\d\d\D*$")
_SHORTEST_NUMBER = 7


@dataclass(slots=True)
class Element:
    line: int
    attributes: dict[str, str]
    parts: list[dict[str, str]] = field(default_factory=list)
    addresses: list[dict[str, str]] = field(default_factory=list)


class _Collector(ContentHandler):
    def __init__(self, parser: "Locator") -> None:
        super().__init__()
        self.done: list[Element] = []
        self._parser = parser
        self._open: Element | None = None

    def startElement(self, name: str, attrs: "AttributesImpl") -> None:
        if name in ("sms", "mms"):
            self._open = Element(self._parser.getLineNumber() or 0, dict(attrs.items()))
        elif self._open and name in ("part", "addr"):
            (self._open.parts if name == "part" else self._open.addresses).append(dict(attrs.items()))

    def endElement(self, name: str) -> None:
        if self._open and name in ("sms", "mms"):
            self.done.append(self._open)
            self._open = None


def elements(chunks: Iterable[str]) -> Iterator[Element]:
    """Attachments are cut out unread, and do not count against the limit on text."""
    from defusedxml import DefusedXmlException, expatreader

    parser = expatreader.create_parser(forbid_dtd=True)
    parser.setContentHandler(collector := _Collector(parser))
    held, in_all, in_element = "", 0, 0
    try:
        for chunk in chunks:
            # An element that the chunk cuts in two is held back, so that each pattern sees whole values.
            text, bracket, rest = _ATTACHMENT.sub(r"\1", held + chunk).rpartition("<")
            held = bracket + rest
            parser.feed(_well_formed(text if in_all else text.lstrip("\ufeff \n\r\t")))
            in_all += len(text)
            in_element = 0 if collector.done else in_element + len(text)
            containers.check_size(in_all)
            if in_element + len(held) > _LONGEST_ELEMENT:
                raise InputError("Its XML has an element too long to be a Message. Make the backup again.")
            yield from collector.done
            collector.done.clear()
        parser.feed(_well_formed(held))
        parser.close()
        yield from collector.done
    except DefusedXmlException as error:
        raise InputError(
            "Its XML has a DOCTYPE, whose entities are never expanded. No backup has one: remove it, "
            "or make the backup again."
        ) from error
    except SAXParseException as error:
        raise InputError(
            f"Its XML is damaged or incomplete at line {error.getLineNumber():,} ({error.getMessage()}). "
            "Mend that line, or make the backup again."
        ) from error


def _well_formed(text: str) -> str:
    """The app writes control characters, and an emoji as its two UTF-16 halves. XML allows neither."""
    return _REFERENCES.sub(lambda found: _joined(found[0]), _FORBIDDEN.sub("", text))


@lru_cache(maxsize=1024)
def _joined(references: str) -> str:
    codes = (int(code[1:], 16) if code[0] == "x" else int(code) for code in references[2:-1].split(";&#"))
    halves = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(f"&#{ord(character)};" for character in _FORBIDDEN.sub("", text))


class _Record(NamedTuple):
    seconds: float
    sender: str | None
    """An address, or None for the phone's owner."""
    text: str
    reason: str | None
    """Why it is no Message."""
    local_date: dt.date | None
    file: int
    line: int


def recognises(file: TextFile) -> bool:
    return file.start.lstrip().startswith("<") and bool(_ROOT.search(file.start))


def chats(files: list[TextFile]) -> list[Offer]:
    """One chat for each set of people, from all the backups together."""
    backup = _Backup()
    for index, file in enumerate(files):
        try:
            for element in elements(file.stream()):
                backup.add(element, index, file.reading)
        except InputError as error:
            raise InputError(f"{file.name}: {error}" if len(files) > 1 else str(error)) from error
    if files and not backup.records:
        return [Offer(files[0].title, partial(_read, [], {}))]
    return list(backup.offers())


class _Backup:
    def __init__(self) -> None:
        self.records: dict[str, list[_Record]] = {}
        """By their `address`, as written. That of a group has `~` between its people."""
        self._contacts: dict[str, str] = {}
        self._own: set[str] = set()

    def add(self, element: Element, file: int, reading: int) -> None:
        fields = element.attributes
        address, box = fields.get("address", ""), fields.get("msg_box") or fields.get("type")
        origin = next(
            (each.get("address", "") for each in element.addresses if each.get("type") == _FROM), ""
        )
        if box == _SENT:
            self._own.add(origin)
        sender = origin if "~" in address or not address else address
        if "~" not in address and fields.get("contact_name", "") not in _NO_NAME:
            self._contacts[address or sender] = fields["contact_name"]
        text, reason = _text(element, box, reading)
        seconds = _seconds(fields.get("date", ""))
        local_date = _local_date(int(seconds // 86_400), _CLOCK.sub("", fields.get("readable_date", "")[:80]))
        who = None if box == _SENT else sys.intern(sender)
        record = _Record(seconds, who, text, reason, local_date, file, element.line)
        self.records.setdefault(address or sender, []).append(record)

    def offers(self) -> Iterator[Offer]:
        addresses = {each for address in self.records for each in (address, *address.split("~"))}
        addresses |= {record.sender or "" for records in self.records.values() for record in records}
        people = _people(addresses | self._own)
        own = {people[address] for address in self._own}
        called = {people[address]: name for address, name in self._contacts.items()}
        by_people: dict[tuple[str, ...], list[_Record]] = {}
        for address, records in self.records.items():
            named = {people[each] for each in address.split("~")}
            by_people.setdefault(tuple(sorted(named - own or named)), []).extend(records)
        for members, records in by_people.items():
            writers = {record.sender for record in records if record.sender is not None}
            everyone = list(dict.fromkeys([*members, *sorted(people[each] for each in writers)]))
            labels = distinct(
                [OWNER, *(clean_name(called.get(each, each)) or "Unknown" for each in everyone)]
            )
            name = dict(zip(everyone, labels[1:], strict=True))
            senders = {address: name[people[address]] for address in writers}
            number = members[0] if len(members) == 1 else ""
            yield Offer(", ".join(name[each] for each in members), partial(_read, records, senders), number)


def _people(addresses: Iterable[str]) -> dict[str, str]:
    """The fullest form of each address. A phone writes one number with and without its country code."""
    fullest: dict[str, str] = {}
    by_ending: dict[str, dict[str, str]] = {}
    for address in sorted(addresses, key=lambda each: (-len(phone_digits(each) or ""), each)):
        if not (digits := phone_digits(address)):
            fullest[address] = address
            continue
        longer = by_ending.setdefault(digits[-_SHORTEST_NUMBER:], {})
        fits = [whole for number, whole in longer.items() if number.endswith(digits)]
        fullest[address] = fits[0] if len(fits) == 1 else longer.setdefault(digits, address)
    return fullest


def _text(element: Element, box: str | None, reading: int) -> tuple[str, str | None]:
    """The person's words; or, if there are none, why."""
    if box not in (_RECEIVED, _SENT):
        return "", DRAFTS
    text = element.attributes.get("body", "")
    if element.parts:
        texts = [
            part.get("text", "") for part in element.parts if part.get("ct", "").startswith("text/plain")
        ]
        text = "\n".join(each for each in texts if each != "null")
        if not text.strip():
            return "", MEDIA
    return ("", LIKES) if is_tapback(text, reading) else (text, None)


def _seconds(date: str) -> float:
    """0 for a date that cannot be read, which matters only if its chat is the one wanted."""
    return (epoch_seconds(float(date)) if date.isdecimal() else None) or 0


@lru_cache(maxsize=4096)
def _local_date(utc_days: int, written: str) -> dt.date | None:
    """The day on the phone: the one next to the UTC day whose numbers are those written, in any language."""
    numbers = sorted(map(int, re.findall(r"\d+", written)))
    for date in map(utc_date, (utc_days, utc_days - 1, utc_days + 1)):
        year, month, day = date.year, date.month, date.day
        if numbers in map(sorted, ([day, year], [day, month, year], [day, month, year % 100])):
            return date
    return None


def _read(records: list[_Record], senders: Mapping[str, str], order: str | None) -> Chat:
    """Timestamps are numbers here, so `order` has nothing to decide."""
    draft, in_utc = Draft("Android SMS"), 0
    several_files = len({record.file for record in records}) > 1
    first_file: dict[tuple[float, str, str], int] = {}
    for record in sorted(records, key=attrgetter("seconds")):
        sender = OWNER if record.sender is None else senders[record.sender]
        said = record.seconds, sender, record.text
        if several_files and first_file.setdefault(said, record.file) != record.file:
            draft.left_out[REPEATS] += 1
        elif record.reason:
            draft.left_out[record.reason] += 1
        elif not record.seconds:
            raise InputError(f"The Message at line {record.line:,} has no readable date. Mend or remove it.")
        else:
            in_utc += record.local_date is None
            draft.add(sender, record.local_date or utc_date(int(record.seconds // 86_400)), record.text)
    if in_utc:
        draft.notes.append(f"Messages with no readable local date, which have the one in UTC: {in_utc:,}.")
    return draft.finish()
