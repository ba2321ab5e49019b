"""Names of Senders and chats: tidied, told apart, listed, and matched with what a user types."""

import re
import unicodedata
from collections.abc import Collection, Iterable

DIRECTION_MARKS = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
"""The invisible marks that set the direction of writing, as the inside of a regex class."""

_INVISIBLE = re.compile(rf"[{DIRECTION_MARKS}\u200b\ufeff\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff]")
_NUMBER = re.compile(r"[\d\s()+./\u2010-\u2015-]+")
_SHORTEST_NUMBER = 7
_MOST_LISTED = 40


def visible(text: str) -> str:
    """The text on one line, with plain spaces, and without direction marks or control characters."""
    return " ".join(_INVISIBLE.sub("", text).split())


def clean_name(name: str) -> str:
    """A name as it looks on screen, without the `~` that WhatsApp puts before people who are not contacts."""
    name = unicodedata.normalize("NFC", visible(name))
    return name.removeprefix("~").lstrip() or name


def phone_digits(name: str) -> str | None:
    """The digits, less leading zeros, of a name that is nothing but a phone number."""
    digits = "".join(str(int(character)) for character in name if character.isdecimal())
    return digits.lstrip("0") if len(digits) >= _SHORTEST_NUMBER and _NUMBER.fullmatch(name) else None


def distinct(names: Iterable[str]) -> list[str]:
    """The names in order, with ` (2)`, ` (3)` and so on after those that came before."""
    last_number: dict[str, int] = {}
    for name in names:
        unused = name
        while unused in last_number:
            last_number[name] += 1
            unused = f"{name} ({last_number[name]})"
        last_number[unused] = 1
    return list(last_number)


def matching(typed: str, names: Collection[str]) -> list[str]:
    """The names that `typed` may mean: itself, else itself in any case, else the same phone number."""
    typed = clean_name(typed)
    if typed in names:
        return [typed]
    if same := [name for name in names if _folded(name) == _folded(typed)]:
        return same
    if not (digits := phone_digits(typed)) or len(digits) < _SHORTEST_NUMBER:
        return []
    numbers = {name: phone_digits(name) or "" for name in names}
    whole = [name for name, number in numbers.items() if number == digits]
    return whole or [name for name, number in numbers.items() if number.endswith(digits)]


def listed(names: Collection[str]) -> str:
    """The names for an error message. A very long list is cut short."""
    rest = len(names) - _MOST_LISTED
    return ", ".join(list(names)[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
