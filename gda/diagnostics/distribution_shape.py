"""Detection of non-Gaussian classes: skewed features and bimodality."""

from dataclasses import dataclass

import numpy as np

from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.metrics.confidence_intervals import divide_or_nan
from gda.model_selection.splitters import sample_stratified_rows
from gda.utils.array_types import Floats, Indices

MIN_BIMODALITY_ROWS = 30  # Per class.

_MAX_ROWS, _MAX_CELLS = 20_000, 2_000_000
_MIN_DISTINCT_VALUES = 8  # A column with fewer is treated as discrete, and is not checked.
_MIN_SKEWNESS = 0.75  # After trimming. A Gaussian has 0, and an exponential 1.5.
_MAX_BIMODALITY_ROWS, _MAX_BIMODALITY_COLUMNS, _PRINCIPAL_COMPONENT_COUNT = 1_000, 200, 3
_MIN_CLUSTER_PROPORTION = 0.15
_MIN_BETWEEN_CLUSTER_VARIANCE = 0.70  # As a proportion. The halves of a Gaussian have 2/π = 0.64.


@dataclass(frozen=True)
class DistributionShape:
    """Departures from normality in the numeric features, after any transform."""

    skewed_features: dict[str, float]  # Within-class skewness, by descending magnitude.
    bimodal_classes: tuple[int, ...]  # Class indices.


def check_distribution_shape(model: Model, training_set: TrainingSet) -> DistributionShape:
    """Find skewed features and bimodal classes in a stratified subsample of `training_set`."""
    subsample = training_set.take_rows(
        sample_stratified_rows(training_set.class_indices, min(_MAX_ROWS, _MAX_CELLS // len(model.terms)))
    )
    values = model.encode(subsample.matrix)
    distinct_counts = 1 + (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0)
    continuous_columns = np.flatnonzero(distinct_counts >= _MIN_DISTINCT_VALUES)
    if not len(continuous_columns):
        return DistributionShape({}, ())
    residuals = _standardize_within_classes(values[:, continuous_columns], subsample.class_indices)
    skewness = _compute_significant_skewness(residuals)
    order = np.argsort(-abs(skewness), kind="stable")[: np.count_nonzero(skewness)]
    names = [
        model.features[feature_index] for feature_index in model.encoding.feature_indices[continuous_columns[order]]
    ]
    bimodal_classes = tuple(
        k for k in range(len(model.classes)) if _is_bimodal(residuals[subsample.class_indices == k])
    )
    return DistributionShape(dict(zip(names, skewness[order].tolist(), strict=True)), bimodal_classes)


def _standardize_within_classes(values: Floats, class_indices: Indices) -> Floats:
    """Convert `values`, (n, p), to within-class z-scores in place. NaN if missing or constant in the class."""
    for k in np.unique(class_indices):
        class_rows = values[class_indices == k]
        observed_counts = np.isfinite(class_rows).sum(axis=0)
        class_rows -= divide_or_nan(np.nansum(class_rows, axis=0), observed_counts)
        values[class_indices == k] = divide_or_nan(
            class_rows, np.sqrt(divide_or_nan(np.nansum(class_rows**2, axis=0), observed_counts))
        )
    return values


def _compute_significant_skewness(residuals: Floats) -> Floats:
    """Return each column's trimmed skewness, (p,), or 0 if it is below `_MIN_SKEWNESS` or not significant."""
    from scipy.special import ndtri

    sorted_residuals, observed_counts = np.sort(residuals, axis=0), np.isfinite(residuals).sum(axis=0)
    ranks, trim_counts = np.arange(len(sorted_residuals))[:, None], 1 + observed_counts // 100
    is_retained = (ranks >= trim_counts) & (ranks < observed_counts - trim_counts)
    row_counts = is_retained.sum(axis=0)
    centered = np.where(
        is_retained, sorted_residuals - divide_or_nan(sorted_residuals.sum(axis=0, where=is_retained), row_counts), 0
    )
    squares = centered**2
    skewness = divide_or_nan((squares * centered).sum(axis=0) * np.sqrt(row_counts), squares.sum(axis=0) ** 1.5)
    critical_values = -ndtri(0.025 / len(row_counts)) * np.sqrt(6 / row_counts.clip(min=1))
    return np.where(abs(skewness) > np.maximum(_MIN_SKEWNESS, critical_values), skewness, 0)


def _is_bimodal(residuals: Floats) -> bool:
    """Return whether one class's `residuals` form two clusters along a leading principal component."""
    rows = np.nan_to_num(
        residuals[:: 1 + len(residuals) // _MAX_BIMODALITY_ROWS, :: 1 + residuals.shape[1] // _MAX_BIMODALITY_COLUMNS]
    )
    if (n := len(rows)) < MIN_BIMODALITY_ROWS:
        return False
    left_vectors, singular_values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    # Each column has mean 0 and norm 1.
    scores = np.sort(left_vectors[:, singular_values > 1e-6][:, :_PRINCIPAL_COMPONENT_COUNT], axis=0)
    lower_counts = np.arange(1, n)
    between_variances = np.cumsum(scores, axis=0)[:-1] ** 2 * (n / (lower_counts * (n - lower_counts)))[:, None]
    is_balanced = np.minimum(lower_counts, n - lower_counts) >= _MIN_CLUSTER_PROPORTION * n
    return bool(between_variances[is_balanced].max(initial=0) > _MIN_BETWEEN_CLUSTER_VARIANCE + 0.6 / np.sqrt(n))
