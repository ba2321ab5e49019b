# The best matches by BM25: whole pairs in a quarter of the tokens, user turns in the rest.
_target_: receipts_exp.memories.by_words.Bm25
tokens: 8000
