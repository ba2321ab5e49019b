"""Dates and times as JSON files and tables write them."""

import datetime as dt
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from receipts_exp.conversation.chats.dates import Numbers, read_dates
from receipts_exp.conversation.chats.month_names import month_in
from receipts_exp.conversation.chats.names import visible
from receipts_exp.errors import InputError

_EPOCH_SECONDS = (10**9, 4 * 10**9)  # 2001 to 2096; smaller numbers count from some other day
_SPREADSHEET_DAYS = (25_000, 73_000)
_LONGEST = 80
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)(\d\d)Z?)?")
_DATE = re.compile(r"(?<![\d:])(\d{4}|\d\d?) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d{4}|\d\d?)(?![\d:])")
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)?(?: ?([ap])\.? ?m\b)?", re.IGNORECASE
)
_ZONE = re.compile(r"(?<!\d)[+-]\d\d:?\d\d\b")


class Timeline:
    """The timestamps of a file's records. Add them all, then ask for their dates."""

    def __init__(self) -> None:
        self._written: list[Numbers] = []
        self._seconds: list[float] = []
        self._places: dict[Numbers, str] = {}
        self._shared: dict[Numbers, Numbers] = {}
        self._has_epochs = False

    def add(self, stamp: object, place: str, clock: object = None) -> None:
        """Take the next record's timestamp. `clock` is its time of day, if that is kept apart."""
        parsed = self._parse(stamp)
        if parsed is None:
            fault = "has no date" if stamp in (None, "") else f"has {stamp!r:.{_LONGEST}} for a date"
            raise InputError(f"{place.capitalize()} {fault}. Write it like 2024-01-31 18:30, or remove it.")
        numbers, seconds = parsed
        if numbers not in self._places:
            self._places[numbers], self._shared[numbers] = f"{stamp} ({place})", numbers
        if isinstance(clock, str) and (found := _CLOCK.search(_DATE.sub(" ", clock[:_LONGEST]))):
            seconds = _seconds(found)
        self._written.append(self._shared[numbers])
        self._seconds.append(seconds)

    def oldest_first(self, order: str | None) -> tuple[Sequence[int], list[dt.date], list[str]]:
        """The records' indexes from oldest to newest, their dates by index, and notes.

        A file that is in order of date, either way round, keeps its own order within each day.
        """
        written, seconds = self._written, self._seconds
        forward = sum(
            (seconds[later] > seconds[earlier]) - (seconds[later] < seconds[earlier])
            for earlier, later in pairwise(range(len(written)))
            if written[earlier] == written[later]
        )
        in_time = written[::-1] if forward < 0 else written
        reading, notes = read_dates(in_time, self._places, order, either_way=forward == 0)
        if self._has_epochs:
            notes.append("Its timestamps name no time zone, so dates are those in UTC.")
        dates = [reading[numbers] for numbers in written]
        indexes = range(len(dates))
        if dates and (dates[0], 0) > (dates[-1], forward):
            indexes = indexes[::-1]
        if all(dates[earlier] <= dates[later] for earlier, later in pairwise(indexes)):
            return indexes, dates, notes
        notes.append("The records were not in order, and were sorted by date and time.")
        return sorted(range(len(dates)), key=lambda index: (dates[index], seconds[index])), dates, notes

    def _parse(self, stamp: object) -> tuple[Numbers, float] | None:
        if not isinstance(stamp, str | int | float) or len(text := str(stamp).strip()) > _LONGEST:
            return None
        if compact := _COMPACT.fullmatch(text):
            year, month, day, hour, minute, second = map(int, compact.groups("0"))
            return (year, month, day), hour * 3600 + minute * 60 + second
        if not _NUMBER.fullmatch(text):
            return _from_text(text if text.isascii() else visible(text))
        number = float(text.replace(",", "."))
        if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
            return _days_after(1899, 12, 30, int(number)), number % 1 * 86_400
        if (seconds := epoch_seconds(number)) is None or _is_rounded(text):
            return None
        self._has_epochs = True
        return _days_after(1970, 1, 1, int(seconds // 86_400)), seconds % 86_400


def epoch_seconds(number: float) -> float | None:
    """Seconds since 1970, from a count of seconds or of their thousandths, millionths or billionths."""
    for unit in (1, 10**3, 10**6, 10**9):
        if _EPOCH_SECONDS[0] * unit <= number < _EPOCH_SECONDS[1] * unit:
            return number / unit
    return None


@lru_cache(maxsize=4096)
def utc_date(days: int) -> dt.date:
    """The date that many days after the start of Unix time."""
    return dt.date(1970, 1, 1) + dt.timedelta(days)


def written_date(text: str) -> Numbers | None:
    """The numbers of the date in a text. With a month in words, they are year, month and day."""
    found = _from_text(visible(text))
    return found[0] if found else None


def _is_rounded(number: str) -> bool:
    """A spreadsheet saves a long number as `1.62E+12`, which no longer tells the day."""
    digits, exponent, _ = number.upper().partition("E")
    return bool(exponent) and len(digits) < 9


@lru_cache(maxsize=4096)
def _days_after(year: int, month: int, day: int, days: int) -> Numbers:
    date = dt.date(year, month, day) + dt.timedelta(days)
    return date.year, date.month, date.day


def _from_text(text: str) -> tuple[Numbers, float] | None:
    if date := _DATE.search(text):
        clock = _CLOCK.search(text, date.end()) or _CLOCK.search(text, 0, date.start())
        return (int(date[1]), int(date[2]), int(date[3])), _seconds(clock) if clock else 0
    clock = _CLOCK.search(text)
    rest = text[: clock.start()] + _ZONE.sub("", text[clock.end() :]) if clock else text
    numbers = re.findall(r"\d+", rest)
    if len(numbers) != 2 or not (month := month_in(rest)):
        return None
    day, year = map(int, sorted(numbers, key=lambda number: len(number) == 4))
    written = (year + 2000 if year < 100 else year, month, day)
    return (written, _seconds(clock) if clock else 0) if day <= 31 else None


def _seconds(clock: re.Match[str]) -> int:
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].lower() == "p" else 0)
    return hour * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)
