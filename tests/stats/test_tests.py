"""The tests and intervals, against exact references and seeded simulations."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from receipts_exp.analysis import significance as released
from receipts_exp.stats.anytime import anytime_test
from receipts_exp.stats.contrasts import contrast, holm
from receipts_exp.stats.fixed import fixed_test
from receipts_exp.stats.intervals import estimate, estimate_mean
from receipts_exp.stats.power import Design, samples_to_settle
from receipts_exp.stats.scores import Scores
from tests.analysis import simulation, studies


def shares(values, **more):
    return Scores.of(values, (0, 1), **more)


def hits(count, among):
    return shares([1] * count + [0] * (among - count))


def test_intervals_hold_the_truth_on_poem_like_data():
    least = simulation.coverage(simulation.FAILURE_RATES[:5], rounds=300)
    assert min(least[name] for name in least if simulation.KINDS[name].kind != "count") >= 0.95
    assert min(least.values()) >= 0.9


@pytest.mark.parametrize("count", [0, 1, 17, 20])
def test_a_rate_has_the_exact_interval(count):
    exact = stats.binomtest(count, 20).proportion_ci()
    assert estimate(hits(count, 20).values, "rate").interval == pytest.approx([exact.low, exact.high])


@pytest.mark.parametrize(
    ("a", "b"), [((9, 20), (3, 20)), ((18, 20), (1, 20)), ((3, 3), (0, 3)), ((5, 5), (9, 40))]
)
def test_two_rates_get_fisher_s_test(a, b):
    exact = stats.fisher_exact([[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]], alternative="greater").pvalue
    assert contrast(hits(*a), hits(*b)).p == pytest.approx(2 * exact, rel=0.02)


def test_paired_rates_get_mcnemar_s_test():
    a, b = [1] * 9 + [0] * 1 + [1] * 50, [0] * 9 + [1] * 1 + [1] * 50
    assert contrast(shares(a), shares(b), paired=True).p == pytest.approx(stats.binomtest(9, 10).pvalue)


@pytest.mark.parametrize("values", [[0.5] * 18 + [1, 0.7], [0.1] * 20, np.linspace(0.3, 0.9, 10)])
def test_the_fixed_test_agrees_with_real_dirichlet_draws(values):
    means = np.random.default_rng(0).dirichlet(np.ones(len(values) + 1), 100_000) @ [*values, 0]
    assert fixed_test([shares(values)])(np.quantile(means, 0.025)) == pytest.approx(0.025, rel=0.15)


@pytest.mark.parametrize("kind", ["share", "count", "signed"])
@pytest.mark.parametrize("value", [0, 0.1, 1])
def test_samples_that_all_agree_still_leave_doubt(kind, value):
    found = estimate([value] * 20, kind)
    assert found.low <= found.mean <= found.high
    assert found.low < found.high


def test_too_few_samples_give_nothing():
    assert (estimate([], "share").mean, estimate([0.5], "share").interval) == (None, None)
    assert estimate([0, 1, 1], "share", "aaa").interval is None
    assert released.independent([1], [0, 1], "share").p is released.paired([1, 0], [0, 0], "aa").p is None


def test_a_small_steady_lead_is_no_proof_that_nothing_rare_undoes_it():
    assert contrast(shares([0.2] * 20), shares([0.1] * 20)).p > 0.05
    assert contrast(shares([0.2] * 200), shares([0.1] * 200)).p < 0.001


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize("paired", [False, True])
def test_an_interval_a_verdict_and_a_tie_agree(sequential, paired):
    chance, seen = np.random.default_rng(0), set()
    for gap in np.linspace(0, 0.3, 30):
        a, b = (shares(studies.scores(chance, mean, 0.15, 40)) for mean in (0.4 + gap, 0.4))
        found = contrast(a, b, paired=paired, sequential=sequential, margin=0.2)
        assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
        assert (found.p_within < 0.05) == (-0.2 < found.low < found.high < 0.2)
        assert contrast(b, a, paired=paired, sequential=sequential).low == pytest.approx(
            -found.high, abs=1e-4
        )
        seen |= {("real", found.p < 0.05), ("tie", found.p_within < 0.05)}
    assert len(seen) == 4


@pytest.mark.parametrize("rate", [0.2, 0.5])
@pytest.mark.parametrize("form", ["groups", "gaps", "ratios"])
def test_a_bet_keeps_its_promise_at_every_look(form, rate):
    """Every way in which two like coins can fall four times."""
    chances = {fall: rate ** sum(fall) * (1 - rate) ** (4 - sum(fall)) for fall in product((0, 1), repeat=4)}
    weights = [1, 0.9, 1, 0.9] if form == "ratios" else None
    alarms = 0
    for a, b in product(chances, chances):
        x, y = shares(a, weights=weights), shares(b)
        alarms += chances[a] * chances[b] * (anytime_test([x - y] if form == "gaps" else [x, -y])(0) <= 0.4)
    assert 0 < alarms <= 0.4


@pytest.mark.parametrize("sequential", [False, True])
def test_calls_of_one_sample_are_not_taken_as_independent(sequential):
    """Two samples of nine truncated calls each are two pieces of evidence, not eighteen."""
    a, b = shares([1, 1] + [0] * 8, weights=[1, 1] + [1 / 9] * 8), shares([0] * 10, weights=[1 / 9] * 10)
    found = contrast(a, b, sequential=sequential)
    assert (found.difference, found.p > 0.05) == (pytest.approx(18 / 26), True)
    assert contrast(shares([1] * 20), shares([0] * 20, weights=[1 / 3] * 20), sequential=sequential).p < 0.05


def test_an_interval_after_a_stop_is_wider_than_a_fixed_one():
    fixed, early = (estimate_mean(shares([1, 0] * 10), "rate", sequential=kind) for kind in (False, True))
    assert early.low < fixed.low < fixed.high < early.high


def test_scores_with_no_bound_are_only_called_usually_lower():
    found = contrast(Scores.of([1] * 18 + [500] * 2), Scores.of([2] * 20))
    assert (found.difference > 0, found.usually, found.low, found.side) == (True, -0.9, None, -1)
    assert found.p == pytest.approx(stats.binomtest(18, 20).pvalue)
    assert contrast(Scores.of([0] * 10 + [1] * 30), Scores.of([1] * 40)).p == 1  # mostly they are equal


def test_holm():
    assert holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


@pytest.mark.parametrize(("sequential", "paired"), list(product([False, True], repeat=2)))
@pytest.mark.parametrize(("count", "spread"), [(14, 0.5), (20, 0.5), (40, 0.5), (30, 0.2)])
def test_the_smallest_difference_has_about_the_stated_power(count, spread, sequential, paired):
    chance = np.random.default_rng(1)
    gap = Design(count, 3, spread, sequential, paired).smallest_difference()

    def draw(mean):
        return shares(
            1.0 * (chance.random(count) < mean)
            if spread == 0.5
            else studies.scores(chance, mean, spread, count)
        )

    options = {"sequential": sequential, "paired": paired, "with_interval": False}
    p = [contrast(draw(0.5 + gap / 2), draw(0.5 - gap / 2), **options).p for _ in range(400)]
    assert 0.7 <= np.mean(np.array(p) < 0.05 / 3) <= 0.9


def test_the_share_of_pairs_to_win_has_about_the_stated_power():
    share = 0.5 + Design(30, 1, 0.5, by_signs=True).smallest_difference() / 2
    assert stats.binom.sf(20, 30, share) == pytest.approx(0.8, abs=0.07)  # 21 of 30 is the least that settles


def test_the_samples_said_to_be_needed_give_the_stated_power():
    chance = np.random.default_rng(0)
    a, b = (np.linspace(0.2, 0.8, 10) + shift for shift in (0.12, 0))
    needed = samples_to_settle(contrast(shares(a), shares(b)), 10, 500)
    draws = ([shares(chance.choice(each, needed)) for each in (a, b)] for _ in range(400))
    assert np.mean([contrast(*pair, with_interval=False).p < 0.005 for pair in draws]) == pytest.approx(
        0.8, abs=0.07
    )
    by_hand = released.samples_needed(released.Contrast(0.5, unit_variance=2), 10)
    assert by_hand == pytest.approx(110, abs=5)


def test_probes_that_share_a_conversation_are_not_taken_as_independent():
    chance, clusters = np.random.default_rng(0), np.repeat(range(5), 20).tolist()
    held = alarms = 0
    for _ in range(1000):
        a, b = (chance.binomial(2, np.repeat(chance.beta(2, 2, 5), 20)) / 2 for _ in range(2))
        low, high = estimate(a.tolist(), "share", clusters).interval
        held += low <= 0.5 <= high
        alarms += released.paired(a.tolist(), b.tolist(), clusters).p < 0.05
    assert held >= 930
    assert alarms <= 60
