# @package _global_
# Does a larger budget end truncation? Three budgets on the whole Gallery.
name: budget_sweep
# One attempt each, and as many Poems as fit the cap in the worst case. Raise `poems` and `cap` together.
poems: 4
retry:
  times: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.budget: 30000,60000,120000
