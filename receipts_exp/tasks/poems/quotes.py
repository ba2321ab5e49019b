"""Find what a Note quotes, and whether a text holds those words."""

import re
import unicodedata
from collections.abc import Iterator

from receipts_exp.tasks.poems.snippets import is_unspaced, space_out

_CLOSERS = {
    **dict.fromkeys('"“', '"”'),
    "„": "“”",
    "«": "»",
    "»": "«",
    "「": "」",
    "『": "』",
}
_OPENER = re.compile(r"""[“„«「『]|(?<![A-Za-zÀ-ӿ])‘|(?<![^\s(\[{:;,/*_—–-])['"»](?=\S)""")
_ELISION = re.compile(r"(?i)(?:t(?:is|was|were|will|would|il|ill)|em|cause|bout|n|\d\ds?)\b")
_GAP = re.compile(r"\.(?: ?\.){1,}|…|\[[^\]]*\]")
_LONGEST = 1000  # characters; far more than a Snippet has
_INNER_APOSTROPHE = re.compile(r"(?<=\w)['’ʼ](?!s\b)(?=\w)")


def quoted_spans(note: str) -> list[str]:
    """The text between each pair of outermost quotation marks. An apostrophe is no such mark."""
    spans, position = [], 0
    while opener := _OPENER.search(note, position):
        span = _span(opener[0], note[opener.end() : opener.end() + _LONGEST])
        if span and pieces(span):
            spans.append(span.strip())
        position = opener.end() + (0 if span is None else len(span) + 1)
    return spans


def _span(opener: str, rest: str) -> str | None:
    """What follows an opening mark, up to the mark that closes it, if one does."""
    if opener not in "'‘":
        closer = re.search(f"[{_CLOSERS[opener]}]", rest)
        return rest[: closer.start()] if closer else None
    spans = list(_up_to_single_marks(rest))
    # A mark may be an apostrophe after `girls` or `nothin`, unless nothing else can close the quote.
    certain = [span for span in spans if not span.endswith(("s", "in"))]
    if _ELISION.match(rest):
        return next((span for span in certain if span != "n"), None)
    return next(iter(certain or spans), None)


def _up_to_single_marks(rest: str) -> Iterator[str]:
    """The text up to each single mark that ends a word, until one opens another quote."""
    for mark in re.finditer("(?<=.)['‘’]", rest, re.DOTALL):
        before, following = rest[: mark.start()], rest[mark.end() : mark.end() + 1]
        if mark[0] != "’" and before[-1].isspace() and not _ELISION.match(rest, mark.end()):
            return
        if mark[0] != "‘" and (not following.isalnum() or is_unspaced(following)):
            yield before


class _WithoutPunctuation(dict[int, int | str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> int | str:
        self[code] = " " if unicodedata.category(chr(code))[0] == "P" else code
        return self[code]


_PLAIN = _WithoutPunctuation()


def bare_words(text: str) -> str:
    """The words alone, each between spaces, so that case and punctuation make no difference."""
    text = _INNER_APOSTROPHE.sub("", unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(space_out(text.translate(_PLAIN)).split())} "


def pieces(span: str) -> list[str]:
    """The bare words of each part of a quote. Dots or square brackets stand for a gap between parts."""
    return [words for words in map(bare_words, _GAP.split(span)) if not words.isspace()]


def holds(words: str, parts: list[str]) -> bool:
    """Whether a text's bare words hold every part of a quote, in order."""
    position = 0
    for part in parts:
        position = words.find(part, position)
        if position < 0:
            return False
        position += len(part) - 1
    return True
