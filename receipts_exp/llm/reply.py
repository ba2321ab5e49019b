"""Put a reply together from the events of a chat completion."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from receipts_exp.llm import faults
from receipts_exp.llm.faults import Fault
from receipts_exp.llm.price import Usage
from receipts_exp.secrets import mask


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str
    finish_reason: str | None
    usage: Usage | None
    usage_is_final: bool
    """Some endpoints report a running count, which is too low if the stream is cut."""
    model: str | None
    fault: Fault | None


class ReplyBuilder:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._usage: Usage | None = None
        self._usage_at = -1  # the size when usage last came
        self._model: object = None
        self.finish_reason: str | None = None
        self.fault: Fault | None = None
        self.size = 0
        """Characters of text and reasoning so far."""
        self.events = 0
        """Those that carried a part of the reply, even an empty one."""
        self.done = False

    def add(self, data: bytes) -> None:
        """Take one event, or a whole response that was not streamed."""
        if self.done or not data or data.isspace():
            return
        if data.startswith(b"[DONE]"):
            self.done = True
            return
        try:
            self._add(_parse(data))
        except (ValueError, RecursionError, AttributeError, TypeError, LookupError):
            if b"\n" in data and not self._add_lines(data):
                return
            words = faults.quote(data[:4096].decode(errors="replace"))
            if self.finish_reason is None:  # else the reply is whole already
                self.fault = self.fault or Fault("network", f"An event could not be read: {words}")

    def _add_lines(self, data: bytes) -> bool:
        """Read events that came with no blank line between them. True if that is not what these are."""
        lines = data.split(b"\n")
        if not all(line.startswith((b"{", b"[DONE]")) for line in lines):
            return True
        for line in lines:
            self.add(line)
        return False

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
        if error and self.fault is None and self.finish_reason is None:
            self.fault = faults.from_error(error)

    def build(self, broken: Fault | None = None) -> Reply:
        """The reply. `broken` is how the connection failed, which matters only before the finish."""
        fault = self.fault
        if fault is None and self.finish_reason is None:
            fault = broken or Fault("network", "The stream ended before the reply was finished.")
        elif fault is None and (self._refusal or self.finish_reason == "content_filter"):
            fault = Fault(
                "refusal", f"The model declined: {faults.quote(_join(self._refusal) or 'filtered')}"
            )
        # Once a reply has begun, the model may have reasoned unseen. A rate limit comes before that.
        if fault and fault.free and (self.size or (self.events and fault.kind != "rate-limited")):
            fault = replace(fault, free=False)
        ended = self.finish_reason is not None or self.fault is not None
        believable = self._usage is not None and bool(self._usage.completion or not self.size)
        return Reply(
            text=_join(self._text),
            reasoning=_join(self._reasoning),
            finish_reason=self.finish_reason and faults.quote(self.finish_reason),
            usage=self._usage,
            usage_is_final=ended and believable and self._usage_at == self.size,
            model=faults.quote(str(self._model)) if self._model else None,
            fault=fault,
        )


def _parse(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:  # the standard parser is slower, but takes half an emoji, a bad byte or NaN
        return json.loads(data.decode(errors="replace"))


def _join(pieces: list[str]) -> str:
    # The halves of an escaped emoji can come in two events, and so can an echoed token.
    return mask("".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _number(fields: Any, key: str) -> float | None:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, int | float) and math.isfinite(value) and value >= 0 else None


def _read_usage(fields: Any) -> Usage | None:
    """None for counts that cannot be true, so that the call is priced at its worst case instead."""
    prompt, completion, total = (_number(fields, f"{k}_tokens") for k in ("prompt", "completion", "total"))
    if not prompt or (completion is None and total is None):
        return None
    details = fields.get("prompt_tokens_details")
    reasoning = _number(fields.get("completion_tokens_details"), "reasoning_tokens")
    return Usage(
        prompt=int(prompt),
        # Some gateways leave reasoning out of `completion_tokens`, but not out of the total.
        completion=int(max(completion or 0, (total or 0) - prompt, reasoning or 0)),
        reasoning=None if reasoning is None else int(reasoning),
        cached=int(_number(details, "cached_tokens") or 0),
        written=int(_number(details, "cache_write_tokens") or 0),
        usd=_number(fields, "cost"),
    )
