"""Compose configs with Hydra, and expand a sweep into its jobs without running or writing anything.

Hydra's public entry point runs each job as it composes it, so this uses the classes behind it. They are
why `hydra-core` is held to 1.3.
"""

import argparse
import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from hydra.version import VersionBase, setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from receipts_exp.config.mistakes import (
    check_headers,
    explain_mistake,
    name_prompt,
    unknown_key,
    unread_headers,
)
from receipts_exp.config.overrides import in_quotes, key_of
from receipts_exp.config.presets import CONF, task_keys
from receipts_exp.errors import InputError
from receipts_exp.secrets import scrub

T = TypeVar("T")
_FAULTS = (HydraException, OmegaConfBaseException, YAMLError)
_PER_APPLICATION: tuple[type, ...] = (GlobalHydra, HydraConfig, JobRuntime, VersionBase)


@dataclass(frozen=True)
class Composed:
    """One job's settings, as plain values."""

    values: dict[str, Any]
    choices: dict[str, str | None]
    """The option chosen in each config group."""
    overrides: tuple[str, ...] = ()
    unused: dict[str, Any] = field(default_factory=dict)
    """By dotted key, stored values that this job neither needs nor takes. They are stored again."""


class _Fitted(NamedTuple):
    config: DictConfig
    overrides: list[str]
    left_out: dict[str, InputError]


@dataclass(frozen=True)
class Sweep:
    jobs: list[Composed]
    has_launcher: bool


def plain(config: DictConfig, choices: Any) -> Composed:
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values = OmegaConf.to_container(job, resolve=True, throw_on_missing=True)
    return Composed(cast(dict[str, Any], values), dict(choices))


def check_sweep(jobs: Sequence[object], *, is_allowed: bool) -> None:
    if len(jobs) > 1 and not is_allowed:
        raise InputError("A value with commas is a sweep: add -m. To pass commas in one value, quote it.")


def allow_imports(folders: Sequence[str]) -> None:
    """Let a `_target_` name a module in these folders. They come last, so they hide no library."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def with_plain_values(function: Callable[[Composed], T], config: DictConfig) -> T:
    """Call the function in a launcher's job, with that job's settings."""
    hydra = HydraConfig.get()
    return function(replace(plain(config, hydra.runtime.choices), overrides=tuple(hydra.overrides.task)))


class Composer:
    def __init__(
        self, config_dir: str | None = None, config_path: str | None = None, name: str = "config"
    ) -> None:
        self.name, self.config_dir, self.config_path = name, config_dir, config_path
        self.import_dirs = [str(Path(folder).resolve()) for folder in (config_dir, ".") if folder]
        self.keys = task_keys(config_dir)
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
        self._unread_headers = dict(unread_headers(config_dir)) if config_dir else {}
        allow_imports(self.import_dirs)
        setbase("1.3")
        GlobalHydra.instance().clear()
        self.hydra = Hydra.create_main_hydra2("receipts", search)
        self._fitted: dict[tuple[str, ...], tuple[Composed, dict[str, InputError]]] = {}

    def sweep(self, overrides: Sequence[str], *, multirun: bool) -> Sweep:
        """Every job of a command, its preset's own sweep included."""
        given = self.expand(overrides)
        first = self._fit(given[0])
        hydra = first.config.hydra
        if "BasicSweeper" not in hydra.sweeper._target_:
            raise InputError(
                "Only Hydra's basic sweeper is supported: a sweep is checked whole before it runs."
            )
        own = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
        check_sweep(given, is_allowed=multirun or hydra.mode == RunMode.MULTIRUN)
        listed = {word: job for job in given for word in job if key_of(word) == "experiment"}
        for word, job in listed.items() if len(listed) > 1 else ():
            if self._fit(job).config.hydra.sweeper.params:
                raise InputError(
                    f"{word} is a sweep, so it cannot be listed with another preset. Run it alone."
                )
        jobs = self.expand([*own, *overrides]) if own else given
        composed, unused = [], None
        for job in jobs:
            fitted = first if job == given[0] else self._fit(job)
            composed.append(self.compose(fitted.overrides, fitted.config))
            unused = {key: error for key, error in fitted.left_out.items() if unused is None or key in unused}
        if unused:
            raise next(iter(unused.values()))
        return Sweep(composed, "BasicLauncher" not in hydra.launcher._target_)

    def compose(self, overrides: Sequence[str], loaded: DictConfig | None = None) -> Composed:
        config = loaded or self._load(overrides)
        with self.explaining(overrides):
            name_prompt(config, self.hydra.config_loader, overrides)
            return replace(plain(config, config.hydra.runtime.choices), overrides=tuple(overrides))

    def launch(self, function: Callable[[DictConfig], T], jobs: Sequence[Composed], folder: Path) -> list[T]:
        """Call the function on each job's config, through the launcher. `folder` is for Hydra's own files."""
        own = [word for word in jobs[0].overrides if key_of(word).startswith("hydra")]
        where = f"hydra.sweep.dir={in_quotes(str(folder))}"
        with self.explaining(jobs[0].overrides):
            config = self.hydra.compose_config(self.name, [where, *jobs[0].overrides], RunMode.MULTIRUN)
            context = HydraContext(self.hydra.config_loader, Callbacks(config))
            launcher = Plugins.instance().instantiate_launcher(context, function, config)
            batch = [[word for word in job.overrides if word not in own] for job in jobs]
            return [returned.return_value for returned in launcher.launch(batch, initial_job_idx=0)]

    def describe(
        self, overrides: list[str], cfg: str | None, info: str | None, package: str | None, *, resolve: bool
    ) -> str:
        """The text of Hydra's `--cfg`, else of its `--info`, else of its own help, with no secret."""
        with contextlib.redirect_stdout(io.StringIO()) as text, self.explaining(overrides):
            if cfg:
                self.hydra.show_cfg(self.name, overrides, cfg, package, resolve)
            elif info:
                self.hydra.show_info(info, self.name, overrides)
            else:
                self.hydra.hydra_help(self.name, get_args_parser(), argparse.Namespace(overrides=overrides))
        return scrub(text.getvalue())

    def defaults_for(self, job: Composed) -> Composed:
        """The task's defaults, with the job's own choice in the config group that heads its label."""
        groups = "task", job.values["task"]["head"]
        chosen = [f"{g}={job.choices[g]}" for g in groups if job.choices.get(g) in self.options(g)]
        return self.fitted(chosen)[0]

    def fitted(self, overrides: Sequence[str]) -> tuple[Composed, dict[str, InputError]]:
        """One job, and the keys that were left out because its choices lack them."""
        if (key := tuple(overrides)) not in self._fitted:
            fitted = self._fit(overrides)
            self._fitted[key] = self.compose(fitted.overrides, fitted.config), fitted.left_out
        return self._fitted[key]

    def options(self, group: str) -> list[str]:
        """Empty unless this names a config group."""
        is_a_name = re.fullmatch(r"\w+(@\w+)?", group) and group != "hydra"
        return self.hydra.config_loader.get_group_options(group.partition("@")[0]) if is_a_name else []

    def choosing(self, choices: Mapping[str, str], but: Collection[str]) -> list[str]:
        """The words that make these choices. The task and the preset decide which groups there are."""
        first = [f"{group}={choices[group]}" for group in ("experiment", "task") if group in choices]
        usual = self.fitted(first)[0].choices
        others = {g: option for g, option in choices.items() if g not in but and usual.get(g) != option}
        return [*first, *(f"{'+' * (g not in usual)}{g}={option}" for g, option in others.items())]

    def expand(self, overrides: Sequence[str]) -> list[list[str]]:
        with self.explaining(overrides):
            parsed = OverridesParser.create(self.hydra.config_loader).parse_overrides(list(overrides))
            return BasicSweeper.split_arguments(parsed, None)[0]

    def _fit(self, overrides: Sequence[str]) -> _Fitted:
        """Load a job, leaving out any key that its choices lack. In a sweep, another job may have it."""
        kept, left_out = list(overrides), dict[str, InputError]()
        while True:
            try:
                return _Fitted(self._load(kept), kept, left_out)
            except InputError as error:
                key = unknown_key(error.__cause__) or ""
                if "." not in key or key in left_out:
                    raise
                kept, left_out[key] = [word for word in kept if key_of(word) != key], error

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        with self.explaining(overrides):
            if self._unread_headers:
                check_headers(self._unread_headers, self.hydra.config_loader, self.name, overrides)
            return self._config(overrides)

    def _config(self, overrides: Sequence[str]) -> DictConfig:
        return self.hydra.config_loader.load_configuration(self.name, list(overrides), RunMode.RUN)

    @contextlib.contextmanager
    def explaining(self, overrides: Sequence[str]) -> Iterator[None]:
        """Turn Hydra's errors into a line or two that say what is allowed."""
        try:
            yield
        except _FAULTS as error:
            explained = explain_mistake(error, partial(self._groups_only, overrides), self.keys)
            raise InputError(scrub(explained)) from error

    def _groups_only(self, overrides: Sequence[str], key: str) -> DictConfig | None:
        options = self.hydra.config_loader.get_group_options
        try:
            return self._config(
                [w for w in overrides if key_of(w) != key and options(key_of(w).partition("@")[0])]
            )
        except _FAULTS:
            return None


@contextlib.contextmanager
def isolated(config_dir: str | None = None) -> Iterator[None]:
    """Afterwards Hydra's state, the resolvers, `sys.path` and the environment are as they were.

    Modules imported from `config_dir` are forgotten too, so that the next run sees an edit to them.
    """
    environment, path, modules = dict(os.environ), list(sys.path), set(sys.modules)
    resolvers = dict(BaseContainer._resolvers)
    theirs = {
        kind: Singleton._instances.pop(kind) for kind in _PER_APPLICATION if kind in Singleton._instances
    }
    try:
        yield
    finally:
        for kind in _PER_APPLICATION:
            Singleton._instances.pop(kind, None)
        Singleton._instances.update(theirs)
        BaseContainer._resolvers = resolvers
        sys.path[:] = path
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        for name in sys.modules.keys() - modules if config_dir else ():
            if _comes_from(name, Path(str(config_dir)).resolve()):
                del sys.modules[name]


def _comes_from(module: str, folder: Path) -> bool:
    top, file = module.partition(".")[0], Path(getattr(sys.modules[module], "__file__", None) or "")
    return top != "receipts_exp" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top))
