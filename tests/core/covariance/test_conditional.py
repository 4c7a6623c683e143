"""Conditional distributions of missing values against the textbook formulas, and their peak memory."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

from gda.core.covariance import conditional
from gda.core.covariance.dense import DenseCovariance
from gda.core.covariance.low_rank import LowRankCovariance
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.core.gaussians import Gaussians

FEATURE_COUNT = 24
RANKS = [None, 0, 3, 15]  # None for a dense covariance


def build_covariance(rng, rank, feature_count=FEATURE_COUNT, matrix_count=1):
    scales = 10 ** rng.uniform(-1, 1, feature_count)
    basis = rng.normal(size=(feature_count if rank is None else rank, feature_count)) * scales
    base = rng.uniform(0.5, 2, (matrix_count, feature_count)) * scales**2
    covariance = LowRankCovariance(base, basis, rng.uniform(0.1, 1, (matrix_count, len(basis))))
    return covariance.dense if rank is None else covariance


def build_rows(rng):
    """Return rows with every count of missing values, where some rows share a pattern."""
    counts = np.arange(FEATURE_COUNT + 1).repeat(3)
    mask = rng.permuted(np.arange(FEATURE_COUNT) < counts[:, None], axis=1)
    mask = rng.permutation(np.vstack([mask, mask[::2]]))
    return np.where(mask, np.nan, rng.normal(size=mask.shape))


def compute_conditional(matrix, row):
    """Return the imputed row and its conditional covariance (p, p), by the Schur complement."""
    observed = ~np.isnan(row)
    slopes = np.linalg.solve(matrix[np.ix_(observed, observed)], matrix[observed])
    return row[observed] @ slopes, matrix - matrix[:, observed] @ slopes


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        with threadpool_limits(1):  # BLAS threads are very slow on a busy machine
            function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(params=["default limits", "small limits"])
def rng(request, monkeypatch):
    """A generator, with the batch and cache limits either as shipped or small enough to split every batch."""
    if request.param == "small limits":
        monkeypatch.setattr(conditional, "BLOCK_CELLS", 100)
        monkeypatch.setattr(conditional, "_MAX_CACHED_CELLS", 300)
    return np.random.default_rng(0)


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize("order", "CF")
def test_imputation_writes_the_conditional_means(rng, rank, order):
    covariance, rows = build_covariance(rng, rank), build_rows(rng)
    expected = [compute_conditional(covariance.dense.matrices[0], row)[0] for row in rows]
    residuals = rows.copy(order)
    covariance.condition_on_observed(0, MissingPatterns(np.isnan(rows))).impute_residuals(residuals)
    assert_allclose(residuals, expected, atol=1e-9)


def test_missing_scatter_is_the_weighted_sum_of_conditional_covariances(rng):
    covariance, rows = build_covariance(rng, None), build_rows(rng)
    weights = rng.random(len(rows))
    expected = np.tensordot(weights, [compute_conditional(covariance.matrices[0], row)[1] for row in rows], 1)
    assert_allclose(
        covariance.condition_on_observed(0, MissingPatterns(np.isnan(rows))).compute_missing_scatter(weights),
        expected,
        atol=1e-7,
    )


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize("matrix_count", [1, 2])
def test_density_terms_equal_scipy_marginal_density(rng, rank, matrix_count):
    covariance, rows = build_covariance(rng, rank, matrix_count=matrix_count), build_rows(rng)
    gaussians = Gaussians.from_parameters(rng.normal(size=(2, FEATURE_COUNT)), covariance)
    distances, log_normalizers = gaussians.compute_density_terms(rows)
    expected = np.zeros_like(distances)
    for g, index in np.ndindex(expected.shape):
        if (observed := ~np.isnan(rows[index])).any():
            matrix = covariance.dense.matrices[g % matrix_count][np.ix_(observed, observed)]
            expected[g, index] = multivariate_normal.logpdf(rows[index, observed], gaussians.means[g, observed], matrix)
            expected[g, index] += 0.5 * observed.sum() * np.log(2 * np.pi)
    assert_allclose(log_normalizers - 0.5 * distances, expected, atol=1e-8)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(RANKS))
def test_distances_do_not_depend_on_units(seed, rank):
    rng = np.random.default_rng(seed)
    covariance, rows = build_covariance(rng, rank), build_rows(rng)
    units, means = 10 ** rng.uniform(-30, 30, FEATURE_COUNT), np.zeros((1, FEATURE_COUNT))
    if rank is None:
        rescaled = DenseCovariance(covariance.matrices * np.outer(units, units))
    else:
        rescaled = LowRankCovariance(covariance.base * units**2, covariance.basis * units, covariance.weights)
    expected = Gaussians.from_parameters(means, covariance).compute_density_terms(rows)[0]
    assert_allclose(
        Gaussians.from_parameters(means, rescaled).compute_density_terms(rows * units)[0], expected, rtol=1e-8
    )


@pytest.mark.parametrize("rank", [None, 150])
@pytest.mark.parametrize("missing_proportion", [0.5, 0.98])
def test_scoring_keeps_no_inverse_for_each_row(rank, missing_proportion):
    rng = np.random.default_rng(0)
    gaussians = Gaussians.from_parameters(rng.normal(size=(2, 300)), build_covariance(rng, rank, 300))
    rows = np.where(rng.random((400, 300)) < missing_proportion, np.nan, 1.0)
    assert (
        measure_peak_bytes(lambda: gaussians.compute_density_terms(rows)) < 40e6
    )  # 400 inverses of 150 × 150 take 72 MB


def test_e_step_keeps_no_inverse_for_each_row():
    rng = np.random.default_rng(0)
    distribution = build_covariance(rng, None, 300).condition_on_observed(
        0, MissingPatterns(rng.random((400, 300)) < 0.5)
    )
    assert (
        measure_peak_bytes(
            lambda: (
                distribution.impute_residuals(np.ones((400, 300))),
                distribution.compute_missing_scatter(np.ones(400)),
            )
        )
        < 45e6
    )


def test_few_rows_with_different_missing_counts_share_one_batch():
    assert len(MissingPatterns(np.tri(6, 20, dtype=bool)).batches) == 1
