"""A run folder: its format version, its groups and where its files are."""

import contextlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import TypeAdapter

from receipts_exp.errors import InputError, StorageError
from receipts_exp.fingerprint import fingerprint
from receipts_exp.secrets import mask, mask_fields, remember_fields
from receipts_exp.store.files import Locks, reading, replace_file, writing
from receipts_exp.store.journal import Journal
from receipts_exp.store.records import FileName, Group, Study
from receipts_exp.store.results import Results

FORMAT_VERSION = 2
"""The newest that this release reads. A folder stays in format 1 until it holds a record of format 2."""
MARKER = "run.json"
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_SECTIONS = ("choices", "tracking", "model", "judge", "conversation", "settings")
"""Of a stored config. One that is no mapping is damaged, and counts as not recorded."""
_GROUP, _STUDY = TypeAdapter(Group), TypeAdapter(Study)


class RunFolder:
    def __init__(self, path: Path) -> None:
        """Open a run that exists. Nothing is written."""
        self.path = path
        if not (path / MARKER).is_file():
            raise InputError(f"{path} is not a run folder: it has no {MARKER}.")
        try:
            with reading(path / MARKER):
                marker = json.loads((path / MARKER).read_bytes())
            if marker["format_version"] > FORMAT_VERSION:
                raise StorageError(
                    f"{path} is in format version {marker['format_version']}, newer than the "
                    f"{FORMAT_VERSION} that this release reads. Upgrade receipts-exp."
                )
            self.format_version: int = marker["format_version"]
            self.name: str = marker["name"]
            self.uid: str = marker["uid"]
            self.study = _STUDY.validate_python(marker.get("study", {}))
        except (ValueError, KeyError, TypeError) as error:
            raise StorageError(
                f"{path / MARKER} cannot be read ({error!r}). Restore it from a copy."
            ) from error
        self.locks = Locks(path)
        self.results = Results(path / "runs.jsonl")
        self.index = self.journal()
        """The one index of the journal that a command's parts share, so that each record is read once."""

    @classmethod
    def create(cls, path: Path, name: str, uid: str | None = None) -> Self:
        """Open a run, making it first if it is new."""
        if path.is_file():
            raise InputError(f"{path} is a file, so it cannot hold a run. Choose another name or output_dir.")
        if not (path / MARKER).exists():
            with writing(path):
                path.mkdir(parents=True, exist_ok=True)
            with Locks(path).folder(), writing(path):
                if not (path / MARKER).exists():
                    (path / "calls.jsonl").touch()
                    _write_marker(
                        path, {"format_version": 1, "name": name, "uid": uid or os.urandom(8).hex()}
                    )
        return cls(path)

    def rename(self, name: str) -> None:
        if name != self.name:
            self.name = name
            self._mark(name=name)

    def upgrade(self) -> None:
        """Call this before writing a record that format 1 lacks, so that release 1.0 refuses the folder."""
        if self.format_version < FORMAT_VERSION:
            self.format_version = FORMAT_VERSION
            self._mark(format_version=FORMAT_VERSION)

    def set_study(self, study: Study) -> None:
        if study != self.study:
            self.study = study
            self._mark(study=_STUDY.dump_python(study, mode="json"))

    def _mark(self, **changes: object) -> None:
        with self.locks.folder(), writing(self.path):  # another process may have changed the other fields
            _write_marker(self.path, json.loads((self.path / MARKER).read_bytes()) | changes)

    @property
    def stamp(self) -> str:
        """Identifies this very folder. A rename keeps it, while a copy, a clone or an import has another."""
        with reading(self.path):
            return fingerprint({self.uid: self.path.stat().st_ino})

    def journal(self) -> Journal:
        """A new, empty index; `read` fills it."""
        return Journal(self.path / "calls.jsonl")

    def groups(self) -> list[Group]:
        groups = []
        for path in self.path.glob("groups/*/group.json"):
            try:
                with reading(path):
                    groups.append(_GROUP.validate_json(path.read_bytes()))
            except ValueError as error:
                raise StorageError(
                    f"{path} is damaged. Delete it and run the same command with cap=0, which rebuilds it."
                ) from error
        return sorted(map(_without_secrets, groups), key=lambda group: (group.position, group.id))

    def register(self, groups: Sequence[tuple[Group, Mapping[str, Any]]]) -> list[Group]:
        """Store groups with their configs. One that is here already keeps its label and place."""
        with self.locks.folder():
            stored = place([group for group, _ in groups], self.groups())
            for group, (_, config) in zip(stored, groups, strict=True):
                settings = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
                replace_file(self._config_path(group), settings)
                self.store_group(group)
        return stored

    def drop(self, id: str) -> None:
        """Hide a group until it is registered again. Its rows and calls stay."""
        with self.locks.folder():
            (group,) = (group for group in self.groups() if group.id == id)
            if id in self.locks.at_work():
                raise InputError(f"'{group.label}' is running. Stop that command, or wait for it, first.")
            self.upgrade()
            self.store_group(replace(group, dropped=True))

    def store_group(self, group: Group) -> None:
        record = _GROUP.dump_json(group, indent=1).decode() + "\n"
        replace_file(self.path / "groups" / group.id / "group.json", record)

    def config(self, group: Group) -> dict[str, Any]:
        """The settings that a group last ran with; empty if that file is gone."""
        try:
            config = dict(mask_fields(yaml.load(self._config_path(group).read_bytes(), _LOADER)))
            return {
                key: value for key, value in config.items() if key not in _SECTIONS or isinstance(value, dict)
            }
        except (OSError, yaml.YAMLError, TypeError, ValueError):
            return {}

    def _config_path(self, group: Group) -> Path:
        return self.path / f"experiment_config.{group.id}.yaml"


def _without_secrets(group: Group) -> Group:
    """Release 1.0 stored a key that was given in `extra_body`. It must reach no report, card or server."""
    remember_fields([value for key, value in group.traits.items() if key.endswith("extra_body")])
    return replace(
        group, label=mask(group.label), traits=mask_fields(group.traits), parts=mask_fields(group.parts)
    )


def _write_marker(path: Path, marker: Mapping[str, object]) -> None:
    replace_file(path / MARKER, json.dumps(marker, indent=2) + "\n")


def place(groups: Sequence[Group], existing: Sequence[Group]) -> list[Group]:
    """The groups with the labels and positions that they have, or would get, among the existing ones."""
    known = {group.id: group for group in existing}
    labels = {group.label for group in existing}
    placed = []
    for group in groups:
        if group.id not in known:
            label = f"{group.label} {group.id[:6]}" if group.label in labels else group.label
            known[group.id] = replace(group, label=label, position=len(known))
            labels.add(label)
        old = known[group.id]
        # Lowering retry.times undoes no attempt, so tables give the most that was ever allowed.
        times = None if group.retry_times is None else max(group.retry_times, old.retry_times or 0)
        kept = replace(group, label=old.label, position=old.position, imported=old.imported)
        placed.append(replace(kept, retry_times=times))
    return placed


def find_run(name: str, runs_dir: Path = Path("runs")) -> RunFolder:
    """The run in this folder, or of this name."""
    for path in (Path(name).expanduser(), runs_dir / name):
        if (path / MARKER).is_file():
            return RunFolder(path)
    known = ", ".join(path.relative_to(runs_dir).as_posix() for path in list_runs(runs_dir))
    cure = f"The runs there: {known}." if known else "Give its folder, or --runs-dir."
    raise InputError(f"'{name}' is neither a run folder nor a run in {runs_dir}. {cure}")


def list_runs(runs_dir: Path) -> list[Path]:
    """The run folders, also those with a name like `may/eval`. An import's hidden draft is left out."""
    markers = (marker for depth in (1, 2, 3) for marker in runs_dir.glob("*/" * depth + MARKER))
    return sorted(marker.parent for marker in markers if not marker.parent.match(".*.part"))


@dataclass(frozen=True, kw_only=True)
class Sitting:
    process: FileName
    """As in the reservations that it made."""
    started: float
    ended: float | None = None
    status: str = "running"
    cap: float
    arguments: tuple[str, ...]
    """What followed the command, in a form that is fit to publish."""
    samples: dict[str, int]
    """How many it asked for, by group."""
    has_launcher: bool = False
    """If so, other processes made its calls."""
    command: str = "run"
    version: str | None = None
    """Of the package. Release 1.1 does not record it."""
    stamp: str | None = None
    """That of the folder in which it ran. `read_sittings` keeps it only while it is in that folder."""


@dataclass(frozen=True)
class OwnCommand:
    """A sitting's words with the user's paths. They count only in the folder where it ran."""

    arguments: tuple[str, ...]
    to_go_on: tuple[str, ...] | None = None
    """If it left work undone, what must follow `receipts resume RUN` to do that."""


_OWN_COMMAND = TypeAdapter(OwnCommand)
_SITTING = TypeAdapter(Sitting)


def write_sitting(folder: RunFolder, sitting: Sitting) -> None:
    replace_file(_path(folder, sitting.process), _SITTING.dump_json(sitting, indent=1).decode() + "\n")


def end_sitting(folder: RunFolder, status: str) -> None:
    """Note how this process's sitting ended, if it recorded one."""
    if sitting := _read(_path(folder, folder.locks.process)):
        write_sitting(folder, replace(sitting, ended=time.time(), status=status))


def write_own_command(folder: RunFolder, command: OwnCommand) -> None:
    path = folder.path / "commands" / f"{folder.locks.process}.json"
    replace_file(path, [_OWN_COMMAND.dump_json(command), b"\n"])


def own_command(folder: RunFolder, sitting: Sitting) -> OwnCommand | None:
    with contextlib.suppress(OSError, ValueError):
        path = folder.path / "commands" / f"{sitting.process}.json"
        return _OWN_COMMAND.validate_json(path.read_bytes()) if sitting.stamp else None
    return None


def own_groups(folder: RunFolder) -> set[str]:
    """The ids of the groups whose stored settings a command wrote in this very folder."""
    return {id for sitting in read_sittings(folder) if sitting.stamp for id in sitting.samples}


def read_sittings(folder: RunFolder) -> list[Sitting]:
    """In order. One whose file is damaged counts as not recorded."""
    found = filter(None, map(_read, folder.path.glob("sittings/*.json")))
    stamp = folder.stamp
    trusted = (sitting if sitting.stamp == stamp else replace(sitting, stamp=None) for sitting in found)
    return sorted(trusted, key=lambda sitting: sitting.started)


def _path(folder: RunFolder, process: str) -> Path:
    return folder.path / "sittings" / f"{process}.json"


def _read(path: Path) -> Sitting | None:
    with contextlib.suppress(OSError, ValueError):
        return _SITTING.validate_json(path.read_bytes())
    return None
