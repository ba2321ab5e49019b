"""Which reader a file is for, by its content, and which chats a set of files holds."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from receipts_exp.conversation.chats import (
    delimited,
    json_records,
    json_values,
    messenger,
    telegram,
    whatsapp,
)
from receipts_exp.conversation.chats.chat import Chat, NotAChat, Offer
from receipts_exp.conversation.chats.containers import Contents, File
from receipts_exp.conversation.chats.decoding import preview, to_utf8
from receipts_exp.errors import InputError

_PREVIEW_BYTES = 2**16
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"])')
_WRAPPED_JSON = re.compile(r'\s*(?://|/\*|#|```)[^\n]*\n\s*[\[{]\s*["{]')
_APP_JSON = re.compile(r'"(?:participants|sender_name|from_id|personal_information|date_unixtime)"\s*:')
_MARKUP = re.compile(r"\s*<(?:!doctype|html|head|body|div|meta|\?xml|!--)", re.IGNORECASE)
_MOST_ATTACHED_CHATS = 20
_READABLE = (
    "a WhatsApp, Telegram, Messenger or Instagram export, or CSV or JSON Lines with sender, date and text"
)


class _Markup(NotAChat):
    """Apps offer HTML beside JSON, and many users pick it."""


@dataclass
class _Finds:
    whatsapp_files: list[File] = field(default_factory=list)
    messenger_parts: dict[PurePosixPath, dict[str, Any]] = field(default_factory=dict)
    telegram_chats: list[Offer] = field(default_factory=list)
    tables: list[Offer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_chats(contents: Contents) -> tuple[list[Offer], list[str]]:
    """At least one chat, and notes on the files. Beside an app's export, a table is an attachment."""
    finds, others = _Finds(), []
    for file in contents.files:
        try:
            _examine(file, finds, contents.packed)
        except InputError as error:
            if not contents.packed:
                raise
            if not isinstance(error, NotAChat) or messenger.PART_NAME.fullmatch(file.name.name):
                raise InputError(f"{file.name}: {error}") from error
            others.append(error)
    exports = _without_attachments(finds.whatsapp_files)
    offers = [Offer(_title(file), partial(_read_whatsapp, file)) for file in exports]
    offers += finds.telegram_chats + messenger.offers(finds.messenger_parts)
    if not offers and not finds.tables:
        markup = [error for error in others if isinstance(error, _Markup)]
        if markup or len(others) == 1:
            raise (markup or others)[0]
        raise InputError(f"It holds no Messages in a recognised format. Give {_READABLE}.")
    unread = len(others) + len(finds.whatsapp_files) - len(exports) + (len(finds.tables) if offers else 0)
    if unread:
        finds.notes.append(f"Other text files beside the chat, not read: {unread:,}.")
    return offers or finds.tables, list(dict.fromkeys(finds.notes))


def _examine(file: File, finds: _Finds, packed: bool) -> None:
    start = preview(file.read(_PREVIEW_BYTES))
    if not start.strip() and file.size <= _PREVIEW_BYTES:
        raise NotAChat("The file is empty. Export the chat again.")
    if _MARKUP.match(start):
        raise _Markup(
            "It is HTML or XML, which is not read. Export the chat again, choosing JSON as the format."
        )
    if _WRAPPED_JSON.match(start):
        raise NotAChat("Its JSON has a comment or a code fence around it. Remove those lines.")
    if _JSON.match(start):
        try:
            _examine_json(file, finds)
        except InputError as error:
            if packed and not _APP_JSON.search(start) and file.name.suffix not in (".jsonl", ".ndjson"):
                raise NotAChat(str(error)) from error
            raise
        return
    header, stamp_line = delimited.find_header(start), whatsapp.first_stamp_line(start)
    if header and not header.columns.missing and not (stamp_line and stamp_line <= header.line):
        try:
            finds.tables += delimited.offers(_text(file, finds), header, _title(file))
        except InputError as error:
            raise NotAChat(str(error)) from error
    elif stamp_line:
        finds.whatsapp_files.append(file)
    elif header:
        raise NotAChat(header.columns.cure("column"))
    else:
        raise NotAChat(f"It is not a chat in a recognised format. Give {_READABLE}.")


def _examine_json(file: File, finds: _Finds) -> None:
    data = _text(file, finds)
    if json_records.is_json_lines(data):
        finds.tables += json_records.from_lines(data, _title(file))
        return
    document = json_values.parse(data)
    if messenger.is_part(document):
        finds.messenger_parts[file.name] = document
    elif chats := telegram.offers(document):
        finds.telegram_chats += chats
    else:
        finds.tables += json_records.from_document(document, _title(file))


def _text(file: File, finds: _Finds) -> bytes:
    data, notes = to_utf8(file.read())
    finds.notes += notes
    return data


def _read_whatsapp(file: File, order: str | None) -> Chat:
    data, notes = to_utf8(file.read())
    chat = whatsapp.read(data, order)
    return replace(chat, notes=(*notes, *chat.notes))


def _title(file: File) -> str:
    """iOS calls every export `_chat.txt`, and puts the name on its folder."""
    return (file.name.stem == "_chat" and file.name.parent.name) or file.name.stem


def _without_attachments(exports: list[File]) -> list[File]:
    """An export that another one beside it mentions by name was sent in that chat."""
    if not 1 < len(exports) <= _MOST_ATTACHED_CHATS:
        return exports
    attached = set()
    for export in exports:
        data = export.read()
        beside = (file for file in exports if file is not export and file.name.parent == export.name.parent)
        attached |= {file.name for file in beside if file.name.name.encode(errors="replace") in data}
    return [file for file in exports if file.name not in attached] or exports
