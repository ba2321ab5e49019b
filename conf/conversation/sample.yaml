# A model-written chat between two invented people.
_target_: receipts_exp.conversation.sample.Sample
giver: null # whoever writes first
recipient: null
