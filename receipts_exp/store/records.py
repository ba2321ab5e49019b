"""What a run folder holds. A field added later must have a default, and a new record needs a new format."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from receipts_exp.page import LEFT_OUT
from receipts_exp.price import Price, Usage
from receipts_exp.task import CONTROLS, GroupSpec, Result, Rung, TaskInfo

CHECK = "check"
"""The group, stage and sample of a tiny call that only tests whether an endpoint is well."""
IMPORTED = "imported"
"""Stands for the process of a call from a trace, and for the request of a reply that cannot be reused."""
NO_TEXT = "no_text"
"""A part of every group that has been stripped of its text."""
FileName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
"""An id that names a file, and so must lead nowhere else."""
Cost = Annotated[float, Field(ge=0)]
"""A negative one would make room under the cap."""
OTHER_MODEL = "other-model"
"""The outcome of a reply from another model than the one that gave its stage's first. It is never used."""

Reason = Literal[
    "outage",  # the calls use no attempt
    "blocked",  # the endpoint declined their prompts while it served others, so their samples fail
    "repriced",  # the model's price was raised, or given in place of a guess
    "reconciled",  # they share the provider's own total
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reserve:
    """Written before a request is sent."""

    record: Literal["reserve"] = "reserve"
    call: str
    group: str
    sample: str
    stage: str
    """The stage's name."""
    step: str
    """Stage fingerprint, sample and step."""
    attempt: int
    round: int = 0
    """How many times `redo_failed` had given this step new attempts."""
    request: str
    """A hash of the request. The prompt itself is never stored."""
    prefix: str
    """A hash of the part that the request shares with others."""
    model: str
    host: str | None = None
    """Where the request went. Release 1.0 and imports do not record it."""
    prompt_estimate: int
    prompt_most: int
    """The bound on the prompt's tokens from its bytes alone."""
    prompt_bound: int
    """The bound that was reserved."""
    shared_estimate: int = 0
    """The tokens of the prefix, which a provider's cache could serve."""
    budget: int
    budget_field: str = ""
    input_rate: float
    output_rate: float
    """Dollars per token."""
    rates_are_guessed: bool | None = None
    imported: bool | None = None
    usd: Cost
    process: str
    at: float

    @property
    def is_imported(self) -> bool:
        """It was paid for elsewhere. One that came from a trace has no bound on its prompt."""
        return bool(self.imported) or not self.prompt_most

    @property
    def key(self) -> str:
        return f"{self.step}/{self.attempt}"

    @property
    def stage_id(self) -> str:
        return self.step.partition("/")[0]


@dataclass(frozen=True, slots=True, kw_only=True)
class Settle:
    """Written after a reply, on one line with its text and reasoning."""

    record: Literal["settle"] = "settle"
    call: str
    outcome: str
    """`ok`, or why not."""
    error: str | None = None
    uses_attempt: bool = True
    usd: Cost
    cost_kind: Literal["usage", "estimate", "free"]
    markup: float = 1.0
    """The endpoint's own bill divided by the most that the configured prices allow, and at least 1."""
    overrun_tokens: int | None = None
    """The reply's tokens, reported or counted, if they passed the budget."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    written_tokens: int | None = None
    """Prompt tokens that were written to the provider's cache."""
    prompt_cut: bool = False
    finish_reason: str | None = None
    model: str | None = None
    """As the endpoint names it."""
    tier: str | None = None
    """The service tier that the reply names."""
    region: str | None = None
    reported_usd: float | None = None
    """The endpoint's own figure, kept where the rates were guessed."""
    seconds: float
    first_token_seconds: float | None = None
    at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """New values for one call. None leaves a value as it is."""

    usd: Cost | None = None
    rates: tuple[float, float] | None = None
    """The reservation's `input_rate` and `output_rate`."""
    error: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Correction:
    """What became known of some calls after they were written down. It needs format 2."""

    record: Literal["correction"] = "correction"
    reason: Reason
    changes: dict[str, Change]
    """By call."""
    note: str | None = None
    at: float


Record = Reserve | Settle | Correction


@dataclass(slots=True)
class Call:
    """A reservation and, once there is one, its settlement, with every correction applied.

    The reply stays on disk, at `offset`.
    """

    reserve: Reserve
    settle: Settle | None = None
    offset: int = 0
    is_excused: bool = False
    """It failed in an outage, so it keeps its attempt's number but uses no attempt."""
    usd_before_reconciling: float | None = None
    is_in_flight: bool = False
    """Set by `read_run`: a live process is waiting for the reply."""
    is_cut: bool = False
    """Set by `read_run`: the endpoint cut its prompt short."""

    @property
    def usd(self) -> float:
        """What it counts as spent. A call in flight has spent nothing yet."""
        return 0.0 if self.is_in_flight else (self.settle or self.reserve).usd

    @property
    def outcome(self) -> str:
        return self.settle.outcome if self.settle else "in-flight" if self.is_in_flight else "killed"

    @property
    def attempt(self) -> Settle | None:
        """Its settlement, if it used one of its request's attempts. A rate limit or an outage uses none."""
        return self.settle if self.settle and self.settle.uses_attempt else None

    @property
    def is_numbered(self) -> bool:
        """The request's next call has the next number."""
        return self.attempt is not None or self.is_excused

    @property
    def was_turned_away(self) -> bool:
        """It used no attempt and cost nothing."""
        return self.settle is not None and not self.attempt and self.settle.cost_kind == "free"

    @property
    def is_control(self) -> bool:
        """It measures a judge for all groups, so it counts in the run's spend and in no group's."""
        return (self.reserve.stage, self.reserve.sample) == ("judge", CONTROLS)

    @property
    def broke_in_transport(self) -> bool:
        return self.outcome in ("network", "http")

    @property
    def usage(self) -> Usage | None:
        """As the endpoint reported it in the end."""
        if (got := self.settle) is None or got.cost_kind != "usage":
            return None
        cached, written = got.cached_tokens or 0, got.written_tokens or 0
        return Usage(
            got.prompt_tokens or 0,
            got.completion_tokens or 0,
            None,
            cached,
            written,
            got.reported_usd,
            got.tier,
            got.region,
        )

    @property
    def finish_reason(self) -> str | None:
        """A trace may not record it for a truncated call."""
        return (self.settle and self.settle.finish_reason) or (
            "length" if self.outcome == "truncated" else None
        )

    @property
    def error(self) -> str | None:
        """None also where an export left it out."""
        return self.settle.error if self.settle and self.settle.error != LEFT_OUT else None

    @property
    def price(self) -> Price:
        """Its rates as they were reserved, with no discount or surcharge."""
        return Price.plain(self.reserve.input_rate, self.reserve.output_rate)

    @property
    def ended_at(self) -> float:
        return (self.settle or self.reserve).at

    @property
    def was_served(self) -> bool:
        """The model began to answer."""
        has_text = self.settle is not None and self.settle.first_token_seconds is not None
        return has_text or self.outcome in ("ok", "truncated")

    @property
    def served_model(self) -> str | None:
        """The endpoint's own name for the model, if this reply counts as one of that model's."""
        return self.attempt.model if self.attempt and self.was_served else None

    @property
    def is_reconciled(self) -> bool:
        return self.usd_before_reconciling is not None

    @property
    def lacks_usage(self) -> bool:
        """It may have been billed, but was killed or ended without final usage."""
        return self.settle.cost_kind == "estimate" if self.settle else not self.is_in_flight

    @property
    def is_estimate(self) -> bool:
        """It counts as its worst case."""
        return self.lacks_usage and not self.is_reconciled

    def correct(self, reason: Reason, change: Change) -> None:
        if reason == "reconciled" and not self.is_reconciled:
            self.usd_before_reconciling = self.usd
        if change.rates is not None:
            self.reserve = replace(
                self.reserve, input_rate=change.rates[0], output_rate=change.rates[1], rates_are_guessed=None
            )
        if self.settle is None:
            self.reserve = self.reserve if change.usd is None else replace(self.reserve, usd=change.usd)
            return
        if change.usd is not None:
            self.settle = replace(self.settle, usd=change.usd)
        if reason == "outage":
            self.settle, self.is_excused = replace(self.settle, uses_attempt=False), True
        elif reason == "blocked":
            self.settle = replace(self.settle, outcome="refusal", error=change.error, uses_attempt=True)


@dataclass(frozen=True, slots=True)
class Row:
    """A line of `runs.jsonl`."""

    group: str
    sample: str
    result: Result
    steps: tuple[str, ...] = ()
    """The journal's steps that the result rests on."""


OUTDATED = Result("pending", reason="outdated")
"""Takes the place of a result that today's code, prompt or memory would not give, until it is made anew."""


@dataclass(frozen=True)
class Study:
    """The question that a run asks. `run.json` holds it."""

    metric: str | None = None
    """None means each task's own."""
    sequential: bool = False
    """The run has stopped early, or could have, so its tests must allow for that from then on."""
    earlier_metrics: tuple[str, ...] = ()
    """Questions that it asked before, when it already had results."""
    margin: float | None = None
    """A smaller difference in the metric does not matter."""


@dataclass(frozen=True, kw_only=True)
class Group:
    id: FileName
    label: str
    position: int = 0
    task: TaskInfo
    keys: dict[str, str]
    traits: dict[str, Any]
    """The settings that can change a result, by short names."""
    parts: dict[str, Any]
    """What the id is a fingerprint of."""
    planned: tuple[str, ...]
    """The samples that the latest command asked for."""
    data: str
    retry_times: int | None = None
    imported: bool = False
    marks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    credit: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    ceiling: bool = False
    changed: tuple[str, ...] = ()
    """The traits that differed from the defaults."""
    topped_up: bool = False
    """More samples were asked for after its results could be seen. The run's tests then allow for that."""
    redo_after: int | None = None
    """While a redo is unfinished, how many calls the journal held when it began."""
    dropped: bool = False
    """Format 2: the group is hidden until it is run again."""
    items: int | None = None
    scored_by: str | None = None
    """The `GroupSpec.code` that all its rows were last scored by."""
    roles: dict[str, str] = field(default_factory=dict)
    """By stage, the config key of the model that answers it."""
    rung: Rung | None = None
    is_exhaustive: bool = False
    is_batched: bool = False
    """Its samples begin in batches, so until it ends only the first of `planned` are a random draw."""
    dropped_rivals: int = 0
    """In an export: the groups on its data that were dropped after they had results, and stayed behind."""
    places: dict[str, str] | None = None
    """By config key, a hash of where the user's data lay."""
    counts: dict[str, int | None] = field(default_factory=dict)
    """If it has more samples than it was last asked for, the settings that asked for those."""

    @classmethod
    def of(cls, spec: GroupSpec, **own: Any) -> Self:
        """The record of a task's group. `own` holds the fields that the task does not know."""
        shared = (
            "keys",
            "data",
            "marks",
            "notes",
            "credit",
            "facts",
            "ceiling",
            "items",
            "rung",
            "is_exhaustive",
        )
        own["roles"] = {stage.name: stage.role for stage in spec.stages}
        own["is_batched"] = spec.random_order is not None
        return cls(
            planned=tuple(spec.random_order or spec.samples),
            **{name: getattr(spec, name) for name in shared},
            **own,
        )

    @property
    def is_from_traces(self) -> bool:
        """It has only the settings that were given with its traces."""
        return self.imported and "traces" in self.parts

    @property
    def has_recipe(self) -> bool:
        """Its settings and replies are whole, so it can go on."""
        return not self.is_from_traces and NO_TEXT not in self.parts

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.traits, **({} if self.retry_times is None else {"retry.times": self.retry_times})}

    def role_of(self, call: Call) -> str:
        """Releases 1.0 and 1.1 stored no roles. A stage with a model of its own was named after its key."""
        stage = call.reserve.stage
        return self.roles.get(stage) or (stage if f"{stage}.budget" in self.traits else "model")

    @property
    def head(self) -> str:
        """The condition or memory."""
        return next(iter(self.keys.values()))


def is_sequential(study: Study, groups: Iterable[Group]) -> bool:
    """Whether a run's size may depend on its results, so that its tests must hold at any size."""
    return study.sequential or any(group.topped_up for group in groups)
