"""Keep MLflow in a process of its own, so that it cannot slow, hang, break or change the caller's."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from types import TracebackType
from typing import TYPE_CHECKING, Self

from receipts_exp.page import loaded_views
from receipts_exp.secrets import scrub
from receipts_exp.tracking.server import ENVIRONMENT

if TYPE_CHECKING:
    from receipts_exp.analysis.report import Report

PATIENCE = 8.0
"""Seconds that one step may take on a server before MLflow is given up on."""


@dataclass(frozen=True)
class Order:
    """What the process is asked to do. It reads the run from its folder."""

    folder: str
    uri: str
    traces: int | None
    """Samples to trace in each group; None traces all."""
    page: str | None = None
    illustrate: bool = False
    """Make the page with charts, in place of `page`."""
    follow: bool = False
    """Keep MLflow up to date until the next order, and give no answer."""
    views: Sequence[str] = ()
    """Modules to import first."""


@dataclass(frozen=True)
class Answer:
    failure: str | None = None
    experiment: str | None = None
    """The id of the MLflow experiment that holds the run."""
    warnings: list[str] = field(default_factory=list)


class MirrorProcess:
    """Starts `worker.py` at the first order. Orders and answers are lines of JSON."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        """An empty line ends the process. After an error or Ctrl-C, it is not waited for."""
        if self._process is not None:
            ending = threading.Thread(target=self._process.communicate, args=(b"\n",), daemon=True)
            ending.start()
            ending.join(0 if error else None)

    def send(self, order: Order) -> None:
        """An order that cannot be delivered shows as a failure in `answer`."""
        with contextlib.suppress(OSError):
            if self._process is not None and self._process.poll() is not None:  # it gave up on a step
                self._process.communicate()
                self._process = None
            self._process = self._process or _start()
            assert self._process.stdin is not None
            self._process.stdin.write(
                json.dumps(asdict(replace(order, views=sorted(loaded_views())))).encode() + b"\n"
            )
            self._process.stdin.flush()

    def answer(self) -> Answer:
        """Wait for the answer to the last order. The process itself gives up on a step that hangs."""
        if self._process is None or self._process.stdout is None:
            return Answer("its process could not be started")
        if not (line := self._process.stdout.readline()):
            return Answer(f"its process ended with code {self._process.wait()}")
        answer = Answer(**json.loads(line))
        if answer.failure is None:
            return answer
        return Answer(" ".join(scrub(answer.failure).split())[:300])

    def ask(self, order: Order) -> Answer:
        self.send(order)
        return self.answer()


def _start() -> "subprocess.Popen[bytes]":
    """In a session of its own it outlives Ctrl-C or a kill, long enough to record how the run ended."""
    imports = os.pathsep.join(map(os.path.abspath, sys.path))  # a task's view may be the user's own
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "receipts_exp.tracking.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **ENVIRONMENT, "PYTHONPATH": imports, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )


@dataclass(frozen=True)
class Request:
    report: "Report"
    uri: str
    traces: int | None
    page: str | None = None


def mirror_safely(request: Request) -> str | None:
    """Bring MLflow up to date with the report's run folder. Gives None, or why that failed."""
    folder = str(request.report.run.folder.path)
    with MirrorProcess() as process:
        return process.ask(Order(folder, request.uri, request.traces, request.page)).failure
