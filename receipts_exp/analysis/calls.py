"""What calls came to: outcomes, tokens and dollars."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from receipts_exp.price import Usage
from receipts_exp.stats.intervals import Estimate, estimate
from receipts_exp.store.records import Call
from receipts_exp.store.run import Run

SMALLEST_PREFIX = 4096
"""Some models cache nothing shorter."""
_FEWEST_CALLS = 2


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


def completion_tokens(call: Call) -> int | None:
    """As reported; a reply that was truncated and gave no usage is taken to have filled its budget."""
    if call.settle is None:
        return None
    if call.settle.cost_kind == "usage":
        return call.settle.completion_tokens
    return call.reserve.budget if call.settle.outcome == "truncated" else None


def likely_usages(calls: Sequence[Call]) -> dict[str, Usage]:
    """By call. One with no final usage is given the prompt size that calls with its prefix reported, plus
    the whole budget only if it was truncated.
    """
    reported = defaultdict(list)
    for call in calls:
        if call.settle and call.settle.prompt_tokens:
            reported[call.reserve.prefix].append(call.settle.prompt_tokens)
    typical = {prefix: round(fmean(sizes)) for prefix, sizes in reported.items()}

    def likely(call: Call) -> Usage:
        reserve, settle = call.reserve, call.settle
        prompt = (settle and settle.prompt_tokens) or typical.get(reserve.prefix) or reserve.prompt_estimate
        return Usage(prompt, completion_tokens(call) or 0)

    return {call.reserve.call: call.usage or likely(call) for call in calls}


def best_estimates(calls: Sequence[Call]) -> dict[str, float]:
    """Each call's likely cost, by its id."""
    usages = likely_usages(calls) if any(call.is_estimate for call in calls) else {}

    def likely(call: Call) -> float:
        usage = usages[call.reserve.call] if call.is_estimate else None
        return min(call.usd, call.price.of(usage)) if usage and usage.prompt else call.usd

    return {call.reserve.call: likely(call) for call in calls}


def worst_call_usd(call: Call) -> float:
    """What the call could have cost: its reservation, less the prompt that proved not to be there."""
    reserve, prompt = call.reserve, (call.settle and call.settle.prompt_tokens) or 0
    unused = call.price.of(Usage(max(reserve.prompt_bound - prompt, 0), 0)) if prompt else 0
    return max(reserve.usd - unused, call.price.of(Usage(prompt, reserve.budget)), call.usd)


def call_figures(
    run: Run, calls: Sequence[Call], best: dict[str, float], *, with_means: bool = True
) -> CallFigures:
    made = [call for call in calls if not call.was_turned_away]
    settled = [call.settle for call in made if call.settle]
    by_stage: dict[str, float] = defaultdict(float)
    for call in calls:
        by_stage[call.reserve.stage] += call.usd
    firsts = list({call.reserve.step: call.attempt for call in reversed(made) if call.attempt}.values())
    used = [(tokens, call.reserve.budget) for call in made if (tokens := completion_tokens(call)) is not None]
    waits = [s.first_token_seconds for s in settled if s.first_token_seconds is not None]
    if not with_means:
        firsts, used, waits = [], [], []
    return CallFigures(
        calls=len(made),
        outcomes=dict(sorted(Counter(call.outcome for call in made).items())),
        turned_away=dict(Counter(call.outcome for call in calls if call.was_turned_away)),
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


def cached_share(tokens: dict[str, int]) -> float | None:
    """The share of the reported prompt tokens that came from the cache."""
    return min(tokens["cached"] / tokens["prompt"], 1) if tokens["prompt"] else None


def missed_cache(calls: Iterable[Call]) -> tuple[int, int, int] | None:
    """If paid calls that repeated a long prefix got under half of it from the cache: how many they were, the
    tokens that they repeated, and those that were cached.
    """
    repeats: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for call in calls:
        reserve, settle = call.reserve, call.settle
        if settle and settle.prompt_tokens and reserve.input_rate and reserve.shared_estimate:
            shared = round(settle.prompt_tokens * reserve.shared_estimate / reserve.prompt_estimate)
            repeats[reserve.prefix].append((shared, min(settle.cached_tokens or 0, shared)))
    # The first call with a prefix fills the cache, so only the later ones can be served from it.
    later = [counts for each in repeats.values() for counts in each[1:] if counts[0] >= SMALLEST_PREFIX]
    possible, served = sum(shared for shared, _ in later), sum(cached for _, cached in later)
    if len(later) < _FEWEST_CALLS or served >= possible / 2:
        return None
    return len(later), possible, served
