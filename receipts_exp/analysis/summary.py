"""One group's figures, and what a reader must be told about them."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

from receipts_exp.analysis.caching import cache_warning, cached_share
from receipts_exp.analysis.call_metrics import (
    CALL_METRICS,
    COST,
    SECONDS,
    TRUNCATION_RATE,
    attempts_among,
    call_values,
    first_measured,
    with_call_metrics,
    worst_call_usd,
)
from receipts_exp.analysis.spend import CallFigures
from receipts_exp.page import PaidCall, Shown, View
from receipts_exp.stats.intervals import Estimate, estimate_mean
from receipts_exp.stats.scores import Scores
from receipts_exp.store.graded import Untrusted
from receipts_exp.store.records import Call, Group, Row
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
        return f"{self.run}/{self.group.label}"

    @cached_property
    def marks(self) -> str:
        """What follows the label in every table."""
        marks = [
            *self.group.marks,
            *(["unfinished"] if self.data.count("pending") else []),
            *(["prompt cut"] if self._cut else []),
            *(["failures redone"] if self.redone else []),
        ]
        return f" ({', '.join(marks)})" if marks else ""

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return with_call_metrics(self.task)

    def question(self, asked: str | None = None) -> Metric:
        """The metric of this name if the group has it, else the one that its task asks about."""
        return first_measured(self.task, asked, self.task.question, self.view.question)

    @cached_property
    def fixed(self) -> set[str]:
        """The metrics that have their values by construction, such as the cost of a group with no model."""
        is_free = not self.data.calls and self.group.retry_times is None
        untrusted = {metric.name for metric in self.task.metrics if isinstance(metric, Untrusted)}
        return self.view.fixed(self.shown("")) | {m.name for m in CALL_METRICS if is_free} | untrusted

    def values(self, metric: Metric, over: Over) -> dict[str, float]:
        """By sample, in the order in which they began, where the metric has a value."""
        if (metric, over) not in self._values:
            scored = {row.sample for row in self.data.scored(over)}
            rows = [row for row in self.data.in_order if row.sample in scored]
            of_calls = ((row.sample, self._of_calls[row.sample][metric.name]) for row in rows)
            self._values[metric, over] = (
                {s: v for s, v in of_calls if v is not None}
                if metric in CALL_METRICS
                else values_of(rows, metric)
            )
        return self._values[metric, over]

    def with_failures_at_worst(self, metric: Metric) -> dict[str, float]:
        """For a metric on which lower is better."""
        failed = {row.sample for row in self.data.scored() if row.result.status == "failed"}
        values = self.values(metric, "all") | dict.fromkeys(failed, self.bounds(metric)[1])
        return {row.sample: values[row.sample] for row in self.data.in_order if row.sample in values}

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
        used = Counter(step for step, _ in attempts_among(self.data.calls))
        return max([3 if self.group.retry_times is None else self.group.retry_times + 1, *used.values()])

    @cached_property
    def _call_shares(self) -> dict[str, float]:
        """Each sample's calls, over the most that one could have made."""
        steps = {
            r.sample: [step for step, _ in attempts_among(self.data.calls_of(r))] for r in self.data.rows
        }
        most = self._most_attempts * max(1, *(len(set(own)) for own in steps.values()), 1)
        return {sample: len(own) / most for sample, own in steps.items()}

    @cached_property
    def _worst_usd(self) -> float:
        """The most that a sample could have cost: every attempt of every request, each at its worst.

        What it shares with other samples, and what an outage cost it, are added as they were.
        """
        worst = 0.0
        for row in self.data.scored():
            calls = [c for c in self.data.calls_of(row) if c.settle and c.settle.uses_attempt]
            steps = {
                c.reserve.step: usd
                for usd, c in sorted(((worst_call_usd(c), c) for c in calls), key=itemgetter(0))
            }
            rest = (self._of_calls[row.sample][COST.name] or 0) - sum(call.usd for call in calls)
            worst = max(worst, sum(steps.values()) * self._most_attempts + max(rest, 0))
        return worst

    @cached_property
    def _of_calls(self) -> dict[str, dict[str, float | None]]:
        """A call that a cluster owns adds an equal share of its cost and time to each of its samples."""
        rows, samples = self.data.scored(), {row.sample for row in self.data.rows}
        sizes = Counter(row.result.cluster for row in rows)
        owned = defaultdict(list)
        for call in self.data.calls:
            if call.reserve.sample not in samples:
                owned[call.reserve.sample].append(call)
        shared = {cluster: call_values(owned[cluster or ""]) for cluster in sizes}
        values = {row.sample: call_values(self.data.calls_of(row)) for row in rows}
        for row in rows:
            own, cluster = values[row.sample], row.result.cluster
            for name in (COST.name, SECONDS.name):
                own[name] = (own[name] or 0) + (shared[cluster][name] or 0) / sizes[cluster]
        return values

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
        count, waiting = len(self.data.scored(over)), self.data.begun | self.data.held_back
        apart = sum(call.usd for call in self.data.calls if call.reserve.sample in waiting)
        return max(self.calls.usd - apart, 0) / count if count else None

    @property
    def seconds_per_completed(self) -> float | None:
        """The time of all calls, failed ones included, for each completed sample."""
        count = len(self.data.scored("completed"))
        return sum(self.values(SECONDS, "all").values()) / count if count else None

    def role_of(self, call: Call) -> str:
        """The config key of the model that made the call. A stage that has its own is named after it."""
        return call.reserve.stage if f"{call.reserve.stage}.budget" in self.group.traits else "model"

    @cached_property
    def always_truncated(self) -> str | None:
        """What to change, if every call that one of the group's models answered was truncated."""
        by_role = defaultdict(list)
        for call in self.data.calls:
            if call.settle and call.settle.uses_attempt and call.settle.outcome not in ("network", "http"):
                by_role[self.role_of(call)].append((call.settle.outcome, call.reserve.budget))
        for role, calls in by_role.items():
            if all(outcome == "truncated" for outcome, _ in calls):
                return (
                    f"Every call ({len(calls)} of {len(calls)}) was truncated at its budget of "
                    f"{calls[0][1]:,} tokens. Raise {role}.budget, or lower {role}.effort."
                )
        return None

    def shown(self, label: str) -> Shown:
        return Shown(
            label,
            self.group.facts,
            [row.result for row in self.data.scored("completed")],
            keys=self.group.keys,
            calls=[
                PaidCall(c.reserve.stage, c.reserve.sample, c.usd, c.settle.seconds if c.settle else 0)
                for c in self.data.calls
            ],
        )

    @cached_property
    def _cut(self) -> list[tuple[int, int]]:
        calls = self.data.calls
        return [
            (c.settle.prompt_tokens or 0, c.reserve.prompt_estimate)
            for c in calls
            if c.settle and c.settle.prompt_cut
        ]

    def warnings(self) -> Iterator[str]:
        noun, count = self.task.noun, self.data.count
        if pending := count("pending"):
            yield f"Unfinished: {pending} of {len(self.data.rows)} {noun}s are pending, and in no mean."
        if held := len(self.data.held_back):
            yield (
                f"{held} finished {noun}s are in no mean either, until the {len(self.data.begun)} that the "
                "stop left half done are finished. Those that go well finish first, and would flatter it."
            )
        if self.always_truncated:
            yield self.always_truncated
        for status in ("skipped", "unjudged"):
            if rows := [row.result for row in self.data.rows if row.result.status == status]:
                yield (
                    f"{len(rows)} of {len(self.data.rows)} {noun}s {status}, and in no "
                    f"mean. {rows[0].message}"
                )
        for metric in self.task.metrics:
            if self.bounds(metric) != metric.bounds:
                low, high = metric.bounds
                yield (
                    f"{metric.name} has values outside its bounds of {low:g} to {high:g}, so its means are "
                    "not tested. Correct its `kind`, `least` or `most`."
                )
        yield from self.view.warnings(self.shown(self.group.label))
        yield from filter(None, [cache_warning(self.data.calls)])
        if self._cut:
            reported, sent = self._cut[0]
            yield (
                f"The endpoint seems to have cut the prompt in {len(self._cut)} of "
                f"{self.calls.calls} calls: it "
                f"reported {reported:,} tokens of about {sent:,} sent. The model did not read what was shown."
            )
        if self.redone:
            yield (
                f"redo_failed gave new attempts to {self.redone} of its {noun}s, which "
                "flatters its completions."
            )
        names = defaultdict(set)
        for call in self.data.calls:
            if call.settle and call.settle.model:
                names[call.reserve.stage].add(call.settle.model)
        for reported_names in names.values():
            if len(reported_names) > 1:
                yield f"The endpoint's model changed within the group: {', '.join(sorted(reported_names))}."
        for hosts in self.data.hosts.values():
            if len(hosts) > 1:
                yield f"Its replies come from more than one host: {', '.join(hosts)}."
        if self.group.traits.get("seed") is not None and not self.task.paired:
            yield (
                f"With a fixed seed, {noun}s with one prompt are not fresh draws, and the "
                "intervals are too narrow."
            )

    def as_json(self) -> dict[str, Any]:
        group, calls, count = self.group, self.calls, self.data.count
        sides = {"metrics": self.estimates["all"], "completed_only": self.estimates["completed"]}
        per_call = {
            "first_attempt_success_rate": calls.first_attempt_success,
            "first_token_seconds": calls.first_token_seconds,
            "budget_share": calls.budget_share,
        }
        return {
            "id": group.id,
            "label": group.label,
            **group.keys,
            "task": self.task.name,
            "attempted": self.attempted,
            **self.data.counts(),
            **({f"{self.task.cluster_noun}s": self.clusters} if self.task.cluster_noun else {}),
            "finished": not count("pending"),
            "calls": calls.calls,
            "failed_calls": calls.failed,
            "turned_away_calls": calls.turned_away,
            "tokens": calls.tokens,
            "cached_share": cached_share(calls.tokens),
            "cost_usd": calls.usd,
            "best_estimate_usd": calls.best_estimate_usd,
            "cost_by_stage_usd": calls.usd_by_stage,
            "cost_per_completed_usd": self.usd_per("completed"),
            "seconds_per_completed": self.seconds_per_completed,
            "held_back": len(self.data.held_back),
            "retry_times": group.retry_times,
            "redone": self.redone,
            "prompt_cut": bool(self._cut),
            **{name: found.mean for name, found in per_call.items()},
            **self.view.figures(self.shown(group.label)),
            **{side: {name: e.mean for name, e in found.items()} for side, found in sides.items()},
            "intervals": {
                side: {name: e.interval for name, e in found.items()}
                for side, found in {**sides, "calls": per_call}.items()
            },
            "n": {
                side: {name: e.n for name, e in found.items()}
                for side, found in {**sides, "calls": per_call}.items()
            },
            "settings": group.traits,
            "imported": group.imported,
            "hosts": self.data.hosts,
            "notes": list(group.notes),
            "warnings": list(self.warnings()),
        }
