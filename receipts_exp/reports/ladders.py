"""What a run's ladders come to, in words and tables."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from receipts_exp.analysis.ladders import Climb, RungData
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.page import Block, Heading, Shown, Table, Text
from receipts_exp.reports.commands import how_to_go_on
from receipts_exp.reports.formats import NONE, counted, dollars, mean_cell, seconds, short_setting, swept
from receipts_exp.store.records import Call
from receipts_exp.task import TOO_LONG

_SIDES = {1: "holds", -1: "falls short", 0: "not settled"}


def named(report: Report) -> dict[Climb, str]:
    """Each ladder that has begun, by what sets it apart; by its model, if nothing does."""
    firsts = {climb: _summary(report, climb.tried[0]) for climb in report.climbs if climb.tried}
    keys = swept(firsts.values())
    names = {
        climb: " ".join(f"{key}={short_setting(each.settings.get(key))}" for key in keys)
        or str(each.settings.get("model"))
        for climb, each in firsts.items()
    }
    taken = Counter(names.values())
    return {
        climb: name + f" {firsts[climb].group.id[:6]}" * (taken[name] > 1) for climb, name in names.items()
    }


def context_lengths(report: Report) -> list[dict[str, Any]]:
    return [
        {"label": name, "holds_to": climb.ladder.holds_to, "fails_at": climb.ladder.fails_at}
        for climb, name in named(report).items()
    ]


def answers(report: Report) -> list[str]:
    names = named(report)
    said = [f"{name}: " * (len(names) > 1) + " ".join(_sentences(climb)) for climb, name in names.items()]
    return [*said[:-1], *(f"{last} This cost {dollars(report.spend_usd)}." for last in said[-1:])]


def next_step(report: Report, is_for_owner: bool) -> list[Text]:
    if any(climb.ladder.unsettled and not climb.obstacle for climb in named(report)):
        return how_to_go_on(report.run.folder, "try for more lengths", is_for_owner=is_for_owner)
    return [
        Text("More prompts of these lengths would add little. To narrow the edge, add lengths between them.")
    ]


def _sentences(climb: Climb) -> Iterator[str]:
    ladder, top, share = climb.ladder, climb.rungs[-1].rung, f"{100 * climb.rungs[0].rung.threshold:g}%"
    holds, fails = ladder.holds_to, ladder.fails_at
    if holds and fails and holds > fails:
        yield (
            f"It finds at least {share} of facts at {holds:,} tokens, yet fewer at {fails:,}, so it has no "
            "one edge."
        )
    elif holds:
        then = f", and fewer than that from {fails:,}" if fails else ""
        yield f"It finds at least {share} of facts up to {holds:,} tokens{then}."
    elif fails:
        shortest = ", the shortest length" * (fails == climb.rungs[0].rung.length)
        yield f"It finds fewer than {share} of facts from {fails:,} tokens{shortest}."
    else:
        yield f"No length is shown to be above or below {share} of facts found."
    if (holds or fails) and (open_ := [each.length for each in ladder.unsettled]):
        yield f"Not settled: {open_[0]:,}{f' to {open_[-1]:,}' * (len(open_) > 1)}."
    measured = [each for each in climb.tried if each.level in ladder.levels]
    if (holds or fails) and (failed := sum(each.data.count("failed") for each in measured)):
        among = counted(sum(len(each.data.rows) for each in measured), "prompt")
        yield f"The figures leave out {failed:,} of {among}, which got no usable reply."
    if climb.obstacle and not fails:
        yield _obstacle(climb.obstacle, climb.obstacle.past_window)
    elif top.end and not fails and climb.rungs[-1].data.rows:
        yield f"The ladder ends at {top.length:,}, as {top.end}."


def _obstacle(rung: RungData, call: Call | None) -> str:
    length = rung.rung.length
    if call and call.settle and call.outcome != TOO_LONG:
        return (
            f"The endpoint cut a prompt of {length:,} tokens to {call.settle.prompt_tokens:,}, so its real "
            "window ends there."
        )
    if call and call.settle:
        return (
            f"The endpoint refused {length:,} tokens, so its real window ends below that. {call.error or ''}"
        )
    failed = Counter(row.result.reason for row in rung.data.rows if row.result.status == "failed")
    why = failed.most_common(1)[0][0]
    return (
        f"At {length:,}, {failed.total()} of {counted(len(rung.data.rows), 'prompt')} got no usable reply "
        f"({why}), which says "
        f"nothing of its memory.{' Raise model.budget, or lower model.effort.' * (why == 'truncated')}"
    )


def curve(report: Report, climb: Climb) -> dict[int, Summary]:
    """The lengths that measure the model."""
    usable = {each.length for each in climb.ladder.levels if each.scores}
    return {each.rung.length: _summary(report, each) for each in climb.tried if each.rung.length in usable}


def table(report: Report) -> Table:
    names, metric = named(report), report.groups[0].task.metrics[0]
    rows = []
    for climb in names:
        for rung in climb.tried:
            each, failed = _summary(report, rung), rung.data.count("failed")
            verdict = _SIDES[climb.ladder.side(rung.level)] if rung.level in climb.ladder.levels else NONE
            rows.append(
                [
                    each.short,
                    NONE if rung.prompt_tokens is None else f"{rung.prompt_tokens:,.0f}",
                    mean_cell(each.headline(metric), metric, rung.data.count("completed")),
                    "past the window" if rung.past_window else verdict,
                    f"{rung.data.count('completed'):,}" + f", and {failed:,} unusable" * bool(failed),
                    dollars(each.usd_per("all")),
                    seconds(each.seconds_per_completed),
                ]
            )
    return Table(
        ("tokens", "the endpoint's count", metric.title, "verdict", "prompts", "$ each", "seconds each"), rows
    )


def sections(report: Report) -> Iterator[Block]:
    names = named(report)
    for climb, name in names.items():
        own: Mapping[int, Summary] = curve(report, climb)
        shown = [
            own[x.rung.length].shown("")
            if x.rung.length in own
            else Shown("", {}, (), keys=x.data.group.keys)
            for x in climb.rungs
        ]
        yield Heading("Length and depth" + f": {name}" * (len(names) > 1))
        yield from _summary(report, climb.tried[0]).view.sections(shown)
    yield Text(
        "A ladder's verdicts hold together at 95%, however it was stopped. Each interval holds by itself.",
        "aside",
    )


def _summary(report: Report, rung: RungData) -> Summary:
    return next(each for each in report.groups if each.group.id == rung.data.group.id)
