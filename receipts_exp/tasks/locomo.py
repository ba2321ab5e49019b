"""LoCoMo: questions about ten long conversations, each between two people. Its data, and its own F1."""

import re
import string
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, Field, PositiveInt, TypeAdapter, ValidationError

from receipts_exp.download import download
from receipts_exp.errors import InputError
from receipts_exp.events import tell
from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.grading.words import overlap
from receipts_exp.memories.history import Probe, Turn
from receipts_exp.settings import Settings, explain
from receipts_exp.task import Setup
from receipts_exp.tasks.questions import History, Questions, QuestionSettings, QuestionTask

CREDIT = "LoCoMo: Maharana et al., 2024, arXiv:2402.17753. Its data is under CC BY-NC 4.0 (non-commercial)."
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
_FLAWS = "An audit (dial481/locomo-audit) finds 99 of LoCoMo's answers wrong, so no score is out of 100%."
_NOT_THERE = ("not mentioned", "no information available")
_DECLINING = "Not mentioned in the conversation"


class Data(Settings):
    path: str | None
    limit: PositiveInt | None
    url: str


class _Said(BaseModel):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class _Question(BaseModel):
    question: str
    answer: str | int | None = None
    adversarial_answer: str | int | None = Field(default=None, exclude=True)
    evidence: list[str] = []
    category: Literal[1, 2, 3, 4, 5]


class _Sample(BaseModel):
    """Its other keys are summaries, which no model may see."""

    sample_id: str
    conversation: dict[str, list[_Said] | str]
    qa: list[_Question]


class LocomoSettings(QuestionSettings):
    locomo: Data
    grader: Literal["locomo", "judge", "exact", "contains", "f1"]
    adversarial_choice: bool = False
    """Ask the adversarial questions as a choice of two, as LoCoMo's authors do."""

    def traits(self) -> dict[str, object]:
        return self._traits({}, {"grader": self.grader, "adversarial_choice": self.adversarial_choice})

    def open(self, setup: Setup) -> QuestionTask:
        as_choice = self.adversarial_choice and not self.retrieval_only
        questions = setup.once((self.locomo, as_choice), lambda: read(self.locomo, setup.data_dir, as_choice))
        task = self._task("locomo", questions, setup)
        parts = {**task.spec.parts, "adversarial_choice": as_choice or None}
        return replace(task, spec=replace(task.spec, parts=parts))


def read(data: Data, data_dir: Path, as_choice: bool = True) -> Questions:
    path = Path(data.path).expanduser() if data.path else data_dir / "locomo" / "locomo10.json"
    if not (data.path or path.exists()):
        tell(CREDIT)
        download({path: data.url})
    try:
        samples = TypeAdapter(list[_Sample]).validate_json(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = explain(error)[:300] if isinstance(error, ValidationError) else error
        raise InputError(
            f"{path} cannot be read as LoCoMo ({cause}). Set locomo.path to locomo10.json."
        ) from error
    histories = [_history(sample, as_choice) for sample in samples[: data.limit] if sample.qa]
    order = [probe.id for each in histories for probe in each.probes]
    if not order or len(set(order)) < len(order):
        raise InputError(f"{path} needs questions, and a `sample_id` of its own for each conversation.")
    source = fingerprint({each.sample_id: each.model_dump() for each in samples})
    return Questions(histories, order, source, (_FLAWS,), CREDIT, "conversation", {"locomo": score})


def _history(sample: _Sample, as_choice: bool) -> History:
    said = list(_said(sample.conversation))
    turns = [
        Turn(
            n,
            n,
            "user",
            f"{x.speaker}: {x.text}{f' [photo: {x.blip_caption}]' if x.blip_caption else ''}",
            date,
        )
        for n, (x, date) in enumerate(said)
    ]
    places = {each.dia_id: place for place, (each, _) in enumerate(said)}
    probes = [
        Probe(
            f"{sample.sample_id}/{number}",
            CATEGORIES[each.category],
            each.question,
            _NOT_THERE if each.category == 5 else (str(each.answer),),
            frozenset(places[id] for id in re.findall(r"D\d+:\d+", " ".join(each.evidence)) if id in places),
            options=_options(each) if as_choice else (),
        )
        for number, each in enumerate(sample.qa)
    ]
    return History(sample.sample_id, turns, probes)


def _options(question: _Question) -> tuple[str, ...]:
    """The tempting wrong answer and the right one, in an order that the question's hash decides."""
    if question.category != 5 or question.adversarial_answer is None:
        return ()
    options = str(question.adversarial_answer), _DECLINING
    return options if int(digest(question.question), 16) % 2 else options[::-1]


def _said(conversation: dict[str, Any]) -> Iterator[tuple[_Said, str | None]]:
    """Each turn with the date of its session, which is written like `1:56 pm on 8 May, 2023`."""
    sessions = (key for key, value in conversation.items() if re.fullmatch(r"session_\d+", key))
    for key in sorted(sessions, key=lambda key: int(key.partition("_")[2])):
        date = conversation.get(f"{key}_date_time")
        yield from ((each, date and date.rpartition(" on ")[2]) for each in conversation[key])


def score(answer: str, probe: Probe) -> float:
    """The authors' rules, by category."""
    right = probe.nuggets[0]
    if probe.ability == "adversarial":
        return float(any(words in answer.lower() for words in _NOT_THERE))
    if probe.ability == "multi-hop":
        return fmean(max(_f1(ours, part) for ours in answer.split(",")) for part in right.split(","))
    return _f1(answer, right.partition(";")[0] if probe.ability == "open-domain" else right)


def _f1(answer: str, right: str) -> float:
    def stems(text: str) -> list[str]:
        words = text.lower().translate(str.maketrans("", "", string.punctuation)).split()
        return [_stemmer()(word) for word in words if word not in ("a", "an", "the", "and")]

    return overlap(stems(answer), stems(right))


@cache
def _stemmer() -> Callable[[str], str]:
    """The authors' own, which differs from Porter's published rules on such words as `days` and `dying`."""
    from nltk.stem.porter import PorterStemmer  # slow to import

    return cache(PorterStemmer().stem)
