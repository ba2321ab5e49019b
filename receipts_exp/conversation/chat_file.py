"""A Conversation from the file that a chat app exports."""

import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from pydantic import field_validator

from receipts_exp.conversation.chats import Chat, read_chat
from receipts_exp.conversation.chats.dates import check_order
from receipts_exp.conversation.chats.names import listed, matching, visible
from receipts_exp.conversation.messages import Conversation, Message, Source, fill_roles
from receipts_exp.conversation.redaction import EMAIL, PHONE, count_redactions, redact, redact_names
from receipts_exp.errors import InputError


class ChatFile(Source):
    """A chat export: a file, a folder or a zip. `giver` and `recipient` are named as in the export."""

    path: str | None
    date_order: str | None
    chat: str | None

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

    @property
    def title(self) -> str:
        path = Path(self.path or "")
        # Apps give every export these names, so only the folder says whose chat it is.
        parts = (
            path.parts[-2:] if path.name in ("_chat.txt", "result.json", "message_1.json") else [path.name]
        )
        return redact(visible(os.fsencode("/".join(parts)).decode(errors="replace"))) or "file"

    def load(self, data_dir: Path) -> tuple[Conversation, str, str]:
        if not self.path:
            raise InputError("conversation.path is not set. Add conversation.path=FILE, your chat's export.")
        chat = read_chat(Path(self.path), self.date_order, self.chat)
        senders = chat.senders
        pair = self._pair(senders)
        names = redact_names(senders)
        messages, redactions = _redacted(chat, {sender: names[sender] for sender in pair})
        left_out = chat.left_out | {"Messages of other Senders": len(chat.messages) - len(messages)}
        redacted = {
            "email addresses": redactions[EMAIL],
            "phone numbers": redactions[PHONE],
            "Sender names": sum(names[sender] != sender for sender in pair),
        }
        notes = (*map(redact, chat.notes), *_tally("Left out", left_out), *_tally("Redacted", redacted))
        return Conversation(messages, notes=notes), names[pair[0]], names[pair[1]]

    def _pair(self, senders: dict[str, int]) -> tuple[str, str]:
        """The Giver and the Recipient as the export names them."""
        if len(senders) < 2:
            raise InputError(
                f"Only {listed(senders)} writes in {self.path}. A Conversation needs two Senders."
            )
        giver, recipient = (
            _sender("giver", self.giver, senders),
            _sender("recipient", self.recipient, senders),
        )
        if len(senders) > 2 and None in (giver, recipient):
            busiest_first = [name for name, _ in Counter(senders).most_common()]
            raise InputError(
                f"{self.path} is a group chat. Set conversation.giver and conversation.recipient to two of "
                f"its {len(senders):,} Senders: {listed(busiest_first)}."
            )
        return fill_roles(giver, recipient, senders)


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


def _sender(key: str, typed: str | None, senders: Collection[str]) -> str | None:
    if typed is None:
        return None
    found = matching(typed, senders)
    if len(found) != 1:
        fault = "fits several Senders" if found else "is not a Sender"
        raise InputError(f"conversation.{key}={typed} {fault}. Choose from: {listed(found or senders)}.")
    return found[0]


def _tally(heading: str, counts: dict[str, int]) -> list[str]:
    items = ", ".join(f"{what} ({count:,})" for what, count in counts.items() if count)
    return [f"{heading}: {items}."] if items else []
