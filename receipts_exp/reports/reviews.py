"""What `judge` and `rate` add to a run's page."""

from collections.abc import Iterator, Sequence

from receipts_exp.analysis.reviews import (
    Judged,
    Preference,
    judged,
    preferences,
    review_usd,
)
from receipts_exp.grading.judge import in_words, total
from receipts_exp.page import Block, Bullets, Heading, Table, Text
from receipts_exp.reports.formats import NONE, counted, dollars, mean_cell, p_value
from receipts_exp.store.run import Run
from receipts_exp.task import Metric

_RATE = Metric("win_rate", "win rate", "share", percent=True)


def review_findings(run: Run) -> list[str]:
    return [*map(_grades_finding, judged(run)), *map(_rating_finding, preferences(run))]


def review_sections(run: Run) -> list[Block]:
    return [
        *(block for each in judged(run) for block in _grades_blocks(each)),
        *preference_blocks(preferences(run)),
    ]


def review_page(run: Run) -> list[Block]:
    return [Bullets(review_findings(run)), *review_sections(run)]


def preference_blocks(found: Sequence[Preference]) -> Iterator[Block]:
    if not found:
        return
    rows = [
        [
            f"{each.names[0]} against {each.names[1]}",
            _who(each),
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


def _grades_finding(each: Judged) -> str:
    graded, review = each.graded, each.graded.review
    means = "; ".join(f"{data.name} {mean_cell(*each.mean(data))}" for data in each.groups)
    parts = (
        f"{review.title}, model-labelled by {review.judge}: {means}.",
        in_words(graded.controls),
        f"No verdict: {graded.objection}." if graded.objection else "",
        f"Unfinished: {counted(graded.pending, 'question')} pending." if graded.pending else "",
    )
    return " ".join(filter(None, parts))


def _grades_blocks(each: Judged) -> Iterator[Block]:
    review = each.graded.review
    right, asked = total(each.graded.controls)
    controls = f"{right} of {asked}" if asked else "none"
    rows = [
        [data.name, mean_cell(*each.mean(data)), controls, *map(str, each.counts(data).values())]
        for data in each.groups
    ]
    yield Heading(f"{review.title}, by the judge {review.judge}")
    yield Table(["group", review.title, "controls right", *review.scores, "ungraded"], rows)
    if each.graded.objection:
        yield Text(f"No verdict: {each.graded.objection}, so these grades are not compared.", "warning")
    rule = f"A judge must get {review.pass_share:.0%} of each kind of control right. " if asked else ""
    cost = dollars(review_usd(each.run, review))
    yield Text(f"{rule}This review cost {cost}, which is in the run's spend and in no group's.", "aside")


def _who(each: Preference) -> str:
    return f"the judge {each.judge} (model-labelled)" if each.judge else counted(each.raters, "rater")


def _rating_finding(each: Preference) -> str:
    pairs = len(each.votes)
    text = (
        f"Rated blind by {_who(each)}, {each.names[0]} wins {mean_cell(each.win_rate, _RATE, pairs)} of "
        f"{counted(pairs, 'pair')} against {each.names[1]}. Verdict: {each.verdict}."
    )
    if each.judge:
        text += f" It chose alike in both orders for {each.same_in_both_orders} of them."
    if each.unanswered:
        text += f" Left out, as it did not answer in both orders: {counted(each.unanswered, 'pair')}."
    if each.agreement.n:
        text += f" It agrees with people on {mean_cell(each.agreement, _RATE)} of the pairs that both rated."
    return text
