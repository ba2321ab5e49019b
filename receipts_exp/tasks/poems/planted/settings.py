"""The settings of `experiment=planted`: those of any Poem, and `planted.*`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest
from receipts_exp.settings import Settings
from receipts_exp.task import Setup
from receipts_exp.tasks.poems.material import Material, load_material
from receipts_exp.tasks.poems.planted.memories import Cue, read_memories
from receipts_exp.tasks.poems.planted.planting import Planting, plant
from receipts_exp.tasks.poems.planted.task import PlantedTask, Target
from receipts_exp.tasks.poems.settings import PoemSettings
from receipts_exp.templates import fill
from receipts_exp.tokens import count_tokens

CREDIT = "Lines marked as invented are model-written, and were planted in the Conversation. Nobody said them."
SNIPPETS_PER_PLANT = 4
"""A small Conversation gets fewer plants, so that most of it stays real."""


class PlantSettings(Settings):
    cue: Cue
    count: Annotated[int, Field(ge=2)] = 40
    seed: int = 0
    memories: Path | None = None
    ask: str

    def planted(self, real: Material, setup: Setup) -> Planting:
        """Made once for all the groups of a command."""

        def make() -> Planting:
            memories = read_memories(self.memories, letters=real.letters)
            count = min(self.count, len(memories), len(real.whole.snippets) // SNIPPETS_PER_PLANT)
            return plant(real.whole, memories, count, self.seed, letters=real.letters)

        return setup.once((real.whole, self.count, self.seed, self.memories), make)

    def targets(self, planting: Planting) -> list[Target]:
        cues = [getattr(each.memory, self.cue) for each in planting.targets]
        asks = [fill(self.ask, "planted.ask", {"memory": cue}) for cue in cues]
        if any(cue not in ask for cue, ask in zip(cues, asks, strict=True)):
            raise InputError("planted.ask does not name the memory. Put {{ memory }} in it.")
        return list(map(Target, planting.targets, cues, asks))


class PlantedSettings(PoemSettings):
    planted: PlantSettings

    def traits(self) -> dict[str, object]:
        own = self.planted.model_dump(mode="json", exclude={"cue", "ask"}, exclude_defaults=True)
        return {
            "planted": self.planted.cue,
            **super().traits(),
            **{f"planted.{k}": v for k, v in own.items()},
        }

    def material(self, setup: Setup) -> Material:
        real = load_material(self.conversation, setup)
        planting = self.planted.planted(real, setup)
        note = f"{len(planting.targets)} invented memories were planted, at even depths."
        credit = f"{real.credit} {CREDIT}".strip()
        return replace(real, whole=planting.whole, notes=(*real.notes, note), credit=credit)

    def open(self, setup: Setup) -> PlantedTask:  # type: ignore[override]
        targets = self.planted.targets(self.planted.planted(load_material(self.conversation, setup), setup))
        asks = [f"\n\n{target.ask}" for target in targets]
        longest = max(count_tokens(ask).cautious for ask in asks)
        poems = super().open(replace(setup, context=setup.context - longest))
        # The asks go in the stage too, or groups that differ only in their cue would share their calls.
        own = {"asks": digest("".join(asks))}
        stages = [replace(stage, parts={**stage.parts, **own}) for stage in poems.spec.stages]
        spec = replace(poems.spec, parts={**poems.spec.parts, **own}, stages=stages, items=len(targets))
        return PlantedTask(spec, poems, targets)
