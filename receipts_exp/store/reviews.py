"""What is added to finished samples, in format 2: a judge's grades in `reviews/`, people's in `ratings.json`.

A review is no group. Its calls are in the run's journal under the review's id, so they count in the run's
spend and in no group's figures. Grades can be rebuilt from the journal, and ratings cannot.
"""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from receipts_exp.errors import StorageError
from receipts_exp.fingerprint import fingerprint
from receipts_exp.grading.judge import PASS_SHARE, Tally, objection, own_judge_note
from receipts_exp.page import GRADES, UNGRADED
from receipts_exp.store.files import replace_file
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.records import FileName, Group, Row
from receipts_exp.store.results import Results
from receipts_exp.task import CONTROLS, Metric, Result

REVIEWS = "reviews"
"""The key of a group's facts that gives, by metric, the id of the review that it comes from."""
Choice = Literal["first", "second", "tie"]


class SampleId(NamedTuple):
    group: str
    sample: str


@dataclass(frozen=True, slots=True)
class Item:
    """One question to the judge."""

    key: str
    """A hash of the request. Items that ask the very same share one call."""
    samples: tuple[SampleId, ...] = ()
    """The sample that it is about, or a pair in the order shown. A control has none."""
    part: int | None = None
    """Which part of the sample, such as which Line."""
    control: str | None = None


@dataclass(frozen=True, kw_only=True)
class Review:
    id: FileName
    metric: str
    title: str
    judge: str
    pair: tuple[str, ...] = ()
    """The two groups, if the judge chose between their samples."""
    scores: dict[str, float]
    """By grade."""
    controls: dict[str, tuple[str, ...]]
    """The grades that are right, for each kind of control."""
    pass_share: float
    at: float
    items: tuple[Item, ...]
    rubric: dict[str, Any] | None = None
    """Release 1.1 does not record it."""
    is_by_own_model: bool = False


@dataclass(frozen=True, eq=False)
class Graded:
    """A review with the grades that it has so far."""

    review: Review
    results: Mapping[str, Result]
    """By an item's key. A completed one has `grade` and `reason` in its detail."""

    def grade(self, item: Item) -> str | None:
        return self.results[item.key].detail.get("grade") if item.key in self.results else None

    def is_pending(self, item: Item) -> bool:
        return item.key not in self.results or self.results[item.key].status == "pending"

    @cached_property
    def pending(self) -> int:
        return sum(map(self.is_pending, self.review.items))

    @cached_property
    def controls(self) -> dict[str, Tally]:
        """A control that got no usable reply counts as wrong."""
        asked = [item for item in self.review.items if item.control and not self.is_pending(item)]
        grades = {kind: [self.grade(i) for i in asked if i.control == kind] for kind in self.review.controls}
        return {
            kind: Tally(sum(grade in self.review.controls[kind] for grade in own), len(own))
            for kind, own in grades.items()
        }

    @cached_property
    def objection(self) -> str | None:
        """Why the grades support no verdict, if they do not."""
        if any(item.control and self.is_pending(item) for item in self.review.items):
            return "the judge has not finished its controls"
        return objection(self.controls.values(), self.review.pass_share)

    @cached_property
    def by_samples(self) -> dict[tuple[SampleId, ...], list[Item]]:
        items = defaultdict(list)
        for item in self.review.items:
            items[item.samples].append(item)
        return dict(items)


_REVIEW = TypeAdapter(Review)


def save_review(folder: RunFolder, review: Review) -> RunFolder:
    """Store the questions. Gives the run folder as the runner should see it: its results are the grades."""
    folder.upgrade()
    replace_file(
        folder.path / "reviews" / f"{review.id}.json", [_REVIEW.dump_json(review, exclude_none=True)]
    )
    for_grades = copy.copy(folder)
    for_grades.results = _grades(folder)
    return for_grades


def read_reviews(folder: RunFolder) -> list[Graded]:
    """Every review, oldest first."""
    results: dict[str, dict[str, Result]] = defaultdict(dict)
    for row in _grades(folder).read():
        results[row.group][row.sample] = row.result
    reviews = []
    for path in folder.path.glob("reviews/*.json"):
        try:
            reviews.append(_REVIEW.validate_json(path.read_bytes()))
        except (OSError, ValueError) as error:
            raise StorageError(
                f"{path} is damaged. Delete it and repeat the command that asked the judge, "
                "which rebuilds it from the journal for free."
            ) from error
    return [Graded(review, results[review.id]) for review in sorted(reviews, key=lambda review: review.at)]


def current(reviews: Sequence[Graded]) -> list[Graded]:
    """For each question, the latest finished review or, failing that, the latest that has any reply."""
    begun = (each for each in reviews if each.pending < len(each.review.items))
    ranked = sorted(begun, key=lambda each: not each.pending)
    return list({(each.review.metric, each.review.pair): each for each in ranked}.values())


def _grades(folder: RunFolder) -> Results:
    return Results(folder.path / "reviews" / "grades.jsonl")


class Untrusted(Metric):
    """A judge's metric that is shown but never tested, not even against a run whose judge is trusted."""


def with_grades(group: Group, rows: list[Row], reviews: Sequence[Graded]) -> tuple[Group, list[Row]]:
    for graded in current(reviews):
        if not graded.review.pair:
            task = replace(group.task, metrics=(*group.task.metrics, _metric(graded)))
            note = f"{graded.review.metric} is model-labelled, by {graded.review.judge}."
            reviews_by_metric = {**group.facts.get(REVIEWS, {}), graded.review.metric: graded.review.id}
            facts = group.facts | {REVIEWS: reviews_by_metric}
            group = replace(group, task=task, notes=(*group.notes, note), facts=facts)
            rows = [_graded_row(row, graded) for row in rows]
        if graded.review.is_by_own_model:
            group = replace(
                group, notes=tuple(dict.fromkeys((*group.notes, own_judge_note(graded.review.judge))))
            )
    return group, rows


def _metric(graded: Graded) -> Metric:
    metric = Metric(graded.review.metric, graded.review.title, "share", ("completed",), percent=True)
    return _unless(graded.objection, metric)


def _unless(objection: str | None, metric: Metric) -> Metric:
    changes: dict[str, Any] = {
        "title": f"{metric.title} (no verdict: {objection})",
        "compared": (),
        "better": None,
    }
    return Untrusted(**vars(metric) | changes) if objection else metric


def with_controls(groups: Sequence[Group], rows: Mapping[str, Mapping[str, Row]]) -> list[Group]:
    """A judge that one group's samples measured is trusted, or not, in every group that it graded."""

    def judge_of(group: Group) -> str:
        return fingerprint({key: value for key, value in group.parts.items() if key.startswith("judge.")})

    measured: dict[str, tuple[Any, set[str]]] = {}
    for group in groups:
        if names := {metric.name for metric in group.task.metrics if metric.by_judge}:
            details = (row.result.detail for row in rows[group.id].values())
            measured |= {judge_of(group): (each[CONTROLS], names) for each in details if CONTROLS in each}

    def told(group: Group) -> Group:
        controls, names = measured[judge_of(group)]
        doubt = objection(controls.values(), PASS_SHARE)
        metrics = tuple(_unless(doubt if each.name in names else None, each) for each in group.task.metrics)
        return replace(
            group, task=replace(group.task, metrics=metrics), facts=group.facts | {CONTROLS: controls}
        )

    return [told(group) if judge_of(group) in measured else group for group in groups]


def _graded_row(row: Row, graded: Graded) -> Row:
    """The sample's value is the mean score of its items. It has none while any of them is pending."""
    review, result = graded.review, row.result
    items = graded.by_samples.get((SampleId(row.group, row.sample),), [])
    grades = [
        {
            "metric": review.metric,
            "part": item.part,
            "trusted": not graded.objection,
            **graded.results[item.key].detail,
        }
        for item in items
        if graded.grade(item)
    ]
    whole = not any(map(graded.is_pending, items))
    scores, detail = [review.scores[each["grade"]] for each in grades], dict(result.detail)
    if whole and (missing := len(items) - len(scores)):
        possible = sum(scores) / len(items), (sum(scores) + missing) / len(items)
        detail[UNGRADED] = {**detail.get(UNGRADED, {}), review.metric: possible}
    if not grades:
        return replace(row, result=replace(result, detail=detail)) if UNGRADED in detail else row
    value = fmean(scores) if whole else None
    detail[GRADES] = [*detail.get(GRADES, ()), *grades]
    return replace(
        row, result=replace(result, metrics={**result.metrics, review.metric: value}, detail=detail)
    )


@dataclass(frozen=True, slots=True)
class Rating:
    rater: str
    first: SampleId
    second: SampleId
    choice: Choice
    saved: float
    """When the rater saved the file, by their own clock."""

    @property
    def key(self) -> tuple[str, frozenset[SampleId]]:
        """A rater has one say on a pair."""
        return self.rater, frozenset((self.first, self.second))


_RATINGS = TypeAdapter(list[Rating])


def read_ratings(folder: RunFolder) -> list[Rating]:
    path = folder.path / "ratings.json"
    try:
        return _RATINGS.validate_json(path.read_bytes()) if path.exists() else []
    except (OSError, ValueError) as error:
        raise StorageError(
            f"{path} is damaged. Restore it, or delete it and add the raters' files again."
        ) from error


def add_ratings(folder: RunFolder, given: Sequence[Rating]) -> int:
    """Keep each rater's latest choice on each pair. Gives how many choices are new or changed."""
    with folder.locks.folder():
        before = {rating.key: rating for rating in read_ratings(folder)}
        latest = {each.key: each for each in sorted([*given, *before.values()], key=lambda each: each.saved)}
        if latest != before:
            folder.upgrade()
            replace_file(folder.path / "ratings.json", [_RATINGS.dump_json(list(latest.values())), b"\n"])
    return sum(key not in before or before[key].choice != each.choice for key, each in latest.items())
