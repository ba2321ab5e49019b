"""Solve jobs: on an event loop of their own, or each in its own process through a Hydra launcher."""

import asyncio
import contextlib
import json
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from receipts_exp.config.composer import Composed, allow_imports, with_plain_values
from receipts_exp.config.overrides import in_environment
from receipts_exp.config.stored import flat
from receipts_exp.errors import CapReached, Interrupted, ReceiptsError
from receipts_exp.events import emit, listening, tell, warn
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.settings import check
from receipts_exp.experiment.study import (
    LadderRule,
    StoppingRule,
)
from receipts_exp.runner.activity import Activity, Tick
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
            rule = (
                (LadderRule if jobs[0].task.spec.rung else StoppingRule)(folder, jobs) if stop_early else None
            )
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


class Attend(Protocol):
    def __call__(self, interrupt: Interrupt, *, in_job: bool = False) -> AbstractContextManager[None]:
        """What the caller does while calls are made: it turns signals into the interrupt.

        With a launcher it is also pickled, and entered with `in_job` in each job's process.
        """


def launch(batch: Batch, folder: RunFolder, interrupt: Interrupt, attend: Attend) -> ReceiptsError | None:
    """Give what cut a job short, if anything did. Any other error comes before the cap."""
    scratch = folder.path.resolve() / "locks" / f"launch-{os.urandom(4).hex()}"
    scratch.mkdir(parents=True)
    stop = scratch / "stop"  # once this file exists, no job starts anything new, wherever it runs
    interrupt.on_request = stop.touch
    if interrupt.requested:
        stop.touch()
    # A job composes its config anew, and cannot tell a sweep's first model. Hydra writes arguments to disk.
    judges = [experiment.composed.values.get("judge") or {} for experiment in batch.experiments]
    judge = next((values for values in judges if values.get("chosen_by") == "run"), None)
    judge_variable = in_environment(json.dumps(judge))
    job = partial(
        with_plain_values,
        partial(_job, batch.composer.import_dirs, stop, folder.locks.process, attend, judge_variable),
    )
    try:
        with folder.locks.alive():
            composed = [experiment.composed for experiment in batch.experiments]
            errors: list[ReceiptsError | None] = batch.composer.launch(job, composed, scratch)
    except ReceiptsError as error:
        return error
    except Exception as error:  # a job was killed, or the cluster refused it
        words = " ".join(str(error).split())[:300]
        return Interrupted(f"The launcher lost a job ({type(error).__name__}: {words}). Its logs: {scratch}.")
    interrupt.on_request = lambda: None
    shutil.rmtree(scratch, ignore_errors=True)
    return min(
        filter(None, errors),
        key=lambda error: (isinstance(error, CapReached), isinstance(error, Interrupted)),
        default=None,
    )


def _job(
    import_dirs: Sequence[str],
    stop: Path,
    parent: str,
    attend: Attend,
    judge_variable: str,
    composed: Composed,
) -> ReceiptsError | None:
    """An expected error is returned, since one that is raised makes some launchers kill the other jobs."""
    allow_imports(import_dirs)
    error: ReceiptsError | None = Interrupted("Interrupted.")
    try:
        if judge := json.loads(os.environ[judge_variable]):
            settled = tuple(f"judge.{'.'.join(key)}" for key in flat(judge))
            composed = replace(
                composed, values=composed.values | {"judge": judge}, overrides=composed.overrides + settled
            )
        experiment = check(composed)
        folder = RunFolder(experiment.place.output_dir)
        interrupt = Interrupt(lambda: stop.exists() or not folder.locks.is_alive(parent))
        if not interrupt.is_due():
            job = experiment.job({})
            with attend(interrupt, in_job=True):
                error = solve([job], folder, interrupt)
    except ReceiptsError as raised:
        error = raised
    if error is not None and not isinstance(error, CapReached):
        with contextlib.suppress(OSError):  # the folder may have been moved
            stop.touch()
    return error
