# @package _global_
# Coverage against the share read: the last tenth, quarter and half.
defaults:
  - override /condition: last10

name: share_sweep
study:
  metric: timeline_coverage
  stop_early: true
  margin: 0.1
poems: 100 # an upper limit: the study ends when it is settled, or at the cap
retry:
  times: 0 # a new Poem tells more than a second attempt

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      condition.share: 0.1,0.25,0.5
