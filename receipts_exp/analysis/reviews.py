"""What a judge's grades and people's ratings come to. A pair counts once, however often it is rated."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import Any

from receipts_exp.analysis.summary import estimate_of
from receipts_exp.stats.contrasts import Contrast, contrast, holm
from receipts_exp.stats.intervals import Estimate, estimate
from receipts_exp.stats.scores import ALPHA, Scores
from receipts_exp.store.records import Group
from receipts_exp.store.reviews import Graded, Review, SampleId, current
from receipts_exp.store.run import GroupData, Run
from receipts_exp.task import Metric

Votes = Mapping[frozenset[SampleId], Sequence[float]]
"""For each pair, what the first group's sample scored each time: 1, 0, or a half for a tie."""
_SCORES = {"first": 1.0, "second": 0.0, "tie": 0.5}


@dataclass(frozen=True, eq=False)
class Judged:
    run: Run
    graded: Graded

    def counts(self, data: GroupData) -> dict[str, int]:
        """How often the group got each grade. An item with no usable reply, or none yet, is `ungraded`."""
        items = (i for i in self.graded.review.items if i.samples and i.samples[0].group == data.group.id)
        found = Counter(map(self.graded.grade, items))
        return {**{grade: found[grade] for grade in self.graded.review.scores}, "ungraded": found[None]}

    @property
    def groups(self) -> list[GroupData]:
        return [data for data in self.run.groups if any(self.counts(data).values())]

    def as_json(self) -> dict[str, Any]:
        graded, review = self.graded, self.graded.review
        return {
            "metric": review.metric,
            "judge": review.judge,
            "controls": {kind: tally._asdict() for kind, tally in graded.controls.items()},
            "trusted": not graded.objection,
            "no_verdict": graded.objection,
            "pending": graded.pending,
            "cost_usd": review_usd(self.run, review),
            "grades": {data.group.label: self.counts(data) for data in self.groups},
        }

    def mean(self, data: GroupData) -> tuple[Estimate, Metric]:
        task = data.group.task
        metric = next(each for each in task.metrics if each.name == self.graded.review.metric)
        return estimate_of(data.scored("completed"), metric, task), metric


def judged(run: Run) -> list[Judged]:
    return [Judged(run, graded) for graded in current(run.reviews) if not graded.review.pair]


def review_usd(run: Run, review: Review) -> float:
    return run.spent(lambda call: call.reserve.group == review.id)[1]


@dataclass(frozen=True)
class Preference:
    a: Group
    b: Group
    votes: Votes
    raters: int = 0
    judge: str | None = None
    people: Votes | None = None
    """For a judge, the people's votes on the same two groups."""
    unanswered: int = 0
    """Pairs that a judge has not answered in both orders."""
    adjusted_p: float | None = None
    names: tuple[str, str] = ("", "")

    @property
    def win_rate(self) -> Estimate:
        return estimate([fmean(own) for own in self.votes.values()], "share")

    @property
    def p(self) -> float | None:
        """An exact sign test of the pairs that lean either way. Unanswered ones count against the leader."""
        leanings = [_leaning(own) for own in self.votes.values()]

        def tested(values: Sequence[int]) -> Contrast:
            even = Scores.of([0] * len(values), (0, 0))
            return contrast(Scores.of(values, (-1, 1)), even, paired=True, with_interval=False)

        found = tested(leanings)
        return found.held_to(tested([*leanings, *[-found.side] * self.unanswered])).p

    @property
    def verdict(self) -> str:
        rate = self.win_rate
        if self.adjusted_p is None or rate.interval is None:
            return "too few samples"
        if self.adjusted_p < ALPHA and not rate.interval[0] <= 0.5 <= rate.interval[1]:
            return "real"
        return "no difference seen" if rate.mean == 0.5 else "could be noise"

    @property
    def agreement(self) -> Estimate:
        """The share of pairs on which a judge leans as the people do. A tie agrees only with a tie."""
        people = self.people or {}
        both = [pair for pair in self.votes if pair in people]
        return estimate([float(_leaning(self.votes[p]) == _leaning(people[p])) for p in both], "rate")

    @property
    def same_in_both_orders(self) -> int:
        return sum(len(set(own)) == 1 for own in self.votes.values())

    def as_json(self) -> dict[str, Any]:
        rate, agreement = self.win_rate, self.agreement
        of_judge = {
            "judge": self.judge,
            "same_in_both_orders": self.same_in_both_orders,
            "unanswered_pairs": self.unanswered,
            "agreement_with_people": agreement.mean,
            "agreement_pairs": agreement.n,
        }
        return {
            "a": self.a.label,
            "b": self.b.label,
            "model_labelled": self.judge is not None,
            "win_rate": rate.mean,
            "low": rate.low,
            "high": rate.high,
            "p": self.p,
            "adjusted_p": self.adjusted_p,
            "verdict": self.verdict,
            "pairs": len(self.votes),
            "ratings": sum(map(len, self.votes.values())),
            **(of_judge if self.judge else {"raters": self.raters}),
        }


def preferences(run: Run) -> list[Preference]:
    """People's first. Holm's correction is over the people's tests, and apart from them over the judges'."""
    by_people, by_judges, names = [], [], {data.group.id: data.name for data in run.groups}
    for a, b in combinations((data.group for data in run.groups), 2):
        ratings = [each for each in run.ratings if {each.first.group, each.second.group} == {a.id, b.id}]
        people = _votes(a, ((each.first, each.second, _SCORES[each.choice]) for each in ratings))
        if people:
            by_people.append(Preference(a, b, people, len({each.rater for each in ratings})))
        reviews = (each for each in current(run.reviews) if set(each.review.pair) == {a.id, b.id})
        by_judges += [_of_judge(a, b, graded, people) for graded in reviews]
    return [
        replace(each, adjusted_p=p, names=(names[each.a.id], names[each.b.id]))
        for family in (by_people, by_judges)
        for each, p in zip(family, holm([each.p for each in family]), strict=True)
    ]


def _of_judge(a: Group, b: Group, graded: Graded, people: Votes) -> Preference:
    items, scores = graded.review.items, graded.review.scores
    votes = _votes(a, ((i.samples[0], i.samples[1], scores[g]) for i in items if (g := graded.grade(i))))
    both = {pair: own for pair, own in votes.items() if len(own) == 2}
    return Preference(
        a, b, both, judge=graded.review.judge, people=people, unanswered=len(items) // 2 - len(both)
    )


def _votes(a: Group, choices: Iterable[tuple[SampleId, SampleId, float]]) -> Votes:
    """From the scores of whichever sample was shown first."""
    votes = defaultdict(list)
    for first, second, score in choices:
        votes[frozenset((first, second))].append(score if first.group == a.id else 1 - score)
    return dict(votes)


def _leaning(scores: Sequence[float]) -> int:
    mean = round(fmean(scores), 9)
    return (mean > 0.5) - (mean < 0.5)
