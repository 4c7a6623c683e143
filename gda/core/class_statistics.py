"""Sufficient statistics of each class (counts, means and scatter), computed in one pass."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal

import numpy as np

from gda.core.covariance.dense import DenseCovariance, check_dense_size
from gda.core.covariance.low_rank import LowRankCovariance
from gda.core.covariance.protocol import CovarianceStack
from gda.core.remedies import build_exclusion_remedies
from gda.core.training_set import TrainingSet
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices, Labels, Mask
from gda.utils.chunks import CACHE_CELLS, map_row_chunks
from gda.utils.formatting import format_names
from gda.utils.linalg import standardize_covariances

# What is stored: each class's matrix, their sum, each class's diagonal, or the residuals as a low-rank factor.
type ScatterForm = Literal["each", "pooled", "diagonal", "residuals"]

_RELATIVE_ROUNDING_ERROR = 8 * np.finfo(np.float64).eps  # Of a standard deviation, relative to the mean.
_MAX_MAGNITUDE = 1e140  # Squares of values from its reciprocal up to it neither overflow nor underflow.


class MissingValuesError(ArithmeticError):
    """The rows have missing values, so their statistics need imputation first."""


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """Counts, means and centered scatter of each class, or of each component of a mixture."""

    classes: Labels
    features: tuple[str, ...]  # the column names; for a model, its terms
    counts: np.ndarray  # (K,); fractional for components
    means: Floats  # (K, p)
    matrices: CovarianceStack  # the scatter of each class, or their sum

    @property
    def scatter(self) -> Floats:
        """(K, p, p), or (1, p, p) if pooled. Raises `GDAError` if only the diagonals are stored."""
        if self.matrices.is_diagonal:
            raise GDAError(
                f"A diagonal model over {len(self.features):,} features keeps no correlations. Choose fewer features.",
                code="unsupported_operation",
            )
        return self.matrices.dense.matrices

    @property
    def within_scatter(self) -> Floats:
        """The pooled within-class scatter, (p, p)."""
        return self.scatter.sum(axis=0)

    @property
    def within_correlations(self) -> Floats:
        """The pooled within-class correlations, (p, p)."""
        return standardize_covariances(self.within_scatter)[1]

    def get_feature_names(self, column_mask: Mask) -> list[str]:
        """Return the distinct names of the columns in `column_mask` (p,)."""
        return list(dict.fromkeys(self.features[column] for column in np.flatnonzero(column_mask)))

    def select_columns(self, columns: Mask | Indices) -> ClassStatistics:
        """Return the statistics of `columns`, a mask or indices."""
        if columns.dtype == bool and columns.all():
            return self
        features = tuple(self.features[column] for column in np.arange(len(self.features))[columns])
        return replace(
            self, features=features, means=self.means[:, columns], matrices=self.matrices.select_columns(columns)
        )

    def add_scatter(self, scatter: Floats) -> ClassStatistics:
        """Return statistics with `scatter`, (p, p) or a diagonal, divided among the classes by their counts."""
        if not scatter.any():
            return self
        proportions = self.counts / self.counts.sum() if len(self.matrices) > 1 else np.ones(1)
        return replace(self, matrices=self.matrices.add_scatter(scatter, proportions))

    def merge_statistics(self, other: ClassStatistics) -> ClassStatistics:
        """Return the statistics of the union of both sets of rows. Both must have dense scatter."""
        counts = self.counts + other.counts
        proportions = other.counts / np.maximum(counts, 1e-300)
        mean_differences = other.means - self.means
        weighted_offsets = np.sqrt(self.counts * proportions)[:, None] * mean_differences
        scatter = self.scatter + other.scatter + _compute_outer_products(weighted_offsets, len(self.scatter))
        return replace(
            self,
            counts=counts,
            means=self.means + proportions[:, None] * mean_differences,
            matrices=DenseCovariance(scatter),
        )


def estimate_rounding_error(means: Floats) -> Floats:
    """Return the standard deviation that rounding error alone gives to values of the magnitude of `means`."""
    return _RELATIVE_ROUNDING_ERROR * np.abs(means)


def count_observed(training_set: TrainingSet, missing_mask: Mask | None) -> Indices:
    """Return each class's number of observed values in each column, (K, p)."""
    if missing_mask is None:
        return np.broadcast_to(
            training_set.class_counts[:, None], (len(training_set.classes), len(training_set.matrix.names))
        )
    return np.array(
        [(~missing_mask[training_set.class_indices == k]).sum(axis=0) for k in range(len(training_set.classes))]
    )


def compute_class_statistics(training_set: TrainingSet, scatter_form: ScatterForm = "each") -> ClassStatistics:
    """Return the statistics of numeric rows, with the scatter stored as `scatter_form`.

    Raises `MissingValuesError` if a value is NaN, and `GDAError` if one is infinite or too extreme to square, or if
    dense scatter would exceed the memory limit.
    """
    matrix, K, p = training_set.matrix, len(training_set.classes), len(training_set.matrix.names)
    if scatter_form in ("each", "pooled"):
        check_dense_size(K if scatter_form == "each" else 1, p, can_fit_lda=len(matrix) - K >= p)
    # Each chunk allocates a scatter, which must be small relative to its rows.
    min_chunk_rows = {"each": 4 * K * p, "pooled": 4 * p}.get(scatter_form, len(matrix))
    with np.errstate(all="ignore"):
        chunk_statistics = map_row_chunks(
            partial(_reduce_chunk, training_set, scatter_form), len(matrix), p + 2, min_chunk_rows
        )
        statistics = reduce(ClassStatistics.merge_statistics, chunk_statistics)
        _check_magnitudes(statistics)
    return _remove_rounding_error(statistics)


@np.errstate(all="ignore")
def _reduce_chunk(training_set: TrainingSet, scatter_form: ScatterForm, chunk: slice) -> ClassStatistics:
    """Return the statistics of `chunk`. Each class is shifted by its first block's mean, to avoid cancellation."""
    matrix, K, p = training_set.matrix, len(training_set.classes), len(training_set.matrix.names)
    counts, origins, sums = np.zeros(K, dtype=np.int64), np.zeros((K, p)), np.zeros((K, p))
    scatter = np.zeros({"each": (K, p, p), "pooled": (1, p, p)}.get(scatter_form, (K, p)))
    block_size = len(matrix) if scatter_form == "residuals" else _choose_block_size(len(matrix), K, p)
    ones = np.ones(min(block_size, len(matrix)))
    for span, block in matrix.iter_blocks(block_size, chunk):
        class_indices = training_set.class_indices[span]
        block_counts = np.bincount(class_indices, minlength=K)
        grouped, stop = block.take(class_indices.argsort(kind="stable"), axis=0), 0
        for k, count in enumerate(block_counts.tolist()):
            if count:
                class_rows, stop = grouped[stop : stop + count], stop + count
                if not counts[k]:
                    origins[k] = ones[:count] @ class_rows / count
                class_rows -= origins[k]
                sums[k] += ones[:count] @ class_rows
                if scatter_form == "each":
                    scatter[k] += class_rows.T @ class_rows
                elif scatter_form == "diagonal":
                    scatter[k] += np.einsum("np,np->p", class_rows, class_rows)
        if scatter_form == "pooled":
            scatter[0] += grouped.T @ grouped
        counts += block_counts
        if not np.isfinite(sums).all():
            matrix.check_finite(span.start, block)
            if np.isnan(block).any():
                raise MissingValuesError
    shifts = sums / np.maximum(counts, 1)[:, None]
    weighted_offsets = shifts * np.sqrt(counts)[:, None]
    matrices: CovarianceStack
    if scatter_form == "residuals":
        for class_rows, shift in zip(np.split(grouped, counts.cumsum()[:-1]), shifts, strict=True):
            class_rows -= shift
        matrices = LowRankCovariance(scatter, grouped, np.eye(K).repeat(counts, axis=1))
    elif scatter_form == "diagonal":
        matrices = LowRankCovariance.from_diagonals(scatter - weighted_offsets**2)
    else:
        scatter -= _compute_outer_products(weighted_offsets, len(scatter))
        matrices = DenseCovariance(scatter)
    return ClassStatistics(training_set.classes, matrix.names, counts, origins + shifts, matrices)


def _compute_outer_products(vectors: Floats, matrix_count: int) -> Floats:
    """Return the outer product (K, p, p) of each of `vectors` (K, p), or their sum if `matrix_count` is 1."""
    return (vectors.T @ vectors)[None] if matrix_count == 1 else vectors[:, :, None] * vectors[:, None, :]


def _choose_block_size(row_count: int, class_count: int, feature_count: int) -> int:
    """Return a row count that fits the cache or amortizes a product per class, bounded by the table's size."""
    preferred_rows = max(2 * CACHE_CELLS // (feature_count + 1), 512 * class_count)
    max_cells = min(max(row_count * feature_count // 10, 8 * CACHE_CELLS), 32 * CACHE_CELLS)
    return min(preferred_rows, max_cells // feature_count)


def _remove_rounding_error(statistics: ClassStatistics) -> ClassStatistics:
    """Set to 0 the scatter of columns that are constant up to rounding error."""
    matrices, counts = statistics.matrices, statistics.counts[:, None]
    rounding_scatter = counts * estimate_rounding_error(statistics.means) ** 2
    constant_mask = matrices.diagonals <= (rounding_scatter.sum(axis=0) if len(matrices) == 1 else rounding_scatter)
    return replace(statistics, matrices=matrices.zero_columns(constant_mask)) if constant_mask.any() else statistics


def _check_magnitudes(statistics: ClassStatistics) -> None:
    standard_deviations = np.sqrt(np.abs(statistics.matrices.diagonals).max(axis=0) / statistics.counts.sum())
    magnitudes = np.abs(statistics.means).max(axis=0) + standard_deviations
    if (is_extreme := ~(magnitudes < _MAX_MAGNITUDE) | ((magnitudes > 0) & (magnitudes < 1 / _MAX_MAGNITUDE))).any():
        names = statistics.get_feature_names(is_extreme)
        raise GDAError(
            f"The values of {format_names(names)} are too large or too small to square. Change their units.",
            *build_exclusion_remedies(names, statistics.features),
            code="invalid_value",
        )
