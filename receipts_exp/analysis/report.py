"""A run's groups, the differences between them, and its spend."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from receipts_exp.analysis import second_pass
from receipts_exp.analysis.call_metrics import SECONDS
from receipts_exp.analysis.choice import Choice, ranked
from receipts_exp.analysis.contrasts import ran_together
from receipts_exp.analysis.differences import Difference, Pair, are_the_same, differences
from receipts_exp.analysis.formats import counted, dollars, listed
from receipts_exp.analysis.spend import best_estimates, call_figures
from receipts_exp.analysis.summary import Summary
from receipts_exp.analysis.views import view_of
from receipts_exp.errors import InputError
from receipts_exp.page import View
from receipts_exp.store.records import CHECK
from receipts_exp.store.run import Run
from receipts_exp.task import Metric

ALL_PAIRS_UP_TO = 6
"""Past this many groups, other metrics than the question are compared with a baseline only."""
_QUESTION_PAIRS_UP_TO = 12
"""Past this many, the question is compared with the leader and the baseline only."""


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
        """The group with this label or id; else the only one of this condition, or whose id starts so."""
        for matches in (
            [each for each in self.groups if name in (each.group.label, each.group.id)],
            [each for each in self.groups if each.group.head == name],
            [each for each in self.groups if len(name) >= 4 and each.group.id.startswith(name)],
        ):
            if len(matches) == 1:
                return matches[0]
        labels = ", ".join(f"'{each.group.label}'" for each in self.groups)
        raise InputError(f"{self.run.name} has no single group '{name}'. Choose from: {labels}.")

    @cached_property
    def comparable(self) -> list[list[Summary]]:
        """The groups, by task and data. Groups on different data are never compared or pooled."""
        sets = defaultdict(list)
        for each in self.groups:
            sets[each.task.name, each.group.data].append(each)
        return list(sets.values())

    def question(self, group: Summary) -> Metric:
        """The metric that the run asks about, for this group's task."""
        return group.question(self.run.folder.study.metric)

    @property
    def sequential(self) -> bool:
        return self.run.folder.study.sequential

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
        pairs, left_out = dict.fromkeys(self.pairs), 0
        for every in self.comparable:
            groups = [each for each in every if not each.group.ceiling]
            is_few = self.sequential or len(groups) <= _QUESTION_PAIRS_UP_TO
            leader = None if is_few else ranked(groups, self.question(groups[0]))[0]
            for a, b in combinations(groups, 2):
                if (a, b) in pairs or (b, a) in pairs:
                    continue
                if is_few or leader in (a, b):
                    pairs[_baseline_second(a, b)] = None
                else:
                    left_out += 1
        return differences(
            list(pairs),
            self.question,
            sequential=self.sequential,
            margin=self.run.folder.study.margin,
            further=() if self.verdicts_only else set(self.pairs),
            left_out=left_out,
            verdicts_only=self.verdicts_only,
        )

    def warnings(self) -> list[str]:
        """Warnings about the comparisons. `Summary.warnings` gives those about one group."""
        found = [
            f"{a.group.label} and {b.group.label} are the very same {a.task.noun}s: "
            "their agreement shows nothing."
            for a, b in self.pairs
            if are_the_same(a, b)
        ]
        labels = {each: each.group.label for each in self.groups}
        found += [*unfair(self.pairs, labels, self.sequential), *apart_in_time(self.differences, labels)]
        if earlier := self.run.folder.study.earlier_metrics:
            found.append(
                f"This run first asked about {' and '.join(earlier)}. A question that is chosen after its "
                "results were seen gives more false alarms than the stated 5%."
            )
        if dropped := {data.group.id for data in self.run.dropped}:
            usd = math.fsum(c.usd for c in self.run.journal.calls.values() if c.reserve.group in dropped)
            found.append(
                f"The spend includes {dollars(usd)} for {counted(len(dropped), 'dropped group')}, "
                "which no table or test shows."
            )
        known = {data.group.id for data in (*self.run.groups, *self.run.dropped)}
        known |= {CHECK, *(each.review.id for each in self.run.reviews)}
        if lost := sum(call.reserve.group not in known for call in self.run.journal.calls.values()):
            found.append(f"{lost} calls are in no group here. Their run command, with cap=0, rebuilds it.")
        if len(self.comparable) > 1:
            found.append(
                "These groups are on different Conversations or data. Only those on the same are compared."
            )
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.run.name,
            "spend_usd": self.spend_usd,
            "best_estimate_usd": self.best_estimate_usd,
            "study": {
                "metric": self.question(self.groups[0]).name if self.groups else None,
                "stop_early": self.sequential,
                **({} if (margin := self.run.folder.study.margin) is None else {"margin": margin}),
            },
            "choices": [each.as_json() for each in self.choices],
            "in_flight_usd": self.run.in_flight_usd,
            "groups": [each.as_json() for each in self.groups],
            "differences": [each.as_json() for each in self.differences],
            **second_pass.as_json(self.run),
            "warnings": self.warnings(),
            "caveats": list(dict.fromkeys(text for each in self.groups for text in each.task.caveats)),
            "credits": list(dict.fromkeys(each.group.credit for each in self.groups if each.group.credit)),
        }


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
    sequential = run.folder.study.sequential
    groups = [
        Summary(
            run.name,
            data,
            views[data.group.task.name],
            call_figures(run, data.calls, best, with_means=not verdicts_only),
            sequential,
        )
        for data in run.groups
    ]
    spend = math.fsum(call.usd for call in run.journal.calls.values())
    return Report(run, groups, spend, math.fsum(best.values()), baseline, verdicts_only=verdicts_only)


def unfair(pairs: Sequence[Pair], names: Mapping[Summary, str], sequential: bool) -> Iterator[str]:
    """Warnings about what can make a verdict on these pairs mislead."""
    unlike = [pair for pair in pairs if len({each.group.retry_times for each in pair} - {None}) > 1]
    if sides := dict.fromkeys(each for pair in unlike for each in pair):
        which = ", ".join(f"{names[each]} has {each.group.retry_times}" for each in sides)
        yield (
            f"These groups differ in retry.times ({which}). More attempts complete more samples, which "
            "alone can explain a difference."
        )
    topped_up = dict.fromkeys(names[each] for pair in pairs for each in pair if each.group.topped_up)
    if topped_up and not sequential:
        yield (
            f"Samples were added to {', '.join(topped_up)} after the first results. Adding samples until a "
            "verdict is real raises the false alarms above 5%. Run it with study.stop_early=true, whose "
            "test allows for that."
        )


def apart_in_time(found: Sequence[Difference], names: Mapping[Summary, str]) -> Iterator[str]:
    """A warning, if seconds are asked about or called different between groups that did not run together."""
    timed = (d for d in found if d.metric == SECONDS and d.means and (d.primary or d.significant))
    if apart := dict.fromkeys(names[x] for d in timed if not ran_together(d.a, d.b) for x in (d.a, d.b)):
        yield (
            f"{listed(list(apart), 4)} ran at different times or loads, so their seconds compare those "
            "moments too. To time them fairly, run them in one sweep."
        )


def _baseline_second(a: Summary, b: Summary) -> Pair:
    """The baseline is the task's, else the one of two like groups that is nearer to the defaults."""
    heads = [*a.task.baselines, a.group.head, b.group.head]
    if a.group.head != b.group.head:
        swap = a.group.head in a.task.baselines and heads.index(a.group.head) < heads.index(b.group.head)
    else:
        swap = len(a.group.changed) < len(b.group.changed)
    return (b, a) if swap else (a, b)
