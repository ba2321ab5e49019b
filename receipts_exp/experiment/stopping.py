"""The stopping rule. It listens to a run's events, and applies the very test that the report will apply."""

import math
from collections.abc import Collection, Sequence

from receipts_exp.analysis.choice import Choice
from receipts_exp.analysis.report import Report, build_report
from receipts_exp.analysis.summary import Summary
from receipts_exp.events import Event, SampleFinished, tell
from receipts_exp.page import View
from receipts_exp.runner.job import Job
from receipts_exp.stats.power import samples_to_go
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.results import keep_latest
from receipts_exp.store.run import run_of
from receipts_exp.store.sittings import read_sittings

_LOOKS = 100
"""Past this many finished samples, the test is applied once for each hundredth of them."""


def why_stopped(choice: Choice, group: Summary, running: Collection[str]) -> str | None:
    """Why the group needs no more samples, if it does not. `running`: the ids of this command's groups."""
    label, noun = f"'{group.group.label}'", group.task.noun
    if better := choice.ruled_out.get(group):
        return f"{label} is settled as worse than '{better.group.label}', and stops."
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
            f"{label} has as many {noun}s as '{longest.group.label}', and more would enter no test. "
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
    sittings = read_sittings(folder)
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


class StoppingRule:
    def __init__(self, folder: RunFolder, jobs: Sequence[Job]) -> None:
        self._folder, self._journal, self._running = folder, folder.journal(), {job.id for job in jobs}
        self._rows = {(row.group, row.sample): row for row in folder.results.read()}
        self._views: dict[str, View] = {}
        self._stopped = set(self._running) if ended_by_older_test(folder, jobs) else set()
        self._to_go: dict[str, float] = {}
        self._unseen = math.inf
        """Rows that have changed since the last look."""

    def __call__(self, event: Event) -> None:
        if isinstance(event, SampleFinished):
            self._unseen += self._rows.get((event.row.group, event.row.sample)) != event.row
            keep_latest(self._rows, event.row)

    def is_settled(self, job: Job) -> bool:
        self._look()
        return job.id in self._stopped

    def samples_to_go(self, job: Job) -> float:
        self._look()
        return self._to_go.get(job.id, math.inf)

    def _look(self) -> None:
        if self._unseen < max(len(self._rows) // _LOOKS, 1):
            return
        self._journal.read()
        run = run_of(self._folder, self._rows.values(), self._journal)
        report = build_report(run, self._views, verdicts_only=True)
        self._views, self._unseen = {each.task.name: each.view for each in report.groups}, 0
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
