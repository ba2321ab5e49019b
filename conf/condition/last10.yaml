# The last share of the Messages.
_target_: receipts_exp.tasks.poems.conditions.Tail
share: 0.1
