"""Names of release 1.0 whose work is now done in another shape. `moved.py` forwards their old paths here.

The package itself uses none of them.
"""

import argparse
import asyncio
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from receipts_exp.cli.run import batch_of
from receipts_exp.config.composer import Composer
from receipts_exp.console import Progress, attend, showing_progress
from receipts_exp.errors import ReceiptsError
from receipts_exp.experiment import solving
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.settings import Experiment, OutputSettings
from receipts_exp.experiment.solving import Interrupt, solve
from receipts_exp.runner.activity import Activity, Tick
from receipts_exp.runner.job import Job
from receipts_exp.stats.clustered import clustered_test
from receipts_exp.stats.contrasts import Contrast, Evidence, contrast
from receipts_exp.stats.power import samples_to_settle
from receipts_exp.stats.scores import Scores
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.records import Call, Group
from receipts_exp.task import RANGES
from receipts_exp.tasks.beam.view import BeamView
from receipts_exp.tasks.poems.view import PoemView

VIEWS = {"poems": PoemView(), "beam": BeamView()}


@dataclass(frozen=True)
class Entry:
    experiment: Experiment
    job: Job
    group: Group


@dataclass(frozen=True)
class Collected:
    entries: list[Entry]
    folder: RunFolder | None
    composer: Composer
    has_launcher: bool

    @property
    def place(self) -> OutputSettings:
        return self.entries[0].experiment.place

    @property
    def jobs(self) -> list[Job]:
        return [entry.job for entry in self.entries]

    @property
    def cap(self) -> float:
        return self.entries[0].job.policy.cap


def collect(args: argparse.Namespace) -> Collected | None:
    with showing_progress():
        batch = batch_of(args)
    if batch is None:
        return None
    entries = list(map(Entry, batch.experiments, batch.jobs, batch.groups))
    return Collected(entries, batch.folder, batch.composer, batch.has_launcher)


def launch(collected: Collected, folder: RunFolder) -> ReceiptsError | None:
    experiments, groups = [e.experiment for e in collected.entries], [e.group for e in collected.entries]
    batch = Batch(experiments, collected.jobs, groups, folder, collected.composer, has_launcher=True)
    with attend(interrupt := Interrupt(), may_exit=False):
        return solving.launch(batch, folder, interrupt, attend)


def sit(
    jobs: Sequence[Job], folder: RunFolder, called_off: Callable[[], bool] | None = None
) -> ReceiptsError | None:
    interrupt = Interrupt(called_off) if called_off else Interrupt()
    with showing_progress(live=not called_off), attend(interrupt):
        return solve(jobs, folder, interrupt)


def independent(a: Sequence[float], b: Sequence[float], kind: str) -> Contrast:
    return contrast(Scores.of(a, RANGES[kind]), Scores.of(b, RANGES[kind]))


def paired(a: Sequence[float], b: Sequence[float], clusters: Sequence[Hashable]) -> Contrast:
    """It is given no bounds, so it takes 0 and 1 if the values allow."""
    bounds = RANGES["share"] if all(0 <= value <= 1 for value in (*a, *b)) else (-math.inf, math.inf)
    return contrast(*(Scores.of(side, bounds, clusters=clusters) for side in (a, b)), paired=True)


def samples_needed(contrast: Contrast, comparisons: int) -> int | None:
    """A contrast that was made by hand has only its variance to go by."""
    if contrast.evidence is None and contrast.difference and contrast.unit_variance:
        gap, spread = abs(contrast.difference), math.sqrt(contrast.unit_variance)
        contrast = replace(
            contrast, evidence=Evidence(clustered_test, [Scores.of([gap - spread, gap + spread])])
        )
    return samples_to_settle(contrast, comparisons, 100_000)


async def show_progress(activity: Activity, noun: str, cap: float, *, live: bool) -> None:
    progress, tick = Progress(live=live), partial(Tick, activity, noun, cap)
    try:
        while True:
            progress(tick())
            await asyncio.sleep(0.1)
    finally:
        progress(tick(is_last=True))


def was_turned_away(call: Call) -> bool:
    return call.was_turned_away
