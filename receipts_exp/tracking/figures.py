"""A group's numbers as MLflow's metrics: the report's own, and six that sort first, four of them curves."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.reports.as_json import flat_figures
from receipts_exp.reports.ladders import curve as curve_of

CURVES = COMPLETED, FAILED, TRUNCATED, SPEND = "2_completed", "3_failed", "4_truncated_calls", "6_spend_usd"
BY_LENGTH = "score_by_length"
"""Its steps are the prompts' tokens."""
_PER_COMPLETED = "5_usd_per_completed"
_USUAL_FAILURES = (
    *("truncated", "wrong-size", "invalid-response", "refusal", "oversize", "http", "network", "killed"),
)
_MOST_POINTS = 100
"""Of each curve, in one update."""


@dataclass(frozen=True)
class Point:
    """The curves' values once `step` calls had ended."""

    step: int
    at: float
    values: dict[str, float]


def zeros(report: Report) -> dict[str, float]:
    """What never happened in a group is logged as 0, since Compare shows a missing metric as NaN."""
    failures = {*_USUAL_FAILURES, *(name for each in report.groups for name in each.calls.failed)}
    stages = {name for each in report.groups for name in each.calls.usd_by_stage}
    names = [*(f"failed_calls.{n}" for n in failures), *(f"cost_by_stage_usd.{n}" for n in stages)]
    return dict.fromkeys(map(key, sorted(names)), 0.0)


def metrics(report: Report, summary: Summary, figures: Mapping[str, Any]) -> dict[str, float]:
    """`figures` is the group's part of the JSON report."""
    question = report.question(summary).name
    flat = flat_figures(figures)
    flat |= {f"{kind}_tokens": count for kind, count in figures["tokens"].items()}
    flat["failed_calls"] = sum(figures["failed_calls"].values())
    for section in ("completed_only", "failed_calls", "cost_by_stage_usd"):
        flat |= {f"{section}.{name}": value for name, value in figures[section].items()}
    flat |= {
        f"1_{question}": summary.estimates["all"][question].mean,
        COMPLETED: summary.data.count("completed"),
        FAILED: summary.data.count("failed"),
        TRUNCATED: summary.calls.failed.get("truncated", 0),
        _PER_COMPLETED: summary.usd_per("completed"),
        SPEND: summary.calls.usd,
    }
    numbers = {n: v for n, v in flat.items() if isinstance(v, int | float) and not isinstance(v, bool)}
    return {key(name): float(value) for name, value in numbers.items()}


def curve(summary: Summary, start: float, after: int) -> Iterator[Point]:
    """The points past step `after`, short of the last, which is the group's figures as they stand.

    They come from the journal, so a mirror that is rebuilt has the same curves.
    """
    calls = sorted(summary.data.calls, key=lambda call: call.ended_at)
    steps = {call.reserve.call: step for step, call in enumerate(calls, 1)}
    ended = Counter(
        (max((steps[call.reserve.call] for call in summary.data.calls_of(row)), default=0), row.result.status)
        for row in summary.data.rows
    )
    every, values = math.ceil((len(calls) - after) / _MOST_POINTS), dict.fromkeys(CURVES, 0.0)
    for step, call in enumerate([None, *calls][:-1]):
        values[COMPLETED] += ended[step, "completed"]
        values[FAILED] += ended[step, "failed"]
        if call is not None:
            values[TRUNCATED] += call.settle is not None and call.settle.outcome == "truncated"
            values[SPEND] += call.usd
        if step > after and step % every == 0:
            yield Point(step, call.ended_at if call else start, dict(values))


def by_length(report: Report, summary: Summary) -> list[tuple[int, float]]:
    """The whole curve of the group's ladder, if it is on one."""
    own = (
        curve_of(report, each) for each in report.climbs if any(x.data is summary.data for x in each.rungs)
    )
    return [(n, each.mean(each.task.metrics[0]) or 0) for n, each in next(own, {}).items()]


def key(name: str) -> str:
    """The name without the characters that MLflow refuses."""
    return re.sub(r"[^\w.\- ]", "_", name)
