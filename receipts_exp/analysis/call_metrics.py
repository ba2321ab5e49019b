"""The metrics that every task has, since they come from a sample's calls."""

import math
from collections.abc import Sequence

from receipts_exp.store.records import Call, Settle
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


def with_call_metrics(task: TaskInfo) -> tuple[Metric, ...]:
    """The task's own metrics, and then those that come from the calls."""
    own = {metric.name for metric in task.metrics}
    return (*task.metrics, *(metric for metric in CALL_METRICS if metric.name not in own))


def first_measured(task: TaskInfo, *names: str | None) -> Metric:
    """The first of these metrics that the task has, else its own first."""
    metrics = with_call_metrics(task)
    return next((metric for name in names for metric in metrics if metric.name == name), metrics[0])


def attempts_among(calls: Sequence[Call]) -> list[tuple[str, Settle]]:
    """The step and the ending of each call that used an attempt. A rate limit or an outage uses none."""
    return [(call.reserve.step, call.settle) for call in calls if call.settle and call.settle.uses_attempt]


def worst_call_usd(call: Call) -> float:
    """What the call could have cost: its reservation, less the prompt that proved not to be there."""
    reserve, prompt = call.reserve, call.settle and call.settle.prompt_tokens
    unused = max(reserve.prompt_bound - prompt, 0) * reserve.input_rate if prompt else 0
    full = (
        prompt or 0
    ) * reserve.input_rate + reserve.budget * reserve.output_rate  # an import reserved nothing
    return max(reserve.usd - unused, full, call.usd)


def call_values(calls: Sequence[Call]) -> dict[str, float | None]:
    """One sample's value of each. A sample that made no call has no success or truncation."""
    attempts = attempts_among(calls)
    firsts = dict(reversed(attempts)).values()
    truncated = sum(settle.outcome == "truncated" for _, settle in attempts)
    return {
        FIRST_ATTEMPT_SUCCESS.name: float(all(s.outcome == "ok" for s in firsts)) if attempts else None,
        TRUNCATION_RATE.name: truncated / len(attempts) if attempts else None,
        COST.name: math.fsum(call.usd for call in calls),
        SECONDS.name: math.fsum(settle.seconds for _, settle in attempts),
    }
