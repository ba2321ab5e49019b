"""Pages name a group in one way, say a thing once, and show nothing unknown as a fact."""

import re

import pytest

import receipts_exp
from receipts_exp.page import Heading, Table
from receipts_exp.reports.render import to_html
from tests.review.scripts import careful, picker
from tests.support.commands import ROOT, TOKEN

FIRST, SECOND = ROOT / "runs/published-first", ROOT / "runs/published-second"


def test_a_sweep_has_one_name_for_each_group_and_each_warning_once(receipts, paid, endpoint):
    endpoint.script = lambda call: call.truncate() if call.budget < 30000 else call.answer()
    receipts.run(*paid, "-m", "poems=3", "model.effort=low,high", "model.budget=20000,60000")
    page, name = receipts("report", "eval").out, "effort=low budget=60000"
    assert "full conversation=sample" not in page
    assert receipts.groups()["full conversation=sample"]["name"] == name
    warnings = re.findall(r"Warning:\*\* (.*)", page)
    assert warnings[0].startswith("effort=low budget=20000 and effort=high budget=20000: Every call")
    assert ["from the cache" in text for text in warnings] == [False] * (len(warnings) - 1) + [True]
    assert receipts("show", "eval", name).out.startswith(f"{name} has 3 Poems: 3 completed.")
    assert receipts("show", "eval", "--outcome", "failed").out.count("(failed: truncated)") == 6
    receipts("report", "eval", "--baseline", name)
    assert f"eval/{name}" in receipts("compare", f"eval/{name}", "eval:effort=high budget=60000").out
    run = receipts_exp.load_run("eval")
    assert run.samples.groupby("budget")["cost_usd"].count().to_dict() == {20000: 6, 60000: 6}
    assert list(run.groups["effort"]) == ["low", "low", "high", "high"]
    assert "Did you mean model.effort?" in receipts("plan", "effort=low", code=2).err


def test_the_published_pages_say_what_is_not_known(receipts):
    page = receipts("report", SECOND).out
    assert "This cost at most \\$5.79" in page
    assert "leave out the calls that reported no usage: 9 of full" in page
    assert "But it would have been dearer" in page
    calls = receipts("show", SECOND, "reading everything", "--outcome", "truncated").out
    assert calls.count("(an estimate: its worst case), imported, finish reason length") == 9
    assert "(left out)" not in calls
    found = receipts("compare", FIRST, SECOND, "--format", "json").json["differences"]
    assert {(x["low"], x["high"]) for x in found if x["a"].endswith("random")} == {(None, None)}


def test_settings_that_were_not_recorded_are_not_called_the_same(receipts, with_data):
    for name in ("first", "second"):
        receipts("import", with_data / "published" / name, "--name", name)
    assert "Not recorded. To give them" in receipts("compare", "first", "second").out


def test_a_wide_table_is_split_and_only_mlflow_s_page_has_labels():
    table = Table(["group", *"abcdefghij"], [["full", *"0123456789"]])
    page = [Heading("Run", 1), Heading("One"), table, Heading("Two")]
    html = to_html(page)
    assert (html.count("<table>"), html.count(">full<"), html.count("<td")) == (2, 2, 12)
    assert "<label" not in html
    framed = to_html(page, in_frame=True)
    assert sorted(re.findall(r'for="(.*?)"', framed)) == sorted(re.findall(r'<input id="(.*?)"', framed))


def test_judge_whatif_and_export_are_functions(receipts, paid, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    endpoint.script = picker
    run = receipts_exp.run(*paid, "condition=last10", "poems=2")
    endpoint.script = careful
    words = f"judge.base_url={endpoint.url}", "rubric.controls_each=1"
    with pytest.raises(receipts_exp.CapReached) as stop:
        receipts_exp.judge(run, *words, "cap=0")
    assert stop.value.run.name == "eval"
    assert list(receipts_exp.judge(run, *words).samples["notes_supported"]) == [0.5, 0.5]
    shown = receipts("show", "eval", "--outcome", "not supported").out
    assert "Grades: 8 supported, 8 not supported." in shown
    assert "Poem 1" in shown
    assert "Poem 1" not in receipts("show", "eval", "--outcome", "contradicted").out
    assert list(receipts_exp.whatif("eval", "model.budget=500,900")["budget"]) == [500, 900]
    assert (receipts_exp.export(run, "out", no_text=True) / "recipe.json").exists()
