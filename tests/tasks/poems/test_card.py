"""The dataset card that `export` writes."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from receipts_exp.experiment.running import publishable
from receipts_exp.store.folder import RunFolder, read_sittings, write_sitting
from receipts_exp.tasks.poems.metrics import DEFINITIONS, METRICS
from tests.support.commands import ROOT, TOKEN, stored_bytes, write_chat

FIRST, SECOND = (ROOT / "runs" / f"published-{run}" for run in ("first", "second"))


def card(folder="out"):
    return Path(folder, "README.md").read_text()


def section(title, text=None):
    return (text or card()).partition(f"# {title}\n")[2].partition("\n## ")[0].replace("\\", "")


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line[:1] == "|"]


def commands():
    return [shlex.split(line)[1:] for line in card().splitlines() if line.startswith("    receipts run")]


def test_the_published_run_s_card_has_its_figures(receipts):
    receipts("export", SECOND, "out", "--against", FIRST)
    wrong = section("What went wrong")
    assert "full: 17 of 31 calls gave a Poem; 9 of 31 truncated, 5 of 31 wrong-size." in wrong
    assert "Wrong sizes: 19, 20, 20, 25, 48 Lines." in wrong
    assert len(re.findall(r"Poem \d+ \(.*\) failed", wrong)) == 3
    assert "Poem 19 (anniversary) failed: truncated, then wrong-size (20 Lines), then wrong-size (48" in wrong
    assert rows(wrong)[2][3:] == ["5 of 20 (25%)", "4 of 8 (50%)"]
    assert rows(section("What a completed call takes"))[2][3::2] == ["7,715 (665–54,494)", "13.0 (2.6–53.8)"]
    assert ["timeline coverage", "64% ± 16 (40–90)", "10% (all alike)", "56% ± 12 (30–70)"] in rows(card())
    assert card().index("\n**Timeline coverage is 54%") < card().index("\n|")
    assert "12,513 Snippets, 68% Elizabeth's" in section("The Conversation")
    assert "58 of the Messages, from 1846-08-24 to 1846-09-19: 1,475 Snippets" in section("The Conversation")
    assert "record no sittings" in section("Sittings")

    against = section("published-second against published-first")
    assert ["calls truncated", "9 of 31", "20 of 37"] in [row[:3] for row in rows(against)]
    assert ["timeline coverage", "54%", "47%"] in [row[:3] for row in rows(against)]
    assert ["calls wrong-size", "5 of 31", "not checked"] in [row[:3] for row in rows(against)]
    assert "prompt is second_run against first_run" in against
    assert card().count("Srini410/receipts-eval") == 1


def test_the_command_built_for_an_imported_run_gives_the_same_design(receipts, with_data):
    receipts("export", FIRST, "out")
    ((_, *words),) = commands()
    planned = receipts("plan", *words, "--format", "json").json["groups"]
    unpinned = "model.name=reflection/Beam-1.0-501B-A23B"  # the preset also names the provider
    preset = receipts("plan", "experiment=first_run", unpinned, "--format", "json").json["groups"]
    assert [group["id"] for group in planned] == [group["id"] for group in preset]


def test_each_sitting_has_its_cap_and_spend_and_the_command_makes_the_same_groups(receipts, paid):
    words = *paid, "-m", "condition=full,random", "occasions=[a wedding]"
    receipts.run(*words, "poems=2", "cap=0", code=3)
    receipts.run(*words, "poems=2", "cap=1")
    first = receipts.report()["spend_usd"]
    receipts.run(*words, "poems=5", "cap=2.5")
    receipts.run(*words, "poems=1", "cap=0")
    receipts("export", "eval", "out")
    table = rows(section("Sittings"))[2:]
    assert [(row[1], row[2], row[5]) for row in table] == [
        ("$1.00", "2", "finished"),
        ("$2.50", "3", "finished"),
    ]
    total = receipts.report()["spend_usd"]
    spent = [float(row[column].strip("$")) for row in table for column in (3, 4)]
    assert spent == pytest.approx([first, first, total - first, total], abs=1e-4)

    (command,) = commands()
    assert "cap=2.5" in command
    receipts(*command, "name=again", "tracking.enabled=false")
    made = [[(g["id"], g["attempted"]) for g in receipts.report(run)["groups"]] for run in ("eval", "again")]
    assert made[0] == made[1]


def test_sittings_that_were_not_recorded_are_told_apart_by_their_process(receipts, paid):
    for poems in (1, 3):
        receipts.run(*paid, f"poems={poems}")
    for path in Path("runs/eval/sittings").iterdir():
        path.write_text("{")
    receipts("export", "eval", "out")
    assert [row[1:3] for row in rows(section("Sittings"))[2:]] == [
        ["not recorded", "1"],
        ["not recorded", "2"],
    ]
    assert {*paid[:2], "poems=3"} <= set(commands()[0])


def test_a_launcher_s_jobs_belong_to_its_sitting_even_if_it_was_killed(receipts, paid):
    receipts.run(*paid, "poems=2", "cap=3")
    (path,) = Path("runs/eval/sittings").iterdir()
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"process": "parent", "has_launcher": True, "ended": None})
    )
    receipts("export", "eval", "out")
    assert [(row[1], row[2], row[5]) for row in rows(section("Sittings"))[2:]] == [("$3.00", "2", "killed")]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("conversation.path=/home/jo/chat.txt", "conversation.path=***"),
        ("+model.headers.X-Key=abc", "+model.headers.X-Key=***"),
        ("++model={headers: {X-Key: abc}}", "++model=***"),
        ("model.base_url=https://jo:abc@host/v1?key=abc", "model.base_url=https://***@host/v1?key=***"),
        ("conversation.giver=07700900123", "conversation.giver=[phone]"),
        ("label=for jo@example.com", "label=for [email]"),
        ("model.seed=4155550123", "model.seed=4155550123"),
        ("model.name=gpt-4o-2024-08-06", "model.name=gpt-4o-2024-08-06"),
    ],
)
def test_arguments_are_stored_fit_to_publish(typed, stored):
    assert publishable(typed, {"conversation.giver"}) == stored


def test_a_private_chat_s_card_holds_nothing_private(receipts, paid, endpoint):
    def script(exchange):
        if exchange.sample == "0":
            exchange.refuse(500, f"cannot read 'confidential number' with {TOKEN}")
        else:
            exchange.answer(exchange.good_poem().replace("a note", "says 'a confidential thing'"))

    endpoint.script = script
    Path("hidden").mkdir()
    senders = "jo@example.com", "<b>Bo</b>"
    write_chat(
        "hidden/chat.jsonl",
        [(f"2024-01-{n + 1:02}", senders[n % 2], f"confidential number {n}") for n in range(20)],
    )
    chat = "conversation=file", "conversation.path=hidden/chat.jsonl", "conversation.giver=jo@example.com"
    receipts.run(*paid, *chat, "poems=2", "name=<i>it's: #1")
    receipts("export", "<i>it's: #1", "out", "--no-text")
    for private in ("hidden", "example.com", "confidential", TOKEN):
        assert private.encode() not in stored_bytes("out") + stored_bytes("runs/<i>it's: #1/sittings")
    assert not re.search("<[bi]>", MarkdownIt().render(card()))
    assert yaml.safe_load(card().split("---\n")[1])["pretty_name"] == "Receipts eval: <i>it's: #1"


def test_hugging_face_reads_the_front_matter(receipts):
    hub = pytest.importorskip("huggingface_hub")
    receipts.run(
        "-m",
        "conversation=sample",
        "picker=lexical",
        "condition=random,sampled",
        "condition.share=0.5,0.6",
        "poems=2",
    )
    receipts("export", "eval", "out")
    data = hub.DatasetCard(card()).data
    assert (data.size_categories, data.license) == (["n<1K"], None)
    assert [config.get("default") for config in data.configs] == [True, None, None]
    files = {Path("out", file["path"]) for config in data.configs for file in config["data_files"]}
    assert files == set(Path("out").rglob("poems.jsonl"))


def test_every_built_in_metric_is_defined():
    assert {each.metric.name for each in METRICS} <= DEFINITIONS.keys()


def test_exporting_again_never_destroys_an_edited_card(receipts):
    def export(poems):
        folder = RunFolder(Path("runs/eval"))
        write_sitting(folder, replace(read_sittings(folder)[0], arguments=(f"poems={poems}",)))
        said = receipts("export", "eval", "out").err
        return said, {path.name: path.read_text() for path in Path("out").glob("*.md")}

    receipts.run("conversation=sample", "condition=random", "poems=1")
    export(1)
    said, cards = export(2)
    assert ("kept" in said, list(cards), "poems=2" in card()) == (False, ["README.md"], True)

    Path("out/README.md").write_text(mine := card() + "My own words.")
    for poems in (3, 4):
        said, cards = export(poems)
        assert (cards.pop("README.md"), list(cards), "README.new.md" in said) == (
            mine,
            ["README.new.md"],
            True,
        )
        assert f"poems={poems}" in cards["README.new.md"]
    Path("out/README.new.md").write_text("Mine too.")
    assert export(5)[1].items() >= {("README.md", mine), ("README.new.md", "Mine too.")}

    Path("out/README.md").unlink()
    assert export(5)[1].keys() == {"README.md", "README.new.md"}
    assert "poems=5" in card()


def test_a_card_that_release_1_0_wrote_is_kept_since_it_may_be_edited(receipts):
    Path("out/traces").mkdir(parents=True)
    Path("out/.exported-files").write_text("README.md\ntraces/old-00.json\n../outside.json\n")
    for name in ("out/README.md", "out/traces/old-00.json", "outside.json"):
        Path(name).write_text("old")
    receipts("export", SECOND, "out")
    assert (card(), Path("outside.json").exists(), Path("out/traces/old-00.json").exists()) == (
        "old",
        True,
        False,
    )


def test_a_run_to_compare_with_is_checked_before_anything_is_written(receipts):
    shutil.copytree(ROOT / "tests/fixtures/format-1/beam", "runs/beam")
    assert "no like groups" in receipts("export", SECOND, "out", "--against", "beam", code=2).err
    receipts("export", SECOND, "out", "--against", "nowhere", code=2)
    assert not Path("out").exists()
