"""From the year, month and day that a phone shows to a Gregorian date."""

import datetime as dt

_GREGORIAN_YEARS = range(1700, 2200)
_BUDDHIST_YEARS = range(2500, 2700)
_BUDDHIST_LEAD = 543
_PERSIAN_YEARS = range(1380, 1426)  # the lunar Hijri calendar was past these before chat apps began
_PERSIAN_1380 = dt.date(2001, 3, 21)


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
