"""One MLflow experiment for each run name, and one MLflow run for each group."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as MlflowRun
from mlflow.tracking import MlflowClient

from receipts_exp.analysis.formats import setting
from receipts_exp.analysis.records import CALL_COLUMNS, call_record, sample_records
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.fingerprint import fingerprint
from receipts_exp.tracking.server import check_writable, database_file
from receipts_exp.tracking.traces import Tracer

_GROUP, _FOLDER, _STATE, _TRACED = (f"receipts.{name}" for name in ("group", "folder", "state", "traced"))
_TABLES = ("samples.json", "calls.json")
_LOCK_WAIT = 7


class Mirror:
    """Writes only what has changed, so running it again duplicates nothing. `beat` hears of each step."""

    def __init__(self, uri: str, beat: Callable[[], None]) -> None:
        self._uri, self._beat, self._database = uri, beat, database_file(uri)

    def update(self, report: Report, traces: int | None, page: str | None) -> None:
        with self._alone(report):
            mlflow.set_tracking_uri(self._uri)  # traces ignore the client's own address
            self._client = MlflowClient(self._uri)
            experiment = self._experiment(report.run.name)
            known = {run.data.tags.get(_GROUP): run for run in self._runs(experiment, report.run.folder.uid)}
            for summary in report.groups:
                tags = {_GROUP: summary.group.id, _FOLDER: report.run.folder.uid}
                run = known.get(summary.group.id) or self._client.create_run(
                    experiment, tags=tags, run_name=summary.group.label
                )
                self._update_group(report, summary, run, traces)
                if page is not None:
                    self._client.log_text(run.info.run_id, page, "report.html")
                self._beat()

    @contextlib.contextmanager
    def _alone(self, report: Report) -> Iterator[None]:
        """Two processes would both create the database, or the same MLflow run."""
        if self._database is not None:
            self._database.parent.mkdir(parents=True, exist_ok=True)
        beside = self._database or report.run.folder.path / "locks" / "mlflow"
        with FileLock(f"{beside}.lock", timeout=_LOCK_WAIT):
            self._beat()
            if self._database is not None:
                check_writable(self._database)
            yield

    def _experiment(self, name: str) -> str:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            artifacts = (self._database.parent / "mlflow-artifacts").as_uri() if self._database else None
            return self._client.create_experiment(
                name, artifacts, {"mlflow.experimentKind": "custom_model_development"}
            )
        if found.lifecycle_stage == "deleted":
            self._client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _runs(self, experiment: str, uid: str) -> Iterator[MlflowRun]:
        token = None
        while True:
            found = self._client.search_runs([experiment], f"tags.`{_FOLDER}` = '{uid}'", page_token=token)
            self._beat()
            yield from found
            if not (token := found.token):
                return

    def _update_group(self, report: Report, summary: Summary, run: MlflowRun, traces: int | None) -> None:
        client, run_id, group = self._client, run.info.run_id, summary.group
        figures, samples = summary.as_json(), list(sample_records(summary.data))
        state = fingerprint({"figures": figures, "samples": samples})
        changed = run.data.tags.get(_STATE) != state
        if changed or not client.list_artifacts(run_id):
            self._log_figures(summary, run, figures)
            calls = [call_record(report.run, call, group.label) for call in summary.data.calls]
            self._log_table(
                run_id, _TABLES[0], list(dict.fromkeys(key for row in samples for key in row)), samples
            )
            self._log_table(run_id, _TABLES[1], CALL_COLUMNS, calls)
            client.log_dict(run_id, report.run.folder.config(group), "experiment_config.yaml")
            client.set_terminated(run_id, "FINISHED" if figures["finished"] else "KILLED")
        wanted = len(samples) if traces is None else min(traces, len(samples))
        traced = int(run.data.tags.get(_TRACED, 0))
        if changed or wanted > traced:
            Tracer(client, run, report.run, summary, self._beat).update(wanted)
            # Last, so that a mirror that was cut short is taken up again.
            done = [RunTag(_STATE, state), RunTag(_TRACED, str(wanted))]
            client.log_batch(run_id, tags=done)

    def _log_figures(self, summary: Summary, run: MlflowRun, figures: Mapping[str, Any]) -> None:
        group, now = summary.group, int(time.time() * 1000)
        metrics = {_key(name): value for name, value in _numbers(figures)}
        # A param cannot change, so what a resume may change is a tag.
        params = {_key(key): setting(value)[:500] for key, value in {**group.keys, **group.traits}.items()}
        tags = {
            "receipts.marks": summary.marks.strip(" ()"),
            "receipts.retry_times": setting(group.retry_times),
            "mlflow.note.content": " ".join(group.task.caveats),
            "mlflow.loggedArtifacts": json.dumps([{"path": path, "type": "table"} for path in _TABLES]),
        }
        self._client.log_batch(
            run.info.run_id,
            [
                Metric(name, value, now, 0)
                for name, value in metrics.items()
                if run.data.metrics.get(name) != value
            ],
            [Param(key, value) for key, value in params.items() if key not in run.data.params],
            [RunTag(key, value) for key, value in tags.items()],
        )
        self._beat()

    def _log_table(
        self, run_id: str, name: str, columns: Sequence[str], rows: Sequence[Mapping[str, Any]]
    ) -> None:
        """Replaces the table, where MLflow's `log_table` would append to it."""
        data = [
            [setting(v) if isinstance(v := row.get(column), dict) else v for column in columns]
            for row in rows
        ]
        self._client.log_text(run_id, json.dumps({"columns": list(columns), "data": data}), name)
        self._beat()


def _numbers(figures: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """The JSON report's numbers for a group, under flat names."""
    flat = {**figures, **figures["metrics"]}
    flat |= {f"{kind}_tokens": count for kind, count in figures["tokens"].items()}
    flat["failed_calls"] = sum(figures["failed_calls"].values())
    for section in ("completed_only", "failed_calls", "cost_by_stage_usd"):
        flat |= {f"{section}.{name}": value for name, value in figures[section].items()}
    for name, value in flat.items():
        if isinstance(value, int | float) and not isinstance(value, bool):
            yield name, float(value)


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)
