# BM25 and local embeddings, fused by rank and packed as bm25 is. Needs the `hybrid` extra.
_target_: receipts_exp.memories.hybrid.Hybrid
tokens: 8000
# A name on Hugging Face or a folder, with tokenizer.json and onnx/model.onnx.
model: Xenova/all-MiniLM-L6-v2
