# @package _global_
# Invented memories in the Conversation, and an ask for one of them after each Poem's Occasion.
task:
  _target_: receipts_exp.tasks.poems.planted.task.PlantedSettings

planted:
  cue: paraphrase # shares no content word with its target; `literal` does
  count: 40 # at most; a small Conversation gets one for every four Snippets
  seed: 0 # decides which memory goes where
  memories: null # a YAML file of your own; null: the package's set for letters or for chats
  ask: "Among your choices, include the snippet about this memory, if it is there: {{ memory }}."
