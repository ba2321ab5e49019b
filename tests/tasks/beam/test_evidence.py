from dataclasses import replace

from receipts_exp.memories.history import Pair, Probe, evidence_recall
from tests.tasks.beam.builders import pairs_of

PAIRS = pairs_of(("I moved to Oslo", "Enjoy it"), ("I cycle to work", "Wear a helmet"))
MOVED, ENJOY, CYCLE, HELMET = (turn for pair in PAIRS for turn in pair.turns)


def citing(*ids):
    return Probe("a-0", "a", "Where?", ("Oslo",), frozenset(ids))


def test_recall_is_the_share_of_cited_turns_shown():
    assert evidence_recall(citing(0, 1, 2, 3), [MOVED, MOVED, HELMET, ENJOY], PAIRS) == 0.75
    assert evidence_recall(citing(0), [CYCLE], PAIRS) == 0


def test_a_probe_without_evidence_has_no_recall():
    assert evidence_recall(citing(), [MOVED], PAIRS) is None


def test_a_conversation_without_ids_has_no_recall():
    turn = replace(MOVED, id=None)
    assert evidence_recall(citing(0), [turn], [Pair(turn, None, None)]) is None


def test_strings_cut_turns_and_relabelled_turns_are_no_evidence():
    recalled = [MOVED.text, replace(MOVED, text="I moved"), replace(CYCLE, id=0)]
    assert evidence_recall(citing(0, 2), recalled, PAIRS) == 0


def test_either_turn_counts_for_a_repeated_id_and_only_once():
    again = replace(CYCLE, id=0)
    pairs = [PAIRS[0], Pair(again, None, None)]
    assert [evidence_recall(citing(0, 1), shown, pairs) for shown in ([MOVED], [again], [MOVED, again])] == [
        0.5
    ] * 3


def test_an_id_that_no_turn_has_is_a_miss():
    assert evidence_recall(citing(0, 99), [MOVED, replace(CYCLE, id=99)], PAIRS) == 0.5
