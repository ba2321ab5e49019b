"""Make a run folder from traces in the published format."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from receipts_exp.analysis.report import Report, build_report
from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import for_hydra, key_of
from receipts_exp.errors import InputError
from receipts_exp.events import tell, warn
from receipts_exp.experiment.running import conclude
from receipts_exp.experiment.settings import Experiment, check, stored_config
from receipts_exp.fingerprint import fingerprint
from receipts_exp.llm.reply import json_answer
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.published import CREDIT
from receipts_exp.published.traces import IMPORTED, SETTINGS, Trace, TraceGroup, read_traces, score_trace
from receipts_exp.store import journal, results
from receipts_exp.store.files import replace_file, writing
from receipts_exp.store.folder import MARKER, RunFolder
from receipts_exp.store.records import Group, Reserve, Row, Settle
from receipts_exp.store.run import read_run
from receipts_exp.task import Result
from receipts_exp.tasks.poems.conditions import Baseline
from receipts_exp.tasks.poems.settings import PoemSettings, group_spec
from receipts_exp.tasks.poems.task import without_text

_OF_THE_DATA = ("conversation", "share")  # known for any trace, since it could not be scored otherwise
_NOT_IN_ID: dict[str, Any] = {
    "attempts": {"__all__": {"redo_round", "uses_attempt", "prompt_cut_from"}},
    "poem": {"lines": {"__all__": {"invented"}}},
}
"""Fields that release 1.0 lacked, so that the same traces still give a group the same id."""


@dataclass(frozen=True)
class _Imported:
    group: Group
    config: dict[str, Any]
    rows: list[Row]
    calls: list[bytes]
    output_dir: Path


def import_traces(
    source: Path,
    name: str,
    words: Sequence[str] = (),
    config_dir: str | None = None,
    *,
    no_text: bool = False,
) -> Report:
    """`words` are the KEY=VALUE settings that the traces were made with."""
    composer, memo = Composer(config_dir), dict[object, Any]()
    typed = for_hydra([*words, f"name={name}"], multirun=False, keys=composer.keys)
    sources = read_traces(source)
    found = [_import_group(each, composer, typed, memo, no_text) for each in sources]
    target = found[0].output_dir
    if (target / MARKER).exists():
        there = read_run(RunFolder(target))
        made_here = any(call.reserve.process != IMPORTED for call in there.journal.calls.values())
        if made_here or not all(data.group.imported for data in there.groups):
            raise InputError(f"{target} holds a run that was made here, not imported. Choose another --name.")
    elif target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists, and is no run. Choose another --name.")

    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    folder = RunFolder.create(draft, name, fingerprint({name: [each.group.id for each in found]}))
    folder.set_study(sources[0].exported.study)
    folder.register([(each.group, each.config) for each in found])
    replace_file(folder.journal().path, (line for each in found for line in each.calls))
    replace_file(folder.results.path, (results.encode(row) for each in found for row in each.rows))
    conclude(folder, 0)
    with writing(target):
        shutil.rmtree(draft / "locks")
        if target.exists():
            tell(f"Replacing what was imported to {target} before.")
            shutil.rmtree(target)
        draft.rename(target)
    return build_report(read_run(RunFolder(target)))


def _import_group(
    source: TraceGroup, composer: Composer, typed: Sequence[str], memo: dict[object, Any], no_text: bool
) -> _Imported:
    carried = {key: value for key, value in source.exported.settings.items() if key in SETTINGS}
    if any("${" in str(value) for value in carried.values()):
        raise InputError("The folder's settings.json holds an interpolation, ${…}. Give plain values.")
    words = [
        f"{key}={v if key in ('conversation', 'prompt') else json.dumps(v)}" for key, v in carried.items()
    ]
    words = [word for word in words if key_of(word) not in map(key_of, typed)]
    overrides = [
        "model.efforts=[none,minimal,low,medium,high,xhigh,max]",
        *words,
        *typed,
        f"condition={source.condition}",
    ]
    experiment = check(composer.compose(overrides))
    settings, setup = experiment.task, experiment.setup(memo)
    if not isinstance(settings, PoemSettings):
        raise InputError("The published format holds Poems only. Leave `task` as it is.")

    first = next(iter(source.traces.values()))
    material, before, every = settings.material(setup), settings.shown(setup), source.exported.every_kth_day
    same_people = {first.giver, first.recipient} == {material.giver, material.recipient}
    if not same_people or source.exported.conversation_digest not in (None, material.whole.digest):
        raise InputError(
            f"{next(iter(source.traces)).parent} was made from another Conversation, so its IDs would name "
            "other words. Give its `conversation` settings; import several chats one subfolder at a time."
        )
    shown = before.thinned(every)
    scorer = replace(settings.scorer(setup), giver=first.giver, recipient=first.recipient)
    scored = {
        t.index: (t, score_trace(path, t, shown, scorer, json_answer)) for path, t in source.traces.items()
    }
    paid = any(trace.attempts for trace in source.traces.values())
    given = set(map(key_of, [*words, *typed]))
    traits = _known_traits(experiment, given, paid)
    if traits.get("enforce_size") and any(
        (r.metrics.get("lines") or 0) > shown.size.most for _, r in scored.values()
    ):
        warn(
            f"`{source.condition}` has completed Poems that are too long, so "
            "enforce_size=true cannot be right."
        )

    picks = [
        trace.model_dump(mode="json", include={"index", "attempts", "answer", "poem"}, exclude=_NOT_IN_ID)
        for trace, _ in scored.values()
    ]
    parts = {
        "condition": source.condition,
        "label": source.exported.label,
        "traces": fingerprint({"": picks}),
    }
    id = fingerprint(parts)
    picker = (
        source.condition
        if isinstance(settings.condition, Baseline)
        else "model"
        if paid
        else traits.get("picker")
    )
    spec = group_spec(settings, setup, every, str(picker) if picker else None, parts)
    is_our_export = source.exported.label is not None
    spec = replace(
        spec,
        samples=list(map(str, sorted(scored))),
        notes=(*spec.notes, "Imported from traces, and scored anew. Costs are as the traces record them."),
        credit=" ".join(filter(None, ("" if is_our_export else CREDIT, spec.credit))),
        facts={**spec.facts, "giver": first.giver, "recipient": first.recipient},
    )
    group = Group.of(
        spec,
        id=id,
        label=source.exported.label or source.condition,
        task=scorer.info,
        traits=traits,
        parts=parts,
        retry_times=experiment.policy.retry.times if paid and "retry.times" in given else None,
        imported=True,
        topped_up=source.exported.topped_up,
    )
    rows, calls = [], list[bytes]()
    for index, (trace, result) in sorted(scored.items()):
        step = f"{id}/{index}/reply"
        calls += journal_lines(
            id, step, trace, result, experiment.models["model"], "model" in traits, no_text
        )
        result = replace(result, detail=without_text(result.detail)) if no_text else result
        rows.append(Row(id, str(index), result, (step,) if trace.attempts else ()))
    price = experiment.models["model"].price.model_dump(include={"input", "output"})
    config = stored_config({"imported": True, "settings": traits, "model": {"price": price}}, {})
    return _Imported(group, config, rows, calls, experiment.place.output_dir)


def _known_traits(experiment: Experiment, given: set[str], paid: bool) -> dict[str, object]:
    """Traces record no settings, so a group has only those that were given."""
    traits = {key: value for key, value in experiment.task_traits().items() if key in {*given, *_OF_THE_DATA}}
    for key, value in experiment.model_traits(["model"] if paid else []).items():
        if given & {"model", "model.name" if key == "model" else f"model.{key}"}:
            traits[key] = value
    return traits


def journal_lines(
    group: str, step: str, trace: Trace, result: Result, model: ModelSettings, named: bool, no_text: bool
) -> Iterator[bytes]:
    """A reservation and a settlement for each attempt. `named` is whether the user named the model."""
    at = trace.started_at.timestamp() if trace.started_at else 0.0
    for number, attempt in enumerate(trace.attempts, 1):
        call, usage, last = fingerprint({step: number}), attempt.usage, number == len(trace.attempts)
        input_rate, output_rate = model.price.rates(usage.prompt_tokens if usage else 0)
        yield journal.encode(
            Reserve(
                call=call,
                group=group,
                sample=str(trace.index),
                stage="poem",
                step=step,
                attempt=number,
                round=attempt.redo_round or 0,
                request="imported",
                prefix=group,
                model=model.name if named else "not recorded",
                prompt_estimate=attempt.prompt_cut_from or 0,
                prompt_most=0,
                prompt_bound=0,
                budget=model.budget,
                input_rate=input_rate,
                output_rate=output_rate,
                usd=attempt.cost_usd,
                process=IMPORTED,
                at=round(at, 3),
            )
        )
        at += attempt.seconds
        reason, message = (attempt.error.reason, attempt.error.message) if attempt.error else (None, None)
        if last and reason is None:  # scoring it anew may have rejected it
            reason, message = result.reason if result.status == "failed" else None, result.message
        settle = Settle(
            call=call,
            outcome=reason or "ok",
            error=message,
            uses_attempt=attempt.uses_attempt is not False,
            usd=attempt.cost_usd,
            cost_kind="estimate" if attempt.cost_kind == "estimate" else "usage" if usage else "free",
            **(usage.model_dump() if usage else {}),
            prompt_cut=attempt.prompt_cut_from is not None,
            finish_reason=attempt.finish_reason,
            seconds=attempt.seconds,
            at=round(at, 3),
        )
        yield journal.encode(settle, trace.answer or "" if last and not no_text else "")
