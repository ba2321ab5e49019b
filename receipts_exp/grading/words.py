"""The graders that need no model. They ignore case, punctuation and articles, and match whole words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal

_ARTICLES = frozenset(("a", "an", "the"))
_IGNORED = re.compile(  # as in 1,000, U.S. and -$5
    r"(?<=\d),(?=\d{3}(?!\d))|(?<=\b[^\W\d])\.(?=[^\W\d]\b)|(?<=-)[$£€¥](?=\d)"
)
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
_KEPT = re.compile(
    r"((?<![\w-])-\d+(?:\.\d+)*|(?<![\w.])\d*(?:\.\d+)+"  # a number's sign and point
    r"|\b[^\W\d](?:\+\+|#))"  # C++ and C#
)


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves words with spaces between them."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if unicodedata.category(character)[0] not in "LMN":
            character = " "
        elif unicodedata.east_asian_width(character) == "W":  # Chinese and Japanese have no spaces
            character = f" {character} "
        self[code] = character
        return character


_SPACING = _Spacing()


def words(text: str) -> list[str]:
    """In lower case, for any script."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING).split()


def _compared(reply: str, right: str) -> tuple[list[str], list[str]]:
    """Articles stay if the right answer is just one, or ends in the letter A."""

    def terms(text: str) -> list[str]:
        parts = _KEPT.split(_IGNORED.sub("", text.replace("−", "-")))
        return [term for place, x in enumerate(parts) for term in ([_plain(x)] if place % 2 else words(x))]

    # An apostrophe joins, unless that would hide the right answer, as in "Percy's" for Percy.
    ours, theirs = (terms(_APOSTROPHE.sub("", x) if _APOSTROPHE.search(right) else x) for x in (reply, right))
    if not theirs:  # it is all signs
        return reply.split(), right.split()
    skipped = frozenset() if _ARTICLES.issuperset(theirs) else _ARTICLES - {theirs[-1]}
    return [term for term in ours if term not in skipped], [term for term in theirs if term not in skipped]


def _plain(term: str) -> str:
    """3.50 is 3.5, and .5 is 0.5."""
    return f"{Decimal(term).normalize():f}" if term.count(".") == 1 else term.casefold()


def exact(reply: str, right: str) -> float:
    ours, theirs = _compared(reply, right)
    return float(ours == theirs)


def contains(reply: str, right: str) -> float:
    ours, theirs = (f" {' '.join(each)} " for each in _compared(reply, right))
    return float(theirs in ours)


def f1(reply: str, right: str) -> float:
    return overlap(*_compared(reply, right))


def overlap(ours: Sequence[str], theirs: Sequence[str]) -> float:
    """The F1 of two bags of words."""
    return 2 * (Counter(ours) & Counter(theirs)).total() / (len(ours) + len(theirs) or 1)


GRADERS: dict[str, Callable[[str, str], float]] = {"exact": exact, "contains": contains, "f1": f1}
