"""What a long history is made of: turns, their pairs, and the probes that are asked about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Turn:
    """One message, without the data set's `->->` marker.

    `position` counts from 0 and is unique in a conversation. `id` is what probes cite, and may repeat.
    `date` is the latest one given at or before this turn: ISO if it could be read, else as written.
    """

    position: int
    id: int | None
    role: str
    text: str
    date: str | None


@dataclass(frozen=True, slots=True)
class Pair:
    """A user's turn and the reply to it, if there is one.

    A turn that answers no user (a greeting, a second reply, a system message) is a pair by itself: it
    stands in `user` and keeps its own `role`.
    """

    user: Turn
    assistant: Turn | None
    date: str | None

    @property
    def turns(self) -> tuple[Turn, ...]:
        """Its one or two turns, in order."""
        return (self.user,) if self.assistant is None else (self.user, self.assistant)

    @property
    def text(self) -> str:
        """The text of both turns, as one document to search."""
        return "\n".join(turn.text for turn in self.turns)


@dataclass(frozen=True, slots=True)
class Probe:
    """A question about a conversation. Only `question` may reach a memory or the agent.

    `id`, like `event_ordering-0`, is unique in its conversation. `nuggets` is the rubric, and `evidence`
    the ids of the turns that hold the answer.
    """

    id: str
    ability: str
    question: str
    nuggets: tuple[str, ...]
    evidence: frozenset[int]
    quotations: tuple[tuple[frozenset[int], ...], ...] = ()
    """Where evidence is quoted: for each quotation, the turns of each place at which it occurs."""
    options: tuple[str, ...] = ()
    """Answers to choose from. The agent is shown them, and the memory is not."""


class Probed(Protocol):
    """A history with its probes, as a task's data set gives it."""

    @property
    def id(self) -> str: ...

    @property
    def probes(self) -> Sequence[Probe]: ...

    def pairs(self) -> list[Pair]: ...


def turn_tokens(turn: Turn) -> int:
    """What a turn takes of a memory's budget. Its role and date take nothing."""
    return text_tokens(turn.text)


def text_tokens(text: str) -> int:
    """A token per four characters, rounded up."""
    return (len(text) + CHARACTERS_PER_TOKEN - 1) // CHARACTERS_PER_TOKEN


def evidence_recall(probe: Probe, recalled: Iterable[Turn | str], pairs: Iterable[Pair]) -> float | None:
    """The share of the probe's evidence that was recalled whole, as it stands in the conversation `pairs`.

    A plain string or an altered turn is no evidence. Where turns share an id, either one counts. None if
    there is nothing to measure: the probe cites no turn, or the conversation's turns have no ids.
    """
    numbered = [turn for pair in pairs for turn in pair.turns if turn.id is not None]
    if not probe.evidence or not numbered:
        return None
    shown = {(item.id, item.text) for item in recalled if isinstance(item, Turn)}
    found = {turn.id for turn in numbered if turn.id in probe.evidence and (turn.id, turn.text) in shown}
    if probe.quotations:
        return sum(any(place <= found for place in places) for places in probe.quotations) / len(
            probe.quotations
        )
    return len(found) / len(probe.evidence)
