"""A run folder read whole: each group with its rows and calls. Replies stay on disk."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

from receipts_exp.store.cuts import cut_calls
from receipts_exp.store.folder import RunFolder, find_run
from receipts_exp.store.journal import Journal
from receipts_exp.store.names import short_names
from receipts_exp.store.records import Call, Group, Row, is_sequential
from receipts_exp.store.results import sample_order
from receipts_exp.store.reviews import Graded, Rating, read_ratings, read_reviews, with_controls, with_grades
from receipts_exp.task import Over, Result, Status

FEWEST_BEFORE_A_STOP = 5


@dataclass(frozen=True, eq=False)
class GroupData:
    group: Group
    rows: list[Row]
    """One for every sample; those not reached yet are pending."""
    calls: list[Call]
    """The calls that it made, and those of other groups that its results rest on."""
    short_name: str | None = None
    withdrawn: Sequence[Row] = ()
    """The results of questions that were taken out of the sheet. They are in no figure but the verdicts."""

    @property
    def name(self) -> str:
        """As it is shown."""
        return self.short_name or self.group.label

    def scored(self, over: Over = "all") -> list[Row]:
        """The rows that enter a mean."""
        statuses = ("completed", "failed") if over == "all" else ("completed",)
        return [row for row in self.rows if row.result.status in statuses and row.sample not in self.left_out]

    @cached_property
    def left_out(self) -> set[str]:
        """The finished samples that enter no mean."""
        return self.held_back | self.cut

    @cached_property
    def latest_attempts(self) -> list[Call]:
        """The last attempt at each step."""
        return list({call.reserve.step: call for call in self.calls if call.attempt}.values())

    @cached_property
    def cut(self) -> set[str]:
        """The samples that rest on a prompt which the endpoint cut short. They enter no mean."""
        steps = {call.reserve.step for call in self.latest_attempts if call.is_cut}
        return {row.sample for row in self.rows if steps.intersection(row.steps)} if steps else set()

    @cached_property
    def served_models(self) -> dict[str, list[str]]:
        """By stage, the endpoint's own names for the model that replied."""
        names = defaultdict[str, dict[str, str]](dict)
        for call in self.calls:
            if served := call.served_model:
                names[call.reserve.stage].setdefault(served.casefold(), served)
        return {stage: list(found.values()) for stage, found in names.items()}

    @cached_property
    def in_order(self) -> list[Row]:
        """The rows in the order in which their samples are begun."""
        place = {sample: index for index, sample in enumerate(self.group.planned)}
        if any(
            row.sample not in place for row in self.rows
        ):  # fewer are asked for than were run, so only their ids can tell
            return self.rows
        return sorted(self.rows, key=lambda row: place[row.sample])

    @cached_property
    def begun(self) -> set[str]:
        """The pending samples for which a call has been made."""
        return {
            row.sample
            for row in self.rows
            if row.result.status == "pending"
            and any(call.settle is None or call.attempt for call in self.calls_of(row))
        }

    @cached_property
    def held_back(self) -> set[str]:
        """Finished samples that enter no mean yet, because a stop left others half done.

        Those that went well finish first, so they would flatter the group. Only the samples before the
        first half-done one count, and only if they are enough to outweigh it.
        """
        if not self.begun:
            return set()
        finished = [(i, row.sample) for i, row in enumerate(self.in_order) if row.result.status != "pending"]
        first = next(i for i, row in enumerate(self.in_order) if row.sample in self.begun)
        enough = sum(i < first for i, _ in finished) >= max(FEWEST_BEFORE_A_STOP, len(self.begun) + 1)
        return {sample for i, sample in finished if i > first or not enough}

    def count(self, status: str) -> int:
        return self._statuses[status]

    @cached_property
    def _statuses(self) -> Counter[str]:
        return Counter(row.result.status for row in self.rows)

    def counts(self) -> dict[str, int]:
        """The samples of every status."""
        return {status: self.count(status) for status in get_args(Status)}

    def calls_of(self, row: Row) -> list[Call]:
        return self._by_sample.get(row.sample, [])

    @cached_property
    def hosts(self) -> dict[str, list[str]]:
        """By stage, the hosts whose replies it uses, where the journal records them."""
        hosts = defaultdict(set)
        for call in self.calls:
            if call.reserve.host and call.attempt:
                hosts[call.reserve.stage].add(call.reserve.host)
        return {stage: sorted(names) for stage, names in hosts.items()}

    @cached_property
    def _by_sample(self) -> dict[str, list[Call]]:
        calls = defaultdict(list)
        for call in self.calls:
            calls[call.reserve.sample].append(call)
        return calls


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    folder: RunFolder
    journal: Journal
    groups: list[GroupData]
    live: frozenset[str]
    """The processes with calls in flight when the folder was read."""
    dropped: list[GroupData] = field(default_factory=list)
    """The groups that are hidden. They are not in `groups`, but their calls are in the journal."""
    reviews: Sequence[Graded] = ()
    ratings: Sequence[Rating] = ()

    @property
    def is_sequential(self) -> bool:
        return is_sequential(self.folder.study, (data.group for data in self.groups))

    @property
    def spend_usd(self) -> float:
        """A call that several groups share is counted once."""
        return self.spent(lambda call: True)[1]

    def spent(self, is_meant: Callable[[Call], bool]) -> tuple[int, float]:
        """The number of such calls, and their cost."""
        costs = [call.usd for call in self.journal.calls.values() if is_meant(call)]
        return len(costs), math.fsum(costs)

    @property
    def in_flight_usd(self) -> float:
        """Reserved for the calls in flight. It is no part of the spend."""
        return math.fsum(call.reserve.usd for call in self.journal.calls.values() if call.is_in_flight)

    def dropped_rivals(self, group: Group) -> int:
        """How many groups on this one's data were dropped after they had results."""
        rivals = (data for data in self.dropped if data.group.data == group.data and not data.group.ceiling)
        return group.dropped_rivals + sum(len(data.scored()) > 1 for data in rivals)

    def outcome(self, call: Call) -> str:
        return call.outcome


def _failure_scored(row: Row, group: Group) -> Row:
    if row.result.status != "failed":
        return row
    given = row.result.metrics
    scored = {m.name: m.of_failure(given[m.name]) for m in group.task.metrics if m.name in given}
    return replace(row, result=replace(row.result, metrics=given | scored))


def _marked_by_served_model(groups: Sequence[GroupData]) -> list[GroupData]:
    """Where one name was served by different models, each group's name says which it had."""

    def served(data: GroupData) -> tuple[str, ...]:
        stages = data.served_models.items()
        return tuple(names[0] for stage, names in stages if data.group.roles.get(stage) == "model")[:1]

    by_name: dict[object, set[str]] = defaultdict(set)
    for data in groups:
        by_name[data.group.traits.get("model")].update(served(data))
    return [
        replace(data, group=replace(data.group, marks=(*data.group.marks, f"served by {served(data)[0]}")))
        if served(data) and len(by_name[data.group.traits.get("model")]) > 1
        else data
        for data in groups
    ]


def open_run(name: str, runs_dir: Path | None = None) -> Run:
    return read_run(find_run(name, runs_dir or Path("runs")))


def read_run(folder: RunFolder) -> Run:
    # In this order, a running process cannot leave a row without its calls or its group.
    rows, journal = folder.results.read(), folder.index
    journal.read()
    return run_of(folder, rows, journal)


def run_of(folder: RunFolder, results: Iterable[Row], journal: Journal) -> Run:
    """The run that these rows and this index of the journal make up."""
    rows: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in results:
        rows[row.group][row.sample] = row
    by_group, by_step = defaultdict(list), defaultdict(list)
    cut = cut_calls(journal.calls.values())
    for id, call in journal.calls.items():
        call.is_cut = id in cut
        if not call.is_control:
            by_group[call.reserve.group].append(call)
            by_step[call.reserve.step].append(call)
    groups, reviews, stored = [], read_reviews(folder), folder.groups()
    names = short_names([group for group in stored if not group.dropped])
    for group in with_controls(stored, rows):
        own = rows[group.id]
        withdrawn = own.keys() - set(group.planned) if group.is_exhaustive else set()
        taken_out = [
            _failure_scored(own[sample], group)
            for sample in sorted(withdrawn)
            if own[sample].result.status != "pending"
        ]
        own = {sample: row for sample, row in own.items() if sample not in withdrawn}
        # A ladder chooses its samples as it goes, so those that it has not chosen are not owed.
        for sample in () if group.rung and folder.study.sequential else group.planned:
            own.setdefault(sample, Row(group.id, sample, Result("pending")))
        steps = {step for row in own.values() for step in row.steps}
        shared = [call for step in sorted(steps) for call in by_step[step] if call.reserve.group != group.id]
        made = (call for call in by_group[group.id] if call.reserve.sample not in withdrawn)
        calls = sorted([*made, *shared], key=lambda call: call.reserve.at)
        in_order = [_failure_scored(own[sample], group) for sample in sorted(own, key=sample_order)]
        groups.append(
            GroupData(*with_grades(group, in_order, reviews), calls, names.get(group.id), taken_out)
        )
    unsettled = {call.reserve.process for call in journal.calls.values() if call.settle is None}
    live = frozenset(filter(folder.locks.is_alive, unsettled))
    for call in journal.calls.values():
        call.is_in_flight = call.settle is None and call.reserve.process in live
    shown = _marked_by_served_model([data for data in groups if not data.group.dropped])
    dropped = [data for data in groups if data.group.dropped]
    return Run(folder.name, folder, journal, shown, live, dropped, reviews, read_ratings(folder))
