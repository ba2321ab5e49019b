"""Conversations in a JSON list, and the reading of JSON files as editors save them."""

import json
import re
import reprlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from receipts_exp.errors import InputError
from receipts_exp.tasks.beam.sources.record import COLUMNS, Cursor, Record

_NOT_SPACE = re.compile(r"\S")
_CHUNK = 1 << 20


def json_records(path: Path) -> Iterator[Record]:
    """The conversations of a JSON list, or of JSON Lines, read one at a time."""
    cursor = Cursor(partial(_chats, path))
    for index, item in enumerate(_conversations(path)):
        where = f"{path}, item {index + 1}"
        yield Record(item["conversation_id"], item["probing_questions"], partial(cursor.chat, index), where)


def read_json(path: Path) -> object:
    """The value of a whole JSON file."""
    with _opened(path) as file:
        return json.load(file)


def _chats(path: Path, start: int) -> Generator[object]:
    for item in islice(_conversations(path), start, None):
        yield item.pop("chat")


def _conversations(path: Path) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        for number, item in enumerate(_Stream(file).items(), start=1):
            if not isinstance(item, dict):
                fault = f"is {reprlib.repr(item)}"
            elif missing := [key for key in COLUMNS if key not in item]:
                fault = f"has no {' or '.join(missing)}"
            else:
                yield item
                continue
            raise InputError(
                f"{path}, item {number} {fault}. Write a list of objects, each with {', '.join(COLUMNS)}."
            )


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as start:
            encoding = json.detect_encoding(start.read(4))
        with path.open(encoding=encoding) as file:
            yield file
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). Check its name and permissions."
        ) from error
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error.msg}: line {error.lineno}). Mend it.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be BEAM data. Use another file.") from error


class _Stream:
    """Decode a file's top-level items one by one, as `json` alone can only load them all."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._lines_dropped = 0

    def items(self) -> Iterator[object]:
        """The items of a list; if the file is not one, each of the values that follow one another."""
        try:
            if self._take("["):
                while not self._take("]"):
                    yield self._value()
                    if not self._take(",") and self._peek() != "]":
                        raise json.JSONDecodeError("Expecting ',' or ']'", self._text, self._at)
                if self._peek():
                    raise json.JSONDecodeError("Extra data", self._text, self._at)
            while self._peek():
                yield self._value()
        except json.JSONDecodeError as error:
            error.lineno += self._lines_dropped
            raise

    def _peek(self) -> str:
        """Skip white space and give the next character, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            if not self._read_more():
                return ""
        self._at = found.start()
        return found.group()

    def _take(self, mark: str) -> bool:
        if found := self._peek() == mark:
            self._at += 1
        return found

    def _value(self) -> object:
        self._peek()
        while True:
            try:
                value, self._at = json.JSONDecoder().raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError:
                if not self._read_more():
                    raise

    def _read_more(self) -> bool:
        """Double the unread text, so that a long item is decoded only a few times."""
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._lines_dropped += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
