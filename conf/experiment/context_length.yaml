# @package _global_
# How long a prompt can the model really use? Add needles.text=FILE for your own text.
defaults:
  - override /task: needles

name: context_length
study:
  stop_early: true # the ladder then pays only for the lengths near the edge
needles:
  samples: 200

hydra:
  mode: MULTIRUN
  sweeper:
    params: # those past the text's size or the model's window are left out
      needles.length: 1000,2000,4000,8000,16000,32000,64000,128000,256000,512000,1024000
