"""The Poem eval's settings, and the way from them to a task."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from receipts_exp.conversation.messages import Source
from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest
from receipts_exp.settings import Settings, build, resolve
from receipts_exp.task import GroupSpec, Request, Setup, Stage
from receipts_exp.tasks.poems.conditions import Baseline, Condition
from receipts_exp.tasks.poems.excerpt import FEWEST_SNIPPETS, Excerpt
from receipts_exp.tasks.poems.material import Material, load_material
from receipts_exp.tasks.poems.metrics import METRICS, PoemMetric
from receipts_exp.tasks.poems.pickers import LexicalPicker, LexicalSettings, Picker
from receipts_exp.tasks.poems.prompt import PromptSettings, fit_prompt
from receipts_exp.tasks.poems.schema import answer_schema
from receipts_exp.tasks.poems.scoring import Scorer
from receipts_exp.tasks.poems.task import PoemTask


class PoemSettings(Settings):
    conversation: Annotated[Source, BeforeValidator(lambda spec: build(spec, "conversation"))]
    condition: Annotated[Condition, BeforeValidator(lambda spec: build(spec, "condition"))]
    prompt: PromptSettings
    poems: PositiveInt
    occasions: Annotated[tuple[str, ...], Field(min_length=1)]
    picker: Literal["model", "lexical"]
    enforce_size: bool
    bounded_schema: bool
    bounded_lines: bool
    lexical: LexicalSettings
    extra_metrics: tuple[str, ...]

    def traits(self) -> dict[str, object]:
        source = self.conversation
        traits: dict[str, object] = {
            **self.condition.model_dump(mode="json", exclude={"name"}),
            "conversation": source.title,
            "giver": source.giver,
            "recipient": source.recipient,
            "occasions": list(self.occasions),
        }
        if isinstance(self.condition, Baseline):
            return traits
        if self.picker == "lexical":
            return {"picker": self.picker, **traits}
        rules = self.model_dump(include={"enforce_size", "bounded_schema", "bounded_lines"})
        return {"picker": self.picker, **traits, "prompt": self.prompt.name, **rules}

    def material(self, setup: Setup) -> Material:
        return load_material(self.conversation, setup)

    def shown(self, setup: Setup) -> Excerpt:
        """What the condition shows, before any thinning."""
        whole = self.material(setup).whole
        key = whole, type(self.condition), self.condition.model_dump_json()
        return self._enough(setup.once(key, lambda: whole.only(self.condition.show(whole.messages))), setup)

    def scorer(self, setup: Setup) -> Scorer:
        extra = [resolve(path, "extra_metrics") for path in self.extra_metrics]
        if not all(isinstance(metric, PoemMetric) for metric in extra):
            raise InputError("Each of extra_metrics must name a PoemMetric, as `module.variable`.")
        material = self.material(setup)
        return Scorer(material.whole, material.giver, material.recipient, (*METRICS, *extra))

    def open(self, setup: Setup) -> PoemTask:
        material, shown, scorer = self.material(setup), self.shown(setup), self.scorer(setup)
        roles = material.giver, material.recipient
        parts: dict[str, Any] = {
            "condition": self.condition.name,
            "conversation": material.whole.digest,
            "giver": material.giver,
            "recipient": material.recipient,
            "occasions": list(self.occasions),
        }
        picker = self._free_picker(shown)
        if picker is not None:
            parts |= {"snippets": shown.digest, "picker": picker.name}
            parts["lexical"] = self.lexical.model_dump(mode="json") if picker.name == "lexical" else None
            return PoemTask(
                self._spec(setup, shown, 1, parts, picker.name), scorer, shown, self.occasions, picker
            )

        room = setup.room
        key = self.prompt, shown, roles, self.occasions, room
        prompt = setup.once(key, lambda: fit_prompt(self.prompt, shown, roles, self.occasions, room))
        shown = self._enough(prompt.shown, setup, thinned=prompt.every > 1)
        schema = answer_schema(shown, bound_size=self.bounded_schema, bound_lines=self.bounded_lines)
        parts |= {
            "snippets": shown.digest,
            "prompt": digest("\0".join([digest(prompt.prefix), *prompt.tails.values()])),
            "enforce_size": self.enforce_size,
            "schema": schema,
        }
        stage = Stage("poem", "model", parts)
        requests = {
            name: Request(stage, tail, prompt.prefix, schema=schema) for name, tail in prompt.tails.items()
        }
        spec = self._spec(setup, shown, prompt.every, {}, "model", stage)
        return PoemTask(spec, scorer, shown, self.occasions, requests, self.enforce_size)

    def _free_picker(self, shown: Excerpt) -> Picker | None:
        if isinstance(self.condition, Baseline):
            return self.condition.picker(shown)
        return LexicalPicker(shown, self.lexical) if self.picker == "lexical" else None

    def _spec(
        self, setup: Setup, shown: Excerpt, every: int, parts: dict[str, Any], picker: str, *stages: Stage
    ) -> GroupSpec:
        material = self.material(setup)
        marks, notes = material.thinning(self.shown(setup), every)
        return GroupSpec(
            keys={"condition": self.condition.name},
            parts=parts,
            samples=[str(index) for index in range(self.poems)],
            stages=stages,
            data=material.whole.digest,
            marks=marks,
            notes=(*material.notes, *notes),
            credit=material.credit,
            facts=material.facts(shown, every, picker, self.occasions),
        )

    def _enough(self, shown: Excerpt, setup: Setup, *, thinned: bool = False) -> Excerpt:
        if len(shown.snippets) >= FEWEST_SNIPPETS:
            return shown
        cure = "Raise model.context." if thinned else "Use condition=full, or raise condition.share."
        raise InputError(
            f"condition={self.condition.name} shows only {len(shown.snippets)} of the Conversation's "
            f"{len(self.material(setup).whole.snippets):,} Snippets, too few: a Poem needs "
            f"{FEWEST_SNIPPETS}. {cure}"
        )
