# @package _global_
defaults:
  - /memory: bm25
  - /agent: single
  - /prompt: beam
  - /model: openai
  - /model@judge: _default_judge
  - _self_

task:
  _target_: receipts_exp.tasks.beam.task.BeamSettings
  head: memory
  roles: [model, judge]
  temperature: 0 # for a model whose file sets none
  earlier_defaults: # release 1.0's, with a model file that set no temperature and with one that set 0
    - [prompt=beam_1_0, model.temperature=null]
    - [prompt=beam_1_0]
  earlier_values: {judge_controls: false}

name: beam

beam:
  split: 100K # 100K, 500K, 1M or 10M
  limit: null # the first conversations
  limit_stimuli: null # the first probes of each
  local_path: null # a JSON list of conversations, in place of the split
  base_url: ${oc.env:HF_ENDPOINT,"https://huggingface.co"}

retrieval_only: false # measure evidence recall alone, with no model
pass_threshold: 0.5
judge_controls: true # ten short calls with known grades; a judge that fails them gives no verdict

judge:
  temperature: 0

guess:
  attempts: 1
  budget_share: 0.05
  spread: 0.4 # the standard deviation of a probe's score
