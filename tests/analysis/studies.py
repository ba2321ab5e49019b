"""Simulated studies with a known truth, judged by the product's own tests. No model is involved."""

from bisect import bisect_left
from dataclasses import replace
from itertools import combinations

import numpy as np

from receipts_exp.analysis.calls import call_figures
from receipts_exp.analysis.differences import differences
from receipts_exp.analysis.samples import COST
from receipts_exp.analysis.summary import Summary
from receipts_exp.store.records import Call, Group, Reserve, Row, Settle
from receipts_exp.store.run import GroupData, Run
from receipts_exp.task import Result, TaskInfo
from receipts_exp.tasks.poems.view import PoemView
from tests.analysis.simulation import KINDS, poems

RUN = Run("simulated", None, None, [], frozenset())
FACTS = {"picker": "model"}
SCORE, SUCCESS = KINDS["timeline_coverage"], KINDS["verification_rate"]
WORST_USD = 0.25


def call(sample, attempt, outcome, seconds, usd=None):
    sizes = dict.fromkeys(("prompt_estimate", "prompt_most", "prompt_bound", "budget", "at"), 1)
    names = dict.fromkeys(("call", "group", "stage", "request", "prefix", "model", "process"), "")
    money = {"input_rate": 0, "output_rate": 0, "usd": WORST_USD}
    reserve = Reserve(sample=sample, step=sample, attempt=attempt, **sizes, **names, **money)
    usd = 0.14 + seconds / 2500 if usd is None else usd
    return Call(reserve, Settle(call="", outcome=outcome, usd=usd, cost_kind="usage", seconds=seconds, at=1))


def summary(values, calls=(), retry_times=2, **of_task):
    """A group of Poems from each metric's values. One with no verification failed."""
    done = values.get("verification_rate", np.ones(len(next(iter(values.values())))))
    rows = [
        Row(
            "",
            str(i),
            Result(
                "completed" if ok else "failed",
                {n: None if np.isnan(v[i]) else float(v[i]) for n, v in values.items()},
                cluster=str(i // 20),
                detail={"lines": [{"snippet_id": object(), "message_ordinal": 0}]},
            ),
        )
        for i, ok in enumerate(done)
    ]
    task = TaskInfo("poems", "Poem", tuple(KINDS[name] for name in values if name in KINDS), **of_task)
    planned = tuple(row.sample for row in rows)
    group = Group(
        id="",
        label="",
        task=task,
        keys={"condition": ""},
        traits={},
        parts={},
        planned=planned,
        data="",
        facts=FACTS,
        retry_times=retry_times,
    )
    return Summary("", GroupData(group, rows, list(calls)), PoemView(), call_figures(RUN, calls, {"": 0}))


def poem_group(chance, count, failure_rate):
    """Every metric, and calls: a failed Poem has three slow truncated ones, and others sometimes one."""
    values, calls = poems(chance, count, failure_rate), []
    for index, ok in enumerate(values["verification_rate"]):
        outcomes = ["truncated"] * chance.binomial(2, 0.2) + ["ok"] if ok else ["truncated"] * 3
        for attempt, outcome in enumerate(outcomes, 1):
            seconds = chance.lognormal(2.5, 0.8) if outcome == "ok" else chance.normal(170, 20)
            calls.append(call(str(index), attempt, outcome, seconds))
    return summary(values, calls)


def false_alarms(sizes, failure_rate, rounds, seed=0):
    """Of reports on identical groups of these sizes, the shares with a real difference in each family."""
    chance, alarms = np.random.default_rng(seed), np.zeros(2)
    for _ in range(rounds):
        groups = [poem_group(chance, n, failure_rate) for n in sizes]
        found = differences(list(combinations(groups, 2)), verdicts_only=True)
        alarms += [any(d.significant for d in found if d.primary == kind) for kind in (True, False)]
    return alarms / rounds


def compared(metric, a, b, *, of_task=None, **options):
    """The report's comparison of two groups that have these values."""

    def group(values):
        if metric != COST:
            return summary({metric.name: values}, **of_task or {})
        calls = [call(str(index), 1, "ok", 1, usd) for index, usd in enumerate(values)]
        return summary({SCORE.name: np.ones(len(values))}, calls, retry_times=0)

    metric = replace(metric, compared=("all",))
    found = differences([(group(a), group(b))], lambda group: metric, further=(), **options)
    return next(each for each in found if each.over == "all")


def stopped(metric, a, b, margin=None, step=1, **options):
    """The comparison at the first look that settles it, or at the last. A verdict, once reached, stays."""

    def look(count, quick=True):
        values = a[:count], b[:count]
        return compared(metric, *values, sequential=True, margin=margin, verdicts_only=quick, **options)

    # A lead that changes sides hides its earlier verdict, so every stretch on one side is looked at.
    counts, leads = range(2 * step, len(a) + 1, step), np.sign(np.round(np.cumsum(a - b), 12))
    ends = [n for n in counts if n == counts[-1] or leads[n - 1] != leads[n + step - 1]]
    end = next((n for n in ends if look(n).is_settled), None)
    if end is None:
        return look(len(a), quick=False)
    stretch = range(max([step, *(n for n in ends if n < end)]) + step, end + 1, step)
    return look(stretch[bisect_left(stretch, True, key=lambda n: look(n).is_settled)], quick=False)


def scores(chance, mean, deviation, count=100):
    size = mean * (1 - mean) / deviation**2 - 1
    return chance.beta(mean * size, (1 - mean) * size, count)


def with_zeros(chance):
    return scores(chance, 0.8, 0.03) * (chance.random(100) >= 0.15)


def costs(chance, mean, spikes=0.0):
    """With a tenfold spike in so many calls."""
    return mean * chance.uniform(0.9, 1.1, 100) * np.where(chance.random(100) < spikes, 10, 1)


TRAPS = {
    "equal means; A scores 0.8, but 0 in 15% of samples": (
        SCORE,
        lambda c: (with_zeros(c), scores(c, 0.68, 0.03)),
    ),
    "the same, and A is truly worse (0.68 against 0.71)": (
        SCORE,
        lambda c: (with_zeros(c), scores(c, 0.71, 0.03)),
    ),
    "equal costs; A has a tenfold spike in 10% of calls": (
        COST,
        lambda c: (costs(c, 0.02, 0.1), costs(c, 0.038)),
    ),
    "the same, and A is truly 27% dearer": (COST, lambda c: (costs(c, 0.02, 0.1), costs(c, 0.03))),
}
"""A is not the better in any of these, though it usually looks so."""


def wrongly_better(trap, size, rounds, seed=0):
    """The share of studies that call A the better. With no size, they stop early."""
    chance, (metric, draw), wrong = np.random.default_rng(seed), TRAPS[trap], 0
    for _ in range(rounds):
        a, b = draw(chance)
        found = compared(metric, a[:size], b[:size], verdicts_only=True) if size else stopped(metric, a, b)
        wrong += found.worse is found.b
    return wrong / rounds


def settling(metric, draw, truth, rounds, seed=0, **options):
    """Of studies that stop early: the share settled rightly, their pairs, and the share of true intervals."""
    chance = np.random.default_rng(seed)
    found = [stopped(metric, *draw(chance), **options) for _ in range(rounds)]
    right = np.mean([each.worse is each.b if truth else each.is_tie for each in found])
    held = np.mean([each.contrast.low <= truth <= each.contrast.high for each in found])
    return float(right), np.array([each.counts[0] for each in found]), float(held)


def means_apart(high, low, rounds, **options):
    def draw(chance):
        return [scores(chance, mean, 0.15, 100 if high > low else 200) for mean in (high, low)]

    return settling(SCORE, draw, high - low, rounds, **options)


def rates_apart(high, low, rounds, **options):
    return settling(
        SUCCESS, lambda c: [1.0 * (c.random(100) < p) for p in (high, low)], high - low, rounds, **options
    )


def clustered_power(rounds, seed=0):
    """At a fixed size and stopping early, on 20 clusters of 20 with gaps of 0.05, deviation 0.05."""
    chance, task, wins = (
        np.random.default_rng(seed),
        {"paired": True, "cluster_noun": "conversation"},
        np.zeros(2),
    )
    for _ in range(rounds):
        b = chance.uniform(0.3, 0.7, 400)
        a = b + np.repeat(chance.normal(0.05, 0.05, 20), 20)
        wins += [compared(SCORE, a, b, of_task=task, sequential=kind).significant for kind in (False, True)]
    return wins / rounds
