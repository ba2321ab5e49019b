"""One MLflow experiment for each run, and one MLflow run for each group."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as MlflowRun
from mlflow.tracking import MlflowClient

from receipts_exp.analysis.report import Report, build_report
from receipts_exp.analysis.samples import CALL_COLUMNS, call_record, sample_records
from receipts_exp.analysis.summary import Summary
from receipts_exp.fingerprint import fingerprint
from receipts_exp.reports.answers import answers
from receipts_exp.reports.as_json import group_json
from receipts_exp.reports.findings import about_group
from receipts_exp.reports.formats import setting
from receipts_exp.reports.render import escape
from receipts_exp.reports.warnings import about_run
from receipts_exp.store.folder import RunFolder, read_sittings
from receipts_exp.store.run import Run, read_run
from receipts_exp.tracking import figures
from receipts_exp.tracking.figures import zeros
from receipts_exp.tracking.ownership import Owner
from receipts_exp.tracking.server import check_writable, database_file, move_artifacts_with
from receipts_exp.tracking.traces import Tracer
from receipts_exp.version import __version__

_LOCK_WAIT = 60
"""Seconds to wait for another process's update. One that hangs gives up sooner."""
_NO_PAGE = (
    '<!doctype html><meta charset="utf-8"><title>No page yet</title>'
    "<p>This run is under way, or was cut short. <code>receipts sync</code> writes its page as it stands.</p>"
)
_STATE, _TRACED = "receipts.state", "receipts.traced"
# The UI hides tags that begin with `mlflow.`.
_STEP, _METRICS, _PAGE = (f"mlflow.receipts.{name}" for name in ("step", "metrics", "page"))
_TABLES = ("samples.json", "calls.json")
_CONFIG, _REPORT = "experiment_config.yaml", "report.html"


class Mirror:
    """Writes only what has changed, so running it again duplicates nothing. `beat` hears of each step."""

    def __init__(self, uri: str, beat: Callable[[], None]) -> None:
        self._uri, self._beat, self._database = uri, beat, database_file(uri)

    def update(self, report: Report, traces: int | None, page: str | None) -> None:
        with self._alone(report.run.folder):
            self._update(report, report.run.folder.locks.at_work(), traces, page)

    def refresh(
        self, folder: RunFolder, traces: int | None, page: str | Callable[[Report], str] | None
    ) -> str:
        """Mirror the folder as it is now, and give its experiment's id. A page is made only if needed."""
        with self._alone(folder):  # read under the lock, so that an older state never overwrites a newer
            at_work = folder.locks.at_work()
            return self._update(build_report(read_run(folder)), at_work, traces, page)

    @cached_property
    def _client(self) -> MlflowClient:
        client = MlflowClient(self._uri)
        if self._database is not None:
            move_artifacts_with(self._database)
        return client

    @contextlib.contextmanager
    def _alone(self, folder: RunFolder) -> Iterator[None]:
        """Two processes would both create the database, or the same MLflow run."""
        beside: Path = self._database or folder.path / "locks" / "mlflow"
        beside.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{beside}.lock")
        for _ in range(_LOCK_WAIT):
            self._beat()
            with contextlib.suppress(Timeout):
                lock.acquire(timeout=1)
                break
        else:
            raise Timeout(lock.lock_file)
        try:
            if self._database is not None:
                check_writable(self._database)
            yield
        finally:
            lock.release()

    def _update(
        self,
        report: Report,
        at_work: Mapping[str, float],
        traces: int | None,
        page: str | Callable[[Report], str] | None,
    ) -> str:
        run, owner = report.run, Owner(self._client, report.run, self._database, self._beat)
        in_flight = {call.reserve.group for call in run.journal.calls.values() if call.is_in_flight}
        views = {each.task.name: each.view for each in report.groups}
        whole = build_report(_as_mirrored(run), views) if in_flight or run.dropped else report
        unused, mirrors = zeros(whole), []
        for summary in whole.groups:
            id = summary.group.id
            has_work = summary.data.count("pending") > 0 or summary.group.redo_after is not None
            running = id in in_flight or (id in at_work and has_work)
            since = at_work.get(id, time.time())
            mirrors.append(GroupMirror(self._client, owner, whole, summary, unused, self._beat))
            mirrors[-1].update(since, traces, running=running)
        about = __version__, repr(run.folder.study), about_run(report)
        state = fingerprint({"groups": [each.state for each in mirrors], "about": about})
        if callable(page):
            wanted = Page(state, Page.ILLUSTRATED, cache(partial(page, report)))
        else:
            text = page or _NO_PAGE
            wanted = Page(state if page else None, fingerprint({"page": text}), lambda: text)
        for each in mirrors:
            each.update_page(wanted, state)
        return owner.experiment


def _as_mirrored(run: Run) -> Run:
    """With the dropped groups, and without the calls in flight, which have no outcome or cost yet."""
    groups = [
        replace(data, calls=[call for call in data.calls if not call.is_in_flight])
        for data in (*run.groups, *run.dropped)
    ]
    return replace(run, groups=groups, dropped=[])


@dataclass(frozen=True)
class Page:
    ILLUSTRATED: ClassVar[str] = "illustrated"

    state: str | None
    """The state of the folder that it shows; None if it shows no figure."""
    edition: str
    """`ILLUSTRATED`, or a fingerprint of its text."""
    text: Callable[[], str]


class GroupMirror:
    def __init__(
        self,
        client: MlflowClient,
        owner: Owner,
        report: Report,
        summary: Summary,
        zeros: Mapping[str, float],
        beat: Callable[[], None],
    ) -> None:
        self._client, self._owner, self._summary, self._beat = client, owner, summary, beat
        self._folder_run, group = report.run, summary.group
        as_json = group_json(summary)
        self._metrics = {**zeros, **figures.metrics(report, summary, as_json)}
        self._by_length = figures.by_length(report, summary)
        settings = {**group.keys, **group.traits}
        self._params = {figures.key(key): setting(value)[:500] for key, value in settings.items()}
        self._samples = list(sample_records(summary.data))
        self._own_calls = [call for call in summary.data.calls if call.reserve.group == group.id]
        self._answer = " ".join(answers(report))
        self.state = fingerprint(
            {"figures": as_json, "metrics": self._metrics, "samples": self._samples, "hidden": group.dropped}
            | {"curve": self._by_length or None, "answer": self._answer}
        )
        """Changes whenever what MLflow shows of the group must."""

    def update(self, since: float, traces: int | None, *, running: bool) -> None:
        """`since` is when the group began, if it has made no call before."""
        client, group = self._client, self._summary.group
        run = self._run = self._find_or_make(since)
        id, tags = run.info.run_id, run.data.tags
        count = self._summary.data.count
        ended = (
            "KILLED"
            if count("pending")
            else "FAILED"
            if count("failed") and not count("completed")
            else "FINISHED"
        )
        status = "RUNNING" if running else ended
        whose = self._owner.tags(group.id, imported=group.imported)
        wanted = len(self._samples) if traces is None else min(traces, len(self._samples))
        self._files = set() if group.dropped else {each.path for each in client.list_artifacts(id)}
        changed = (
            tags.get(_STATE) != self.state
            or run.info.status != status
            or not whose.items() <= tags.items()
            or not (group.dropped or self._files >= {*_TABLES, _CONFIG})
        )
        retrace = changed or wanted > int(tags.get(_TRACED, 0))
        deleted = run.info.lifecycle_stage == "deleted"
        if deleted and (retrace or not group.dropped):
            client.restore_run(id)
        if changed:
            self._log_figures(whose)
            self._log_files()
            if running:
                client.update_run(id, status)
            else:
                end = max((_ms(call.ended_at) for call in self._own_calls), default=0)
                client.set_terminated(id, status, max(end, run.info.start_time))
        if retrace:
            Tracer(client, run, self._folder_run, self._summary, self._beat).update(wanted, running)
            # Last, so that an update that was cut short is taken up again.
            client.log_batch(id, tags=[RunTag(_STATE, self.state), RunTag(_TRACED, str(wanted))])
        if group.dropped and (retrace or not deleted):
            client.delete_run(id)
        self._beat()

    def update_page(self, page: Page, state: str) -> None:
        """A page stays only while it shows the folder's `state`. One with charts yields to no plainer one."""
        has = self._run.data.tags.get(_PAGE, "") if _REPORT in self._files else ""
        mark = f"{page.state} {page.edition}"
        is_better = has == f"{state} {Page.ILLUSTRATED}" or (page.state is None and has.startswith(state))
        if not (has == mark or is_better or self._summary.group.dropped):
            self._client.log_text(self._run.info.run_id, page.text(), _REPORT)
            self._client.set_tag(self._run.info.run_id, _PAGE, mark)
            self._beat()

    def _find_or_make(self, since: float) -> MlflowRun:
        group, owner = self._summary.group, self._owner
        if run := owner.runs.get(group.id):
            if all(run.data.params.get(key, value) == value for key, value in self._params.items()):
                return run
            owner.retire(run)  # MLflow refuses to change a param, such as the name of a renamed prompt
        # A group that made no call is dated with its run, and not by when it was first mirrored.
        sittings = [x.started for x in read_sittings(self._folder_run.folder) if group.id in x.samples]
        calls = self._own_calls or (() if sittings else self._folder_run.journal.calls.values())
        start = min([call.reserve.at for call in calls] or [*sittings, since])
        tags = owner.tags(group.id, imported=group.imported)
        return self._client.create_run(owner.experiment, _ms(start), tags, self._summary.short)

    def _name_and_note(self) -> dict[str, str]:
        """The tags for these two, unless the user has changed them."""
        summary, info, tags = self._summary, self._run.info, self._run.data.tags
        link = f"#/experiments/{info.experiment_id}/runs/{info.run_id}/artifacts/{_REPORT}"
        note = "\n\n".join(
            (
                f"[Open the report.]({link}) {escape(self._answer)}",  # MLflow folds all but two lines
                escape(about_group(summary, summary.short)),
                "The headline metrics are those whose names begin with a number.",
            )
        )
        found = dict[str, str]()
        for key, text, earlier in (
            ("mlflow.note.content", note, " ".join(summary.task.caveats)),
            ("mlflow.runName", summary.short, summary.group.label),
        ):
            now, ours = tags.get(key, ""), f"mlflow.receipts.{key}"
            if now in ("", text, earlier) or fingerprint({key: now}) == tags.get(ours):
                found |= {key: text, ours: fingerprint({key: text})}
        return found

    def _log_figures(self, whose: Mapping[str, str]) -> None:
        summary, run = self._summary, self._run
        logged, now = run.data.metrics, _ms(time.time())
        # MLflow cannot delete a metric, so one that no longer has a value becomes NaN.
        gone = set(json.loads(run.data.tags.get(_METRICS, "[]"))) - self._metrics.keys()
        values = {**{name: 0.0 if "failed_calls." in name else math.nan for name in gone}, **self._metrics}
        points = [
            Metric(name, value, now, 0)
            for name, value in sorted(values.items())  # Compare plots the first that was logged
            if logged.get(name) != value and name not in figures.CURVES
        ]
        after, start = int(run.data.tags.get(_STEP, -1)), run.info.start_time / 1000
        for point in figures.curve(summary, start, after):
            points += [Metric(name, value, _ms(point.at), point.step) for name, value in point.values.items()]
        step = max(after, len(summary.data.calls))
        at = _ms(max((call.ended_at for call in summary.data.calls), default=start))
        points += [  # of two values at one step, MLflow shows the later
            Metric(name, values[name], at if step > after else max(now, at + 1), step)
            for name in figures.CURVES
            if step > after or logged.get(name) != values[name]
        ]
        points += [Metric(figures.BY_LENGTH, mean, now, length) for length, mean in self._by_length]
        # A param cannot change, so what a resume may change is a tag.
        tags = {
            **whose,
            **self._owner.last_call_tag(),
            "receipts.marks": summary.marks.strip(" ()"),
            "receipts.retry_times": setting(summary.group.retry_times),
            "receipts.label": summary.group.label,
            **self._name_and_note(),
            "mlflow.loggedArtifacts": json.dumps([{"path": path, "type": "table"} for path in _TABLES]),
            _STATE: "",
            _STEP: str(step),
            _METRICS: json.dumps(list(self._metrics)),
        }
        self._client.log_batch(
            run.info.run_id,
            points,
            [Param(key, value) for key, value in self._params.items() if key not in run.data.params],
            [RunTag(key, value) for key, value in tags.items()],
        )
        self._beat()

    def _log_files(self) -> None:
        run, group = self._folder_run, self._summary.group
        columns = list(dict.fromkeys(key for row in self._samples for key in row))
        self._log_table(_TABLES[0], columns, self._samples)
        calls = [call_record(run, call, group.label) for call in self._summary.data.calls]
        self._log_table(_TABLES[1], CALL_COLUMNS, calls)
        self._client.log_dict(self._run.info.run_id, run.folder.config(group), _CONFIG)

    def _log_table(self, name: str, columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
        """Replaces the table, where MLflow's `log_table` would append to it."""
        data = [
            [setting(v) if isinstance(v := row.get(column), dict) else v for column in columns]
            for row in rows
        ]
        table = json.dumps({"columns": list(columns), "data": data})
        self._client.log_text(self._run.info.run_id, table, name)
        self._beat()


def _ms(seconds: float) -> int:
    return int(seconds * 1000)
