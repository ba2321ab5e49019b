"""The further findings in words: what a run shows beyond the answer to its question."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from receipts_exp.analysis.choice import Choice
from receipts_exp.analysis.differences import Difference, Pair, are_the_same
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import CALL_METRICS
from receipts_exp.analysis.summary import Summary
from receipts_exp.page import Point, Text
from receipts_exp.reports.answers import answers
from receipts_exp.reports.commands import how_to_go_on
from receipts_exp.reports.formats import amount, capitalised, counted, dollars, gap, short_names
from receipts_exp.reports.tables import Named
from receipts_exp.store.folder import read_sittings
from receipts_exp.store.records import CHECK
from receipts_exp.store.reviews import Untrusted
from receipts_exp.store.run import Run

__all__ = ["about_group", "about_pairs", "advice", "answers", "by_pair", "within"]
_ENOUGH_TO_GUESS = 10
FEW_GROUPS = 3
"""Past this many groups, a page shows each against the leader only, and leaves out what is unsettled."""


SETTLED = "The question is settled, so more samples would add little."


def next_step(report: Report, advice: Sequence[str], is_for_owner: bool) -> list[Text]:
    """What to do next: a sentence, and perhaps a command."""
    if any(isinstance(choice.metric, Untrusted) for choice in report.choices):
        return [Text("To get a verdict, run it with a better `judge`. No answer is paid for again.")]
    tests = [(choice, each) for choice in report.choices for each in choice.groups if choice.tests]
    if tests and all(choice.is_settled(each) or not choice.may_be_as_good for choice, each in tests):
        return [Text(SETTLED)]
    if any(each.data.count("pending") and each.group.has_recipe for each in report.groups):
        return [
            *how_to_go_on(report.run.folder, "finish it", is_for_owner=is_for_owner),
            *map(Text, advice[:1]),
        ]
    if any(summary.ungraded(choice.metric) for choice, summary in tests):
        return [Text("To narrow it, have the missing grades asked for again: add redo_failed=true.")]
    if advice:
        return [Text(advice[0])]
    if not tests:
        return [Text("To compare it with another setting, run that under the same `name`.")]
    return [Text(without_advice([each for choice in report.choices for each in choice.tests]))]


def without_advice(tests: Sequence[Difference]) -> str:
    """For a question that is open, but has no estimate of what would settle it."""
    if any(each.contrast.p is None or min(each.counts) < _ENOUGH_TO_GUESS for each in tests if each.answers):
        return "To settle it, add samples."
    return "If the difference is as small as it looks, settling it is out of reach. Try a bolder change."


def by_pair(found: Sequence[Difference]) -> dict[Pair, list[Difference]]:
    pairs = defaultdict(list)
    for each in found:
        pairs[each.a, each.b].append(each)
    return pairs


def about_group(each: Summary, name: str) -> str:
    task, calls, data = each.task, each.calls, each.data
    text = f"{name}{each.marks} completed {data.count('completed')} of {counted(len(data.rows), task.noun)}"
    if task.cluster_noun:
        text += f" in {counted(each.clusters, task.cluster_noun)}"
    if not calls.calls:
        return f"{text}, with no call to a model."
    text += f", with {counted(calls.calls, 'call')} for {dollars(calls.usd)}."
    if calls.failed:
        text += f" Failed calls: {', '.join(f'{count} {why}' for why, count in calls.failed.items())}."
    return text


def shown_differences(report: Report) -> list[Difference]:
    if report.baseline:
        return report.differences
    many = {
        each: choice for choice in report.choices if len(choice.groups) > FEW_GROUPS for each in choice.groups
    }
    return [
        each.reversed() if each.a in many and each.a is many[each.a].leader else each
        for each in report.differences
        if each.a not in many
        or (many[each.a].leader in (each.a, each.b) and each.significant and not each.primary)
    ]


def within(report: Report) -> Iterator[Point]:
    """About a run's own pairs."""
    names = {each: name + each.marks for each, name in short_names(report.groups).items()}
    return about_pairs(shown_differences(report), names)


def about_pairs(found: Sequence[Difference], names: Named) -> Iterator[Point]:
    """For each pair: what else is real, and what could be noise. The answer itself is left out."""
    for (a, b), every in by_pair(found).items():
        lead, own = f"{names[a]} against {names[b]}", [each for each in every if not each.answers]
        real: dict[str, Difference] = {}
        for each in own:
            if each.significant and not any(d.answers and d.significant and each.primary for d in every):
                real.setdefault(each.metric.name, each)
        noise: dict[str, Difference] = {}
        for each in own:
            repeats = any(d.answers and each.primary and d.counts == each.counts for d in every)
            if each.metric.name not in real and each.verdict == "could be noise" and not repeats:
                noise.setdefault(each.metric.name, each)
        details = [*map(_stated, real.values()), *_unsettled(list(noise.values()))]
        if are_the_same(a, b) and not real:
            yield Point(f"{lead}: the very same {a.task.noun}s.")
        elif all(each.contrast.p is None for each in every):
            yield Point(
                f"{lead}: too few {a.task.cluster_noun or a.task.noun}s to tell a difference from noise."
            )
        elif details:
            yield Point(f"{lead}, on other measures:", details)


def advice(found: Sequence[Difference], names: Named) -> Iterator[str]:
    """What it would take to settle the nearest of these comparisons, where that is within reach."""
    if nearest := min((each for each in found if each.answers and each.needed), key=_needed, default=None):
        price = f", or {dollars(nearest.needed_usd)} in all," if nearest.needed_usd else ""
        yield _would_settle(nearest, names, price) + _how(nearest)


def spending_advice(report: Report, choice: Choice, names: Named) -> Iterator[str]:
    """The same for the leader and the groups still in the running, with the limits that stand in the way."""
    contests = (each for each in choice.against_leader if each.a in choice.may_be_as_good and each.needed)
    if (nearest := min(contests, key=_needed, default=None)) is None:
        return
    needed, key = _needed(nearest), nearest.a.view.count_key
    usd = choice.usd_to_reach(needed)
    last = next(
        (s for s in reversed(read_sittings(report.run.folder)) if nearest.a.group.id in s.samples), None
    )
    limits = []
    if last and key and needed > last.samples[nearest.a.group.id]:
        limits.append(f"{key}={needed}")
    if last and usd and report.spend_usd + usd > last.cap:
        limits.append(f"cap={math.ceil(report.spend_usd + usd + 0.5)}")
    price = f", for about {dollars(usd)} more," if usd else ""
    takes = f" That takes {' and '.join(limits)}." if limits else ""
    yield _would_settle(nearest.reversed(), names, price) + takes + _how(nearest)


def _would_settle(each: Difference, names: Named, price: str) -> str:
    task, more = each.a.task, counted(_needed(each), each.a.task.noun)
    if task.cluster_noun:  # more samples of the same clusters would settle nothing
        more = (
            f"{counted(round(_needed(each) * each.a.clusters / each.a.attempted), task.cluster_noun)} "
            f"({more})"
        )
    return (
        f"About {more} a group{price} would settle {names[each.a]} against {names[each.b]}, if the "
        "difference is as it looks."
    )


def _how(each: Difference) -> str:
    if each.sequential:
        return ""
    if each.a.task.cluster_noun:
        return " Run that many under a new `name`: adding to this run takes a far stricter test."
    return " Adding them to this run switches it to a test that allows for that."


def _unsettled(noise: Sequence[Difference]) -> Iterator[str]:
    for lead, of_calls in (("Could be noise", False), ("Of the calls, could be noise", True)):
        own = [each for each in noise if (each.metric in CALL_METRICS) == of_calls]
        if said := [f"{d.metric.title} ({_figures(d)}{_still_possible(d)})" for d in own if d.metric.main]:
            yield f"{lead}: {', '.join(said)}."


def _still_possible(each: Difference) -> str:
    low, high = each.contrast.low, each.contrast.high
    if low is None:
        return "; with no upper bound, any difference is possible"
    return f"; {gap(low, each.metric, unit=False)} to {gap(high, each.metric)} is possible"


def _needed(each: Difference) -> int:
    return each.needed or 0


def _stated(each: Difference) -> str:
    side = (
        capitalised(each.verdict)
        if each.contrast.usually
        else "Higher"
        if each.contrast.side > 0
        else "Lower"
    )
    return f"{side} in {each.metric.title}: {_figures(each)}."


def _figures(each: Difference) -> str:
    assert each.means is not None
    failures = each.a.data.count("failed") + each.b.data.count("failed")
    scope = (
        ""
        if not failures or each.metric in CALL_METRICS
        else ", failures included"
        if each.over == "all"
        else ", completed only"
    )
    ours, theirs = (amount(mean, each.metric) for mean in each.means)
    return f"{ours} against {theirs}{scope}"


def spent(run: Run) -> str:
    """A call with no usage counts at its worst case."""
    return "at most " * bool(run.spent(lambda call: call.is_estimate)[1]) + dollars(run.spend_usd)


def spend_notes(run: Run) -> Iterator[str]:
    """Sentences to follow a run's spend."""
    if usd := run.spent(lambda call: call.is_reconciled)[1]:
        yield f"Of that, {dollars(usd)} is the provider's own total."
    if (found := run.spent(lambda call: call.reserve.is_imported))[0]:
        yield f"Of that, {dollars(found[1])} was paid elsewhere, for {counted(found[0], 'imported call')}."
    for noun, purpose, (count, usd) in (
        ("tiny call", "to test an endpoint", run.spent(lambda call: call.reserve.group == CHECK)),
        ("control", "to measure the judge", run.spent(lambda call: call.is_control)),
    ):
        if count:
            yield f"It includes {dollars(usd)} for {counted(count, noun)} {purpose}, in no group."
    if in_flight := run.spent(lambda call: call.is_in_flight)[0]:
        held = dollars(run.in_flight_usd)
        yield f"Apart from that, {held} is reserved for {counted(in_flight, 'call')} in flight."
