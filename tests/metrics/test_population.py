import numpy as np
from numpy.testing import assert_allclose

from gda.metrics.population import compute_population_metrics


def test_population_metrics_match_worked_screening_example():
    """Of 1,000 cases: 80 true positives, 20 false negatives, 90 false positives and 810 true negatives."""
    result = compute_population_metrics([[0.9, 0.1], [0.2, 0.8]], [0.9, 0.1], np.array([[0, 1], [5, 0]]))
    assert_allclose([result.error, result.expected_cost], [0.11, 0.19])
    assert_allclose([result.sensitivity[1], result.specificity[1]], [0.8, 0.9])
    assert_allclose([result.positive_predictive_value[1], result.negative_predictive_value[1]], [80 / 170, 810 / 830])
    assert_allclose([result.false_negatives_per_1000[1], result.false_positives_per_1000[1]], [20, 90])
