# @package _global_
# The published eval's first run: its prompt, and no size rule.
defaults:
  - override /prompt: first_run

name: first_run
enforce_size: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      condition: full,last10,random
