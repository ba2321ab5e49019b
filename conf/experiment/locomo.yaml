# @package _global_
# LoCoMo: all 1,986 questions, with the whole conversation, with retrieval and with nothing.
defaults:
  - override /task: locomo

name: locomo

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: in_context,bm25,focused,no_memory
      memory.tokens: 2000
