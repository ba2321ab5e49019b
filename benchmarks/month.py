"""A run under `monthly_cap` beside 1,000 other runs, against the same run alone."""

import json
import shutil

from benchmarks.endpoint import serve
from benchmarks.measure import measure, scratch
from benchmarks.product import NO_CAP, RECEIPTS
from benchmarks.script import Reply, Script
from benchmarks.tables import Findings, Table, Target

ROUNDS = 3
RUNS, POEMS = 1000, 200
_SETTINGS = "conversation=sample", "condition=last10", "tracking.enabled=false", NO_CAP, "monthly_cap=1e6"


def run(rounds: int) -> Findings:
    with scratch() as alone, scratch() as crowded, serve(Script(Reply(events=4, words=200))) as endpoint:

        def seconds(folder, name, poems=POEMS) -> float:
            words = "run", *_SETTINGS, f"poems={poems}", f"name={name}", f"model.base_url={endpoint.url}"
            return measure([*RECEIPTS, *words], folder, endpoint.environment(folder))[0].wall

        seconds(crowded, "seed", 20)
        for number in range(RUNS):
            marker = shutil.copytree(crowded / "runs/seed", crowded / f"runs/{number}") / "run.json"
            marker.write_text(json.dumps(json.loads(marker.read_text()) | {"uid": str(number)}))
        first = seconds(crowded, "first")
        few, many = (sum(seconds(x, f"try{n}") for n in range(rounds)) / rounds for x in (alone, crowded))
    yield Table("Seconds", ("alone", "beside 1,000, the first time", "beside 1,000"), [(few, first, many)])
    yield Target("beside 1,000 runs, over alone", many / few, "at most", 1.5)
