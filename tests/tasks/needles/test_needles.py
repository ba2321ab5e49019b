"""The ladder, against scripted readers. None of them is a model."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

import receipts_exp
from receipts_exp.memories.search import Stems
from receipts_exp.stats.ladder import Ladder, Level
from receipts_exp.tasks.needles import task
from receipts_exp.tokens import count_tokens
from tests.support.commands import ROOT

FACTS = task._read_facts(task._HERE / "facts.yaml")
BY_QUESTION = {question: each for each in FACTS for question in (each.literal, each.paraphrase)}


def questions(prompt):
    return re.findall(r"^\d+\. (.*)", prompt.rpartition("</text>")[2], re.MULTILINE)


def name_for(question, prompt):
    before, _, after = BY_QUESTION[question].fact.partition("{name}")
    near = max(prompt.index(max(before, after, key=len)) - 200, 0)
    return re.compile(rf"{re.escape(before)}(\w+){re.escape(after)}").search(prompt, near)[1]


def reader(edge, **more):
    def script(exchange):
        prompt, holds = exchange.prompt, exchange.prompt_tokens < edge
        answers = [f"Mr. {name_for(each, prompt)}" if holds else "Nobody" for each in questions(prompt)]
        exchange.answer(json.dumps({"answers": answers}), **more)

    return script


@pytest.fixture
def ladder(paid, endpoint):
    """A text of about 70,000 tokens, in which no sentence repeats."""
    chance, words = random.Random(0), "mill river stone under morning carried slowly beside the Percy".split()  # noqa: SIM905
    Path("my book, 2.txt").write_text(
        " ".join(f"{' '.join(chance.choices(words, k=11))} #{n}." for n in range(3900))
    )
    endpoint.tokenize = lambda text: count_tokens(text).likely
    return ["experiment=context_length", "needles.text=my book, 2.txt", *paid[1:]]


def lengths(receipts):
    return [
        (each["holds_to"], each["fails_at"]) for each in receipts.report("context_length")["context_lengths"]
    ]


def test_a_cliff_is_bracketed_for_little_and_a_rerun_pays_nothing(receipts, ladder, endpoint):
    endpoint.script = reader(48_000)
    planned = {
        each["holds_to"]: each["expected_usd"]
        for each in receipts("plan", *ladder, "--format", "json").json["edges"]
    }
    assert sorted(planned.values()) == list(planned.values())
    out = receipts.run(*ladder).out
    assert (
        "It finds at least 80% of facts up to 32,000 tokens, and fewer than that from 64,000. This cost $0."
        in out
    )
    assert lengths(receipts) == [(32_000, 64_000)]
    assert planned[16_000] < endpoint.billed < min(planned[64_000], 0.6)
    samples = receipts_exp.load_run("context_length").samples
    assert samples.groupby("length").score.mean().to_dict() == {1000 * 2**n: float(n < 6) for n in range(7)}
    sizes = [each.prompt_tokens / 1000 for each in endpoint.requests]
    assert all(min(abs(size / 2**n - 1) for n in range(7)) < 0.06 for size in sizes)
    for prompt in (each.prompt for each in endpoint.requests):
        numbers = re.findall(r"#(\d+)", prompt)
        assert len(set(numbers)) == len(numbers)
    receipts.run(*ladder)
    assert len(endpoint.requests) == len(sizes) == len({each.prompt for each in endpoint.requests})
    assert receipts("plan", *ladder, "--format", "json").json["expected_usd"] == 0
    page = receipts("report", "context_length", "--format", "html").out
    assert all(words in page for words in ("Accuracy against length", "Misses: ", "Nobody"))


def test_a_model_that_fails_at_once_costs_cents_and_one_that_never_does_ends_at_the_text(
    receipts, ladder, endpoint
):
    endpoint.script = lambda exchange: reader(0 if exchange.body["reasoning_effort"] == "low" else 10**6)(
        exchange
    )
    out = receipts.run(*ladder, "-m", "model.effort=low,high").out
    assert lengths(receipts) == [(None, 1000), (64_000, None)]
    assert "The ladder ends at 64,000, as the text has only about" in out
    low, high = (
        {x.prompt for x in endpoint.requests if x.body["reasoning_effort"] == e} for e in ("low", "high")
    )
    assert len(low) <= 4
    assert len(low & high) >= 3


def test_the_cap_ends_it_and_a_higher_one_goes_on(receipts, ladder, endpoint):
    endpoint.script, words = reader(12_000), (*ladder, "model.budget=500", "model.context=20000")
    assert "reached its cap" in receipts.run(*words, "cap=0.07").err
    made = len(endpoint.requests)
    receipts.run(*words, "cap=0.07")
    assert (len(endpoint.requests), lengths(receipts)[0][0]) == (made, None)
    assert endpoint.billed <= 0.07
    receipts.run(*words)
    assert lengths(receipts) == [(8000, 16_000)]
    assert len(set(endpoint.keys)) == len(endpoint.keys)


@pytest.mark.parametrize(
    ("past", "said"),
    [
        (
            lambda x: x.refuse(400, "maximum context length is 3072"),
            "refused 4,000 tokens, so its real window ends",
        ),
        (reader(0, prompt=1500), "cut a prompt of 4,000 tokens to 1,500"),
        (lambda x: x.truncate(), "no usable reply (truncated), which says nothing of its memory"),
        (lambda x: x.answer('{"answers": ["one"]}'), "no usable reply (invalid-response)"),
    ],
)
def test_a_short_window_or_budget_is_not_taken_for_a_short_memory(receipts, ladder, endpoint, past, said):
    endpoint.script = lambda exchange: (reader(3000) if exchange.prompt_tokens < 3000 else past)(exchange)
    assert said in receipts.run(*ladder, "model.budget=500", "model.context=20000").out
    assert lengths(receipts) == [(2000, None)]


def test_matching_words_finds_the_literal_facts_and_not_the_paraphrased():
    stems, found = Stems(), {"literal": 0, "paraphrase": 0}
    chance, terms = random.Random(0), {each: set(stems(each.fact.replace("{name}", ""))) for each in FACTS}
    for each in FACTS:
        assert not terms[each] & set(stems(each.paraphrase)), each
        shown = [*chance.sample([other for other in FACTS if other is not each], 19), each]
        for cue in found:
            asked = set(stems(getattr(each, cue)))
            found[cue] += max(shown, key=lambda fact: len(terms[fact] & asked)) is each
    assert found == {"literal": len(FACTS), "paraphrase": 0}
    assert len(BY_QUESTION) == 2 * len(FACTS) > 400


def test_an_answer_is_right_if_it_holds_that_name_and_no_other():
    answers = {"Mr. Percy": True, "percy's": True, "Percy or Ada": False, "Percyval": False, "": False}
    assert {each: task.is_right(each, "Percy", frozenset(["percy", "ada"])) for each in answers} == answers


def test_no_name_occurs_in_the_text_and_own_facts_are_text(receipts, ladder):
    names = (task._HERE / "names.txt").read_text().split()
    Path("book.md").write_text(f"{' and '.join(names[2:]).upper()} came. " + "Rain fell on the roof. " * 900)
    facts = [
        {"fact": f"{{name}} typed ${{x}} {{{{ y }}}} {n}.", "literal": "Who?", "paraphrase": "Whom?"}
        for n in "ab"
    ]
    Path("facts.json").write_text(json.dumps(facts))
    words = "plan", "task=needles", "needles.text=book.md", "needles.facts=facts.json", "needles.length=1000"
    prompt = receipts(*words, "needles.count=2", "needles.asked=1", "--prompt").out
    assert sorted(re.findall(r"(\w+) typed \$\{x\} \{\{ y", prompt)) == sorted(names[:2])
    assert "needles.count=20 is too many" in receipts(*words, code=2).err


@pytest.mark.parametrize(
    ("word", "cure"),
    [
        ("needles.length=900000", "too long"),
        ("needles.length=200", "too short"),
        ("needles.asked=30", "more than"),
        ("needles.facts=none.yaml", "Give a YAML"),
    ],
)
def test_bad_settings_exit_2(receipts, ladder, word, cure):
    assert cure in receipts.run(*ladder, word, code=2).err


@pytest.mark.parametrize("truth", [0.78, 0.8])
def test_a_length_at_the_threshold_is_seldom_settled_wrongly(truth):
    wrong, usd = 0, dict.fromkeys((1000, 2000, 4000), 0)
    for seed in range(40):
        chance = random.Random(seed)  # all of a call's questions go one way
        start = Ladder([Level(length, 0.8) for length in usd], len(usd))
        end = start.climbed(lambda _, chance=chance: float(chance.random() < truth), 60, usd, 0)
        wrong += bool(end.holds_to if truth < 0.8 else end.fails_at)
    assert wrong <= 2


def test_no_length_is_claimed_past_a_window_that_cuts_it_slightly(receipts, ladder, endpoint):
    endpoint.tokenize = lambda text: min(count_tokens(text).likely, 7600)
    endpoint.script = reader(10**6)
    receipts.run(*ladder)
    report = receipts.report("context_length")
    assert report["context_lengths"][0]["holds_to"] == 4000
    assert "to 7,600, so its real window ends there" in report["answer"]


def test_the_real_run_gives_the_readme_s_sentences_and_its_replies_stand(receipts, with_data, endpoint):
    shutil.copytree(ROOT / "runs/smollm3-context-length", "runs/context_length")
    before = receipts.report("context_length")
    assert lengths(receipts) == [(1000, None), (None, 2000)]
    quoted = re.findall(r'"(It finds .*?)"', " ".join((ROOT / "README.md").read_text().split()))
    assert [sentence in before["answer"] for sentence in quoted] == [True, True]
    words = f"model.base_url={endpoint.url}", "++model.extra_body.chat_template_kwargs.enable_thinking=false"
    plan = receipts("resume", "context_length", *words, "--plan", "--format", "json").json
    assert {group["id"] for group in before["groups"]} <= {group["id"] for group in plan["groups"]}
