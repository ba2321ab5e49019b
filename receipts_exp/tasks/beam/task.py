"""One memory on one split: prime it once for each conversation, then ask every probe on its own."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from receipts_exp.errors import InputError
from receipts_exp.fingerprint import fingerprint
from receipts_exp.grading.judge import has_final_controls
from receipts_exp.memories.agent import TOO_LONG, Answerer, Asked, ToolUse, Unasked, answer_probe
from receipts_exp.memories.history import Probe
from receipts_exp.memories.interface import Memory
from receipts_exp.memories.loading import MemoryClass
from receipts_exp.memories.priming import (
    MEMORY_FAILED,
    PRIME,
    RECALL,
    MemoryUnderTest,
    PrimedMemory,
    Worker,
)
from receipts_exp.memories.simple import InContext, Oracle
from receipts_exp.settings import Settings
from receipts_exp.task import Ask, GroupSpec, Rejected, Result, Setup, Stage, TaskInfo
from receipts_exp.tasks.beam.dataset import DatasetSettings, Entry, open_dataset
from receipts_exp.tasks.beam.scoring import EVIDENCE_RECALL, PASS_RATE, SCORE, Judge, Prompts

CITATION = (
    "BEAM: Tavakoli et al., 2025, arXiv:2510.27246. Its data is under CC BY-SA 4.0, "
    "which covers the questions and rubrics quoted here."
)
_CAVEATS = (
    "A probe whose agent fails scores 0. Skipped and unjudged probes are counted, "
    "and left out of every mean.",
    "Prompts, models and scoring differ among BEAM's published results, so none compares with these.",
)


@dataclass(frozen=True)
class Agent(Answerer):
    judge: Judge
    pass_threshold: float
    has_controls: bool = False


def sample_id(entry: Entry, probe: Probe) -> str:
    return f"{entry.id}/{probe.id}"


@dataclass(frozen=True)
class BeamTask:
    spec: GroupSpec
    entries: Sequence[Entry]
    new_memory: Callable[..., Memory | Oracle]
    agent: Agent | None
    """None measures evidence recall alone."""
    memory_stages: Sequence[Stage] = ()
    """If there are any, `new_memory` takes an `Llm`."""
    worker: Worker = field(default_factory=Worker)
    code: str | None = ""
    """Identifies the code that a user's memory may run. None if that cannot be known."""

    @property
    def info(self) -> TaskInfo:
        return TaskInfo(
            name="beam",
            noun="probe",
            metrics=(SCORE, PASS_RATE, EVIDENCE_RECALL) if self.agent else (EVIDENCE_RECALL,),
            caveats=_CAVEATS,
            paired=True,
            cluster_noun="conversation",
            breakdown="ability",
            baselines=("no_memory",),
            view="receipts_exp.tasks.beam.view.BeamView",
        )

    def keeps(self, stored: Result) -> bool:
        """Whether a stored result stands, so that its conversation need not be primed again."""
        is_judged = self.agent and self.agent.has_controls and stored.status == "completed"
        lacks_controls = is_judged and not has_final_controls(stored.detail)
        same_code = self.code is not None and stored.detail.get("code", self.code) == self.code
        return (
            same_code and stored.status != "skipped" and stored.reason != MEMORY_FAILED and not lacks_controls
        )

    def samples(self) -> Iterator[tuple[str, Unasked]]:
        stages = {stage.name: stage for stage in self.memory_stages}
        tested = MemoryUnderTest(self.spec.keys["memory"], self.new_memory, stages, self.worker)
        for entry in self.entries:
            if tested.broken_by is not None:
                return
            conversation = PrimedMemory(entry, tested)
            for probe in entry.probes:
                yield sample_id(entry, probe), Unasked(conversation, probe)

    async def solve(self, sample: Unasked | Asked, model: Ask) -> Result:
        asked, answer = await answer_probe(sample, self.agent, model)
        probe, code = asked.probe, {"code": self.code} if self.code and asked.detail else {}
        about = {"question": probe.question, "nuggets": list(probe.nuggets)}
        result = Result(
            "completed",
            {EVIDENCE_RECALL.name: asked.evidence_recall},
            cluster=asked.conversation,
            facets={"ability": probe.ability},
            detail={**about, **asked.detail, **code},
        )
        if not isinstance(answer, Rejected):
            return (
                await _judged(result, probe, answer, self.agent, model) if answer and self.agent else result
            )
        result = replace(result, reason=answer.reason, message=answer.message)
        if answer.reason == TOO_LONG:  # it keeps no timings, so that solving it again gives the same row
            return replace(result, status="skipped", metrics={}, detail=about)
        zeros = {SCORE.name: 0.0, PASS_RATE.name: 0.0} if self.agent else {}
        return replace(result, status="failed", metrics=zeros | result.metrics)


async def _judged(result: Result, probe: Probe, answer: str, agent: Agent, model: Ask) -> Result:
    result = replace(result, detail={**result.detail, "answer": answer})
    try:
        score, grounds = await agent.judge.judge(probe, answer, model)
    except Rejected as error:
        message = f"The judge gave nothing usable; redo_failed=true asks it again. {error.message}"
        return replace(result, status="unjudged", metrics={}, reason=error.reason, message=message)
    if agent.has_controls:
        grounds |= await agent.judge.by_criterion.controls(model)
    metrics = {SCORE.name: score, PASS_RATE.name: float(round(score, 9) >= agent.pass_threshold)}
    return replace(result, metrics=metrics | result.metrics, detail={**result.detail, **grounds})


class BeamSettings(Settings):
    beam: DatasetSettings
    memory: dict[str, Any]
    prompt: Prompts
    retrieval_only: bool
    pass_threshold: Annotated[float, Field(gt=0, le=1)]
    judge_controls: bool = False
    agent: ToolUse | None = None
    """None is `agent=single`, which has no settings."""

    @field_validator("agent", mode="before")
    @classmethod
    def _single_is_none(cls, agent: object) -> object:
        return None if agent == {"name": "single"} else agent

    def traits(self) -> dict[str, object]:
        local = self.beam.local_path
        traits = {
            **{
                f"memory.{key}" if key != "tokens" else key: value
                for key, value in self._memory_keys().items()
            },
            "split": Path(local).name if local else self.beam.split,
            "retrieval_only": self.retrieval_only,
        }
        if self.retrieval_only:
            return traits
        if self.agent:
            traits |= {"agent": self.agent.name, "agent.steps": self.agent.steps}
        return {**traits, "prompt": self.prompt.name, "pass_threshold": self.pass_threshold}

    def open(self, setup: Setup) -> BeamTask:
        made = MemoryClass(self.memory)
        dataset = setup.once(self.beam, lambda: open_dataset(self.beam, setup.data_dir))
        # A stage is keyed without the file's content: a conversation added to it repeats no other's calls.
        split = "local" if self.beam.local_path else self.beam.split
        data = setup.once(dataset.source, lambda: _content(dataset.source)) if self.beam.local_path else split
        memory = {"memory": self.memory["name"], "memory_settings": self._memory_keys() or None}
        agent = None if self.retrieval_only else self._agent(setup, {"split": split, **memory})
        # Without the memory's settings: a call whose prompt they do not change is not paid for again.
        asking = {"split": split, "memory": self.memory["name"]}
        stages = [
            Stage(name, "model", asking, may_be_unused=True) for name in (PRIME, RECALL) if made.takes_llm
        ]
        libraries = made.libraries()
        versions = ", ".join(f"{name} {version}" for name, version in libraries.items())
        notes = versions and f"The memory's libraries: {versions}.", self.prompt.note if agent else None
        spec = GroupSpec(
            keys={"memory": self.memory["name"], "split": split},
            parts={
                **memory,
                "memory_code": made.own_code(),
                "memory_libraries": libraries or None,
                "data": data,
                "pass_threshold": agent and agent.pass_threshold,
            },
            samples=[sample_id(entry, probe) for entry in dataset.entries for probe in entry.probes],
            stages=(*stages, *((agent.stage, agent.judge.stage) if agent else ())),
            data=data,
            marks=("ceiling",) if made.kind is Oracle else (),
            notes=tuple(filter(None, notes)),
            credit=CITATION,
            facts={"tokens": self._tokens(), "own_memory": not made.is_built_in},
            ceiling=made.kind is Oracle,
            costly=made.kind is InContext,
            clusters=len(dataset.entries),
        )
        worker = setup.once(Worker, Worker)
        return BeamTask(spec, dataset.entries, made, agent, stages, worker, made.nearby_code())

    def _agent(self, setup: Setup, parts: dict[str, object]) -> Agent:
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
        asking = fingerprint(self.prompt.model_dump(include={"turn", "memory", "question"}))
        judging = fingerprint(self.prompt.model_dump(include={"grade", "events", "match"}))
        judge = Judge(Stage("judge", "judge", {"split": parts["split"], "prompt": judging}), self.prompt)
        agent = tool_use and fingerprint(tool_use.model_dump())
        answer = Stage(
            "answer", "model", {**parts, "prompt": asking, "agent": agent}, offers_tools=bool(tool_use)
        )
        return Agent(
            answer,
            self.prompt,
            setup.room,
            judge,
            self.pass_threshold,
            self.judge_controls,
            tool_use=tool_use,
        )

    def _tokens(self) -> int | None:
        tokens = self.memory.get("tokens")
        return tokens if isinstance(tokens, int) else None

    def _memory_keys(self) -> dict[str, Any]:
        return {k: v for k, v in self.memory.items() if k not in ("name", "_target_") and v is not None}


def _content(source: Path) -> str:
    content = hashlib.sha256()
    for path in sorted(source.rglob("*.json")) if source.is_dir() else [source]:
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return content.hexdigest()[:16]
