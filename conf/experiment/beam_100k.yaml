# @package _global_
# BEAM: the 100K split with no memory, recent turns and BM25.
defaults:
  - override /task: beam

name: beam_100k
beam:
  split: 100K

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: no_memory,recent,bm25
