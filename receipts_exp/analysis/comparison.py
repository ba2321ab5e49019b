"""Runs side by side: which groups are alike, what changed between them, and whether it mattered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from receipts_exp.analysis.differences import Difference, Pair, differences
from receipts_exp.analysis.report import ALL_PAIRS_UP_TO, Report, build_report
from receipts_exp.analysis.summary import Summary
from receipts_exp.errors import InputError
from receipts_exp.moved import moved_method
from receipts_exp.store.folder import MARKER
from receipts_exp.store.run import open_run
from receipts_exp.task import Metric

NOT_RECORDED = "not recorded"


@dataclass(frozen=True, eq=False)
class Comparison:
    reports: Sequence[Report]
    metric: str | None = None
    """The question, if it is not that of the runs."""

    @cached_property
    def pairs(self) -> list[Pair]:
        first, *others = self.reports
        few = len(self.reports) <= ALL_PAIRS_UP_TO
        runs = combinations(self.reports, 2) if few else ((first, other) for other in others)
        return [pair for a, b in runs for pair in _like_groups(a, b)]

    @cached_property
    def differences(self) -> list[Difference]:
        """Each is the earlier run's group minus the later one's, in the order that they were given."""
        return differences(self.pairs, self.question, sequential=self.sequential, margin=self.margin)

    def question(self, group: Summary) -> Metric:
        """The one that was asked for, else that of the last run that names one."""
        asked = (report.run.folder.study.metric for report in reversed(self.reports))
        return group.question(self.metric or next(filter(None, asked), None))

    @property
    def margin(self) -> float | None:
        """That of the last run which has one for this question."""
        for report in reversed(self.reports):
            margin = report.run.folder.study.margin
            if margin and all(report.question(each) == self.question(each) for each in report.groups):
                return margin
        return None

    @property
    def sequential(self) -> bool:
        return any(report.sequential for report in self.reports)

    def regressions(self) -> list[Difference]:
        """Where a later run is really worse than the first, or an error if nothing was tested."""
        found = [each for each in self.differences if each.answers and each.a in self.reports[0].groups]
        if not any(each.contrast.p is not None and each.metric.better for each in found):
            raise InputError(
                "Nothing could be tested, so the gate cannot pass. The runs need like groups with two "
                "finished samples or more, and a --metric that has a better side."
            )
        return [each for each in found if each.worse is each.b]

    @cached_property
    def groups(self) -> list[Summary]:
        """All of them, with like groups next to each other."""
        partners: dict[Summary, list[Summary]] = {
            each: [] for report in self.reports for each in report.groups
        }
        for a, b in self.pairs:
            partners[a].append(b)
        return list(dict.fromkeys(each for group, like in partners.items() for each in (group, *like)))

    warnings = moved_method("reports.warnings:about_comparison")
    as_json = moved_method("reports.as_json:runs_json")


def compare_runs(
    given: Sequence[str | Report], runs_dir: Path | None = None, metric: str | None = None
) -> Comparison:
    """Each is a run's name, its folder, `RUN:GROUP` or a report."""
    if len(given) < 2:
        raise InputError("compare needs two runs or more. For the groups of one run, use `receipts report`.")
    reports = [_open(each, runs_dir) if isinstance(each, str) else each for each in given]
    told_apart = {(report.run.name, report.chosen and report.groups[0].group.label) for report in reports}
    if len(told_apart) < len(reports):  # then they are named as they were given
        typed = [each if isinstance(each, str) else str(each.run.folder.path) for each in given]
        names = [f"{name} #{i + 1}" if typed.count(name) > 1 else name for i, name in enumerate(typed)]
        reports = [
            replace(r, run=replace(r.run, name=name), groups=[replace(each, run=name) for each in r.groups])
            for r, name in zip(reports, names, strict=True)
        ]
    found = Comparison(reports, metric)
    measured = [{each.name: None for each in side.metrics} for pair in found.pairs for side in pair]
    if metric is not None and (lacking := [own for own in measured if metric not in own]):
        raise InputError(
            f"--metric {metric} is not measured in every run. Choose from: {', '.join(lacking[0])}."
        )
    return found


def _open(name: str, runs_dir: Path | None) -> Report:
    """A run's name or a group's label may hold a colon too, so the longest name of a run wins."""
    homes = Path(), runs_dir or Path("runs")
    ends = [len(name), *(end for end in reversed(range(len(name))) if name[end] in ":/")]
    end = next((e for e in ends if any((home / name[:e] / MARKER).is_file() for home in homes)), len(name))
    report = build_report(open_run(name[:end], runs_dir))
    return report if end == len(name) else replace(report, groups=[report.find(name[end + 1 :])], chosen=True)


def changed_settings(a: Summary, b: Summary) -> dict[str, tuple[Any, Any]]:
    """Each setting that can change a result and differs, with both values."""
    ours, theirs = a.settings, b.settings
    changed = {}
    for key in {**ours, **theirs}:
        x = ours.get(key, NOT_RECORDED if a.group.is_from_traces else None)
        y = theirs.get(key, NOT_RECORDED if b.group.is_from_traces else None)
        if x != y and {repr(x), repr(y)} != {repr(None), repr(NOT_RECORDED)}:
            changed[key] = x, y
    if (
        not changed
        and a.group.data == b.group.data
        and not (a.group.is_from_traces or b.group.is_from_traces)
    ):
        parts = a.group.parts, b.group.parts  # an edited prompt keeps its name
        changed = {key: (x, parts[1].get(key)) for key, x in parts[0].items() if x != parts[1].get(key)}
    return changed


def _like_groups(a: Report, b: Report) -> Iterator[Pair]:
    """Groups with equal labels, else those of a condition that occurs once in each run."""
    if (a.chosen or b.chosen) and len(a.groups) == len(b.groups) == 1:
        if a.groups[0].task.name == b.groups[0].task.name:
            yield a.groups[0], b.groups[0]
        return
    by_label = {(each.task.name, each.group.label): each for each in b.groups}
    by_head = {(each.task.name, each.group.head): each for each in b.groups}
    counts = [Counter((each.task.name, each.group.head) for each in report.groups) for report in (a, b)]
    for each in a.groups:
        head = each.task.name, each.group.head
        if (each.task.name, each.group.label) in by_label:
            yield each, by_label[each.task.name, each.group.label]
        elif counts[0][head] == counts[1][head] == 1:
            yield each, by_head[head]
