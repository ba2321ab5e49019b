# @package _global_
# LoCoMo: rank memories by evidence recall in 2,000 tokens, with no model, free.
defaults:
  - override /task: locomo

name: locomo_retrieval
retrieval_only: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: recent,bm25,focused
      memory.tokens: 2000
