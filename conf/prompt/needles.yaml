# The prompt of task=needles: `text`, then `questions`. Each is a Jinja template.
name: needles
text: |
  Read this text. Among its sentences are facts about people, and you will be asked who they are.

  <text>
  {{ text }}
  </text>
questions: |
  Each question is answered by one person's name in the text.

  {% for question in questions %}
  {{ loop.index }}. {{ question }}
  {% endfor %}

  Answer with JSON alone, with one name for each of the {{ questions | length }} questions, in their order: {"answers": ["<name>"]}
