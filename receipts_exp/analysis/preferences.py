"""Which of two groups people or a judge prefer. A pair of samples counts once, however often it is rated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import Any

from scipy import special

from receipts_exp.analysis.formats import NONE, counted, mean_cell, p_value
from receipts_exp.page import Block, Heading, Table, Text
from receipts_exp.stats.contrasts import holm
from receipts_exp.stats.intervals import Estimate, estimate
from receipts_exp.stats.scores import ALPHA
from receipts_exp.store.records import Group
from receipts_exp.store.reviews import Graded, SampleId, current
from receipts_exp.store.run import Run
from receipts_exp.task import Metric

Votes = Mapping[frozenset[SampleId], Sequence[float]]
"""For each pair, what the first group's sample scored each time: 1, 0, or a half for a tie."""

_SCORES = {"first": 1.0, "second": 0.0, "tie": 0.5}
_RATE = Metric("win_rate", "win rate", "share", percent=True)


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

    @property
    def win_rate(self) -> Estimate:
        return estimate([fmean(own) for own in self.votes.values()], "share")

    @property
    def p(self) -> float | None:
        """An exact sign test of the pairs that lean either way."""
        leanings = [_leaning(own) for own in self.votes.values()]
        wins, losses = leanings.count(1), leanings.count(-1)
        if len(leanings) < 2:
            return None
        return (
            min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5))) if wins + losses else 1.0
        )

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

    @property
    def who(self) -> str:
        return f"the judge {self.judge} (model-labelled)" if self.judge else counted(self.raters, "rater")

    def finding(self) -> str:
        pairs = len(self.votes)
        text = (
            f"Rated blind by {self.who}, {self.a.label} wins {mean_cell(self.win_rate, _RATE, pairs)} of "
            f"{counted(pairs, 'pair')} against {self.b.label}. Verdict: {self.verdict}."
        )
        if self.judge:
            text += f" It chose alike in both orders for {self.same_in_both_orders} of them."
        if self.unanswered:
            text += f" Left out, as it did not answer in both orders: {counted(self.unanswered, 'pair')}."
        if self.agreement.n:
            text += (
                f" It agrees with people on {mean_cell(self.agreement, _RATE)} of the pairs that both rated."
            )
        return text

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
    by_people, by_judges = [], []
    for a, b in combinations((data.group for data in run.groups), 2):
        ratings = [each for each in run.ratings if {each.first.group, each.second.group} == {a.id, b.id}]
        people = _votes(a, ((each.first, each.second, _SCORES[each.choice]) for each in ratings))
        if people:
            by_people.append(Preference(a, b, people, len({each.rater for each in ratings})))
        reviews = (each for each in current(run.reviews) if set(each.review.pair) == {a.id, b.id})
        by_judges += [_of_judge(a, b, graded, people) for graded in reviews]
    return [
        replace(each, adjusted_p=p)
        for family in (by_people, by_judges)
        for each, p in zip(family, holm([each.p for each in family]), strict=True)
    ]


def preference_blocks(found: Sequence[Preference]) -> Iterator[Block]:
    if not found:
        return
    rows = [
        [
            f"{each.a.label} against {each.b.label}",
            each.who,
            str(len(each.votes)),
            mean_cell(each.win_rate, _RATE, len(each.votes)),
            p_value(each.adjusted_p),
            each.verdict,
            mean_cell(each.agreement, _RATE) if each.judge else NONE,
        ]
        for each in found
    ]
    yield Heading("Blind ratings")
    yield Table(
        ["groups", "rated by", "pairs", "win rate", "adjusted p", "verdict", "agrees with people"], rows
    )
    yield Text(
        "The win rate is the first group's, with a tie as half a win. Each pair counts once, however many "
        "rated it. The verdict holds for these raters, and says nothing of other people's taste.",
        "aside",
    )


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
