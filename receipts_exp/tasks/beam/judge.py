"""Grade an answer against its probe's rubric."""

import json
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import BaseModel, FiniteFloat

from receipts_exp.fingerprint import digest
from receipts_exp.schemas import parse_as, strict_object
from receipts_exp.task import Ask, Rejected, Request, Stage
from receipts_exp.tasks.beam.chat import Probe
from receipts_exp.tasks.beam.metrics import ordering_score, snap
from receipts_exp.tasks.beam.prompts import Prompts

_GRADE = strict_object(grade={"type": "number", "enum": [0, 0.5, 1]})
_EVENTS = strict_object(events={"type": "array", "items": {"type": "string"}})


class _Grade(BaseModel):
    grade: FiniteFloat


class _Events(BaseModel):
    events: list[str]


class _Matches(BaseModel):
    indexes: list[int]


@dataclass(frozen=True)
class Judge:
    stage: Stage
    prompts: Prompts

    async def judge(self, probe: Probe, answer: str, model: Ask) -> tuple[float, dict[str, Any]]:
        """The score and how it came about. Raises `Rejected` if the judge gives nothing usable."""
        if probe.ability == "event_ordering":
            return await self._order(probe, answer, model)
        grades = []
        for index, nugget in enumerate(probe.nuggets):
            prompt = self.prompts.for_grade(probe.question, answer, nugget)
            request = self._request(f"grade{index}", answer, prompt, _GRADE, {"grade": 0})
            grades.append(await model.ask(request, lambda reply: snap(parse_as(_Grade, reply).grade)))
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
        # With the answer's hash in the step, memories that give the same answer share its grades.
        step = f"{step}-{digest(answer)[:12]}"
        return Request(self.stage, prompt, schema=schema, step=step, stand_in=json.dumps(stand_in))
