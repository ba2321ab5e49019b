"""Run each job of a sweep in a process of its own, through a Hydra launcher. The journal holds the cap."""

import contextlib
import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from receipts_exp.cli.collect import Collected
from receipts_exp.cli.composer import allow_imports, plain
from receipts_exp.cli.experiment import check
from receipts_exp.cli.overrides import key_of
from receipts_exp.cli.sitting import sit
from receipts_exp.errors import CapReached, Interrupted, ReceiptsError
from receipts_exp.store.folder import RunFolder


def launch(collected: Collected, folder: RunFolder) -> ReceiptsError | None:
    """Gives what cut a job short, if anything did; the cap only if nothing worse did."""
    scratch = folder.path.resolve() / "locks" / f"launch-{os.urandom(4).hex()}"
    scratch.mkdir(parents=True)
    overrides = [*collected.overrides, "hydra.mode=MULTIRUN"]
    if "hydra.sweep.dir" not in map(key_of, overrides):
        overrides.append(f"hydra.sweep.dir={QuotedString(str(scratch), Quote.single).with_quotes()}")
    composer = collected.composer
    job = partial(_job, composer.import_dirs, scratch / "stop")
    try:
        with _passing_on_signals(scratch / "stop"), composer.explaining(overrides):
            batches = composer.hydra.multirun(composer.name, job, overrides)
    except ReceiptsError as error:
        return error
    except Exception as error:  # a job was killed, or the cluster refused it
        words = " ".join(str(error).split())[:300]
        return Interrupted(f"The launcher lost a job ({type(error).__name__}: {words}). Its logs: {scratch}.")
    shutil.rmtree(scratch, ignore_errors=True)
    errors = [returned.return_value for batch in batches for returned in batch if returned.return_value]
    return min(
        errors,
        key=lambda error: (isinstance(error, CapReached), isinstance(error, Interrupted)),
        default=None,
    )


def _job(import_dirs: Sequence[str], stop: Path, config: DictConfig) -> ReceiptsError | None:
    """An expected error is returned, since one that is raised makes some launchers kill the other jobs."""
    if stop.exists():
        return Interrupted("Interrupted.")
    allow_imports(import_dirs)
    try:
        experiment = check(plain(config, HydraConfig.get().runtime.choices))
        error = sit([experiment.job({})], RunFolder(experiment.place.output_dir), stop_file=stop)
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
