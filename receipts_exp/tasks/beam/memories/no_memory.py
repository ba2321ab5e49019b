"""The floor: what a model scores from the question alone."""

from receipts_exp.tasks.beam.chat import Pair, Turn


class NoMemory:
    """Recalls nothing."""

    def remember(self, pair: Pair) -> None:
        """Let the pair go."""

    def recall(self, question: str) -> list[Turn]:
        return []
