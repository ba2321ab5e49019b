"""What the config files say that is needed before Hydra reads them: the presets, and the keys of tasks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

PACKAGE = Path(__file__).resolve().parent.parent
EDITED = "_edited"
"""Follows the name of an edited prompt, where its text does not go along."""
CONF = next(path for path in (PACKAGE / "conf", PACKAGE.parent / "conf") if path.is_dir())


def presets() -> dict[str, str]:
    """Each preset's name and its file's second line, which describes it."""
    folder = CONF / "experiment"
    return {
        path.relative_to(folder).with_suffix("").as_posix(): path.read_text("utf-8")
        .split("\n")[1]
        .lstrip("# ")
        for path in sorted(folder.rglob("*.yaml"))
    }


@cache
def model_preset(name: str) -> dict[str, Any]:
    """The values of a file in `conf/model/`, with those that it inherits. Empty if there is no such file."""
    path = CONF / "model" / f"{name}.yaml"
    if path not in CONF.glob("model/*.yaml"):
        return {}
    own = yaml.safe_load(path.read_bytes())
    inherited = model_preset(own.pop("defaults", [""])[0])
    return {**inherited, **own, "price": inherited.get("price", {}) | own.get("price", {})}


@cache
def shipped_words() -> frozenset[str]:
    """The names of our presets, and every key and text in them."""

    def texts(value: object) -> Iterator[str]:
        inner = (
            [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        yield from (
            [value, *value.split(",")]
            if isinstance(value, str)
            else (x for each in inner for x in texts(each))
        )

    files = list(CONF.rglob("*.yaml"))
    names = (name for path in files for name in (path.stem, path.parent.name))
    return frozenset((*names, *texts([yaml.safe_load(path.read_bytes()) for path in files])))


def is_edited(config: Mapping[str, Any]) -> bool:
    """Whether its prompt has the name of one of ours, but another text."""
    prompt = config["prompt"] if isinstance(config.get("prompt"), dict) else {}
    ours = (x for x in map(_built_in, CONF.glob("prompt/*.yaml")) if x.get("name") == prompt.get("name"))
    return any(prompt.get(key, text) != text for each in ours for key, text in each.items())


def built_in_class(target: str) -> str | None:
    """The `_target_` of one of our presets, given as this or an earlier release spelt it."""
    return _targets().get(target.rpartition(".")[2]) if target.startswith("receipts_exp.") else None


@cache
def _targets() -> dict[str, str]:
    texts = "".join(path.read_text("utf-8") for path in CONF.rglob("*.yaml"))
    return {name: target for target, name in re.findall(r"_target_: (receipts_exp\.[\w.]+\.(\w+))", texts)}


@dataclass
class TaskKeys:
    """The keys of all tasks together."""

    roles: set[str] = field(default_factory=set)
    """Keys that hold a model, so that `judge=local` chooses a file in `conf/model/`."""
    personal: set[str] = field(default_factory=set)
    """Keys that name people. Their values are text as typed, and are redacted when stored."""
    paths: set[str] = field(default_factory=set)
    """Keys that name a file or a folder, beside those whose names end so."""
    implies: dict[str, str] = field(default_factory=dict)
    """For a key, the config choice that it needs."""
    owners: dict[str, list[str]] = field(default_factory=dict)
    """For a top-level key, the tasks that have it."""

    def is_path(self, key: str) -> bool:
        return key.endswith(("path", "_dir", "_file")) or key in self.paths


def task_keys(config_dir: str | None = None) -> TaskKeys:
    keys = TaskKeys()
    files = [
        *((path, _built_in(path)) for path in sorted(CONF.glob("task/*.yaml"))),
        *(
            (path, _read(path))
            for path in (sorted(Path(config_dir).glob("task/*.yaml")) if config_dir else ())
        ),
    ]
    for path, values in files:
        task = values.get("task") or {}
        keys.roles.update(task.get("roles") or ())
        keys.personal.update(task.get("personal") or ())
        keys.paths.update(task.get("paths") or ())
        keys.implies.update(task.get("implies") or {})
        groups = (group for item in values.get("defaults") or () if isinstance(item, dict) for group in item)
        for key in {*values, *(group.lstrip("/").rpartition("@")[2] for group in groups)}:
            keys.owners.setdefault(key, []).append(path.stem)
    return keys


def _read(path: Path) -> dict[str, Any]:
    """A broken file declares nothing here. Hydra reports it if the user chooses that task."""
    try:
        values = dict(yaml.safe_load(path.read_bytes()))
        return {**values, "task": dict(values.get("task") or {})}
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        return {}


_built_in = cache(_read)
