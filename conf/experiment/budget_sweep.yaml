# @package _global_
# Does a larger budget end truncation? Three budgets on the whole Gallery.
name: budget_sweep
study:
  metric: truncation_rate
  stop_early: true
  margin: 0.1
poems: 100 # an upper limit: the study ends when it is settled, or at the cap
retry:
  times: 0 # a new Poem tells more than a second attempt

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.budget: 30000,60000,120000
