"""Put invented memories into a Conversation at even depths, and deal them out to the Poems as targets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import Literal

import snowballstemmer
import yaml
from pydantic import TypeAdapter, ValidationError

from receipts_exp.conversation.messages import Message
from receipts_exp.errors import InputError
from receipts_exp.settings import Settings, explain
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.pickers import Draws
from receipts_exp.tasks.poems.quotes import bare_words
from receipts_exp.tasks.poems.snippets import FEWEST_WORDS, MOST_WORDS, Invented, Snippet, count_words

Cue = Literal["paraphrase", "literal"]
_FUNCTION_WORDS = frozenset(
    """a an and as at be but by for from had has have he her his i in is it its me my not of on or our s
    she so that the their them there they this to up us was we were which who with you your""".split()  # noqa: SIM905
)
_TENTHS = (4, 9, 0, 7, 2, 5, 8, 1, 6, 3)
"""The order in which Poems take their targets from the tenths, so that even a few Poems are spread."""


class Anecdote(Settings):
    text: str
    literal: str
    """Names the memory in words of its text."""
    paraphrase: str
    """Names it with no content word of its text."""


def content_words(text: str) -> set[str]:
    """The English stems of all words but the commonest."""
    return {_stem(word) for word in bare_words(text).split() if word not in _FUNCTION_WORDS}


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))


def read_anecdotes(own: Path | None, *, letters: bool) -> list[Anecdote]:
    """The user's file, or else the package's set in the Conversation's voice."""
    path = own.expanduser() if own else Path(__file__).with_name("letters.yaml" if letters else "chats.yaml")
    try:
        memories = TypeAdapter(list[Anecdote]).validate_python(yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError, ValidationError) as error:
        why = explain(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
        raise InputError(
            f"planted.memories={path} cannot be used: {why}. "
            "Give a YAML list whose items have `text`, `literal` and `paraphrase`."
        ) from error
    if len({memory.text for memory in memories}) < max(len(memories), 2):
        raise InputError(f"planted.memories={path} needs two memories or more, each with a text of its own.")
    for number, memory in enumerate(memories, 1):
        if fault := _fault(memory):
            raise InputError(f"Memory {number} of {path} {fault}. Reword it.")
    return memories


def _fault(memory: Anecdote) -> str | None:
    own = content_words(memory.text)
    if not FEWEST_WORDS <= count_words(memory.text) <= MOST_WORDS:
        return f"would stand out, as a Snippet has {FEWEST_WORDS} to {MOST_WORDS} words"
    if shared := own & content_words(memory.paraphrase):
        return f"shares words with its paraphrase ({', '.join(sorted(shared))})"
    return None if own & content_words(memory.literal) else "shares no word with its literal cue"


@dataclass(frozen=True)
class Plant:
    memory: Anecdote
    snippet: Invented
    depth: float
    """The share of the planted Conversation's Snippets that come before it."""


@dataclass(frozen=True)
class Planting:
    whole: Excerpt
    targets: Sequence[Plant]
    """Poem `i` is asked for the plant at `i`, and the list repeats."""


def plant(whole: Excerpt, memories: Sequence[Anecdote], count: int, seed: int, *, letters: bool) -> Planting:
    """One plant in each of `count` equal stretches of the Snippets. Real Messages keep their ordinals."""
    draws = Draws(f"planted-{seed}")
    chosen = [memories[index] for index in draws.shuffled(len(memories))][:count]
    before = defaultdict(list)
    for stretch, memory in enumerate(chosen):
        place = int((stretch + draws.fraction()) * len(whole.snippets) / count)
        before[place].append(_typed_like(whole.snippets[max(place - 50, 0) : place + 50], memory.text))

    snippets: list[Snippet] = []
    hosts = {}
    for _, group in groupby(enumerate(whole.snippets), lambda each: each[1].message.ordinal):
        own = list(group)
        if any(index in before for index, _ in own):
            pieces = [(before.get(index, []), snippet.text) for index, snippet in own]
            snippets += _with_plants(own[0][1].message, pieces, letters)
            hosts[snippets[-1].message.ordinal] = snippets[-1].message
        else:
            snippets += (snippet for _, snippet in own)

    places = ((index, snippet) for index, snippet in enumerate(snippets) if isinstance(snippet, Invented))
    plants = [
        Plant(memory, snippet, index / len(snippets))
        for memory, (index, snippet) in zip(chosen, places, strict=True)
    ]
    messages = [hosts.get(message.ordinal, message) for message in whole.messages]
    return Planting(Excerpt(messages, snippets), _dealt(plants, draws))


def _typed_like(neighbours: Sequence[Snippet], text: str) -> str:
    """With the kind of apostrophe that is used around it, as the other kind would mark the plant."""
    around = "".join(snippet.text for snippet in neighbours)
    return text.replace("'", "’") if around.count("’") > around.count("'") else text


def _with_plants(host: Message, pieces: list[tuple[list[str], str]], letters: bool) -> Iterator[Snippet]:
    """The Snippets of a Message, given each with the plants that go before it.

    A plant becomes a sentence of the Message. In a chat, where a second row under a short Message would
    stand out, a plant that comes first is a Message of its own, with its host's Sender, date and ordinal.
    """
    if not letters:
        yield from (Invented(replace(host, text=text), text) for text in pieces[0][0])
        pieces = [([], pieces[0][1]), *pieces[1:]]
    text, position = host.text, 0
    for plants, piece in pieces:
        position = text.index(piece, position)
        inserted = "".join(f"{each} " for each in plants)
        text = text[:position] + inserted + text[position:]
        position += len(inserted) + len(piece)
    message = replace(host, text=text)
    for plants, piece in pieces:
        yield from (Invented(message, each) for each in plants)
        yield Snippet(message, piece)


def _dealt(plants: Sequence[Plant], draws: Draws) -> list[Plant]:
    """In an order whose every ten plants come one from each tenth of the Conversation."""
    tenths = defaultdict(list)
    for index in draws.shuffled(len(plants)):
        tenths[10 * index // len(plants)].append(plants[index])
    rounds = zip_longest(*(tenths[tenth] for tenth in _TENTHS))
    return [each for each in chain.from_iterable(rounds) if each is not None]
