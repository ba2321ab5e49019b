"""From one job's composed values to checked settings, on to a group that can run, and to what is stored."""

import contextlib
import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, PositiveFloat, ValidationError

from receipts_exp.config.composer import Composed
from receipts_exp.config.overrides import decoded, key_of
from receipts_exp.config.presets import PACKAGE, model_preset, task_keys
from receipts_exp.config.stored import flat
from receipts_exp.conversation.redaction import redact
from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest
from receipts_exp.grading.judge import own_judge_note
from receipts_exp.llm.named_model import NamedModel, named_model
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.reports.formats import short_setting
from receipts_exp.runner.job import Job, Policy
from receipts_exp.secrets import mask_fields, scrub
from receipts_exp.settings import Settings, build, data_folder, explain
from receipts_exp.store.records import Group
from receipts_exp.task import Setup, TaskSettings
from receipts_exp.version import __version__

M = TypeVar("M", bound=BaseModel)
Folder = Annotated[Path, AfterValidator(Path.expanduser)]
_MODEL_TRAITS = ("effort", "budget", "temperature", "seed", "response_format", "extra_body")


def _is_a_name(name: str) -> str:
    if not name.strip(". ") or ".." in Path(name).parts:
        raise ValueError("must name a folder inside runs_dir; output_dir can put a run elsewhere")
    return name


def _is_a_label(label: str) -> str:
    if not label.strip():
        raise ValueError("must not be empty; leave it out to have the group named by its settings")
    return str(masked(" ".join(label.split())))


class Tracking(Settings):
    enabled: bool
    uri: str | None
    traces: NonNegativeInt

    @property
    def address(self) -> str | None:
        """Where samples are mirrored, if that is not the run's own folder."""
        return self.uri if self.enabled else None


class OutputSettings(Settings):
    """Where a run's files are, and what is done once it ends."""

    name: Annotated[str, AfterValidator(_is_a_name)]
    runs_dir: Folder
    output_dir: Folder
    data_dir: Folder | None
    tracking: Tracking
    show_samples: NonNegativeInt
    label: Annotated[str, AfterValidator(_is_a_label)] | None = None


class StudySettings(Settings):
    metric: str | None = None
    stop_early: bool = False
    margin: PositiveFloat | None = None


class _TaskChoice(Settings):
    target: str = Field(alias="_target_")
    head: str
    roles: Annotated[tuple[str, ...], Field(min_length=1)]
    personal: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    implies: dict[str, str] = Field(default_factory=dict)
    temperature: float | None = None
    earlier_defaults: tuple[tuple[str, ...], ...] = ()
    earlier_values: dict[str, bool] = Field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """A job's settings, checked. No data has been read."""

    composed: Composed
    place: OutputSettings
    policy: Policy
    models: Mapping[str, ModelSettings]
    task: TaskSettings
    study: StudySettings = field(default_factory=StudySettings)
    named: Mapping[str, NamedModel] = field(default_factory=dict)
    """By role, what was looked up for the model, and what to say of it before any call."""

    def traits(self, roles: list[str]) -> dict[str, object]:
        """The settings that can change a result, by short names, with the models of these roles."""
        return {**self.task_traits(), **self.model_traits(roles)}

    def task_traits(self) -> dict[str, object]:
        traits = self.task.traits()
        return {key: redact(value) if isinstance(value, str) else value for key, value in traits.items()}

    def model_traits(self, roles: list[str]) -> dict[str, object]:
        traits: dict[str, object] = {}
        for role in roles:
            model, prefix = self.models[role], "" if role == "model" else f"{role}."
            traits |= {role: model.name, **{prefix + key: getattr(model, key) for key in _MODEL_TRAITS}}
        return traits

    def setup(self, memo: dict[object, Any]) -> Setup:
        """`memo` is shared by a command's jobs, so that they load their data once."""
        data_dir = data_folder(self.composed.values["data_dir"])
        model = next(iter(self.models.values()))
        return Setup(
            data_dir, model.context, model.budget, memo.setdefault(data_dir, {}), self.study.stop_early
        )

    def job(self, memo: dict[object, Any]) -> Job:
        task = self.task.open(self.setup(memo))
        with contextlib.suppress(ImportError, AttributeError, ValueError):  # a report says so
            resolve_name(task.info.view or "")  # the task may choose code to load, and its folder may not
        for stage in (each for each in task.spec.stages if each.offers_tools):
            self.models[stage.role].check_tools(stage.role)
        return Job(task, self.models, self.policy)

    def group(self, job: Job, defaults: "Experiment") -> Group:
        """The record of the job's group, labelled by how it differs from the defaults."""
        spec, usual = job.task.spec, defaults.traits(list(defaults.models))
        traits = self.traits([stage.role for stage in spec.stages])
        changed = {key: value for key, value in traits.items() if value != usual.get(key)}
        judge = job.models_used.get("judge")
        if judge and judge.chosen_by == "run":  # which follows from the model, and so needs no label
            changed = {key: value for key, value in changed.items() if key.partition(".")[0] != "judge"}
            spec = replace(spec, notes=(*spec.notes, own_judge_note(judge.name)))
        words = [f"{key}={short_setting(value)}" for key, value in changed.items()]
        return Group.of(
            spec,
            places=data_places(self.composed.values),
            id=job.id,
            label=masked(" ".join([next(iter(spec.keys.values())), *words])),
            changed=tuple(changed),
            task=job.task.info,
            traits=masked(traits),
            parts=masked(job.parts),
            retry_times=self.policy.retry.times if spec.stages else None,
        )


def data_places(config: Mapping[str, Any]) -> dict[str, str]:
    """By key, a hash of each setting that says which data a task reads."""
    values = {".".join(key): value for key, value in flat(config).items() if key[0] != "task" and value}
    paths = {*task_keys().paths, *flat(config).get(("task", "paths"), ())}
    places = {key: values[key] for key in ("conversation.chat",) if key in values}
    places["conversation"] = str(values.get("conversation._target_", "")).rpartition(".")[2]
    for key, value in values.items():
        if key in paths or key.endswith("path"):
            places[key] = os.path.realpath(os.path.expanduser(str(value)))
    return {key: digest(str(place))[:12] for key, place in places.items()}


def check(composed: Composed) -> Experiment:
    """Validate the settings. The task gets every key that the output, the runner and the models do not."""
    rest = dict(composed.values)
    choice = validated(_TaskChoice, rest.pop("task", None), "task")
    place = validated(
        OutputSettings, {key: rest.pop(key) for key in OutputSettings.model_fields if key in rest}
    )
    limits = {key: rest.pop(key) for key in Policy.model_fields if key in rest}
    policy = validated(Policy, limits | {"runs_dir": place.runs_dir})
    study = validated(StudySettings, rest.pop("study", {}), "study")
    named = {role: model_of(rest.pop(role, None), role, composed) for role in choice.roles}
    composed = replace(composed, values=composed.values | {role: each.values for role, each in named.items()})
    models = {role: each.settings for role, each in named.items()}
    if isinstance(rest.get(choice.head), dict):
        rest[choice.head] = {"name": composed.choices.get(choice.head) or choice.head, **rest[choice.head]}
    task = build({"_target_": choice.target, **rest}, "")
    return Experiment(composed, place, policy, models, task, study, named)


def model_of(values: object, role: str, composed: Composed) -> NamedModel:
    if not isinstance(values, dict):
        raise InputError(f"`{role}` must be a model's settings. Choose a preset, as in {role}=openai.")
    keys = map(key_of, composed.overrides)
    typed = [key.removeprefix(f"{role}.") for key in keys if key.startswith(f"{role}.")]
    try:
        return named_model(values, model_preset(str(values.get("preset"))), typed, role)
    except ValidationError as error:
        raise InputError(explain(error, role)) from error


def masked(value: Any) -> Any:
    """JSON-like values that can be stored: with no known secret, and no undecoded byte."""
    return mask_fields(value, decoded)


def validated(shape: type[M], values: object, key: str = "") -> M:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise InputError(explain(error, key)) from error


def stored_config(values: Mapping[str, Any], choices: Mapping[str, str | None]) -> dict[str, Any]:
    """The settings to store, with no secret, email address or phone number in them."""
    chosen = {group: option for group, option in choices.items() if option and not group.startswith("hydra")}
    personal = {*task_keys().personal, *values.get("task", {}).get("personal", ())}
    return {
        **_cleaned(masked(values), "", personal),
        "choices": chosen,
        "package_version": __version__,
        "git_commit": _commit(),
    }


def _cleaned(value: Any, key: str, personal: set[str]) -> Any:
    if key in personal or key.endswith(".path"):
        return _redacted(value)
    if isinstance(value, dict):
        return {name: _cleaned(each, f"{key}.{name}".lstrip("."), personal) for name, each in value.items()}
    return scrub(value) if key.endswith(("url", "uri")) and isinstance(value, str) else value


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {_redacted(key): _redacted(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return None if value is None else redact(str(value))


@cache
def _commit() -> str | None:
    """The commit of the checkout that the package runs from, or that pip installed it from."""
    if (PACKAGE.parent / ".git").exists():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            describe = "git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"
            return subprocess.check_output(
                describe, cwd=PACKAGE, text=True, stderr=subprocess.DEVNULL
            ).strip()
    with contextlib.suppress(metadata.PackageNotFoundError, KeyError):
        origin = json.loads(metadata.distribution("receipts-exp").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])
    return None
