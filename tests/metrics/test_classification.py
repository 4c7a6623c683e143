import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn import metrics

import gda
from gda.core.decision import Rule
from gda.metrics.classification import (
    compute_classification_metrics,
    compute_row_posteriors,
    find_misclassified_rows,
)
from tests.support.datasets import load_reference_dataset, make_blobs
from tests.support.out_of_fold import score_as_test_set

X, y = make_blobs((300, 200, 250))
MODEL = gda.fit(X, y, "qda")
PREDICTIONS, POSTERIOR, PREDICTED = score_as_test_set(MODEL, X, y), MODEL.posterior(X), MODEL.predict(X)
PIMA, (PIMA_X, PIMA_Y) = gda.fit(*load_reference_dataset("pima"), unbiased=True), load_reference_dataset("pima_test")


def test_metrics_match_scikit_learn():
    result = compute_classification_metrics(PREDICTIONS)
    assert result.confusion_matrix.tolist() == metrics.confusion_matrix(y, PREDICTED).tolist()
    assert result.error.value == pytest.approx(metrics.zero_one_loss(y, PREDICTED))
    assert_allclose(result.sensitivity.value, metrics.recall_score(y, PREDICTED, average=None))
    assert_allclose(result.precision.value, metrics.precision_score(y, PREDICTED, average=None))
    assert result.majority_baseline == (0, pytest.approx(0.6))
    is_predicted = PREDICTED == 1
    interval = binomtest((y[is_predicted] == 1).sum(), is_predicted.sum()).proportion_ci(method="wilson")
    assert_allclose(result.precision.get_element(1)[1:], interval)


def test_confusion_matrix_follows_costs():
    costs = np.array([[0, 1, 1], [4, 0, 4], [1, 1, 0]])
    result = compute_classification_metrics(score_as_test_set(MODEL.with_rule(Rule(costs)), X, y))
    assert result.confusion_matrix.tolist() == metrics.confusion_matrix(y, (POSTERIOR @ costs).argmin(axis=1)).tolist()


def test_metrics_exclude_unsure_rows():
    is_decided = POSTERIOR.max(axis=1) >= 0.8
    result = compute_classification_metrics(score_as_test_set(MODEL.with_rule(Rule(certainty=0.8)), X, y))
    assert result.unsure_counts.tolist() == np.bincount(y[~is_decided]).tolist()
    assert result.error.value == pytest.approx(np.mean(PREDICTED[is_decided] != y[is_decided]))
    priors = np.array([0.1, 0.2, 0.7])
    weights = (priors / np.bincount(y))[y]
    assert result.compute_weighted_error(priors).value == pytest.approx(
        np.average((y != PREDICTED)[is_decided], weights=weights[is_decided])
    )


def test_weighted_error_on_pima_at_ten_percent_prevalence():
    priors = np.array([0.9, 0.1])
    before, after = (
        compute_classification_metrics(score_as_test_set(model, PIMA_X, PIMA_Y))
        for model in (PIMA, PIMA.with_priors(priors))
    )
    assert_allclose([before.error.value, after.error.value], [0.202, 0.256], atol=5e-4)
    assert_allclose(
        [result.compute_weighted_error(priors).value for result in (before, after)], [0.139, 0.097], atol=5e-4
    )


def test_mean_costs_in_a_population():
    costs, model = np.array([[0, 1], [10, 0]]), PIMA.with_priors([0.9, 0.1])
    is_flagged = model.posterior(PIMA_X)[:, 1] > 1 / 11
    expected = 0.9 * is_flagged[PIMA_Y == "No"].mean() + 0.1 * 10 * (~is_flagged)[PIMA_Y == "Yes"].mean()
    result = compute_classification_metrics(score_as_test_set(model.with_rule(Rule(costs)), PIMA_X, PIMA_Y))
    assert_allclose(result.compute_mean_costs(costs, result.compute_decided_proportions(model.priors)), [expected, 0.9])


def test_weighted_error_is_nan_only_if_an_absent_class_has_weight():
    result = compute_classification_metrics(score_as_test_set(MODEL, X[y < 2], y[y < 2]))
    assert np.isnan(result.compute_weighted_error(np.full(3, 1 / 3)).value)
    assert result.compute_weighted_error(np.array([1.0, 0, 0])).value == pytest.approx(np.mean(PREDICTED[y == 0] != 0))


def test_confused_pairs_are_sorted_by_error_count():
    result = compute_classification_metrics(PREDICTIONS)
    error_counts = [
        sum({a, b} == set(pair) for a, b in zip(y, PREDICTED, strict=True)) for pair in result.find_confused_pairs()
    ]
    assert error_counts == sorted(error_counts, reverse=True)
    assert sum(error_counts) == (y != PREDICTED).sum()


def test_misclassified_rows_are_sorted_by_true_class_posterior():
    rows = find_misclassified_rows(PREDICTIONS, compute_row_posteriors(PREDICTIONS))
    assert sorted(rows) == np.flatnonzero(y != PREDICTED).tolist()
    assert (np.diff(POSTERIOR[rows, y[rows]]) > -1e-12).all()
