"""The agent: it answers a probe from what a memory recalls, or searches the memory itself with a tool."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from receipts_exp.memories.effort import recall_detail, shown_in
from receipts_exp.memories.history import Probe, Turn
from receipts_exp.memories.priming import MemoryFailed, PrimedMemory, Recall
from receipts_exp.prompting import fill, strict_object
from receipts_exp.settings import Settings
from receipts_exp.task import (
    TOO_LONG,
    Ask,
    Rejected,
    Request,
    Stage,
    Tool,
    ToolCall,
    ToolResult,
    read_calls,
    write_calls,
)
from receipts_exp.tokens import count_tokens

TOOL = "recall"
_QUESTION_TOKENS = 300  # at least this is kept for a question, so a conversation fits for all or for none
_STAND_IN = "An answer of about the usual length. " * 30


class _Arguments(BaseModel):
    query: str


class ToolUse(Settings):
    """`steps` is the most recalls for one probe. The texts are explained in `conf/agent/tool_use.yaml`."""

    name: Literal["tool_use"]
    steps: PositiveInt
    system: str
    tool: str
    query: str
    result: str
    bad_call: str
    last: str

    def check(self) -> None:
        """Fill in each template once, so that a fault shows before any call is paid for."""
        self.instructions()
        self._result("text")

    def instructions(self) -> str:
        return fill(self.system, "agent.system", {"steps": self.steps})

    async def answer(
        self,
        request: Request,
        question: str,
        search: Callable[[str], Awaitable[str]],
        model: Ask,
        parse: Callable[[str], str],
    ) -> str:
        """Ask until the model answers in words. `search` gives the text that a query recalls."""
        tool = Tool(TOOL, self.tool, strict_object(query={"type": "string", "description": self.query}))
        # So `plan` prices an agent that uses every step.
        searching = write_calls([ToolCall(TOOL, json.dumps({"query": question}))])
        request = replace(request, system=self.instructions(), tools=(tool,))
        left = self.steps
        while left > 0:
            step = f"step{len(request.history)}"
            reply = await model.ask(replace(request, step=step, stand_in=searching), parse)
            if not (calls := read_calls(reply)):
                return reply
            results = []
            for call in calls:
                texts = [await self._respond(call, search)] if left > 0 else []
                left -= 1
                results.append(ToolResult(call, "\n\n".join(texts if left > 0 else [*texts, self.last])))
            request = replace(request, history=(*request.history, tuple(results)))
        step = f"step{len(request.history)}"
        return await model.ask(replace(request, step=step), lambda reply: parse(self._in_words(reply)))

    async def _respond(self, call: ToolCall, search: Callable[[str], Awaitable[str]]) -> str:
        try:
            query = _Arguments.model_validate_json(call.arguments).query.strip()
        except ValidationError:
            query = ""
        return self._result(await search(query)) if call.name == TOOL and query else self.bad_call

    def _result(self, turns: str) -> str:
        return fill(self.result, "agent.result", {"turns": turns})

    def _in_words(self, reply: str) -> str:
        if read_calls(reply):
            raise Rejected(
                "invalid-response", f"The agent called a tool again after agent.steps={self.steps}."
            )
        return reply


class AgentPrompts(Settings):
    name: str
    turn: str
    memory: str
    question: str
    note: str | None = None
    """Said before a run with these prompts, and in its reports."""

    def recalled(self, items: Sequence[Turn | str]) -> str:
        """The agent's prompt, up to the question."""
        return fill(self.memory, "prompt.memory", {"turns": self.listed(items)}) + "\n\n"

    def listed(self, items: Sequence[Turn | str]) -> str:
        return "\n\n".join(
            fill(self.turn, "prompt.turn", {"date": item.date, "role": item.role, "text": item.text})
            if isinstance(item, Turn)
            else item
            for item in items
        )

    def asked(self, question: str, options: Sequence[str] = ()) -> str:
        if options:
            lettered = " ".join(
                f"({letter}) {option}" for letter, option in zip(ascii_lowercase, options, strict=False)
            )
            question = f"{question} Choose one: {lettered}"
        return fill(self.question, "prompt.question", {"question": question})

    def check(self) -> None:
        """Fill in each template once, so that a fault shows before any call is paid for."""
        self.recalled([Turn(0, 0, "user", "text", None)])
        self.asked("question")


@dataclass(frozen=True)
class Unasked:
    """A probe for which the memory has not been asked yet."""

    memory: PrimedMemory
    probe: Probe
    has_neighbours: bool = True
    """Another probe of the same history is asked soon before or after it."""


@dataclass(frozen=True)
class Asked:
    """A probe with what the memory recalled for it. It holds nothing else of the conversation."""

    conversation: str
    probe: Probe
    evidence_recall: float | None
    request: Request | None
    detail: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answerer:
    stage: Stage
    prompts: AgentPrompts
    room: int
    tool_use: ToolUse | None = field(default=None, kw_only=True)

    def check_fit(self, question: str, *others: str) -> None:
        needed = count_tokens(*others).cautious + max(count_tokens(question).cautious, _QUESTION_TOKENS)
        if needed > self.room:
            raise Rejected(
                TOO_LONG, f"The prompt needs up to {needed:,} tokens, and model.context leaves {self.room:,}."
            )


def in_words(answer: str, probe: Probe) -> str:
    """An answer that is only an option's letter, as that option's text."""
    letter = answer.strip().strip("().*").lower()
    return dict(zip(ascii_lowercase, probe.options, strict=False)).get(letter, answer)


async def answer_probe(
    sample: Unasked | Asked, agent: Answerer | None, model: Ask
) -> tuple[Asked, str | Rejected | None]:
    """What was recalled, and the answer or why there is none. With no agent, the memory alone is asked."""
    recalls: list[Recall] = []
    outcome: str | Rejected | None = None
    try:
        if isinstance(sample, Asked):
            request = sample.request
        elif agent and agent.tool_use:
            request, outcome = None, await _search_and_answer(sample, agent, agent.tool_use, recalls, model)
        else:
            recalls.append(await sample.memory.recall_for_question(sample.probe, model))
            request = _request(sample, recalls[0].items, agent) if agent else None
        if agent and request:
            agent.check_fit(request.tail, request.prefix)
            outcome = await model.ask(replace(request, stand_in=_STAND_IN), _not_empty)
    except Rejected as error:
        outcome = error
    if isinstance(sample, Asked):
        return sample, outcome
    memory, probe = sample.memory, sample.probe
    if isinstance(outcome, MemoryFailed):
        return Asked(memory.entry.id, probe, None, None), outcome
    detail = recall_detail(probe, recalls, memory.priming)
    detail |= {"queries": [recall.query for recall in recalls]} if agent and agent.tool_use else {}
    return Asked(
        memory.entry.id, probe, memory.evidence_recall(probe, shown_in(recalls)), None, detail
    ), outcome


def _request(sample: Unasked, items: list[Turn | str], agent: Answerer) -> Request:
    is_shared = sample.has_neighbours and sample.memory.is_shown_to_another(sample.probe)
    prefix = sample.memory.prefix_for(items, agent.prompts.recalled)
    return Request(
        agent.stage,
        agent.prompts.asked(sample.probe.question, sample.probe.options),
        prefix,
        shares_prefix=is_shared,
    )


async def _search_and_answer(
    sample: Unasked, agent: Answerer, tool_use: ToolUse, recalls: list[Recall], model: Ask
) -> str:
    memory, probe, texts = sample.memory, sample.probe, [tool_use.instructions()]
    request = Request(agent.stage, agent.prompts.asked(probe.question, probe.options), stand_in=_STAND_IN)

    async def search(query: str) -> str:
        recalls.append(await memory.recall(probe, query, model))
        texts.append(agent.prompts.listed(recalls[-1].items))
        agent.check_fit(request.tail, *texts)
        return texts[-1]

    await memory.prime(model)  # first, so that no agent is paid for a memory that cannot be primed
    return await tool_use.answer(request, probe.question, search, model, _not_empty)


def _not_empty(answer: str) -> str:
    if not answer:
        raise Rejected("invalid-response", "The answer is empty.")
    return answer
