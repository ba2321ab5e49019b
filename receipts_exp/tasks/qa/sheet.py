"""Read the user's questions from CSV, TSV, Excel, JSON Lines, JSON or YAML. Every value stays text."""

import ast
import csv
import datetime as dt
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from receipts_exp.errors import InputError
from receipts_exp.safe_text import whole_characters
from receipts_exp.tasks.documents import decoded

MOST_BYTES, MOST_QUESTIONS = 50_000_000, 50_000
_NEEDED = ("question", "answer")
_COLUMN = re.compile(r"(question|answer|document|category|evidence)s?[ _.]?\d*")
_MOST_TITLE_ROWS = 50
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
Record = tuple[str, Sequence[tuple[object, object]]]
"""Where a row is, in words, and its values with their columns' names."""


@dataclass(frozen=True)
class Row:
    place: str
    question: str
    answers: tuple[str, ...]
    document: str
    category: str
    evidence: tuple[str, ...]


def read_sheet(path: Path, notes: list[str]) -> list[Row]:
    try:
        if not path.is_file():
            raise InputError("There is no such file. Check its path.")
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"It is past the limit of {MOST_BYTES:,} bytes. Split it.")
        records = list(islice(_records(path, notes), MOST_QUESTIONS + 1))
        if len(records) > MOST_QUESTIONS:
            raise InputError(f"It has more than the limit of {MOST_QUESTIONS:,} questions. Split it.")
        if not records:
            raise InputError("It has no questions. Add a row with a `question` and an `answer`.")
        _check_columns(list({name: None for _, cells in records for name, _ in cells}))
        if piped := [place for place, cells in records if any(map(_has_a_pipe, cells))]:
            notes.append(
                f"A | separates several right answers in {len(piped):,} rows, first in {piped[0]}. To keep "
                "one "
                'in an answer, write it as a list: ["a | b"].'
            )
        return [_row(*record) for record in records]
    except InputError as error:
        raise InputError(f"qa.questions={path}: {error}") from error


def _has_a_pipe(cell: tuple[object, object]) -> bool:
    name, value = cell
    return _column(name) == "answer" and isinstance(value, str) and "|" in value and "[" not in value


def _records(path: Path, notes: list[str]) -> Iterator[Record]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _excel(path, notes)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError("This kind of spreadsheet is not read. Save it as .xlsx or CSV.")
    text = decoded(path, notes)
    if suffix in (".yaml", ".yml", ".json", ".jsonl", ".ndjson"):
        return _objects(text, is_yaml=suffix in (".yaml", ".yml"))
    return _delimited(text)


def _column(name: object) -> str | None:
    """`Answers` and `answer 2` are both `answer`."""
    found = _COLUMN.fullmatch(str(name).strip().casefold())
    return found[1] if found else None


def _check_columns(names: Sequence[object]) -> None:
    if missing := [name for name in _NEEDED if name not in map(_column, names)]:
        found = ", ".join(str(name).strip()[:40] for name in names[:20] if str(name).strip()) or "none"
        raise InputError(
            f"It has no column `{'` or `'.join(missing)}`. The columns found: {found}. Rename one."
        )


def _header(rows: Sequence[Sequence[object]]) -> tuple[tuple[int, int], int]:
    """How much the likeliest of these rows looks like the columns' names, and its place."""
    fits = [(len(set(map(_column, row)) - {None}), sum(bool(str(x).strip()) for x in row)) for row in rows]
    return (max(fits), fits.index(max(fits))) if fits else ((0, 0), 0)


def _under_header(rows: Iterator[tuple[int, Sequence[object]]]) -> Iterator[Record]:
    first = list(islice(rows, _MOST_TITLE_ROWS))
    place = _header([cells for _, cells in first])[1]
    names = first[place][1] if first else []
    _check_columns(names)
    for part in (first[place + 1 :], rows):
        for number, cells in part:
            if any(str(cell).strip() for cell in cells[len(names) :]):
                raise InputError(
                    f"Row {number} has more cells than there are columns. Put its texts in double quotes."
                )
            if any(str(cell).strip() for cell in cells) and cells != names:
                yield f"row {number}", list(zip(names, cells, strict=False))


def _delimited(text: str) -> Iterator[Record]:
    lines = text.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS]

    def cells(separator: str) -> list[list[str]]:
        return [next(csv.reader([x[:9999]], delimiter=separator, skipinitialspace=True), []) for x in lines]

    separator = max(",;\t|", key=lambda each: _header(cells(each))[0])
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    # Much TSV takes quotes as text.
    for is_quoted in (True, False)[: 1 + (separator == "\t")]:
        reader = csv.reader(
            io.StringIO(text),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        with suppress(csv.Error):
            return _under_header(enumerate(list(reader), 1))
    raise InputError(f"A quote at or before line {reader.line_num} is not closed or not doubled. Mend it.")


def _excel(path: Path, notes: list[str]) -> Iterator[Record]:
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = {}
        for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs write wrong ones
            rows = islice(sheet.iter_rows(), _MOST_TITLE_ROWS + 2 * MOST_QUESTIONS)
            sheets[sheet.title] = [list(map(_as_shown, row)) for row in rows]
    except Exception as error:  # the library's errors share no narrower base
        raise InputError(
            f"It cannot be read as Excel ({type(error).__name__}). Save it again, or as CSV."
        ) from error
    fits = {title: _header(rows[:_MOST_TITLE_ROWS])[0] for title, rows in sheets.items()}
    if len(usable := [title for title, fit in fits.items() if fit[0] >= len(_NEEDED)]) > 1:
        raise InputError(
            f"Several sheets have questions: {', '.join(usable)}. Join them, or hide all but one."
        )
    return _under_header(enumerate(sheets[max(fits, key=fits.__getitem__)], 1))


def _as_shown(cell: Any) -> str:
    """A spreadsheet stores 15% as 0.15, and a date as a moment."""
    value = cell.value
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, dt.time):
        return f"{value.hour}:{value:%M:%S}".removesuffix(":00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if re.fullmatch("0+", cell.number_format) and value == int(value):
            return str(int(value)).zfill(len(cell.number_format))
        digits = (
            re.search(r"0(?:\.(0+))?(?![\d.#E])", cell.number_format)
            if "E" not in cell.number_format
            else None
        )
        form = f".{len(digits[1] or '')}f" if digits else ".15g"
        return f"{100 * value:{form}}%" if "%" in cell.number_format else f"{value:{form}}"
    return "" if value is None else str(value)


def _objects(text: str, *, is_yaml: bool) -> Iterator[Record]:
    try:
        values = list(
            yaml.load_all(text, yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader)
            if is_yaml
            else _json_values(text)
        )
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"It cannot be read ({' '.join(str(error).split())}). Mend it.") from error
    items = [item for value in values if value for item in _items(value)]
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"Item {number} is not an object. Give each a `question` and an `answer`.")
        empty = ("null", "~") if is_yaml else ()
        yield f"item {number}", [(key, value) for key, value in item.items() if value not in empty]


def _json_values(text: str) -> Iterator[Any]:
    """One document, or one on each line."""
    opening, end = re.compile(r"\S"), 0
    while start := opening.search(text, end):
        value, end = _JSON.raw_decode(text, start.start())
        yield value


def _items(value: object) -> list[Any]:
    """A list, an object that holds one list of objects, or one object."""
    if isinstance(value, dict):
        lists = [
            each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)
        ]
        return lists[0] if len(lists) == 1 and not isinstance(value.get("question"), str) else [value]
    return value if isinstance(value, list) else [value]


def _row(place: str, cells: Sequence[tuple[object, object]]) -> Row:
    values: Mapping[str | None, list[str]] = {
        name: [] for name in (*_NEEDED, "document", "category", "evidence")
    }
    for name, value in cells:
        if column := _column(name):
            values[column] += _texts(value, place, column)
    for column in ("question", "document", "category"):
        if len(values[column]) > 1:
            raise InputError(f"The {column} of {place} has several values. Keep one.")
    if missing := [name for name in _NEEDED if not values[name]]:
        raise InputError(f"There is no {missing[0]} in {place}. Add one, or delete that row.")
    question, document, category = ("".join(values[name]) for name in ("question", "document", "category"))
    return Row(
        place, question, tuple(sorted(set(values["answer"]))), document, category, tuple(values["evidence"])
    )


def _texts(value: object, place: str, column: str) -> list[str]:
    """Several answers or quotations are a list, or one text with `|` between them."""
    if isinstance(value, str) and column in ("answer", "evidence"):
        listed = None
        with suppress(ValueError, SyntaxError, RecursionError):  # pandas writes a list as Python does
            if quote := re.match(r"""\s*\[\s*(["'])""", value):
                listed = _JSON.decode(value) if quote[1] == '"' else ast.literal_eval(value.strip())
        value = listed or value.split("|")
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise InputError(f"The {column} of {place} is not text. Give a text, or a list of texts.")
    texts = (json.dumps(item) if isinstance(item, bool) else str(item or "") for item in items)
    return [text for each in texts if (text := whole_characters(each).strip())]
