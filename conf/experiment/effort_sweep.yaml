# @package _global_
# Does more reasoning help? Three efforts on the whole Gallery.
name: effort_sweep
# One attempt each, and as many Poems as fit the cap in the worst case. Raise `poems` and `cap` together.
poems: 4
retry:
  times: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.effort: low,medium,high
