"""A group ready to run: its task, its models, how it spends and waits, and the keys of its calls."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.llm.settings import ModelSettings, Timeouts
from receipts_exp.settings import Settings
from receipts_exp.task import CONTROLS, Request, Task
from receipts_exp.tokens import Tokens, count_tokens

TEMPLATE_TOKENS = 256
"""Allowed for what a server's chat template adds to a prompt."""
TOOL_TOKENS = 1024
"""Allowed for the instructions that a provider adds when tools are offered."""


class Retry(Settings):
    times: NonNegativeInt
    waits: tuple[NonNegativeFloat, ...]
    rate_limit_wait: NonNegativeFloat

    def wait(self, failures: int) -> float:
        """Seconds to wait after this many failures in a row. The last wait repeats."""
        return self.waits[min(failures, len(self.waits)) - 1] if self.waits and failures else 0.0


class Guess(Settings):
    """What `plan` assumes where the run folder has no history."""

    attempts: NonNegativeFloat
    budget_share: NonNegativeFloat
    prompt_tokens: PositiveInt | None = None
    """The size of prompt that the two above are for. A smaller one is taken to need less of both."""
    spread: PositiveFloat = 0.25
    """The standard deviation of a metric that runs from 0 to 1."""


class MonthlyCap(Settings):
    monthly_cap: Annotated[
        NonNegativeFloat | None, BeforeValidator(lambda given: None if given == "" else given)
    ] = Field(default_factory=lambda: os.environ.get("RECEIPTS_MONTHLY_CAP"), validate_default=True)
    runs_dir: Path = Path("runs")


class Policy(MonthlyCap):
    cap: NonNegativeFloat
    concurrency: PositiveInt
    retry: Retry
    redo_failed: bool
    timeout: Timeouts
    guess: Guess
    keep_going: bool = False


@dataclass(frozen=True, eq=False)
class Job:
    task: Task
    models: Mapping[str, ModelSettings]
    """The models, by the config key that holds each."""
    policy: Policy

    @property
    def models_used(self) -> dict[str, ModelSettings]:
        """By role, the models that it calls."""
        return {stage.role: self.models[stage.role] for stage in self.task.spec.stages}

    @cached_property
    def stages(self) -> dict[str, dict[str, object]]:
        """For each stage's name, everything that can change its replies."""
        return {s.name: {**s.parts, **self.models[s.role].identity()} for s in self.task.spec.stages}

    @cached_property
    def stage_ids(self) -> dict[str, str]:
        return {name: fingerprint({**parts, "stage": name}) for name, parts in self.stages.items()}

    @cached_property
    def parts(self) -> dict[str, object]:
        """All that can change a result."""
        staged = {
            f"{name}.{key}": value for name, parts in self.stages.items() for key, value in parts.items()
        }
        parts = {"task": self.task.info.name, **self.task.spec.parts, **staged}
        return {key: value for key, value in parts.items() if value is not None}

    @cached_property
    def id(self) -> str:
        return fingerprint(self.parts)


class Step:
    """One request of one sample. Its attempts share a key."""

    def __init__(self, job: Job, sample: str, request: Request) -> None:
        self.job, self.sample, self.request = job, request.owner or sample, request
        self.model = job.models[request.stage.role]
        self.key = quote(f"{job.stage_ids[request.stage.name]}/{self.sample}/{request.step}")
        self._schema = json.dumps(request.schema, sort_keys=True) if request.schema else ""
        self._tools = json.dumps([asdict(tool) for tool in request.tools]) if request.tools else ""
        rounds = [
            [{"call": x.call.as_json(), "text": x.text} for x in results] for results in request.history
        ]
        self.tail = request.tail + (json.dumps(rounds, ensure_ascii=False) if rounds else "")
        """All that follows the prefix."""
        self.prefix = fingerprint(
            {"system": request.system, "prefix": digest(request.prefix), "schema": self._schema}
            | {"tools": self._tools or None}
            | self.model.identity()
        )
        """A hash of everything but the tail. Steps that share it can share a provider's cache."""
        self.hash = fingerprint({"prefix": self.prefix, "tail": self.tail})

    @property
    def is_control(self) -> bool:
        """It measures a judge, for all samples."""
        return self.request.owner == CONTROLS

    @cached_property
    def tokens(self) -> Tokens:
        tokens = count_tokens(self.request.prefix, self.request.system, self.tail)
        # Some endpoints bill the schema, and tools in the extra body, as part of the prompt.
        unseen = len(self._schema) + len(json.dumps(self.model.extra_body)) + TEMPLATE_TOKENS
        unseen += len(self._tools) + TOOL_TOKENS if self._tools else 0
        # An endpoint may drop the reasoning that is sent back, and count none of it.
        returned = (
            json.dumps(x.call.reasoning, ensure_ascii=False)
            for own in self.request.history
            for x in own
            if x.call.reasoning
        )
        return tokens._replace(
            most=tokens.most + unseen, least=tokens.least - count_tokens("", *returned).least
        )
