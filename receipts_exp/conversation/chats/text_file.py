"""One file of an export as the readers see it. Each view of it is made when first needed, and once."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec

from receipts_exp.conversation.chats import decoding
from receipts_exp.conversation.chats.chat import READING, Chat, Offer
from receipts_exp.conversation.chats.containers import File
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.errors import InputError

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_DECODER = json.JSONDecoder(strict=False)
_ROUTE = ("chats", "left_chats", "list")
"""The keys that lead to lists of Messages in Telegram's export of a whole account."""
START_BYTES = 2**16
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"])')
_MARKUP = re.compile(r"\s*<(?:!doctype|html|head|body|div|meta|\?xml|!--)", re.IGNORECASE)


def is_json_lines(data: bytes) -> bool:
    """Whether the first line is an object by itself, with more after it."""
    if data.find(b"\n", 0, 2**20) < 0 and data.find(b"\r", 0, 2**20) < 0:
        return False  # spares a large file on one line from being decoded whole
    first = list(islice(filter(None, map(str.strip, lines(data))), 2))
    return (
        len(first) == 2 and first[0].startswith("{") and first[0].endswith("}") and first[1][0] not in ",]}"
    )


def parse(data: bytes) -> Any:
    """A JSON document. Its lists of Messages stay undecoded: go through them with `records`."""
    try:
        return _outline(data, "messages", depth=0)
    except (msgspec.MsgspecError, RecursionError):  # also for NaN and half an emoji, which exports hold
        return decode(data)


def records(items: object) -> Iterator[Any]:
    """The items of a list from `parse`, decoded. Anything but a list has none."""
    for item in items if isinstance(items, list) else ():
        yield decode(item) if isinstance(item, msgspec.Raw) else item


def decode(data: bytes | msgspec.Raw, first_line: int = 1) -> Any:
    """One JSON value, whole. `first_line` is where it starts in its file."""
    try:
        return _DECODER.decode(str(data, "utf-8"))
    except RecursionError:
        raise InputError("Its JSON is nested too deeply to be a chat export. Export it again.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"Its JSON is damaged or incomplete at line {first_line + error.lineno - 1:,} ({error.msg}). "
            "Mend that line, or export the chat again."
        ) from error
    except ValueError as error:
        raise InputError("Its JSON holds a number too long to read. Export the chat again.") from error


def _outline(data: bytes | msgspec.Raw, key: str, depth: int) -> Any:
    opener = bytes(memoryview(data)[:256]).lstrip()[:1]
    if opener == b"[" and key == "messages":
        return _ITEMS.decode(data)
    if depth == 0 or (key in _ROUTE and depth <= len(_ROUTE)):
        if opener == b"[":
            return [_outline(item, key, depth + 1) for item in _ITEMS.decode(data)]
        if opener == b"{":
            return {name: _outline(value, name, depth + 1) for name, value in _FIELDS.decode(data).items()}
    return decode(data)


class TextFile:
    """`encoding` is the user's choice, if any. `notes` gains what decoding has to tell.

    `reading` is the version of the rules to follow.
    A reader sets `passed_over` on a file that it recognised, but that is only an attachment or a copy.
    """

    def __init__(self, file: File, encoding: str | None, reading: int = READING) -> None:
        self.raw = file
        self.reading = reading
        self.name = file.name
        self.notes: list[str] = []
        self.passed_over = False
        self._encoding = encoding
        self.start = decoding.preview(file.read(START_BYTES), encoding)
        self.is_json = bool(_JSON.match(self.start))
        self.is_plain = not self.is_json and not _MARKUP.match(self.start)

    @property
    def title(self) -> str:
        """iOS calls every WhatsApp export `_chat.txt`, and puts the name on its folder."""
        return (self.name.stem == "_chat" and self.name.parent.name) or self.name.stem

    @cached_property
    def data(self) -> bytes:
        """The whole file, in UTF-8."""
        data, notes = decoding.to_utf8(self.raw.read(), self._encoding)
        self.notes += notes
        return data

    def stream(self) -> Iterator[str]:
        """The whole file, a chunk at a time, for one that is too large to hold."""
        encoding = self._encoding or decoding.detect(self.raw.read(START_BYTES))
        return decoding.decoded(self.raw.chunks(), encoding, self.notes, guessed=self._encoding is None)

    def document(self, own_keys: re.Pattern[str] | None = None) -> Any:
        """The parsed JSON; None for JSON Lines or any other text.

        Damaged JSON is an error. With `own_keys`, it is one only in a file that starts with such keys,
        so that an app's reader does not refuse a folder for an attachment.
        """
        if not isinstance(self._parsed, InputError):
            return self._parsed
        if own_keys is None or own_keys.search(self.start):
            raise self._parsed
        return None

    def offer(self, read: Callable[[bytes, str | None], Chat], title: str | None = None) -> Offer:
        """The file as one chat, which is decoded and given to `read` only if it is wanted."""

        def read_with_notes(order: str | None) -> Chat:
            data, notes = decoding.to_utf8(self.raw.read(), self._encoding)
            chat = read(data, order)
            return replace(chat, notes=(*notes, *chat.notes))

        return Offer(title or self.title, read_with_notes)

    @cached_property
    def _parsed(self) -> Any:
        if not self.is_json or is_json_lines(self.data):
            return None
        try:
            return parse(self.data)
        except InputError as error:
            return error
