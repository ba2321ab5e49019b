# @package _global_
defaults:
  - /memory: bm25
  - /agent: single
  - /prompt: locomo
  - /model: openai
  - /model@judge: _default_judge
  - _self_

task:
  _target_: receipts_exp.tasks.locomo.LocomoSettings
  head: memory
  roles: [model, judge]
  temperature: 0
  earlier_defaults: [[adversarial_choice=false]]
  earlier_values: {adversarial_choice: false}

name: locomo

locomo:
  path: null # locomo10.json; null: download it into data_dir
  limit: null # the first conversations
  url: https://raw.githubusercontent.com/snap-research/locomo/3eb6f2c/data/locomo10.json

grader: locomo # its own F1; or judge, exact, contains, f1
adversarial_choice: true # ask those questions as a choice of two, as the authors do; false asks them openly
retrieval_only: false # measure evidence recall alone, with no model
judge_controls: true # ten short calls with known grades; a judge that fails them gives no verdict

agent: # the texts of agent=tool_use
  system: |
    You cannot see a long conversation between two people, but the `recall` tool searches the text. Use it before you answer, up to {{ steps }} times in all.
  tool: Search a long conversation between two people. It gives the best matches, in their order.
  query: What to look for, in words that the text is likely to use.

judge:
  temperature: 0

guess:
  attempts: 1
  budget_share: 0.01
  spread: 0.4
