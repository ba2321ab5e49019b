"""A run's ladders: groups that differ only in their length, and what their scores settle."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from statistics import fmean

from receipts_exp.fingerprint import fingerprint
from receipts_exp.stats.ladder import Ladder, Level
from receipts_exp.store.records import Call, Group
from receipts_exp.store.run import GroupData
from receipts_exp.task import TOO_LONG, Rung

_FEWEST_FAILED = 3


@dataclass(frozen=True, eq=False)
class RungData:
    """One group on its ladder."""

    data: GroupData
    rung: Rung
    most: int
    """The samples that it may have."""

    @cached_property
    def finished(self) -> int:
        """How many of its first samples are finished, with no gap. Those that finish soonest may differ."""
        rows = {row.sample: row.result.status for row in self.data.rows}
        ids = dict.fromkeys((*self.data.group.planned, *rows))
        return len(list(takewhile(lambda id: rows.get(id, "pending") != "pending", ids)))

    @cached_property
    def level(self) -> Level:
        metric, results = (
            self.data.group.task.metrics[0],
            (row.result for row in self.data.in_order[: self.finished]),
        )
        scores = tuple(x for each in results if (x := each.metrics.get(metric.name)) is not None)
        return Level(self.rung.length, self.rung.threshold, scores, self.finished < self.most)

    @cached_property
    def past_window(self) -> Call | None:
        """A call whose prompt the endpoint cut, or refused as too long."""
        latest = self.data.latest_attempts
        return next((c for c in latest if c.outcome == TOO_LONG or c.is_cut), None)

    @property
    def mostly_failed(self) -> bool:
        failed = self.finished - len(self.level.scores)
        return failed >= _FEWEST_FAILED and failed > len(self.level.scores)

    @property
    def prompt_tokens(self) -> float | None:
        """The mean of the endpoint's own counts."""
        counts = [call.usage.prompt for call in self.data.calls if call.usage]
        return fmean(counts) if counts else None


@dataclass(frozen=True, eq=False)
class Climb:
    rungs: Sequence[RungData]
    """Shortest first."""

    @cached_property
    def obstacle(self) -> RungData | None:
        """The first length that says nothing of the model's memory. The ladder ends below it."""
        return next((each for each in self.rungs if each.past_window or each.mostly_failed), None)

    @cached_property
    def ladder(self) -> Ladder:
        usable = takewhile(lambda each: each is not self.obstacle, self.rungs)
        return Ladder([each.level for each in usable], len(self.rungs))

    @property
    def tried(self) -> list[RungData]:
        return [each for each in self.rungs if each.data.rows]


def ladder_id(group: Group) -> str:
    parts = {key: value for key, value in group.parts.items() if key.rpartition(".")[2] != "length"}
    return fingerprint(parts)


def climbs(groups: Iterable[GroupData], most: Mapping[str, int] | None = None) -> list[Climb]:
    """`most` gives, by id, the samples that a group may have. Any other group can have no more."""
    ladders = defaultdict(list)
    for data in groups:
        if rung := data.group.rung:
            ladders[ladder_id(data.group)].append(RungData(data, rung, (most or {}).get(data.group.id, 0)))
    return [Climb(sorted(rungs, key=lambda each: each.rung.length)) for rungs in ladders.values()]
