"""A run's groups, the differences between them, and its spend."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from receipts_exp.analysis.calls import best_estimates, call_figures
from receipts_exp.analysis.choice import Choice, ranked
from receipts_exp.analysis.differences import Difference, Pair, differences
from receipts_exp.analysis.ladders import Climb, climbs
from receipts_exp.analysis.summary import Summary, view_of
from receipts_exp.errors import InputError
from receipts_exp.moved import moved_method
from receipts_exp.page import View
from receipts_exp.store.folder import read_sittings
from receipts_exp.store.run import GroupData, Run
from receipts_exp.task import Metric

ALL_PAIRS_UP_TO = 6
"""Past this many groups, other metrics than the question are compared with a baseline only."""
_QUESTION_PAIRS_UP_TO = 12
"""Past this many, only the pairs with the leader or the baseline get an interval and advice."""


@dataclass(frozen=True, eq=False)
class Report:
    run: Run
    groups: list[Summary]
    spend_usd: float
    """A call that several groups share is counted once."""
    best_estimate_usd: float
    baseline: str | None = None
    chosen: bool = False
    """It holds only the one group that the user named."""
    verdicts_only: bool = False
    """It tests the question alone, and gives no interval or advice, as the stopping rule needs no more."""

    def find(self, name: str) -> Summary:
        """The group that is printed so, or has this label or id; else the only one of this condition."""
        for matches in (
            [each for each in self.groups if name in (each.group.label, each.group.id)],
            [each for each in self.groups if name == each.short],
            [each for each in self.groups if name in _other_names(each)],
            [each for each in self.groups if each.group.head == name],
            [each for each in self.groups if len(name) >= 4 and each.group.id.startswith(name)],
        ):
            if len(matches) == 1:
                return matches[0]
        labels = ", ".join(f"'{each.short}'" for each in self.groups)
        raise InputError(f"{self.run.name} has no single group '{name}'. Choose from: {labels}.")

    @cached_property
    def comparable(self) -> list[list[Summary]]:
        """The groups, by task and data. Groups on different data are never compared or pooled."""
        sets = defaultdict(list)
        for each in self.groups:
            sets[each.task.name, each.group.data].append(each)
        return sorted(sets.values(), key=lambda groups: self.is_superseded(groups[0]))

    def is_superseded(self, group: Summary) -> bool:
        """Whether the run's last command had other documents or questions than this group."""
        return (
            group.group.is_exhaustive
            and bool(self._latest_data)
            and group.group.data not in self._latest_data
        )

    @cached_property
    def _latest_data(self) -> set[str]:
        data = {each.group.id: each.group.data for each in self.groups if each.group.is_exhaustive}
        asked = (
            {data[id] for id in each.samples if id in data}
            for each in reversed(read_sittings(self.run.folder))
        )
        return next(filter(None, asked), set())

    @cached_property
    def climbs(self) -> list[Climb]:
        return climbs([each.data for each in self.groups] if self.chosen else self.run.groups)

    def question(self, group: Summary) -> Metric:
        """The metric that the run asks about, for this group's task."""
        return group.question(self.run.folder.study.metric)

    @property
    def sequential(self) -> bool:
        return self.run.is_sequential

    def named_baseline(self, groups: Sequence[Summary]) -> Summary | None:
        """Of these groups, the one that the user or the task names as the baseline."""
        chosen = [self.find(self.baseline)] if self.baseline else []
        usual = [each for head in groups[0].task.baselines for each in groups if each.group.head == head]
        return next((each for each in (*chosen, *usual) if each in groups), None)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The baseline is the second of each. A ceiling is in none."""
        chosen = self.find(self.baseline) if self.baseline else None
        pairs: list[Pair] = []
        for every in self.comparable:
            groups = [each for each in every if not each.group.ceiling or each is chosen]
            if chosen in groups or (len(groups) > ALL_PAIRS_UP_TO and not self.sequential):
                baseline = self.named_baseline(groups) or min(
                    groups, key=lambda each: len(each.group.changed)
                )
                pairs += [(each, baseline) for each in groups if each is not baseline]
            else:
                pairs += (_baseline_second(a, b) for a, b in combinations(groups, 2))
        return pairs

    @cached_property
    def differences(self) -> list[Difference]:
        return [each for each in self._tests if not self.baseline or (each.a, each.b) in self.pairs]

    @cached_property
    def choices(self) -> list[Choice]:
        """One for each set of groups on the same data."""
        choices = []
        for groups in self.comparable:
            metric, own = self.question(groups[0]), set(groups)
            tests = [d for d in self._tests if d.answers and d.a in own and not d.b.group.ceiling]
            choices.append(Choice(metric, ranked(groups, metric), tests))
        return choices

    @cached_property
    def _tests(self) -> list[Difference]:
        """Any group might have led, so the question is corrected for every pair, whichever are shown."""
        pairs, brief = dict.fromkeys(self.pairs), set[Pair]()
        for every in self.comparable:
            groups, metric = [each for each in every if not each.group.ceiling], self.question(every[0])
            leader = next((each for each in ranked(groups, metric) if metric.name not in each.fixed), None)
            for pair in (_baseline_second(a, b) for a, b in combinations(groups, 2)):
                if pair not in pairs and pair[::-1] not in pairs:
                    pairs[pair] = None
                    brief |= {pair} if len(groups) > _QUESTION_PAIRS_UP_TO and leader not in pair else set()
        return differences(
            list(pairs),
            self.question,
            sequential=self.sequential,
            margin=self.run.folder.study.margin,
            further=() if self.verdicts_only else set(self.pairs),
            brief=brief,
            verdicts_only=self.verdicts_only,
            unseen_tests=self._unseen_tests,
        )

    @cached_property
    def _unseen_tests(self) -> int:
        """Dropping a group, or changing the question, after there were results must not ease the test."""
        shown = with_dropped = 0
        for groups in self.comparable:
            rivals = sum(not summary.group.ceiling for summary in groups)
            shown += math.comb(rivals, 2)
            with_dropped += math.comb(
                rivals + max(self.run.dropped_rivals(summary.group) for summary in groups), 2
            )
        could_be_asked = max((len(summary.metrics) for summary in self.groups), default=1)
        return with_dropped * (could_be_asked if self.run.folder.study.earlier_metrics else 1) - shown

    warnings = moved_method("reports.warnings:about_run")
    as_json = moved_method("reports.as_json:run_json")


def build_report(
    run: Run,
    views: Mapping[str, View] | None = None,
    baseline: str | None = None,
    *,
    verdicts_only: bool = False,
) -> Report:
    """`views` replaces the views that the tasks bring, by task name."""
    tasks = {data.group.task.name: data.group.task for data in run.groups}
    views = {name: (views or {}).get(name) or view_of(task) for name, task in tasks.items()}
    by_group = defaultdict(list)
    for call in run.journal.calls.values():
        by_group[call.reserve.group].append(call)
    best = {id: usd for calls in by_group.values() for id, usd in best_estimates(calls).items()}
    sequential = run.is_sequential
    groups = [
        Summary(
            run.name,
            data if verdicts_only else _with_text(data, views[data.group.task.name]),
            views[data.group.task.name],
            call_figures(run, data.calls, best, with_means=not verdicts_only),
            sequential,
        )
        for data in run.groups
        if data.rows or not data.group.rung  # a length that its ladder never tried
    ]
    return Report(run, groups, run.spend_usd, math.fsum(best.values()), baseline, verdicts_only=verdicts_only)


def _other_names(group: Summary) -> set[str]:
    names = group.short, group.group.label, group.with_run, group.name, group.in_words
    return {
        name + marks
        for name in (*names, f"{group.short}: {group.in_words}")
        if name
        for marks in ("", group.marks)
    }


def _with_text(data: GroupData, view: View) -> GroupData:
    results = [view.with_text(data.group.data, data.group.facts, row.result) for row in data.rows]
    if all(result is row.result for row, result in zip(data.rows, results, strict=True)):
        return data
    return replace(
        data, rows=[replace(x, result=result) for x, result in zip(data.rows, results, strict=True)]
    )


def _baseline_second(a: Summary, b: Summary) -> Pair:
    """The baseline is the task's, else the one of two like groups that is nearer to the defaults."""
    heads = [*a.task.baselines, a.group.head, b.group.head]
    if a.group.head != b.group.head:
        swap = a.group.head in a.task.baselines and heads.index(a.group.head) < heads.index(b.group.head)
    else:
        swap = len(a.group.changed) < len(b.group.changed)
    return (b, a) if swap else (a, b)
