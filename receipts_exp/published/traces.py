"""The published format, `traces/<condition>-<NN>.json`: read a Poem with its attempts, and score it anew."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)
from pydantic.alias_generators import to_camel

from receipts_exp.errors import InputError
from receipts_exp.settings import explain
from receipts_exp.store.records import Study
from receipts_exp.task import Rejected, Result
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.poem import Pick, read_picks, verify
from receipts_exp.tasks.poems.task import Scorer

M = TypeVar("M", bound=BaseModel)
SETTINGS_FILE = "settings.json"
SETTINGS = (
    *(
        "conversation",
        "condition.share",
        "prompt",
        "picker",
        "enforce_size",
        "bounded_schema",
        "bounded_lines",
        "retry.times",
    ),
    *("model.name", "model.effort", "model.budget", "model.temperature", "model.seed"),
    *("model.price.input", "model.price.output"),
)
"""The keys that travel with an export. No other is read from a folder, which may be a stranger's."""
FROM_TRACES = "Imported from traces, and scored anew. Costs are as the traces record them."


class _Published(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False)


class Error(_Published):
    reason: str
    message: str = ""


class Usage(_Published):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt
    reasoning_tokens: NonNegativeInt | None = None


class Attempt(_Published):
    seconds: NonNegativeFloat = 0
    cost_usd: NonNegativeFloat
    cost_kind: str = "usage"
    usage: Usage | None = None
    finish_reason: str | None = None
    error: Error | None = None
    redo_round: PositiveInt | None = None
    """Ours: how many times `redo_failed` had given the Poem new attempts."""
    uses_attempt: bool | None = None
    """Ours: false for a call that was killed or lost to an outage, and so is not held against the model."""
    prompt_cut_from: NonNegativeInt | None = None
    """Ours: about how many tokens were sent, if the endpoint reported far fewer."""


class TraceLine(_Published):
    snippet_id: str
    message_ordinal: int | None = None
    sender: str | None = None
    date: str | None = None
    approximate: bool = False
    date_label: str | None = None
    text: str | None = None
    note: str | None = ""
    callbacks: list[str] = []
    invented: bool | None = None
    """True for a planted Line, which nobody said. The published layout has no such key."""


class TracePoem(_Published):
    verified: bool = True
    lines: list[TraceLine]


class Trace(_Published):
    condition: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    index: NonNegativeInt
    occasion: str
    giver: str
    recipient: str
    started_at: dt.datetime | None = None
    messages_read: int | None = None
    snippets_read: int | None = None
    seconds: NonNegativeFloat = 0
    cost_usd: NonNegativeFloat = 0
    status: Literal["ok", "failed", "pending"]
    attempts: list[Attempt] = []
    answer: str | None = None
    poem: TracePoem | None = None
    error: Error | None = None


class Exported(BaseModel):
    """What the published layout lacks of a group, and an export of ours adds."""

    label: str | None = None
    settings: dict[str, str | bool | int | float | None] = {}
    position: int = 0
    conversation_digest: str | None = None
    every_kth_day: PositiveInt = 1
    topped_up: bool = False
    study: Study = Study()
    """Its run's. One that could stop early must be tested as such wherever it is imported."""


class ExportedFolder(BaseModel):
    groups: dict[str, Exported] = {}
    """By condition."""


@dataclass(frozen=True)
class TraceGroup:
    condition: str
    traces: dict[Path, Trace]
    exported: Exported


def read_traces(folder: Path) -> list[TraceGroup]:
    """The groups in a folder and its subfolders. The folder may also be `traces` itself."""
    if (folder / "calls.jsonl").exists():
        raise InputError(
            f"{folder} is a run folder, which needs no import. `receipts export` makes traces of it."
        )
    homes = sorted(path for path in folder.glob("**/traces") if path.is_dir()) or [folder]
    groups = []
    for home in homes:
        by_condition: dict[str, dict[Path, Trace]] = defaultdict(dict)
        for path in sorted(home.glob("[!.]*.json")):
            trace = _read(Trace, path)
            by_condition[trace.condition][path] = trace
        beside = home.parent / SETTINGS_FILE
        if by_condition and len(homes) > 1 and not beside.exists():
            raise InputError(f"{folder} holds several runs. Import one at a time, such as {home.parent}.")
        exported = _read(ExportedFolder, beside) if beside.exists() else ExportedFolder()
        for condition, traces in by_condition.items():
            if len({trace.index for trace in traces.values()}) < len(traces):
                raise InputError(f"Two traces of `{condition}` in {home} have one index. Remove the copy.")
            groups.append(TraceGroup(condition, traces, exported.groups.get(condition, Exported())))
    if not groups:
        raise InputError(f"{folder} holds no traces. Give the folder that has traces/<condition>-<NN>.json.")
    return sorted(groups, key=lambda group: group.exported.position)


def score_trace(
    path: Path, trace: Trace, shown: Excerpt, scorer: Scorer, find: Callable[[str], str]
) -> Result:
    """From the raw answer, in which `find` finds the JSON. No stored Line or metric is trusted.

    Only the size is not judged again: the trace's status says how its run's own rule fell.
    """
    if trace.snippets_read not in (None, len(shown.snippets)):
        raise InputError(
            f"{path} was made from {trace.snippets_read:,} Snippets, but these settings show "
            f"{len(shown.snippets):,}, so its IDs would name other words. Give its `conversation` settings."
        )
    if trace.status == "pending":
        return Result("pending", reason="cap")
    try:
        if trace.status == "failed":
            last = trace.attempts[-1].error if trace.attempts else None
            error = trace.error or last or Error(reason="invalid-response")
            raise Rejected(error.reason, error.message)
        if trace.answer is not None:
            picks = read_picks(find(trace.answer))
        elif trace.poem is not None:
            picks = [
                Pick(id=x.snippet_id, note=x.note or "", callbacks=x.callbacks) for x in trace.poem.lines
            ]
        else:
            raise InputError(f"{path} has the status ok, but no answer and no Poem. Mend or remove it.")
        return scorer.result(trace.occasion, verify(picks, shown, enforce_size=False))
    except Rejected as failure:
        return scorer.result(trace.occasion, failure)


def _read(shape: type[M], path: Path) -> M:
    try:
        return shape.model_validate_json(path.read_text("utf-8-sig"))
    except ValidationError as error:
        raise InputError(
            f"{path} is not in the published format: {explain(error)[:300]}. Mend or remove it."
        ) from error
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}. Mend or remove it.") from error
