# BM25 on word stems, weighted towards the user's own words and the stretch of chat that is on topic.
_target_: receipts_exp.memories.by_words.Focused
tokens: 8000
