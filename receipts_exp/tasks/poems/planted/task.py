"""A group of Poems, each of which is asked to include one planted memory, and its settings."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest
from receipts_exp.prompting import fill
from receipts_exp.settings import Settings
from receipts_exp.task import Ask, GroupSpec, Metric, Result, Setup, TaskInfo
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.pickers import LexicalPicker, Picker
from receipts_exp.tasks.poems.planted.planting import (
    Cue,
    Plant,
    Planting,
    content_words,
    plant,
    read_anecdotes,
)
from receipts_exp.tasks.poems.poem import Pick
from receipts_exp.tasks.poems.settings import Material, PoemSettings, load_material
from receipts_exp.tasks.poems.snippets import Invented
from receipts_exp.tasks.poems.task import PoemTask
from receipts_exp.tokens import count_tokens

_context = partial(Metric, compared=(), percent=True, better=None)
METRICS = (
    Metric("planted_found", "recall of planted memories", "rate", percent=True),
    _context("planted_shown", "its plant was shown", "rate"),
    Metric("planted_wrong", "wrong plants picked", "count", ("completed",), better="lower"),
    _context("chance_found", "recall by chance", "share", main=False),
    Metric("planted_lift", "recall above chance", "signed", main=False, percent=True),
    _context("planted_depth", "depth of the plant", "share", main=False),
)
CREDIT = "Lines marked as invented are model-written, and were planted in the Conversation. Nobody said them."
SNIPPETS_PER_PLANT = 4
"""A small Conversation gets fewer plants, so that most of it stays real."""


@dataclass(frozen=True)
class Target:
    plant: Plant
    cue: str
    ask: str
    """What follows the Occasion in the prompt."""


@dataclass(frozen=True)
class PlantedTask:
    spec: GroupSpec
    poems: PoemTask
    """The same group without the asks."""
    targets: Sequence[Target]

    @property
    def info(self) -> TaskInfo:
        usual = self.poems.info
        rest = (replace(metric, main=False) for metric in usual.metrics)
        return replace(usual, metrics=(*METRICS, *rest), question="planted_found")

    def samples(self) -> Iterator[tuple[str, int]]:
        return self.poems.samples()

    async def solve(self, sample: int, model: Ask) -> Result:
        target = self.targets[sample % len(self.targets)]
        result = await self._asking(target).solve(sample, model)
        metrics = self._measure(target.plant, result.detail.get("lines", ()))
        asked = {"cue": target.cue, "snippet_id": self._shown_plants.get(target.plant.snippet.text)}
        return replace(result, metrics=metrics | result.metrics, detail={**result.detail, "asked": asked})

    def _asking(self, target: Target) -> PoemTask:
        picker = self.poems.picker
        if isinstance(picker, Mapping):
            asked = {
                occasion: replace(request, stage=self.spec.stages[0], tail=f"{request.tail}\n\n{target.ask}")
                for occasion, request in picker.items()
            }
            return replace(self.poems, picker=asked)
        if isinstance(picker, LexicalPicker):
            return replace(self.poems, picker=_Including(picker, f"s{self._best_match(target.cue)}"))
        return self.poems

    def _measure(self, target: Plant, lines: Sequence[Mapping[str, Any]]) -> dict[str, float | None]:
        """A failed Poem has no Lines, and so has found nothing."""
        picked = [line["text"] for line in lines if line.get("invented")]
        found, shown = target.snippet.text in picked, target.snippet.text in self._shown_plants
        chance = len(picked) / len(self._shown_plants) if shown else 0.0
        return {
            "planted_found": float(found),
            "planted_shown": float(shown),
            "planted_wrong": float(len(picked) - found),
            "chance_found": chance,
            "planted_lift": found - chance,
            "planted_depth": target.depth,
        }

    @cached_property
    def _shown_plants(self) -> dict[str, str]:
        """The ID of each plant that the group is shown, by its text."""
        snippets = enumerate(self.poems.shown.snippets)
        return {each.text: f"s{index}" for index, each in snippets if isinstance(each, Invented)}

    @cached_property
    def _best_match(self) -> Callable[[str], int]:
        return _word_matcher(self.poems.shown)


def _word_matcher(shown: Excerpt) -> Callable[[str], int]:
    """Gives the index of the Snippet that shares most with a cue, rare words counting for more."""
    words = [content_words(snippet.text) for snippet in shown.snippets]
    frequency = Counter(word for own in words for word in own)

    def best(cue: str) -> int:
        weights = {w: math.log(1 + len(words) / frequency[w]) for w in content_words(cue) if w in frequency}
        return max(range(len(words)), key=lambda i: math.fsum(weights[w] for w in weights.keys() & words[i]))

    return best


@dataclass
class _Including:
    """Another picker's Poem, with one Line changed for a given Snippet."""

    picker: Picker
    id: str
    name: str = "lexical"

    def pick(self, index: int, occasion: str) -> list[Pick]:
        picks = self.picker.pick(index, occasion)
        others = [pick for pick in picks if pick.id != self.id]
        return [Pick(id=self.id, note="Shares most words with the ask."), *others[: len(picks) - 1]]


class PlantSettings(Settings):
    cue: Cue
    count: Annotated[int, Field(ge=2)] = 40
    seed: int = 0
    memories: Path | None = None
    ask: str

    def planted(self, real: Material, setup: Setup) -> Planting:
        """Made once for all the groups of a command."""

        def make() -> Planting:
            memories = read_anecdotes(self.memories, letters=real.letters)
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
