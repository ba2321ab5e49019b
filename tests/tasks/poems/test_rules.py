import datetime as dt
import re
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.conversation.messages import Message
from receipts_exp.task import Rejected, Result
from receipts_exp.tasks.poems import metrics
from receipts_exp.tasks.poems.conditions import Sampled, Tail
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.pickers import LexicalPicker, LexicalSettings, RandomPicker, StratifiedPicker
from receipts_exp.tasks.poems.poem import Pick, Poem, id_pattern, verify
from receipts_exp.tasks.poems.prompt import initials
from receipts_exp.tasks.poems.snippets import cut_snippets
from receipts_exp.tasks.poems.view import overlap

DAY = dt.date(2024, 1, 1)
PAD = "Filler " + "word " * 40 + "ends."


def excerpt(days, senders="AB"):
    messages = [
        Message(n, senders[n % len(senders)], DAY + dt.timedelta(day), f"this is message {n}")
        for n, day in enumerate(days)
    ]
    return Excerpt(messages, cut_snippets(messages, letters=False))


def pieces(text, letters=False):
    return [snippet.text for snippet in cut_snippets([Message(0, "A", DAY, text)], letters=letters)]


def picks(*numbers):
    return [Pick(id=f"s{number}") for number in numbers]


def test_a_short_message_is_one_snippet_and_letters_want_sentences():
    assert pieces("Come soon. Bring the soup") == ["Come soon. Bring the soup"]
    assert pieces("Come soon. Bring the soup", letters=True) == pieces("too short") == []


def test_a_long_message_breaks_at_sentences_but_not_at_abbreviations():
    text = f'{PAD} I met Mr. Kenyon and E.B.B. There. "Was it so?" It was, i.e. Yes. lower case goes on'
    assert pieces(text) == [
        "I met Mr. Kenyon and E.B.B. There.",
        '"Was it so?"',
        "It was, i.e. Yes. lower case goes on",
    ]


@pytest.mark.parametrize(
    ("sentence", "joint"),
    [
        ("今天的天气真的很好，我们去公园散步吧。", ""),
        ("明日は駅の前で待っていますね！", ""),
        ("วันนี้อากาศดีมากเราไปเดินเล่นกันเถอะ", " "),
        ("오늘 날씨가 정말 좋아서 산책을 갔어요.", " "),
        ("आज मौसम बहुत अच्छा है।", " "),
    ],
)
def test_other_scripts_give_sentences(sentence, joint):
    assert pieces(sentence) == [sentence]
    assert pieces(joint.join([sentence] * 12)) == [sentence] * 12
    assert pieces("好的") == []


@given(st.text(st.sampled_from("Aa .!\n”今。ก"), max_size=400))
def test_snippets_are_verbatim_and_in_order(text):
    position = 0
    for piece in pieces(text * 2):
        position = (text * 2).index(piece, position) + len(piece)
        assert piece == piece.strip()


def test_verification():
    named = [Pick(id="s9", note="kept", callbacks=["s0"]), Pick(id="s9", note="again"), Pick(id="s01")]
    poem = verify(
        [*named, Pick(id="s2", note="gone", callbacks=["s1", "s77"])], excerpt(range(20)), enforce_size=False
    )
    assert [(line.id, line.note, len(line.callbacks)) for line in poem.lines] == [
        ("s2", None, 0),
        ("s9", "kept", 1),
    ]
    assert (poem.verified, poem.unknown_ids) == (False, ("s01",))
    assert metrics.callback_reach(poem, excerpt(range(20))) == 9


@pytest.mark.parametrize(("snippets", "fewest", "most"), [(15, 6, 8), (39, 6, 8), (40, 8, 14)])
def test_size_is_judged_on_what_is_left(snippets, fewest, most):
    shown = excerpt(range(snippets))
    assert len(verify(picks(*range(most), 0, 999), shown, enforce_size=True).lines) == most
    for wrong in (picks(*range(most + 1)), picks(*range(fewest - 1), 0, 999)):
        with pytest.raises(Rejected) as raised:
            verify(wrong, shown, enforce_size=True)
        assert raised.value.reason == "wrong-size"


def test_chance_coverage_is_the_mean_over_every_possible_poem():
    whole = excerpt([0, 0, 0, 1, 30, 31, 32, 33, 70, 100])
    poems = (verify(picks(*some), whole, enforce_size=False) for some in combinations(range(10), 4))
    assert metrics.expected_coverage(4, whole) == pytest.approx(
        fmean(metrics.timeline_coverage(p, whole) for p in poems)
    )


def test_one_day_and_no_lines_have_defined_metrics():
    whole = excerpt([0] * 20)
    values = {
        m.metric.name: m.rule(verify(picks(0, 1, 2), whole, enforce_size=False), whole)
        for m in metrics.METRICS
    }
    assert (values["timeline_coverage"], values["coverage_lift"], values["quarters_hit"]) == (0.1, 0, 1)
    assert values["sender_balance"] == pytest.approx(2 / 3)
    assert {m.rule(Poem(()), whole) for m in metrics.METRICS} == {0, None}


def test_a_boundary_day_is_in_the_later_quarter():
    span = excerpt([0, 10]).span
    assert [span.quarter(DAY + dt.timedelta(day)) for day in range(11)] == [1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4]


def test_thinning_keeps_every_kth_day_centred():
    assert [message.ordinal for message in excerpt(range(12)).thinned(4).messages] == [1, 5, 9]


def test_tail_and_sampled_show_the_same_number_of_messages():
    messages = excerpt(range(100)).messages
    assert [m.ordinal for m in Tail(name="t", share=0.07).show(messages)] == list(range(93, 100))
    assert [m.ordinal for m in Sampled(name="s", share=0.07).show(messages)] == [0, 16, 33, 49, 66, 82, 99]


@given(
    st.lists(st.integers(0, 50), min_size=15, max_size=60),
    st.sampled_from(["A", "AB", "AAAB"]),
    st.integers(0, 99),
)
def test_free_pickers_always_make_a_poem_and_the_same_one(days, senders, index):
    shown = excerpt(sorted(days), senders)
    lexical = LexicalPicker(shown, LexicalSettings(shortlist=1, cues={"sorry": ["message"]}))
    for picker in (RandomPicker(shown), StratifiedPicker(shown), lexical):
        picked = picker.pick(index, "sorry")
        assert len(verify(picked, shown, enforce_size=True).lines) == len(picked)
        assert picker.pick(index, "sorry") == picked


@pytest.mark.parametrize("count", [9, 15, 24, 100, 101, 1475, 12_513])
def test_the_id_pattern_matches_exactly_the_real_ids(count):
    ids = [f"s{number}" for number in range(2 * count)]
    assert list(filter(re.compile(id_pattern(count)).match, [*ids, "s01", "s"])) == ids[:count]


def test_initials_are_numbered_when_shared():
    assert list(initials(["Ann", "~ al"]).values()) == ["A1", "A2"]
    assert list(initials(["🍐", "Zoë"]).values()) == ["X", "Z"]


def test_overlap_tells_occasions_apart():
    def poem(occasion, ids):
        return Result(
            "completed", facets={"occasion": occasion}, detail={"lines": [{"snippet_id": i} for i in ids]}
        )

    found = overlap([poem("a", "12"), poem("a", "12"), poem("b", "23")])
    assert found == {
        "overlap": pytest.approx(2 / 3),
        "overlap_same_occasion": 1,
        "overlap_other_occasion": 0.5,
    }
