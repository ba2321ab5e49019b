"""Put a reply together from the events of a stream, tell whether it is whole, and find the answer in it."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

from receipts_exp.llm import faults
from receipts_exp.llm.faults import Fault
from receipts_exp.price import Usage
from receipts_exp.safe_text import whole_characters
from receipts_exp.secrets import mask
from receipts_exp.task import Rejected, ToolCall, read_calls, write_calls

_read_json = json.JSONDecoder().raw_decode  # `decode` takes half as long again, and this runs for each token
_WHOLE = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "tool_calls", "tool_use", "function_call"}
_BUDGET_USED = {"length", "max_tokens"}
_WINDOW_FULL = {"model_length", "model_context_window_exceeded"}
_DECLINED = ("content_filter", "refusal")  # Gemini adds a cause: `content_filter: RECITATION`
_TRIES = 200  # bounds the work on a reply that is all braces
_OPENING = re.compile(r'\{\s*"')
_CALL_MARKUP = re.compile(
    r"^\s*(<[\w|｜:]*(tool|function)[_▁]?calls?[\w|｜▁]*>|<function=|<\|python_tag\|>|\[TOOL_CALLS\])"
    r"|</[\w:]*(tool|function)_calls?>\s*\Z",
    re.MULTILINE,
)
_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}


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


@dataclass
class _CallPieces:
    id: object
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return _object_end("".join(self.arguments).strip(), 0) is not None


class ReplyReader(ABC):
    """Collects one reply. Each wire protocol has a subclass that knows its events."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._calls: list[_CallPieces] = []
        self._call_at: dict[object, _CallPieces] = {}
        self._usage: Usage | None = None
        self._usage_at = -1  # the size when usage last came
        self._model: object = None
        self.finish_reason: str | None = None
        self.fault: Fault | None = None
        self.size = 0
        """Characters of text, reasoning and tool calls so far."""
        self.events = 0
        """The number of events that carried a part of the reply, even an empty part."""
        self.done = False

    def add(self, data: bytes) -> None:
        """Take one event, or a whole response that was not streamed."""
        if self.done or not data or data.isspace():
            return
        if data.startswith(b"[DONE]"):
            self.done = True
            return
        try:
            event, end = _read_json(text := data.decode(errors="replace").strip())
            if end < len(text):
                raise ValueError("more follows the event")
            self._add(event)
        except (ValueError, RecursionError, AttributeError, TypeError, LookupError):
            if b"\n" in data and not self._add_lines(data):
                return
            words = faults.quote(data[:4096].decode(errors="replace"))
            if self.finish_reason is None:  # else the reply is whole already
                self.fault = self.fault or Fault("network", f"An event could not be read: {words}")

    def _add_lines(self, data: bytes) -> bool:
        """Read each line as an event, as some servers send no blank line. True if the lines are no events."""
        lines = data.split(b"\n")
        if not all(line.startswith((b"{", b"[DONE]")) for line in lines):
            return True
        for line in lines:
            self.add(line)
        return False

    @abstractmethod
    def _add(self, event: dict[str, Any]) -> None:
        """Take one parsed event. An error raised here marks the event as unreadable."""

    def _reasoning_to_return(self) -> dict[str, Any]:
        """What the next request must repeat beside this reply's tool calls."""
        return {}

    def _add_to_call(self, index: object, id: object, name: str | None, arguments: object) -> None:
        """Take a piece of a tool call. Some endpoints give every call one index, or none, or no id."""
        call = self._call_at.get(index)
        if call is None or (id != call.id if id else name and call.name and (index is None or call.is_whole)):
            call = self._call_at[index] = _CallPieces(id)
            self._calls.append(call)
        if name and not call.name:
            call.name = str(name)
            self.size += len(call.name)
        if arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
            self.size += len(call.arguments[-1])

    def build(self, broken: Fault | None = None) -> Reply:
        """The reply. `broken` is how the connection failed, which matters only before the finish."""
        fault = self.fault
        if fault is None and self.finish_reason is None:
            fault = broken or Fault("network", "The stream ended before the reply was finished.")
        elif fault is None and (self._refusal or is_declined(self.finish_reason)):
            words = faults.quote(_join(self._refusal) or str(self.finish_reason))
            fault = Fault("refusal", f"The model declined: {words}")
        # A reply that has begun may have cost hidden reasoning. A rate limit, though, precedes any work.
        if fault and fault.free and (self.size or (self.events and fault.kind != "rate-limited")):
            fault = replace(fault, free=False)
        ended = self.finish_reason is not None or self.fault is not None
        believable = self._usage is not None and bool(self._usage.completion or not self.size)
        calls = [ToolCall(_join([call.name]), _join(call.arguments) or "{}") for call in self._calls]
        if calls and (reasoning := self._reasoning_to_return()):
            calls[0] = replace(calls[0], reasoning=reasoning)
        return Reply(
            text=_join([write_calls(calls)] if calls else self._text),
            # Words beside tool calls are no answer, but they were paid for, so they are kept.
            reasoning=_join(self._reasoning + self._text if calls else self._reasoning),
            finish_reason=self.finish_reason and faults.quote(self.finish_reason),
            usage=self._usage,
            usage_is_final=ended and believable and self._usage_at == self.size,
            model=faults.quote(str(self._model)) if self._model else None,
            fault=fault,
        )


def _join(pieces: list[str]) -> str:
    # The halves of an escaped emoji can come in two events, and so can an echoed token.
    return mask(whole_characters("".join(pieces)))


def is_declined(reason: str | None) -> bool:
    return (reason or "").lower().startswith(_DECLINED)


def why_not_whole(reason: str | None, budget: int) -> Rejected | None:
    word = (reason or "").lower()
    if word in _WHOLE:
        return None
    if word in _BUDGET_USED:
        return Rejected("truncated", f"The reply was cut short by its budget of {budget:,} tokens.")
    if word in _WINDOW_FULL:
        return Rejected("truncated", "The reply was cut short by the end of the model's window.")
    return Rejected("unfinished", f"The endpoint ended the reply with `{reason}`, so it may not be whole.")


def is_call_markup(text: str) -> bool:
    """Whether the words are a call of a tool, which the server has failed to parse."""
    return not read_calls(text) and bool(_CALL_MARKUP.search(plain_answer(text)))


def with_misplaced_answer(reply: Reply) -> Reply:
    """For a request with a schema: some servers put all of the JSON in the reasoning field."""
    bare = _unfenced(reply.reasoning)
    is_misplaced = not reply.text.strip() and bare.startswith("{") and _object_end(bare, 0) == len(bare)
    return replace(reply, text=reply.reasoning, reasoning="") if is_misplaced else reply


def _unfenced(text: str) -> str:
    return re.sub(r"\A```\w*|```\Z", "", text.strip()).strip()


def plain_answer(text: str) -> str:
    """The text after inline reasoning, whose opening tag may be missing."""
    text = text.strip()
    for opening, closing in _REASONING_TAGS.items():
        if text.startswith(opening):
            return text.partition(closing)[2].strip()
    for opening, closing in _REASONING_TAGS.items():
        before, closed, rest = text.partition(closing)
        # A pair of tags that opens in mid-answer is the answer's own markup, unless it is `<think>`.
        if closed and (opening == "<think>" or opening not in before) and not read_calls(text):
            return rest.strip()
    return text


def json_answer(text: str) -> str:
    """The last whole JSON object after any reasoning; if there is none, the text, for `parse` to refuse."""
    bare = _unfenced(text)
    if _object_end(bare, 0) == len(bare):  # then a `</think>` in it is part of a string
        return bare
    text = found = plain_answer(text)
    position = 0
    for _ in range(_TRIES):
        opening = _OPENING.search(text, position)
        if opening is None:
            break
        end = _object_end(text, opening.start())
        if end is not None:
            found = text[opening.start() : end]
        position = end or opening.end()
    return found


def _object_end(text: str, start: int) -> int | None:
    try:
        return json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None
