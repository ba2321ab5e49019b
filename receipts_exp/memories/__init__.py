"""What to show of a long history, for any task that asks questions about one, and the agent that answers."""

from receipts_exp.memories.history import Pair, Turn
from receipts_exp.memories.interface import Llm, Memory
from receipts_exp.task import Rejected

__all__ = ["Llm", "Memory", "Pair", "Rejected", "Turn"]
