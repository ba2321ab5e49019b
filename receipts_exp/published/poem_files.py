"""Poems in the published layout: a trace for each, a row for each, and each group's means."""

import csv
import datetime as dt
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic.alias_generators import to_camel

from receipts_exp.analysis.summary import Summary
from receipts_exp.config.presets import EDITED, is_edited
from receipts_exp.published.card import poem_calls
from receipts_exp.published.traces import (
    SETTINGS,
    SETTINGS_FILE,
    Attempt,
    Error,
    Exported,
    ExportedFolder,
    Trace,
    TraceLine,
    TracePoem,
    Usage,
)
from receipts_exp.safe_text import spreadsheet_safe
from receipts_exp.store.records import Call, Row
from receipts_exp.store.run import Run
from receipts_exp.task import Result

FOUR = ("verification_rate", "timeline_coverage", "sender_balance", "note_callbacks")
SHIPPED = ("gallery", "sample")
_REASONS = {"refusal": "invalid-response", "killed": "network", "in-flight": "network", "oversize": "network"}
"""The published format's nearest word for outcomes that it lacks."""


@dataclass(frozen=True)
class Made:
    """A Poem and the calls that went into it."""

    index: int
    result: Result
    attempts: list[Attempt]
    started: float | None
    seconds: float
    answer: str | None
    """The last raw reply, if it may be shown."""


@dataclass(frozen=True)
class Outgoing:
    condition: str
    facts: Mapping[str, Any]
    exported: Exported
    poems: Sequence[Made]
    held_back: Collection[str] = ()
    """Finished Poems that enter no mean, because of a stop or a cut prompt."""


def layout(groups: Sequence[Outgoing]) -> Iterator[tuple[str, str]]:
    """Each file's path and text, for groups of different conditions."""
    rows = []
    for group in groups:
        for made in group.poems:
            trace = _trace(group, made)
            fields = trace.model_dump(mode="json", by_alias=True, exclude_none=True)
            fields["answer"] = trace.answer
            for line in fields.get("poem", {}).get("lines", ()):
                line.setdefault("note", None)
            yield f"traces/{group.condition}-{made.index:02d}.json", json_text(fields)
            rows.append(json.dumps(_row(trace, made.result)) + "\n")
    yield "poems.jsonl", "".join(rows)
    figures = {group.condition: published_figures(group) for group in groups}
    yield "metrics.json", json_text({"groups": list(figures.values())})
    yield "metrics.csv", published_csv(figures)
    yield (
        SETTINGS_FILE,
        json_text(ExportedFolder(groups={g.condition: g.exported for g in groups}).model_dump()),
    )


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n"


def _trace(group: Outgoing, made: Made) -> Trace:
    result, facts, answer, poem = made.result, group.facts, made.answer, None
    if result.status == "completed":
        poem = TracePoem(verified=result.detail["verified"], lines=list(map(_line, result.detail["lines"])))
        if answer is None and made.attempts:  # an answer that scores the same, made from the figures
            picks = [{"id": x.snippet_id, "note": x.note or "", "callbacks": x.callbacks} for x in poem.lines]
            picks += [
                {"id": unknown, "note": "", "callbacks": []} for unknown in result.detail["unknown_ids"]
            ]
            answer = json.dumps({"lines": picks})
    return Trace(
        condition=group.condition,
        index=made.index,
        occasion=result.facets.get("occasion") or facts["occasions"][made.index % len(facts["occasions"])],
        giver=facts["giver"],
        recipient=facts["recipient"],
        started_at=dt.datetime.fromtimestamp(round(made.started, 3), dt.UTC) if made.started else None,
        messages_read=facts["messages_read"],
        snippets_read=facts["snippets_read"],
        seconds=made.seconds,
        cost_usd=sum(attempt.cost_usd for attempt in made.attempts),
        status="ok" if poem else "failed" if result.status == "failed" else "pending",
        attempts=made.attempts,
        answer=answer,
        poem=poem,
        error=Error(reason=result.reason or "", message=result.message or "")
        if result.status == "failed"
        else None,
    )


def _line(line: Mapping[str, Any]) -> TraceLine:
    date = dt.date.fromisoformat(line["date"])
    label = f"{'c. ' if line['approximate'] else ''}{date.day} {date:%B} {date.year}"
    callbacks = [callback["snippet_id"] for callback in line["callbacks"]]
    return TraceLine.model_validate({**line, "date_label": label, "callbacks": callbacks})


def _row(trace: Trace, result: Result) -> dict[str, Any]:
    lines = trace.poem.lines if trace.poem else []
    used = [attempt.usage for attempt in trace.attempts if attempt.usage]
    kinds = "prompt_tokens", "completion_tokens", "reasoning_tokens"
    return {
        **trace.model_dump(include={"condition", "index", "occasion", "giver", "recipient", "status"}),
        "error": trace.error and trace.error.reason,
        "verified": bool(trace.poem and trace.poem.verified),
        "n_lines": len(lines),
        "messages_read": trace.messages_read,
        "snippets_read": trace.snippets_read,
        "beam_calls": len(trace.attempts),
        "seconds": trace.seconds,
        "cost_usd": trace.cost_usd,
        **{kind: sum(getattr(usage, kind) or 0 for usage in used) for kind in kinds},
        "finish_reason": trace.attempts[-1].finish_reason if trace.attempts else None,
        **{name: result.metrics.get(name) for name in FOUR[1:]},
        "lines": [
            line.model_dump(exclude={"approximate", "date_label", *([] if line.invented else ["invented"])})
            for line in lines
        ],
    }


def published_figures(group: Outgoing) -> dict[str, Any]:
    finished = [made for made in group.poems if made.result.status != "pending"]
    scored = [made.result for made in finished if str(made.index) not in group.held_back]
    completed = [result for result in scored if result.status == "completed"]

    def mean(results: Sequence[Result], name: str) -> float | None:
        return fmean(result.metrics[name] or 0 for result in results) if results else None

    return {
        "condition": group.condition,
        "attempted": len(scored),
        "completed": len(completed),
        "failed": len(scored) - len(completed),
        **{to_camel(name): mean(scored, name) for name in FOUR},
        "completedOnly": {to_camel(name): mean(completed, name) for name in FOUR},
        "meanLines": mean(completed, "lines"),
        "costUsd": sum(attempt.cost_usd for made in group.poems for attempt in made.attempts),
    }


def published_csv(figures: Mapping[str, Mapping[str, Any]]) -> str:
    """From each group's figures, by its name."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            "group",
            "poems",
            "completed",
            *FOUR,
            *(f"completed_only_{n}" for n in FOUR),
            "mean_lines",
            "cost_usd",
        ]
    )
    for label, group in figures.items():
        numbers = [side[to_camel(name)] for side in (group, group["completedOnly"]) for name in FOUR]
        cells = (
            "" if value is None else f"{value:.4f}"
            for value in (*numbers, group["meanLines"], group["costUsd"])
        )
        writer.writerow([spreadsheet_safe(label), group["attempted"], group["completed"], *cells])
    return text.getvalue()


def homes_of(groups: Sequence[Summary]) -> dict[Summary, str]:
    """The layout names files by condition, so groups that share one get a subfolder each."""
    conditions = Counter(each.group.head for each in groups)
    slugs = {each: re.sub(r"[^\w.=-]+", "_", each.group.label)[:80].strip("._") for each in groups}
    taken = Counter(slug.lower() for slug in slugs.values())
    return {
        each: ""
        if conditions[each.group.head] == 1
        else f"{slug}{f'_{each.group.id}' * (taken[slug.lower()] > 1)}/"
        for each, slug in slugs.items()
    }


def outgoing_of(run: Run, summary: Summary, no_text: bool) -> Outgoing:
    group, config = summary.group, run.folder.config(summary.group)
    price = config.get("model", {}).get("price", {})
    known = {
        **{
            prefix + key: value
            for key, value in group.traits.items()
            for prefix in ("", "model.", "condition.")
        },
        **({"model.name": group.traits["model"]} if "model" in group.traits else {}),
        **({f"model.price.{key}": value for key, value in price.items()} if summary.data.calls else {}),
        **({} if group.retry_times is None else {"retry.times": group.retry_times}),
    }
    if known.get("conversation") not in SHIPPED:
        known["conversation"] = "file"
    if "prompt" in known and is_edited(config):
        known["prompt"] += EDITED
    settings = {key: known[key] for key in SETTINGS if key in known}
    exported = Exported(
        label=group.label,
        position=group.position,
        conversation_digest=group.data,
        settings=settings,
        every_kth_day=group.facts["every_kth_day"],
        topped_up=group.topped_up,
        study=run.folder.study,
    )
    poems = [_made(run, summary, row, no_text) for row in summary.data.rows]
    return Outgoing(group.head, group.facts, exported, poems, summary.data.left_out)


def _made(run: Run, summary: Summary, row: Row, no_text: bool) -> Made:
    calls = poem_calls(summary, row)
    result = row.result
    answered = [call for call in calls if call.settle and call.settle.outcome == "ok"] or calls
    answer = run.journal.reply(answered[-1])[0] if answered and not no_text else None
    started = calls[0].reserve.at if calls else None
    seconds = round(calls[-1].ended_at - calls[0].reserve.at, 3) if calls else 0
    attempts = [_attempt(call) for call in calls]
    return Made(int(row.sample), result, attempts, started, max(seconds, 0), answer or None)


def _attempt(call: Call) -> Attempt:
    outcome, settle = call.outcome, call.settle
    message = (settle and settle.error) or outcome
    error = None if outcome == "ok" else Error(reason=_REASONS.get(outcome, outcome), message=message)
    redo_round = call.reserve.round or None
    if settle is None:
        return Attempt(
            cost_usd=call.usd, cost_kind="estimate", error=error, redo_round=redo_round, uses_attempt=False
        )
    usage = Usage.model_validate(settle, from_attributes=True) if settle.cost_kind == "usage" else None
    return Attempt(
        seconds=max(settle.seconds, 0),
        cost_usd=call.usd,
        cost_kind="estimate" if settle.cost_kind == "estimate" else "usage",
        usage=usage,
        finish_reason=settle.finish_reason,
        error=error,
        redo_round=redo_round,
        uses_attempt=None if call.attempt else False,
        prompt_cut_from=call.reserve.prompt_estimate if call.is_cut else None,
    )
