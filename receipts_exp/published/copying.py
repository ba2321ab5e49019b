"""Copy a run for someone else: all that its reports and `resume` need, and nothing of this machine."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from receipts_exp.config.presets import task_keys
from receipts_exp.config.stored import OF_THIS_MACHINE, flat, is_under, nested
from receipts_exp.experiment.running import is_private, publishable
from receipts_exp.published.no_text import NoText
from receipts_exp.secrets import MASK
from receipts_exp.store import journal, results
from receipts_exp.store.files import replace_file
from receipts_exp.store.folder import RunFolder, read_sittings, write_sitting
from receipts_exp.store.records import IMPORTED, Correction, Reserve, Row, Settle
from receipts_exp.store.reviews import add_ratings, save_review
from receipts_exp.store.run import Run, read_run


def copy_run(run: Run, folder: RunFolder, *, imported: bool, salt: str | None = None) -> Run:
    """Fill an empty run folder. With a `salt`, no text goes along. Dropped groups leave only their cost."""
    strip, keys = NoText(run, salt) if salt else None, task_keys()
    folder.set_study(run.folder.study)
    shown = {(data.group.id, row.sample) for data in run.groups for row in data.rows}
    stored = [replace(x, imported=imported or x.imported) for x in run.folder.groups() if not x.dropped]
    configs = [_recipe(run.folder.config(group)) for group in stored]
    # Scores that come from elsewhere are worked out anew at the first resume.
    groups = [replace(strip.group(x) if strip else x, scored_by=None) for x in stored]
    folder.register(list(zip(groups, map(strip.config, configs) if strip else configs, strict=True)))

    def write(to: RunFolder, rows: list[Row]) -> None:
        replace_file(to.results.path, map(results.encode, map(strip.row, rows) if strip else rows))

    write(folder, [row for row in run.folder.results.read() if (row.group, row.sample) in shown])
    grades = [Row(each.review.id, *graded) for each in run.reviews for graded in each.results.items()]
    for each in run.reviews:
        write(save_review(folder, strip.review(each.review) if strip else each.review), grades)
    add_ratings(folder, [strip.rating(each) if strip else each for each in run.ratings])
    for sitting in read_sittings(run.folder):
        words = (publishable(word, keys.personal, keys.paths) for word in sitting.arguments)
        sitting = replace(sitting, arguments=tuple(words))
        write_sitting(folder, strip.sitting(sitting) if strip else sitting)
    if any(isinstance(record, Correction) for record in run.journal.records):
        folder.upgrade()
    replace_file(folder.journal().path, _journal(run, strip, imported))
    return read_run(folder)


def _recipe(config: Mapping[str, Any]) -> dict[str, Any]:
    paths = {*task_keys().paths, *flat(config).get(("task", "paths"), ())}
    return nested(
        {
            key: MASK if value and key[0] != "task" and is_private(".".join(key), paths) else value
            for key, value in flat(config).items()
            if not is_under(".".join(key), (*OF_THIS_MACHINE, "monthly_cap"))
        }
    )


def _journal(run: Run, strip: NoText | None, imported: bool) -> Iterator[bytes]:
    reviews, calls = {each.review.id for each in run.reviews}, run.journal.calls
    whole = {call.reserve.call for data in run.groups for call in data.calls}
    whole |= {id for id, call in calls.items() if call.is_control or call.reserve.group in reviews}
    for record in run.journal.records:
        has_text = not strip and getattr(record, "call", None) in whole
        if isinstance(record, Reserve):  # a reply with no text must answer no request
            request = record.request if has_text else IMPORTED
            record = replace(record, request=request, imported=imported or record.imported)
        texts = run.journal.reply(calls[record.call]) if has_text and isinstance(record, Settle) else ()
        yield journal.encode(strip.record(record) if strip else record, *texts)


def new_folder(path: Path, run: Run) -> RunFolder:
    """Its id says nothing of the original's, which is the salt of an export."""
    return RunFolder.create(path, run.name, "export")
