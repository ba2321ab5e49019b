"""What a task and the runner know of each other.

A task lists its samples and solves one, given something to ask. It knows nothing of money, HTTP,
resuming or MLflow.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from receipts_exp.errors import InputError

T = TypeVar("T")
Over = Literal["all", "completed"]
Status = Literal["completed", "failed", "pending", "skipped", "unjudged"]
"""Only `completed` and `failed` samples enter a mean. The others are counted apart."""
Bounds = tuple[float, float]
RANGES: dict[str, Bounds] = {
    "rate": (0.0, 1.0),
    "share": (0.0, 1.0),
    "count": (0.0, math.inf),
    "signed": (-1.0, 1.0),
    "amount": (0.0, math.inf),
}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """The JSON schema of its arguments."""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str
    """JSON as the model wrote it, so it may be invalid."""
    reasoning: dict[str, Any] | None = field(default=None, compare=False)
    """On a reply's first call: what led to it, in the endpoint's own form, which must be sent back."""

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class ToolResult:
    """A call that the model made earlier in the same exchange, and what the tool gave back."""

    call: ToolCall
    text: str


class _Calls(BaseModel):
    tool_calls: list[ToolCall]


def write_calls(calls: Sequence[ToolCall]) -> str:
    """The text that stands for a reply which calls tools, in the journal and for `parse`."""
    return json.dumps({"tool_calls": [call.as_json() for call in calls]}, ensure_ascii=False)


def read_calls(answer: str) -> list[ToolCall]:
    """The calls in a reply; none if it is an answer in words."""
    try:
        return _Calls.model_validate_json(answer).tool_calls
    except ValidationError:
        return []


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    kind: Literal["rate", "share", "count", "signed", "amount"]
    """`rate` is 0 or 1, `share` is within [0, 1], and `signed` is within [-1, 1]. A `count` is not negative
    and moves in steps of about 1. An `amount` is not negative and may be on any scale, as dollars are."""
    compared: tuple[Over, ...] = ("all", "completed")
    """The samples over which groups are tested for a difference. Each test makes the others stricter."""
    main: bool = True
    """Shown in the first tables, not only among the further metrics."""
    percent: bool = False
    most: float | None = None
    """The highest value that it can have, if its kind does not say. With none, means are not tested."""
    better: Literal["higher", "lower"] | None = "higher"
    """Which way is good, for ranking groups. None if neither is."""
    unit: Literal["$", "s"] | None = None
    least: float | None = None
    """The lowest value that it can have, if its kind does not say."""
    by_judge: bool = False
    """It is not tested if the model under the key `judge` fails its controls."""

    @property
    def bounds(self) -> Bounds:
        low, high = RANGES[self.kind]
        return low if self.least is None else self.least, high if self.most is None else self.most

    @property
    def first_over(self) -> Over:
        """The samples that its headline figure is over."""
        return self.compared[0] if self.compared else "all"

    def of_failure(self, value: float | None) -> float | None:
        """A failed sample scores 0. Where that is not the worst, it takes the worst bound, or none."""
        low, high = self.bounds
        if self.better == "lower":
            return high if math.isfinite(high) else None
        if self.better and low and "all" in (self.first_over, *self.compared):
            return low
        return value if value is None or low <= value <= high else None


@dataclass(frozen=True)
class TaskInfo:
    """What reports need to know of a task. The run folder keeps a copy."""

    name: str
    noun: str
    metrics: tuple[Metric, ...]
    caveats: tuple[str, ...] = ()
    paired: bool = False
    """Samples of the same id, in groups on the same data, are the same question."""
    cluster_noun: str | None = None
    """What `Result.cluster` names, if samples are not independent."""
    breakdown: str | None = None
    """A key of `Result.facets` to split the first metric by, in the report and in `_rollup/`."""
    baselines: tuple[str, ...] = ()
    """The heads of groups that others are best compared with, best first."""
    question: str | None = None
    """The metric that a run asks about unless `study.metric` names another. None means the first."""
    view: str | None = None
    """The dotted path of the task's `View` class, which shows its samples."""
    subject: str | None = None
    """The head of the group that the answer sets against each of the others."""


@dataclass(frozen=True)
class Result:
    status: Status
    metrics: dict[str, float | None] = field(default_factory=dict)
    reason: str | None = None
    """In a word, why the sample is not completed."""
    message: str | None = None
    cluster: str | None = None
    facets: dict[str, str] = field(default_factory=dict)
    detail: dict[str, Any] = field(default_factory=dict)
    """JSON for the task's own view."""


@dataclass(frozen=True)
class Stage:
    """One kind of call. Groups whose stages are equal share the replies."""

    name: str
    role: str
    """The config key of the model that answers: `model`, `judge`."""
    parts: Mapping[str, object]
    """Whatever can change a reply, but for the model's settings, which the runner adds."""
    may_be_unused: bool = False
    """Otherwise a sample that `plan` cannot follow into this stage has no known worst case."""
    offers_tools: bool = False


@dataclass(frozen=True)
class Request:
    """A prompt is `prefix + tail`. Put what samples share in the prefix, so a provider can cache it."""

    stage: Stage
    tail: str
    prefix: str = ""
    system: str = ""
    schema: Mapping[str, Any] | None = None
    step: str = "reply"
    """Tells one sample's requests in one stage apart."""
    stand_in: str | None = None
    """A reply for `plan` to go on with, where later requests depend on this one. It is never scored."""
    owner: str | None = None
    """Samples that name the same owner, stage and step share one call, as a conversation's probes do."""
    tools: Sequence[Tool] = ()
    """If the model calls any, the answer is the text that `read_calls` reads."""
    history: Sequence[Sequence[ToolResult]] = ()
    """The rounds of tool calls so far, which follow the prompt."""
    shares_prefix: bool = True
    """False if no other request will have this prefix. No cache write is then paid for."""
    earlier_parse: Callable[[str], Any] | None = None
    """Reads a reply that was accepted when it was paid for, but that today's `parse` rejects."""
    tests_window: bool = False
    """If the endpoint refuses it as too long, that fails the sample, and does not stop the run."""


CONTROLS = "controls"
"""The owner of a judge's control calls, and the key of their tallies in details and facts."""
TOO_LONG = "too-long"
"""The reason of a sample whose prompt does not fit the model's window."""


class Rejected(Exception):
    """A reply that cannot be used. `parse` raises it to retry; `ask` raises it when no attempt is left."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class Ask(Protocol):
    async def ask(self, request: Request, parse: Callable[[str], T]) -> T:
        """The parsed reply: from the journal if it is there, else paid for once, under the cap.

        `parse` must be pure, because it runs twice on a new reply: once to journal the call's outcome,
        and once to give its value. It also runs again whenever the run is resumed or planned.
        """


@dataclass(frozen=True)
class Rung:
    """A group's place on a ladder. Groups that differ only in the part `length` make one."""

    length: int
    """In tokens."""
    threshold: float
    """The mean of the task's first metric that counts as holding."""
    end: str | None = None
    """Why there can be no rung of twice the length, if there cannot."""


class OutOfReach(InputError):
    """`open` raises it for a rung that is too long. A sweep goes on without that rung."""


@dataclass(frozen=True)
class GroupSpec:
    """The samples made with one set of settings."""

    keys: dict[str, str]
    """Named in the JSON report, such as `condition`. The first is the head of the label."""
    parts: Mapping[str, object]
    """Whatever can change a result and is not in a stage."""
    samples: Sequence[str]
    stages: Sequence[Stage] = ()
    data: str = ""
    """Identifies the data. A report compares only groups that agree on it."""
    marks: tuple[str, ...] = ()
    """A few words that follow the label in every table."""
    notes: tuple[str, ...] = ()
    """Said before the run, and in its reports."""
    credit: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON for the task's own view."""
    ceiling: bool = False
    """The group is given the answers, to show the best that is possible. It is never ranked."""
    costly: bool = False
    """The group may well pass the cap alone, so a run says first what it is expected to cost."""
    clusters: int | None = None
    """How many clusters the samples fall in, if they are not independent."""
    items: int | None = None
    """After this many samples, they ask the same again. `View.item` says which one a sample asked."""
    code: str | None = None
    """Identifies all the code that scores a sample. What this very code has scored is not scored again."""
    rung: Rung | None = None
    is_exhaustive: bool = False
    """A stored sample that `samples` lacks has been withdrawn, and leaves every figure."""
    random_order: Sequence[str] | None = None
    """The samples in a random order, if `samples` has them in batches instead, for the provider's cache."""


class Task(Protocol):
    @property
    def info(self) -> TaskInfo: ...

    @property
    def spec(self) -> GroupSpec: ...

    def samples(self) -> Iterator[tuple[str, Any]]:
        """Each id of `spec.samples` with what `solve` needs. It runs off the event loop and may be slow."""

    async def solve(self, sample: Any, model: Ask) -> Result:
        """Score one sample. Let any error but `Rejected` pass: the sample is then pending."""


@dataclass(frozen=True)
class Setup:
    """What a task may know of its surroundings."""

    data_dir: Path
    context: int
    budget: int
    memo: dict[object, Any] = field(default_factory=dict)
    may_stop_early: bool = False
    """Samples must then begin in a random order."""

    def once(self, key: object, make: Callable[[], T]) -> T:
        """Make a thing once for all the groups of a command."""
        if key not in self.memo:
            self.memo[key] = make()
        made: T = self.memo[key]
        return made

    @property
    def room(self) -> int:
        """The tokens that a prompt may take in the model's window, beside the reply."""
        if self.budget >= self.context:
            raise InputError(
                f"model.budget={self.budget} leaves no room for a prompt in model.context={self.context}. "
                "Lower the budget or raise the context."
            )
        return self.context - self.budget


class TaskSettings(Protocol):
    """The `_target_` of a file in `conf/task/`. It is given every config key that is not the runner's."""

    def traits(self) -> dict[str, object]:
        """The settings that can change a result, by short names, for labels. It must not need the data."""

    def open(self, setup: Setup) -> Task:
        """Load the data and check all that can be checked before a call."""
