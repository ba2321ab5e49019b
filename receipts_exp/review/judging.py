"""Have a judge review a run. The review is an ordinary task, so it gets the cap, the journal and resuming."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import sample_records
from receipts_exp.errors import InputError
from receipts_exp.events import emit, tell, warn
from receipts_exp.experiment.hosts import check_one_place, where_text_goes
from receipts_exp.experiment.mirroring import mirror_after_run
from receipts_exp.experiment.planning import corrected_spend
from receipts_exp.experiment.running import Outcome, pay, published_arguments, sitting_of
from receipts_exp.experiment.solving import Attend, solve
from receipts_exp.fingerprint import digest
from receipts_exp.grading.judge import Rubric, own_judge_note, read_grade
from receipts_exp.prompting import fill, strict_object
from receipts_exp.reports.formats import counted, dollars
from receipts_exp.review.rating import pairs_of
from receipts_exp.review.settings import JudgeSettings
from receipts_exp.review.subjects import Subject, controls_for, poem_values, subjects_of
from receipts_exp.runner.forecast import forecast
from receipts_exp.runner.job import Job
from receipts_exp.runner.ledger import History, Ledger
from receipts_exp.store.reviews import Item, Review, SampleId, save_review
from receipts_exp.store.run import GroupData, Run
from receipts_exp.task import Ask, GroupSpec, Request, Result, Stage, TaskInfo
from receipts_exp.tokens import count_tokens

STAGE = Stage("review", "judge", {})
"""It needs no parts, because a sample's id is a hash of its whole request."""


@dataclass(frozen=True)
class Grading:
    spec: GroupSpec
    rubric: Rubric
    requests: Mapping[str, Request]
    items: tuple[Item, ...]
    info = TaskInfo("review", "grade", ())

    def samples(self) -> Iterator[tuple[str, Request]]:
        return ((key, self.requests[key]) for key in self.spec.samples)

    async def solve(self, sample: Request, model: Ask) -> Result:
        grade, reason = await model.ask(sample, partial(read_grade, list(self.rubric.grades)))
        return Result("completed", detail={"grade": grade, "reason": reason})


def grading(rubric: Rubric, subjects: Sequence[Subject], pair: Sequence[str] = ()) -> Grading:
    longest = {"maxLength": rubric.longest_reason} if rubric.longest_reason else {}
    schema = strict_object(
        reason={"type": "string", **longest}, grade={"type": "string", "enum": list(rubric.grades)}
    )
    answer = fill(rubric.answer, "rubric.answer", {"grades": list(rubric.grades)})
    requests, items, stand_in = {}, [], json.dumps({"grade": next(iter(rubric.grades))})
    for subject in subjects:
        prompt = f"{fill(rubric.prompt, 'rubric.prompt', subject.values)}\n\n{answer}"
        key = digest(prompt + json.dumps(schema))[:16]
        requests[key] = Request(STAGE, prompt, schema=schema, stand_in=stand_in)
        items.append(Item(key, subject.samples, subject.part, subject.control))
    # Controls go first, so that a run that the cap stops has still measured its judge.
    order = dict.fromkeys(item.key for item in sorted(items, key=lambda item: not item.control))
    parts = {"rubric": rubric.model_dump(mode="json"), "pair": list(pair)}
    return Grading(
        GroupSpec({"rubric": rubric.metric}, parts, list(order), [STAGE]), rubric, requests, tuple(items)
    )


@dataclass(frozen=True)
class Prepared:
    """A review that has been checked and priced. Nothing has been written or sent."""

    run: Run
    job: Job
    review: Review
    settings: JudgeSettings


def prepare_grades(run: Run, settings: JudgeSettings) -> Prepared:
    rubric, subjects = settings.rubric, subjects_of(run, settings)
    columns = {column for data in run.groups for column in next(sample_records(data), ())}
    if rubric.metric in columns - {graded.review.metric for graded in run.reviews}:
        raise InputError(
            f"rubric.metric={rubric.metric} is a name that the run already uses. Choose another."
        )
    return _prepared(run, settings, grading(rubric, [*subjects, *controls_for(rubric, subjects)]))


def prepare_choices(run: Run, a: GroupData, b: GroupData, settings: JudgeSettings) -> Prepared:
    """The pairs of the rating page, each in both orders."""
    if settings.rubric.each != "pair":
        raise InputError(
            "`rate --by-judge` needs a rubric with `each: pair`. Use this one with `receipts judge`."
        )
    subjects = []
    for pair in pairs_of(run, a, b):
        for rows in (pair, pair[::-1]):
            first, second = (poem_values(row.result) for row in rows)
            values = {**first, "first": first.pop("poem"), "second": second["poem"]}
            subjects.append(Subject(values, tuple(SampleId(row.group, row.sample) for row in rows)))
    groups = sorted((a.group.id, b.group.id))
    return _prepared(run, settings, grading(settings.rubric, subjects, groups), groups)


def ask_judge(prepared: Prepared, attend: Attend) -> Outcome:
    folder, jobs, settings = prepared.run.folder, [prepared.job], prepared.settings
    Ledger(folder).check_against(folder.results.read(), warn)
    for_grades = save_review(folder, prepared.review)
    sitting = sitting_of(folder, jobs, published_arguments(settings.composer, settings.overrides))
    command = "rate" if prepared.review.pair else "judge"
    return pay(folder, jobs, replace(sitting, command=command), attend, partial(solve, jobs, for_grades))


def mirror_review(report: Report, settings: JudgeSettings) -> None:
    if (tracking := settings.tracking).enabled:
        mirror_after_run(report, tracking.uri, settings.policy.runs_dir, tracking.traces)


def _prepared(run: Run, settings: JudgeSettings, task: Grading, pair: Sequence[str] = ()) -> Prepared:
    model, rubric = settings.judge.settings, settings.rubric
    for notice in settings.judge.notices:
        emit(notice)
    longest = max(count_tokens(request.tail).cautious for request in task.requests.values())
    if longest + model.budget > model.context:
        raise InputError(
            f"The judge's longest prompt has about {longest:,} tokens, which with "
            f"judge.budget={model.budget} do not fit in judge.context={model.context}. "
            "Lower the budget, or use a judge with a larger window."
        )
    job, history = Job(task, {"judge": model}, settings.policy), History(run.folder)
    check_one_place([job], run.folder)
    if model.chosen_by == "run":
        tell(f"Note: {own_judge_note(model.name)}")
    (left,) = forecast([job], history)
    spent = corrected_spend([job], history)
    controls = sum(item.control is not None for item in task.items)
    tell(
        f"The judge has {counted(len(task.items) - controls, 'question')} and "
        f"{counted(controls, 'control')}. Left to pay for: {counted(left.calls_left, 'call')}, about "
        f"{dollars(left.expected_usd)} and at worst {dollars(left.worst_usd)}. The run has spent "
        f"{dollars(spent)} of its cap of {dollars(settings.policy.cap)}."
    )
    tell(where_text_goes([job], settings.tracking.address))
    review = Review(
        id=job.id,
        metric=rubric.metric,
        title=rubric.title or rubric.metric.replace("_", " "),
        judge=model.name,
        is_by_own_model=model.chosen_by == "run",
        pair=tuple(pair),
        scores=rubric.grades,
        controls={name: control.right for name, control in rubric.controls.items()},
        pass_share=rubric.pass_share,
        at=time.time(),
        items=task.items,
        rubric=rubric.model_dump(mode="json"),
    )
    return Prepared(run, job, review, settings)
