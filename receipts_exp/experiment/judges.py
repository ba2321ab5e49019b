"""Who judges when the user has chosen nobody. Text never goes to a host just because it is the default.

The default judge serves only a model at its own host. Otherwise the run's model judges, and in a sweep the
first one judges every group, so that all are graded alike.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from receipts_exp.config.composer import Composed
from receipts_exp.config.overrides import key_of
from receipts_exp.config.presets import model_preset
from receipts_exp.config.stored import OF_ITS_NAME, flat, nested
from receipts_exp.errors import InputError
from receipts_exp.experiment.settings import Experiment, model_of
from receipts_exp.llm.named_model import NamedModel
from receipts_exp.runner.forecast import forecast
from receipts_exp.runner.job import Job
from receipts_exp.runner.ledger import History
from receipts_exp.store.folder import RunFolder

Opened = tuple[Experiment, Job]


def judge_for(models: Sequence[NamedModel], judge: NamedModel, composed: Composed) -> NamedModel:
    """The judge of these models' answers. `composed` is the config that `judge` was made from."""
    if judge.settings.chosen_by != "default":
        return judge
    own_keys = _set_by_user(judge, composed)
    if ("base_url",) in own_keys:
        return replace(
            judge,
            settings=judge.settings.model_copy(update={"chosen_by": "user"}),
            values=judge.values | {"chosen_by": "user"},
        )
    if all(model.settings.host == judge.settings.host for model in models):
        return judge
    values = dict(models[0].values)
    if own_keys.get(("name",), values["name"]) != values["name"]:
        preset = model_preset(str(values.get("preset")))
        # The window stays, since on a server of one's own it is the server's.
        reset = (key for key in OF_ITS_NAME if key not in ("name", "context"))
        values |= {key: preset[key] for key in reset if key in preset}
    values = nested(flat(values) | own_keys) | {"chosen_by": "run"}
    kept = [key for key in flat(values) if key in own_keys or ("name",) not in own_keys]
    return model_of(
        values, "judge", replace(composed, overrides=tuple(f"judge.{'.'.join(key)}" for key in kept))
    )


def _set_by_user(judge: NamedModel, composed: Composed) -> dict[tuple[str, ...], Any]:
    """The default judge's keys that a command or a config has set. Its temperature is always among them."""
    typed = {key_of(word) for word in composed.overrides if "=" in word}
    usual = flat(model_preset("_default_judge"))
    return {
        key: value
        for key, value in flat(judge.values).items()
        if key in usual and ".".join(key) not in judge.looked_up
        if value != usual[key] or ".".join(("judge", *key)) in typed
    }


def with_judges(opened: Sequence[Opened], folder: RunFolder | None) -> list[Opened]:
    """A command's groups, each with the judge that it will really have."""
    changed = _by_the_rule(opened)
    stored = {group.id for group in folder.groups()} if folder else set()
    displaced = [
        old
        for (_, old), (_, new) in zip(opened, changed, strict=True)
        if old.id in stored and new.id not in stored
    ]
    if not displaced:
        return changed
    # These were graded by the default judge. They are neither graded again nor sent to it unasked.
    if not any(left.calls_left for left in forecast([job for _, job in opened], History(folder), enough=1)):
        return list(opened)
    judge = displaced[0].models["judge"]
    raise InputError(
        f"This run was judged by {judge.name} at {judge.host}, which is not where the model is. To send the "
        "new answers there too, add judge=openai. To have another model grade every answer, choose that as "
        "the `judge`."
    )


def jobs_with_judges(opened: Sequence[Opened]) -> list[Job]:
    return [job for _, job in _by_the_rule(opened)]


def _by_the_rule(opened: Sequence[Opened]) -> list[Opened]:
    judged = [experiment for experiment, job in opened if _has_a_judge(job)]
    models = [experiment.named["model"] for experiment in judged]
    return [
        _with_judge(experiment, job, judged[0], models) if _has_a_judge(job) else (experiment, job)
        for experiment, job in opened
    ]


def _has_a_judge(job: Job) -> bool:
    return "model" in job.models and any(stage.role == "judge" for stage in job.task.spec.stages)


def _with_judge(experiment: Experiment, job: Job, first: Experiment, models: Sequence[NamedModel]) -> Opened:
    composed, default = experiment.composed, experiment.named["judge"]
    judge = judge_for(models, default, composed)
    if judge is default:
        return experiment, job
    choices = dict(composed.choices)
    choices["model@judge"] = (
        first.composed.choices.get("model") if judge.settings.chosen_by == "run" else "openai"
    )
    experiment = replace(
        experiment,
        composed=replace(composed, values=composed.values | {"judge": judge.values}, choices=choices),
        models={**experiment.models, "judge": judge.settings},
        named={**experiment.named, "judge": judge},
    )
    return experiment, replace(job, models=experiment.models)
