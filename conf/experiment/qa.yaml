# @package _global_
# Your own documents: is reading everything worth its price? Add qa.documents=… qa.questions=….
defaults:
  - override /task: qa

name: qa
study:
  margin: 0.1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: in_context,recent,bm25,no_memory
