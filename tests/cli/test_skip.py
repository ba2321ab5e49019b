"""`--skip` and `conversation.skip`, and the warning that gives their words."""

import re
import shlex

import pytest

from receipts_exp.conversation.skipping import matcher, patterns_in
from tests.support.commands import stored_bytes, write_chat

OWN = [f"we spoke of the {letter * n} today" for letter in "ab" for n in range(1, 11)]
RUN = "condition=random", "conversation.path=chat.txt"


def write(texts):
    write_chat("chat.txt", [("2024-01-01", "AB"[n % 2], text) for n, text in enumerate([*texts, *OWN])])


def read(receipts, *words):
    return [message["text"] for message in receipts("read", "chat.txt", "--format", "json", *words).json]


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("Call *", "Call 1:23\nended", True),
        ("Call", "Call me", False),
        ("call *", "Call me", False),
        ("[Poll] *?", "[Poll] tea?", True),
        ("[Poll]", "P", False),
        ("a?.", "abc", False),
        ("Zoë", "Zoe\u0308", True),
        ("*a" * 30 + "b", "a" * 10_000, False),
    ],
    ids=range(8),
)
def test_only_a_star_is_special(pattern, text, matches):
    assert bool(matcher(pattern)(text)) == matches


@pytest.mark.parametrize(
    ("setting", "patterns"),
    [
        (None, []),
        ("[]", []),
        ("[Photo]", ["[Photo]"]),
        ("[a], [b]", ["[a], [b]"]),
        ("yes, dear", ["yes, dear"]),
        ("[* a,b *]", ["* a", "b *"]),
        ("""['a, b',"[c]"]""", ["a, b", "[c]"]),
        (["[a, b]"], ["[a, b]"]),
    ],
)
def test_the_key_is_one_pattern_or_a_list(setting, patterns):
    assert list(patterns_in(setting)) == patterns


@pytest.mark.parametrize(
    "template",
    [
        "Anruf {n}:07",
        "通話 {n}分 📞",
        """it's "{n}" \\'o\\ clock\\""",
        "${{oc.env:HOME}} $HOME `x` {n}!",
        "-{n},a, b=[c]?",
        "two\nlines\u200e  {n}\xa0min",
        "{n} " + "long, " * 30 + "end",
    ],
)
def test_the_words_of_the_warning_work_as_printed(receipts, template):
    write(["first", *(template.format(n=n) for n in range(5))])
    already = "conversation.skip=first"
    told = receipts("read", "chat.txt", "--skip", "first").out, receipts("plan", *RUN, already).err
    [(flag, key)] = {re.search("give `read` (.*) and `run` (.*)", each).groups() for each in told}
    assert read(receipts, "--skip", "first", *shlex.split(flag)) == OWN
    done = receipts.run("-m", *RUN, *shlex.split(key))
    assert ("pattern to skip (6)" in done.err, "Unusually" in done.err) == (True, False)


def test_a_pattern_that_takes_nothing_or_everything_is_told(receipts):
    write([])
    assert "Pattern 1 to skip matches no Message" in receipts("read", "chat.txt", "--skip", "we").out
    assert "Every Message" in receipts("read", "chat.txt", "--skip", "*", code=2).err
    assert "one pattern, or a list" in receipts.run(*RUN, 'conversation.skip=["a]', code=2).err


def test_skip_names_its_group_only_when_set_and_is_stored_redacted(receipts):
    write(["my pumpkin is on +44 7700 900123 now"])
    receipts.run(*RUN)
    receipts.run(*RUN, "conversation.skip=my pumpkin is on +44 7700 900123 *")
    plain, skipped = receipts.report()["groups"]
    assert (plain["label"], "skip" in plain["settings"]) == ("random conversation=chat.txt", False)
    assert re.fullmatch(r"random conversation=chat.txt skip=\w{6}", skipped["label"])
    assert b"7700 900" not in stored_bytes("runs")
