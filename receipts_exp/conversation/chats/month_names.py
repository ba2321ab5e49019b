"""Find the month that a date names in words, in any language of Unicode CLDR."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

from babel import Locale, localedata

_WORD = re.compile(r"[^\s\d.,:;/()+\-]{3,}")
"""Shorter ones, such as `de` and `th`, are particles in most languages."""
_ENGLISH_EXTRAS = {"utc", "gmt"}
_WEEKDAY = 0
"""Stands in the place of a month's number."""


def month_in(text: str) -> int | None:
    """The month's number. None if the text names no month, or if languages disagree on which.

    The languages that know most of its words decide, and among equals English does. So `mar` is March in
    `13 mar 2023`, and Tuesday in the Spanish `mar, 13 jun 2023`.
    """
    without_remarks = re.sub(r"\(.*?\)", " ", text)  # such as a time zone's name
    return _month_of(tuple(_WORD.findall(without_remarks.casefold())))


@lru_cache(maxsize=1024)
def _month_of(words: Sequence[str]) -> int | None:
    is_english = all(word in _meanings("en") or word in _ENGLISH_EXTRAS for word in words)
    if is_english and (month := _only_month(words, "en")):
        return month  # without loading every language
    known = {language: sum(word in _meanings(language) for word in words) for language in _languages()}
    most = max(known.values())
    readings = {language: _only_month(words, language) for language, count in known.items() if count == most}
    if month := readings.get("en"):
        return month
    months = set(readings.values()) - {None}
    return months.pop() if len(months) == 1 else None


def _only_month(words: Sequence[str], language: str) -> int | None:
    """A word that is both a weekday and a month is the month only if no other word is."""
    meanings = [_meanings(language).get(word, set()) for word in words]
    certain = [meaning for meaning in meanings if meaning and _WEEKDAY not in meaning]
    months = set[int]().union(*(certain or meanings)) - {_WEEKDAY}
    return months.pop() if len(months) == 1 else None


@cache
def _languages() -> list[str]:
    """Regions are left out, since they seldom differ in these words. Scripts are kept."""
    return [
        name for name in localedata.locale_identifiers() if re.fullmatch(r"[a-z]+(_[A-Z][a-z]{3})?", name)
    ]


@cache
def _meanings(language: str) -> dict[str, set[int]]:
    """For each name of a month or a weekday, and for its first four letters, what it can mean."""
    locale, meanings = Locale.parse(language), defaultdict(set)
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            weekdays = ((_WEEKDAY, name) for name in locale.days[context][width].values())
            for number, name in (*locale.months[context][width].items(), *weekdays):
                if len(words := _WORD.findall(name.casefold())) == 1:
                    for spelling in (words[0], words[0][:4]):
                        meanings[spelling].add(number)
    return dict(meanings)
