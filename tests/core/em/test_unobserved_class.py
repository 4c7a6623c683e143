"""A class with no value in a column is assumed to be like the other classes there, and a note says so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from tests.support.datasets import compute_class_proportions, compute_reference_posterior

y = np.repeat([0, 1, 2], [60, 90, 50])
X = np.random.default_rng(0).normal(size=(len(y), 2)) @ [[1, 0.5], [0, 1]] + np.array([[0, -3], [1, 3], [2, 0]])[y]
X[y == 2, 1] = np.nan
OBSERVED = y < 2
RESIDUALS = X - np.array([X[y == k].mean(axis=0) for k in range(3)])[y]


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_mean_is_the_pooled_regression_from_the_other_classes(kind):
    slope = np.polyfit(*RESIDUALS[OBSERVED].T, 1)[0]
    expected = X[OBSERVED, 1].mean() + slope * (X[y == 2, 0].mean() - X[OBSERVED, 0].mean())
    assert gda.fit(X, y, kind).means[2, 1] == pytest.approx(expected, abs=1e-4)


def test_naive_bayes_posterior_uses_the_average_mean_and_the_pooled_variance():
    means, variances = (np.array([reduce(X[y == k], axis=0) for k in range(3)]) for reduce in (np.mean, np.var))
    means[2, 1], variances[2, 1] = X[OBSERVED, 1].mean(), RESIDUALS[OBSERVED, 1].var()
    rows = np.array([[1, -3], [1, 0.5], [1, 3]])
    expected = compute_reference_posterior(rows, means, list(map(np.diag, variances)), compute_class_proportions(y))
    assert_allclose(gda.fit(X, y, "naive_bayes").posterior(rows), expected, atol=1e-4)


def test_row_without_the_value_is_scored_without_the_assumption():
    expected = gda.fit(X[:, :1], y).posterior([[1.0]])
    assert_allclose(gda.fit(X, y).posterior([[1.0, np.nan]]), expected, atol=1e-6)


@pytest.mark.parametrize("refine", [True, False])
def test_note_states_the_effect_and_offers_to_leave_the_column_out(refine):
    note = gda.fit(X, y, refine=refine).notes[-1]
    assert "Class “2” has no value in “x2”" in note.text
    assert "can raise its probability" in note.text
    assert note.remedy.change == {"without_features": ["x2"]}
