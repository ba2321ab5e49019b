"""Anthropic's Messages protocol."""

from collections.abc import Iterator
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
from receipts_exp.task import Request

VERSION = "2026-10-21"
_THINKING = {
    **dict.fromkeys(("thinking", "thinking_delta", "signature_delta"), "thinking"),
    "redacted_thinking": "redacted_thinking",
}
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicMessages:
    def path(self, base: str) -> str:
        """Anthropic's SDK takes an address without `/v1`, so providers publish both forms."""
        return base.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, token: str | None) -> dict[str, str]:
        return given({"anthropic-version": VERSION, "Authorization": f"Bearer {token}" if token else None})

    def body(self, model: ModelSettings, request: Request) -> dict[str, Any]:
        output: dict[str, Any] = {"effort": model.effort}
        if request.schema is not None and model.response_format is not None:
            schema = without_keywords(request.schema, model.schema_omits)
            output["format"] = {"type": "json_schema", "schema": schema}
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        body = {
            "model": model.name,
            "max_tokens": model.budget,
            "system": request.system or None,
            "messages": [{"role": "user", "content": prompt_content(model, request)}, *_history(request)],
            "tools": tools or None,
            "stream": True,
            "output_config": given(output) or None,
            "temperature": model.sent_temperature,
            "service_tier": model.tier,
        }
        return given(body | model.extra_body)

    def reader(self) -> ReplyReader:
        return MessageReader()


def _history(request: Request) -> Iterator[dict[str, Any]]:
    for calls in past_rounds(request):
        uses = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": c.result} for c in calls]
        yield {"role": "assistant", "content": [*calls[0].reasoning.get("blocks", ()), *uses]}
        yield {"role": "user", "content": results}


class MessageReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._counts: dict[str, Any] = {}
        self._thinking: list[dict[str, Any]] = []

    def _reasoning_to_return(self) -> dict[str, Any]:
        blocks = [
            block | {"index": None} for block in joined_blocks(self._thinking, ("thinking", "signature"))
        ]
        return {"blocks": list(map(given, blocks))} if blocks else {}

    def _add(self, event: dict[str, Any]) -> None:
        if error := event.get("error"):
            if self.fault is None and self.finish_reason is None:
                self.fault = faults.from_error(error)
            return
        match event.get("type"):
            case "message_start":
                self._add_message(event["message"])
            case "message":  # a whole reply, from an endpoint that does not stream
                self._add_message(event)
            case "content_block_start":
                self._add_block(event.get("index"), event["content_block"])
            case "content_block_delta":
                self._add_block(event.get("index"), event["delta"])
            case "message_delta":
                self._add_status(event["delta"], event.get("usage"))
            case "message_stop":
                self.done = True
            case _:  # a ping, or a kind of event that is newer than this code
                return
        self.events += 1

    def _add_message(self, message: dict[str, Any]) -> None:
        self._model = message.get("model")
        for index, block in enumerate(message.get("content") or ()):
            self._add_block(index, block)
        self._add_status(message, message.get("usage"))

    def _add_block(self, index: object, block: dict[str, Any]) -> None:
        """Take the start of a content block, or a piece of one."""
        if block.get("type") in ("tool_use", "input_json_delta"):
            arguments = block.get("input") or block.get("partial_json")
            self._add_to_call(index, block.get("id"), block.get("name"), arguments)
        if kind := _THINKING.get(block.get("type", "")):
            self._thinking.append(block | {"type": kind, "index": index})
        for part, piece in ((self._reasoning, block.get("thinking")), (self._text, block.get("text"))):
            if piece:
                part.append(str(piece))
                self.size += len(part[-1])

    def _add_status(self, status: dict[str, Any], counts: dict[str, Any] | None) -> None:
        """Counts are cumulative, and a later event may leave out those that have not changed."""
        self._counts |= given(counts or {})
        self._usage = _read_usage(self._counts)
        if reason := status.get("stop_reason"):
            self.finish_reason = self.finish_reason or str(reason)
            if reason == "refusal" and (why := (status.get("stop_details") or {}).get("explanation")):
                self._refusal.append(str(why))
        if self.finish_reason and reported_number(counts, "output_tokens") is not None:
            self._usage_at = self.size


def _read_usage(counts: dict[str, Any]) -> Usage | None:
    """`input_tokens` leaves out what was read from the cache or written to it."""
    fresh, cached, written = (int(reported_number(counts, key) or 0) for key in _PROMPT_COUNTS)
    completion = reported_number(counts, "output_tokens")
    if not fresh + cached + written or completion is None:
        return None
    reasoning = reported_number(counts.get("output_tokens_details"), "thinking_tokens")
    return Usage(
        prompt=fresh + cached + written,
        completion=int(completion),
        reasoning=None if reasoning is None else int(reasoning),
        cached=cached,
        written=written,
        region="us" if counts.get("inference_geo") == "us" else None,
    )
