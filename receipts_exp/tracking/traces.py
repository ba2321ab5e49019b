"""A trace for each sample, with a span for each call. No prompt is in them.

MLflow's dashboard adds up traces. So one more trace holds the cost and tokens of all the calls that no
sample's trace shows, and a call that groups share counts only in the group that made it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mlflow.entities import Run as MlflowRun
from mlflow.entities import TraceInfo
from mlflow.tracking import MlflowClient

from receipts_exp.analysis.samples import call_record
from receipts_exp.analysis.summary import Summary
from receipts_exp.fingerprint import fingerprint
from receipts_exp.page import LEFT_OUT
from receipts_exp.reports.formats import amount, counted, dollars
from receipts_exp.reports.samples import sample_title
from receipts_exp.store.records import Call, Row
from receipts_exp.store.run import Run
from receipts_exp.tracking.spans import Span, Trace, write_traces

_SAMPLE, _REST, _STATE = "receipts.sample", "receipts.untraced_calls", "receipts.state"
_AT_ONCE = 20
"""Traces in one request."""


class Tracer:
    def __init__(
        self, client: MlflowClient, mirror: MlflowRun, run: Run, summary: Summary, beat: Callable[[], None]
    ) -> None:
        self._client, self._mirror, self._run, self._summary, self._beat = client, mirror, run, summary, beat

    def update(self, limit: int, running: bool = False) -> None:
        """Trace this many samples, failures first. A trace that is out of date is replaced."""
        existing = {trace.trace_id: trace.tags for trace in _existing(self._client, self._mirror, self._beat)}
        rows = self._chosen(limit, {tags[_SAMPLE] for tags in existing.values() if _SAMPLE in tags}, running)
        wanted = {trace.seal[1]: trace for trace in (*map(self._of_sample, rows), *self._of_the_rest(rows))}
        current = {tags[_STATE]: id for id, tags in existing.items() if tags.get(_STATE) in wanted}
        _delete(self._client, self._mirror, sorted(existing.keys() - current.values()), self._beat)
        missing = [trace for state, trace in wanted.items() if state not in current]
        for start in range(0, len(missing), _AT_ONCE):
            batch = missing[start : start + _AT_ONCE]
            write_traces(self._client.tracking_uri, self._mirror, batch, self._beat)

    def _chosen(self, limit: int, traced: set[str], running: bool) -> list[Row]:
        """While a group runs, a sample is traced only once no later failure could take its place."""
        data = self._summary.data
        if data.group.dropped:
            return []
        rows = [row for row in data.rows if row.result.status != "pending"]
        ranks = {row.sample: (row.result.status == "completed", not self._had_trouble(row)) for row in rows}
        rows.sort(key=lambda row: (ranks[row.sample], row.sample not in traced))
        to_come = data.count("pending") if running else 0
        return [
            row
            for place, row in enumerate(rows)
            if row.sample in traced or place + (to_come if any(ranks[row.sample]) else 0) < limit
        ]

    def _had_trouble(self, row: Row) -> bool:
        return any(call.outcome != "ok" for call in self._summary.data.calls_of(row))

    def _of_sample(self, row: Row) -> Trace:
        summary, result, calls = self._summary, row.result, self._summary.data.calls_of(row)
        start = calls[0].reserve.at if calls else self._mirror.info.start_time / 1000
        root = Span(
            name=sample_title(summary, row)[:200],
            kind="CHAIN",
            start=start,
            end=max((call.ended_at for call in calls), default=start),
            ok=result.status in ("completed", "skipped"),
            inputs={"group": summary.short, "sample": row.sample, **result.facets},
            outputs={
                "status": result.status,
                "error": result.reason if result.message in (None, LEFT_OUT) else result.message,
                **result.metrics,
                "detail": result.detail,
            },
        )
        main = (x for x in summary.task.metrics if x.main and result.metrics.get(x.name) is not None)
        scores = ", ".join(f"{each.title} {amount(result.metrics[each.name], each)}" for each in main)
        said = scores if result.status == "completed" else f"{result.status}: {result.reason}"
        trace = _trace(root, list(map(self._of_call, calls)), {_SAMPLE: row.sample})
        return replace(trace, row=(f"{root.name} ({summary.short})", said))

    def _of_call(self, call: Call) -> Span:
        reserve, record = call.reserve, call_record(self._run, call, self._summary.group.label)
        is_own = reserve.group == self._summary.group.id
        if not is_own:  # its cost is in the trace of the group that paid
            record |= {"cost_usd": 0.0, "cost_kind": "reused", "first_paid_usd": call.usd}
        span = Span(
            name=f"{reserve.stage} call {reserve.attempt}{', reused' * (not is_own)}",
            kind="LLM",
            start=reserve.at,
            end=call.ended_at,
            ok=record["outcome"] == "ok",
            inputs={"model": reserve.model, "key": reserve.key, "request_hash": reserve.request},
            outputs={
                key: record[key] for key in ("outcome", "finish_reason", "error", "cost_usd", "cost_kind")
            },
            attributes=record,
        )
        return _counting(span, [call]) if is_own else span

    def _of_the_rest(self, traced: Sequence[Row]) -> Iterator[Trace]:
        group, shown = self._summary.group, {row.sample for row in traced}
        by_model = defaultdict(list)
        for call in self._summary.data.calls:
            if call.reserve.group == group.id and call.reserve.sample not in shown:
                by_model[call.reserve.model].append(call)
        if not (calls := [call for each in by_model.values() for call in each]):
            return
        at, why = (
            max(call.ended_at for call in calls),
            "of a dropped group" if group.dropped else "with no trace",
        )
        root = Span(
            name=f"{counted(len(calls), 'call')} {why}",
            kind="CHAIN",
            start=at,
            end=at,
            inputs={"group": self._summary.short},
            outputs={f"calls {why}": len(calls), "cost_usd": math.fsum(call.usd for call in calls)},
        )
        spans = [
            _counting(replace(root, name=model, kind="LLM", outputs={"calls": len(each)}), each)
            for model, each in by_model.items()
        ]
        row = f"{root.name} ({self._summary.short})", f"They cost {dollars(root.outputs['cost_usd'])}."
        yield replace(_trace(root, spans, {_REST: str(len(calls))}), row=row)


def _counting(span: Span, calls: Sequence[Call]) -> Span:
    """The span with the cost and tokens of these calls, which are to one model."""
    settled = [call.settle for call in calls if call.settle]
    sent = sum(settle.prompt_tokens or 0 for settle in settled)
    received = sum(settle.completion_tokens or 0 for settle in settled)
    tokens = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    usd = math.fsum(call.usd for call in calls)
    return replace(span, model=calls[0].reserve.model, usd=usd, tokens=tokens if sent + received else {})


def _trace(root: Span, children: Sequence[Span], tags: dict[str, str]) -> Trace:
    return Trace(root, children, tags, (_STATE, fingerprint({"spans": list(map(vars, (root, *children)))})))


def delete_traces(client: MlflowClient, run: MlflowRun, beat: Callable[[], None]) -> None:
    _delete(client, run, [trace.trace_id for trace in _existing(client, run, beat)], beat)


def _delete(client: MlflowClient, run: MlflowRun, ids: Sequence[str], beat: Callable[[], None]) -> None:
    for start in range(0, len(ids), _AT_ONCE):
        client.delete_traces(run.info.experiment_id, trace_ids=list(ids[start : start + _AT_ONCE]))
        beat()


def _existing(client: MlflowClient, run: MlflowRun, beat: Callable[[], None]) -> Iterator[TraceInfo]:
    token = None
    while True:
        found = client.search_traces(
            locations=[run.info.experiment_id],
            run_id=run.info.run_id,
            include_spans=False,
            max_results=500,
            page_token=token,
        )
        beat()
        yield from (trace.info for trace in found if trace.info.tags.keys() & {_SAMPLE, _REST})
        if not (token := found.token):
            return
