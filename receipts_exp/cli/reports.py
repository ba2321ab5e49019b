"""`receipts report`, `compare`, `whatif` and `show`. They only read the run folder."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from receipts_exp.analysis.comparison import compare_runs
from receipts_exp.analysis.report import build_report
from receipts_exp.analysis.summary import Summary
from receipts_exp.analysis.whatif import what_if
from receipts_exp.cli.terminal import print_page
from receipts_exp.config.overrides import decoded
from receipts_exp.errors import Worse
from receipts_exp.page import Block
from receipts_exp.reports.as_json import comparison_json, report_json
from receipts_exp.reports.pages import Depth, comparison_page, report_page
from receipts_exp.reports.render import to_markdown
from receipts_exp.reports.samples import shown_page
from receipts_exp.reports.whatif import whatif_json, whatif_page
from receipts_exp.store.run import open_run


def report(args: argparse.Namespace) -> None:
    found = build_report(open_run(args.run, args.runs_dir), baseline=args.baseline)
    _emit(
        args.format,
        lambda: report_json(found),
        found.groups,
        lambda depth: report_page(found, depth, is_for_owner=depth != "illustrated"),
    )


def compare(args: argparse.Namespace) -> None:
    found = compare_runs(args.runs, args.runs_dir, getattr(args, "metric", None))
    _emit(
        args.format, lambda: comparison_json(found), found.groups, lambda depth: comparison_page(found, depth)
    )
    if getattr(args, "fail_if_worse", False) and (worse := found.regressions()):
        how = "really" if worse[0].contrast.usually is None or not worse[0].significant else "usually"
        raise Worse(
            " ".join(f"{d.b.with_run} is {how} worse than {d.a.with_run} in {d.metric.title}." for d in worse)
        )


def whatif(args: argparse.Namespace) -> None:
    found = build_report(open_run(args.run, args.runs_dir))
    replays = what_if(found, args.overrides)
    if args.format == "json":
        print(json.dumps(whatif_json(found, replays), indent=2, allow_nan=False))
    else:
        print_page(whatif_page(found, replays))


def _emit(
    format: str | None,
    as_json: Callable[[], dict[str, Any]],
    groups: Sequence[Summary],
    page: Callable[[Depth], list[Block]],
) -> None:
    if format == "json":
        print(json.dumps(as_json(), indent=2, allow_nan=False))
    elif format == "csv":
        from receipts_exp.reports.frames import tidy_csv

        print(tidy_csv(groups), end="")
    elif format == "html":
        from receipts_exp.reports.render import to_html

        print(to_html(page("illustrated")), end="")
    elif format is None and sys.stdout.isatty():
        print_page(page("tables"))
    else:
        print(to_markdown(page("tables")), end="")


def show(args: argparse.Namespace) -> None:
    found = build_report(open_run(args.run, args.runs_dir))
    group = args.group and decoded(args.group)
    print_page(shown_page(found, group, args.index, calls=args.calls, outcome=vars(args).get("outcome")))
