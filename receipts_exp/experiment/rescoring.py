"""Score by today's code the stored rows that a command does not ask for, so that no mean mixes two rules.

They are the samples past a shorter rerun's count, and those of other groups on the same data. It is free: a
row whose prompt has changed becomes pending, and is paid for when it is next asked for.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from receipts_exp.config.overrides import key_of
from receipts_exp.config.stored import OF_THIS_MACHINE, flat, is_under, nested, recall
from receipts_exp.errors import InputError
from receipts_exp.events import listening_to_nothing
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.settings import Experiment, OutputSettings, check
from receipts_exp.runner.forecast import replayed_rows
from receipts_exp.runner.job import Job, Policy
from receipts_exp.runner.ledger import History
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.records import Group
from receipts_exp.store.results import encode


def with_counts(groups: Sequence[Group], experiments: Sequence[Experiment], folder: RunFolder) -> list[Group]:
    """The groups, each with the numbers that gave it more samples than it is now asked for, if any did."""
    stored = {group.id: group for group in folder.groups()}
    samples = defaultdict(set)
    for row in folder.results.read():
        samples[row.group].add(row.sample)
    found = []
    for group, experiment in zip(groups, experiments, strict=True):
        old = stored.get(group.id)
        if old and not group.is_exhaustive and not samples[group.id] <= set(group.planned):
            then, now = (
                _numbers(folder.config(old), experiment),
                _numbers(experiment.composed.values, experiment),
            )
            counts = {key: value for key, value in then.items() if now.get(key, value) != value}
            is_widest = samples[group.id] <= set(old.planned)
            group = replace(group, counts=counts if is_widest else counts | old.counts)
        found.append(group)
    return found


def _numbers(config: Mapping[str, Any], experiment: Experiment) -> dict[str, int | None]:
    """The task's own settings that could be a count or a limit."""
    others = {"task", "study", *experiment.models, *Policy.model_fields, *OutputSettings.model_fields}
    return {
        ".".join(key): value
        for key, value in flat(config).items()
        if key[0] not in others and (value is None or type(value) is int)
    }


def score_other_rows(batch: Batch, folder: RunFolder, stored_rows: Collection[tuple[str, str]]) -> None:
    """`stored_rows` has the group and the sample of each row that had a result before the command."""
    asked = {job.id: job for job in batch.jobs}
    data = {(group.task.name, group.data) for group in batch.groups}
    codes = {job.task.spec.code for job in batch.jobs} - {None}
    samples = defaultdict(set)
    for id, sample in stored_rows:
        samples[id].add(sample)
    for group in folder.groups():
        others = samples[group.id] - set(asked[group.id].task.spec.samples if group.id in asked else ())
        is_comparable = (group.task.name, group.data) in data and group.has_recipe and not group.dropped
        if (
            not (others and is_comparable)
            or group.scored_by in codes
            or (group.is_exhaustive and group.id in asked)
        ):
            continue
        if group.facts.get("own_memory") and group.id not in asked:  # its service is not called unasked
            continue
        if job := _reopened(group, batch, folder):
            _write(job, others, folder)


def _reopened(group: Group, batch: Batch, folder: RunFolder) -> Job | None:
    """The group's job with all of its samples. None if this command lacks a file or code that it needs."""
    counts = {tuple(key.split(".")): value for key, value in group.counts.items()}
    own = [
        experiment
        for experiment, job in zip(batch.experiments, batch.jobs, strict=True)
        if job.id == group.id
    ]
    with contextlib.suppress(InputError), listening_to_nothing():
        if own:
            composed = own[0].composed
        else:
            config = folder.config(group)
            needed = (*recall(config, [], batch.composer).missing, *OF_THIS_MACHINE)
            typed = batch.experiments[0].composed.overrides
            words = [word for word in typed if "=" in word and is_under(key_of(word), needed)]
            composed = recall(config, words, batch.composer).composed
        values = flat(composed.values)
        values |= {key: value for key, value in counts.items() if key in values}
        job = check(replace(composed, values=nested(values) | {"redo_failed": False})).job(batch.memo)
        return job if job.id == group.id else None
    return None


def _write(job: Job, samples: Collection[str], folder: RunFolder) -> None:
    current = {row.sample: encode(row) for row in folder.results.read() if row.group == job.id}
    rows = replayed_rows(job, samples, History(folder))
    with folder.locks.folder():
        for row in rows:
            if encode(row) != current.get(row.sample):
                folder.results.append(row)
        (group,) = (group for group in folder.groups() if group.id == job.id)
        if current.keys() <= {row.sample for row in rows}:
            folder.store_group(replace(group, task=job.task.info, scored_by=job.task.spec.code))
