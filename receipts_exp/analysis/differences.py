"""The differences between pairs of groups, in two families: those on the run's question, and the rest."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from receipts_exp.analysis.samples import CALL_METRICS
from receipts_exp.analysis.summary import Summary
from receipts_exp.stats.anytime import anytime_test
from receipts_exp.stats.contrasts import Contrast, contrast, holm
from receipts_exp.stats.power import samples_to_settle
from receipts_exp.stats.scores import ALPHA
from receipts_exp.store.reviews import REVIEWS
from receipts_exp.task import Bounds, Metric, Over

Pair = tuple[Summary, Summary]
DIFFERENCE_COLUMNS = (
    *("a", "b", "metric", "over", "difference", "low", "high", "p", "adjusted_p", "significant", "verdict"),
    *("n", "needed_samples", "needed_usd", "primary", "sequential", "mean_a", "mean_b", "margin", "claim"),
)
MOST_ADVISED, MOST_ADVISED_USD = 500, 100
"""No report advises more independent samples a group than this, or a greater cost."""
Values = Mapping[str, float]
Compared = tuple[tuple[float, float] | None, tuple[int, int], Contrast]
"""The two means, the two counts of samples, and the difference with its p-value."""
_TOGETHER = 0.8


@dataclass(frozen=True)
class Measured:
    a: Summary
    b: Summary
    metric: Metric
    over: Over
    means: tuple[float, float] | None
    counts: tuple[int, int]
    contrast: Contrast


@dataclass(frozen=True)
class Difference(Measured):
    adjusted_p: float | None
    needed: int | None
    """Samples to attempt in each group, to settle a difference of this size. None if that is out of reach."""
    needed_usd: float | None
    primary: bool = False
    """It is on the metric that the run asks about."""
    sequential: bool = False
    """Its test allows for stopping early."""
    margin: float | None = None
    is_tie: bool = False
    """It is shown to be within the margin. It then does not matter, even if it is not 0."""

    @property
    def is_decided(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < ALPHA and not self.is_tie

    @property
    def significant(self) -> bool:
        """Decided, and by the values as they are, not only by counting failures at the worst."""
        found = self.contrast
        correction = self.adjusted_p / found.p if self.adjusted_p and found.p else 1
        return self.is_decided and (found.failures is None or found.failures[1] * correction < ALPHA)

    @property
    def is_settled(self) -> bool:
        return self.is_decided or self.is_tie

    @property
    def verdict(self) -> str:
        if self.contrast.p is None:
            return "too few samples"
        if self.is_tie:
            return "about the same"
        if self.significant and self.contrast.usually:
            return "usually higher" if self.contrast.side > 0 else "usually lower"
        if self.significant:
            return "real"
        if self.is_decided:
            return f"{'worse' if self.worse is self.a else 'better'}, counting failures"
        return "could be noise" if self.contrast.difference else "no difference seen"

    @property
    def interval(self) -> tuple[float | None, float | None]:
        """The very same samples are not two draws, so nothing is known of chance between them."""
        is_same = self.contrast.difference == 0 and self.metric not in CALL_METRICS and not self.is_tie
        return (
            (None, None)
            if is_same and are_the_same(self.a, self.b)
            else (self.contrast.low, self.contrast.high)
        )

    @property
    def answers(self) -> bool:
        """It gives the answer: it is primary, and over the samples that its metric names first."""
        return self.primary and self.over == self.metric.first_over

    @property
    def behind(self) -> Summary | None:
        """The group that looks the worse of the two, if one does."""
        if not (self.metric.better and self.contrast.side):
            return None
        return self.b if (self.contrast.side > 0) == (self.metric.better == "higher") else self.a

    @property
    def worse(self) -> Summary | None:
        """The group that is shown to be the worse of the two, if one is."""
        return self.behind if self.is_decided else None

    def reversed(self) -> "Difference":
        """The same comparison, as the second group minus the first."""
        return replace(
            self,
            a=self.b,
            b=self.a,
            means=self.means and (self.means[1], self.means[0]),
            counts=(self.counts[1], self.counts[0]),
            contrast=self.contrast.reversed(),
        )

    def as_json(self) -> dict[str, Any]:
        found = self.contrast
        values = (
            *(self.a.name, self.b.name, self.metric.name, self.over, found.difference, *self.interval),
            *(found.p, self.adjusted_p, self.significant, self.verdict, list(self.counts), self.needed),
            *(self.needed_usd, self.primary, self.sequential, *(self.means or (None, None)), self.margin),
            None if found.p is None else "means" if found.usually is None else "usually",
        )
        return dict(zip(DIFFERENCE_COLUMNS, values, strict=True))


def differences(
    pairs: Sequence[Pair],
    question: Callable[[Summary], Metric] = Summary.question,
    *,
    sequential: bool = False,
    margin: float | None = None,
    further: Collection[Pair] | None = None,
    brief: Collection[Pair] = (),
    verdicts_only: bool = False,
    unseen_tests: int = 0,
) -> list[Difference]:
    """Every test of every pair. Each family gets Holm's correction among its own tests.

    Only the pairs in `further`, if it is given, are tested on other metrics than the question. Those in
    `brief`, or all with `verdicts_only`, get no interval and no advice. `unseen_tests` could have been on the
    question but for a choice that was made after there were results, so the correction counts them.
    """
    families: dict[bool, list[Measured]] = {True: [], False: []}
    for a, b in pairs:
        asked = question(a).name
        for metric in a.metrics:
            primary, overs = metric.name == asked, metric.compared
            if primary:
                overs = (overs or ("all",))[: 1 if sequential else None]
            if (primary or further is None or (a, b) in further) and _is_worth_testing(a, b, metric, primary):
                for over in overs:
                    found = contrast_of(
                        *(a, b, metric, over),
                        sequential=sequential,
                        margin=margin if primary else None,
                        decides=primary,
                        with_interval=not (verdicts_only or (a, b) in brief),
                    )
                    families[primary].append(Measured(a, b, metric, over, *found))
    judged = []
    for primary, family in families.items():
        own = margin if primary else None
        adjusted, within, tests = _corrected(family, sequential, unseen_tests if primary else 0)
        for each, p, p_within in zip(family, adjusted, within, strict=True):
            is_tie = p_within is not None and p_within < ALPHA
            is_open = (
                p is not None
                and p >= ALPHA
                and not is_tie
                and not (verdicts_only or (each.a, each.b) in brief)
            )
            needed = _to_settle(each, tests, own, primary) if is_open else (None, None)
            judged.append(
                Difference(
                    **vars(each),
                    adjusted_p=p,
                    needed=needed[0],
                    needed_usd=needed[1],
                    primary=primary,
                    sequential=sequential,
                    margin=own,
                    is_tie=is_tie,
                )
            )
    places = {pair: place for place, pair in enumerate(pairs)}
    return sorted(judged, key=lambda each: places[each.a, each.b])


def are_the_same(a: Summary, b: Summary) -> bool:
    """Whether the samples that both groups completed are the very same ones."""
    if a.task.paired and a.data.calls and b.data.calls and a.group.traits != b.group.traits:
        calls = ({call.reserve.call for call in side.data.calls} for side in (a, b))
        if set.symmetric_difference(*calls):  # two models may well give the same right answers
            return False
    theirs = {row.sample: row.result for row in b.data.scored("completed")}
    both = [(row.result, theirs[row.sample]) for row in a.data.scored("completed") if row.sample in theirs]
    same_data = a.group.data == b.group.data
    return same_data and len(both) > 1 and all(a.view.essence(x) == a.view.essence(y) for x, y in both)


def _is_worth_testing(a: Summary, b: Summary, metric: Metric, primary: bool) -> bool:
    """Not if either group lacks the metric, or has its value by construction."""
    if all(other.name != metric.name for other in b.metrics) or metric.name in a.fixed | b.fixed:
        return False
    if not are_graded_alike(a, b, metric):
        return False
    return primary or all(side.values(metric, "all") or not side.data.scored() for side in (a, b))


def _corrected(
    family: Sequence[Measured], sequential: bool, unseen_tests: int
) -> tuple[list[float | None], list[float | None], int]:
    """The adjusted p-values for a difference and for a tie, and the number of tests."""

    def key(each: Measured) -> object:
        """Where no sample failed, the tests over all and over completed samples are one test."""
        return each.a, each.b, each.metric.name, each.counts

    def adjusted(p_values: Mapping[object, float | None]) -> dict[object, float | None]:
        return dict(zip(p_values, holm([*p_values.values(), *[1.0] * unseen_tests]), strict=False))

    # A sequential family has one size from the start, so that a settled verdict stays settled.
    unknown = 1.0 if sequential else None
    p_values = {key(each): unknown if each.contrast.p is None else each.contrast.p for each in family}
    # The equal means of the very same samples are no test, and make no other test stricter.
    same = {
        pair
        for pair in {(d.a, d.b) for d in family if not (sequential or d.contrast.side)}
        if are_the_same(*pair)
    }
    p_values |= {key(d): None for d in family if (d.a, d.b) in same and not d.contrast.side}
    apart = adjusted(p_values)
    within = adjusted(
        {key(d): unknown if d.contrast.p_within is None else d.contrast.p_within for d in family}
    )
    return (
        [None if d.contrast.p is None else 1.0 if apart[key(d)] is None else apart[key(d)] for d in family],
        [within[key(each)] for each in family],
        max(sum(p is not None for p in p_values.values()) + unseen_tests, 1),
    )


def _to_settle(
    each: Measured, tests: int, margin: float | None, primary: bool
) -> tuple[int | None, float | None]:
    a, found = each.a, each.contrast
    if any(side.ungraded(each.metric) for side in (each.a, each.b)):  # more samples would lack grades too
        return None, None
    if primary and found.evidence and not found.clusters:  # samples are added under the test that may stop
        found = replace(found, evidence=replace(found.evidence, test=anytime_test))
    there_are = a.view.most_clusters(a.shown("")) if found.clusters else a.group.items
    margin = None if found.p_within is None else margin
    units = samples_to_settle(found, tests, there_are or MOST_ADVISED, margin)
    if units is None:
        return None, None
    # Not every sample attempted gives a value.
    sides = list(zip((a, each.b), each.counts, strict=True))
    if a.task.paired:  # only the samples that both have were counted
        sides = [min(sides, key=lambda side: len(side[0].data.scored()))]
    needed = max(
        round(units * len(side.data.scored()) / (found.clusters or count or len(side.data.scored())))
        for side, count in sides
    )
    usd = sum(needed * (side.usd_per("all") or 0) for side in (a, each.b))
    return (None, None) if usd > MOST_ADVISED_USD else (needed, usd)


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

    A failed sample may well be cheap, quick and not truncated. So where lower is better, the test is made
    with each failure at the worst value that either group could have.
    """
    paired = are_paired(a, b)

    def compared(ours: Values, theirs: Values, worst: float | None = None) -> Compared:
        if paired:  # ids repeat from one split to the next
            ours = {s: value for s, value in ours.items() if a.group.data == b.group.data and s in theirs}
            theirs = {sample: theirs[sample] for sample in ours}
        if not (ours and theirs):
            return None, (len(ours), len(theirs)), Contrast()
        means = a.scores(metric, ours).mean, b.scores(metric, theirs).mean
        is_in_order = sequential or any(
            side.group.is_batched and side.data.count("pending") for side in (a, b)
        )
        usable = _in_step(a, b, ours, theirs, paired) if is_in_order else (ours, theirs)
        x, y = (side.evidence(metric, own, sequential) for side, own in zip((a, b), usable, strict=True))
        found = contrast(
            *(each if worst is None else replace(each, high=worst) for each in (x, y)),
            paired=paired,
            sequential=sequential,
            margin=margin,
            difference=means[0] - means[1],
            with_interval=with_interval and worst is None,
        )
        return means, (len(ours), len(theirs)), found

    means, counts, plain = compared(a.values(metric, over), b.values(metric, over))
    for ours, theirs in other_readings(a, b, metric, over) if plain.p is not None else ():
        plain = plain.held_to(compared(ours, theirs)[2])
    any_failed = a.data.count("failed") or b.data.count("failed")
    if not (decides and metric.better == "lower" and over == "all" and any_failed):
        return means, counts, plain
    worst = max(side.bounds(metric)[1] for side in (a, b))
    strict = compared(a.with_failures_at(metric, worst), b.with_failures_at(metric, worst), worst)[2]
    within = None if plain.p_within is None else max(plain.p_within, strict.p_within or 0)
    failures = strict.side, plain.p if plain.p is not None and plain.side == strict.side else 1.0
    return (
        means,
        counts,
        replace(plain, p=strict.p, p_within=within, evidence=strict.evidence, failures=failures),
    )


def other_readings(a: Summary, b: Summary, metric: Metric, over: Over) -> Iterator[tuple[Values, Values]]:
    """The two groups' values in each other way that they could stand, under all of which a verdict must hold.

    A missing grade is put at the worst for one group and at the best for the other, both ways round.
    Questions that were withdrawn after they had results are put back. If only one group has a result for one,
    the other's is missing too.
    """
    if metric in CALL_METRICS or not math.isfinite(metric.bounds[1]):
        return
    known = [{id: (value, value) for id, value in side.values(metric, over).items()} for side in (a, b)]
    ranges = [own | side.ungraded(metric) for own, side in zip(known, (a, b), strict=True)]
    readings = [ranges] if ranges != known else []
    if withdrawn := _withdrawn(a, b, metric, over):
        readings.append([own | more for own, more in zip(ranges, withdrawn, strict=True)])
    for ours, theirs in readings:
        for end in (0, 1):
            yield _at_end(a, ours, end), _at_end(b, theirs, 1 - end)


def _withdrawn(a: Summary, b: Summary, metric: Metric, over: Over) -> list[dict[str, Bounds]]:
    """For each group, the range of each withdrawn question's value. Empty if there is no such question."""
    results = [{row.sample: row.result for row in side.data.withdrawn} for side in (a, b)]
    excluded = ("skipped",) if over == "all" else ("skipped", "failed")
    ranges: list[dict[str, Bounds]] = [{}, {}]
    for id in sorted(results[0].keys() | results[1].keys()):
        found = [own[id] for own in results if id in own]
        has_no_value = any(
            result.status == "completed" and result.metrics.get(metric.name) is None for result in found
        )
        if has_no_value or any(result.status in excluded for result in found):
            continue
        for own, target in zip(results, ranges, strict=True):
            value = own[id].metrics.get(metric.name) if id in own else None
            target[id] = metric.bounds if value is None else (value, value)
    return ranges if ranges[0] else []


def _at_end(side: Summary, ranges: Mapping[str, Bounds], end: int) -> Values:
    """Each sample at the low (0) or the high (1) end of its range, in the order in which they began."""
    ids = [*(id for id in side.samples if id in ranges), *(id for id in ranges if id not in side.samples)]
    if side.group.is_exhaustive and len(ids) > len(side.samples):
        ids.sort()  # the order of their hashes, which is where the withdrawn ones stood
    return {id: ranges[id][end] for id in ids}


def are_graded_alike(a: Summary, b: Summary, metric: Metric) -> bool:
    """False if they differ both in how they answered and in who graded, which no test could tell apart."""
    reviews = {side.group.facts.get(REVIEWS, {}).get(metric.name) for side in (a, b)}
    if len(reviews) > 1:
        return False
    if not any(own.by_judge for side in (a, b) for own in side.metrics if own.name == metric.name):
        return True
    ours, theirs = ({**side.group.keys, **side.group.traits} for side in (a, b))
    differing = {key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)}
    of_grading = {key for key in differing if key.partition(".")[0] in ("judge", "grader")}
    return not (of_grading & {"judge", "grader"}) or of_grading == differing


def are_paired(a: Summary, b: Summary) -> bool:
    return a.task.paired or bool(a.items and b.items and a.group.data == b.group.data)


def ran_together(a: Summary, b: Summary) -> bool:
    """Whether one command made nearly all their calls, sample for sample, and so under one load."""
    ours, theirs = (
        [calls[0].reserve.process for row in side.data.in_order if (calls := side.data.calls_of(row))]
        for side in (a, b)
    )
    same = [x == y for x, y in zip(ours, theirs, strict=False)]
    return not (a.group.is_from_traces or b.group.is_from_traces) and sum(same) >= _TOGETHER * len(same)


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
    return (
        {id: value for id, value in ours.items() if id in first or id not in a.samples},
        {id: value for id, value in theirs.items() if id in second or id not in b.samples},
    )
