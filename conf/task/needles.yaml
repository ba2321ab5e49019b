# @package _global_
defaults:
  - /conversation: gallery
  - /prompt: needles
  - /model: beam
  - _self_

task:
  _target_: receipts_exp.tasks.needles.task.NeedlesSettings
  head: length
  roles: [model]
  paths: [needles.text, needles.facts]

name: needles

needles:
  text: null # a file or a folder of documents; null: the Gallery
  length: 8000 # prompt tokens
  cue: paraphrase # or literal, whose questions repeat the fact's words
  facts: null # a YAML or JSON list of `fact`, `literal` and `paraphrase`; null: the built-in ones
  count: 20 # facts in a prompt
  asked: 10 # questions in a call
  threshold: 0.8 # the share right that counts as holding
  samples: 10 # prompts at each length; on a ladder, the most

guess:
  attempts: 1
  budget_share: 0.02
