# @package _global_
# BEAM: the 10M split with no memory, recent turns and BM25.
defaults:
  - override /task: beam

name: beam_10m
beam:
  split: 10M

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: no_memory,recent,bm25
