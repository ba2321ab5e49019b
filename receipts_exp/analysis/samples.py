"""One row for each sample, with the calls that it shares apportioned. Every cost is read from here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from receipts_exp.analysis.calls import worst_call_usd
from receipts_exp.store.records import Call, Row
from receipts_exp.store.run import GroupData, Run
from receipts_exp.task import Metric, TaskInfo

FIRST_ATTEMPT_SUCCESS = Metric(
    "first_attempt_success", "first-attempt success", "rate", ("all",), percent=True
)
TRUNCATION_RATE = Metric(
    "truncation_rate", "truncation rate", "share", ("all",), percent=True, better="lower"
)
COST = Metric("cost_usd", "cost per sample", "amount", ("all",), better="lower", unit="$")
SECONDS = Metric("seconds", "time per sample", "amount", ("all",), better="lower", unit="s")
CALL_METRICS = (FIRST_ATTEMPT_SUCCESS, TRUNCATION_RATE, COST, SECONDS)
CALL_DEFINITIONS = {
    "first_attempt_success": "1 if every request of a sample was answered at its first attempt, else 0.",
    "truncation_rate": "The share of calls that used up their token budget before they had answered.",
    "cost_usd": "What all of a sample's calls cost, the failed ones too.",
    "seconds": "The time that all of a sample's calls took, without the waits between them.",
}
_SETTLED = (
    *("error", "cost_kind", "prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens"),
    *("finish_reason", "seconds", "first_token_seconds"),
)
_RESERVED = ("group", "label", "sample", "stage", "attempt", "key", "outcome", "cost_usd", "budget")
CALL_COLUMNS = (*_RESERVED, *_SETTLED, "host", "imported")


@dataclass(frozen=True, eq=False)
class Bill:
    """Calls that were made for one sample, or for several, which then pay equal parts."""

    calls: Sequence[Call]
    payers: int = 1

    @cached_property
    def usd(self) -> float:
        return math.fsum(call.usd for call in self.calls) / self.payers

    @cached_property
    def seconds(self) -> float:
        return math.fsum(call.attempt.seconds for call in self.calls if call.attempt) / self.payers


@dataclass(frozen=True, eq=False)
class Sample:
    row: Row
    bills: list[Bill]
    """Its own, and then those that it shares."""

    @property
    def usd(self) -> float:
        return sum(bill.usd for bill in self.bills)

    @property
    def seconds(self) -> float:
        return sum(bill.seconds for bill in self.bills)

    @cached_property
    def attempts(self) -> list[Call]:
        return [call for call in self.bills[0].calls if call.attempt]

    @cached_property
    def values(self) -> dict[str, float | None]:
        """Of every metric. A sample that made no call has no success or truncation."""
        attempts = self.attempts
        firsts = {call.reserve.step: call.outcome for call in reversed(attempts)}.values()
        truncated = sum(call.outcome == "truncated" for call in attempts)
        return {
            FIRST_ATTEMPT_SUCCESS.name: float(set(firsts) == {"ok"}) if attempts else None,
            TRUNCATION_RATE.name: truncated / len(attempts) if attempts else None,
            COST.name: self.usd,
            SECONDS.name: self.seconds,
            **self.row.result.metrics,
        }

    def worst_usd(self, attempts: int) -> float:
        """With so many attempts at each request. What it shares or lost to an outage stays as it was."""
        steps: dict[str, float] = defaultdict(float)
        for call in self.attempts:
            steps[call.reserve.step] = max(steps[call.reserve.step], worst_call_usd(call))
        return sum(steps.values()) * attempts + max(self.usd - sum(call.usd for call in self.attempts), 0)


def sample_table(data: GroupData) -> dict[str, Sample]:
    """By id, in the order in which they begin. Their costs add up to the group's.

    A call with an owner is shared by the cluster or history of that name, else by the samples that asked for
    it, else by those still pending, for which it was made.
    """
    table = {row.sample: Sample(row, [Bill(data.calls_of(row))]) for row in data.in_order}
    owned, users = defaultdict(list), defaultdict(list)
    for call in data.calls:
        if call.reserve.sample not in table:
            owned[call.reserve.sample].append(call)
    for sample in table.values() if owned else ():
        for name in {sample.row.result.cluster, sample.row.result.detail.get("history"), *sample.row.steps}:
            users[name].append(sample)
    pending = [each for each in table.values() if each.row.result.status == "pending"]
    for owner, calls in owned.items():
        payers = users[owner] or users[calls[0].reserve.step] or pending or list(table.values())
        bill = Bill(calls, len(payers))
        for sample in payers:
            sample.bills.append(bill)
    return table


def with_call_metrics(task: TaskInfo) -> tuple[Metric, ...]:
    """The task's own metrics, and then those that come from the calls."""
    own = {metric.name for metric in task.metrics}
    return (*task.metrics, *(metric for metric in CALL_METRICS if metric.name not in own))


def first_measured(task: TaskInfo, *names: str | None) -> Metric:
    """The first of these metrics that the task has, else its own first."""
    metrics = with_call_metrics(task)
    return next((metric for name in names for metric in metrics if metric.name == name), metrics[0])


def sample_records(data: GroupData) -> Iterator[dict[str, Any]]:
    group = data.group
    table = sample_table(data)
    for row in data.rows:
        result, sample = row.result, table[row.sample]
        yield {
            "group": group.id,
            "label": group.label,
            **group.keys,
            **({"length": group.rung.length} if group.rung else {}),
            "sample": row.sample,
            **({group.task.cluster_noun: result.cluster} if group.task.cluster_noun else {}),
            **result.facets,
            "status": result.status,
            "reason": result.reason,
            **{metric.name: sample.values[metric.name] for metric in CALL_METRICS},
            **{metric.name: result.metrics.get(metric.name) for metric in group.task.metrics},
            "calls": sum(not call.was_turned_away for call in data.calls_of(row)),
            "cost_usd": sample.usd,
            "detail": result.detail,
        }


def call_record(run: Run, call: Call, label: str | None) -> dict[str, Any]:
    reserve = call.reserve
    known = reserve.group, label, reserve.sample, reserve.stage, reserve.attempt, reserve.key, call.outcome
    settled = (getattr(call if hasattr(call, name) else call.settle, name, None) for name in _SETTLED)
    return dict(
        zip(
            CALL_COLUMNS,
            (*known, call.usd, reserve.budget, *settled, reserve.host, reserve.is_imported),
            strict=True,
        )
    )
