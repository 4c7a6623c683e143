"""Fitting and scoring rows with missing values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import gda
from gda.core.fitting import compute_log_likelihood
from gda.core.training_set import TrainingSet
from tests.support.datasets import KINDS, compute_marginal_log_densities, make_blobs


def add_missing_values(X, missing_rate=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < missing_rate, np.nan, X)


def run_reference_em(rows):
    """Return one class's mean and covariance by EM, a row at a time."""
    mean, covariance = np.nanmean(rows, axis=0), np.diag(np.nanvar(rows, axis=0))
    for _ in range(80):
        imputed, missing_scatter = rows.copy(), np.zeros_like(covariance)
        for row in imputed:
            is_missing, is_observed = np.isnan(row), ~np.isnan(row)
            slopes = covariance[np.ix_(is_missing, is_observed)] @ np.linalg.inv(
                covariance[np.ix_(is_observed, is_observed)]
            )
            row[is_missing] = mean[is_missing] + slopes @ (row[is_observed] - mean[is_observed])
            missing_scatter[np.ix_(is_missing, is_missing)] += (
                covariance[np.ix_(is_missing, is_missing)] - slopes @ covariance[np.ix_(is_observed, is_missing)]
            )
        mean, covariance = imputed.mean(axis=0), np.cov(imputed.T, bias=True) + missing_scatter / len(rows)
    return mean, covariance


def test_qda_equals_reference_em():
    X, y = make_blobs((30, 35))
    X = add_missing_values(X)
    model = gda.fit(X, y, "qda")
    for k in (0, 1):
        mean, covariance = run_reference_em(X[y == k])
        assert_allclose(model.means[k], mean, atol=1e-5)
        assert_allclose(model.covariances[k], covariance, atol=1e-5)


@pytest.mark.parametrize("p", [3, 150])
def test_naive_bayes_uses_each_columns_observed_moments(p):
    X, y = make_blobs((30, 35), p)
    X = add_missing_values(X)
    model = gda.fit(X, y, "naive_bayes")
    assert_allclose(model.means[1], np.nanmean(X[y == 1], axis=0), atol=1e-9)
    assert_allclose(model.standard_deviations[1], np.nanstd(X[y == 1], axis=0), rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("p", [4, 110])
def test_incomplete_rows_are_scored_on_marginal_densities(kind, p):
    X, y = make_blobs(p=p)
    model = gda.fit(X, y, kind, shrinkage=0.4, priors=[1, 2, 3])
    new_rows = np.vstack([add_missing_values(X[:6], 0.4), X[:1], np.full(p, np.nan)])
    densities = compute_marginal_log_densities(new_rows, model.means, model.covariances)
    assert_allclose(model.posterior(new_rows), softmax(densities + np.log(model.priors), axis=1), atol=1e-9)
    constant = 0.5 * np.log(2 * np.pi) * (~np.isnan(new_rows)).sum(axis=1, keepdims=True)
    assert_allclose(
        model.compute_log_normalizers(new_rows) - 0.5 * model.distances(new_rows), densities + constant, atol=1e-8
    )


def test_log_likelihood_uses_observed_values():
    X, y = make_blobs()
    model = gda.fit(X := add_missing_values(X), y, "qda")
    log_joint = compute_marginal_log_densities(X, model.means, model.covariances) + np.log(model.priors)
    assert compute_log_likelihood(model, TrainingSet.from_arrays(X, y)) == pytest.approx(
        log_joint[np.arange(len(y)), y].sum()
    )


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_posterior_is_invariant_to_units_and_offsets(kind):
    X, y = make_blobs()
    X = add_missing_values(X)
    rescaled = X * [1e-9, 1e9, 1] + [0, 0, 1e6]
    assert_allclose(gda.fit(rescaled, y, kind).posterior(rescaled), gda.fit(X, y, kind).posterior(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["lda", "qda", "naive_bayes"])
def test_column_unobserved_in_one_class_has_little_effect(kind):
    X, y = make_blobs((200, 200))
    X[y == 1, 2] = np.nan
    model = gda.fit(X, y, kind)
    assert "Class “1” has no value in “x3”" in str(model.notes[-1])
    reduced_posterior = gda.fit(X[:, :2], y, kind).posterior(X[:, :2])
    assert np.abs(model.posterior(X) - reduced_posterior).mean() < (1e-5 if kind == "lda" else 0.02)


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_empty_constant_and_collinear_columns_are_excluded_with_missing_values(kind):
    X, y = make_blobs((40, 40))
    table = pd.DataFrame(
        add_missing_values(np.column_stack([X, X[:, 0] + X[:, 1], np.ones(len(y))]), 0.1), columns=list("abcde")
    )
    model = gda.fit(table.assign(f=np.nan), y, kind)
    assert model.features == ("a", "b", "c")
    assert [name for name in "def" if f"Excluded “{name}”" not in " ".join(map(str, model.notes))] == []


def test_sparse_column_is_excluded():
    X, y = make_blobs((150, 150), p=8)
    sparse = X.copy()
    sparse[6:, 0] = np.nan
    model = gda.fit(sparse, y)
    assert_allclose(model.posterior(X), gda.fit(X[:, 1:], y).posterior(X[:, 1:]))
    assert "“x1”: it has too few values" in str(*model.notes)


def test_rarely_co_observed_columns_use_shrunk_covariance():
    X, y = make_blobs((15, 15), p=8)
    model = gda.fit(add_missing_values(X, 0.5), y)
    assert np.linalg.cond(model.covariances[0]) < 100
    assert "shrunk covariance" in str(*model.notes)


@pytest.mark.parametrize("pooling", [0, 0.2])
def test_unidentified_slope_does_not_cause_divergence(pooling):
    """The flag is set only in rows that lack the first column, so the slope between the two is not identified."""
    X, y = make_blobs((50, 25, 25))
    flagged = np.r_[np.flatnonzero(y == 1)[:1], np.flatnonzero(y == 2)[:6]]
    table = pd.DataFrame(X).assign(flag=np.isin(np.arange(len(y)), flagged))
    table.loc[flagged, 0] = np.nan
    model = gda.fit(table, y, "qda", pooling=pooling)
    assert_allclose(model.means[:, 0], table[0].groupby(y).mean(), atol=0.3)
    assert_allclose(model.standard_deviations[:, 0], table[0].groupby(y).std(), rtol=0.3)


def test_column_with_no_more_values_than_classes_is_excluded():
    """The unbiased divisor would leave it no degree of freedom, and its variance would diverge."""
    X, y = make_blobs((2, 2, 2), p=2)
    X[y > 0, 0] = np.nan
    assert gda.fit(X, y, "diagonal_lda", unbiased=True).features == ("x2",)


def test_mostly_missing_column_converges_to_maximum_likelihood():
    """With one incomplete column, its regression on the others gives the maximum, to which EM converges slowly."""
    X, y = make_blobs((1500, 1500), p=2)
    X[:, 1] += 2 * X[:, 0]
    X[60:, 1] = np.nan
    model = gda.fit(X, y, "qda")
    for k in (0, 1):
        line = np.polyfit(*X[:60][y[:60] == k].T, 1)
        assert model.means[k, 1] == pytest.approx(np.polyval(line, X[y == k, 0].mean()), abs=1e-3)
    assert not model.notes
