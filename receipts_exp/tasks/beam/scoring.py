"""BEAM's prompts, all of which `conf/prompt/beam.yaml` owns, and how a judge's replies become a score."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from receipts_exp.fingerprint import digest
from receipts_exp.grading.judge import CriterionJudge
from receipts_exp.memories.agent import AgentPrompts
from receipts_exp.memories.history import Probe
from receipts_exp.prompting import fill, parse_as, strict_object
from receipts_exp.task import Ask, Metric, Rejected, Request, Stage

SCORE = Metric("score", "score", "share", by_judge=True)
PASS_RATE = Metric("pass_rate", "pass rate", "rate", percent=True, by_judge=True)
_EVENTS = strict_object(events={"type": "array", "items": {"type": "string"}})


class Prompts(AgentPrompts):
    grade: str
    events: str
    match: str

    def for_grade(self, question: str, answer: str, nugget: str) -> str:
        return fill(self.grade, "prompt.grade", {"question": question, "answer": answer, "nugget": nugget})

    def for_events(self, question: str, answer: str) -> str:
        return fill(self.events, "prompt.events", {"question": question, "answer": answer})

    def for_match(self, nuggets: Sequence[str], events: Sequence[str]) -> str:
        return fill(self.match, "prompt.match", {"nuggets": nuggets, "events": events})

    def check(self) -> None:
        """Fill in each template once, so that a fault in the judge's shows before any answer is paid."""
        super().check()
        self.for_grade("question", "answer", "nugget")
        self.for_events("question", "answer")
        self.for_match(["nugget"], ["event"])


def ordering_score(indexes: Sequence[int], nuggets: int) -> float:
    """Recall × (τ-b + 1) / 2, from the nugget that each event of the answer matches, or -1.

    With repeats dropped there are no ties, so (τ-b + 1) / 2 is the share of pairs in the right order.
    """
    found = list(dict.fromkeys(index for index in indexes if index >= 0))
    in_order = fmean(a < b for a, b in combinations(found, 2)) if len(found) > 1 else 1.0
    return len(found) / nuggets * in_order


class _Events(BaseModel):
    events: list[str]


class _Matches(BaseModel):
    indexes: list[int]


@dataclass(frozen=True)
class Judge:
    stage: Stage
    prompts: Prompts

    @property
    def by_criterion(self) -> CriterionJudge:
        return CriterionJudge(self.stage, self.prompts.for_grade)

    async def judge(self, probe: Probe, answer: str, model: Ask) -> tuple[float, dict[str, Any]]:
        """The score and how it came about. Raises `Rejected` if the judge gives nothing usable."""
        if probe.ability == "event_ordering":
            return await self._order(probe, answer, model)
        grades = [
            await self.by_criterion.grade(
                _step(f"grade{index}", answer), (probe.question, answer, nugget), model
            )
            for index, nugget in enumerate(probe.nuggets)
        ]
        return fmean(grades), {"grades": grades}

    async def _order(self, probe: Probe, answer: str, model: Ask) -> tuple[float, dict[str, Any]]:
        prompt = self.prompts.for_events(probe.question, answer)
        request = self._request("events", answer, prompt, _EVENTS, {"events": probe.nuggets})
        events = await model.ask(request, lambda reply: parse_as(_Events, reply).events)
        allowed = range(-1, len(probe.nuggets))

        def matches(reply: str) -> list[int]:
            indexes = parse_as(_Matches, reply).indexes
            if len(indexes) != len(events) or any(index not in allowed for index in indexes):
                raise Rejected(
                    "invalid-response", f"Not one index, from -1 to {allowed[-1]}, for each event."
                )
            return indexes

        indexes = []
        if events:
            each = {"type": "integer", "enum": list(allowed)}
            count = {"minItems": len(events), "maxItems": len(events)}
            schema = strict_object(indexes={"type": "array", "items": each, **count})
            prompt = self.prompts.for_match(probe.nuggets, events)
            request = self._request("match", answer, prompt, schema, {"indexes": [-1] * len(events)})
            indexes = await model.ask(request, matches)
        return ordering_score(indexes, len(probe.nuggets)), {"events": events, "indexes": indexes}

    def _request(
        self, step: str, answer: str, prompt: str, schema: dict[str, Any], stand_in: object
    ) -> Request:
        return Request(
            self.stage, prompt, schema=schema, step=_step(step, answer), stand_in=json.dumps(stand_in)
        )


def _step(name: str, answer: str) -> str:
    """With the answer's hash in it, memories that give the same answer share its grades."""
    return f"{name}-{digest(answer)[:12]}"
