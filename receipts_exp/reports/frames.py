"""What the Python functions return, and CSV: DataFrames and figures, which a notebook shows as tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from receipts_exp.analysis.comparison import Comparison
from receipts_exp.analysis.differences import DIFFERENCE_COLUMNS, Difference
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import CALL_COLUMNS, call_record, sample_records
from receipts_exp.analysis.summary import Summary
from receipts_exp.page import Block
from receipts_exp.reports.answers import answers, comparison_answer
from receipts_exp.reports.as_json import flat_figures, group_json
from receipts_exp.reports.pages import comparison_page, report_page
from receipts_exp.reports.render import to_fragment, to_markdown
from receipts_exp.safe_text import spreadsheet_safe
from receipts_exp.store.names import setting, swept
from receipts_exp.store.records import Group
from receipts_exp.store.run import Run


@dataclass(frozen=True)
class RunFrames:
    name: str
    samples: pd.DataFrame
    """A row for each sample of each group: its status, metrics, cost and the task's details."""
    calls: pd.DataFrame
    """A row for each request, under the group that made it, so `cost_usd` adds up to the spend."""


def run_frames(run: Run) -> RunFrames:
    keys = swept(data.group for data in run.groups)
    samples = [_with_settings(x, data.group, keys) for data in run.groups for x in sample_records(data)]
    return RunFrames(run.name, pd.DataFrame(samples), _calls(run))


def _with_settings(row: Mapping[str, Any], group: Group, keys: Sequence[str]) -> dict[str, Any]:
    """A swept setting is a column, unless a figure has its name. A list or mapping is text, to group by."""
    own = {key: group.settings.get(key) for key in keys if key not in row}
    return {**row, **{key: setting(x) if isinstance(x, list | dict) else x for key, x in own.items()}}


def replies_frame(run: Run) -> pd.DataFrame:
    """The calls with their `reasoning` and raw `reply`, which are read from the journal only now."""
    texts = [run.journal.reply(call) for call in run.journal.calls.values()]
    return _calls(run).join(pd.DataFrame(texts, columns=["reply", "reasoning"]))


def _calls(run: Run) -> pd.DataFrame:
    labels = {data.group.id: data.group.label for data in (*run.groups, *run.dropped)}
    labels |= {each.review.id: f"judge of {each.review.metric}" for each in run.reviews}
    calls = [call_record(run, call, labels.get(call.reserve.group)) for call in run.journal.calls.values()]
    return pd.DataFrame(calls, columns=list(CALL_COLUMNS))


def tidy_csv(groups: Sequence[Summary]) -> str:
    """One row for each group, metric and set of samples."""
    rows = [
        {
            "run": each.run,
            "group": each.group.label,
            "id": each.group.id,
            **each.group.keys,
            "marks": each.marks.strip(" ()"),
            "attempted": each.attempted,
            "completed": each.data.count("completed"),
            "calls": each.calls.calls,
            "cost_usd": each.calls.usd,
            "metric": metric,
            "over": over,
            "n": found.n,
            "mean": found.mean,
            "low": found.low,
            "high": found.high,
        }
        for each in groups
        for over, estimates in each.estimates.items()
        for metric, found in estimates.items()
    ]
    return pd.DataFrame(rows).map(spreadsheet_safe).to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True, eq=False, repr=False)
class RunResult(RunFrames):
    """A run as it was when it was read. A task may add frames, as Poems add `lines`."""

    report: Report

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def path(self) -> Path:
        return self.report.run.folder.path

    @property
    def answer(self) -> str:
        return " ".join(answers(self.report))

    @property
    def spend_usd(self) -> float:
        return self.report.spend_usd

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each group: its counts, its cost, and each metric's mean over all samples."""
        return _groups(self.report.groups)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A row for each comparison of two groups, with its interval and its verdict."""
        return _differences(self.report.differences)

    @cached_property
    def replies(self) -> pd.DataFrame:
        """`calls`, with each call's raw `reply` and its `reasoning`."""
        return replies_frame(self.report.run)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name == "report" or name not in self._task_frames:
            raise AttributeError(f"This run has no `{name}`.")
        return self._task_frames[name]

    @cached_property
    def _task_frames(self) -> dict[str, pd.DataFrame]:
        frames: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for each in self.report.groups:
            for row in each.data.rows:
                whose = {"group": each.group.id, "label": each.group.label, **each.group.keys}
                for name, parts in each.view.frames(row.result).items():
                    frames[name] += [{**whose, "sample": row.sample, **row.result.facets, **p} for p in parts]
        return {name: pd.DataFrame(rows) for name, rows in frames.items()}

    def __repr__(self) -> str:
        return to_markdown(report_page(self.report, "brief"))

    def _repr_html_(self) -> str:
        return to_fragment(report_page(self.report, "tables"))


@dataclass(frozen=True, eq=False)
class ComparisonResult:
    comparison: Comparison

    @property
    def answer(self) -> str:
        return comparison_answer(self.comparison)

    @cached_property
    def groups(self) -> pd.DataFrame:
        return _groups(self.comparison.groups)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return _differences(self.comparison.differences)

    def __repr__(self) -> str:
        return to_markdown(comparison_page(self.comparison, "brief"))

    def _repr_html_(self) -> str:
        return to_fragment(comparison_page(self.comparison, "tables"))


class PlanResult:
    """Its attributes are the keys of `receipts plan --format json`, with `groups` as a DataFrame."""

    expected_usd: float
    worst_usd: float
    cap_usd: float
    spend_usd: float
    calls_left: int

    def __init__(self, figures: Mapping[str, Any], page: Sequence[Block]) -> None:
        vars(self).update(figures)
        self.groups, self._page = pd.DataFrame(figures["groups"]), page

    def __repr__(self) -> str:
        return to_markdown(self._page)

    def _repr_html_(self) -> str:
        return to_fragment(self._page)


def run_result(report: Report) -> RunResult:
    frames = run_frames(report.run)
    return RunResult(frames.name, frames.samples, frames.calls, report)


def _groups(groups: Sequence[Summary]) -> pd.DataFrame:
    keys = swept(each.group for each in groups)

    def flat(each: Summary) -> dict[str, Any]:
        figures = flat_figures(group_json(each))
        single = {key: value for key, value in figures.items() if not isinstance(value, dict | list)}
        row = {"run": each.run, **single, "settings": figures["settings"]}
        return _with_settings(row, each.group, keys)

    return pd.DataFrame(map(flat, groups))


def _differences(found: Iterable[Difference]) -> pd.DataFrame:
    return pd.DataFrame([each.as_json() for each in found], columns=list(DIFFERENCE_COLUMNS))
