"""A Conversation from the file that a chat app exports."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import Field, field_validator

from receipts_exp.conversation import guard, skipping
from receipts_exp.conversation.chats import Chat, read_chat
from receipts_exp.conversation.chats.chat import OLDEST_READING, OWNER, READING
from receipts_exp.conversation.chats.dates import check_order
from receipts_exp.conversation.chats.decoding import check_encoding
from receipts_exp.conversation.chats.names import clean_name, listed, matching, visible
from receipts_exp.conversation.messages import Conversation, Message, Source, fill_roles
from receipts_exp.conversation.redaction import EMAIL, PHONE, count_redactions, redact, redact_names
from receipts_exp.errors import InputError
from receipts_exp.events import warn
from receipts_exp.fingerprint import digest

_USUAL_FILE_NAMES = ("_chat.txt", "result.json", "message_1.json", "chat.md")
_NAMES_FORM = "must be like 'Me=Ada; +12025550147=Ben', with a semicolon between Senders"
_NO_REAL_NAME = re.compile(rf"{OWNER}|You|Person \d+")


class ChatFile(Source):
    """A chat export: a file, a folder or a zip. `giver` and `recipient` are named as in the export."""

    path: str | None
    date_order: str | None
    chat: str | None
    encoding: str | None = None
    names: str | None = None
    """What Poems call the Senders, as `Me=Ada; +12025550147=Ben`."""
    skip: tuple[str, ...] = ()
    """Patterns of Messages to leave out."""
    reading: int = Field(OLDEST_READING, ge=OLDEST_READING, le=READING)
    """The version of the rules. A config without this key was written for the oldest."""

    @field_validator("path", mode="before")
    @classmethod
    def _path_as_text(cls, path: object) -> object:
        return os.fspath(path) if isinstance(path, os.PathLike) else path

    @field_validator("date_order")
    @classmethod
    def _known_order(cls, order: str | None) -> str | None:
        try:
            return check_order(order)
        except InputError:
            raise ValueError("must be dmy, mdy or ymd") from None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            return check_encoding(encoding)
        except InputError:
            raise ValueError("must be a text encoding, such as utf-8 or cp1250") from None

    @field_validator("names", mode="before")
    @classmethod
    def _names_in_pairs(cls, names: object) -> object:
        if names is not None:
            _pairs(names)
        return names

    @field_validator("reading", mode="before")
    @classmethod
    def _newest_if_null(cls, reading: object) -> object:
        return READING if reading is None else reading

    @field_validator("skip", mode="before")
    @classmethod
    def _skip_as_a_list(cls, skip: object) -> object:
        return skipping.patterns_in(skip)

    def traits(self) -> dict[str, object]:
        """A hash, since labels are exported even where no text is."""
        return {"skip": digest(repr(sorted(set(map(redact, self.skip)))))[:6]} if self.skip else {}

    @property
    def title(self) -> str:
        path = Path(self.path or "")
        # Apps give every export these names, so only the folder says whose chat it is.
        parts = path.parts[-2:] if path.name in _USUAL_FILE_NAMES else [path.name]
        return redact(visible(os.fsencode("/".join(parts)).decode(errors="replace"))) or "file"

    def load(self, data_dir: Path) -> tuple[Conversation, str, str]:
        if not self.path:
            raise InputError("conversation.path is not set. Add conversation.path=FILE, your chat's export.")
        chat = read_chat(Path(self.path), self.date_order, self.chat, self.encoding, self.reading)
        chat = skipping.without(chat, self.skip)
        hidden = redact_names(chat.senders)
        given = {_sender("names", typed, hidden): name for typed, name in _pairs(self.names or "")}
        names = hidden | given
        pair = self._pair(chat.senders, names)
        kept = {sender: name for sender, name in names.items() if name in pair}
        messages, redactions = _redacted(chat, kept)
        left_out = chat.left_out | {"Messages of other Senders": len(chat.messages) - len(messages)}
        redacted = {
            "email addresses": redactions[EMAIL],
            "phone numbers": redactions[PHONE],
            "Sender names": sum(name != sender for sender, name in kept.items() if sender not in given),
        }
        signs = guard.signs(chat, self.skip)
        # These are no notes, since notes are stored. An earlier reading is also tried just to find its runs.
        for sign in signs:
            if sign.quoted and self.reading == READING:
                warn(f"Unusually many Messages have “{sign.quoted}”. {sign.cure}".strip())
        notes = (
            *map(redact, chat.notes),
            *(sign.note for sign in signs),
            *_naming_advice([name for name in pair if name not in given.values()]),
            *_tally("Left out", left_out),
            *_tally("Redacted", redacted),
        )
        return Conversation(messages, notes=notes, reading=self.reading), *pair

    def _pair(self, counts: dict[str, int], names: Mapping[str, str]) -> tuple[str, str]:
        """The Giver and the Recipient as Poems name them. Senders who were given one name are one."""
        people = list(dict.fromkeys(names[sender] for sender in counts))
        if len(people) < 2:
            alone = listed(counts if len(counts) == 1 else people)
            raise InputError(f"Only {alone} writes in {self.path}. A Conversation needs two Senders.")
        giver, recipient = (
            None if typed is None else names[_sender(key, typed, names)]
            for key, typed in (("giver", self.giver), ("recipient", self.recipient))
        )
        if len(people) > 2 and None in (giver, recipient):
            busiest_first = [name for name, _ in Counter(counts).most_common()]
            raise InputError(
                f"{self.path} is a group chat. Set conversation.giver and conversation.recipient to two of "
                f"its {len(counts):,} Senders: {listed(busiest_first)}. If two of these are one person, "
                "give them one name in conversation.names."
            )
        return fill_roles(giver, recipient, people)


def redacted_messages(chat: Chat) -> tuple[Message, ...]:
    """The Messages of all Senders, with names and texts redacted as they are for a run."""
    return _redacted(chat, redact_names(chat.senders))[0]


def _redacted(chat: Chat, names: dict[str, str]) -> tuple[tuple[Message, ...], Counter[str]]:
    """The Messages of the Senders in `names`, renamed and renumbered, and each placeholder's count."""
    messages: list[Message] = []
    redactions: Counter[str] = Counter()
    for message in chat.messages:
        if (name := names.get(message.sender)) is None:
            continue
        text = redact(message.text)
        if text != message.text:
            redactions += count_redactions(message.text, text)
        unchanged = (len(messages), name, text) == (message.ordinal, message.sender, message.text)
        messages.append(message if unchanged else Message(len(messages), name, message.date, text))
    return tuple(messages), redactions


def _sender(key: str, typed: str, names: Mapping[str, str]) -> str:
    """The Sender meant by their name in the export or, failing that, by the one that `names` gives them."""
    by_new_name = {name: sender for sender, name in names.items()}
    found = matching(typed, names) or [by_new_name[name] for name in matching(typed, by_new_name)]
    if len(found) != 1:
        fault = "fits several Senders" if found else "is not a Sender"
        setting = f"{typed} in conversation.names" if key == "names" else f"conversation.{key}={typed}"
        raise InputError(f"{setting} {fault}. Choose from: {listed(found or names)}.")
    return found[0]


def _pairs(names: object) -> list[tuple[str, str]]:
    """Each Sender as typed in `conversation.names`, and their new name."""
    pairs = [[visible(side) for side in pair.split("=")] for pair in str(names).split(";") if pair.strip()]
    if not isinstance(names, str) or not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError(_NAMES_FORM)
    if len({clean_name(typed).casefold() for typed, _ in pairs}) < len(pairs):
        raise ValueError("must name each Sender once")
    return [(typed, name) for typed, name in pairs]


def _naming_advice(names: Collection[str]) -> list[str]:
    if not (unnamed := list(filter(_NO_REAL_NAME.fullmatch, names))):
        return []
    example = "; ".join(f"{name}=NAME" for name in unnamed)
    return [f"Poems will say {' and '.join(unnamed)}. For a real name, set conversation.names='{example}'."]


def _tally(heading: str, counts: dict[str, int]) -> list[str]:
    items = ", ".join(f"{what} ({count:,})" for what, count in counts.items() if count)
    return [f"{heading}: {items}."] if items else []
