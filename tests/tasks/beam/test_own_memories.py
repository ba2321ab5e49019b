"""Users' memories, and what makes their comparison fair."""

import gc
import threading
from pathlib import Path

import pytest

from receipts_exp.errors import GroupError, InputError
from receipts_exp.tasks.beam.view import BeamView
from tests.support.commands import wait_until
from tests.support.judge import agent_and_judge
from tests.tasks.beam.builders import forget_module, write_memory

KEEPS_ALL = """
    from pathlib import Path

    class Mine:
        def __init__(self, tokens=None):
            self.turns = []

        def remember(self, pair):
            with Path("primed.log").open("a") as log:
                log.write(".")
            self.turns += pair.turns

        def recall(self, question):
            return RECALLED
"""


def recalling(expression):
    return KEEPS_ALL.replace("RECALLED", expression)


def keeping(name, recalled="self.turns", **keys):
    return write_memory(name, recalling(recalled), **keys)


def recalls(group):
    """The evidence recall of each conversation's one probe that cites a turn."""
    return [result.metrics["evidence_recall"] for result in group.completed[1::2]]


def pairs_primed():
    return len(Path("primed.log").read_text())


def test_an_async_memory_is_awaited(solved):
    assert recalls(solved(recalling("self.turns").replace("def re", "async def re"))) == [1, 1]


def test_a_plain_memory_keeps_its_thread_its_own_loop_and_its_shared_state(solved):
    source = """
        import asyncio, sqlite3
        TURNS = []

        class Mine:
            def __init__(self, llm):
                assert llm == "my own setting"
                self.database = sqlite3.connect(":memory:")
                TURNS.clear()

            def remember(self, pair):
                asyncio.run(asyncio.sleep(0.001))
                TURNS.append(pair.user)

            def recall(self, question):
                self.database.execute("select 1")
                return TURNS
    """
    before = set(threading.enumerate())
    assert recalls(solved(source, llm="my own setting")) == [1, 1]
    gc.collect()
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_a_finished_conversation_is_primed_again_for_free(receipts, chats, endpoint):
    endpoint.script = lambda each: (
        each.answer("") if each.sample == "1/abstention-0" else agent_and_judge(each)
    )
    words = [*chats, *keeping("counted", tokens=100)]
    receipts.run(*words, "beam.limit=1")
    assert "not a fair one" in " ".join(receipts.run(*words).out.split())
    primed, calls = pairs_primed(), len(endpoint.requests)
    receipts.run(*words)
    assert (pairs_primed(), len(endpoint.requests)) == (primed + 12, calls)
    endpoint.script = agent_and_judge
    receipts.run(*words, "retry.times=3")
    assert receipts.group("beam")["completed"] == 4


def test_an_edit_to_a_module_beside_the_memory_is_noticed(receipts, chats):
    words = [*chats, *keeping("importing", "self.turns[__import__('beside').START :]"), "retrieval_only=true"]
    for start, recall in ((0, 1), (1, 0)):
        Path("mine/beside.py").write_text(f"START = {start}")
        forget_module("beside")
        receipts.run(*words)
        assert receipts.group("beam")["metrics"]["evidence_recall"] == recall


@pytest.mark.parametrize(
    ("recalled", "recall"),
    [
        ("['a summary']", None),
        ("['a summary'] if 'old' in question else []", None),
        ("self.turns if 'old' in question else ['a summary']", 0),
        ("[]", 0),
    ],
)
def test_only_a_memory_that_gives_nothing_but_strings_has_no_evidence_recall(solved, recalled, recall):
    assert recalls(solved(recalling(recalled))) == [recall, recall]


@pytest.mark.parametrize(
    ("recalled", "keys", "warning"),
    [
        ("self.turns", {"tokens": 100}, "up to 579 tokens, more than its memory.tokens=100, in 4 of 4"),
        ("['four' * 8001]", {}, "up to 8,001 tokens, more than the 8,000"),
        ("self.turns", {"tokens": 579}, None),
    ],
)
def test_a_memory_that_shows_more_than_its_budget_is_flagged(solved, recalled, keys, warning):
    warnings = BeamView().warnings(solved(recalling(recalled), **keys))
    assert [warning in text for text in warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("recalled", "message"),
    [
        ("{}['key']", "KeyError: 'key', at "),
        ("__import__('json').loads('')", "under_test.py, line 14."),
        ("__import__('sys').exit(0)", "SystemExit"),
        ("None", "Mine.recall gave a NoneType"),
    ],
)
def test_an_error_is_named_with_the_user_s_own_line(solved, recalled, message):
    with pytest.raises(GroupError, match=message):
        solved(recalling(recalled))


def test_an_error_leaves_its_group_unfinished_and_the_others_go_on(receipts, chats):
    keeping("broken", "{}['key']")
    done = receipts.run(*chats, "--config-dir", "mine", "-m", "memory=broken,bm25", code=2)
    assert "memory=broken failed in recall, on conversation 1" in done.err
    assert "Traceback" not in done.err
    assert [(g["pending"], g["completed"]) for g in receipts.report("beam")["groups"]] == [(4, 0), (0, 4)]
    assert pairs_primed() == 6


@pytest.mark.parametrize("source", ["class Mine(:", "1 / 0", "class Mine:\n  def __init__(self): {}[0]"])
def test_a_memory_that_cannot_be_made_is_refused_before_the_run(solved, source):
    with pytest.raises(InputError, match=r"memory=under_test cannot be made.*under_test\.py, line"):
        solved(source)


def test_the_oracle_shows_just_the_cited_turns_and_is_marked(receipts, chats, endpoint):
    done = receipts.run(*chats, "memory=oracle")
    prompts = {each.sample: each.prompt for each in endpoint.requests if "<memory>" in each.prompt}
    assert "<memory>\n[2024-03-15] user: My cat is called Miso2.\n</memory>" in prompts["2/extraction-0"]
    assert "(nothing)" in prompts["2/abstention-0"]
    assert "(ceiling)" in done.out


def test_of_a_long_recall_only_the_first_few_and_the_cited_are_listed(solved):
    fold = BeamView().sample(solved(recalling("[*map(str, range(200)), *self.turns]")).completed[1])[-1]
    assert "212 items" in fold.summary
    assert [row[2] for row in fold.blocks[0].rows] == [*map(str, range(20)), "My cat is called Miso1."]


def test_reports_give_each_memory_s_costs_and_the_turns_recalled(receipts, chats):
    receipts.run(*chats, "-m", "memory=recent,bm25", "memory.tokens=20")
    bm25 = receipts.report("beam")["groups"][1]
    assert (bm25["tokens_shown"], bm25["usd_to_prime"]) == (16.5, 0)
    assert min(bm25["seconds_to_prime"], bm25["seconds_to_recall"]) > 0
    page = receipts("report", "beam", "--format", "html").out
    assert "What each memory takes" in page
    assert "<td>0 user</td><td>cited</td><td>My cat is called Miso1.</td>" in page
    shown = [" ".join(line.split()) for line in receipts("show", "beam").out.splitlines()]
    assert "Cited turns that were not recalled: 0." in shown
    assert any("cited" in line and "Miso2" in line for line in shown)
