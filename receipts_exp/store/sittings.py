"""`sittings/`: a small file for each command that worked on a run. Only the dataset card needs them."""

import contextlib
import time
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from receipts_exp.store.files import replace_file
from receipts_exp.store.folder import RunFolder


@dataclass(frozen=True, kw_only=True)
class Sitting:
    process: str
    """As in the reservations that it made."""
    started: float
    ended: float | None = None
    status: str = "running"
    cap: float
    arguments: tuple[str, ...]
    """What followed `receipts run`, in a form that is fit to publish."""
    samples: dict[str, int]
    """How many it asked for, by group."""
    has_launcher: bool = False
    """If so, other processes made its calls."""
    version: str | None = None
    """Of the package. Release 1.1 does not record it."""


_SITTING = TypeAdapter(Sitting)


def write_sitting(folder: RunFolder, sitting: Sitting) -> None:
    replace_file(_path(folder, sitting.process), _SITTING.dump_json(sitting, indent=1).decode() + "\n")


def end_sitting(folder: RunFolder, status: str) -> None:
    """Note how this process's sitting ended, if it recorded one."""
    if sitting := _read(_path(folder, folder.locks.process)):
        write_sitting(folder, replace(sitting, ended=time.time(), status=status))


def read_sittings(folder: RunFolder) -> list[Sitting]:
    """In order. One whose file is damaged counts as not recorded."""
    found = filter(None, map(_read, folder.path.glob("sittings/*.json")))
    return sorted(found, key=lambda sitting: sitting.started)


def _path(folder: RunFolder, process: str) -> Path:
    return folder.path / "sittings" / f"{process}.json"


def _read(path: Path) -> Sitting | None:
    with contextlib.suppress(OSError, ValueError):
        return _SITTING.validate_json(path.read_bytes())
    return None
