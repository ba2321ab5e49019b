"""The ratings here are made by the tests. No person gave them."""

import json
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from receipts_exp import load_run
from receipts_exp.analysis.reviews import Preference
from tests.review.scripts import grade
from tests.support.commands import ROOT, stored_bytes, write_chat

RUN = "-m", "conversation=sample", "picker=lexical", "condition=full,last10", "poems=12"


def page_data(receipts, *words):
    page = receipts("rate", *(words or ("eval", "full", "last10"))).out
    return page, json.loads(re.search(r"const data = (.*);", page)[1])


def full_side(pair):
    """Which side is `full`'s: the other has Lines of `last10` alone."""
    samples = load_run("eval").samples
    late = {x["text"] for detail in samples[samples.condition == "last10"].detail for x in detail["lines"]}
    return "second" if {line["text"] for line in pair["first"]["lines"]} <= late else "first"


def save(path, data, choices, rater="one", saved=1, encoding="utf-8"):
    ratings = [
        {"first": pair["first"]["id"], "second": pair["second"]["id"], "choice": choice}
        for pair, choice in zip(data["pairs"], choices, strict=False)
    ]
    record = {"run": data["run"], "rater": rater, "saved": saved, "ratings": ratings}
    Path(path).write_text(json.dumps(record), encoding)
    return path


def test_the_page_tells_nothing_of_the_groups(receipts):
    receipts.run(*RUN)
    before = stored_bytes("runs")
    page, data = page_data(receipts)
    assert (page_data(receipts, "eval", "last10", "full")[0], stored_bytes("runs")) == (page, before)
    uid = json.loads(Path("runs/eval/run.json").read_text())["uid"]
    for telling in ("last10", "lexical", "cue", "://", uid, *(g["id"] for g in receipts.report()["groups"])):
        assert telling not in page
    assert not re.search(r"\bs\d+\b|20\d\d-\d\d", page)
    assert Counter(map(full_side, data["pairs"])) == {"first": 6, "second": 6}
    assert set(Counter(pair["occasion"] for pair in data["pairs"]).values()) == {2}
    assert len({pair[side]["id"] for pair in data["pairs"] for side in ("first", "second")}) == 24


def test_text_stays_text_and_plants_are_marked(receipts):
    text = "</script><script>alert(1)</script> & \u202e more"
    write_chat("chat.jsonl", [(f"2024-01-{n + 1:02}", "AB"[n % 2], f"{text} {n}") for n in range(20)])
    words = "conversation.path=chat.jsonl", "condition=full,random", "picker=lexical", "planted.cue=literal"
    receipts.run("-m", "experiment=planted", *words, "poems=1")
    page, data = page_data(receipts, "planted", "full", "random")
    assert page.count("</script>") == 1
    lines = [line for side in ("first", "second") for line in data["pairs"][0][side]["lines"]]
    assert {(line["by"][:8], "& \\u202e" in line["text"]) for line in lines} == {
        ("A", True),
        ("B", True),
        ("invented", False),
    }


def test_ratings_are_read_once_and_counted_by_pair(receipts):
    receipts.run(*RUN)
    _, data = page_data(receipts)
    wins = [full_side(pair) for pair in data["pairs"]]
    for new in (12, 0):
        assert f"{new} new" in receipts("rate", "eval", "--add", save("a.json", data, wins, saved=5)).err
    (once,) = receipts.report()["ratings"]
    assert (once["win_rate"], once["raters"], once["pairs"], once["verdict"]) == (1, 1, 12, "real")
    assert once["a"].startswith("full")

    older = save("old.json", data, ["tie"] * 12, saved=2)
    second = save("b.json", data, wins, "two", encoding="utf-16")
    assert "12 new" in receipts("rate", "eval", "full", "last10", "--add", older, "--add", second).err
    assert receipts.report()["ratings"] == [{**once, "raters": 2, "ratings": 24}]
    receipts("rate", "eval", "--add", save("b.json", data, ["tie"] * 6, "two", saved=9))
    assert receipts.report()["ratings"][0]["win_rate"] == 0.875
    assert "Rated blind by 2 raters" in Path("runs/eval/report.md").read_text()


def test_what_is_refused(receipts):
    receipts.run(*RUN)
    receipts.run(*RUN, "name=other")
    good = save("good.json", page_data(receipts)[1], ["tie"])
    save("other.json", page_data(receipts, "other", "full", "last10")[1], ["tie"])
    Path("cut.json").write_text(Path(good).read_text()[:-9])
    Path("edited.json").write_text(Path(good).read_text().replace('"first": "', '"first": "x'))
    before = stored_bytes("runs")
    refusals = {
        "other": "another run",
        "cut": "not a file of ratings",
        "edited": "does not have",
        "no": "its path",
    }
    for name, said in refusals.items():
        assert said in receipts("rate", "eval", "--add", good, "--add", f"{name}.json", code=2).err
    assert "two different groups" in receipts("rate", "eval", "full", "full", code=2).err
    assert "Name the two groups" in receipts("rate", "eval", "full", code=2).err
    assert "no text" in receipts("rate", ROOT / "runs/published-second", "full", "random", code=2).err
    assert stored_bytes("runs") == before


def test_a_judge_is_asked_in_both_orders_and_set_beside_people(receipts, judge, endpoint):
    receipts.run(*RUN)
    _, data = page_data(receipts)
    wins = [full_side(pair) for pair in data["pairs"]]
    receipts("rate", "eval", "--add", save("a.json", data, [*wins[:6], "tie", "tie"]))
    words = "rate", "eval", "full", "last10", "--by-judge", *judge

    endpoint.script = lambda call: grade(call, "first")
    assert "(model-labelled)" in receipts(*words).out
    people, biased = receipts.report()["ratings"]
    assert (len(endpoint.requests), people["model_labelled"], biased["model_labelled"]) == (24, False, True)
    assert (biased["win_rate"], biased["same_in_both_orders"], biased["agreement_with_people"]) == (
        0.5,
        0,
        0.25,
    )

    ours = [
        "\n".join(f"{x['by']}: {x['text']}" for x in p[s]["lines"])
        for p, s in zip(data["pairs"], wins, strict=True)
    ]
    endpoint.script = lambda call: grade(
        call, "first" if any(f"first poem:\n{poem}" in call.prompt for poem in ours) else "second"
    )
    receipts(*words, "judge.name=steady")
    report = receipts.report()
    steady = report["ratings"][1]
    assert (steady["win_rate"], steady["agreement_with_people"], steady["agreement_pairs"]) == (1, 0.75, 8)
    assert ([group["calls"] for group in report["groups"]], report["spend_usd"] > 0) == ([0, 0], True)


@pytest.mark.parametrize("pairs", [5, 20])
def test_raters_who_agree_on_each_pair_make_no_false_verdicts(pairs):
    """The groups are equally good, but each pair has a better Poem, which nine raters in ten can see."""
    draw, real = random.Random(0).random, 0
    for _ in range(400):
        better = [draw() < 0.5 for _ in range(pairs)]
        votes = {
            pair: [float(first == (draw() < 0.9)) for _ in range(7)] for pair, first in enumerate(better)
        }
        found = Preference(None, None, votes)
        real += replace(found, adjusted_p=found.p).verdict == "real"
    assert real / 400 <= 0.05
