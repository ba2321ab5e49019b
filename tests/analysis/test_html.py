"""The HTML page's links, marks and colours, and the grid of a task's facet."""

import colorsys
import re
from dataclasses import replace

from matplotlib.colors import to_rgb

from receipts_exp.analysis.report import build_report
from receipts_exp.analysis.summary import Summary
from receipts_exp.page import Heading, Table, View
from receipts_exp.reports.charts import outcome_colours
from receipts_exp.reports.render import to_html
from receipts_exp.reports.samples import group_fold
from receipts_exp.reports.tables import grids
from receipts_exp.store.records import Group, Row
from receipts_exp.store.run import GroupData, open_run
from receipts_exp.task import Metric, Result, TaskInfo
from tests.support.commands import ROOT

TASK = TaskInfo("quiz", "probe", (Metric("score", "score", "share"),), breakdown="ability")


def test_every_section_has_a_link_of_its_own():
    titles = ["Spend", "Spend", "日本語", '"><b>']
    page = to_html([Heading("Run", 1), *map(Heading, titles), Heading("Within", 3)])
    links = re.findall(r'<a href="#([\w-]+)">', page)
    assert links == re.findall(r'<section id="([\w-]+)">', page)
    assert len(set(links)) == len(titles)
    assert "<b>" not in page


def test_groups_and_samples_that_failed_are_marked_and_show_their_attempts():
    report = build_report(open_run(str(ROOT / "runs/published-second")))
    page = to_html([Heading("Run", 1), *(group_fold(each, each.group.label) for each in report.groups)])
    marked = re.findall(r"<summary>(\w+)[^<]*<mark>(.*?)</mark>", page)
    assert marked[0] == ("full", "3 failed")
    assert [who for who, _ in marked[1:]] == ["Poem"] * 3
    last = page.partition("<summary>Poem 19")[2].partition("</details>")[0]
    assert re.findall(r'"seconds">([\d.]+)', last) == ["99.3", "4.5", "5.5"]


def test_no_failure_is_green_or_the_colour_of_success():
    colours = outcome_colours(["ok", "http", "killed", "network", "refusal", "truncated", "wrong-size"])
    assert len(set(colours.values())) == len(colours)
    for outcome, colour in colours.items():
        hue, saturation, _ = colorsys.rgb_to_hsv(*to_rgb(colour))
        assert (saturation > 0.2 and 65 < 360 * hue < 250) == (outcome == "ok")


def group(label, *, task=TASK, data="100k", ceiling=False, **scores):
    rows = [
        Row(
            label,
            name,
            Result("pending" if score is None else "completed", {"score": score}, facets={"ability": name}),
        )
        for name, score in scores.items()
    ]
    record = Group(
        id=label,
        label=label,
        task=task,
        keys={"memory": label},
        traits={},
        parts={},
        planned=(),
        data=data,
        ceiling=ceiling,
    )
    return Summary("run", GroupData(record, rows, []), View(), None)


def best(*groups):
    tables = [
        b for b in grids({each: each.group.label for each in groups}, "ability") if isinstance(b, Table)
    ]
    return [
        {
            row[0]: [name for name, cell in zip(table.columns, row, strict=True) if "★" in cell]
            for row in table.rows
        }
        for table in tables
    ]


def test_the_grid_marks_the_best_but_never_a_ceiling():
    assert best(
        group("oracle", ceiling=True, recall=1, order=1, update=1),
        group("bm25", recall=0.5, order=0.5, update=0),
        group("recent", recall=0.25, order=0.5, update=0),
        group("none", recall=0, order=0, update=0),
        group("stopped", recall=1, order=None),
    ) == [{"order": ["bm25", "recent"], "recall": ["bm25"], "update": []}]


def test_the_grid_ranks_only_groups_on_the_same_data_and_knows_which_way_is_good():
    assert best(group("a", recall=1), group("b", data="1m", recall=0)) == [{"recall": []}] * 2
    errors = replace(TASK, metrics=(Metric("score", "errors", "count", better="lower"),))
    assert best(group("a", task=errors, recall=1), group("b", task=errors, recall=0)) == [{"recall": ["b"]}]


def test_a_difference_is_not_given_twice_where_nothing_failed(receipts):
    page = receipts("report", ROOT / "runs/published-second").out
    pairs = page.partition("## Differences")[2].split("\n### ")[1:4]
    assert [part.count("| Sender balance ") for part in pairs] == [2, 2, 1]  # only `full` has failures
