"""Where BEAM conversations are stored: JSON, numbered folders, Parquet, or the published splits."""

import json
import re
import reprlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from typing import Any, TextIO

from receipts_exp.download import download
from receipts_exp.errors import InputError

COLUMNS = ("conversation_id", "chat", "probing_questions")
_CHUNK = 1 << 18
_NOT_SPACE = re.compile(r"\S")
_ESCAPE = re.compile(r"(?P<whole>\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_LAST_COMMA = re.compile(r",(?=\s*\]\s*\Z)")
CHAT = "chat.json"
QUESTIONS = "probing_questions/probing_questions.json"
_BEAM = "Mohammadta/BEAM", "3205395e897e7318c7b094ef4e6047b9b82dbb03"
_BEAM_10M = "Mohammadta/BEAM-10M", "9b2096193fe74e2837e4713e483351e19817773c"


@dataclass(frozen=True)
class Record:
    """A conversation's values as stored, none checked yet. `chat()` reads the large one on each call."""

    id: object
    questions: object
    chat: Callable[[], object]
    where: str


class Cursor:
    """Reach any chat of a file that can only be read forwards.

    `read_from(row)` yields the chats from that row on. Asking in order reads the file once, even if several
    groups ask for each row in turn, because the latest chat is kept. Going further back starts again. If the
    number of `rows` is known, the file is closed after the last.
    """

    def __init__(self, read_from: Callable[[int], Generator[object]], rows: int | None = None) -> None:
        self._read_from = read_from
        self._rows = rows
        self._chats: Generator[object] | None = None
        self._next_row = 0
        self._latest: dict[int, object] = {}
        self._lock = Lock()

    def chat(self, row: int) -> object:
        """The chat in that row, or None if the file has since lost the row."""
        with self._lock:
            if row in self._latest:
                return self._latest[row]
            self._latest = {}
            chats, self._chats = self._chats, None  # a read that fails is not resumed
            if chats is None or row < self._next_row:
                chats = self._read_from(row)
            else:
                for _ in range(row - self._next_row):
                    next(chats, None)
            chat = self._latest[row] = next(chats, None)
            if row + 1 == self._rows:
                chats.close()
            else:
                self._chats, self._next_row = chats, row + 1
            return chat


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
        for number, item in enumerate(_items(file), start=1):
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


def _items(file: TextIO) -> Iterator[object]:
    """The items of a list; if the file is not one, each of the values that follow one another."""
    import ijson

    is_list = file.read(_CHUNK).lstrip().startswith("[")
    file.seek(0)
    source = SimpleNamespace(read=partial(_next_bytes, file))
    prefix, count = "item" if is_list else "", 0
    try:
        for item in ijson.items(source, prefix, multiple_values=not is_list, use_float=True, buf_size=_CHUNK):
            count += 1
            yield item
    except ijson.JSONError:
        file.seek(0)
        yield from _loaded(file.read(), is_list)[count:]


def _next_bytes(file: TextIO, size: int) -> bytes:
    """More of the file, in UTF-8. Half an emoji is replaced here, as ijson would garble what follows it."""
    text = file.read(size)
    while "\\" in text[-6:] and (more := file.read(6)):  # never end within or between escapes
        text += more
    return _ESCAPE.sub(lambda found: found["whole"] or r"\ufffd", text).encode()


def _loaded(text: str, is_list: bool) -> list[object]:
    """Read what ijson refuses. `json` takes NaN, as pandas writes it, and names the line of a fault."""
    if is_list:
        return list(json.loads(_LAST_COMMA.sub("", text)))
    values, end = [], 0
    while found := _NOT_SPACE.search(text, end):
        value, end = json.JSONDecoder().raw_decode(text, found.start())
        values.append(value)
    return values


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


def folder_records(root: Path) -> Iterator[Record]:
    """The conversations under `root`, in numeric order, or the one that `root` itself holds."""
    try:
        folders = [root.resolve()] if (root / CHAT).exists() else list(filter(_is_chat, root.iterdir()))
    except OSError as error:
        raise InputError(f"{root} cannot be read ({error.strerror}). Check its permissions.") from error
    for folder in sorted(folders, key=_order):
        for name in (CHAT, QUESTIONS):
            if not (folder / name).is_file():
                raise InputError(f"{folder} has no {name}. Add it, or remove the folder.")
        chat = partial(read_json, folder / CHAT)
        yield Record(folder.name, read_json(folder / QUESTIONS), chat, str(folder))


def _is_chat(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_dir():
        return False
    return path.name.isdecimal() or (path / CHAT).exists()


def _order(folder: Path) -> tuple[float, str]:
    return int(folder.name) if folder.name.isdecimal() else float("inf"), folder.name


def parquet_records(path: Path) -> Iterator[Record]:
    """The file's conversations. Listing them reads none of the `chat` column."""
    with _opened_parquet(path) as file:
        if missing := [column for column in COLUMNS if column not in file.schema_arrow.names]:
            raise InputError(
                f"{path} has no column {' or '.join(missing)}. Use a BEAM file, with {', '.join(COLUMNS)}."
            )
        rows = file.read(columns=["conversation_id", "probing_questions"]).to_pylist()
    cursor = Cursor(partial(_parquet_chats, path), len(rows))
    for index, row in enumerate(rows):
        where = f"{path}, row {index + 1}"
        yield Record(row["conversation_id"], row["probing_questions"], partial(cursor.chat, index), where)


def _parquet_chats(path: Path, start: int) -> Generator[object]:
    with _opened_parquet(path) as file:
        row = 0
        for group in range(file.num_row_groups):
            size = file.metadata.row_group(group).num_rows
            if row + size <= start:
                row += size
                continue
            for batch in file.iter_batches(1, row_groups=[group], columns=["chat"], use_threads=False):
                if row >= start:
                    yield batch.column(0)[0].as_py()
                row += 1


@contextmanager
def _opened_parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        # Without these two options, reading one row loads the whole of its row group.
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise InputError(
            f"{path} cannot be read as Parquet ({cause}). Delete it and download it again."
        ) from error


def hub_records(split: str, base_url: str, cache: Path, *, whole: bool) -> Iterator[Record]:
    """A split's conversations. Unless the `whole` is wanted, a file is fetched only when it is reached."""
    (repository, revision), count = (_BEAM_10M, 2) if split == "10M" else (_BEAM, 1)
    address = f"{base_url.rstrip('/')}/datasets/{repository}/resolve/{revision}/data"
    names = [f"{split}-{part:05}-of-{count:05}.parquet" for part in range(count)]
    files = {cache / revision[:12] / name: f"{address}/{name}" for name in names}
    for path, url in files.items():
        download(files if whole else {path: url})
        yield from parquet_records(path)
