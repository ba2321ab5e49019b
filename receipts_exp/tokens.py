"""Count a text's tokens without its tokenizer: a best guess, and the least and most it can be."""

import math
import string
from functools import lru_cache
from typing import NamedTuple

_LETTERS = (string.ascii_letters + " ").encode()
_DIGITS = string.digits.encode()
_NOT_ASCII = bytes(range(128, 256))


class Tokens(NamedTuple):
    least: int
    """An endpoint that reports fewer has not read the whole text."""
    likely: int
    """For forecasts. Set to give the Gallery's prompt the 352,000 tokens that Beam reported."""
    cautious: int
    """For fitting a window: allows for small vocabularies and a token per digit."""
    most: int
    """For the cap. No byte-level tokenizer makes more than one token of a byte."""


@lru_cache(maxsize=8)
def _count(text: str) -> Tokens:
    data = text.encode(errors="replace")
    letters, digits, foreign = (
        len(data) - len(data.translate(None, kind)) for kind in (_LETTERS, _DIGITS, _NOT_ASCII)
    )
    marks = len(data) - letters - digits - foreign
    return Tokens(
        least=math.floor((letters + digits + marks) / 6 + foreign / 12),
        likely=math.ceil(letters * 0.238 + digits * 0.6 + marks * 0.7 + foreign * 0.35),
        cautious=math.ceil(letters * 0.25 + digits + marks + foreign * 0.5),
        most=len(data),
    )


def count_tokens(*texts: str) -> Tokens:
    """The counts of the texts together."""
    return Tokens(*(sum(column) for column in zip(*map(_count, texts), strict=True)))
