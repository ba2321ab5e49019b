"""`receipts sync` and `receipts ui`, and the mirroring that ends a run."""

import argparse
import contextlib
import os
import shlex
import socket
import sys
from pathlib import Path

import yaml
from rich.console import Console

from receipts_exp.analysis.pages import report_page
from receipts_exp.analysis.report import Report, build_report
from receipts_exp.cli.derived import VIEWS
from receipts_exp.cli.presets import CONF
from receipts_exp.cli.printing import say, warn
from receipts_exp.errors import InputError
from receipts_exp.secrets import MASK, scrub
from receipts_exp.store.folder import RunFolder, find_run, list_runs
from receipts_exp.store.run import read_run
from receipts_exp.tracking.guard import Request, mirror_safely
from receipts_exp.tracking.server import database_file, serve_ui, tracking_uri


def mirror_after_run(report: Report, uri: str | None, runs_dir: Path, traces: int) -> None:
    if failure := _mirror(Request(report, tracking_uri(uri, runs_dir), traces)):
        again = f"receipts sync {shlex.quote(str(report.run.folder.path))}"
        warn(f"MLflow was not updated: {failure}. The run folder is whole, and `{again}` catches up.")


def sync(args: argparse.Namespace) -> None:
    from receipts_exp.analysis.render.html import to_html

    runs_dir = args.runs_dir or Path("runs")
    folders = (
        [find_run(args.run, runs_dir)] if args.run else [RunFolder(path) for path in list_runs(runs_dir)]
    )
    if not folders:
        raise InputError(f"There is no run in {runs_dir}. Name a run's folder, or give --runs-dir.")
    usual = yaml.safe_load((CONF / "config.yaml").read_bytes())["tracking"]
    for folder in folders:
        report = build_report(read_run(folder), VIEWS)
        config = folder.config(report.groups[-1].group) if report.groups else {}
        tracking = config.get("tracking", {})
        stored = None if MASK in str(tracking.get("uri")) else tracking.get("uri")
        given = args.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or stored
        uri = tracking_uri(given, args.runs_dir or _runs_dir_of(folder, config))
        traces = None if args.all else tracking.get("traces", usual["traces"])
        if failure := _mirror(Request(report, uri, traces, to_html(report_page(report, "illustrated")))):
            raise InputError(
                f"MLflow at {scrub(uri)} cannot be updated: {failure}\n"
                "Start it, free or delete its database, or name another with --tracking-uri."
            )
        say(f"{folder.name} is up to date in {scrub(uri)}.")


def ui(args: argparse.Namespace) -> None:
    uri = tracking_uri(
        args.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI"), args.runs_dir or Path("runs")
    )
    if uri.startswith(("http://", "https://")):
        print(f"Runs are tracked on a server, which has its own UI: {scrub(uri)}")
        return
    try:
        with socket.create_server(("127.0.0.1", args.port)):
            pass
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {args.port} cannot be used ({error}). Choose another with --port.") from error
    if (database := database_file(uri)) and not database.exists():
        sync(argparse.Namespace(**vars(args), run=None, all=False))
    print(f"MLflow will be at http://127.0.0.1:{args.port} in a few seconds. Ctrl-C ends it.", flush=True)
    serve_ui(uri, args.port)


def _runs_dir_of(folder: RunFolder, config: dict[str, object]) -> Path:
    """A run that was written to its own `output_dir` shares the database of the `runs_dir` that it had."""
    runs_dir, output_dir = (Path(str(config.get(key))) for key in ("runs_dir", "output_dir"))
    return (
        runs_dir if "runs_dir" in config and output_dir.parent != runs_dir else folder.path.resolve().parent
    )


def _mirror(request: Request) -> str | None:
    sys.stdout.flush()
    busy = Console(stderr=True).status("Updating MLflow") if sys.stderr.isatty() else contextlib.nullcontext()
    with busy:
        return mirror_safely(request)
