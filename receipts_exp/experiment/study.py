"""A run's question: check it before any call, keep its record true, and stop the groups that it settles."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from receipts_exp.analysis.choice import Choice
from receipts_exp.analysis.ladders import climbs
from receipts_exp.analysis.report import Report, build_report
from receipts_exp.analysis.samples import CALL_METRICS, COST, first_measured
from receipts_exp.analysis.summary import Summary, untested, view_of
from receipts_exp.errors import InputError
from receipts_exp.events import Event, tell, warn
from receipts_exp.experiment.settings import StudySettings
from receipts_exp.page import Shown, View
from receipts_exp.runner.job import Job
from receipts_exp.runner.scheduler import SampleFinished
from receipts_exp.stats.power import samples_to_go
from receipts_exp.store.folder import RunFolder, read_sittings
from receipts_exp.store.records import Group, Study, is_sequential
from receipts_exp.store.results import keep_latest
from receipts_exp.store.run import GroupData, Run, read_run, run_of
from receipts_exp.task import Metric, TaskInfo

_SHORTEST_LEAD = 2
"""Even a group that is about to stop has two samples under way, which an outage is recognised by."""
_LOOKS = 100
"""Past this many finished samples, the test is applied once for each hundredth of them."""


def question_of(task: TaskInfo, study: StudySettings, folder: RunFolder | None) -> Metric:
    """The metric that `study.metric` names, else the one stored with the run, else the task's."""
    metrics = {metric.name: metric for metric in (*CALL_METRICS, *task.metrics)}
    if study.metric is not None and study.metric not in metrics:
        raise InputError(
            f"study.metric={study.metric} is not measured here. Choose from: {', '.join(metrics)}."
        )
    stored = folder.study.metric if folder else None
    return first_measured(task, study.metric, stored, task.question, view_of(task).question)


def check_study(study: StudySettings, groups: Sequence[Group], folder: RunFolder | None) -> None:
    for group in groups:
        metric = question_of(group.task, study, folder)
        if study.stop_early and metric.better is None:
            raise InputError(
                f"study.stop_early needs a metric with a better side, and {metric.name} has none. "
                "Choose another study.metric."
            )
        _check_margin(study.margin, metric)
    if groups[0].rung:
        return
    tested = tested_groups(study, groups, folder)
    if study.stop_early and (noun := next(filter(None, (g.task.cluster_noun for g in groups)), None)):
        warn(
            f"study.stop_early has little power here, as each {noun} is only one piece of evidence. A "
            "difference of 5 points, which a fixed size of 20 nearly always settles, takes it about 100. A "
            "fixed size is cheaper: leave study.stop_early out, under a new `name` if this run has had it."
        )
    if study.stop_early and len({(group.task.name, group.data) for group in tested}) == len(tested):
        warn(
            "study.stop_early has no two groups on the same data that can be tested on its metric, so only "
            "the limits end this run."
        )
    if study.stop_early and folder and not folder.study.sequential and folder.results.read():
        warn(
            "This run has results already. From now on all its verdicts come from the test that allows for "
            "stopping early, which needs more samples, so a real difference may become unsettled."
        )


def _check_margin(margin: float | None, metric: Metric) -> None:
    low, high = metric.bounds
    if margin is not None and margin >= high - low:
        raise InputError(
            f"study.margin={margin:g} spans all of {metric.name}, which runs from {low:g} to {high:g}. Give "
            f"it in that unit, as in study.margin={(high - low) / 10:g} for a tenth."
        )
    if margin is not None and metric == COST:
        warn(f"study.margin={margin:g} is taken as dollars for each sample.")
    elif margin is not None and math.isinf(high):
        warn(f"study.margin is not used: {metric.name} has no upper bound, so no tie in it can be shown.")


def tested_groups(study: StudySettings, groups: Sequence[Group], folder: RunFolder | None) -> list[Group]:
    """Of these groups and the folder's, those that can be compared on the question."""
    known = {group.id: group for group in (*(folder.groups() if folder else ()), *groups)}
    return [g for g in known.values() if not (g.ceiling or g.dropped) and _is_tested(g, study, folder)]


def _is_tested(group: Group, study: StudySettings, folder: RunFolder | None) -> bool:
    """False if the group has its value of the metric by construction."""
    shown = Shown(group.label, group.facts, (), keys=group.keys)
    return question_of(group.task, study, folder).name not in untested(group, view_of(group.task), shown)


def record_study(study: StudySettings, folder: RunFolder, groups: Sequence[Group]) -> None:
    """A run keeps its question until another is named, and its tests stay sequential once they have been."""
    old, earlier, margin = folder.study, folder.study.earlier_metrics, folder.study.margin
    if study.metric is not None and study.metric != old.metric:
        before = question_of(groups[0].task, StudySettings(), folder).name
        margin = margin if before == study.metric else None  # it was in another unit
        has_results = any(row.result.status != "pending" and row.steps for row in folder.results.read())
        earlier = (*earlier, before) if has_results else earlier
        earlier = tuple(name for name in dict.fromkeys(earlier) if name != study.metric)
    sequential = old.sequential or study.stop_early
    folder.set_study(Study(study.metric or old.metric, sequential, earlier, study.margin or margin))


def carry_over(groups: Sequence[Group], folder: RunFolder, jobs: Sequence[Job]) -> list[Group]:
    """The groups as this sitting begins, with what earlier sittings left open."""
    old = {group.id: group for group in folder.groups()}
    resized = any(group.id in old and group.planned != old[group.id].planned for group in groups)
    run = read_run(folder) if resized or any(job.policy.redo_failed for job in jobs) else None
    stored = {data.group.id: data for data in (*run.groups, *run.dropped)} if run else {}
    carried = []
    for group, job in zip(groups, jobs, strict=True):
        before, data = old.get(group.id, group), stored.get(group.id)
        after = before.redo_after if before.redo_after is not None or not run else len(run.journal.calls)
        carried.append(
            replace(
                group,
                planned=_in_order_of_joining(group, data) + (_half_done(data, group) if data else ()),
                topped_up=before.topped_up or (data is not None and _is_topped_up(data, group)),
                redo_after=after if job.policy.redo_failed else None,
                scored_by=before.scored_by if before.scored_by == job.task.spec.code else None,
                # Until the sitting has used them, more retries than before are only asked for.
                retry_times=before.retry_times,
                dropped_rivals=before.dropped_rivals,
            )
        )
    if any(group.topped_up for group in carried) and not is_sequential(folder.study, old.values()):
        tell(
            "Note: Samples are added after results were seen, "
            "so the run's verdicts now come from the test that holds at any size."
        )
    return carried


def close_sitting(
    groups: Sequence[Group], folder: RunFolder, study: StudySettings, *, is_whole: bool, has_ended: bool
) -> None:
    """Record what the sitting came to. `is_whole`: nothing cut it short. `has_ended`: the study is over."""
    asked, stored = {group.id: group for group in groups}, {group.id: group for group in folder.groups()}
    trims = study.stop_early and has_ended
    raised = {id for id, group in asked.items() if group.retry_times != stored[id].retry_times}
    data = {each.group.id: each for each in read_run(folder).groups} if trims or raised else {}
    for id in asked:
        group = stored[id]
        if trims and id in data:  # the number of samples was only an upper limit
            used = {row.sample for row in data[id].rows if row.result.status != "pending"} | data[id].begun
            group = replace(group, planned=tuple(sample for sample in group.planned if sample in used))
        if id in raised and (is_whole or (id in data and _most_retries(data[id]) > (group.retry_times or 0))):
            group = replace(group, retry_times=asked[id].retry_times)
        if is_whole:
            group = replace(group, redo_after=None)
        if group != stored[id]:
            folder.store_group(group)


def note_scoring(jobs: Sequence[Job], folder: RunFolder) -> None:
    """After a sitting that solved every sample of these jobs: their rows need not be scored again."""
    stored = {group.id: group for group in folder.groups()}
    rows = Counter(row.group for row in folder.results.read())
    for job, spec in ((job, job.task.spec) for job in jobs):
        if stored[job.id].scored_by != spec.code and rows[job.id] == len(spec.samples):
            folder.store_group(replace(stored[job.id], scored_by=spec.code))


def _half_done(data: GroupData, group: Group) -> tuple[str, ...]:
    """Samples that were paid for and are pending stay in the group, even if fewer are now asked for."""
    dropped = set() if group.is_exhaustive else data.begun - set(group.planned)
    return tuple(row.sample for row in data.in_order if row.sample in dropped)


def _is_topped_up(data: GroupData, group: Group) -> bool:
    """Whether a group with samples enough for a verdict is asked for more than was ever planned."""
    known = {row.sample for row in (*data.rows, *data.withdrawn)}
    added = len(set(group.planned) - known)
    if group.is_exhaustive and len(group.planned) <= len(data.rows):
        # An edited question is a new one in the place of an old. A few such edits add nothing.
        added = added if added and added + len(data.withdrawn) > max(len(data.rows) // 10, 1) else 0
    scored = data.scored()
    units = len({row.result.cluster for row in scored}) if group.task.cluster_noun else len(scored)
    return bool(added) and units > 1


def _in_order_of_joining(group: Group, data: GroupData | None) -> tuple[str, ...]:
    """A test that holds at any size needs new questions to follow the old, whatever their hashes."""
    if data is None or not group.is_exhaustive:
        return group.planned
    planned = set(group.planned)
    return tuple(dict.fromkeys((*(id for id in data.group.planned if id in planned), *group.planned)))


def _most_retries(data: GroupData) -> int:
    tries = Counter((c.reserve.step, c.reserve.round) for c in data.calls if c.attempt)
    return max(tries.values(), default=1) - 1


def why_stopped(choice: Choice, group: Summary, running: Collection[str]) -> str | None:
    """Why the group needs no more samples, if it does not. `running`: the ids of this command's groups."""
    label, noun = f"'{group.short}'", group.task.noun
    if better := choice.ruled_out.get(group):
        return f"{label} is settled as worse than '{better.short}', and stops."
    if choice.is_settled(group):
        return ""
    if group.group.items and group.attempted >= group.group.items:
        return (
            f"{label} has been asked all {group.group.items} of its items, and repeats would enter no test."
        )
    # Samples are tested in pairs, so a group gains nothing by passing rivals that stand still.
    rivals = [each.b for each in choice.open_tests(group)]
    longest = max(rivals, key=lambda each: each.attempted, default=None)
    if longest and not any(x.group.id in running for x in rivals) and group.attempted >= longest.attempted:
        return (
            f"{label} has as many {noun}s as '{longest.short}', and more would enter no test. "
            "To go on, run both in one sweep."
        )
    return None


def stopped_groups(report: Report, running: Collection[str]) -> dict[Summary, str]:
    reasons = (
        (each, why_stopped(choice, each, running)) for choice in report.choices for each in choice.groups
    )
    return {each: why for each, why in reasons if why is not None}


def ended_by_older_test(folder: RunFolder, jobs: Sequence[Job]) -> bool:
    """Whether release 1.1 ended this study, and no limit has been raised since.

    Its test settled sooner than is sound, but the same command on its folder must still pay for nothing.
    """
    sittings = [each for each in read_sittings(folder) if each.command in ("run", "resume")]
    last = max((place for place, each in enumerate(sittings) if each.version is None), default=None)
    if last is None or sittings[last].status != "finished" or not folder.study.sequential:
        return False
    asked = {job.id: len(job.task.spec.samples) for job in jobs}
    limits = [*((each.cap, each.samples) for each in sittings[last + 1 :]), (jobs[0].policy.cap, asked)]
    then = sittings[last]
    return all(
        cap <= then.cap and all(count <= then.samples.get(id, 0) for id, count in samples.items())
        for cap, samples in limits
    )


class _Rule:
    """Follows the rows as they are finished."""

    def __init__(self, folder: RunFolder, jobs: Sequence[Job]) -> None:
        self._folder, self._running = folder, {job.id: len(job.task.spec.samples) for job in jobs}
        self._rows = {(row.group, row.sample): row for row in folder.results.read()}
        self._unseen = math.inf
        """Rows that have changed since the last look."""

    def _run(self) -> Run:
        self._unseen = 0
        self._folder.index.read()
        return run_of(self._folder, self._rows.values(), self._folder.index)

    def __call__(self, event: Event) -> None:
        if isinstance(event, SampleFinished):
            self._unseen += self._rows.get((event.row.group, event.row.sample)) != event.row
            keep_latest(self._rows, event.row)


class LadderRule(_Rule):
    """Pays for one length of each ladder at a time: the one that `stats/ladder.py` wants."""

    keeps_in_step = False
    _allowed: Mapping[str, int]

    def is_settled(self, job: Job) -> bool:
        return False

    def may_begin(self, job: Job, finished: int) -> float:
        if self._unseen:
            self._allowed = {
                each.data.group.id: each.finished + wanted[1]
                for climb in climbs(self._run().groups, self._running)
                if (wanted := climb.ladder.wanted())
                for each in climb.rungs
                if each.rung.length == wanted[0]
            }
        return self._allowed.get(job.id, 0)


class StoppingRule(_Rule):
    """Ends each group once its comparisons are settled."""

    keeps_in_step = True

    def __init__(self, folder: RunFolder, jobs: Sequence[Job]) -> None:
        super().__init__(folder, jobs)
        self._views: dict[str, View] = {}
        self._stopped = set(self._running) if ended_by_older_test(folder, jobs) else set()
        self._to_go: dict[str, float] = {}

    def is_settled(self, job: Job) -> bool:
        self._look()
        return job.id in self._stopped

    def may_begin(self, job: Job, finished: int) -> float:
        """The slots are busy while the test is far from settled, and little is bought in vain once it is."""
        self._look()
        return finished + max(self._to_go.get(job.id, math.inf), _SHORTEST_LEAD)

    def _look(self) -> None:
        if self._unseen < max(len(self._rows) // _LOOKS, 1):
            return
        report = build_report(self._run(), self._views, verdicts_only=True)
        self._views = {each.task.name: each.view for each in report.groups}
        stopped = stopped_groups(report, self._running)
        for choice in report.choices:
            for each in choice.groups:
                if (
                    each in choice.ruled_out
                    and each.group.id not in self._stopped
                    and each.data.count("pending")
                ):
                    tell(stopped[each])
                self._to_go[each.group.id] = _to_go(choice, each)
        self._stopped |= {each.group.id for each in stopped}


def _to_go(choice: Choice, group: Summary) -> float:
    """A group stops once it has lost one comparison, or has none left."""
    guesses = [(each, samples_to_go(each.contrast, len(choice.tests))) for each in choice.open_tests(group)]
    ends = [guess for each, guess in guesses if each.behind is group]
    items_left = (group.group.items or math.inf) - group.attempted
    return min(max((guess for _, guess in guesses), default=math.inf), items_left, *ends)
