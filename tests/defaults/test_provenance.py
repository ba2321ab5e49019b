"""A result belongs to the place, the model, the memory, the code and the whole prompt that made it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

import receipts_exp
from receipts_exp.store import journal
from receipts_exp.store.folder import RunFolder
from tests.support.commands import ROOT
from tests.support.vaults import reader, write_reports, write_sheet

HOSTED = "model.base_url=https://router.huggingface.co/v1"
SERVICE = """
from pathlib import Path

class Service:
    def remember(self, pair):
        pass

    def recall(self, question):
        return [Path("service.txt").read_text()]
"""
SUMS = """
from receipts_exp.settings import Settings
from receipts_exp.task import GroupSpec, Metric, Request, Result, Stage, TaskInfo

class Sums(Settings):
    count: int

    def traits(self):
        return {}

    def open(self, setup):
        return Task(self.count)

class Task:
    info = TaskInfo("sums", "sum", (Metric("right", "right", "rate"),), paired=True)

    def __init__(self, count):
        self.stage = Stage("answer", "model", {})
        self.spec = GroupSpec({"condition": "sums"}, {}, [str(n) for n in range(count)], [self.stage])

    def samples(self):
        return ((id, int(id)) for id in self.spec.samples)

    async def solve(self, number, model):
        await model.ask(Request(self.stage, f"Say {number}."), parse=str)
        return Result("completed", {"right": float(number < LIMIT)})
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_a_mock_s_replies_never_stand_for_the_hosted_model_s(receipts, paid):
    receipts.run(*paid, "poems=2")
    plan = receipts("plan", *paid, HOSTED, "poems=2", "--format", "json").json
    assert (plan["name"], plan["calls_left"]) == ("eval-2", 2)
    for command in (["run", *paid, "name=eval"], ["run", *paid, "name=eval", "cap=0"], ["resume", "eval"]):
        assert "never stand for each other" in receipts(*command, HOSTED, code=2).err
    both = f"{HOSTED},{paid[1].partition('=')[2]}"
    assert "never stand for each other" in receipts("plan", "-m", *paid, both, "name=new", code=2).err


def test_a_reply_from_another_served_model_stops_the_run_and_enters_no_mean(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer(model="beam-2026-10")
    receipts.run(*paid, "poems=2")
    endpoint.script = lambda exchange: exchange.answer(model="beam-2026-12")
    assert "model.name=beam-2026-12" in receipts.run(*paid, "poems=20", code=4).err
    group = receipts.group()
    assert (group["completed"], group["failed"], group["served_models"]) == (2, 0, ["beam-2026-10"])
    assert receipts.report()["spend_usd"] == pytest.approx(endpoint.billed)
    assert "was served as beam-2026-10." in receipts("report", "eval").out
    endpoint.script = lambda exchange: exchange.answer(model="Beam-2026-10")
    receipts.run(*paid, "poems=20")
    assert receipts.group()["completed"] == 20


def test_groups_of_different_served_models_are_named_by_them(receipts, paid, endpoint):
    for condition, served in {"full": "old", "last10": "new"}.items():
        endpoint.script = lambda exchange, served=served: exchange.answer(model=served)
        receipts.run(*paid, "poems=2", f"condition={condition}")
    assert "(served by old)" in receipts.report()["answer"]


def test_a_stored_group_of_two_served_models_gets_no_verdict(receipts, paid):
    receipts.run(*paid, "-m", "condition=full,last10", "poems=4")
    index = RunFolder(Path("runs/eval")).journal()
    lines = []
    for record in index.read():
        texts = index.reply(index.calls[record.call]) if record.record == "settle" else ()
        is_last = record is index.records[-1]
        lines.append(journal.encode(replace(record, model="other") if is_last else record, *texts))
    index.path.write_bytes(b"".join(lines))
    assert receipts.report()["differences"] == []
    assert "cannot stand for each other" in receipts("report", "eval").out


@pytest.fixture
def service(receipts, qa):
    rows = write_reports(10, 900)
    write({"mine/service.py": SERVICE, "mine/memory/service.yaml": "_target_: service.Service"})
    write({"service.txt": " ".join(row[2] for row in rows)})
    words = "--config-dir", "mine", "task=qa", *qa, "memory=service", "grader=contains"
    receipts.run(*words)
    assert receipts.group("qa")["metrics"]["score"] == 1
    return words


def test_a_user_s_memory_is_asked_again_and_only_new_prompts_are_paid_for(receipts, service, endpoint):
    receipts.run(*service)
    assert len(endpoint.requests) == 10
    working = Path("service.txt").read_text()
    write({"service.txt": "503"})
    receipts.run(*service)
    assert (receipts.group("qa")["metrics"]["score"], len(endpoint.requests)) == (0, 20)
    write({"service.txt": working})
    receipts.run(*service)
    assert (receipts.group("qa")["metrics"]["score"], len(endpoint.requests)) == (1, 20)


def test_old_scores_do_not_stand_where_the_memory_cannot_be_scored_anew(receipts, service):
    write({"service.txt": "503"})
    receipts.run(*service, "cap=0", code=3)
    assert (receipts.group("qa")["pending"], receipts.group("qa")["metrics"]["score"]) == (10, None)
    Path("service.txt").unlink()
    receipts.run(*service, code=2)
    assert receipts.group("qa")["metrics"]["score"] is None


def test_a_corrected_answer_does_not_keep_its_old_grade_under_the_cap(receipts, qa):
    rows = write_reports(4, 600)
    receipts.run("task=qa", *qa)
    write_sheet([[rows[0][0], "tin"], *rows[1:]])
    receipts.run("task=qa", *qa, "cap=0", code=3)
    assert (receipts.group("qa")["completed"], receipts.group("qa")["pending"]) == (3, 1)


def test_every_row_is_scored_by_today_s_code(receipts, paid, endpoint):
    task = "# @package _global_\ndefaults: [/model: beam, _self_]\nguess: {attempts: 1, budget_share: 0.01}\n"
    write(
        {
            "mine/task/sums.yaml": task
            + "task: {_target_: adding.Sums, head: condition, roles: [model]}\ncount: 10"
        }
    )
    endpoint.script = lambda exchange: exchange.answer("Yes.")

    def means(limit, *words):
        write({"mine/adding.py": f"{SUMS}\nLIMIT = {limit}{' ' * limit}"})
        run = receipts_exp.run("task=sums", *paid[1:], *words, multirun=True, config_dir="mine")
        return run.samples.groupby("label").right.agg(["mean", "count"]).values.tolist()

    assert means(10, "model.effort=low,high") == [[1, 10], [1, 10]]
    assert means(7, "count=3") == [[0.7, 10], [0.7, 10]]
    assert means(1, "count=2") == [[0.1, 10], [0.1, 10]]
    assert len(endpoint.requests) == 20


def cutting(script, window):
    """The endpoint reads only the end of a long prompt, and counts that."""

    def cut(exchange):
        message = exchange.body["messages"][-1]
        text = exchange.prompt
        message["content"] = text[-window * 7 // 2 :]
        script(exchange)

    return cut


@pytest.mark.parametrize("window", [11_500, 15_000])
def test_a_cut_prompt_enters_no_verdict(receipts, qa, endpoint, window):
    write_reports(30, 63_000)
    endpoint.script = cutting(reader, window)
    receipts.run("experiment=qa", *qa, "memory=in_context,bm25", "grader=contains")
    report, groups = receipts.report("qa"), list(receipts.groups("qa").values())
    assert [(group["prompt_cut"], group["metrics"]["score"]) for group in groups] == [
        (True, None),
        (False, 1),
    ]
    assert not any(difference["significant"] for difference in report["differences"])
    assert "the endpoint cut the prompt of reading everything" in report["answer"]


@pytest.mark.parametrize(("window", "is_cut"), [(14_000, True), (10**6, False)])
def test_a_count_that_ignores_the_question_s_length_shows_a_cut(receipts, qa, endpoint, window, is_cut):
    rows = write_reports(6, 63_000)
    write_sheet([[row[0] + " Please say." * place, row[1]] for place, row in enumerate(rows)])
    endpoint.script = cutting(reader, window)
    receipts.run("task=qa", *qa, "memory=in_context", "grader=contains")
    assert receipts.group("qa")["prompt_cut"] == is_cut


@pytest.mark.parametrize("dashes", [8000, 200_000])
def test_text_that_only_has_fewer_tokens_is_not_taken_for_cut(receipts, qa, endpoint, dashes):
    rows = write_reports(6, 40_000)
    write({"reports/rules.md": "-" * dashes})
    write_sheet([[row[0] + " Please say." * place, row[1]] for place, row in enumerate(rows)])
    endpoint.tokenize = lambda text: len(re.sub("-+", "-", text)) * 2 // 7
    receipts.run("experiment=qa", *qa, "memory=in_context,bm25", "grader=contains", "memory.tokens=4000")
    assert [group["prompt_cut"] for group in receipts.groups("qa").values()] == [False, False]


def test_a_perfect_reader_behind_a_small_window_does_not_fall_short(receipts, paid, endpoint, with_data):
    def perfect(exchange):
        questions = re.findall(r"^\d+\. (.*)", exchange.prompt.rpartition("</text>")[2], re.MULTILINE)
        found = (re.search(facts[question], exchange.prompt) for question in questions)
        exchange.answer(json.dumps({"answers": [match[1] if match else "" for match in found]}))

    listed = yaml.safe_load((ROOT / "receipts_exp/tasks/needles/facts.yaml").read_text())
    facts = {x["paraphrase"]: re.escape(x["fact"]).replace(r"\{name\}", r"(\w+)") for x in listed}
    endpoint.script = cutting(perfect, 11_500)
    report = receipts.run("experiment=context_length", *paid[1:], "--format", "json").json
    assert [(x["holds_to"], x["fails_at"]) for x in report["context_lengths"]] == [(8000, None)]
    assert "cut a prompt of 16,000 tokens" in report["answer"]


def test_a_document_in_a_script_with_fewer_tokens_is_not_taken_for_cut(receipts, qa, endpoint):
    write({"reports/en.md": "The river ran on. " * 500, "reports/th.md": "แม่น้ำไหลต่อไป " * 330})
    write_sheet([[f"Is vault{n} here?", "yes", "", "", name] for n, name in enumerate(("en.md", "th.md"))])
    endpoint.tokenize = lambda text: round(sum(0.29 if letter.isascii() else 0.38 for letter in text))
    receipts.run("task=qa", *qa, "memory=in_context", "grader=contains")
    assert not receipts.group("qa")["prompt_cut"]
