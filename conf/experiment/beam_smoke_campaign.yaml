# @package _global_
# BEAM: all 20 probes of one 100K conversation.
defaults:
  - override /task: beam

name: beam_smoke_campaign
beam:
  limit: 1
