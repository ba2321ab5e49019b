"""The Notes here are model-written, in the manner of the published ones."""

import datetime as dt
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.conversation.messages import Message
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.metrics import METRICS
from receipts_exp.tasks.poems.poem import Pick, verify
from receipts_exp.tasks.poems.quotes import bare_words, holds, pieces, quoted_spans
from receipts_exp.tasks.poems.snippets import cut_snippets
from receipts_exp.tasks.poems.task import Scorer, without_text
from receipts_exp.tasks.poems.view import line_blocks

LONG = "And " + "so on " * 25 + "until the lamps were lit."
TEXTS = [
    f"I love your verses with all my heart. The garden is full of snow. {LONG}",
    "I thank you from the bottom of my heart.",
    "Come on Tuesday, if it doesn’t rain.",
]
MESSAGES = [Message(n, "RE"[n % 2], dt.date(1845, 1, 10 + n), text) for n, text in enumerate(TEXTS)]
WHOLE = Excerpt(MESSAGES, cut_snippets(MESSAGES, letters=True))


def scored(note, callbacks=(), shown=WHOLE):
    poem = verify([Pick(id="s0", note=note, callbacks=list(callbacks))], shown, enforce_size=False)
    return Scorer(WHOLE, "R", "E", METRICS).result("sorry", poem)


@pytest.mark.parametrize(
    ("note", "spans"),
    [
        ("Robert's first letter, and Elizabeth's reply; the Barretts' house.", []),
        ("Robert’s vow at the Barretts’ door, rock 'n' roll in the '90s", []),
        ("'Tis the Barretts' way, and 'twas always so", []),
        ("Robert's opening, 'I love your verses,' starts Elizabeth's story", ["I love your verses,"]),
        ("She says 'I don't know' and ‘it’s late’", ["I don't know", "it’s late"]),
        ("'the girls' room' is hers", ["the girls' room"]),
        ("sends 'my kisses' for the Barretts' sake", ["my kisses"]),
        ("'tis said that he wrote 'my love'", ["my love"]),
        ("he says ''tis true' twice", ["'tis true"]),
        ("vows 'I love 'em all' at last", ["I love 'em all"]),
        ("""He writes "she said 'no' to me" and “yes”""", ["she said 'no' to me", "yes"]),
        ("'he said \"no\" to me'", ['he said "no" to me']),
        ('a 5" nail and a 6" plank, an "unclosed quote', []),
        ("a pause, '...', and \"\"", []),
        ("her reply—'never'—(and 'always').", ["never", "always"]),
        ("„bis bald“, « à demain », »immer« and 「また明日」", ["bis bald", "à demain", "immer", "また明日"]),
        ("他说‘明天见’就走了", ["明天见"]),
    ],
)
def test_what_a_note_quotes(note, spans):
    assert quoted_spans(note) == spans


@pytest.mark.parametrize(
    ("span", "text", "stands"),
    [
        ("i LOVE your verses,", TEXTS[0], True),
        ("I love ... my heart", TEXTS[0], True),
        ("love [her] verses… all", TEXTS[0], True),
        ("my heart ... I love", TEXTS[0], False),
        ("I love my heart", TEXTS[0], False),
        ("art", TEXTS[0], False),
        ("it doesn't rain", TEXTS[2], True),
        ("I can", "I can't come", False),
        ("Flush", "Flush's ears", True),
        ("well—try", "So be well--try to be", True),
        ("天气", "今天的天气真好", True),
        ("काम", "यह कम है", False),
    ],
)
def test_whether_words_stand_in_a_text(span, text, stands):
    assert holds(bare_words(text), pieces(span)) is stands


@given(st.lists(st.sampled_from(["I", "don't", "Flush's", "girls'", "see,", "it."]), min_size=1), st.data())
def test_any_run_of_a_line_s_words_is_a_true_quote(words, data):
    start = data.draw(st.integers(0, len(words) - 1))
    span = " ".join(words[start : data.draw(st.integers(start + 1, len(words)))])
    for marks in ("''", '""', "‘’", "“”"):
        found = quoted_spans(f"Robert's words, {marks[0]}{span}{marks[1]}")
        assert [holds(bare_words(" ".join(words)), pieces(each)) for each in found] == [True]


def test_the_metric_is_a_share_of_spans_and_none_without_any():
    note = "'your verses' and 'from the bottom'"
    assert scored(note).metrics["note_quotes_true"] == 0.5
    assert scored(note, ["s2"]).metrics["note_quotes_true"] == 1
    assert scored("Robert's first words").metrics["note_quotes_true"] is None


@pytest.mark.parametrize(
    ("span", "said"),
    [
        ("full of snow", "same Message: R, 1845-01-10, Message 0, s1: The garden is full of snow."),
        ("the lamps were lit", "same Message: R, 1845-01-10, Message 0"),
        ("from the bottom", "another Message: E, 1845-01-11, Message 1, s2: I thank you"),
        ("marry me", "nowhere in the Conversation"),
    ],
)
def test_a_false_quote_is_marked_with_where_its_words_are(span, said):
    result = scored(f"He says '{span}'")
    _, mark = line_blocks(result.detail["lines"][0])
    assert mark.style == "warning"
    assert span in mark.text
    assert said in mark.text
    assert span not in json.dumps(without_text(result.detail))


def test_words_that_were_not_shown_are_found_but_get_no_id():
    (line,) = scored("'Come on Tuesday'", shown=WHOLE.only(MESSAGES[:1])).detail["lines"]
    source = line["false_quotes"][0]["source"]
    assert (source["message_ordinal"], source["snippet_id"]) == (2, None)


def test_show_and_the_page_mark_it(receipts, paid, endpoint):
    endpoint.script = lambda call: call.answer(call.good_poem().replace("a note", "'<b>your green sock'"))
    receipts.run(*paid, "poems=1")
    assert receipts("show", "eval").out.count("False quote: “<b>your green sock”") == 8
    assert "False quote: “&lt;b&gt;your" in receipts("report", "eval", "--format", "html").out
    assert receipts.group()["metrics"]["note_quotes_true"] == 0
