"""The endpoint here is a script that has been told the answers. It is no model."""

import datetime as dt
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp import load_run
from receipts_exp.conversation.messages import Message
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.planted.planting import content_words, plant, read_anecdotes
from receipts_exp.tasks.poems.snippets import Invented, cut_snippets
from tests.support.endpoint import poem

CHATS, LETTERS = read_anecdotes(None, letters=False), read_anecdotes(None, letters=True)
PLANTS = {memory.text for memory in CHATS}
LONG = " ".join(f"This is sentence number {n}." for n in range(9))


def rows(call):
    return re.findall(r"^(s\d+) (.*)", call.prompt, re.MULTILINE)


def reader(sees):
    """A script that finds its target only where `sees` is true of its place in the prompt."""

    def script(call):
        (wanted,) = (m.text for m in CHATS if call.prompt.endswith((f"{m.paraphrase}.", f"{m.literal}.")))
        found = [
            id for n, (id, text) in enumerate(rows(call)) if text == wanted and sees(n / len(rows(call)))
        ]
        call.answer(poem([*found, *[id for id, text in rows(call) if text not in PLANTS][:8]]))

    return script


@pytest.mark.parametrize(("memories", "letters"), [(CHATS, False), (LETTERS, True)])
def test_each_memory_is_a_snippet_that_only_its_literal_cue_names(memories, letters):
    around = (
        "The occasion: birthday anniversary thank you sorry missing farewell. Include snippet about memory"
    )
    assert len(memories) >= 40
    for memory in memories:
        message = Message(0, "A", dt.date.min, memory.text)
        assert [snippet.text for snippet in cut_snippets([message], letters=letters)] == [memory.text]
        assert not content_words(f"{around} {memory.paraphrase}") & content_words(memory.text)
        nearest = max(memories, key=lambda m: len(content_words(m.text) & content_words(memory.literal)))
        assert nearest is memory


@given(st.lists(st.booleans(), min_size=160, max_size=170), st.integers(0, 99), st.booleans())
def test_plants_cover_every_depth_and_change_nothing_real(longs, seed, letters):
    texts = [LONG if long else f"Short message {n}." for n, long in enumerate(longs)]
    messages = [Message(n, "AB"[n % 2], dt.date.min + dt.timedelta(n), text) for n, text in enumerate(texts)]
    real = Excerpt(messages, cut_snippets(messages, letters=letters))
    planting = plant(real, LETTERS, 40, seed, letters=letters)
    snippets = planting.whole.snippets

    def receipts_of(some):
        return [(s.message.ordinal, s.message.sender, s.text) for s in some if not isinstance(s, Invented)]

    assert receipts_of(snippets) == receipts_of(real.snippets)
    assert all(snippet.text in snippet.message.text for snippet in snippets)
    assert all(snippets[round(each.depth * len(snippets))] is each.snippet for each in planting.targets)
    for start in (0, 10, 20, 30):
        depths = sorted(each.depth for each in planting.targets[start : start + 10])
        assert depths == pytest.approx([0.05 + tenth / 10 for tenth in range(10)], abs=0.056)
    if not letters:  # a short Message with two rows would give its plant away
        sizes = Counter(id(snippet.message) for snippet in snippets)
        assert all(sizes[id(s.message)] == 1 for s in snippets if "Short" in s.message.text)


@pytest.mark.parametrize(("used", "other"), ["'’", "’'"])
def test_a_plant_has_the_apostrophes_of_its_neighbours(used, other):
    messages = [Message(n, "A", dt.date.min, f"It{used}s day {n}") for n in range(160)]
    planting = plant(Excerpt(messages, cut_snippets(messages, letters=False)), CHATS, 40, 0, letters=False)
    text = "".join(each.snippet.text for each in planting.targets)
    assert (used in text, other in text) == (True, False)


def test_a_reader_of_the_ends_leaves_a_hole_in_the_middle(receipts, paid, endpoint):
    endpoint.script = reader(lambda place: not 0.2 <= place < 0.8)
    receipts.run("experiment=planted", *paid)
    samples = load_run("planted").samples
    full = samples[samples.condition == "full"]
    assert full.groupby((full.planted_depth * 5).astype(int)).planted_found.mean().tolist() == [1, 0, 0, 0, 1]
    assert (samples.planted_found <= samples.planted_shown).all()
    assert samples[(samples.condition == "last10") & (samples.planted_shown == 1)].planted_depth.min() > 0.85
    assert samples.groupby("sample").planted_depth.nunique().max() == 1
    assert samples.planted_wrong.sum() == 0
    assert re.search(r"4 of 4 \(4 shown\) +\| 0 of 4 \(4 shown\)", receipts("report", "planted").out)

    prefixes = {call.prompt.rpartition("The occasion")[0] for call in endpoint.requests}
    assert len(prefixes) == 3
    assert not any(re.search("(?i)invented|planted", prefix) for prefix in prefixes)
    shown = receipts("show", "planted").out
    assert shown.count("INVENTED") == samples.planted_found.sum()
    assert "Nobody said them" in shown


def test_picking_plants_blindly_does_not_pay(receipts, paid, endpoint):
    endpoint.script = lambda call: call.answer(poem([id for id, text in rows(call) if text in PLANTS][:14]))
    receipts.run("experiment=planted", *paid, "condition=full", "poems=40")
    group = receipts.group("planted")
    means = [group["metrics"][name] for name in ("planted_found", "planted_wrong", "planted_lift")]
    assert means == pytest.approx([0.35, 13.65, 0])
    assert "no sign of reading" in " ".join(group["warnings"])


def test_cues_are_groups_of_their_own_and_a_failed_poem_finds_nothing(receipts, paid, endpoint):
    endpoint.script = lambda call: call.truncate() if call.sample == "1" else reader(bool)(call)
    words = (
        "-m",
        "experiment=planted",
        *paid,
        "condition=full",
        "planted.cue=literal,paraphrase",
        "retry.times=0",
    )
    receipts.run(*words, "poems=2")
    assert [(g["calls"], g["metrics"]["planted_found"]) for g in receipts.report("planted")["groups"]] == [
        (2, 0.5)
    ] * 2
    assert load_run("planted").samples.planted_depth.notna().all()
    receipts.run(*words, "poems=3")
    assert len(endpoint.requests) == 6


@pytest.mark.parametrize("conversation", ["sample", "gallery"])
def test_matching_words_finds_literal_targets_only(receipts, conversation, request):
    if conversation == "gallery":
        request.getfixturevalue("with_data")
    words = f"conversation={conversation}", "condition=full", "picker=lexical", "poems=40"
    receipts.run("-m", "experiment=planted", *words, "planted.cue=literal,paraphrase")
    literal, paraphrase = (g["metrics"]["planted_found"] for g in receipts.report("planted")["groups"])
    assert literal == 1
    assert paraphrase <= 0.05  # a Poem's other Lines may hit the target by chance


def test_an_export_marks_every_planted_line(receipts):
    words = "conversation=sample", "condition=full", "picker=lexical", "planted.cue=literal", "poems=2"
    receipts.run("experiment=planted", *words)
    receipts("export", "planted", "out")
    rows = [json.loads(row)["lines"] for row in Path("out/poems.jsonl").read_text().splitlines()]
    traces = [json.loads(path.read_text())["poem"]["lines"] for path in Path("out/traces").iterdir()]
    for lines in (*rows, *traces):
        assert [line.get("invented", False) for line in lines] == [line["text"] in PLANTS for line in lines]
        assert any("invented" in line for line in lines)
    assert "Nobody said them" in Path("out/README.md").read_text()


def test_no_other_preset_has_a_plant(receipts):
    prompt = receipts("plan", "conversation=sample", "--prompt").out
    assert not any(text in prompt for text in PLANTS)
    planted = receipts("plan", "experiment=planted", "conversation=sample", "--prompt").out
    assert sum(text in planted for text in PLANTS) == 40


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        ("- text: one two three", "literal is not set"),
        ("[]", "two memories or more"),
        (
            "- {text: We lost the kites, literal: kites, paraphrase: losing a kite}\n"
            "- {text: We ate the soup, literal: soup, paraphrase: broth}",
            "Memory 1 of own.yaml shares words with its paraphrase (kite)",
        ),
    ],
)
def test_a_user_s_own_memories_are_checked(receipts, content, said):
    if content:
        Path("own.yaml").write_text(content)
    words = "experiment=planted", "conversation=sample", "planted.memories=own.yaml"
    assert said in receipts("plan", *words, code=2).err
