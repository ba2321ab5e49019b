"""Go on with a run from its folder alone: its stored groups and study, with what the user types over them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from receipts_exp.config.composer import Composer, check_sweep
from receipts_exp.config.overrides import for_hydra, key_of
from receipts_exp.config.stored import OF_THIS_MACHINE, Recalled, flat, is_under, recall, words_for
from receipts_exp.errors import InputError
from receipts_exp.events import tell, warn
from receipts_exp.experiment.batch import Batch, check_one_run, gather, what_changed
from receipts_exp.experiment.hosts import check_one_place
from receipts_exp.experiment.judges import with_judges
from receipts_exp.experiment.limits import allowed_cap, with_listed_prices
from receipts_exp.experiment.mirroring import runs_dir_of, warn_of_stored_address
from receipts_exp.experiment.planning import plan_batch
from receipts_exp.experiment.settings import Experiment, check
from receipts_exp.reports.commands import command_line, name_to_type
from receipts_exp.reports.formats import counted, listed
from receipts_exp.runner.job import Job
from receipts_exp.secrets import MASK, scrub
from receipts_exp.store.folder import RunFolder, own_groups, read_sittings
from receipts_exp.store.records import Group
from receipts_exp.task import OutOfReach

_FIXED = ("task", "experiment", "name", "output_dir", "hydra")
_SHARED = ("cap", "monthly_cap", "concurrency", "timeout", "tracking")
"""A command has one value of each, so they come from the run's last command."""
_MOST_NAMED = 6


@dataclass(frozen=True)
class Resumed:
    batch: Batch
    lacks: str | None = None
    """If the user has yet to name the endpoint, how. The batch may then be priced, but not run."""


@dataclass(frozen=True)
class _Stored:
    group: Group
    config: dict[str, Any]
    needs: dict[str, Any]
    """Values that the folder may not choose."""
    is_own: bool
    """Its config was written in this very folder, and not copied or imported."""
    cap_not_taken: Any = None


def resumed(
    folder: RunFolder,
    words: Sequence[str],
    composer: Composer,
    runs_dir: Path | None = None,
    *,
    multirun: bool = False,
    only_pricing: bool = False,
    roles: Collection[str] = (),
) -> Resumed:
    """It reads the data, but writes nothing and calls no model. `roles` are any that come into use."""
    if fixed := [key for key in map(key_of, words) if is_under(key.replace("/", "."), _FIXED)]:
        raise InputError(f"`resume` takes {fixed[0]} from the run. To choose it, use `receipts run`.")
    jobs = composer.expand(for_hydra(words, multirun=multirun, keys=composer.keys))
    check_sweep(jobs, is_allowed=multirun)
    stored = _stored(folder, composer, roles)
    if others := [f"'{x.label}'" for x in folder.groups() if not x.dropped and x.id not in stored]:
        text = (
            f"{listed(others, _MOST_NAMED)} cannot go on: the folder lacks the settings or the replies, as "
            "after an import of traces alone or with --no-text. `receipts run` makes new samples, and pays "
            "for all."
        )
        if not stored:
            raise InputError(text)
        warn(text)
    if not stored:
        raise InputError(f"{folder.name} has no group to go on with. Make one with `receipts run`.")
    wanted = _wanted(list(stored.values()))
    found = [(x, each) for x in stored.values() for each in _recalled(x, wanted, jobs, composer)]
    if unused := set.intersection(*(set(each.left_out) for _, each in found)):
        raise found[0][1].left_out[min(unused)]

    needed = {key for old in stored.values() for key in old.needs}
    lacks, missing = None, {key for old, each in found for key in each.missing if key in old.needs}
    if missing:
        arguments = resume_arguments(folder, composer, words, runs_dir, multirun=multirun, roles=roles)
        lacks = _how_to_give(command_line(["resume", name_to_type(folder), *arguments]), missing)
        if not all(_is_of_an_endpoint(key, composer) for key in missing):
            raise InputError(lacks)
    own = {"name": folder.name, "output_dir": str(folder.path)}
    own["runs_dir"] = str(runs_dir or runs_dir_of(folder, found[0][0].config))
    try:
        checked = [(old, each, _checked(old, each, own, composer)) for old, each in found]
    except InputError as error:
        raise InputError(lacks or str(error)) from error
    check_one_run([experiment for *_, experiment in checked])
    memo: dict[object, Any] = {}
    opened = _opened(checked, stored, composer, memo)
    # A group that called no model may do so now, and must not send its text where the run never would have.
    unasked = {
        stage.role
        for now, _, job in opened
        for stage in job.task.spec.stages
        if any(is_under(key, [stage.role]) for key in now.missing.keys() - missing)
    }
    if not unasked <= set(roles):
        used = {*unasked, *roles}
        return resumed(
            folder, words, composer, runs_dir, multirun=multirun, only_pricing=only_pricing, roles=used
        )
    if not checked[0][2].place.tracking.uri and checked[0][2].place.tracking.enabled:
        warn_of_stored_address(found[0][0].config, "tracking.uri=")
    judged = [each[1:] for each in opened]
    if not lacks:
        judged = with_judges(judged, folder)
        check_one_place([job for _, job in judged], folder)
    _tell_of_limits(checked, words)
    batch = gather(judged, composer, folder)
    if new := [f"'{group.label}'" for group in batch.groups if group.id not in stored]:
        warn(
            f"These settings change the results, so they make {counted(len(new), 'new group')} beside the "
            f"stored ones: {listed(new, _MOST_NAMED)}. Only replies to the very same requests are reused."
        )
    groups = [replace(x, changed=stored[x.id].group.changed) if x.id in stored else x for x in batch.groups]
    batch = replace(
        batch,
        groups=groups,
        words=words,
        multirun=multirun,
        command="resume",
        is_addressed=not lacks,
        memo=memo,
    )
    if lacks and not only_pricing:
        asks_for_more = any(
            not is_under(key_of(word), (*needed, *OF_THIS_MACHINE, *_SHARED)) for word in words
        )
        if asks_for_more or any(each.samples_left for each in plan_batch(batch).forecasts):
            raise InputError(lacks)
    return Resumed(batch, lacks)


def _stored(folder: RunFolder, composer: Composer, roles: Collection[str]) -> dict[str, _Stored]:
    configs = {x.id: (x, folder.config(x)) for x in folder.groups() if x.has_recipe and not x.dropped}
    configs = {id: each for id, each in configs.items() if isinstance(each[1].get("choices"), dict)}
    asked = [id for sitting in read_sittings(folder) for id in sitting.samples if id in configs]
    # Release 1.0 recorded no commands. A cap is seldom lowered.
    by_cap = sorted(configs, key=lambda id: isinstance(cap := configs[id][1].get("cap"), int | float) and cap)
    last_id, own = (asked or by_cap or [""])[-1], own_groups(folder)
    last = configs[last_id][1] if configs else {}
    shared = {key: last[key] for key in _SHARED if key in last}
    if "cap" in shared and last_id not in own:
        shared["cap"] = allowed_cap(shared["cap"], composer)
    cap_not_taken = last.get("cap") if last.get("cap") != shared.get("cap") else None
    # The folder itself keeps the study's metric and margin.
    shared["study"] = {
        "stop_early": flat(last).get(("study", "stop_early"), False),
        "metric": None,
        "margin": None,
    }
    found = {}
    for id, (group, config) in configs.items():
        config = {key: value for key, value in config.items() if key not in _SHARED} | shared
        is_known = group.roles or group.retry_times is None  # releases 1.0 and 1.1 stored no roles
        unused = composer.keys.roles - {*group.roles.values(), *roles} if is_known else ()
        missing = recall(config, [], composer).missing
        found[id] = _Stored(
            group,
            config,
            {k: v for k, v in missing.items() if not is_under(k, unused)},
            id in own,
            cap_not_taken,
        )
    return found


def _is_of_an_endpoint(key: str, composer: Composer) -> bool:
    """It says how a model is reached, and changes no result."""
    role, _, rest = key.partition(".")
    return role in composer.keys.roles and not rest.startswith("extra_body")


def _recalled(
    old: _Stored, wanted: Mapping[str, list[Any]], jobs: Sequence[Sequence[str]], composer: Composer
) -> list[Recalled]:
    """A file that some groups need goes only to them. Of several that the groups need, each takes its own."""
    others = {key for key in wanted if key not in old.needs and not _is_of_an_endpoint(key, composer)}
    implied = {choice for key, choice in composer.keys.implies.items() if key in wanted}
    own = dict.fromkeys(
        tuple(word for word in job if word not in implied and not is_under(key_of(word), others))
        for job in jobs
    )
    found = [recall(old.config, job, composer) for job in own]
    swept = [key for key, values in wanted.items() if len(values) > 1]
    misfits = [len(_differing(old, each, swept)) for each in found]
    return [each for each, count in zip(found, misfits, strict=True) if count == min(misfits)]


def _differing(old: _Stored, now: Recalled, keys: Sequence[str]) -> list[str]:
    then, values = flat(old.config), flat(now.composed.values)
    return [key for key in keys if then.get(path := tuple(key.split("."))) != values.get(path)]


def _wanted(every: Sequence[_Stored]) -> dict[str, list[Any]]:
    """For each key that any group needs, the values that the groups had."""
    wanted = defaultdict[str, list[Any]](list)
    for key in dict.fromkeys(key for each in every for key in each.needs):
        for each in (x for x in every if key in x.needs or x.group.retry_times is not None):
            if (
                value := flat(each.config).get(tuple(key.split(".")), each.needs.get(key))
            ) and value not in wanted[key]:
                wanted[key].append(value)
    return dict(wanted)


def _checked(old: _Stored, now: Recalled, own: Mapping[str, str], composer: Composer) -> Experiment:
    composed = replace(now.composed, values=_placed(old, now, own))
    if not old.is_own:
        composed = with_listed_prices(composed, composed.values["task"]["roles"], composer)
    return check(composed)


def _tell_of_limits(checked: Sequence[tuple[_Stored, Recalled, Experiment]], words: Sequence[str]) -> None:
    not_taken: dict[str, None] = {}
    for old, now, experiment in checked:
        if old.cap_not_taken is not None and "cap" not in map(key_of, words):
            not_taken[f"cap={old.cap_not_taken}"] = None
        for role, model in experiment.models.items() if not old.is_own else ():
            for key in ("input", "output"):
                stored = now.composed.values[role]["price"][key]
                is_stored = stored == flat(old.config).get((role, "price", key))
                if is_stored and isinstance(stored, int | float) and stored < getattr(model.price, key):
                    not_taken[f"{role}.price.{key}={stored:g}"] = None
    if not_taken:
        tell(
            "Note: This folder was made elsewhere, so the default cap and the listed prices hold. Its own "
            f"count only if you type them: {' '.join(not_taken)}"
        )


def _placed(old: _Stored, now: Recalled, own: Mapping[str, str]) -> dict[str, Any]:
    typed = set(map(key_of, now.composed.overrides))
    own_values = {"label": None, "show_samples": 0, "redo_failed": old.group.redo_after is not None}
    return (
        now.composed.values
        | {key: value for key, value in own_values.items() if key not in typed}
        | dict(own)
    )


def _opened(
    checked: Sequence[tuple[_Stored, Recalled, Experiment]],
    stored: Mapping[str, _Stored],
    composer: Composer,
    memo: dict[object, Any],
) -> list[tuple[Recalled, Experiment, Job]]:
    opened, too_long, edited = [], None, set[str]()
    for old, now, experiment in checked:
        try:
            job = experiment.job(memo)
        except OutOfReach as error:
            too_long = error
            continue
        files = [
            key for key in old.needs if composer.keys.is_path(key) and not _is_of_an_endpoint(key, composer)
        ]
        if job.id not in stored:
            _check_unchanged(old, now, experiment, files, composer, memo)
        elif job.task.spec.data != stored[job.id].group.data:
            edited.add(" or ".join(files) or "the data")
        opened.append((now, experiment, job))
    for keys in edited:
        warn(f"Something in {keys} has changed since the run was made. Only what is new is paid for.")
    if too_long and not opened:
        raise too_long
    return opened


def _check_unchanged(
    old: _Stored,
    now: Recalled,
    new: Experiment,
    files: Sequence[str],
    composer: Composer,
    memo: dict[object, Any],
) -> None:
    """A new group must come from a key that was typed, and not from a file that is no longer what it was."""
    others = [key for key in old.needs if key not in files and not _is_of_an_endpoint(key, composer)]
    if set(_differing(old, now, others)) - {key for key in others if MASK in str(old.needs[key])}:
        return
    kept = (*old.needs, *OF_THIS_MACHINE)
    words = [word for word in now.composed.overrides if "=" in word and is_under(key_of(word), kept)]
    as_it_was = check(recall(old.config, words, composer).composed)
    if (job := as_it_was.job(memo)).id != old.group.id:
        cure = (
            f"Give {' or '.join(files)} as it was then" if files else "Use the data and the code that it had"
        )
        raise InputError(
            f"{what_changed(old.group, as_it_was.group(job, new))} {cure}. For new groups, use `receipts "
            "run`."
        )


def _how_to_give(line: str, missing: set[str]) -> str:
    code = " --config-dir can give your own code instead." * any("_target_" in key for key in missing)
    return (
        f"The run was made with its own {listed(sorted(missing), _MOST_NAMED)}. A folder may be a "
        "stranger's, so it cannot choose a host, a file, a variable or code: your token and your text "
        f"would follow it.{code} Check these values, then type:\n{line}"
    )


def resume_arguments(
    folder: RunFolder,
    composer: Composer,
    words: Sequence[str],
    runs_dir: Path | None,
    *,
    multirun: bool = False,
    roles: Collection[str] = (),
) -> list[str]:
    """What must follow `receipts resume RUN`: these words, and any other that the folder cannot choose."""
    typed = list(map(key_of, words))
    wanted = _wanted(list(_stored(folder, composer, roles).values()))
    wanted = {key: values for key, values in wanted.items() if not any(is_under(x, [key]) for x in typed)}
    needed = [word for key, values in wanted.items() for word in words_for(key, values, composer)]
    flags = ["-m"] if multirun or any(len(values) > 1 for values in wanted.values()) else []
    if runs_dir not in (None, Path("runs")):
        flags += ["--runs-dir", str(runs_dir)]
    return [*flags, *config_flags(composer), *map(scrub, [*needed, *words])]


def config_flags(composer: Composer) -> Iterator[str]:
    for flag, path in (("--config-dir", composer.config_dir), ("--config-path", composer.config_path)):
        yield from (flag, path) if path else ()
    yield from ("--config-name", composer.name) if composer.name != "config" else ()


def arguments_after_a_stop(batch: Batch, folder: RunFolder, more: Sequence[str]) -> list[str]:
    """What must follow `receipts resume RUN` to go on with this command. `more` removes what stopped it."""
    kept = [key for key in OF_THIS_MACHINE if key.endswith(("data_dir", "url", "uri"))]
    words = [word for word in batch.words if key_of(word) in kept]
    return resume_arguments(folder, batch.composer, [*words, *more], batch.output.runs_dir)
