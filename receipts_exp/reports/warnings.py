"""What a reader must be told about a group, a run or a comparison."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from receipts_exp.analysis.calls import missed_cache
from receipts_exp.analysis.comparison import NOT_RECORDED, Comparison, changed_settings
from receipts_exp.analysis.differences import Difference, Pair, are_the_same, ran_together
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.reviews import judged
from receipts_exp.analysis.samples import SECONDS
from receipts_exp.analysis.summary import Summary
from receipts_exp.reports.formats import counted, dollars, listed
from receipts_exp.store.records import CHECK
from receipts_exp.store.run import Run


def unfair(pairs: Sequence[Pair], names: Mapping[Summary, str], sequential: bool) -> Iterator[str]:
    """Warnings about what can make a verdict on these pairs mislead."""
    unlike = [pair for pair in pairs if len({each.group.retry_times for each in pair} - {None}) > 1]
    if sides := dict.fromkeys(each for pair in unlike for each in pair):
        which = ", ".join(f"{names[each]} has {each.group.retry_times}" for each in sides)
        yield (
            f"These groups differ in retry.times ({which}). More attempts complete more samples, which "
            "alone can explain a difference."
        )
    topped_up = dict.fromkeys(names[each] for pair in pairs for each in pair if each.group.topped_up)
    if topped_up and not sequential:
        yield (
            f"Samples were added to {', '.join(topped_up)} after the first results. Adding samples until a "
            "verdict is real raises the false alarms above 5%. Run it with study.stop_early=true, whose "
            "test allows for that."
        )


def apart_in_time(found: Sequence[Difference], names: Mapping[Summary, str]) -> Iterator[str]:
    """A warning, if seconds are asked about or called different between groups that did not run together."""
    timed = (d for d in found if d.metric == SECONDS and d.means and (d.primary or d.significant))
    if apart := dict.fromkeys(names[x] for d in timed if not ran_together(d.a, d.b) for x in (d.a, d.b)):
        yield (
            f"{listed(list(apart), 4)} ran at different times or loads, so their seconds compare those "
            "moments too. To time them fairly, run them in one sweep."
        )


def unlike_judges(runs: Sequence[Run]) -> list[str]:
    """A warning for each metric that these runs had graded in different ways."""
    ways = {(each.graded.review.metric, each.graded.review.id) for run in runs for each in judged(run)}
    return [
        f"These runs' {metric} comes from different judges or rubrics, which alone can explain a difference."
        for metric, count in sorted(Counter(metric for metric, _ in ways).items())
        if count > 1
    ]


def about_group(each: Summary) -> Iterator[str]:
    noun, count = each.task.noun, each.data.count
    if pending := count("pending"):
        yield f"Unfinished: {pending} of {len(each.data.rows)} {noun}s are pending, and in no mean."
    if held := len(each.data.held_back):
        yield (
            f"{held} finished {noun}s are in no mean either, until the {len(each.data.begun)} that the "
            "stop left half done are finished. Those that go well finish first, and would flatter it."
        )
    yield from always_truncated(each)
    for status in ("skipped", "unjudged"):
        if rows := [row.result for row in each.data.rows if row.result.status == status]:
            yield (
                f"{len(rows)} of {len(each.data.rows)} {noun}s {status}, and in no mean. {rows[0].message}"
            )
    for metric in each.task.metrics:
        if each.bounds(metric) != metric.bounds:
            low, high = metric.bounds
            yield (
                f"{metric.name} has values outside its bounds of {low:g} to {high:g}, so its means are "
                "not tested. Correct its `kind`, `least` or `most`."
            )
    yield from each.view.warnings(each.shown(each.group.label))
    if missed := missed_cache(each.data.calls):
        yield (
            f"The shared prefix is not being served from the cache: {missed[0]:,} calls repeated "
            f"{missed[1]:,} tokens, and the endpoint reports {missed[2] / missed[1]:.0%} of them as cached. "
            "If it has a cache, check the model's `cache_marker`."
        )
    if cut := each.cut_calls:
        reported, sent = cut[0].settle and cut[0].settle.prompt_tokens, cut[0].reserve.prompt_estimate
        yield (
            f"The endpoint seems to have cut the prompt in {len(cut)} of "
            f"{each.calls.calls} calls: it "
            f"reported {reported:,} tokens of about {sent:,} sent. The model did not read what was shown."
        )
    if each.redone:
        yield (
            f"redo_failed gave new attempts to {each.redone} of its {noun}s, which flatters its completions."
        )
    names = defaultdict(set)
    for call in each.data.calls:
        if call.settle and call.settle.model:
            names[call.reserve.stage].add(call.settle.model)
    for reported_names in names.values():
        if len(reported_names) > 1:
            yield f"The endpoint's model changed within the group: {', '.join(sorted(reported_names))}."
    for hosts in each.data.hosts.values():
        if len(hosts) > 1:
            yield f"Its replies come from more than one host: {', '.join(hosts)}."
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
    found = [
        f"{a.group.label} and {b.group.label} are the very same {a.task.noun}s: "
        "their agreement shows nothing."
        for a, b in report.pairs
        if are_the_same(a, b)
    ]
    labels = {each: each.group.label for each in report.groups}
    found += [*unfair(report.pairs, labels, report.sequential), *apart_in_time(report.differences, labels)]
    for groups in report.comparable:
        found += groups[0].view.run_warnings([each.shown(each.group.label) for each in groups])
    if earlier := report.run.folder.study.earlier_metrics:
        found.append(
            f"This run first asked about {' and '.join(earlier)}. A question that is chosen after its "
            "results were seen gives more false alarms than the stated 5%."
        )
    if dropped := {data.group.id for data in report.run.dropped}:
        _, usd = report.run.spent(lambda call: call.reserve.group in dropped)
        found.append(
            f"The spend includes {dollars(usd)} for {counted(len(dropped), 'dropped group')}, "
            "which no table or test shows."
        )
    known = {data.group.id for data in (*report.run.groups, *report.run.dropped)}
    known |= {CHECK, *(each.review.id for each in report.run.reviews)}
    if lost := sum(call.reserve.group not in known for call in report.run.journal.calls.values()):
        found.append(f"{lost} calls are in no group here. Their run command, with cap=0, rebuilds it.")
    if len(report.comparable) > 1 and not report.climbs:
        found.append(
            "These groups are on different Conversations or data. Only those on the same are compared."
        )
    return found


def about_comparison(comparison: Comparison) -> list[str]:
    found = []
    for a, b in comparison.pairs:
        both = f"{a.name} and {b.name}"
        changed = [key for key, values in changed_settings(a, b).items() if NOT_RECORDED not in values]
        if a.group.data != b.group.data:
            found.append(
                f"{both} are on different Conversations or data, which alone can explain a difference."
            )
        if len(changed) > 1:
            found.append(
                f"Several settings changed at once between {both} ({', '.join(changed)}), "
                "so a difference cannot be put down to one of them."
            )
        if are_the_same(a, b):
            found.append(f"{both} are the very same {a.task.noun}s: their agreement shows nothing.")
    names = {each: each.name for each in comparison.groups}
    found += [
        *unfair(comparison.pairs, names, comparison.sequential),
        *apart_in_time(comparison.differences, names),
    ]
    found += unlike_judges([report.run for report in comparison.reports])
    paired = {each for pair in comparison.pairs for each in pair}
    if alone := [each.name for each in comparison.groups if each not in paired]:
        found.append(f"Not compared, as no other run has a like group: {', '.join(alone)}.")
    return found
