"""Kills, signals and several processes on one run folder."""

import json
import random
import signal
import threading
import time
from pathlib import Path

import pytest

from receipts_exp.store.journal import Journal
from tests.support.commands import finish, wait_until
from tests.support.endpoint import delta
from tests.support.seeds import seeds


def slowly(exchange, completion=100):
    exchange.bill(completion)
    exchange.write(delta(reasoning="hm"))
    time.sleep(random.Random(exchange.key).random() / 10)
    exchange.answer(completion=completion)


def settled_keys():
    journal = Journal(Path("runs/eval/calls.jsonl"))
    journal.read()
    return {call.reserve.key for call in journal.calls.values() if call.settle}


@pytest.mark.parametrize("seed", seeds(1))
def test_ten_kills_repeat_no_settled_call_and_lose_no_cost(receipts, paid, endpoint, seed):
    chance, words = random.Random(seed), ["run", *paid, "poems=150", "concurrency=3", "cap=4"]
    endpoint.script = slowly
    settled = set()
    for _ in range(10):
        before = len(endpoint.requests)
        process = receipts.start(*words)
        wait_until(lambda before=before: len(endpoint.requests) > before)
        time.sleep(chance.random() / 5)
        process.kill()
        assert finish(process).code == -signal.SIGKILL
        assert not settled & set(endpoint.keys[before:])
        settled = settled_keys()
        assert endpoint.billed <= receipts.report()["spend_usd"] <= 4

    before = len(endpoint.requests)
    receipts(*words)
    assert not settled & set(endpoint.keys[before:])
    group = receipts.group()
    assert group["completed"] == 150
    assert len(endpoint.requests) - 150 <= group["failed_calls"]["killed"] <= 10 * 3


def test_two_processes_never_make_the_same_poem(receipts, paid, endpoint):
    both = threading.Event()
    endpoint.script = lambda exchange: exchange.hold(both)
    processes = [receipts.start("run", *paid, "poems=12", "concurrency=2") for _ in range(2)]
    wait_until(lambda: len(endpoint.requests) == 4)
    both.set()
    assert [finish(process).code for process in processes] == [0, 0]
    assert len(endpoint.keys) == len(set(endpoint.keys)) == receipts.group()["completed"] == 12
    assert len(Path("runs/eval/runs.jsonl").read_text().splitlines()) == 12


def test_processes_share_one_cap(receipts, paid, endpoint):
    endpoint.script = lambda exchange: slowly(exchange, exchange.budget)
    processes = [
        receipts.start("run", *paid, f"model.effort={effort}", "cap=1") for effort in ("low", "high")
    ]
    assert [finish(process).code for process in processes] == [3, 3]
    assert 0.9 < endpoint.billed <= 1


@pytest.fixture
def held(receipts, paid, endpoint):
    """A process with two calls in flight, and the event that lets them end."""
    release = threading.Event()
    endpoint.script = lambda exchange: exchange.hold(release)
    process = receipts.start("run", *paid, "poems=5", "concurrency=2")
    wait_until(lambda: len(endpoint.requests) == 2)
    yield process, release
    release.set()


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)


def test_one_ctrl_c_waits_for_the_calls_in_flight(receipts, endpoint, held):
    process, release = held
    assert receipts.group()["failed_calls"] == {}  # in flight is not killed
    interrupt(process)
    release.set()
    assert finish(process).code == 130
    assert (len(endpoint.requests), receipts.group()["completed"], receipts.group()["pending"]) == (2, 2, 3)
    assert json.loads(Path("runs/eval/run_status.json").read_text())["status"] == "interrupted"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_ctrl_c_or_sigterm_leaves_a_resumable_folder(receipts, paid, held, number):
    process, release = held
    if number == signal.SIGINT:
        interrupt(process)
    process.send_signal(number)
    assert finish(process).code == 130
    release.set()
    receipts.run(*paid, "poems=5")
    assert (receipts.group()["completed"], receipts.group()["failed_calls"]) == (5, {"killed": 2})


@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_launchers_keep_the_cap_and_the_exit_codes(receipts, paid, endpoint, launcher):
    words = ["run", "-m", *paid, *launcher, "model.effort=low,high", "poems=4"]
    endpoint.script = lambda exchange: exchange.refuse(401, "Bad token")
    refused = finish(receipts.start(*words))
    assert (refused.code, "Bad token" in refused.err, "Traceback" in refused.err) == (4, True, False)

    endpoint.requests.clear()
    endpoint.script = lambda exchange: slowly(exchange, exchange.budget)
    assert finish(receipts.start(*words, "cap=0.4")).code == 3
    assert 0.3 < endpoint.billed <= 0.4

    done = finish(receipts.start(*words))
    assert (done.code, done.out.count("Run eval")) == (0, 1)
    assert len(endpoint.keys) == len(set(endpoint.keys)) == 8
    assert [group["completed"] for group in receipts.report()["groups"]] == [4, 4]


def test_a_closed_terminal_keeps_the_replies_in_flight(receipts, held):
    process, release = held
    process.send_signal(signal.SIGHUP)
    assert any("Waiting for" in line for line in process.stderr)
    release.set()
    assert (finish(process).code, receipts.group()["completed"]) == (130, 2)


def test_a_launcher_s_jobs_stop_when_the_command_is_killed(receipts, paid, endpoint):
    release = threading.Event()
    endpoint.script = lambda exchange: exchange.hold(release)
    words = (
        "-m",
        "hydra/launcher=submitit_local",
        "condition=full,last10",
        "condition.share=0.5",
        "concurrency=1",
    )
    process = receipts.start("run", *paid, *words)
    wait_until(lambda: len(endpoint.requests) == 2)
    process.kill()
    process.wait()
    time.sleep(1)
    release.set()
    wait_until(lambda: len(list(Path("runs/eval/locks").glob("launch-*/.submitit/*/*result.pkl"))) == 2)
    assert len(endpoint.requests) == 2
