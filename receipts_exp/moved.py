"""Names that a release offered, and where they are now. The old import paths keep working.

A key is `module` or `module:name`, inside this package. Nothing here is imported until it is asked for.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

MOVED = {
    "analysis.intervals": "stats.intervals",
    "analysis.intervals:ALPHA": "stats.scores:ALPHA",
    "analysis.intervals:clustered_error": "stats.clustered:clustered_error",
    "analysis.intervals:variance": "stats.clustered:variance",
    "analysis.significance": "released",
    "analysis.significance:holm": "stats.contrasts:holm",
    "analysis.render.terminal": "cli.terminal",
    "cli.collect": "released",
    "cli.composer": "config.composer",
    "cli.derived": "experiment.outputs",
    "cli.derived:VIEWS": "released:VIEWS",
    "cli.experiment": "experiment.settings",
    "cli.experiment:Place": "experiment.settings:OutputSettings",
    "cli.exporting": "cli.published",
    "cli.imported_calls": "published.imported_calls",
    "cli.importing": "cli.published",
    "cli.launch": "released",
    "cli.mirror:mirror_after_run": "experiment.mirroring:mirror_after_run",
    "cli.mistakes": "config.config_errors",
    "cli.overrides": "config.overrides",
    "cli.presets": "config.presets",
    "cli.progress:show_progress": "released:show_progress",
    "cli.provenance": "experiment.provenance",
    "cli.sitting": "released",
    "cli.sitting:TERM_GRACE": "cli.signals:TERM_GRACE",
    "tasks.poems.published": "published",
    "tasks.poems.published.reading": "published.reading",
    "tasks.poems.published.traces": "published.traces",
    "tasks.poems.published.writing": "published.writing",
    "llm.client:request_body": "llm.protocols.openai:request_body",
    "llm.reply:ReplyBuilder": "llm.protocols.openai:ReplyBuilder",
}

_OLD_MODULES = {f"receipts_exp.{old.partition(':')[0]}" for old in MOVED}


def forward_moved_names() -> None:
    sys.meta_path.insert(0, _Finder())


def _find(module: str, name: str) -> Any:
    old = module.removeprefix("receipts_exp.")
    if f"{old}:{name}" in MOVED:
        return resolve_name(f"receipts_exp.{MOVED[f'{old}:{name}']}")
    if old in MOVED and not name.startswith("__"):
        return resolve_name(f"receipts_exp.{MOVED[old]}:{name}")
    raise AttributeError(f"module '{module}' has no attribute '{name}'")


class _Gone(Loader):
    """Makes a module that no longer has a file."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__)


class _Reduced(SourceFileLoader):
    """Loads a module that still has a file, but has lost some of its names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _Gone().exec_module(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _OLD_MODULES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _Gone(), is_package=True)
        spec.loader = _Reduced(name, spec.origin)
        return spec
