"""Compose configs with Hydra, and expand a sweep into its jobs without running or writing anything.

Hydra's public entry point runs each job as it composes it, so this uses the classes behind it. They are
why `hydra-core` is held to 1.3.
"""

import contextlib
import difflib
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from receipts_exp.cli.overrides import key_of
from receipts_exp.cli.presets import CONF, presets
from receipts_exp.errors import InputError
from receipts_exp.secrets import scrub

_FAULTS = (HydraException, OmegaConfBaseException, YAMLError)


@dataclass(frozen=True)
class Composed:
    """One job's settings, as plain values."""

    values: dict[str, Any]
    choices: dict[str, str | None]
    """The option chosen in each config group."""


@dataclass(frozen=True)
class Sweep:
    jobs: list[Composed]
    has_launcher: bool


def plain(config: DictConfig, choices: Any) -> Composed:
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
    return Composed(cast(dict[str, Any], values), dict(choices))


def allow_imports(folders: Sequence[str]) -> None:
    """Let a `_target_` name a module in these folders. They come last, so they hide no library."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)


class Composer:
    def __init__(
        self, config_dir: str | None = None, config_path: str | None = None, name: str = "config"
    ) -> None:
        self.name = name
        self.import_dirs = [str(Path(folder).resolve()) for folder in (config_dir, ".") if folder]
        for folder in (config_dir, config_path):
            if folder and not Path(folder).is_dir():
                raise InputError(f"The config folder {folder} does not exist. Check its path.")
        search = create_config_search_path(str(Path(config_path).resolve() if config_path else CONF))
        if config_dir:
            search.prepend(
                "command-line", f"file://{self.import_dirs[0]}", SearchPathQuery(provider="schema")
            )
            if hidden := [
                p for p in Path(config_dir).rglob("*.yaml") if (CONF / p.relative_to(config_dir)).exists()
            ]:
                raise InputError(
                    f"{hidden[0]} has the name of a built-in file, which would be used instead. Rename it."
                )
        allow_imports(self.import_dirs)
        setbase("1.3")
        GlobalHydra.instance().clear()
        self.hydra = Hydra.create_main_hydra2("receipts", search)
        self._defaults: dict[tuple[str, ...], Composed] = {}

    def sweep(self, overrides: Sequence[str], *, multirun: bool) -> Sweep:
        """Every job of a command, its preset's own sweep included."""
        given = self._expand(overrides)
        first = self._load(given[0])
        if "BasicSweeper" not in first.hydra.sweeper._target_:
            raise InputError(
                "Only Hydra's basic sweeper is supported: a sweep is checked whole before it runs."
            )
        own = [f"{key}={values}" for key, values in (first.hydra.sweeper.params or {}).items()]
        if len(given) > 1 and not multirun and first.hydra.mode != RunMode.MULTIRUN:
            raise InputError("A value with commas is a sweep: add -m. To pass commas in one value, quote it.")
        listed = {word: job for job in given for word in job if key_of(word) == "experiment"}
        for word, job in listed.items() if len(listed) > 1 else ():
            if self._load(job).hydra.sweeper.params:
                raise InputError(
                    f"{word} is a sweep, so it cannot be listed with another preset. Run it alone."
                )
        jobs = self._expand([*own, *overrides]) if own else given
        composed = [self.compose(job, first if job == given[0] else None) for job in jobs]
        return Sweep(composed, "BasicLauncher" not in first.hydra.launcher._target_)

    def compose(self, overrides: Sequence[str], loaded: DictConfig | None = None) -> Composed:
        config = loaded or self._load(overrides)
        with self.explaining(overrides):
            return plain(config, config.hydra.runtime.choices)

    def defaults_for(self, job: Composed) -> Composed:
        """The task's defaults, with the job's own condition or memory."""
        groups = "task", job.values["task"]["head"]
        chosen = tuple(f"{group}={job.choices[group]}" for group in groups if job.choices.get(group))
        if chosen not in self._defaults:
            self._defaults[chosen] = self.compose(chosen)
        return self._defaults[chosen]

    def _expand(self, overrides: Sequence[str]) -> list[list[str]]:
        with self.explaining(overrides):
            parsed = OverridesParser.create(self.hydra.config_loader).parse_overrides(list(overrides))
            return BasicSweeper.split_arguments(parsed, None)[0]

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        with self.explaining(overrides):
            return self._config(overrides)

    def _config(self, overrides: Sequence[str]) -> DictConfig:
        return self.hydra.config_loader.load_configuration(self.name, list(overrides), RunMode.RUN)

    @contextlib.contextmanager
    def explaining(self, overrides: Sequence[str]) -> Iterator[None]:
        """Turn Hydra's errors into a line or two that say what is allowed."""
        try:
            yield
        except _FAULTS as error:
            raise InputError(scrub(self._explain(error, overrides))) from error

    def _explain(self, error: Exception, overrides: Sequence[str]) -> str:
        text = str(error).strip()
        if isinstance(error, OverrideParseException):
            return f"Cannot read {error.override}. Quote a value that has spaces or signs: \"key='a value'\"."
        if isinstance(error, MissingConfigException) and error.missing_cfg_file:
            group, _, wanted = error.missing_cfg_file.partition("/")
            options = [*(error.options or ()), *(presets() if group == "experiment" else ())]
            if group == "hydra" and "launcher" in wanted:
                return f"Hydra has no {wanted}. Install the `joblib` or `submitit` extra of receipts-exp."
            if options:
                allowed = ", ".join(sorted({option for option in options if not option.startswith("_")}))
                return f"{group}={wanted} does not exist. Choose from: {allowed}."
        if unknown := re.match(r"Could not override '([^']+)'", text):
            return self._unknown_key(unknown[1], overrides)
        return "The settings cannot be composed: " + " ".join(" ".join(text.splitlines()[:2]).split())

    def _unknown_key(self, key: str, overrides: Sequence[str]) -> str:
        loader = self.hydra.config_loader
        groups = [word for word in overrides if loader.get_group_options(key_of(word).partition("@")[0])]
        try:
            node: Any = self._config([word for word in groups if key_of(word) != key])
        except _FAULTS:
            return f"{key} is not a setting here."
        *parents, last = key.split(".")
        place = []
        for part in parents:
            if not isinstance(node.get(part), DictConfig):
                last = part
                break
            node = node[part]
            place.append(part)
        names = [str(name) for name in node if name not in ("hydra", "_target_")] + (
            [] if place else ["experiment"]
        )
        if not place and last.removeprefix("model@") in ("memory", "judge", "beam"):
            return f"{key} is a setting of the BEAM task. Add task=beam, or one of its presets."
        near = difflib.get_close_matches(last, names, 1)
        guess = f" Did you mean {'.'.join([*place, near[0]])}?" if near else ""
        under = f" under {'.'.join(place)}" if place else ""
        return f"{key} is not a setting here.{guess}\nAllowed{under}: {', '.join(names)}."
