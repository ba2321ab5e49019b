# @package _global_
# Coverage against the share read: the last tenth, quarter and half.
defaults:
  - override /condition: last10

name: share_sweep
# One attempt each, and as many Poems as fit the cap in the worst case. Raise `poems` and `cap` together.
poems: 8
retry:
  times: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      condition.share: 0.1,0.25,0.5
