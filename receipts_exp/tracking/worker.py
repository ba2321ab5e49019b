"""The process that talks to MLflow. `guard.py` starts it, and sends it orders."""

import contextlib
import gc
import json
import os
import queue
import sys
import threading
import time
from dataclasses import asdict
from functools import cache
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from receipts_exp.events import Event, Notice, listening
from receipts_exp.tracking.guard import PATIENCE, Answer, Order

if TYPE_CHECKING:
    from receipts_exp.analysis.report import Report
    from receipts_exp.store.folder import RunFolder
    from receipts_exp.tracking.mirror import Mirror

_PAUSE = 1.0
"""The least seconds between two updates of a run that is followed."""
_PAUSE_PER_CPU_SECOND = 5
"""A large run is updated less often, so that following it takes at most a sixth of one core."""


class Worker:
    def __init__(self, answers: TextIO) -> None:
        self._answers = answers
        self._orders: queue.Queue[Order | None] = queue.Queue()
        self._steps, self._busy = 0, False
        self._mirror = cache(self._connect)

    def serve(self) -> None:
        for watcher in (self._read_orders, self._give_up_on_a_hang):
            threading.Thread(target=watcher, daemon=True).start()
        order = self._orders.get()
        while order is not None:
            if order.follow:
                order = self._follow(order)
            else:
                self._say(self._update(order))
                order = self._orders.get()

    def _read_orders(self) -> None:
        try:
            for line in takewhile(bytes.strip, sys.stdin.buffer):
                self._orders.put(Order(**json.loads(line)))
        finally:
            self._orders.put(None)

    def _follow(self, order: Order) -> Order | None:
        """Update MLflow whenever the folder changes, whichever process writes to it. Gives the next order."""
        from receipts_exp.store.folder import RunFolder

        folder, shown, pause = RunFolder(Path(order.folder)), None, 0.0
        self._mirror(order.uri)  # the imports take seconds, in which a short run ends
        while True:
            try:
                following = self._orders.get(timeout=pause)
            except queue.Empty:
                sizes, before = _sizes(folder), time.process_time()
                if sizes != shown and self._update(order).failure is None:  # else the next turn tries again
                    shown = sizes
                spent = time.process_time() - before if pause else 0  # the first turn makes the database
                pause = max(_PAUSE, _PAUSE_PER_CPU_SECOND * spent)
                continue
            if following is None:  # the command was killed, or ended in an error
                _wait_for_calls(folder)
                self._update(order)
            return following

    def _update(self, order: Order) -> Answer:
        from receipts_exp.store.folder import RunFolder

        warnings: list[str] = []

        def note(event: Event) -> None:
            if isinstance(event, Notice) and event.text not in warnings:
                warnings.append(event.text)

        try:
            mirror, page = self._mirror(order.uri), _illustrated if order.illustrate else order.page
            for module in order.views:
                with contextlib.suppress(ImportError):  # its samples are then shown plainly
                    import_module(module)
            self._busy = True
            with listening(note):
                experiment = mirror.refresh(RunFolder(Path(order.folder)), order.traces, page)
        except Exception as error:
            return Answer(str(error) or type(error).__name__)
        finally:
            self._busy = False
        return Answer(None, experiment, warnings)

    def _connect(self, uri: str) -> "Mirror":
        from receipts_exp.tracking.mirror import Mirror

        return Mirror(uri, self._beat)

    def _beat(self) -> None:
        self._steps += 1

    def _give_up_on_a_hang(self) -> None:
        """Time spent computing does not count as hanging, so a slow machine can still create the database."""
        idle = 0.0
        while idle <= PATIENCE:
            steps, before = self._steps, time.process_time()
            time.sleep(0.25)
            working = not self._busy or steps != self._steps or time.process_time() - before > 0.005
            idle = 0.0 if working else idle + 0.25
        try:
            self._say(Answer(f"it did not answer for {PATIENCE:g} s"))
        finally:
            os._exit(1)

    def _say(self, answer: Answer) -> None:
        self._answers.write(json.dumps(asdict(answer)) + "\n")
        self._answers.flush()


def _sizes(folder: "RunFolder") -> list[int]:
    paths = folder.journal().path, folder.results.path
    return [path.stat().st_size if path.exists() else 0 for path in paths]


def _wait_for_calls(folder: "RunFolder") -> None:
    """A launcher's jobs outlive their command until their calls in flight have ended."""
    from receipts_exp.store.run import read_run

    time.sleep(_PAUSE / 4)  # a dying process closes its pipes and its locks in no fixed order
    while read_run(folder).live:
        time.sleep(_PAUSE)


def _illustrated(report: "Report") -> str:
    from receipts_exp.reports.pages import report_page
    from receipts_exp.reports.render import to_html

    return to_html(report_page(report, "illustrated"), in_frame=True)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    gc.set_threshold(700_000)  # imports and a new database make many objects and little garbage
    # MLflow loads these if it can, for 70 MB, though tracking works without them. None makes an import fail.
    sys.modules.update(dict.fromkeys(("pandas", "pyarrow")))  # type: ignore[arg-type]
    Worker(answers).serve()
    os._exit(0)  # all is written, and unloading MLflow would keep the command waiting


if __name__ == "__main__":
    main()
