"""CSV and TSV, with any common separator and any title rows above the column names."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from receipts_exp.conversation.chats.chat import Offer
from receipts_exp.conversation.chats.containers import MAX_BYTES
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.table import Columns, Table, plain_name
from receipts_exp.conversation.chats.text_file import TextFile
from receipts_exp.errors import InputError

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50


@dataclass(frozen=True)
class Header:
    """The row of column names. `line` counts from 1."""

    line: int
    separator: str
    names: list[str]
    columns: Columns
    padded: bool
    """Whether a space follows each separator."""

    @cached_property
    def places(self) -> dict[str, int]:
        """The index of each column that has a name, by its `plain_name`."""
        return {plain: index for index, name in enumerate(self.names) if (plain := plain_name(name))}


@dataclass(frozen=True, slots=True)
class Row:
    """A row's cells by the plain names of their columns. A column that the table lacks is empty."""

    cells: list[str]
    places: dict[str, int]

    def __getitem__(self, name: str) -> str:
        return self.cells[self.places[name]] if name in self.places else ""

    def __setitem__(self, name: str, value: str) -> None:
        self.cells[self.places[name]] = value


Sift = Callable[[Row], str | None]
"""An app's own rule: it may mend a row, and gives the reason to leave it out, if any."""


def recognises(file: TextFile) -> bool:
    return full_header(file) is not None


def chats(files: list[TextFile]) -> list[Offer]:
    return [
        offer
        for file in files
        if (header := full_header(file))
        for offer in offers(file.data, header, file.title)
    ]


def full_header(file: TextFile) -> Header | None:
    """The header of a table that has every column that a chat needs."""
    header = find_header(file.start) if file.is_plain else None
    return header if header and not header.columns.missing else None


@lru_cache(maxsize=1)  # several readers ask about each file
def find_header(start: str) -> Header | None:
    """The first row that names every column that a chat needs, else the first that lacks only one."""
    nearly = None
    for number, line in enumerate(start.split("\n")[: _MOST_TITLE_LINES + 1], 1):
        for separator in filter(line.__contains__, _SEPARATORS):
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = Header(number, separator, names, Columns.among(names), f"{separator} " in line)
            if not header.columns.missing:
                return header
            if nearly is None and len(header.columns.missing) == 1:
                nearly = header
    return nearly


def offers(data: bytes, header: Header, title: str) -> list[Offer]:
    """The chats in a table whose header has every needed column."""
    return read_table(data, header, "TSV" if header.separator == "\t" else "CSV").offers(title)


def read_table(data: bytes, header: Header, format: str, sift: Sift | None = None) -> Table:
    """The rows under the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    try:
        return _filled(Table(format, "line"), data, header, sift, quoted=True)
    except InputError as error:
        if header.separator != "\t" or not isinstance(error.__cause__, csv.Error):
            raise
    return _filled(Table(format, "line"), data, header, sift, quoted=False)  # much TSV takes quotes as text


def _filled(table: Table, data: bytes, header: Header, sift: Sift | None, quoted: bool) -> Table:
    columns, width = header.columns, len(header.names)
    needed = max(columns.sender or 0, columns.date or 0)
    rows = csv.reader(
        islice(lines(data), header.line, None),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=header.padded,
        strict=True,
    )
    next_line = header.line + 1
    try:
        for cells in rows:
            line, next_line = next_line, header.line + rows.line_num + 1
            if not any(map(str.strip, cells)):
                continue
            if cells == header.names:
                table.left_out["repeats of the column names"] += 1
            elif len(cells) <= needed:
                table.left_out["lines that are not a full row"] += 1
            else:
                row = cells if len(cells) == width else _fitted(cells, header, line)
                if sift and (reason := sift(Row(row, header.places))):
                    table.leave_out(reason, row, columns)
                else:
                    table.add(line, row, columns)
    except csv.Error as error:
        raise InputError(
            f"The row at line {next_line} has a quote that is not closed or not doubled ({error}). "
            "Mend it, or save the table as CSV again."
        ) from error
    return table


def _fitted(cells: list[str], header: Header, line: int) -> list[str]:
    """A short row is filled up. In a long one, a text in the last column had separators and no quotes."""
    width = len(header.names)
    if not any(map(str.strip, cells[width:])):
        return cells + [""] * (width - len(cells))
    if header.columns.text != width - 1:
        raise InputError(
            f"Line {line} has {len(cells)} cells for {width} columns. Put its text in double quotes."
        )
    return [*cells[: width - 1], (header.separator + " " * header.padded).join(cells[width - 1 :])]
