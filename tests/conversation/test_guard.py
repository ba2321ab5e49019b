"""The warnings about a form that no reader knows."""

import datetime as dt

import pytest

from receipts_exp.conversation.chats import Chat
from receipts_exp.conversation.guard import warnings
from receipts_exp.conversation.messages import Message
from receipts_exp.conversation.sample import Sample

USUAL = [f"words of message {'a' * n}z" for n in range(95)]


def chat(texts, left_out=None):
    messages = tuple(Message(n, "Ada", dt.date(2024, 1, 1), text) for n, text in enumerate(texts))
    return Chat("any", messages, left_out or {}, ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<hologram withheld>", "“<hologram withheld>”: 5 (5%) of the 100 Messages have one bracketed"),
        ("[Clip {n}] caption {word}", "“[Clip #]”"),
        ("words {word} (bearbeitet)", "“(bearbeitet)”"),
        ("Anruf {n}:0{n}", "“Anruf *:*”: 5 (5%) of the 100 Messages differ only in their numbers"),
        ("Paid {n}.50 to a{n}@example.org", "--skip 'Paid * to *' "),
        ("<hologram withheld>", "--skip '<hologram withheld>' "),
        ("Ring 07700 900412 to hear it", "“Ring [phone] to hear it”"),
    ],
)
def test_a_frequent_label_or_text_is_named(text, words):
    [warning] = warnings(chat(USUAL + [text.format(n=n, word="a" * n) for n in range(5)]))
    assert words in warning


@pytest.mark.parametrize(
    ("left_out", "warned"),
    [
        ({"media without a caption": 30, "notices": 5}, False),
        ({"media without a caption": 60}, True),
        ({"texts without a Sender": 12}, True),
        ({"empty texts": 5}, False),
        ({"repeats of Messages in another file": 95}, False),
    ],
)
def test_many_rows_left_out_are_named(left_out, warned):
    found = warnings(chat(USUAL, left_out))
    assert [next(iter(left_out)) in warning for warning in found] == [True] * warned


def test_the_cure_counts_all_that_its_pattern_would_take():
    [warning] = warnings(chat([*USUAL, "Level best", *(f"Level {n}" for n in range(5))]))
    assert "what matches (6)" in warning


def test_bare_numbers_are_no_template():
    assert warnings(chat([*USUAL, *(f"{n}:30" for n in range(9))])) == []


def test_an_ordinary_chat_raises_none(tmp_path):
    sample = Sample(giver=None, recipient=None).load(tmp_path)[0]
    assert warnings(Chat("any", sample.messages, {}, ())) == []
    assert warnings(chat([*USUAL, "<sigh>", "<sigh>", *["ok"] * 4, *["<3 you <3>"] * 3])) == []
