# @package _global_
# BEAM: one probe of one 100K conversation, to check an endpoint.
defaults:
  - override /task: beam

name: beam_smoke
beam:
  limit: 1
  limit_stimuli: 1
