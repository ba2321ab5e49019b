"""What a reader gives, and the rules that hold for every format."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

from receipts_exp.conversation.chats.names import DIRECTION_MARKS, clean_name
from receipts_exp.conversation.messages import Message
from receipts_exp.errors import InputError

READING = 3
"""The version of the rules. Raise it when a change to a reader or to redaction changes a chat's Messages.

A run keeps the version that it began with, so a new rule applies only from its own version on. Add the
version before it to `task.earlier_defaults`.
"""
OLDEST_READING = 2
"""The oldest version that the readers can still follow."""

NOTICES = "notices"
MEDIA = "media without a caption"
DELETED = "deleted Messages"
CALLS = "calls"
LIKES = "likes and reactions"
POLLS = "polls"
EMPTY = "empty texts"
NO_SENDER = "texts without a Sender"
DRAFTS = "drafts and unsent Messages"
REPEATS = "repeats of Messages in another file"
BEFORE_FIRST = "lines before the first Message"
OWNER = "Me"
"""The Sender of what the phone's owner wrote, where the export gives no name."""
_BLANK = re.compile(rf"[\s{DIRECTION_MARKS}\u200b\ufeff\ufffc\0]*")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_TARGET = r"(?:[“\"].*[”\"]|an? (?:image|movie|photo|video|attachment|audio message|contact|sticker))"
_TAPBACK = re.compile(
    rf"(?:(?:Loved|Liked|Disliked|Laughed at|Emphasi[sz]ed|Questioned) "
    rf"|Removed (?:an? (?:heart|like|dislike|laugh|exclamation|question mark)|[^\w\s]{{1,12}}) from "
    rf"|Reacted (?:with a sticker|[^\w\s]{{1,12}}) to "
    rf"|\u200a[^\w\s]{{1,14}} to ){_TARGET}\u200a?",
    re.DOTALL,
)
_MARKED_EMOJI = re.compile(r"([\u200b\u200c])[^\w\s\u200b\u200c]{1,14}\1")


class NotAChat(InputError):
    """A file is of some other kind. In a folder or a zip, such a file is passed over."""


@dataclass(frozen=True)
class Chat:
    """One chat of an export, with all its Senders and nothing redacted."""

    format: str
    messages: tuple[Message, ...]
    """Oldest first, with ordinals from 0."""
    left_out: dict[str, int]
    """How many records gave no Message, by reason."""
    notes: tuple[str, ...]
    """How the file was understood, where the user may want to check it."""

    @property
    def senders(self) -> dict[str, int]:
        """Each Sender's count of Messages, in the order in which they first wrote."""
        return dict(Counter(message.sender for message in self.messages))


@dataclass(frozen=True)
class Offer:
    """A chat that an export holds. It is read, under a date order or none, only when it is wanted."""

    title: str
    read: Callable[[str | None], Chat]
    number: str = ""
    """The other person's phone number, by which the chat can be chosen too."""


class Draft:
    """Collects a reader's Messages, and counts whatever it leaves out."""

    def __init__(self, format: str) -> None:
        self.format = format
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self._rows: list[tuple[dt.date, str, str]] = []
        self._names: dict[str, str] = {}

    def add(self, sender: str, date: dt.date, text: str) -> None:
        """Keep a Message, with `\\n` line ends and no white space around it, unless it is empty."""
        if sender not in self._names:
            self._names[sender] = clean_name(sender)
        if _BLANK.fullmatch(text):
            self.left_out[EMPTY] += 1
        elif not self._names[sender]:
            self.left_out[NO_SENDER] += 1
        else:
            text = text.strip().replace("\r\n", "\n").replace("\r", "\n")
            if not text.isascii():
                text = _HALF_A_CHARACTER.sub("\ufffd", text)  # a cut emoji, which no file can store
            self._rows.append((date, self._names[sender], text))

    def finish(self) -> Chat:
        """The Chat, sorted by date. Messages of one day stay in the order in which they were added."""
        if steps_back := sum(later[0] < earlier[0] for earlier, later in pairwise(self._rows)):
            self._rows.sort(key=itemgetter(0))
            self.notes.append(f"The Messages were sorted by date (steps back in the file: {steps_back:,}).")
        messages = tuple(Message(n, sender, date, text) for n, (date, sender, text) in enumerate(self._rows))
        return Chat(self.format, messages, dict(self.left_out.most_common()), tuple(self.notes))


def forwarded_note(count: int) -> list[str]:
    return [f"Forwarded Messages, kept under the name of who forwarded them: {count:,}."] if count else []


def is_tapback(text: str, reading: int) -> bool:
    """Whether the whole text is a reaction, or its removal. Apple's are known in English.

    Google's have, in any language, hair spaces round the quotation and zero-width marks round the emoji.
    """
    from_google = reading >= 3 and text.count("\u200a") >= 2 and _MARKED_EMOJI.search(text)
    return bool(from_google or _TAPBACK.fullmatch(text))
