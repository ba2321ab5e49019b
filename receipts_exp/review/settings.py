"""The settings of a command that asks a judge: what is typed, over the run's own, over the defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import for_hydra, key_of
from receipts_exp.errors import InputError
from receipts_exp.experiment.mirroring import runs_dir_of, warn_of_stored_address
from receipts_exp.experiment.settings import Tracking, model_of, validated
from receipts_exp.grading.judge import Rubric
from receipts_exp.llm.named_model import NamedModel
from receipts_exp.runner.job import Policy
from receipts_exp.store.run import Run

_KEYS = ("judge", "rubric", "tracking", "conversation", "planted", "data_dir", *Policy.model_fields)


@dataclass(frozen=True)
class JudgeSettings:
    judge: NamedModel
    rubric: Rubric
    policy: Policy
    tracking: Tracking
    composer: Composer
    overrides: Sequence[str]


def judge_settings(
    run: Run, words: Sequence[str], config_dir: str | None, runs_dir: Path | None = None
) -> JudgeSettings:
    composer = Composer(config_dir, name="judge")
    overrides = for_hydra(words, multirun=False, keys=composer.keys)
    typed = {key_of(word).removeprefix("model@") for word in overrides}
    if stray := sorted(key for key in typed if key.partition(".")[0] not in _KEYS):
        raise InputError(
            f"{stray[0]} is not a setting of the judge, which makes no new samples. Its model is set with "
            f"judge=PRESET or judge.name=NAME. It also takes: {', '.join(_KEYS[1:])}."
        )
    composed = composer.compose([word for word in overrides if not key_of(word).startswith("planted")])
    values, stored = composed.values, [run.folder.config(data.group) for data in run.groups] or [{}]
    if "cap" not in typed:
        values["cap"] = max((each["cap"] for each in stored if "cap" in each), default=values["cap"])
    for key, value in stored[-1].get("tracking", {}).items():
        if key in ("enabled", "traces") and f"tracking.{key}" not in typed:
            values["tracking"][key] = value
    if values["tracking"]["enabled"] and not values["tracking"]["uri"]:
        warn_of_stored_address(stored[-1], "tracking.uri=")
    values["runs_dir"] = runs_dir or runs_dir_of(run.folder, stored[-1])
    return JudgeSettings(
        model_of(values["judge"], "judge", composed),
        validated(Rubric, values["rubric"], "rubric"),
        validated(Policy, {key: values[key] for key in Policy.model_fields if key in values}),
        validated(Tracking, values["tracking"], "tracking"),
        composer,
        overrides,
    )
