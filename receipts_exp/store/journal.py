"""`calls.jsonl`: every request and reply, written once. Everything else can be rebuilt from it."""

import json
import os
import zlib
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field, TypeAdapter

from receipts_exp.errors import StorageError
from receipts_exp.store.files import KeptFile, append_line, reading, writing
from receipts_exp.store.records import Call, Correction, Record, Reserve, Settle

_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="record")])
_SEAL = len(b',"crc":"00000000"}')


def encode(record: Record, text: str = "", reasoning: str = "") -> bytes:
    """A record's line, which ends in a checksum of the rest."""
    fields = _RECORD.dump_python(record, exclude_none=True)
    fields |= {name: value for name, value in (("text", text), ("reasoning", reasoning)) if value}
    line = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))[:-1]
    for separator in "\x85\u2028\u2029":  # some readers of JSON Lines would split here
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return _sealed(line.encode(errors="replace")) + b"\n"


def _sealed(body: bytes) -> bytes:
    return b'%s,"crc":"%08x"}' % (body, zlib.crc32(body))


def _is_whole(line: bytes) -> bool:
    line = line.rstrip(b"\r\n")
    return _sealed(line[:-_SEAL]) == line


class Journal:
    """An index of the file. It reads each record once, and keeps no reply in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.calls: dict[str, Call] = {}
        self.records: list[Record] = []
        """In order. A reader that keeps its own sums notes how many it has seen."""
        self._end = 0
        self._lines = 0
        self._kept: KeptFile | None = None

    def keep_open(self) -> None:
        """For a writer, so that a paid reply can be stored even if the folder is renamed meanwhile."""
        self._size()
        with writing(self.path):
            self._kept = KeptFile(self.path.parent, self.path.name)

    def read(self, *, repair: bool = False) -> list[Record]:
        """Take in the records added since the last read, and give them.

        A last line with no end is a write under way, or one cut by a crash. With `repair`, which needs
        the folder's lock, it is removed. Damage anywhere else is an error.
        """
        records: list[Record] = []
        if self._size() == self._end:
            return records
        with reading(self.path), self._open() as file:
            file.seek(self._end)
            for line in file:
                if not line.endswith(b"\n"):
                    if not _is_whole(line):
                        if repair:
                            with writing(self.path):
                                os.truncate(self._where(), self._end)
                        break
                    if repair:
                        append_line(self.path, b"\n", durable=True, kept=self._kept)
                        records.append(self._take(self._decode(line), len(line) + 1))
                    else:
                        records.append(self._take(self._decode(line), len(line)))
                    break
                if line.isspace():
                    self._end, self._lines = self._end + len(line), self._lines + 1
                else:
                    records.append(self._take(self._decode(line), len(line)))
        return records

    def append(self, record: Record, text: str = "", reasoning: str = "") -> None:
        """Put a record on disk. Hold the folder's lock, and `read(repair=True)` under it first."""
        line = encode(record, text, reasoning)
        append_line(self.path, line, durable=True, kept=self._kept)
        self._take(record, len(line))

    def reply(self, call: Call) -> tuple[str, str]:
        """A call's raw text and its reasoning."""
        if call.settle is None:
            return "", ""
        with reading(self.path), self._open() as file:
            file.seek(call.offset)
            fields = json.loads(file.readline())
        return fields.get("text", ""), fields.get("reasoning", "")

    def _size(self) -> int:
        with reading(self.path):
            try:
                size = (self._kept or self.path).stat().st_size
            except FileNotFoundError:
                size = -1
        if size < self._end:
            raise StorageError(
                f"{self.path} is missing or has shrunk, so what was paid for is unknown. "
                "Restore it, or start afresh under another `name`."
            )
        return size

    def _where(self) -> int | Path:
        return self._kept.descriptor() if self._kept else self.path

    def _open(self) -> BinaryIO:
        return open(self._where(), "rb", closefd=not self._kept)

    def _decode(self, line: bytes) -> Record:
        if not _is_whole(line):
            raise self._damage("does not match its checksum")
        try:
            record = _RECORD.validate_json(line)
        except ValueError as error:
            raise self._damage("is not a record") from error
        if isinstance(record, Correction):
            return record
        known = self.calls.get(record.call)
        if known is not None and (isinstance(record, Reserve) or known.settle is not None):
            raise self._damage("repeats an earlier record")
        if known is None and isinstance(record, Settle):
            raise self._damage("settles a call that was never reserved")
        return record

    def _take(self, record: Record, length: int) -> Record:
        if isinstance(record, Reserve):
            self.calls[record.call] = Call(record)
        elif isinstance(record, Correction):
            for id, change in record.changes.items():
                if id in self.calls:  # the cure for a damaged call is to delete its lines
                    self.calls[id].correct(record.reason, change)
        else:
            call = self.calls[record.call]
            call.settle, call.offset, call.is_in_flight = record, self._end, False
        self.records.append(record)
        self._end, self._lines = self._end + length, self._lines + 1
        return record

    def _damage(self, what: str) -> StorageError:
        return StorageError(
            f"{self.path} is damaged: line {self._lines + 1} {what}. Restore the file from a copy, or "
            "delete that call's lines, knowing that it may then be paid for again."
        )
