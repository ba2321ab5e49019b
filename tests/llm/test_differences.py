"""Ways in which real endpoints differ from the plain protocols."""

import json

import pytest
from pydantic import ValidationError

from receipts_exp.download import proxy_for
from receipts_exp.llm.faults import from_status
from receipts_exp.llm.protocols.anthropic import AnthropicMessages, MessageReader
from receipts_exp.llm.protocols.openai import OpenAIChat
from receipts_exp.llm.reply import is_call_markup
from receipts_exp.price import Usage
from receipts_exp.task import ToolResult, read_calls
from tests.llm.models import SEARCH, model, request, send
from tests.llm.test_named_model import named
from tests.llm.test_stream import chunk, read
from tests.llm.test_tools import PEARS, PLUMS, piece
from tests.support.endpoint import delta
from tests.support.judge import agent_and_judge, is_judged
from tests.tasks.beam.builders import write_chats


def second_turn(protocol, reply):
    history = [[ToolResult(call, "none") for call in read_calls(reply.text)]]
    return protocol.body(model(), request(tools=[SEARCH], history=history))["messages"][1]


def read_messages(*events):
    reader = MessageReader()
    for each in events:
        reader.add(json.dumps(each).encode())
    return reader.build()


def test_thinking_blocks_go_back_whole_and_in_order():
    def start(index, **block):
        return {"type": "content_block_start", "index": index, "content_block": block}

    def more(index, **change):
        return {"type": "content_block_delta", "index": index, "delta": change}

    reply = read_messages(
        start(0, type="thinking", thinking=""),
        *(more(0, type="thinking_delta", thinking=word) for word in ("Pears ", "first.")),
        more(0, type="signature_delta", signature="sig"),
        start(1, type="redacted_thinking", data="xyz"),
        start(2, type="tool_use", id="a", name="search", input={"query": "pears"}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    )
    *thinking, use = second_turn(AnthropicMessages(), reply)["content"]
    assert thinking == [
        {"type": "thinking", "thinking": "Pears first.", "signature": "sig"},
        {"type": "redacted_thinking", "data": "xyz"},
    ]
    assert use["input"] == {"query": "pears"}


def test_reasoning_goes_back_under_the_name_that_it_came_by():
    call = piece(PEARS.arguments, "search", index=0, id="a"), chunk("tool_calls")
    turn = second_turn(OpenAIChat(), read(chunk(reasoning="a"), chunk(reasoning="b"), *call))
    assert (turn["reasoning"], "reasoning_content" in turn) == ("ab", False)
    parts = {"text": "a"}, {"text": "b"}, {"signature": "sig"}
    details = (chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **each}]) for each in parts)
    assert second_turn(OpenAIChat(), read(*details, *call))["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "ab", "signature": "sig"}
    ]


def test_a_model_that_wants_its_reasoning_back_finishes_and_resumes_for_free(receipts, judged, endpoint):
    def script(exchange):
        earlier = [each for each in exchange.body["messages"] if each.get("tool_calls")]
        if any(each.get("reasoning_content") != thought for each in earlier):
            return exchange.refuse(400, "The reasoning_content must be passed back.")
        if earlier or is_judged(exchange):
            return agent_and_judge(exchange)
        call = {"index": 0, "id": "a", "function": {"name": "recall", "arguments": '{"query": "cat"}'}}
        stream = delta(reasoning_content=thought), delta("tool_calls", tool_calls=[call])
        return exchange.write(*stream)

    endpoint.script, thought = script, "Let me look. " * 1150
    for _ in range(2):
        receipts.run(*judged, *write_chats(), "agent=tool_use")
        assert (receipts.group("beam")["completed"], len(endpoint.requests)) == (4, 12)
    assert not receipts.group("beam")["prompt_cut"]


def test_two_calls_with_one_index_and_one_id_between_them_are_two():
    first, second = (
        piece(PEARS.arguments, "search", index=0, id="a"),
        piece(PLUMS.arguments, "search", index=0),
    )
    assert read_calls(read(first, second, chunk("tool_calls")).text) == [PEARS, PLUMS]
    repeating = (piece(part, "search", index=0) for part in (PEARS.arguments[:5], PEARS.arguments[5:]))
    assert read_calls(read(*repeating, chunk("tool_calls")).text) == [PEARS]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "recall"}',
        "I will look. <tool_call>{}</tool_call>",
        "[TOOL_CALLS]recall{}",
        "<function=recall>",
        "<｜tool▁calls▁begin｜>",
    ],
)
def test_markup_is_told_from_an_answer_that_mentions_it(text):
    assert is_call_markup(text)
    assert not is_call_markup(f"You asked about `{text[:12]}` in March.")


def test_markup_is_never_judged_as_an_answer(receipts, judged, endpoint):
    endpoint.script = lambda exchange: exchange.answer('<tool_call>{"name": "recall"}</tool_call>')
    for _ in range(2):
        receipts.run(*judged, *write_chats(), "agent=tool_use", "retry.times=0")
        assert receipts.group("beam")["failed_calls"] == {"tool-markup": 4}
    assert not any(map(is_judged, endpoint.requests))


@pytest.mark.parametrize(
    ("before", "finish", "completed"), [("", "stop", 1), ("Maybe ", "stop", 0), ("", "length", 0)]
)
def test_an_answer_in_the_reasoning_field_is_read_only_if_it_is_all_there_is(
    receipts, paid, endpoint, before, finish, completed
):
    endpoint.script = lambda exchange: exchange.answer(
        "", reasoning=before + exchange.good_poem(), finish=finish
    )
    receipts.run(*paid, "poems=1")
    assert receipts.group()["completed"] == completed


def test_ipv6_in_no_proxy_is_harmless_and_the_rest_of_it_holds(endpoint, monkeypatch):
    port = endpoint.url.split(":")[2].removesuffix("/v1")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "[::1],fd00::/8,fd00::1,.inner.invalid")
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{port}")
    assert [proxy_for(f"http://{host}/v1") for host in ("a.inner.invalid", "[fd00::1]:80")] == [None, None]
    endpoint.script = lambda exchange: exchange.answer(exchange.handler.path)
    assert send(model(base_url="http://outer.invalid/v1"), request()).text.startswith("http://outer.invalid")


def test_a_request_that_no_wait_can_admit_stops_at_once(receipts, paid, endpoint):
    words = "Request too large for gpt on tokens per min (TPM): Limit 200000, Requested {}."
    assert from_status(429, {}, json.dumps({"error": words.format(151888)}).encode()).kind == "rate-limited"
    endpoint.script = lambda exchange: exchange.refuse(429, {"message": words.format(351888)})
    assert "`context` to 200,000" in receipts.run(*paid, code=4).err
    assert len(endpoint.requests) == 1


def test_tools_with_an_effort_are_refused_before_any_call(receipts, judged, endpoint):
    words = *judged, *write_chats(), "agent=tool_use"
    assert "model.effort=none" in receipts.run(*words, "model.effort=low", code=2).err
    assert "refuses tools" in receipts.run(*words, "model.name=gpt-6.1-sol", "model.effort=null", code=2).err
    receipts("plan", *words, "model.effort=low", "model.name=gpt-5")
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("preset", "keys", "cure"),
    [
        ("openai", {"name": "gpt-6.1-sol"}, "choose from low"),
        ("anthropic", {"name": "claude-haiku-4-5-20251001"}, "choose from null"),
        ("openrouter", {"name": "anthropic/claude-sonnet-5.5", "temperature": 1}, "refuses a temperature"),
    ],
)
def test_what_a_model_is_known_to_lack_is_refused(preset, keys, cure):
    with pytest.raises(ValidationError, match=cure):
        named(preset, **keys)


def test_google_s_form_of_a_name_is_found_and_an_ignored_temperature_is_named():
    assert named("gemini", name="models/gemini-3.5-flash-lite").settings.price.input == 0.3
    assert "ignore model.temperature" in named("gemini", temperature=0).notices[0].text


def test_inference_in_the_us_is_reserved_and_billed_at_a_tenth_more():
    counts = {"input_tokens": 1000, "output_tokens": 100, "inference_geo": "us"}
    usage = read_messages({"type": "message", "stop_reason": "end_turn", "usage": counts}).usage
    price = model(protocol="anthropic").price
    assert price.of(usage) == pytest.approx(1.1 * price.of(Usage(1000, 100))) == price.worst(1000, 100)
