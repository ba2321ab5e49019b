"""A verdict holds whatever is missing, and whatever was chosen after there were results."""

import re

import numpy as np
import pytest

from receipts_exp.stats.contrasts import contrast
from receipts_exp.stats.scores import Scores
from tests.review.scripts import careful, picker
from tests.support.judge import is_judged
from tests.support.vaults import reader, write_reports, write_sheet

TWO = "-m", "task=qa", "memory=no_memory", "model.name=a,b", "retry.times=0", "judge_controls=false"


def knowing(**known):
    """Each model answers the vaults for which its function is true."""

    def script(exchange):
        if is_judged(exchange):
            return exchange.answer("?") if "unsure a" in exchange.prompt else reader(exchange)
        number, model = int(re.search(r"vault(\d+)", exchange.prompt)[1]), exchange.body["model"]
        return exchange.answer(f"pewter{number}" if known[model](number) else f"unsure {model}")

    return script


def on_score(report):
    return next(x for x in report["differences"] if x["primary"] and x["over"] == "all")


def test_a_judge_that_fails_on_one_group_s_wrong_answers_makes_no_winner(receipts, qa, endpoint):
    write_reports(100, 100)
    endpoint.script = knowing(a=lambda n: n % 2 == 0, b=lambda n: n % 10 >= 3)
    receipts.run(*TWO, *qa, "cap=100")
    report = receipts.report("qa")
    difference = on_score(report)
    assert (difference["mean_a"], difference["mean_b"], difference["significant"]) == (1, 0.6, False)
    assert difference["low"] < -0.2  # the truth
    assert difference["needed_samples"] is None
    assert "add redo" in receipts("report", "qa").out
    assert report["choices"][0]["leader"].endswith("model=b")


def test_a_few_missing_grades_leave_a_clear_verdict(receipts, qa, endpoint):
    write_reports(40, 100)
    endpoint.script = knowing(a=lambda n: n > 1, b=lambda n: n < 10)
    receipts.run(*TWO, *qa, "cap=100")
    assert on_score(receipts.report("qa"))["verdict"] == "real"


def test_a_review_s_missing_grades_count_at_their_worst(receipts, paid, endpoint):
    endpoint.script = picker
    receipts.run(*paid, "-m", "condition=full,last10", "poems=12")
    judge = "judge", "eval", f"judge.base_url={endpoint.url}", "judge.api_key_env=null", "retry.times=0"

    def difference(name, script):
        endpoint.script = script
        receipts(*judge, f"judge.name={name}", "rubric.controls_each=2", "cap=1000")
        return next(x for x in receipts.report()["differences"] if x["metric"] == "notes_supported")

    def failing_on_most(exchange):
        if len(endpoint.requests) - made <= 12 or int(exchange.sample, 16) % 4 == 0:  # controls come first
            careful(exchange)
        else:
            exchange.answer("?")

    assert difference("whole", careful)["p"] < 0.05
    made = len(endpoint.requests)
    assert difference("patchy", failing_on_most)["p"] > 0.05


def test_the_means_quoted_are_over_the_questions_compared(receipts, qa, endpoint):
    rows = write_reports(60, 30_000)
    for number, row in enumerate(rows):
        row[4] = "part 0.md" if number % 3 == 0 else ""
    write_sheet(rows)

    def script(exchange):
        number = int(re.search(r"Question: .*?vault(\d+)", exchange.prompt)[1])
        is_right = number % 12 != 0 if len(exchange.prompt) > 5000 else number % 3 != 0 or number % 15 == 0
        exchange.answer(f"pewter{number}" if is_right else "no")

    endpoint.script = script
    fit = "model.context=5000", "model.budget=100", "memory.tokens=500"
    receipts.run("experiment=qa", *qa, "memory=in_context,bm25", "grader=contains", *fit)
    answer = receipts.report("qa")["answer"]
    assert (
        "On the 20 questions that both have, score is 75% for reading everything and 20% for bm25" in answer
    )
    assert "73%" not in answer


def test_deleting_one_group_s_misses_does_not_turn_a_tie_into_a_win(receipts, qa, endpoint):
    rows = write_reports(60, 100)
    endpoint.script = knowing(a=lambda n: n % 4 != 0, b=lambda n: n % 4 != 1)
    words = *TWO, *qa, "grader=contains", "cap=100"
    receipts.run(*words)
    write_sheet([row for number, row in enumerate(rows) if number % 4 != 0])
    receipts.run(*words)
    receipts.run(*words, "name=fresh")
    assert [on_score(receipts.report(run))["significant"] for run in ("qa", "fresh")] == [False, True]


def test_deleting_a_few_questions_leaves_a_clear_verdict(receipts, qa, endpoint):
    rows = write_reports(40, 100)
    endpoint.script = knowing(a=lambda n: True, b=lambda n: n < 10)
    for sheet in (rows, rows[3:]):
        write_sheet(sheet)
        receipts.run(*TWO, *qa, "grader=contains", "cap=100")
    difference = on_score(receipts.report("qa"))
    assert (difference["verdict"], difference["sequential"]) == ("real", False)


@pytest.mark.parametrize(
    ("commands", "is_a_look"),
    [
        (["poems=4", "poems=8"], True),
        (["poems=12 cap=0.11 concurrency=1", "poems=20"], True),
        (["poems=12 cap=0.11 concurrency=1", "poems=12"], False),
        (["poems=1", "poems=8"], False),
        (["poems=8", "poems=4", "poems=8"], False),
    ],
)
def test_adding_samples_after_a_look_changes_to_the_anytime_test(receipts, paid, commands, is_a_look):
    for words in commands:
        receipts.run(*paid, "-m", "condition=full,last10", *words.split(), code=None)
    assert {difference["sequential"] for difference in receipts.report()["differences"]} == {is_a_look}


def test_added_questions_are_a_look_and_an_edited_one_is_not(receipts, qa):
    rows = write_reports(30, 100)
    edited = [[f"{rows[0][0]} Please.", rows[0][1]], *rows[1:20]]
    found = []
    for sheet in (rows[:20], edited, edited + rows[20:]):
        write_sheet(sheet)
        receipts.run(*TWO, *qa, "grader=contains", "cap=100")
        found.append(on_score(receipts.report("qa"))["sequential"])
    assert found == [False, False, True]


def test_dropping_a_group_or_changing_the_question_does_not_ease_the_test(receipts):
    words = "experiment=demo", "condition=full,last10,sampled", "poems=8"

    def adjusted():
        found = (x for x in receipts.report("demo")["differences"] if x["primary"])
        return min(x["adjusted_p"] / x["p"] for x in found if x["adjusted_p"] < 1)

    receipts.run(*words)
    receipts("drop", "demo", "sampled")
    assert adjusted() == pytest.approx(3)
    receipts("export", "demo", "out")
    receipts("import", "out", "--name", "back")
    assert [x["adjusted_p"] for x in receipts.report("back")["differences"]] == [
        x["adjusted_p"] for x in receipts.report("demo")["differences"]
    ]


def test_one_odd_conversation_in_ten_seldom_makes_a_winner():
    """The means are equal over all conversations: nine in ten lean 5 points one way, and one 45 the other."""
    chance, clusters, winners = np.random.default_rng(0), np.repeat(np.arange(10), 20).tolist(), 0
    for _ in range(200):
        leads = np.repeat(np.where(chance.random(10) < 0.1, -0.45, 0.05), 20)
        noise = chance.choice([-0.4, 0.4], 100).repeat(2) * np.tile([1, -1], 100)
        a, b = (
            Scores.of(values, (0, 1), clusters=clusters)
            for values in (0.5 + (leads + noise) / 2, 0.5 - (leads + noise) / 2)
        )
        winners += contrast(a, b, paired=True, with_interval=False).p < 0.05
    assert winners <= 10


def test_a_verdict_on_conversations_says_which(receipts, with_data):
    receipts.run("experiment=locomo_retrieval", "memory=recent,bm25", "locomo.limit=4")
    assert "on these 4 conversations" in receipts.report("locomo_retrieval")["answer"]
