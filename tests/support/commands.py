"""Run `receipts` as a user does, in this process or in its own."""

import json
import shlex
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from receipts_exp.cli.main import execute

ROOT = Path(__file__).parents[2]
TOKEN = "hf_not/a+real-token-0123456789"


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Receipts:
    """Calling it runs a command and checks the exit code, which is 0 unless `code` says otherwise."""

    def __init__(self, capsys):
        self._capsys = capsys
        self.started = []

    def __call__(self, *words, code=0):
        self._capsys.readouterr()
        try:
            returned = execute([str(word) for word in words])
        except SystemExit as leaving:
            returned = leaving.code
        done = Done(returned, *self._capsys.readouterr())
        assert code is None or done.code == code, done.err
        return done

    def run(self, *words, code=0):
        return self("run", "tracking.enabled=false", *words, code=code)

    def start(self, *words):
        command = [sys.executable, "-m", "receipts_exp", *map(str, words)]
        self.started.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        return self.started[-1]

    def report(self, run="eval"):
        return self("report", run, "--format", "json").json

    def groups(self, run="eval"):
        return {group["label"]: group for group in self.report(run)["groups"]}

    def group(self, run="eval"):
        (only,) = self.report(run)["groups"]
        return only


def finish(process):
    out, err = process.communicate(timeout=180)
    return Done(process.returncode, out, err)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def write_chat(path, rows):
    """A JSON Lines chat from (date, sender, text)."""
    lines = (json.dumps({"date": str(date), "sender": sender, "text": text}) for date, sender, text in rows)
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def printed_command(text, start="receipts "):
    """The words of the last such command in the text, without the program's name."""
    line = text[text.rindex(start) :].splitlines()[0].partition("`")[0]
    return shlex.split(line, comments=True)[1:]
