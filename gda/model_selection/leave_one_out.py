"""Closed-form leave-one-out: removing a row is a rank-one downdate of the covariances.

For a row with residual r from the mean of its class c, let a = n_c / (n_c − 1). Without the row, its residual is
a·r and class k's covariance is (Σ_k − t·r rᵀ) / s, where t = w·a / D_k and s = 1 − w / D_k. D_k is the divisor behind
Σ_k, and the row's weight w is 1 in its own class and the pooling weight in the others.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.covariance.dense import SingularCovarianceError
from gda.core.fit_options import FitOptions
from gda.core.gaussians import Gaussians
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.chunks import CACHE_CELLS, compute_block_size

_MIN_VARIANCE_RATIO = 1e-4  # A downdate that retains less of a variance has lost too many digits.


def has_closed_form(options: FitOptions, model: Model) -> bool:
    """Return whether removing a row is a rank-one downdate of `model`. Shrinkage does not affect a diagonal."""
    if not options.is_plain or model.has_missing_values or model.statistics is None:
        return False
    if model.encoding.categories and (options.pooling_weight < 1 or options.shape != "full"):
        return False
    return options.shape != "full" or not options.shrinkage


def iter_downdated_log_densities(model: Model, training_set: TrainingSet) -> Iterator[tuple[slice, Floats]]:
    """Yield each block's row slice and its leave-one-out log densities, (K, rows).

    `model` must satisfy `has_closed_form`. NaN marks a row that needs a refit.
    """
    gaussians, options, statistics = model.gaussians, model.recipe, model.statistics
    assert options
    assert statistics
    counts, pooled_proportion, (K, p) = statistics.counts, options.pooling_weight, model.means.shape
    # Indexed by [covariance, the row's class]. Full pooling has one covariance.
    weights = np.ones((1, K)) if pooled_proportion == 1 else pooled_proportion + (1 - pooled_proportion) * np.eye(K)
    with np.errstate(all="ignore"):  # A class with too few rows gives NaN.
        residual_scales = counts / (counts - 1)
        row_proportions = weights / (weights @ options.compute_divisors(counts))[:, None]
        downdate_weights = row_proportions * residual_scales
        distance_factors = -0.5 * (1 - row_proportions)
        log_scale_offsets = 0.5 * p * np.log1p(-row_proportions)
    mean_distances = gaussians.compute_density_terms(model.means)[0]
    # A refit drops a column that varies only in this row. A full covariance detects that by becoming singular.
    compute_leverages = None if options.shape == "full" else _build_leverage_function(statistics)
    block_size = gaussians.choose_block_size(is_linear=pooled_proportion == 1)
    if options.shape == "diagonal":
        block_size = min(block_size, compute_block_size(K * p, 4 * CACHE_CELLS))

    for row_slice, block in model.build_term_matrix(training_set.matrix).iter_blocks(block_size):
        class_indices = training_set.class_indices[row_slice].astype(np.intp)
        true_class_cells = class_indices * len(class_indices) + np.arange(len(class_indices))
        row_weights = downdate_weights.take(class_indices, axis=1)
        residuals = block - model.means.take(class_indices, axis=0)
        with np.errstate(all="ignore"):
            if options.shape == "diagonal":
                distances, log_determinant_ratios, is_precise = _downdate_diagonal(
                    gaussians, block, residuals, row_weights
                )
            else:
                distances, residual_norms = _compute_distances(
                    gaussians, block, residuals, true_class_cells, pooled_proportion
                )
                if options.shape == "full":  # Sherman-Morrison formula.
                    variance_ratios = 1 - row_weights * residual_norms
                    distances += np.square(distances + residual_norms - mean_distances.take(class_indices, axis=1)) * (
                        0.25 * row_weights / variance_ratios
                    )
                    log_determinant_ratios = np.log(variance_ratios)
                else:
                    variance_ratios = 1 - row_weights * residual_norms / p
                    distances /= variance_ratios
                    log_determinant_ratios = p * np.log(variance_ratios)
                is_precise = variance_ratios.min(axis=0) > _MIN_VARIANCE_RATIO
            if compute_leverages:
                is_precise &= compute_leverages(residuals) * residual_scales[class_indices] < 1 - _MIN_VARIANCE_RATIO
            distances.reshape(-1)[true_class_cells] *= residual_scales[class_indices] ** 2
            distances *= distance_factors.take(class_indices, axis=1)
            if pooled_proportion < 1:
                distances += (
                    log_scale_offsets.take(class_indices, axis=1)
                    + gaussians.log_normalizers[:, None]
                    - 0.5 * log_determinant_ratios
                )
        distances[:, ~is_precise] = np.nan
        yield row_slice, distances


def _compute_distances(
    gaussians: Gaussians, block: Floats, residuals: Floats, true_class_cells: Indices, pooled_proportion: float
) -> tuple[Floats, Floats]:
    """Return squared Mahalanobis distances to each mean, (K, n), and of `residuals`, (K or 1, n), before downdating."""
    if not pooled_proportion:  # Only the true class changes, and for it the two are equal.
        distances = gaussians.compute_density_terms(block)[0]
        return distances, distances.copy()
    residual_norms = np.array(
        [gaussians.covariance.compute_squared_mahalanobis(g, residuals) for g in range(len(gaussians.covariance))]
    )
    if not gaussians.has_shared_covariance:
        return gaussians.compute_density_terms(block)[0], residual_norms
    distances = -2 * gaussians.compute_relative_log_densities(block)
    distances += residual_norms - distances.take(true_class_cells)
    return distances, residual_norms


def _downdate_diagonal(
    gaussians: Gaussians, block: Floats, residuals: Floats, row_weights: Floats
) -> tuple[Floats, Floats, Mask]:
    """Return downdated squared distances (K, n), log determinant ratios (K or 1, n) and a precision mask (n,)."""
    variances = gaussians.variances[:, :, None]
    downdated_variances = variances - row_weights[:, None, :] * np.square(residuals.T, order="C")
    offsets = np.ascontiguousarray(block.T) - gaussians.means[:, :, None]
    offsets *= offsets
    offsets /= downdated_variances
    downdated_variances /= variances
    is_precise = downdated_variances.min(axis=(0, 1)) > _MIN_VARIANCE_RATIO
    return offsets.sum(axis=1), np.log(downdated_variances, out=downdated_variances).sum(axis=1), is_precise


def _build_leverage_function(statistics: ClassStatistics) -> Callable[[Floats], Floats]:
    """Return a function from residuals (n, p) to their leverages (n,) in the within-class scatter.

    If that scatter is singular or not dense, the leverage is the maximum over single columns.
    """
    within = statistics.matrices.combine_matrices(lambda stack: stack.sum(axis=0, keepdims=True))
    K, p = statistics.means.shape
    if within.is_dense and statistics.counts.sum() - K > p:
        with suppress(SingularCovarianceError):
            _ = within.log_normalizers
            return partial(within.compute_squared_mahalanobis, 0)
    return lambda residuals: (np.square(residuals) / within.diagonals).max(axis=1)
