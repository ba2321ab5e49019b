# The settings of `receipts judge` and `receipts rate --by-judge`. docs/poems.md explains them.
defaults:
  - config
  - model@judge: _default_judge
  - _self_
  - rubric: notes

judge:
  temperature: 0

guess:
  attempts: 1
  budget_share: 0.03

rubric: # what every rubric has unless its file says otherwise
  controls: {}
  controls_each: 20 # at most this many of each kind that is made from the run's own Notes
  pass_share: 0.8 # of every kind of control, or the judge gets no verdict
  longest_reason: null # characters; put in the schema, for very small models
  answer: >-
    Answer with JSON alone: {"reason": "<one sentence>", "grade": "<{{ grades | join(' | ') }}>"}
