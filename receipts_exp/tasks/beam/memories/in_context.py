"""Reading everything, the rival of every memory."""

from receipts_exp.tasks.beam.chat import Pair, Turn


class InContext:
    """Recalls the whole conversation, uncut. Whether that fits the model's window is the caller's check."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []

    def remember(self, pair: Pair) -> None:
        self._turns.extend(pair.turns)

    def recall(self, question: str) -> list[Turn]:
        return list(self._turns)
