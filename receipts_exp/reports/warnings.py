"""What a reader must be told about a group, a run or a comparison."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from receipts_exp.analysis.calls import missed_cache
from receipts_exp.analysis.comparison import NOT_RECORDED, Comparison, changed_settings
from receipts_exp.analysis.differences import Difference, Pair, are_graded_alike, are_the_same, ran_together
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import SECONDS
from receipts_exp.analysis.summary import Summary
from receipts_exp.reports.formats import counted, dollars, listed, short_names
from receipts_exp.store.records import CHECK, IMPORTED

_OF_THE_RUN = 2
"""Where warnings about a whole run stand among those about a group. 0 is the gravest."""


def unfair(pairs: Sequence[Pair], names: Mapping[Summary, str]) -> Iterator[str]:
    """Warnings about what can make a verdict on these pairs mislead."""
    unlike = [pair for pair in pairs if len({each.group.retry_times for each in pair} - {None}) > 1]
    if sides := dict.fromkeys(each for pair in unlike for each in pair):
        which = ", ".join(f"{names[each]} has {each.group.retry_times}" for each in sides)
        yield (
            f"These groups differ in retry.times ({which}). More attempts complete more samples, which "
            "alone can explain a difference."
        )
    confounded = (
        pair for pair in pairs if not all(are_graded_alike(*pair, metric) for metric in pair[0].metrics)
    )
    if sides := dict.fromkeys(each for pair in confounded for each in pair):
        yield (
            f"{listed([names[each] for each in sides], 6)} were graded by different judges or rubrics. Where "
            "they also differ in another way, their grades get no verdict. "
            "Run them in one sweep, or give each the same judge.name: no answer is paid for again."
        )


def apart_in_time(found: Sequence[Difference], names: Mapping[Summary, str]) -> Iterator[str]:
    """A warning, if seconds are asked about or called different between groups that did not run together."""
    timed = (d for d in found if d.metric == SECONDS and d.means and (d.primary or d.significant))
    if apart := dict.fromkeys(names[x] for d in timed if not ran_together(d.a, d.b) for x in (d.a, d.b)):
        yield (
            f"{listed(list(apart), 4)} ran at different times or loads, so their seconds compare those "
            "moments too. To time them fairly, run them in one sweep."
        )


def said_once(names: Mapping[Summary, str], general: Iterable[str]) -> list[str]:
    """Each warning with the groups that it is about, the gravest first."""
    kinds = defaultdict[tuple[int, str], dict[str, str]](dict)
    for each, name in names.items():
        for gravity, text in _ranked(each):
            kinds[gravity, re.sub(r"\d[\d,.]*", "0", text)][name] = text
    found = [(_OF_THE_RUN, text) for text in dict.fromkeys(general)]
    for (gravity, _), texts in kinds.items():
        first = next(iter(texts.values()))
        same, others = (
            [name for name, text in texts.items() if (text == first) is is_same] for is_same in (True, False)
        )
        rest = f" Likewise, with other figures: {listed(others, len(others))}." if others else ""
        found.append((gravity, f"{listed(same, len(same))}: {first}{rest}"))
    return [text for _, text in sorted(found, key=lambda each: each[0])]


def about_group(each: Summary) -> Iterator[str]:
    return (text for _, text in _ranked(each))


def _ranked(each: Summary) -> Iterator[tuple[int, str]]:
    for gravity, find in (
        (0, _voiding),
        (1, _partial),
        (_OF_THE_RUN + 1, _biasing),
        (_OF_THE_RUN + 2, _wasting),
    ):
        yield from ((gravity, text) for text in find(each))


def _voiding(each: Summary) -> Iterator[str]:
    yield from always_truncated(each)
    if cut := each.cut_calls:
        reported, sent = cut[0].settle and cut[0].settle.prompt_tokens, cut[0].reserve.prompt_estimate
        yield (
            f"The endpoint seems to have cut the prompt in {len(cut)} of {each.calls.calls} calls: it "
            f"reported {reported:,} tokens of about {sent:,} sent. The model did not read what was shown, "
            f"so those {each.task.noun}s are in no mean and no verdict. "
            "Raise the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH), and run it under a new `name`."
        )
    if each.mixed_sources:
        yield (
            f"Its replies come from {' and '.join(each.mixed_sources)}, which cannot stand for each other, "
            "so it gets no verdict. Run it under a new `name`."
        )
    yield from each.view.warnings(each.shown(each.short))


def _wasting(each: Summary) -> Iterator[str]:
    if missed := missed_cache(each.data.calls):
        yield (
            f"The shared prefix is not being served from the cache: {missed[0]:,} calls repeated "
            f"{missed[1]:,} tokens, and the endpoint reports {missed[2] / missed[1]:.0%} of them as cached. "
            "If it has a cache, check the model's `cache_marker`."
        )


def _partial(each: Summary) -> Iterator[str]:
    noun = each.task.noun
    if pending := each.data.count("pending"):
        yield f"Unfinished: {pending} of {len(each.data.rows)} {noun}s are pending, and in no mean."
    if held := len(each.data.held_back):
        yield (
            f"{held} finished {noun}s are in no mean either, until the {len(each.data.begun)} that the "
            "stop left half done are finished. Those that go well finish first, and would flatter it."
        )
    for status in ("skipped", "unjudged"):
        if rows := [row.result for row in each.data.rows if row.result.status == status]:
            yield (
                f"{len(rows)} of {len(each.data.rows)} {noun}s {status}, and in no mean. {rows[0].message}"
            )
    if any(each.ungraded(metric) for metric in each.task.metrics):
        yield "Some grades are missing. A verdict is given only if it holds with those at their worst."
    if withdrawn := len(each.data.withdrawn):
        yield (
            f"{counted(withdrawn, noun)} left the sheet after having results. A verdict is given only if it "
            "holds with and without them."
        )
    for metric in each.task.metrics:
        if each.bounds(metric) != metric.bounds:
            low, high = metric.bounds
            yield (
                f"{metric.name} has values outside its bounds of {low:g} to {high:g}, so its means are "
                "not tested. Correct its `kind`, `least` or `most`."
            )


def _biasing(each: Summary) -> Iterator[str]:
    noun = each.task.noun
    if each.redone:
        yield (
            f"redo_failed gave new attempts to {each.redone} of its {noun}s, which flatters its completions."
        )
    if each.group.traits.get("seed") is not None and not each.task.paired:
        yield (
            f"With a fixed seed, {noun}s with one prompt are not fresh draws, and the "
            "intervals are too narrow."
        )


def always_truncated(each: Summary) -> Iterator[str]:
    if each.always_truncated:
        role, calls = each.always_truncated
        yield (
            f"Every call ({len(calls)} of {len(calls)}) was truncated at its budget of "
            f"{calls[0].reserve.budget:,} tokens. Raise {role}.budget, or lower {role}.effort."
        )


def about_run(report: Report) -> list[str]:
    """Warnings about the comparisons. `about_group` gives those about one group."""
    found = _the_very_same(report.pairs, short_names(report.groups))
    labels = {each: each.short for each in report.groups}
    found += [*unfair(report.pairs, labels), *apart_in_time(report.differences, labels)]
    for groups in report.comparable:
        found += groups[0].view.run_warnings([each.shown(each.short) for each in groups])
    if earlier := report.run.folder.study.earlier_metrics:
        found.append(
            f"This run first asked about {' and '.join(earlier)}. Its question was changed after there "
            "were results, so its verdicts are corrected for every metric that could have been chosen."
        )
    if dropped := {data.group.id for data in report.run.dropped}:
        _, usd = report.run.spent(lambda call: call.reserve.group in dropped)
        found.append(
            f"The spend includes {dollars(usd)} for {counted(len(dropped), 'dropped group')}, "
            "which no table shows. The verdicts are still corrected for them."
        )
    known = {data.group.id for data in (*report.run.groups, *report.run.dropped)}
    known |= {CHECK, *(each.review.id for each in report.run.reviews)}
    strays = [call for call in report.run.journal.calls.values() if call.reserve.group not in known]
    if usd := sum(call.usd for call in strays if call.reserve.request == IMPORTED):
        found.append(
            f"The spend includes {dollars(usd)} for groups or reviews that were dropped before the export."
        )
    if lost := sum(call.reserve.request != IMPORTED for call in strays):
        found.append(f"{lost} calls are in no group here. Their run command, with cap=0, rebuilds it.")
    if len(report.comparable) > 1 and not report.climbs:
        found.append(
            "These groups are on different Conversations or data. Only those on the same are compared."
        )
    return found


def _both(pairs: Iterable[Pair], names: Mapping[Summary, str]) -> str:
    return ", and ".join(f"{names[a]} and {names[b]}" for a, b in pairs)


def _the_very_same(pairs: Sequence[Pair], names: Mapping[Summary, str]) -> list[str]:
    alike: list[dict[Summary, None]] = []
    for a, b in (pair for pair in pairs if are_the_same(*pair)):
        if (known := next((each for each in alike if a in each or b in each), None)) is None:
            alike.append(known := {})
        known |= {a: None, b: None}
    who = "; so are ".join(listed([names[x] for x in each], len(each)) for each in alike)
    first, _, others = who.partition("; ")
    noun = pairs[0][0].task.noun if alike else ""
    return [
        f"{first} are the very same {noun}s{others and f'; {others}'}: their agreement shows nothing."
    ] * bool(alike)


def about_comparison(comparison: Comparison) -> list[str]:
    names = {each: each.with_run for each in comparison.groups}
    apart = [(a, b) for a, b in comparison.pairs if a.group.data != b.group.data]
    why = "are on different Conversations or data, which alone can explain a difference."
    found = [f"{_both(apart, names)} {why}"] if apart else []
    several = defaultdict[str, list[Pair]](list)
    for pair in comparison.pairs:
        changed = [key for key, values in changed_settings(*pair).items() if NOT_RECORDED not in values]
        several[", ".join(changed)] += [pair] * (len(changed) > 1)
    found += [
        f"Several settings changed at once between {_both(pairs, names)} ({keys}), "
        "so a difference cannot be put down to one of them."
        for keys, pairs in several.items()
        if pairs
    ]
    found += _the_very_same(comparison.pairs, names)
    found += [
        *unfair(comparison.pairs, names),
        *apart_in_time(comparison.differences, names),
    ]
    paired = {each for pair in comparison.pairs for each in pair}
    if alone := [each.with_run for each in comparison.groups if each not in paired]:
        found.append(f"Not compared, as no other run has a like group: {', '.join(alone)}.")
    return found
