"""Finding out why calls and samples failed: `show --outcome`, attempts, and reasoning from Python."""

import re

import pytest

from receipts_exp import load_run
from receipts_exp.tasks.poems.view import about_ids
from tests.support.commands import ROOT

WALK = "I begin here.\n" + "".join(f"s{n} is a candidate\n" for n in range(100)) * 40 + "and then s49"


@pytest.fixture
def troubled(receipts, paid, endpoint):
    """Poem 0 is completed at once, Poem 1 at its second attempt, and Poem 2 never."""

    def script(exchange):
        if exchange.sample == "2" or (exchange.sample, exchange.attempt) == ("1", 1):
            exchange.answer("", finish="length", reasoning=WALK)
        else:
            exchange.answer(exchange.good_poem(), reasoning="quickly done")

    endpoint.script = script
    receipts.run(*paid, "poems=3")


def test_show_gives_the_two_ends_of_each_truncated_call(receipts, troubled):
    shown = receipts("show", "eval", "full", "--outcome", "truncated").out
    assert "4 of 6 calls ended as truncated. The others: 2 ok." in shown
    assert re.findall(r"Poem (\d), poem call, attempt (\d)", shown) == [
        ("1", "1"),
        ("2", "1"),
        ("2", "2"),
        ("2", "3"),
    ]
    for words in (f"{len(WALK):,} characters", "I begin here.", "and then s49", "4,001 IDs, 100 different"):
        assert shown.count(words) == 4
    assert "quickly done" not in shown
    assert len(shown.splitlines()) < 70

    one = receipts("show", "eval", "full", "1", "--outcome", "truncated", "--calls").out
    assert (one.count("s50 is a candidate"), "1 of 2 calls" in one) == (40, True)


def test_an_outcome_that_never_happened_is_no_error_but_a_misspelt_one_is(receipts):
    first = ROOT / "runs/published-first"
    assert "0 of 37 calls ended as wrong-size" in receipts("show", first, "--outcome", "wrong-size").out
    assert "truncated" in receipts("show", first, "--outcome", "truncted", code=2).err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the 1840s; bus12", ["no Snippet ID"]),
        ("看s9和s9, s19", ["3 IDs, 2 different.", "are in order: 1 of 1", "s19, 20% of the way"]),
        ("s1 s2 s3 s4 s49 s5", ["6 IDs", "mostly in order: 4 of 5", "the furthest is s49, at 50%"]),
        ("s99 s3 s50 s0 s100", ["1 not in the Conversation", "not in order: 1 of 3", "last is s0"]),
    ],
)
def test_what_the_ids_in_a_reply_tell(text, expected):
    for sentence, words in zip(about_ids(text, 100), expected, strict=True):
        assert words in sentence


def test_a_failed_sample_shows_every_attempt(receipts):
    second = ROOT / "runs/published-second"
    rows = [line.split() for line in receipts("show", second, "full", "19").out.splitlines()]
    assert [row[2:] for row in rows if row[:1] == ["attempt"]] == [
        ["truncated", "–", "–", "–", "99.3", "$0.24", "(estimate)"],
        ["wrong-size", "352,571", "1,007", "108", "4.5", "$0.14"],
        ["wrong-size", "352,571", "2,372", "487", "5.5", "$0.14"],
    ]
    assert "attempt 1" not in receipts("show", second, "last10", "0").out


def test_reasoning_is_in_a_frame(troubled):
    run = load_run("eval")
    assert run.replies.groupby("outcome")["reasoning"].agg(set).to_dict() == {
        "ok": {"quickly done"},
        "truncated": {WALK},
    }
    assert run.replies.query("outcome == 'ok'")["reply"].str.contains('"lines"').all()
    assert run.replies.drop(columns=["reply", "reasoning"]).equals(run.calls)
