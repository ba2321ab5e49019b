"""From the three numbers that a phone shows to a date. Which is the day is decided once for a whole file."""

import datetime as dt
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from receipts_exp.errors import InputError

_GREGORIAN_YEARS = range(1700, 2200)
_BUDDHIST_YEARS = range(2500, 2700)
_BUDDHIST_LEAD = 543
_PERSIAN_YEARS = range(1380, 1426)  # the lunar Hijri calendar was past these before chat apps began
_PERSIAN_1380 = dt.date(2001, 3, 21)
Numbers = tuple[int, int, int]
"""A date's numbers in the order in which they are written."""
Reading = dict[Numbers, dt.date]
ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}
_SETTING = "conversation.date_order (for `receipts read`, --date-order)"
_CLEARLY_FEWER = 4
"""Travel and pasted lines put a few dates out of sequence; the wrong order puts many times more."""


def gregorian(year: int, month: int, day: int) -> dt.date | None:
    """The date, or None if there is none. The year tells Thai and Persian dates from Gregorian ones."""
    if year < 100:
        year += 2000 if year < 70 else 1900
    if year in _PERSIAN_YEARS:
        return _from_persian(year, month, day)
    if year in _BUDDHIST_YEARS:
        year -= _BUDDHIST_LEAD
    try:
        return dt.date(year, month, day) if year in _GREGORIAN_YEARS else None
    except ValueError:
        return None


def other_calendar(year: int) -> str | None:
    """The name of the calendar that `gregorian` converts this year from, if any."""
    return "Persian" if year in _PERSIAN_YEARS else "Buddhist" if year in _BUDDHIST_YEARS else None


def _from_persian(year: int, month: int, day: int) -> dt.date | None:
    lengths = [31] * 6 + [30] * 5 + [29 + _is_persian_leap(year)]
    if not (1 <= month <= 12 and 1 <= day <= lengths[month - 1]):
        return None
    whole_years = sum(365 + _is_persian_leap(earlier) for earlier in range(_PERSIAN_YEARS.start, year))
    return _PERSIAN_1380 + dt.timedelta(whole_years + sum(lengths[: month - 1]) + day - 1)


def _is_persian_leap(year: int) -> bool:
    return year % 33 in (1, 5, 9, 13, 17, 22, 26, 30)


def check_order(order: str | None) -> str | None:
    """The user's date order in lower case."""
    if order is not None and order.lower() not in ORDERS:
        raise InputError(f"{order} is not a date order. Set {_SETTING} to dmy, mdy or ymd.")
    return order and order.lower()


def read_dates(
    written: Sequence[Numbers],
    places: Mapping[Numbers, str],
    order: str | None,
    *,
    either_way: bool = False,
    year_first_likely: bool = False,
) -> tuple[Reading, list[str]]:
    """The date that each of `written` stands for, and notes on how that was decided.

    Without an `order`, it is the one under which every date exists, else the one that keeps `written`
    in sequence: oldest first or, with `either_way`, also newest first. If that leaves a choice, the file
    is refused. `places` says where each distinct date first stands, for errors. A date that starts
    with a four-digit year needs no order.
    """
    open_dates = [numbers for numbers in places if not _starts_with_year(numbers)]
    orders = [order] if order else _likely_orders(open_dates, year_first_likely)
    tried = {name: _reading(places, name) for name in orders}
    valid = {name: reading for name, reading in tried.items() if len(reading) == len(places)}
    if not valid:
        raise _no_such_date(tried, places, order)
    name, reason = next(iter(valid)), "as set" if order else "the only order that fits the dates"
    if any(reading != valid[name] for reading in valid.values()):
        days = [numbers for numbers, _ in groupby(written)]
        name, reason = _in_sequence(valid, days, places, either_way), "which keeps them in sequence"
    notes = [f"Dates are read as {ORDERS[name]}, {reason}."] if open_dates else []
    calendars = {other_calendar(max(numbers)) for numbers in places}
    notes += [f"Dates are converted from the {each} calendar." for each in sorted(filter(None, calendars))]
    return valid[name], notes


def _starts_with_year(numbers: Numbers) -> bool:
    return numbers[0] >= 100


def _likely_orders(dates: Sequence[Numbers], year_first_likely: bool) -> list[str]:
    """Nearly every `14/03/23` is also a date in 2014, but years move more slowly than days."""
    firsts, lasts = [date[0] for date in dates], [date[2] for date in dates]
    if not dates or max(lasts) >= 100:
        return ["dmy", "mdy"]
    first_moves, last_moves = max(firsts) - min(firsts), max(lasts) - min(lasts)
    if year_first_likely and first_moves <= last_moves:
        return ["ymd"]
    return ["dmy", "mdy", "ymd"] if first_moves < last_moves or year_first_likely else ["dmy", "mdy"]


def _reading(places: Mapping[Numbers, str], order: str) -> Reading:
    """The dates that exist under this order."""
    reading = {}
    for numbers in places:
        parts = dict(zip("ymd" if _starts_with_year(numbers) else order, numbers, strict=True))
        if date := gregorian(parts["y"], parts["m"], parts["d"]):
            reading[numbers] = date
    return reading


def _in_sequence(
    readings: Mapping[str, Reading], days: Sequence[Numbers], places: Mapping[Numbers, str], either_way: bool
) -> str:
    def breaks(reading: Reading) -> int:
        back = sum(reading[later] < reading[earlier] for earlier, later in pairwise(days))
        return min(back, len(days) - 1 - back) if either_way else back

    counts = {name: breaks(reading) for name, reading in readings.items()}
    best = min(counts, key=counts.__getitem__)
    rivals = [
        name
        for name, count in counts.items()
        if readings[name] != readings[best] and (count == 0 or count < counts[best] * _CLEARLY_FEWER)
    ]
    if not rivals:
        return best
    example = next(numbers for numbers in places if readings[best][numbers] != readings[rivals[0]][numbers])
    choices = " or ".join(f"{name} if it is {readings[name][example]}" for name in (best, *rivals))
    raise InputError(
        f"The order of day and month is ambiguous, as in {places[example]}. Set {_SETTING} to {choices}."
    )


def _no_such_date(
    tried: Mapping[str, Reading], places: Mapping[Numbers, str], order: str | None
) -> InputError:
    closest = max(tried, key=lambda name: len(tried[name]))
    numbers = next(numbers for numbers in places if numbers not in tried[closest])
    if 100 <= max(numbers) < 1700:
        return InputError(
            f"The year of {places[numbers]} is not Gregorian. Mend it, or set the phone's calendar to "
            "Gregorian and export again."
        )
    if _starts_with_year(numbers):
        return InputError(f"{places[numbers]} is not a date. Mend it in the file.")
    cure = f"Change or unset {_SETTING}" if order else f"No order fits every date; set {_SETTING}"
    return InputError(f"{places[numbers]} is not a {ORDERS[closest]} date. {cure}, or mend it in the file.")
