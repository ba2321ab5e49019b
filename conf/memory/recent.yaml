# The latest turns that fit.
_target_: receipts_exp.tasks.beam.memories.recent.Recent
tokens: 8000
