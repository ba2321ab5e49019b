"""One call on a fresh stretch of the text, with fresh facts in it, and questions that their names answer."""

import json
import os
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from receipts_exp.conversation.messages import Source
from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.grading.words import words
from receipts_exp.prompting import fill, parse_as, strict_object
from receipts_exp.settings import Settings, build, explain
from receipts_exp.task import (
    Ask,
    GroupSpec,
    Metric,
    OutOfReach,
    Rejected,
    Request,
    Result,
    Rung,
    Setup,
    Stage,
    TaskInfo,
)
from receipts_exp.tasks.documents import decoded, name_of, read_documents
from receipts_exp.tokens import Tokens, count_tokens

SCORE = Metric("score", "facts found", "share", ("completed",), percent=True)
_CAVEAT = "The claims are about this text and these facts. A prompt with no usable reply is in no mean."
_HERE = Path(__file__).parent
_BREAKS = re.compile(r"[.!?][\"'”’]?\s+|[。！？\n]\s*"), re.compile(r"\s+")
_REACH = 200  # characters within which a break is looked for


class Fact(Settings):
    fact: Annotated[str, Field(pattern=r"\{name\}")]
    literal: Annotated[str, Field(min_length=1)]
    paraphrase: Annotated[str, Field(min_length=1)]


class Needles(Settings):
    text: str | None
    length: PositiveInt
    cue: Literal["paraphrase", "literal"]
    facts: str | None
    count: PositiveInt
    asked: PositiveInt
    threshold: Annotated[float, Field(gt=0, lt=1)]
    samples: PositiveInt

    @model_validator(mode="after")
    def _asks_what_is_there(self) -> Self:
        if self.asked > self.count:
            raise ValueError(f"asked={self.asked} is more than the count={self.count} facts of a prompt")
        return self


class Prompt(Settings):
    name: str
    text: str
    questions: str


@dataclass(frozen=True, eq=False)
class Haystack:
    text: str
    facts: Sequence[Fact]
    notes: tuple[str, ...]
    credit: str

    @cached_property
    def tokens(self) -> Tokens:
        return count_tokens(self.text)

    @cached_property
    def names(self) -> list[str]:
        """Those that occur neither in the text nor in a fact."""
        taken = set(words(f"{self.text} {self.facts}"))
        return [
            name for name in (_HERE / "names.txt").read_text("utf-8").split() if name.lower() not in taken
        ]

    @cached_property
    def digest(self) -> str:
        return fingerprint({"text": digest(self.text), "facts": [each.model_dump() for each in self.facts]})

    def stretch(self, tokens: int, chance: random.Random) -> str:
        """Text is not evenly dense, so the size is corrected by the stretch's own count."""
        place, size, found = chance.random(), len(self.text) * tokens / self.tokens.likely, ""
        for _ in range(2):
            start = int(place * max(len(self.text) - size, 0))
            found = self.text[_break(self.text, start) : _break(self.text, start + int(size))]
            size *= tokens / max(count_tokens(found).likely, tokens / 2)
        return found.strip()


def _break(text: str, place: int) -> int:
    """The nearest start of a sentence or, failing that, of a word."""
    for pattern in _BREAKS if 0 < place < len(text) else ():
        if ends := [each.end() for each in pattern.finditer(text, max(place - _REACH, 0), place + _REACH)]:
            return min(ends, key=lambda end: abs(end - place))
    return place


@dataclass(frozen=True)
class Hidden:
    fact: str
    question: str
    name: str
    depth: float


@dataclass(frozen=True)
class Sample:
    request: Request
    asked: list[Hidden]
    names: frozenset[str]


class _Reply(BaseModel):
    answers: list[str | None]


def is_right(answer: str, name: str, names: frozenset[str]) -> bool:
    """It holds that name, and no other of the prompt's."""
    return names.intersection(words(answer)) == {name.lower()}


@dataclass(frozen=True)
class NeedlesTask:
    spec: GroupSpec
    needles: Needles
    prompt: Prompt
    haystack: Haystack
    info = TaskInfo("needles", "prompt", (SCORE,), (_CAVEAT,), paired=True)

    def samples(self) -> Iterator[tuple[str, Sample]]:
        return ((name, self.sample(name)) for name in self.spec.samples)

    def sample(self, id: str) -> Sample:
        """The draws depend on neither the model nor the cue, so a sweep's groups see the same text."""
        own, chance = self.needles, random.Random(f"{self.needles.length}/{id}")
        facts, names = (
            chance.sample(self.haystack.facts, own.count),
            chance.sample(self.haystack.names, own.count),
        )
        told = [each.fact.replace("{name}", name) for each, name in zip(facts, names, strict=True)]
        asked, shift = chance.sample(range(own.count), own.asked), chance.random()
        longer = [max(facts[index].literal, facts[index].paraphrase, key=len) for index in asked]
        room = own.length - count_tokens(self._text(" ".join(told)), self._questions(longer)).likely
        filler = self.haystack.stretch(max(room, 1), chance)
        places = sorted(
            _break(filler, int((index + shift) / own.count * len(filler))) for index in range(own.count)
        )
        pieces = (filler[start:end] for start, end in zip([0, *places], [*places, None], strict=True))
        text = "".join(
            piece + fact for piece, fact in zip(pieces, [*(f"{x} " for x in told), ""], strict=True)
        )
        hidden = [
            Hidden(told[i], getattr(facts[i], own.cue), names[i], round((i + shift) / own.count, 3))
            for i in asked
        ]
        answers = {"type": "array", "items": {"type": "string"}, "minItems": own.asked, "maxItems": own.asked}
        request = Request(
            self.spec.stages[0],
            self._questions([each.question for each in hidden]),
            self._text(text),
            schema=strict_object(answers=answers),
            stand_in=json.dumps({"answers": [""] * own.asked}),
            shares_prefix=False,
            tests_window=True,
        )
        return Sample(request, hidden, frozenset(map(str.lower, names)))

    async def solve(self, sample: Sample, model: Ask) -> Result:
        try:
            answers = await model.ask(sample.request, self._parse)
        except Rejected as error:
            return Result("failed", {}, error.reason, error.message)
        asked = [
            {**vars(each), "answer": answer, "right": is_right(answer, each.name, sample.names)}
            for each, answer in zip(sample.asked, answers, strict=True)
        ]
        score = sum(bool(each["right"]) for each in asked) / len(asked)
        return Result("completed", {SCORE.name: score}, detail={"asked": asked})

    def _text(self, text: str) -> str:
        return fill(self.prompt.text, "prompt.text", {"text": text}) + "\n\n"

    def _questions(self, questions: Sequence[str]) -> str:
        return fill(self.prompt.questions, "prompt.questions", {"questions": questions})

    def _parse(self, reply: str) -> list[str]:
        answers = parse_as(_Reply, reply).answers
        if len(answers) != self.needles.asked:
            raise Rejected("invalid-response", f"{len(answers)} answers to {self.needles.asked} questions.")
        return [answer or "" for answer in answers]


class NeedlesSettings(Settings):
    needles: Needles
    prompt: Prompt
    conversation: Annotated[Source, BeforeValidator(lambda spec: build(spec, "conversation"))]
    """The text, unless `needles.text` names another."""

    def traits(self) -> dict[str, object]:
        own = self.needles
        return {
            "text": name_of(Path(own.text).resolve().name) if own.text else self.conversation.title,
            "facts": own.facts and name_of(Path(own.facts).name),
            **own.model_dump(include={"cue", "count", "asked", "threshold"}),
            "prompt": self.prompt.name,
        }

    def open(self, setup: Setup) -> NeedlesTask:
        own = self.needles
        haystack = setup.once((own.text, own.facts, repr(self.conversation)), lambda: self._haystack(setup))
        if own.count > (most := min(len(haystack.facts), len(haystack.names))):
            raise InputError(
                f"needles.count={own.count} is too many: there are {len(haystack.facts)} facts, and "
                f"{len(haystack.names)} names that the text lacks. Lower it to {most}, or add facts."
            )
        if end := _end(own.length, haystack, setup):
            raise OutOfReach(f"needles.length={own.length} is too long: {end}. Lower it.")
        drawn = {"data": haystack.digest, **own.model_dump(include={"length", "count", "asked"})}
        asking = {"cue": own.cue, "prompt": fingerprint(self.prompt.model_dump(exclude={"name"}))}
        spec = GroupSpec(
            keys={"length": str(own.length)},
            parts={"threshold": own.threshold},
            samples=list(map(str, range(own.samples))),
            stages=[Stage("answer", "model", drawn | asking)],
            data=fingerprint(drawn),
            notes=haystack.notes,
            credit=haystack.credit,
            rung=Rung(own.length, own.threshold, _end(2 * own.length, haystack, setup)),
        )
        task = NeedlesTask(spec, own, self.prompt, haystack)
        first = task.sample("0").request
        if (least := count_tokens(first.prefix, first.tail).likely) > 1.15 * own.length:
            raise InputError(
                f"needles.length={own.length} is too short: the facts and questions alone take about "
                f"{least:,} "
                "tokens. Raise it, or lower needles.count and needles.asked."
            )
        return task

    def _haystack(self, setup: Setup) -> Haystack:
        facts = _read_facts(Path(os.path.expanduser(self.needles.facts or _HERE / "facts.yaml")))
        credit = "" if self.needles.facts else "The facts are model-written."
        if self.needles.text:
            documents = read_documents(self.needles.text, "needles.text")
            return Haystack(
                "\n\n".join(dict.fromkeys(documents.texts.values())), facts, documents.notes, credit
            )
        conversation, _, _ = self.conversation.load(setup.data_dir)
        text = "\n\n".join(message.text for message in conversation.messages)
        return Haystack(text, facts, conversation.notes, f"{conversation.credit} {credit}".strip())


def _end(length: int, haystack: Haystack, setup: Setup) -> str | None:
    """Why no prompt can have this length, if none can."""
    tokens = haystack.tokens
    if length * tokens.cautious / tokens.likely > setup.room:
        return f"the model's window leaves {setup.room:,} tokens beside the budget"
    return f"the text has only about {tokens.likely:,} tokens" if length > tokens.likely else None


def _read_facts(path: Path) -> list[Fact]:
    try:
        text = decoded(path, [])
        listed = json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, yaml.BaseLoader)
        return list(dict.fromkeys(TypeAdapter(list[Fact]).validate_python(listed)))
    except (OSError, ValueError, yaml.YAMLError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
        raise InputError(
            f"needles.facts={path} cannot be read ({cause}). Give a YAML or JSON list in which each item has "
            "a "
            "`fact` that holds {name}, and the questions `literal` and `paraphrase`."
        ) from error
