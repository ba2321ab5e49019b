"""What a rubric is asked about: each Note, Line, Poem or sample of a run, and the controls made from them."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from receipts_exp.config.overrides import key_of
from receipts_exp.config.stored import is_under, recall, words_for
from receipts_exp.errors import InputError
from receipts_exp.experiment.settings import validated
from receipts_exp.fingerprint import fingerprint
from receipts_exp.grading.judge import Rubric
from receipts_exp.page import GRADES, LEFT_OUT, UNGRADED
from receipts_exp.review.settings import JudgeSettings
from receipts_exp.settings import build, data_folder
from receipts_exp.store.records import Group
from receipts_exp.store.reviews import SampleId
from receipts_exp.store.run import GroupData, Run
from receipts_exp.task import Result, Setup
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.planted.planting import content_words
from receipts_exp.tasks.poems.planted.task import PlantSettings
from receipts_exp.tasks.poems.prompt import one_line
from receipts_exp.tasks.poems.settings import load_material

_NO_NOTE = ("", LEFT_OUT)
_CURE = "Give the settings that the run was made with, such as conversation.path=FILE."
Values = Mapping[str, Any]
_PLACES_TRIED = 30


@dataclass(frozen=True)
class Subject:
    values: Mapping[str, Any]
    samples: tuple[SampleId, ...] = ()
    part: int | None = None
    control: str | None = None


def subjects_of(run: Run, settings: JudgeSettings) -> list[Subject]:
    """Raises `InputError` if the run has nothing that the rubric can grade."""
    each = settings.rubric.each
    groups = [data for data in run.groups if data.scored("completed")]
    if not groups:
        raise InputError(f"{run.name} has nothing to grade: no sample is completed. Finish the run first.")
    if each == "pair":
        raise InputError(
            "This rubric chooses between two Poems. Use it with `receipts rate RUN A B --by-judge`."
        )
    if each != "sample" and not (groups := [data for data in groups if data.group.task.name == "poems"]):
        raise InputError(f"{run.name} has no Poems, and so no Notes. Use a rubric with `each: sample`.")
    for data in groups:
        require_text(run, data)
    if each in ("sample", "poem"):
        values = _sample_values if each == "sample" else poem_values
        return [
            Subject(values(row.result), (SampleId(row.group, row.sample),))
            for data in groups
            for row in data.scored("completed")
        ]
    if not (subjects := list(_lines(run, groups, settings))):
        raise InputError(
            f"{run.name} has no Notes to grade: its pickers wrote none, or its traces left them out. "
            "Judge a run whose Poems a model picked."
        )
    return subjects


def require_text(run: Run, data: GroupData) -> None:
    poems = data.scored("completed") if data.group.task.name == "poems" else []
    if any(line["text"] is None for row in poems for line in row.result.detail["lines"]):
        raise InputError(
            f"{run.name} has no text of Lines or Notes, because it was imported with --no-text. "
            "Import its traces again without that flag."
        )


def poem_values(poem: Result) -> dict[str, Any]:
    lines = (f"{one_line(line['sender'])}: {one_line(line['text'])}" for line in poem.detail["lines"])
    roles = {role: one_line(poem.detail[role]) for role in ("giver", "recipient")}
    return {**roles, "occasion": poem.facets["occasion"], "poem": "\n".join(lines)}


def _sample_values(result: Result) -> dict[str, Any]:
    """Without other reviews' grades, which would change the prompt and so be paid for again."""
    return {
        **result.facets,
        **{key: value for key, value in result.detail.items() if key not in (GRADES, UNGRADED)},
    }


def _lines(run: Run, groups: list[GroupData], settings: JudgeSettings) -> Iterator[Subject]:
    messages: dict[str, Callable[[Mapping[str, Any]], str]] = {}
    for data in groups:
        for row in data.scored("completed"):
            poem = poem_values(row.result)
            for part, line in enumerate(row.result.detail["lines"]):
                note = one_line(line["note"] or "")
                if settings.rubric.each == "note" and note in _NO_NOTE:
                    continue
                if data.group.data not in messages:
                    messages[data.group.data] = messages_of(
                        data.group, run.folder.config(data.group), settings
                    )
                values = {
                    **poem,
                    "sender": one_line(line["sender"]),
                    "date": line["date"],
                    "line": one_line(line["text"]),
                    "message": one_line(messages[data.group.data](line)),
                    "note": note,
                    "callbacks": [
                        {key: one_line(callback[key]) for key in ("sender", "date", "text")}
                        for callback in line["callbacks"]
                    ],
                }
                yield Subject(values, (SampleId(row.group, row.sample),), part)


def messages_of(
    group: Group, config: Mapping[str, Any], settings: JudgeSettings
) -> Callable[[Mapping[str, Any]], str]:
    """Gives the text of a stored Line's Message. A chat may have grown, as long as its Lines are in place."""
    try:
        whole = _read_conversation(config, settings)
    except InputError as error:
        raise InputError(f"The judge needs the Conversation of '{group.label}'. {error} {_CURE}") from error
    texts = {(message.ordinal, text): message.text for message, text in whole.snippets}

    def message_of(line: Mapping[str, Any]) -> str:
        if (line["message_ordinal"], line["text"]) not in texts:
            raise InputError(f"This is not the Conversation that '{group.label}' was made from. {_CURE}")
        return texts[line["message_ordinal"], line["text"]]

    return message_of


def _read_conversation(config: Mapping[str, Any], settings: JudgeSettings) -> Excerpt:
    own = ("conversation", "planted")
    words = [word for word in settings.overrides if is_under(key_of(word), (*own, "data_dir"))]
    # Traces give only their Conversation's title, which for a built-in one is its name.
    kind = dict(config.get("choices") or {}).get("conversation") or config.get("settings", {}).get(
        "conversation"
    )
    if kind not in ("gallery", "sample") and "conversation" not in (*config, *map(key_of, words)):
        raise InputError("The run folder does not say where it is.")
    stored = {key: config[key] for key in own if config.get(key)}
    found = recall(stored | {"choices": {"task": "poems", "conversation": kind}}, words, settings.composer)
    if needed := [
        x for key, value in found.missing.items() for x in words_for(key, [value], settings.composer)
    ]:
        raise InputError(
            f"A run folder cannot choose which file is read. Check this, and add it: {shlex.join(needed)} ."
        )
    values = found.composed.values
    setup = Setup(data_folder(values["data_dir"]), 0, 0)
    real = load_material(build(values["conversation"], "conversation"), setup)
    if values.get("planted"):
        return validated(PlantSettings, values["planted"], "planted").planted(real, setup).whole
    return real.whole


def controls_for(rubric: Rubric, subjects: Sequence[Subject]) -> Iterator[Subject]:
    for name, control in rubric.controls.items():
        if control.values is not None:
            yield Subject({**subjects[0].values, **control.values}, control=name)
        else:
            made = (_moved if name == "moved" else _repeated)([subject.values for subject in subjects])
            yield from (Subject(values, control=name) for values in islice(made, rubric.controls_each))


def _in_seeded_order(notes: Sequence[Values], key: str) -> list[Values]:
    """One for each value of the key. The order is by hash, so a run that grows keeps most of its controls."""
    distinct = {fingerprint({key: values[key]}): values for values in reversed(notes)}
    return [distinct[each] for each in sorted(distinct)]


def _repeated(notes: Sequence[Values]) -> Iterator[Values]:
    return ({**values, "note": values["line"]} for values in _in_seeded_order(notes, "line"))


def _moved(notes: Sequence[Values]) -> Iterator[Values]:
    """Each Note under the Line, of another Message, whose evidence has least in common with it.

    A vague Note may be true of any Line, so those that use words of their own Line come first.
    """
    lines = _in_seeded_order(notes, "line")
    for source in sorted(
        _in_seeded_order(notes, "note"), key=lambda values: not _shared(values, values["line"])
    ):
        own = {values["message"] for values in notes if values["note"] == source["note"]}
        start = int(fingerprint({"start": source["note"]}), 16) % len(lines)
        others = (values for values in (*lines[start:], *lines[:start]) if values["message"] not in own)
        if places := list(islice(others, _PLACES_TRIED)):
            place = min(places, key=lambda values: _shared(source, _evidence(values)))
            yield {**place, "note": source["note"]}


def _evidence(values: Values) -> str:
    return " ".join([values["message"], *(callback["text"] for callback in values["callbacks"])])


def _shared(values: Values, text: str) -> int:
    return len(content_words(values["note"]) & content_words(text))
