import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from receipts_exp import __version__
from receipts_exp.config.composer import Composer
from receipts_exp.config.presets import CONF, presets
from receipts_exp.experiment.settings import check

OPTIONS = [
    f"{group}={path.stem}"
    for group in ("model", "conversation", "condition", "memory")
    for path in sorted((CONF / group).glob("[!_]*.yaml"))
]


@pytest.mark.parametrize("word", [*(f"experiment={name}" for name in presets()), *OPTIONS])
def test_every_config_composes(receipts, word):
    needs = {"model=local": ["model.name=x"]}.get(word, ["task=beam"] if word.startswith("memory") else [])
    jobs = Composer().sweep([word, *needs], multirun=False).jobs
    (name,) = {check(job).place.name for job in jobs}
    if word.startswith("experiment"):
        assert (name == "eval") == (word.partition("=")[2] in ("full", "last10", "random", "eval"))


@pytest.mark.parametrize("preset", ["effort_sweep", "budget_sweep", "ablation", "share_sweep"])
def test_a_sweep_preset_names_its_question_and_can_use_its_cap(receipts, with_data, preset):
    plan = receipts("plan", f"experiment={preset}", "--format", "json").json
    assert len(plan["groups"]) >= 3
    assert plan["expected_usd"] > plan["cap_usd"]
    assert plan["samples_per_group"] >= 10
    study = yaml.safe_load(receipts("run", "--cfg", "job", f"experiment={preset}").out)["study"]
    assert study == {"metric": plan["metric"], "stop_early": True, "margin": 0.1}


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("model.efort=low", "model.effort"),
        ("model.effort=lo", "low, medium, high"),
        ("-m model.effort=low,lo", "low, medium, high"),
        ("model.effort=low,high", "-m"),
        ("condition=ful", "full, last10, random"),
        ("experiment=nope", "testing/beam_smoke"),
        ("pomes=3", "poems"),
        ("+pomes=3", "not a setting"),
        ("+model.top_p=1", "not a setting"),
        ("poems=0", "greater than 0"),
        ("poems=true", "poems"),
        ("name=..", "output_dir"),
        ("retry.waits=5", "[a,b]"),
        ("cap=-1", "cap"),
        ("cap=nan", "cap"),
        ("picker=llm", "lexical"),
        ("prompt=beam", "prompt"),
        ("model.budget=999999", "max_budget"),
        ("model.context=1000", "model.budget"),
        ("model=local", "model.name"),
        ("model.base_url=localhost:8080", "http://"),
        ("+model.extra_body.n=4", "cap"),
        ("memory=bm25", "task=beam"),
        ("judge=local", "task=beam"),
        ("condition=last10 condition.share=2", "condition.share"),
        ("condition=last10 condition.share=0.01", "condition=full"),
        ("conversation.giver=Zed", "Ines"),
        ("conversation=file", "conversation.path"),
        ("prompt.occasion='{{nope}}'", "prompt.occasion"),
        ("-m experiment=eval,last10", "is a sweep"),
        ("-m poems=1,2", "twice"),
        ("-m name=a,b", "name"),
        ("full", "experiment=full"),
        ("poems=(", "Cannot read"),
        ("name=${nope}", "nope"),
        ("hydra/launcher=nope", "extra"),
    ],
)
def test_a_mistake_exits_2_before_any_call_and_says_what_is_allowed(receipts, paid, endpoint, words, says):
    said = receipts.run(*paid, *words.split(), code=2).err
    assert says in said
    assert len(said.splitlines()) <= 2
    assert (endpoint.requests, list(Path().iterdir())) == ([], [])


def test_a_sweep_gives_labelled_groups_in_one_folder(receipts, paid, endpoint):
    receipts.run(*paid, "model.effort=low,medium", "-m", "model.budget=60000,120000", "poems=1")
    assert [label.removeprefix("full conversation=sample") for label in receipts.groups()] == [
        "",
        " budget=120000",
        " effort=medium",
        " effort=medium budget=120000",
    ]
    assert len({(e.body["reasoning_effort"], e.budget) for e in endpoint.requests}) == 4
    config = yaml.safe_load(
        Path(f"runs/eval/experiment_config.{receipts.report()['groups'][3]['id']}.yaml").read_text()
    )
    assert (config["model"]["budget"], config["package_version"]) == (120000, __version__)


def test_what_cannot_change_a_result_makes_no_new_group(receipts, paid, endpoint):
    receipts.run(*paid, "poems=2")
    same = "cap=5", "concurrency=1", "retry.times=0", "model.price.input=9", "model.budget_field=max_tokens"
    receipts.run(*paid, "poems=3", *same, f"model.base_url={endpoint.url}/", "model.context=700000")
    receipts.run(*paid, "poems=1")
    assert (len(endpoint.requests), receipts.group()["completed"]) == (3, 3)
    receipts.run(*paid, "-m", "condition=random", "model.effort=low,high", "prompt=first_run,second_run")
    assert len(receipts.groups()) == 2


def test_an_edited_prompt_is_a_new_group_and_is_told_first(receipts, paid, endpoint):
    receipts.run(*paid, "poems=1")
    said = receipts.run(*paid, "poems=1", "prompt.after=Choose", "cap=0", code=3).err
    assert said.startswith("Warning: The prompt was edited")
    old, new = receipts.report()["groups"]
    assert new["label"] == f"{old['label']} {new['id'][:6]}"


def test_the_size_rule_and_the_bounded_schema(receipts, paid, endpoint):
    endpoint.script = lambda exchange: exchange.answer(exchange.good_poem(16))
    receipts.run(*paid, "experiment=first_run", "condition=full", "poems=1")
    assert receipts.group("first_run")["metrics"]["lines"] == 16
    receipts.run(*paid, "bounded_schema=true", "poems=1", "retry.times=0")
    loose, bounded = (
        e.body["response_format"]["json_schema"]["schema"]["properties"]["lines"] for e in endpoint.requests
    )
    assert ("minItems" in loose, bounded["minItems"], bounded["maxItems"]) == (False, 8, 14)
    assert ["=== QUARTER" in exchange.prompt for exchange in endpoint.requests] == [False, True]


def test_plan_calls_nothing_and_learns_from_history(receipts, paid, endpoint):
    guess = receipts("plan", *paid, "--format", "json").json
    prompt = receipts("plan", *paid, "--prompt").out
    assert (endpoint.requests, list(Path().iterdir()), guess["calls_left"]) == ([], [], 20)
    receipts.run(*paid, "poems=5", "concurrency=1")
    assert prompt == endpoint.requests[0].prompt + "\n"
    plan = receipts("plan", *paid, "--format", "json").json
    assert (plan["calls_left"], plan["calls_at_most"]) == (15, 45)
    assert plan["expected_usd"] == pytest.approx(3 * endpoint.billed, rel=0.01)
    assert "Even the worst case fits" in receipts("plan", *paid).out


def test_the_demo_needs_no_token_and_passes_for_no_model(receipts):
    done = receipts.run("experiment=demo")
    assert (
        done.out.index("matching words in everything")
        < done.out.index("Poem 0: birthday")
        < done.out.index("What to type next")
    )
    assert "model-written" in done.out
    assert [label.split()[:2] for label in receipts.groups("demo")][:2] == [
        ["full", "picker=lexical"],
        ["last10", "picker=lexical"],
    ]


def test_hydra_s_flags(receipts):
    assert (
        yaml.safe_load(receipts("run", "--cfg", "job", "experiment=last10").out)["condition"]["share"] == 0.1
    )
    assert "model/beam" in receipts("run", "--info", "defaults").out
    assert "--multirun" in receipts("run", "--hydra-help").out


def test_help_lists_the_presets_and_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "receipts_exp", "--help"], capture_output=True, text=True
    )
    assert all(f"{name} " in done.stdout and line in done.stdout for name, line in presets().items())
    assert not any(name in done.stderr for name in ("hydra", "pydantic", "httpx", "numpy"))


def test_a_key_applies_to_the_jobs_that_have_it(receipts):
    receipts.run("experiment=demo", "condition.share=0.3", "poems=1")
    assert [group["share_shown"] for group in receipts.report("demo")["groups"]] == [1, 0.3, 1]
    assert "condition=full has no settings" in receipts.run("condition.share=0.3", code=2).err
    assert "condition.shar " in receipts.run("experiment=demo", "condition.shar=0.3", code=2).err


def test_a_copied_folder_takes_its_new_name(receipts):
    receipts.run("experiment=demo", "poems=1")
    Path("runs/demo").rename("runs/copy")
    receipts.run("experiment=demo", "poems=1", "name=copy")
    assert receipts.report("copy")["name"] == "copy"
