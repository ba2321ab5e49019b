# @package _global_
# BEAM: the 500K split with no memory, recent turns and BM25.
defaults:
  - override /task: beam

name: beam_500k
beam:
  split: 500K

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: no_memory,recent,bm25
