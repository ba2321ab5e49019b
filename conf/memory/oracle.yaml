# Just the turns that each probe cites: the agent's ceiling, never ranked as a memory.
_target_: receipts_exp.memories.simple.Oracle
