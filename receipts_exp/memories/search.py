"""What the searching memories share: terms, a BM25 index, rankings, and filling a budget of tokens."""

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from receipts_exp.grading.words import words
from receipts_exp.memories.history import Pair, Turn, text_tokens, turn_tokens

_FUNCTION_WORDS = """
    a an the this that these those some any each every either neither both all such other another
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
    she her hers herself it its itself they them their theirs themselves
    what which who whom whose when where why how there here
    am is are was were be been being have has had having do does did doing
    can could may might must shall should will would
    about above across after against along among around at before behind below between by down during
    for from in into of off on onto out over since through to toward towards under until up upon with
    within without
    and or but nor so yet if then than because as while although though whether unless
    not no also just only very too
    s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn couldn shouldn wouldn
"""
_SKIPPED = frozenset(_FUNCTION_WORDS.split())
K1 = 1.2
B = 0.75
_TERM = re.compile(r"[a-z0-9]+")
# The constant of reciprocal rank fusion as it is usually published; not tuned here.
FUSION_K = 60


class Stems:
    """Called with a text, gives its lower-cased words less English function words, stemmed as English."""

    def __init__(self) -> None:
        import snowballstemmer

        self._stem = cache(snowballstemmer.stemmer("english").stemWord)

    def __call__(self, text: str) -> list[str]:
        return [self._stem(word) for word in words(text) if word not in _SKIPPED]


def word_index(any_script: bool) -> "Bm25Index":
    """BEAM's released results rest on terms of Latin letters and digits alone."""
    return Bm25Index(words if any_script else _plain_terms)


def _plain_terms(text: str) -> list[str]:
    return _TERM.findall(text.lower())


class Bm25Index:
    """An inverted index that takes documents one at a time. `terms` splits a document or a question."""

    def __init__(self, terms: Callable[[str], list[str]] = _plain_terms) -> None:
        self._terms = terms
        self._lengths: list[int] = []
        # For each term: document, count, document, count, … Arrays keep millions of these small.
        self._postings: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))

    def add(self, text: str) -> None:
        """Index the next document."""
        document = len(self._lengths)
        terms = self._terms(text)
        self._lengths.append(len(terms))
        for term, count in Counter(terms).items():
            self._postings[term].extend((document, count))

    def scores(self, question: str) -> list[float]:
        """Each document's BM25 score, in the order added. A term that the question repeats counts once."""
        total = len(self._lengths)
        mean_length = sum(self._lengths) / max(total, 1)
        scores = [0.0] * total
        for term in dict.fromkeys(self._terms(question)):
            if postings := self._postings.get(term):
                documents, counts = postings[::2], postings[1::2]
                idf = math.log(1 + (total - len(documents) + 0.5) / (len(documents) + 0.5))
                for document, count in zip(documents, counts, strict=True):
                    damping = K1 * (1 - B + B * self._lengths[document] / mean_length)
                    scores[document] += idf * count * (K1 + 1) / (count + damping)
        return scores


def best_first(scores: Sequence[float]) -> list[int]:
    """The indexes of `scores`, from the highest score down. Ties go to the earlier."""
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def fuse(rankings: Iterable[Sequence[int]], count: int) -> list[float]:
    """The score of each of `count` documents: 1 / (60 + rank), summed over the rankings that list it."""
    scores = [0.0] * count
    for ranking in rankings:
        for rank, index in enumerate(ranking, start=1):
            scores[index] += 1 / (FUSION_K + rank)
    return scores


def pack(ranked: Sequence[Pair], tokens: int, ranked_by_user: Sequence[Pair] | None = None) -> list[Turn]:
    """Whole pairs within a quarter of `tokens`, then other pairs' user turns within the rest, in chat order.

    Both walks go through the whole ranking, best first, and skip what does not fit. The second follows
    `ranked_by_user`, if given. User turns get most of the room because they are short and hold most of
    BEAM's evidence.
    """
    shown: dict[int, Turn] = {}
    used = 0
    for pair in ranked:
        cost = sum(map(turn_tokens, pair.turns))
        if used + cost <= tokens // 4:
            shown |= {turn.position: turn for turn in pair.turns}
            used += cost
    for pair in ranked_by_user or ranked:
        cost = turn_tokens(pair.user)
        if used + cost <= tokens and pair.user.position not in shown:
            shown[pair.user.position] = pair.user
            used += cost
    return [shown[position] for position in sorted(shown)]


def pack_texts(ranked: Iterable[tuple[int, str]], tokens: int) -> list[str]:
    """The best texts that fit, in chat order. `ranked` gives each with its place in the chat, best first."""
    shown = []
    for place, text in ranked:
        if text_tokens(text) <= tokens:
            shown.append((place, text))
            tokens -= text_tokens(text)
    return [text for _, text in sorted(shown)]
