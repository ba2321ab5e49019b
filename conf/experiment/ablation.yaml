# @package _global_
# Which change cut truncation? Both prompts, with and without the size rule.
name: ablation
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
      prompt: second_run,first_run
      enforce_size: true,false
