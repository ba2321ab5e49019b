"""One memory on one split: prime it once for each conversation, then ask every probe on its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from receipts_exp.errors import InputError
from receipts_exp.task import Ask, GroupSpec, Rejected, Request, Result, Stage, TaskInfo
from receipts_exp.tasks.beam.chat import Probe, Turn
from receipts_exp.tasks.beam.dataset import Entry
from receipts_exp.tasks.beam.evidence import evidence_recall
from receipts_exp.tasks.beam.judge import Judge
from receipts_exp.tasks.beam.memories import Memory
from receipts_exp.tasks.beam.metrics import EVIDENCE_RECALL, PASS_RATE, SCORE
from receipts_exp.tasks.beam.prompts import Prompts
from receipts_exp.tokens import count_tokens

CITATION = (
    "BEAM: Tavakoli et al., 2025, arXiv:2510.27246. Its data is under CC BY-SA 4.0, "
    "which covers the questions and rubrics quoted here."
)
_CAVEATS = (
    "A probe whose agent fails scores 0. Skipped and unjudged probes are counted, "
    "and left out of every mean.",
    "Prompts, models and scoring differ among BEAM's published results, so none compares with these.",
)
_QUESTION_TOKENS = 300  # at least this is kept for a question, so a conversation fits for all or for none
_STAND_IN = "An answer of about the usual length. " * 30


@dataclass(frozen=True)
class Asked:
    """A probe with what the memory recalled for it. It holds nothing else of the conversation."""

    conversation: str
    probe: Probe
    evidence_recall: float | None
    request: Request | None


@dataclass(frozen=True)
class Agent:
    stage: Stage
    prompts: Prompts
    room: int
    judge: Judge
    pass_threshold: float


def sample_id(entry: Entry, probe: Probe) -> str:
    return f"{entry.id}/{probe.id}"


@dataclass(frozen=True)
class BeamTask:
    spec: GroupSpec
    entries: Sequence[Entry]
    new_memory: Callable[[], Memory]
    agent: Agent | None
    """None measures evidence recall alone."""

    @property
    def info(self) -> TaskInfo:
        metrics = (SCORE, PASS_RATE, EVIDENCE_RECALL) if self.agent else (EVIDENCE_RECALL,)
        return TaskInfo("beam", "probe", metrics, _CAVEATS, True, "conversation", "ability", ("no_memory",))

    def samples(self) -> Iterator[tuple[str, Asked]]:
        for entry in self.entries:
            yield from self._ask_all(entry)

    def _ask_all(self, entry: Entry) -> Iterator[tuple[str, Asked]]:
        pairs, memory = entry.pairs(), self.new_memory()
        for pair in pairs:
            memory.remember(pair)
        previous, prefix = None, ""
        for probe in entry.probes:
            recalled, request = _recall(memory, probe.question), None
            if self.agent is not None:
                if recalled != previous:  # `in_context` recalls the same for every probe
                    previous, prefix = recalled, self.agent.prompts.recalled(recalled)
                request = Request(self.agent.stage, self.agent.prompts.asked(probe.question), prefix)
            yield (
                sample_id(entry, probe),
                Asked(entry.id, probe, evidence_recall(probe, recalled, pairs), request),
            )

    async def solve(self, sample: Asked, model: Ask) -> Result:
        probe, agent, request = sample.probe, self.agent, sample.request
        recall = {EVIDENCE_RECALL.name: sample.evidence_recall}
        detail: dict[str, Any] = {"question": probe.question, "nuggets": list(probe.nuggets)}
        result = Result(
            "completed", recall, cluster=sample.conversation, facets={"ability": probe.ability}, detail=detail
        )
        if agent is None or request is None:
            return result

        needed = count_tokens(request.prefix).cautious + max(
            count_tokens(request.tail).cautious, _QUESTION_TOKENS
        )
        if needed > agent.room:
            message = f"The prompt needs up to {needed:,} tokens, and model.context leaves {agent.room:,}."
            return replace(result, status="skipped", metrics={}, reason="too-long", message=message)
        try:
            answer = await model.ask(replace(request, stand_in=_STAND_IN), _not_empty)
        except Rejected as error:
            metrics = {SCORE.name: 0.0, PASS_RATE.name: 0.0, **recall}
            return replace(
                result, status="failed", metrics=metrics, reason=error.reason, message=error.message
            )
        result = replace(result, detail={**detail, "answer": answer})
        try:
            score, grounds = await agent.judge.judge(probe, answer, model)
        except Rejected as error:
            message = f"The judge gave nothing usable; redo_failed=true asks it again. {error.message}"
            return replace(result, status="unjudged", metrics={}, reason=error.reason, message=message)
        passed = round(score, 9) >= agent.pass_threshold
        metrics = {SCORE.name: score, PASS_RATE.name: float(passed), **recall}
        return replace(result, metrics=metrics, detail={**result.detail, **grounds})


def _recall(memory: Memory, question: str) -> list[Turn | str]:
    given: object = memory.recall(question)
    recalled: list[Any] = (
        [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    )
    for item in recalled:
        if not isinstance(item, Turn | str):
            name = type(memory).__name__
            raise InputError(
                f"{name}.recall gave a {type(item).__name__}. Return a list of Turns or strings."
            )
    return recalled


def _not_empty(answer: str) -> str:
    if not answer:
        raise Rejected("invalid-response", "The answer is empty.")
    return answer
