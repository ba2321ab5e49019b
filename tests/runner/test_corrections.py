"""What changes the worth of stored calls: the provider's bill, a corrected price, another host."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from receipts_exp import load_run
from receipts_exp.runner.ledger import History
from receipts_exp.store.folder import RunFolder
from tests.support.commands import ROOT, finish, stored_bytes, wait_until
from tests.support.endpoint import Exchange

JOURNAL = Path("runs/eval/calls.jsonl")


def assert_spend(receipts, usd):
    """Every reader of the spend agrees."""
    report, run = receipts.report(), load_run("eval")
    figures = [
        report["spend_usd"],
        sum(group["cost_usd"] for group in report["groups"]),
        run.calls["cost_usd"].sum(),
        run.samples["cost_usd"].sum(),
        History(RunFolder(JOURNAL.parent)).committed_usd,
        json.loads(Path("runs/eval/run_status.json").read_text())["spend_usd"],
    ]
    assert figures == pytest.approx([usd] * len(figures))


@pytest.fixture
def estimated(receipts, paid, endpoint):
    """Two Poems, each with a call that gave no usage and was not billed, and one that was."""
    endpoint.script = lambda exchange: exchange.refuse(502) if exchange.attempt == 1 else exchange.answer()
    receipts.run(*paid, "poems=2", "concurrency=1")


def test_the_stop_names_reconcile_which_frees_the_cap(receipts, paid, endpoint):
    words = *paid, "poems=3", "cap=0.2"
    endpoint.script = lambda exchange: exchange.refuse(502)
    assert "receipts reconcile eval --billed" in receipts.run(*words, code=4).err
    endpoint.script = Exchange.answer
    assert "receipts reconcile eval --billed" in receipts.run(*words, code=3).err

    before = JOURNAL.read_bytes()
    assert "now counts $0.00" in receipts("reconcile", "eval", "--billed", "0").out
    assert JOURNAL.read_bytes().startswith(before)
    assert json.loads(Path("runs/eval/run_status.json").read_text())["exit_code"] == 3
    receipts.run(*words)
    assert_spend(receipts, endpoint.billed)


def test_a_stop_with_few_estimates_does_not_name_it(receipts, paid, endpoint):
    endpoint.script = Exchange.truncate
    assert "reconcile" not in receipts.run(*paid, "cap=0.2", code=3).err


def test_the_bill_replaces_the_estimates_and_can_be_given_again(receipts, endpoint, estimated):
    assert "more than" in receipts("reconcile", "eval", "--billed", "5").err
    assert_spend(receipts, 5)
    assert receipts("reconcile", "eval", "--billed", "0.05").err == ""
    assert_spend(receipts, 0.05)
    assert receipts.report()["best_estimate_usd"] == pytest.approx(0.05)
    calls = load_run("eval").calls
    assert calls[calls["outcome"] == "ok"]["cost_usd"].sum() == pytest.approx(endpoint.billed)
    assert "$0.0500 is the provider's own total" in Path("runs/eval/report.md").read_text()

    receipts("export", "eval", "out")
    receipts("import", "out", "--name", "again", "conversation=sample")
    assert receipts.report("again")["spend_usd"] == pytest.approx(0.05, abs=1e-5)


def test_a_bill_under_the_reported_usage_needs_a_reason(receipts, estimated):
    before = stored_bytes("runs")
    for reason in ([], ["--reason", " "]):
        assert "--reason" in receipts("reconcile", "eval", "--billed", "0.001", *reason, code=2).err
    assert stored_bytes("runs") == before
    receipts("reconcile", "eval", "--billed", "0.001", "--reason", "free credit")
    assert json.loads(JOURNAL.read_text().splitlines()[-1])["note"] == "free credit"
    assert_spend(receipts, 0.001)


def test_what_is_no_bill_is_refused(receipts, estimated):
    for figure in ("-1", "nan", "inf", "1e308", "much"):
        assert "--billed" in receipts("reconcile", "eval", f"--billed={figure}", "--reason", "x", code=2).err
    receipts.run("conversation=sample", "condition=random", "name=free")
    assert "no call" in receipts("reconcile", "free", "--billed", "1", code=2).err


def test_calls_in_flight_are_shown_apart_and_count_once_they_are_killed(receipts, paid, endpoint):
    release = threading.Event()
    endpoint.script = lambda exchange: exchange.answer() if exchange.sample == "0" else exchange.hold(release)
    receipts.run(*paid, "poems=1")
    spent = endpoint.billed
    process = receipts.start("run", *paid, "poems=3")
    wait_until(lambda: len(endpoint.requests) == 3)
    report = receipts.report()
    assert report["spend_usd"] == report["groups"][0]["cost_usd"] == pytest.approx(spent)
    assert report["in_flight_usd"] > 2 * 0.07
    assert "reserved for 2 calls in flight" in receipts("report", "eval").out
    assert "in flight" in receipts("reconcile", "eval", "--billed", "1", code=2).err

    process.kill()
    finish(process)
    release.set()
    killed = receipts.report()
    assert (killed["spend_usd"], killed["in_flight_usd"]) == (
        pytest.approx(spent + report["in_flight_usd"]),
        0,
    )
    receipts("reconcile", "eval", "--billed", "0.02")
    assert_spend(receipts, 0.02)


TENFOLD = "model.price.input=4", "model.price.output=12"


def test_a_raised_price_raises_what_the_stored_calls_count(receipts, paid, endpoint, estimated):
    spend, before = receipts.report()["spend_usd"], JOURNAL.read_bytes()
    planned = receipts("plan", *paid, "poems=2", *TENFOLD, "--format", "json")
    assert (planned.json["spend_usd"], JOURNAL.read_bytes()) == (pytest.approx(10 * spend), before)

    said = receipts.run(*paid, "poems=3", *TENFOLD, "cap=2", code=3).err
    assert f"4 stored calls would cost ${10 * spend:.2f}, not ${spend:.2f}" in said
    assert len(endpoint.requests) == 4
    assert "has changed" not in receipts.run(*paid, "poems=2", *TENFOLD).err
    assert_spend(receipts, 10 * spend)


def test_a_lowered_price_is_told_and_the_higher_still_counts(receipts, paid, endpoint):
    receipts.run(*paid, "poems=2", *TENFOLD)
    before = JOURNAL.read_bytes()
    assert f"would cost ${endpoint.billed:.4f}, not" in receipts.run(*paid, "poems=2").err
    assert JOURNAL.read_bytes() == before
    assert_spend(receipts, 10 * endpoint.billed)


def test_a_price_that_was_zero_is_corrected_for_the_model_s_other_groups_too(receipts, paid, endpoint):
    receipts.run(*paid, "poems=2", "model.price.input=0", "model.price.output=0")
    receipts.run(*paid, "poems=1", "model.effort=high")
    assert_spend(receipts, endpoint.billed)


def test_a_corrected_cache_price_counts_but_not_over_the_provider_s_total(receipts, paid, endpoint):
    endpoint.script = lambda e: e.answer(prompt_tokens_details={"cached_tokens": e.prompt_tokens})
    receipts.run(*paid, "poems=1")
    receipts.run(*paid, "poems=1", "model.price.cached=null")
    assert_spend(receipts, endpoint.billed)
    receipts("reconcile", "eval", "--billed", "0.003")
    receipts.run(*paid, "poems=1", *TENFOLD)
    assert_spend(receipts, 0.003)


def test_another_port_on_loopback_is_the_same_place(receipts, paid, endpoint, other):
    hosts = [server.url.split("/")[2] for server in (other, endpoint)]
    free = "model.price.input=0", "model.price.output=0"
    other.tokenize = lambda text: len(text.encode()) // 4
    receipts.run(*paid, "poems=2", f"model.base_url={other.url}", *free)
    receipts.run(*paid, "poems=2")
    assert not endpoint.requests
    endpoint.tokenize = lambda text: len(text.encode())
    said = receipts.run(*paid, "poems=3").err
    assert "more than the" not in said  # the other host's count did not lower the reservation
    assert list(load_run("eval").calls["host"]) == [hosts[0], hosts[0], hosts[1]]
    assert receipts.group()["hosts"] == {"poem": sorted(hosts)}
    assert_spend(receipts, endpoint.requests[-1].billed)


def test_a_folder_of_release_1_0_can_be_reconciled(receipts):
    shutil.copytree(ROOT / "tests/fixtures/format-1/poems", "runs/eval")
    receipts("reconcile", "eval", "--billed", "0.01", "--reason", "a discount")
    assert_spend(receipts, 0.01)
    assert RunFolder(JOURNAL.parent).format_version == 2
