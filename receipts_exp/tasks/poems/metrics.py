"""What is measured of a Poem. Each rule sees the Poem and the whole Conversation.

A failed Poem is one with no Lines, which every rule must accept.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from receipts_exp.conversation.messages import Message
from receipts_exp.stats.fixed import fixed_test
from receipts_exp.stats.scores import Scores
from receipts_exp.task import Metric, Over, Result
from receipts_exp.tasks.poems.excerpt import BUCKETS, Excerpt
from receipts_exp.tasks.poems.poem import Line, Poem
from receipts_exp.tasks.poems.quotes import bare_words, holds, pieces, quoted_spans
from receipts_exp.tasks.poems.snippets import Snippet

_DONE: tuple[Over, ...] = ("completed",)
_further = partial(Metric, compared=_DONE, main=False)
_position = partial(_further, kind="share", percent=True, better=None)
DEFINITIONS = {
    "verification_rate": "1 if every ID that the picker named was a real Snippet's, else 0.",
    "timeline_coverage": "The share of the tenths of the whole Conversation's time that hold a Line.",
    "sender_balance": "Twice the smaller Sender's share of the Lines: 1 is even, 0 is one voice alone.",
    "note_callbacks": "The other Snippets that a Poem's Notes point back to, counted after verification.",
    "lines": "The Poem's length.",
    "chance_coverage": "The timeline coverage to expect of as many Snippets drawn at random.",
    "coverage_lift": "Timeline coverage minus chance coverage: the part that length does not explain.",
    "quarters_hit": "How many quarters of the whole Conversation's time hold a Line.",
    "callback_reach": "The mean days between a Line and its callbacks. A Poem with no callback has none.",
    "opens_message": "The share of the Lines that are the first Snippet of their Message.",
    "chance_opens_message": "The share of the Snippets shown that are the first of their Message.",
    "early_in_quarter": "The share of the Lines that are in the first tenth of their quarter's Snippets.",
    "chance_early_in_quarter": "The share of the Snippets shown that are in a quarter's first tenth.",
    "note_quotes_true": "The share of the Notes' quotes that stand in their Line or its callbacks.",
    "notes_supported": "The share of the Notes that a model, as judge, found the Conversation to support.",
    "planted_found": "1 if the Poem holds the invented memory that it was asked for, else 0.",
    "planted_shown": "1 if that memory was among the Snippets shown, else 0.",
    "planted_wrong": "The invented memories in the Poem that were not asked for.",
    "chance_found": "The chance of finding the right memory by picking as many invented ones blindly.",
    "planted_lift": "Whether the memory was found, minus that chance.",
    "planted_depth": "The share of the whole Conversation's Snippets that come before the memory.",
}


@dataclass(frozen=True)
class Source:
    """Where quoted words stand: in a Snippet that was shown, or else somewhere in a Message."""

    message: Message
    snippet: Snippet | None = None
    id: str | None = None


def checked_quotes(line: Line) -> list[tuple[str, bool]]:
    """Each span that the Line's Note quotes, and whether it stands in the Line or in one of its callbacks."""
    own = [line.snippet, *(snippet for _, snippet in line.callbacks)]
    return [
        (span, any(holds(bare_words(snippet.text), pieces(span)) for snippet in own))
        for span in quoted_spans(line.note or "")
    ]


def find_source(span: str, line: Line, shown: Excerpt, whole: Excerpt) -> Source | None:
    """Where the words are: in the Line's own Message, in the nearest Snippet shown, or in any Message."""
    parts, home = pieces(span), line.snippet.message
    nearest = min(
        _holding(shown.snippet_words, parts),
        key=lambda index: (shown.snippets[index].message is not home, abs(index - line.index)),
        default=None,
    )
    found = None
    if nearest is not None:
        found = Source(shown.snippets[nearest].message, shown.snippets[nearest], f"s{nearest}")
    if (found is None or found.message is not home) and holds(bare_words(home.text), parts):
        return Source(home)
    if found or len(parts) > 1:  # with gaps, any common words stand in order in some long letter
        return found
    messages = (whole.messages[index] for index in _holding(whole.message_words, parts))
    return min(map(Source, messages), key=lambda each: abs(each.message.ordinal - home.ordinal), default=None)


def _holding(texts: Sequence[str], parts: list[str]) -> list[int]:
    return [index for index, words in enumerate(texts) if parts[0] in words and holds(words, parts)]


@dataclass(frozen=True)
class PoemMetric:
    metric: Metric
    rule: Callable[[Poem, Excerpt], float | None]


def verification_rate(poem: Poem, whole: Excerpt) -> float:
    """1 if every ID named was real."""
    return float(poem.verified)


def timeline_coverage(poem: Poem, whole: Excerpt) -> float:
    """The share of the ten buckets that hold a Line."""
    return len({whole.span.bucket(line.snippet.message.date) for line in poem.lines}) / BUCKETS


def sender_balance(poem: Poem, whole: Excerpt) -> float:
    """1 when both Senders have as many Lines, 0 when one has them all."""
    counts = Counter(line.snippet.message.sender for line in poem.lines)
    return 2 * min(counts.values()) / len(poem.lines) if len(counts) > 1 else 0.0


def note_callbacks(poem: Poem, whole: Excerpt) -> float:
    return sum(len(line.callbacks) for line in poem.lines)


def expected_coverage(lines: int, whole: Excerpt) -> float:
    """The exact mean coverage of this many Snippets, drawn at random without replacement."""
    total = len(whole.snippets)
    missed = (
        math.comb(total - count, lines) / math.comb(total, lines) for count in whole.per_bucket.values()
    )
    return math.fsum(1 - chance for chance in missed) / BUCKETS


def chance_coverage(poem: Poem, whole: Excerpt) -> float:
    return expected_coverage(len(poem.lines), whole)


def coverage_lift(poem: Poem, whole: Excerpt) -> float:
    """The coverage that the Poem's length does not explain.

    A failed Poem gets 0, which is as good as chance, so groups are compared on completed Poems only.
    """
    return timeline_coverage(poem, whole) - chance_coverage(poem, whole)


def callback_reach(poem: Poem, whole: Excerpt) -> float | None:
    """The mean days between a Line and its callbacks; None with no callback."""
    days = [
        abs((line.snippet.message.date - callback.message.date).days)
        for line in poem.lines
        for _, callback in line.callbacks
    ]
    return fmean(days) if days else None


def length(poem: Poem, whole: Excerpt) -> float:
    return len(poem.lines)


def quarters_hit(poem: Poem, whole: Excerpt) -> float:
    """Of the whole Conversation's four, whatever was shown."""
    return len({whole.span.quarter(line.snippet.message.date) for line in poem.lines})


def opens_message(poem: Poem, whole: Excerpt) -> float | None:
    """The share of the Lines that are the first Snippet of their Message."""
    if poem.shown is None:
        return None
    return fmean(poem.shown.positions.opens_message(line.index) for line in poem.lines)


def chance_opens_message(poem: Poem, whole: Excerpt) -> float | None:
    return poem.shown.positions.share_opening if poem.shown else None


def early_in_quarter(poem: Poem, whole: Excerpt) -> float | None:
    """The share of the Lines that are in the first tenth of their quarter, over what was shown."""
    if poem.shown is None:
        return None
    return fmean(poem.shown.positions.early_in_quarter(line.index) for line in poem.lines)


def chance_early_in_quarter(poem: Poem, whole: Excerpt) -> float | None:
    return poem.shown.positions.share_early if poem.shown else None


def note_quotes_true(poem: Poem, whole: Excerpt) -> float | None:
    """The share of quoted spans that stand in their Line or its callbacks; None if nothing is quoted."""
    truths = [is_true for line in poem.lines for _, is_true in checked_quotes(line)]
    return fmean(truths) if truths else None


METRICS = (
    PoemMetric(Metric("verification_rate", "verification rate", "rate", percent=True), verification_rate),
    PoemMetric(Metric("timeline_coverage", "timeline coverage", "share", percent=True), timeline_coverage),
    PoemMetric(Metric("sender_balance", "Sender balance", "share"), sender_balance),
    PoemMetric(Metric("note_callbacks", "callbacks per Poem", "count"), note_callbacks),
    PoemMetric(_further("lines", "Lines", "count", better=None), length),
    PoemMetric(_position("chance_coverage", "chance coverage", compared=()), chance_coverage),
    PoemMetric(_further("coverage_lift", "coverage lift", "signed", percent=True), coverage_lift),
    PoemMetric(_further("quarters_hit", "quarters hit", "count", most=4), quarters_hit),
    PoemMetric(_further("callback_reach", "callback reach in days", "count"), callback_reach),
    PoemMetric(_position("opens_message", "Lines that open a Message"), opens_message),
    PoemMetric(_position("chance_opens_message", "openings by chance", compared=()), chance_opens_message),
    PoemMetric(_position("early_in_quarter", "Lines early in a quarter"), early_in_quarter),
    PoemMetric(_position("chance_early_in_quarter", "early by chance", compared=()), chance_early_in_quarter),
    PoemMetric(_further("note_quotes_true", "true quotes in Notes", "share", percent=True), note_quotes_true),
)


def crowding(poems: Sequence[Result], name: str) -> tuple[float, float] | None:
    """A position metric's mean and its chance, if it is twice that beyond luck. Each Line counts once."""
    measured = [poem.metrics for poem in poems if poem.metrics.get(name) is not None]
    if not measured:
        return None
    distinct = len({line["snippet_id"] for poem in poems for line in poem.detail["lines"]})
    share, chance = (fmean(poem[key] or 0 for poem in measured) for key in (name, f"chance_{name}"))
    hits = Scores.of([place < int(share * distinct) for place in range(distinct)], (0, 1))
    return (share, chance) if share >= 2 * chance and fixed_test([hits])(chance) < 0.001 else None


def overlap(poems: Sequence[Result]) -> dict[str, float | None]:
    """The Lines that two Poems share, over a Poem's mean length: for all pairs, and by Occasion."""
    lines = Counter(
        (poem.facets["occasion"], line["snippet_id"]) for poem in poems for line in poem.detail["lines"]
    )
    anywhere: Counter[str] = Counter()
    for (_, snippet_id), count in lines.items():
        anywhere[snippet_id] += count

    def pairs(counts: Mapping[Any, int]) -> int:
        return sum(math.comb(count, 2) for count in counts.values())

    def share(shared: int, among: int) -> float | None:
        return shared / among / (lines.total() / len(poems)) if among else None

    every, alike = math.comb(len(poems), 2), pairs(Counter(poem.facets["occasion"] for poem in poems))
    return {
        "overlap": share(pairs(anywhere), every),
        "overlap_same_occasion": share(pairs(lines), alike),
        "overlap_other_occasion": share(pairs(anywhere) - pairs(lines), every - alike),
    }
