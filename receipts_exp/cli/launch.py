"""Run each group of a sweep in a process of its own, through a Hydra launcher. The journal holds the cap."""

import contextlib
import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from receipts_exp.cli.collect import Collected
from receipts_exp.cli.composer import allow_imports, plain
from receipts_exp.cli.experiment import check
from receipts_exp.cli.sitting import sit
from receipts_exp.errors import CapReached, Interrupted, ReceiptsError
from receipts_exp.store.folder import RunFolder


def launch(collected: Collected, folder: RunFolder) -> ReceiptsError | None:
    """Gives what cut a job short, if anything did; the cap only if nothing worse did."""
    scratch = folder.path.resolve() / "locks" / f"launch-{os.urandom(4).hex()}"
    scratch.mkdir(parents=True)
    job = partial(_job, collected.composer.import_dirs, scratch / "stop", folder.locks.process)
    composed = [entry.experiment.composed for entry in collected.entries]
    try:
        with folder.locks.alive(), _passing_on_signals(scratch / "stop"):
            errors: list[ReceiptsError | None] = collected.composer.launch(job, composed, scratch)
    except ReceiptsError as error:
        return error
    except Exception as error:  # a job was killed, or the cluster refused it
        words = " ".join(str(error).split())[:300]
        return Interrupted(f"The launcher lost a job ({type(error).__name__}: {words}). Its logs: {scratch}.")
    shutil.rmtree(scratch, ignore_errors=True)
    return min(
        filter(None, errors),
        key=lambda error: (isinstance(error, CapReached), isinstance(error, Interrupted)),
        default=None,
    )


def _job(import_dirs: Sequence[str], stop: Path, parent: str, config: DictConfig) -> ReceiptsError | None:
    """An expected error is returned, since one that is raised makes some launchers kill the other jobs."""
    allow_imports(import_dirs)
    try:
        experiment = check(plain(config, HydraConfig.get().runtime.choices))
        folder = RunFolder(experiment.place.output_dir)

        def called_off() -> bool:
            return stop.exists() or not folder.locks.is_alive(parent)

        error = Interrupted("Interrupted.") if called_off() else sit([experiment.job({})], folder, called_off)
    except ReceiptsError as raised:
        error = raised
    if error is not None and not isinstance(error, CapReached):
        stop.touch()
    return error


@contextlib.contextmanager
def _passing_on_signals(stop: Path) -> Iterator[None]:
    """The first signal tells every job, wherever it runs, to start nothing new. A second leaves."""

    def handle(number: int, frame: object) -> None:
        stop.touch()
        signal.signal(number, signal.default_int_handler)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
