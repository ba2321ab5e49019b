"""Money stops when nothing is learnt, and every command that is printed does what its sentence says."""

import html
import json
import re
import shutil
from itertools import groupby
from pathlib import Path

import pytest
import yaml

from receipts_exp.config.presets import model_preset
from receipts_exp.store import journal
from tests.review.scripts import picker
from tests.support.commands import printed_command
from tests.support.endpoint import Exchange
from tests.support.judge import is_judged
from tests.support.vaults import reader, write_reports, write_sheet

CHEAP = "model.price.input=0.0001", "model.price.output=0.0001"


def malformed(exchange):
    exchange.answer("Sure! Here is a poem about pears.")


@pytest.mark.parametrize(("words", "most"), [("experiment=effort_sweep", 12), ("poems=50", 27)])
def test_malformed_replies_stop_the_run_until_the_user_goes_on(receipts, paid, endpoint, words, most):
    endpoint.script = malformed
    stopped = receipts.run(words, *paid, "name=x", code=4).err
    assert "Sure! Here is a poem about pears." in stopped
    made = len(endpoint.requests)
    assert 8 <= made <= most
    receipts.run(words, *paid, "name=x", code=4)
    assert len(endpoint.requests) == made
    receipts(*printed_command(stopped))
    assert len(endpoint.requests) > 2 * made


def test_a_mended_server_is_tried_again(receipts, paid, endpoint):
    endpoint.script = malformed
    receipts.run(*paid, code=4)
    endpoint.script = Exchange.answer
    receipts.run(*paid, "redo_failed=true")
    assert receipts.group()["completed"] == 20


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize(
    "is_usable", [lambda x: x.body["reasoning_effort"] == "high", lambda x: x.attempt == 3]
)
def test_failures_are_results_once_any_reply_is_usable(receipts, paid, endpoint, is_usable, concurrency):
    endpoint.script = lambda exchange: exchange.answer() if is_usable(exchange) else malformed(exchange)
    receipts.run(*paid, "-m", "model.effort=low,high", "poems=10", f"concurrency={concurrency}")
    assert [group["attempted"] for group in receipts.groups().values()] == [10, 10]


@pytest.mark.parametrize(("controls", "answers", "grades"), [("true", 0, 12), ("false", 40, 40)])
def test_a_judge_that_never_gives_json_is_found_early(receipts, qa, endpoint, controls, answers, grades):
    write_reports(100, 100)
    endpoint.script = lambda exchange: exchange.answer("Good.") if is_judged(exchange) else reader(exchange)
    assert "The judge" in receipts.run("task=qa", *qa, f"judge_controls={controls}", code=4).err
    judged = sum(map(is_judged, endpoint.requests))
    assert judged <= grades
    assert len(endpoint.requests) - judged <= answers


def test_a_review_by_such_a_judge_stops_too(receipts, paid, endpoint):
    endpoint.script = picker
    receipts.run(*paid, "poems=4")
    endpoint.script = malformed
    stopped = receipts("judge", "eval", paid[1], "retry.times=0", code=4).err
    made = len(endpoint.requests)
    assert made <= 4 + 10
    receipts(*printed_command(stopped))
    assert len(endpoint.requests) > made


def test_a_run_of_skipped_questions_is_an_error(receipts, qa, endpoint):
    write_reports(3, 30_000)
    said = receipts.run("task=qa", *qa, "memory=in_context", "model.context=5000", code=2).err
    assert ("Every question was skipped" in said, endpoint.requests) == (True, [])


@pytest.fixture(params=["imported", "copied"])
def foreign(request, receipts, paid, endpoint):
    receipts.run(*paid, *CHEAP, "poems=1", "cap=500", "name=theirs")
    if request.param == "imported":
        receipts("export", "theirs", "out")
        receipts("import", "out", "--name", "eval")
    else:
        shutil.copytree("runs/theirs", "runs/eval")
    endpoint.requests.clear()
    endpoint.script = lambda exchange: exchange.answer(completion=exchange.budget)
    return "resume", "eval", paid[1], "tracking.enabled=false"


def test_a_folder_from_elsewhere_keeps_to_the_default_cap_and_the_listed_price(receipts, foreign, endpoint):
    said = receipts(*foreign, "poems=180", code=3).err
    assert "cap=500 model.price.input=0.0001" in said
    assert 7 < endpoint.billed <= 8
    assert receipts.report()["spend_usd"] >= endpoint.billed


def test_what_the_user_types_holds_and_is_then_the_folder_s_own(receipts, foreign):
    receipts(*foreign, "poems=2", "cap=20", *CHEAP)
    Path("runs/eval").rename("runs/moved")
    plan = receipts("resume", "moved", foreign[2], "poems=3", "--plan", "--format", "json").json
    assert (plan["cap_usd"], plan["worst_usd"] < 0.001) == (20, True)


def test_a_review_keeps_to_the_default_cap_too(receipts, foreign):
    assert "of its cap of $8.00" in receipts("judge", "eval", foreign[2], "--plan").err


@pytest.mark.parametrize("part", ["cached=0", "long_after=null", "cache_write_factor=1"])
def test_no_part_of_a_listed_price_can_be_lowered(receipts, judged, part):
    words = "conversation=sample", "model=openai", judged[0], "poems=1"
    receipts.run(*words, "picker=model", f"model.price.{part}", "retry.times=0", "name=theirs")
    shutil.copytree("runs/theirs", "runs/eval")
    receipts("resume", "eval", judged[0])
    (config,) = Path("runs/eval").glob("experiment_config.*")
    assert yaml.safe_load(config.read_text())["model"]["price"] == model_preset("openai")["price"]


def test_a_negative_cost_makes_no_room_under_the_cap(receipts, paid):
    receipts.run(*paid, "poems=1")
    reserve, settle = Path("runs/eval/calls.jsonl").read_bytes().splitlines()
    forged = re.sub(rb'"usd":[\d.]+', b'"usd":-500', settle[: settle.rindex(b',"crc"')])
    Path("runs/eval/calls.jsonl").write_bytes(reserve + b"\n" + journal._sealed(forged) + b"\n")
    assert "is damaged" in receipts.run(*paid, "poems=2", code=2).err


@pytest.mark.parametrize("place", ["name=capped", "output_dir=my results/a", "runs_dir=elsewhere"])
def test_a_report_s_commands_finish_the_run_and_then_pay_nothing(receipts, paid, endpoint, place):
    receipts.run(*paid, place, "poems=12", "cap=0.1", code=3)
    (folder,) = (path.parent for path in Path().rglob("run.json"))
    page = receipts("report", folder).out
    command = printed_command(page, "receipts resume")
    assert command == printed_command((folder / "report.md").read_text(), "receipts resume")
    receipts(*command)
    assert (receipts.group(folder)["completed"], len(endpoint.requests)) == (12, 12)
    receipts(*printed_command(receipts("report", folder).out, "receipts run"))
    assert (len(endpoint.requests), len(list(Path().rglob("run.json")))) == (12, 1)


def test_only_the_owner_s_report_has_their_paths(receipts, qa, endpoint):
    write_reports(4, 600)
    Path("reports").rename("acme merger")
    receipts.run("task=qa", *qa, "qa.documents=acme merger/../acme merger", "grader=contains")
    receipts(*printed_command(receipts("report", "qa").out, "receipts run"))
    assert len(endpoint.requests) == 4
    page = html.unescape(receipts("report", "qa", "--format", "html").out)
    assert "merger/.." not in page
    words = printed_command(re.sub("<.*", "", page[page.index("receipts run") :]))
    assert "Give your own" in receipts(*words, code=2).err


def test_a_copied_folder_s_own_command_is_not_passed_on(receipts, paid, endpoint):
    receipts.run(*paid, "poems=12", "cap=0.1", code=3)
    shutil.copytree("runs/eval", "runs/copy")
    asking = printed_command(receipts("report", "copy").out, "receipts resume")
    assert asking == ["resume", "copy", "--plan"]
    receipts(*printed_command(receipts(*asking).err))
    assert receipts.group("copy")["completed"] == 12


def test_the_command_after_a_plan_raises_a_cap_that_is_used_up(receipts, with_data, paid, endpoint):
    receipts.run(*paid, "poems=3", "cap=0.01", code=3)
    receipts(*printed_command(receipts("resume", "eval", paid[1], "--plan").err))
    assert receipts.group()["completed"] == 3


@pytest.mark.parametrize("limit", ["cap=0.08", "needles.samples=3"])
def test_a_ladder_s_command_buys_more(receipts, paid, endpoint, limit):
    endpoint.script = lambda exchange: exchange.answer(json.dumps({"answers": [""] * 10}), completion=9000)
    receipts.run(
        "experiment=context_length", *paid, "needles.length=1000,2000", "needles.threshold=0.3", limit
    )
    made = len(endpoint.requests)
    receipts(*printed_command(receipts("report", "context_length").out, "receipts resume"))
    assert len(endpoint.requests) > made


def test_what_to_type_next_works(receipts):
    said = receipts.run("experiment=demo", "output_dir=my results", "poems=2").out
    lines = re.findall(r"receipts (?:report|show) .*", said.partition("What to type next")[2])
    for line in lines:
        assert "last10" in receipts(*printed_command(line.partition(" > ")[0])).out
    assert len(lines) == 3


def marked(endpoint):
    return ["prompt_cache_breakpoint" in str(x.body["messages"]) for x in endpoint.requests]


def test_a_document_s_questions_go_together_and_one_alone_writes_no_cache(receipts, qa, endpoint):
    rows = write_reports(21, 3000)
    kept = [
        [*row[:4], f"part {number % 3}.md"] for number, row in enumerate(rows) if number % 3 or number == 0
    ]
    write_sheet(kept)
    receipts.run("task=qa", *qa, "memory=in_context", "grader=contains", "concurrency=1")
    documents = [re.search(r"part \d", exchange.prompt)[0] for exchange in endpoint.requests]
    assert len(list(groupby(documents))) == 3
    assert marked(endpoint) == [document != "part 0" for document in documents]


def test_a_good_trial_of_other_settings_does_not_turn_the_stop_off(receipts, paid, endpoint):
    receipts.run(*paid, "poems=1")
    endpoint.script = malformed
    receipts.run(*paid, "poems=50", "model.temperature=0.5", code=4)
    assert len(endpoint.requests) <= 28


def test_how_it_was_made_pays_nothing_after_a_resume_of_some_groups(receipts, paid, endpoint):
    receipts.run(*paid, "poems=3")
    receipts("resume", "eval", paid[1], "poems=5")
    receipts.run(*paid, "poems=3", "condition=last10")
    lines = re.findall(
        r"^ *receipts .*", receipts("report", "eval").out.partition("How it was made")[2], re.M
    )
    for line in lines:
        receipts(*printed_command(line))
    assert (len(lines), len(endpoint.requests)) == (2, 8)


def test_a_plan_names_no_host_that_the_run_would_not_use(receipts, paid):
    receipts.run(*paid, "poems=1")
    assert "huggingface" not in receipts("resume", "eval", "--plan").out
    assert receipts("resume", "eval", "--plan", "--format", "json").json["hosts"] is None
