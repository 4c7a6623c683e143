"""Covariance estimation from class scatter: pooling, restriction to a shape, and shrinkage."""

from dataclasses import replace

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.covariance.low_rank import LowRankCovariance
from gda.core.covariance.protocol import CovarianceStack
from gda.core.fit_options import FitOptions
from gda.core.preprocessing.category_blocks import CategoryBlocks
from gda.core.training_set import TrainingSet
from gda.utils.array_types import Floats
from gda.utils.chunks import CACHE_CELLS, compute_block_size
from gda.utils.linalg import COLLINEARITY_TOLERANCE


def estimate_covariances(
    options: FitOptions, statistics: ClassStatistics, shrinkage: Floats | float, blocks: CategoryBlocks
) -> CovarianceStack:
    """Return one covariance for each class of `statistics`, or one for all, in the whitened coordinates of `blocks`.

    `shrinkage` is the result of `estimate_shrinkage`. The covariances may be singular.
    """
    if options.shape != "full":
        statistics = replace(statistics, matrices=LowRankCovariance.from_diagonals(statistics.matrices.diagonals))
    scatter = statistics.add_scatter(blocks.compute_added_scatter(options.needs_full_rank)).matrices
    divisors, indicators = options.compute_divisors(statistics.counts), blocks.indicator_mask
    estimate = scatter.combine_matrices(lambda stack: pool_scatter(stack, divisors, options.pooling_weight))
    if len(estimate) > 1 and indicators.any():
        estimate = estimate.pool_columns(
            scatter.combine_matrices(lambda stack: pool_scatter(stack, divisors, 1)), indicators
        )
    if options.shape == "full" and not np.count_nonzero(shrinkage):
        return estimate
    variances = blocks.average_blocks(estimate.diagonals)
    if options.shape == "spherical" and not indicators.all():
        variances = np.where(indicators, variances, variances[:, ~indicators].mean())
    return (
        estimate.shrink_to_diagonal(shrinkage, variances)
        if options.shape == "full"
        else LowRankCovariance.from_diagonals(variances)
    )


def pool_scatter(scatter: Floats, divisors: Floats, pooling_weight: float) -> Floats:
    """Return covariances from `scatter` (K, …) and `divisors` (K,), each blended with its total by `pooling_weight`.

    The result is (1, …) if `pooling_weight` is 1. Classes are weighted by their counts, never by priors.
    """
    if pooling_weight == 1:
        return scatter.sum(axis=0, keepdims=True) / divisors.sum()
    if pooling_weight > 0:
        scatter = (1 - pooling_weight) * scatter + pooling_weight * scatter.sum(axis=0)
        divisors = (1 - pooling_weight) * divisors + pooling_weight * divisors.sum()
    divisors = np.where(divisors > 0, divisors, 1)  # one row has no scatter, whatever the divisor
    return scatter / divisors.reshape(-1, *[1] * (scatter.ndim - 1))


def estimate_shrinkage(
    options: FitOptions, training_set: TrainingSet, statistics: ClassStatistics, blocks: CategoryBlocks
) -> Floats | float:
    """Return the shrinkage intensity in [0, 1]: a scalar, or an array with one for each covariance.

    Under partial pooling, "auto" blends each class's Ledoit-Wolf intensity with the pooled one.
    """
    if options.shape != "full":
        return 0.0
    if options.shrinkage != "auto":
        return options.shrinkage
    parts = (options.pooling_weight, True), (1 - options.pooling_weight, False)
    return sum(
        weight * _estimate_ledoit_wolf(training_set, statistics, blocks, is_pooled)
        for weight, is_pooled in parts
        if weight
    )


def _estimate_ledoit_wolf(
    training_set: TrainingSet, statistics: ClassStatistics, blocks: CategoryBlocks, is_pooled: bool
) -> Floats:
    """Return the Ledoit-Wolf intensities of the standardized residuals: (K,), or (1,) if `is_pooled`."""
    counts, scatter = statistics.counts, statistics.matrices
    if is_pooled:
        counts, scatter = (
            counts.sum(keepdims=True),
            scatter.combine_matrices(lambda stack: stack.sum(axis=0, keepdims=True)),
        )
    variances = blocks.average_blocks(scatter.diagonals)
    is_varying = variances > 0
    precisions = counts[:, None] / np.where(is_varying, variances, np.inf)

    fourth_moments = np.zeros(len(counts))
    for span, block in training_set.matrix.iter_blocks(compute_block_size(len(statistics.features), CACHE_CELLS)):
        class_indices = training_set.class_indices[span].astype(np.intp)
        matrix_indices = class_indices % len(counts)
        squared_norms = np.vecdot(np.square(block - statistics.means[class_indices]), precisions[matrix_indices])
        fourth_moments += np.bincount(matrix_indices, squared_norms**2, len(counts))

    squared_sums = scatter.sum_squared_correlations(variances)
    noise = (fourth_moments / counts - squared_sums) / counts
    off_diagonal = squared_sums - is_varying.sum(axis=1)
    # Residuals at only two points correlate perfectly with zero estimated noise, so they get full shrinkage.
    is_informative = (off_diagonal > COLLINEARITY_TOLERANCE) & (noise * counts > COLLINEARITY_TOLERANCE * squared_sums)
    return np.divide(noise, off_diagonal, out=np.ones(len(counts)), where=is_informative).clip(0, 1)
