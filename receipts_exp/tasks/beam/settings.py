"""BEAM's settings, and the way from them to a task."""

import hashlib
import inspect
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from receipts_exp.errors import InputError
from receipts_exp.fingerprint import fingerprint
from receipts_exp.settings import Settings, build
from receipts_exp.task import GroupSpec, Setup, Stage
from receipts_exp.tasks.beam.dataset import DatasetSettings, open_dataset
from receipts_exp.tasks.beam.judge import Judge
from receipts_exp.tasks.beam.memories import Memory
from receipts_exp.tasks.beam.prompts import Prompts
from receipts_exp.tasks.beam.task import CITATION, Agent, BeamTask, sample_id


class BeamSettings(Settings):
    beam: DatasetSettings
    memory: dict[str, Any]
    prompt: Prompts
    retrieval_only: bool
    pass_threshold: Annotated[float, Field(gt=0, le=1)]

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
        return {**traits, "prompt": self.prompt.name, "pass_threshold": self.pass_threshold}

    def open(self, setup: Setup) -> BeamTask:
        kind = type(self._new_memory())
        dataset = setup.once(self.beam, lambda: open_dataset(self.beam, setup.data_dir))
        # A stage is keyed without the file's content: a conversation added to it repeats no other's calls.
        split = "local" if self.beam.local_path else self.beam.split
        data = setup.once(dataset.source, lambda: _content(dataset.source)) if self.beam.local_path else split
        memory = {"memory": self.memory["name"], "memory_settings": self._memory_keys() or None}
        agent = None if self.retrieval_only else self._agent(setup, {"split": split, **memory})
        spec = GroupSpec(
            keys={"memory": self.memory["name"], "split": split},
            parts={
                **memory,
                "memory_code": _own_code(kind),
                "data": data,
                "pass_threshold": agent and agent.pass_threshold,
            },
            samples=[sample_id(entry, probe) for entry in dataset.entries for probe in entry.probes],
            stages=(agent.stage, agent.judge.stage) if agent else (),
            data=data,
            credit=CITATION,
        )
        return BeamTask(spec, dataset.entries, self._new_memory, agent)

    def _agent(self, setup: Setup, parts: dict[str, object]) -> Agent:
        self.prompt.check()
        tokens = self.memory.get("tokens")
        if isinstance(tokens, int) and tokens > setup.room:
            raise InputError(
                f"memory.tokens={tokens} does not fit in the {setup.room:,} tokens that model.context "
                "leaves beside model.budget. Lower it."
            )
        asking = fingerprint(self.prompt.model_dump(include={"turn", "memory", "question"}))
        judging = fingerprint(self.prompt.model_dump(include={"grade", "events", "match"}))
        judge = Judge(Stage("judge", "judge", {"split": parts["split"], "prompt": judging}), self.prompt)
        answer = Stage("answer", "model", {**parts, "prompt": asking})
        return Agent(answer, self.prompt, setup.room, judge, self.pass_threshold)

    def _memory_keys(self) -> dict[str, Any]:
        return {k: v for k, v in self.memory.items() if k not in ("name", "_target_") and v is not None}

    def _new_memory(self) -> Memory:
        memory = build({key: value for key, value in self.memory.items() if key != "name"}, "memory")
        if not isinstance(memory, Memory):
            raise InputError(
                f"{self.memory['_target_']} needs the methods remember(pair) and recall(question)."
            )
        return memory


def _own_code(kind: type) -> str | None:
    """A hash of a user's memory, so that an edited one is a new group. Unchanged prompts stay paid for."""
    module = inspect.getmodule(kind)
    if module is None or module.__name__.startswith("receipts_exp."):
        return None
    try:
        return fingerprint({"class": kind.__name__, "source": inspect.getsource(module)})
    except (OSError, TypeError):
        return kind.__qualname__


def _content(source: Path) -> str:
    content = hashlib.sha256()
    for path in sorted(source.rglob("*.json")) if source.is_dir() else [source]:
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return content.hexdigest()[:16]
