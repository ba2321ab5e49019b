"""A memory that pays: a model writes down dated facts, and recall searches them."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, PositiveInt, validate_call

from receipts_exp.memories.history import CHARACTERS_PER_TOKEN, Pair, Turn, turn_tokens
from receipts_exp.memories.interface import Llm
from receipts_exp.memories.search import Bm25Index, Stems, best_first, pack_texts
from receipts_exp.prompting import fill, parse_as, strict_object
from receipts_exp.settings import Settings
from receipts_exp.task import Rejected

_TEXT = {"type": "string"}
_SCHEMA = strict_object(facts={"type": "array", "items": strict_object(date=_TEXT, fact=_TEXT)})
_STAND_IN = json.dumps({"facts": [{"date": "2024-01-01", "fact": "A fact of the usual length. " * 4}] * 20})


class FactPrompts(Settings):
    system: str
    batch: str
    fact: str


class _Fact(BaseModel):
    date: str | None = None
    fact: str


class _Facts(BaseModel):
    facts: list[_Fact]


class Facts:
    """Has each batch of about `batch_tokens` read once, and recalls the facts that best match by BM25."""

    recalls_turns = False

    @validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    def __init__(
        self, *, llm: Llm, tokens: PositiveInt, batch_tokens: PositiveInt, prompt: FactPrompts
    ) -> None:
        self._llm, self._tokens, self._batch_tokens, self._prompt = llm, tokens, batch_tokens, prompt
        self._turns: list[Turn] = []
        self._facts: list[str] = []
        self._index = Bm25Index(Stems())
        self._shown(_Fact(fact="text"))  # a fault in this template shows before any call is paid for

    def remember(self, pair: Pair) -> None:
        self._turns.extend(pair.turns)

    async def finish_priming(self) -> None:
        """No batch depends on another, so they are all asked at once."""
        for facts in await asyncio.gather(*map(self._read, self._batches())):
            for fact in map(self._shown, facts):
                self._facts.append(fact)
                self._index.add(fact)

    def recall(self, question: str) -> list[str]:
        ranking = best_first(self._index.scores(question))
        return pack_texts([(index, self._facts[index]) for index in ranking], self._tokens)

    def _batches(self) -> Iterator[list[Turn]]:
        """The turns in order. One that is longer than a batch is read in parts."""
        longest = self._batch_tokens * CHARACTERS_PER_TOKEN
        batch: list[Turn] = []
        used = 0
        for turn in self._turns:
            for start in range(0, len(turn.text), longest):
                part = replace(turn, text=turn.text[start : start + longest])
                if used + turn_tokens(part) > self._batch_tokens:
                    yield batch
                    batch, used = [], 0
                batch.append(part)
                used += turn_tokens(part)
        if batch:
            yield batch

    async def _read(self, batch: list[Turn]) -> list[_Fact]:
        try:
            found: _Facts = await self._llm.ask(
                fill(self._prompt.batch, "memory.prompt.batch", {"turns": batch}),
                system=self._prompt.system.strip(),
                schema=_SCHEMA,
                parse=lambda reply: parse_as(_Facts, reply),
                stand_in=_STAND_IN,
            )
        except Rejected:  # the report counts the batches that were lost
            return []
        return [fact for fact in found.facts if fact.fact.strip()]

    def _shown(self, fact: _Fact) -> str:
        return fill(self._prompt.fact, "memory.prompt.fact", fact.model_dump())
