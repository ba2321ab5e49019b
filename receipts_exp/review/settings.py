"""The settings of a command that asks a judge: what is typed, over the run's own, over the defaults."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from receipts_exp.config.composer import Composed, Composer
from receipts_exp.config.overrides import for_hydra, key_of
from receipts_exp.config.stored import HOW_A_MODEL_IS_REACHED, is_under, recall, words_for
from receipts_exp.errors import InputError
from receipts_exp.experiment.judges import judge_for
from receipts_exp.experiment.limits import allowed_cap, with_listed_prices
from receipts_exp.experiment.mirroring import runs_dir_of, warn_of_stored_address
from receipts_exp.experiment.settings import Tracking, model_of, validated
from receipts_exp.grading.judge import Rubric
from receipts_exp.llm.named_model import NamedModel
from receipts_exp.runner.job import Policy
from receipts_exp.store.folder import own_groups
from receipts_exp.store.run import Run

_KEYS = ("judge", "rubric", "tracking", "conversation", "planted", "data_dir", *Policy.model_fields)


_OF_THE_RUN_S_MODEL = tuple(f"model.{key}" for key in (*HOW_A_MODEL_IS_REACHED, "price"))


@dataclass(frozen=True)
class JudgeSettings:
    judge: NamedModel
    rubric: Rubric
    policy: Policy
    tracking: Tracking
    composer: Composer
    overrides: Sequence[str]


def judge_settings(
    run: Run,
    words: Sequence[str],
    config_dir: str | None,
    runs_dir: Path | None = None,
    command_with: Callable[[Sequence[str]], str] = shlex.join,
) -> JudgeSettings:
    """`command_with` gives the command as typed with more settings, for an error that asks for some."""
    composer = Composer(config_dir, name="judge")
    overrides = for_hydra(words, multirun=False, keys=composer.keys)
    typed = {key_of(word).removeprefix("model@") for word in overrides}
    if stray := sorted(key for key in typed if not is_under(key, (*_KEYS, *_OF_THE_RUN_S_MODEL))):
        raise InputError(
            f"{stray[0]} is not a setting of the judge, which makes no new samples. Its model is set with "
            f"judge=PRESET or judge.name=NAME. It also takes: {', '.join(_KEYS[1:])}."
        )
    composed = composer.compose([word for word in overrides if not key_of(word).startswith("planted")])
    values, stored = composed.values, [run.folder.config(data.group) for data in run.groups] or [{}]
    if "cap" not in typed:
        own = own_groups(run.folder)
        caps = (
            config["cap"] if data.group.id in own else allowed_cap(config["cap"], composer)
            for data, config in zip(run.groups, stored, strict=False)
            if "cap" in config
        )
        values["cap"] = max(caps, default=values["cap"])
    for key, value in stored[-1].get("tracking", {}).items():
        if key in ("enabled", "traces") and f"tracking.{key}" not in typed:
            values["tracking"][key] = value
    if values["tracking"]["enabled"] and not values["tracking"]["uri"]:
        warn_of_stored_address(stored[-1], "tracking.uri=")
    values["runs_dir"] = runs_dir or runs_dir_of(run.folder, stored[-1])
    return JudgeSettings(
        _judge(run, composed, composer, command_with),
        validated(Rubric, values["rubric"], "rubric"),
        validated(Policy, {key: values[key] for key in Policy.model_fields if key in values}),
        validated(Tracking, values["tracking"], "tracking"),
        composer,
        overrides,
    )


def _judge(
    run: Run, composed: Composed, composer: Composer, command_with: Callable[[Sequence[str]], str]
) -> NamedModel:
    judge = judge_for([], model_of(composed.values["judge"], "judge", composed), composed)
    if judge.settings.chosen_by != "default":
        return judge
    words = [word for word in composed.overrides if is_under(key_of(word), ["model"])]
    groups = [data.group for data in run.groups if data.calls] or [data.group for data in run.groups]
    models, own = [], own_groups(run.folder)
    for group in groups:
        config = run.folder.config(group)
        if "model" not in config.get("choices", {}):
            raise InputError(
                f"{run.name} does not record which model made it, so no host is known to have seen its text. "
                f"Choose a judge, as in: {command_with(['judge=openai'])}"
            )
        choices = {"task": "poems", "model": config["choices"]["model"]}
        found = recall({"model": config.get("model", {}), "choices": choices}, words, composer)
        if found.missing:
            needed = [
                word for key, value in found.missing.items() for word in words_for(key, [value], composer)
            ]
            raise InputError(
                "With no `judge` chosen, the run's own model judges, but a run folder cannot choose a host. "
                f"Check these values, then type:\n{command_with(needed)}"
            )
        recalled = (
            found.composed if group.id in own else with_listed_prices(found.composed, ["model"], composer)
        )
        models.append(model_of(recalled.values["model"], "model", recalled))
    return judge_for(models, judge, composed)
