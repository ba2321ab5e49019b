"""The results in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from receipts_exp.analysis.differences import Difference, Pair, are_the_same
from receipts_exp.analysis.formats import amount, counted, dollars
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.analysis.tables import Named


def by_pair(found: Sequence[Difference]) -> dict[Pair, list[Difference]]:
    pairs = defaultdict(list)
    for each in found:
        pairs[each.a, each.b].append(each)
    return pairs


def about_group(each: Summary, name: str) -> str:
    task, calls = each.task, each.calls
    text = (
        f"{name}{each.marks} completed {each.data.count('completed')} of "
        f"{counted(len(each.data.rows), task.noun)}"
    )
    if task.cluster_noun:
        text += f" in {counted(each.clusters, task.cluster_noun)}"
    if not calls.calls:
        return f"{text}, with no call to a model."
    text += f", with {counted(calls.calls, 'call')} for {dollars(calls.usd)}."
    if calls.failed:
        text += f" Failed calls: {', '.join(f'{count} {why}' for why, count in calls.failed.items())}."
    return text


def within(report: Report) -> Iterator[str]:
    """About a run's own pairs. A group goes by its condition alone where no other has it."""
    heads = Counter(each.group.head for each in report.groups)
    names = {e: e.group.head if heads[e.group.head] == 1 else e.group.label for e in report.groups}
    return about_pairs(report.differences, names)


def about_pairs(found: Sequence[Difference], names: Named) -> Iterator[str]:
    """For each pair: what is real, and what is not settled."""
    for (a, b), own in by_pair(found).items():
        lead = f"{names[a]} against {names[b]}:"
        if are_the_same(a, b):
            yield f"{lead} the very same {a.task.noun}s."
        elif all(each.contrast.p is None for each in own):
            yield f"{lead} too few {a.task.cluster_noun or a.task.noun}s to tell a difference from noise."
        else:
            yield " ".join([lead, *_verdicts(own)])


def _verdicts(own: Sequence[Difference]) -> Iterator[str]:
    real: dict[str, Difference] = {}
    for each in own:
        if each.significant:
            real.setdefault(each.metric.name, each)
    noise = [each for each in own if each.metric.name not in real and each.verdict == "could be noise"]
    if real:
        yield (
            f"real {'difference' if len(real) == 1 else 'differences'} in "
            f"{'; '.join(map(_stated, real.values()))}."
        )
    else:
        yield "no difference is more than noise."
    if real and noise:
        yield f"Could be noise: {', '.join(dict.fromkeys(each.metric.title for each in noise))}."
    nearest = min((each for each in noise if each.metric.main and each.needed), key=_needed, default=None)
    if nearest is not None:
        price = f" ({dollars(nearest.needed_usd)} in all)" if nearest.needed_usd else ""
        more = counted(_needed(nearest), nearest.a.task.noun)
        yield f"Nearest to settled is {_stated(nearest)}, which would take about {more} a group{price}."


def _needed(each: Difference) -> int:
    return each.needed or 0


def _stated(each: Difference) -> str:
    assert each.means is not None
    failures = each.a.data.count("failed") + each.b.data.count("failed")
    scope = "" if not failures else ", failures as 0" if each.over == "all" else ", completed only"
    ours, theirs = (amount(mean, each.metric) for mean in each.means)
    return f"{each.metric.title} ({ours} against {theirs}{scope})"
