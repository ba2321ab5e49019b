import gzip
import json
import threading
import time
from pathlib import Path

import pytest

from tests.support.commands import TOKEN, closed_port
from tests.support.endpoint import Exchange, but_for_checks, delta, event, poem


def first_attempt(fault):
    return lambda exchange: fault(exchange) if exchange.attempt == 1 else exchange.answer()


def keep_alive(exchange):
    for _ in range(1000):
        exchange.write(b": still here\n\n", delta(content=""))
        time.sleep(0.02)


def trickle(exchange):
    for _ in range(1000):
        exchange.write(delta(content=" "))
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Exchange.truncate, "truncated"),
        (Exchange.drop, "network"),
        (lambda exchange: exchange.answer(exchange.good_poem(15)), "wrong-size"),
        (lambda exchange: exchange.answer(poem(["s99999"])), "invalid-response"),
        (lambda exchange: exchange.answer('{"lines": [{"id": "s1"}]}'), "invalid-response"),
        (lambda exchange: exchange.refuse(500), "http"),
    ],
)
def test_a_poem_is_tried_three_times_and_then_kept_as_failed(receipts, paid, endpoint, fault, outcome):
    endpoint.script = but_for_checks(fault)
    for _ in range(2):
        receipts.run(*paid, "poems=1")
    group = receipts.group()
    assert (len(endpoint.for_samples), group["failed_calls"], group["failed"]) == (3, {outcome: 3}, 1)
    assert group["metrics"]["verification_rate"] == 0


@pytest.mark.parametrize(("fault", "limit"), [(keep_alive, "timeout.stall"), (trickle, "timeout.total")])
def test_a_stream_that_goes_nowhere_times_out(receipts, paid, endpoint, fault, limit):
    endpoint.script = but_for_checks(fault)
    receipts.run(*paid, "poems=1", "retry.times=0", f"{limit}=1")
    assert limit in receipts("show", "eval").out


@pytest.mark.parametrize("chunk", [delta(content="x" * 9999), b"x" * 9999])
def test_an_endless_reply_is_cut_off(receipts, paid, endpoint, chunk):
    endpoint.script = lambda exchange: exchange.write(*[chunk] * 9999)
    assert "cut off past 65,536" in receipts.run(*paid, "poems=1", "model.budget=100", code=4).err
    assert Path("runs/eval/calls.jsonl").stat().st_size < 200_000


def test_a_retry_waits_and_the_wait_is_shown(receipts, paid, endpoint):
    endpoint.script = first_attempt(Exchange.truncate)
    assert "waiting for a retry" in receipts.run(*paid, "poems=1", "retry.waits=[1]").err
    assert endpoint.requests[1].at - endpoint.requests[0].at >= 1


def test_a_rate_limit_holds_every_call_and_burns_no_attempt(receipts, paid, endpoint):
    endpoint.script = lambda e: (
        e.refuse(429, Retry_After="0.5") if len(endpoint.requests) <= 2 else e.answer()
    )
    assert "waiting for the rate limit" in receipts.run(*paid, "poems=4", "retry.times=0").err
    first, second, *others = (exchange.at for exchange in endpoint.requests)
    assert min(second - first, min(others) - second) >= 0.5
    group = receipts.group()
    assert (group["completed"], group["calls"], group["turned_away_calls"]) == (4, 4, {"rate-limited": 2})


@pytest.mark.parametrize("retry_after", [0, 3600])
def test_an_endless_rate_limit_ends_the_run(receipts, paid, endpoint, retry_after):
    endpoint.script = lambda exchange: exchange.refuse(429, "Request too large", Retry_After=retry_after)
    assert "Request too large" in receipts.run(*paid, "retry.rate_limit_wait=1", code=4).err
    assert (receipts.report()["spend_usd"], receipts.group()["failed"]) == (0, 0)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (401, "Bad credentials"),
        (402, "Out of credit"),
        (404, "No such model"),
        (400, "maximum context length"),
    ],
)
def test_an_unusable_endpoint_costs_one_request_and_fails_no_poem(receipts, paid, endpoint, status, words):
    endpoint.script = lambda exchange: exchange.refuse(status, {"message": words})
    assert words in receipts.run(*paid, "experiment=eval", code=4).err
    report = receipts.report()
    assert (len(endpoint.requests), report["spend_usd"]) == (1, 0)
    assert [group["failed"] for group in report["groups"]] == [0, 0, 0]

    endpoint.script = Exchange.answer
    receipts.run(*paid, "experiment=eval")
    assert {exchange.attempt for exchange in endpoint.requests} == {1}


@pytest.mark.parametrize("token", ["", "\n", "with a ’ in it"])
def test_a_missing_or_mangled_token_sends_nothing(receipts, paid, endpoint, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    assert "HF_TOKEN" in receipts.run(*paid, code=4).err
    assert (endpoint.requests, receipts.report()["spend_usd"]) == ([], 0)


def test_the_token_may_come_from_the_hub_s_file(receipts, paid, endpoint, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    (tmp_path / "token").write_text(TOKEN + "\n")
    receipts.run(*paid, "poems=1")
    assert endpoint.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


def test_an_unreachable_endpoint(receipts, paid):
    assert (
        "cannot be reached"
        in receipts.run(*paid, f"model.base_url=http://127.0.0.1:{closed_port()}", code=4).err
    )
    assert (receipts.report()["spend_usd"], receipts.group()["failed"]) == (0, 0)


def test_an_address_that_serves_web_pages_is_given_up(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.refuse(200, b"<html>Welcome</html>")
    assert "base_url" in receipts.run(*paid, code=4).err
    assert (len(endpoint.requests), receipts.group()["failed"]) == (3, 0)


def test_a_reply_that_is_not_streamed_is_read(receipts, paid, endpoint):
    def whole(exchange):
        choice = {"message": {"content": exchange.good_poem()}, "finish_reason": "stop"}
        body = {"choices": [choice], "usage": {"prompt_tokens": 6000, "completion_tokens": 9}}
        exchange.refuse(200, json.dumps(body, indent=1).encode())

    endpoint.script = whole
    receipts.run(*paid, "poems=1")
    assert (receipts.group()["completed"], receipts.group()["tokens"]["prompt"]) == (1, 6000)


def test_a_compressed_stream_is_read(receipts, paid, endpoint):
    endpoint.script = lambda e: e.refuse(
        200, gzip.compress(delta("stop", content=e.good_poem())), Content_Encoding="gzip"
    )
    receipts.run(*paid, "poems=1")
    assert receipts.group()["completed"] == 1


def test_a_silently_cut_prompt_marks_the_group_with_both_counts(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer(prompt=2048)
    said = receipts.run(*paid, "poems=2").err
    page = receipts("report", "eval").out
    assert "2,048 tokens of about" in said
    assert "2,048 tokens of about" in page
    assert "(prompt cut)" in page


def test_redo_failed_gives_only_failed_poems_new_attempts(receipts, paid, endpoint):
    endpoint.script = lambda e: e.truncate() if e.sample == "1" and e.attempt < 5 else e.answer()
    receipts.run(*paid, "poems=2")
    receipts.run(*paid, "poems=2", "redo_failed=true")
    receipts.run(*paid, "poems=2")
    assert [(exchange.sample, exchange.attempt) for exchange in endpoint.requests[4:]] == [("1", 4), ("1", 5)]
    assert receipts.group()["completed"] == 2
    assert "redo_failed gave new attempts to 1" in receipts("report", "eval").out


def test_calls_share_a_prefix_and_are_held_until_the_first_streams(receipts, paid, endpoint):
    alone, all_in = [], threading.Event()

    def script(exchange):
        if exchange.sample == "0":
            time.sleep(0.3)
            alone.append(len(endpoint.requests))
        if len(endpoint.requests) >= 4:
            all_in.set()
        exchange.hold(all_in)

    endpoint.script = script
    receipts.run(*paid, "poems=6", "concurrency=4")
    assert (alone, all_in.is_set()) == ([1], True)
    assert len({exchange.prompt.rpartition("\n")[0] for exchange in endpoint.requests}) == 1
    assert len({exchange.prompt for exchange in endpoint.requests}) == 6


def test_a_sweep_s_groups_share_the_concurrency(receipts, paid, endpoint):
    def script(exchange):
        exchange.write(delta(reasoning="hm"))
        time.sleep(0.2)
        exchange.answer(usage=False)

    endpoint.script = script
    receipts.run(*paid, "-m", "model.effort=low,medium,high", "poems=1", "concurrency=2")
    first, _, third = (exchange.at for exchange in endpoint.requests)
    assert third - first >= 0.2


@pytest.mark.parametrize(
    ("words", "sent", "left_out"),
    [
        (
            [],
            {"max_completion_tokens": 60000, "reasoning_effort": "low"},
            ["max_tokens", "temperature", "seed"],
        ),
        (["model=local", "model.name=q:7b"], {"max_tokens": 1024, "model": "q:7b"}, ["reasoning_effort"]),
        (["model=openrouter"], {"provider": {"require_parameters": True}}, []),
        (
            ["model=gpt-4o-mini", "model.temperature=0", "model.seed=7"],
            {"temperature": 0, "seed": 7},
            ["reasoning_effort"],
        ),
        (
            ["model.response_format=null", "+model.extra_body.stream_options=null"],
            {},
            ["response_format", "stream_options"],
        ),
    ],
)
def test_which_fields_are_sent_is_config(receipts, paid, endpoint, words, sent, left_out):
    receipts.run(*paid, *words, "poems=1", "model.api_key_env=null")
    (exchange,) = endpoint.requests
    assert sent.items() <= exchange.body.items()
    assert not exchange.body.keys() & left_out
    assert "Authorization" not in exchange.headers


def test_a_proxy_never_gets_text_meant_for_this_machine(receipts, paid, endpoint, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{closed_port()}")
    receipts.run(*paid, "poems=1")
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "script", [lambda exchange: None, lambda exchange: exchange.refuse(200, b'{"ok": 1}')]
)
def test_an_address_with_no_model_behind_it_fails_no_poem(receipts, paid, endpoint, script):
    endpoint.script = script
    assert "base_url" in receipts.run(*paid, code=4).err
    assert (len(endpoint.requests) <= 4, receipts.group()["failed"]) == (True, 0)


def test_time_spent_on_a_call_is_no_wait_for_the_rate_limit(receipts, paid, endpoint):
    def script(exchange):
        if len(endpoint.requests) == 2:
            time.sleep(1)
            return exchange.refuse(500)
        return exchange.refuse(429, Retry_After=0.1) if len(endpoint.requests) < 4 else exchange.answer()

    endpoint.script = script
    receipts.run(*paid, "poems=1", "retry.rate_limit_wait=0.5")
    assert receipts.group()["completed"] == 1


@pytest.mark.parametrize(("first", "code"), [(delta(reasoning="hm"), 429), (delta(role="assistant"), 503)])
def test_an_error_after_the_reply_began_is_a_paid_attempt(receipts, paid, endpoint, first, code):
    endpoint.script = but_for_checks(lambda exchange: exchange.write(first, event({"error": {"code": code}})))
    receipts.run(*paid, "poems=1", "retry.times=0")
    assert (len(endpoint.for_samples), receipts.group()["failed_calls"]) == (1, {"http": 1})
    assert receipts.report()["spend_usd"] > 0.07


@pytest.mark.parametrize(
    "words", ["The maximum context length is 4096", "Invalid credentials", "Rate limit exceeded"]
)
def test_an_error_that_is_only_words_is_classified_by_them(receipts, paid, endpoint, words):
    endpoint.script = lambda exchange: exchange.write(event({"error": words}))
    assert words in receipts.run(*paid, "retry.rate_limit_wait=0", code=4).err
    assert receipts.report()["spend_usd"] == 0


def test_a_password_in_the_address_is_masked_as_its_header_spells_it(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.refuse(401, exchange.headers["Authorization"])
    url = endpoint.url.replace("//", "//me:password-123456@")
    assert "Basic ***" in receipts.run(*paid, f"model.base_url={url}", code=4).err


def test_a_table_gives_the_most_retries_that_were_allowed(receipts, paid):
    receipts.run(*paid, "poems=1")
    receipts.run(*paid, "poems=1", "retry.times=0")
    assert receipts.group()["retry_times"] == 2
