"""What a page is made of. Every string here is plain text: each renderer escapes it for its medium."""

import contextlib
import datetime as dt
import sys
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

from receipts_exp.task import Result

BEST = "★"
"""Ends the best cell of a table's row."""

LEFT_OUT = "(left out)"
"""Stands for text that an export did not hold."""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "aside", "warning", "verbatim", "answer"] = "plain"


@dataclass(frozen=True)
class Point:
    """An item of a list that stands out, with a list of its own."""

    text: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str | Point]

    @property
    def points(self) -> list[Point]:
        return [item if isinstance(item, Point) else Point(item) for item in self.items]


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    shades: Sequence[Sequence[float | None]] = ()
    """For each cell, a share from 0 to 1 that the HTML page colours it by."""


@dataclass(frozen=True)
class Quote:
    text: str
    source: str
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Fold:
    """A section that starts collapsed in HTML. Elsewhere it is shown under a heading."""

    summary: str
    blocks: Sequence["Block"]
    alert: str = ""
    """A few words on what went wrong inside, which the HTML page shows while the fold is closed."""


@dataclass(frozen=True)
class Timeline:
    """A strip of dates for each label. Only the HTML page draws it."""

    caption: str
    first: dt.date
    last: dt.date
    dates: Mapping[str, Sequence[dt.date]]
    steps: int = 1
    """Grid lines divide the span into this many equal parts."""


@dataclass(frozen=True)
class Bars:
    """Shares in equal bins from 0 to 1. A bin with no value is None."""

    label: str
    heights: Sequence[float | None]
    reference: Sequence[float | None]
    """What each bar is to be compared with."""
    marks: Sequence[float] = ()
    """Places on the axis to draw a line at."""


@dataclass(frozen=True)
class Profile:
    """Rows of bars along one axis. Only the HTML page draws it."""

    caption: str
    axis: str
    rows: Sequence[Bars]


@dataclass(frozen=True)
class Figure:
    """A chart, drawn twice: for a wide screen and for a phone. Only the HTML page shows it."""

    caption: str
    wide_svg: bytes
    narrow_svg: bytes


Block = Heading | Text | Bullets | Table | Quote | Fold | Timeline | Profile | Figure


def sections(page: Iterable[Block]) -> tuple[list[Block], list[list[Block]]]:
    """What precedes the first heading of level 2, and each such heading with what follows it."""
    parts: list[list[Block]] = [[]]
    for block in page:
        if isinstance(block, Heading) and block.level == 2:
            parts.append([])
        parts[-1].append(block)
    return parts[0], parts[1:]


GRADES = "second_pass"
"""The key of a sample's detail under which `receipts judge` adds its grades."""


UNGRADED = "ungraded"
"""The key of a sample's detail that gives, by metric, the range which missing grades leave open."""


def grade_blocks(result: Result, part: int | None) -> list[Block]:
    """What judges said of one part of a sample or, with None, of the whole of it."""
    return [
        Text(
            f"Judge, on {each['metric']}: {each['grade']}{'' if each['trusted'] else ' (no verdict)'}. "
            f"{each['reason']}",
            "aside",
        )
        for each in result.detail.get(GRADES, ())
        if each["part"] == part
    ]


@dataclass(frozen=True)
class PaidCall:
    stage: str
    sample: str
    """Or the request's owner."""
    usd: float
    seconds: float


@dataclass(frozen=True)
class Shown:
    """A group, as a view sees it."""

    label: str
    facts: Mapping[str, Any]
    completed: Sequence[Result]
    keys: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Those of `GroupSpec.keys`."""
    calls: Sequence[PaidCall] = field(default=(), kw_only=True)
    means: Mapping[str, float | None] = field(default_factory=dict, kw_only=True)
    """Of the task's metrics, as the report has them."""


class View:
    """A task's own parts of a page. This plain one serves any task that brings none."""

    question: str | None = None
    """The metric to ask about, for a run whose `TaskInfo` names none."""
    outcomes: Sequence[str] = ()
    """The task's own reasons for rejecting a reply, which `show --outcome` then accepts in any run."""

    definitions: Mapping[str, str] = MappingProxyType({})
    """By a metric's name, what it measures."""
    count_key: str | None = None
    """The config key that sets how many samples a group has."""
    shorter_prompt: str = ""
    """A setting that shows the model a tenth of the text."""

    def item(self, result: Result) -> Hashable | None:
        """What the sample was asked, if samples repeat their questions and groups share them."""
        return None

    def with_text(self, data: str, facts: Mapping[str, Any], result: Result) -> Result:
        """The result with any text that was left out of it and is public. `data` is its group's."""
        return result

    def title(self, sample: str, result: Result) -> str:
        return f"Sample {sample}"

    def sample(self, result: Result) -> list[Block]:
        return [Bullets([f"{key}: {value}" for key, value in result.detail.items()])] if result.detail else []

    def frames(self, result: Result) -> dict[str, list[dict[str, Any]]]:
        """A sample's rows in the task's own DataFrames, by the attribute that a run object gives them."""
        return {}

    def reply(self, text: str, facts: Mapping[str, Any]) -> list[str]:
        """Sentences on a call's reasoning or raw reply, which may be cut off. `facts` are its group's."""
        return []

    def essence(self, result: Result) -> object:
        """A value that is equal for two results exactly when they are the same sample."""
        return result.metrics, result.detail

    def figures(self, group: Shown) -> dict[str, float | None]:
        """Numbers that belong to a whole group, for the JSON report."""
        return {}

    def sections(self, groups: Sequence[Shown]) -> list[Block]:
        return []

    def findings(self, groups: Sequence[Shown]) -> list[str]:
        """Sentences for a report's further findings."""
        return []

    def warnings(self, group: Shown) -> list[str]:
        return []

    def run_warnings(self, groups: Sequence[Shown]) -> list[str]:
        """About groups on the same data, taken together."""
        return []

    def side_by_side(self, sample: str, results: Mapping[str, Result]) -> Fold | None:
        """One sample's results, by group. The page lists first those on which the groups differ most."""
        return None

    def fixed(self, group: Shown) -> set[str]:
        """The metrics whose values follow from how the group was made. They are shown, but not tested."""
        return set()

    def why_other_data(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
        """Given the facts of two groups with equal settings but other data, a likely cause."""
        return None

    def is_edited_data(self, old: Mapping[str, Any], new: Mapping[str, Any], moved: Collection[str]) -> bool:
        """Given the facts of two groups on different data, whether the new is the old after an edit.

        `moved` holds the config keys that name another file than they did.
        """
        return not moved

    def most_clusters(self, group: Shown) -> int | None:
        """How many clusters the data has, if that is known, so that no report advises more."""
        return None

    def describe(self, group: Shown) -> str | None:
        """The group in a few plain words, for the sentence that answers the run's question."""
        return None


OWN_FOLDERS: list[Path] = []
"""Those that the user has named as holding their code."""


def own_view(name: str) -> type[View] | None:
    """The view with this dotted path. A run folder names it, so it must be loaded, or ours, or the user's."""
    module, _, kind = name.replace(":", ".").rpartition(".")
    top = module.partition(".")[0]
    is_named = any((folder / f"{top}.py").is_file() or (folder / top).is_dir() for folder in OWN_FOLDERS)
    if top.isidentifier() and (is_named or top == "receipts_exp"):
        with contextlib.suppress(ImportError):
            import_module(module)
    found = vars(sys.modules[module]).get(kind) if sys.modules.get(module) else None
    return found if isinstance(found, type) and issubclass(found, View) else None


@contextlib.contextmanager
def views_from(folder: str | None) -> Iterator[None]:
    named = [Path(folder).absolute()] if folder else []
    sys.path.extend(map(str, named))
    OWN_FOLDERS.extend(named)
    try:
        yield
    finally:
        del OWN_FOLDERS[len(OWN_FOLDERS) - len(named) :]


def loaded_views(kind: type[View] = View) -> set[str]:
    """The modules that define a view."""
    return {kind.__module__}.union(*map(loaded_views, kind.__subclasses__()))
