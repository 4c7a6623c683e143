"""Diagnosis of singular covariances: errors that name the classes and columns, with remedies that resolve them."""

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.covariance.protocol import CovarianceStack
from gda.core.fit_options import FitOptions
from gda.core.remedies import (
    USE_AUTO_SHRINKAGE,
    USE_DIAGONAL_LDA,
    USE_HALF_SHRINKAGE,
    USE_LDA,
    USE_POOLING,
    USE_SHRUNK_LDA,
    build_exclusion_remedies,
)
from gda.errors import GDAError, Remedy
from gda.utils.array_types import Floats
from gda.utils.formatting import format_count, format_names, quote_name
from gda.utils.linalg import find_independent_columns, get_diagonals, standardize_covariances, try_cholesky


def explain_singular_covariance(
    statistics: ClassStatistics, options: FitOptions, estimate: CovarianceStack
) -> GDAError:
    """Return the error for `estimate`, which was made from `statistics` under `options` and has a singular matrix."""
    if not statistics.matrices.is_dense:
        return _explain_low_rank_singularity(statistics, options, estimate)
    covariances = estimate.dense.matrices
    correlations = standardize_covariances(covariances)[1]
    singular_correlations = {k: matrix for k, matrix in enumerate(correlations) if try_cholesky(matrix) is None}
    if not singular_correlations:
        return GDAError(
            "Too few rows have values in the same columns to estimate a covariance.",
            USE_DIAGONAL_LDA,
            code="too_few_rows",
        )
    can_pool = try_cholesky(statistics.within_correlations) is not None
    if not can_pool and (options.pooling_weight > 0 or options.needs_full_rank):
        return _explain_pooled_singularity(statistics, options, singular_correlations)
    if options.pooling_weight > 0:
        return GDAError(
            f"pooling={options.pooling:g} is too small to make every covariance invertible. Increase it.",
            USE_LDA,
            code="singular_covariance",
        )

    remedies = [USE_LDA, USE_POOLING] if can_pool else [USE_SHRUNK_LDA]
    remedy_text = "LDA or pooling" if can_pool else "LDA with shrinkage"
    p = len(statistics.features)
    min_rows = options.compute_min_class_size(p)
    if small_classes := [k for k in singular_correlations if statistics.counts[k] < min_rows]:
        names = statistics.classes[small_classes].tolist()
        sizes = ", ".join(
            f"{quote_name(statistics.classes[k])} has {statistics.counts[k]:,}" for k in small_classes[:8]
        )
        if len(small_classes) == len(singular_correlations) <= len(statistics.classes) - 2:
            remedies.append(Remedy(f"Leave out {format_names(names, max_count=3)}", {"without_classes": names}))
        shrinkage = "shrinkage, " if _build_shrinkage_remedies(options, singular_correlations) else ""
        return GDAError(
            f"{options.title} on {format_count(p, 'feature')} needs at least {min_rows:,} rows in each class, "
            f"but {sizes}. Use {shrinkage}{remedy_text}, or add rows.",
            *remedies,
            code="too_few_rows",
        )

    k = min(singular_correlations)
    is_constant = get_diagonals(covariances[k]) == 0
    columns = statistics.get_feature_names(
        is_constant if is_constant.any() else ~find_independent_columns(correlations[k])
    )
    return GDAError(
        f"Within class {quote_name(statistics.classes[k])}, {format_names(columns)} "
        f"{'does not vary' if is_constant.any() else 'follows exactly from the other features'}, "
        f"so that class's covariance is singular and {options.title} cannot use it. "
        f"Use {remedy_text}, or leave the column out.",
        *remedies,
        *_build_column_remedies(statistics, singular_correlations),
        code="singular_covariance",
    )


def _explain_pooled_singularity(
    statistics: ClassStatistics, options: FitOptions, singular_correlations: dict[int, Floats]
) -> GDAError:
    n, K, p = int(statistics.counts.sum()), len(statistics.classes), len(statistics.features)
    remedies = _build_shrinkage_remedies(options, singular_correlations)
    if options.kind != "lda" or not remedies:
        remedies.append(USE_SHRUNK_LDA)
    if p > n - K:
        return _build_too_few_rows_error(statistics, options, remedies)
    columns = statistics.get_feature_names(~find_independent_columns(statistics.within_correlations))
    has_enough_rows = statistics.counts.min() >= options.compute_min_class_size(p)
    return GDAError(
        f"Within every class, {format_names(columns)} follows from the other features, so the covariance is singular. "
        "It may be derived from the label, or one extreme row may dominate the scatter. "
        "Leave it out, or use shrinkage.",
        *(_build_column_remedies(statistics, singular_correlations) if has_enough_rows else []),
        *remedies,
        code="singular_covariance",
    )


def _explain_low_rank_singularity(
    statistics: ClassStatistics, options: FitOptions, estimate: CovarianceStack
) -> GDAError:
    is_constant = estimate.diagonals == 0
    if not is_constant.any():
        shrink = USE_HALF_SHRINKAGE if options.shrinkage else USE_AUTO_SHRINKAGE
        return _build_too_few_rows_error(
            statistics, options, [shrink] if options.kind == "lda" else [shrink, USE_SHRUNK_LDA]
        )
    k = is_constant.any(axis=1).argmax()
    return GDAError(
        f"Within class {quote_name(statistics.classes[k])}, "
        f"{format_names(statistics.get_feature_names(is_constant[k]))} does not vary, so "
        f"{options.title} cannot use it. Use LDA with shrinkage or pooling, or leave the column out.",
        *([USE_SHRUNK_LDA] if options.needs_full_rank else [USE_SHRUNK_LDA, USE_POOLING]),
        code="singular_covariance",
    )


def _build_too_few_rows_error(statistics: ClassStatistics, options: FitOptions, remedies: list[Remedy]) -> GDAError:
    n, K, p = int(statistics.counts.sum()), len(statistics.classes), len(statistics.features)
    return GDAError(
        f"{format_count(p, 'feature')} are more than {format_count(n, 'row')} in {K} classes can support (at most "
        f"{n - K:,}). Use {'more ' if options.shrinkage else ''}shrinkage (“auto” chooses how much), or add rows.",
        *remedies,
        code="too_few_rows",
    )


def _build_shrinkage_remedies(options: FitOptions, singular_correlations: dict[int, Floats]) -> list[Remedy]:
    """Return a shrinkage remedy, unless a variance is 0: shrinkage does not change variances."""
    if not all(get_diagonals(matrix).all() for matrix in singular_correlations.values()):
        return []
    return [USE_HALF_SHRINKAGE if options.shrinkage else USE_AUTO_SHRINKAGE]


def _build_column_remedies(statistics: ClassStatistics, singular_correlations: dict[int, Floats]) -> list[Remedy]:
    """Return the remedy that excludes every column that is constant or collinear in some class."""
    is_independent = np.logical_and.reduce(
        [find_independent_columns(matrix) for matrix in singular_correlations.values()]
    )
    return build_exclusion_remedies(
        statistics.get_feature_names(~is_independent), list(dict.fromkeys(statistics.features))
    )
