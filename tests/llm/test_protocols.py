"""The client and each provider's own SDK must read the same reply from the provider's double."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.llm.client import EventReader
from receipts_exp.llm.protocols.anthropic import VERSION, AnthropicMessages, MessageReader
from receipts_exp.llm.protocols.base import without_keywords
from receipts_exp.llm.protocols.openai import OpenAIChat
from receipts_exp.price import Usage
from receipts_exp.task import read_calls
from tests.llm.models import SEARCH, model, request, send
from tests.llm.test_tools import HISTORY, PEARS, PLUMS
from tests.support.providers import Anthropic, OpenAI, named_event

PREFIX = "A long shared history. " * 400
ASKED = request(prefix=PREFIX, system="Be brief.", tools=[SEARCH], history=HISTORY)
ANSWERS = ["Because of the 🍐.", [PEARS, PLUMS]]
CLAUDE = {"protocol": "anthropic", "cache_marker": "cache_control", "effort": "low"}
LUNA = {"cache_marker": "prompt_cache_breakpoint", "budget_field": "max_completion_tokens", "store": False}


@pytest.mark.parametrize("answer", ANSWERS, ids=["text", "tools"])
def test_anthropic_s_sdk_sends_and_reads_what_the_client_does(endpoint, answer):
    import anthropic

    endpoint.script = Anthropic(lambda exchange: answer)
    settings = model(base_url=endpoint.url, **CLAUDE)
    written, reply = send(settings, ASKED), send(settings, ASKED)
    body = {key: value for key, value in endpoint.requests[0].body.items() if key != "stream"}
    http = anthropic.DefaultHttpxClient(trust_env=False)
    sdk = anthropic.Anthropic(api_key="none", base_url=endpoint.url.removesuffix("/v1"), http_client=http)
    with sdk, sdk.messages.stream(**body) as stream:
        message = stream.get_final_message()

    ours, _, theirs = endpoint.requests
    assert (ours.handler.path, ours.body) == (theirs.handler.path, theirs.body)
    assert ours.headers["anthropic-version"] == VERSION
    thinking, *blocks = message.content
    if isinstance(answer, str):
        assert reply.text == blocks[0].text == answer
    else:
        assert read_calls(reply.text) == answer
        assert [(block.name, block.input) for block in blocks] == [
            (c.name, json.loads(c.arguments)) for c in answer
        ]
    assert (reply.reasoning, reply.finish_reason) == (thinking.thinking, message.stop_reason)
    counts = message.usage
    cached = counts.cache_read_input_tokens
    assert cached == written.usage.written == endpoint.tokenize(PREFIX)
    assert reply.usage == Usage(
        counts.input_tokens + cached, counts.output_tokens, reasoning=2, cached=cached
    )
    assert reply.usage_is_final


@pytest.mark.parametrize("answer", ANSWERS, ids=["text", "tools"])
def test_openai_s_sdk_sends_and_reads_what_the_client_does(endpoint, answer):
    import openai

    endpoint.script = OpenAI(lambda exchange: answer)
    settings = model(base_url=endpoint.url, tier="flex", **LUNA)
    written, reply = send(settings, ASKED), send(settings, ASKED)
    http = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(api_key="none", base_url=endpoint.url, http_client=http) as sdk:
        *chunks, last = sdk.chat.completions.create(**endpoint.requests[0].body)

    ours, _, theirs = endpoint.requests
    assert (ours.handler.path, ours.body) == (theirs.handler.path, theirs.body)
    deltas = [chunk.choices[0].delta for chunk in chunks]
    if isinstance(answer, str):
        assert reply.text == "".join(delta.content or "" for delta in deltas) == answer
    else:
        assert read_calls(reply.text) == answer
        pieces = [call.function.arguments for delta in deltas for call in delta.tool_calls or ()]
        assert "".join(pieces) == PEARS.arguments + PLUMS.arguments
    cached = last.usage.prompt_tokens_details.cached_tokens
    assert cached == written.usage.written == endpoint.tokenize(ASKED.system + PREFIX)
    assert reply.usage == Usage(last.usage.prompt_tokens, 100, cached=cached, tier=last.service_tier)


@pytest.mark.parametrize(("protocol", "keys"), [(OpenAIChat(), LUNA), (AnthropicMessages(), CLAUDE)])
@given(prefix=st.text(" \na", max_size=3), tail=st.text(" \nb", max_size=3))
def test_a_marker_changes_no_character_and_makes_no_blank_part(protocol, keys, prefix, tail):
    (message,) = protocol.body(model(**keys), request(tail, prefix=prefix))["messages"]
    if prefix.strip():
        assert "".join(part["text"] for part in message["content"]) == prefix + tail
        assert all(part["text"].strip() for part in message["content"])
        assert keys["cache_marker"] in message["content"][0]
    else:
        assert message["content"] == prefix + tail


START = named_event("message_start", message={"usage": {"input_tokens": 50, "output_tokens": 1}})
TEXT = named_event("content_block_delta", index=0, delta={"type": "text_delta", "text": "hi"})


def read(*chunks):
    reader = MessageReader()
    for data in EventReader().feed(b"".join(chunks)):
        reader.add(data)
    return reader.build()


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        (b"", "network"),
        (named_event("message_stop"), "network"),
        (named_event("error", error={"type": "overloaded_error", "message": "Overloaded"}), "http"),
        (named_event("error", error={"type": "invalid_request_error", "message": "No"}), "refused"),
    ],
)
def test_a_message_that_breaks_off_is_not_priced_by_its_opening_count(last, kind):
    for reply in (read(START, last), read(START, TEXT, last)):
        assert (reply.fault.kind, reply.fault.free, reply.usage_is_final) == (kind, False, False)


def test_a_refusal_is_billed_and_quoted():
    delta = {"stop_reason": "refusal", "stop_details": {"explanation": "Not this."}}
    reply = read(
        START, named_event("message_delta", delta=delta, usage={"output_tokens": 3, "input_tokens": None})
    )
    assert (reply.fault.kind, reply.fault.message) == ("refusal", "The model declined: Not this.")
    assert (reply.usage, reply.usage_is_final) == (Usage(50, 3), True)


def test_a_message_that_is_not_streamed_is_read(endpoint):
    message = {
        "type": "message",
        "content": [{"type": "tool_use", "id": "a", "name": "search", "input": {"query": "plums"}}],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 50, "output_tokens": 7},
    }
    endpoint.script = lambda exchange: exchange.refuse(200, json.dumps(message).encode())
    reply = send(model(base_url=endpoint.url, **CLAUDE), request())
    assert (read_calls(reply.text), reply.usage, reply.usage_is_final) == ([PLUMS], Usage(50, 7), True)


def test_refused_keywords_become_descriptions_and_a_property_of_that_name_stays():
    note = {"anyOf": [{"type": "string", "maxLength": 9, "description": "Why."}]}
    schema = {"properties": {"maxItems": {"type": "array", "items": note, "minItems": 2, "maxItems": 3}}}
    assert without_keywords(schema, ["minItems", "maxItems", "maxLength"]) == {
        "properties": {
            "maxItems": {
                "type": "array",
                "items": {"anyOf": [{"type": "string", "description": "Why. (maxLength: 9)"}]},
                "description": "(minItems: 2, maxItems: 3)",
            }
        }
    }


def test_each_earlier_tool_call_can_carry_a_provider_s_own_fields():
    body = OpenAIChat().body(model(extra_tool_call={"signature": "x"}), ASKED)
    calls = [call for message in body["messages"] for call in message.get("tool_calls", ())]
    assert [call["signature"] for call in calls] == ["x"] * 3


@pytest.mark.parametrize("base", ["/gateway", "/gateway/v1", "/gateway/v1/messages"])
def test_anthropic_s_address_may_be_given_in_any_form(base):
    assert AnthropicMessages().path(base) == "/gateway/v1/messages"


@pytest.mark.parametrize(("provider", "keys"), [(OpenAI, LUNA), (Anthropic, CLAUDE)])
def test_a_prefix_that_is_not_shared_pays_for_no_cache_write(endpoint, provider, keys):
    endpoint.script = provider(lambda exchange: "Pears.")
    reply = send(model(base_url=endpoint.url, **keys), request(prefix=PREFIX, shares_prefix=False))
    assert (reply.text, reply.usage.written) == ("Pears.", 0)
