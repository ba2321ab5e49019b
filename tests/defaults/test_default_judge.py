"""The default judge serves only a model at its own host. Otherwise the run's own model judges."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.review.scripts import agreeable, picker
from tests.support.commands import ROOT, finish, printed_command
from tests.support.judge import is_judged
from tests.support.vaults import reader, write_reports


@pytest.fixture
def local(receipts, endpoint):
    endpoint.script = reader
    write_reports(3, 900)
    files = "qa.documents=reports", "qa.questions=questions.csv"
    return ["task=qa", *files, "model=local", "model.name=smol", f"model.base_url={endpoint.url}"]


def judges(endpoint):
    return {exchange.body["model"] for exchange in endpoint.requests if is_judged(exchange)}


def hosts(receipts, *words):
    return receipts("plan", *words, "--format", "json").json["hosts"]


def test_a_local_model_judges_itself_and_the_report_says_so(receipts, local, endpoint):
    assert "openai" not in receipts.run(*local).err
    assert (judges(endpoint), receipts.group("qa")["metrics"]["score"]) == ({"smol"}, 1)
    assert "The judge is smol, at the run's own endpoint" in receipts("report", "qa").out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", ["api.openai.com"]),
        ("model=gpt-4o-mini", ["api.openai.com"]),
        ("model=anthropic", ["api.anthropic.com"]),
        ("model=anthropic judge.budget=500", ["api.anthropic.com"]),
        ("model=anthropic judge.name=claude-sonnet-5-5", ["api.anthropic.com"]),
        ("model=anthropic judge=openai", ["api.anthropic.com", "api.openai.com"]),
        ("model=anthropic judge.base_url=https://api.openai.com/v1", ["api.anthropic.com", "api.openai.com"]),
        ("-m model=beam,anthropic", ["router.huggingface.co", "api.anthropic.com"]),
        ("tracking.uri=https://mlflow.example.org", ["api.openai.com", "mlflow.example.org"]),
    ],
)
def test_plan_names_every_host(receipts, words, expected):
    assert hosts(receipts, "task=qa", *words.split()) == expected
    page = receipts("plan", "task=qa", *words.split()).out
    assert all(host in page for host in expected)


def test_the_judge_s_own_keys_are_kept(receipts, local, endpoint):
    receipts.run(*local, "judge.name=big", "judge.budget=77", "model.temperature=0.7")
    bodies = [exchange.body for exchange in endpoint.requests if is_judged(exchange)]
    assert {(body["model"], body["max_tokens"], body["temperature"]) for body in bodies} == {("big", 77, 0)}
    made = len(endpoint.requests)
    receipts("resume", "qa", *local[1:3], local[-1])
    assert len(endpoint.requests) == made


@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]])
def test_a_sweep_s_first_model_judges_every_group(receipts, local, endpoint, launcher):
    words = "-m", *local, "model.name=first,second", "tracking.enabled=false", *launcher
    assert finish(receipts.start("run", *words)).code == 0
    assert judges(endpoint) == {"first"}
    assert [group["completed"] for group in receipts.report("qa")["groups"]] == [3, 3]


def test_a_resumed_judge_follows_the_model_to_its_new_port(receipts, local, endpoint, other):
    receipts.run(*local, "memory=no_memory")
    other.script, made = reader, len(endpoint.requests)
    receipts("resume", "qa", *local[1:3], f"model.base_url={other.url}", "memory=bm25")
    assert (len(endpoint.requests), judges(other)) == (made, {"smol"})


def test_models_that_each_judged_themselves_get_no_verdict(receipts, local):
    for name in ("one", "two"):
        receipts.run(*local, f"model.name={name}")
    report = receipts.report("qa")
    assert "score" not in {difference["metric"] for difference in report["differences"]}
    assert "graded by different judges" in " ".join(report["warnings"])


def test_a_stored_run_of_the_default_judge_is_neither_sent_to_it_nor_graded_again(receipts, local, endpoint):
    receipts.run(*local, "memory=no_memory", f"judge.base_url={endpoint.url}", "judge.api_key_env=null")
    (config,) = Path("runs/qa").glob("experiment_config.*")
    values = yaml.safe_load(config.read_text())
    values["judge"] |= {"base_url": "https://api.openai.com/v1"}
    del values["judge"]["chosen_by"]
    config.write_text(yaml.safe_dump(values | {"package_version": "1.2.0"}))
    with Path("questions.csv").open("a") as sheet:
        sheet.write("What is the code of vault9?,pewter9\n")
    made = len(endpoint.requests)
    for command in (["run", *local, "memory=no_memory", "name=qa"], ["resume", "qa", *local[1:3], local[-1]]):
        assert "add judge=openai" in receipts(*command, code=2).err
    assert len(endpoint.requests) == made


@pytest.mark.parametrize("command", [["judge", "eval"], ["rate", "eval", "full", "last10", "--by-judge"]])
def test_a_review_goes_to_the_run_s_own_model(receipts, paid, endpoint, command):
    endpoint.script = picker
    receipts.run(*paid, "-m", "condition=full,last10", "poems=1")
    endpoint.script, made = agreeable, len(endpoint.requests)
    refused = receipts(*command, code=2).err  # a folder cannot choose a host
    assert len(endpoint.requests) == made
    receipts(*printed_command(refused))
    assert {exchange.body["model"] for exchange in endpoint.requests[made:]} == {
        endpoint.requests[0].body["model"]
    }
    assert "at the run's own endpoint" in receipts("report", "eval").out


def test_a_review_of_traces_has_no_default_host(receipts):
    shutil.copytree(ROOT / "runs/published-second", "runs/second")
    assert receipts("judge", "second", code=2).err.endswith("receipts judge second judge=openai\n")
