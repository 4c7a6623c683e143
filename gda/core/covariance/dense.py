"""Dense covariance matrices, inverted by Cholesky factorization."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gda.core.covariance.conditional import DenseConditional
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.core.remedies import USE_DIAGONAL_LDA, USE_LDA, USE_SHRUNK_LDA
from gda.errors import GDAError
from gda.limits import MAX_MODEL_BYTES, MEGABYTE
from gda.utils.array_types import Floats, Mask
from gda.utils.linalg import (
    get_diagonals,
    invert_lower_triangular,
    multiply_matrices,
    standardize_covariances,
    try_cholesky,
)


class SingularCovarianceError(ArithmeticError):
    """A covariance is not invertible. The caller converts this to a `GDAError` that names the cause."""


def check_dense_size(matrix_count: int, feature_count: int, can_fit_lda: bool = True) -> None:
    """Raise `GDAError` if the matrices would exceed `MAX_MODEL_BYTES`. Plain LDA is a remedy only if `can_fit_lda`."""
    if (byte_count := 8 * matrix_count * feature_count**2) <= MAX_MODEL_BYTES:
        return
    size_text = (
        f"{feature_count:,} features needs {byte_count // MEGABYTE:,} MB, "
        f"and the limit is {MAX_MODEL_BYTES // MEGABYTE} MB"
    )
    if 8 * feature_count**2 > MAX_MODEL_BYTES:
        raise GDAError(
            f"A full covariance over {size_text}. Use a diagonal model, or fewer features.",
            USE_DIAGONAL_LDA,
            code="limit_exceeded",
        )
    raise GDAError(
        f"A covariance for each of {matrix_count} classes over {size_text}. "
        "Use LDA, which keeps one, or choose fewer features.",
        *([USE_LDA, USE_SHRUNK_LDA] if can_fit_lda else [USE_SHRUNK_LDA]),
        code="limit_exceeded",
    )


@dataclass(frozen=True, eq=False)
class DenseCovariance:
    """A `CovarianceStack` that stores every entry."""

    matrices: Floats  # (G, p, p)
    is_dense, is_diagonal, low_rank = True, False, None

    def __len__(self) -> int:
        return len(self.matrices)

    @property
    def diagonals(self) -> Floats:
        return get_diagonals(self.matrices)

    @property
    def dense(self) -> DenseCovariance:
        return self

    def combine_matrices(self, linear_map: Callable[[Floats], Floats]) -> DenseCovariance:
        return DenseCovariance(linear_map(self.matrices))

    def select_columns(self, columns: Any) -> DenseCovariance:
        return DenseCovariance(self.matrices[:, columns][:, :, columns])

    def shrink_to_diagonal(self, intensities: Floats | float, variances: Floats | None = None) -> DenseCovariance:
        weights = np.reshape(intensities, (-1, 1))
        matrices = self.matrices * (1 - weights[:, :, None])
        columns = np.arange(matrices.shape[-1])
        matrices[:, columns, columns] += weights * (self.diagonals if variances is None else variances)
        return DenseCovariance(matrices)

    def pool_columns(self, pooled: DenseCovariance, column_mask: Mask) -> DenseCovariance:
        pooled_matrix = pooled.matrices[0]
        residual_map = np.diag(~column_mask).astype(np.float64)  # maps a row to its regression residual
        slopes = np.linalg.lstsq(
            pooled_matrix[np.ix_(column_mask, column_mask)], pooled_matrix[np.ix_(column_mask, ~column_mask)]
        )[0]
        residual_map[np.ix_(~column_mask, column_mask)] = -slopes.T
        differences = residual_map @ (self.matrices - pooled_matrix) @ residual_map.T
        return DenseCovariance(pooled_matrix + (differences + differences.mT) / 2)

    def add_scatter(self, scatter: Floats, proportions: Floats) -> DenseCovariance:
        return DenseCovariance(
            self.matrices + np.multiply.outer(proportions, np.diag(scatter) if scatter.ndim == 1 else scatter)
        )

    def zero_columns(self, constant_mask: Mask) -> DenseCovariance:
        self.matrices[constant_mask[:, :, None] | constant_mask[:, None, :]] = 0
        return self

    def build_scatter(
        self, residuals: Sequence[Floats], scales: Floats, missing_scatters: Sequence[Floats | None]
    ) -> DenseCovariance:
        scatter = np.zeros_like(self.matrices)
        for g, (rows, scale, missing_scatter) in enumerate(zip(residuals, scales, missing_scatters, strict=True)):
            scatter[g % len(self)] += scale * (rows.T @ rows)
            if missing_scatter is not None:
                scatter[g % len(self)] += missing_scatter if missing_scatter.ndim == 2 else np.diag(missing_scatter)
        return DenseCovariance(scatter)

    def compute_min_eigenvalues(self) -> Floats:
        return np.linalg.eigvalsh(standardize_covariances(self.matrices)[1])[:, 0]

    def sum_squared_correlations(self, variances: Floats) -> Floats:
        scales = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
        correlations = self.matrices * scales[:, :, None]
        correlations *= scales[:, None, :]
        return np.einsum("kij,kij->k", correlations, correlations)

    def project_onto_axes(self, axes: Floats) -> Floats:
        return axes.T @ self.matrices @ axes

    def multiply_vectors(self, g: int, vectors: Floats) -> Floats:
        return vectors @ self.matrices[g]

    @cached_property
    def whiteners(self) -> Floats:
        """Lower triangular W (G, p, p) with W Σ Wᵀ = I. Raises `SingularCovarianceError` if a matrix is singular."""
        standard_deviations, correlations = standardize_covariances(self.matrices)
        if (factors := try_cholesky(correlations)) is None:
            raise SingularCovarianceError
        whiteners = invert_lower_triangular(factors)
        whiteners /= standard_deviations[:, None, :]
        return whiteners

    @cached_property
    def log_normalizers(self) -> Floats:
        return np.log(get_diagonals(self.whiteners)).sum(axis=1)

    def solve_system(self, g: int, vectors: Floats) -> Floats:
        return vectors @ self.whiteners[g].T @ self.whiteners[g]

    def compute_squared_mahalanobis(self, g: int, residuals: Floats) -> Floats:
        whitened = multiply_matrices(self.whiteners[g], residuals.T)
        return np.einsum("pn,pn->n", whitened, whitened)

    def condition_on_observed(self, g: int, missing_patterns: MissingPatterns) -> DenseConditional:
        return DenseConditional(missing_patterns, self.matrices[g], self.whiteners[g])
