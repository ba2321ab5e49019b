"""The Python door: the same runs as the command's, inside somebody else's process."""

import asyncio
import json
import os
import re
import signal
import sys
import threading
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from jupyter_client.manager import start_new_kernel
from omegaconf import OmegaConf

import receipts_exp
from receipts_exp.events import Notice, listening
from receipts_exp.runner.caller import CallSettled
from receipts_exp.runner.scheduler import SampleFinished
from tests.support.commands import ROOT, wait_until
from tests.support.replay import second_run


def status():
    return json.loads(Path("runs/eval/run_status.json").read_text())["status"]


@pytest.fixture
def own_task(receipts):
    """The task that the docs give as an example."""
    for name, text in re.findall(
        r"^# (mine/\S+)\n(.*?)^```", (ROOT / "docs/extending.md").read_text(), re.M | re.S
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_a_run_gives_frames_and_prints_only_progress(receipts, paid, endpoint, capsys):
    plan = receipts_exp.plan(*paid, "experiment=eval", "poems=4")
    assert (plan.calls_left, list(plan.groups["label"].str.split().str[0])) == (
        8,
        ["full", "last10", "random"],
    )
    assert not endpoint.requests
    assert not Path("runs").exists()

    run = receipts_exp.run(*paid, "experiment=eval", "poems=4")
    out, err = capsys.readouterr()
    assert not out
    assert "12/12 Poems done" in err
    assert (len(run.samples), len(run.calls), list(run.groups["completed"])) == (12, 8, [4, 4, 4])
    assert run.spend_usd == pytest.approx(endpoint.billed)
    assert run.lines.groupby(["group", "sample"]).size().sum() == run.samples["lines"].sum()
    assert run.differences.to_dict("records")[0].keys() == receipts.report()["differences"][0].keys()
    assert type(receipts_exp.load_run("eval")) is type(run)
    assert len(receipts_exp.compare("eval", run).differences) > 0


def test_a_run_s_text_stays_text_in_a_notebook(receipts):
    run = receipts_exp.run("experiment=demo", "name=<img src=x>", "poems=2", "tracking.enabled=false")
    assert "&lt;img src=x&gt;" in run._repr_html_()
    assert "<img" not in run._repr_html_()


def test_it_works_inside_an_event_loop_and_leaves_nothing_behind(own_task, paid, endpoint, tmp_path):
    async def cell():
        words = "task=sums", *paid[1:]
        assert receipts_exp.plan(*words, config_dir="mine").calls_left == 5
        return receipts_exp.run(*words, config_dir=Path("mine"))

    endpoint.script = lambda exchange: exchange.answer("4")
    before = dict(os.environ), list(sys.path), signal.getsignal(signal.SIGINT)
    GlobalHydra.instance().clear()
    OmegaConf.clear_resolver("now")
    assert list(asyncio.run(cell()).samples["right"]) == [0, 0, 1, 0, 0]
    assert (dict(os.environ), sys.path, signal.getsignal(signal.SIGINT)) == before
    assert not GlobalHydra.instance().is_initialized()
    assert not OmegaConf.has_resolver("now")
    assert "sums" not in sys.modules

    (tmp_path / "theirs.yaml").write_text("x: 1")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        receipts_exp.plan("experiment=demo")
        assert compose("theirs").x == 1


def test_a_user_s_task_shows_its_samples(own_task, receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer("4")
    receipts_exp.run("task=sums", *paid[1:], config_dir="mine")
    plain = receipts("show", "sums")
    assert ("answer: 4" in plain.out, "--config-dir" in plain.err) == (True, True)
    assert "the model" in receipts("show", "sums", "--config-dir", "mine").out
    del sys.modules["sums"]


def test_each_way_to_stop_has_its_error(paid, endpoint):
    with pytest.raises(receipts_exp.InputError, match="Did you mean poems"):
        receipts_exp.run(*paid, "poem=3")
    with pytest.raises(receipts_exp.InputError, match="a string of its own"):
        receipts_exp.run(paid)
    with pytest.raises(receipts_exp.CapReached, match="cap=") as capped:
        receipts_exp.run(*paid, "cap=0.09")
    assert 0 < capped.value.run.spend_usd <= 0.09
    endpoint.script = lambda exchange: exchange.refuse(401)
    with pytest.raises(receipts_exp.EndpointError) as refused:
        receipts_exp.run(*paid, f"cap={capped.value.enough_cap}")
    assert refused.value.run.spend_usd == capped.value.run.spend_usd


def test_an_interrupt_keeps_the_replies_in_flight(paid, endpoint):
    release, heard = threading.Event(), []
    endpoint.script = lambda exchange: exchange.hold(release)

    def interrupt():
        wait_until(lambda: len(endpoint.requests) == 3)
        os.kill(os.getpid(), signal.SIGINT)
        wait_until(lambda: any(isinstance(e, Notice) and "Waiting for the 3" in e.text for e in heard))
        release.set()

    threading.Thread(target=interrupt, daemon=True).start()
    with listening(heard.append), pytest.raises(KeyboardInterrupt):
        receipts_exp.run(*paid, "concurrency=3")
    assert status() == "interrupted"
    assert list(receipts_exp.load_run("eval").calls["outcome"]) == ["ok"] * 3
    assert sum(isinstance(event, CallSettled) for event in heard) == len(endpoint.requests) == 3
    assert sum(isinstance(e, SampleFinished) and e.row.result.status == "completed" for e in heard) == 3


def test_an_unexpected_error_does_not_leave_the_run_running(paid):
    Path("mine").mkdir()
    Path("mine/dividing.py").write_text(
        "from receipts_exp.task import Metric\nfrom receipts_exp.tasks.poems.metrics import PoemMetric\n"
        "M = PoemMetric(Metric('m', 'm', 'count'), lambda poem, whole: 1 / 0)"
    )
    with pytest.raises(ZeroDivisionError):
        receipts_exp.run(*paid, "extra_metrics=[dividing.M]", config_dir="mine")
    assert status() == "error"


def test_a_jupyter_kernel_replays_the_second_run(paid, endpoint, with_data, monkeypatch, tmp_path):
    endpoint.script = second_run(with_data)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    kernel, client = start_new_kernel(startup_timeout=180)
    try:
        for _ in range(2):
            shown = []
            cell = f"import receipts_exp\nreceipts_exp.run('experiment=eval', *{paid[1:]!r})"
            reply = client.execute_interactive(cell, timeout=240, output_hook=shown.append)
            assert reply["content"]["status"] == "ok", reply["content"]
            assert len(endpoint.requests) == 52
            (page,) = (m["content"]["data"]["text/html"] for m in shown if m["msg_type"] == "execute_result")
            assert "<td>54% (" in page
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
