"""Questions about documents, against a scripted reader."""

import json
import re
from pathlib import Path

import pytest

import receipts_exp
from receipts_exp.grading.words import contains, exact, f1
from tests.support.endpoint import delta
from tests.support.judge import is_judged
from tests.support.vaults import reader, write_reports, write_sheet


def scores(receipts, metric="score"):
    return {group["memory"]: group["metrics"][metric] for group in receipts.report("qa")["groups"]}


def test_reading_everything_is_set_against_retrieval(receipts, qa, endpoint):
    write_reports(30, 200_000)
    planned = receipts("plan", "experiment=qa", *qa, "--format", "json").json
    receipts.run("experiment=qa", *qa)
    found, report = scores(receipts), receipts.report("qa")
    assert (found["in_context"], found["bm25"], found["no_memory"]) == (1, 1, 0)
    assert scores(receipts, "evidence_recall") == found
    assert re.fullmatch(
        r"Score is 100% at \$0.00\d+ a question for reading everything. "
        r"That cannot be told from bm25 \(100% at .*"
        r"That is better than recent \(1\d% at \$0.00\d+\) and reading nothing \(0% at .*",
        report["answer"],
    )
    assert report["spend_usd"] < planned["worst_usd"]
    assert report["groups"][0]["controls_right"] == 1
    whole = [each.body["messages"][0]["content"] for each in endpoint.requests if len(each.prompt) > 190_000]
    assert (len(whole), len({parts[0]["text"] for parts in whole})) == (30, 1)
    assert "[part 2.md]" in whole[0][0]["text"]
    assert set(receipts_exp.load_run("qa").samples.category) == {"odd", "even"}


def test_only_what_changed_in_the_sheet_is_paid_for(receipts, qa, endpoint):
    def paid_for(*words):
        write_sheet(rows)
        endpoint.requests.clear()
        receipts.run("task=qa", "judge_controls=false", *qa, *words)
        return [is_judged(each) for each in endpoint.requests]

    rows = write_reports(6, 6000)
    assert len(paid_for()) == 12
    rows.reverse()
    assert paid_for() == []
    rows[0][0] = "Please, " + rows[0][0]
    assert (paid_for(), receipts.group("qa")["attempted"]) == ([False, True], 6)
    rows[1][1] = "copper"
    assert (paid_for(), scores(receipts)) == ([True], {"bm25": pytest.approx(5 / 6)})
    assert paid_for("grader=exact") == []
    assert receipts.groups("qa").popitem()[1]["metrics"]["score"] == pytest.approx(5 / 6)
    assert not any("added" in text for text in receipts.report("qa")["warnings"])


def test_a_question_may_name_its_document_and_text_stays_text(receipts, qa, endpoint):
    rows = write_reports(3, 600)
    rows[1][0] += " ${oc.env:HOME} {{ 1 + 1 }} <b>"
    rows[1][4], rows[2][4] = "reports\\Part 1.md", "part 0"
    write_sheet(rows, "reports/sheet.csv")
    words = (
        "task=qa",
        *qa,
        "qa.questions=reports/sheet.csv",
        "grader=contains",
        "-m",
        "memory=in_context,recent",
    )
    receipts.run(*words, "memory.tokens=100")
    prompt = next(each.prompt for each in endpoint.requests if "{{ 1 + 1 }}" in each.prompt)
    assert ("${oc.env:HOME}" in prompt, re.findall(r"\[part \d", prompt)) == (True, ["[part 1"])
    assert not any("sheet.csv" in each.prompt for each in endpoint.requests)
    assert scores(receipts) == {"in_context": pytest.approx(2 / 3), "recent": pytest.approx(1 / 3)}
    page = receipts("report", "qa", "--format", "html").out
    assert "<b>" not in page
    assert re.search(r"<summary>(What is.*?) <mark>", page)[1] == rows[0][0]
    rows[0][4] = "missing.pdf"
    write_sheet(rows, "reports/sheet.csv")
    assert "'missing.pdf' of row 2 was not read" in receipts.run(*words, code=2).err


def test_text_past_the_window_is_said_and_what_the_model_knew_is_warned_of(receipts, qa, endpoint):
    write_reports(4, 40_000)
    endpoint.script = lambda x: x.answer(re.sub(r"(?s).*vault(\d).*", r"pewter\1", x.prompt))
    out = receipts.run("experiment=qa", *qa, "grader=f1", "model.context=8000", "memory.tokens=900").out
    assert "For 4 questions, reading everything does not fit the model's window" in out
    assert "Reading nothing, the model already scores 100%" in out


def test_a_paying_memory_and_an_agent_that_searches_work_too(receipts, qa, endpoint):
    def script(exchange):
        if is_judged(exchange):
            facts = re.findall(r"The code of \w+ is \w+\.", exchange.prompt)
            return exchange.answer(json.dumps({"facts": [{"date": "", "fact": each} for each in facts]}))
        if exchange.body["messages"][-1]["role"] == "tool":
            return reader(exchange)
        query = json.dumps({"query": exchange.body["messages"][-1]["content"]})
        return exchange.write(
            delta("tool_calls", tool_calls=[{"function": {"name": "recall", "arguments": query}}])
        )

    write_reports(4, 4000)
    endpoint.script = script
    receipts.run("task=qa", *qa, "grader=exact", "memory=facts", "agent=tool_use")
    run = receipts_exp.load_run("qa")
    assert (scores(receipts), run.samples.cost_usd.sum()) == ({"facts": 1}, pytest.approx(run.spend_usd))
    assert "documents" in endpoint.requests[-1].body["messages"][0]["content"]


def test_it_stops_early(receipts, qa, endpoint):
    write_reports(60, 6000)
    words = "experiment=qa", *qa, "memory=in_context,no_memory", "grader=exact", "study.stop_early=true"
    for _ in range(2):
        assert "is better than reading nothing" in receipts.run(*words).out
    assert len(set(endpoint.keys)) == len(endpoint.keys) < 40


def test_the_example_needs_no_file_and_no_token(receipts):
    assert receipts("plan", "experiment=qa", "--format", "json").json["calls_left"] > 64
    done = receipts.run("experiment=qa", "retrieval_only=true", "memory.tokens=600")
    found = scores(receipts, "evidence_recall")
    assert 1 == found["in_context"] > found["bm25"] > found["recent"] > found["no_memory"] == 0
    assert "not in the text" not in done.err


def test_retrieval_works_in_any_script_and_a_quotation_counts_wherever_it_occurs(receipts):
    filler = "Ветер дует над полем. " * 300
    Path("книга.txt").write_text(
        f"Ключ лежит под камнем. {filler} Старый сторож сказал: ключ лежит\nпод камнем! {filler}"
    )
    write_sheet([["Что сказал старый сторож?", "ключ", "Ключ лежит под камнем", "", ""]])
    words = "qa.documents=книга.txt", "qa.questions=questions.csv", "retrieval_only=true", "memory.tokens=300"
    receipts.run("task=qa", *words)
    assert scores(receipts, "evidence_recall") == {"bm25": 1}


@pytest.mark.parametrize(
    ("reply", "right", "grades"),
    [
        ("The Old Grumble!", "old grumble", (1, 1, 1)),
        ("pewter12", "pewter1", (0, 0, 0)),
        ("It is 6,340 kg", "6340", (0, 1, 0.4)),
        ("3.5", "3", (0, 0, 0)),
        ("-5", "5", (0, 0, 0)),
        ("the U.S.", "US", (1, 1, 1)),
        ("B", "A", (0, 0, 0)),
        ("a", "A", (1, 1, 1)),
        ("", "?", (0, 0, 0)),
        ("是北京", "北京", (0, 1, 0.8)),
    ],
)
def test_the_free_graders(reply, right, grades):
    assert (exact(reply, right), contains(reply, right), f1(reply, right)) == pytest.approx(grades)


def test_another_document_costs_nothing_and_the_current_answer_comes_first(receipts, qa, endpoint):
    rows = write_reports(3, 3000)
    write_sheet([[*row[:4], f"part {n}.md"] for n, row in enumerate(rows)])
    receipts.run("experiment=qa", *qa, "grader=contains")
    calls = len(endpoint.requests)
    Path("reports/unrelated.txt").write_text("Nothing to see.")
    receipts.run("experiment=qa", *qa, "grader=contains")
    assert len(endpoint.requests) == calls
    assert receipts.report("qa")["answer"].index("With earlier documents") > 0
