"""Mirror a run without letting MLflow hang or break the command."""

import contextlib
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from receipts_exp.analysis.report import Report
from receipts_exp.secrets import scrub
from receipts_exp.tracking.server import ENVIRONMENT

PATIENCE = 8.0
"""Seconds that one step may take on a server before MLflow is given up on."""


@dataclass(frozen=True)
class Request:
    report: Report
    uri: str
    traces: int | None
    """Samples to trace in each group; None traces all."""
    page: str | None = None


@contextlib.contextmanager
def _without(*libraries: str) -> Iterator[None]:
    """MLflow loads these if it can, for 70 MB, though tracking works without them, as in mlflow-skinny."""
    hidden = [] if sys.modules.keys() & {"mlflow", *libraries} else libraries
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def mirror_safely(request: Request) -> str | None:
    """Bring MLflow up to date. Gives None, or why that failed.

    A step that hangs is left behind in a daemon thread. Time spent computing does not count as hanging,
    so a slow machine can still create the database.
    """
    os.environ.update(ENVIRONMENT)
    failure: list[str] = []
    steps = 0

    def beat() -> None:
        nonlocal steps
        steps += 1

    def work() -> None:
        try:
            with warnings.catch_warnings(action="ignore"), _without("pandas", "pyarrow"):
                from receipts_exp.tracking.mirror import Mirror

                beat()
                Mirror(request.uri, beat).update(request.report, request.traces, request.page)
        except Exception as error:
            failure.append(" ".join(scrub(str(error) or type(error).__name__).split())[:300])

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    seen, idle = steps, 0.0
    while thread.is_alive():
        before = time.process_time()
        thread.join(0.25)
        working = steps != seen or steps == 0 or time.process_time() - before > 0.025
        seen, idle = steps, 0.0 if working else idle + 0.25
        if idle > PATIENCE:
            return f"it did not answer for {PATIENCE:g} s"
    return failure[0] if failure else None
