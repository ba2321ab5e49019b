"""A run as DataFrames, for notebooks, CSV and MLflow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from receipts_exp.analysis.spend import was_turned_away
from receipts_exp.analysis.summary import Summary
from receipts_exp.inert import spreadsheet_safe
from receipts_exp.store.records import Call
from receipts_exp.store.run import GroupData, Run

_SETTLED = (
    *("error", "cost_kind", "prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens"),
    *("finish_reason", "seconds", "first_token_seconds"),
)
CALL_COLUMNS = (
    "group",
    "label",
    "sample",
    "stage",
    "attempt",
    "key",
    "outcome",
    "cost_usd",
    "budget",
    *_SETTLED,
)


@dataclass(frozen=True)
class RunFrames:
    name: str
    samples: pd.DataFrame
    """A row for each sample of each group: its status, metrics, cost and the task's details."""
    calls: pd.DataFrame
    """A row for each request, under the group that made it, so `cost_usd` adds up to the spend."""


def run_frames(run: Run) -> RunFrames:
    labels = {data.group.id: data.group.label for data in run.groups}
    samples = [record for data in run.groups for record in sample_records(data)]
    calls = [call_record(run, call, labels.get(call.reserve.group)) for call in run.journal.calls.values()]
    return RunFrames(run.name, pd.DataFrame(samples), pd.DataFrame(calls, columns=list(CALL_COLUMNS)))


def sample_records(data: GroupData) -> Iterator[dict[str, Any]]:
    group = data.group
    for row in data.rows:
        result, calls = row.result, data.calls_of(row)
        yield {
            "group": group.id,
            "label": group.label,
            **group.keys,
            "sample": row.sample,
            **({group.task.cluster_noun: result.cluster} if group.task.cluster_noun else {}),
            **result.facets,
            "status": result.status,
            "reason": result.reason,
            **{metric.name: result.metrics.get(metric.name) for metric in group.task.metrics},
            "calls": sum(not was_turned_away(call) for call in calls),
            "cost_usd": sum(call.usd for call in calls),
            "detail": result.detail,
        }


def call_record(run: Run, call: Call, label: str | None) -> dict[str, Any]:
    reserve = call.reserve
    known = (
        reserve.group,
        label,
        reserve.sample,
        reserve.stage,
        reserve.attempt,
        reserve.key,
        run.outcome(call),
    )
    settled = (getattr(call.settle, name, None) for name in _SETTLED)
    return dict(zip(CALL_COLUMNS, (*known, call.usd, reserve.budget, *settled), strict=True))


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
