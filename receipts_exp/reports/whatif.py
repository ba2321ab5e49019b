"""The table of what-ifs, and what a report says of smaller budgets."""

from collections.abc import Iterator, Sequence
from typing import Any

from receipts_exp.analysis.report import Report
from receipts_exp.analysis.whatif import (
    KEYS,
    Replay,
    best_saving,
    budget_of,
)
from receipts_exp.page import Block, Heading, Table, Text
from receipts_exp.reports.formats import NONE, dollars, seconds

ASSUMPTION = (
    "This assumes that the model is not told its budget, so that a call which used more than a budget would "
    "have been truncated there, and every other call would have gone as it did. A call's time is scaled by "
    "the share of its tokens kept. A call with no usage counts at its best estimate."
)


def whatif_json(report: Report, replays: Sequence[Replay]) -> dict[str, Any]:
    return {"name": report.run.name, "assumption": ASSUMPTION, "rows": [each.as_json() for each in replays]}


def whatif_page(report: Report, replays: Sequence[Replay]) -> list[Block]:
    changed = {
        key: name
        for key, (name, _) in KEYS.items()
        if name != "budget" and getattr(replays[0].scenario, name) is not None
    }
    noun = replays[0].summary.task.noun
    rows = [
        [
            each.summary.short + each.summary.marks,
            f"{each.budget:,}{' (as run)' * (each.budget == budget_of(each.summary))}",
            *(f"{getattr(each.scenario, name):g}" for name in changed.values()),
            f"{each.total.usable_calls} of {each.total.calls}",
            *(_cell(each, what) for what in ("usd", "seconds")),
        ]
        for each in replays
    ]
    columns = [
        "group",
        "budget",
        *changed,
        "usable calls",
        f"$ per completed {noun}",
        "seconds per completed",
    ]
    return [
        Heading(f"What if: {report.run.name}", 1),
        Table(columns, rows),
        Text(f"Each figure is followed by its 95% interval. {ASSUMPTION}", "aside"),
    ]


def _cell(each: Replay, what: str) -> str:
    def show(value: float) -> str:
        return seconds(value) if what == "seconds" else f"${value:.3f}" if value >= 0.01 else dollars(value)

    value, interval = each.per_completed(what), each.interval(what)
    if value is None:
        return NONE
    return show(value) + (f" ({show(interval[0])}–{show(interval[1])})" if interval else "")


def savings(replays: Sequence[Replay]) -> Iterator[str]:
    as_run, noun = replays[-1], replays[-1].summary.task.noun
    measures = {
        "usd": ("cheaper", "dearer", dollars, ""),
        "seconds": ("faster", "slower", seconds, " seconds"),
    }

    def figures(each: Replay, what: str) -> str:
        *_, show, unit = measures[what]
        return f"{show(each.per_completed(what))} against {show(as_run.per_completed(what))}{unit}"

    for what, other in (("usd", "seconds"), ("seconds", "usd")):
        if best := best_saving(replays, what):
            is_worse = (best.per_completed(other) or 0) > (as_run.per_completed(other) or 0)
            but = (
                f" But it would have been {measures[other][1]}, by best estimates: {figures(best, other)}."
                * is_worse
            )
            yield (
                f"a budget of {best.budget:,} would have been {measures[what][0]} than {as_run.budget:,}: "
                f"{figures(best, what)} for each completed {noun}, with {best.total.usable_calls} usable "
                f"calls against {as_run.total.usable_calls}.{but}"
            )
