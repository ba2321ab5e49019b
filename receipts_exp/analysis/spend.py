"""What calls came to: outcomes, tokens and dollars."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from receipts_exp.analysis.formats import counted, dollars
from receipts_exp.stats.intervals import Estimate, estimate
from receipts_exp.store.records import CHECK, Call
from receipts_exp.store.run import Run


@dataclass(frozen=True)
class CallFigures:
    calls: int
    """The number of calls, not counting those that were turned away."""
    outcomes: dict[str, int]
    turned_away: dict[str, int]
    """Rate limits and the like, which used no attempt and cost nothing."""
    usd: float
    best_estimate_usd: float
    usd_by_stage: dict[str, float]
    estimated_calls: int
    """Calls with no final usage, counted at their worst case."""
    tokens: dict[str, int]
    """The totals that the endpoint reported, by kind."""
    first_attempt_success: Estimate
    first_token_seconds: Estimate
    budget_share: Estimate

    @property
    def failed(self) -> dict[str, int]:
        return {
            outcome: count for outcome, count in self.outcomes.items() if outcome not in ("ok", "in-flight")
        }


def spend_notes(run: Run) -> Iterator[str]:
    """Sentences to follow a run's spend."""
    calls = run.journal.calls.values()
    if reconciled := [call.usd for call in calls if call.is_reconciled]:
        yield f"Of that, {dollars(math.fsum(reconciled))} is the provider's own total."
    if checks := [call.usd for call in calls if call.reserve.group == CHECK]:
        tiny = counted(len(checks), "tiny call")
        yield f"It includes {dollars(math.fsum(checks))} for {tiny} to test an endpoint, in no group."
    if in_flight := sum(call.is_in_flight for call in calls):
        held = dollars(run.in_flight_usd)
        yield f"Apart from that, {held} is reserved for {counted(in_flight, 'call')} in flight."


def was_turned_away(call: Call) -> bool:
    return call.settle is not None and not call.settle.uses_attempt and call.settle.cost_kind == "free"


def completion_tokens(call: Call) -> int | None:
    """As reported; a reply that was truncated and gave no usage is taken to have filled its budget."""
    if call.settle is None:
        return None
    if call.settle.cost_kind == "usage":
        return call.settle.completion_tokens
    return call.reserve.budget if call.settle.outcome == "truncated" else None


def best_estimates(calls: Sequence[Call]) -> dict[str, float]:
    """Each call's likely cost, by its id.

    A call with no final usage is priced at the prompt size that calls with its prefix reported, plus the
    whole budget only if it was truncated.
    """
    reported = defaultdict(list)
    for call in calls:
        if call.settle and call.settle.prompt_tokens:
            reported[call.reserve.prefix].append(call.settle.prompt_tokens)
    typical = {prefix: fmean(sizes) for prefix, sizes in reported.items()}

    def likely(call: Call) -> float:
        reserve, settle = call.reserve, call.settle
        prompt = (settle and settle.prompt_tokens) or typical.get(reserve.prefix) or reserve.prompt_estimate
        if not call.is_estimate or not prompt:
            return call.usd
        return min(
            call.usd, prompt * reserve.input_rate + (completion_tokens(call) or 0) * reserve.output_rate
        )

    return {call.reserve.call: likely(call) for call in calls}


def call_figures(
    run: Run, calls: Sequence[Call], best: dict[str, float], *, with_means: bool = True
) -> CallFigures:
    made = [call for call in calls if not was_turned_away(call)]
    settled = [call.settle for call in made if call.settle]
    by_stage: dict[str, float] = defaultdict(float)
    for call in calls:
        by_stage[call.reserve.stage] += call.usd
    firsts = [c.settle for c in made if c.settle and c.settle.uses_attempt and c.reserve.attempt == 1]
    used = [(tokens, call.reserve.budget) for call in made if (tokens := completion_tokens(call)) is not None]
    waits = [s.first_token_seconds for s in settled if s.first_token_seconds is not None]
    if not with_means:
        firsts, used, waits = [], [], []
    return CallFigures(
        calls=len(made),
        outcomes=dict(sorted(Counter(map(run.outcome, made)).items())),
        turned_away=dict(Counter(map(run.outcome, filter(was_turned_away, calls)))),
        usd=math.fsum(call.usd for call in calls),
        best_estimate_usd=math.fsum(best[call.reserve.call] for call in calls),
        usd_by_stage=dict(by_stage),
        estimated_calls=sum(call.is_estimate for call in made),
        tokens={
            kind: sum(getattr(settle, f"{kind}_tokens") or 0 for settle in settled)
            for kind in ("prompt", "cached", "completion", "reasoning")
        },
        first_attempt_success=estimate([float(settle.outcome == "ok") for settle in firsts], "rate"),
        first_token_seconds=estimate(waits, "count"),
        budget_share=estimate([min(1, tokens / budget) for tokens, budget in used], "share"),
    )
