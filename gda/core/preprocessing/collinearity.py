"""Detection of constant and collinear terms, and of features that leak the label."""

from dataclasses import replace

import numpy as np

from gda.core.class_statistics import ClassStatistics, compute_class_statistics, count_observed, estimate_rounding_error
from gda.core.covariance.dense import DenseCovariance
from gda.core.preprocessing.category_blocks import build_block, find_category_columns, is_label_copy
from gda.core.preprocessing.encoding import Encoding
from gda.core.remedies import build_exclusion_remedies
from gda.core.training_set import TrainingSet
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.formatting import format_names
from gda.utils.linalg import (
    COLLINEARITY_TOLERANCE,
    compute_column_medians,
    find_independent_columns,
    standardize_covariances,
    try_cholesky,
)

CONSTANT_REASON = "it is the same in every row"
_REPEATED_REASON = "it repeats the label or other categories"
_MAX_VERIFICATION_ROWS = 500  # Rows on which a linear dependency is verified.


def find_redundant_columns(
    statistics: ClassStatistics, training_set: TrainingSet, encoding: Encoding, missing_mask: Mask | None
) -> dict[int, str]:
    """Return the reason for excluding each redundant term, by index. Collinearity is detected only in dense scatter.

    A category is excluded whole or not at all, since a part of it would depend on the order of its levels. Raises
    `GDAError` if every class has one row, no feature varies, or a numeric feature is a function of the label.
    """
    is_dense = statistics.matrices.is_dense
    if is_dense and missing_mask is None and try_cholesky(statistics.within_correlations) is not None:
        return {}
    if statistics.counts.max() == 1:
        raise GDAError(
            "Every class has just one row, so no variance can be estimated. Check the label, or add rows.",
            code="too_few_rows",
        )
    indicator_mask = encoding.indicator_mask
    reasons = _find_constant_columns(
        statistics, indicator_mask, _find_label_copies(statistics, encoding, count_observed(training_set, missing_mask))
    )
    if not is_dense:
        return reasons
    is_retained = np.ones(len(indicator_mask), dtype=bool)
    is_retained[list(reasons)] = False
    repeated = _find_repeated_categories(statistics, encoding, np.flatnonzero(is_retained & indicator_mask))
    reasons |= dict.fromkeys(repeated.tolist(), _REPEATED_REASON)
    is_retained[repeated] = False
    columns = np.concatenate(
        [np.flatnonzero(is_retained & indicator_mask), np.flatnonzero(is_retained & ~indicator_mask)]
    )
    if missing_mask is None:
        dependencies = _find_dependencies(statistics.select_columns(columns), training_set, columns, indicator_mask)
    else:
        dependencies = _find_dependencies_with_missing_values(missing_mask, training_set, columns, indicator_mask)
    for column, sources in dependencies.items():
        reasons[column] = f"it follows exactly from {format_names(statistics.features[source] for source in sources)}"
    return reasons


def _find_label_copies(statistics: ClassStatistics, encoding: Encoding, observed_counts: Indices) -> Mask:
    """Return the mask of the terms of categories whose levels correspond one to one to the classes."""
    constant, copies = ~statistics.matrices.diagonals.any(axis=0), np.zeros_like(encoding.indicator_mask)
    for columns in find_category_columns(encoding):
        if constant[columns].all():
            copies[columns] = is_label_copy(build_block(columns, observed_counts, statistics.means), observed_counts)
    return copies


def _find_repeated_categories(statistics: ClassStatistics, encoding: Encoding, columns: Indices) -> Indices:
    """Return those of the indicator `columns` whose whole category is a linear function of earlier categories."""
    independent = find_independent_columns(_merge_classes(statistics.select_columns(columns)).within_correlations)
    if independent.sum() >= statistics.counts.sum() - len(statistics.counts):  # too few rows to detect a dependency
        return columns[:0]
    feature_indices = encoding.feature_indices[columns]
    return columns[~np.isin(feature_indices, feature_indices[independent])]


def _merge_classes(statistics: ClassStatistics) -> ClassStatistics:
    """Return the statistics of all rows as one class."""
    counts = statistics.counts
    mean = counts @ statistics.means / counts.sum()
    offsets = np.where(np.ptp(statistics.means[counts > 0], axis=0) > 0, statistics.means - mean, 0)
    total = statistics.within_scatter + offsets.T * counts @ offsets
    return replace(
        statistics, counts=counts.sum(keepdims=True), means=mean[None], matrices=DenseCovariance(total[None])
    )


def _find_constant_columns(statistics: ClassStatistics, indicator_mask: Mask, label_copies: Mask) -> dict[int, str]:
    is_constant = (~statistics.matrices.diagonals.any(axis=0) & ~indicator_mask) | label_copies
    if not is_constant.any():
        return {}
    has_different_means = np.ptp(statistics.means, axis=0) > estimate_rounding_error(statistics.means).max(axis=0)
    if leaking_names := statistics.get_feature_names(
        is_constant & has_different_means & (~indicator_mask | is_constant.all())
    ):
        raise GDAError(
            f"{format_names(leaking_names)} {'is' if len(leaking_names) == 1 else 'are'} constant within every class "
            "but different between classes, which indicates label leakage. Leave that out of the features.",
            *build_exclusion_remedies(leaking_names, statistics.get_feature_names(~is_constant | has_different_means)),
            code="label_leakage",
        )
    if is_constant.all():
        raise GDAError(
            f"No feature varies: every row has the same {format_names(statistics.features)}. Choose other columns.",
            code="invalid_feature",
        )
    return {
        column: _REPEATED_REASON if has_different_means[column] else CONSTANT_REASON
        for column in np.flatnonzero(is_constant).tolist()
    }


def _find_dependencies_with_missing_values(
    missing_mask: Mask, training_set: TrainingSet, columns: Indices, indicator_mask: Mask
) -> dict[int, list[int]]:
    """Return the dependencies in the complete rows that also hold in every row where their columns are observed."""

    def find_in_complete_rows(columns: Indices) -> dict[int, list[int]]:
        complete = training_set.take_rows(np.flatnonzero(~missing_mask[:, columns].any(axis=1)))
        if len(complete.class_indices) < 2:
            return {}
        statistics = compute_class_statistics(complete.take_columns(columns), "pooled")
        is_varying = (statistics.within_scatter.diagonal() > 0) | indicator_mask[columns]
        return _find_dependencies(statistics.select_columns(is_varying), complete, columns[is_varying], indicator_mask)

    return {
        column: sources
        for column, sources in find_in_complete_rows(columns).items()
        if column in find_in_complete_rows(np.array([*sources, column]))
    }


def _find_dependencies(
    statistics: ClassStatistics, training_set: TrainingSet, columns: Indices, indicator_mask: Mask
) -> dict[int, list[int]]:
    """Return the source columns of each numeric column that is a linear function of earlier ones.

    `statistics` are those of `columns`, indicators first. Too few rows also make the within-class scatter singular, so
    a dependency must hold between the class means too, and the degrees of freedom must exceed the rank.
    """
    is_numeric = ~indicator_mask[columns]
    if not is_numeric.any():
        return {}
    if not find_independent_columns(statistics.select_columns(~is_numeric).within_correlations).all():
        statistics = _merge_classes(statistics)  # so that a level that identifies a class can be a source
        is_usable = is_numeric | find_independent_columns(statistics.within_correlations)
        statistics, columns = statistics.select_columns(is_usable), columns[is_usable]
    counts, means = statistics.counts[statistics.counts > 0], statistics.means[statistics.counts > 0]
    standard_deviations, correlations = standardize_covariances(statistics.within_scatter / counts.sum())
    is_independent = find_independent_columns(correlations)
    if is_independent.all() or is_independent.sum() >= counts.sum() - len(counts):
        return {}
    cross_correlations = correlations[np.ix_(is_independent, ~is_independent)]
    weights = np.linalg.solve(correlations[np.ix_(is_independent, is_independent)], cross_correlations)
    offsets = (means - counts @ means / counts.sum()) / standard_deviations
    mean_residuals = np.abs(offsets[:, ~is_independent] - offsets[:, is_independent] @ weights)
    unexplained = np.maximum(1 - (cross_correlations * weights).sum(axis=0), 0)
    tolerance = 1e-7 + estimate_rounding_error(means / standard_deviations).max()
    if (mean_residuals > tolerance + 6 * np.sqrt(unexplained / counts[:, None])).any():
        return {}
    _, block = next(training_set.matrix.take_columns(columns).iter_blocks(_MAX_VERIFICATION_ROWS))
    if not _is_typical_dependency(block / standard_deviations, is_independent, weights):
        return {}
    return {
        column: columns[is_independent][np.abs(column_weights) > np.sqrt(COLLINEARITY_TOLERANCE)].tolist()
        for column, column_weights in zip(columns[~is_independent].tolist(), weights.T, strict=True)
    }


def _is_typical_dependency(block: Floats, is_independent: Mask, weights: Floats) -> bool:
    """Return whether the median residual is small. One extreme row, such as a missing code, can mimic a dependency."""
    columns = np.stack(
        [block[:, ~is_independent], block[:, ~is_independent] - block[:, is_independent] @ weights], axis=1
    )
    deviations, unexplained = compute_column_medians(np.abs(columns - compute_column_medians(columns)))
    return not ((deviations > 0) & (unexplained > 0.01 * deviations)).any()
