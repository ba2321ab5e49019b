"""Sweeps that ask one question, spend evenly, stop early, and do not mislead."""

import json
from collections import Counter
from pathlib import Path

import pytest

import receipts_exp
from tests.support.commands import ROOT
from tests.support.endpoint import Exchange

FIRST, SECOND = ROOT / "runs/published-first", ROOT / "runs/published-second"
EFFORTS = "-m", "model.effort=low,medium,high", "retry.times=0", "study.metric=first_attempt_success"


def only_low_works(exchange):
    usable = exchange.body["reasoning_effort"] == "low" and int(exchange.sample) % 4 != 1
    return exchange.answer(completion=8000) if usable else exchange.truncate()


def first_attempts_of_odd_poems_fail(exchange):
    return exchange.truncate() if int(exchange.sample) % 2 and exchange.attempt < 3 else exchange.answer()


def odd_poems_fail(exchange):
    return exchange.truncate() if int(exchange.sample) % 2 else exchange.answer()


def calls_by_effort(endpoint):
    return Counter(exchange.body["reasoning_effort"] for exchange in endpoint.requests)


def test_a_report_opens_with_the_answer_and_then_the_ranked_table(receipts):
    _, answer, cost, table, meaning, settings, *_ = receipts("report", SECOND).out.split("\n\n")
    assert answer.startswith(
        "**Timeline coverage is 54% for reading everything and 56% for random Snippets: "
        "no difference can be told from noise."
    )
    assert [row.split()[1] for row in table.splitlines()[2:]] == ["random:", "full:", "last10:"]
    assert cost.startswith("This cost")
    assert meaning.startswith("Timeline coverage: the share")
    assert "model=reflection/Beam" in settings
    found = receipts.report(SECOND)["differences"]
    assert all(each["primary"] == (each["metric"] == "timeline_coverage") for each in found)
    against_random = {each["metric"] for each in found if each["b"].endswith("/random")}
    assert not against_random & {"note_callbacks", "verification_rate", "cost_usd", "truncation_rate"}
    assert max(each["needed_samples"] or 0 for each in found) < 1000


def test_the_published_claim_about_truncation_gets_its_verdict(receipts):
    page = receipts("compare", FIRST, SECOND).out
    assert "could be noise: first-attempt success (65% against 50%; -" in page
    assert "truncation rate (29% against 54%; -" in page
    assert "| published-first | published-second |" in page
    found = receipts_exp.compare(FIRST, SECOND).differences.query("metric == 'truncation_rate'").iloc[0]
    assert (found.mean_a, found.mean_b, found.n) == (pytest.approx(20 / 37), pytest.approx(9 / 31), [20, 20])
    assert found.low < 0 < found.high


def test_the_effort_sweep_names_low_within_its_cap_and_then_pays_nothing(receipts, paid, endpoint, with_data):
    endpoint.script = only_low_works
    words = *paid[1:], "experiment=effort_sweep"
    done = receipts.run(*words)
    assert "The best is effort=low: its first-attempt success is" in done.out
    assert "The study is settled" in done.err
    assert len(done.out.splitlines()) <= 24
    assert endpoint.billed < 7
    report, calls = receipts.report("effort_sweep"), len(endpoint.requests)
    assert all(group["finished"] for group in report["groups"])
    assert {each["b"] for each in report["differences"] if each["primary"] and each["significant"]} == {
        "effort_sweep/full"
    }
    Path("runs/effort_sweep/runs.jsonl").unlink()
    receipts.run(*words, "cap=50")
    assert len(endpoint.requests) == calls
    assert receipts.report("effort_sweep") == report
    assert receipts_exp.plan(*words).expected_usd == 0


def test_a_study_ends_at_either_limit_and_goes_on_when_it_is_raised(receipts, paid, endpoint):
    endpoint.script = only_low_works
    words = *paid, *EFFORTS, "study.stop_early=true"
    assert "reached its number of Poems" in receipts.run(*words, "poems=2").err
    assert "reached its cap" in receipts.run(*words, "poems=60", "cap=0.8").err
    assert json.loads(Path("runs/eval/run_status.json").read_text())["exit_code"] == 0
    assert "is settled." in receipts.run(*words, "poems=60").err
    assert max(calls_by_effort(endpoint).values()) <= 15
    assert len(set(endpoint.keys)) == len(endpoint.keys)

    receipts.run(*paid, *EFFORTS[:3], "poems=16")  # the question and its test stay with the run
    report = receipts.report()
    assert report["study"] == {"metric": "first_attempt_success", "stop_early": True}
    assert not any("Samples were added" in warning for warning in report["warnings"])


def test_a_beaten_group_stops_while_the_others_go_on(receipts, paid, endpoint):
    endpoint.script = lambda e: e.truncate() if e.body["reasoning_effort"] == "high" else e.answer()
    done = receipts.run(*paid, *EFFORTS, "study.stop_early=true", "poems=20", "hydra/launcher=joblib")
    calls = calls_by_effort(endpoint)
    assert (calls["low"], calls["medium"], calls["high"] <= 8) == (20, 20, True)
    assert "with no launcher" in done.err


def test_a_group_that_joins_later_buys_no_more_than_its_rivals_have(receipts, paid, endpoint):
    endpoint.script = lambda e: e.truncate() if e.body["reasoning_effort"] == "high" else e.answer()
    words = *paid, *EFFORTS[2:], "study.stop_early=true", "poems=60", "concurrency=2"
    receipts.run(*words, "-m", "model.effort=low,high")
    done = receipts.run(*words, "model.effort=medium")
    calls = calls_by_effort(endpoint)
    assert calls["medium"] <= calls["low"] + 2 < 15
    assert "run both in one sweep" in done.err
    assert ": effort=high failed" in done.out


def test_a_study_that_can_test_nothing_says_so_before_it_pays(receipts, paid, with_data):
    words = "-m", "condition=random,last10", "study.stop_early=true", "study.metric=truncation_rate"
    assert "only the limits end this run" in receipts("plan", *paid, *words).err
    beam = (
        "task=beam",
        "memory=no_memory,recent",
        "beam.limit=2",
        "beam.limit_stimuli=2",
        "study.stop_early=true",
    )
    assert receipts_exp.plan(*beam, multirun=True).smallest_difference is None


def test_a_question_must_be_measured(receipts, paid, endpoint):
    assert "Choose from: first_attempt_success" in receipts.run(*paid, "study.metric=joy", code=2).err
    receipts.run(*paid, "poems=2")
    receipts.run(*paid, "poems=2", "study.metric=lines")
    assert "first asked about timeline_coverage" in receipts("report", "eval").out


def test_a_stop_leaves_like_priced_groups_about_equal(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer(completion=30_000)
    receipts.run(*paid, "-m", "model.effort=low,medium", "enforce_size=true,false", "cap=1.5", code=3)
    counts = [group["completed"] for group in receipts.groups().values()]
    assert 5 < min(counts) >= max(counts) - 1


def test_a_paid_sample_is_finished_before_a_new_one_begins(receipts, paid, endpoint):
    endpoint.script = first_attempts_of_odd_poems_fail
    receipts.run(*paid, "poems=5000", "cap=1.5", "retry.waits=[0.05]", code=3)
    begun = {exchange.sample for exchange in endpoint.requests}
    assert len(begun) - 1 <= receipts.group()["completed"] >= 15
    assert len(Path("runs/eval/runs.jsonl").read_text().splitlines()) < 100


def test_no_stop_flatters_a_mean(receipts, paid, endpoint):
    def refuse_retries(exchange):
        return exchange.refuse(402) if exchange.attempt > 1 else odd_poems_fail(exchange)

    endpoint.script = refuse_retries
    receipts.run(*paid, "-m", "condition=full,random", "retry.waits=[1]", code=4)
    report = receipts.report()
    full = report["groups"][0]
    assert (full["completed"] > 1, full["metrics"]["verification_rate"]) == (True, None)
    assert not any(each["significant"] for each in report["differences"])
    receipts("export", "eval", "out")
    assert json.loads(Path("out/metrics.json").read_text())["groups"][0]["verificationRate"] is None

    endpoint.script = odd_poems_fail
    receipts.run(*paid)
    assert receipts.report()["groups"][0]["metrics"]["verification_rate"] == 0.5


@pytest.mark.parametrize("word", ["redo_failed=true", "retry.times=9"])
def test_attempts_that_were_never_made_change_nothing(receipts, paid, endpoint, word):
    endpoint.script = odd_poems_fail
    receipts.run(*paid, "poems=4")
    before = receipts.report()
    receipts.run(*paid, "poems=4", word, "cap=0", code=3)
    assert receipts.report() == before


def test_lowering_poems_keeps_a_paid_pending_poem(receipts, paid, endpoint):
    endpoint.script = odd_poems_fail
    receipts.run(*paid, "poems=8", "cap=0.85", "concurrency=1", code=3)
    before = receipts.group()
    assert (before["attempted"], before["pending"], before["n"]["metrics"]["lines"]) == (7, 1, 7)
    receipts.run(*paid, "poems=2")
    assert receipts.group() == before


def test_a_resumed_redo_gives_no_group_a_second_round(receipts, paid, endpoint):
    endpoint.script = Exchange.truncate
    words = *paid, "-m", "model.effort=low,medium", "poems=1", "retry.times=0"
    receipts.run(*words)
    receipts.run(*words, "redo_failed=true", f"cap={endpoint.billed + 0.1}", code=3)
    receipts.run(*words, "redo_failed=true")
    assert calls_by_effort(endpoint) == {"low": 2, "medium": 2}


def test_all_calls_truncated_is_not_answered_with_a_larger_cap(receipts, paid, endpoint):
    endpoint.script = Exchange.truncate
    done = receipts.run(*paid, "cap=0.5", code=3)
    assert "Raise model.budget" in done.err
    assert "cap=" not in done.err


def test_unequal_retries_are_named_and_topping_up_changes_the_test(receipts, paid):
    receipts.run(*paid, "poems=2", "retry.times=0")
    receipts.run(*paid, "poems=2", "model.effort=medium")
    assert [warning[:34] for warning in receipts.report()["warnings"][-1:]] == [
        "These groups differ in retry.times"
    ]
    receipts.run(*paid, "poems=3", "model.effort=medium")
    assert all(difference["sequential"] for difference in receipts.report()["differences"])


def test_plan_suits_the_condition_and_says_what_the_cap_buys(receipts, with_data):
    plan = receipts_exp.plan("experiment=eval")
    assert list(plan.groups["expected_usd"]) == pytest.approx([5.2, 0.4, 0], rel=0.05)
    assert (plan.samples_per_group, plan.smallest_difference) == (28, pytest.approx(0.35, abs=0.01))
    skipping = receipts("plan", "task=beam", "memory=in_context", "model.context=20000", "beam.limit=1")
    assert "20 probes would be skipped" in skipping.out


def test_whatif_gives_the_published_table(receipts):
    def rows(*words):
        found = receipts("whatif", SECOND, *words, "--format", "json").json["rows"]
        return [row for row in found if row["label"] == "full"]

    budgets = "model.budget=4000,8000,24000,60000"
    plain, cached = rows(budgets), rows(budgets, "model.price.input=0.04")
    assert [(row["calls"], row["usable_calls"]) for row in plain] == [(31, n) for n in (11, 13, 16, 17)]
    for found, usd in ((plain, [0.407, 0.349, 0.298, 0.305]), (cached, [0.049, 0.047, 0.052, 0.074])):
        assert [row["cost_per_completed_usd"] for row in found] == pytest.approx(usd, abs=0.0006)
    assert [round(row["seconds_per_completed"]) for row in plain] == [17, 21, 34, 63]
    assert [(row["calls"], row["usable_calls"]) for row in rows("retry.times=0")] == [(20, 13)]
    for word in ("model.budget=60001", "retry.times=3", "model.effort=high", "model.budget=x"):
        assert word.partition("=")[0] in receipts("whatif", SECOND, word, code=2).err
    assert "would have been faster than 60,000" in receipts("report", SECOND).out


def test_compare_takes_groups_shows_prompts_and_serves_as_a_gate(receipts, paid, endpoint):
    endpoint.script = lambda e: e.answer() if "QUARTER" in e.prompt else e.truncate()
    ran = receipts.run(*paid, "-m", "prompt=second_run,first_run", "poems=6", "--format", "json").json
    good, bad = (f"eval:{group['label']}" for group in ran["groups"])
    page = receipts("compare", bad, good, "--fail-if-worse").out
    assert "prompt.before" in page
    assert "\n    +" in page
    assert "really worse" in receipts("compare", good, bad, "--fail-if-worse", code=5).err
    receipts.run(*paid, "name=one", "poems=1")
    assert "Nothing could be tested" in receipts("compare", good, "one", "--fail-if-worse", code=2).err
