"""Scripts for `Endpoint` that take requests, cache and bill as each provider documents. They are no models.

    endpoint.script = Anthropic()

`answer` makes the reply from the exchange: a text, or a list of `ToolCall`. By default it is a good Poem.
"""

import json
import threading
from os.path import commonprefix
from typing import ClassVar

from receipts_exp.task import ToolCall
from tests.support.endpoint import Exchange, event, text_of


class Provider:
    """A prompt can be read from the cache only once the reply that wrote it has begun."""

    rates: ClassVar[dict]
    """Dollars per million tokens."""
    long_after, long_factors = float("inf"), (1, 1)
    smallest_cached = 1024

    def __init__(self, answer=Exchange.good_poem):
        self.answer = answer
        self.prompt_tokens = self.cached_tokens = 0
        self._cache = set()
        self._lock = threading.Lock()

    def __call__(self, exchange):
        if complaint := self.complaint(exchange):
            error = {"type": "invalid_request_error", "message": complaint}
            return exchange.refuse(400, json.dumps({"type": "error", "error": error}).encode())
        cached, written, entries = self.read_cache(exchange)
        prompt, completion = exchange.prompt_tokens, 100
        tokens = {"input": prompt - cached - written, "cached": cached, "written": written}
        factor_in, factor_out = self.long_factors if prompt > self.long_after else (1, 1)
        dollars = factor_in * sum(self.rates[kind] * count for kind, count in tokens.items())
        dollars += factor_out * self.rates["output"] * completion
        exchange.billed = dollars / 1e6 * self.tier_factor(exchange)
        answer = self.answer(exchange)
        with self._lock:
            self._cache |= entries
            self.prompt_tokens += prompt
            self.cached_tokens += cached
        return exchange.write(*self.events(exchange, answer, tokens, completion))

    def complaint(self, exchange):
        return None

    def tier_factor(self, exchange):
        return 1

    def read_cache(self, exchange):
        """Tokens read and written, and the new entries. Only a prompt that ends at a marker matches."""
        body = exchange.body
        settings = [body.get(key) for key in ("model", "system", "tools", "response_format", "output_config")]
        marked = {
            (json.dumps(settings), text): exchange.endpoint.tokenize(text) for text in self.marked(exchange)
        }
        marked = {entry: tokens for entry, tokens in marked.items() if tokens >= self.smallest_cached}
        cached = max((tokens for entry, tokens in marked.items() if entry in self._cache), default=0)
        return cached, max(marked.values(), default=0) - cached, set(marked)

    def events(self, exchange, answer, tokens, completion):
        """A streamed chat completion."""
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "double"}
        head |= self.named_tier(exchange)

        def chunk(finish=None, **delta):
            return event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        yield chunk(role="assistant")
        if isinstance(answer, str):
            yield from (chunk(content=half) for half in _halves(answer))
        for index, call in enumerate(_calls(answer)):
            function = {"name": call.name, "arguments": ""}
            yield chunk(
                tool_calls=[{"index": index, "id": f"c{index}", "type": "function", "function": function}]
            )
            for half in _halves(call.arguments):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
        yield chunk("tool_calls" if _calls(answer) else "stop")
        prompt = sum(tokens.values())
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {
                "cached_tokens": tokens["cached"],
                "cache_write_tokens": tokens["written"],
            },
        }
        yield event({**head, "choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"

    def named_tier(self, exchange):
        return {}


class Baseten(Provider):
    """Beam's provider caches the start that a prompt shares with any earlier one, with no marker."""

    rates: ClassVar = {"input": 0.40, "cached": 0.04, "written": 0, "output": 1.20}

    def read_cache(self, exchange):
        prompt = exchange.prompt
        starts = [commonprefix([prompt, earlier]) for earlier in set(self._cache)]  # noqa: RUF071 (not paths)
        return exchange.endpoint.tokenize(max(starts, key=len, default="")), 0, {prompt}


class OpenAI(Provider):
    """gpt-6-luna. Unless the mode is explicit, the end of the prompt is a breakpoint too."""

    rates: ClassVar = {"input": 0.10, "cached": 0.01, "written": 0.125, "output": 0.50}
    long_after, long_factors = 272_000, (2, 1.5)
    served_tier = None
    """The tier that serves every call, whatever it asks for."""

    def complaint(self, exchange):
        body = exchange.body
        if "max_tokens" in body or body.get("reasoning_effort") == "minimal":
            return "This model takes neither max_tokens nor the effort minimal."
        if "temperature" in body and body.get("reasoning_effort") != "none":
            return "This model takes no temperature when it reasons."
        return None

    def marked(self, exchange):
        is_explicit = exchange.body.get("prompt_cache_options", {}).get("mode") == "explicit"
        explicit = _up_to_each(exchange.body, "prompt_cache_breakpoint", {"mode": "explicit"})
        return explicit if is_explicit else [*explicit, exchange.prompt]

    def named_tier(self, exchange):
        return {"service_tier": self.served_tier or exchange.body.get("service_tier", "default")}

    def tier_factor(self, exchange):
        return {"default": 1, "flex": 0.5, "priority": 2}[self.named_tier(exchange)["service_tier"]]


class Anthropic(Provider):
    """Claude Haiku 5.5, in the Messages protocol."""

    rates: ClassVar = {"input": 0.10, "cached": 0.01, "written": 0.125, "output": 0.50}
    long_after, long_factors = 100_000, (5, 5)
    stop_reason = None
    """Ends every reply, in place of `end_turn` or `tool_use`."""
    _FIELDS = frozenset(("model", "max_tokens", "messages", "system", "tools", "stream", "output_config"))

    def complaint(self, exchange):
        body = exchange.body
        schema = json.dumps(body.get("output_config", {}).get("format"))
        parts = [
            part for each in body["messages"] if isinstance(each["content"], list) for part in each["content"]
        ]
        used = [part["id"] for part in parts if part["type"] == "tool_use"]
        answered = [part["tool_use_id"] for part in parts if part["type"] == "tool_result"]
        rules = {
            "No such path.": exchange.handler.path != "/v1/messages",
            "anthropic-version is required.": not exchange.headers["anthropic-version"],
            "max_tokens is required.": "max_tokens" not in body,
            f"Unknown fields: {body.keys() - self._FIELDS}": body.keys() - self._FIELDS,
            "Roles are user and assistant.": {each["role"] for each in body["messages"]}
            - {"user", "assistant"},
            "The schema is not supported.": any(f'"{key}":' in schema for key in ("maxItems", "maxLength")),
            "A text block is blank.": any(
                part["type"] == "text" and not part["text"].strip() for part in parts
            ),
            "Each tool_use needs its own id and a tool_result.": used != answered
            or len(set(used)) < len(used),
        }
        return next((complaint for complaint, is_broken in rules.items() if is_broken), None)

    def marked(self, exchange):
        return _up_to_each(exchange.body, "cache_control", {"type": "ephemeral"})

    def events(self, exchange, answer, tokens, completion):
        usage = {
            "input_tokens": tokens["input"],
            "cache_read_input_tokens": tokens["cached"],
            "cache_creation_input_tokens": tokens["written"],
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "double", "content": []}
        yield named_event("message_start", message=message | {"stop_reason": None, "usage": usage})
        yield named_event("ping")
        thought = [
            {"type": "thinking_delta", "thinking": "hm"},
            {"type": "signature_delta", "signature": "x"},
        ]
        blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thought)]
        if isinstance(answer, str):
            pieces = [{"type": "text_delta", "text": half} for half in _halves(answer)]
            blocks.append(({"type": "text", "text": ""}, pieces))
        for index, call in enumerate(_calls(answer)):
            pieces = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call.arguments)]
            blocks.append(
                ({"type": "tool_use", "id": f"toolu_{index}", "name": call.name, "input": {}}, pieces)
            )
        for index, (block, pieces) in enumerate(blocks):
            yield named_event("content_block_start", index=index, content_block=block)
            yield from (named_event("content_block_delta", index=index, delta=piece) for piece in pieces)
            yield named_event("content_block_stop", index=index)
        reason = self.stop_reason or ("tool_use" if _calls(answer) else "end_turn")
        counts = {"output_tokens": completion, "output_tokens_details": {"thinking_tokens": 2}}
        yield named_event("message_delta", delta={"stop_reason": reason}, usage=counts)
        yield named_event("message_stop")


def named_event(kind, **fields):
    return f"event: {kind}\n".encode() + event({"type": kind, **fields})


def _up_to_each(body, field, marker):
    """The prompt as far as each part that has the marker."""
    found, so_far = [], ""
    for content in (message["content"] for message in body["messages"]):
        for part in [{"text": content}] if isinstance(content, str) else content:
            so_far += text_of([part])
            found += [so_far] if part.get(field) == marker else []
    return found


def _calls(answer) -> list[ToolCall]:
    return [] if isinstance(answer, str) else answer


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]
