# Seeded picks spread over the timeline and the Senders, with no model.
_target_: receipts_exp.tasks.poems.conditions.Stratified
