# @package _global_
# Which effort most often gives a usable Poem? Three efforts on the whole Gallery.
name: effort_sweep
study:
  metric: first_attempt_success
  stop_early: true
  margin: 0.1
poems: 100 # an upper limit: the study ends when it is settled, or at the cap
retry:
  times: 0 # a new Poem tells more than a second attempt

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.effort: low,medium,high
