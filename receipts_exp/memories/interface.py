"""What a memory has to do, and the model that it may ask."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from receipts_exp.errors import InputError
from receipts_exp.memories.history import Pair, Turn

_STAND_IN = "A reply of about the usual length. " * 20


@runtime_checkable
class Memory(Protocol):
    """Any class with these two methods, each plain or async. Every conversation gets a new instance.

    The rest is optional:

    - a constructor argument `llm`, which is given an `Llm`;
    - a method `finish_priming()`, which is called after the last pair;
    - `recalls_turns = False`, if it only ever recalls strings;
    - `libraries`, the names of the packages whose versions can change its results.
    """

    def remember(self, pair: Pair) -> Awaitable[None] | None:
        """Take in the conversation's next pair. Called once for each, in order, before any question."""

    def recall(self, question: str) -> Sequence[Turn | str] | Awaitable[Sequence[Turn | str]]:
        """What the agent is shown with this question. Must not change the memory.

        A plain string, such as a summary, is shown too, but only an unaltered turn counts as evidence.
        """


@dataclass(frozen=True)
class Query:
    """What a memory asks. The fields are the arguments of `Llm.ask`."""

    prompt: str
    system: str
    schema: Mapping[str, Any] | None
    parse: Callable[[str], Any]
    stand_in: str


class Llm:
    """The run's `model`, under the cap. A prompt that was answered before is answered from the journal."""

    def __init__(self) -> None:
        self.send: Callable[[Query], Future[Any]] | None = None
        """Set by the run while the memory is being primed or asked to recall."""

    async def ask(
        self,
        prompt: str,
        *,
        system: str = "",
        schema: Mapping[str, Any] | None = None,
        parse: Callable[[str], Any] = str,
        stand_in: str | None = None,
    ) -> Any:
        """The reply, as `parse` reads it. Raises `Rejected` if no attempt gave a usable one.

        `schema` asks for JSON of that shape. `parse` must be pure, and raises `ValueError` to have the call
        tried again. `plan` makes no call, and goes on with `stand_in` as the reply.
        """
        # Shielded, because cancelling a call in flight would lose a reply that is paid for.
        return await asyncio.shield(asyncio.wrap_future(self._start(prompt, system, schema, parse, stand_in)))

    def ask_blocking(
        self,
        prompt: str,
        *,
        system: str = "",
        schema: Mapping[str, Any] | None = None,
        parse: Callable[[str], Any] = str,
        stand_in: str | None = None,
    ) -> Any:
        """`ask`, for code that is not async. It may be called from any thread."""
        return self._start(prompt, system, schema, parse, stand_in).result()

    def _start(
        self,
        prompt: str,
        system: str,
        schema: Mapping[str, Any] | None,
        parse: Callable[[str], Any],
        stand_in: str | None,
    ) -> Future[Any]:
        if self.send is None:
            raise InputError("A memory can ask `llm` only within remember, finish_priming or recall.")
        if not isinstance(prompt, str) or not isinstance(system, str):
            raise InputError("Give `llm` its prompt and its system prompt as strings.")
        if stand_in is None and (schema or parse is not str):
            raise InputError(
                "With a schema or parse, give `llm` a stand_in too: a typical reply, for `plan`."
            )
        return self.send(Query(prompt, system, schema, parse, _STAND_IN if stand_in is None else stand_in))
