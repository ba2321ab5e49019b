"""An outage in a sweep, a study, a judge or priming changes no result, once the command is run again."""

import random
import shutil
import threading
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from receipts_exp.analysis.samples import sample_records
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.run import read_run
from tests.review.scripts import grade, picker
from tests.support.commands import TOKEN, wait_until
from tests.support.endpoint import Exchange
from tests.support.judge import agent_and_judge, is_judged
from tests.support.seeds import seeds
from tests.tasks.beam.builders import is_priming, note_taker, write_chats

FACTS = "memory=facts", "memory.batch_tokens=200"
SEEDS = seeds(2)


def down(exchange):
    exchange.refuse(502, b"<html>Bad gateway</html>")


def hang_up(exchange):
    pass


def down_from(request, endpoint, served, fault=down):
    """From now on, so many requests are served, and no more."""
    endpoint.requests.clear()

    def script(exchange):
        (served if any(exchange is each for each in endpoint.requests[:request]) else fault)(exchange)

    endpoint.script = script


def stored(name):
    return read_run(RunFolder(Path("runs", name)))


def samples(name):
    """By group and sample, all that is known of each, but for the cost, time and number of its calls."""

    def timeless(fields):
        return {
            key: timeless(value) if key == "detail" else value
            for key, value in fields.items()
            if key not in ("cost_usd", "calls") and not key.endswith("seconds")
        }

    records = (record for data in stored(name).groups for record in sample_records(data))
    return {(record["label"], record["sample"]): timeless(record) for record in records}


def statuses(name):
    return Counter(record["status"] for record in samples(name).values())


def test_twelve_groups_share_what_is_known_of_their_endpoint(receipts, paid, endpoint):
    words = *paid, "-m", "model.effort=low,medium,high", "model.budget=1000,2000,3000,4000", "poems=1"
    endpoint.script = down
    receipts.run(*words, code=4)
    assert statuses("eval") == {"pending": 12}
    assert len(endpoint.requests) <= 13

    endpoint.script = Exchange.answer
    receipts.run(*words)
    assert statuses("eval") == {"completed": 12}


def test_an_outage_in_priming_gives_up_no_batch(receipts, judged, endpoint):
    words = *judged, *write_chats(pairs=30), *FACTS
    down_from(2, endpoint, note_taker)
    receipts.run(*words, code=4)
    assert len(endpoint.requests) <= 15
    assert all(map(is_priming, endpoint.for_samples))
    assert statuses("beam") == {"pending": 4}

    primed, endpoint.script = endpoint.requests[:2], note_taker
    endpoint.requests.clear()
    receipts.run(*words)
    primed += filter(is_priming, endpoint.for_samples)
    assert len({each.prompt for each in primed}) == len(primed) == 30
    assert statuses("beam") == {"completed": 4}


def test_an_outage_near_its_cap_does_not_end_a_study(receipts, paid, endpoint):
    def dear(exchange):
        exchange.answer(completion=exchange.budget // 2)

    words, endpoint.script = (*paid, "experiment=effort_sweep", "cap=0.5"), dear
    assert "reached its cap" in receipts.run(*words).err
    paid_for = len(endpoint.requests)
    for left in (1, 4):
        shutil.rmtree("runs")
        down_from(paid_for - left, endpoint, dear)
        assert "seems to be down" in receipts.run(*words, code=4).err
        found = statuses("effort_sweep")
        assert (found["completed"], found["failed"]) == (paid_for - left, 0)


def test_a_resume_gives_back_the_attempt_that_a_kill_left_unproved(receipts, paid, endpoint):
    words, release = (*paid, "poems=3", "concurrency=1", "retry.times=0"), threading.Event()
    replies = iter([Exchange.answer, down, lambda exchange: release.wait(60)])
    endpoint.script = lambda exchange: next(replies)(exchange)
    process = receipts.start("run", *words)
    wait_until(lambda: len(endpoint.requests) == 3)  # the trial, which is sent once the failure is written
    process.kill()
    process.wait()
    release.set()

    def failure():
        (only,) = (call for call in stored("eval").journal.calls.values() if call.outcome == "http")
        return only

    assert failure().attempt
    endpoint.script = Exchange.answer
    receipts.run(*words)
    assert not failure().attempt
    assert (statuses("eval"), len(endpoint.requests)) == ({"completed": 3}, 5)
    assert [record["first_attempt_success"] for record in samples("eval").values()] == [1, 1, 1]


def test_a_group_s_first_attempt_success_counts_the_samples_that_met_an_outage(receipts, paid, endpoint):
    words = *paid, "poems=4", "concurrency=1", "retry.times=0"
    down_from(2, endpoint, Exchange.answer)
    receipts.run(*words, code=4)
    endpoint.script = Exchange.truncate
    receipts.run(*words)
    assert statuses("eval") == {"completed": 2, "failed": 2}
    assert receipts.group()["first_attempt_success_rate"] == 0.5


class Mix:
    """One seed's settings, replies and outage.

    A reply depends on its request and on how often that was served, as an outage advances attempts' numbers.
    """

    def __init__(self, seed, endpoint, reply, spoiled=lambda exchange: 0.3):
        self.seed, self.endpoint, self.reply, self.spoiled = seed, endpoint, reply, spoiled
        self.chance, self.served = random.Random(f"{reply.__name__} {seed}"), Counter()
        self.words = f"concurrency={[8, 1, 3][seed % 3]}", f"retry.times={[2, 1, 0][seed % 3]}"

    def serve(self, exchange):
        if exchange.is_check:
            return exchange.answer()
        step = exchange.key.rpartition("/")[0]
        self.served[step] += 1
        request = exchange.sample, exchange.body.get("reasoning_effort"), exchange.prompt
        own = random.Random(f"{self.seed} {request} {self.served[step]}")
        if own.random() < self.spoiled(exchange):
            return exchange.truncate() if own.random() < 0.5 else exchange.answer("")
        return self.reply(exchange, own)

    def run_both(self, command, starts=lambda requests: range(len(requests))):
        """Leave the runs `well`, with no outage, and `resumed`, with one that began at one of `starts`."""
        self.endpoint.requests.clear()
        self.endpoint.script = self.serve
        command(*self.words, code=0)
        Path("runs/mix").rename("runs/well")  # under one name, the settings are composed only once
        self.served_when_well, self.served = self.served, Counter()
        choices = starts(self.endpoint.requests)
        start = choices[-1] if self.seed == SEEDS[-1] else self.chance.choice(choices)
        down_from(start, self.endpoint, self.serve, self.chance.choice([down, hang_up]))
        command(*self.words, code=4)
        self.endpoint.script = self.serve
        command(*self.words, code=0)
        Path("runs/mix").rename("runs/resumed")

    def check_all_is_equal(self):
        assert samples("resumed") == samples("well")
        assert self.served == self.served_when_well


def running(receipts, *words):
    return partial(receipts.run, *words, "name=mix")


def poet(exchange, chance):
    exchange.answer(exchange.good_poem(chance.choice([8, 8, 8, 12])))


def reviewer(exchange, chance):
    grade(exchange, chance.choice(["supported", "not_supported"]))


def examiner(exchange, chance):
    if is_priming(exchange):
        return note_taker(exchange)
    return agent_and_judge(exchange, chance.choice([0, 0.5, 1]))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_outage_changes_no_result_of_a_sweep(receipts, paid, endpoint, seed):
    mix = Mix(seed, endpoint, poet)
    mix.run_both(running(receipts, *paid, "-m", "model.effort=low,high", "poems=5"))
    mix.check_all_is_equal()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_outage_changes_no_choice_of_a_study(receipts, paid, endpoint, seed):
    mix = Mix(seed, endpoint, poet, lambda e: 0 if e.body["reasoning_effort"] == "medium" else 0.95)
    mix.words = mix.words[:1]  # the study has its own `retry.times`
    # So few calls settle nothing, whatever their order.
    mix.run_both(running(receipts, *paid, "experiment=effort_sweep", "cap=50"), lambda requests: range(14))
    well, resumed = samples("well"), samples("resumed")
    both = well.keys() & resumed.keys()
    assert len(both) > 14
    assert {key: resumed[key] for key in both} == {key: well[key] for key in both}
    for name in ("well", "resumed"):
        (choice,) = receipts.report(name)["choices"]
        assert choice["use"].endswith("effort=medium")
        assert (len(choice["ruled_out"]), choice["settled"]) == (2, True)
        assert statuses(name).total() < 300
        assert "pending" not in statuses(name)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_outage_changes_no_grade_of_a_review(receipts, paid, endpoint, monkeypatch, seed):
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    endpoint.script = picker
    receipts.run(*paid, "poems=1", "name=mix")
    shutil.copytree("runs/mix", "unjudged")
    words = f"judge.base_url={endpoint.url}", "rubric.controls_each=2", *paid[2:]

    def judge(*more, code):
        if not Path("runs/mix").exists():
            shutil.copytree("unjudged", "runs/mix")
        receipts("judge", "mix", *words, *more, code=code)

    mix = Mix(seed, endpoint, reviewer)
    mix.run_both(judge)
    mix.check_all_is_equal()
    (well,), (resumed,) = stored("well").reviews, stored("resumed").reviews
    assert (resumed.results, resumed.pending) == (well.results, 0)
    assert any(map(well.grade, well.review.items))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_outage_changes_no_score_of_beam_s_judge(receipts, judged, endpoint, seed):
    mix = Mix(seed, endpoint, examiner)
    mix.run_both(
        running(receipts, *judged, *write_chats(count=4)),
        lambda requests: range(len(requests) - sum(map(is_judged, requests)), len(requests)),
    )
    mix.check_all_is_equal()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_outage_changes_nothing_that_priming_remembers(receipts, judged, endpoint, seed):
    mix = Mix(seed, endpoint, examiner)
    mix.run_both(
        running(receipts, *judged, *write_chats(pairs=10), *FACTS),
        lambda requests: range(sum(map(is_priming, requests))),
    )
    mix.check_all_is_equal()
