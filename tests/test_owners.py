"""Each figure has one owner, so every place that shows it agrees."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import receipts_exp
from receipts_exp.store import journal
from receipts_exp.tasks.poems.task import Scorer
from tests.review.scripts import agreeable, picker
from tests.support.commands import ROOT, TOKEN, write_chat
from tests.support.judge import agent_and_judge, is_judged
from tests.tasks.beam.builders import note_taker, write_chats
from tests.test_format_1 import FIXTURES, MADE_WITH

TWO_STAGES = """
from receipts_exp.settings import Settings
from receipts_exp.task import GroupSpec, Metric, Rejected, Request, Result, Stage, TaskInfo

def words(reply):
    if len(reply) < 2:
        raise Rejected("invalid-response", "Too short.")
    return reply.split()

class Twice(Settings):
    second: str
    stand_in: str | None
    def traits(self):
        return {}
    def open(self, setup):
        return Task(self)

class Task:
    info = TaskInfo("twice", "essay", (Metric("x", "x", "rate"),))
    def __init__(self, settings):
        self.stand_in = settings.stand_in
        self.stages = [Stage(name, "model", {}) for name in ("draft", settings.second)]
        stages = list({stage.name: stage for stage in self.stages}.values())
        self.spec = GroupSpec({"kind": "twice"}, {}, ["0", "1"], stages)
    def samples(self):
        return ((id, id) for id in self.spec.samples)
    async def solve(self, id, model):
        draft = await model.ask(Request(self.stages[0], "Write.", stand_in=self.stand_in), words)
        for word in draft[:1] if draft != ["perfect"] else []:
            await model.ask(Request(self.stages[1], f"Improve {word}", step="again"), str)
        return Result("completed", {"x": 1.0})
"""


def as_run(receipts, run, *words):
    return receipts("whatif", run, *words, "--format", "json").json["rows"][-1]


def assert_costs_agree(receipts, name):
    run, (group,) = receipts_exp.load_run(name), receipts.report(name)["groups"]
    assert run.samples.cost_usd.sum() == pytest.approx(group["cost_usd"])
    assert run.samples.cost_usd.mean() == pytest.approx(group["metrics"]["cost_usd"])
    assert run.groups.cost_usd[0] == pytest.approx(group["cost_usd"])
    assert run.groups.cost_usd_per_sample[0] == pytest.approx(group["metrics"]["cost_usd"])
    replayed = as_run(receipts, name)
    for key in ("cost_usd", "cost_per_completed_usd", "seconds_per_completed"):
        assert replayed[key] == pytest.approx(group[key]), key


def test_shared_calls_cost_the_same_everywhere(receipts, judged, endpoint):
    endpoint.script = note_taker
    receipts.run(*judged, *write_chats(), "memory=facts", "name=eval", "judge_controls=true")
    calls = receipts_exp.load_run("eval").calls
    own = calls[calls["sample"] != "controls"]
    assert len(own) == len(calls) - 10
    assert receipts.group()["cost_usd"] == pytest.approx(own.cost_usd.sum())
    assert_costs_agree(receipts, "eval")


def test_corrected_calls_cost_the_same_everywhere(receipts):
    shutil.copytree(ROOT / "tests/fixtures/format-2/corrections", "runs/old")
    assert_costs_agree(receipts, "old")


def test_a_what_if_costs_what_the_run_would_have(receipts, paid, endpoint):
    def script(exchange):
        usage = {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 8000}}
        choice = {"message": {"content": exchange.good_poem()}, "finish_reason": "stop"}
        if exchange.budget < 4000:
            choice = {"message": {"content": "{"}, "finish_reason": "length"}
        reply = {"choices": [choice], "usage": usage | {"completion_tokens": min(4000, exchange.budget)}}
        exchange.write(json.dumps(reply | {"service_tier": "flex"}).encode())

    endpoint.script = script
    words = *paid, "model=openai", "model.api_key_env=null", "model.tier=flex", "poems=2", "retry.times=0"
    receipts.run(*words)
    for number, change in enumerate(("model.budget=1000", "model.price.output=7", "model.price.input=3")):
        receipts.run(*words, change, f"name=other{number}")
        really = receipts.report(f"other{number}")["spend_usd"]
        assert as_run(receipts, "eval", change)["cost_usd"] == pytest.approx(really), change


def test_a_judge_passes_through_the_life_cycle_of_a_run(receipts, paid, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    endpoint.script = picker
    receipts.run(*paid, "poems=1", "condition=last10")
    endpoint.script = agreeable
    judge = "judge", "eval", "tracking.enabled=false", f"judge.base_url={endpoint.url}"
    receipts(*judge, "rubric.controls_each=1")
    spend = receipts.report()["spend_usd"]
    assert json.loads(Path("runs/eval/run_status.json").read_text())["spend_usd"] == spend
    sittings = [json.loads(path.read_text()) for path in Path("runs/eval/sittings").iterdir()]
    assert sorted((each["command"], each["status"]) for each in sittings) == [
        ("judge", "finished"),
        ("run", "finished"),
    ]

    elsewhere = f"judge.base_url={endpoint.url.replace('127.0.0.1', 'localhost')}"
    for flags in ((), ("--plan",)):
        assert "Left to pay for: 0 calls" in receipts(*judge, "rubric.controls_each=1", elsewhere, *flags).err
    calls, dearer = len(endpoint.requests), ("judge.price.input=100", "judge.price.output=100")
    done = receipts(*judge, *dearer, "cap=0.25", "judge.budget=4096", "rubric.controls_each=1", code=None)
    assert "price of" in done.err
    assert receipts.report()["spend_usd"] > 0.25
    assert len(endpoint.requests) == calls


@pytest.fixture
def beam(judged):
    return [*judged[:-1], *write_chats(), "name=eval"]


@pytest.mark.parametrize("grade", [7, 0.7, "great", True])
def test_a_grade_off_the_scale_is_an_invalid_reply(receipts, beam, endpoint, grade):
    endpoint.script = lambda exchange: agent_and_judge(exchange, grade)
    receipts.run(*beam, "retry.times=0")
    group = receipts.group()
    assert (group["unjudged"], group["metrics"]["score"]) == (group["attempted"], None)


@pytest.mark.parametrize("is_careful", [True, False])
def test_beam_s_scores_come_with_controls(receipts, beam, endpoint, is_careful):
    def script(exchange):
        response, _, criterion = exchange.prompt.partition("<response>")[2].partition("<criterion>")
        is_met = is_judged(exchange) and criterion.partition("</")[0].strip() in response
        agent_and_judge(exchange, int(is_met or not is_careful))

    endpoint.script = script
    for _ in range(2):
        receipts.run(*beam, "-m", "memory=bm25,no_memory")
    report = receipts.report()
    assert sum("/controls/" in key for key in endpoint.keys) == 10
    assert [group["controls_right"] for group in report["groups"]] == [1 if is_careful else 0.5] * 2
    assert any(each["metric"] == "score" for each in report["differences"]) == is_careful
    assert ("the judge failed its controls" in receipts("report", "eval").out) != is_careful


def test_a_judge_is_distrusted_in_every_group_that_it_graded(receipts, beam, endpoint):
    receipts.run(*beam, "-m", "memory=bm25,no_memory", "judge_controls=false")
    receipts.run(*beam, "-m", "memory=bm25,recent")
    assert not any(each["metric"] == "score" for each in receipts.report()["differences"])
    assert [group["controls_right"] for group in receipts.groups().values()] == [0.5] * 3


def test_unusable_controls_are_redone_and_lose_no_probe_in_a_what_if(receipts, beam, endpoint):
    endpoint.script = lambda x: x.answer("?") if x.sample == "controls" else agent_and_judge(x)
    receipts.run(*beam, "retry.times=0")
    assert receipts.group()["controls_right"] == 0
    endpoint.script = agent_and_judge
    receipts.run(*beam, "retry.times=0", "redo_failed=true")
    assert receipts.group()["controls_right"] == 0.5
    assert as_run(receipts, "eval", "retry.times=0")["completed"] == 4


def test_a_released_beam_run_keeps_its_grades_and_pays_for_no_control_unasked(receipts, beam, endpoint):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    before, path = receipts.groups("beam"), Path("beam/calls.jsonl")
    lines = [
        line.replace(rb"{\"grade\": 0.5}", rb"{\"grade\": 0.6}") for line in path.read_bytes().splitlines()
    ]
    assert any(rb"0.6}" in line for line in lines)
    path.write_bytes(b"".join(journal._sealed(line[: -journal._SEAL]) + b"\n" for line in lines))
    Path("beam/runs.jsonl").unlink()
    words = *MADE_WITH["beam"], *beam[:3], "output_dir=beam"
    receipts.run(*words)
    receipts.run(*words, "~judge_controls", "~task.earlier_values")  # as in a copy of that release's conf/
    assert endpoint.requests == []
    assert [g["metrics"]["score"] for g in receipts.groups("beam").values()] == [
        g["metrics"]["score"] for g in before.values()
    ]
    receipts.run(*words, "judge_controls=true")
    assert len(endpoint.requests) == 10


def test_a_resume_reads_the_journal_once(receipts, paid, monkeypatch):
    receipts.run(*paid, "poems=5")
    decode, lines = journal.Journal._decode, []
    monkeypatch.setattr(
        journal.Journal, "_decode", lambda self, line: lines.append(line) or decode(self, line)
    )
    receipts.run(*paid, "poems=6")
    assert len(lines) == 10


@pytest.mark.parametrize("second", ["edit", "draft"])
def test_a_worst_case_covers_every_stage_or_is_unknown(receipts, paid, endpoint, second):
    Path("mine/task").mkdir(parents=True)
    Path("mine/twice.py").write_text(TWO_STAGES)
    Path("mine/task/twice.yaml").write_text(
        "# @package _global_\ndefaults: [/model: beam, _self_]\nguess: {attempts: 1, budget_share: 0}\n"
        f"task: {{_target_: twice.Twice, head: none, roles: [model]}}\nsecond: {second}\nstand_in: null\n"
    )
    words = "--config-dir", "mine", "task=twice", "retry.times=0", *paid[1:]
    assert "The worst case is unknown" in receipts("plan", *words).out
    assert receipts("plan", *words, "--format", "json").json["worst_usd"] is None
    if second == "edit":
        assert "The worst case is unknown" in receipts("plan", *words, "stand_in=perfect").out
    worst = receipts("plan", *words, "stand_in=words", "--format", "json").json["worst_usd"]
    endpoint.script = lambda exchange: exchange.answer("some words", completion=exchange.budget)
    receipts.run(*words)
    assert worst / 2 < endpoint.billed <= worst
    sys.modules.pop("twice")


def test_rows_are_scored_again_only_by_other_code(receipts, paid, monkeypatch):
    def scored(*words):
        calls.clear()
        receipts.run(*paid, *words)
        return len(calls)

    result, calls = Scorer.result, []
    monkeypatch.setattr(Scorer, "result", lambda *given: calls.append(1) or result(*given))
    assert [scored("poems=3"), scored("poems=3"), scored("poems=4")] == [3, 0, 1]
    monkeypatch.setattr("receipts_exp.tasks.poems.settings.package_code", lambda: "a later release")
    assert [scored("poems=2"), scored("poems=4"), scored("poems=4")] == [4, 4, 0]


def test_rows_are_scored_again_when_a_message_with_no_snippet_changes(receipts, paid, endpoint):
    def script(exchange):
        exchange.answer(exchange.good_poem().replace("a note", r"As in \"plum tart\"."))

    def false_quotes(short):
        rows = [(f"2024-01-{1 + n // 2:02}", "AB"[n % 2], f"We spoke of pear number {n}.") for n in range(50)]
        write_chat("chat.jsonl", [*rows[:9], (rows[9][0], "A", short), *rows[9:]])
        receipts.run(*paid[1:], "conversation.path=chat.jsonl", "poems=1")
        return receipts_exp.load_run("eval").samples.detail[0]["lines"][0]["false_quotes"]

    endpoint.script = script
    assert false_quotes("plum tart") != false_quotes("fig roll")
    assert len(endpoint.requests) == 1
