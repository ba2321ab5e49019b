"""The blind rating page, and the way back from the file that a rater saves.

The page names a Poem only by a hash that includes the run's own random id, which the page lacks.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from jinja2 import Environment, StrictUndefined
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from receipts_exp.analysis.report import Report, build_report
from receipts_exp.errors import InputError
from receipts_exp.events import tell
from receipts_exp.experiment.running import write_reports
from receipts_exp.fingerprint import fingerprint
from receipts_exp.reports.formats import counted
from receipts_exp.review.subjects import require_text
from receipts_exp.safe_text import printable, printable_line
from receipts_exp.settings import explain
from receipts_exp.store.records import Row
from receipts_exp.store.reviews import Choice, Rating, SampleId, add_ratings
from receipts_exp.store.run import GroupData, Run, read_run
from receipts_exp.tasks.poems.pickers import Draws


class _Chosen(BaseModel):
    first: str
    second: str
    choice: Choice


class _Saved(BaseModel):
    run: str
    rater: Annotated[str, Field(min_length=1)]
    saved: FiniteFloat
    ratings: Annotated[list[_Chosen], Field(min_length=1)]


def rating_page(run: Run, a: GroupData, b: GroupData) -> str:
    """It leaves out Notes, dates and IDs, any of which could tell the groups apart."""
    pairs = [
        {
            "occasion": printable_line(first.result.facets["occasion"]),
            **{role: printable_line(first.result.detail[role]) for role in ("giver", "recipient")},
            "first": _poem(run, first),
            "second": _poem(run, second),
        }
        for first, second in pairs_of(run, a, b)
    ]
    data = {"run": _token(run), "page": _token(run, *sorted((a.group.id, b.group.id))), "pairs": pairs}
    template = Path(__file__).with_name("rating.html").read_text("utf-8")
    return (
        Environment(autoescape=True, undefined=StrictUndefined).from_string(template).render(data=data) + "\n"
    )


def add_rating_files(run: Run, paths: Sequence[Path]) -> Report:
    """Store the ratings of all the files or, if one is refused, of none."""
    poems = {
        _token(run, row.group, row.sample): SampleId(row.group, row.sample)
        for data in (*run.groups, *run.dropped)
        for row in data.scored("completed")
    }
    ratings = []
    for path in paths:
        saved = _read(path)
        if saved.run != _token(run):
            raise InputError(
                f"{path} holds the ratings of another run, not of {run.name}. Add it to that run."
            )
        for each in saved.ratings:
            first, second = poems.get(each.first), poems.get(each.second)
            if not first or not second or first.group == second.group:
                raise InputError(
                    f"{path} rates a pair that {run.name} does not have. Ask for the file again."
                )
            ratings.append(Rating(saved.rater, first, second, each.choice, saved.saved))
    new = add_ratings(run.folder, ratings)
    tell(f"Read {counted(len(ratings), 'rating')}: {new} new or changed.")
    write_reports(report := build_report(read_run(run.folder)))
    return report


def _token(run: Run, *names: str) -> str:
    return fingerprint({"rating": [run.folder.uid, *names]})


def _poem(run: Run, row: Row) -> dict[str, Any]:
    lines = [
        {
            "text": printable(line["text"]),
            "by": "invented, model-written" if line.get("invented") else printable_line(line["sender"]),
        }
        for line in row.result.detail["lines"]
    ]
    return {"id": _token(run, row.group, row.sample), "lines": lines}


def _read(path: Path) -> _Saved:
    try:
        return _Saved.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its path.") from error
    except ValueError as error:
        why = explain(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(
            f"{path} is not a file of ratings ({why[:200]}). Give the file that the page's Save button makes."
        ) from error


def pairs_of(run: Run, a: GroupData, b: GroupData) -> list[tuple[Row, Row]]:
    """No Poem is in two pairs, and each group comes first in half of them, whichever is named first."""
    _check(run, a, b)
    a, b = sorted((a, b), key=lambda data: data.group.id)
    ours, theirs = ({row.sample: row for row in data.scored("completed")} for data in (a, b))
    twins = [name for name in ours if name in theirs and _alike(ours[name], theirs[name])]
    pairs = [(ours.pop(name), theirs.pop(name)) for name in twins]
    for row in ours.values():
        if name := next((name for name, other in theirs.items() if _alike(row, other)), None):
            pairs.append((row, theirs.pop(name)))
    if not pairs:
        raise InputError(
            f"'{a.name}' and '{b.name}' have no completed Poems with the same Occasion and "
            "Giver. Finish both groups, or choose two with the same `occasions`."
        )
    draws = Draws(f"{run.folder.uid}/{a.group.id}/{b.group.id}")
    swapped = draws.between(0, 1)
    sided = [
        (pairs[index][1], pairs[index][0]) if turn % 2 == swapped else pairs[index]
        for turn, index in enumerate(draws.shuffled(len(pairs)))
    ]
    return [sided[index] for index in draws.shuffled(len(sided))]


def _alike(one: Row, other: Row) -> bool:
    ours, theirs = ((row.result.facets["occasion"], row.result.detail["giver"]) for row in (one, other))
    return ours == theirs


def _check(run: Run, a: GroupData, b: GroupData) -> None:
    if a.group.id == b.group.id:
        raise InputError(f"Both names mean '{a.name}'. Name two different groups.")
    for data in (a, b):
        if data.group.task.name != "poems":
            raise InputError(f"Only Poems can be rated, and '{data.name}' has none.")
        require_text(run, data)
    if a.group.data != b.group.data:
        raise InputError("These groups are on different Conversations, so a rater could tell them apart.")
