"""How often verdicts are wrong, how soon a study that stops early is settled, and how long it takes.

The data is simulated and seeded, and the tests are the product's own. The last table runs the real command
against a scripted endpoint, which is no model.
"""

import math
import os
import random
import tempfile
import time

import numpy as np

import receipts_exp
from benchmarks.tables import Findings, Table, Target
from tests.analysis import studies
from tests.support.endpoint import Endpoint, delta

ROUNDS = 1000
SIZES = ((3, 20), (10, 10), (20, 20, 20), (40, 40), (4, 12, 40))
CALL_SECONDS = 0.4
SUCCESS = {
    "never settled": (0.6, 0.6, 0.6),
    "70% against 35%": (0.7, 0.35, 0.35),
    "75% against 10%": (0.75, 0.1, 0.1),
}


def run(rounds: int) -> Findings:
    yield from wrong_verdicts(rounds)
    yield from settling(rounds)
    yield from wall_time(max(rounds // 300, 1))


def at_most(share: float, rounds: int) -> float:
    """With two standard errors of simulation."""
    return share + 2 * math.sqrt(share * (1 - share) / rounds)


def wrong_verdicts(rounds: int) -> Findings:
    wrong = {t: [studies.wrongly_better(t, n, rounds) for n in (None, 10, 20, 40)] for t in studies.TRAPS}
    yield Table(
        "How often A is called the better",
        ["case", "stopping early", "10 a group", "20", "40"],
        [[trap, *(f"{x:.1%}" for x in found)] for trap, found in wrong.items()],
    )
    yield Target("most wrong verdicts", max(map(max, wrong.values())), "at most", at_most(0.025, rounds))
    few = max(rounds // 4, 1)
    alarms = {(sizes, rate): studies.false_alarms(sizes, rate, few) for sizes in SIZES for rate in (0, 0.3)}
    yield Table(
        "False alarms among identical groups of Poems",
        ["group sizes", "failures", "the question", "the other metrics"],
        [
            [str(sizes), f"{rate:.0%}", *(f"{x:.1%}" for x in found)]
            for (sizes, rate), found in alarms.items()
        ],
    )
    yield Target(
        "most false alarms in a family", max(map(max, alarms.values())), "at most", at_most(0.05, few)
    )


def settling(rounds: int) -> Findings:
    cases = {
        "means 0.7 and 0.4, deviation 0.15": studies.means_apart(0.7, 0.4, rounds),
        "success 70% against 10%": studies.rates_apart(0.7, 0.1, rounds),
        "equal means, deviation 0.15, margin 0.1": studies.means_apart(0.6, 0.6, rounds, margin=0.1),
        "means 0.6 and 0.45, deviation 0.15": studies.means_apart(0.6, 0.45, rounds),
        "success 70% against 40%": studies.rates_apart(0.7, 0.4, rounds),
        "success 60% against 45%": studies.rates_apart(0.6, 0.45, rounds),
    }
    yield Table(
        "Stopping early, with up to 100 pairs (200 for a tie)",
        ["case", "settled rightly", "mean pairs", "median", "the interval holds"],
        [
            [case, f"{right:.1%}", f"{pairs.mean():.1f}", f"{np.median(pairs):.0f}", f"{held:.1%}"]
            for case, (right, pairs, held) in cases.items()
        ],
    )
    fixed, early = studies.clustered_power(max(rounds // 10, 1))
    yield Table(
        "Power on 20 conversations, with a gap of 0.05 and a deviation of 0.05",
        ["at a fixed size", "stopping early"],
        [[f"{fixed:.0%}", f"{early:.0%}"]],
    )
    means, success, tie, *_ = cases.values()
    yield Target("0.7 against 0.4: share not settled", 1 - means[0], "at most", 0)
    yield Target("0.7 against 0.4: mean pairs", float(means[1].mean()), "at most", 26)
    yield Target("most intervals that miss", 1 - min(each[2] for each in cases.values()), "at most", 0.05)
    yield Target("70% against 10%: mean pairs", float(success[1].mean()), "at most", 16)
    yield Target("a tie: median pairs", float(np.median(tie[1])), "at most", 80)


def wall_time(rounds: int) -> Findings:
    rows, ratios = [], []
    for case, rates in SUCCESS.items():
        early, plain, calls = np.sum([_timed(rates, seed) for seed in range(rounds)], axis=0)
        ratios.append(early / plain)
        rows.append([case, f"{calls / rounds:.0f}", f"{early / rounds:.1f}", f"{plain / rounds:.1f}"])
    yield Table(
        "Three groups of up to 40, one call in seven six times as slow",
        ["success", "calls", "seconds, stopping early", "the same calls without it"],
        rows,
    )
    yield Target("stopping early over the same calls without it", max(ratios), "at most", 1.4)


def _timed(rates: tuple[float, ...], seed: int) -> tuple[float, float, int]:
    """The second run repeats the first one's calls, and is answered at once for any other."""
    endpoint, made = Endpoint(), None

    def script(exchange) -> None:
        effort = exchange.body["reasoning_effort"]
        chance = random.Random(f"{seed} {effort} {exchange.sample}")
        exchange.write(delta(reasoning="hm"))
        if made is None or exchange.key in made:
            time.sleep(CALL_SECONDS * (6 if chance.random() < 1 / 7 else 1))
        works = chance.random() < rates[("low", "medium", "high").index(effort)]
        exchange.answer(None if works else "no JSON")

    def seconds(*words: str) -> float:
        endpoint.requests.clear()
        with tempfile.TemporaryDirectory() as folder:
            receipts_exp.run(
                *("experiment=effort_sweep", "conversation=sample", "tracking.enabled=false", "cap=100"),
                *(f"model.base_url={endpoint.url}", "model.api_key_env=null", f"runs_dir={folder}", *words),
            )
            return os.path.getmtime(f"{folder}/effort_sweep/calls.jsonl") - began()

    def began() -> float:
        return time.time() - (time.monotonic() - endpoint.requests[0].at)

    endpoint.script = script
    try:
        early = seconds("poems=40")
        made, most = set(endpoint.keys), max(int(each.sample) for each in endpoint.requests) + 1
        return early, seconds(f"poems={most}", "study.stop_early=false"), len(made)
    finally:
        endpoint.close()
