"""A study ends in a choice that its evidence supports: a winner, a tie, or what is still open."""

import json
import random
import shutil
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

import receipts_exp
from tests.support.commands import ROOT
from tests.support.endpoint import Exchange

SECOND = ROOT / "runs/published-second"
TWO = "-m", "model.effort=low,medium", "retry.times=0"
QUIZ = """
from receipts_exp.settings import Settings
from receipts_exp.task import GroupSpec, Metric, Rejected, Result, TaskInfo

SCORES = {
    "good": lambda n: 0.5 + 0.1 * (n % 5), "bad": lambda n: 0.1 * (n % 2), "wild": lambda n: 7.0 * n,
    "even": lambda n: float(n % 2), "more": lambda n: float(n % 2 or n % 8 == 0),
}

class Quiz(Settings):
    kind: str
    metric: dict
    paired: bool

    def traits(self):
        return {}

    def open(self, setup):
        return Task(self)

class Task:
    def __init__(self, settings):
        self.kind = settings.kind
        metric = Metric("x", "x", **settings.metric)
        self.info = TaskInfo("quiz", "question", (metric,), paired=settings.paired)
        self.spec = GroupSpec({"kind": self.kind}, {"kind": self.kind}, [str(n) for n in range(80)])

    def samples(self):
        return ((id, int(id)) for id in self.spec.samples)

    async def solve(self, n, model):
        if self.kind == "dead":
            raise Rejected("invalid-response", "no")
        return Result("completed", {"x": SCORES[self.kind](n)}, detail={"kind": self.kind})
"""


@pytest.fixture
def quiz(receipts):
    """Runs a task of the user's own, which calls no model, and gives its report."""
    Path("mine/task").mkdir(parents=True)
    Path("mine/quiz.py").write_text(QUIZ)
    Path("mine/task/quiz.yaml").write_text(
        "# @package _global_\ndefaults: [/model: beam, _self_]\nguess: {attempts: 1, budget_share: 0}\n"
        "task: {_target_: quiz.Quiz, head: none, roles: [model]}\nkind: good\npaired: false\nmetric: {kind: "
        "share}\n"
    )
    yield (
        lambda *words: (
            receipts.run("--config-dir", "mine", "-m", "task=quiz", *words, "--format", "json").json
        )
    )
    sys.modules.pop("quiz", None)


def on_question(report):
    return next(each for each in report["differences"] if each["primary"])


def effort(exchange):
    return exchange.body["reasoning_effort"]


def test_a_task_that_calls_no_model_stops_where_the_test_settles(quiz):
    report = quiz("kind=good,bad", "study.stop_early=true")
    assert all(5 <= group["attempted"] <= 10 and group["finished"] for group in report["groups"])
    assert report["choices"][0].items() >= {"use": "good", "ruled_out": ["bad"], "settled": True}.items()
    assert quiz("kind=good,bad", "study.stop_early=true") == report


@pytest.mark.parametrize(("bounds", "mean"), [("", None), (",most:2", 2)])
def test_a_group_that_completed_nothing_does_not_win_where_lower_is_better(quiz, bounds, mean):
    report = quiz("kind=good,dead", f"++metric={{kind:amount,better:lower{bounds}}}")
    assert report["groups"][1]["metrics"]["x"] == mean
    assert report["choices"][0]["use"] == "good"
    assert receipts_exp.load_run("eval").samples["x"].min() == 0.5


def test_declared_bounds_give_a_test_of_means_and_broken_ones_do_not(quiz):
    assert on_question(quiz("kind=good,bad", "metric.kind=amount"))["verdict"] == "usually higher"
    assert on_question(quiz("kind=good,bad", "++metric={kind:amount,least:-1,most:1}"))["verdict"] == "real"
    report = quiz("name=wild", "kind=wild,good")
    assert (on_question(report)["claim"], on_question(report)["low"]) == ("usually", None)
    assert "outside its bounds of 0 to 1" in report["groups"][0]["warnings"][0]
    assert "wild is usually higher, in 99% of pairs" in report["answer"]


def test_groups_that_answer_the_same_questions_are_paired(quiz):
    assert on_question(quiz("kind=more,even"))["verdict"] == "could be noise"
    assert on_question(quiz("kind=more,even", "paired=true"))["p"] == pytest.approx(2 / 2**10)


def test_planted_targets_are_paired_and_count_once(receipts):
    words = (
        "-m",
        "experiment=planted",
        "conversation=sample",
        "condition=full",
        "picker=lexical",
        "planted.count=8",
    )
    for poems in (8, 80):
        report = receipts.run(
            *words, "planted.cue=literal,paraphrase", f"poems={poems}", f"name=of{poems}", "--format", "json"
        ).json
        assert on_question(report)["p"] == pytest.approx(2 / 2**8, rel=0.1)
        assert report["groups"][0]["intervals"]["metrics"]["planted_found"][0] == pytest.approx(
            0.025 ** (1 / 8)
        )
    done = receipts.run(
        *words, "name=early", "occasions=[sorry],[farewell]", "poems=80", "study.stop_early=true"
    )
    assert "all 8 of its items" in done.err
    assert max(group["attempted"] for group in receipts.report("early")["groups"]) <= 10


def test_a_dearer_model_whose_spike_has_not_shown_is_not_called_cheaper(receipts, paid, endpoint):
    def script(exchange):
        spike = 30_000 if int(exchange.sample) % 20 > 17 else 1000
        exchange.answer(completion=spike if effort(exchange) == "low" else 3000)

    endpoint.script = script
    words = *TWO, "condition=last10", "study.metric=cost_usd", "study.stop_early=true", "poems=18"
    assert on_question(receipts.run(*paid, *words, "--format", "json").json)["verdict"] == "could be noise"


@pytest.mark.parametrize("metric", ["cost_usd", "truncation_rate", "seconds"])
@pytest.mark.parametrize("every", [999, 10])
def test_failing_fast_is_no_way_to_win(receipts, paid, endpoint, metric, every):
    def script(exchange):
        fails = exchange.budget == 1000 and (int(exchange.sample) + 1) % every
        time.sleep(0 if fails else 0.02)
        exchange.answer("?" if fails else None, completion=exchange.budget // 10)

    endpoint.script = script
    words = (
        "-m",
        "model.budget=1000,60000",
        "retry.times=0",
        f"study.metric={metric}",
        "poems=30",
        "concurrency=2",
    )
    report = receipts.run(*paid, *words, "--format", "json").json
    failing, working = (group["label"] for group in report["groups"])
    assert (report["choices"][0]["use"], report["choices"][0]["ruled_out"]) == (working, [failing])
    assert not on_question(report)["significant"] or metric == "seconds"
    assert "Failures make the difference: budget=1000 failed" in report["answer"]
    receipts("compare", f"eval:{failing}", f"eval:{working}", "--fail-if-worse")
    receipts("compare", f"eval:{working}", f"eval:{failing}", "--fail-if-worse", code=5)


def test_a_failure_breaks_no_declared_bound(quiz):
    report = quiz("kind=good,dead", "++metric={kind:amount,least:0.5,most:5,better:null}")
    assert (report["groups"][1]["metrics"]["x"], report["groups"][1]["warnings"]) == (None, [])


def test_a_group_that_is_only_usually_the_best_is_not_called_the_best(quiz):
    answer = quiz("kind=good,bad,wild", "metric.kind=amount")["answer"]
    assert answer.startswith("The one that is usually best is wild")


def test_past_twelve_groups_every_pair_is_still_tested(receipts, paid):
    budgets = ",".join(str(1000 * n) for n in range(1, 14))
    words = "-m", "condition=random,last10", f"model.budget={budgets}", "study.metric=cost_usd", "poems=2"
    report = receipts.run(*paid, *words, "--format", "json").json
    assert sum(each["primary"] for each in report["differences"]) == 78
    assert len(report["choices"][0]["may_be_as_good"]) == 12


def test_the_answer_says_when_failures_make_the_difference(receipts, paid, endpoint):
    endpoint.script = lambda e: e.answer("?") if effort(e) == "low" and int(e.sample) % 10 else e.answer()
    answer = receipts.run(*paid, *TWO, "--format", "json").json["answer"]
    assert "is real" in answer
    assert answer.endswith(
        "Failures make the difference: effort=low failed 18 of 20 Poems (invalid-response)."
    )
    assert "Failures make" not in receipts.report(SECOND)["answer"]


def test_a_tie_ends_the_study_and_names_the_cheaper_group(receipts, paid, endpoint):
    endpoint.script = lambda e: e.answer(completion=9000 if effort(e) == "low" else 100)
    words = *paid, *TWO, "study.stop_early=true", "study.metric=first_attempt_success", "poems=90"
    assert "The study is settled" in receipts.run(*words, "study.margin=0.2").err
    report, calls = receipts.report(), len(endpoint.requests)
    assert (on_question(report)["verdict"], calls < 70) == ("about the same", True)
    assert report["answer"].startswith("Use effort=medium, the cheaper")
    assert "under 20 points" in report["answer"]
    receipts.run(*words)  # the margin stays with the run
    assert (len(endpoint.requests), receipts_exp.plan(*words[:4], *words[5:], multirun=True).calls_left) == (
        calls,
        0,
    )
    receipts.run(*paid, *TWO, "study.metric=sender_balance", "poems=2")
    assert "margin" not in receipts.report()["study"]


def test_a_margin_must_suit_its_metric(receipts, paid):
    assert "study.margin=0.1" in receipts("plan", *paid, "study.margin=10", code=2).err
    assert "no upper bound" in receipts("plan", *paid, "study.margin=1", "study.metric=seconds").err


def test_noise_comes_with_what_is_still_possible(receipts):
    assert "The true difference may be anywhere from -21 to +16 points" in receipts.report(SECOND)["answer"]


def test_compare_takes_a_question(receipts, paid, endpoint):
    receipts.run(*paid, "name=a", "poems=10")
    endpoint.script = lambda exchange: exchange.truncate() if exchange.attempt == 1 else exchange.answer()
    receipts.run(*paid, "name=b", "poems=10")
    receipts("compare", "a", "b", "--fail-if-worse")
    asked = "compare", "a", "b", "--fail-if-worse", "--metric"
    assert "worse than a/" in receipts(*asked, "first_attempt_success", code=5).err
    assert "Choose from: verification_rate" in receipts(*asked, "joy", code=2).err
    assert receipts_exp.compare("a", "b", metric="truncation_rate").answer.startswith("Truncation rate for")
    assert "compare those moments too" in receipts("compare", "a", "b", "--metric", "seconds").out
    assert "moments" not in receipts.run(*paid, *TWO, "poems=4", "study.metric=seconds").out


def test_a_sweep_of_nine_ends_in_a_choice(receipts, paid, endpoint):
    def script(exchange):
        needs = {"low": 1, "medium": 50_000, "high": 200_000}[effort(exchange)]
        is_lucky = random.Random(exchange.key).random() < 0.9
        exchange.answer() if exchange.budget > needs and is_lucky else exchange.truncate()

    endpoint.script = script
    words = "experiment=effort_sweep", "model.budget=30000,60000,120000", "poems=30", "cap=50"
    assert "Raise `poems`" in receipts.run(*paid, *words).err
    report, page = receipts.report("effort_sweep"), receipts("report", "effort_sweep").out
    (choice,) = report["choices"]
    assert (len(choice["ruled_out"]), len(choice["may_be_as_good"])) == (4, 4)
    assert choice["stopped"] == choice["ruled_out"]
    assert report["answer"].startswith("The best so far is effort=")
    assert "worse: effort=medium budget=30000 (0%) and every group with effort=high." in report["answer"]
    assert len(report["answer"].split()) < 70
    assert sum(each["primary"] for each in report["differences"]) == 36
    assert (page.count("ruled out, stopped"), page.count("could be noise") <= 4) == (4, True)
    assert len(page.splitlines()) < 280
    assert [row.split("|")[4].strip() for row in page.splitlines() if row.startswith("| effort=high  ")] == [
        "0 of 3"
    ]
    (advice,) = (line for line in page.splitlines() if "would settle" in line)
    assert "high" not in advice
    assert ("poems=" in advice, "cap=" in advice) == (True, False)


def test_a_slow_call_holds_up_no_group_while_the_test_is_far_from_settled(receipts, paid, endpoint):
    release, passed = threading.Event(), []

    def script(exchange):
        if exchange.sample == "18":
            release.set()
        if (effort(exchange), exchange.sample) != ("low", "10"):
            return exchange.answer()
        exchange.hold(release)
        return passed.append(release.is_set())

    endpoint.script = script
    receipts.run(*paid, "-m", "model.effort=low,medium,high", "study.stop_early=true", "poems=20")
    assert passed == [True]


def test_a_study_that_is_too_small_says_so_first_and_names_what_buys_more(
    receipts, paid, with_data, endpoint
):
    plan = receipts_exp.plan("experiment=effort_sweep")
    assert 0.6 < plan.smallest_difference < 0.85
    assert plan.smallest_difference_cached < 0.45
    assert plan.samples_per_group_cached > 4 * plan.samples_per_group
    (warning,) = plan.warnings
    assert all(cure in warning for cure in ("condition=sampled", "caches", "two groups"))
    assert repr(plan).split("\n\n")[1].startswith("> **Warning:** With")
    assert receipts_exp.plan("experiment=effort_sweep", "condition=sampled").warnings == []
    assert receipts_exp.plan("experiment=eval").warnings == []
    endpoint.script = lambda exchange: exchange.refuse(401)
    assert receipts.run(*paid[1:], "experiment=effort_sweep", code=4).err.startswith(f"Warning: {warning}")


def test_stopping_early_on_clusters_is_advised_against(receipts, with_data):
    words = "-m", "task=beam", "memory=no_memory,recent", "beam.limit=1", "beam.limit_stimuli=1"
    assert "A fixed size is cheaper" in receipts("plan", *words, "study.stop_early=true").err


def test_a_study_that_release_1_1_settled_buys_nothing_until_a_limit_is_raised(receipts, paid, endpoint):
    """That release wrote the folder, from the scripted endpoint's replies. Never write it anew."""
    shutil.copytree(ROOT / "tests/fixtures/format-1/stopped", "runs/eval")
    words = *paid, *TWO[:2], "condition=last10", "model.name=test-double", "study.stop_early=true"
    before = json.loads(Path("runs/eval/run_status.json").read_text())["groups"]
    assert receipts_exp.plan(*words[:4], *words[5:], "poems=30", multirun=True).calls_left == 0
    for _ in range(2):
        assert "An earlier release ended this study" in receipts.run(*words, "poems=30").err
    assert (endpoint.requests, json.loads(Path("runs/eval/run_status.json").read_text())["groups"]) == (
        [],
        before,
    )
    endpoint.script = Exchange.answer
    receipts.run(*words, "poems=31")
    assert set(Counter(map(effort, endpoint.requests))) == {"low", "medium"}
