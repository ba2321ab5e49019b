"""The memories that search nothing: none, everything, the latest, and the oracle."""

from collections import deque

from pydantic import PositiveInt, validate_call

from receipts_exp.memories.history import Pair, Probe, Turn, turn_tokens


class NoMemory:
    """Recalls nothing."""

    def remember(self, pair: Pair) -> None:
        """Let the pair go."""

    def recall(self, question: str) -> list[Turn]:
        return []


class InContext:
    """Recalls the whole conversation, uncut. Whether that fits the model's window is the caller's check."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []

    def remember(self, pair: Pair) -> None:
        self._turns.extend(pair.turns)

    def recall(self, question: str) -> list[Turn]:
        return list(self._turns)


class Recent:
    """Recalls the latest turns, back to the first that does not fit in `tokens`."""

    @validate_call
    def __init__(self, *, tokens: PositiveInt) -> None:
        self._room = tokens
        self._turns: deque[Turn] = deque()

    def remember(self, pair: Pair) -> None:
        self._turns.extend(pair.turns)
        self._room -= sum(map(turn_tokens, pair.turns))
        while self._room < 0:
            self._room += turn_tokens(self._turns.popleft())

    def recall(self, question: str) -> list[Turn]:
        return list(self._turns)


class Oracle:
    """Shows just the turns that a probe cites. It is no memory, as it sees more than the question."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []

    def remember(self, pair: Pair) -> None:
        self._turns.extend(pair.turns)

    def cited(self, probe: Probe) -> list[Turn]:
        return [turn for turn in self._turns if turn.id in probe.evidence]
