# The agent sees the question alone.
_target_: receipts_exp.memories.simple.NoMemory
