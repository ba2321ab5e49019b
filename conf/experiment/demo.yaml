# @package _global_
# Three conditions on a sample chat, with a free picker: no token, no network.
defaults:
  - override /conversation: sample

name: demo
picker: lexical
show_samples: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      condition: full,last10,random
