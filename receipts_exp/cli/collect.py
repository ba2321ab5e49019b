"""Gather a command's groups and check them all, so that a typo in job 2 costs nothing."""

import argparse
import contextlib
import io
from dataclasses import dataclass, replace
from typing import Any

from receipts_exp.cli.composer import Composer
from receipts_exp.cli.experiment import Experiment, Place, check
from receipts_exp.cli.overrides import for_hydra
from receipts_exp.cli.printing import say, warn
from receipts_exp.errors import InputError
from receipts_exp.runner.job import Job
from receipts_exp.secrets import scrub
from receipts_exp.store.folder import MARKER, RunFolder, place
from receipts_exp.store.records import Group


@dataclass(frozen=True)
class Entry:
    experiment: Experiment
    job: Job
    group: Group


@dataclass(frozen=True)
class Collected:
    entries: list[Entry]
    folder: RunFolder | None
    """None if the run is new."""
    composer: Composer
    has_launcher: bool

    @property
    def place(self) -> Place:
        return self.entries[0].experiment.place

    @property
    def jobs(self) -> list[Job]:
        return [entry.job for entry in self.entries]

    @property
    def cap(self) -> float:
        return self.entries[0].job.policy.cap


def collect(args: argparse.Namespace) -> Collected | None:
    """None if a flag asked only for what Hydra knows, which has then been printed."""
    composer = Composer(args.config_dir, args.config_path, args.config_name)
    overrides = for_hydra(args.overrides, multirun=args.multirun)
    if args.cfg or args.info or args.hydra_help:
        _inform(args, composer, overrides)
        return None
    sweep = composer.sweep(overrides, multirun=args.multirun)
    experiments = [check(job) for job in sweep.jobs]
    _check_one_run(experiments)
    output_dir = experiments[0].place.output_dir
    folder = RunFolder(output_dir) if (output_dir / MARKER).exists() else None

    memo: dict[object, Any] = {}
    entries: dict[str, Entry] = {}
    for experiment in experiments:
        job = experiment.job(memo)
        entry = Entry(
            experiment, job, experiment.group(job, check(composer.defaults_for(experiment.composed)))
        )
        _check_twins(entries.setdefault(job.id, entry), entry)
    existing = folder.groups() if folder else []
    _warn_of_edits([entry.group for entry in entries.values()], existing)
    placed = place([entry.group for entry in entries.values()], existing)
    labelled = [replace(entry, group=group) for entry, group in zip(entries.values(), placed, strict=True)]
    for note in dict.fromkeys(note for group in placed for note in group.notes):
        say(f"Note: {note}")
    return Collected(labelled, folder, composer, sweep.has_launcher)


def _check_one_run(experiments: list[Experiment]) -> None:
    shared: dict[str, set[object]] = {
        "output_dir": {each.place.output_dir for each in experiments},
        "cap": {each.policy.cap for each in experiments},
        "concurrency": {each.policy.concurrency for each in experiments},
        "timeout": {each.policy.timeout for each in experiments},
    }
    for key, values in shared.items():
        if len(values) > 1:
            cure = "name" if key == "output_dir" else key
            raise InputError(
                f"The jobs of a sweep share one {key}, but these differ in it. Set one `{cure}`."
            )


def _check_twins(first: Entry, other: Entry) -> None:
    """`random` under two efforts is one group, run once. Two counts of Poems for one group are a mistake."""
    if (first.group.planned, first.group.retry_times) != (other.group.planned, other.group.retry_times):
        raise InputError(
            f"This sweep makes the group '{first.group.label}' twice: counts, limits and retries do not "
            "make a new group. Give them one value, or use a separate `name` for each."
        )


def _warn_of_edits(groups: list[Group], existing: list[Group]) -> None:
    """A new group with an old one's settings means that a prompt or the data was edited."""
    known = {group.id for group in existing}
    by_label = {group.label: group for group in existing if not group.imported}
    for group in groups:
        if group.id not in known and (old := by_label.get(group.label)):
            parts = {
                key.rpartition(".")[2]
                for key in {**group.parts, **old.parts}
                if group.parts.get(key) != old.parts.get(key)
            }
            edit = (
                "The prompt was edited"
                if parts == {"prompt"}
                else f"These changed: {', '.join(sorted(parts))},"
            )
            warn(f"{edit} since '{old.label}' ran. This makes a new group beside it, with calls of its own.")


def _inform(args: argparse.Namespace, composer: Composer, overrides: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as text, composer.explaining(overrides):
        if args.cfg:
            if args.resolve:
                check(composer.compose(overrides))  # so that the tokens are known, and masked
            composer.hydra.show_cfg(composer.name, overrides, args.cfg, args.package, args.resolve)
        elif args.info:
            composer.hydra.show_info(args.info, composer.name, overrides)
        else:
            from hydra._internal.utils import get_args_parser

            composer.hydra.hydra_help(
                composer.name, get_args_parser(), argparse.Namespace(overrides=overrides)
            )
    print(scrub(text.getvalue()), end="")
