"""Make a run folder from an export of ours, or from traces in the published format."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from receipts_exp.analysis.report import Report, build_report
from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import for_hydra, key_of
from receipts_exp.config.stored import OF_THIS_MACHINE, flat, is_under, recall
from receipts_exp.conversation.chats.chat import OLDEST_READING
from receipts_exp.errors import InputError
from receipts_exp.events import tell, warn
from receipts_exp.experiment.running import conclude
from receipts_exp.experiment.settings import Experiment, check, stored_config
from receipts_exp.fingerprint import fingerprint
from receipts_exp.llm.reply import json_answer
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.published import CREDIT
from receipts_exp.published.copying import copy_run
from receipts_exp.published.exporting import RECIPE, RUN, traces_digest
from receipts_exp.published.poem_files import SHIPPED
from receipts_exp.published.traces import (
    FROM_TRACES,
    SETTINGS,
    SETTINGS_FILE,
    Trace,
    TraceGroup,
    read_traces,
    score_trace,
)
from receipts_exp.reports.formats import setting
from receipts_exp.store import journal, results
from receipts_exp.store.files import replace_file, writing
from receipts_exp.store.folder import MARKER, RunFolder
from receipts_exp.store.records import IMPORTED, Group, Reserve, Row, Settle, Study
from receipts_exp.store.run import Run, read_run
from receipts_exp.task import Result
from receipts_exp.tasks.poems.conditions import Baseline
from receipts_exp.tasks.poems.settings import PoemSettings, group_spec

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
    run = _run_inside(source)
    # Traces are scored against a Conversation, so naming one checks it, and gives back any Lines left out.
    names_a_chat = any(key_of(word).startswith("conversation") for word in typed)
    settings = [word for word in typed if not is_under(key_of(word), (*OF_THIS_MACHINE, "tracking"))]
    is_whole = run is not None and all(data.group.has_recipe for data in run.groups)
    is_poems = run is not None and all(data.group.task.name == "poems" for data in run.groups)
    if run is None or (is_poems and settings and (names_a_chat or not is_whole)):
        sources = read_traces(source)
        found = [_import_group(each, composer, typed, memo) for each in sources]
    with TemporaryDirectory() as draft:
        if run is None or (is_poems and settings and not is_whole):
            run = _written(found, sources[0].exported.study, RunFolder.create(Path(draft), name))
        else:
            _check_settings(run, settings, composer)
        place = [word for word in typed if key_of(word) in ("name", "runs_dir", "output_dir")]
        return _put(run, check(composer.compose(place)).place.output_dir, name, no_text)


def _run_inside(source: Path) -> Run | None:
    """The run that an export of ours holds, unless its traces have since been changed."""
    if not (source / RUN / MARKER).is_file():
        return None
    paths = [*source.glob("**/traces/[!.]*.json"), *source.glob(f"**/{SETTINGS_FILE}")]
    files = {
        path.relative_to(source).as_posix(): path.read_bytes().decode(errors="replace") for path in paths
    }
    try:
        written = json.loads((source / RECIPE).read_bytes())["traces"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{source / RECIPE} is missing or damaged. Copy the whole export again.") from error
    if files and traces_digest(files) != written:
        warn(
            "The traces were changed after the export, so they alone are imported: no recipe, grades or "
            "ratings."
        )
        return None
    return read_run(RunFolder(source / RUN))


def _check_settings(run: Run, words: Sequence[str], composer: Composer) -> None:
    """An export records its settings, so that no import is labelled with others."""
    for data in run.groups if words else ():
        if "choices" not in (config := run.folder.config(data.group)):
            continue
        own = [word for word in words if not key_of(word).startswith(("conversation", "planted.memories"))]
        then, now = (check(recall(config, each, composer).composed) for each in ([], own))
        ours, theirs = (each.traits(list(each.models)) for each in (then, now))
        for key in data.group.traits.keys() & ours.keys():
            _check_same(key, ours[key], theirs.get(key))


def _check_same(key: str, recorded: object, given: object) -> None:
    if recorded != given:
        raise InputError(
            f"The export was made with {key}={setting(recorded)}, not {setting(given)}. Leave that setting "
            "out."
        )


def _written(found: Sequence[_Imported], study: Study, folder: RunFolder) -> Run:
    folder.set_study(study)
    folder.register([(each.group, each.config) for each in found])
    replace_file(folder.journal().path, (line for each in found for line in each.calls))
    replace_file(folder.results.path, (results.encode(row) for each in found for row in each.rows))
    return read_run(folder)


def _put(run: Run, target: Path, name: str, no_text: bool) -> Report:
    if (target / MARKER).exists():
        there = read_run(RunFolder(target))
        made_here = not all(call.reserve.is_imported for call in there.journal.calls.values())
        made_here |= not set(there.ratings) <= set(run.ratings)
        if made_here or not all(data.group.imported for data in there.groups):
            raise InputError(f"{target} holds a run that was made here, not imported. Choose another --name.")
    elif target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists, and is no run. Choose another --name.")

    draft, ids = target.with_name(f".{target.name}.{os.getpid()}.part"), [x.group.id for x in run.groups]
    folder = RunFolder.create(draft, name, fingerprint({name: ids}))
    # From what stays behind, so that the same import gives the same folder.
    salt = fingerprint({"": [ids, [data.group.parts for data in run.groups]]}) if no_text else None
    copy_run(run, folder, imported=True, salt=salt)
    conclude(folder, 0)
    with writing(target):
        shutil.rmtree(draft / "locks")
        if target.exists():
            tell(f"Replacing what was imported to {target} before.")
            shutil.rmtree(target)
        draft.rename(target)
    return build_report(read_run(RunFolder(target)))


def _import_group(
    source: TraceGroup, composer: Composer, typed: Sequence[str], memo: dict[object, Any]
) -> _Imported:
    carried = {key: value for key, value in source.exported.settings.items() if key in SETTINGS}
    if any("${" in str(value) for value in carried.values()):
        raise InputError("The folder's settings.json holds an interpolation, ${…}. Give plain values.")
    if str(carried.get("conversation", "file")) not in ("file", *SHIPPED):
        raise InputError(
            "The folder's settings.json names an unknown Conversation. Use file, gallery or sample."
        )
    prompt = carried.pop("prompt", None)
    words = [f"{key}={v if key == 'conversation' else json.dumps(v)}" for key, v in carried.items()]
    if prompt:  # only its name is known
        words.append(f"prompt.name={json.dumps(prompt)}")
    words = [word for word in words if key_of(word) not in map(key_of, typed)]
    overrides = [
        "model.efforts=[none,minimal,low,medium,high,xhigh,max]",
        *words,
        *typed,
        f"condition={source.condition}",
    ]
    experiment = check(composer.compose(overrides))
    if prompt and "prompt" in map(key_of, typed):
        _check_same("prompt", prompt, experiment.composed.choices["prompt"])
    for key in carried.keys() & set(map(key_of, typed)) - {
        "conversation",
        "model.price.input",
        "model.price.output",
    }:
        _check_same(key, carried[key], flat(experiment.composed.values).get(tuple(key.split("."))))
    settings, setup = experiment.task, experiment.setup(memo)
    if not isinstance(settings, PoemSettings):
        raise InputError("The published format holds Poems only. Leave `task` as it is.")

    first = next(iter(source.traces.values()))
    material, before, every = settings.material(setup), settings.shown(setup), source.exported.every_kth_day
    people = first.giver, first.recipient
    same_people = set(people) == {material.giver, material.recipient}
    if not same_people and source.exported.conversation_digest == material.whole.digest:
        people, same_people = (material.giver, material.recipient), True  # the traces have stand-in names
    is_other = source.exported.conversation_digest not in (None, material.whole.digest)
    if is_other and material.reading > OLDEST_READING and "conversation.reading" not in map(key_of, typed):
        return _import_group(source, composer, [*typed, f"conversation.reading={material.reading - 1}"], memo)
    if not same_people or is_other:
        raise InputError(
            f"{next(iter(source.traces)).parent} was made from another Conversation, so its IDs would name "
            "other words. Give its `conversation` settings; import several chats one subfolder at a time."
        )
    shown = before.thinned(every)
    scorer = replace(settings.scorer(setup), giver=people[0], recipient=people[1])
    scored = {
        t.index: (t, score_trace(path, t, shown, scorer, json_answer)) for path, t in source.traces.items()
    }
    paid = any(trace.attempts for trace in source.traces.values())
    given = {*map(key_of, [*words, *typed]), *["prompt"] * bool(prompt)}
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
        notes=(*spec.notes, FROM_TRACES),
        credit=" ".join(filter(None, ("" if is_our_export else CREDIT, spec.credit))),
        facts={**spec.facts, "giver": people[0], "recipient": people[1]},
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
        calls += journal_lines(id, step, trace, result, experiment.models["model"], "model" in traits)
        rows.append(Row(id, str(index), result, (step,) if trace.attempts else ()))
    price = experiment.models["model"].price.model_dump(include={"input", "output"})
    config = stored_config({"imported": True, "settings": traits, "model": {"price": price}}, {})
    return _Imported(group, config, rows, calls)


def _known_traits(experiment: Experiment, given: set[str], paid: bool) -> dict[str, object]:
    """Traces record no settings, so a group has only those that were given."""
    traits = {key: value for key, value in experiment.task_traits().items() if key in {*given, *_OF_THE_DATA}}
    for key, value in experiment.model_traits(["model"] if paid else []).items():
        if given & {"model", "model.name" if key == "model" else f"model.{key}"}:
            traits[key] = value
    return traits


def journal_lines(
    group: str,
    step: str,
    trace: Trace,
    result: Result,
    model: ModelSettings,
    named: bool,
    no_text: bool = False,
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
                request=IMPORTED,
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
