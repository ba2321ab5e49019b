"""What the tasks that question a history share: their memory's settings, and a result before grading."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import field_validator

from receipts_exp.errors import InputError
from receipts_exp.fingerprint import fingerprint
from receipts_exp.grading.judge import has_final_controls
from receipts_exp.memories.agent import AgentPrompts, Answerer, Asked, ToolUse
from receipts_exp.memories.loading import MemoryClass
from receipts_exp.memories.priming import MEMORY_FAILED, PRIME, RECALL
from receipts_exp.memories.simple import InContext, Oracle
from receipts_exp.settings import Settings
from receipts_exp.task import TOO_LONG, GroupSpec, Metric, Rejected, Result, Setup, Stage

EVIDENCE_RECALL = Metric("evidence_recall", "evidence recall", "share", compared=("all",))


class MemorySettings(Settings):
    memory: dict[str, Any]
    prompt: AgentPrompts
    retrieval_only: bool
    judge_controls: bool = False
    agent: ToolUse | None = None
    """None is `agent=single`, which has no settings."""

    @field_validator("agent", mode="before")
    @classmethod
    def _single_is_none(cls, agent: object) -> object:
        return None if isinstance(agent, dict) and agent.get("name") == "single" else agent

    def _traits(self, of_data: Mapping[str, object], of_grading: Mapping[str, object]) -> dict[str, object]:
        own = {
            f"memory.{key}" if key != "tokens" else key: value for key, value in self._memory_keys().items()
        }
        traits = {**own, **of_data, "retrieval_only": self.retrieval_only}
        if self.retrieval_only:
            return traits
        if self.agent:
            traits |= {"agent": self.agent.name, "agent.steps": self.agent.steps}
        return {**traits, "prompt": self.prompt.name, **of_grading}

    def _memory_stages(self, made: MemoryClass, data: Mapping[str, object]) -> list[Stage]:
        """Without the memory's settings: a call whose prompt they do not change is not paid for again."""
        parts = {**data, "memory": self.memory["name"]}
        return [Stage(name, "model", parts, may_be_unused=True) for name in (PRIME, RECALL) if made.takes_llm]

    def _answerer(self, setup: Setup, data: Mapping[str, object]) -> Answerer:
        self.prompt.check()
        if tool_use := self.agent:
            tool_use.check()
        tokens, steps = self._tokens(), tool_use.steps if tool_use else 1
        if tokens and tokens * steps > setup.room:
            times = f", for each of agent.steps={steps}," if tool_use else ""
            raise InputError(
                f"memory.tokens={tokens}{times} does not fit in the {setup.room:,} tokens that model.context "
                "leaves beside model.budget. Lower it."
            )
        parts = {
            **data,
            **self._memory_parts(),
            "prompt": fingerprint(self.prompt.model_dump(include={"turn", "memory", "question"})),
            "agent": tool_use and fingerprint(tool_use.model_dump()),
        }
        stage = Stage("answer", "model", parts, offers_tools=bool(tool_use))
        return Answerer(stage, self.prompt, setup.room, tool_use=tool_use)

    def _with_memory(self, spec: GroupSpec, made: MemoryClass) -> GroupSpec:
        libraries = made.libraries()
        versions = ", ".join(f"{name} {version}" for name, version in libraries.items())
        notes = (
            versions and f"The memory's libraries: {versions}.",
            not self.retrieval_only and self.prompt.note,
        )
        own = {"memory_code": made.own_code(), "memory_libraries": libraries or None}
        return replace(
            spec,
            keys={"memory": self.memory["name"], **spec.keys},
            parts={**self._memory_parts(), **own, **spec.parts},
            marks=("ceiling",) if made.kind is Oracle else (),
            notes=(*spec.notes, *(note for note in notes if note)),
            facts={"tokens": self._tokens(), "own_memory": not made.is_built_in, **spec.facts},
            ceiling=made.kind is Oracle,
            costly=made.kind is InContext,
        )

    def _tokens(self) -> int | None:
        tokens = self.memory.get("tokens")
        return tokens if isinstance(tokens, int) else None

    def _memory_parts(self) -> dict[str, object]:
        return {"memory": self.memory["name"], "memory_settings": self._memory_keys() or None}

    def _memory_keys(self) -> dict[str, Any]:
        return {k: v for k, v in self.memory.items() if k not in ("name", "_target_") and v is not None}


def ungraded(
    asked: Asked, answer: str | Rejected | None, about: Result, scores: Iterable[Metric], code: str | None
) -> Result:
    """`about` has the probe's cluster, facets and detail. `scores` are 0 if the agent gave no answer."""
    detail = {**about.detail, **asked.detail, **({"code": code} if code and asked.detail else {})}
    result = replace(about, metrics={EVIDENCE_RECALL.name: asked.evidence_recall}, detail=detail)
    if not isinstance(answer, Rejected):
        return replace(result, detail={**detail, "answer": answer}) if answer else result
    result = replace(result, reason=answer.reason, message=answer.message)
    if answer.reason == TOO_LONG:  # it keeps no timings, so that solving it again gives the same row
        return replace(result, status="skipped", metrics={}, detail=about.detail)
    return replace(result, status="failed", metrics={each.name: 0.0 for each in scores} | result.metrics)


def unjudged(result: Result, error: Rejected) -> Result:
    message = f"The judge gave nothing usable; redo_failed=true asks it again. {error.message}"
    return replace(result, status="unjudged", metrics={}, reason=error.reason, message=message)


def still_stands(stored: Result, code: str | None, *, needs_controls: bool) -> bool:
    """Whether a stored result can be kept, so that its history need not be primed again."""
    lacks_controls = needs_controls and stored.status == "completed" and not has_final_controls(stored.detail)
    same_code = code is not None and stored.detail.get("code", "") == code
    return same_code and stored.status != "skipped" and stored.reason != MEMORY_FAILED and not lacks_controls
