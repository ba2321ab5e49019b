import json
from collections import Counter
from statistics import fmean

import pytest

from receipts_exp.memories.history import Probe
from receipts_exp.tasks.locomo import Data, read, score
from tests.support.commands import closed_port


def test_the_data_and_its_own_answers(shared_data):
    found = read(Data(path=None, limit=None, url="http://127.0.0.1:1"), shared_data)
    probes = [probe for history in found.histories for probe in history.probes]
    assert sorted(Counter(probe.ability for probe in probes).values()) == [96, 282, 321, 446, 841]
    assert sum(len(history.turns) for history in found.histories) == 5882
    assert fmean(score(probe.nuggets[0], probe) for probe in probes) > 0.97
    assert found.histories[0].turns[0].date == "8 May, 2023"


@pytest.mark.parametrize(
    ("category", "right", "answer", "expected"),
    [
        ("single-hop", "the running and painting", "Runs.", 2 / 3),
        ("multi-hop", "pottery, camping, swimming", "camping, pottery class", (2 / 3 + 1) / 3),
        ("open-domain", "Likely no; she paints", "likely no", 1),
        ("adversarial", "", "That is Not mentioned.", 1),
        ("adversarial", "", "A sunset", 0),
    ],
)
def test_each_category_has_the_authors_rule(category, right, answer, expected):
    assert score(answer, Probe("0", category, "?", (right,), frozenset())) == pytest.approx(expected)


def test_bm25_recalls_both_speakers_evidence(receipts, with_data):
    receipts.run("experiment=locomo_retrieval", "memory=bm25")
    group = receipts.group("locomo_retrieval")
    assert (group["completed"], group["conversations"]) == (1986, 10)
    assert group["metrics"]["evidence_recall"] >= 0.69


def test_a_paid_run_shows_no_summary_and_is_scored_with_no_judge(
    receipts, judged, endpoint, shared_data, tmp_path
):
    first = json.loads((shared_data / "locomo/locomo10.json").read_bytes())[0]
    first["qa"] = [first["qa"][0], first["qa"][-1]]
    (tmp_path / "few.json").write_text(json.dumps([first]))
    endpoint.script = lambda exchange: exchange.answer("Not mentioned")
    receipts.run("task=locomo", *judged, "locomo.path=few.json", "memory=in_context")
    assert (receipts.group("locomo")["metrics"]["score"], len(endpoint.requests)) == (0.5, 2)
    assert first["session_summary"]["session_1_summary"][:60] not in endpoint.requests[0].prompt


def test_the_licence_is_said_before_the_download(receipts):
    err = receipts("plan", "task=locomo", f"locomo.url=http://127.0.0.1:{closed_port()}/x.json", code=2).err
    assert err.index("CC BY-NC 4.0") < err.index("Downloading")


def test_words_are_stemmed_as_the_authors_do():
    assert score("dying", Probe("0", "single-hop", "?", ("die",), frozenset())) == 1


def test_adversarial_questions_are_a_choice_of_two_and_a_stored_run_keeps_asking_openly(
    receipts, judged, endpoint, shared_data, tmp_path
):
    first = json.loads((shared_data / "locomo/locomo10.json").read_bytes())[0]
    first["qa"] = first["qa"][-8:]
    (tmp_path / "few.json").write_text(json.dumps([first]))
    words = "task=locomo", *judged, "locomo.path=few.json"
    endpoint.script = lambda exchange: exchange.answer("(a)")
    receipts.run(*words, "name=new")
    declining_first = sum("(a) Not mentioned in the conversation (b) " in x.prompt for x in endpoint.requests)
    assert 0 < declining_first < 8
    assert receipts.group("new")["metrics"]["score"] == declining_first / 8

    receipts.run(*words, "name=old", "adversarial_choice=false")
    receipts.run(*words, "name=old")
    assert len(endpoint.requests) == 16
    assert not any("(a)" in exchange.prompt for exchange in endpoint.requests[8:])
