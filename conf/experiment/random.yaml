# @package _global_
# Seeded picks with no model: 20 Poems, free.
defaults:
  - override /condition: random
