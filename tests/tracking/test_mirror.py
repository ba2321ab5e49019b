"""Whole commands, with a database that is new or cannot be used."""

import json
import os
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import TOKEN, closed_port, finish, stored_bytes

DATABASE = Path("runs/mlflow.db")


def command(receipts, *words, code=0):
    done = finish(receipts.start(*words))
    assert done.code == code, done.err
    return done


def query(sql):
    with closing(sqlite3.connect(DATABASE)) as connection:
        return connection.execute(sql).fetchall()


def counts():
    return {
        table: query(f"SELECT COUNT(*) FROM {table}")[0][0]
        for table in ("runs", "metrics", "trace_info", "spans")
    }


def table_rows(name):
    return sorted(
        len(json.loads(path.read_text())["data"]) for path in Path("runs/mlflow-artifacts").rglob(name)
    )


def test_a_sweep_is_mirrored_once_resumed_in_place_and_rebuilt(receipts, paid, endpoint):
    endpoint.script = lambda e: e.truncate() if (e.sample, e.attempt) == ("1", 1) else e.answer()
    words = "run", "-m", *paid, "tracking.enabled=true", "model.effort=low,medium"
    assert "MLflow was not" not in command(receipts, *words, "poems=2").err
    assert query("SELECT value FROM params WHERE key = 'effort' ORDER BY 1") == [("low",), ("medium",)]
    assert query("SELECT value FROM latest_metrics WHERE key = 'calls'") == [(3,), (3,)]
    first = counts()
    assert (first["runs"], first["trace_info"], first["spans"]) == (2, 4, 10)

    command(receipts, *words, "poems=2", "cap=7")
    assert counts() == first
    command(receipts, *words, "poems=3", "tracking.traces=2")
    assert (counts()["runs"], counts()["trace_info"]) == (
        2,
        6,
    )  # two samples each, and one trace for the rest
    assert (table_rows("samples.json"), table_rows("calls.json")) == ([3, 3], [4, 4])
    assert sum(
        usd for (usd,) in query("SELECT value FROM latest_metrics WHERE key = 'cost_usd'")
    ) == pytest.approx(endpoint.billed)
    assert b"Choose 8 to 14" not in DATABASE.read_bytes()

    DATABASE.unlink()
    shutil.rmtree("runs/mlflow-artifacts")
    command(receipts, "sync", "--all")
    assert query("SELECT COUNT(*) FROM trace_tags WHERE key = 'receipts.sample'") == [(6,)]
    assert len(list(Path("runs/mlflow-artifacts").rglob("report.html"))) == 2
    assert os.listdir() == ["runs"]


@pytest.fixture(params=["down", "silent", "locked", "broken"])
def unusable(request, receipts):
    """The settings for an MLflow that cannot be used."""
    DATABASE.parent.mkdir()
    if request.param == "broken":
        DATABASE.write_text("not a database, but long enough to look like one's header")
        yield []
    elif request.param == "locked":
        with closing(sqlite3.connect(DATABASE)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield []
    else:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1] if request.param == "silent" else closed_port()
            yield [f"tracking.uri=http://me:{'secret-word'}@127.0.0.1:{port}"]


def test_a_run_finishes_without_mlflow(receipts, unusable):
    done = command(receipts, "run", "experiment=random", "conversation=sample", *unusable)
    (warning,) = (line for line in done.err.splitlines()[2:] if " in flight" not in line)
    assert "MLflow was not updated" in warning
    assert "receipts sync" in warning
    assert receipts.group()["completed"] == 20
    assert b"secret-word" not in stored_bytes("runs/eval") + done.err.encode()


def test_no_secret_is_stored_or_shown(receipts, paid, endpoint):
    in_url = "url-secret-0123456789"

    def echo(exchange):
        said = f"{TOKEN} {exchange.handler.path}"
        if exchange.sample == "0":
            return exchange.answer(exchange.good_poem().replace("a note", said), reasoning=said, model=said)
        return exchange.refuse(500 if exchange.sample == "1" else 401, "x" * 490 + said)

    endpoint.script = echo
    words = (
        "run",
        *paid,
        "tracking.enabled=true",
        f"model.base_url={endpoint.url}?key={in_url}",
        "concurrency=1",
    )
    outputs = [
        command(receipts, *words, "cap=0.01", code=3),
        command(receipts, *words, code=4),
        command(receipts, *words, "--cfg", "job", "--resolve"),
        command(receipts, *words, "model.budget=-1", code=2),
    ]
    assert endpoint.requests[0].handler.path == f"/v1/chat/completions?key={in_url}"
    assert counts()["trace_info"] >= 1
    everything = stored_bytes(".") + "".join(done.out + done.err for done in outputs).encode()
    assert TOKEN[:9].encode() not in everything
    assert in_url.encode() not in everything
