"""A report or a comparison as a page of blocks, which any renderer can show."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import unified_diff
from typing import Literal

from receipts_exp.analysis.comparison import Comparison, changed_settings
from receipts_exp.analysis.differences import Difference, are_paired
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import CALL_METRICS
from receipts_exp.analysis.summary import OVER, Summary
from receipts_exp.analysis.whatif import Replay, budget_of, curve
from receipts_exp.page import Block, Bullets, Fold, Heading, Point, Profile, Table, Text, Timeline
from receipts_exp.reports import findings, ladders, reviews, tables, warnings, whatif
from receipts_exp.reports.answers import answers, comparison_answer
from receipts_exp.reports.findings import spend_notes
from receipts_exp.reports.formats import dollars, listed, setting, short_names
from receipts_exp.reports.origin import origin_section
from receipts_exp.reports.samples import group_fold, side_by_side
from receipts_exp.reports.tables import Named, against_leader, grids, ranked_blocks
from receipts_exp.task import Metric

Depth = Literal["brief", "tables", "illustrated"]
"""The answer and the ranked table, for one screen; every table; or those with charts and every sample."""
_MOST_IN_BRIEF = 4
_AGAINST_LEADER = (
    "The verdicts are corrected for every pair of groups, since any might have led. The intervals are not. "
    "Below are only the settled differences in other metrics; the JSON report and `receipts compare` give "
    "the rest."
)
_STOPPED_EARLY = [
    "The verdicts and the intervals allow for stopping early, and for adding samples. The means do not, "
    "so they tend to overstate the lead that ended a study."
]


def report_page(report: Report, depth: Depth, *, is_for_owner: bool = False) -> list[Block]:
    """Only a page for the run's owner has the paths of their files, in its commands."""
    names = short_names(report.groups)
    page: list[Block] = [Heading(f"Run {report.run.name}", 1)]
    page += [Text(answer, "answer") for answer in answers(report)]
    if report.climbs and report.groups:
        return [*page, *_ladder_page(report, depth, is_for_owner)]
    advice = [text for choice in report.choices for text in findings.spending_advice(report, choice, names)]
    if depth != "brief":
        sentence, *rest = findings.next_step(report, advice, is_for_owner)
        page += [Text(f"This cost {findings.spent(report.run)}. {sentence.text}"), *rest]
    for groups, choice in zip(report.comparable, report.choices, strict=True):
        page += ranked_blocks(groups, choice.metric, choice)
    page += _warnings(names, warnings.about_run(report))
    if depth == "brief":
        # The table already gives the share of truncated calls.
        troubled = {each: name for each, name in names.items() if each.calls.failed.keys() - {"truncated"}}
        failing = [findings.about_group(each, name) for each, name in troubled.items()]
        small = (text for each in report.groups for text in (*each.task.caveats[:1], each.group.credit))
        lines = [
            *failing[:_MOST_IN_BRIEF],
            *[*advice, *_STOPPED_EARLY * report.sequential][:1],
            _spend(report),
        ]
        return [*page, Bullets(lines), *(Text(text, "aside") for text in dict.fromkeys(small) if text)]
    paid = {each: name for each, name in names.items() if budget_of(each)}
    curves = {name + each.marks: curve(report, each) for each, name in paid.items()}
    weighty = [
        *advice[1:],
        *reviews.review_findings(report.run),
        *(text for groups in _by_task(names) for text in _own_findings(groups)),
        *(f"For {name}, {text}" for name, own in curves.items() for text in whatif.savings(own)),
    ]
    others: list[str | Point] = [
        *(findings.about_group(each, name) for each, name in names.items()),
        *_STOPPED_EARLY * report.sequential,
        *findings.within(report),
        _spend(report),
    ]
    page += _further(weighty, others)
    for choice in report.choices:
        if len(choice.groups) > findings.FEW_GROUPS and (table := list(against_leader(choice, names))):
            page += [Heading("Against the leader"), *table, Text(_AGAINST_LEADER, "aside")]
    shown, origin = (
        findings.shown_differences(report),
        origin_section(report, with_texts=depth == "illustrated", is_for_owner=is_for_owner),
    )
    asked = {choice.metric for choice in report.choices}
    return [*page, *reviews.review_sections(report.run), *_body(names, shown, depth, asked, curves, origin)]


def _further(weighty: Sequence[str], others: Sequence[str | Point]) -> Iterator[Block]:
    """The few findings that could change a decision, and the rest folded."""
    yield Heading("Further findings")
    yield from [Bullets(weighty[:_MOST_IN_BRIEF])] if weighty else ()
    yield Fold("Counts, spend and the other measures", [Bullets([*weighty[_MOST_IN_BRIEF:], *others])])


def _ladder_page(report: Report, depth: Depth, is_for_owner: bool) -> Iterator[Block]:
    names = {each: each.short for each in sorted(report.groups, key=lambda each: each.group.position)}
    if depth != "brief":
        yield from ladders.next_step(report, is_for_owner)
    if depth == "illustrated":
        from receipts_exp.reports.charts import ladder_chart

        yield ladder_chart({name: ladders.curve(report, x) for x, name in ladders.named(report).items()})
    yield ladders.table(report)
    yield Text(
        f"{tables.meanings(names, tables.metrics_of(names))} In brackets is the 95% interval.", "aside"
    )
    yield from _warnings(names, warnings.about_run(report))
    if depth != "brief":
        yield from ladders.sections(report)
        yield from (
            Heading("Calls"),
            tables.outcomes(names),
            tables.tokens(names),
            *tables.tokens_left_out(names),
            Text(_spend(report)),
        )
        yield from origin_section(report, with_texts=depth == "illustrated", is_for_owner=is_for_owner)
        yield from _small_print(names)
    if depth == "illustrated":
        yield Heading("Every prompt")
        yield from (group_fold(each, name) for each, name in names.items())


def comparison_page(comparison: Comparison, depth: Depth) -> list[Block]:
    """The first run is the baseline, so it stands second in every pair."""
    names, (base, *later) = {each: each.with_run for each in comparison.groups}, comparison.reports
    found = [each.reversed() for each in comparison.differences]
    titles = [report.groups[0].with_run if report.chosen else report.run.name for report in (*later, base)]
    page: list[Block] = [Heading(f"{', '.join(titles[:-1])} against {titles[-1]}", 1)]
    page.append(Text(comparison_answer(comparison), "answer"))
    spends = {
        each.run.folder.path: f"{each.run.name} cost {findings.spent(each.run)}"
        for each in comparison.reports
    }
    is_open = any(each.answers and not each.is_settled for each in found)
    advice = next(
        findings.advice(found, names), findings.without_advice(found) if is_open else findings.SETTLED
    )
    page.append(Text(f"{listed(list(spends.values()), len(spends))}. {advice if found else ''}".strip()))
    for groups in _by_task(names):
        page += ranked_blocks(list(groups), comparison.question(next(iter(groups))))
    page += _warnings(names, warnings.about_comparison(comparison))
    if depth == "brief":
        return page
    others: list[str | Point] = [*_STOPPED_EARLY * comparison.sequential, *findings.about_pairs(found, names)]
    page += _further([], others) if others else ()
    page += [Heading("Each run by itself")] * any(not report.chosen for report in comparison.reports)
    for report in comparison.reports:
        if not report.chosen:
            page += [Heading(f"Within {report.run.name}", 3), Bullets([*answers(report), _spend(report)])]
    return [
        *page,
        *_changes(comparison),
        *_body(names, found, depth, set(map(comparison.question, names)), {}),
    ]


def _changes(comparison: Comparison) -> Iterator[Block]:
    """A table for each two runs, with a column for each, and then the edits to their prompts."""
    tables_by_runs, texts = defaultdict(list), dict[tuple[str, str, str, str], None]()
    for a, b in comparison.pairs:
        label = a.short if a.short == b.short else f"{a.short}; {b.short}"
        heads = (a.run, b.run) if a.run != b.run else (a.with_run, b.with_run)
        for key, values in changed_settings(a, b).items():
            tables_by_runs[heads].append([label, key, *map(setting, values)])
        texts |= {(*heads, *edit): None for edit in _changed_texts(comparison, a, b).items()}
    yield Heading("Settings that differ")
    yield from (Table(["group", "setting", *heads], rows) for heads, rows in tables_by_runs.items())
    if not tables_by_runs:
        said = {unchanged(a, b) for a, b in comparison.pairs}
        yield Text(f"{max(said, key=len, default='None')}.")
    for old, new, key, lines in texts:
        yield from (Heading(f"{key}: - {old}, + {new}", 3), Text(lines, "verbatim"))


def unchanged(a: Summary, b: Summary) -> str:
    """What to say if no setting is known to differ."""
    if any(
        x.group.is_from_traces and x.data.calls and not {"model", "prompt"} <= x.group.traits.keys()
        for x in (a, b)
    ):
        return "Not recorded. To give them, import the traces again with their KEY=VALUE settings"
    return "None"


def _own_findings(groups: Named) -> list[str]:
    return next(iter(groups)).view.findings([each.shown(name + each.marks) for each, name in groups.items()])


def rollup_pages(report: Report) -> dict[str, list[Block]]:
    """For each task that asks for one, by its name: scores by group and by facet, with their cost."""
    pages = {}
    for groups in _by_task({each: each.short for each in report.groups}):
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
    text = f"Spend: {dollars(report.spend_usd)} (best estimate {dollars(report.best_estimate_usd)})."
    return " ".join([text, *spend_notes(report.run)])


def _warnings(names: Named, general: Iterable[str]) -> list[Block]:
    return [Text(text, "warning") for text in warnings.said_once(names, general)]


def _body(
    names: Named,
    found: Sequence[Difference],
    depth: Depth,
    asked: Collection[Metric],
    curves: Mapping[str, Sequence[Replay]],
    origin: Iterable[Block] = (),
) -> Iterator[Block]:
    for groups in _by_task(names):
        yield from _scores(groups, asked)
        yield from _differences([each for each in found if each.a in groups], groups, depth)
        yield from _own_sections(groups, depth)
        yield from _calls({each: name for each, name in groups.items() if each.data.calls}, groups, depth)
    if depth == "illustrated" and any(own[-1].total.completed for own in curves.values()):
        from receipts_exp.reports.charts import budget_chart

        yield from (Heading("Smaller budgets"), budget_chart(curves))
    yield from origin
    yield from _small_print(names)
    if depth == "illustrated":
        for groups in _by_task(names):
            yield Heading(f"Every {next(iter(groups)).task.noun}")
            if across := side_by_side(groups):
                yield from (*across, Heading("By group, with what was recalled", 3))
            yield from (group_fold(each, name) for each, name in groups.items())


def _scores(groups: Named, asked: Collection[Metric]) -> Iterator[Block]:
    task, metrics = next(iter(groups)).task, tables.metrics_of(groups)
    main, further = [m for m in metrics if m.main], [m for m in metrics if not m.main]
    titles = {"all": f"All {task.noun}s", "completed": f"Completed {task.noun}s only"}
    any_failed = any(each.data.count("failed") for each in groups)
    for over in OVER if any_failed else OVER[:1]:  # with no failure, the second table would repeat the first
        yield Heading(titles[over])
        for own in filter(None, (main, further)):
            new = tables.meanings(groups, [each for each in own if each not in asked]) * (over == "all")
            blocks: list[Block] = [tables.scores(groups, over, own), *[Text(new, "aside")] * bool(new)]
            yield from blocks if own is main or not main else [Fold("Further metrics", blocks)]
    if task.breakdown:
        yield Heading(f"By {task.breakdown}")
        yield from grids(groups, task.breakdown)
        if len(metrics) > 1:
            yield Fold(f"Every metric by {task.breakdown}", [tables.breakdown(groups, task.breakdown)])


def _differences(found: Sequence[Difference], groups: Named, depth: Depth) -> Iterator[Block]:
    if not found:
        return
    task = found[0].a.task
    yield Heading("Differences")
    yield Text(
        "A difference is called real only if its p-value is under 0.05 after Holm's correction. The "
        "comparisons on the question are corrected among themselves, and so are the others. The intervals "
        "are not adjusted: each shows how large a difference is still possible. Seconds and open counts have "
        "no bound, so they are only called usually lower or higher. The last column gives the "
        f"{task.noun}s in each group, and their cost, for an 80% chance to settle a true difference of that "
        "size, if that is within reach."
        + f" Groups are compared {task.noun} by {task.noun}, on those that both have."
        * are_paired(found[0].a, found[0].b)
        + f" A verdict needs a test over the {task.noun}s, and one over the {task.cluster_noun}s too."
        * bool(task.cluster_noun and task.paired and not found[0].sequential),
        "aside",
    )
    if depth == "illustrated":
        from receipts_exp.reports import charts

        yield from charts.differences(found, groups)
    for (a, b), own in findings.by_pair(found).items():
        yield Fold(f"{groups[a]}{a.marks} minus {groups[b]}{b.marks}", [tables.contrasts(own)])


def _own_sections(groups: Named, depth: Depth) -> Iterator[Block]:
    view = next(iter(groups)).view
    if next(iter(groups)).group.rung:  # its view shows one ladder at a time
        return
    for block in view.sections([each.shown(name + each.marks) for each, name in groups.items()]):
        if not isinstance(block, Timeline | Profile):
            yield block
        elif depth == "illustrated":
            from receipts_exp.reports import charts

            yield charts.timeline(block) if isinstance(block, Timeline) else charts.profile(block)


def _calls(paid: Named, groups: Named, depth: Depth) -> Iterator[Block]:
    if not paid:
        return
    drawn: dict[str, Sequence[Block]] = defaultdict(list)
    if depth == "illustrated":
        from receipts_exp.reports import charts

        drawn["calls"], drawn["tokens"] = [charts.outcomes(paid)], [charts.tokens(paid)]
        drawn["cost"] = [charts.cost(groups)] if len(groups) > 1 else []
    yield from (Heading("Calls by outcome"), tables.outcomes(paid), tables.call_scores(paid))
    yield from (Text(tables.meanings(paid, CALL_METRICS), "aside"), *drawn["calls"])
    yield from (
        Heading("Tokens, as reported"),
        tables.tokens(paid),
        *tables.tokens_left_out(paid),
        *drawn["tokens"],
    )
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


def _changed_texts(comparison: Comparison, a: Summary, b: Summary) -> dict[str, str]:
    """For each setting that is a text of the prompt and differs, the lines that were removed and added."""
    folders = {each: report.run.folder for report in comparison.reports for each in report.groups}
    if not all(side.data.calls for side in (a, b)):
        return {}
    ours, theirs = (folders[side].config(side.group).get("prompt") or {} for side in (a, b))
    texts = {}
    for key in ours.keys() & theirs.keys() - {"name"}:
        old, new = (setting(side[key]).splitlines() for side in (ours, theirs))
        if lines := list(unified_diff(old, new, lineterm="", n=1))[2:]:
            texts[f"prompt.{key}"] = "\n".join(line for line in lines if not line.startswith("@@"))
    return dict(sorted(texts.items()))
