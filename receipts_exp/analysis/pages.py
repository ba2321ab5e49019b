"""A report or a comparison as a page of blocks, which any renderer can show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from receipts_exp.analysis import findings, tables
from receipts_exp.analysis.comparison import Comparison, changed_settings
from receipts_exp.analysis.differences import Difference
from receipts_exp.analysis.formats import counted, dollars, setting
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import all_samples
from receipts_exp.analysis.summary import OVER, Summary
from receipts_exp.analysis.tables import Named
from receipts_exp.page import Block, Bullets, Fold, Heading, Table, Text, Timeline

Depth = Literal["brief", "tables", "illustrated"]
"""The findings and first tables; every table; or those with charts and every sample."""


def report_page(report: Report, depth: Depth) -> list[Block]:
    names = {each: each.group.label for each in report.groups}
    lines = [findings.about_group(each, name) for each, name in names.items()]
    page: list[Block] = [Heading(f"Run {report.run.name}", 1), Heading("Findings")]
    page.append(Bullets([*lines, *findings.within(report), _spend(report)]))
    page += _warnings(names, report.warnings())
    return [*page, *_body(names, report.differences, depth)]


def comparison_page(comparison: Comparison, depth: Depth) -> list[Block]:
    names = {each: each.name for each in comparison.groups}
    page: list[Block] = [Heading(" against ".join(report.run.name for report in comparison.reports), 1)]
    page += [Heading("Findings"), Bullets(list(findings.about_pairs(comparison.differences, names)))]
    page += _warnings(names, comparison.warnings())
    for report in comparison.reports:
        page.append(Heading(f"Within {report.run.name}", 3))
        page.append(Bullets([*findings.within(report), _spend(report)]))
    changes = [
        [f"{a.name} against {b.name}", key, *map(setting, values)]
        for a, b in comparison.pairs
        for key, values in changed_settings(a, b).items()
    ]
    page.append(Heading("Settings that differ"))
    page.append(
        Table(["groups", "setting", "in the first", "in the second"], changes) if changes else Text("None.")
    )
    return [*page, *_body(names, comparison.differences, depth)]


def rollup_pages(report: Report) -> dict[str, list[Block]]:
    """For each task that asks for one, by its name: scores by group and by facet, with their cost."""
    pages = {}
    for groups in _by_task({each: each.group.label for each in report.groups}):
        task = next(iter(groups)).task
        if task.breakdown:
            scores = tables.scores(groups, "all", tables.metrics_of(groups))
            keys = list(next(iter(groups)).group.keys)
            rows = [[*each.group.keys.values(), *row] for each, row in zip(groups, scores.rows, strict=True)]
            pages[task.name] = [
                Heading(f"Run {report.run.name}: {task.name}", 1),
                *_warnings(groups, []),
                Heading(f"By {' and '.join(keys)}"),
                Table([*keys, *scores.columns], rows),
                Heading(f"By {task.breakdown}"),
                tables.breakdown(groups, task.breakdown),
                Heading("Cost"),
                tables.costs(groups),
                Text(_spend(report)),
                *_small_print(groups),
            ]
    return pages


def _by_task(names: Named) -> list[Named]:
    tasks: dict[str, dict[Summary, str]] = defaultdict(dict)
    for each, name in names.items():
        tasks[each.task.name][each] = name
    return list(tasks.values())


def _spend(report: Report) -> str:
    return f"Spend: {dollars(report.spend_usd)} (best estimate {dollars(report.best_estimate_usd)})."


def _warnings(names: Named, general: Iterable[str]) -> list[Block]:
    own = (f"{name}: {text}" for each, name in names.items() for text in each.warnings())
    return [Text(text, "warning") for text in (*own, *general)]


def _body(names: Named, found: Sequence[Difference], depth: Depth) -> Iterator[Block]:
    for groups in _by_task(names):
        yield from _scores(groups, depth)
        if depth != "brief":
            yield from _differences([each for each in found if each.a in groups], groups, depth)
            yield from _own_sections(groups, depth)
            yield from _calls({each: name for each, name in groups.items() if each.data.calls}, groups, depth)
    yield from _small_print(names)
    if depth == "illustrated":
        for groups in _by_task(names):
            yield Heading(f"Every {next(iter(groups)).task.noun}")
            yield from (Fold(name + each.marks, all_samples(each)) for each, name in groups.items())


def _scores(groups: Named, depth: Depth) -> Iterator[Block]:
    task, metrics = next(iter(groups)).task, tables.metrics_of(groups)
    main, further = [m for m in metrics if m.main], [m for m in metrics if not m.main]
    titles = {"all": f"All {task.noun}s", "completed": f"Completed {task.noun}s only"}
    any_failed = any(each.data.count("failed") for each in groups)
    for over in OVER if any_failed or depth != "brief" else OVER[:1]:
        yield Heading(titles[over])
        if main:
            yield tables.scores(groups, over, main)
        if further and depth != "brief":
            yield tables.scores(groups, over, further)
        if over == "all":
            yield Text("Each mean is followed by its 95% interval, where there are samples enough.", "aside")
    if task.breakdown and depth != "brief":
        yield Heading(f"By {task.breakdown}")
        yield tables.breakdown(groups, task.breakdown)


def _differences(found: Sequence[Difference], groups: Named, depth: Depth) -> Iterator[Block]:
    if not found:
        return
    tests, task = sum(each.contrast.p is not None for each in found), found[0].a.task
    yield Heading("Differences")
    yield Text(
        f"A difference is called real only if its p-value, adjusted for all {counted(tests, 'test')} here "
        "(Holm), is under 0.05. The intervals are not adjusted. “Could be noise” does "
        "not mean “equal”: the last "
        f"column gives the {task.noun}s in each group, and their cost, for an 80% chance to settle a true "
        "difference of that size."
        + (
            f" Groups are compared {task.noun} by {task.noun}, on those that both have."
            if task.paired
            else ""
        ),
        "aside",
    )
    if depth == "illustrated":
        from receipts_exp.analysis import charts

        yield from charts.differences(found, groups)
    for (a, b), own in findings.by_pair(found).items():
        yield Fold(f"{groups[a]}{a.marks} minus {groups[b]}{b.marks}", [tables.contrasts(own)])


def _own_sections(groups: Named, depth: Depth) -> Iterator[Block]:
    view = next(iter(groups)).view
    for block in view.sections([each.shown(name + each.marks) for each, name in groups.items()]):
        if not isinstance(block, Timeline):
            yield block
        elif depth == "illustrated":
            from receipts_exp.analysis import charts

            yield charts.timeline(block)


def _calls(paid: Named, groups: Named, depth: Depth) -> Iterator[Block]:
    if not paid:
        return
    drawn: dict[str, Sequence[Block]] = defaultdict(list)
    if depth == "illustrated":
        from receipts_exp.analysis import charts

        drawn["calls"], drawn["tokens"] = [charts.outcomes(paid)], [charts.tokens(paid)]
        drawn["cost"] = [charts.cost(groups)] if len(groups) > 1 else []
    yield from (Heading("Calls by outcome"), tables.outcomes(paid), *drawn["calls"])
    yield from (Heading("Tokens, as reported"), tables.tokens(paid), *drawn["tokens"])
    yield from (Heading("Spend"), tables.costs(paid))
    yield Text(
        "Spend counts a call that gave no usage at its worst case. The best estimate prices it at the prompt "
        "size that like calls reported, plus the whole budget only if it was truncated. A call that groups "
        "share is in each one's row, and once in the run's spend.",
        "aside",
    )
    yield from drawn["cost"]


def _small_print(names: Named) -> Iterator[Block]:
    notes: dict[str, list[str]] = defaultdict(list)
    for each, name in names.items():
        for note in each.group.notes:
            notes[note].append(name)
    lines = [note if len(who) == len(names) else f"{', '.join(who)}: {note}" for note, who in notes.items()]
    lines += [text for each in names for text in each.task.caveats]
    lines += [each.group.credit for each in names if each.group.credit]
    if lines:
        yield from (Heading("Limits and credit"), Bullets(list(dict.fromkeys(lines))))
