"""`label`, prompts and presets of your own, `ls` and `drop`."""

import json
import shutil
from pathlib import Path

import pytest

import receipts_exp
from tests.support.commands import ROOT


def own(path, text):
    Path("mine", path).parent.mkdir(parents=True, exist_ok=True)
    Path("mine", path).write_text(text)


def planned(receipts, *words):
    plan = receipts("plan", "--format", "json", "conversation=sample", "poems=1", *words).json
    return [group["label"] for group in plan["groups"]]


def test_a_label_names_a_new_group_and_costs_nothing(receipts, paid, endpoint):
    receipts.run(*paid, "poems=1", "label=first try (1), é")
    receipts.run(*paid, "poems=1", "label=2", "prompt.after=Go")
    assert "keeps its name" in receipts.run(*paid, "poems=1", "label=other").err
    assert (list(receipts.groups()), len(endpoint.requests)) == (["first try (1), é", "2"], 2)
    assert "label" in receipts.run(*paid, "label= ", code=2).err


def test_a_sweep_s_groups_add_what_sets_them_apart(receipts):
    assert planned(receipts, "experiment=eval", "label=v2") == ["v2 full", "v2 last10", "v2 random"]
    efforts = planned(receipts, "-m", "model.effort=low,high", "model.budget=999", "label=v2")
    assert len(set(efforts)) == 2
    assert set(efforts) <= {"v2", "v2 effort=low", "v2 effort=high"}


@pytest.mark.parametrize(
    ("text", "words", "name"),
    [
        ("defaults: [second_run, _self_]", [], "v2"),
        ("defaults: [named, _self_]", [], "v2"),
        ("defaults: [second_run, _self_]\nname: first_run", [], "v2"),
        ("defaults: [second_run, _self_]\nname: terse", [], "terse"),
        ("defaults: [second_run, _self_]", ["prompt.name=typed"], "typed"),
    ],
)
def test_a_prompt_never_goes_by_another_file_s_name(receipts, text, words, name):
    own("prompt/named.yaml", "defaults: [second_run, _self_]\nname: Named\n")
    own("prompt/v2.yaml", f"{text}\nafter: Be brief.\n")
    (label,) = planned(receipts, "--config-dir", "mine", "prompt=v2", *words)
    assert f"prompt={name}" in label.split()


@pytest.mark.parametrize(
    ("above", "cause"), [("---\n", "`---`"), ("# Mine.\n\n", "`# Mine.`"), ("\ufeff", "a byte order mark")]
)
@pytest.mark.parametrize("body", ["poems: 2", "defaults:\n  - override /condition: random"])
def test_an_ignored_package_line_is_named_as_the_cause(receipts, above, cause, body):
    own("experiment/quick.yaml", f"{above}# @package _global_\n{body}\n")
    error = receipts("plan", "--config-dir", "mine", "experiment=quick", "conversation=sample", code=2).err
    assert f"quick.yaml has {cause} above its `# @package` line" in error


def test_such_a_file_matters_only_when_it_is_used(receipts):
    own("experiment/base.yaml", "---\n# @package _global_\npoems: 2\n")
    own("experiment/child.yaml", "# @package _global_\n---\ndefaults: [base, _self_]\n")
    own("experiment/fine.yaml", "\n# @package _global_\n---\nlabel: fine\n")
    assert planned(receipts, "--config-dir", "mine", "experiment=fine") == ["fine"]
    assert "base.yaml has" in receipts("plan", "--config-dir", "mine", "experiment=child", code=2).err


def test_ls_gives_each_state_and_counts_each_call_once(receipts, paid, endpoint):
    assert receipts("ls", "--format", "json").json["runs"] == []
    assert "There is no run" in receipts("ls").out
    receipts.run(*paid, "poems=1")
    receipts.run(*paid, "poems=2", "name=may/capped", "cap=0", code=3)
    shutil.copytree("runs/eval", "runs/copy")
    receipts.run(*paid, "poems=2", "name=copy")
    shutil.copytree("runs/eval", "runs/damaged")
    Path("runs/damaged/run.json").write_text("{")
    found = receipts("ls", "--format", "json").json
    assert [(run["name"], run["state"], run["completed"]) for run in found["runs"]] == [
        ("copy", "finished", 2),
        ("damaged", "unreadable", None),
        ("eval", "finished", 1),
        ("may/capped", "stopped by the cap", 0),
    ]
    assert found["spend_usd"] == pytest.approx(endpoint.billed)
    assert found["runs"][2]["spend_usd"] == receipts.report()["spend_usd"]
    text = receipts("ls").out
    assert "count once" in text
    assert "damaged is not in the total" in text


def test_a_dropped_group_is_hidden_everywhere_and_comes_back_for_free(receipts, paid, endpoint):
    words = *paid, "-m", "condition=full,last10,random", "poems=2"
    receipts.run(*words)
    before = receipts.report()
    receipts("drop", "eval", "last10")
    receipts("export", "eval", "out")
    shown = [
        *(receipts("report", "eval", "--format", format).out for format in ("md", "json", "csv")),
        receipts("show", "eval").out,
        Path("runs/eval/report.md").read_text(),
        Path("out/metrics.csv").read_text(),
        (run := receipts_exp.load_run("eval")).samples.to_csv(),
    ]
    shown = [text.replace(words[-2], "") for text in shown]  # the command that made the run
    assert [("last10" in text, "random" in text) for text in shown] == [(False, True)] * len(shown)
    assert "1 dropped group" in shown[0]
    assert "no group here" not in shown[0]
    for spend in (
        run.spend_usd,
        run.calls["cost_usd"].sum(),
        receipts("ls", "--format", "json").json["spend_usd"],
    ):
        assert spend == pytest.approx(endpoint.billed)
    assert json.loads(Path("runs/eval/run.json").read_text())["format_version"] == 2
    assert not Path("runs/mlflow.db").exists()
    assert "Choose from" in receipts("drop", "eval", "nothing", code=2).err

    assert "brings it back" in receipts.run(*words, "cap=0").err
    assert (receipts.report(), len(endpoint.requests)) == (before, 4)


def test_a_run_whose_every_group_is_dropped_still_opens(receipts, paid):
    receipts.run(*paid, "poems=1", "label=only")
    for _ in range(2):
        receipts("drop", "eval", "only")
    assert receipts.report()["groups"] == []
    assert "1 dropped group" in receipts("report", "eval", "--format", "html").out
    assert receipts_exp.load_run("eval").samples.empty
    assert receipts("export", "eval", "out", code=2).err


def test_a_folder_with_a_dropped_group_opens_whole(receipts):
    """Its replies come from the scripted test endpoint, not from a model. Never write it anew."""
    shutil.copytree(ROOT / "tests/fixtures/format-2/dropped", "runs/dropped")
    report = receipts.report("dropped")
    assert [(group["label"], group["completed"]) for group in report["groups"]] == [("v1 full", 2)]
    assert report["spend_usd"] == pytest.approx(0.0057776)
    words = "-m", "condition=full,last10", "conversation=sample", "poems=2", "model.name=test-double"
    receipts.run(*words, "name=dropped", "cap=0")
    assert {label: group["completed"] for label, group in receipts.groups("dropped").items()} == {
        "v1 full": 2,
        "v1 last10": 2,
    }
