"""An endpoint that is down fails no sample and holds little of the cap."""

import json
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support.endpoint import Exchange, delta


def down(exchange):
    exchange.refuse(502, b"<html>Bad gateway</html>")


def cached(exchange):
    exchange.answer(prompt_tokens_details={"cached_tokens": exchange.prompt_tokens})


def down_after(calls, endpoint, fault=down, served=Exchange.answer):
    return lambda exchange: served(exchange) if exchange in endpoint.requests[:calls] else fault(exchange)


@pytest.fixture
def gallery(paid, with_data):
    """The default run, but for its address."""
    return paid[1:]


def test_an_outage_from_the_start_holds_under_two_dollars(receipts, gallery, endpoint):
    endpoint.script = down
    said = receipts.run(*gallery, code=4).err
    assert "seems to be down" in said
    assert "Bad gateway" in said
    assert "cap=" not in said
    assert (len(endpoint.requests), endpoint.most_at_once, receipts.group()["failed"]) == (3, 1, 0)
    assert 1 < receipts.report()["spend_usd"] <= 2

    endpoint.script = Exchange.answer
    receipts.run(*gallery)
    assert receipts.group()["completed"] == 20
    assert len(set(endpoint.keys)) == len(endpoint.keys) == 23


@pytest.mark.parametrize("calls", [1, 6])
def test_an_outage_in_mid_run_holds_under_three_dollars(receipts, gallery, endpoint, calls):
    def slowly(exchange):  # streams that began before the outage outlive it
        exchange.write(delta(reasoning="hm"))
        time.sleep(0.3 + 0.1 * endpoint.requests.index(exchange))
        cached(exchange)

    endpoint.script = down_after(calls, endpoint, served=slowly)
    receipts.run(*gallery, code=4)
    group = receipts.group()
    assert (group["completed"], group["failed"]) == (calls, 0)
    assert group["cost_usd"] - endpoint.billed <= 3

    endpoint.script = cached
    receipts.run(*gallery)
    assert receipts.group()["completed"] == 20


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("retries", [0, 2])
@pytest.mark.parametrize("fault", [down, lambda e: e.refuse(503, "Loading model"), lambda e: None])
def test_no_sample_fails_in_an_outage(receipts, paid, endpoint, fault, retries, concurrency):
    words = *paid, "poems=16", f"retry.times={retries}", f"concurrency={concurrency}"
    endpoint.script = down_after(2, endpoint, fault)
    receipts.run(*words, code=4)
    assert receipts.group()["failed"] == 0
    assert len(endpoint.requests) <= 2 + concurrency + 5

    endpoint.script = Exchange.answer
    receipts.run(*words)
    assert receipts.group()["completed"] == 16


def test_the_calls_of_an_outage_leave_every_attempt(receipts, paid, endpoint):
    endpoint.script = down
    receipts.run(*paid, "poems=2", code=4)
    assert json.loads(Path("runs/eval/run.json").read_text())["format_version"] == 2
    before, endpoint.script = len(endpoint.requests), Exchange.truncate
    receipts.run(*paid, "poems=2")
    assert Counter(exchange.sample for exchange in endpoint.requests[before:]) == {"0": 3, "1": 3}


def test_streams_that_an_outage_cuts_use_no_attempt(receipts, paid, endpoint):
    all_in = threading.Barrier(4)

    def cut(exchange):
        exchange.drop()
        all_in.wait(30)

    endpoint.script = down_after(4, endpoint, served=cut)
    receipts.run(*paid, "poems=12", "concurrency=4", "retry.times=0", code=4)
    assert receipts.group()["failed"] == 0
    assert receipts.report()["spend_usd"] >= endpoint.billed


def test_the_last_two_samples_are_enough_to_show_an_outage(receipts, paid, endpoint):
    endpoint.script = down_after(2, endpoint)
    receipts.run(*paid, "poems=4", "concurrency=1", "retry.times=0", code=4)
    assert (receipts.group()["failed"], receipts.group()["pending"]) == (0, 2)


def test_an_outage_that_uses_up_a_small_cap_is_still_an_outage(receipts, paid, endpoint):
    endpoint.script = down
    assert "seems to be down" in receipts.run(*paid, "cap=0.2", code=4).err


def test_a_short_outage_is_waited_out(receipts, paid, endpoint):
    def script(exchange):
        is_down = len(endpoint.requests) > 1 and time.monotonic() < endpoint.requests[1].at + 0.5
        down(exchange) if is_down else exchange.answer()

    endpoint.script = script
    receipts.run(*paid, "retry.waits=[0.3,0.3]")
    assert receipts.group()["completed"] == 20


@pytest.mark.parametrize("failing", [1, 2])
def test_a_fault_that_passes_with_a_retry_is_no_outage(receipts, paid, endpoint, failing):
    endpoint.script = lambda exchange: down(exchange) if exchange.attempt <= failing else exchange.answer()
    receipts.run(*paid, "poems=4", "concurrency=1")
    assert receipts.group()["completed"] == 4


@pytest.mark.parametrize("concurrency", [1, 8])
def test_samples_that_fail_while_others_are_served_fail(receipts, paid, endpoint, concurrency):
    endpoint.script = lambda exchange: down(exchange) if exchange.sample in ("1", "3") else exchange.answer()
    receipts.run(*paid, "poems=12", f"concurrency={concurrency}", "retry.waits=[0.2,0.2]")
    group = receipts.group()
    assert (group["completed"], group["failed"], group["failed_calls"]) == (10, 2, {"http": 6})
    assert json.loads(Path("runs/eval/run.json").read_text())["format_version"] == 1


def test_a_resume_tries_other_samples_than_those_that_looked_like_an_outage(receipts, paid, endpoint):
    endpoint.script = lambda exchange: down(exchange) if int(exchange.sample) < 3 else exchange.answer()
    receipts.run(*paid, "poems=12", code=4)
    receipts.run(*paid, "poems=12")
    assert (receipts.group()["completed"], receipts.group()["failed"]) == (9, 3)


def test_a_group_that_alone_fails_does_not_stop_the_others(receipts, paid, endpoint):
    endpoint.script = lambda e: (
        down(e) if e.body["reasoning_effort"] == "high" and not e.is_check else e.answer()
    )
    receipts.run(
        *paid, "-m", "model.effort=low,medium,high", "poems=6", "retry.times=0", "concurrency=1", code=None
    )
    assert [group["completed"] for group in receipts.report()["groups"]] == [6, 6, 0]


def test_samples_that_always_break_the_endpoint_are_no_outage(receipts, paid, endpoint):
    endpoint.script = lambda x: x.refuse(500) if x.sample in ("2", "3") else x.answer()
    receipts.run(*paid, "poems=4", "concurrency=1")
    assert (receipts.group()["completed"], receipts.group()["failed"]) == (2, 2)
