# The best matches by BM25: whole pairs in a quarter of the tokens, user turns in the rest.
_target_: receipts_exp.tasks.beam.memories.bm25.Bm25
tokens: 8000
