"""Faults on the user's side: a suspended process, a renamed folder, a request that cannot leave."""

import errno
import os
import resource
import signal
import socket
import threading
import time
from pathlib import Path

import pytest

from tests.support.commands import finish, wait_until
from tests.support.endpoint import Exchange


def once_in_flight(endpoint, calls, action):
    """Hold this many streams, do the action, and let them finish."""
    release, all_in = threading.Event(), threading.Barrier(calls)

    def script(exchange):
        exchange.write(b'data: {"choices": [{"delta": {"reasoning": "hm"}}]}\n\n')
        if not release.is_set() and all_in.wait(30) == 0:
            action()
            release.set()
        exchange.hold(release)

    endpoint.script = script


def test_ctrl_z_for_longer_than_the_timeouts_loses_no_reply(receipts, paid, endpoint):
    release = threading.Event()
    endpoint.script = lambda exchange: exchange.hold(release)
    process = receipts.start("run", *paid, "poems=8", "timeout.stall=2", "timeout.total=2.5")
    wait_until(lambda: len(endpoint.requests) == 8)
    process.send_signal(signal.SIGSTOP)
    release.set()
    time.sleep(3)
    process.send_signal(signal.SIGCONT)
    assert finish(process).code == 0
    assert (len(endpoint.requests), receipts.group()["completed"]) == (8, 8)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_renamed_folder_keeps_the_replies_in_flight(receipts, paid, endpoint, is_replaced):
    def rename():
        Path("runs/eval").rename("runs/kept")
        if is_replaced:
            Path("runs/eval").mkdir()

    once_in_flight(endpoint, 4, rename)
    said = receipts.run(*paid, "poems=6", "concurrency=4", code=2).err
    assert "renamed to kept" in said
    assert "output_dir=runs/kept" in said
    assert (len(endpoint.requests), list(Path("runs").glob("eval/*"))) == (4, [])
    assert Path("runs/eval").exists() == is_replaced

    receipts.run(*paid, "poems=6", "output_dir=runs/kept")
    assert (len(endpoint.requests), receipts.group("kept")["completed"]) == (6, 6)
    assert receipts.report("kept")["spend_usd"] == pytest.approx(endpoint.billed)


def test_a_folder_that_is_moved_elsewhere_keeps_them_too(receipts, paid, endpoint):
    once_in_flight(endpoint, 2, lambda: Path("runs").rename("archive"))
    assert "was moved" in receipts.run(*paid, "poems=2", code=2).err
    receipts.run(*paid, "poems=2", "runs_dir=archive", "cap=0")
    assert receipts.group("archive/eval")["completed"] == 2


def test_a_journal_that_an_editor_saves_anew_gets_the_replies_in_flight(receipts, paid, endpoint):
    def save():
        journal = Path("runs/eval/calls.jsonl")
        Path("copy").write_bytes(journal.read_bytes())
        Path("copy").replace(journal)

    once_in_flight(endpoint, 2, save)
    receipts.run(*paid, "poems=2")
    assert receipts.report()["spend_usd"] == pytest.approx(endpoint.billed)


def test_a_request_that_cannot_be_sent_costs_nothing_and_fails_none(receipts, paid, endpoint):
    done = receipts.run(*paid, "model.session_header='Bad Name'", code=None)
    assert (done.code in (2, 4), "session_header" in done.err, endpoint.requests) == (True, True, [])
    receipts.run(*paid, "poems=20", "retry.times=0")
    assert receipts.group()["completed"] == 20
    assert receipts.report()["spend_usd"] == pytest.approx(endpoint.billed)


def test_a_call_that_times_out_before_it_is_sent_costs_nothing(receipts, paid):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # it never answers the TLS handshake
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/v1"
        said = receipts.run(*paid, f"model.base_url={url}", "timeout.stall=0.3", code=4).err
    assert "cannot be reached" in said
    assert (receipts.report()["spend_usd"], receipts.group()["failed"]) == (0, 0)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux sets another process's limits")
def test_too_many_open_files_is_named_and_loses_no_reply(receipts, paid, endpoint):
    once_in_flight(endpoint, 4, lambda: resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (3, 3)))
    process = receipts.start("run", *paid, "poems=6", "concurrency=4")
    done = finish(process)
    assert (done.code, "ulimit -n" in done.err) == (2, True), done.err
    assert "disk" not in done.err
    assert "Traceback" not in done.err

    receipts.run(*paid, "poems=6")
    assert (len(endpoint.requests), receipts.group()["completed"]) == (6, 6)


def test_too_many_open_files_for_a_connection_does_not_blame_the_address(receipts, paid, monkeypatch):
    def connect(*_):
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    monkeypatch.setattr("asyncio.selector_events.BaseSelectorEventLoop.sock_connect", connect)
    said = receipts.run(*paid, code=4).err
    assert (
        "ulimit -n" in said,
        "base_url" in said.partition("To resume")[0],
        receipts.report()["spend_usd"],
    ) == (True, False, 0)


def test_no_memory_left_is_said_plainly_and_the_reply_is_kept(receipts, paid, endpoint, monkeypatch):
    def no_memory(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("receipts_exp.runner.caller.read_answer", no_memory)
        assert "No memory is left" in receipts.run(*paid, "poems=1", code=2).err
    endpoint.script = Exchange.drop
    receipts.run(*paid, "poems=1")
    assert (len(endpoint.requests), receipts.group()["completed"]) == (1, 1)
