"""Rows with a Sender, a date and a text, whether from CSV or from JSON, and which column holds what."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from receipts_exp.conversation.chats.chat import EMPTY, Chat, Draft, Offer
from receipts_exp.conversation.chats.timestamps import Timeline
from receipts_exp.errors import InputError

# Each role's names, best first, as `plain_name` leaves them.
_NAMES = {
    "sender": "sendername fromname authorname sender from author speaker sentby username user displayname "
    "nickname nick name person who contact senderid authorid userid role "
    "absender von autor remitente de remetente expediteur auteur mittente afzender nombre nome nom",
    "text": "text messagetext messagebody messagecontent body content contents message msg utterance "
    "nachricht inhalt mensaje texto mensagem texte contenu messaggio testo bericht tekst",
    "date": "date messagedate datesent sentdate datetime dateandtime datum fecha data timestamp timestampms "
    "sentat createdat created sent senttime messagetime ts unixtime epoch when time day "
    "zeit uhrzeit hora heure ora tijd",
    "clock": "time senttime messagetime timestamp zeit uhrzeit hora heure ora tijd",
    "chat": "chatname chatsession chat conversationname conversation chatid conversationid",
}
_RANKS = {role: {name: rank for rank, name in enumerate(names.split())} for role, names in _NAMES.items()}
_USUAL = {
    "sender": "sender, from, author or name",
    "date": "date, timestamp or time",
    "text": "text, message, body or content",
}


@dataclass(frozen=True, slots=True)
class Columns:
    """The index of each role among the names, or None."""

    sender: int | None
    text: int | None
    date: int | None
    clock: int | None
    chat: int | None

    @classmethod
    def among(cls, names: Sequence[str]) -> "Columns":
        """Match names in any case and spelling, such as `Sender Name`, `sender_name` or `Date (UTC)`."""
        plain = [plain_name(name) for name in names]
        found: dict[str, int | None] = {}
        for role, ranks in _RANKS.items():
            free = [
                index for index, name in enumerate(plain) if name in ranks and index not in found.values()
            ]
            found[role] = min(((ranks[plain[index]], index) for index in free), default=(0, None))[1]
        return cls(**found)

    @property
    def missing(self) -> list[str]:
        """The roles that a chat needs and these names lack."""
        return [role for role in _USUAL if getattr(self, role) is None]

    def cure(self, noun: str) -> str:
        """What to tell the user about the missing roles. `noun` is `column` or `key`."""
        return " ".join(f"It has no {noun} for the {role}: name one {_USUAL[role]}." for role in self.missing)


def plain_name(name: str) -> str:
    """A column's name in lower case, without spaces, accents or what stands in brackets."""
    letters = unicodedata.normalize("NFKD", name[:80].partition("(")[0]).casefold()
    return re.sub(r"[\W_]+", "", letters).removesuffix("utc")


class _Row(NamedTuple):
    number: int
    sender: str
    text: str
    date: object
    clock: object
    chat: str


class Table:
    """Collects rows. `unit` is what their numbers count, for errors: `line` or `record`."""

    def __init__(self, format: str, unit: str) -> None:
        self.format = format
        self.unit = unit
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self._left_out_by_chat: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._rows: list[_Row] = []
        self._names: dict[str, str] = {}

    def add(self, number: int, cells: Sequence[object], columns: Columns) -> None:
        """Take a row. A role that has no column is empty."""
        sender, text, date, clock, chat = (
            None if index is None else cells[index]
            for index in (columns.sender, columns.text, columns.date, columns.clock, columns.chat)
        )
        if isinstance(text, dict | list):
            raise InputError(f"The text in {self.unit} {number} is a list or an object. Make it a string.")
        if text is None or text != text or not str(text).strip():  # pandas writes an empty cell as NaN
            self.leave_out(EMPTY, cells, columns)
        else:
            self._rows.append(_Row(number, self._name(sender), str(text), date, clock, self._name(chat)))

    def leave_out(self, reason: str, cells: Sequence[object], columns: Columns) -> None:
        """Count a row that is no Message, for the chat that it belongs to."""
        chat = self._name(None if columns.chat is None else cells[columns.chat])
        self._left_out_by_chat[chat][reason] += 1

    def extend(self, other: "Table") -> None:
        """Take the rows of the next part of the same export."""
        self._rows += other._rows
        self.left_out += other.left_out
        for chat, counts in other._left_out_by_chat.items():
            self._left_out_by_chat[chat] += counts

    def offers(self, title: str, always_by_chat: bool = False) -> list[Offer]:
        """One chat; or several, if a column names chats and more than two people write."""
        chats: dict[str, list[_Row]] = {}
        if always_by_chat or len({row.sender for row in self._rows if row.sender}) > 2:
            for row in self._rows:
                chats.setdefault(row.chat, []).append(row)
        if len(chats) <= 1:
            chats = {title: self._rows}
        return [Offer(name or "Untitled", partial(self._read, rows)) for name, rows in chats.items()]

    def _name(self, value: object) -> str:
        if isinstance(value, dict):
            value = _first(value, ("name", "username", "display_name", "nickname", "id"))
        name = "" if value is None else str(value).strip()
        return self._names.setdefault(name, name)

    def _read(self, rows: list[_Row], order: str | None) -> Chat:
        draft, timeline = Draft(self.format), Timeline()
        for row in rows:
            timeline.add(row.date, f"{self.unit} {row.number}", row.clock)
        indexes, dates, draft.notes = timeline.oldest_first(order)
        draft.notes += self.notes
        for index in indexes:
            draft.add(rows[index].sender, dates[index], rows[index].text)
        chats = self._left_out_by_chat if rows is self._rows else [rows[0].chat]
        draft.left_out += sum((self._left_out_by_chat[chat] for chat in chats), self.left_out)
        return draft.finish()


def _first(person: dict[str, object], keys: Iterable[str]) -> object:
    return next(filter(None, map(person.get, keys)), None)
