"""Recall by shared words and by meaning together."""

from typing import Annotated

from pydantic import Field, PositiveInt, validate_call

from receipts_exp.tasks.beam.chat import Pair, Turn
from receipts_exp.tasks.beam.memories.bm25 import Bm25Index
from receipts_exp.tasks.beam.memories.embedder import Vector, load_embedder, require_extra
from receipts_exp.tasks.beam.memories.packing import pack
from receipts_exp.tasks.beam.memories.ranking import best_first, fuse


class Hybrid:
    """Fuses the pairs' ranks by BM25 and by embedding, and packs the best into `tokens`.

    `model` is a name on Hugging Face or a folder. It is loaded when the first pair arrives.
    """

    @validate_call
    def __init__(self, *, tokens: PositiveInt, model: Annotated[str, Field(min_length=1)]) -> None:
        require_extra()
        self._tokens = tokens
        self._model = model
        self._pairs: list[Pair] = []
        self._index = Bm25Index()
        self._vectors: list[Vector] = []

    def remember(self, pair: Pair) -> None:
        self._vectors.append(load_embedder(self._model).embed(pair.text))
        self._index.add(pair.text)
        self._pairs.append(pair)

    def recall(self, question: str) -> list[Turn]:
        scores = self._index.scores(question)
        by_words = [index for index in best_first(scores) if scores[index] > 0]
        asked = load_embedder(self._model).embed(question)
        by_meaning = best_first([float(vector @ asked) for vector in self._vectors])
        ranking = best_first(fuse([by_words, by_meaning], len(self._pairs)))
        return pack([self._pairs[index] for index in ranking], self._tokens)
