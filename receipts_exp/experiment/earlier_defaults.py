"""Resume a group that an earlier release began, although a default has changed since.

A task lists what earlier releases used under `task.earlier_defaults`, each as a list of overrides. If the
run folder lacks the group that today's defaults give, but holds one that an earlier set gives, that group
is resumed. A key that the user or a preset has set keeps its value.

Release 1.0 also kept a preset's window under any `model.name`, so each set is tried with that window too.

`task.earlier_values` are switches that change no fingerprint but would cost more. A group keeps them as
they were, unless they are typed.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from receipts_exp.config.composer import Composed, Composer
from receipts_exp.config.overrides import key_of
from receipts_exp.config.presets import model_preset
from receipts_exp.errors import InputError
from receipts_exp.events import tell
from receipts_exp.experiment.settings import Experiment, check
from receipts_exp.runner.job import Job
from receipts_exp.store.folder import RunFolder
from receipts_exp.task import OutOfReach


def as_they_ran(
    experiments: Sequence[Experiment], composer: Composer, folder: RunFolder | None, memo: dict[object, Any]
) -> Iterator[tuple[Experiment, Job]]:
    """A group that is new beside such a group takes its defaults too, so that the two compare fairly."""
    existing = folder.groups() if folder else []
    labels = {group.id: group.label for group in existing}
    found, too_long = [], None
    for each in experiments:
        try:
            found.append(_as_it_ran(each, composer, labels, memo))
        except OutOfReach as error:
            too_long = too_long or error
    if too_long and not found:
        raise too_long
    earlier = next((words for _, _, words in found if words), [])
    for experiment, job, _ in found:
        composed = experiment.composed
        if job.id not in labels and (
            words := [w for w in earlier if _is_default(key_of(w), composed, composer)]
        ):
            experiment = check(composer.compose([*words, *composed.overrides]))
            job = experiment.job(memo)
        if folder and job.id in labels and experiment.composed.values["task"].get("earlier_values"):
            stored = folder.config(next(group for group in existing if group.id == job.id))
            if job.stages and (words := _earlier_values(experiment.composed, composer, stored)):
                experiment = check(composer.compose([*words, *experiment.composed.overrides]))
                job = experiment.job(memo)
        yield experiment, job


def _earlier_values(composed: Composed, composer: Composer, stored: Mapping[str, Any]) -> list[str]:
    return [
        f"{key}={value}"
        for key, value in composed.values["task"]["earlier_values"].items()
        if stored.get(key, value) == value and _is_default(key, composed, composer)
    ]


def _as_it_ran(
    experiment: Experiment, composer: Composer, labels: Mapping[str, str], memo: dict[object, Any]
) -> tuple[Experiment, Job, list[str]]:
    composed = experiment.composed
    job = None
    with contextlib.suppress(InputError):  # raised again below, unless earlier defaults avoid it
        job = experiment.job(memo) if labels else None
    if job and job.id in labels:
        return experiment, job, []
    for words in filter(None, _earlier_words(experiment, composer)) if labels else ():
        try:
            old = check(composer.compose([*words, *composed.overrides]))
            old_job = old.job(memo)
        except InputError:  # these settings did not exist in that release
            continue
        if old_job.id in labels:
            tell(
                f"Note: '{labels[old_job.id]}' began with an earlier release's defaults, and keeps them "
                f"({' '.join(words)}). For today's, use a new `name`."
            )
            return old, old_job, words
    return experiment, job or experiment.job(memo), []


def _earlier_words(experiment: Experiment, composer: Composer) -> Iterator[list[str]]:
    composed = experiment.composed
    role, model = next(iter(experiment.models.items()))
    was_looked_up = "context" in experiment.named[role].looked_up
    window = model_preset(str(model.preset)).get("context")
    for earlier in ((), *composed.values["task"].get("earlier_defaults", ())):
        words = [word for word in earlier if _is_default(key_of(word), composed, composer)]
        yield words
        if was_looked_up and window not in (None, model.context):
            yield [*words, f"{role}.context={window}"]


def _is_default(key: str, composed: Composed, composer: Composer) -> bool:
    def value(of: Composed) -> object:
        if key in of.choices:
            return of.choices[key]
        found: Any = of.values
        for part in key.split("."):
            found = found.get(part) if isinstance(found, dict) else None
        return found

    typed = key in map(key_of, composed.overrides)
    return not typed and value(composed) == value(composer.defaults_for(composed))
