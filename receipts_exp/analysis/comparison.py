"""Runs side by side: which groups are alike, what changed between them, and whether it mattered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from receipts_exp.analysis.differences import Difference, Pair, are_the_same, differences
from receipts_exp.analysis.formats import setting
from receipts_exp.analysis.judges import unlike_judges
from receipts_exp.analysis.naming import settings_of
from receipts_exp.analysis.report import ALL_PAIRS_UP_TO, Report, apart_in_time, build_report, unfair
from receipts_exp.analysis.summary import Summary
from receipts_exp.errors import InputError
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

    def warnings(self) -> list[str]:
        found = []
        for a, b in self.pairs:
            both = f"{a.name} and {b.name}"
            changed = [key for key, values in changed_settings(a, b).items() if NOT_RECORDED not in values]
            if a.group.data != b.group.data:
                found.append(
                    f"{both} are on different Conversations or data, which alone can explain a difference."
                )
            if len(changed) > 1:
                found.append(
                    f"Several settings changed at once between {both} ({', '.join(changed)}), "
                    "so a difference cannot be put down to one of them."
                )
            if are_the_same(a, b):
                found.append(f"{both} are the very same {a.task.noun}s: their agreement shows nothing.")
        names = {each: each.name for each in self.groups}
        found += [*unfair(self.pairs, names, self.sequential), *apart_in_time(self.differences, names)]
        found += unlike_judges([report.run for report in self.reports])
        paired = {each for pair in self.pairs for each in pair}
        if alone := [each.name for each in self.groups if each not in paired]:
            found.append(f"Not compared, as no other run has a like group: {', '.join(alone)}.")
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            "runs": [report.as_json() for report in self.reports],
            "differences": [each.as_json() for each in self.differences],
            "settings": [
                {"a": a.name, "b": b.name, "changed": changed_settings(a, b)} for a, b in self.pairs
            ],
            "warnings": self.warnings(),
        }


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
    ends = [len(name), *(end for end in reversed(range(len(name))) if name[end] == ":")]
    end = next((e for e in ends if any((home / name[:e] / MARKER).is_file() for home in homes)), len(name))
    report = build_report(open_run(name[:end], runs_dir))
    return report if end == len(name) else replace(report, groups=[report.find(name[end + 1 :])], chosen=True)


def changed_settings(a: Summary, b: Summary) -> dict[str, tuple[Any, Any]]:
    """Each setting that can change a result and differs, with both values."""
    ours, theirs = settings_of(a), settings_of(b)
    changed = {}
    for key in {**ours, **theirs}:
        x = ours.get(key, NOT_RECORDED if a.group.imported else None)
        y = theirs.get(key, NOT_RECORDED if b.group.imported else None)
        if x != y and {repr(x), repr(y)} != {repr(None), repr(NOT_RECORDED)}:
            changed[key] = x, y
    if not changed and a.group.data == b.group.data and not (a.group.imported or b.group.imported):
        parts = a.group.parts, b.group.parts  # an edited prompt keeps its name
        changed = {key: (x, parts[1].get(key)) for key, x in parts[0].items() if x != parts[1].get(key)}
    return changed


def changed_texts(comparison: Comparison, a: Summary, b: Summary) -> dict[str, str]:
    """For each setting that is a text of the prompt and differs, the lines that were removed and added."""
    folders = {each: report.run.folder for report in comparison.reports for each in report.groups}
    if not all(side.data.calls for side in (a, b)):
        return {}
    ours, theirs = (folders[side].config(side.group).get("prompt") or {} for side in (a, b))
    texts = {}
    for key in ours.keys() & theirs.keys() - {"name"}:
        old, new = (setting(side[key]).splitlines() for side in (ours, theirs))
        if lines := list(unified_diff(old, new, lineterm="", n=1))[2:]:
            texts[f"prompt.{key}"] = "\n".join(line for line in lines if not line.startswith("@@"))
    return dict(sorted(texts.items()))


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
