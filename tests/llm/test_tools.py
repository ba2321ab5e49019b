import pytest
from pydantic import ValidationError

from receipts_exp.llm.protocols.openai import OpenAIChat
from receipts_exp.llm.reply import plain_answer
from receipts_exp.task import ToolCall, ToolResult, read_calls
from tests.llm.models import SEARCH, model, request
from tests.llm.test_stream import chunk, read
from tests.support.endpoint import usage_event

PEARS, PLUMS = (ToolCall("search", f'{{"query": "{word}"}}') for word in ("pears </think>", "plums"))
HISTORY = [
    [ToolResult(PEARS, "none"), ToolResult(PLUMS, "two")],
    [ToolResult(ToolCall("search", "{"), "bad")],
]


def test_tools_and_history_are_sent():
    body = OpenAIChat().body(model(), request(tools=[SEARCH], history=HISTORY))
    assert [(tool["type"], tool["function"]["parameters"]) for tool in body["tools"]] == [
        ("function", SEARCH.parameters)
    ]
    _, first, pears, plums, second, bad = body["messages"]
    calls = first["tool_calls"] + second["tool_calls"]
    assert [call["function"]["arguments"] for call in calls] == [PEARS.arguments, PLUMS.arguments, "{}"]
    assert [(each["role"], each["tool_call_id"], each["content"]) for each in (pears, plums, bad)] == [
        ("tool", call["id"], text) for call, text in zip(calls, ("none", "two", "bad"), strict=True)
    ]
    assert [call["id"] for call in calls] == ["r0001c001", "r0001c002", "r0002c001"]


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "stream",
    [
        pytest.param(
            [
                piece("", "search", index=0, id="a"),
                piece(PEARS.arguments[:5], index=0),
                piece(PLUMS.arguments, "search", index=1, id="b"),
                piece(PEARS.arguments[5:], index=0),
            ],
            id="in pieces",
        ),
        pytest.param(
            [
                piece(PEARS.arguments, "search", index=0, id="a"),
                piece(PLUMS.arguments, "search", index=0, id="b"),
            ],
            id="one index",
        ),
        pytest.param(
            [piece(PEARS.arguments, "search", id=""), piece({"query": "plums"}, "search", id="")],
            id="no index and no id",
        ),
    ],
)
def test_streamed_calls_are_the_reply_s_text(stream):
    reply = read(chunk(content="I will look."), *stream, chunk("tool_calls"), usage_event(50, 7))
    assert read_calls(plain_answer(reply.text)) == [PEARS, PLUMS]
    assert (reply.reasoning, reply.fault, reply.usage_is_final) == ("I will look.", None, True)


@pytest.mark.parametrize(
    ("takes", "effort", "sent"),
    [
        (True, "low", True),
        (False, None, False),
        ("without_reasoning", "none", True),
        ("without_reasoning", "low", False),
    ],
)
def test_a_temperature_is_sent_only_to_a_model_that_takes_one(takes, effort, sent):
    settings = model(takes_temperature=takes, effort=effort, temperature=0)
    assert ("temperature" in OpenAIChat().body(settings, request())) == sent
    assert settings.identity() == model(effort=effort, temperature=0).identity()


def test_a_temperature_above_zero_is_never_dropped_in_silence():
    with pytest.raises(ValidationError, match="double refuses a temperature"):
        model(takes_temperature=False, temperature=0.7)
