"""Bring MLflow up to date: while a run goes on, or for run folders at any later time."""

import contextlib
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from receipts_exp.analysis.report import Report
from receipts_exp.config.presets import CONF
from receipts_exp.errors import InputError, ReceiptsError
from receipts_exp.events import Event, listening, tell, warn
from receipts_exp.experiment.run_events import RunEnded, RunStarted
from receipts_exp.experiment.settings import OutputSettings
from receipts_exp.page import Text, own_view
from receipts_exp.reports.pages import report_page
from receipts_exp.secrets import MASK, scrub
from receipts_exp.store.folder import RunFolder, find_run, list_runs
from receipts_exp.store.run import Run, read_run
from receipts_exp.tracking.guard import MirrorProcess, Order, Request, mirror_safely
from receipts_exp.tracking.server import database_file, tracking_uri


@contextlib.contextmanager
def mirrored(
    output: OutputSettings, waiting: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
) -> Iterator[None]:
    """MLflow follows the run inside the block. Leaving it waits for the last update, inside `waiting`."""
    tracking, sent = output.tracking, list[Order]()

    def hear(event: Event) -> None:
        if isinstance(event, RunStarted):
            uri = tracking_uri(tracking.uri, output.runs_dir)
            sent.append(Order(str(event.folder.path.resolve()), uri, tracking.traces, follow=True))
        elif isinstance(event, RunEnded) and sent:
            sent.append(replace(sent[0], page=_plain_page(event.report), follow=False))
        else:
            return
        process.send(sent[-1])

    with MirrorProcess() as process, listening(hear) if tracking.enabled else contextlib.nullcontext():
        try:
            yield
        except KeyboardInterrupt:  # the user wants to leave at once, so the process finishes by itself
            sent.clear()
            raise
        finally:
            if sent and not sent[-1].follow:
                with waiting():
                    failure = process.answer().failure
                if failure:
                    _warn_of(failure, output.output_dir)


def mirror_after_run(report: Report, uri: str | None, runs_dir: Path, traces: int) -> None:
    if failure := mirror_safely(Request(report, tracking_uri(uri, runs_dir), traces, _plain_page(report))):
        _warn_of(failure, report.run.folder.path)


def mirror_change(report: Report, runs_dir: Path | None) -> None:
    """After a change such as a drop, update the MLflow that the run is in, if there is one."""
    order, config = _order_for(report.run.folder, runs_dir, None), _last_config(report.run.folder)
    database = database_file(order.uri)
    is_there = database.exists() if database else config.get("tracking", {}).get("enabled", True)
    if is_there and (failure := mirror_safely(Request(report, order.uri, order.traces, _plain_page(report)))):
        _warn_of(failure, report.run.folder.path)


def sync_runs(run: str | None, runs_dir: Path | None, uri: str | None, *, every_trace: bool = False) -> None:
    """Mirror the run of this name, or every run, with its HTML page."""
    home = runs_dir or Path("runs")
    folders = [find_run(run, home)] if run else _originals_first(list(map(RunFolder, list_runs(home))))
    if not folders:
        raise InputError(f"There is no run in {home}. Name a run's folder, or give --runs-dir.")
    with MirrorProcess() as process:
        for folder in folders:
            _load_views(read_run(folder))  # a damaged folder is no fault of MLflow's
            order = _order_for(folder, runs_dir, uri)
            _sync(process, replace(order, traces=None) if every_trace else order)
            tell(f"{folder.path} is up to date in {scrub(order.uri)}.")


def gather_runs(runs_dir: Path, uri: str) -> list[str]:
    """Mirror every run that can be read to this address, and give the ids of their experiments."""
    folders = []
    for path in list_runs(runs_dir):
        try:
            folders.append(_load_views(read_run(RunFolder(path))).folder)
        except ReceiptsError as error:
            warn(f"{path} is not brought up to date. {error}")
    if not folders and (database := database_file(uri)) and not database.exists():
        raise InputError(f"There is no run in {runs_dir}. Make one, or give --runs-dir.")
    with MirrorProcess() as process:
        return [_sync(process, _order_for(folder, runs_dir, uri)) for folder in _originals_first(folders)]


def _load_views(run: Run) -> Run:
    """MLflow's process imports only the views that this one has loaded, and warns of any other."""
    for data in run.groups:
        own_view(data.group.task.view or "")
    return run


def _sync(process: MirrorProcess, order: Order) -> str:
    answer = process.ask(replace(order, illustrate=True))
    if answer.experiment is None:
        raise InputError(
            f"MLflow at {scrub(order.uri)} cannot be updated: {answer.failure}\n"
            "Start it, free or delete its database, or name another with --tracking-uri."
        )
    for text in answer.warnings:
        warn(text)
    return answer.experiment


def _originals_first(folders: list[RunFolder]) -> list[RunFolder]:
    """Of a folder and its copy, the first to be mirrored gets the experiment with the run's name."""
    return sorted(folders, key=lambda folder: folder.path.name != Path(folder.name).name)


def _order_for(folder: RunFolder, runs_dir: Path | None, uri: str | None) -> Order:
    """With the number of traces that the run last had. The address is never the folder's to choose."""
    config, given = _last_config(folder), uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not given:
        warn_of_stored_address(config, "--tracking-uri ")
    address = tracking_uri(given, runs_dir or runs_dir_of(folder, config))
    return Order(str(folder.path), address, config.get("tracking", {}).get("traces", _usual_traces()))


def warn_of_stored_address(config: dict[str, Any], key: str) -> None:
    if stored := config.get("tracking", {}).get("uri"):
        stored = MASK if "${" in str(stored) else scrub(str(stored))
        warn(
            "The run was tracked elsewhere, but a folder cannot choose where its text is sent, so MLflow's "
            f"database beside the runs is used. If you trust the address, add {key}{shlex.quote(stored)}"
        )


def _last_config(folder: RunFolder) -> dict[str, Any]:
    groups = folder.groups()
    return folder.config(groups[-1]) if groups else {}


@cache
def _usual_traces() -> int:
    return int(yaml.safe_load((CONF / "config.yaml").read_bytes())["tracking"]["traces"])


def runs_dir_of(folder: RunFolder, config: dict[str, object]) -> Path:
    """Where the run's name leads from. One with an `output_dir` of its own belongs to `runs`."""
    runs_dir, output_dir = (Path(str(config.get(key))) for key in ("runs_dir", "output_dir"))
    path, name = folder.path.resolve(), Path(folder.name).parts
    if "runs_dir" in config and not output_dir.is_relative_to(runs_dir):
        return Path("runs")
    return path.parents[len(name) - 1] if path.parts[-len(name) :] == name else path.parent


def _plain_page(report: Report) -> str:
    """Charts take seconds to draw, which no run should wait for."""
    from receipts_exp.reports.render import to_html

    more = Text("`receipts sync` or `receipts ui` adds charts and every sample to this page.", "aside")
    return to_html([*report_page(report, "tables"), more], in_frame=True)


def _warn_of(failure: str, folder: Path) -> None:
    again = f"receipts sync {shlex.quote(str(folder))}"
    warn(f"MLflow was not updated: {failure}. The run folder is whole, and `{again}` catches up.")
