# The same share of the Messages, spread over the whole Conversation.
_target_: receipts_exp.tasks.poems.conditions.Sampled
share: 0.1
