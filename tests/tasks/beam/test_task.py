import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau

from receipts_exp.grading.judge import snap
from receipts_exp.tasks.beam.scoring import ordering_score
from tests.support.judge import agent_and_judge, is_judged


@pytest.mark.parametrize(
    ("indexes", "nuggets", "score"),
    [
        ([4, 3, 2, 1, 0], 5, 0),
        ([0, 2], 4, 0.5),
        ([1, 0, 2, 4], 5, 2 / 3),
        ([2], 5, 0.2),
        ([0, 2, -1, 1, 0], 4, 0.5),
        ([-1], 3, 0),
    ],
)
def test_event_ordering(indexes, nuggets, score):
    assert ordering_score(indexes, nuggets) == pytest.approx(score)


@given(st.lists(st.integers(0, 9), min_size=2, unique=True))
def test_event_ordering_is_recall_times_tau_b(indexes):
    tau = kendalltau(range(len(indexes)), indexes).statistic
    assert ordering_score(indexes, 10) == pytest.approx(len(indexes) / 10 * (tau + 1) / 2)


def test_grades_that_an_earlier_release_accepted_are_snapped():
    assert [snap(grade) for grade in (-1, 0.24, 0.25, 0.74, 0.75, 5)] == [0, 0, 0.5, 0.5, 1, 1]


@pytest.fixture
def local(judged):
    """Two model-written conversations, the second much longer, with two probes each."""

    def conversation(id, padding):
        turns = [f"My cat is called Miso{id}.", "Noted. " * padding, "I moved to Oslo.", "Good luck."]
        probes = {
            "event_ordering": [
                {"question": "What came first?", "rubric": ["RUBRIC cat", "RUBRIC move", "RUBRIC job"]}
            ],
            "information_extraction": [
                {
                    "question": "What is my cat called?",
                    "answer": "IDEAL",
                    "rubric": ["RUBRIC a", "RUBRIC b"],
                    "source_chat_ids": [0],
                }
            ],
        }
        chat = [
            {"id": n, "role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(turns)
        ]
        chat[0]["time_anchor"] = "March-15-2024"
        return {"conversation_id": id, "chat": chat, "probing_questions": probes}

    Path("mine.json").write_text(json.dumps([conversation("1", 1), conversation("2", 20_000)]))
    return [*judged, "task=beam", "beam.local_path=mine.json"]


def asked(endpoint):
    return [exchange for exchange in endpoint.requests if not is_judged(exchange)]


def test_probes_are_asked_alone_and_see_no_rubric(receipts, local, endpoint):
    endpoint.script = lambda exchange: agent_and_judge(exchange, grade=0.5)
    receipts.run(*local)
    for exchange in asked(endpoint):
        assert ("came first" in exchange.prompt) != ("my cat called?" in exchange.prompt)
        assert "RUBRIC" not in exchange.prompt
        assert "IDEAL" not in exchange.prompt
        assert ("Miso1" in exchange.prompt) <= exchange.sample.startswith("1/")
    assert "[2024-03-15] user: I moved to Oslo." in asked(endpoint)[0].prompt
    assert {exchange.body["temperature"] for exchange in endpoint.requests} == {0}
    assert "contradict each other, say so" in asked(endpoint)[0].prompt

    group = receipts.group("beam")
    assert [group["metrics"][name] for name in ("score", "pass_rate", "evidence_recall")] == pytest.approx(
        [(0.5 + 2 / 3) / 2, 1, 1]
    )
    assert (group["memory"], group["conversations"], group["calls"]) == ("bm25", 2, 12)
    assert group["cost_by_stage_usd"].keys() == {"answer", "judge"}
    page = receipts("report", "beam", "--format", "html").out
    assert all(
        text in page for text in ("An answer drawn from", "<td>RUBRIC a</td><td>0.5</td>", "CC BY-SA 4.0")
    )


def test_a_new_judge_or_threshold_pays_for_no_answer_again(receipts, local, endpoint):
    receipts.run(*local, "-m", "judge=openai,gpt-4o-mini")
    assert (len(asked(endpoint)), len(endpoint.requests)) == (4, 20)
    receipts.run(*local, "pass_threshold=0.9", "cap=0")
    report = receipts.report("beam")
    assert [group["metrics"]["pass_rate"] for group in report["groups"]] == [1, 1, 0.5]
    assert report["spend_usd"] == pytest.approx(
        report["groups"][0]["cost_usd"] + report["groups"][1]["cost_by_stage_usd"]["judge"]
    )


def test_a_failed_judge_is_counted_apart_and_a_failed_agent_scores_0(receipts, local, endpoint):
    def script(exchange):
        if exchange.sample == "1/information_extraction-0" and is_judged(exchange):
            return exchange.answer('{"grade": "good"}')
        return exchange.answer("") if exchange.sample == "1/event_ordering-0" else agent_and_judge(exchange)

    endpoint.script = script
    receipts.run(*local)
    group = receipts.group("beam")
    assert (group["unjudged"], group["failed"], group["completed"]) == (1, 1, 2)
    assert group["metrics"]["score"] == pytest.approx((0 + 2 / 3 + 1) / 3)

    endpoint.script = agent_and_judge
    before = len(asked(endpoint))
    receipts.run(*local, "redo_failed=true")
    assert (receipts.group("beam")["completed"], len(asked(endpoint))) == (4, before + 1)


def test_in_context_skips_what_does_not_fit(receipts, local, endpoint):
    receipts.run(*local, "memory=in_context", "model.context=20000")
    group = receipts.group("beam")
    assert (group["skipped"], group["completed"], group["metrics"]["score"]) == (2, 2, pytest.approx(5 / 6))
    assert {exchange.sample[0] for exchange in endpoint.requests} == {"1"}


def test_the_agent_s_temperature_yields_to_the_model_s_file_and_its_limits(receipts, local, endpoint):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/warm.yaml").write_text("defaults: [openai, _self_]\ntemperature: 0.7")
    for word in ("model=warm", "model.effort=low"):
        receipts.run(*local, "--config-dir", "mine", word, "beam.limit=1", "beam.limit_stimuli=1")
    assert [exchange.body.get("temperature") for exchange in asked(endpoint)] == [0.7, None]


def test_a_run_says_first_if_in_context_may_pass_the_cap(receipts, local):
    words = [*local, "memory=in_context", "model.price.input=100"]
    assert "likely to stop at the cap" in receipts.run(*words, "cap=1", code=3).err
    said = receipts.run(*words, "cap=100").err
    assert ("alone may cost about $" in said, "likely to stop" in said) == (True, False)


def test_plan_prices_the_judge_too(receipts, local, endpoint):
    plan = receipts("plan", *local, "--format", "json").json
    receipts.run(*local)
    assert plan["calls_left"] == len(endpoint.requests) == 12
    assert receipts.report("beam")["spend_usd"] < plan["worst_usd"]
    assert receipts("plan", *local, "--format", "json").json["calls_left"] == 0


def test_judge_calls_are_under_the_cap(receipts, local):
    receipts.run(*local, "judge.price.output=100", "cap=0.1", code=3)
    assert (receipts.group("beam")["pending"], receipts.group("beam")["cost_by_stage_usd"].keys()) == (
        4,
        {"answer"},
    )


def test_the_smoke_preset_leaves_its_files_in_the_folder_named(receipts, judged, with_data, endpoint):
    receipts.run(*judged, "experiment=testing/beam_smoke", "output_dir=results/beam_smoke")
    for pattern in (
        "runs.jsonl",
        "run_status.json",
        "experiment_config.*.yaml",
        "report.md",
        "_rollup/beam/report.md",
    ):
        assert len(list(Path("results/beam_smoke").glob(pattern))) == 1, pattern
    assert [exchange.sample for exchange in endpoint.requests] == ["1/abstention-0"] * 2
    assert "abstention" in Path("results/beam_smoke/_rollup/beam/report.md").read_text()


def test_memories_are_ranked_for_free_and_compared_probe_by_probe(receipts, with_data):
    receipts.run("experiment=beam_retrieval", "beam.limit=3", "cap=0")
    report = receipts.report("beam_retrieval")
    recall = {group["memory"]: group["metrics"]["evidence_recall"] for group in report["groups"]}
    assert recall.pop("focused") >= 0.82
    assert recall == pytest.approx({"no_memory": 0, "recent": 0.0315, "bm25": 0.7431}, abs=5e-5)
    assert [difference["n"] for difference in report["differences"]] == [[54, 54]] * 6


@pytest.mark.parametrize(("memory", "marked"), [("in_context", 4), ("bm25", 0)])
def test_only_a_prefix_that_probes_share_is_marked_for_the_cache(
    receipts, judged, endpoint, with_data, memory, marked
):
    receipts.run(*judged, "task=beam", f"memory={memory}", "beam.limit=1", "beam.limit_stimuli=4")
    assert sum("prompt_cache_breakpoint" in str(exchange.body) for exchange in endpoint.requests) == marked
