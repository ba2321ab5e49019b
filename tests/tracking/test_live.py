"""The mirror's own process, from the command, from Python and under a launcher."""

import os
import shutil
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import pytest

import receipts_exp
from receipts_exp.cli import folders as mirror
from tests.support.commands import closed_port, finish


def eventually(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def holding_the_second(endpoint):
    """Sample 0 is answered at once, and sample 1 once the event is set."""
    release = threading.Event()

    def script(exchange):
        exchange.write(b": alive\n\n")
        if exchange.sample == "1":
            release.wait(180)
        exchange.answer()

    endpoint.script = script
    return release


def shows_one_completed(store, statuses):
    return store.shown("status") == statuses and store.metrics().get("2_completed") == 1


def test_python_is_live_leaves_nothing_behind_and_feeds_no_collector(paid, endpoint, store, monkeypatch):
    import mlflow

    release, seen = holding_the_second(endpoint), []

    def watch():
        try:
            eventually(lambda: shows_one_completed(store, ["RUNNING"]))
            seen.append(store.metrics()["6_spend_usd"] == pytest.approx(endpoint.billed))
            seen.append(receipts_exp.load_run("eval").spend_usd > 0 and bool(store.update()))
            seen.append(store.shown("status"))
        finally:
            release.set()

    with socket.create_server(("127.0.0.1", 0)) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{collector.getsockname()[1]}")
        before = dict(os.environ), mlflow.get_tracking_uri()
        watcher = threading.Thread(target=watch)
        watcher.start()
        receipts_exp.run(*paid, "tracking.enabled=true", "poems=2", "concurrency=1")
        watcher.join()
        collector.setblocking(False)
        with pytest.raises(BlockingIOError):
            collector.accept()
    assert seen == [True, True, ["RUNNING"]]
    assert (store.shown("status"), store.traced()) == (["FINISHED"], ["0", "1"])
    assert "Run eval" in store.artifacts("report.html")[0]
    assert (dict(os.environ), mlflow.get_tracking_uri()) == before
    assert not any(sys.modules.get(name, True) is None for name in ("pandas", "pyarrow"))


def test_a_launcher_is_live(receipts, paid, endpoint, store):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    release = holding_the_second(endpoint)
    launcher = "-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=1", "condition=full,last10"
    process = receipts.start("run", *paid, *launcher, "tracking.enabled=true", "poems=2", "concurrency=1")
    eventually(lambda: shows_one_completed(store, ["RUNNING", "RUNNING"]))
    release.set()
    assert finish(process).code == 0
    assert store.shown("status") == ["FINISHED", "FINISHED"]


def test_a_killed_command_does_not_stay_running(receipts, paid, endpoint, store):
    release = holding_the_second(endpoint)
    process = receipts.start("run", *paid, "tracking.enabled=true", "poems=2", "concurrency=1")
    eventually(lambda: shows_one_completed(store, ["RUNNING"]) and len(endpoint.requests) == 2)
    assert receipts("ls", "--format", "json").json["runs"][0]["state"] == "running"
    assert "is running" in receipts("drop", "eval", "full", code=2).err
    process.send_signal(signal.SIGKILL)
    eventually(lambda: store.shown("status") == ["KILLED"])
    release.set()
    assert store.metrics()["6_spend_usd"] == receipts.report()["spend_usd"]
    assert receipts("ls", "--format", "json").json["runs"][0]["state"] == "killed"


def test_ui_brings_every_folder_up_to_date_and_drop_follows(receipts, store, monkeypatch):
    monkeypatch.setattr(mirror, "serve_ui", lambda uri, port: None)
    for name in ("eval", "may/eval", "broken"):
        receipts.run("experiment=random", "conversation=sample", "poems=1", f"name={name}")
    shutil.copytree("runs/eval", "runs/copy")
    Path("runs/broken/calls.jsonl").write_text("not a record\n")
    port = closed_port()
    done = receipts("ui", "--port", port)
    assert store.shown("experiments.name") == ["copy", "eval", "may/eval"]
    assert (
        f"http://127.0.0.1:{port}/#/compare-experiments/s?experiments=%5B%221%22,%222%22,%223%22%5D"
        in done.out
    )
    assert "runs/broken is not brought up to date" in done.err
    assert ["<details>" in page for page in store.artifacts("report.html")] == [True] * 3

    assert "Warning" not in receipts("drop", "copy", "random").err
    assert store.shown("experiments.name") == ["eval", "may/eval"]
