"""One memory on one split: prime it once for each conversation, then ask every probe on its own."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from receipts_exp.fingerprint import fingerprint
from receipts_exp.memories.agent import Answerer, Asked, Unasked, answer_probe
from receipts_exp.memories.history import Probe
from receipts_exp.memories.interface import Memory
from receipts_exp.memories.loading import MemoryClass
from receipts_exp.memories.priming import (
    MemoryUnderTest,
    PrimedMemory,
    Worker,
)
from receipts_exp.memories.questioning import (
    EVIDENCE_RECALL,
    MemorySettings,
    still_stands,
    ungraded,
    unjudged,
)
from receipts_exp.memories.simple import Oracle
from receipts_exp.task import Ask, GroupSpec, Rejected, Result, Setup, Stage, TaskInfo
from receipts_exp.tasks.beam.dataset import DatasetSettings, Entry, open_dataset
from receipts_exp.tasks.beam.scoring import PASS_RATE, SCORE, Judge, Prompts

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
    """Identifies the code behind a result. None if that cannot be known."""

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
        return still_stands(stored, self.code, needs_controls=bool(self.agent and self.agent.has_controls))

    async def ask_controls(self, model: Ask) -> None:
        if self.agent and self.agent.has_controls:
            await self.agent.judge.by_criterion.controls(model)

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
        probe, agent = asked.probe, self.agent
        detail = {"question": probe.question, "nuggets": list(probe.nuggets)}
        about = Result(
            "completed", cluster=asked.conversation, facets={"ability": probe.ability}, detail=detail
        )
        result = ungraded(asked, answer, about, (SCORE, PASS_RATE) if agent else (), self.code)
        if not (agent and isinstance(answer, str)):
            return result
        try:
            score, grounds = await agent.judge.judge(probe, answer, model)
        except Rejected as error:
            return unjudged(result, error)
        if agent.has_controls:
            grounds |= await agent.judge.by_criterion.controls(model)
        metrics = {SCORE.name: score, PASS_RATE.name: float(round(score, 9) >= agent.pass_threshold)}
        return replace(result, metrics=metrics | result.metrics, detail={**result.detail, **grounds})


class BeamSettings(MemorySettings):
    beam: DatasetSettings
    prompt: Prompts
    pass_threshold: Annotated[float, Field(gt=0, le=1)]

    def traits(self) -> dict[str, object]:
        split = Path(self.beam.local_path).name if self.beam.local_path else self.beam.split
        return self._traits({"split": split}, {"pass_threshold": self.pass_threshold})

    def open(self, setup: Setup) -> BeamTask:
        made = MemoryClass(self.memory)
        dataset = setup.once(self.beam, lambda: open_dataset(self.beam, setup.data_dir))
        # A stage is keyed without the file's content: a conversation added to it repeats no other's calls.
        split = "local" if self.beam.local_path else self.beam.split
        data = setup.once(dataset.source, lambda: _content(dataset.source)) if self.beam.local_path else split
        agent = None if self.retrieval_only else self._agent(setup, split)
        stages = self._memory_stages(made, {"split": split})
        spec = GroupSpec(
            keys={"split": split},
            parts={"data": data, "pass_threshold": agent and agent.pass_threshold},
            samples=[sample_id(entry, probe) for entry in dataset.entries for probe in entry.probes],
            stages=(*stages, *((agent.stage, agent.judge.stage) if agent else ())),
            data=data,
            credit=CITATION,
            clusters=len(dataset.entries),
        )
        # A built-in memory that pays is not primed again for a new release: that could be paid for again.
        worker, code = setup.once(Worker, Worker), "" if made.is_built_in and made.takes_llm else made.code()
        return BeamTask(self._with_memory(spec, made), dataset.entries, made, agent, stages, worker, code)

    def _agent(self, setup: Setup, split: str) -> Agent:
        judging = fingerprint(self.prompt.model_dump(include={"grade", "events", "match"}))
        return Agent(
            **vars(self._answerer(setup, {"split": split})),
            judge=Judge(Stage("judge", "judge", {"split": split, "prompt": judging}), self.prompt),
            pass_threshold=self.pass_threshold,
            has_controls=self.judge_controls,
        )


def _content(source: Path) -> str:
    content = hashlib.sha256()
    for path in sorted(source.rglob("*.json")) if source.is_dir() else [source]:
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return content.hexdigest()[:16]
