"""The charts of the HTML page. Each is drawn for a wide screen and for a phone.

Draw for a white background. The page's dark theme turns any chart's lightness round, and keeps its hues.
"""

import io
import math
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from receipts_exp.analysis.calls import completion_tokens
from receipts_exp.analysis.differences import Difference
from receipts_exp.analysis.summary import Summary
from receipts_exp.analysis.whatif import Replay
from receipts_exp.page import Figure, Profile, Timeline
from receipts_exp.reports import findings, tables
from receipts_exp.reports.tables import Named
from receipts_exp.reports.whatif import ASSUMPTION
from receipts_exp.safe_text import printable_line

MOST_ROWS = 24
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a8f98"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", GREY)  # Okabe and Ito's
_FAILURES = {"truncated": ORANGE, "network": "#e69f00", "http": "#cc79a7", "invalid-response": "#8c1d18"}
# No failure is green or blue, which would read as success.
_OTHER_FAILURES = ("#7b3294", "#6b4a1f", "#333333", GREY)
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # a label with dollar signs is text
    "svg.fonttype": "none",  # the browser's fonts then draw every script
    "svg.hashsalt": "receipts",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}
Draw = Callable[[Axes, int], None]
MOST_PANELS = 12


def timeline(strips: Timeline) -> Figure:
    shown = dict(islice(strips.dates.items(), MOST_ROWS))
    days = max((strips.last - strips.first).days, 1)

    def draw(axes: Axes, _: int) -> None:
        for row, dates in enumerate(shown.values()):
            for repeats, places in _by_repeats((date - strips.first).days / days for date in dates).items():
                axes.vlines(places, row - 0.35, row + 0.35, color=BLUE, alpha=1 - 0.65**repeats, lw=1.4)
        axes.set_xticks([0, 1], [str(strips.first), str(strips.last)])
        for label, side in zip(axes.get_xticklabels(), ("left", "right"), strict=True):
            label.set(horizontalalignment=side)
        axes.set_xticks([step / strips.steps for step in range(1, strips.steps)], minor=True)
        axes.grid(axis="x", which="both", color="#e3e3e3")
        axes.set(xlim=(-0.01, 1.01), axisbelow=True)

    return figure_of(strips.caption, draw, list(strips.dates))


def differences(found: Sequence[Difference], names: Named) -> list[Figure]:
    """Of the question and the main metrics. The tables have the others too."""
    drawn = [each for each in found if (each.primary or each.metric.main) and each.interval[0] is not None]
    pairs = findings.by_pair(tables.without_repeats(drawn))
    metrics = list(dict.fromkeys(each.metric for own in pairs.values() for each in own))

    def draw(axes: Axes, panel: int) -> None:
        metric = metrics[panel]
        scale = 100 if metric.percent else 1
        axes.axvline(0, color=GREY, lw=1)
        for row, own in enumerate(islice(pairs.values(), MOST_ROWS)):
            for each in (each for each in own if each.metric == metric):
                shift, colour = (-0.16, BLUE) if each.over == "all" else (0.16, ORANGE)
                low, middle, high = (
                    scale * (x or 0)
                    for x in (each.contrast.low, each.contrast.difference, each.contrast.high)
                )
                axes.plot([low, high], [row + shift] * 2, color=colour, lw=1.5)
                axes.plot(
                    middle, row + shift, "o", color=colour, mfc=colour if each.significant else "white", ms=5
                )
        unit = "points" if metric.percent else metric.unit
        title = printable_line(f"{metric.title}, {unit}" if unit else metric.title)
        axes.set_title(textwrap.fill(title, 24))
        axes.xaxis.set_major_locator(MaxNLocator(3))

    caption = (
        "Differences with their 95% intervals. Blue is over all samples, orange over completed ones. "
        "A filled dot is a real difference; an open one could be noise."
    )
    labels = [f"{names[a]} − {names[b]}" for a, b in pairs]
    return [figure_of(caption, draw, labels, len(metrics))] if metrics else []


def outcome_colours(outcomes: Iterable[str]) -> dict[str, str]:
    """A common outcome has the same colour on every page."""
    fixed, spare = {"ok": BLUE, **_FAILURES}, cycle(_OTHER_FAILURES)
    return {outcome: fixed.get(outcome) or next(spare) for outcome in outcomes}


def outcomes(groups: Named) -> Figure:
    shown = list(groups)[:MOST_ROWS]

    def draw(axes: Axes, _: int) -> None:
        left = [0] * len(shown)
        for outcome, colour in outcome_colours(tables.outcomes_of(groups)).items():
            counts = [each.calls.outcomes.get(outcome, 0) for each in shown]
            axes.barh(range(len(shown)), counts, 0.6, left, color=colour, label=printable_line(outcome))
            left = [a + b for a, b in zip(left, counts, strict=True)]
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.figure.legend(loc="outside upper left", ncols=3)

    return figure_of("Calls by outcome.", draw, _labels(groups), extra_height=0.4)


def tokens(groups: Named) -> Figure:
    def draw(axes: Axes, _: int) -> None:
        for row, each in enumerate(list(groups)[:MOST_ROWS]):
            dots = {
                (round(used / call.reserve.budget, 3), index % 7, call.settle.outcome == "ok")
                for index, call in enumerate(each.data.calls)
                if call.settle and (used := completion_tokens(call)) is not None
            }
            for ok, colour in ((True, BLUE), (False, ORANGE)):
                own = sorted((share, row + (lane - 3) / 11) for share, lane, good in dots if good == ok)
                axes.plot([x for x, _ in own], [y for _, y in own], "o", color=colour, alpha=0.6, ms=4, mew=0)
        axes.axvline(1, color=GREY, ls="--", lw=1)
        axes.set_xlim(left=-0.02)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    caption = (
        "Each call's completion tokens as a share of its budget; orange calls failed. "
        "A truncated call with no usage is drawn at 100%."
    )
    return figure_of(caption, draw, _labels(groups))


def cost(groups: Named) -> Figure:
    metrics = [metric for metric in tables.metrics_of(groups) if metric.main] or tables.metrics_of(groups)
    shown = list(zip(groups, _labels(groups), strict=True))[:MOST_ROWS]

    def draw(axes: Axes, panel: int) -> None:
        metric, keys = metrics[panel], []
        for index, (each, _) in enumerate(shown):
            found, usd = each.estimates["all"].get(metric.name), each.usd_per("all")
            style: dict[str, Any] = {
                "color": COLOURS[index % len(COLOURS)],
                "marker": "osD"[index // len(COLOURS)],
            }
            keys += axes.plot([], [], ls="", **style)
            if found and found.mean is not None and usd is not None:
                axes.plot([usd, usd], found.interval or [found.mean] * 2, color=style["color"], lw=1.2)
                axes.plot(usd, found.mean, **style)
        axes.set(title=printable_line(metric.title), xlabel=f"dollars per {shown[0][0].task.noun}")
        axes.update_datalim([(0, 0)], updatey=False)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        if metric.percent:
            axes.set_ylim(metric.bounds[0] - 0.04, 1.04 if metric.bounds[1] == 1 else None)
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        if panel == 0:
            axes.figure.legend(keys, [wrapped(label, 44) for _, label in shown], loc="outside upper left")

    caption = "Cost against each metric, over all samples, with 95% intervals." + _cut_note(len(groups))
    return figure_of(caption, draw, None, len(metrics), extra_height=_legend_height(x for _, x in shown))


def _legend_height(labels: Iterable[str]) -> float:
    return sum(0.08 + 0.14 * len(wrapped(label, 44).splitlines()) for label in labels)


def _labels(groups: Named) -> list[str]:
    return [name + each.marks for each, name in groups.items()]


def _by_repeats(places: Iterable[float]) -> dict[int, list[float]]:
    grouped: dict[int, list[float]] = {}
    for place, count in sorted(Counter(round(place, 3) for place in places).items()):
        grouped.setdefault(min(count, 8), []).append(place)
    return grouped


def wrapped(label: str, width: int) -> str:
    return textwrap.fill(printable_line(label), width, break_on_hyphens=False)


def _cut_note(rows: int) -> str:
    return (
        f" The first {MOST_ROWS} of {rows} are drawn; the tables have them all." if rows > MOST_ROWS else ""
    )


def figure_of(
    caption: str, draw: Draw, rows: Sequence[str] | None, panels: int = 1, extra_height: float = 0
) -> Figure:
    """Panels side by side, or stacked for a phone. `rows` labels the rows of every panel."""

    def svg(width: float, across: int, label_width: int) -> bytes:
        labels = [wrapped(label, label_width) for label in (rows or [])[:MOST_ROWS]]
        lines = max((label.count("\n") + 1 for label in labels), default=0)
        height = 0.7 + len(labels) * max(0.34, 0.17 * lines + 0.06) if rows else 2.0
        down = math.ceil(panels / across)
        canvas = Canvas((width, height * down + extra_height), layout="constrained")
        for panel in range(panels):
            axes = canvas.add_subplot(down, across, panel + 1)
            draw(axes, panel)
            if rows:
                axes.set_yticks(range(len(labels)), [""] * len(labels) if panel % across else labels)
                axes.set_ylim(len(labels) - 0.5, -0.5)
        image = io.BytesIO()
        canvas.savefig(
            image, format="svg", metadata={"Date": None, "Creator": None, "Type": None, "Format": None}
        )
        return image.getvalue()

    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # our font may lack a glyph; the browser's draws it
        wide = svg(8.6, 1 if panels == 1 else 4 if panels in (4, 7, 8) and not rows else min(panels, 3), 28)
        return Figure(caption + _cut_note(len(rows or ())), wide, svg(3.7, 1, 22))


def budget_chart(curves: Mapping[str, Sequence[Replay]]) -> Figure:
    shown = list(curves.items())[: len(COLOURS)]
    noun = shown[0][1][0].summary.task.noun

    def draw(axes: Axes, panel: int) -> None:
        what, unit = (("usd", "Dollars"), ("seconds", "Seconds"))[panel]
        for colour, (name, replays) in zip(COLOURS, shown, strict=False):
            points = [(each.budget, y) for each in replays if (y := each.per_completed(what)) is not None]
            bands = [(each.budget, *ends) for each in replays if (ends := each.interval(what))]
            label = None if panel else wrapped(name, 44)
            axes.plot([x for x, _ in points], [y for _, y in points], "o-", color=colour, ms=4, label=label)
            if bands:
                budgets, lows, highs = zip(*bands, strict=True)
                axes.fill_between(budgets, lows, highs, color=colour, alpha=0.15, lw=0)
        axes.set(title=f"{unit} per completed {noun}", xlabel="budget, in tokens")
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if panel == 0:
            axes.figure.legend(loc="outside upper left")

    caption = f"What smaller budgets would have cost, with 95% intervals. {ASSUMPTION}"
    return figure_of(caption, draw, None, 2, extra_height=_legend_height(dict(shown)))


def profile(block: Profile) -> Figure:
    rows = block.rows[:MOST_PANELS]
    top = max((value or 0 for row in rows for value in (*row.heights, *row.reference)), default=0) or 1

    def draw(axes: Axes, panel: int) -> None:
        row = rows[panel]
        width = 1 / len(row.heights)
        middles = [(bin + 0.5) * width for bin in range(len(row.heights))]
        reference, heights = (
            [math.nan if v is None else v for v in vs] for vs in (row.reference, row.heights)
        )
        # A line, since a filled bar behind an empty one would pass for the result.
        axes.hlines(
            reference, [x - width / 2 for x in middles], [x + width / 2 for x in middles], GREY, lw=1.5
        )
        axes.bar(middles, heights, width * 0.7, color=BLUE, lw=0)
        axes.vlines(row.marks, 0, top * 1.05, color=ORANGE, ls="--", lw=0.8, zorder=0.5)
        axes.set(title=wrapped(row.label, 30), xlabel=block.axis, xlim=(-0.01, 1), ylim=(0, top * 1.05))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    cut = f" The first {len(rows)} of {len(block.rows)} are drawn." if len(rows) < len(block.rows) else ""
    return figure_of(block.caption + cut, draw, None, len(rows))


def ladder_chart(curves: Mapping[str, Mapping[int, Summary]]) -> Figure:
    shown = list(curves.items())[: len(COLOURS)]
    groups = [each for _, curve in shown for each in curve.values()]

    def draw(axes: Axes, _: int) -> None:
        for place, (colour, (name, curve)) in enumerate(zip(COLOURS, shown, strict=False)):
            found = [each.headline(each.task.metrics[0]) for each in curve.values()]
            lengths = [length * 1.04 ** (place - (len(shown) - 1) / 2) for length in curve]
            axes.plot(
                lengths, [each.mean or 0 for each in found], "o-", color=colour, ms=5, label=wrapped(name, 44)
            )
            for length, each in zip(lengths, found, strict=True):
                axes.vlines(length, *(each.interval or (0, 1)), color=colour, lw=1.2, alpha=0.5)
        for threshold in {each.group.rung.threshold for each in groups if each.group.rung}:
            axes.axhline(threshold, color=GREY, ls="--", lw=1)
        ticks = sorted({length for _, curve in shown for length in curve})
        axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel="prompt tokens")
        axes.set_ylabel(groups[0].task.metrics[0].title if groups else "")
        axes.set_xticks(ticks, [f"{tick / 1000:g}k" for tick in ticks])
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.figure.legend(loc="outside upper left")

    caption = "Accuracy against length, with 95% intervals. The dashed line is the threshold."
    return figure_of(caption, draw, None, extra_height=0.7 + _legend_height(dict(shown)))
