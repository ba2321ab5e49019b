"""The mem0 library, with the run's model and local embeddings in place of its own. Needs the `mem0` extra."""

import json
import logging
import re
from functools import cached_property
from typing import Annotated, Any

from platformdirs import user_cache_path
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, validate_call

from receipts_exp.errors import InputError
from receipts_exp.memories.history import Pair
from receipts_exp.memories.hybrid import import_extra, load_embedder, require_extra
from receipts_exp.memories.interface import Llm
from receipts_exp.memories.search import pack_texts
from receipts_exp.prompting import parse_as, strict_object
from receipts_exp.task import Rejected

_USER = "user"
_TEXT = {"type": "string"}
# The reply that mem0's own prompt describes.
_ITEM = strict_object(
    id=_TEXT, text=_TEXT, attributed_to=_TEXT, linked_memory_ids={"type": "array", "items": _TEXT}
)
_SCHEMA = strict_object(memory={"type": "array", "items": _ITEM})
_TODAY = re.compile(r"^(## (?:Observation|Current) Date\n)\d{4}-\d\d-\d\d$", re.MULTILINE)


logging.getLogger("mem0").addHandler(logging.NullHandler())  # else its log lines break into the progress line


class _Item(BaseModel):
    text: str
    attributed_to: str | None = None


class _Extracted(BaseModel):
    memory: list[_Item]


class _Model:
    """Takes the place of mem0's LLM."""

    def __init__(self, llm: Llm) -> None:
        self._llm = llm
        self.pair: Pair | None = None

    def generate_response(self, messages: list[dict[str, str]], **_: object) -> str:
        assert self.pair is not None
        system, prompt = (message["content"] for message in messages)
        # mem0 writes today's date. That would misdate the chat, and make each day's prompt one to pay for.
        date = self.pair.date or "unknown"
        prompt = _TODAY.sub(lambda found: found[1] + date, prompt)
        texts = [f"Memory {self.pair.user.position}.{n}, " + "of the usual length, " * 8 for n in range(3)]
        try:
            extracted: _Extracted = self._llm.ask_blocking(
                prompt,
                system=system,
                schema=_SCHEMA,
                parse=lambda reply: parse_as(_Extracted, reply),
                stand_in=json.dumps({"memory": [{"text": text} for text in texts]}),
            )
        except Rejected:  # mem0 too goes on after a reply that it cannot read; the report counts them
            extracted = _Extracted(memory=[])
        return extracted.model_dump_json()


class _Embeddings:
    """Takes the place of mem0's embedder."""

    def __init__(self, model: str) -> None:
        self._embedder = load_embedder(model)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return list(map(float, self._embedder.embed(text)))

    def embed_batch(self, texts: list[str], memory_action: str | None = None) -> list[list[float]]:
        return list(map(self.embed, texts))


class Mem0:
    """Adds each pair to a mem0 store in memory, and recalls the best of its `top_k` results that fit."""

    recalls_turns = False
    libraries = ("mem0ai", "spacy", "fastembed")

    @validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    def __init__(
        self, *, llm: Llm, tokens: PositiveInt, top_k: PositiveInt, model: Annotated[str, Field(min_length=1)]
    ) -> None:
        _import_without_telemetry()
        self._model, self._tokens, self._top_k, self._embedding_model = _Model(llm), tokens, top_k, model

    def remember(self, pair: Pair) -> None:
        self._model.pair = pair
        messages = [{"role": turn.role, "content": turn.text} for turn in pair.turns]
        self._store.add(messages, user_id=_USER, metadata={"date": pair.date, "position": pair.user.position})

    def recall(self, question: str) -> list[str]:
        found = self._store.search(question, filters={"user_id": _USER}, top_k=self._top_k)["results"]
        return pack_texts([(each["metadata"]["position"], _dated(each)) for each in found], self._tokens)

    @cached_property
    def _store(self) -> Any:
        import mem0

        embeddings = _Embeddings(self._embedding_model)
        vectors = {"path": ":memory:", "embedding_model_dims": len(embeddings.embed(""))}
        # mem0 accepts only the providers that it lists, so two are built and then replaced unused.
        unused = {
            "provider": "openai",
            "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:1"},
        }
        store = mem0.Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": vectors},
                "history_db_path": ":memory:",
            }
        )
        store.llm, store.embedding_model = self._model, embeddings
        return store


def _dated(found: dict[str, Any]) -> str:
    date = found["metadata"].get("date")
    return f"[{date}] {found['memory']}" if date else str(found["memory"])


def _import_without_telemetry() -> None:
    settings_folder = user_cache_path("receipts-exp") / "mem0"
    import_extra("mem0", ["mem0"], {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(settings_folder)})
    require_extra()
    from mem0.memory import telemetry

    if telemetry.MEM0_TELEMETRY:
        raise InputError(
            "mem0 was imported earlier with its telemetry on. Set MEM0_TELEMETRY=False before importing it."
        )
