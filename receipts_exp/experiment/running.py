"""The life cycle of a command that pays: check what is stored, solve, and write what follows."""

import contextlib
import datetime as dt
import json
import math
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from receipts_exp.analysis.ladders import climbs
from receipts_exp.analysis.report import Report, build_report
from receipts_exp.analysis.summary import view_of
from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import decoded, key_of
from receipts_exp.config.stored import to_store
from receipts_exp.conversation.redaction import redact
from receipts_exp.errors import (
    CapReached,
    InputError,
    Interrupted,
    MonthlyCapReached,
    ReceiptsError,
    StorageError,
)
from receipts_exp.events import (
    emit,
    tell,
    warn,
)
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.hosts import where_text_goes
from receipts_exp.experiment.planning import Power, check_stored_calls, enough_cap, month_of
from receipts_exp.experiment.rescoring import score_other_rows, with_counts
from receipts_exp.experiment.resuming import arguments_after_a_stop, config_flags
from receipts_exp.experiment.run_events import RunEnded, RunStarted
from receipts_exp.experiment.settings import stored_config
from receipts_exp.experiment.solving import Attend, Interrupt, launch, solve
from receipts_exp.experiment.study import (
    carry_over,
    close_sitting,
    ended_by_older_test,
    note_scoring,
    record_study,
    stopped_groups,
)
from receipts_exp.page import Text
from receipts_exp.reports.answers import answers
from receipts_exp.reports.commands import command_line, name_to_type
from receipts_exp.reports.formats import counted, dollars
from receipts_exp.reports.pages import report_page, rollup_pages
from receipts_exp.reports.render import to_markdown
from receipts_exp.reports.warnings import always_truncated
from receipts_exp.runner.forecast import forecast
from receipts_exp.runner.job import Job
from receipts_exp.runner.ledger import History, Ledger
from receipts_exp.secrets import MASK, scrub
from receipts_exp.store.files import replace_file
from receipts_exp.store.folder import (
    OwnCommand,
    RunFolder,
    Sitting,
    end_sitting,
    write_own_command,
    write_sitting,
)
from receipts_exp.store.month import note_payer
from receipts_exp.store.run import Run, read_run
from receipts_exp.version import __version__

_FEWEST_TRUNCATED = 3
"""Fewer truncated calls than this may be bad luck."""
_LOOKED_AT = 50
"""Unfinished samples of a group from which a stop forecasts the rest."""
_OF_THIS_MACHINE = {"name", "runs_dir", "output_dir", "data_dir", "tracking", "hydra", "show_samples", "cap"}
"""Top-level keys that a reader would set in their own way. The cap is recorded apart."""
_PRIVATE = ("path", "_dir", "_file", "headers", "names", "skip")
LARGE_SHARE = 0.2
"""Of the spend. From here on, estimates are worth reconciling."""
STATES = {0: "finished", 2: "error", 3: "stopped by the cap", 4: "endpoint error", 130: "interrupted"}


@dataclass(frozen=True)
class Outcome:
    report: Report
    error: ReceiptsError | None
    """What cut the run short. The caller raises it, with its own words on how to resume."""


def pay(
    folder: RunFolder,
    jobs: Sequence[Job],
    sitting: Sitting,
    attend: Attend,
    work: Callable[[Interrupt], ReceiptsError | None],
    on_end: Callable[[ReceiptsError | None], None] = lambda error: None,
) -> Outcome:
    """Every command that pays passes through here.

    `work` solves the jobs, and gives what cut them short. `on_end` hears that before the reports are written.
    """
    with folder.locks.working_on(job.id for job in jobs), _marked_as_running(folder):
        write_sitting(folder, sitting)
        if any(job.stages for job in jobs):
            note_payer(jobs[0].policy.runs_dir, folder)
        with (ledger := Ledger(folder)).locked():
            for each in check_stored_calls(jobs, ledger.calls.values()):
                ledger.correct("repriced", each.changes)
        emit(RunStarted(folder))
        with attend(interrupt := Interrupt()):
            error = work(interrupt)
        if isinstance(error, StorageError):
            raise error
        if type(error) is CapReached:
            error = _explain_cap(jobs, folder)
        on_end(error)
        report = conclude(folder, error.exit_code if error else 0)
    emit(RunEnded(report))
    if isinstance(error, Interrupted):
        return Outcome(report, Interrupted(f"{error} {dollars(report.spend_usd)} is spent, and kept."))
    if isinstance(error, MonthlyCapReached):
        error = MonthlyCapReached(
            f"Stopped by monthly_cap: {error}. {month_of(jobs[0].policy, folder).in_words()} "
            "Raise monthly_cap, or go on next month."
        )
    elif isinstance(error, CapReached) and (advice := _truncation_advice(jobs, report)):
        error = CapReached(f"Stopped by the cap: {dollars(report.spend_usd)} is spent. {advice}")
    if error is not None:
        error.args = (f"{error}{_reconcile_advice(report.run)}",)
    return Outcome(report, error)


def run_batch(batch: Batch, attend: Attend) -> Outcome:
    _warn_if_too_small(batch)
    folder, study = _register(batch), batch.experiments[0].study
    stored_rows = {(row.group, row.sample) for row in folder.results.read() if row.result.status != "pending"}

    def work(interrupt: Interrupt) -> ReceiptsError | None:
        _announce_costly(batch, folder)
        if batch.has_launcher:
            error = launch(batch, folder, interrupt, attend)
        else:
            error = solve(batch.jobs, folder, interrupt, stop_early=study.stop_early)
        # For a study that stops early, the cap is one more upper limit, and reaching it is no error.
        is_at_limit = study.stop_early and type(error) is CapReached
        if not isinstance(error, StorageError):
            close_sitting(batch.groups, folder, study, is_whole=not error, has_ended=not error or is_at_limit)
            score_other_rows(batch, folder, stored_rows)
        if not (error or study.stop_early):
            note_scoring(batch.jobs, folder)
        return None if is_at_limit else error or _nothing_measured(batch, folder)

    def note_how_to_go_on(error: ReceiptsError | None) -> None:
        if type(error) is InputError:  # the settings must change, in a way that only the user can choose
            return
        more = error.settings_to_go_on if error else _to_settle_more_lengths(batch, folder)
        if more is not None:
            to_go_on = tuple(arguments_after_a_stop(batch, folder, more))
            write_own_command(folder, replace(command, to_go_on=to_go_on))

    write_own_command(folder, command := OwnCommand(tuple(_own_arguments(batch))))
    tell(
        f"Running {counted(len(batch.jobs), 'group')} in {folder.path}, under a cap of {dollars(batch.cap)}."
    )
    tell(where_text_goes(batch.jobs, batch.output.tracking.address))
    arguments = ["-m"] * batch.multirun + list(published_arguments(batch.composer, batch.words))
    sitting = replace(
        sitting_of(folder, batch.jobs, arguments),
        has_launcher=batch.has_launcher,
        command=batch.command,
    )
    outcome = pay(folder, batch.jobs, sitting, attend, work, note_how_to_go_on)
    if study.stop_early and not outcome.error:
        tell(_how_it_ended(batch, outcome.report))
    return outcome


def _nothing_measured(batch: Batch, folder: RunFolder) -> ReceiptsError | None:
    """An error if every sample was skipped."""
    ids = {job.id for job in batch.jobs if job.stages and not job.task.spec.rung}
    rows = [row for row in folder.results.read() if row.group in ids]
    noun = batch.jobs[0].task.info.noun
    if rows and all(row.result.status == "skipped" for row in rows):
        return InputError(
            f"Every {noun} was skipped, so nothing was measured. {rows[0].result.message} Raise "
            "model.context if the model has a larger window, or choose settings that show it less."
        )
    return None


def _to_settle_more_lengths(batch: Batch, folder: RunFolder) -> list[str] | None:
    """For a ladder with unsettled lengths: twice the limit that ended it."""
    if not batch.groups[0].rung:
        return None
    asked = {job.id: len(job.task.spec.samples) for job in batch.jobs}
    unsettled = [climb for climb in climbs(read_run(folder).groups, asked) if climb.ladder.unsettled]
    if not unsettled:
        return None
    history = History(folder)
    largest = max(left.largest_usd for left in forecast(batch.jobs, history, enough=1))
    settings = [f"cap={math.ceil(max(batch.cap, 2 * (history.committed_usd + largest)))}"]
    count_key = view_of(batch.groups[0].task).count_key
    if count_key and not all(
        climb.ladder.wanted() and batch.experiments[0].study.stop_early for climb in unsettled
    ):
        settings.append(f"{count_key}={2 * max(asked.values())}")
    return settings


def _own_arguments(batch: Batch) -> Iterator[str]:
    """The command's words with their paths, but with no secret, email address or phone number."""
    yield from ["-m"] if batch.multirun else []
    yield from config_flags(batch.composer)
    keys = batch.composer.keys
    for word in map(decoded, batch.words):
        key = key_of(word)
        if key in ("name", "output_dir", "cap"):  # these may have changed since
            continue
        if not (keys.is_path(key) or key in keys.personal):
            yield publishable(word, keys.personal)
        else:
            yield word if redact(scrub(word)) == word else f"{key}={MASK}"


def _register(batch: Batch) -> RunFolder:
    output = batch.output
    folder = batch.folder or RunFolder.create(output.output_dir, decoded(output.name))
    if output.output_dir.name == output.name:  # a folder that was copied to a new name takes that name
        folder.rename(decoded(output.name))
    configs = (stored_config(to_store(each.composed), each.composed.choices) for each in batch.experiments)
    record_study(batch.experiments[0].study, folder, batch.groups)
    groups = with_counts(carry_over(batch.groups, folder, batch.jobs), batch.experiments, folder)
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
    ids = {job.id for job in batch.jobs if job.stages and not (job.task.spec.clusters or job.task.spec.rung)}
    if ids - stored and len(stored | {job.id for job in batch.jobs}) > 1:
        history = History(batch.folder)
        left = max(batch.cap - history.committed_usd, 0)
        if text := Power(batch, forecast(batch.jobs, history, enough=2 * _LOOKED_AT), left).warning():
            warn(text)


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
    if found := climbs(report.run.groups, asked):
        if any(each.ladder.wanted() for each in found):
            return (
                f"The ladder reached its cap of {dollars(batch.cap)}. Raise `cap` to go on: its claims allow "
                "for it."
            )
        if any(each.ladder.unsettled for each in found):
            return "The ladder has no more samples to try. Raise their number, or add lengths, to go on."
        return "The ladder has ended. The same command pays for nothing more."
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
    if advice := _truncation_advice(batch.jobs, report):
        return f"The study reached its {limit}. {advice}"
    return (
        f"The study reached its {limit} before it was settled. Raise {cure} to go on: the test allows for it."
    )


def _truncation_advice(jobs: Sequence[Job], report: Report) -> str | None:
    """What to do in place of paying more, if every paid group has had all its calls truncated."""
    ids = {job.id for job in jobs}
    paid = [each for each in report.groups if each.group.id in ids and each.calls.calls]
    if sum(each.calls.calls for each in paid) < _FEWEST_TRUNCATED or not all(
        each.always_truncated for each in paid
    ):
        return None
    return f"More money is unlikely to help. {next(always_truncated(paid[0]))}"


def _explain_cap(jobs: Sequence[Job], folder: RunFolder) -> CapReached:
    history, cap = History(folder), jobs[0].policy.cap
    left = forecast(jobs, history, enough=_LOOKED_AT)
    spent, expected = history.committed_usd, sum(each.expected_usd for each in left)
    largest = max(each.largest_usd for each in left)
    samples = counted(sum(each.samples_left for each in left), jobs[0].task.info.noun)
    error = CapReached(
        f"Stopped by the cap: {dollars(spent)} of {dollars(cap)} is spent, and the next call must "
        f"reserve up to {dollars(largest)}. Left to do: {samples}, about {dollars(expected)}."
    )
    error.enough_cap = enough_cap(spent, left)
    return error


def sitting_of(folder: RunFolder, jobs: Sequence[Job], arguments: Iterable[str]) -> Sitting:
    return Sitting(
        process=folder.locks.process,
        started=time.time(),
        cap=jobs[0].policy.cap,
        arguments=tuple(arguments),
        samples={job.id: len(job.task.spec.samples) for job in jobs},
        version=__version__,
        stamp=folder.stamp,
    )


def published_arguments(composer: Composer, words: Sequence[str]) -> Iterator[str]:
    for flag, folder in (("--config-dir", composer.config_dir), ("--config-path", composer.config_path)):
        yield from (flag, MASK) if folder else ()
    yield from ("--config-name", composer.name) if composer.name != "config" else ()
    for word in words:
        is_local = key_of(word).replace("/", ".").partition(".")[0] in _OF_THIS_MACHINE
        if not is_local or key_of(word).startswith("hydra.sweeper"):
            yield publishable(word, composer.keys.personal, composer.keys.paths)


def publishable(word: str, personal: Collection[str], paths: Collection[str] = ()) -> str:
    """A KEY=VALUE word with no path, header, credential, email address or phone number in it."""
    key, equals, value = decoded(word).partition("=")
    is_mapping = value.lstrip().startswith("{")  # which may hold any of these under a key of its own
    inner = re.findall(r"(\w+)\s*:", value) if is_mapping else ()
    if equals and (is_private(key_of(key), paths) or any(is_private(each) for each in inner)):
        return f"{re.sub(r'(?<=[.]names)[.].*', '', key)}={MASK}"
    value = scrub(value)
    is_number = key_of(key) not in personal and not value.strip("0123456789.,-e")  # a seed is no phone number
    return key + equals + (value if is_number or key.endswith(("url", "uri")) else redact(value))


def is_private(key: str, paths: Collection[str] = ()) -> bool:
    """Whether the key's value is kept out of every export."""
    return key in paths or any(part.endswith(_PRIVATE) for part in key.split("."))


def _reconcile_advice(run: Run) -> str:
    """A line to add to a stop's message. It is empty unless estimates are a large part of the spend."""
    (estimates, usd), spend = run.spent(lambda call: call.is_estimate), run.spend_usd
    if not usd or usd < spend * LARGE_SHARE:
        return ""
    return (
        f"\n{dollars(usd)} of the {dollars(spend)} spent is the worst case of "
        f"{counted(estimates, 'call')} without usage. If the provider billed less, free the rest: "
        f"{command_line(['reconcile', name_to_type(run.folder), '--billed', 'DOLLARS'])}"
    )


def write_status(folder: RunFolder, status: str, **fields: object) -> None:
    now = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
    record = {
        "name": folder.name,
        "format_version": folder.format_version,
        "status": status,
        "updated": now,
        **fields,
    }
    folder.locks.check_in_place()
    replace_file(folder.path / "run_status.json", json.dumps(record, indent=2) + "\n")
    if status != "running":
        end_sitting(folder, status)


def conclude(folder: RunFolder, exit_code: int) -> Report:
    """Tidy the results, and write the status and the reports anew."""
    with folder.locks.folder():
        folder.results.tidy(folder.groups())
    report = build_report(read_run(folder))
    groups = [
        {"id": each.group.id, "label": each.group.label, **each.data.counts()} for each in report.groups
    ]
    figures = {"spend_usd": report.spend_usd, "answer": " ".join(answers(report)), "groups": groups}
    write_status(folder, STATES[exit_code], exit_code=exit_code, **figures)
    write_reports(report)
    return report


def write_reports(report: Report) -> None:
    folder = report.run.folder
    more = Text(
        "For a page with charts and every sample, run in this folder: receipts report . "
        "--format html > report.html"
    )
    replace_file(
        folder.path / "report.md", to_markdown([*report_page(report, "tables", is_for_owner=True), more])
    )
    rollups = rollup_pages(report)
    for task, page in rollups.items():
        replace_file(folder.path / "_rollup" / task / "report.md", to_markdown(page))
    for task in {data.group.task.name for data in report.run.dropped} - rollups.keys():
        (folder.path / "_rollup" / task / "report.md").unlink(missing_ok=True)
