"""Accelerated EM: its estimates, its iteration count and its detection of a stall."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gda
from gda.core.em.algorithm import _EMSteps
from tests.support.datasets import make_blobs


def make_incomplete_column(observed_count, slope, seed=0):
    """Return 1,200 rows whose last column depends on the first, and is observed only in `observed_count` rows."""
    X, y = np.random.default_rng(seed).normal(size=(1_200, 3)), np.arange(1_200) % 2
    X[:, -1] += slope * X[:, 0]
    X[observed_count:, -1] = np.nan
    return X, y


def count_e_steps(X, y, kind):
    with patch.object(_EMSteps, "run_e_step", autospec=True, side_effect=_EMSteps.run_e_step) as run_e_step:
        gda.fit(X, y, kind)
    return run_e_step.call_count


@settings(max_examples=25, deadline=None, derandomize=True)
@given(observed_count=st.integers(60, 400), slope=st.floats(0, 5), seed=st.integers(0, 1_000))
def test_estimates_equal_closed_form_for_one_incomplete_column(observed_count, slope, seed):
    """The likelihood factors into the complete columns' and that of the last column's regression on them."""
    X, y = make_incomplete_column(observed_count, slope, seed)
    rows = X[y == 0]
    design, is_observed = np.c_[np.ones(len(rows)), rows[:, :-1]], ~np.isnan(rows[:, -1])
    coefficients, (residual_sum,), *_ = np.linalg.lstsq(design[is_observed], rows[is_observed, -1])
    fitted = design @ coefficients
    model = gda.fit(X, y, "qda")
    assert model.means[0, -1] == pytest.approx(fitted.mean(), abs=1e-3)
    assert model.covariances[0, -1, -1] == pytest.approx(fitted.var() + residual_sum / is_observed.sum(), rel=1e-3)


def test_mostly_missing_column_takes_few_iterations():
    """With 5% observed, plain EM has rate 0.95 and needs over 200 iterations to reach the tolerance."""
    assert count_e_steps(*make_incomplete_column(60, 1.0), "qda") < 50


def test_unbounded_likelihood_is_detected_in_few_iterations():
    """Plain EM needs 50 iterations to detect the stall, before those of the fallback."""
    X, y = make_blobs((30, 30, 30), p=25)
    X[np.random.default_rng(0).random(X.shape) < 0.35] = np.nan
    assert "shrunk covariance" in str(*gda.fit(X, y).notes)
    assert count_e_steps(X, y, "lda") < 50


def test_accelerated_estimates_do_not_depend_on_units():
    X, y = make_incomplete_column(60, 2.0)
    scales = np.array([1e-6, 1, 1e8])
    assert_allclose(gda.fit(X * scales, y).means / scales, gda.fit(X, y).means, atol=1e-4)
