"""What a memory has to do."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from receipts_exp.tasks.beam.chat import Pair, Turn


@runtime_checkable
class Memory(Protocol):
    """Any class with these two methods. Each conversation gets a new instance, so keep that cheap."""

    def remember(self, pair: Pair) -> None:
        """Take in the conversation's next pair. Called once for each, in order, before any question."""

    def recall(self, question: str) -> Sequence[Turn | str]:
        """What the agent is shown with this question. Must not change the memory.

        A plain string, such as a summary, is shown too, but only an unaltered turn counts as evidence.
        """
