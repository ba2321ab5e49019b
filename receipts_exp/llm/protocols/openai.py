"""OpenAI's chat completions, which most endpoints speak."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from receipts_exp.llm import faults
from receipts_exp.llm.protocols.base import (
    given,
    joined_blocks,
    past_rounds,
    prompt_content,
    reported_number,
    without_keywords,
)
from receipts_exp.llm.reply import ReplyReader
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.price import Usage
from receipts_exp.task import Request, Stage

_REASONING = ("reasoning_content", "reasoning", "reasoning_details")


class OpenAIChat:
    def path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def headers(self, token: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {token}"} if token else {}

    def body(self, model: ModelSettings, request: Request) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system else []
        prompt = {"role": "user", "content": prompt_content(model, request)}
        body: dict[str, Any] = {
            "model": model.name,
            "messages": [*system, prompt, *_history(model, request)],
            "tools": [{"type": "function", "function": asdict(tool)} for tool in request.tools] or None,
            "stream": True,
            "stream_options": {"include_usage": True},
            model.budget_field: model.budget,
            "reasoning_effort": model.effort,
            "temperature": model.sent_temperature,
            "seed": model.seed,
            "service_tier": model.tier,
            "store": model.store,
        }
        if model.cache_marker == "prompt_cache_breakpoint":
            # Without this, OpenAI also writes each whole prompt to its cache, and charges for that.
            body["prompt_cache_options"] = {"mode": "explicit"}
        if request.schema is not None and model.response_format is not None:
            body["response_format"] = {"type": model.response_format}
            if model.response_format == "json_schema":
                schema = without_keywords(request.schema, model.schema_omits)
                body["response_format"]["json_schema"] = {"name": "answer", "strict": True, "schema": schema}
        return given(body | model.extra_body)

    def reader(self) -> ReplyReader:
        return ReplyBuilder()


def request_body(
    model: ModelSettings, system: str, prompt: str, schema: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The JSON of a request that has no shared prefix and no tools."""
    return OpenAIChat().body(model, Request(Stage("", "", {}), prompt, system=system, schema=schema))


def _history(model: ModelSettings, request: Request) -> Iterator[dict[str, Any]]:
    for calls in past_rounds(request):
        asked = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
                **model.extra_tool_call,
            }
            for call in calls
        ]
        reasoning = {key: value for key, value in calls[0].reasoning.items() if key in _REASONING}
        yield {"role": "assistant", "content": "", **reasoning, "tool_calls": asked}
        yield from ({"role": "tool", "tool_call_id": call.id, "content": call.result} for call in calls)


class ReplyBuilder(ReplyReader):
    _tier: str | None = None
    _reasoning_field = "reasoning_content"

    def __init__(self) -> None:
        super().__init__()
        self._details: list[dict[str, Any]] = []

    def _reasoning_to_return(self) -> dict[str, Any]:
        """Under the name that it came by. OpenRouter's details hold the text too, with its signature."""
        if self._details:
            return {"reasoning_details": joined_blocks(self._details, ("text", "summary"))}
        return {self._reasoning_field: "".join(self._reasoning)} if self._reasoning else {}

    def _add(self, event: dict[str, Any]) -> None:
        self._model = event.get("model") or self._model
        error = event.get("error")
        if choices := event.get("choices"):
            choice = choices[0]
            delta = choice.get("delta") or choice.get("message") or {}
            for part, piece in (
                (self._reasoning, delta.get("reasoning_content") or delta.get("reasoning")),
                (self._text, delta.get("content")),
                (self._refusal, delta.get("refusal")),
            ):
                if piece:
                    words = piece if isinstance(piece, str) else "".join(p.get("text", "") for p in piece)
                    part.append(words)
                    self.size += len(words)
            if "reasoning" in delta and delta["reasoning"] and not delta.get("reasoning_content"):
                self._reasoning_field = "reasoning"
            if details := delta.get("reasoning_details"):
                self._details += map(dict, details)
            for call in delta.get("tool_calls") or ():
                function = call.get("function") or {}
                self._add_to_call(
                    call.get("index"), call.get("id"), function.get("name"), function.get("arguments")
                )
            error = error or choice.get("error")
            if (finish := choice.get("finish_reason")) == "error":
                error = error or "the reply ended with finish_reason `error`"
            elif finish:
                self.finish_reason = self.finish_reason or str(finish)
            self.events += not error
        if (reported := event.get("usage")) and (usage := _read_usage(reported)):
            self._usage = usage
            if self.finish_reason or error or self.fault or not choices:
                self._usage_at = self.size
        if (tier := event.get("service_tier")) and tier != self._tier:
            self._tier = faults.quote(str(tier))
        if self._usage and self._usage.tier != self._tier:
            self._usage = replace(self._usage, tier=self._tier)
        if error and self.fault is None and self.finish_reason is None:
            self.fault = faults.from_error(error)


def _read_usage(fields: Any) -> Usage | None:
    """None for counts that cannot be true, so that the call is priced at its worst case instead."""
    prompt, completion, total = (
        reported_number(fields, f"{k}_tokens") for k in ("prompt", "completion", "total")
    )
    if not prompt or (completion is None and total is None):
        return None
    details = fields.get("prompt_tokens_details")
    reasoning = reported_number(fields.get("completion_tokens_details"), "reasoning_tokens")
    return Usage(
        prompt=int(prompt),
        # Some gateways leave reasoning out of `completion_tokens`, but not out of the total.
        completion=int(max(completion or 0, (total or 0) - prompt, reasoning or 0)),
        reasoning=None if reasoning is None else int(reasoning),
        cached=int(reported_number(details, "cached_tokens") or 0),
        written=int(reported_number(details, "cache_write_tokens") or 0),
        usd=_charge(fields),
    )


def _charge(fields: dict[str, Any]) -> float | None:
    """OpenRouter's `cost` includes the provider's charge, unless the user's own provider key paid that."""
    cost = reported_number(fields, "cost")
    upstream = reported_number(fields.get("cost_details"), "upstream_inference_cost") or 0
    is_own_key = fields.get("is_byok", upstream > (cost or 0))
    return (cost or 0) + upstream if is_own_key else cost
