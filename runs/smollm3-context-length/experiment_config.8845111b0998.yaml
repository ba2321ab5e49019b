name: smollm3-context-length
label: null
runs_dir: runs
output_dir: runs/smollm3-context-length
data_dir: null
study:
  metric: null
  stop_early: true
  margin: null
cap: 8
monthly_cap: null
concurrency: 1
redo_failed: false
retry:
  times: 0
  waits:
  - 5
  - 15
  rate_limit_wait: 300
timeout:
  connect: 30
  stall: 1800
  total: 3600
tracking:
  enabled: false
  uri: null
  traces: 20
show_samples: 0
conversation:
  _target_: receipts_exp.conversation.gallery.Gallery
  giver: null
  recipient: null
  url: https://www.gutenberg.org/cache/epub/{id}/pg{id}.txt
prompt:
  name: needles
  text: 'Read this text. Among its sentences are facts about people, and you will
    be asked who they are.


    <text>

    {{ text }}

    </text>

    '
  questions: 'Each question is answered by one person''s name in the text.


    {% for question in questions %}

    {{ loop.index }}. {{ question }}

    {% endfor %}


    Answer with JSON alone, with one name for each of the {{ questions | length }}
    questions, in their order: {"answers": ["<name>"]}

    '
model:
  preset: local
  name: HuggingFaceTB/SmolLM3-3B
  base_url: http://localhost:8080/v1
  protocol: openai
  api_key_env: null
  api_key_file: null
  effort: null
  efforts:
  - none
  - minimal
  - low
  - medium
  - high
  - xhigh
  - max
  budget: 200
  max_budget: null
  budget_field: max_tokens
  context: 16384
  response_format: json_schema
  schema_omits: []
  temperature: 0
  takes_temperature: true
  takes_tools: true
  seed: null
  extra_body:
    chat_template_kwargs:
      enable_thinking: false
  extra_tool_call: {}
  headers: {}
  tier: null
  store: null
  cache_marker: null
  session_header: null
  price:
    input: 0
    output: 0
    cached: null
    cache_write_factor: 1
    long_after: null
    long_input_factor: 1
    long_output_factor: 1
    tier_factors: {}
task:
  _target_: receipts_exp.tasks.needles.task.NeedlesSettings
  head: length
  roles:
  - model
  paths:
  - needles.text
  - needles.facts
needles:
  text: null
  length: 1000
  cue: literal
  facts: null
  count: 10
  asked: 5
  threshold: 0.8
  samples: 40
guess:
  attempts: 1
  budget_share: 0.02
choices:
  experiment: context_length
  task: needles
  model: local
  prompt: needles
  conversation: gallery
package_version: 1.2.0
git_commit: a6b3986dc8e8b83b43c7794fc419782c35d8e865
