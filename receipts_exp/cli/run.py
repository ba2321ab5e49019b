"""`receipts run` and `receipts plan`."""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from receipts_exp.analysis.report import Report, build_report
from receipts_exp.cli.terminal import print_page
from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import for_hydra, key_of
from receipts_exp.console import attend, busy
from receipts_exp.errors import Interrupted, MonthlyCapReached, NothingUsable, ReceiptsError
from receipts_exp.events import tell
from receipts_exp.experiment.batch import Batch, assemble
from receipts_exp.experiment.mirroring import mirrored
from receipts_exp.experiment.planning import Plan, first_prompt, plan_batch
from receipts_exp.experiment.resuming import resumed
from receipts_exp.experiment.running import run_batch
from receipts_exp.experiment.settings import check
from receipts_exp.page import Block, Heading, Text
from receipts_exp.reports.as_json import report_json
from receipts_exp.reports.commands import command_line, command_to_go_on, name_to_type, program
from receipts_exp.reports.pages import report_page
from receipts_exp.reports.samples import sample_body, sample_title
from receipts_exp.safe_text import printable
from receipts_exp.secrets import scrub
from receipts_exp.store.folder import RunFolder, find_run
from receipts_exp.store.run import read_run


def batch_of(args: argparse.Namespace) -> Batch | None:
    """None if a flag asked only for what Hydra knows, which has then been printed."""
    composer = Composer(args.config_dir, args.config_path, args.config_name)
    if not (args.cfg or args.info or args.hydra_help):
        return assemble(args.overrides, composer, multirun=args.multirun)
    overrides = for_hydra(args.overrides, multirun=args.multirun, keys=composer.keys)
    if args.cfg and args.resolve:
        check(composer.compose(overrides))  # so that the tokens are known, and masked
    print(composer.describe(overrides, args.cfg, args.info, args.package, resolve=args.resolve), end="")
    return None


def run(args: argparse.Namespace) -> None:
    if batch := batch_of(args):
        _run(batch, args)


def resume(args: argparse.Namespace) -> None:
    folder = find_run(args.run, args.runs_dir or Path("runs"))
    composer = Composer(args.config_dir, args.config_path, args.config_name)
    found = resumed(
        folder, args.overrides, composer, args.runs_dir, multirun=args.multirun, only_pricing=args.plan
    )
    if args.plan:
        planned = plan_batch(found.batch)
        _print_plan(planned, args)
        cap = [f"cap={planned.enough_cap:.2f}"] if planned.enough_cap > found.batch.cap else []
        if found.lacks:
            tell(f"{found.lacks} {' '.join(cap)}".strip())
        else:
            tell(f"To go on: {again(args, cap, without='--plan')}")
    elif found.lacks:
        tell("Nothing is left to pay for.")
        _print_report(build_report(read_run(folder)), found.batch, args, is_whole=True)
    else:
        _run(found.batch, args)


def _run(batch: Batch, args: argparse.Namespace) -> None:
    with mirrored(batch.output, partial(busy, "Updating MLflow")):
        outcome = run_batch(batch, partial(attend, may_exit=not batch.has_launcher))
        if not isinstance(error := outcome.error, Interrupted):
            _print_report(outcome.report, batch, args, is_whole=not error)
    if error is not None:
        line = command_to_go_on(outcome.report.run.folder)
        if isinstance(error, Interrupted):
            error.args = (f"{error} To go on: {line}",)
        elif line and error.is_worth_resuming:
            error.args = (f"{error}\n{to_go_on(error)}: {line}",)
        raise error


def to_go_on(error: ReceiptsError) -> str:
    """The words before the command that goes on after this error."""
    if isinstance(error, NothingUsable):
        return "To go on regardless"
    return "To resume next month" if isinstance(error, MonthlyCapReached) else "To resume"


def _print_report(report: Report, batch: Batch, args: argparse.Namespace, *, is_whole: bool) -> None:
    if getattr(args, "format", None) == "json":
        print(json.dumps(report_json(report), indent=2, allow_nan=False))
    elif any(each.attempted or each.data.count("skipped") for each in report.groups):
        parts = [report_page(report, "brief"), list(_examples(report, batch.output.show_samples))]
        # On a terminal the summary comes last, so that it is what stays on the screen.
        first, second = reversed(parts) if sys.stdout.isatty() else parts
        print_page([*first, *second, *(_what_next(batch) if is_whole else ())])


def again(args: argparse.Namespace, settings: Sequence[str] = (), without: str = "") -> str:
    """The command as it was typed, with these settings in place of any of the same keys."""
    replaced = set(map(key_of, settings))
    words = [
        word for word in args.typed if word != without and not ("=" in word and key_of(word) in replaced)
    ]
    return command_line([*map(scrub, words), *settings])


def _examples(report: Report, count: int) -> Iterator[Block]:
    samples = [(each, row) for each in report.groups for row in each.data.scored("completed")[:count]]
    for each, row in samples[:count]:
        yield Heading(f"{sample_title(each, row)} ({each.short})")
        yield from sample_body(each, row)


def _what_next(batch: Batch) -> Iterator[Block]:
    output = batch.output
    run = shlex.quote(name_to_type(RunFolder(output.output_dir)))
    steps = {
        f"report {run}": f"every table, as in {output.output_dir / 'report.md'}",
        f"report {run} --format html > report.html": "a page with charts, to send",
        f"show {run}": f"read every {batch.jobs[0].task.info.noun}",
    }
    if output.tracking.enabled and not output.tracking.uri:
        where = "" if output.runs_dir == Path("runs") else f" --runs-dir {shlex.quote(str(output.runs_dir))}"
        steps[f"ui{where}"] = "compare groups in MLflow"
    if output.show_samples and not any(job.stages for job in batch.jobs):
        steps["plan experiment=eval"] = "what the real eval would cost"
        steps["run experiment=eval"] = "run it, with a token in HF_TOKEN"
    width = max(map(len, steps))
    yield Heading("What to type next")
    yield Text("\n".join(f"{program()} {step:<{width}}  # {why}" for step, why in steps.items()), "verbatim")


def plan(args: argparse.Namespace) -> None:
    if (batch := batch_of(args)) is None:
        return
    if args.prompt:
        print(printable(first_prompt(batch)))
    else:
        _print_plan(plan_batch(batch), args)


def _print_plan(planned: Plan, args: argparse.Namespace) -> None:
    if args.format == "json":
        print(json.dumps(planned.as_json(), indent=2))
    else:
        print_page(planned.page())
