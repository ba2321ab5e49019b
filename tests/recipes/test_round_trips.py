"""Every task's export and import. The replies come from scripts, not from a model."""

import json
import random
import shutil
from pathlib import Path

import pytest

from receipts_exp import load_run
from receipts_exp.conversation.gallery import Gallery
from tests.support.commands import ROOT, stored_bytes, write_chat
from tests.support.endpoint import poem
from tests.support.judge import agent_and_judge
from tests.support.vaults import write_sheet
from tests.tasks.beam.builders import write_chats
from tests.tasks.needles.test_needles import reader

MARK = "Zyxmark"


def poems(paid, judged, endpoint):
    rows = [
        (f"2020-{n % 12 + 1:02}-01", f"{MARK}{'ab'[n % 2]}", f"{MARK} wrote line {n} here") for n in range(60)
    ]
    write_chat(f"{MARK}.jsonl", sorted(rows))

    def script(call):
        if "reason" in call.body["response_format"]["json_schema"]["schema"]["properties"]:
            return call.answer(json.dumps({"reason": MARK, "grade": "supported"}))
        return call.answer(poem([f"s{n}" for n in range(8)], MARK), reasoning=MARK)

    endpoint.script = script
    names = f"conversation.names={MARK}a=Ann; {MARK}b=Bob"
    own = f"occasions=[{MARK}day]", f"prompt.after={MARK}", f"label={MARK}", f"+model.extra_body.{MARK}=1"
    files = [f"conversation.path={MARK}.jsonl", names, f"++model.extra_body.{MARK}=1"]
    return ["-m", paid[1], "condition=full,random", "poems=2", *files[:2], *own], [paid[1], *files]


def beam(paid, judged, endpoint):
    write_chats(f"{MARK}.json", count=2, pairs=3)
    path = Path(f"{MARK}.json")
    path.write_text(path.read_text().replace('"content": "', f'"content": "{MARK} '))
    needed = [*judged[:2], f"beam.local_path={path}"]
    return ["-m", "task=beam", "memory=bm25,no_memory", *needed], needed


def qa(paid, judged, endpoint):
    Path(f"{MARK}.md").write_text(f"The {MARK} code is {MARK}one. " * 9)
    write_sheet([[f"{MARK} {n}?", f"{MARK}one", f"{MARK} code", f"{MARK}{n % 2}", ""] for n in range(4)])
    endpoint.script = lambda call: (
        agent_and_judge(call) if "response_format" in call.body else call.answer(MARK)
    )
    needed = [*judged[:2], f"qa.documents={MARK}.md", "qa.questions=questions.csv"]
    return ["experiment=qa", *needed], needed


def locomo(paid, judged, endpoint):
    said = [{"speaker": MARK, "dia_id": "D1:1", "text": MARK}]
    asked = [{"question": MARK, "answer": MARK, "evidence": ["D1:1"], "category": 4}]
    one = {"sample_id": "conv-1", "conversation": {"session_1": said}, "qa": asked}
    Path(f"{MARK}.json").write_text(json.dumps([one]))
    needed = [judged[0], f"locomo.path={MARK}.json"]
    return ["task=locomo", *needed], needed


def needles(paid, judged, endpoint):
    chance, words = random.Random(0), [MARK, "mill", "river", "stone"]
    Path(f"{MARK}.txt").write_text(
        " ".join(f"{' '.join(chance.choices(words, k=9))} {n}." for n in range(500))
    )
    endpoint.script = reader(1500)
    needed = [paid[1], f"needles.text={MARK}.txt"]
    return ["experiment=context_length", *needed], needed


def figures(report):
    groups = [{**group, "imported": None} for group in report["groups"]]
    return json.loads(
        json.dumps({**report, "name": "", "groups": groups}).replace(f'"{report["name"]}/', '"')
    )


@pytest.mark.parametrize("task", [poems, beam, qa, locomo, needles])
def test_a_run_makes_the_round_trip_and_no_marked_word_leaves_without_its_text(
    receipts, paid, judged, endpoint, task
):
    words, needed = task(paid, judged, endpoint)
    receipts.run(*words, "name=made")
    if task is poems:
        assert needed[1] in receipts("judge", "made", judged[1], code=2).err
        receipts("judge", "made", judged[1], needed[1], "rubric.controls_each=1", f"rubric.title={MARK}")
    before, calls = receipts.report("made"), len(endpoint.requests)
    receipts("export", "made", "out")
    rows = list(map(json.loads, Path("out/samples.jsonl").read_text().splitlines()))
    assert len(rows) == sum(group["attempted"] for group in before["groups"])
    recipe = json.loads(Path("out/recipe.json").read_text())
    assert all(group["settings"]["prompt"] and group["data"] for group in recipe["groups"])
    assert [bool(each["rubric"]["prompt"]) for each in recipe["reviews"]] == [True] * (task is poems)
    assert MARK.encode() in stored_bytes("out")
    assert f"{MARK}a".encode() not in stored_bytes("out")

    receipts("import", "out", "--name", "back")
    assert figures(receipts.report("back")) == figures(before)
    receipts("resume", "back", *needed)
    assert len(endpoint.requests) == calls
    after = receipts.report("back")
    assert [x["metrics"] for x in after["groups"]] == [x["metrics"] for x in before["groups"]]
    assert all(group["imported"] for group in after["groups"])

    receipts("import", "out", "--name", "stripped", "--no-text")
    receipts("export", "made", "bare", "--no-text", "--against", "back", "--against", "stripped")
    assert Path("bare/README.md").read_text().count("\n## made against") == 2
    receipts("import", "bare", "--name", "bare")
    for folder in ("bare", "runs/bare", "runs/stripped"):
        names = " ".join(map(str, Path(folder).rglob("*"))).encode()
        assert MARK.lower().encode() not in (stored_bytes(folder) + names).lower()
    bare = receipts.report("runs/bare")
    assert [x["metrics"] for x in bare["groups"]] == [x["metrics"] for x in before["groups"]]
    assert [x["verdict"] for x in bare["differences"]] == [x["verdict"] for x in before["differences"]]
    assert receipts("show", "runs/bare").out
    assert receipts("report", "runs/bare", "--format", "html").out
    assert "cannot go on" in receipts("resume", "runs/bare", code=2).err


def test_an_import_cannot_be_labelled_with_other_settings(receipts, paid):
    receipts.run(*paid, "poems=1", "prompt.after=Edited")
    receipts("export", "eval", "out")
    for word in ("prompt=first_run", "model.effort=high"):
        assert "was made with" in receipts("import", "out", "--name", "back", word, code=2).err
    shutil.rmtree("out/run")
    assert "was made with" in receipts("import", "out", "--name", "back", "prompt=second_run", code=2).err
    receipts("import", "out", "--name", "back")
    assert receipts.group("back")["settings"]["prompt"] == "second_run_edited"


def test_the_published_lines_are_looked_up_in_the_gallery(receipts, shared_data, monkeypatch):
    run = ROOT / "runs/published-second"
    assert "`receipts plan condition=random` downloads it" in " ".join(
        receipts("show", run, "full", 0).out.split()
    )
    monkeypatch.setenv("RECEIPTS_DATA", str(shared_data))
    assert "left out" not in receipts("show", run).out
    letters = Gallery(url="", giver=None, recipient=None).load(shared_data)[0].messages
    lines = load_run(run).lines
    assert len(lines) > 400
    assert set(lines["note"].dropna()) <= {"", "(left out)"}
    assert all(line.text in letters[line.message_ordinal].text for line in lines.itertuples())


def test_only_the_cost_of_a_dropped_group_goes_along(receipts, paid):
    receipts.run(*paid, "-m", "condition=full,last10", "poems=1")
    receipts("drop", "eval", "last10")
    receipts("export", "eval", "out")
    receipts("import", "out", "--name", "back")
    report = receipts.report("back")
    assert (len(report["groups"]), report["spend_usd"]) == (1, receipts.report()["spend_usd"])
    assert [text.endswith("dropped before the export.") for text in report["warnings"]] == [True]
