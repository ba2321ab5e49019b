"""One group's figures."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import Any

from receipts_exp.analysis.calls import CallFigures
from receipts_exp.analysis.samples import (
    CALL_DEFINITIONS,
    CALL_METRICS,
    COST,
    TRUNCATION_RATE,
    Sample,
    first_measured,
    sample_table,
    with_call_metrics,
)
from receipts_exp.events import warn
from receipts_exp.loopback import is_loopback
from receipts_exp.moved import moved_method
from receipts_exp.page import UNGRADED, PaidCall, Shown, View, own_view
from receipts_exp.stats.intervals import Estimate, estimate_mean
from receipts_exp.stats.scores import Scores
from receipts_exp.store.records import Call, Group, Row
from receipts_exp.store.reviews import REVIEWS, Untrusted
from receipts_exp.store.run import GroupData
from receipts_exp.task import Bounds, Metric, Over, TaskInfo

OVER: tuple[Over, ...] = ("all", "completed")
_ATTEMPTED = ("completed", "failed", "unjudged")


def values_of(rows: Sequence[Row], metric: Metric) -> dict[str, float]:
    """By sample, where the metric has a value."""
    return {row.sample: value for row in rows if (value := row.result.metrics.get(metric.name)) is not None}


def estimate_of(rows: Sequence[Row], metric: Metric, task: TaskInfo) -> Estimate:
    values = values_of(rows, metric)
    clusters = [row.result.cluster for row in rows if row.sample in values] if task.cluster_noun else None
    scores = Scores.of(list(values.values()), _kept(metric.bounds, values), clusters=clusters)
    return estimate_mean(scores, metric.kind)


def _kept(bounds: Bounds, values: Mapping[str, float]) -> Bounds:
    """Bounds that a value has broken are no bounds."""
    low, high = min(values.values(), default=bounds[0]), max(values.values(), default=bounds[1])
    return bounds if bounds[0] - 1e-9 <= low and high <= bounds[1] + 1e-9 else (min(low, bounds[0]), math.inf)


@dataclass(frozen=True, eq=False)
class Summary:
    run: str
    data: GroupData
    view: View
    calls: CallFigures
    sequential: bool = False
    """Its run may have stopped early, so its intervals allow for that."""
    _values: dict[tuple[Metric, Over], dict[str, float]] = field(default_factory=dict, init=False, repr=False)

    @property
    def group(self) -> Group:
        return self.data.group

    @property
    def task(self) -> TaskInfo:
        return self.data.group.task

    @property
    def name(self) -> str:
        """In JSON."""
        return f"{self.run}/{self.group.label}"

    @property
    def short(self) -> str:
        """On every page."""
        return self.data.name

    @property
    def with_run(self) -> str:
        return f"{self.run}/{self.short}"

    @cached_property
    def in_words(self) -> str | None:
        """The view's plain words for a group that its head alone tells apart."""
        return self.view.describe(self.shown(self.short)) if self.short == self.group.head else None

    @cached_property
    def marks(self) -> str:
        """What follows the label in every table."""
        marks = [
            *self.group.marks,
            *(["unfinished"] if self.data.count("pending") else []),
            *(["prompt cut"] if self.cut_calls else []),
            *(["failures redone"] if self.redone else []),
        ]
        return f" ({', '.join(marks)})" if marks else ""

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return with_call_metrics(self.task)

    @cached_property
    def definitions(self) -> dict[str, str]:
        return CALL_DEFINITIONS | dict(self.view.definitions)

    def question(self, asked: str | None = None) -> Metric:
        """The metric of this name if the group has it, else the one that its task asks about."""
        return first_measured(self.task, asked, self.task.question, self.view.question)

    @cached_property
    def fixed(self) -> set[str]:
        if self.mixed_sources:
            return {metric.name for metric in self.metrics}
        return untested(self.group, self.view, self.shown(""))

    @cached_property
    def mixed_sources(self) -> list[str]:
        """The models or hosts behind one stage, if replies that cannot stand for each other were mixed."""
        models = (names for names in self.data.served_models.values() if len(names) > 1)
        hosts = (
            names for names in self.data.hosts.values() if len({is_loopback(host) for host in names}) > 1
        )
        return next(chain(models, hosts), [])

    def ungraded(self, metric: Metric) -> dict[str, Bounds]:
        """For each sample that lacks a grade for this metric, the range of values that it could have."""
        if metric in CALL_METRICS or not math.isfinite(metric.bounds[1]):
            return {}
        found = {}
        for row in self.data.rows:
            if row.result.status == "unjudged" and metric.name not in self.group.facts.get(REVIEWS, ()):
                found[row.sample] = metric.bounds
            elif possible := row.result.detail.get(UNGRADED, {}).get(metric.name):
                found[row.sample] = possible
        return found

    @cached_property
    def samples(self) -> dict[str, Sample]:
        return sample_table(self.data)

    @cached_property
    def finished(self) -> list[Sample]:
        """Those that are neither pending nor left out of the means."""
        apart = self.data.left_out
        return [x for id, x in self.samples.items() if x.row.result.status != "pending" and id not in apart]

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.group.settings

    def values(self, metric: Metric, over: Over) -> dict[str, float]:
        """By sample, in the order in which they began, where the metric has a value."""
        if (metric, over) not in self._values:
            found = ((id, values.get(metric.name)) for id, values in self._scored[over].items())
            self._values[metric, over] = {id: value for id, value in found if value is not None}
        return self._values[metric, over]

    @cached_property
    def _scored(self) -> dict[Over, dict[str, dict[str, float | None]]]:
        ids = {over: {row.sample for row in self.data.scored(over)} for over in OVER}
        return {over: {id: x.values for id, x in self.samples.items() if id in ids[over]} for over in OVER}

    def with_failures_at(self, metric: Metric, worst: float) -> dict[str, float]:
        failed = {row.sample for row in self.data.scored() if row.result.status == "failed"}
        values = self.values(metric, "all") | dict.fromkeys(failed, worst)
        return {id: values[id] for id in self.samples if id in values}

    def bounds(self, metric: Metric) -> Bounds:
        return (0, self._worst_usd) if metric == COST else _kept(metric.bounds, self.values(metric, "all"))

    def scores(self, metric: Metric, values: Mapping[str, float]) -> Scores:
        """The truncation rate is over calls, so each sample weighs as its calls do. Other means are plain."""
        weights = [self._call_shares[s] for s in values] if metric == TRUNCATION_RATE else None
        clusters = [self._clusters[sample] for sample in values] if self.task.cluster_noun else None
        return Scores.of(list(values.values()), self.bounds(metric), weights, clusters)

    def evidence(self, metric: Metric, values: Mapping[str, float], sequential: bool) -> Scores:
        """Samples that ask the same count once: their mean or, in a test that may stop, the first."""
        items = [self.items.get(sample, sample) for sample in values]
        if len(set(items)) == len(items):
            return self.scores(metric, values)
        if not sequential:
            return replace(self.scores(metric, values), clusters=items).cluster_means()
        firsts = set({item: sample for sample, item in reversed(self.items.items())}.values())
        return self.scores(metric, {sample: value for sample, value in values.items() if sample in firsts})

    def mean(self, metric: Metric, over: Over | None = None) -> float | None:
        values = self.values(metric, over or metric.first_over)
        return self.scores(metric, values).mean if values else None

    def estimate(self, metric: Metric, over: Over) -> Estimate:
        values = self.values(metric, over)
        evidence = self.evidence(metric, values, self.sequential)
        return estimate_mean(
            self.scores(metric, values), metric.kind, evidence=evidence, sequential=self.sequential
        )

    def headline(self, metric: Metric) -> Estimate:
        """Over the samples that the metric names first, which are all of them for most metrics."""
        return self.estimates[metric.first_over].get(metric.name, Estimate(0))

    @cached_property
    def estimates(self) -> dict[Over, dict[str, Estimate]]:
        """The metrics of calls are over all samples only."""
        every = {metric.name: self.estimate(metric, "all") for metric in self.metrics}
        is_same = not self.data.count("failed")
        own = {m.name: every[m.name] if is_same else self.estimate(m, "completed") for m in self.task.metrics}
        return {"all": every, "completed": own}

    @cached_property
    def items(self) -> dict[str, Hashable]:
        """By sample, in order, what it was asked, where the task's samples repeat their questions."""
        items = ((row.sample, self.view.item(row.result)) for row in self.data.in_order)
        return {sample: item for sample, item in items if item is not None}

    @cached_property
    def _clusters(self) -> dict[str, str]:
        return {row.sample: row.result.cluster or row.sample for row in self.data.rows}

    @cached_property
    def _most_attempts(self) -> int:
        """Of one request. An import may not record it, and is then taken to have had the usual three."""
        used = Counter(call.reserve.step for each in self.samples.values() for call in each.attempts)
        return max([3 if self.group.retry_times is None else self.group.retry_times + 1, *used.values()])

    @cached_property
    def _call_shares(self) -> dict[str, float]:
        """Each sample's calls, over the most that one could have made."""
        steps = (len({call.reserve.step for call in each.attempts}) for each in self.samples.values())
        most = self._most_attempts * max([1, *steps])
        return {id: len(each.attempts) / most for id, each in self.samples.items()}

    @cached_property
    def _worst_usd(self) -> float:
        return max((each.worst_usd(self._most_attempts) for each in self.finished), default=0)

    @cached_property
    def attempted(self) -> int:
        return sum(map(self.data.count, _ATTEMPTED))

    @cached_property
    def clusters(self) -> int:
        return len({row.result.cluster for row in self.data.rows if row.result.status in _ATTEMPTED})

    @cached_property
    def redone(self) -> int:
        return len({call.reserve.sample for call in self.data.calls if call.reserve.round})

    def usd_per(self, over: Over) -> float | None:
        """The group's cost, failures included, for each of these samples. Unfinished ones are left out."""
        count = len(self.data.scored(over))
        return math.fsum(each.usd for each in self.finished) / count if count else None

    @property
    def seconds_per_completed(self) -> float | None:
        """The time of all calls, failed ones included, for each completed sample."""
        count = len(self.data.scored("completed"))
        return math.fsum(each.seconds for each in self.finished) / count if count else None

    @cached_property
    def always_truncated(self) -> tuple[str, list[Call]] | None:
        """The role of a model whose every answer was truncated, with its calls."""
        by_role = defaultdict(list)
        for call in self.data.calls:
            if call.attempt and not call.broke_in_transport:
                by_role[self.group.role_of(call)].append(call)
        return next(
            ((role, own) for role, own in by_role.items() if {c.outcome for c in own} == {"truncated"}), None
        )

    def shown(self, label: str) -> Shown:
        return replace(self._shown, label=label)

    @cached_property
    def _shown(self) -> Shown:
        calls = [
            PaidCall(c.reserve.stage, c.reserve.sample, c.usd, c.settle.seconds if c.settle else 0)
            for c in self.data.calls
        ]
        completed = [row.result for row in self.data.scored("completed")]
        means = {metric.name: self.mean(metric) for metric in self.task.metrics}
        return Shown("", self.group.facts, completed, keys=self.group.keys, calls=calls, means=means)

    @cached_property
    def cut_calls(self) -> list[Call]:
        """Those whose prompt the endpoint seems to have cut."""
        return [call for call in self.data.calls if call.is_cut]

    warnings = moved_method("reports.warnings:about_group")
    as_json = moved_method("reports.as_json:group_json")


def untested(group: Group, view: View, shown: Shown) -> set[str]:
    """The metrics that are shown but not tested: those that have their values by construction, such as the
    cost of a group with no model, and those of a judge that is not trusted.
    """
    is_free = not shown.calls and group.retry_times is None
    untrusted = {metric.name for metric in group.task.metrics if isinstance(metric, Untrusted)}
    return view.fixed(shown) | {metric.name for metric in CALL_METRICS if is_free} | untrusted


def view_of(task: TaskInfo) -> View:
    """The class that `TaskInfo.view` names. A built-in task's is in `view.py`, in the folder of its name."""
    if task.view is None:
        return _built_in(task.name)
    if kind := own_view(task.view):
        return kind()
    warn(
        f"Samples are shown plainly, because their view {task.view} is no loaded subclass of "
        "receipts_exp.page.View. Name the folder that holds it with --config-dir."
    )
    return View()


def _built_in(name: str) -> View:
    try:
        module = import_module(f"receipts_exp.tasks.{name}.view")
    except ModuleNotFoundError:
        return View()
    kinds = (kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, View))
    return next(kind for kind in kinds if kind.__module__ == module.__name__)()


def facet_values(rows: Sequence[Row], facet: str) -> dict[str, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[row.result.facets.get(facet, "–")].append(row)
    return parts
