"""`runs.jsonl`: a row per sample. Rows are appended as a run goes, and tidied when it ends."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from receipts_exp.errors import StorageError
from receipts_exp.secrets import mask_fields, may_hold_a_secret
from receipts_exp.store.files import append_line, reading, replace_file, writing
from receipts_exp.store.records import OUTDATED, Group, Row

_ROW = TypeAdapter(Row)


def sample_order(sample: str) -> list[tuple[int, str]]:
    """Sorts `2` before `10`."""
    if sample.isdecimal():
        return [(0, ""), (len(sample), sample), (0, "")]
    return [(len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", sample)]


def encode(row: Row) -> bytes:
    fields = _ROW.dump_python(row, mode="json")
    flat = {"group": row.group, "sample": row.sample, **fields["result"], "steps": fields["steps"]}
    line = json.dumps(flat, separators=(",", ":"))
    if may_hold_a_secret(line):  # a row quotes the user's text
        line = json.dumps(mask_fields(flat), separators=(",", ":"))
    return line.encode() + b"\n"


def keep_latest(rows: dict[tuple[str, str], Row], row: Row) -> None:
    """Put the row in its sample's place, unless it is pending and would undo a result that still holds."""
    earlier = rows.get((row.group, row.sample))
    is_settled = earlier is not None and earlier.result.status in ("completed", "failed", "unjudged")
    if not (is_settled and row.result.status == "pending") or row.result.reason == OUTDATED.reason:
        rows[row.group, row.sample] = row


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._as_stored: list[Row] = []
        self._state: object = None

    def read(self) -> list[Row]:
        """Each sample's current row, in sample order. The file is parsed only if it has changed."""
        if (state := self._state_now()) != self._state:
            self._as_stored, self._state = list(self._lines()), state
        rows: dict[tuple[str, str], Row] = {}
        for row in self._as_stored:
            keep_latest(rows, row)
        return sorted(rows.values(), key=lambda row: sample_order(row.sample))

    def append(self, row: Row) -> None:
        """The caller must hold the folder's lock."""
        self._drop_torn_tail()
        append_line(self.path, encode(row), durable=False)

    def tidy(self, groups: Sequence[Group]) -> None:
        """Leave one row per sample, in order. The caller must hold the folder's lock."""
        position = {group.id: group.position for group in groups}
        planned = {(group.id, sample) for group in groups for sample in group.planned}
        rows = [r for r in self.read() if r.result.status != "pending" or (r.group, r.sample) in planned]
        rows.sort(key=lambda row: position.get(row.group, len(position)))
        if list(map(id, rows)) != list(map(id, self._as_stored)) or self._state is None:
            replace_file(self.path, map(encode, rows))
            self._as_stored, self._state = rows, self._state_now()

    def _state_now(self) -> object:
        with reading(self.path), contextlib.suppress(FileNotFoundError):
            found = self.path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
        return None

    def _lines(self) -> Iterator[Row]:
        if not self.path.exists():
            return
        with reading(self.path), self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    fields = json.loads(line)
                    yield _ROW.validate_python({**fields, "result": fields})
                except (ValueError, TypeError) as error:
                    if line.endswith(b"\n") and not line.isspace():
                        raise StorageError(
                            f"{self.path} is damaged at line {number}. Delete it and run the same command "
                            "with cap=0, which rebuilds it from the journal for free."
                        ) from error

    def _drop_torn_tail(self) -> None:
        with writing(self.path), self.path.open("a+b") as file:
            if file.tell() == 0:
                return
            file.seek(-1, os.SEEK_END)
            if file.read(1) == b"\n":
                return
            file.seek(0)
            whole, newline, last = file.read().rpartition(b"\n")
            try:
                json.loads(last)
                file.write(b"\n")
            except ValueError:
                file.truncate(len(whole + newline))
