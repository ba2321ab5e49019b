"""A Conversation cut into Snippets, or the part that a picker is shown, with where each falls in it."""

import datetime as dt
import hashlib
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

from receipts_exp.conversation.messages import Message
from receipts_exp.tasks.poems.quotes import bare_words
from receipts_exp.tasks.poems.snippets import Snippet

BUCKETS = 10
FEWEST_SNIPPETS = 15
_ID = re.compile(r"s(0|[1-9][0-9]{0,11})")


@dataclass(frozen=True)
class Span:
    first: dt.date
    last: dt.date

    @classmethod
    def of(cls, messages: Sequence[Message]) -> Self:
        return cls(messages[0].date, messages[-1].date)

    @cached_property
    def days(self) -> int:
        return (self.last - self.first).days

    def bucket(self, date: dt.date) -> int:
        """From 0 to 9. A span of one day is all in the first."""
        return min(BUCKETS - 1, BUCKETS * (date - self.first).days // self.days) if self.days else 0

    def quarter(self, date: dt.date) -> int:
        """From 1 to 4. A boundary day is in the later quarter."""
        return bisect_right(self._starts, date)

    def quarter_dates(self, quarter: int) -> tuple[dt.date, dt.date]:
        last = self._starts[quarter] - dt.timedelta(days=1) if quarter < 4 else self.last
        return self._starts[quarter - 1], last

    @cached_property
    def _starts(self) -> list[dt.date]:
        return [self.first + dt.timedelta(days=self.days * k // 4) for k in range(4)]


@dataclass(frozen=True, eq=False)
class Positions:
    snippets: Sequence[Snippet]
    span: Span

    @cached_property
    def quarter_starts(self) -> list[int]:
        """The index of each quarter's first Snippet. An empty quarter starts where the next one does."""
        return [
            bisect_left(self.snippets, quarter, key=lambda snippet: self.span.quarter(snippet.message.date))
            for quarter in (1, 2, 3, 4)
        ]

    def opens_message(self, index: int) -> bool:
        return index == 0 or self.snippets[index - 1].message is not self.snippets[index].message

    def early_in_quarter(self, index: int) -> bool:
        """Whether the Snippet is in the first tenth of its quarter's."""
        start, end = self._quarters[bisect_right(self.quarter_starts, index) - 1]
        return 10 * (index - start) < end - start

    @cached_property
    def share_opening(self) -> float:
        return sum(map(self.opens_message, range(len(self.snippets)))) / len(self.snippets)

    @cached_property
    def share_early(self) -> float:
        return sum(math.ceil((end - start) / 10) for start, end in self._quarters) / len(self.snippets)

    @cached_property
    def _quarters(self) -> list[tuple[int, int]]:
        return list(pairwise([*self.quarter_starts, len(self.snippets)]))


class Size(NamedTuple):
    fewest: int
    most: int


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Messages with their Snippets, whose IDs count from `s0`."""

    messages: Sequence[Message]
    snippets: Sequence[Snippet]

    @cached_property
    def span(self) -> Span:
        return Span.of(self.messages)

    @property
    def size(self) -> Size:
        """How many Lines a Poem from this excerpt has."""
        return Size(8, 14) if len(self.snippets) >= 40 else Size(6, 8)

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(f"{self.span.first} {self.span.last}".encode())
        for message, text in self.snippets:
            row = f"\0{message.ordinal}\0{message.sender}\0{message.date}\0{message.approximate}\0{text}"
            content.update(row.encode(errors="surrogatepass"))
        return content.hexdigest()[:16]

    @cached_property
    def per_bucket(self) -> Counter[int]:
        return Counter(self.span.bucket(snippet.message.date) for snippet in self.snippets)

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.snippets, self.span)

    @cached_property
    def snippet_words(self) -> list[str]:
        return [bare_words(snippet.text) for snippet in self.snippets]

    @cached_property
    def message_words(self) -> list[str]:
        return [bare_words(message.text) for message in self.messages]

    def index(self, snippet_id: str) -> int | None:
        """The index of the Snippet with exactly this ID, if there is one."""
        match = _ID.fullmatch(snippet_id)
        return int(match[1]) if match and int(match[1]) < len(self.snippets) else None

    def only(self, messages: Iterable[Message]) -> "Excerpt":
        ordinals = {message.ordinal for message in messages}
        if len(ordinals) == len(self.messages):
            return self
        return Excerpt(
            [message for message in self.messages if message.ordinal in ordinals],
            [snippet for snippet in self.snippets if snippet.message.ordinal in ordinals],
        )

    @cached_property
    def days(self) -> list[dt.date]:
        return list(dict.fromkeys(message.date for message in self.messages))

    def kept_days(self, every: int) -> list[dt.date]:
        """Every k-th day that has Messages, centred so that both ends lose about as much."""
        return self.days[(len(self.days) - 1) % every // 2 :: every]

    def thinned(self, every: int) -> "Excerpt":
        kept = set(self.kept_days(every))
        return self.only(message for message in self.messages if message.date in kept)
