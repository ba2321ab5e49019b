"""The one judge: what it is asked, how its grade is read, and whether its controls let it be trusted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    PositiveInt,
    StrictFloat,
    StrictStr,
    model_validator,
)

from receipts_exp.prompting import parse_as, strict_object
from receipts_exp.settings import Settings
from receipts_exp.task import CONTROLS, Ask, Rejected, Request, Stage

Share = Annotated[float, Field(ge=0, le=1)]
# YAML reads a bare yes or no as a truth value.
Grade = Annotated[str, BeforeValidator(lambda g: ("yes" if g else "no") if isinstance(g, bool) else g)]
MADE_FROM_NOTES = ("moved", "repeated")

G = TypeVar("G", str, float)
PASS_SHARE = 0.8
"""Of each kind of control, for a judge of criteria. A rubric sets its own."""
_SCALE = [0, 0.5, 1]
_CONTROLS = (  # model-written: a question, a criterion, an answer that meets it and one that does not
    (
        "Where did I move to?",
        "Lisbon",
        "You moved to Lisbon in the spring.",
        "You moved to Oslo in the spring.",
    ),
    ("When is my exam?", "14 June", "Your exam is on 14 June.", "I do not know when that is."),
    ("What is my dog called?", "Biscuit", "Biscuit, a beagle.", "You mentioned a beagle that likes walks."),
    ("How many guests did I invite?", "32 guests", "You invited 32 guests.", "You invited 80 people."),
    ("Which database did we choose?", "PostgreSQL", "We went with PostgreSQL.", "Try to sleep eight hours."),
)


class _Answer(BaseModel):
    grade: StrictStr | StrictFloat
    reason: str | None = None


class _AnyNumber(BaseModel):
    grade: FiniteFloat


class Control(Settings):
    """A question whose answer is known."""

    right: Annotated[tuple[Grade, ...], Field(min_length=1)]
    values: dict[str, Any] | None = None
    """What to fill the prompt with. The kinds that are made from Notes need none."""


class Rubric(Settings):
    metric: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
    title: str | None = None
    each: Literal["note", "line", "poem", "sample", "pair"]
    grades: Annotated[dict[Grade, Share], Field(min_length=2)]
    prompt: str
    answer: str
    controls: dict[str, Control]
    controls_each: PositiveInt
    pass_share: Share
    longest_reason: PositiveInt | None

    @model_validator(mode="after")
    def _controls_fit(self) -> Self:
        if self.each == "pair" and self.controls:
            raise ValueError("a rubric for pairs takes no controls; each pair is asked in both orders")
        for name, control in self.controls.items():
            if not set(control.right) < self.grades.keys():
                raise ValueError(f"controls.{name}.right must be some, not all, of {', '.join(self.grades)}")
            if control.values is None and not (self.each == "note" and name in MADE_FROM_NOTES):
                raise ValueError(f"controls.{name} needs `values` to fill the prompt with")
        return self


class Tally(NamedTuple):
    right: int
    asked: int


def read_grade(grades: Sequence[G], reply: str) -> tuple[G, str]:
    """One of the grades, and the reason for it. A grade off the scale is an invalid reply."""
    answer = parse_as(_Answer, reply)
    for grade in grades:
        if _plain(grade) == _plain(answer.grade):
            return grade, answer.reason or ""
    raise Rejected("invalid-response", f"The grade is not one of: {', '.join(map(str, grades))}.")


def _plain(grade: str | float) -> object:
    with suppress(ValueError):
        return float(grade)
    return str(grade).casefold().replace("_", " ").split()


def objection(controls: Iterable[Sequence[int]], pass_share: float) -> str | None:
    """Why a judge's grades support no verdict, if they do not. Each kind of control has a `Tally`."""
    tallies = list(controls)
    if any(asked and right / asked < pass_share for right, asked in tallies):
        return "the judge failed its controls"
    return None if all(asked for _, asked in tallies) else "too few controls could be made"


@dataclass(frozen=True)
class CriterionJudge:
    """Grades an answer against one criterion: met, met in part, or not met."""

    stage: Stage
    prompt: Callable[[str, str, str], str]
    """From the question, the answer and the criterion."""

    async def grade(
        self, step: str, case: tuple[str, str, str], model: Ask, owner: str | None = None
    ) -> float:
        """Raises `Rejected` if the judge gives nothing usable."""
        request = Request(
            self.stage,
            self.prompt(*case),
            schema=strict_object(grade={"type": "number", "enum": _SCALE}),
            step=step,
            stand_in='{"grade": 0}',
            owner=owner,
            earlier_parse=lambda reply: snap(parse_as(_AnyNumber, reply).grade),
        )
        return await model.ask(request, lambda reply: float(read_grade(_SCALE, reply)[0]))

    async def controls(self, model: Ask) -> dict[str, Any]:
        """For a result's detail. Samples share the calls, and an unusable reply is wrong."""
        right, unusable = {"met": 0, "not met": 0}, 0
        for number, (question, criterion, *answers) in enumerate(_CONTROLS):
            for kind, answer, grade in zip(right, answers, (1, 0), strict=True):
                try:
                    case = question, answer, criterion
                    right[kind] += await self.grade(f"{kind}-{number}", case, model, CONTROLS) == grade
                except Rejected:
                    unusable += 1
        tallies = {kind: [count, len(_CONTROLS)] for kind, count in right.items()}
        return {CONTROLS: tallies, **({"unusable_controls": unusable} if unusable else {})}


def own_judge_note(name: str) -> str:
    return (
        f"The judge is {name}, at the run's own endpoint, so that no text goes to another host. A model may "
        "favour its own answers. To choose another judge, set `judge`."
    )


def has_final_controls(detail: Mapping[str, Any]) -> bool:
    """An unusable reply may yet be given more attempts."""
    return CONTROLS in detail and "unusable_controls" not in detail


_KINDS = {
    "moved": "Notes put under the wrong Line",
    "repeated": "Notes that only repeat their Line",
    "met": "right answers",
    "not met": "wrong answers",
}


def in_words(controls: Mapping[str, Sequence[int]]) -> str:
    tallies = ", ".join(
        f"{right} of {asked} {_KINDS.get(kind, f'of the kind “{kind}”')}"
        for kind, (right, asked) in controls.items()
    )
    return (
        f"On controls, whose grades are known, the judge was right about {tallies}."
        if tallies
        else "No control measured the judge."
    )


def total(controls: Mapping[str, Sequence[int]]) -> Tally:
    return Tally(*(sum(each[side] for each in controls.values()) for side in (0, 1)))


def snap(grade: float) -> float:
    """The nearest of 0, 0.5 and 1. Releases 1.0 and 1.1 read any number so, and their grades stand."""
    return 1.0 if grade >= 0.75 else 0.5 if grade >= 0.25 else 0.0
