# @package _global_
# The model reads the last tenth: 20 Poems, about $0.40.
defaults:
  - override /condition: last10
