"""The bytes of a scripted reply: a chat completion's events, in HTTP's chunks."""

import json
import random
import string
from collections.abc import Sequence
from functools import cache

from benchmarks.script import Reply

BYTES_PER_TOKEN = 3.5
_LINES = {"ok": 8, "wrong-size": 1, "truncated": 0}  # eight Lines suit an excerpt of any length
_PIECE = 16  # characters of the answer in one event


@cache
def reasoning_text(events: int, words: int) -> list[str]:
    """Made-up words with Zipf's frequencies, so that they compress much as prose does."""
    chance = random.Random(0)
    known = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 6))) for _ in range(5000)]
    drawn = chance.choices(known, [1 / rank for rank in range(1, len(known) + 1)], k=events * words)
    return [" " + " ".join(drawn[at : at + words]) for at in range(0, len(drawn), words)]


@cache
def opening(reply: Reply) -> bytes:
    """The headers and the reasoning."""
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    deltas = [{"reasoning_content": text} for text in reasoning_text(reply.events, reply.words)]
    return head + _chunks([_choice(delta) for delta in ({"role": "assistant"}, *deltas)], reply)


@cache
def ending(reply: Reply, request_bytes: int) -> bytes:
    """The answer, the finish and the usage."""
    note = "It shows how the two of them spoke to each other."
    lines = [{"id": f"s{index}", "note": note, "callbacks": []} for index in range(_LINES[reply.outcome])]
    answer = json.dumps({"lines": lines}) if lines else ""
    prompt = reply.prompt_tokens or round(request_bytes / BYTES_PER_TOKEN)
    completion = reply.completion_tokens or reply.events * reply.words + round(len(answer) / BYTES_PER_TOKEN)
    usage = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    events = [
        *(_choice({"content": answer[at : at + _PIECE]}) for at in range(0, len(answer), _PIECE)),
        _choice({}, "length" if reply.outcome == "truncated" else "stop"),
        _event(choices=[], usage=usage),
        b"data: [DONE]\n\n",
    ]
    return _chunks(events, reply) + b"0\r\n\r\n"


def _choice(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    return _event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def _event(**fields: object) -> bytes:
    event = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return f"data: {json.dumps(event | fields, separators=(',', ':'))}\n\n".encode()


def _chunks(events: Sequence[bytes], reply: Reply) -> bytes:
    size = reply.events_per_chunk
    parts = (b"".join(events[at : at + size]) for at in range(0, len(events), size))
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts)
