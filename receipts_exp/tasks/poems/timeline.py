"""Where a date falls in a span: its bucket and its quarter."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from receipts_exp.conversation.messages import Message

BUCKETS = 10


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
