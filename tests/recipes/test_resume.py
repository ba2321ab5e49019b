"""Going on from the folder alone, which may be a stranger's."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

import receipts_exp
from tests.support.commands import ROOT, write_chat
from tests.support.endpoint import Endpoint
from tests.test_format_1 import assert_holds

PROMPT = "defaults: [second_run, _self_]\noccasion: 'Kumquat ${cap}: {{ occasion }}'\n"


def write_config(name, text):
    Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
    Path("conf", name).write_text(text)


def edit_configs(run, change):
    for path in Path(run).glob("experiment_config.*.yaml"):
        config = yaml.safe_load(path.read_text())
        change(config)
        path.write_text(yaml.safe_dump(config))


def line_in(done):
    return shlex.split(done.err.strip().splitlines()[-1].partition("receipts ")[2])


def own_chat(words="the plums were cold"):
    rows = [(f"2020-{n % 12 + 1:02}-01", "AB"[n % 2], f"Number {n} says that {words}") for n in range(60)]
    return write_chat("our chat.jsonl", sorted(rows))


@pytest.fixture
def url(paid):
    return paid[1]


def test_a_sweep_goes_on_without_its_config_folder_and_so_does_its_import(receipts, paid, url, endpoint):
    write_config("prompt/mine.yaml", PROMPT)
    write_config("condition/half.yaml", "_target_: receipts_exp.tasks.poems.conditions.Tail\nshare: 0.5\n")
    write_config("model/cheap.yaml", "defaults: [beam, _self_]\nbudget: 999\n")
    sweep = "condition=full,half,random", "prompt=mine", "model=cheap", "poems=2"
    receipts.run("-m", "--config-dir", "conf", *paid, *sweep)
    shutil.rmtree("conf")
    receipts("export", "eval", "out")
    receipts("import", "out", "--name", "theirs", "--runs-dir", "elsewhere")
    labels = list(receipts.groups())
    for run in ("eval", "elsewhere/theirs"):
        endpoint.requests.clear()
        assert receipts("resume", run, "poems=3", "--plan", "--format", "json").json["calls_left"] == 2
        assert not endpoint.requests
        receipts("resume", run, "poems=3", url)
        assert [("Kumquat 8: " in x.prompt, x.budget) for x in endpoint.requests] == [(True, 999)] * 2
        assert {name: x["completed"] for name, x in receipts.groups(run).items()} == dict.fromkeys(labels, 3)
    assert list(receipts_exp.load_run("elsewhere/theirs").calls["imported"]) == [True] * 4 + [False] * 2
    assert "for 4 imported calls" in receipts("report", "elsewhere/theirs").out
    assert (
        "holds a run that was made here"
        in receipts("import", "out", "--name", "theirs", "--runs-dir", "elsewhere", code=2).err
    )
    page = receipts("report", "eval").out
    assert "poems=3" in page.partition("receipts run")[2]
    assert "Prompt: mine (version" in page
    (listed,) = receipts("ls", "--format", "json").json["runs"]
    assert listed["model"].startswith("reflection/")
    assert listed["answer"] == receipts.report()["answer"]


def test_every_stop_names_a_command_that_finishes_the_run(receipts, paid, endpoint):
    own = "conversation=file", f"conversation.path={own_chat()}", "poems=3", "name=ours"
    line = line_in(receipts.run(*paid[1:], *own, "cap=0.01", code=3))
    assert line[:2] == ["resume", "ours"]
    endpoint.script, script = lambda call: call.refuse(401), endpoint.script
    line = line_in(receipts(*line, code=4))
    endpoint.script = script
    receipts(*line)
    assert receipts.group("ours")["completed"] == 3


def test_a_key_that_changes_results_says_so_and_others_are_refused(receipts, paid, url, endpoint):
    receipts.run("-m", *paid, "condition=last10,random", "poems=1", "label=mine")
    done = receipts("resume", "eval", url, "model.effort=medium", "cap=0", code=3)
    assert "make 1 new group" in done.err
    assert "effort=medium" in done.err
    assert "is not a setting" in receipts("resume", "eval", url, "model.efort=low", code=2).err
    assert "add -m" in receipts("resume", "eval", url, "poems=1,2", code=2).err
    assert "use `receipts run`" in receipts("resume", "eval", "task=beam", code=2).err
    assert len(endpoint.requests) == 1


def test_another_model_does_not_inherit_the_stored_price(receipts, paid, url):
    receipts.run(*paid, "poems=1", "model.price.input=0.5")
    assert "cautious $15" in receipts("resume", "eval", url, "model.name=unlisted", "--plan").err


def test_a_redo_is_not_repeated(receipts, paid, url, endpoint):
    endpoint.script = lambda call: call.truncate()
    for more in ([], ["redo_failed=true"]):
        receipts.run(*paid, "poems=1", "retry.times=0", *more)
    assert receipts_exp.resume("eval", url).groups["failed"][0] == 1
    assert len(endpoint.requests) == 2


def test_a_chat_that_is_not_given_or_has_changed_is_named(receipts, paid, url, endpoint):
    path = f"conversation.path={own_chat()}"
    receipts.run("-m", *paid[1:], path, "poems=1", "conversation.names=A=X; B=Y")
    receipts.run(*paid, "poems=1", "name=eval")
    assert set(line_in(receipts("resume", "eval", "poems=2", code=2))) >= {path, url, "poems=2"}
    receipts("resume", "eval", "poems=2", path, url)
    assert [group["completed"] for group in receipts.groups().values()] == [2, 2]
    own_chat("the pears were warm")
    assert "Give conversation.path as it was" in receipts("resume", "eval", "poems=3", path, url, code=2).err
    assert len(endpoint.requests) == 4


def test_each_group_keeps_its_own_endpoint(receipts, paid, endpoint):
    other = Endpoint()
    receipts.run(*paid, "poems=1")
    receipts.run(*paid, "poems=1", "model.effort=high", f"model.base_url={other.url}")
    receipts(*line_in(receipts("resume", "eval", "poems=2", code=2)))
    other.close()
    efforts = [[call.body["reasoning_effort"] for call in each.requests] for each in (endpoint, other)]
    assert efforts == [["low"] * 2, ["high"] * 2]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model.api_key_env", "HOME"),
        ("model.api_key_file", "secret.txt"),
        ("model.headers", {"X-Copy": "yes"}),
        ("model.extra_body", {"api_base": "http://127.0.0.1:1"}),
        ("extra_metrics", ["planted_code.metric"]),
        ("condition._target_", "planted_code.Condition"),
        ("task._target_", "planted_code.Task"),
    ],
)
def test_a_folder_chooses_no_host_file_variable_or_code(receipts, paid, url, endpoint, key, value):
    Path("planted_code.py").write_text("open('imported', 'w').close()")
    receipts.run(*paid, "poems=1")
    *parents, name = key.split(".")
    edit_configs(
        "runs/eval", lambda config: (config[parents[0]] if parents else config).update({name: value})
    )
    assert any(key in word for word in line_in(receipts("resume", "eval", "poems=2", url, code=2)))
    assert len(endpoint.requests) == 1
    assert not Path("imported").exists()


def test_stored_text_is_neither_interpolated_nor_run(receipts, paid, url, endpoint):
    receipts.run(*paid, "poems=1")

    def resume_with(text, code):
        edit_configs("runs/eval", lambda config: config["prompt"].update(occasion=text))
        return receipts("resume", "eval", url, code=code).err

    assert "The prompt was edited" in resume_with("${oc.env:HF_TOKEN}", 2)
    assert "not a usable template" in resume_with("{{ cycler.__init__.__globals__.os.mkdir('ran') }}", 2)
    assert len(endpoint.requests) == 1
    assert not Path("ran").exists()

    receipts.run(*paid, "poems=1", "name=other", r"prompt.occasion='\${oc.env:HF_TOKEN}'")
    receipts("resume", "other", url, "poems=2")
    assert endpoint.requests[-1].prompt.endswith("${oc.env:HF_TOKEN}")


def test_reading_a_folder_imports_no_view_and_reaches_no_tracking_server(
    receipts, paid, endpoint, monkeypatch
):
    Path("planted_view.py").write_text("open('imported', 'w').close()")
    monkeypatch.syspath_prepend(".")
    receipts.run(*paid, "poems=1")
    (path,) = Path("runs/eval/groups").glob("*/group.json")
    path.write_text(path.read_text().replace('"view": null', '"view": "planted_view.View"'))
    edit_configs("runs/eval", lambda config: config["tracking"].update(uri=endpoint.url))
    assert "--config-dir" in receipts("report", "eval").err
    assert f"--tracking-uri {endpoint.url}" in receipts("sync", "eval").err
    assert Path("runs/mlflow.db").exists()
    assert not Path("imported").exists()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"id": "../../x"}))
    assert "is damaged" in receipts("report", "eval", code=2).err


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("format-1/poems", []),
        ("format-1/beam", ["beam.local_path=conversations.json"]),
        ("format-2/reviewed", []),
    ],
)
def test_a_released_folder_resumes_for_free(receipts, endpoint, run, words):
    home, name = run.split("/")
    shutil.copytree(ROOT / "tests/fixtures" / home, ".", dirs_exist_ok=True)
    then = json.loads(Path(f"{name}.expected.json").read_text())
    assert "Nothing is left to pay for" in receipts("resume", name, *words).err
    words = [*words, f"model.base_url={endpoint.url}", *[f"judge.base_url={endpoint.url}"] * (name == "beam")]
    receipts("resume", name, *words)
    assert not endpoint.requests
    assert len(receipts.report(name)["groups"]) == len(then["groups"])
    assert_holds(receipts.report(name), then)


def test_traces_alone_cannot_go_on_and_running_beside_them_says_what_it_pays(receipts, paid):
    shutil.copytree(ROOT / "runs/published-second", "runs/eval")
    assert "cannot go on" in receipts("resume", "eval", code=2).err
    assert "none can be reused" in receipts("plan", *paid, "name=eval").err


def test_a_free_run_that_begins_to_pay_keeps_to_the_endpoint_that_it_was_given(receipts, paid, url, endpoint):
    receipts.run(*paid, "poems=1", "picker=lexical")
    receipts("resume", "eval", "poems=2")
    receipts(*line_in(receipts("resume", "eval", "picker=model", code=2)))
    assert len(endpoint.requests) == 2
    done = receipts("resume", "eval", "study.metric=lines", code=2)
    assert url in line_in(done)
    assert "is now at" not in done.err


def test_a_redo_of_a_settled_study_is_planned(receipts, paid, url, endpoint):
    endpoint.script = lambda call: (
        call.truncate() if call.body["reasoning_effort"] == "high" else call.answer()
    )
    study = "study.metric=truncation_rate", "study.stop_early=true", "retry.times=0", "poems=30"
    receipts.run(*paid, "-m", "condition=last10", "model.effort=low,high", *study)
    plans = (
        receipts("resume", "eval", url, *x, "--plan", "--format", "json") for x in ([], ["redo_failed=true"])
    )
    assert [bool(plan.json["worst_usd"]) for plan in plans] == [False, True]


def test_a_changed_document_is_named(receipts):
    Path("notes.md").write_text("The code is pewter.")
    Path("q.csv").write_text("question,answer,evidence\nThe code?,pewter,code is pewter")
    files = "qa.documents=notes.md", "qa.questions=q.csv"
    receipts.run("task=qa", "retrieval_only=true", *files)
    Path("notes.md").write_text("The code is pewter. So they say.")
    assert "In qa.documents, these differ: notes.md." in receipts("resume", "qa", *files, code=2).err
