"""From a path, through the list of readers, to the one chat that the user means."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from receipts_exp.conversation.chats import (
    delimited,
    discord,
    imazing,
    imessage,
    json_records,
    line,
    messenger,
    signal,
    sms,
    telegram,
    whatsapp,
)
from receipts_exp.conversation.chats.advice import READABLE, KnownFormat, known_format, refusal
from receipts_exp.conversation.chats.chat import READING, Chat, NotAChat, Offer
from receipts_exp.conversation.chats.containers import Contents, open_export
from receipts_exp.conversation.chats.dates import check_order
from receipts_exp.conversation.chats.decoding import check_encoding
from receipts_exp.conversation.chats.messenger import PART_NAME
from receipts_exp.conversation.chats.names import clean_name, distinct, listed, matching
from receipts_exp.conversation.chats.text_file import TextFile
from receipts_exp.errors import InputError

_SETTING = "conversation.chat (for `receipts read`, --chat)"


class Reader(Protocol):
    """A module with these two functions."""

    def recognises(self, file: TextFile) -> bool:
        """Whether the file is in this reader's format."""

    def chats(self, files: list[TextFile]) -> list[Offer]:
        """The chats in all the files of one export that it recognised."""


# A file goes to the first reader that recognises it. WhatsApp's stamps vary most, so it is the last app.
_APPS: tuple[Reader, ...] = (sms, telegram, messenger, discord, signal, imessage, line, imazing, whatsapp)
_TABLES: tuple[Reader, ...] = (json_records, delimited)


def find_chats(
    contents: Contents, encoding: str | None = None, reading: int = READING
) -> tuple[list[Offer], list[str]]:
    """At least one chat, and notes on the files. Beside an app's export, a table is an attachment."""
    recognised: dict[Reader, list[TextFile]] = {reader: [] for reader in (*_APPS, *_TABLES)}
    refusals: list[NotAChat] = []

    def pass_over(file: TextFile, error: InputError) -> None:
        """A folder or a zip may hold anything, but no part of a chat may go missing."""
        if not contents.packed:
            raise error
        if not isinstance(error, NotAChat) or messenger.PART_NAME.fullmatch(file.name.name):
            raise InputError(f"{file.name}: {error}") from error
        refusals.append(error)

    for file in (TextFile(each, encoding, reading) for each in contents.files):
        try:
            recognised[_reader_of(file)].append(file)
        except InputError as error:
            pass_over(file, error)

    used = [file for reader in _APPS for file in recognised[reader]]
    offers = [offer for reader in _APPS for offer in reader.chats(recognised[reader])]
    attachments = bool(offers)
    for reader in _TABLES:
        for file in recognised[reader]:
            try:
                if not attachments or messenger.PART_NAME.fullmatch(file.name.name):
                    offers += reader.chats([file])
                    used.append(file)
            except NotAChat as error:
                pass_over(file, known_format(file) or error)
            except InputError as error:
                pass_over(file, error if file.name.suffix in (".jsonl", ".ndjson") else NotAChat(str(error)))
    if not offers:
        raise _likeliest(refusals)
    notes = list(dict.fromkeys(note for file in used for note in file.notes))
    if unread := len(contents.files) - sum(not file.passed_over for file in used):
        notes.append(f"Other text files beside the chat, not read: {unread:,}.")
    return offers, notes


def is_table(path: Path) -> bool:
    """Whether a file that some reader recognises is only a table with a chat's columns, and from no app."""
    with open_export(path) as contents:
        return all(_reader_of(TextFile(file, None, READING)) in _TABLES for file in contents.files)


def _reader_of(file: TextFile) -> Reader:
    for reader in (*_APPS, *_TABLES):
        if reader.recognises(file):
            return reader
    raise refusal(file)


def _likeliest(refusals: list[NotAChat]) -> InputError:
    """The refusal of the file that the user most likely meant."""
    known = [error for error in refusals if isinstance(error, KnownFormat)]
    if known or len(refusals) == 1:
        return (known or refusals)[0]
    return InputError(f"It holds no Messages in a recognised format. Give {READABLE}.")


def read_chat(
    path: Path,
    date_order: str | None = None,
    chat: str | None = None,
    encoding: str | None = None,
    reading: int = READING,
) -> Chat:
    """The chat in a file, a folder or a zip, with at least one Message.

    `date_order` (`dmy`, `mdy` or `ymd`) is needed only where the dates leave it open, and `chat`, a
    name, only where several chats have Messages. `encoding` overrules the one found from the file.
    `reading` is the version of the rules. Whatever cannot be read raises `InputError`.
    """
    order, encoding = check_order(date_order), check_encoding(encoding)
    try:
        path = _expanded(path)
        with open_export(path) as contents:
            offers, notes = find_chats(contents, encoding, reading)
            titles = distinct(clean_name(offer.title) or "Untitled" for offer in offers)
            named = dict(zip(titles, offers, strict=True))
            found = _only(named, order) if chat is None else _chosen(named, chat).read(order)
            if not contents.packed:
                notes += _unread_parts(path)
        if not found.messages:
            left_out = ", ".join(f"{reason}: {count:,}" for reason, count in found.left_out.items())
            raise InputError(
                f"It has no Messages ({left_out or 'it is empty'}). Export a chat that has text."
            )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return replace(found, notes=tuple(dict.fromkeys((*notes, *found.notes))))


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:  # a file called `~notes.txt` names no user
        return path


def _only(offers: dict[str, Offer], order: str | None) -> Chat:
    """The one chat that has Messages, or any chat if none has."""
    outcomes: dict[str, Chat | InputError] = {}
    for title, offer in offers.items():
        try:
            outcomes[title] = offer.read(order)
        except InputError as error:
            outcomes[title] = error
    sizes = {title: len(each.messages) if isinstance(each, Chat) else 1 for title, each in outcomes.items()}
    full = [title for title, size in Counter(sizes).most_common() if size]
    if len(full) > 1:
        raise InputError(f"It holds {len(full):,} chats. Set {_SETTING} to one of: {listed(full)}.")
    outcome = outcomes[full[0] if full else next(iter(outcomes))]
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _chosen(offers: dict[str, Offer], typed: str) -> Offer:
    part = clean_name(typed).casefold()
    titles = (
        matching(typed, offers)
        or [title for title, offer in offers.items() if offer.number and matching(typed, [offer.number])]
        or [title for title in offers if part in title.casefold()]
    )
    if len(titles) != 1:
        fault = "Several of its chats are" if titles else "None of its chats is"
        raise InputError(f"{fault} called {typed}. Set {_SETTING} to one of: {listed(titles or offers)}.")
    return offers[titles[0]]


def _unread_parts(path: Path) -> list[str]:
    if not PART_NAME.fullmatch(path.name):
        return []
    others = sum(bool(PART_NAME.fullmatch(other.name)) for other in path.parent.glob("*")) - 1
    return [f"Parts beside this file, not read: {others:,}. Give their folder to read all."] if others else []
