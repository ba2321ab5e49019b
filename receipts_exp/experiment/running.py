"""Run a batch: register its groups, solve them, and write what follows from the results."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from receipts_exp.analysis.formats import counted, dollars
from receipts_exp.analysis.report import Report
from receipts_exp.config.overrides import decoded
from receipts_exp.errors import CapReached, Interrupted, ReceiptsError, StorageError
from receipts_exp.events import RunEnded, RunStarted, emit, tell, warn
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.outputs import conclude, write_status
from receipts_exp.experiment.provenance import stored_config
from receipts_exp.experiment.reach import Reach
from receipts_exp.experiment.sitting import record_sitting
from receipts_exp.experiment.solving import Interrupt, solve
from receipts_exp.experiment.stopping import ended_by_older_test, stopped_groups
from receipts_exp.experiment.stored_calls import reconcile_advice, review_and_reprice
from receipts_exp.experiment.study import carry_over, close_sitting, record_study
from receipts_exp.runner.forecast import forecast
from receipts_exp.runner.job import Job
from receipts_exp.runner.ledger import History
from receipts_exp.store.folder import RunFolder

_FEWEST_TRUNCATED = 3
"""Fewer truncated calls than this may be bad luck."""
_LOOKED_AT = 50
"""Unfinished samples of a group from which a stop forecasts the rest."""


class Attend(Protocol):
    def __call__(self, interrupt: Interrupt, *, in_job: bool = False) -> AbstractContextManager[None]:
        """What the caller does while calls are made: it turns signals into the interrupt.

        With a launcher it is also pickled, and entered with `in_job` in each job's process.
        """


@dataclass(frozen=True)
class Outcome:
    report: Report
    error: ReceiptsError | None
    """What cut the run short. The caller raises it, with its own words on how to resume."""


def run_batch(batch: Batch, attend: Attend) -> Outcome:
    _warn_if_too_small(batch)
    folder, study = _register(batch), batch.experiments[0].study
    with folder.locks.working_on(group.id for group in batch.groups), _marked_as_running(folder):
        record_sitting(batch, folder)
        _announce(batch)
        review_and_reprice(batch.jobs, folder)
        _announce_costly(batch, folder)
        emit(RunStarted(folder))
        with attend(interrupt := Interrupt()):
            if batch.has_launcher:
                from receipts_exp.experiment.launching import launch

                error = launch(batch, folder, interrupt, attend)
            else:
                error = solve(batch.jobs, folder, interrupt, stop_early=study.stop_early)
        if isinstance(error, StorageError):
            raise error
        # For a study that stops early, the cap is one more upper limit, and reaching it is no error.
        is_at_limit = study.stop_early and isinstance(error, CapReached)
        close_sitting(batch.groups, folder, study, is_whole=not error, has_ended=not error or is_at_limit)
        error = None if is_at_limit else error
        report = conclude(folder, error.exit_code if error else 0)
    if study.stop_early and not error:
        tell(_how_it_ended(batch, report))
    emit(RunEnded(report))
    if isinstance(error, Interrupted):
        error = Interrupted(f"{error} {dollars(report.spend_usd)} is spent, and kept.")
    elif isinstance(error, CapReached):
        error = _explain_cap(batch, report)
    if error is not None and not isinstance(error, Interrupted):
        error.args = (f"{error}{reconcile_advice(report.run)}",)
    return Outcome(report, error)


def _register(batch: Batch) -> RunFolder:
    output = batch.output
    folder = RunFolder.create(output.output_dir, decoded(output.name))
    if output.output_dir.name == output.name:  # a folder that was copied to a new name takes that name
        folder.rename(decoded(output.name))
    configs = (stored_config(each.composed.values, each.composed.choices) for each in batch.experiments)
    record_study(batch.experiments[0].study, folder, batch.groups)
    groups = carry_over(batch.groups, folder, redo=[job.policy.redo_failed for job in batch.jobs])
    folder.register(list(zip(groups, configs, strict=True)))
    return folder


@contextlib.contextmanager
def _marked_as_running(folder: RunFolder) -> Iterator[None]:
    write_status(folder, "running")
    try:
        yield
    except BaseException as error:
        expected = error.exit_code if isinstance(error, ReceiptsError) else 1
        code = Interrupted.exit_code if isinstance(error, KeyboardInterrupt) else expected
        with contextlib.suppress(StorageError):  # the first error is the one to report
            write_status(folder, "interrupted" if code == Interrupted.exit_code else "error", exit_code=code)
        raise


def _warn_if_too_small(batch: Batch) -> None:
    """Before a comparison is begun. Clustered samples may take long to forecast, so only `plan` does that."""
    stored = {group.id for group in batch.folder.groups()} if batch.folder else set()
    ids = {job.id for job in batch.jobs if job.stages and not job.task.spec.clusters}
    if ids - stored and len(stored | {job.id for job in batch.jobs}) > 1:
        history = History(batch.folder)
        left = max(batch.cap - history.committed_usd, 0)
        if text := Reach(batch, forecast(batch.jobs, history, enough=2 * _LOOKED_AT), left).warning():
            warn(text)


def _announce(batch: Batch) -> None:
    """Say who will receive the text, before any is sent."""
    groups = counted(len(batch.jobs), "group")
    tell(f"Running {groups} in {batch.output.output_dir}, under a cap of {dollars(batch.cap)}.")
    used = (job.models[stage.role] for job in batch.jobs for stage in job.task.spec.stages)
    hosts = dict.fromkeys(f"{m.host} ({m.name}{', on this machine' if m.is_local else ''})" for m in used)
    tell(
        f"The text goes to {' and '.join(hosts)}."
        if hosts
        else "No model is called, and no text is sent to one."
    )


def _announce_costly(batch: Batch, folder: RunFolder) -> None:
    costly = {job: group for job, group in zip(batch.jobs, batch.groups, strict=True) if job.task.spec.costly}
    if not costly:
        return
    history = History(folder)
    expected = sum(each.expected_usd for each in forecast(list(costly), history))
    left = max(batch.cap - history.committed_usd, 0)
    text = (
        f"{' and '.join(group.label for group in costly.values())} alone may cost about {dollars(expected)}, "
        f"less what the provider caches, and {dollars(left)} is left under the cap."
    )
    if expected > left:
        warn(f"{text} The run is likely to stop at the cap, and can resume under a higher one.")
    elif expected:
        tell(text)


def _how_it_ended(batch: Batch, report: Report) -> str:
    asked = {job.id: len(job.task.spec.samples) for job in batch.jobs}
    own = [(choice, each) for choice in report.choices for each in choice.groups if each.group.id in asked]
    unsettled, stopped = [x for choice, x in own if not choice.is_settled(x)], stopped_groups(report, asked)
    if not unsettled:
        return "The study is settled. The same command pays for nothing more."
    if all(each in stopped for each in unsettled):
        return stopped[unsettled[0]]
    noun, key = unsettled[0].task.noun, unsettled[0].view.count_key
    count = f"`{key}`" if key else f"the number of {noun}s"
    if ended_by_older_test(report.run.folder, batch.jobs):
        return (
            "An earlier release ended this study, and today's stricter test has not settled it. Nothing more "
            f"was bought. To go on, raise `cap` or {count}."
        )
    if all(len(each.data.rows) - each.data.count("pending") >= asked[each.group.id] for each in unsettled):
        limit, cure = f"number of {noun}s", count
    else:
        limit, cure = f"cap of {dollars(batch.cap)}", "`cap`"
    if advice := _truncation_advice(batch, report):
        return f"The study reached its {limit}. {advice}"
    return (
        f"The study reached its {limit} before it was settled. Raise {cure} to go on: the test allows for it."
    )


def _truncation_advice(batch: Batch, report: Report) -> str | None:
    """What to do in place of paying more, if every paid group has had all its calls truncated."""
    ids = {job.id for job in batch.jobs}
    paid = [each for each in report.groups if each.group.id in ids and each.calls.calls]
    if sum(each.calls.calls for each in paid) < _FEWEST_TRUNCATED or not all(
        each.always_truncated for each in paid
    ):
        return None
    return f"More money is unlikely to help. {paid[0].always_truncated}"


def _explain_cap(batch: Batch, report: Report) -> CapReached:
    if advice := _truncation_advice(batch, report):
        return CapReached(
            f"Stopped by the cap: {dollars(report.spend_usd)} of {dollars(batch.cap)} is spent. {advice}"
        )
    return cap_reached(batch.jobs, report.run.folder)


def cap_reached(jobs: Sequence[Job], folder: RunFolder) -> CapReached:
    history, cap = History(folder), jobs[0].policy.cap
    left = forecast(jobs, history, enough=_LOOKED_AT)
    spent, expected = history.committed_usd, sum(each.expected_usd for each in left)
    largest = max(each.largest_usd for each in left)
    enough = min(expected * 1.25 + largest, sum(each.worst_usd for each in left))
    samples = counted(sum(each.samples_left for each in left), jobs[0].task.info.noun)
    error = CapReached(
        f"Stopped by the cap: {dollars(spent)} of {dollars(cap)} is spent, and the next call must "
        f"reserve up to {dollars(largest)}. Left to do: {samples}, about {dollars(expected)}."
    )
    error.enough_cap = math.floor((spent + enough) * 100 + 1) / 100
    return error
