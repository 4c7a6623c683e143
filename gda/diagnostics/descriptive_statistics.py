"""Univariate statistics by class on the observed values: moments, quartiles, contingency tables and histogram bins."""

from typing import NamedTuple

import numpy as np

from gda.diagnostics import univariate_tests
from gda.diagnostics.univariate_tests import UnivariateTests
from gda.utils.array_types import Floats, Indices, Mask

MIN_SKEWNESS = 1  # Above this magnitude, a column is summarized by its quartiles.


class ClassMoments(NamedTuple):
    """Arrays are (K, p), and NaN where a class has too few observed values."""

    counts: Indices
    means: Floats
    standard_deviations: Floats  # With divisor n − 1.


class FeatureSummaries(NamedTuple):
    """The class summaries of p columns, and the test that suits each column."""

    is_binary: Mask  # (p,): every observed value is 0 or 1.
    is_skewed: Mask  # (p,): False for a binary column.
    moments: ClassMoments
    quartiles: Floats  # (3, K, p): NaN unless the column is skewed.
    one_counts: Floats  # (K, p): the count of values equal to 1. NaN unless the column is binary.
    tests: UnivariateTests


def summarize_columns(values: Floats, class_indices: Indices, class_count: int) -> FeatureSummaries:
    """Summarize and test each column of `values`, (n, p), by class, ignoring NaN."""
    moments = compute_class_moments(values, class_indices, class_count)
    is_binary = detect_binary_columns(values)
    is_skewed = ~is_binary & _detect_skewness(values, class_indices, moments)
    one_counts = np.where(is_binary, np.nan_to_num(moments.means * moments.counts).round(), np.nan)
    quartiles, tests = np.full((3, *moments.means.shape), np.nan), univariate_tests.run_anova(*moments)
    if is_skewed.any():
        from scipy.stats import rankdata

        skewed_values = values[:, is_skewed]
        for k in range(class_count):
            quartiles[:, k, is_skewed] = _compute_quartiles(skewed_values[class_indices == k])
        ranks = rankdata(skewed_values, axis=0, nan_policy="omit")
        rank_moments = compute_class_moments(ranks, class_indices, class_count)
        tests.assign_columns(is_skewed, univariate_tests.run_kruskal_wallis_tests(*rank_moments))
    if is_binary.any():
        tables = np.stack([moments.counts - one_counts, one_counts])[..., is_binary].transpose(2, 0, 1)
        tests.assign_columns(is_binary, univariate_tests.run_independence_tests(tables.astype(np.int64)))
    return FeatureSummaries(is_binary, is_skewed, moments, quartiles, one_counts, tests)


def detect_binary_columns(values: Floats) -> Mask:
    """Return whether each column of `values`, (n, p), holds only 0, 1 and NaN."""
    return ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)


def compute_class_moments(values: Floats, class_indices: Indices, class_count: int) -> ClassMoments:
    """Return the counts, means and standard deviations by class of `values`, (n, p), ignoring NaN."""
    counts = np.empty((class_count, values.shape[1]), dtype=np.int64)
    means, sums_of_squares = np.empty((2, *counts.shape))
    with np.errstate(invalid="ignore", divide="ignore"):
        for k in range(class_count):
            class_rows = values[class_indices == k]
            counts[k] = np.count_nonzero(~np.isnan(class_rows), axis=0)
            means[k] = np.nansum(class_rows, axis=0) / counts[k]
            # Clipping gives a constant column its exact mean, and so a standard deviation of exactly 0.
            means[k] = means[k].clip(np.fmin.reduce(class_rows), np.fmax.reduce(class_rows))
            sums_of_squares[k] = np.nansum((class_rows - means[k]) ** 2, axis=0)
        return ClassMoments(counts, means, np.sqrt(sums_of_squares / (counts - 1).clip(min=0)))


def build_contingency_table(
    level_indices: Indices, level_count: int, class_indices: Indices, class_count: int
) -> Indices:
    """Return the row counts by level and class, (level_count, K). The level index −1 marks a missing value."""
    is_observed = level_indices >= 0
    cells = level_indices[is_observed].astype(np.intp) * class_count + class_indices[is_observed]
    return np.bincount(cells, minlength=level_count * class_count).reshape(level_count, class_count)


def assign_bins(values: Floats, bin_count: int) -> Indices:
    """Return each value's index among `bin_count` equal-width bins that span `values`, or −1 for NaN."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    positions = (values - low) / (high - low) * bin_count if high > low else values * 0 + bin_count // 2
    return np.nan_to_num(positions.clip(max=bin_count - 1), nan=-1).astype(np.intp)


def _detect_skewness(values: Floats, class_indices: Indices, moments: ClassMoments) -> Mask:
    """Return whether each column's mean cubed within-class z-score exceeds `MIN_SKEWNESS` and two standard errors."""
    is_varying = moments.standard_deviations > 0
    scales = np.where(is_varying, moments.standard_deviations, np.nan)
    z_scores = (values - moments.means[class_indices]) / scales[class_indices]
    row_counts = moments.counts.sum(axis=0, where=is_varying).clip(min=1)
    skewness = np.nansum(z_scores * z_scores * z_scores, axis=0) / row_counts
    return np.abs(skewness) > np.maximum(MIN_SKEWNESS, 2 * np.sqrt(6 / row_counts))


def _compute_quartiles(values: Floats) -> Floats:
    """Return the quartiles, (3, p), of `values`, (n, p). Equal to `np.nanquantile`, without its loop over columns."""
    last_indices = (np.count_nonzero(~np.isnan(values), axis=0) - 1).clip(min=0)
    positions, sorted_values = np.outer([0.25, 0.5, 0.75], last_indices), np.sort(values, axis=0)
    lower, upper = (
        np.take_along_axis(sorted_values, indices.astype(np.intp), axis=0)
        for indices in (np.floor(positions), np.ceil(positions))
    )
    return lower + positions % 1 * (upper - lower)
