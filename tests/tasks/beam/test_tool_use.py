"""`agent=tool_use` against a scripted endpoint that streams tool calls. It is no model."""

import json
from pathlib import Path

import openai
import pytest

from tests.support.endpoint import event, usage_event
from tests.support.judge import is_judged
from tests.tasks.beam.builders import is_priming, note_taker


def delta(finish=None, **fields):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "double"}
    return event({**head, "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def call_tools(exchange, *calls):
    """Stream each (name, arguments) in pieces, as OpenAI does."""
    exchange.bill(20)
    exchange.write(delta(role="assistant", content=None))
    for index, (name, arguments) in enumerate(calls):
        head = {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": ""}}
        pieces = ({"function": {"arguments": piece}} for piece in (arguments[:5], arguments[5:]))
        exchange.write(*(delta(tool_calls=[{"index": index, **part}]) for part in (head, *pieces)))
    exchange.write(delta("tool_calls"), usage_event(exchange.prompt_tokens, 20))
    exchange.write(b"data: [DONE]\n\n")


def search(query):
    return "recall", json.dumps({"query": query})


def agent(*rounds):
    """A script whose agent makes these rounds of calls, and then answers."""

    def script(exchange):
        done = sum(message["role"] == "assistant" for message in exchange.body["messages"])
        if "tools" in exchange.body and done < len(rounds):
            return call_tools(exchange, *rounds[done])
        return note_taker(exchange)

    return script


def results_in(exchange):
    return [message["content"] for message in exchange.body["messages"] if message["role"] == "tool"]


def asked(endpoint, sample="1/extraction-0"):
    return [each for each in endpoint.requests if each.sample == sample and not is_judged(each)]


@pytest.fixture
def searching(chats):
    return [*chats, "agent=tool_use", "beam.limit=1"]


def test_each_step_is_journalled_and_all_that_was_shown_is_evidence(receipts, searching, endpoint):
    endpoint.script = agent([search("cat")], [search("day 3")])
    words = [*searching, "memory.tokens=9"]
    plan = receipts("plan", *words, "--format", "json").json
    assert (plan["calls_left"], endpoint.requests) == (2 * (4 + 1), [])

    receipts.run(*words)
    first, _, last = asked(endpoint)
    assert "Miso" not in first.prompt
    assert [("Miso1" in text, "day 3" in text) for text in results_in(last)] == [(True, False), (False, True)]
    group = receipts.group("beam")
    assert group["label"].endswith("agent=tool_use agent.steps=3")
    assert (group["calls"], group["metrics"]["evidence_recall"], group["warnings"]) == (8, 1, [])
    assert (group["tokens_shown"], group["most_tokens_in_a_recall"]) == (15, 9)
    assert "Searched for: day 3" in receipts("show", "beam").out

    Path("runs/beam/runs.jsonl").unlink()
    receipts.run(*words, "cap=0")
    assert len(endpoint.requests) == 8


def test_the_official_sdk_takes_the_same_requests_and_reads_the_same_calls(receipts, searching, endpoint):
    endpoint.script = agent([search("cat"), search("héron")], [search("trip")])
    receipts.run(*searching)
    first, second, third = (exchange.body for exchange in asked(endpoint))
    with openai.OpenAI(base_url=endpoint.url, api_key="none") as client:
        for sent, following in ((first, second), (second, third)):
            with client.chat.completions.stream(
                **{k: sent[k] for k in ("model", "messages", "tools")}
            ) as stream:
                theirs = stream.get_final_completion().choices[0].message.tool_calls
            ours = [message for message in following["messages"] if "tool_calls" in message][-1]["tool_calls"]
            assert [(call.function.name, json.loads(call.function.arguments)) for call in theirs] == [
                (call["function"]["name"], json.loads(call["function"]["arguments"])) for call in ours
            ]


def test_calls_past_the_bound_recall_nothing_and_bad_ones_are_explained(receipts, searching, endpoint):
    endpoint.script = agent(
        [("recall", "{oops"), ("other", '{"query": "cat"}'), search("day 1"), search("cat")]
    )
    receipts.run(*searching, "memory.tokens=9")
    results = results_in(asked(endpoint)[-1])
    assert ["could not be read" in text for text in results] == [True, True, False, False]
    assert ["No searches are left" in text for text in results] == [False, False, True, True]
    metrics = receipts.group("beam")["metrics"]
    assert (metrics["score"], metrics["evidence_recall"]) == (1, 0)


def test_an_agent_that_never_stops_searching_fails(receipts, searching, endpoint):
    endpoint.script = agent(*[[search("cat")]] * 9)
    receipts.run(*searching, "agent.steps=2", "retry.times=1")
    group = receipts.group("beam")
    assert (group["failed"], group["metrics"]["score"], len(asked(endpoint))) == (2, 0, 2 + 2)


def test_it_searches_a_memory_that_pays(receipts, searching, endpoint):
    endpoint.script = agent([search("cat")])
    receipts.run(*searching, "memory=facts")
    assert [is_priming(each) for each in endpoint.requests] == [True] + [False] * 6
    assert "Miso1" in results_in(asked(endpoint)[-1])[0]
    assert receipts.group("beam")["metrics"]["evidence_recall"] is None


def test_what_cannot_fit_the_window_is_refused_or_skipped(receipts, searching, endpoint):
    endpoint.script = agent([search("cat")])
    assert "for each of agent.steps=3" in receipts.run(*searching, "model.context=20000", code=2).err
    assert "agent.steps=0" in receipts.run(*searching, "agent.steps=0", code=2).err
    assert (
        "Every probe was skipped"
        in receipts.run(*searching, "memory=in_context", "model.context=5000", code=2).err
    )
    assert receipts.group("beam")["skipped"] == 2
