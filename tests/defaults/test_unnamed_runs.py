"""Unrelated data never joins a run that the user did not name, and an export holds only its own report's."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.commands import stored_bytes, write_chat
from tests.support.vaults import write_reports, write_sheet


@pytest.fixture
def words(qa):
    return ["task=qa", *qa, "memory=in_context", "grader=contains"]


def runs():
    return sorted(path.parent.name for path in Path("runs").glob("*/run.json"))


def chat(path="chat.jsonl", people=("Adelheid", "Bartholomew"), days=20, year=2023):
    rows = [(f"{year}-01-{n + 1:02}", people[n % 2], f"the pears were ripe on day {n}") for n in range(days)]
    return f"conversation.path={write_chat(path, rows)}"


def test_two_clients_get_a_folder_each_and_go_back_to_it(receipts, words, endpoint):
    write_reports(3, 600)
    shutil.copytree("reports", "second")
    Path("second/part 0.md").write_text("Quince is the second client's secret.")
    receipts.run(*words)
    assert "this run is qa-2" in receipts.run(*words, "qa.documents=second").err
    made = len(endpoint.requests)
    receipts.run(*words)
    shutil.rmtree("runs/qa")
    receipts.run(*words, "qa.documents=second")
    assert (runs(), len(endpoint.requests)) == (["qa-2"], made)


def test_a_second_sheet_displaces_nothing(receipts, words):
    rows = write_reports(6, 900)
    for name, part in {"first.csv": rows[:4], "second.csv": rows[3:]}.items():
        write_sheet(part, name)
        receipts.run(*words, f"qa.questions={name}")
    assert [receipts.group(run)["completed"] for run in runs()] == [4, 3]


def test_edits_and_moves_stay_in_their_run(receipts, words, endpoint):
    rows = write_reports(6, 900)
    receipts.run(*words)
    write_sheet(rows[:2])
    receipts.run(*words)
    shutil.move("reports", "moved")
    receipts.run(*words, "qa.documents=moved")
    assert len(endpoint.requests) == 6
    Path("moved/part 1.md").write_text("Edited.")
    receipts.run(*words, "qa.documents=moved")
    assert runs() == ["qa"]


def test_a_name_joins_whatever_the_user_gives(receipts, words):
    write_reports(3, 600)
    receipts.run("task=qa", "retrieval_only=true", "name=qa")
    receipts.run(*words, "name=qa")
    assert runs() == ["qa"]


def test_another_chat_gets_its_own_run_even_at_the_same_path(receipts):
    receipts.run(chat(), "picker=lexical", "poems=1")
    receipts.run(chat(days=25), "picker=lexical", "poems=1")
    assert runs() == ["eval"]
    receipts.run(chat(people=("Cy", "Di"), year=2024), "picker=lexical", "poems=1")
    assert runs() == ["eval", "eval-2"]


def test_an_export_without_text_has_stand_in_names(receipts, paid):
    path = chat()
    receipts.run(*paid[1:], path, "poems=2", "conversation.giver=Bartholomew")
    receipts("export", "eval", "out", "--no-text")
    assert [name for name in (b"Adelheid", b"Bartholomew") if name in stored_bytes("out")] == []
    assert "from Person 1 to Person 2" in Path("out/README.md").read_text()
    receipts("import", "out", "--name", "back")
    assert receipts.group("back")["metrics"] == receipts.group()["metrics"]
    receipts("import", "out", "--name", "whole", path, "conversation.giver=Bartholomew")
    assert "Bartholomew" in receipts("show", "whole").out


def test_an_export_holds_no_skipped_name_or_deleted_question_but_all_the_cost(receipts, qa, endpoint):
    rows = write_reports(6, 900)
    Path("reports/layoffs.xyz").write_text("?")
    words = "experiment=qa", *qa, "memory=in_context,no_memory"
    receipts.run(*words)
    write_sheet(rows[:5])
    receipts.run(*words)
    receipts("export", "qa", "out")
    exported = stored_bytes("out")
    assert b"layoffs" not in exported
    assert b"code of vault5?" not in exported
    assert b'"text":"pewter5"' not in exported
    assert b'"text":"pewter4"' in exported
    receipts("import", "out", "--name", "back")
    then, now = receipts.report("qa"), receipts.report("back")
    assert now["spend_usd"] == then["spend_usd"]
    assert [x["p"] for x in now["differences"]] == [x["p"] for x in then["differences"]]


def test_an_export_s_metrics_have_every_group(receipts):
    receipts.run("-m", "experiment=demo", "condition=full,last10", "condition.share=0.2,0.5", "poems=2")
    receipts("export", "demo", "out")
    labels = list(receipts.groups("demo"))
    assert len(labels) == 3
    assert [
        row["group"] for row in csv.DictReader(Path("out/metrics.csv").read_text().splitlines())
    ] == labels
    assert [group["label"] for group in json.loads(Path("out/metrics.json").read_text())["groups"]] == labels


def test_other_documents_at_the_same_path_get_their_own_run(receipts, words):
    write_reports(3, 600)
    receipts.run(*words)
    shutil.rmtree("reports")
    Path("reports").mkdir()
    Path("reports/part 0.md").write_text("Quince is the second client's secret. It has no vaults.")
    receipts.run(*words)
    assert runs() == ["qa", "qa-2"]
