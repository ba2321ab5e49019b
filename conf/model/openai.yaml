# gpt-6-luna, the successor of gpt-4o-mini. Prices: genai-prices, December 2026.
defaults: [_base, _self_]

preset: openai
name: gpt-6-luna
base_url: https://api.openai.com/v1
api_key_env: OPENAI_API_KEY
effort: none # like its forerunner, it then does not reason
efforts: [none, low, medium, high, xhigh, max]
takes_temperature: without_reasoning
takes_tools: without_reasoning # in chat completions
max_budget: 128000
context: 922000 # the longest prompt that its window of 1,050,000 takes
store: false
cache_marker: prompt_cache_breakpoint
price:
  input: 0.10
  output: 0.50
  cached: 0.01
  cache_write_factor: 1.25
  long_after: 272000
  long_input_factor: 2
  long_output_factor: 1.5
  tier_factors: {flex: 0.5, priority: 2, fast: 2}
