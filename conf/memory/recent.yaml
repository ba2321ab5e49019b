# The latest turns that fit.
_target_: receipts_exp.memories.simple.Recent
tokens: 8000
