# @package _global_
# The model reads the whole Gallery: 20 Poems, about $5.50.
defaults:
  - override /condition: full
