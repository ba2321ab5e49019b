"""`receipts run`."""

import argparse
import math
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from receipts_exp.analysis.formats import counted, dollars
from receipts_exp.analysis.pages import report_page
from receipts_exp.analysis.render.terminal import print_page
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import sample_body, sample_title
from receipts_exp.cli.collect import Collected, collect
from receipts_exp.cli.derived import conclude, write_status
from receipts_exp.cli.mirror import mirror_after_run
from receipts_exp.cli.overrides import decoded, key_of
from receipts_exp.cli.presets import PACKAGE
from receipts_exp.cli.printing import say
from receipts_exp.cli.provenance import stored_config
from receipts_exp.cli.sitting import sit
from receipts_exp.errors import CapReached, Interrupted, StorageError
from receipts_exp.page import Block, Heading, Text
from receipts_exp.runner.forecast import forecast
from receipts_exp.runner.ledger import History
from receipts_exp.secrets import MASK, scrub
from receipts_exp.store.folder import RunFolder


def run(args: argparse.Namespace) -> None:
    collected = collect(args)
    if collected is None:
        return
    place = collected.place
    folder = RunFolder.create(place.output_dir, decoded(place.name))
    if place.output_dir.name == place.name:  # a copied folder is a run of its own, in MLflow too
        folder.rename(decoded(place.name))
    configs = [entry.experiment.composed for entry in collected.entries]
    folder.register(
        [
            (e.group, stored_config(c.values, c.choices))
            for e, c in zip(collected.entries, configs, strict=True)
        ]
    )
    write_status(folder, "running")
    _announce(collected)

    if collected.has_launcher:
        from receipts_exp.cli.launch import launch

        error = launch(collected, folder)
    else:
        error = sit(collected.jobs, folder)
    if isinstance(error, StorageError):
        raise error
    report = conclude(folder, error.exit_code if error else 0)
    if isinstance(error, Interrupted):
        raise Interrupted(f"{error} {dollars(report.spend_usd)} is spent, and kept. To go on: {_again(args)}")

    try:
        if any(each.attempted or each.data.count("skipped") for each in report.groups):
            closing = () if error else _what_next(collected)
            print_page([*report_page(report, "brief"), *_examples(report, place.show_samples), *closing])
    finally:
        if place.tracking.enabled:
            mirror_after_run(report, place.tracking.uri, place.runs_dir, place.tracking.traces)
    if isinstance(error, CapReached):
        raise CapReached(_cap_message(args, collected, folder))
    if error is not None:
        raise error


def _announce(collected: Collected) -> None:
    """Before anything is sent: who will receive the text."""
    groups = counted(len(collected.entries), "group")
    say(f"Running {groups} in {collected.place.output_dir}, under a cap of {dollars(collected.cap)}.")
    used = (job.models[stage.role] for job in collected.jobs for stage in job.task.spec.stages)
    hosts = dict.fromkeys(f"{m.host} ({m.name}{', on this machine' if m.is_local else ''})" for m in used)
    say(
        f"The text goes to {' and '.join(hosts)}."
        if hosts
        else "No model is called, and no text is sent to one."
    )


def _again(args: argparse.Namespace, cap: str | None = None) -> str:
    words = [word for word in args.typed if not (cap and key_of(word) == "cap")]
    command = shlex.join([_program(), *map(scrub, words), *([f"cap={cap}"] if cap else [])])
    return f"{command}  # with your own values for {MASK}" if MASK in command else command


def _program() -> str:
    """After `make run`, the command is in the checkout's environment and not on the PATH."""
    own = PACKAGE.parent / ".venv" / "bin" / "receipts"
    in_checkout = Path.cwd() == PACKAGE.parent and own.exists() and not shutil.which("receipts")
    return ".venv/bin/receipts" if in_checkout else "receipts"


def _cap_message(args: argparse.Namespace, collected: Collected, folder: RunFolder) -> str:
    history = History(folder)
    left = forecast(collected.jobs, history)
    spent, expected = history.committed_usd, sum(each.expected_usd for each in left)
    largest = max(each.largest_usd for each in left)
    enough = min(expected * 1.25 + largest, sum(each.worst_usd for each in left))
    samples = counted(sum(each.samples_left for each in left), collected.jobs[0].task.info.noun)
    return (
        f"Stopped by the cap: {dollars(spent)} of {dollars(collected.cap)} is spent, and the next call must "
        f"reserve up to {dollars(largest)}. Left to do: {samples}, about {dollars(expected)}.\n"
        f"To resume: {_again(args, f'{math.floor((spent + enough) * 100 + 1) / 100:.2f}')}"
    )


def _examples(report: Report, count: int) -> Iterator[Block]:
    samples = [(each, row) for each in report.groups for row in each.data.scored("completed")[:count]]
    for each, row in samples[:count]:
        yield Heading(f"{sample_title(each, row)} ({each.group.label})")
        yield from sample_body(each, row)


def _what_next(collected: Collected) -> Iterator[Block]:
    place, program = collected.place, _program()
    by_name = place.output_dir == Path("runs") / place.name
    run = shlex.quote(place.name if by_name else str(place.output_dir))
    steps = {
        f"report {run}": f"every table, as in {place.output_dir / 'report.md'}",
        f"report {run} --format html > report.html": "a page with charts, to send",
        f"show {run}": f"read every {collected.jobs[0].task.info.noun}",
    }
    if place.tracking.enabled and not place.tracking.uri:
        where = "" if place.runs_dir == Path("runs") else f" --runs-dir {shlex.quote(str(place.runs_dir))}"
        steps[f"ui{where}"] = "compare groups in MLflow"
    if place.show_samples and not any(job.stages for job in collected.jobs):
        steps["plan experiment=eval"] = "what the real eval would cost"
        steps["run experiment=eval"] = "run it, with a token in HF_TOKEN"
    width = max(map(len, steps))
    yield Heading("What to type next")
    yield Text("\n".join(f"{program} {step:<{width}}  # {why}" for step, why in steps.items()), "verbatim")
