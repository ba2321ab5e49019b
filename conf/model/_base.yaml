# Every key of a model. A preset starts from this and lists what differs.
preset: _base # under another `name`, the price and window that come from this file are looked up anew
name: null
base_url: null
protocol: openai # chat completions; or anthropic, for Messages
api_key_env: null # the variable that holds the token; null sends none
api_key_file: null # read if that variable is empty
effort: null # reasoning_effort; null leaves the field out
efforts: [none, minimal, low, medium, high, xhigh, max] # what `effort` may be
budget: 4096 # completion tokens for one call, reasoning included
max_budget: null
budget_field: max_completion_tokens # or max_tokens
context: null # the window: a prompt is fitted to this, less the budget
response_format: json_schema # or json_object, or null to send none
schema_omits: [] # schema keywords that the endpoint refuses; they are sent as a description
temperature: ${oc.select:task.temperature,null} # the task's, if it has one
takes_temperature: true # or false, or without_reasoning. If it takes none, 0 is left out and more is an error
takes_tools: true # or false, or without_reasoning
seed: null
extra_body: {} # added to each request; a null value removes a field
extra_tool_call: {} # added to each earlier tool call that a request repeats
headers: {} # added to each request; a null value removes a header
tier: null # service_tier, such as flex; null leaves the choice to the account
store: null # false asks OpenAI not to keep the request; null leaves the field out
cache_marker: null # marks the shared prefix: prompt_cache_breakpoint (OpenAI) or cache_control (Anthropic)
session_header: null # a header that keeps a run with one provider, and so with its cache
price: # dollars per million tokens
  input: null
  output: null
  cached: null # null: as input
  cache_write_factor: 1 # times input
  long_after: null # past this many prompt tokens, the two factors below apply
  long_input_factor: 1
  long_output_factor: 1
  tier_factors: {} # by the service tier that a reply names
