"""BEAM's memories. Each is one module here and one file in `conf/memory/`."""

from receipts_exp.tasks.beam.chat import Pair, Turn
from receipts_exp.tasks.beam.memories.base import Memory

__all__ = ["Memory", "Pair", "Turn"]
