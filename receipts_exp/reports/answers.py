"""The answer to a run's question, in a few sentences, with its figures whatever the verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from receipts_exp.analysis.choice import Choice
from receipts_exp.analysis.comparison import Comparison
from receipts_exp.analysis.differences import Difference, are_graded_alike, are_the_same
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import CALL_METRICS
from receipts_exp.analysis.summary import Summary
from receipts_exp.reports import ladders
from receipts_exp.reports.formats import (
    amount,
    capitalised,
    counted,
    dollars,
    gap,
    listed,
    short_setting,
    size,
    span,
    swept,
)
from receipts_exp.store.reviews import Untrusted

_MOST_LISTED = 3
_FEWEST_PAIRS = 6
"""Fewer pairs than this seldom settle a study that stops early, however they fall."""
Names = Mapping[Summary, str]


def answers(report: Report) -> list[str]:
    """One answer for each set of groups on the same data."""
    if report.climbs:
        return ladders.answers(report)
    spoken = {each: (each.in_words or each.short) + each.marks for each in report.groups}
    return [
        "With earlier documents or questions: " * report.is_superseded(each.groups[0])
        + " ".join(_answer(each, report.named_baseline(each.groups), spoken))
        for each in report.choices
    ]


def comparison_answer(comparison: Comparison) -> str:
    found = sorted((each for each in comparison.differences if each.answers), key=lambda d: not d.significant)
    if not found:
        return "These runs have no like groups that can be compared on their question."
    first, *others = (each.reversed() for each in found)
    subject = f"{capitalised(first.metric.title)} for {_pair_name(first)}"
    said = [f"{subject} {_change(first, True)}: {_verdict(first, 'it')}.", *_possible(first, "The change")]
    kinds: dict[str, list[str]] = {}
    for each in others:
        change = _change(each, len(comparison.reports) > 2).removeprefix("went ")
        left = "" if each.is_settled or are_the_same(each.a, each.b) else _range(each)
        kinds.setdefault(_verdict(each, "it"), []).append(
            f"{_pair_name(each)} ({change}{left and f'; it may be {left}'})"
        )
    rest = "; ".join(f"for {listed(which, _MOST_LISTED)}, {verdict}" for verdict, which in kinds.items())
    names = {each: each.with_run for each in comparison.groups}
    return " ".join(
        [*said, *[f"{capitalised(rest)}."] * bool(rest), *_scope(found), *_failures([first, *others], names)]
    )


def _answer(choice: Choice, baseline: Summary | None, names: Names) -> Iterator[str]:
    leader, metric = choice.leader, choice.metric
    if leader is None:
        noun = choice.groups[0].task.noun
        yield f"There is no answer yet: no group has enough finished {noun}s for {metric.title}."
        if any(each.data.cut for each in choice.groups):
            yield "The endpoint cut prompts short, and those are left out."
        return
    tests = [each for each in choice.against_leader if each.means or each.is_decided]
    subjects = [each for each in choice.groups if each.group.head == each.task.subject]
    if len(subjects) == 1 and (own := [d for d in choice.tests_of(subjects[0]) if d.means]):
        if whole := [test for test in own if not _on_shared(test, names)]:
            yield from _against_each(whole, names)
        yield from filter(None, (_on_shared(test, names) for test in own))
    elif any(_on_shared(test, names) for test in tests):
        # The groups' own means are over different samples, so only pairs can be quoted.
        for test in (test.reversed() for test in tests[: 2 * _MOST_LISTED]):
            yield _on_shared(test, names) or next(_pair(test, names))
    elif isinstance(metric, Untrusted):
        yield f"{capitalised(metric.title)}: {_with_means(choice.groups, choice, names)}."
    elif not tests:
        found = leader.headline(metric)
        interval = f" (95% interval {span(found.low, found.high, metric)})" if found.interval else ""
        yield (
            f"{capitalised(metric.title)} is {amount(found.mean, metric)}{interval} for {names[leader]}, "
            f"over {counted(found.n, leader.task.noun)}. No other group here can be compared with it."
        )
        if not all(are_graded_alike(leader, other, metric) for other in choice.groups):
            yield "The others were graded by another judge."
    elif choice.ties:
        yield from _tie(choice, names)
        yield from _the_rest(choice, tests, names)
    elif choice.pick is None or len(tests) == 1 or (len(tests) == 2 and baseline and choice.may_be_as_good):
        # Two groups, or two and a baseline, are a question rather than a choice.
        first = next((each for each in tests if each.a is baseline), tests[0]).reversed()
        first = first.reversed() if first.a is baseline else first
        yield from _pair(first, names)
        yield from _the_rest(choice, [each for each in tests if each.a not in (first.a, first.b)], names)
    else:
        best = f"{names[leader]}: its {metric.title} is {amount(leader.mean(metric), metric)}."
        if any(each.contrast.usually is not None for each in tests):
            best = best.removesuffix(".") + ", though with no upper bound the means are not tested."
            yield f"The one that is usually best{' so far' * bool(choice.may_be_as_good)} is {best}"
        else:
            yield f"The best so far is {best}" if choice.may_be_as_good else f"The best is {best}"
        yield from _the_rest(choice, tests, names)
    yield from _scope(choice.tests)
    yield from _failures(choice.against_leader, names)
    for each in (each for each in choice.groups if each.data.cut):
        cut = counted(len(each.data.cut), each.task.noun)
        yield f"For {cut}, the endpoint cut the prompt of {names[each]}, and those are left out."
    for each in (each for each in subjects if each.data.count("skipped")):
        skipped = counted(each.data.count("skipped"), each.task.noun)
        yield f"For {skipped}, {names[each]} does not fit the model's window, and was not tried."


def _scope(tests: Sequence[Difference]) -> Iterator[str]:
    """A verdict on a few clusters speaks for those alone."""
    settled = [test for test in tests if test.is_settled and test.contrast.clusters]
    if settled and (noun := settled[0].a.task.cluster_noun):
        count = min(test.contrast.clusters or 0 for test in settled)
        yield f"That holds on these {counted(count, noun)}, and may not on others."


def _on_shared(test: Difference, names: Names) -> str | None:
    """The two means over the samples that were compared, if either differs from its group's own mean."""
    own = test.a.mean(test.metric), test.b.mean(test.metric)
    shown = [[amount(mean, test.metric) for mean in means] for means in (own, test.means or own)]
    if shown[0] == shown[1]:
        return None
    return (
        f"On the {counted(test.counts[0], test.a.task.noun)} that both have, {test.metric.title} is "
        f"{shown[1][0]} for {names[test.a]} and {shown[1][1]} for {names[test.b]}: "
        f"{_verdict(test, names[test.a])}."
    )


def _against_each(tests: Sequence[Difference], names: Names) -> Iterator[str]:
    """The task's subject against each other group, with what each scores and costs."""
    subject, metric = tests[0].a, tests[0].metric

    def figures(each: Summary, unit: str = "") -> str:
        cost = f" at {dollars(each.usd_per('all'))}{unit}" if each.calls.calls else ""
        return amount(each.mean(metric), metric) + cost

    kinds = defaultdict(list)
    for each in tests:
        kind = (
            "is about the same as"
            if each.is_tie
            else "is better than"
            if each.worse is each.b
            else "is worse than"
        )
        room = "" if each.is_settled or not _range(each) else f"; the difference may be {_range(each)}"
        kinds[kind if each.is_settled else "cannot be told from"].append(
            f"{names[each.b]} ({figures(each.b)}{room})"
        )
    yield (
        f"{capitalised(metric.title)} is {figures(subject, f' a {subject.task.noun}')} for {names[subject]}."
    )
    yield from (f"That {kind} {listed(which, 2 * _MOST_LISTED)}." for kind, which in kinds.items())


def _pair(test: Difference, names: Names) -> Iterator[str]:
    ours, theirs = (amount(mean, test.metric) for mean in test.means or (None, None))
    title, a, b = capitalised(test.metric.title), names[test.a], names[test.b]
    yield f"{title} is {ours} for {a} and {theirs} for {b}: {_verdict(test, a)}."
    yield from _possible(test, "The true difference")


def _tie(choice: Choice, names: Names) -> Iterator[str]:
    pick, leader, metric = choice.pick, choice.leader, choice.metric
    assert pick is not None and leader is not None  # noqa: PT018
    others = [each for each in (leader, *choice.ties) if each is not pick]
    either = listed([names[each] for each in (pick, *others)], _MOST_LISTED, "or")
    use = "So far, use" if choice.may_be_as_good else "Use"
    ours, theirs = dollars(pick.usd_per("completed")), [dollars(x.usd_per("completed")) for x in others]
    yield (
        f"{use} {names[pick]}, the {'cheaper' if len(others) == 1 else 'cheapest'} here: {ours} for each "
        f"completed {pick.task.noun}, against {listed(theirs, _MOST_LISTED)}."
        if set(theirs) != {ours}
        else f"{use} {either}, at the same cost."
    )
    margin = size(choice.against_leader[0].margin, metric)
    yield (
        f"{capitalised(metric.title)} is about the same for "
        f"{_with_means([leader, *choice.ties], choice, names)}: the difference is under {margin}."
    )


def _the_rest(choice: Choice, tests: Sequence[Difference], names: Names) -> Iterator[str]:
    """Each of these tests is another group minus the leader."""
    metric = choice.metric
    if close := [each for each in tests if each.a in choice.may_be_as_good]:
        lead = "May be as good" if metric.better else "May be the same"
        verdict = _unsettled(max(close, key=lambda each: min(each.counts)))
        ends = [each.interval[metric.better != "lower"] for each in close]
        most = max((abs(end) for end in ends if end is not None), default=None)
        room = f", and {'it' if len(close) == 1 else 'one'} may be better by up to {size(most, metric)}"
        which = _with_means([each.a for each in close], choice, names)
        yield f"{lead}: {which}; {verdict}{room if most and metric.better else ''}."
    if out := [each for each in tests if each.a in choice.ruled_out or each.is_decided]:
        how = "usually" if out[0].contrast.usually is not None else "really"
        why = "" if any(d.is_decided and not d.significant for d in out) else f", as {how} worse"
        lead = f"Ruled out{why}" if metric.better else f"{capitalised(how)} different"
        yield f"{lead}: {_with_means([each.a for each in out], choice, names)}."


def _with_means(groups: Sequence[Summary], choice: Choice, names: Names) -> str:
    """Where they are all the groups with one value of a setting, that is said in place of their names."""
    having = defaultdict(list)
    for key, each in product(swept(choice.groups), choice.groups):
        if key in each.settings:
            having[f"every group with {key}={short_setting(each.settings[key])}"].append(each)
    whole = {words: own for words, own in having.items() if len(own) > 2 and set(own) <= set(groups)}
    words, covered = max(whole.items(), key=lambda item: len(item[1]), default=("", []))
    rest = [
        f"{names[x]} ({amount(x.mean(choice.metric), choice.metric)})" for x in groups if x not in covered
    ]
    said = [*rest, words] if len(rest) < _MOST_LISTED else [words, *rest]
    return listed(list(filter(None, said)), _MOST_LISTED)


def _failures(tests: Sequence[Difference], names: Names) -> Iterator[str]:
    """Name the groups that mostly failed, and those that are behind mostly for their failures."""
    sides = [(side, each) for each in tests for side in (each.a, each.b) if side.data.count("failed")]
    losers = {x: None for x, d in sides if d.worse is x and _is_down_to_failures(d)}
    groups = list(losers or {x: None for x, _ in sides if x.data.count("failed") > x.data.count("completed")})
    if groups:
        reasons = Counter(r.result.reason for x in groups for r in x.data.rows if r.result.status == "failed")
        who = listed([names[each] for each in groups], 2) if len(groups) <= 2 else f"{len(groups)} groups"
        among = counted(sum(each.attempted for each in groups), groups[0].task.noun)
        why = f"{'mostly ' * (len(reasons) > 1)}{reasons.most_common(1)[0][0]}"
        lead = "Failures make the difference" if losers else "Mind the failures"
        yield f"{lead}: {who} failed {reasons.total()} of {among} ({why})."


def _is_down_to_failures(test: Difference) -> bool:
    """Whether less than half of the difference is left among completed samples."""
    if test.over != "all" or not test.significant:
        return test.over == "all"
    if test.metric in CALL_METRICS:
        return any(not side.data.count("completed") for side in (test.a, test.b))
    ours, theirs = (side.mean(test.metric, "completed") for side in (test.a, test.b))
    return ours is None or theirs is None or (ours - theirs) / (test.contrast.difference or 1) < 0.5


def _verdict(each: Difference, first: str) -> str:
    task, found = each.a.task, each.contrast
    if each.is_tie:
        return f"that is about the same, within {size(each.margin, each.metric)}"
    if are_the_same(each.a, each.b) and not found.side:
        return f"the {task.noun}s are the very same"
    if each.significant and found.usually:
        return (
            f"{first} is {each.verdict}, in {abs(found.usually):.0%} of pairs, though the means are not "
            "tested"
        )
    if each.significant:
        return "the difference is real"
    if each.is_decided:
        return f"{first} is {each.verdict} at the worst value"
    return _unsettled(each)


def _unsettled(each: Difference) -> str:
    task, found = each.a.task, each.contrast
    if found.evidence is None or (each.sequential and found.evidence.units < _FEWEST_PAIRS):
        return f"there are too few {task.cluster_noun or task.noun}s to tell"
    return "no difference can be told from noise"


def _possible(each: Difference, subject: str) -> Iterator[str]:
    """How large the difference may be, which neither a verdict nor the means tell."""
    is_same = are_the_same(each.a, each.b) and not each.contrast.difference
    if each.contrast.usually is not None and not each.is_settled:
        yield "With no upper bound, any difference in the means is possible."
    elif _range(each) and (each.significant or not (each.is_settled or is_same)):
        yield f"{subject} {'is' if each.significant else 'may be'} {_range(each)}."


def _range(each: Difference) -> str:
    low, high = each.interval
    return (
        ""
        if low is None
        else f"anywhere from {gap(low, each.metric, unit=False)} to {gap(high, each.metric)}"
    )


def _pair_name(each: Difference) -> str:
    return " and ".join(dict.fromkeys((each.b.short, each.a.short)))


def _change(each: Difference, with_runs: bool) -> str:
    """From the second group, which is the earlier run's, to the first."""
    after, before = (amount(mean, each.metric) for mean in each.means or (None, None))
    where = [f" in {side.run}" if with_runs else "" for side in (each.b, each.a)]
    return f"went from {before}{where[0]}{each.b.marks} to {after}{where[1]}{each.a.marks}"
