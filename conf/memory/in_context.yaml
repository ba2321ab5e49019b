# The agent sees the whole conversation. One that does not fit its window is skipped.
_target_: receipts_exp.memories.simple.InContext
