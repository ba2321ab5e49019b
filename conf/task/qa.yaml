# @package _global_
defaults:
  - /memory: bm25
  - /agent: single
  - /prompt: qa
  - /model: openai
  - /model@judge: _default_judge
  - _self_

task:
  _target_: receipts_exp.tasks.qa.task.QaSettings
  head: memory
  roles: [model, judge]
  temperature: 0
  paths: [qa.documents, qa.questions]

name: qa

qa: # with neither, a small model-written example
  documents: null # a file or a folder
  questions: null # a table with `question` and `answer`, and perhaps `document`, `category` and `evidence`

grader: judge # or, with no model: exact, contains, f1
retrieval_only: false # measure evidence recall alone, with no model
judge_controls: true # ten short calls with known grades; a judge that fails them gives no verdict

agent: # the texts of agent=tool_use
  system: |
    You cannot see the user's documents, but the `recall` tool searches the text. Use it before you answer, up to {{ steps }} times in all.
  tool: Search the user's documents. It gives the best matches, in their order.
  query: What to look for, in words that the text is likely to use.

judge:
  temperature: 0

guess:
  attempts: 1
  budget_share: 0.01
  spread: 0.4
