# @package _global_
# The published eval's second run: full, last10 and random, about $6.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      condition: full,last10,random
