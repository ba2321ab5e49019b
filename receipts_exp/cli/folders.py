"""The commands that look after run folders: `ls`, `drop`, `reconcile`, `sync`, `ui`, `import`, `export`."""

import argparse
import json
import os
import socket
from pathlib import Path

from receipts_exp.cli.terminal import print_page
from receipts_exp.config.overrides import decoded
from receipts_exp.console import busy, say
from receipts_exp.errors import InputError
from receipts_exp.experiment import folders
from receipts_exp.experiment.folders import drop_group, list_folder
from receipts_exp.experiment.mirroring import gather_runs, sync_runs
from receipts_exp.published.exporting import export
from receipts_exp.published.importing import import_traces
from receipts_exp.reports.commands import command_line, name_to_type
from receipts_exp.reports.pages import report_page
from receipts_exp.safe_text import printable
from receipts_exp.secrets import scrub
from receipts_exp.store.folder import find_run
from receipts_exp.store.run import open_run
from receipts_exp.tracking.server import groups_link, serve_ui, tracking_uri


def ls(args: argparse.Namespace) -> None:
    found = list_folder(args.runs_dir or Path("runs"), args.monthly_cap)
    if args.format == "json":
        print(json.dumps(found.as_json(), indent=2))
    else:
        print_page(found.page())


def drop(args: argparse.Namespace) -> None:
    drop_group(args.run, decoded(args.group), args.runs_dir)


def reconcile(args: argparse.Namespace) -> None:
    folder = find_run(args.run, args.runs_dir or Path("runs"))
    print(printable(folders.reconcile(folder, args.billed, decoded(args.reason))))


def sync(args: argparse.Namespace) -> None:
    with busy("Updating MLflow"):
        sync_runs(args.run, args.runs_dir, args.tracking_uri, every_trace=args.all)


def ui(args: argparse.Namespace) -> None:
    runs_dir = args.runs_dir or Path("runs")
    uri = tracking_uri(args.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI"), runs_dir)
    if uri.startswith(("http://", "https://")):
        print(f"Runs are tracked on a server, which has its own UI: {scrub(uri)}")
        print("`receipts sync` sends it every run folder.")
        return
    try:
        with socket.create_server(("127.0.0.1", args.port)):
            pass
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {args.port} cannot be used ({error}). Choose another with --port.") from error
    with busy("Updating MLflow"):
        link = groups_link(f"http://127.0.0.1:{args.port}", gather_runs(runs_dir, uri))
    print(f"In a few seconds, MLflow lists the groups at\n{link}\nCtrl-C ends it.", flush=True)
    serve_ui(uri, args.port)


def import_run(args: argparse.Namespace) -> None:
    words = [*args.overrides, *([f"runs_dir={args.runs_dir}"] if args.runs_dir else [])]
    report = import_traces(args.folder, args.name, words, args.config_dir, no_text=args.no_text)
    print_page(report_page(report, "brief"))
    folder = report.run.folder
    run = name_to_type(folder)
    said = f"Imported to {folder.path}. `{command_line(['sync', run])}` adds it to MLflow"
    if any(summary.group.has_recipe for summary in report.groups):
        said += f", and `{command_line(['resume', run, '--plan'])}` says what it takes to go on with it"
    say(f"{said}.")


def export_run(args: argparse.Namespace) -> None:
    run = open_run(args.run, args.runs_dir)
    against = [open_run(name, args.runs_dir) for name in vars(args).get("against") or ()]
    export(run, args.folder, no_text=args.no_text, against=against)
    say(f"Exported {run.name} to {args.folder}.")
