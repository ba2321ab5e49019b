"""`receipts report`, `compare` and `show`. They need nothing but the run folder, and write nothing."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from receipts_exp.analysis.comparison import Comparison
from receipts_exp.analysis.pages import Depth, comparison_page, report_page
from receipts_exp.analysis.render.markdown import to_markdown
from receipts_exp.analysis.render.terminal import print_page
from receipts_exp.analysis.report import Report, build_report
from receipts_exp.analysis.samples import call_blocks, sample_body, sample_title
from receipts_exp.analysis.summary import Summary
from receipts_exp.cli.derived import VIEWS
from receipts_exp.cli.overrides import decoded
from receipts_exp.errors import InputError
from receipts_exp.page import Block, Heading, Text
from receipts_exp.store.folder import find_run
from receipts_exp.store.records import Row
from receipts_exp.store.run import Run, read_run


def open_run(name: str, runs_dir: Path | None) -> Run:
    return read_run(find_run(name, runs_dir or Path("runs")))


def report(args: argparse.Namespace) -> None:
    found = build_report(open_run(args.run, args.runs_dir), VIEWS, args.baseline)
    _emit(args.format, found.as_json, found.groups, lambda depth: report_page(found, depth))


def compare(args: argparse.Namespace) -> None:
    if len(args.runs) < 2:
        raise InputError("compare needs two runs or more. For the groups of one run, use `receipts report`.")
    runs = [open_run(name, args.runs_dir) for name in args.runs]
    if len({run.name for run in runs}) < len(runs):  # then they are told apart as they were typed
        typed = [
            f"{name} #{i + 1}" if args.runs.count(name) > 1 else name for i, name in enumerate(args.runs)
        ]
        runs = [replace(run, name=name) for run, name in zip(runs, typed, strict=True)]
    found = Comparison([build_report(run, VIEWS) for run in runs])
    _emit(args.format, found.as_json, found.groups, lambda depth: comparison_page(found, depth))


def _emit(
    format: str | None,
    as_json: Callable[[], dict[str, Any]],
    groups: Sequence[Summary],
    page: Callable[[Depth], list[Block]],
) -> None:
    if format == "json":
        print(json.dumps(as_json(), indent=2, allow_nan=False))
    elif format == "csv":
        from receipts_exp.analysis.frames import tidy_csv

        print(tidy_csv(groups), end="")
    elif format == "html":
        from receipts_exp.analysis.render.html import to_html

        print(to_html(page("illustrated")), end="")
    elif format is None and sys.stdout.isatty():
        print_page(page("tables"))
    else:
        print(to_markdown(page("tables")), end="")


def show(args: argparse.Namespace) -> None:
    found = build_report(open_run(args.run, args.runs_dir), VIEWS)
    groups = found.groups if args.group is None else [found.find(decoded(args.group))]
    chosen = {each: each.data.rows if args.index is None else [_row(each, args.index)] for each in groups}
    print_page(_shown(found, chosen, calls=args.calls))


def _row(summary: Summary, index: str) -> Row:
    rows = summary.data.rows
    by_place = rows[int(index) : int(index) + 1] if index.isdecimal() else []
    if matches := [row for row in rows if row.sample == index] or by_place:
        return matches[0]
    raise InputError(
        f"'{summary.group.label}' has no {summary.task.noun} {index}. Choose from 0 to {len(rows) - 1}."
    )


def _shown(found: Report, chosen: dict[Summary, list[Row]], *, calls: bool) -> Iterator[Block]:
    for each, rows in chosen.items():
        yield Heading(each.group.label + each.marks, 1)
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
