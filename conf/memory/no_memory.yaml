# The agent sees the question alone.
_target_: receipts_exp.tasks.beam.memories.no_memory.NoMemory
