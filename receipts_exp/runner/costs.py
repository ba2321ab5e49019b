"""The most that a call can cost, what it did cost, and what it costs once its price is corrected."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from receipts_exp.llm.reply import Reply, is_call_markup, why_not_whole
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.price import Price, Usage
from receipts_exp.runner.job import Job, Step
from receipts_exp.store.records import OTHER_MODEL, Call, Change, Reserve, Settle
from receipts_exp.task import Rejected, read_calls
from receipts_exp.tokens import count_tokens

BUDGET_SLACK = 8
"""Tokens past the budget that are put down to an endpoint's counting of stop tokens."""
_MARGIN = 1.01  # providers of one model differ a little in their chat templates
_NO_ATTEMPT = ("rate-limited", "unreachable", "refused", "oversize", OTHER_MODEL)
_COUNTING_ERROR = 200  # tokens, by which our own count of a text may be off


@dataclass
class _Excess:
    """How far one model's prompts have gone past a token for each byte."""

    ratio: float = 1.0
    tokens: int = 0


class Bounds:
    """Assumes a token per byte until the endpoint reports a prefix's size, and then only for the tail."""

    def __init__(self) -> None:
        # Keyed by host too, so that a trial against a mock cannot lower what a real call reserves.
        self._counted: dict[tuple[str | None, str], int] = {}
        self._excess: dict[str, _Excess] = defaultdict(_Excess)
        # Keyed by price, so that correcting the price resets the markup.
        self._markup: dict[tuple[str, float, float], float] = {}
        # Keyed by budget field, so that changing the field resets the overrun.
        self._overrun: dict[tuple[str, str], int] = {}

    def learn(self, reserve: Reserve, settle: Settle) -> None:
        excess = self._excess[reserve.model]
        priced, asked = (
            (reserve.model, reserve.input_rate, reserve.output_rate),
            (reserve.model, reserve.budget_field),
        )
        self._markup[priced] = max(self._markup.get(priced, 1), settle.markup)
        self._overrun[asked] = max(self._overrun.get(asked, 0), settle.overrun_tokens or 0)
        if not settle.prompt_tokens or settle.prompt_cut or reserve.is_imported:
            return
        key = reserve.host, reserve.prefix
        self._counted[key] = max(self._counted.get(key, 0), settle.prompt_tokens)
        excess.ratio = max(excess.ratio, settle.prompt_tokens / reserve.prompt_most)
        excess.tokens = max(excess.tokens, settle.prompt_tokens - reserve.prompt_most)

    def prompt(self, step: Step) -> int:
        """The most tokens that the step's prompt can have."""
        excess, most = self._excess[step.model.name], step.tokens.most
        bound = max(most * excess.ratio, most + excess.tokens)
        if counted := max(self._counted.get((host, step.prefix), 0) for host in (step.model.host, None)):
            tail = count_tokens(step.tail).most * excess.ratio
            tight = counted * _MARGIN + tail
            bound = min(bound * _MARGIN if excess.tokens else bound, tight)
        return math.ceil(bound)

    def usd(self, step: Step, more_prompt: int = 0) -> float:
        """The step's worst case, at the highest price that could apply."""
        model = step.model
        completion = max(model.budget + BUDGET_SLACK, self._overrun.get((model.name, model.budget_field), 0))
        markup = self._markup.get((model.name, *model.price.rates(step.tokens.likely)), 1)
        return model.price.worst(self.prompt(step) + more_prompt, completion) * markup


def failure(step: Step, reply: Reply) -> Rejected | None:
    """Why a reply holds no answer to parse."""
    if reply.fault is not None:
        # A rate limit that cuts a reply short has cost money, so it must not be repeated without end.
        paid_limit = reply.fault.kind == "rate-limited" and not reply.fault.free
        return Rejected("http" if paid_limit else reply.fault.kind, reply.fault.message)
    cut = why_not_whole(reply.finish_reason, step.model.budget)
    if cut is None and step.request.tools and is_call_markup(reply.text):
        cure = "Turn on the server's parser of tool calls, or use agent=single."
        return Rejected("tool-markup", f"A call of a tool came as plain text. {cure}")
    return cut


def settlement(
    step: Step,
    reserve: Reserve,
    reply: Reply,
    rejected: Rejected | None,
    worst_usd: float,
    first_token_at: float | None,
) -> Settle:
    """A call with no final usage costs `worst_usd`, unless it was turned away unserved."""
    price, usage, now = step.model.price, reply.usage, time.time()
    outcome = rejected.reason if rejected else "ok"
    billed = max(price.of(usage), usage.usd or 0.0) if usage else 0.0
    dearest = price.worst(usage.prompt, usage.completion) if usage else 0.0
    free = reply.fault is not None and reply.fault.free
    final = usage is not None and reply.usage_is_final
    used = usage.completion if usage else 0
    if not final:  # then only the text itself can show that the budget was ignored
        written = [call.arguments for call in read_calls(reply.text)] or [reply.text]
        streamed = count_tokens(*written, reply.reasoning)
        if streamed.least > reserve.budget + _COUNTING_ERROR:
            used = max(used, streamed.cautious)
            worst_usd = max(worst_usd, price.worst(reserve.prompt_bound, used))
    return Settle(
        call=reserve.call,
        outcome=outcome,
        error=rejected.message if rejected else None,
        uses_attempt=outcome not in _NO_ATTEMPT,
        usd=billed if final or free else max(billed, worst_usd),
        cost_kind="usage" if final else "free" if free else "estimate",
        markup=billed / dearest if dearest and billed > dearest * 1.001 else 1.0,
        overrun_tokens=used if used > reserve.budget + BUDGET_SLACK else None,
        prompt_tokens=usage.prompt if usage else None,
        completion_tokens=usage.completion if usage else None,
        reasoning_tokens=usage.reasoning if usage else None,
        cached_tokens=usage.cached if usage else None,
        written_tokens=usage.written or None if usage else None,
        prompt_cut=usage is not None and usage.prompt < step.tokens.least - _COUNTING_ERROR,
        finish_reason=reply.finish_reason,
        model=reply.model,
        tier=usage.tier if usage else None,
        region=usage.region if usage else None,
        reported_usd=usage.usd if usage and price.is_guess else None,
        seconds=round(now - reserve.at, 3),
        first_token_seconds=round(first_token_at - reserve.at, 3) if first_token_at else None,
        at=now,
    )


def surprises(reserve: Reserve, settle: Settle, host: str) -> Iterator[tuple[str, str]]:
    """Warnings, each with its kind."""
    reported = settle.prompt_tokens or 0
    if settle.prompt_cut:
        yield (
            "cut",
            f"{host} seems to have cut the prompt: it reports {reported:,} tokens of about "
            f"{reserve.prompt_estimate:,} sent. Such samples enter no mean. Raise the server's window "
            "(Ollama: OLLAMA_CONTEXT_LENGTH) and use a new `name`, or set the model's `context` to it.",
        )
    if reported > reserve.prompt_bound:
        yield (
            "larger",
            f"{host} reports a prompt of {reported:,} tokens, more than the {reserve.prompt_bound:,} "
            "reserved. Calls are reserved by the larger figure from now on.",
        )
    if settle.markup > 1:
        yield (
            "markup",
            f"{host} bills {settle.markup:.2f} times the configured price. Its figure is counted, and "
            "reserved from now on. Correct the model's `price`.",
        )


def broken_promise(reserve: Reserve, settle: Settle, host: str) -> str | None:
    """Why the cap cannot be kept at this endpoint, if this call shows that."""
    if settle.outcome == "oversize" or settle.overrun_tokens:
        seen = settle.error if settle.outcome == "oversize" else f"It used about {settle.overrun_tokens:,}."
        return (
            f"{host} ignores the budget of {reserve.budget:,} tokens, so the cap cannot hold. {seen}\n"
            "Set the model's `budget_field` to the one it reads: max_tokens or max_completion_tokens."
        )
    if settle.usd > 0 and reserve.usd == 0:
        return (
            f"{host} billed ${settle.usd:.4f} for a model whose price is set to 0, so the cap cannot hold.\n"
            "Set the model's price.input and price.output."
        )
    return None


@dataclass(frozen=True)
class Repricing:
    """The stored calls to one model that were made at another price."""

    model: str
    calls: int
    counted_usd: float
    """What they count as now."""
    new_usd: float
    """What they cost at the new price."""
    higher_usd: float
    """Each at the higher of the two, but a true price replaces a guess."""
    changes: dict[str, Change]
    """For those that cost more at the new price, and those whose price was only a guess."""


def repricings(jobs: Sequence[Job], calls: Iterable[Call]) -> list[Repricing]:
    """Calls that were imported, reconciled or turned away keep their cost."""
    models = {job.stage_ids[s.name]: job.models[s.role] for job in jobs for s in job.task.spec.stages}
    by_name: dict[str, dict[str, ModelSettings]] = defaultdict(dict)
    for stage_id, model in models.items():
        by_name[model.name][stage_id] = model
    found: dict[str, list[tuple[Call, float, Price]]] = defaultdict(list)
    for call in calls:
        reserve = call.reserve
        is_free = call.settle is not None and call.settle.cost_kind == "free"
        if is_free or call.is_reconciled or reserve.is_imported:
            continue
        if (price := _price_for(reserve, by_name[reserve.model])) and not price.is_guess:
            usd = _cost(call, price)
            # A lower figure at the same rates only means that the endpoint reported a cost of its own.
            if _is_more(usd, call.usd) or (_has_new_rates(reserve, price) and _is_more(call.usd, usd)):
                found[reserve.model].append((call, usd, price))
    return [
        Repricing(
            model=model,
            calls=len(own),
            counted_usd=math.fsum(call.usd for call, _, _ in own),
            new_usd=math.fsum(usd for _, usd, _ in own),
            higher_usd=math.fsum(usd if _replaces(call, usd) else call.usd for call, usd, _ in own),
            changes={
                call.reserve.call: Change(usd=usd, rates=price.rates(call.reserve.prompt_estimate))
                for call, usd, price in own
                if _replaces(call, usd)
            },
        )
        for model, own in found.items()
    ]


def _replaces(call: Call, usd: float) -> bool:
    return usd > call.usd or bool(call.reserve.rates_are_guessed)


def _price_for(reserve: Reserve, by_stage: dict[str, ModelSettings]) -> Price | None:
    """The price that the command gives this model at this host, if it gives just one."""
    models = [by_stage[reserve.stage_id]] if reserve.stage_id in by_stage else by_stage.values()
    prices = [model.price for model in models if reserve.host in (None, model.host)]
    return prices[0] if prices and prices.count(prices[0]) == len(prices) else None


def _cost(call: Call, price: Price) -> float:
    if usage := call.usage:
        return max(price.of(replace(usage, tier=usage.tier or "default")), usage.usd or 0)
    # A worst case grows with the rates.
    worst = Usage(call.reserve.prompt_bound, call.reserve.budget)
    old, new = call.price.of(worst), Price.plain(*price.rates(call.reserve.prompt_estimate)).of(worst)
    return call.usd * new / old if old else max(call.usd, new)


def _has_new_rates(reserve: Reserve, price: Price) -> bool:
    return price.rates(reserve.prompt_estimate) != (reserve.input_rate, reserve.output_rate)


def _is_more(usd: float, other: float) -> bool:
    return usd > other and not math.isclose(usd, other)
