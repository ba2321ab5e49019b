import json
from functools import partial
from pathlib import Path

import pytest

from receipts_exp import load_run
from tests.review.scripts import agreeable, careful, grade, part
from tests.support.commands import ROOT, stored_bytes, write_chat

FEW = "rubric.controls_each=5"


def write_rubric(text):
    Path("mine/rubric").mkdir(parents=True, exist_ok=True)
    Path("mine/rubric/own.yaml").write_text(text)
    return "rubric=own", "--config-dir", "mine"


def test_grades_become_a_metric_and_leave_the_groups_figures_alone(receipts, poems, judge, endpoint):
    poems("experiment=eval", "poems=2")
    before = receipts.report()
    done = receipts("judge", "eval", *judge, FEW)
    assert done.err.index("32 questions and 10 controls") < done.err.index("The text goes to")
    assert "5 of 5 Notes put under the wrong Line, 5 of 5 Notes that only repeat" in done.out
    assert any("Cited by the note" in call.prompt for call in endpoint.requests)
    assert len({call.prompt for call in endpoint.requests}) == len(endpoint.requests)

    after = receipts.report()
    assert [group["metrics"]["notes_supported"] for group in after["groups"]] == [1, 0.5, None]
    figures = "id", "calls", "cost_usd", "cost_per_completed_usd", "first_attempt_success_rate", "tokens"
    for was, now in zip(before["groups"], after["groups"], strict=True):
        assert [now[key] for key in figures] == [was[key] for key in figures]
    (judged,) = after["judges"]
    assert after["spend_usd"] == pytest.approx(before["spend_usd"] + judged["cost_usd"])
    assert (judged["cost_usd"] > 0, judged["trusted"], after["warnings"]) == (True, True, before["warnings"])
    assert any(d["metric"] == "notes_supported" and d["difference"] == 0.5 for d in after["differences"])
    run = load_run("eval")
    assert run.samples.notes_supported.dropna().tolist() == [1, 1, 0.5, 0.5]
    assert run.calls.cost_usd.sum() == pytest.approx(after["spend_usd"])
    assert receipts("show", "eval", "last10", "0").out.count("notes_supported: not supported. <b>") == 4
    assert "Notes supported" in Path("runs/eval/report.md").read_text()

    endpoint.requests.clear()
    assert "Left to pay for: 0 calls" in receipts("judge", "eval", *judge, FEW, "cap=0").err
    assert (endpoint.requests, receipts.report()) == ([], after)


def test_a_judge_that_fails_its_controls_gets_no_verdict(receipts, poems, judge, endpoint):
    poems("-m", "condition=full,last10", "poems=1")
    for word, controls in {"supported": (0, 5), "contradicted": (5, 0), "unusable": (0, 0)}.items():
        endpoint.script = partial(grade, word=word)
        done = receipts(
            "judge", "eval", *judge, FEW, "retry.times=0", f"judge.name={word}", "keep_going=true"
        )
        assert "No verdict: the judge failed its controls" in done.out
        report = receipts.report()
        assert tuple(tally["right"] for tally in report["judges"][0]["controls"].values()) == controls
        assert "notes_supported" not in {each["metric"] for each in report["differences"]}


def test_runs_are_not_compared_on_the_grades_of_a_failed_judge(receipts, poems, judge, endpoint):
    for name, script in (("sound", careful), ("failed", agreeable)):
        poems("condition=last10", "poems=2", f"name={name}")
        endpoint.script = script
        receipts("judge", name, *judge, "rubric.controls_each=2", f"judge.name={name}")
    for names in (("sound", "failed"), ("failed", "sound")):
        found = receipts("compare", *names, "--format", "json").json
        assert "notes_supported" not in {each["metric"] for each in found["differences"]}
        assert "different judges" in " ".join(found["warnings"])


def test_it_stops_at_the_run_s_own_cap_and_resumes(receipts, poems, judge, endpoint):
    poems("poems=1", "cap=0.1")
    dear = *judge, FEW, "judge.price.output=1000", "judge.budget=10"
    said = receipts("judge", "eval", *dear, code=3).err
    assert "of its cap of $0.10" in said
    report = receipts.report()
    assert 0.05 < report["spend_usd"] <= 0.1
    assert (report["judges"][0]["trusted"], report["groups"][0]["metrics"]["notes_supported"]) == (
        False,
        None,
    )
    receipts("judge", "eval", *dear, said.split()[-1])
    assert len(endpoint.requests) == 18
    assert receipts.group()["metrics"]["notes_supported"] == 1


def test_a_run_that_grows_pays_only_for_new_notes_and_an_earlier_judge_is_free(
    receipts, poems, judge, endpoint
):
    poems("poems=1")
    receipts("judge", "eval", *judge, FEW)
    first = {call.prompt for call in endpoint.requests}
    poems("poems=2")
    assert receipts.group()["n"]["metrics"]["notes_supported"] == 1
    receipts("judge", "eval", *judge, FEW)
    assert first.isdisjoint(call.prompt for call in endpoint.requests)
    endpoint.script = agreeable
    receipts("judge", "eval", *judge, "judge.name=other", "rubric.controls_each=1")
    assert [each["judge"] for each in receipts.report()["judges"]] == ["other"]
    receipts("judge", "eval", *judge, FEW, "cap=0")
    assert receipts.report()["judges"][0]["trusted"]


def test_bad_settings_and_a_plan_cost_nothing_and_change_nothing(receipts, poems, judge, endpoint):
    poems("poems=1")
    before = stored_bytes("runs")
    refusals = {
        "judge.context=4200": "do not fit in judge.context=4200",
        "model.name=x": "judge.name=NAME",
        "rubric=better": "--by-judge",
        "rubric.metric=timeline_coverage": "already uses",
        "rubric.prompt='{{ nothing }}'": "It may use: giver",
        "rubric.controls.moved.right=[fine]": "some, not all, of supported",
    }
    for word, said in refusals.items():
        assert said in receipts("judge", "eval", *judge, word, code=2).err
    assert "Left to pay for" in receipts("judge", "eval", *judge, "--plan").err
    assert (endpoint.requests, stored_bytes("runs")) == ([], before)


def test_a_run_with_no_notes_or_no_text_is_told_so(receipts, judge, endpoint, with_data):
    receipts.run("conversation=sample", "condition=random", "poems=1")
    assert "no Notes" in receipts("judge", "eval", *judge, code=2).err
    assert "no text" in receipts("judge", ROOT / "runs/published-second", *judge, code=2).err
    receipts("import", with_data / "published/second", "--name", "left-out")
    assert "no Notes" in receipts("judge", "left-out", *judge, code=2).err
    assert endpoint.requests == []


def test_an_imported_run_is_judged(receipts, poems, judge):
    poems("poems=1")
    receipts("export", "eval", "out")
    receipts("import", "out", "--name", "back")
    receipts("judge", "back", *judge, FEW)
    assert receipts.group("back")["metrics"]["notes_supported"] == 1


def test_the_judge_reads_the_whole_message_from_the_chat_that_the_run_was_made_from(
    receipts, poems, judge, endpoint
):
    def chat(path, word):
        texts = (" ".join(f"Day {n} had {word} number {k}." for k in range(9)) for n in range(1, 9))
        write_chat(path, [(f"2024-01-0{n}", "AB"[n % 2], text) for n, text in enumerate(texts, 1)])

    chat("chat.jsonl", "event")
    poems(
        "experiment=planted",
        "name=eval",
        "condition=full",
        "conversation=file",
        "conversation.path=chat.jsonl",
        "poems=2",
    )
    Path("chat.jsonl").rename("moved.jsonl")
    assert "conversation.path=FILE" in receipts("judge", "eval", *judge, code=2).err
    chat("chat.jsonl", "mishap")
    assert (
        "not the Conversation"
        in receipts("judge", "eval", *judge, "conversation.path=chat.jsonl", code=2).err
    )
    receipts("judge", "eval", *judge, "conversation.path=moved.jsonl")
    assert any("event number 8" in call.prompt for call in endpoint.requests)
    assert all(call.prompt.count(part(call, "line")) >= 2 for call in endpoint.requests)


def test_a_chat_that_has_grown_since_the_run_still_serves(receipts, poems, judge):
    rows = [(f"2024-01-{n + 1:02}", "AB"[n % 2], f"This is message {n}") for n in range(21)]
    poems("conversation=file", f"conversation.path={write_chat('chat.jsonl', rows[:20])}", "poems=1")
    write_chat("chat.jsonl", rows)
    assert "8 questions" in receipts("judge", "eval", *judge, "conversation.path=chat.jsonl", "--plan").err


def test_a_user_s_rubric_is_one_file(receipts, poems, judge, endpoint):
    poems("poems=2")
    rubric = write_rubric(
        "metric: festive\neach: poem\ngrades: {yes: 1, no: 0}\nprompt: 'Fit for {{ occasion }}? {{ poem }}'\n"
        "controls: {wake: {right: [no], values: {occasion: a wake}}}"
    )
    endpoint.script = lambda call: grade(call, "yes" if "for birthday" in call.prompt else "no")
    assert "1 of 1 of the kind “wake”" in receipts("judge", "eval", *judge, *rubric).out
    endpoint.script = careful
    receipts("judge", "eval", *judge, FEW)
    samples = load_run("eval").samples
    assert (samples.festive.tolist(), samples.notes_supported.tolist()) == ([1, 0], [1, 1])
    assert "Judge, on festive: yes" in receipts("show", "eval").out


def test_a_rubric_grades_any_task_s_samples(receipts, judged, judge, endpoint):
    source = ROOT / "tests/fixtures/format-1/conversations.json"
    receipts.run("task=beam", f"beam.local_path={source}", *judged)
    assert "each: sample" in receipts("judge", "beam", *judge, code=2).err
    rubric = write_rubric("metric: polite\neach: sample\ngrades: {good: 1, bad: 0}\nprompt: '{{ ability }}'")
    endpoint.script = lambda call: grade(call, "good")
    assert "No control measured the judge" in receipts("judge", "beam", *judge, *rubric).out
    assert receipts.group("beam")["metrics"]["polite"] == 1
    assert "Judge, on polite: good" in receipts("show", "beam").out
    assert json.loads(Path("runs/beam/run.json").read_text())["format_version"] == 2
