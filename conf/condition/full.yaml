# The whole Conversation.
_target_: receipts_exp.tasks.poems.conditions.Condition
