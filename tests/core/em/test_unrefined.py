"""Fits with refine=False, which share their k-means clusters and imputed values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from gda.core.fit_options import FitOptions
from gda.core.fitting import Fitter
from gda.core.training_set import TrainingSet


def make_incomplete_data(row_count, feature_count):
    rng, y = np.random.default_rng(0), np.arange(row_count) % 2
    X = rng.normal(size=(row_count, feature_count)) + rng.normal(size=(row_count, 1)) + y[:, None]
    X[rng.random(X.shape) < 0.3] = np.nan
    return X, y


def test_single_imputation_approximates_maximum_likelihood_lda():
    X, y = make_incomplete_data(300, 3)
    unrefined, refined = gda.fit(X, y, refine=False), gda.fit(X, y)
    assert_allclose(unrefined.means, refined.means, atol=2e-3)
    assert_allclose(unrefined.covariances, refined.covariances, atol=5e-3)


def test_single_imputation_of_wide_table_gives_observed_moments():
    X, y = make_incomplete_data(60, 150)
    model = gda.fit(X, y, "diagonal_lda", refine=False)
    means = np.array([np.nanmean(X[y == k], axis=0) for k in (0, 1)])
    assert_allclose(model.means, means, atol=1e-5)
    assert_allclose(model.standard_deviations[0] ** 2, np.nanmean((X - means[y]) ** 2, axis=0), rtol=1e-4)


def test_clusters_preserve_class_moments():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3))
    model = gda.fit(X, y, "qda", components=4, refine=False)
    assert_allclose(model.covariances, [np.cov(X[y == k].T, bias=True) for k in (0, 1)])


def test_unrefined_mixture_is_invariant_to_units():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3))
    model = gda.fit(X, y, "qda", components=4, refine=False)
    rescaled = X * [1e-6, 1, 1e6] + [0, 1e3, 0]
    assert_allclose(
        gda.fit(rescaled, y, "qda", components=4, refine=False).posterior(rescaled), model.posterior(X), atol=1e-8
    )


def test_column_constant_within_clusters_keeps_fifth_of_standard_deviation():
    y = np.arange(80) % 2
    X = np.c_[np.arange(80) // 40, 10.0 * y + np.arange(80) // 2 % 2]
    X = np.c_[X, 1000 * X.sum(axis=1) + np.arange(80) // 4 % 2]  # so that no cluster consists of copies of one row
    model = gda.fit(X, y, components=4, refine=False)
    assert_allclose(model.gaussians.variances[:, :2], [[0.1**2, 0.1**2]])


@pytest.mark.parametrize("order", [1, -1])
def test_fit_is_independent_of_cached_fits(order):
    X, y = make_incomplete_data(200, 4)
    fitter = Fitter(TrainingSet.from_arrays(X, y))
    options = [{}, {"kind": "qda", "pooling": 0.3}, {"select": 3}, {"select": 2}, {"refine": True}]
    for overrides in options[::order]:
        fit_options = FitOptions(**{"components": 3, "refine": False, **overrides})
        assert_allclose(
            fitter.fit_model(fit_options).posterior(X), gda.fit(X, y, **fit_options.options).posterior(X), atol=1e-8
        )
