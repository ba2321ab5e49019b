"""Gather a command's groups and check them all, so that a typo in the second job costs nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from receipts_exp.analysis.summary import view_of
from receipts_exp.config.composer import Composer, Sweep
from receipts_exp.config.overrides import for_hydra
from receipts_exp.errors import InputError
from receipts_exp.events import emit, tell, warn
from receipts_exp.experiment.earlier_defaults import as_they_ran
from receipts_exp.experiment.hosts import check_one_place, other_place
from receipts_exp.experiment.judges import Opened, jobs_with_judges, with_judges
from receipts_exp.experiment.naming import belongs_in, is_named, numbered_runs, unused_run
from receipts_exp.experiment.settings import Experiment, OutputSettings, check
from receipts_exp.experiment.study import check_study
from receipts_exp.reports.formats import short_setting
from receipts_exp.runner.job import Job
from receipts_exp.store.folder import MARKER, RunFolder, place
from receipts_exp.store.records import Group


@dataclass(frozen=True)
class Batch:
    """The groups of one command, ready to run or to plan. The three lists are in the same order."""

    experiments: list[Experiment]
    jobs: list[Job]
    groups: list[Group]
    folder: RunFolder | None
    """None if the run is new."""
    composer: Composer
    has_launcher: bool
    words: Sequence[str] = ()
    """As they were typed."""
    multirun: bool = False
    command: str = "run"
    is_addressed: bool = True
    """False if its models have their presets' addresses for want of their own. It may then only be priced."""
    memo: dict[object, Any] = field(default_factory=dict)
    """The data that has been loaded."""

    @property
    def output(self) -> OutputSettings:
        return self.experiments[0].place

    @property
    def cap(self) -> float:
        return self.jobs[0].policy.cap


def assemble(words: Sequence[str], composer: Composer, *, multirun: bool = False) -> Batch:
    """From KEY=VALUE words to groups. It reads the data, but writes nothing and calls no model."""
    sweep, experiments = _checked_sweep(words, composer, multirun)
    place, memo = experiments[0].place, dict[object, Any]()
    folder, opened = _opened_in(place.output_dir, experiments, composer, memo)
    stays = is_named(experiments[0], composer) or _can_join(folder, opened)
    home = place.output_dir if stays else _other_home(experiments, composer, memo)
    if home != place.output_dir:
        name = str(home.relative_to(place.runs_dir))
        tell(
            f"Note: {place.output_dir} holds other data, or replies from another place, so this run is "
            f"{name}. To choose its name, or to add it to another run, set `name`."
        )
        words = [*words, f"name={name}"]
        sweep, experiments = _checked_sweep(words, composer, multirun)
        folder, opened = _opened_in(home, experiments, composer, memo)
    opened = with_judges(opened, folder)
    check_one_place([job for _, job in opened], folder)
    batch = gather(opened, composer, folder)
    has_launcher = sweep.has_launcher and _suits_a_launcher(batch.experiments[0], batch.jobs)
    return replace(batch, has_launcher=has_launcher, words=words, multirun=multirun, memo=memo)


def _checked_sweep(
    words: Sequence[str], composer: Composer, multirun: bool
) -> tuple[Sweep, list[Experiment]]:
    sweep = composer.sweep(for_hydra(words, multirun=multirun, keys=composer.keys), multirun=multirun)
    experiments = [check(job) for job in sweep.jobs]
    check_one_run(experiments)
    return sweep, experiments


def _opened_in(
    path: Path, experiments: Sequence[Experiment], composer: Composer, memo: dict[object, Any]
) -> tuple[RunFolder | None, list[Opened]]:
    folder = RunFolder(path) if (path / MARKER).exists() else None
    return folder, list(as_they_ran(experiments, composer, folder, memo))


def _can_join(folder: RunFolder | None, opened: Sequence[Opened]) -> bool:
    """Whether this is an existing run that the groups may join without the user naming it."""
    return (
        folder is not None
        and belongs_in(folder, opened)
        and not other_place(jobs_with_judges(opened), folder)
    )


def _other_home(experiments: Sequence[Experiment], composer: Composer, memo: dict[object, Any]) -> Path:
    """Where an unnamed run goes if it cannot join the one of its default name, or there is none."""
    default = experiments[0].place.output_dir
    for path in numbered_runs(default):
        if _can_join(*_opened_in(path, experiments, composer, memo)):
            return path
    return unused_run(default)


def gather(opened: Iterable[tuple[Experiment, Job]], composer: Composer, folder: RunFolder | None) -> Batch:
    existing = folder.groups() if folder else []
    made: dict[str, tuple[Experiment, Job, Group]] = {}
    for experiment, job in opened:
        group = experiment.group(job, check(composer.defaults_for(experiment.composed)))
        _check_twins(made.setdefault(job.id, (experiment, job, group))[2], group)
    experiments, jobs, groups = map(list, zip(*made.values(), strict=True))
    groups = labelled(groups, [each.place.label for each in experiments], existing)
    check_study(experiments[0].study, groups, folder)
    _warn_of_edits(groups, existing)
    _warn_of_imports(groups, existing)
    used = ((each, stage.role) for each, job, _ in made.values() for stage in job.task.spec.stages)
    for notice in dict.fromkeys(notice for each, role in used for notice in each.named[role].notices):
        emit(notice)
    for note in dict.fromkeys(note for group in groups for note in group.notes):
        tell(f"Note: {note}")
    return Batch(experiments, jobs, place(groups, existing), folder, composer, False)


def _suits_a_launcher(experiment: Experiment, jobs: Sequence[Job]) -> bool:
    if experiment.study.stop_early:
        warn("With study.stop_early, groups advance together, so they run in this process, with no launcher.")
    elif sum(bool(job.stages) for job in jobs) > 1:
        warn(
            "With a launcher, each group runs by itself. The cap holds over all of them, but if it stops the "
            "run, they may be left unequal, and with samples half done."
        )
    return not experiment.study.stop_early


def check_one_run(experiments: list[Experiment]) -> None:
    shared: dict[str, set[object]] = {
        "output_dir": {each.place.output_dir for each in experiments},
        "study": {each.study for each in experiments},
        "cap": {each.policy.cap for each in experiments},
        "monthly_cap": {each.policy.monthly_cap for each in experiments},
        "concurrency": {each.policy.concurrency for each in experiments},
        "timeout": {each.policy.timeout for each in experiments},
    }
    for key, values in shared.items():
        if len(values) > 1:
            cure = "name" if key == "output_dir" else key
            raise InputError(
                f"The jobs of a sweep share one {key}, but these differ in it. Set one `{cure}`."
            )


def _check_twins(first: Group, other: Group) -> None:
    """Two jobs may give one group, as `random` does under two efforts. They must then ask for the same."""
    if (first.planned, first.retry_times) != (other.planned, other.retry_times):
        raise InputError(
            f"This sweep makes the group '{first.label}' twice: counts, limits and retries do not "
            "make a new group. Give them one value, or use a separate `name` for each."
        )


def _warn_of_edits(groups: list[Group], existing: list[Group]) -> None:
    """A new group with an old one's settings means that a prompt or the data was edited."""
    known = {group.id for group in existing}
    by_label = {group.label: group for group in existing if group.has_recipe}
    for group in groups:
        if group.id not in known and (old := by_label.get(group.label)):
            warn(f"{what_changed(old, group)} This makes a new group beside it, with calls of its own.")


def what_changed(old: Group, new: Group) -> str:
    parts = {
        key.rpartition(".")[2] for key in new.parts | old.parts if new.parts.get(key) != old.parts.get(key)
    }
    edit = "The prompt was edited" if parts == {"prompt"} else f"These changed: {', '.join(sorted(parts))},"
    why = view_of(new.task).why_other_data(old.facts, new.facts) if new.data != old.data else None
    return f"{edit} since '{old.label}' ran.{f' {why}' if why else ''}"


def _warn_of_imports(groups: list[Group], existing: list[Group]) -> None:
    known = {group.id for group in existing}
    paid = {group.head for group in groups if group.roles and group.id not in known}
    if old := [f"'{group.label}'" for group in existing if not group.has_recipe and group.head in paid]:
        warn(
            f"The replies of {', '.join(old)} were imported without their prompts or their text, so none "
            "can be reused. This command makes groups of its own, and pays for every sample of them."
        )


def labelled(groups: Sequence[Group], labels: Sequence[str | None], existing: Sequence[Group]) -> list[Group]:
    """Where a sweep gives several groups one label, each adds what sets it apart from the others."""
    sharing, known = defaultdict(list), {group.id: group for group in existing}
    for group, label in zip(groups, labels, strict=True):
        sharing[label].append(group)
    named = []
    for group, label in zip(groups, labels, strict=True):
        name = group.label if label is None else " ".join([label, *_apart(group, sharing[label])])
        if (old := known.get(group.id)) and old.dropped:
            tell(f"Note: '{old.label}' was dropped. Running it brings it back.")
        if old and label is not None and old.label != name:
            tell(f"Note: '{old.label}' has these settings, and keeps its name: `label` names a new group.")
        named.append(replace(group, label=name))
    return named


def _apart(group: Group, sweep: Sequence[Group]) -> list[str]:
    words = [group.head] if len({each.head for each in sweep}) > 1 else []
    alike = [each for each in sweep if each.head == group.head]
    for key in group.changed:
        if any(each.traits.get(key) != group.traits[key] for each in alike):
            words.append(f"{key}={short_setting(group.traits[key])}")
    return words
