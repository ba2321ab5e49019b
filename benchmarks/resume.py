"""Resuming 20,000 finished Poems, against release 1.1, which is taken from the repository's history.

Release 1.1 writes the folder. Today's code scores it anew the first time, and keeps its rows from then on.
"""

import shutil
import subprocess

from benchmarks.endpoint import serve
from benchmarks.measure import ROOT, measure, require, scratch
from benchmarks.product import NO_CAP, RECEIPTS, RUN
from benchmarks.script import Reply, Script
from benchmarks.tables import Findings, Table, Target

ROUNDS = 1
POEMS, RELEASE = 20_000, "00f8236"
_SETTINGS = "conversation=sample", "condition=last10", "concurrency=32", "tracking.enabled=false", NO_CAP


def run(rounds: int) -> Findings:
    with scratch() as old, scratch() as new, serve(Script(Reply(events=4, words=200))) as endpoint:
        source = subprocess.run(
            ["git", "archive", RELEASE, "receipts_exp", "conf"], cwd=ROOT, capture_output=True
        )
        require(not source.returncode, f"This clone lacks the commit {RELEASE}.")
        subprocess.run(["tar", "x"], input=source.stdout, cwd=old, check=True)
        words = "run", *_SETTINGS, f"poems={POEMS}", f"name={RUN.name}", f"model.base_url={endpoint.url}"

        def seconds(folder) -> float:
            """Python imports the package from the current folder, if it is there."""
            return measure([*RECEIPTS, *words], folder, endpoint.environment(folder))[0].wall

        seconds(old)
        shutil.copytree(old / RUN, new / RUN)
        first = seconds(new)
        before, now = (sum(seconds(folder) for _ in range(rounds)) / rounds for folder in (old, new))
        endpoint.finish(POEMS)  # so no resume made a call
    yield Table("Seconds", ("release 1.1", "today, the first time", "today"), [(before, first, now)])
    yield Target("resuming, over release 1.1", now / before, "at most", 0.5)
