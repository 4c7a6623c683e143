import numpy as np
import pytest
from scipy.stats import norm

import gda
from gda.diagnostics.learning_curves import CLASS_SIZES, TrueErrorEstimator, compute_learning_curves

UNEQUAL = gda.Model.from_parameters([[0, 0], [2, 0]], [np.diag([1, 0.4]), np.diag([1, 3])], [0.6, 0.4])


def test_error_estimator_matches_linear_closed_form():
    population = gda.Model.from_parameters([[0, 0], [2, 0]], [np.eye(2)], [0.7, 0.3])
    bayes_error = 0.7 * norm.sf(1 + np.log(7 / 3) / 2) + 0.3 * norm.cdf(np.log(7 / 3) / 2 - 1)
    assert TrueErrorEstimator.from_population(population, bayes_error).estimate_error(
        population.with_priors("equal")
    ) == pytest.approx(norm.sf(1), abs=0.004)


def test_qda_reaches_bayes_error_and_crossover_grows_with_features():
    few, many = (compute_learning_curves(UNEQUAL, features) for features in (2, 10))
    assert few.bayes_error == many.bayes_error
    assert few.errors["QDA"][-1] == pytest.approx(few.bayes_error, abs=0.002)
    assert 2 * few.crossover < many.crossover
    assert np.isnan(many.errors["QDA"]).tolist() == (CLASS_SIZES <= 10).tolist()


def test_crossover_range_contains_scikit_learn_crossover():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

    rng, labels = np.random.default_rng(1), np.array([0, 1])

    def draw_rows(class_sizes):
        y = labels.repeat(class_sizes)
        return UNEQUAL.means[y] + UNEQUAL.standard_deviations[y] * rng.standard_normal((len(y), 2)), y

    X, y = draw_rows([2400, 1600])

    def compute_error_difference(size):
        estimators = LinearDiscriminantAnalysis(priors=[0.6, 0.4]), QuadraticDiscriminantAnalysis(priors=[0.6, 0.4])
        samples = [draw_rows(size) for _ in range(150)]
        return -np.subtract(
            *np.mean([[estimator.fit(*sample).score(X, y) for estimator in estimators] for sample in samples], axis=0)
        )

    low, high = compute_learning_curves(UNEQUAL, 2).crossover_range
    assert high < 1.7 * low
    assert compute_error_difference(int(low) - 1) < 0 < compute_error_difference(int(high) + 2)


def test_crossover_is_none_for_shared_covariance():
    assert compute_learning_curves(gda.Model.from_parameters([[0, 0], [2, 0]], [np.eye(2)]), 5).crossover is None
