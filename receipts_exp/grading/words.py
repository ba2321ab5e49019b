"""The graders that need no model. They ignore case, punctuation and articles, and match whole words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

_ARTICLES = frozenset(("a", "an", "the"))
_IGNORED = re.compile(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\b[^\W\d])\.(?=[^\W\d]\b)")  # as in 1,000 and U.S.
_NUMBER = re.compile(r"((?<![\w-])-\d+(?:\.\d+)*|(?<!\w)\d+(?:\.\d+)+)")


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
    """A number keeps its sign and its point. Articles stay if the right answer is just one, such as `A`."""

    def terms(text: str) -> list[str]:
        parts = _NUMBER.split(_IGNORED.sub("", text.replace("−", "-")))
        return [term for place, part in enumerate(parts) for term in ([part] if place % 2 else words(part))]

    ours, theirs = terms(reply), terms(right)
    if not theirs:  # it is all signs
        return reply.split(), right.split()
    skipped = frozenset() if _ARTICLES.issuperset(theirs) else _ARTICLES
    return [term for term in ours if term not in skipped], [term for term in theirs if term not in skipped]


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
