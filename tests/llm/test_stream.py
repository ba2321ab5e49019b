import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.llm.client import EventReader
from receipts_exp.llm.reply import ReplyBuilder, json_answer, plain_answer
from receipts_exp.price import Usage
from tests.support.endpoint import delta, event, usage_event

COUNTS = {"prompt_tokens": 50, "completion_tokens": 7}


def read(*chunks):
    reader, builder = EventReader(), ReplyBuilder()
    for data in [*(data for chunk in chunks for data in reader.feed(chunk)), *reader.close()]:
        builder.add(data)
    return builder.build()


def chunk(finish=None, usage=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish}], "usage": usage})


@given(
    pieces=st.lists(st.text(st.sampled_from('a é€🍐\u2028\u0085\n\r:\\"'), max_size=6), max_size=8),
    line_end=st.sampled_from([b"\n", b"\r", b"\r\n"]),
    space=st.sampled_from([b"", b" "]),
    ending=st.sampled_from([b"", b"\n", b"\n\n", b"\n\ndata: [DONE]\n\n"]),
    bom=st.sampled_from([b"", b"\xef\xbb\xbf"]),
    data=st.data(),
)
def test_any_chunking_gives_the_same_reply(pieces, line_end, space, ending, bom, data):
    stream = b": keep-alive\n\nevent: message\n".join(delta(content=piece) for piece in ["", *pieces])
    stream += (
        delta("stop")
        + b'data: {"choices": [],\ndata: "usage": '
        + json.dumps(COUNTS).encode()
        + b"}"
        + ending
    )
    stream = bom + stream.replace(b"data: ", b"data:" + space).replace(b"\n", line_end)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=30)))
    for chunks in (
        [stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True)],
        [stream[at : at + 1] for at in range(len(stream))],
    ):
        reply = read(*chunks)
        assert (reply.text, reply.fault, reply.usage) == ("".join(pieces), None, Usage(50, 7))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(
                    [
                        "choices",
                        "delta",
                        "content",
                        "text",
                        "usage",
                        "prompt_tokens",
                        "completion_tokens",
                        "error",
                        "code",
                    ]
                ),
                inner,
                max_size=3,
            )
        ),
    )
)
def test_no_event_is_a_crash_or_a_finished_reply(payload):
    assert read(event(payload)).fault is not None


@pytest.mark.parametrize(
    "stream",
    [
        pytest.param([chunk(content="hi"), chunk("length"), usage_event(50, 7)], id="after the finish"),
        pytest.param([chunk("length", content="hi"), chunk("length", COUNTS)], id="repeating the finish"),
        pytest.param([chunk(content="hi"), chunk("length", COUNTS, content=None)], id="in the finish"),
        pytest.param(
            [
                chunk(None, COUNTS | {"completion_tokens": 3}, content="h"),
                chunk("length", COUNTS, content="i"),
            ],
            id="running count",
        ),
        pytest.param(
            [chunk("length", content="hi"), usage_event(50, 2, total_tokens=57)],
            id="reasoning only in the total",
        ),
    ],
)
def test_usage_is_read_in_every_form(stream):
    reply = read(*stream)
    assert (reply.text, reply.finish_reason) == ("hi", "length")
    assert (reply.usage, reply.usage_is_final) == (Usage(50, 7), True)


def test_a_running_count_is_not_final_when_the_stream_is_cut():
    reply = read(chunk(None, COUNTS, content="h"))
    assert (reply.fault.kind, reply.usage_is_final) == ("network", False)


@pytest.mark.parametrize("prompt", [0, -5, None, "many"])
def test_impossible_usage_is_no_usage(prompt):
    assert read(chunk("stop", content="hi"), usage_event(prompt, 7)).usage is None


@pytest.mark.parametrize("name", ["reasoning", "reasoning_content"])
def test_reasoning_is_kept_apart(name):
    reply = read(chunk(**{name: "hm"}), chunk("stop", content="hi"))
    assert (reply.reasoning, reply.text) == ("hm", "hi")


def test_an_emoji_split_over_two_events_is_whole():
    halves = [b'data: {"choices":[{"delta":{"content":"\\%s"}}]}\n\n' % half for half in (b"ud83c", b"udf50")]
    assert read(*halves, chunk("stop")).text == "🍐"


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        (event({"error": "it broke"}), "http"),
        (event({"error": {"code": 429, "message": "slow"}}), "rate-limited"),
        (event({"error": {"code": "rate_limit_exceeded"}}), "rate-limited"),
        (event({"error": {"code": "insufficient_quota"}}), "refused"),
        (event({"error": {"code": "502"}, "choices": [{"delta": {}, "finish_reason": "error"}]}), "http"),
        (chunk("error"), "http"),
        (chunk("content_filter"), "refusal"),
        (chunk("stop", refusal="I will not"), "refusal"),
        (b"data: [DONE]\n\n", "network"),
        (b"data: {broken\n\n" + chunk("stop"), "network"),
    ],
)
def test_a_fault_after_text_is_classified_and_never_free(last, kind):
    fault = read(chunk(content="h"), last).fault
    assert (fault.kind, fault.free) == (kind, False)


ANSWER = '{"lines": [{"id": "s1", "note": "a } and a </think> and ```"}]}'


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        f"```json\n{ANSWER}\n```",
        f'<think>maybe {{"lines": []}}</think>\n{ANSWER}',
        f'maybe {{"lines": []}}</think>```\n{ANSWER}\n```\nI hope that helps {{you}}.',
    ],
)
def test_the_answer_is_found(reply):
    assert json_answer(reply) == ANSWER


def test_an_answer_after_prose_is_found():
    assert json_answer('Quarter 1: s1, {s2}.\n{"lines": []}\nDone.') == '{"lines": []}'


def test_reasoning_that_never_ends_is_no_answer():
    assert json_answer('<think>perhaps {"lines": []}') == plain_answer("<think>perhaps") == ""
