"""Samples and calls, one by one, for reading."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.errors import InputError
from receipts_exp.page import GRADES, LEFT_OUT, Block, Bullets, Fold, Heading, Table, Text, grade_blocks
from receipts_exp.reports.formats import NONE, counted, dollars
from receipts_exp.store.records import Call, Row
from receipts_exp.store.results import sample_order
from receipts_exp.store.run import Run
from receipts_exp.task import Result, Status

END_CHARACTERS = 300
_USUAL_OUTCOMES = (
    *("ok", "truncated", "invalid-response", "refusal", "oversize", "tool-markup", "too-long"),
    *("network", "http", "rate-limited", "killed", "in-flight"),
)


def sample_title(summary: Summary, row: Row) -> str:
    result = row.result
    title = summary.view.title(row.sample, result)
    if result.status == "completed":
        return title
    return f"{title} ({result.status}{f': {result.reason}' if result.reason else ''})"


def sample_body(summary: Summary, row: Row) -> list[Block]:
    message = row.result.message
    trouble: list[Block] = [Text(message, "warning")] if message and message != LEFT_OUT else []
    graded = grade_blocks(row.result, None)
    return [*trouble, *summary.view.sample(row.result), *graded, *_attempts(summary, row)]


def _attempts(summary: Summary, row: Row) -> Iterator[Block]:
    """Every call of a sample, unless the sample was completed with no failed call."""
    calls = [call for call in summary.data.calls_of(row) if not call.was_turned_away]
    all_went_well = row.result.status == "completed" and all(call.outcome == "ok" for call in calls)
    if not calls or all_went_well:
        return
    several_stages = len({call.reserve.stage for call in calls}) > 1
    names = [_attempt_name(call, with_stage=several_stages) for call in calls]
    columns = "call", "outcome", "tokens in", "tokens out", "of them reasoning", "seconds", "cost"
    yield Table(columns, [[name, *_attempt_cells(call)] for name, call in zip(names, calls, strict=True)])
    errors = defaultdict(list)
    for name, call in zip(names, calls, strict=True):
        if call.error:
            errors[call.error].append(name)
    if errors.keys() - {row.result.message}:
        yield Bullets([f"{', '.join(who)}: {error}" for error, who in errors.items()])


def _attempt_name(call: Call, *, with_stage: bool) -> str:
    reserve = call.reserve
    stage = f"{reserve.stage} " if with_stage else ""
    return f"{stage}attempt {reserve.attempt}{' (redone)' if reserve.round else ''}"


def _attempt_cells(call: Call) -> list[str]:
    settle = call.settle
    tokens = [getattr(settle, f"{kind}_tokens", None) for kind in ("prompt", "completion", "reasoning")]
    return [
        call.outcome,
        *(NONE if count is None else f"{count:,}" for count in tokens),
        f"{settle.seconds:,.1f}" if settle else NONE,
        dollars(call.usd) + (" (estimate)" if call.is_estimate else ""),
    ]


def all_samples(summary: Summary) -> list[Block]:
    return [
        Fold(summary.view.title(row.sample, row.result), sample_body(summary, row), _alert(row))
        if row.result.status == "failed"
        else Fold(sample_title(summary, row), sample_body(summary, row))
        for row in summary.data.rows
    ]


def _alert(row: Row) -> str:
    return f"failed: {row.result.reason}" if row.result.reason else "failed"


def group_fold(summary: Summary, name: str) -> Fold:
    """A group's samples, marked if any failed."""
    failed = summary.data.count("failed")
    return Fold(name + summary.marks, all_samples(summary), f"{failed:,} failed" if failed else "")


def side_by_side(groups: Mapping[Summary, str]) -> list[Block]:
    """Each sample with every group's result, if the task's view shows that. Disagreements come first."""
    first, results = next(iter(groups)), defaultdict[str, dict[str, Result]](dict)
    for each, name in groups.items():
        for row in each.data.rows:
            results[row.sample][name] = row.result

    def agreement(sample: str) -> tuple[float, float]:
        """Groups that are shown nothing nearly always differ from the rest, so they count last."""
        values = {
            x: x.samples[sample].values.get(first.task.metrics[0].name) for x in groups if sample in x.samples
        }
        known = {each: value for each, value in values.items() if value is not None}
        rivals = [value for each, value in known.items() if each.group.head not in each.task.baselines]
        return min(rivals, default=0) - max(rivals, default=0), -len(set(known.values()))

    folds = {sample: first.view.side_by_side(sample, own) for sample, own in results.items()}
    return [fold for sample in sorted(filter(folds.get, folds), key=agreement) if (fold := folds[sample])]


def call_blocks(run: Run, call: Call) -> list[Block]:
    """A call's figures, its reasoning and its raw reply."""
    blocks = list(_call_figures(call))
    for name, words in _parts(run, call).items():
        blocks += (
            [Text(f"{name}:"), Text(words, "verbatim")] if words else [Text(f"{name}: none stored.", "aside")]
        )
    return blocks


def _call_figures(call: Call, whose: str = "") -> Iterator[Block]:
    reserve, settle = call.reserve, call.settle
    yield Heading(f"{whose}{reserve.stage} call, attempt {reserve.attempt}: {call.outcome}", 3)
    if settle is None:
        held = f"No reply has come yet. {dollars(reserve.usd)} is reserved for it."
        lost = f"No reply was stored. It counts as {dollars(call.usd)}, {_basis(call)}."
        yield Text(held if call.is_in_flight else lost, "aside")
        return
    facts = [f"{settle.seconds:g} s", f"{dollars(call.usd)} ({_basis(call)})"]
    if settle.prompt_tokens is not None:
        facts.append(
            f"{settle.prompt_tokens:,} tokens in, {settle.completion_tokens or 0:,} out of {reserve.budget:,}"
        )
    if reserve.is_imported:
        facts.append("imported")
    if call.finish_reason:
        facts.append(f"finish reason {call.finish_reason}")
    yield Text(", ".join(facts), "aside")
    if call.error:
        yield Text(call.error, "warning")


def _parts(run: Run, call: Call) -> dict[str, str]:
    text, reasoning = run.journal.reply(call)
    return {"Reasoning": reasoning, "Reply": text} if call.settle else {}


def shown_page(
    report: Report, group: str | None, index: str | None, *, calls: bool, outcome: str | None = None
) -> Iterator[Block]:
    """The samples of every group, of one group, or just one; with `calls`, their calls instead.

    `outcome` keeps the samples of that status or grade, or the calls that ended so. Those are cut to their
    two ends unless `calls` is set too.
    """
    groups = report.groups if group is None else [report.find(group)]
    chosen = {each: each.data.rows if index is None else [_row(each, index)] for each in groups}
    grades = {grade for each in report.run.reviews for grade in each.review.scores if not each.review.pair}
    if outcome is None or outcome in (*get_args(Status), *grades):
        return _shown(report, chosen, outcome, calls=calls)
    check_outcome(report.run, report.groups, outcome)
    return (
        block
        for each, rows in chosen.items()
        for block in _ended_as(
            report.run,
            each,
            each.data.calls if index is None else each.data.calls_of(rows[0]),
            outcome,
            calls,
        )
    )


def _ended_as(
    run: Run, summary: Summary, calls: Sequence[Call], outcome: str, whole: bool
) -> Iterator[Block]:
    yield Heading(summary.short + summary.marks, 1)
    yield Text(tally(calls, outcome) if calls else "No call was made.")
    samples = {row.sample for row in summary.data.rows}
    for call in sorted(calls, key=lambda call: sample_order(call.reserve.sample)):
        if call.outcome == outcome:
            sample = call.reserve.sample  # or the owner of a call that samples share
            yield from _call_figures(
                call, f"{summary.task.noun} {sample}, " if sample in samples else f"{sample}, "
            )
            yield from excerpts(summary, _parts(run, call), whole=whole)


def _row(summary: Summary, index: str) -> Row:
    rows = summary.data.rows
    by_place = rows[int(index) : int(index) + 1] if index.isdecimal() else []
    if matches := [row for row in rows if row.sample == index] or by_place:
        return matches[0]
    raise InputError(
        f"'{summary.short}' has no {summary.task.noun} {index}. Choose from 0 to {len(rows) - 1}."
    )


def _grades(row: Row) -> list[str]:
    return [each["grade"] for each in row.result.detail.get(GRADES, ())]


def _count(summary: Summary) -> str:
    statuses = ", ".join(f"{count:,} {name}" for name, count in summary.data.counts().items() if count)
    grades = Counter(grade for row in summary.data.rows for grade in _grades(row))
    graded = f" Grades: {', '.join(f'{count:,} {name}' for name, count in grades.items())}." * bool(grades)
    every = counted(len(summary.data.rows), summary.task.noun)
    return f"{summary.short}{summary.marks} has {every}: {statuses}.{graded}"


def _shown(
    found: Report, chosen: dict[Summary, list[Row]], outcome: str | None, *, calls: bool
) -> Iterator[Block]:
    yield from (Text(_count(each)) for each in chosen)
    for each, every in chosen.items():
        rows = [row for row in every if outcome in (None, row.result.status, *_grades(row))]
        yield from [Heading(each.short + each.marks, 1)] if rows else ()
        for row in rows:
            yield Heading(sample_title(each, row))
            if not calls:
                yield from sample_body(each, row)
            elif not each.data.calls_of(row):
                yield Text("No call was made.", "aside")
            for call in each.data.calls_of(row) if calls else ():
                yield from call_blocks(found.run, call)
    for text in dict.fromkeys(
        text for each in chosen for text in (*each.task.caveats[:1], each.group.credit) if text
    ):
        yield Text(text, "aside")


def _basis(call: Call) -> str:
    if call.is_reconciled:
        return "its share of the provider's total"
    kind = call.settle.cost_kind if call.settle else "its reservation"
    return "an estimate: its worst case" if kind == "estimate" else kind


def check_outcome(run: Run, groups: Sequence[Summary], outcome: str) -> None:
    """A misspelt outcome must not pass for one that never happened."""
    seen = {call.outcome for call in run.journal.calls.values()}
    known = {*_USUAL_OUTCOMES, *seen, *(name for each in groups for name in each.view.outcomes)}
    if outcome not in known:
        known |= {*get_args(Status), *(grade for each in run.reviews for grade in each.review.scores)}
        raise InputError(f"No call can end as '{outcome}'. Choose from: {', '.join(sorted(known))}.")


def tally(calls: Sequence[Call], outcome: str) -> str:
    """Requests that were turned away count only if they are what is asked for."""
    counts = Counter(c.outcome for c in calls if c.outcome == outcome or not c.was_turned_away)
    others = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()) if name != outcome)
    text = f"{counts[outcome]:,} of {counted(counts.total(), 'call')} ended as {outcome}."
    return f"{text} The others: {others}." if others else text


def excerpts(summary: Summary, parts: Mapping[str, str], *, whole: bool) -> Iterator[Block]:
    """For each part of a reply, by its name: its length, its two ends, and what the task can tell from it."""
    for name, words in parts.items():
        if not words:
            yield Text(f"{name}: none stored.", "aside")
            continue
        yield Text(f"{name}: {counted(len(words), 'character')}.")
        yield Text(words if whole else _two_ends(words), "verbatim")
        if remarks := summary.view.reply(words, summary.group.facts):
            yield Bullets(remarks)


def _two_ends(words: str) -> str:
    """On one line each, since a model that lists IDs may put every one on a line of its own."""
    flat = " ".join(words.split())
    if len(flat) <= 2 * END_CHARACTERS:
        return flat
    return f"{flat[:END_CHARACTERS]}\n[…]\n{flat[-END_CHARACTERS:]}"
