"""Names that a release offered, and where they are now. The old import paths keep working.

Paths are inside this package. Nothing here is imported until it is asked for.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

MOVED = {
    "analysis.calls": "analysis.spend",
    "analysis.samples": "analysis.records",
    "cli.folders": "cli.exporting cli.importing cli.mirror",
    "cli.run": "cli.plan",
    "cli.terminal": "analysis.render.terminal",
    "config.composer": "cli.composer",
    "config.mistakes": "cli.mistakes",
    "config.overrides": "cli.overrides",
    "config.presets": "cli.presets",
    "console": "cli.printing cli.progress cli.sitting",
    "conversation.chats.dates": "conversation.chats.calendars",
    "conversation.chats.reader": "conversation.chats.formats",
    "conversation.chats.table": "conversation.chats.columns",
    "conversation.chats.text_file": "conversation.chats.json_values",
    "experiment.mirroring": "cli.mirror",
    "experiment.running": "cli.derived",
    "experiment.settings": "cli.experiment cli.provenance",
    "grading.judge": "tasks.beam.metrics",
    "llm.client": "llm.sse",
    "llm.protocols.openai": "llm.client llm.reply",
    "llm.reply": "llm.answer",
    "memories": "tasks.beam.memories",
    "memories.agent": "tasks.beam.task",
    "memories.by_words": "tasks.beam.memories.bm25 tasks.beam.memories.focused",
    "memories.facts": "tasks.beam.memories.facts",
    "memories.history": "tasks.beam.chat tasks.beam.evidence",
    "memories.hybrid": "tasks.beam.memories.embedder tasks.beam.memories.hybrid",
    "memories.interface": "tasks.beam.memories.base tasks.beam.memories.llm",
    "memories.mem0": "tasks.beam.memories.mem0",
    "memories.questioning": "tasks.beam.metrics",
    "memories.search": "tasks.beam.memories.bm25 tasks.beam.memories.packing tasks.beam.memories.ranking",
    "memories.simple": "tasks.beam.memories.in_context tasks.beam.memories.no_memory "
    "tasks.beam.memories.oracle tasks.beam.memories.recent",
    "price": "llm.price",
    "prompting": "schemas templates",
    "published.exporting": "tasks.poems.published.writing",
    "published.poem_files": "published.exporting tasks.poems.published.writing",
    "published.importing": "cli.imported_calls",
    "published.traces": "tasks.poems.published.reading tasks.poems.published.traces",
    "released": "analysis.significance analysis.spend cli.collect "
    "cli.derived cli.launch cli.progress cli.sitting",
    "reports.charts": "analysis.charts",
    "reports.findings": "analysis.findings",
    "reports.formats": "analysis.formats",
    "reports.frames": "analysis.frames analysis.results",
    "reports.pages": "analysis.pages",
    "reports.render": "analysis.render.html analysis.render.markdown",
    "reports.samples": "analysis.samples",
    "reports.tables": "analysis.tables",
    "runner.costs": "runner.bounds runner.settlement",
    "runner.job": "runner.settings",
    "safe_text": "inert",
    "stats.clustered": "analysis.intervals",
    "stats.contrasts": "analysis.significance",
    "stats.intervals": "analysis.intervals",
    "stats.scores": "analysis.intervals",
    "store.files": "store.locks",
    "task": "tools",
    "tasks.beam.dataset": "tasks.beam.shapes",
    "tasks.beam.scoring": "tasks.beam.judge tasks.beam.metrics tasks.beam.prompts",
    "tasks.beam.sources": "tasks.beam.sources.folder tasks.beam.sources.hub tasks.beam.sources.json_file "
    "tasks.beam.sources.parquet tasks.beam.sources.record",
    "tasks.beam.task": "tasks.beam.settings",
    "tasks.poems.excerpt": "tasks.poems.timeline",
    "tasks.poems.pickers": "tasks.poems.draws",
    "tasks.poems.planted.task": "tasks.poems.planted.settings",
    "tasks.poems.poem": "tasks.poems.schema",
    "tasks.poems.settings": "tasks.poems.material",
    "tasks.poems.snippets": "tasks.poems.sentences",
    "tasks.poems.task": "tasks.poems.scoring",
}
"""For a module, the earlier ones whose names it has taken over."""
RENAMED = {
    "cli.experiment:Place": "experiment.settings:OutputSettings",
    "runner.attempts:Turn": "runner.attempts:NextAttempt",
}

_OLD = {*" ".join(MOVED.values()).split(), *(old.partition(":")[0] for old in RENAMED)}
_OLD_PACKAGES = {old.rpartition(".")[0] for old in _OLD}


def forward_moved_names() -> None:
    sys.meta_path.insert(0, _Finder())


def moved_method(place: str) -> Callable[[Any], Any]:
    """A released method whose work is now done by a function in a higher layer."""
    return lambda self: resolve_name(f"receipts_exp.{place}")(self)


def _find(old: str, name: str) -> Any:
    if f"{old}:{name}" in RENAMED:
        return resolve_name(f"receipts_exp.{RENAMED[f'{old}:{name}']}")
    for new in (new for new, olds in MOVED.items() if old in olds.split() and not name.startswith("__")):
        if name in (names := vars(import_module(f"receipts_exp.{new}"))):
            return names[name]
    raise AttributeError(f"module 'receipts_exp.{old}' has no attribute '{name}'")


class _Gone(Loader):
    """Makes a module that no longer has a file."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__.removeprefix("receipts_exp."))
        vars(module).setdefault("__path__", [])  # so that the modules that were inside it can be found


class _Reduced(SourceFileLoader):
    """Loads a module that still has a file, but has lost some of its names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _Gone().exec_module(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "receipts_exp" or not old or old not in _OLD | _OLD_PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _Gone(), is_package=True)
        spec.loader = _Reduced(name, spec.origin)
        return spec
