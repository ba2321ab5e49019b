# The prompts of task=locomo.
defaults: [qa, _self_]

name: locomo
turn: "{% if date %}[{{ date }}] {% endif %}{{ text }}"
memory: |
  Below is what you remember of a long conversation between two people, oldest first.

  <conversation>
  {{ turns or "(nothing)" }}
  </conversation>
question: |
  Question: {{ question }}
  Answer with a short phrase, in the conversation's own words where you can. For a time, give a date. If the conversation does not say, answer "Not mentioned".
