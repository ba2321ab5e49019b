"""What the tests on a run's question come to: what to use, what may be as good, and what is ruled out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from receipts_exp.analysis.differences import Difference, Pair
from receipts_exp.analysis.summary import Summary
from receipts_exp.task import Metric


def ranked(groups: Sequence[Summary], metric: Metric) -> list[Summary]:
    """Best first. Then come groups that completed nothing, those with no mean, and ceilings.

    Where lower is better, a failure counts as the worst value. With no such value, mostly failing does.
    """
    worst = max((each.bounds(metric)[1] for each in groups), default=0)

    def place(each: Summary) -> tuple[bool, bool, bool, float]:
        mean, failed = each.mean(metric), each.data.count("failed")
        if mean is not None and (ungraded := each.ungraded(metric)):
            at_worst = {id: ends[metric.better == "lower"] for id, ends in ungraded.items()}
            mean = each.scores(metric, each.values(metric, metric.first_over) | at_worst).mean
        rank = (mean or 0) * (1 if metric.better == "lower" else -1)
        if metric.better == "lower" and metric.first_over == "all" and failed and mean is not None:
            if math.isfinite(worst):
                rank = each.scores(metric, each.with_failures_at(metric, worst)).mean
            elif failed > each.data.count("completed"):
                rank = worst
        return each.group.ceiling, mean is None, not each.data.count("completed"), rank

    return sorted(groups, key=place)


@dataclass(frozen=True, eq=False)
class Choice:
    """For groups on the same data. The tests are corrected for every pair, so any group may be the leader."""

    metric: Metric
    groups: Sequence[Summary]
    """Best first."""
    tests: Sequence[Difference]

    def between(self, a: Summary, b: Summary) -> Difference | None:
        return self._by_pair.get((a, b))

    @cached_property
    def _by_pair(self) -> dict[Pair, Difference]:
        return {(d.a, d.b): d for each in self.tests for d in (each, each.reversed())}

    @cached_property
    def ruled_out(self) -> dict[Summary, Summary]:
        """The groups that are shown to be worse than another, each with the best such."""
        losses = ((d.b, d.a) for a in reversed(self.groups) for d in self.tests_of(a) if d.worse is d.b)
        beaten = dict(losses)
        return {each: beaten[each] for each in self.groups if each in beaten}

    @cached_property
    def running(self) -> list[Summary]:
        return [each for each in self.groups if each not in self.ruled_out and not each.group.ceiling]

    @cached_property
    def leader(self) -> Summary | None:
        """A group whose value is fixed by construction leads only if none is tested."""
        tested = [each for each in self.running if self.tests_of(each)]
        return next(
            (x for x in (*tested, *self.running, *self.groups) if x.mean(self.metric) is not None), None
        )

    @cached_property
    def against_leader(self) -> list[Difference]:
        """Each other group minus the leader, best first."""
        return [each.reversed() for each in self.tests_of(self.leader)] if self.leader else []

    @cached_property
    def ties(self) -> list[Summary]:
        return [d.a for d in self._contenders if d.is_tie]

    @cached_property
    def may_be_as_good(self) -> list[Summary]:
        return [d.a for d in self._contenders if not d.is_settled]

    @cached_property
    def _contenders(self) -> list[Difference]:
        return [d for d in self.against_leader if d.a in self.running and d.a.data.count("completed")]

    @cached_property
    def pick(self) -> Summary | None:
        """The leader, or the cheapest of the groups that are about the same as it."""
        if self.leader is None or not self.metric.better or not self.leader.data.count("completed"):
            return None
        return min([self.leader, *self.ties], key=lambda each: each.usd_per("completed") or 0)

    def open_tests(self, group: Summary) -> list[Difference]:
        """The group's comparisons that more samples might still settle."""
        return [d for d in self.tests_of(group) if d.b in self.running and not d.is_settled]

    def is_settled(self, group: Summary) -> bool:
        """Whether it needs no more samples. A group that is in no test runs as long as any other does."""
        if group in self.ruled_out:
            return True
        if self.tests_of(group):
            return not self.open_tests(group)
        return bool(self.tests) and not any(map(self.open_tests, self.running))

    def usd_to_reach(self, samples: int) -> float:
        """The cost of bringing every group that is still in a contest to so many samples."""
        going_on = filter(self.open_tests, self.running)
        return sum(max(samples - each.attempted, 0) * (each.usd_per("all") or 0) for each in going_on)

    def mean_of(self, groups: Sequence[Summary]) -> float:
        return fmean(each.mean(self.metric) or 0 for each in groups)

    def was_stopped(self, group: Summary) -> bool:
        fewer = group.attempted < max(each.attempted for each in self.groups)
        return group.sequential and fewer and group in self.ruled_out

    def as_json(self) -> dict[str, Any]:
        sets = {
            "about_the_same": [each for each in (self.leader, *self.ties) if each and each is not self.pick],
            "may_be_as_good": self.may_be_as_good,
            "ruled_out": list(self.ruled_out),
            "stopped": list(filter(self.was_stopped, self.groups)),
        }
        sets["about_the_same"] *= bool(self.ties)
        return {
            "metric": self.metric.name,
            "leader": self.leader and self.leader.group.label,
            "use": self.pick and self.pick.group.label,
            "settled": all(map(self.is_settled, self.groups)),
            **{name: [each.group.label for each in groups] for name, groups in sets.items()},
        }

    def tests_of(self, group: Summary) -> list[Difference]:
        return [found for other in self.groups if (found := self.between(group, other))]
