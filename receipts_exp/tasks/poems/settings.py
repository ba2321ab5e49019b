"""From the Poem eval's settings to a task: load the Conversation, fit the prompt, and identify the group."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from receipts_exp.conversation.messages import Source
from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest, fingerprint, package_code
from receipts_exp.settings import Settings, build, resolve
from receipts_exp.task import GroupSpec, Request, Setup, Stage
from receipts_exp.tasks.poems.conditions import Baseline, Condition
from receipts_exp.tasks.poems.excerpt import FEWEST_SNIPPETS, Excerpt
from receipts_exp.tasks.poems.metrics import METRICS, PoemMetric
from receipts_exp.tasks.poems.pickers import LexicalPicker, LexicalSettings, Picker
from receipts_exp.tasks.poems.poem import answer_schema
from receipts_exp.tasks.poems.prompt import PromptSettings, fit_prompt
from receipts_exp.tasks.poems.snippets import FEWEST_WORDS, MOST_WORDS, cut_snippets
from receipts_exp.tasks.poems.task import PoemTask, Scorer


@dataclass(frozen=True)
class Material:
    whole: Excerpt
    giver: str
    recipient: str
    credit: str
    notes: tuple[str, ...]
    reading: int = 0
    """As in `Conversation`."""
    letters: bool = False

    def facts(
        self, shown: Excerpt, every: int, picker: str | None, occasions: Sequence[str]
    ) -> dict[str, Any]:
        return {
            **({"reading": self.reading} if self.reading else {}),
            "picker": picker,
            "giver": self.giver,
            "recipient": self.recipient,
            "occasions": list(occasions),
            "first_date": self.whole.span.first.isoformat(),
            "last_date": self.whole.span.last.isoformat(),
            "messages": len(self.whole.messages),
            "snippets": len(self.whole.snippets),
            "snippets_by_sender": dict(Counter(snippet.message.sender for snippet in self.whole.snippets)),
            "first_date_read": shown.span.first.isoformat(),
            "last_date_read": shown.span.last.isoformat(),
            "messages_read": len(shown.messages),
            "snippets_read": len(shown.snippets),
            "every_kth_day": every,
            "quarter_starts": shown.positions.quarter_starts,
        }

    @staticmethod
    def thinning(before: Excerpt, every: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The mark and the note of a group that was shown only every k-th day."""
        if every == 1:
            return (), ()
        share = len(before.thinned(every).messages) / len(before.messages)
        note = f"Too long for model.context: one day in {every} was shown, {share:.0%} of the Messages."
        return (f"{share:.0%} shown",), (note,)


def load_material(source: Source, setup: Setup) -> Material:
    """Read and cut the Conversation, once for all the groups of a command."""

    def load() -> Material:
        conversation, giver, recipient = source.load(setup.data_dir)
        snippets = cut_snippets(conversation.messages, letters=conversation.letters)
        if len(snippets) < FEWEST_SNIPPETS:
            raise InputError(
                f"{source.title} is too small: it has {len(snippets)} Snippets (pieces of {FEWEST_WORDS} to "
                f"{MOST_WORDS} words), and a Poem needs at least {FEWEST_SNIPPETS}. "
                "Use a longer Conversation."
            )
        notes, expected = conversation.notes, conversation.expected_snippets
        if expected not in (None, len(snippets)):
            notes += (f"{source.title} has {len(snippets):,} Snippets, not {expected:,}: its IDs differ.",)
        return Material(
            Excerpt(conversation.messages, snippets),
            giver,
            recipient,
            conversation.credit,
            notes,
            conversation.reading,
            conversation.letters,
        )

    return setup.once(repr(source), load)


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
            **source.traits(),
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
        shown = setup.once(key, lambda: whole.only(self.condition.show(whole.messages)))
        return check_enough(self, shown, setup)

    def scorer(self, setup: Setup) -> Scorer:
        extra = [resolve(path, "extra_metrics") for path in self.extra_metrics]
        if not all(isinstance(metric, PoemMetric) for metric in extra):
            raise InputError("Each of extra_metrics must name a PoemMetric, as `module.variable`.")
        material = self.material(setup)
        return Scorer(material.whole, material.giver, material.recipient, (*METRICS, *extra))

    def open(self, setup: Setup) -> PoemTask:
        return open_task(self, setup)


def open_task(settings: PoemSettings, setup: Setup) -> PoemTask:
    material, shown = settings.material(setup), settings.shown(setup)
    parts: dict[str, Any] = {
        "condition": settings.condition.name,
        "conversation": material.whole.digest,
        "giver": material.giver,
        "recipient": material.recipient,
        "occasions": list(settings.occasions),
    }
    picker = _free_picker(settings, shown)
    if picker is None:
        return _with_model(settings, setup, parts)
    parts |= {"snippets": shown.digest, "picker": picker.name}
    parts["lexical"] = settings.lexical.model_dump(mode="json") if picker.name == "lexical" else None
    spec = group_spec(settings, setup, 1, picker.name, parts)
    return PoemTask(spec, settings.scorer(setup), shown, settings.occasions, picker)


def _free_picker(settings: PoemSettings, shown: Excerpt) -> Picker | None:
    if isinstance(settings.condition, Baseline):
        return settings.condition.picker(shown)
    return LexicalPicker(shown, settings.lexical) if settings.picker == "lexical" else None


def _with_model(settings: PoemSettings, setup: Setup, parts: dict[str, Any]) -> PoemTask:
    material, occasions = settings.material(setup), settings.occasions
    fit = settings.prompt, settings.shown(setup), (material.giver, material.recipient), occasions, setup.room
    prompt = setup.once(fit, lambda: fit_prompt(*fit))
    shown = check_enough(settings, prompt.shown, setup, thinned=prompt.every > 1)
    schema = answer_schema(shown, bound_size=settings.bounded_schema, bound_lines=settings.bounded_lines)
    asked = {
        "snippets": shown.digest,
        "prompt": digest("\0".join([digest(prompt.prefix), *prompt.tails.values()])),
        "enforce_size": settings.enforce_size,
        "schema": schema,
    }
    stage = Stage("poem", "model", parts | asked)
    requests = {
        name: Request(stage, tail, prompt.prefix, schema=schema) for name, tail in prompt.tails.items()
    }
    spec = group_spec(settings, setup, prompt.every, "model", {}, [stage])
    if not settings.extra_metrics and type(settings).__module__.startswith("receipts_exp."):
        # A Message too short for a Snippet is in no fingerprint, but a Note may quote it.
        texts = setup.once((material.whole, "texts"), lambda: digest(repr(material.whole.messages)))
        spec = replace(spec, code=fingerprint({"code": package_code(), "messages": texts}))
    return PoemTask(spec, settings.scorer(setup), shown, occasions, requests, settings.enforce_size)


def group_spec(
    settings: PoemSettings,
    setup: Setup,
    every: int,
    picker: str | None,
    parts: dict[str, Any],
    stages: Sequence[Stage] = (),
) -> GroupSpec:
    """The group whose picker is shown one day in `every` of what its condition shows."""
    material, before = settings.material(setup), settings.shown(setup)
    marks, notes = material.thinning(before, every)
    return GroupSpec(
        keys={"condition": settings.condition.name},
        parts=parts,
        samples=[str(index) for index in range(settings.poems)],
        stages=stages,
        data=material.whole.digest,
        marks=marks,
        notes=(*material.notes, *notes),
        credit=material.credit,
        facts=material.facts(
            before.thinned(every) if every > 1 else before, every, picker, settings.occasions
        ),
    )


def check_enough(settings: PoemSettings, shown: Excerpt, setup: Setup, *, thinned: bool = False) -> Excerpt:
    if len(shown.snippets) >= FEWEST_SNIPPETS:
        return shown
    cure = "Raise model.context." if thinned else "Use condition=full, or raise condition.share."
    raise InputError(
        f"condition={settings.condition.name} shows only {len(shown.snippets)} of the Conversation's "
        f"{len(settings.material(setup).whole.snippets):,} Snippets, too few: a Poem needs "
        f"{FEWEST_SNIPPETS}. {cure}"
    )
