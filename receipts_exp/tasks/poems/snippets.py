"""Snippets, the verbatim pieces of Messages that a Poem is made of, in scripts with spaces and without."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from receipts_exp.conversation.messages import Message

_ABBREVIATIONS = frozenset(
    """mr mrs ms messrs mme mlle dr prof rev hon esq sr jr st mt capt col gen lt sgt gov co ltd bros vol
    vols no nos p pp ch cf viz i.e e.g jan feb mar apr jun jul aug sep sept oct nov dec""".split()  # noqa: SIM905
)
_OPENERS = "\"'‘“"
_CLOSERS = "\"'’”)]"
_STOPS = (*".!?…", *"؟۔।॥።։")  # then Arabic, Urdu, Devanagari, Ethiopic and Armenian
_LAST_RUN = re.compile(r"(?<![^\W\d_])[^\W\d_]+(?:\.[^\W\d_]+)*$")
_INITIALS = re.compile(r"[A-Z](?:\.[A-Z]){0,3}")
_WORD = re.compile(r"\S+")
_HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f"
_THAI = "\u0e00-\u0eff\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff"  # with Lao, Tibetan, Burmese and Khmer
_UNSPACED = re.compile(f"[{_HAN}{_THAI}]")
_UNSPACED_WORD = re.compile(rf"[{_HAN}]{{1,2}}|[{_THAI}]{{1,4}}|[^\W{_HAN}{_THAI}]+")
# These scripts mark a sentence's end with a full-width stop or, in Thai and in casual Chinese, a space.
_UNSPACED_BREAK = re.compile(rf"[。！？!?…။។]+[」』”’）)]*\s*|(?<=[{_HAN}{_THAI}])\s+(?=[{_HAN}{_THAI}])")
_CLAUSE_BREAK = re.compile(r"[，、；,;]\s*")
FEWEST_WORDS, MOST_WORDS = 3, 40


def is_unspaced(text: str) -> bool:
    return not text.isascii() and _UNSPACED.search(text) is not None


def space_out(text: str) -> str:
    """Make each character of a script without spaces a word of its own."""
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def count_words(text: str) -> int:
    """Runs of non-space. Where there are no spaces, two Han or kana, or four Thai signs, make a word."""
    return len(_UNSPACED_WORD.findall(text) if is_unspaced(text) else text.split())


def starts_sentence(word: str) -> bool:
    """A capital, an opening quote, or a letter of a script that has no capitals."""
    first = word[0]
    return first.isupper() or first in _OPENERS or (first.isalpha() and not first.islower())


def ends_sentence(word: str) -> bool:
    """A final stop, unless it belongs to initials or an abbreviation."""
    word = word.rstrip(_CLOSERS)
    if not word.endswith("."):
        return word.endswith(_STOPS)
    run = _LAST_RUN.search(word[-25:-1])
    return not (run and (_INITIALS.fullmatch(run[0]) or run[0].lower() in _ABBREVIATIONS))


def sentences(paragraph: str, longest: int) -> Iterator[str]:
    """Verbatim pieces. An unspaced sentence of more than `longest` words is split at its commas."""
    start, previous = 0, None
    pieces = []
    for word in _WORD.finditer(paragraph):
        if previous and starts_sentence(word[0]) and ends_sentence(previous[0]):
            pieces.append(paragraph[start : previous.end()])
            start = word.start()
        previous = word
    for piece in (*pieces, paragraph[start:]):
        if not is_unspaced(piece):
            yield piece.strip()
            continue
        for sentence in _split_after(_UNSPACED_BREAK, piece):
            yield from (
                _split_after(_CLAUSE_BREAK, sentence) if count_words(sentence) > longest else (sentence,)
            )


def _split_after(breaks: re.Pattern[str], text: str) -> Iterator[str]:
    start = 0
    for found in breaks.finditer(text):
        yield text[start : found.end()].strip()
        start = found.end()
    yield text[start:].strip()


class Snippet(NamedTuple):
    message: Message
    text: str


class Invented(Snippet):
    """A model-written Snippet that `experiment=planted` put into the Conversation. Nobody said it."""


def cut_snippets(messages: Iterable[Message], *, letters: bool) -> list[Snippet]:
    """In order. A Snippet's ID is `s` and its index among those that the picker is shown."""
    return [Snippet(message, text) for message in messages for text in _pieces(message.text, letters)]


def _pieces(text: str, letters: bool) -> list[str]:
    words = count_words(text)
    if words <= MOST_WORDS:
        kept = [text.strip()] if words >= FEWEST_WORDS else []
    else:
        candidates = (piece for paragraph in text.split("\n") for piece in sentences(paragraph, MOST_WORDS))
        kept = [piece for piece in candidates if FEWEST_WORDS <= count_words(piece) <= MOST_WORDS]
    if letters:
        return [
            piece for piece in kept if starts_sentence(piece) and ends_sentence(piece.rsplit(None, 1)[-1])
        ]
    return kept
