"""Pickers that need no model. They are seeded, free, and verified like any other."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Protocol

from pydantic import PositiveInt

from receipts_exp.settings import Settings
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.poem import Pick

_MASK = 0xFFFFFFFF
Strata = dict[int, dict[str, list[int]]]
"""Snippet indexes by period, then by Sender."""


def fnv1a(text: str) -> int:
    state = 0x811C9DC5
    for byte in text.encode():
        state = (state ^ byte) * 0x01000193 & _MASK
    return state


class Draws:
    """Mulberry32, seeded with the 32-bit FNV-1a hash of a name."""

    def __init__(self, name: str) -> None:
        self._state = fnv1a(name)

    def fraction(self) -> float:
        a = self._state = (self._state + 0x6D2B79F5) & _MASK
        t = (a ^ a >> 15) * (a | 1) & _MASK
        t ^= (t + (t ^ t >> 7) * (t | 61)) & _MASK
        return (t ^ t >> 14) / 2**32

    def between(self, lowest: int, highest: int) -> int:
        return lowest + int(self.fraction() * (highest - lowest + 1))

    def shuffled(self, count: int) -> Iterator[int]:
        """The indexes of a pool in drawn order: after each draw, the pool's last item fills the gap."""
        moved: dict[int, int] = {}
        for last in range(count - 1, -1, -1):
            place = self.between(0, last)
            yield moved.get(place, place)
            moved[place] = moved.get(last, last)


class Picker(Protocol):
    name: str

    def pick(self, index: int, occasion: str) -> list[Pick]:
        """The picks of the group's Poem of this index."""


class RandomPicker:
    """Any Snippet is as likely as any other."""

    name = "random"

    def __init__(self, shown: Excerpt) -> None:
        self._shown = shown

    def pick(self, index: int, occasion: str) -> list[Pick]:
        draws = Draws(f"random-{index}")
        count = draws.between(*self._shown.size)
        return [Pick(id=f"s{place}") for place in islice(draws.shuffled(len(self._shown.snippets)), count)]


class StratifiedPicker:
    """Random Snippets, dealt over the timeline's buckets and the two Senders."""

    name = "stratified"

    def __init__(self, shown: Excerpt) -> None:
        self._size = shown.size
        self._strata = _stratify(shown, lambda index: shown.span.bucket(shown.snippets[index].message.date))

    def pick(self, index: int, occasion: str) -> list[Pick]:
        draws = Draws(f"stratified-{index}")
        count = draws.between(*self._size)
        return [Pick(id=f"s{place}") for place in islice(_deal(self._strata, draws), count)]


class LexicalSettings(Settings):
    shortlist: PositiveInt
    cues: dict[str, tuple[str, ...]]


class LexicalPicker:
    """A draw among the Snippets that share most with the Occasion's cue words, over quarters and Senders."""

    name = "lexical"

    def __init__(self, shown: Excerpt, settings: LexicalSettings) -> None:
        self._shown, self._settings = shown, settings
        self._strata = _stratify(shown, lambda index: shown.span.quarter(shown.snippets[index].message.date))
        self._by_occasion: dict[str, tuple[Strata, dict[int, list[str]]]] = {}

    def pick(self, index: int, occasion: str) -> list[Pick]:
        if occasion not in self._by_occasion:
            self._by_occasion[occasion] = self._shortlists(occasion)
        strata, matches = self._by_occasion[occasion]
        draws = Draws(f"lexical-{index}")
        count = draws.between(*self._shown.size)
        places = dict.fromkeys(islice(_deal(strata, draws), count))
        for place in _deal(self._strata, draws):  # only if the shortlists ran out
            if len(places) == count:
                break
            places[place] = None
        return [Pick(id=f"s{place}", note=_note(matches.get(place))) for place in places]

    def _shortlists(self, occasion: str) -> tuple[Strata, dict[int, list[str]]]:
        cues = "|".join(map(re.escape, (occasion, *self._settings.cues.get(occasion, ()))))
        pattern = re.compile(rf"\b(?:{cues})\w{{0,3}}\b")
        found = (pattern.findall(snippet.text.lower()) for snippet in self._shown.snippets)
        matches = {place: sorted(set(words)) for place, words in enumerate(found) if words}
        frequency = Counter(word for words in matches.values() for word in words)
        total = len(self._shown.snippets)

        def closeness(place: int) -> float:
            return sum(math.log(1 + total / frequency[word]) for word in matches[place])

        def shortlist(places: Sequence[int]) -> list[int]:
            near = sorted((place for place in places if place in matches), key=closeness, reverse=True)
            return near[: self._settings.shortlist] or list(places)

        strata = {
            quarter: {sender: shortlist(places) for sender, places in senders.items()}
            for quarter, senders in self._strata.items()
        }
        return strata, matches


def _note(words: Sequence[str] | None) -> str:
    return f"Has the Occasion's cue: {', '.join(words)}." if words else ""


def _stratify(shown: Excerpt, period: Callable[[int], int]) -> Strata:
    strata: Strata = defaultdict(lambda: defaultdict(list))
    for index, snippet in enumerate(shown.snippets):
        strata[period(index)][snippet.message.sender].append(index)
    return strata


def _deal(strata: Strata, draws: Draws) -> Iterator[int]:
    """Go round the periods in a drawn order, each time taking from the Sender who has had fewest."""

    def drawn(places: list[int]) -> Iterator[int]:
        return (places[place] for place in draws.shuffled(len(places)))

    periods = list(strata.values())
    decks = [
        {name: drawn(places) for name, places in periods[i].items()} for i in draws.shuffled(len(periods))
    ]
    dealt: Counter[str] = Counter()
    while any(decks):
        for deck in decks:
            for sender in sorted(deck, key=lambda name: dealt[name] + draws.fraction()):
                place = next(deck[sender], None)
                if place is not None:
                    dealt[sender] += 1
                    yield place
                    break
                del deck[sender]
