"""Solve jobs on an event loop of their own, so that a caller who is inside a loop can wait for them."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

from receipts_exp.errors import Interrupted, ReceiptsError
from receipts_exp.events import Tick, emit, listening, tell, warn
from receipts_exp.experiment.stopping import StoppingRule
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.job import Job
from receipts_exp.runner.own_loop import on_own_loop
from receipts_exp.runner.scheduler import run_jobs
from receipts_exp.store.folder import RunFolder

_TICK = 0.1


class Interrupt:
    """Tells a run to start nothing new. It may be called from any thread, or from a signal handler."""

    def __init__(self, is_due: Callable[[], bool] = lambda: False) -> None:
        self.is_due = is_due
        """Asked ten times a second, for a request that comes from another process."""
        self.on_request: Callable[[], object] = lambda: None
        self.requested = False

    def request(self) -> None:
        self.requested = True
        self.on_request()


def solve(
    jobs: Sequence[Job], folder: RunFolder, interrupt: Interrupt, *, stop_early: bool = False
) -> ReceiptsError | None:
    """Run the jobs, and give what cut them short, if anything did. Calls in flight always finish."""
    nouns = {job.task.info.noun for job in jobs}
    noun, cap = nouns.pop() if len(nouns) == 1 else "sample", jobs[0].policy.cap
    activity = Activity(warn)

    def wind_down() -> None:
        if activity.in_flight and not activity.stopped_by:
            tell(
                f"Waiting for the {activity.in_flight} in flight, which are paid for. "
                "Ctrl-C again leaves at once."
            )
        activity.stop(Interrupted("Interrupted."))

    async def tick() -> None:
        while True:
            if interrupt.is_due():
                activity.stop(Interrupted("Interrupted."))
            emit(Tick(activity, noun, cap))
            await asyncio.sleep(_TICK)

    async def work() -> None:
        loop = asyncio.get_running_loop()

        def from_another_thread() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(wind_down)

        interrupt.on_request = from_another_thread
        if interrupt.requested:
            wind_down()
        ticking = asyncio.create_task(tick())
        try:
            rule = StoppingRule(folder, jobs) if stop_early else None
            with listening(rule) if rule else contextlib.nullcontext():
                await run_jobs(jobs, folder, activity, rule)
        finally:
            ticking.cancel()
            emit(Tick(activity, noun, cap, is_last=True))

    try:
        on_own_loop(work())
    except ReceiptsError as error:
        return error
    return None
