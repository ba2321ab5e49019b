"""Copy a run for someone else: all that its reports and `resume` need, and nothing of this machine."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from receipts_exp.config.presets import task_keys
from receipts_exp.config.stored import OF_THIS_MACHINE, flat, is_under, nested
from receipts_exp.experiment.running import is_private, publishable
from receipts_exp.published.no_text import NoText
from receipts_exp.secrets import MASK, mask
from receipts_exp.store import journal, results
from receipts_exp.store.files import replace_file
from receipts_exp.store.folder import RunFolder, read_sittings, write_sitting
from receipts_exp.store.records import IMPORTED, Correction, Reserve, Row
from receipts_exp.store.reviews import Graded, add_ratings, current, save_review
from receipts_exp.store.run import Run, read_run
from receipts_exp.task import Result
from receipts_exp.tasks.documents import SKIPPED
from receipts_exp.tasks.questions import SKETCH


def copy_run(run: Run, folder: RunFolder, *, imported: bool, salt: str | None = None) -> Run:
    """Fill an empty run folder with what the run's report rests on. With a `salt`, no text goes along.

    Dropped groups, withdrawn questions, outdated replies and earlier reviews leave only their cost, and the
    scores that verdicts must allow for.
    """
    strip, keys = NoText(run, salt) if salt else None, task_keys()
    folder.set_study(run.folder.study)
    shown = {(data.group.id, row.sample) for data in run.groups for row in data.rows}
    stored = [replace(x, imported=imported or x.imported) for x in run.folder.groups() if not x.dropped]
    configs = [_recipe(run.folder.config(group)) for group in stored]
    # Scores that come from elsewhere are worked out anew at the first resume.
    groups = [
        replace(
            group,
            scored_by=None,
            places={},
            facts={key: value for key, value in group.facts.items() if key != SKETCH},
            dropped_rivals=run.dropped_rivals(group),
            notes=tuple(map(_without_names, group.notes)),
        )
        for group in stored
    ]
    groups = list(map(strip.group, groups)) if strip else groups
    folder.register(list(zip(groups, map(strip.config, configs) if strip else configs, strict=True)))

    def write(to: RunFolder, rows: list[Row]) -> None:
        replace_file(to.results.path, map(results.encode, map(strip.row, rows) if strip else rows))

    rows = [row for row in run.folder.results.read() if (row.group, row.sample) in shown]
    withdrawn = [
        Row(row.group, row.sample, Result(row.result.status, row.result.metrics))
        for data in run.groups
        for row in data.withdrawn
    ]
    write(folder, [*rows, *withdrawn])
    reviews = _reviews_in_use(run, shown)
    grades = [Row(graded.review.id, *result) for graded in reviews for result in graded.results.items()]
    for graded in reviews:
        write(save_review(folder, strip.review(graded.review) if strip else graded.review), grades)
    add_ratings(folder, [strip.rating(each) if strip else each for each in run.ratings])
    for sitting in read_sittings(run.folder):
        words = (publishable(word, keys.personal, keys.paths) for word in sitting.arguments)
        sitting = replace(sitting, stamp=None, arguments=tuple(words))
        write_sitting(folder, strip.sitting(sitting) if strip else sitting)
    if any(isinstance(record, Correction) for record in run.journal.records):
        folder.upgrade()
    replace_file(folder.journal().path, _journal(run, _calls_in_use(run, reviews), strip, imported))
    return read_run(folder)


def _without_names(note: str) -> str:
    return "Some files of the folder were skipped." if note.startswith(SKIPPED) else note


def _reviews_in_use(run: Run, shown: Collection[tuple[str, str]]) -> list[Graded]:
    """The reviews that the report shows, each with only its controls and its grades of these samples."""
    found = []
    for graded in current(run.reviews):
        items = tuple(item for item in graded.review.items if all(sample in shown for sample in item.samples))
        grades = {item.key: graded.results[item.key] for item in items if item.key in graded.results}
        found.append(Graded(replace(graded.review, items=items), grades))
    return found


def _calls_in_use(run: Run, reviews: Sequence[Graded]) -> set[str]:
    """The ids of the calls that a shown result rests on, or that an unfinished sample will."""
    latest = {call.reserve.step: call.reserve.request for call in run.journal.calls.values()}
    graded_items = {key for graded in reviews for key in graded.results}
    found = {
        id
        for id, call in run.journal.calls.items()
        if call.is_control or (call.reserve.stage == "review" and call.reserve.sample in graded_items)
    }
    for data in run.groups:
        steps = {step for row in data.rows for step in row.steps}
        finished = {row.sample for row in data.rows if row.result.status != "pending"}
        for call in data.calls:
            reserve = call.reserve
            is_current = reserve.request == latest[reserve.step]
            if is_current and (reserve.step in steps or reserve.sample not in finished):
                found.add(reserve.call)
    return found


def _recipe(config: Mapping[str, Any]) -> dict[str, Any]:
    paths = {*task_keys().paths, *flat(config).get(("task", "paths"), ())}
    return nested(
        {
            key: MASK if value and key[0] != "task" and is_private(".".join(key), paths) else value
            for key, value in flat(config).items()
            if not is_under(".".join(key), (*OF_THIS_MACHINE, "monthly_cap"))
        }
    )


def _journal(run: Run, in_use: Collection[str], strip: NoText | None, imported: bool) -> Iterator[bytes]:
    calls = run.journal.calls
    for record in run.journal.records:
        texts: Iterable[str] = ()
        if isinstance(record, Reserve):  # a reply with no text must answer no request
            request = record.request if record.call in in_use and not strip else IMPORTED
            record = replace(record, request=request, imported=imported or record.imported)
        elif isinstance(record, Correction):  # an error may quote its prompt or its reply
            changes = {
                id: change if id in in_use else replace(change, error=None)
                for id, change in record.changes.items()
            }
            record = replace(record, changes=changes)
        elif record.call not in in_use:
            record = replace(record, error=None)
        elif not strip:
            texts = map(mask, run.journal.reply(calls[record.call]))
        yield journal.encode(strip.record(record) if strip else record, *texts)


def new_folder(path: Path, run: Run) -> RunFolder:
    """Its id says nothing of the original's, which is the salt of an export."""
    return RunFolder.create(path, run.name, "export")
