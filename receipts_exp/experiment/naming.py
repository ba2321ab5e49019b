"""Keep unrelated data out of a run that the user did not name. It goes to `NAME-2`, `NAME-3` and so on."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from receipts_exp.analysis.summary import view_of
from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import key_of
from receipts_exp.config.presets import presets
from receipts_exp.experiment.settings import Experiment, data_places
from receipts_exp.runner.job import Job
from receipts_exp.store.folder import MARKER, RunFolder
from receipts_exp.store.records import Group


def is_named(experiment: Experiment, composer: Composer) -> bool:
    """Whether the command, or a preset of the user's own, says which run is meant."""
    composed, place = experiment.composed, experiment.place
    if {"name", "output_dir"} & set(
        map(key_of, composed.overrides)
    ) or place.output_dir != place.runs_dir / place.name:
        return True
    preset = composed.choices.get("experiment")
    is_own_preset = preset is not None and preset not in presets()
    return is_own_preset and place.name != composer.defaults_for(composed).values["name"]


def numbered_runs(default: Path) -> list[Path]:
    """The runs `NAME-2`, `NAME-3` and so on that exist, in order."""
    numbered = {
        int(found[1]): path
        for path in default.parent.glob("*")
        if (found := re.fullmatch(rf"{re.escape(default.name)}-(\d+)", path.name))
    }
    return [path for _, path in sorted(numbered.items()) if (path / MARKER).is_file()]


def unused_run(default: Path) -> Path:
    if not (default / MARKER).is_file():
        return default
    paths = (default.with_name(f"{default.name}-{number}") for number in count(2))
    return next(path for path in paths if not path.exists())


def belongs_in(folder: RunFolder, opened: Sequence[tuple[Experiment, Job]]) -> bool:
    """Whether the folder is empty, or holds the data of one of these groups, perhaps before an edit."""
    stored = folder.groups()
    return not stored or any(
        _is_related(experiment, job, group, folder) for experiment, job in opened for group in stored
    )


def _is_related(experiment: Experiment, job: Job, old: Group, folder: RunFolder) -> bool:
    spec = job.task.spec
    if job.task.info.name != old.task.name:
        return False
    if spec.data == old.data:
        return True
    then = data_places(folder.config(old)) if old.places is None else old.places
    now = data_places(experiment.composed.values)
    moved = {key for key in then.keys() | now.keys() if then.get(key) != now.get(key)}
    if spec.is_exhaustive:
        kept = len(set(old.planned).intersection(spec.samples))
        if not (2 * kept > len(old.planned) or (kept and not moved)):
            return False
    return job.id == old.id or view_of(job.task.info).is_edited_data(old.facts, spec.facts, moved)
