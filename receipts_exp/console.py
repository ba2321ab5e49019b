"""What the command line and the Python functions both do on a terminal: progress on stderr, and Ctrl-C."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

from receipts_exp.errors import Interrupted
from receipts_exp.events import Downloaded, Event, Notice, listening
from receipts_exp.runner.activity import Tick
from receipts_exp.safe_text import printable
from receipts_exp.secrets import mask

if TYPE_CHECKING:
    from rich.status import Status

    from receipts_exp.runner.activity import Activity
_LINE_EVERY = 5.0
_CHARACTERS_PER_TOKEN = 4
if TYPE_CHECKING:
    from receipts_exp.experiment.solving import Interrupt
TERM_GRACE = 5.0
"""Seconds that calls in flight get after SIGTERM, whose sender usually kills soon after."""


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cost a reply
        print(printable(mask(text)), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def status_line(activity: "Activity", noun: str, cap: float) -> str:
    from receipts_exp.reports.formats import counted, dollars

    parts = [f"{activity.done:,}/{counted(activity.total, noun)} done"]
    parts += [f"{count:,} {what}" for what in ("failed", "pending") if (count := getattr(activity, what))]
    parts.append(f"{counted(activity.in_flight, 'call')} in flight")
    parts.append(f"~{activity.characters // _CHARACTERS_PER_TOKEN:,} tokens streamed")
    held = f" + {dollars(activity.reserved)} reserved" if activity.reserved else ""
    parts.append(f"{dollars(activity.spent)} spent{held} of {dollars(cap)}")
    for why, count in Counter(why for why, _ in activity.waits.values()).items():
        ends = [until for reason, until in activity.waits.values() if reason == why and until]
        parts.append(
            f"{count} waiting for {why}" + (f" ({max(min(ends) - time.time(), 0):.0f} s)" if ends else "")
        )
    return ", ".join(parts)


class Progress:
    """Listens to the events. Without `live`, even a terminal gets plain lines."""

    def __init__(self, *, live: bool = True) -> None:
        self._live = live and sys.stderr.isatty()
        self._spinner: Status | None = None
        self._last_line: float | None = None
        self._waits_shown: set[str] = set()

    def __call__(self, event: Event) -> None:
        match event:
            case Notice(text, is_warning):
                (warn if is_warning else say)(text)
            case Tick(activity, noun, cap, is_last=True):
                self.clear()
                say(status_line(activity, noun, cap))
            case Tick(activity, noun, cap) if self._live:
                self._spin(status_line(activity, noun, cap))
            case Tick():
                self._line_if_due(event)
            case Downloaded(is_last=True):
                self.clear()
            case Downloaded(name, done, total) if self._live:
                self._spin(f"{name}: {done / 1e6:.1f}{f' of {total / 1e6:.1f}' if total else ''} MB")

    def clear(self) -> None:
        if self._spinner is not None:
            with contextlib.suppress(OSError):
                self._spinner.stop()
        self._spinner = None

    def _spin(self, text: str) -> None:
        from rich.console import Console
        from rich.text import Text

        with contextlib.suppress(OSError):  # a closed terminal must not cost a reply
            self._spinner = self._spinner or Console(stderr=True).status("")
            self._spinner.update(Text(text))
            self._spinner.start()

    def _line_if_due(self, tick: Tick) -> None:
        """Print every few seconds, and at once when calls begin to wait for a new reason."""
        now, waits = time.monotonic(), {why for why, _ in tick.activity.waits.values()}
        self._last_line = self._last_line or now
        due = now - self._last_line >= _LINE_EVERY
        if due or waits - self._waits_shown:
            say(status_line(tick.activity, tick.noun, tick.cap))
            self._last_line, self._waits_shown = now, waits if due else self._waits_shown | waits


@contextlib.contextmanager
def showing_progress(*, live: bool = True) -> Iterator[None]:
    progress = Progress(live=live)
    try:
        with listening(progress, replacing=Progress):
            yield
    finally:
        progress.clear()


def busy(text: str) -> contextlib.AbstractContextManager[object]:
    """A spinner on a terminal, for a step that has no events."""
    from rich.console import Console

    sys.stdout.flush()
    return Console(stderr=True).status(text) if sys.stderr.isatty() else contextlib.nullcontext()


@contextlib.contextmanager
def attend(interrupt: "Interrupt", *, in_job: bool = False, may_exit: bool = True) -> Iterator[None]:
    """A second Ctrl-C ends the process at once or, without `may_exit`, raises KeyboardInterrupt."""
    may_exit, received = may_exit or in_job, list[int]()
    grace = threading.Timer(TERM_GRACE, _leave)

    def handle(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            if may_exit:
                _leave()
            raise KeyboardInterrupt
        if number == signal.SIGTERM and number not in received and may_exit:
            grace.start()
        received.append(number)
        interrupt.request()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # not under nohup
        numbers.append(signal.SIGHUP)
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in numbers if on_main_thread}
    try:
        with showing_progress(live=False) if in_job else contextlib.nullcontext():
            yield
    finally:
        grace.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def _leave() -> NoReturn:
    """The journal is safe at every moment, so there is nothing to clean up but the cursor."""
    cursor = "\x1b[?25h\n" if sys.stderr.isatty() else ""
    text = f"{cursor}Left at once. Calls in flight count as spent. The same command resumes.\n"
    with contextlib.suppress(OSError):
        os.write(2, text.encode())
    os._exit(Interrupted.exit_code)
