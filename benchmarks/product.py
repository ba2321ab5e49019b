"""Run `receipts` against the endpoint, and check in what it stored that it did the work."""

import contextlib
import json
import sqlite3
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.endpoint import Endpoint
from benchmarks.measure import Cost, measure, require, scratch

RECEIPTS = ("-m", "receipts_exp")
RUN = Path("runs", "bench")
"""The run folder, within a command's own folder."""
NO_CAP = "cap=1000000"


@cache
def fetch_gallery() -> None:
    """If the Gallery must be downloaded, that happens here and is not timed."""
    with scratch() as folder:
        measure([*RECEIPTS, "plan", "model.base_url=http://127.0.0.1/v1", f"runs_dir={folder}"], Path.cwd())


def receipts(arguments: Sequence[str | Path], folder: Path, endpoint: Endpoint) -> tuple[Cost, str]:
    return measure([*RECEIPTS, *arguments], folder, endpoint.environment(folder))


def run_experiment(settings: Sequence[str], folder: Path, endpoint: Endpoint, completed: int) -> Cost:
    """`receipts run`, which must leave this many Poems completed."""
    arguments = ["run", *settings, f"name={RUN.name}", f"model.base_url={endpoint.url}"]
    cost, _ = receipts(arguments, folder, endpoint)
    status = json.loads((folder / RUN / "run_status.json").read_bytes())
    found = sum(group["completed"] for group in status["groups"])
    require(found == completed, f"receipts completed {found:,} Poems, not {completed:,}.")
    return cost


def require_mirrored(folder: Path, groups: int) -> None:
    """A run only warns when MLflow fails, and would then look fast."""
    database = folder / RUN.parent / "mlflow.db"
    require(database.exists(), "receipts made no MLflow database.")
    with contextlib.closing(sqlite3.connect(database)) as connection:
        (runs,) = connection.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()
        (traces,) = connection.execute("SELECT count(*) FROM trace_info").fetchone()
    require(runs == groups <= traces, f"MLflow has {runs} runs and {traces} traces, for {groups} groups.")
