"""Open a BEAM split, or a user's own conversations, and read their chats and probes in each of their shapes.

No chat is loaded until it is needed. Each function's `where` names the file and conversation, for its errors.
"""

import ast
import json
import re
import reprlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt, field_validator

from receipts_exp.errors import InputError
from receipts_exp.memories.history import Pair, Probe, Turn
from receipts_exp.safe_text import whole_characters
from receipts_exp.settings import Settings
from receipts_exp.tasks.beam.sources import (
    CHAT,
    QUESTIONS,
    Record,
    folder_records,
    hub_records,
    json_records,
    parquet_records,
)

_MARKER = re.compile(r"->->[^\n]*+\s*+\Z")
_PLAN = re.compile(r"plan-[0-9]+")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
_DATE_FORMATS = ("%B-%d-%Y", "%b-%d-%Y", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")
_ROLES = ("user", "assistant", "system")


class DatasetSettings(Settings):
    """`limit` keeps the first conversations, `limit_stimuli` the first probes of each; None keeps all."""

    split: Literal["100K", "500K", "1M", "10M"]
    limit: PositiveInt | None
    limit_stimuli: PositiveInt | None
    local_path: str | None
    base_url: str

    @field_validator("split", mode="before")
    @classmethod
    def _in_upper_case(cls, split: object) -> object:
        return split.upper() if isinstance(split, str) else split

    @field_validator("local_path", mode="before")
    @classmethod
    def _as_text(cls, path: object) -> object:
        return str(path) if isinstance(path, Path) else path


@dataclass(frozen=True)
class Entry:
    """One conversation: its probes, in the protocol's order, and the way to its chat."""

    id: str
    probes: tuple[Probe, ...]
    _chat: Callable[[], object] = field(repr=False, compare=False)
    _where: str = field(repr=False, compare=False)

    def pairs(self) -> list[Pair]:
        """Read the chat from disk, on every call. Taking entries in order reads each file once.

        Raises InputError if the chat is malformed.
        """
        return read_pairs(self._chat(), self._where)


@dataclass(frozen=True)
class Dataset:
    """The conversations within the limits, and the file or folder that they come from."""

    entries: list[Entry]
    source: Path


def open_dataset(settings: DatasetSettings, data_dir: Path) -> Dataset:
    """Read `local_path` if set, else the folder `<data_dir>/beam/<split>`, else the published split.

    The published files are downloaded once, into `<data_dir>/beam/downloads`.
    """
    source, records = _locate(settings, data_dir)
    entries: dict[str, Entry] = {}
    for record in islice(records, settings.limit):
        name = _conversation_id(record)
        if name in entries:
            raise InputError(f"{record.where} repeats the conversation_id {name!r}. Give each its own.")
        probes = read_probes(record.questions, record.where)[: settings.limit_stimuli]
        entries[name] = Entry(name, probes, record.chat, record.where)
    if entries:
        return Dataset(list(entries.values()), source)
    cure = f"Give it numbered folders, each with {CHAT} and {QUESTIONS}" if source.is_dir() else "Add one"
    other = "change beam.local_path" if settings.local_path else "remove it to download the split"
    raise InputError(f"{source} holds no conversation. {cure}, or {other}.")


def _locate(settings: DatasetSettings, data_dir: Path) -> tuple[Path, Iterator[Record]]:
    if settings.local_path:
        path = Path(settings.local_path).expanduser().absolute()
        if path.is_dir():
            return path, folder_records(path)
        if not path.is_file():
            raise InputError(
                f"beam.local_path={settings.local_path}: there is no such file or folder. "
                "Give the path of a JSON list of conversations."
            )
        return path, parquet_records(path) if path.suffix.lower() == ".parquet" else json_records(path)
    root = data_dir.absolute() / "beam"
    if (folder := root / settings.split).is_dir():
        return folder, folder_records(folder)
    cache = root / "downloads"
    return cache, hub_records(settings.split, settings.base_url, cache, whole=settings.limit is None)


def _conversation_id(record: Record) -> str:
    if isinstance(record.id, str) and record.id.strip():
        return record.id.strip()
    if (number := whole_number(record.id)) is not None:
        return str(number)
    raise InputError(
        f"{record.where} has the conversation_id {reprlib.repr(record.id)}. Use a name or a whole number."
    )


def read_pairs(chat: object, where: str) -> list[Pair]:
    """Every turn of a chat, in pairs. It may be a list of turns, of batches or of plans, or that as text."""
    pairs: list[Pair] = []
    for turn in _turns(_decoded(chat, f"{where}: chat"), where):
        last = pairs[-1] if pairs else None
        if turn.role == "assistant" and last and last.user.role == "user" and last.assistant is None:
            pairs[-1] = Pair(last.user, turn, last.date)
        else:
            pairs.append(Pair(turn, None, turn.date))
    if not pairs:
        raise InputError(f"{where}: chat has no turns. Add some, or remove the conversation.")
    return pairs


def read_probes(questions: object, where: str) -> tuple[Probe, ...]:
    """The probes of `{ability: [probe]}`, or of that as text, with abilities in alphabetical order."""
    questions = _decoded(questions, f"{where}: probing_questions")
    if not isinstance(questions, dict):
        raise InputError(
            f"{where}: probing_questions is {reprlib.repr(questions)}. "
            "Write it as an object that gives each ability a list of probes."
        )
    abilities: dict[str, list[object]] = {}
    for name, listed in questions.items():
        ability = re.sub(r"[\s-]+", "_", _clean(str(name)).lower())
        abilities.setdefault(ability, []).extend(_items(listed))
    probes = tuple(
        _probe(fields, ability, index, where)
        for ability in sorted(abilities)
        for index, fields in enumerate(abilities[ability])
    )
    if not probes:
        raise InputError(f"{where}: probing_questions has no probes. Add one, or remove the conversation.")
    return probes


def whole_number(value: object) -> int | None:
    """The integer that `7`, `7.0` or `"7"` stands for; None for anything else."""
    if isinstance(value, str):
        return int(value) if _WHOLE_NUMBER.fullmatch(value.strip()) else None
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    return value if type(value) is int else None


def _decoded(value: object, what: str) -> object:
    if not isinstance(value, str):
        return value
    # JSON goes first: most of it is also a Python literal, but one that reads some escapes differently.
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    try:
        return ast.literal_eval(value.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{what} is text that is neither JSON nor a Python literal: {reprlib.repr(value)}. "
            "Check its quotes and brackets."
        ) from error


def _clean(text: str) -> str:
    """Trimmed, and without half an emoji, which no file or request could carry."""
    return whole_characters(text).strip()


def _items(value: object) -> list[object]:
    """A list's items, or a lone value as one item, without nulls."""
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if item is not None]


def _walk(node: object, where: str) -> Iterator[dict[str, Any]]:
    """Each batch and each turn, in order. A batch comes before its turns, as it may date them."""
    for item in _items(node):
        if isinstance(item, list | tuple):
            yield from _walk(item, where)
        elif isinstance(item, dict) and "turns" in item:
            yield item
            yield from _walk(item["turns"], where)
        elif isinstance(item, dict) and ("role" in item or "content" in item):
            yield item
        elif isinstance(item, dict) and (plans := [key for key in item if _PLAN.fullmatch(str(key))]):
            plans.sort(key=lambda plan: int(plan.removeprefix("plan-")))
            yield from _walk([item[plan] for plan in plans], where)
        else:
            raise InputError(
                f"{where}: chat holds {reprlib.repr(item)}, which is not a turn, a batch or a plan. "
                'Write each turn like {"role": "user", "id": 0, "content": "…"}.'
            )


def _turns(chat: object, where: str) -> Iterator[Turn]:
    date = None
    position = 0
    for fields in _walk(chat, where):
        date = _date(fields.get("time_anchor")) or date
        if "turns" not in fields:
            yield _turn(fields, position, date, where)
            position += 1


def _turn(fields: dict[str, Any], position: int, date: str | None, where: str) -> Turn:
    place = f"{where}: turn {position} (counting from 0)"
    role = str(fields.get("role")).strip().lower()
    if role not in _ROLES:
        raise InputError(
            f"{place} has the role {reprlib.repr(fields.get('role'))}. Set `role` to user or assistant."
        )
    if "content" not in fields or not isinstance(fields["content"], str | None):
        raise InputError(f"{place} has no text. Set its `content` to a string.")
    turn_id = whole_number(fields.get("id"))
    if turn_id is None and fields.get("id") not in (None, ""):
        raise InputError(f"{place} has the id {reprlib.repr(fields['id'])}. Use a whole number, or no id.")
    return Turn(position, turn_id, role, _clean(_MARKER.sub("", fields["content"] or "")), date)


def _date(anchor: object) -> str | None:
    """Only dates that spell their month are rewritten, so 01/02/2024 is never guessed at."""
    written = "" if anchor is None else _clean(str(anchor))
    if not written:
        return None
    for form in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(written, form).date().isoformat()
    return written


def _probe(fields: object, ability: str, index: int, where: str) -> Probe:
    name = f"{ability}-{index}"
    if not isinstance(fields, dict):
        raise InputError(
            f"{where}: probe {name} is {reprlib.repr(fields)}. "
            'Write it like {"question": "…", "rubric": ["…"]}.'
        )
    question = fields.get("question")
    if not isinstance(question, str) or not question.strip():
        raise InputError(f"{where}: probe {name} has no question. Set its `question` to a string.")
    rubric = _items(fields.get("rubric"))
    nuggets = tuple(text for nugget in rubric if (text := _clean(str(nugget))))
    if not nuggets or any(isinstance(nugget, dict | list | tuple) for nugget in rubric):
        raise InputError(
            f"{where}: probe {name} has nothing to grade by. Set its `rubric` to a list of strings."
        )
    return Probe(name, ability, _clean(question), nuggets, frozenset(_ids(fields.get("source_chat_ids"))))


def _ids(node: object) -> Iterator[int]:
    """The integers at any depth of lists and objects. Placeholders such as "--" cite nothing."""
    if isinstance(node, dict | list | tuple | set):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _ids(child)
    elif isinstance(node, str):
        numbers = [whole_number(part) for part in node.strip("[] ").split(",")]
        yield from (number for number in numbers if number is not None)
    elif (number := whole_number(node)) is not None:
        yield number
