"""Write a run out with its card and its recipe. An edited card is never replaced."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from receipts_exp.analysis.report import Report, build_report
from receipts_exp.analysis.samples import sample_records
from receipts_exp.analysis.summary import Summary
from receipts_exp.errors import InputError
from receipts_exp.events import warn
from receipts_exp.fingerprint import fingerprint
from receipts_exp.published.card import card_text
from receipts_exp.published.copying import copy_run, new_folder
from receipts_exp.published.poem_files import (
    SHIPPED,
    Outgoing,
    homes_of,
    json_text,
    layout,
    outgoing_of,
    published_csv,
    published_figures,
)
from receipts_exp.published.traces import (
    SETTINGS_FILE,
)
from receipts_exp.reports.as_json import report_json
from receipts_exp.reports.frames import tidy_csv
from receipts_exp.store.files import replace_file, writing
from receipts_exp.store.run import Run
from receipts_exp.version import __version__

RUN, RECIPE = "run", "recipe.json"
CARD = "README.md"
_MANIFEST = ".exported-files"
"""A path on each line. A card's is followed by a tab and the digest of the card as it was written."""


def export(run: Run, folder: Path, *, no_text: bool = False, against: Sequence[Run] = ()) -> None:
    """The card compares the run with each of `against`. None of their samples is exported."""
    if not any(data.rows for data in run.groups):
        raise InputError(f"{run.name} has no samples to export. Run it first.")
    with TemporaryDirectory() as drafts:
        # Every file is made from copies that hold only what may leave, and so can quote nothing else.
        salt = run.folder.uid if no_text else None
        run, *against = (
            copy_run(each, new_folder(Path(drafts, str(place)), each), imported=False, salt=salt)
            for place, each in enumerate([run, *against])
        )
        report = build_report(run)
        # As stored: the report's own rows have any text that can be looked up.
        stored = {data.group.id: data for data in run.groups}
        poems = [each for each in report.groups if each.task.name == "poems"]
        homes = homes_of(poems)
        outgoing = {x: outgoing_of(run, replace(x, data=stored[x.group.id]), no_text) for x in poems}
        published = {
            home + path: text
            for home in dict.fromkeys(homes.values())
            for path, text in layout([group for each, group in outgoing.items() if homes[each] == home])
        }
        copy = copy_run(run, new_folder(Path(drafts, RUN), run), imported=True)
        files = {
            "samples.jsonl": "".join(
                map(_sample_line, (x for data in run.groups for x in sample_records(data)))
            ),
            RECIPE: json_text(_recipe(copy, traces_digest(published))),
            **published,
            **_metrics_files(report, outgoing),
            **_files_of(copy.folder.path),
        }
        exported = {each: group.exported for each, group in outgoing.items()}
        card = card_text(report, homes, exported, list(map(build_report, against)), no_text=no_text)
    write_export(folder, files, card)
    if not no_text and any(each.group.traits.get("conversation") not in SHIPPED for each in poems):
        warn("This export quotes your Conversation. With --no-text it keeps only IDs and dates.")
    elif not no_text and len(poems) < len(report.groups):
        warn(
            "This export quotes the questions, the replies and parts of the text. --no-text leaves them out."
        )


def _metrics_files(report: Report, poems: Mapping[Summary, Outgoing]) -> dict[str, str]:
    """Every group's means. Poems have the published format's keys too, and a run of Poems its columns."""
    whole = report_json(report)
    published = {summary: published_figures(group) for summary, group in poems.items()}
    whole["groups"] = [
        figures | published.get(summary, {})
        for summary, figures in zip(report.groups, whole["groups"], strict=True)
    ]
    if len(poems) < len(report.groups):
        return {"metrics.json": json_text(whole), "metrics.csv": tidy_csv(report.groups)}
    named = {summary.group.label: figures for summary, figures in published.items()}
    return {"metrics.json": json_text(whole), "metrics.csv": published_csv(named)}


def export_poems(run: Run, folder: Path, *, no_text: bool = False, against: Run | None = None) -> None:
    """`export`, by the name and arguments that release 1.1 gave it."""
    export(run, folder, no_text=no_text, against=[against] if against else [])


def _sample_line(record: Mapping[str, Any]) -> str:
    """The detail is JSON inside a string, since its shape varies and a column's type may not."""
    return json.dumps({**record, "detail": json.dumps(record["detail"])}) + "\n"


def _recipe(run: Run, traces: str) -> dict[str, Any]:
    groups = [
        {"id": x.id, "label": x.label, "data": x.data, "settings": run.folder.config(x)}
        for x in (data.group for data in run.groups)
    ]
    reviews = [{"judge": x.review.judge, "rubric": x.review.rubric} for x in run.reviews]
    study = asdict(run.folder.study)
    return {
        "exported_by": __version__,
        "study": study,
        "groups": groups,
        "reviews": reviews,
        "traces": traces,
    }


def traces_digest(files: Mapping[str, str]) -> str:
    """Of the files, by path, that an import of traces would read."""
    read = (name for name in files if Path(name).parent.name == "traces" or Path(name).name == SETTINGS_FILE)
    return fingerprint({name: _digest(files[name].encode(errors="replace")) for name in read})


def _files_of(run: Path) -> dict[str, str]:
    files = (path for path in sorted(run.rglob("*")) if path.is_file() and path.parent.name != "locks")
    return {f"{RUN}/{path.relative_to(run).as_posix()}": path.read_bytes().decode() for path in files}


def write_export(folder: Path, files: Mapping[str, str], card: str) -> None:
    new_digest = _digest(card.encode(errors="replace"))
    with writing(folder):
        earlier = _earlier_export(folder)
        unedited = {name for name, digest in earlier.items() if _holds(folder / name, digest)}
        name = _card_name(folder, unedited, new_digest)
        for old in {*unedited, *(old for old in earlier if not old.endswith(".md"))}:
            # Traces of the earlier export would mix with these. The manifest may be a stranger's.
            if (path := folder / old).is_file() and path.resolve().is_relative_to(folder.resolve()):
                path.unlink()
    listed = [*files, f"{name}\t{new_digest}"]
    replace_file(folder / _MANIFEST, "".join(f"{line}\n" for line in listed))
    for new, text in {**files, name: card}.items():
        replace_file(folder / new, text)
    if name != CARD:
        warn(
            f"{folder / CARD} may have been edited, so it is kept, and its figures may be out of date. "
            f"The new card is {folder / name}. To put it in its place, delete {CARD} and export again."
        )


def _earlier_export(folder: Path) -> dict[str, str]:
    """Its paths, each with its digest if it has one."""
    if (folder / _MANIFEST).is_file():
        lines = (folder / _MANIFEST).read_text("utf-8", errors="replace").splitlines()
        return {name: digest for name, _, digest in (line.partition("\t") for line in lines)}
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} is not empty, and is no earlier export. Choose a new folder.")
    return {}


def _card_name(folder: Path, unedited: set[str], digest: str) -> str:
    """The first of README.md, README.new.md, README.new2.md… where nothing of the user's would be lost."""
    names = (CARD if n == 0 else f"README.new{n if n > 1 else ''}.md" for n in count())
    return next(n for n in names if n in unedited or not (folder / n).exists() or _holds(folder / n, digest))


def _holds(path: Path, digest: str) -> bool:
    return bool(digest) and path.is_file() and _digest(path.read_bytes()) == digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()  # git may have changed the line ends
