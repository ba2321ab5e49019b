"""The functions that users call from Python. They return objects, and print only progress, on stderr.

Everything else is imported inside them, so that `import receipts_exp` stays quick.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from receipts_exp.errors import InputError, Interrupted

if TYPE_CHECKING:
    from pandas import DataFrame

    from receipts_exp.config.composer import Composer
    from receipts_exp.experiment.batch import Batch
    from receipts_exp.reports.frames import ComparisonResult, PlanResult, RunResult

Folder = str | os.PathLike[str]


def run(*overrides: str, multirun: bool = False, config_dir: Folder | None = None) -> "RunResult":
    """Run or resume an experiment, given the same KEY=VALUE words as `receipts run`.

    Raises `InputError` for bad settings. `CapReached` and `EndpointError` carry the run so far as `.run`.
    An interrupt waits for the replies in flight, stores them, and raises `KeyboardInterrupt`.
    """
    with _batch(overrides, multirun, config_dir) as batch:
        return _paid_for(batch)


def resume(
    run: "Folder | RunResult", *overrides: str, multirun: bool = False, config_dir: Folder | None = None
) -> "RunResult":
    """Go on with a run's stored groups, given the same KEY=VALUE words as `receipts resume`.

    It raises as `run` does. `InputError` names any host, file or code that must be given again.
    """
    from receipts_exp.experiment.resuming import resumed
    from receipts_exp.store.folder import find_run

    with _composer(overrides, config_dir) as composer:
        found = resumed(find_run(_path(run)), overrides, composer, multirun=multirun)
        return load_run(_path(run)) if found.lacks else _paid_for(found.batch)


def _paid_for(batch: "Batch") -> "RunResult":
    from receipts_exp.console import attend
    from receipts_exp.experiment.mirroring import mirrored
    from receipts_exp.experiment.running import run_batch
    from receipts_exp.reports.commands import command_to_go_on
    from receipts_exp.reports.frames import run_result

    with mirrored(batch.output):
        outcome = run_batch(batch, partial(attend, may_exit=False))
    if (error := outcome.error) is None:
        return run_result(outcome.report)
    line = command_to_go_on(outcome.report.run.folder)
    if isinstance(error, Interrupted):
        raise KeyboardInterrupt(f"{error} The same call resumes. So does: {line}")
    if line and error.is_worth_resuming:
        more = "".join(f' with "{word}"' for word in error.settings_to_go_on)
        error.args = (f"{error}\nTo resume, make the same call{more}. Or type: {line}",)
    error.run = run_result(outcome.report)
    raise error


def plan(*overrides: str, multirun: bool = False, config_dir: Folder | None = None) -> "PlanResult":
    """Forecast what `run` would cost, given the same words. It calls no model and writes nothing."""
    from receipts_exp.experiment.planning import plan_batch
    from receipts_exp.reports.frames import PlanResult

    with _batch(overrides, multirun, config_dir) as batch:
        planned = plan_batch(batch)
        return PlanResult(planned.as_json(), planned.page())


def load_run(path: Folder, config_dir: Folder | None = None) -> "RunResult":
    """Open a run folder, or a run by its name under `runs`. `config_dir` holds your own task's view."""
    from receipts_exp.analysis.report import build_report
    from receipts_exp.reports.frames import run_result
    from receipts_exp.store.run import open_run

    with _session(config_dir):
        return run_result(build_report(open_run(os.fspath(path))))


def compare(
    *runs: "Folder | RunResult", config_dir: Folder | None = None, metric: str | None = None
) -> "ComparisonResult":
    """Set runs side by side. Each is a run's name, its folder, or what `run` or `load_run` gave.

    `metric` is the question, if it is not that of the runs.
    """
    from receipts_exp.analysis.comparison import compare_runs
    from receipts_exp.reports.frames import ComparisonResult, RunResult

    with _session(config_dir):
        named = [each.report if isinstance(each, RunResult) else os.fspath(each) for each in runs]
        return ComparisonResult(compare_runs(named, metric=metric))


def judge(run: "Folder | RunResult", *overrides: str, config_dir: Folder | None = None) -> "RunResult":
    """Have a model grade the run, given the same words as `receipts judge`. It raises as `run` does."""
    from receipts_exp.console import attend
    from receipts_exp.reports.frames import run_result
    from receipts_exp.review.judging import ask_judge, mirror_review, prepare_grades
    from receipts_exp.review.settings import judge_settings
    from receipts_exp.store.run import open_run

    with _session(config_dir):
        opened = open_run(_path(run))
        settings = judge_settings(opened, overrides, (config_dir and os.fspath(config_dir)) or None)
        outcome = ask_judge(prepare_grades(opened, settings), partial(attend, may_exit=False))
        mirror_review(outcome.report, settings)
    if isinstance(outcome.error, Interrupted):
        raise KeyboardInterrupt(f"{outcome.error} The same call resumes.")
    if outcome.error is not None:
        outcome.error.run = run_result(outcome.report)
        raise outcome.error
    return run_result(outcome.report)


def whatif(run: "Folder | RunResult", *overrides: str, config_dir: Folder | None = None) -> "DataFrame":
    """The stored calls under other settings, as the rows of `receipts whatif --format json`. It is free."""
    from pandas import DataFrame

    from receipts_exp.analysis.whatif import what_if

    return DataFrame(each.as_json() for each in what_if(load_run(_path(run), config_dir).report, overrides))


def export(
    run: "Folder | RunResult",
    folder: Folder,
    *,
    no_text: bool = False,
    against: "Folder | RunResult | Sequence[Folder | RunResult]" = (),
    config_dir: Folder | None = None,
) -> Path:
    """Write the run out as `receipts export` does, and give the folder."""
    from receipts_exp.published import exporting
    from receipts_exp.store.run import open_run

    others = against if isinstance(against, Sequence) and not isinstance(against, str) else [against]
    with _session(config_dir):
        runs = [open_run(_path(each)) for each in (run, *others)]
        exporting.export(runs[0], Path(folder), no_text=no_text, against=runs[1:])
    return Path(folder)


@contextlib.contextmanager
def _session(config_dir: Folder | None) -> Iterator[None]:
    """Show progress and let the user's modules be imported, then leave the process as it was."""
    from receipts_exp.config.composer import isolated
    from receipts_exp.console import showing_progress
    from receipts_exp.page import views_from
    from receipts_exp.secrets import remember_environment

    remember_environment()
    folder = None if config_dir is None else os.fspath(config_dir)
    with isolated(folder), views_from(folder), showing_progress():
        yield


@contextlib.contextmanager
def _composer(words: tuple[str, ...], config_dir: Folder | None) -> Iterator["Composer"]:
    from receipts_exp.config.composer import Composer

    if not all(isinstance(word, str) for word in words):
        raise InputError('Give each setting as a string of its own, as in run("experiment=eval", "poems=4").')
    with _session(config_dir):
        yield Composer(None if config_dir is None else os.fspath(config_dir))


@contextlib.contextmanager
def _batch(words: tuple[str, ...], multirun: bool, config_dir: Folder | None) -> Iterator["Batch"]:
    from receipts_exp.experiment.batch import assemble

    with _composer(words, config_dir) as composer:
        yield assemble(words, composer, multirun=multirun)


def _path(run: "Folder | RunResult") -> str:
    return os.fspath(run if isinstance(run, str | os.PathLike) else run.path)
