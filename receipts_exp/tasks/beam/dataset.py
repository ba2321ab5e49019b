"""Open a BEAM split, or a user's own conversations, without loading any chat."""

import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt, field_validator

from receipts_exp.errors import InputError
from receipts_exp.settings import Settings
from receipts_exp.tasks.beam.chat import Pair, Probe
from receipts_exp.tasks.beam.shapes import read_pairs, read_probes, whole_number
from receipts_exp.tasks.beam.sources.folder import CHAT, QUESTIONS, folder_records
from receipts_exp.tasks.beam.sources.hub import hub_records
from receipts_exp.tasks.beam.sources.json_file import json_records
from receipts_exp.tasks.beam.sources.parquet import parquet_records
from receipts_exp.tasks.beam.sources.record import Record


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
