"""What every source of a Conversation gives."""

import datetime as dt
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from receipts_exp.errors import InputError
from receipts_exp.settings import Settings


@dataclass(frozen=True, slots=True)
class Message:
    ordinal: int
    sender: str
    date: dt.date
    text: str
    approximate: bool = False


@dataclass(frozen=True, eq=False)
class Conversation:
    """The Messages of two Senders, oldest first, with ordinals from 0."""

    messages: tuple[Message, ...]
    letters: bool = False
    """Letters keep only whole sentences as Snippets; chats keep fragments too."""
    credit: str = ""
    """Where the text comes from. Reports repeat it."""
    notes: tuple[str, ...] = ()
    """What the user should hear before a run: what was left out, redacted or unexpected."""
    expected_snippets: int | None = None
    """For a known text, so that a changed edition is noticed."""
    reading: int = 0
    """The version of the rules that read and redacted it. It explains changed Snippets, and is no part
    of a fingerprint."""


class Source(Settings):
    """A place that a Conversation is read from: the target of a file in `conf/conversation/`."""

    giver: str | None
    recipient: str | None

    @property
    @abstractmethod
    def title(self) -> str:
        """A short name for labels and tables. It must not need the data."""

    @abstractmethod
    def load(self, data_dir: Path) -> tuple[Conversation, str, str]:
        """The Conversation, and the Giver and the Recipient as its Messages name them."""

    def traits(self) -> dict[str, object]:
        """Its other settings that tell groups apart, if they are set."""
        return {}

    def roles(self, first: str, second: str) -> tuple[str, str]:
        """The Giver and the Recipient of a Conversation of two; unless set, `first` gives."""
        for key, name in (("giver", self.giver), ("recipient", self.recipient)):
            if name not in (None, first, second):
                raise InputError(f"conversation.{key}={name} is not a Sender. Choose {first} or {second}.")
        return fill_roles(self.giver, self.recipient, (first, second))


def fill_roles(giver: str | None, recipient: str | None, senders: Iterable[str]) -> tuple[str, str]:
    """The Giver and the Recipient. Unless both are named, there must be two Senders; the first gives."""
    if giver is not None and giver == recipient:
        raise InputError("conversation.giver and conversation.recipient must be two different Senders.")
    if giver is not None and recipient is not None:
        return giver, recipient
    first, second = senders
    return (second, first) if giver == second or recipient == first else (first, second)
