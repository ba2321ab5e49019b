"""Which samples of two groups are compared, and as what."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from receipts_exp.analysis.summary import Summary
from receipts_exp.stats.contrasts import Contrast, contrast
from receipts_exp.stats.scores import ALPHA
from receipts_exp.task import Metric, Over

Values = Mapping[str, float]
Compared = tuple[tuple[float, float] | None, tuple[int, int], Contrast]
"""The two means, the two counts of samples, and the difference with its p-value."""
_TOGETHER = 0.8


def contrast_of(
    a: Summary,
    b: Summary,
    metric: Metric,
    over: Over,
    *,
    sequential: bool,
    margin: float | None = None,
    decides: bool = False,
    with_interval: bool = True,
) -> Compared:
    """A contrast that `decides` which group is the better must not be won by failing.

    A failed sample may well be cheap, quick and not truncated. So where lower is better, the lead must also
    hold with the leader's failures at the worst possible value.
    """
    paired = are_paired(a, b)

    def compared(ours: Values, theirs: Values, with_interval: bool) -> Compared:
        if paired:  # ids repeat from one split to the next
            ours = {s: value for s, value in ours.items() if a.group.data == b.group.data and s in theirs}
            theirs = {sample: theirs[sample] for sample in ours}
        if not (ours and theirs):
            return None, (len(ours), len(theirs)), Contrast()
        means = a.scores(metric, ours).mean, b.scores(metric, theirs).mean
        usable = _in_step(a, b, ours, theirs, paired) if sequential else (ours, theirs)
        x, y = (side.evidence(metric, own, sequential) for side, own in zip((a, b), usable, strict=True))
        found = contrast(
            x,
            y,
            paired=paired,
            sequential=sequential,
            margin=margin,
            difference=means[0] - means[1],
            with_interval=with_interval,
        )
        return means, (len(ours), len(theirs)), found

    values = [side.values(metric, over) for side in (a, b)]
    means, counts, found = compared(values[0], values[1], with_interval)
    if decides and metric.better == "lower" and over == "all" and found.p is not None and found.p < ALPHA:
        place, leader = (0, a) if found.side < 0 else (1, b)
        if leader.data.count("failed"):
            values[place] = leader.with_failures_at_worst(metric)
            check = compared(values[0], values[1], False)[2]
            found = replace(found, p=max(found.p, check.p or 0) if check.side == found.side else 1.0)
    return means, counts, found


def are_paired(a: Summary, b: Summary) -> bool:
    return a.task.paired or bool(a.items and b.items and a.group.data == b.group.data)


def ran_together(a: Summary, b: Summary) -> bool:
    """Whether one command made nearly all their calls, sample for sample, and so under one load."""
    ours, theirs = (
        [calls[0].reserve.process for row in side.data.in_order if (calls := side.data.calls_of(row))]
        for side in (a, b)
    )
    same = [x == y for x, y in zip(ours, theirs, strict=False)]
    return not (a.group.imported or b.group.imported) and sum(same) >= _TOGETHER * len(same)


def _in_step(a: Summary, b: Summary, ours: Values, theirs: Values, paired: bool) -> tuple[Values, Values]:
    """The values up to the first sample that is still pending, and of whole clusters only.

    Short replies finish first, so the order of finishing would favour them.
    """

    def ready(side: Summary) -> set[str]:
        rows = list(takewhile(lambda row: row.result.status != "pending", side.data.in_order))
        if rows and side.task.cluster_noun and side.data.count("pending"):  # more of its samples may come
            rows = [row for row in rows if row.result.cluster != rows[-1].result.cluster]
        return {row.sample for row in rows}

    first, second = ready(a), ready(b)
    if paired:
        first = second = first & second
    return {s: v for s, v in ours.items() if s in first}, {s: v for s, v in theirs.items() if s in second}
