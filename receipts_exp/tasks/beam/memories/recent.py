"""A sliding window over the conversation."""

from collections import deque

from pydantic import PositiveInt, validate_call

from receipts_exp.tasks.beam.chat import Pair, Turn, turn_tokens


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
