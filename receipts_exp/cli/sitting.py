"""One sitting of the scheduler, with progress, and with Ctrl-C and other signals handled."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import NoReturn

from receipts_exp.cli.printing import say, warn
from receipts_exp.cli.progress import show_progress
from receipts_exp.errors import Interrupted, ReceiptsError
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.job import Job
from receipts_exp.runner.scheduler import run_jobs
from receipts_exp.store.folder import RunFolder

TERM_GRACE = 5.0
"""Seconds that calls in flight get after SIGTERM, whose sender usually kills soon after."""


def sit(
    jobs: Sequence[Job], folder: RunFolder, called_off: Callable[[], bool] | None = None
) -> ReceiptsError | None:
    """Run the jobs. Gives what cut them short, if anything did.

    A launcher's job is given `called_off`, which tells it when to start nothing new.
    """

    async def work() -> None:
        activity = Activity(warn)
        nouns = {job.task.info.noun for job in jobs}
        noun = nouns.pop() if len(nouns) == 1 else "sample"
        beside = [asyncio.create_task(show_progress(activity, noun, jobs[0].policy.cap, live=not called_off))]
        beside += [asyncio.create_task(_watch(called_off, activity))] if called_off else []
        try:
            await asyncio.sleep(0)
            with _signals(activity):
                await run_jobs(jobs, folder, activity)
        finally:
            for task in beside:
                task.cancel()
            await asyncio.gather(*beside, return_exceptions=True)

    try:
        asyncio.run(work())
    except ReceiptsError as error:
        return error
    return None


async def _watch(called_off: Callable[[], bool], activity: Activity) -> None:
    while not called_off():
        await asyncio.sleep(0.1)
    activity.stop(Interrupted("Interrupted."))


@contextlib.contextmanager
def _signals(activity: Activity) -> Iterator[None]:
    loop, received = asyncio.get_running_loop(), []

    def wind_down(number: int) -> None:
        activity.stop(Interrupted("Interrupted."))
        if number == signal.SIGTERM:
            loop.call_later(TERM_GRACE, _leave)
        elif activity.in_flight:
            say(
                f"Waiting for the {activity.in_flight} in flight, which are paid for. "
                "Ctrl-C again leaves at once."
            )

    def handle(number: int, frame: FrameType | None) -> None:
        if signal.SIGINT in received and number == signal.SIGINT:
            _leave()
        received.append(number)
        loop.call_soon_threadsafe(wind_down, number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # not under nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _leave() -> NoReturn:
    """The journal is safe at every moment, so there is nothing to clean up but the cursor."""
    cursor = "\x1b[?25h\n" if sys.stderr.isatty() else ""
    text = f"{cursor}Left at once. Calls in flight count as spent. The same command resumes.\n"
    with contextlib.suppress(OSError):
        os.write(2, text.encode())
    os._exit(Interrupted.exit_code)
