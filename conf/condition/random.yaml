# Seeded picks, with no model.
_target_: receipts_exp.tasks.poems.conditions.Baseline
