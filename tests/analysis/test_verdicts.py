"""The verdicts of reports. `make bench ARGS=verdicts` runs the same simulations at length."""

import numpy as np
import pytest

from receipts_exp.analysis.differences import differences
from tests.analysis import studies


def test_the_two_families_are_corrected_apart():
    chance = np.random.default_rng(0)
    found = differences([(studies.poem_group(chance, 20, 0), studies.poem_group(chance, 20, 0))])
    primary = [each for each in found if each.primary]
    assert {each.metric.name for each in primary} == {"timeline_coverage"}
    assert all(each.adjusted_p == each.contrast.p for each in primary)  # its two tests are one
    assert any(each.adjusted_p > each.contrast.p for each in found)


@pytest.mark.parametrize("sizes", [(3, 20), (4, 4, 12), (20, 20)])
def test_small_identical_groups_are_seldom_called_different(sizes):
    assert max(studies.false_alarms(sizes, 0.3, 60)) <= 0.07


@pytest.mark.parametrize("trap", studies.TRAPS)
@pytest.mark.parametrize("size", [None, 10])
def test_a_rare_bad_case_that_has_not_shown_yet_wins_nothing(trap, size):
    assert studies.wrongly_better(trap, size, 40) <= 0.05


def test_stopping_early_is_quick_and_its_interval_holds():
    for (right, pairs, held), most in (
        (studies.rates_apart(0.7, 0.1, 30), 16),
        (studies.means_apart(0.7, 0.4, 30), 26),
    ):
        assert (right, pairs.mean() <= most, held >= 0.9) == (1, True, True)


def test_equal_groups_end_in_a_tie():
    right, pairs, _ = studies.means_apart(0.6, 0.6, 20, margin=0.1)
    assert (right >= 0.9, np.median(pairs) <= 80) == (True, True)


def test_a_real_difference_within_the_margin_does_not_matter():
    a, b = np.full(400, 0.55), np.full(400, 0.5)
    assert studies.compared(studies.SCORE, a, b).verdict == "real"
    found = studies.compared(studies.SCORE, a, b, margin=0.1)
    assert (found.verdict, found.worse) == ("about the same", None)


def test_cost_is_tested_within_its_worst_case():
    cheap, dear = np.full(20, 0.02), np.full(20, 0.2)
    assert studies.compared(studies.COST, cheap, dear).verdict == "real"
    assert studies.compared(studies.COST, cheap, 1.5 * cheap).verdict == "could be noise"


def test_clusters_have_power_only_at_a_fixed_size():
    fixed, early = studies.clustered_power(10)
    assert (fixed >= 0.9, early <= 0.3) == (True, True)
