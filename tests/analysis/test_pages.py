import base64
import csv
import html
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from receipts_exp import load_run
from receipts_exp.reports.render import escape
from receipts_exp.safe_text import printable_line, spreadsheet_safe
from tests.support.commands import ROOT, write_chat

HOSTILE = "=1+1 <script>x</script> [red]a|b ![i](http://127.0.0.1/i) \x1b[2J\u202e $\\bad$"
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def tags_of(page):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(page)
    return tags


@given(st.text(st.sampled_from("a1. \n\\`*_[]()<>&;#|~$!-+=:/"), min_size=1).filter(str.strip))
def test_markdown_renders_any_text_as_itself(text):
    assert html.unescape(GITHUB.render(escape(text))) == f"<p>{printable_line(text)}</p>\n"


def test_formulas_are_disarmed_and_numbers_are_not():
    assert [spreadsheet_safe(cell) for cell in ("\t=A1", "@x", "-1+1", -0.5)] == [
        "'=A1",
        "'@x",
        "'-1+1",
        -0.5,
    ]


def test_hostile_text_stays_text_everywhere(receipts, paid, endpoint):
    def script(exchange):
        exchange.answer(exchange.good_poem().replace('"a note"', json.dumps(HOSTILE)), reasoning=HOSTILE)

    endpoint.script = script
    name = "<b>a|$x$[red].jsonl"
    write_chat(name, [(f"2024-01-{n + 1:02}", [HOSTILE, "Bo"][n % 2], f"{HOSTILE} {n}") for n in range(20)])
    words = "-m", "conversation=file", f"conversation.path={name}", "condition=full,random", "poems=2"
    ran = receipts.run(*paid, *words, "name==cmd", f"label={name}")

    shown = receipts("show", "=cmd").out
    assert "[red]a|b" in shown
    for text in (
        ran.out,
        ran.err,
        shown,
        receipts("show", "=cmd", "--calls").out,
        receipts("read", name).out,
    ):
        assert not re.search("[\x1b\u202e]", text)

    page = receipts("report", "=cmd", "--format", "html").out
    assert not tags_of(page) & {"script", "b"}
    assert set(re.findall('<a href="(.)', page)) == {"#"}
    assert html.escape("<script>x</script>") in page
    charts = [base64.b64decode(found) for found in re.findall(r"base64,([^\"]+)", page)]
    assert any("<b>a|$x$" in "".join(ElementTree.fromstring(chart).itertext()) for chart in charts)

    rendered = GITHUB.render(Path("runs/=cmd/report.md").read_text())
    assert not tags_of(rendered) & {"script", "b", "a", "img"}
    assert f"<td>{html.escape(name)} full</td>" in rendered
    assert {
        row["run"] for row in csv.DictReader(receipts("report", "=cmd", "--format", "csv").out.splitlines())
    } == {"'=cmd"}


def test_the_page_is_one_offline_file_and_the_same_every_time(receipts):
    page = receipts("report", ROOT / "runs/published-second", "--format", "html").out
    assert page == receipts("report", ROOT / "runs/published-second", "--format", "html").out
    assert page.index("Timeline coverage is 54%") < page.index("<table")
    assert (page.count("<figure>"), page.count("<summary>Poem ")) == (7, 60)
    assert set(re.findall(r'(?:src|srcset|href)="(\w+)', page)) == {"data"}
    assert "The rest of a Note is checked only by" in page
    assert "<summary>full <mark>3 failed</mark>" in page


def test_the_csv_is_one_tidy_table(receipts):
    rows = list(
        csv.DictReader(receipts("report", ROOT / "runs/published-second", "--format", "csv").out.splitlines())
    )
    means = {(row["group"], row["metric"], row["over"]): row["mean"] for row in rows}
    assert len(means) == len(rows) == 3 * (14 * 2 + 4)  # the metrics of calls are over all samples only
    assert float(means["full", "timeline_coverage", "all"]) == pytest.approx(0.54)


def test_load_run_gives_frames():
    run = load_run(ROOT / "runs/published-second")
    assert (len(run.samples), len(run.calls)) == (60, 52)
    assert (
        run.calls["cost_usd"].sum()
        == pytest.approx(run.samples["cost_usd"].sum())
        == pytest.approx(5.792729, abs=1e-6)
    )
    assert run.samples.groupby("label")["timeline_coverage"].mean()["random"] == pytest.approx(0.56)


def test_past_six_groups_each_is_compared_with_one_baseline(receipts):
    receipts.run("experiment=demo", "poems=3")
    assert len({(d["a"], d["b"]) for d in receipts.report("demo")["differences"]}) == 3
    receipts.run("experiment=demo", "poems=3", "condition=sampled", "condition.share=0.2,0.3,0.4,0.5")
    found = receipts.report("demo")["differences"]
    assert {d["b"] for d in found if not d["primary"]} == {"demo/random conversation=sample"}
    assert len({(d["a"], d["b"]) for d in found if d["primary"]}) == 21  # any of them might have led
    chosen = receipts("report", "demo", "--baseline", "full", "--format", "json").json
    assert {d["b"].split()[0] for d in chosen["differences"]} == {"demo/full"}


def test_compare_pairs_a_condition_that_occurs_once_and_warns_of_other_data(receipts):
    write_chat("chat.jsonl", [(f"2024-01-{n + 1:02}", "AB"[n % 2], f"this is number {n}") for n in range(20)])
    receipts.run("condition=random", "conversation=sample", "name=a")
    receipts.run("condition=random", "conversation.path=chat.jsonl", "name=b")
    found = receipts("compare", "a", "runs/b", "--format", "json").json
    assert found["settings"][0]["changed"] == {"conversation": ["sample", "chat.jsonl"]}
    assert "different Conversations" in found["warnings"][0]
    assert "<figure>" in receipts("compare", "a", "b", "--format", "html").out


def test_show_prints_a_call_s_reasoning(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer(
        "", finish="length", reasoning=f"round and round {exchange.sample}"
    )
    receipts.run(*paid, "poems=2", "retry.times=0")
    shown = receipts("show", "eval", "full", "1", "--calls").out
    assert ("round and round 1" in shown, "round and round 0" in shown) == (True, False)
    assert "0 to 1" in receipts("show", "eval", "full", "2", code=2).err
    assert "'full'" in receipts("show", "eval", "nope", code=2).err
    assert "eval" in receipts("show", "nope", code=2).err
