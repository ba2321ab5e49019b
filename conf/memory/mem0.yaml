# The mem0 library. `model` reads each pair, under the cap; embeddings are local. Needs the `mem0` extra.
_target_: receipts_exp.memories.mem0.Mem0
tokens: 8000
top_k: 200 # the results to ask mem0 for; the best that fit in `tokens` are shown
# The embedding model: a name on Hugging Face or a folder, with tokenizer.json and onnx/model.onnx.
model: Xenova/all-MiniLM-L6-v2
