import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from gda.metrics.confidence_intervals import estimate_group_proportions, estimate_proportion, estimate_weighted_mean


@pytest.mark.parametrize("successes", [0, 7, 40])
def test_proportion_interval_matches_wilson(successes):
    expected = binomtest(successes, 40).proportion_ci(method="wilson")
    assert_allclose(estimate_proportion(np.arange(40) < successes), [successes / 40, *expected], atol=1e-12)


def test_group_intervals_are_separate_and_nan_for_empty_groups():
    estimate = estimate_group_proportions(np.arange(50) % 5 == 0, np.repeat([0, 2], [20, 30]), 3)
    assert_allclose(estimate.get_element(2), [0.2, *binomtest(6, 30).proportion_ci(method="wilson")])
    assert np.isnan(estimate.get_element(1)).all()


def test_copies_of_a_subject_do_not_narrow_the_interval():
    successes, groups, subjects = np.arange(200) % 10 < 2, np.arange(200) % 2, np.repeat(np.arange(200), 10)
    assert_allclose(
        estimate_group_proportions(successes[subjects], groups[subjects], 2, subjects),
        estimate_group_proportions(successes, groups, 2),
        atol=0.003,
    )


def test_subjects_without_successes_count_once():
    estimate = estimate_proportion(np.zeros(60, dtype=bool), np.arange(60) // 10)
    assert_allclose(estimate, [0, *binomtest(0, 6).proportion_ci(method="wilson")], atol=1e-12)


def test_weighted_interval_has_95_percent_coverage():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], [150, 50])
    rates, weights = np.array([0.1, 0.4]), np.array([0.3, 0.7])
    intervals = [
        estimate_weighted_mean(estimate_group_proportions(rng.random(200) < rates[groups], groups, 2), weights)
        for _ in range(1000)
    ]
    assert 0.93 < np.mean([interval.low < rates @ weights < interval.high for interval in intervals]) < 0.97
