# @package _global_
defaults:
  - /conversation: gallery
  - /condition: full
  - /prompt: second_run
  - /model: beam
  - _self_

task:
  _target_: receipts_exp.tasks.poems.settings.PoemSettings
  head: condition # the config group that heads a label
  roles: [model] # the keys that hold a model
  # These are taken as typed, and stored redacted.
  personal: [conversation.giver, conversation.recipient, conversation.chat, conversation.names, conversation.skip]
  implies: {conversation.path: conversation=file}
  earlier_defaults: [[++conversation.reading=2]]

poems: 20
occasions: [birthday, anniversary, thank you, sorry, missing you, farewell]
picker: model # or lexical: free, and no language model
enforce_size: true
bounded_schema: false # put the Poem's size in the schema
bounded_lines: false # allow only real IDs and short Notes there, for very small models
extra_metrics: []

# With no history, `plan` assumes the published second run's habits on full prompts.
guess:
  attempts: 1.55
  budget_share: 0.3
  prompt_tokens: 352000 # a smaller prompt is taken to need fewer retries and less of the budget
  spread: 0.25 # the standard deviation of timeline coverage

lexical:
  shortlist: 3 # Snippets kept for each Sender in each quarter
  cues: # a cue also matches with up to three more letters
    birthday: [birthday, cake, candle, present, gift, older, wish, celebrat, party, born]
    anniversary: [anniversary, year, remember, first, since, together, always, love, met, still]
    thank you: [thank, grateful, gratitude, kindness, generous, owe, help, appreciate, saved]
    sorry: [sorry, forgive, apolog, fault, wrong, pardon, regret, unfair, hurt]
    missing you: [miss, away, wish, without, home, far, alone, absence, quiet, empty]
    farewell: [goodbye, bye, farewell, leav, last, going, part, bless, keep, remember]
