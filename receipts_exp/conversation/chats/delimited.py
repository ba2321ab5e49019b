"""CSV and TSV, with any common separator and any title rows above the column names."""

import csv
from dataclasses import dataclass
from itertools import islice

from receipts_exp.conversation.chats.chat import Offer
from receipts_exp.conversation.chats.columns import Columns
from receipts_exp.conversation.chats.containers import MAX_BYTES
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.table import Table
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
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    try:
        return _table(data, header, quoted=True).offers(title)
    except InputError as error:
        if header.separator != "\t" or not isinstance(error.__cause__, csv.Error):
            raise
    return _table(data, header, quoted=False).offers(title)  # much TSV takes quotes as plain text


def _table(data: bytes, header: Header, quoted: bool) -> Table:
    table = Table("TSV" if header.separator == "\t" else "CSV", "line")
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
                table.add(line, cells if len(cells) == width else _fitted(cells, header, line), columns)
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
