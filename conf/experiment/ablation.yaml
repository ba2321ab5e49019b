# @package _global_
# Which change mattered? Both prompts, with and without the size rule.
name: ablation
# One attempt each, and as many Poems as fit the cap in the worst case. Raise `poems` and `cap` together.
poems: 3
retry:
  times: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      prompt: second_run,first_run
      enforce_size: true,false
