"""Conversations laid out as in BEAM's repository: a numbered folder for each."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from receipts_exp.errors import InputError
from receipts_exp.tasks.beam.sources.json_file import read_json
from receipts_exp.tasks.beam.sources.record import Record

CHAT = "chat.json"
QUESTIONS = "probing_questions/probing_questions.json"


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
