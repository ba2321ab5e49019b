"""The results in words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from receipts_exp.analysis.differences import Difference, Pair, are_the_same
from receipts_exp.analysis.formats import amount, counted, dollars
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.analysis.tables import Named
from receipts_exp.page import Point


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


def within(report: Report) -> Iterator[Point]:
    """About a run's own pairs. What all labels share is said once, with the groups, and left out here."""
    settings = {each: re.split(r" (?=[\w.]+=)", each.group.label) for each in report.groups}
    shared = set.intersection(*(set(own[1:]) for own in settings.values())) if settings else set()
    names = {each: " ".join(s for s in own if s not in shared) + each.marks for each, own in settings.items()}
    return about_pairs(report.differences, names)


def about_pairs(found: Sequence[Difference], names: Named) -> Iterator[Point]:
    """For each pair: what is real, and what is not settled."""
    for (a, b), own in by_pair(found).items():
        lead = f"{names[a]} against {names[b]}"
        real: dict[str, Difference] = {}
        for each in own:
            if each.significant:
                real.setdefault(each.metric.name, each)
        noise = [each for each in own if each.metric.name not in real and each.verdict == "could be noise"]
        if are_the_same(a, b):
            yield Point(f"{lead}: the very same {a.task.noun}s.")
        elif all(each.contrast.p is None for each in own):
            yield Point(
                f"{lead}: too few {a.task.cluster_noun or a.task.noun}s to tell a difference from noise."
            )
        elif real:
            details = [*map(_stated, real.values()), *_unsettled(noise)]
            yield Point(f"{lead}: {counted(len(real), 'real difference')}.", details)
        else:
            yield Point(f"{lead}: no difference can be told from noise.", list(_unsettled(noise)))


def _unsettled(noise: Sequence[Difference]) -> Iterator[str]:
    if not noise:
        return
    text = f"Could be noise: {', '.join(dict.fromkeys(each.metric.title for each in noise))}."
    nearest = min((each for each in noise if each.metric.main and each.needed), key=_needed, default=None)
    if nearest is not None:
        price = f", or {dollars(nearest.needed_usd)}," if nearest.needed_usd else ""
        task = nearest.a.task
        more = counted(_needed(nearest), task.noun)
        if task.cluster_noun:  # more samples of the same clusters would settle nothing
            clusters = round(_needed(nearest) * nearest.a.clusters / nearest.a.attempted)
            more = f"{counted(clusters, task.cluster_noun)} ({more})"
        text += f" About {more} a group{price} would settle {nearest.metric.title} ({_figures(nearest)})."
    yield text


def _needed(each: Difference) -> int:
    return each.needed or 0


def _stated(each: Difference) -> str:
    side = "Higher" if (each.contrast.difference or 0) > 0 else "Lower"
    return f"{side} in {each.metric.title}: {_figures(each)}."


def _figures(each: Difference) -> str:
    assert each.means is not None
    failures = each.a.data.count("failed") + each.b.data.count("failed")
    scope = "" if not failures else ", failures as 0" if each.over == "all" else ", completed only"
    ours, theirs = (amount(mean, each.metric) for mean in each.means)
    return f"{ours} against {theirs}{scope}"
