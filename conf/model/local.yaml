# `llama-server --port 8080` (its default is 9931 from b11521), Ollama (11434) or vLLM (8000) on this machine.
# model.name is required.
defaults: [_base, _self_]

preset: local
base_url: http://localhost:8080/v1
budget: 1024
budget_field: max_tokens # all three read it; Ollama ignores the other
context: 32768 # set this to the window that the server runs with
price:
  input: 0
  output: 0
