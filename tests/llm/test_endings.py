"""Finish reasons, inline reasoning, charges and errors that endpoints give in forms of their own."""

import json

import pytest

from receipts_exp.llm.faults import from_status
from receipts_exp.llm.reply import json_answer, plain_answer, why_not_whole
from tests.llm.test_stream import chunk, read
from tests.support.endpoint import usage_event


@pytest.mark.parametrize(
    ("outcome", "reasons"),
    [
        (None, ["stop", "STOP", "eos", "end_turn", "tool_calls", "tool_use"]),
        ("truncated", ["length", "max_tokens", "model_length", "model_context_window_exceeded"]),
        ("unfinished", ["abort", "repetition", "pause_turn", "schema_enforcement_failed", "something_new"]),
    ],
)
def test_only_a_known_finish_reason_is_whole(outcome, reasons):
    assert {getattr(why_not_whole(reason, 100), "reason", None) for reason in reasons} == {outcome}


def test_an_aborted_reply_is_paid_for_and_never_graded(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer(finish="abort")
    for _ in range(2):  # nor when it is read back from the journal
        receipts.run(*paid, "poems=1", "retry.times=1")
        group = receipts.group()
        assert (group["completed"], group["failed_calls"]) == (0, {"unfinished": 2})
    assert receipts.report()["spend_usd"] == pytest.approx(endpoint.billed)


def test_gemini_s_filter_is_a_refusal_in_its_own_words():
    fault = read(chunk("content_filter: RECITATION", content="h")).fault
    assert (fault.kind, "RECITATION" in fault.message) == ("refusal", True)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("[THINK]", "[/THINK]"), ("<thought>", "</thought>"), ("<|channel>thought\n", "<channel|>")],
)
def test_inline_reasoning_is_no_part_of_the_answer(opening, closing):
    assert (
        plain_answer(f"{opening}Plums?{closing}\nPears.")
        == plain_answer(f"Plums?{closing}Pears.")
        == "Pears."
    )
    assert json_answer(f'{opening}perhaps {{"lines": []}}') == ""


def test_an_answer_may_speak_of_tags():
    answer = "Wrap it as <thought>idea</thought> in the feed."
    assert plain_answer(answer) == plain_answer(f"<think>hm</think>{answer}") == answer


@pytest.mark.parametrize(
    ("fields", "usd"),
    [
        ({"cost": 0, "is_byok": True}, 2),
        ({"cost": 0.1, "is_byok": True}, 2.1),
        ({"cost": 0}, 2),
        ({"cost": 2, "is_byok": False}, 2),
        ({"cost": 2}, 2),
    ],
)
def test_openrouter_s_own_key_charge_is_counted_once(fields, usd):
    counts = usage_event(50, 7, cost_details={"upstream_inference_cost": 2}, **fields)
    assert read(chunk("stop", content="hi"), counts).usage.usd == usd


def test_a_relayed_error_is_shown():
    metadata = {"raw": '{"error": "no such schema keyword"}', "provider_name": "Baseten"}
    body = json.dumps({"error": {"message": "Provider returned error", "metadata": metadata}})
    assert 'Baseten said: {"error": "no such schema keyword"}' in from_status(400, {}, body.encode()).message


def gemini_quota(period):
    violations = [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]
    details = [{"violations": violations}, {"retryDelay": "34s"}]
    return [{"error": {"code": 429, "message": "You exceeded your current quota", "details": details}}]


@pytest.mark.parametrize(
    ("body", "headers", "kind", "wait"),
    [
        (gemini_quota("Day"), {}, "refused", None),
        (gemini_quota("Minute"), {}, "rate-limited", 34),
        ({"error": {"message": "Rate limit exceeded: free-models-per-day"}}, {}, "refused", None),
        ({"error": {"message": "Limit on tokens per day"}}, {"retry-after": "9"}, "rate-limited", 9),
        ({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, {}, "refused", None),
    ],
)
def test_a_spent_quota_is_not_waited_for(body, headers, kind, wait):
    fault = from_status(429, headers, json.dumps(body).encode())
    assert (fault.kind, fault.retry_after, fault.free) == (kind, wait, True)


def test_a_spent_daily_quota_stops_the_run_at_once(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.refuse(429, json.dumps(gemini_quota("Day")).encode())
    assert "The quota is spent" in receipts.run(*paid, code=4).err
    assert (len(endpoint.requests), receipts.group()["failed"]) == (1, 0)
