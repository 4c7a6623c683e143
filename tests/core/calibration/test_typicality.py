import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

import gda
from tests.support.datasets import draw_shifted_classes, make_blobs
from tests.support.error_codes import assert_raises_code


@given(st.floats(-30, 30))
def test_known_parameters_give_the_normal_tail(x):
    model = gda.Model.from_parameters([[0], [2]], [[[1]], [[4]]])
    assert_allclose(model.compute_typicality([[x]])[0], 2 * stats.norm.sf([abs(x), abs(x - 2) / 2]), atol=1e-7)


@pytest.mark.parametrize("unbiased", [False, True])
def test_qda_gives_hotellings_predictive_tail(unbiased):
    X, y = make_blobs()
    rows = X[y == 0]
    n, p = rows.shape
    distances = cdist(X, [rows.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(rows.T)))[:, 0] ** 2
    expected = stats.f.sf(distances * n * (n - p) / ((n**2 - 1) * p), p, n - p)
    assert_allclose(gda.fit(X, y, "qda", unbiased=unbiased).compute_typicality(X)[:, 0], expected)


def test_missing_value_gives_the_typicality_of_the_other_features():
    X, y = make_blobs()
    actual = gda.fit(X, y).compute_typicality(np.column_stack([X[:, :2], np.full(len(X), np.nan)]))
    assert_allclose(actual, gda.fit(X[:, :2], y).compute_typicality(X[:, :2]))


@pytest.mark.parametrize("calibrate", [False, True])
def test_empty_row_is_typical_of_every_class(calibrate):
    assert (gda.fit(*make_blobs(), calibrate=calibrate).compute_typicality([[np.nan] * 3]) == 1).all()


def test_rare_level_is_not_atypical():
    X, y = draw_shifted_classes(np.random.default_rng(0), 1000)
    table = pd.DataFrame(X).add_prefix("x").assign(site=np.where(np.arange(1000) < 10, "rare", "common"))
    assert np.median(gda.fit(table, y).compute_typicality(table[:10])[np.arange(10), y[:10]]) > 0.2


@pytest.mark.parametrize(
    "options", [{}, {"kind": "naive_bayes"}, {"components": 3}, {"kind": "qda", "shrinkage": 0.5}], ids=str
)
def test_calibrated_typicality_is_uniform_under_heavy_tails(options):
    rng, rates = np.random.default_rng(0), []
    for _ in range(5):
        model = gda.fit(*draw_shifted_classes(rng, 500, degrees_of_freedom=3), calibrate=True, refine=False, **options)
        X, y = draw_shifted_classes(rng, 3000, degrees_of_freedom=3)
        typicality = model.compute_typicality(X)[np.arange(len(y)), y]
        rates.append([np.mean(typicality < level) for level in (0.01, 0.1, 0.5)])
    assert_allclose(np.mean(rates, axis=0), [0.01, 0.1, 0.5], rtol=0.15, atol=0.006)


def test_typing_error_in_training_does_not_hide_an_unknown_class():
    rng = np.random.default_rng(0)
    X, y = draw_shifted_classes(rng, 80)
    X[0, 2] = 1000
    unknown = draw_shifted_classes(rng, 200)[0] + [0, 0, 0, 9]
    assert np.mean(gda.fit(X, y, calibrate=True).compute_typicality(unknown).max(axis=1) < 0.01) > 0.9


def test_min_typicality_must_be_a_probability():
    with assert_raises_code("invalid_parameter", "min_typicality"):
        gda.fit(*make_blobs()).with_min_typicality(5)
