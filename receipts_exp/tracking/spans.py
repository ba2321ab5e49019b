"""Write finished traces straight to MLflow's store.

MLflow's `start_trace` and `end_trace` go through OpenTelemetry's exporters. Those swallow a server's errors,
and send the text to any collector that the environment names.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mlflow.entities import Run as MlflowRun
from mlflow.entities import Span as MlflowSpan
from mlflow.entities import TraceData, TraceInfo, TraceLocation, TraceState
from mlflow.exceptions import RestException
from mlflow.tracing.client import TracingClient

from receipts_exp.safe_text import printable_line

_PREVIEW = 1000
"""Characters of a trace's input and output that its row in the list shows."""


@dataclass(frozen=True, kw_only=True)
class Span:
    name: str
    kind: str
    start: float
    end: float
    ok: bool = True
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    model: str | None = None
    usd: float = 0.0
    tokens: Mapping[str, int] = field(default_factory=dict)
    """With `usd`, what the span adds to the dashboard's totals."""


@dataclass(frozen=True)
class Trace:
    root: Span
    children: Sequence[Span]
    tags: Mapping[str, str]
    seal: tuple[str, str]
    """A tag that is set last, so that only a whole trace has it."""
    row: tuple[str, str] = ("", "")
    """What the list of traces shows as its request and its response."""


def write_traces(uri: str, run: MlflowRun, traces: Sequence[Trace], beat: Callable[[], None]) -> None:
    client, experiment = TracingClient(uri), run.info.experiment_id
    stored = []
    for trace in traces:
        info = client.start_trace(_info(trace, run))
        root = _span(trace.root, info.trace_id, None)
        stored.append((info, [root, *(_span(each, info.trace_id, root.span_id) for each in trace.children)]))
        beat()
    try:
        client.log_spans(experiment, [span for _, spans in stored for span in spans])
    except (NotImplementedError, RestException) as error:
        if isinstance(error, RestException) and "not supported" not in error.message:
            raise
        for info, spans in stored:  # a server with no SQL database keeps spans as files
            client._upload_trace_data(info, TraceData(spans))
            beat()
    for trace, (info, _) in zip(traces, stored, strict=True):
        client.store.set_trace_tag(info.trace_id, *trace.seal)
        beat()


def _info(trace: Trace, run: MlflowRun) -> TraceInfo:
    root, tokens = trace.root, Counter[str]()
    for span in trace.children:
        tokens.update(span.tokens)
    metadata = {"mlflow.sourceRun": run.info.run_id, "mlflow.trace_schema.version": "3"}
    if tokens:
        metadata["mlflow.trace.tokenUsage"] = json.dumps(tokens)
    if trace.children:
        metadata["mlflow.trace.cost"] = json.dumps({"total_cost": sum(span.usd for span in trace.children)})
    return TraceInfo(
        trace_id=f"tr-{os.urandom(16).hex()}",
        trace_location=TraceLocation.from_experiment_id(run.info.experiment_id),
        request_time=int(root.start * 1000),
        execution_duration=int((root.end - root.start) * 1000),
        state=TraceState.OK if root.ok else TraceState.ERROR,
        request_preview=printable_line(trace.row[0])[:_PREVIEW],
        response_preview=printable_line(trace.row[1])[:_PREVIEW],
        trace_metadata=metadata,
        tags={"mlflow.traceName": root.name, **trace.tags},
    )


def _span(span: Span, trace_id: str, parent_id: str | None) -> MlflowSpan:
    attributes = {
        **span.attributes,
        "mlflow.traceRequestId": trace_id,
        "mlflow.spanType": span.kind,
        "mlflow.spanInputs": span.inputs,
        "mlflow.spanOutputs": span.outputs,
        "mlflow.llm.model": span.model,
        "mlflow.llm.cost": {"total_cost": span.usd} if span.model else None,
        "mlflow.chat.tokenUsage": span.tokens or None,
    }
    return MlflowSpan.from_dict(
        {
            "trace_id": trace_id,
            "span_id": os.urandom(8).hex(),
            "parent_span_id": parent_id,
            "name": span.name,
            "start_time_unix_nano": int(span.start * 1e9),
            "end_time_unix_nano": int(span.end * 1e9),
            "status": {"code": "STATUS_CODE_OK" if span.ok else "STATUS_CODE_ERROR"},
            "attributes": {name: _json(value) for name, value in attributes.items() if value is not None},
        }
    )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
