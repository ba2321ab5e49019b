"""Seeded mixes of faults, outages, suspensions, caps and concurrency, against the endpoint's own bill."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from receipts_exp.config.composer import Composer
from receipts_exp.config.overrides import for_hydra
from receipts_exp.errors import CapReached, EndpointError
from receipts_exp.experiment.settings import check
from receipts_exp.runner.activity import Activity
from receipts_exp.runner.health import MOST_TRIALS
from receipts_exp.runner.ledger import History
from receipts_exp.runner.scheduler import run_jobs
from receipts_exp.store.folder import RunFolder
from tests.support import seeds as support
from tests.support.endpoint import Exchange, delta, event

WORST = 0.075  # of a call on the sample's last tenth
PROMPT_SLACK = 0.003  # by which that can pass the bill of a call that fills its budget


def error_after_text(exchange):
    exchange.bill(exchange.budget)
    exchange.write(delta(content="{"), event({"error": {"code": 502}}))


def gateway_page(exchange):
    exchange.bill(exchange.budget)
    exchange.refuse(504, b"<html>late</html>")


FAULTS = [
    Exchange.truncate,
    Exchange.drop,
    error_after_text,
    gateway_page,
    lambda exchange: exchange.truncate(usage=False),
    lambda exchange: exchange.answer(completion=exchange.budget, usage=False),
    lambda exchange: exchange.answer("no JSON", completion=exchange.budget // 2),
    lambda exchange: exchange.answer(exchange.good_poem(12)),
    lambda exchange: exchange.refuse(503),
    lambda exchange: exchange.refuse(429, Retry_After=0),
]


class SuspendableLoop(asyncio.SelectorEventLoop):
    """Its clock can jump, as it does for a process that wakes after Ctrl-Z."""

    slept = 0

    def time(self):
        return super().time() + self.slept

    def suspend(self):
        self.call_soon_threadsafe(lambda: setattr(self, "slept", self.slept + 3600))


class Mix:
    """One seed's endpoint. From its `down_from`th request on, it answers 502 and bills nothing."""

    def __init__(self, seed, endpoint):
        chance = random.Random(seed)
        self.seed, self.endpoint = seed, endpoint
        self.faultiness, self.sleepiness = chance.random(), chance.choice([0, 0.3])
        self.cap, self.concurrency = chance.uniform(0, 1), chance.choice([1, 2, 3, 8])
        self.down_from = chance.choice([None, chance.randrange(6)])
        self.limited, self.in_outage, self.suspensions = set(), set(), 0
        per_token = chance.choice([1, 2, 4])
        endpoint.requests.clear()
        endpoint.script, endpoint.tokenize = self.serve, lambda text: len(text.encode()) // per_token

    def serve(self, exchange):
        own = random.Random(f"{self.seed} {exchange.key} {exchange.key in self.limited}")
        time.sleep(own.random() / 200)
        if self.down_from is not None and exchange in self.endpoint.requests[self.down_from :]:
            self.in_outage.add(exchange.key)
            return exchange.refuse(502)
        if exchange.is_check:
            return exchange.answer()
        fault = own.choice(FAULTS[:-1] if exchange.key in self.limited else FAULTS)
        if own.random() > self.faultiness:
            if own.random() < self.sleepiness:
                self.suspensions += 1
                self.loop.suspend()
            return exchange.answer(completion=own.randint(1, exchange.budget))
        if fault is FAULTS[-1]:
            self.limited.add(exchange.key)
        return fault(exchange)

    def run(self, job, folder, cap):
        """The kind of error that stopped it, if any."""
        policy = job.policy.model_copy(update={"cap": cap, "concurrency": self.concurrency})
        with asyncio.Runner(loop_factory=SuspendableLoop) as runner:
            self.loop = runner.get_loop()
            try:
                runner.run(run_jobs([replace(job, policy=policy)], folder, Activity(lambda warning: None)))
            except (CapReached, EndpointError) as error:
                return type(error)
        return None


@pytest.mark.parametrize("seeds", [range(25 * n, 25 * n + 25) for n in support.seeds(2)], ids=str)
def test_no_mix_overspends_wastes_the_cap_or_pays_twice(paid, endpoint, seeds):
    words = for_hydra([*paid, "condition=last10", "poems=6"], multirun=False)
    job = check(Composer().compose(words)).job({})
    stops, suspensions = set(), 0
    for seed in seeds:
        mix, folder = Mix(seed, endpoint), RunFolder.create(Path(str(seed)), "mix")
        stop = mix.run(job, folder, mix.cap)
        history = History(folder)
        spent, calls = history.committed_usd, history.journal.calls.values()
        assert endpoint.billed <= spent + 1e-12, seed
        assert spent <= mix.cap, seed
        assert stop is not CapReached or spent > mix.cap - WORST, f"seed {seed} left the cap unused"

        # Wasted is what counts against the cap but was not billed.
        probes = MOST_TRIALS + (mix.concurrency if mix.down_from else 0)
        held = probes * WORST if mix.in_outage else 1e-12
        assert spent - endpoint.billed <= held + PROMPT_SLACK * sum(c.is_estimate for c in calls), seed
        if stop is EndpointError:
            in_outage = [c for c in calls if c.reserve.key in mix.in_outage]
            assert not any(call.settle.uses_attempt for call in in_outage), seed

        mix.down_from = None
        while (again := mix.run(job, folder, 10)) is EndpointError:  # random faults can look like an outage
            assert len(endpoint.requests) < 60, seed
        assert again is None, seed
        assert all(n == 1 + (key in mix.limited) for key, n in Counter(endpoint.keys).items()), seed
        assert {row.result.status for row in folder.results.read()} <= {"completed", "failed"}, seed
        assert b"timed out" not in folder.journal().path.read_bytes(), f"seed {seed} lost a reply asleep"
        stops.add(stop)
        suspensions += mix.suspensions
    assert stops == {None, CapReached, EndpointError}
    assert suspensions
