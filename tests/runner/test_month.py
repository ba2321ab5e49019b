"""`monthly_cap` holds over every run, and a model with no known price is counted at a cautious one."""

import json
import shutil
import time
from pathlib import Path

import pytest

from receipts_exp.store import journal
from tests.review.scripts import picker
from tests.support.commands import ROOT, TOKEN, finish


def dear(exchange):
    exchange.answer(completion=exchange.budget)


def month(receipts, *words):
    return receipts("ls", "--format", "json", *words).json


def test_runs_under_new_names_stop_at_the_monthly_cap_and_go_on_under_a_higher_one(
    receipts, paid, endpoint, monkeypatch
):
    endpoint.script = dear
    monkeypatch.setenv("RECEIPTS_MONTHLY_CAP", "0.5")
    receipts.run(*paid, "name=may/one", "poems=3", "output_dir=elsewhere", "monthly_cap=null")
    stopped = receipts.run(*paid, "name=may/two", "poems=6", code=3)
    assert "Stopped by monthly_cap" in stopped.err
    assert 0.4 < endpoint.billed <= 0.5
    for figures in (month(receipts), receipts("plan", *paid, "--format", "json").json):
        assert figures["month_usd"] == pytest.approx(endpoint.billed)
        assert figures["month_left_usd"] == pytest.approx(0.5 - endpoint.billed)
    assert "too little for a call" in receipts("plan", *paid).out
    receipts.run(*paid, "condition=random")
    receipts.run(*paid, "name=may/two", "poems=6", "monthly_cap=1")
    assert len(endpoint.requests) == 9


def test_it_holds_across_processes(receipts, paid, endpoint):
    endpoint.script = lambda exchange: time.sleep(0.2) or dear(exchange)
    places = "name=a/b/c/d", "output_dir=one", "output_dir=two"
    started = [receipts.start("run", *paid, place, "monthly_cap=1") for place in places]
    assert [finish(each).code for each in started] == [3] * 3
    assert 0.85 < endpoint.billed <= 1


def test_a_study_and_a_judge_exit_3_at_it(receipts, paid, endpoint, monkeypatch):
    receipts.run(*paid, "experiment=effort_sweep", "monthly_cap=0", code=3)
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    endpoint.script = picker
    receipts.run(*paid, "poems=1", "runs_dir=mine", "name=may/other")
    receipts.run(*paid, "poems=1", "runs_dir=mine", "name=june/eval")
    monkeypatch.chdir("mine")
    words = "june/eval", f"judge.base_url={endpoint.url}", f"monthly_cap={endpoint.billed}"
    assert "monthly_cap" in receipts("judge", *words, code=3).err
    assert len(endpoint.requests) == 2


def test_copies_imports_and_earlier_months_add_nothing(receipts, paid, endpoint, monkeypatch):
    now = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() - 40 * 86400)
        receipts.run(*paid, "poems=1")
    receipts.run(*paid, "poems=2", "monthly_cap=5")
    shutil.copytree("runs/eval", "runs/copy")
    shutil.copytree(ROOT / "runs/published-second", "runs/published")
    receipts.run(*paid, "poems=3", "name=copy")
    assert month(receipts)["month_usd"] == pytest.approx(sum(each.billed for each in endpoint.requests[1:]))


def test_an_unchanged_run_is_not_read_again_and_a_damaged_one_stops_the_spending(
    receipts, paid, endpoint, monkeypatch
):
    for name in ("old", "new"):
        receipts.run(*paid, "poems=1", f"name={name}", "monthly_cap=5")
    decode, read = journal.Journal._decode, set()
    monkeypatch.setattr(journal.Journal, "_decode", lambda x, line: read.add(x.path) or decode(x, line))
    receipts.run(*paid, "poems=2", "name=new", "monthly_cap=5")
    assert {path.parent.name for path in read} == {"new"}
    Path("runs/old/calls.jsonl").write_text("{}\n")
    assert "month's spend is unknown" in receipts.run(*paid, "monthly_cap=5", code=2).err
    assert (len(endpoint.requests), month(receipts)["month_usd"]) == (3, None)


@pytest.mark.parametrize("reported", [None, 0.05])
def test_an_unlisted_model_stays_under_the_cap_until_its_true_price_replaces_the_guess(
    receipts, paid, endpoint, reported
):
    endpoint.script = lambda exchange: exchange.answer(prompt=9000, completion=1000, cost=reported)
    words = *paid, "model=openai", "model.api_key_env=null", "model.name=gpt-9", "model.budget=1000"
    assert "a cautious $15 in and $75 out" in receipts.run(*words, "cap=2", code=3).err
    made, true = len(endpoint.requests), ("model.price.input=2", "model.price.output=10")
    assert receipts.report()["spend_usd"] == pytest.approx(made * 0.21)
    assert 0 < made * 0.21 <= 2
    for more in (true, ()):  # and a guess never replaces a true price
        receipts.run(*words, *more, f"poems={made}", "cap=2")
        assert receipts.report()["spend_usd"] == pytest.approx(made * (reported or 0.028))
    assert json.loads(Path("runs/eval/run_status.json").read_text())["status"] == "finished"
