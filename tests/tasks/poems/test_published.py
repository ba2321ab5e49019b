"""Import, export, and a replay of the published second run over HTTP."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest

from receipts_exp.store.folder import RunFolder
from receipts_exp.store.records import Study
from tests.support.commands import ROOT, stored_bytes
from tests.support.endpoint import Exchange, poem
from tests.support.replay import second_run

FOUR = ("verification_rate", "timeline_coverage", "sender_balance", "note_callbacks")
RANDOM = (20, 0, {}, 0, (1, 0.56, 0.455646, 0), (0.56, 0.455646, 0, 11.05))
FIGURES = {
    "first": {
        "full": (
            16,
            37,
            {"truncated": 20, "network": 1},
            7.406361,
            (0.8, 0.465, 0.653443, 3.55),
            (0.58125, 0.816804, 4.4375, 13),
        ),
        "last10": (20, 20, {}, 0.381785, (1, 0.1, 0.621429, 5.1), (0.1, 0.621429, 5.1, 13.15)),
        "random": RANDOM,
    },
    "second": {
        "full": (
            17,
            31,
            {"truncated": 9, "wrong-size": 5},
            5.411744,
            (0.85, 0.54, 0.655769, 1.6),
            (0.635294, 0.771493, 1.882353, 13.588235),
        ),
        "last10": (
            20,
            21,
            {"wrong-size": 1},
            0.380986,
            (1, 0.1, 0.690183, 3.15),
            (0.1, 0.690183, 3.15, 13.35),
        ),
        "random": RANDOM,
    },
}
SPEND = {"first": (7.788146, 7.2599), "second": (5.792729, 5.5661)}


def assert_published(report, run, *, costs=True):
    assert [group["label"] for group in report["groups"]] == list(FIGURES[run])
    for group, (completed, calls, failed, usd, means, done) in zip(
        report["groups"], FIGURES[run].values(), strict=True
    ):
        assert (group["attempted"], group["completed"], group["calls"]) == (20, completed, calls)
        assert group["failed_calls"] == failed
        assert [group["metrics"][name] for name in FOUR] == pytest.approx(means, abs=1e-6)
        assert [group["completed_only"][name] for name in (*FOUR[1:], "lines")] == pytest.approx(
            done, abs=1e-6
        )
        assert not costs or group["cost_usd"] == pytest.approx(usd, abs=1e-6)
    assert not costs or (report["spend_usd"], report["best_estimate_usd"]) == pytest.approx(
        SPEND[run], abs=5e-5
    )


@pytest.mark.parametrize("run", FIGURES)
def test_importing_gives_every_published_figure(receipts, with_data, run):
    receipts("import", with_data / "published" / run, "--name", run)
    assert_published(receipts.report(run), run)
    assert "effort" not in receipts.groups(run)["full"]["settings"]
    assert {*os.listdir(f"runs/{run}/groups")} == {*os.listdir(ROOT / f"runs/published-{run}/groups")}


@pytest.mark.parametrize("run", FIGURES)
def test_the_committed_runs_have_those_figures_and_no_letter_text(receipts, run):
    folder = ROOT / "runs" / f"published-{run}"
    assert_published(receipts.report(folder), run)
    rows = [json.loads(line) for line in (folder / "runs.jsonl").read_text().splitlines()]
    lines = [line for row in rows for line in row["detail"].get("lines", ())]
    assert {each["text"] for line in lines for each in (line, *line["callbacks"])} == {None}
    assert b'"text"' not in (folder / "calls.jsonl").read_bytes()


def test_compare_says_what_changed_and_what_is_real(receipts):
    runs = [ROOT / "runs" / f"published-{run}" for run in FIGURES]
    found = receipts("compare", *runs, "--format", "json").json
    assert found["settings"][0]["changed"] == {
        "prompt": ["first_run", "second_run"],
        "enforce_size": [False, True],
    }
    assert not any(difference["significant"] for difference in found["differences"])
    coverage = {
        (d["a"], d["b"], d["over"]): d
        for d in found["runs"][1]["differences"]
        if d["metric"] == "timeline_coverage"
    }
    assert coverage["published-second/full", "published-second/last10", "all"]["significant"]
    unsettled = coverage["published-second/full", "published-second/random", "completed"]
    assert (unsettled["significant"], unsettled["difference"]) == (False, pytest.approx(0.075294, abs=1e-6))
    assert unsettled["needed_usd"] == pytest.approx(unsettled["needed_samples"] * 5.411744 / 20)
    page = receipts("compare", *runs).out
    assert "Several settings changed at once" in page
    assert "the very same Poems" in page


def test_replaying_the_second_run_over_http(receipts, paid, endpoint, with_data):
    endpoint.script = second_run(with_data)
    for _ in range(2):
        receipts.run(*paid, "conversation=gallery", "experiment=eval")
        assert len(endpoint.requests) == 52
    assert_published(receipts.report(), "second", costs=False)
    assert receipts.report()["best_estimate_usd"] == pytest.approx(5.5661, abs=1e-3)

    full = [exchange.prompt for exchange in endpoint.requests if len(exchange.prompt) > 10**6]
    assert len({prompt[: int(0.99 * len(full[0]))] for prompt in full}) == 1
    assert (full[0].count("\n## "), full[0].count("\n=== QUARTER")) == (573, 4)
    assert "\n## R 1845-01-10\ns0 " in full[0]
    assert "\n## E c.1845-10-27\n" in full[0]


def test_import_trusts_only_the_answer(receipts, with_data):
    shutil.copytree(with_data / "published/second/traces", "traces", copy_function=shutil.copyfile)
    for index, change in enumerate([{"poem": None}, {"answer": poem(["s1", "s99999"])}, {"answer": "{}"}]):
        path = Path(f"traces/last10-0{index}.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    receipts("import", ".", "--name", "eval")
    group = receipts.groups()["last10"]
    assert (group["completed"], group["metrics"]["verification_rate"]) == (19, 0.9)


def test_import_refuses_another_conversation_and_keeps_a_paid_run(receipts, paid, with_data):
    second = with_data / "published/second"
    assert "other words" in receipts("import", second, "--name", "x", "conversation=sample", code=2).err
    assert "several runs" in receipts("import", second.parent, "--name", "x", code=2).err
    receipts.run(*paid, "poems=1")
    receipts("import", second, "--name", "eval", code=2)
    assert (receipts.group()["completed"], sorted(os.listdir("runs"))) == (1, [".month", "eval"])
    shutil.rmtree("runs/eval/groups")
    receipts("import", second, "--name", "eval", code=2)
    assert "cap=0" in receipts("report", "eval").out


@pytest.mark.parametrize("flags", [[], ["--no-text"]])
def test_a_run_keeps_its_figures_through_export_and_import(receipts, paid, endpoint, flags):
    def script(exchange):
        lines = json.loads(exchange.good_poem())["lines"]
        lines[0] |= {"note": "a private note", "callbacks": ["s3", "s4"]}
        lines[1]["callbacks"] = ["s99999"]
        lines += [{"id": "a private id", "note": "", "callbacks": []}] * (exchange.sample == "1")
        Exchange.truncate(exchange) if exchange.sample == "2" else exchange.answer(
            json.dumps({"lines": lines})
        )

    endpoint.script = script
    receipts.run(*paid, "-m", "condition=full,stratified", "model.effort=low,high", "poems=4")
    receipts.run(
        *paid, "condition=sampled", "condition.share=0.5", "model.budget=500", "model.context=3500", "poems=2"
    )
    receipts.run(*paid, "condition=last10", "poems=2", "cap=0", code=3)
    receipts("export", "eval", "out", *flags)
    receipts("import", "out", "--name", "back")

    before, after = receipts.groups(), receipts.groups("back")
    assert before.keys() == after.keys()
    for label, group in before.items():
        for key in (
            "metrics",
            "completed_only",
            "calls",
            "failed_calls",
            "cost_usd",
            "pending",
            "share_shown",
        ):
            assert after[label][key] == pytest.approx(group[key]), (label, key)
        assert after[label]["settings"].items() <= group["settings"].items()
    assert len(list(Path("out").glob("full*/traces/full-00.json"))) == 2
    assert (b"private" in stored_bytes("out"), b"Dennis" in stored_bytes("out")) == (not flags, not flags)
    assert "truncated" in Path("out/README.md").read_text()


def test_an_export_has_the_published_layout(receipts, with_data):
    source = with_data / "published/second"
    receipts("import", source, "--name", "eval")
    receipts("export", "eval", "out")
    for name in ("full-01", "full-08", "random-01"):
        ours, theirs = (
            json.loads((folder / f"traces/{name}.json").read_text()) for folder in (Path("out"), source)
        )
        assert ours.keys() == theirs.keys() - (set() if ours["attempts"] else {"startedAt"})
        assert [ours.get(key) for key in ("poem", "attempts", "error")] == [
            theirs.get(key) for key in ("poem", "attempts", "error")
        ]
    full = next(csv.DictReader(Path("out/metrics.csv").read_text().splitlines()))
    assert (full["group"], full["completed_only_timeline_coverage"], full["cost_usd"]) == (
        "full",
        "0.6353",
        "5.4117",
    )
    assert json.loads(Path("out/metrics.json").read_text())["groups"][0]["meanLines"] == pytest.approx(
        13.588235
    )
    assert len(Path("out/poems.jsonl").read_text().splitlines()) == 60


def test_export_leaves_other_files_alone(receipts):
    receipts.run("experiment=demo", "poems=1")
    Path("mine").mkdir()
    Path("mine/README.md").write_text("mine")
    for _ in range(2):
        receipts("export", "demo", "mine/out")
    receipts("export", "demo", "mine", code=2)
    assert Path("mine/out/traces/full-00.json").exists()
    assert Path("mine/README.md").read_text() == "mine"


def test_a_trace_that_is_not_json_is_named_with_the_place(receipts):
    Path("traces").mkdir()
    Path("traces/full-00.json").write_text('{\n"index": 0,\n}')
    (said,) = receipts("import", ".", "--name", "x", code=2).err.splitlines()
    assert "full-00.json" in said
    assert "line 3" in said


def test_export_and_import_keep_the_marks_of_a_cut_prompt_and_of_a_redo(receipts, paid, endpoint):
    def script(exchange):
        if exchange.attempt == 1 and exchange.sample == "0":
            exchange.truncate()
        else:
            exchange.answer(exchange.good_poem(), prompt=100)

    endpoint.script = script
    for redo in ("false", "true"):
        receipts.run(*paid, "poems=2", "retry.times=0", f"redo_failed={redo}")
    receipts("export", "eval", "out")
    receipts("import", "out", "--name", "back")
    before, after = receipts.group(), receipts.group("back")
    assert (after["prompt_cut"], after["redone"], after["warnings"]) == (True, 1, before["warnings"])
    assert "(prompt cut, failures redone)" in receipts("report", "back").out


def test_a_study_that_could_stop_early_is_still_one_when_imported(receipts):
    receipts.run("-m", "conversation=sample", "condition=random,stratified", "poems=6")
    RunFolder(Path("runs/eval")).set_study(Study("sender_balance", sequential=True))
    receipts("export", "eval", "out")
    receipts("import", "out", "--name", "back")
    before, after = receipts.report(), receipts.report("back")
    assert RunFolder(Path("runs/back")).study == Study("sender_balance", sequential=True)
    assert [d["p"] for d in after["differences"]] == pytest.approx([d["p"] for d in before["differences"]])
