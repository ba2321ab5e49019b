"""Memories that ask a model, against an endpoint that keeps its own bill."""

import datetime
import threading
import time
from pathlib import Path

import pytest

from receipts_exp import load_run
from receipts_exp.analysis.samples import COST
from receipts_exp.errors import InputError
from receipts_exp.memories.interface import Llm
from tests.support.commands import wait_until
from tests.support.endpoint import INPUT_RATE, OUTPUT_RATE
from tests.support.judge import agent_and_judge, is_judged
from tests.tasks.beam.builders import is_priming, memory, note_taker, write_memory

PRICES = [
    f"{role}.price.{kind}={rate * 1e6:g}"
    for role in ("model", "judge")
    for kind, rate in (("input", INPUT_RATE), ("output", OUTPUT_RATE))
]
FACTS = ["memory=facts", "memory.batch_tokens=200"]
NOTES = """
    class Mine:
        def __init__(self, llm):
            self.llm, self.notes = llm, []

        def remember(self, pair):
            try:
                self.notes.append(self.llm.ask_blocking(pair.text))
            except Exception:
                pass

        async def recall(self, question):
            return [*self.notes, await self.llm.ask(f"Rewrite: {question}")]
"""


def priming(endpoint):
    return list(filter(is_priming, endpoint.requests))


def answering(endpoint):
    return [each for each in endpoint.requests if not is_priming(each) and not is_judged(each)]


@pytest.fixture(params=["facts", "mem0"])
def paying(request):
    """The words that choose the memory, and how many calls it makes to prime the two conversations."""
    if request.param == "facts":
        return FACTS, 6
    return ["memory=mem0", f"memory.model={request.getfixturevalue('mem0_model')}"], 12


def test_priming_is_planned_billed_and_paid_for_once(paying, receipts, chats, endpoint):
    words, calls = [*chats, *PRICES, *paying[0]], paying[1]
    plan = receipts("plan", *words, "--format", "json").json
    assert (plan["calls_left"], endpoint.requests) == (calls + 8, [])

    receipts.run(*words)
    assert (len(priming(endpoint)), len(endpoint.requests)) == (calls, calls + 8)
    (about_the_cat,) = (each for each in answering(endpoint) if each.sample == "1/extraction-0")
    assert "[2024-03-15] My cat is called Miso1." in about_the_cat.prompt
    assert not any(str(datetime.date.today()) in each.prompt for each in priming(endpoint))
    group, of_priming = receipts.group("beam"), sum(each.billed for each in priming(endpoint))
    assert group["cost_usd"] == pytest.approx(endpoint.billed)
    summary = load_run("runs/beam").report.groups[0]
    assert sum(summary.values(COST, "all").values()) == pytest.approx(endpoint.billed)
    assert group["cost_usd"] < plan["worst_usd"]
    assert (group["cost_by_stage_usd"]["prime"], group["usd_to_prime"]) == pytest.approx(
        (of_priming, of_priming / 2)
    )
    assert (group["completed"], group["metrics"]["evidence_recall"], group["warnings"]) == (4, None, [])

    rows = Path("runs/beam/runs.jsonl").read_bytes()
    receipts.run(*words)
    assert Path("runs/beam/runs.jsonl").read_bytes() == rows
    Path("runs/beam/runs.jsonl").unlink()
    assert receipts("plan", *words, "--format", "json").json["calls_left"] == 0
    receipts.run(*words, "cap=0")
    assert len(endpoint.requests) == calls + 8


def test_a_kill_in_priming_repeats_only_the_call_in_flight(receipts, chats, endpoint):
    release = threading.Event()
    endpoint.script = lambda each: release.wait(60) if len(endpoint.requests) == 3 else note_taker(each)
    process = receipts.start("run", *chats, *FACTS, "concurrency=1", "tracking.enabled=false")
    wait_until(lambda: len(endpoint.requests) == 3)
    process.kill()
    process.wait()
    release.set()
    receipts.run(*chats, *FACTS)
    assert [key for key in set(endpoint.keys) if endpoint.keys.count(key) > 1] == [endpoint.keys[2]]
    assert receipts.group("beam")["completed"] == 4


def test_another_budget_or_more_probes_reuse_the_priming(receipts, chats, endpoint):
    plan = receipts("plan", *chats, *FACTS, "-m", "memory.tokens=8000,10", "--format", "json").json
    assert [group["calls_left"] for group in plan["groups"]] == [6 + 8, 8]
    receipts.run(*chats, *FACTS, "beam.limit_stimuli=1")
    receipts.run(*chats, *FACTS, "-m", "memory.tokens=8000,10")
    groups = receipts.report("beam")["groups"]
    assert len(priming(endpoint)) == 6
    assert groups[0]["usd_to_prime"] == groups[1]["usd_to_prime"] > 0
    assert groups[1]["most_tokens_in_a_recall"] == 9
    assert "Miso" in [each for each in answering(endpoint) if "cat called?" in each.prompt][-1].prompt


def test_a_memory_that_swallows_the_cap_is_still_stopped(receipts, chats, endpoint):
    endpoint.script = agent_and_judge
    words = [
        *chats,
        *write_memory("swallows", NOTES),
        "model.budget=100",
        "judge.price.input=0",
        "judge.price.output=0",
    ]
    receipts.run(*words, "cap=0.0004", code=3)
    assert 0 < len(priming(endpoint)) == len(endpoint.requests) < 6
    assert receipts.group("beam")["pending"] == 4

    receipts.run(*words)
    assert len(set(endpoint.keys)) == len(endpoint.keys) == 12 + 4 + 8
    assert receipts.group("beam")["cost_by_stage_usd"].keys() == {"prime", "recall", "answer", "judge"}


def test_priming_that_had_to_wait_for_room_under_the_cap_goes_on(receipts, chats, endpoint):
    receipts.run(*chats, *FACTS, "cap=0.015")
    assert len(endpoint.requests) == 6 + 8


def test_the_seconds_of_model_calls_count_even_when_they_are_replayed(receipts, chats, endpoint):
    endpoint.script = lambda each: time.sleep(0.1 * is_priming(each)) or note_taker(each)
    words = [*chats, *FACTS, "retrieval_only=true"]
    receipts.run(*words)
    Path("runs/beam/runs.jsonl").unlink()
    receipts.run(*words, "cap=0")
    assert receipts.group("beam")["seconds_to_prime"] >= 3 * 0.1


def test_a_lost_batch_is_counted_and_the_rest_are_used(receipts, chats, endpoint):
    endpoint.script = lambda e: e.truncate() if is_priming(e) and "Miso1" in e.prompt else note_taker(e)
    receipts.run(*chats, *FACTS)
    group = receipts.group("beam")
    assert (group["completed"], group["failed_calls"]) == (4, {"truncated": 3})
    assert any("no usable reply to 1 of the memory's requests" in text for text in group["warnings"])


def test_a_memory_that_gives_up_scores_0_until_it_is_redone(receipts, chats, endpoint):
    source = """
        import json

        class Mine:
            def __init__(self, llm):
                self.llm = llm

            async def remember(self, pair):
                self.last = await self.llm.ask(pair.text, parse=json.loads, stand_in="[]")

            def recall(self, question):
                return [str(self.last)]
    """
    words = [*chats, *write_memory("gives_up", source)]
    endpoint.script = lambda each: each.answer("not JSON") if each.sample == "1" else note_taker(each)
    receipts.run(*words)
    group = receipts.group("beam")
    assert (group["failed"], group["metrics"]["score"], group["failed_calls"]) == (
        2,
        0.5,
        {"invalid-response": 3},
    )
    assert group["metrics"]["evidence_recall"] is None
    endpoint.script = note_taker
    receipts.run(*words, "redo_failed=true")
    assert receipts.group("beam")["completed"] == 4


def test_facts_reads_a_turn_longer_than_a_batch_in_parts(receipts, chats, endpoint):
    receipts.run(*chats, "memory=facts", "memory.batch_tokens=56", "beam.limit=1", "retrieval_only=true")
    read = [each.body["messages"][-1]["content"] for each in endpoint.requests]
    assert sum(text.count("Lovely.") for text in read) == 5 * 44
    assert max(map(len, read)) < 56 * 4 + 100


@pytest.mark.parametrize("key", ["batch", "fact"])
def test_a_bad_template_costs_nothing(receipts, chats, endpoint, key):
    assert (
        f"memory.prompt.{key} is not a usable"
        in receipts.run(*chats, *FACTS, f"memory.prompt.{key}='{{{{ oops }}}}'", code=2).err
    )
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("self.llm.ask_blocking('a', parse=int)", "give `llm` a stand_in too"),
        ("self.llm.ask_blocking([{'role': 'user'}])", "as strings"),
        ("self.llm.ask_blocking('a', parse=lambda text: 1 / 0, stand_in='b')", "ZeroDivisionError"),
        ("int(self.llm.ask_blocking('a'))", "had answered with a stand_in"),
    ],
)
def test_misuse_of_the_model_is_explained(solved, call, message):
    with pytest.raises(InputError, match=message):
        solved(NOTES.replace("try:", f"{call}\n            try:"))


def test_mem0_refuses_to_run_with_its_telemetry_on(mem0_model, monkeypatch):
    from mem0.memory import telemetry

    assert telemetry.client_telemetry.posthog is None
    monkeypatch.setattr(telemetry, "MEM0_TELEMETRY", True)  # only the flag: no client is made
    with pytest.raises(InputError, match="MEM0_TELEMETRY=False"):
        memory("mem0", llm=Llm())
