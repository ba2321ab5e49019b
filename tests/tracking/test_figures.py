"""What MLflow shows of a group is what its folder holds."""

import re
import time
from pathlib import Path

import pytest

from receipts_exp.store.folder import RunFolder
from receipts_exp.store.records import Study


def truncating(*samples):
    return lambda exchange: exchange.truncate() if exchange.sample in samples else exchange.answer()


def test_compare_opens_on_six_figures_and_has_no_gaps(receipts, paid, endpoint, store):
    endpoint.script = truncating("1")
    receipts.run(*paid, "-m", "condition=full,random", "poems=3")
    store.update()
    full, random, group = store.metrics(0), store.metrics(1), receipts.report()["groups"][0]
    assert sorted(full.items())[:6] == [
        ("1_timeline_coverage", group["metrics"]["timeline_coverage"]),
        ("2_completed", 2),
        ("3_failed", 1),
        ("4_truncated_calls", 3),
        ("5_usd_per_completed", pytest.approx(endpoint.billed / 2)),
        ("6_spend_usd", pytest.approx(endpoint.billed)),
    ]
    assert (full["failed_calls.truncated"], full["completed"], full["calls"]) == (3, 2, 5)
    assert (full["cost_usd"], full["cost_usd_per_sample"]) == pytest.approx(
        (endpoint.billed, endpoint.billed / 3)
    )
    assert full["timeline_coverage"] == full["1_timeline_coverage"]
    counted = [name for name in full if name.startswith(("failed_calls", "cost_by_stage"))]
    assert "failed_calls.wrong-size" in counted
    assert {random[name] for name in counted} == {0}


def test_a_former_question_keeps_no_old_value(receipts, paid, store):
    receipts.run(*paid, "poems=2")
    store.update()
    RunFolder(Path("runs/eval")).set_study(Study("lines"))
    store.update()
    assert (store.metrics()["1_lines"], store.metrics()["1_timeline_coverage"]) == (8, None)


def test_curves_and_duration_come_from_the_journal(receipts, paid, endpoint, store):
    endpoint.script = lambda exchange: (time.sleep(0.05), truncating("0")(exchange))
    began = time.time()
    receipts.run(*paid, "poems=1", "retry.times=1")
    store.update()
    receipts.run(*paid, "poems=3", "retry.times=1", "concurrency=1")
    ended = time.time()
    store.update()
    assert store.curve("4_truncated_calls") == [0, 1, 2, 2, 2]
    assert store.curve("3_failed") == [0, 0, 1, 1, 1]
    assert store.curve("2_completed") == [0, 0, 0, 1, 2]
    bills = [exchange.billed for exchange in endpoint.requests]
    assert store.curve("6_spend_usd") == pytest.approx([sum(bills[:count]) for count in range(5)])
    (start,), (end,) = store.shown("start_time"), store.shown("end_time")
    assert began < start / 1000 < end / 1000 - 0.2 < ended - 0.2


def test_a_group_is_running_only_while_a_command_works_on_it(receipts, paid, store):
    receipts.run(*paid, "-m", "condition=full,last10,random", "poems=2", "cap=0", code=3)
    folder = RunFolder(Path("runs/eval"))
    full, _, random = folder.groups()
    with folder.locks.working_on([full.id, random.id]):
        store.update()
    assert store.shown("status") == ["RUNNING", "KILLED", "FINISHED"]
    store.update()
    assert store.shown("status") == ["KILLED", "KILLED", "FINISHED"]


def test_a_page_never_outlives_its_figures(receipts, paid, store):
    receipts.run(*paid, "poems=1")
    store.update(page=lambda report: "with charts")
    store.update(page="plain")
    store.update(page=lambda report: pytest.fail("nothing changed, so no page is drawn"))
    assert store.artifacts("report.html") == ["with charts"]
    receipts.run(*paid, "poems=1", "condition=random")
    store.update(page="plain")
    assert store.artifacts("report.html") == ["plain", "plain"]
    receipts.run(*paid, "poems=2")
    store.update()
    assert ["receipts sync" in page for page in store.artifacts("report.html")] == [True, True]


def test_the_dashboard_counts_every_call_and_failures_are_traced_first(receipts, paid, endpoint, store):
    endpoint.script = truncating("3")
    receipts.run(*paid, "poems=4")
    tokens = receipts.group()["tokens"]
    for traces, traced in ((0, []), (1, ["3"]), (None, ["0", "1", "2", "3"])):
        store.update(traces=traces)
        assert store.traced() == traced
        assert store.dashboard() == pytest.approx(endpoint.billed)
        assert store.column("SELECT sum(total_tokens) FROM trace_info") == [
            tokens["prompt"] + tokens["completion"]
        ]
    assert store.column("SELECT count(*) FROM trace_info") == [4]


def test_a_running_group_keeps_room_for_later_failures(receipts, paid, endpoint, store):
    endpoint.script = truncating("0", "2")
    receipts.run(*paid, "poems=2")
    receipts.run(*paid, "poems=3", "cap=0", code=3)
    folder = RunFolder(Path("runs/eval"))
    with folder.locks.working_on([folder.groups()[0].id]):
        store.update(traces=2)
    assert store.traced() == ["0"]
    receipts.run(*paid, "poems=3")
    store.update(traces=2)
    assert store.traced() == ["0", "2"]


def test_calls_that_groups_share_count_once(receipts, judged, endpoint, store):
    data = Path(__file__).parents[1] / "fixtures/format-1/conversations.json"
    words = "task=beam", "memory=no_memory", f"beam.local_path={data}", "name=eval"
    receipts.run(*judged, *words, "-m", "judge.name=one,two")
    store.update(traces=2)
    assert sum(group["cost_usd"] for group in receipts.report()["groups"]) > receipts.report()["spend_usd"]
    assert store.dashboard() == pytest.approx(receipts.report()["spend_usd"])


@pytest.mark.parametrize("step", ["start_trace", "log_spans", "set_trace_tag"])
def test_a_trace_that_the_store_refused_is_an_error_and_is_written_next_time(
    receipts, paid, endpoint, store, monkeypatch, step
):
    from mlflow.exceptions import RestException
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    def unavailable(*given, **named):
        raise RestException({"error_code": "TEMPORARILY_UNAVAILABLE", "message": "503"})

    receipts.run(*paid, "poems=2")
    with monkeypatch.context() as patch:
        patch.setattr(SqlAlchemyStore, step, unavailable)
        with pytest.raises(RestException, match="503"):
            store.update()
    store.update()
    assert (store.traced(), store.column("SELECT count(*) FROM spans")) == (["0", "1"], [4])
    assert store.dashboard() == pytest.approx(endpoint.billed)


def test_a_reconciled_bill_reaches_every_figure(receipts, paid, store):
    receipts.run(*paid, "poems=2", "tracking.traces=1")
    store.update(traces=1)
    receipts("reconcile", "eval", "--billed", "0.5")
    found = store.metrics()["6_spend_usd"], store.metrics()["cost_usd"], store.dashboard()
    assert found == pytest.approx((0.5, 0.5, 0.5))


def test_a_store_that_takes_no_spans_gets_them_as_files(receipts, paid, store, monkeypatch):
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    def unsupported(*given, **named):
        raise NotImplementedError

    monkeypatch.setattr(SqlAlchemyStore, "log_spans", unsupported)
    receipts.run(*paid, "poems=1")
    store.update()
    assert ["poem call 1" in text for text in store.artifacts("traces.json")] == [True]


def test_a_dropped_group_leaves_only_its_cost_and_comes_back_as_the_same_run(receipts, paid, endpoint, store):
    words = *paid, "-m", "condition=full,last10", "poems=1"
    receipts.run(*words)
    store.update()
    both, folder = store.shown("run_uuid"), RunFolder(Path("runs/eval"))
    folder.drop(folder.groups()[0].id)
    for _ in range(2):
        store.update()
        assert (store.shown("run_uuid"), store.traced()) == (both[1:], ["0"])
        assert store.dashboard() == pytest.approx(endpoint.billed)
    receipts.run(*words, "cap=0")
    store.update()
    assert (store.shown("run_uuid"), store.traced()) == (both, ["0", "0"])
    assert store.dashboard() == pytest.approx(endpoint.billed)


def test_a_prompt_that_inherits_another_is_logged_under_its_own_name(receipts, paid, store):
    Path("mine/prompt").mkdir(parents=True)
    for name in ("terse", "renamed"):  # the same text, and so the same group
        Path(f"mine/prompt/{name}.yaml").write_text("defaults: [second_run, _self_]\nafter: Be brief.\n")
        receipts.run(*paid, "--config-dir", "mine", f"prompt={name}", "poems=1")
        store.update()
        (run,) = store.shown("run_uuid")
        assert store.column("SELECT value FROM params WHERE key = 'prompt' AND run_uuid = ?", run) == [name]
        assert store.traced() == ["0"]


def test_a_run_opens_with_the_answer_and_keeps_what_the_user_wrote(receipts, paid, endpoint, store):
    endpoint.script = truncating("0", "1", "2")
    receipts.run(*paid, "-m", "condition=full,random", "poems=2")
    synced = time.time()
    store.update()
    assert (store.shown(), store.shown("status")) == (["full", "random"], ["FAILED", "FINISHED"])
    assert max(store.shown("start_time")) < synced * 1000
    notes = (
        "SELECT value FROM tags JOIN runs USING (run_uuid) WHERE key = 'mlflow.note.content' ORDER BY name"
    )
    assert all(re.match(r"\[Open the report.\]\(#.*report.html\) .*overage", x) for x in store.column(notes))
    assert "failed: truncated" in store.column("SELECT response_preview FROM trace_info")

    mine = "UPDATE tags SET value = 'Mine' WHERE key = 'mlflow.note.content' AND run_uuid = ?"
    store.query(mine, store.shown("run_uuid")[0])
    receipts.run(*paid, "-m", "condition=full,random", "poems=3")
    store.update()
    ours, theirs = store.column(notes)
    assert (ours, "3 of 3 Poems" in theirs) == ("Mine", True)
