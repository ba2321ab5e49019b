import math
import os
import sys
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from receipts_exp.errors import InputError
from receipts_exp.memories import hybrid
from receipts_exp.memories.by_words import neighbour_means
from receipts_exp.memories.history import evidence_recall, turn_tokens
from receipts_exp.memories.hybrid import import_extra, load_embedder
from receipts_exp.memories.interface import Memory
from receipts_exp.memories.search import Bm25Index, best_first, fuse, pack, pack_texts
from tests.tasks.beam.builders import MODEL, memory, opened, pairs_of, primed

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
texts = st.lists(st.sampled_from(["tea", "Oslo", "bicycle", "42", "茶", "!"]), max_size=12).map(" ".join)
chats = st.lists(st.tuples(texts, st.none() | texts), max_size=10).map(lambda items: pairs_of(*items))


def positions(turns):
    return [turn.position for turn in turns]


def mean_recall(name, entries):
    recalls = []
    for entry in entries:
        pairs = entry.pairs()
        built = primed(name, pairs)
        recalls += [evidence_recall(p, built.recall(p.question), pairs) for p in entry.probes if p.evidence]
    return mean(recalls)


@pytest.mark.parametrize(
    ("name", "split", "recall"),
    [
        ("no_memory", "100K", 0),
        ("in_context", "100K", 1),
        ("recent", "100K", 0.0315),
        ("bm25", "100K", 0.7431),
        ("bm25", "500K", 0.7065),
    ],
)
def test_evidence_recall_on_published_conversations(shared_data, name, split, recall):
    entries = opened(shared_data, split=split, limit=3 if split == "100K" else 1).entries
    assert round(mean_recall(name, entries), 4) == recall


def test_focused_recalls_most_of_the_evidence(shared_data):
    assert mean_recall("focused", opened(shared_data, limit=3).entries) >= 0.82


@pytest.mark.parametrize("name", ["no_memory", "in_context", "recent", "bm25", "focused"])
def test_a_new_memory_recalls_nothing(name):
    assert isinstance(memory(name), Memory)
    assert memory(name).recall("tea?") == []


@pytest.mark.parametrize("name", ["recent", "bm25", "focused", "hybrid"])
@pytest.mark.parametrize("tokens", [-1, 0, "many", 1.5])
def test_a_bad_budget_is_named(name, tokens):
    with pytest.raises(InputError, match=rf"^memory\.tokens={tokens}: "):
        memory(name, tokens=tokens)


def test_an_unknown_key_is_named():
    with pytest.raises(InputError, match=r"memory\.token\b"):
        memory("bm25", token=5)


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("a", 1), ("茶茶茶茶", 1), ("abcde", 2)])
def test_a_turn_costs_a_token_per_four_characters(text, tokens):
    assert turn_tokens(pairs_of((text, None))[0].user) == tokens


@quick
@given(st.sampled_from(["recent", "bm25", "focused"]), chats, st.integers(1, 80), texts, texts)
def test_recall_is_whole_turns_in_order_within_the_budget_and_changes_nothing(
    name, pairs, tokens, one, other
):
    built = primed(name, pairs, tokens=tokens)
    recalled = built.recall(one)
    assert recalled == [turn for pair in pairs for turn in pair.turns if turn in recalled]
    assert sum(map(turn_tokens, recalled)) <= tokens
    built.recall(other).clear()
    assert built.recall(one) == recalled == primed(name, pairs, tokens=tokens).recall(one)


@quick
@given(chats)
def test_in_context_and_ample_budgets_recall_everything(pairs):
    turns = [turn for pair in pairs for turn in pair.turns]
    for name in ("in_context", "recent", "bm25", "focused"):
        built = primed(name, pairs)
        built.recall("tea").clear()
        assert built.recall("tea") == turns


def test_recent_stops_at_the_first_turn_that_does_not_fit():
    pairs = pairs_of(("a", "b" * 400), ("c", "d"))
    assert positions(primed("recent", pairs, tokens=101).recall("")) == [2, 3]
    assert positions(primed("recent", pairs, tokens=102).recall("")) == [1, 2, 3]
    assert primed("recent", pairs[:1], tokens=99).recall("") == []


def test_bm25_scores_follow_the_formula():
    index = Bm25Index()
    for text in ("Tea, tea and milk", "coffee", "?"):
        index.add(text)
    expected = math.log(1 + 2.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 4 / (5 / 3)))
    assert index.scores("TEA or tea?") == pytest.approx([expected, 0, 0])


def test_bm25_searches_replies_too_and_breaks_ties_to_the_earlier():
    pairs = pairs_of(("aaaa", "coffee"), ("bbbb", "tea"), ("cccc", "tea"))
    assert positions(primed("bm25", pairs, tokens=1).recall("tea")) == [2]


def test_packing_gives_pairs_a_quarter_and_skips_what_does_not_fit():
    sizes = [(1, 100), (4, 6), (1, 1), (29, 1), (28, 1), (1, 1)]
    pairs = pairs_of(*(("four" * asked, "four" * reply) for asked, reply in sizes))
    assert positions(pack(pairs, 40)) == [0, 2, 3, 4, 8]
    assert positions(pack(pairs, 48)) == [0, 2, 3, 4, 5, 6, 10]


def test_texts_are_packed_best_first_and_shown_in_chat_order():
    assert pack_texts([(5, "best"), (0, "far too long to fit"), (2, "next"), (1, "last")], 2) == [
        "next",
        "best",
    ]


@quick
@given(st.lists(st.floats(0, 1), max_size=30))
def test_neighbour_means_follow_their_definition(scores):
    def mean_around(at):
        weights = [0 if other == at else 0.95 ** abs(other - at) for other in range(len(scores))]
        return np.average(scores, weights=weights) if len(scores) > 1 else 0

    assert neighbour_means(scores) == pytest.approx([mean_around(at) for at in range(len(scores))])


@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("Running daily", "Do I run?"),
        ("Живу в Москве", "Что в МОСКВЕ?"),
        ("我喜欢喝茶", "喝什么茶？"),
        ("मुझे किताब पसंद", "कौन सी किताब?"),
        ("Cafe\u0301 visit", "Which café?"),
    ],
)
def test_focused_matches_stems_and_any_script_but_not_function_words(said, question):
    pairs = pairs_of((f"{'Do I? Which? कब ताज':<20}", None), (f"{said:<20}", None))
    assert positions(primed("focused", pairs, tokens=5).recall(question)) == [2]


def test_focused_prefers_the_user_s_words_then_the_stretch_on_topic_then_short_turns():
    def recalled(tokens, *exchanges):
        return positions(primed("focused", pairs_of(*exchanges), tokens=tokens).recall("tea"))

    assert recalled(1, ("ab", "tea"), ("tea", "ab")) == [2]
    assert recalled(1, *[("ab", None)] * 9, ("tea" + " " * 9, None)) == [16]
    assert recalled(10, ("tea" + " " * 37, None), ("tea" + " " * 33, None)) == [2]


def test_importing_an_extra_leaves_the_environment_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "reads_switches.py").write_text("import os\nSEEN = os.environ['ONE'], os.environ['TWO']")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ONE", "mine")
    before = dict(os.environ)
    import_extra("some", ["reads_switches"], {"ONE": "1", "TWO": "2"})
    assert sys.modules.pop("reads_switches").SEEN == ("1", "2")
    assert os.environ == before


def test_fusion_prefers_what_both_rankings_list():
    scores = fuse([[0, 1], [2, 1]], 4)
    assert scores == pytest.approx([1 / 61, 2 / 62, 1 / 61, 0])
    assert best_first(scores) == [1, 0, 2, 3]


def test_hybrid_gives_no_rank_by_words_to_a_pair_that_shares_none(monkeypatch):
    vectors = {"aaaa": [0, 1], "bbbb": [0.6, 0.8], "cccc": [1, 0], "other": [1, 0], "aaaa?": [1, 0]}
    embedder = SimpleNamespace(embed=lambda text: np.array(vectors[text]))
    monkeypatch.setattr(hybrid, "require_extra", lambda: None)
    monkeypatch.setattr(hybrid, "load_embedder", lambda model: embedder)
    built = primed("hybrid", pairs_of(("aaaa", None), ("bbbb", None), ("cccc", None)), tokens=1)
    assert positions(built.recall("other")) == [4]
    assert positions(built.recall("aaaa?")) == [0]


@pytest.mark.parametrize("package", ["huggingface_hub", "onnxruntime", "tokenizers"])
def test_hybrid_without_its_extra_says_how_to_install_it(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=r"pip install '\.\[hybrid\]'"):
        memory("hybrid")


@pytest.mark.usefixtures("extra")
def test_a_bad_model_folder_is_named_on_first_use(tmp_path):
    built = memory("hybrid", model=str(tmp_path))
    (pair,) = pairs_of(("tea", None))
    with pytest.raises(InputError, match=r"memory\.model=.*model\.onnx is missing"):
        built.remember(pair)
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("neither")
    with pytest.raises(InputError, match=r"memory\.model=.* cannot be loaded"):
        built.remember(pair)


def test_real_embeddings_find_a_paraphrase_that_bm25_misses(model_folder):
    pairs = pairs_of(("Taxes are due in April.", None), ("We adopted a small puppy.", None))
    question = "Which dog do I own?"
    assert positions(primed("bm25", pairs, tokens=7).recall(question)) == [0]
    assert positions(primed("hybrid", pairs, tokens=7).recall(question)) == [2]
    assert positions(primed("hybrid", pairs, tokens=7, model=str(model_folder)).recall(question)) == [2]


@pytest.mark.usefixtures("model_folder")
def test_real_embeddings_are_unit_vectors_of_the_first_256_tokens():
    embedder = load_embedder(MODEL)
    assert load_embedder(MODEL) is embedder
    assert np.linalg.norm(embedder.embed("")) == pytest.approx(1)
    assert np.allclose(embedder.embed("tea " * 254 + "dog"), embedder.embed("tea " * 254 + "tax " * 90_000))
    assert not np.allclose(embedder.embed("tea " * 253 + "dog"), embedder.embed("tea " * 253 + "tax"))
