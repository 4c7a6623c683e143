"""The interface that dense and low-rank covariances share."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

from gda.core.covariance.conditional import ConditionalGaussian
from gda.core.covariance.dense import DenseCovariance
from gda.core.covariance.low_rank import LowRankCovariance
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.utils.array_types import Floats, Mask


class CovarianceStack(Protocol):
    """A stack of G covariance or scatter matrices over p columns. G is 1 if all Gaussians share one matrix."""

    def __len__(self) -> int: ...

    @property
    def is_dense(self) -> bool:
        """Whether every entry is stored, so that `dense` costs nothing."""

    @property
    def is_diagonal(self) -> bool:
        """Whether only the diagonals are stored."""

    @property
    def dense(self) -> DenseCovariance:
        """The matrices with every entry. Raises `GDAError` if they would exceed `MAX_MODEL_BYTES`."""

    @property
    def low_rank(self) -> LowRankCovariance | None:
        """The diagonal-plus-low-rank factorization, or None if the matrices are stored without one."""

    @property
    def diagonals(self) -> Floats:
        """(G, p)"""

    @property
    def log_normalizers(self) -> Floats:
        """−½ log|Σ| of each matrix, (G,). Raises `SingularCovarianceError` if one is singular."""

    def combine_matrices(self, linear_map: Callable[[Floats], Floats]) -> Self:
        """Return the matrices that result from a linear function of the stack's first axis."""

    def select_columns(self, columns: Any) -> Self:
        """Return the submatrices of `columns`: a mask, indices or a slice."""

    def shrink_to_diagonal(self, intensities: Floats | float, variances: Floats | None = None) -> Self:
        """Shrink each matrix by `intensities` (G,) toward the diagonal `variances` (G, p), by default its own."""

    def pool_columns(self, pooled: Self, column_mask: Mask) -> Self:
        """Take from `pooled` the covariance of the columns in `column_mask`, and the others' regression on them."""

    def add_scatter(self, scatter: Floats, proportions: Floats) -> Self:
        """Add `proportions[g]` of `scatter` to matrix g. `scatter` is a diagonal (p,), or (p, p) if `is_dense`."""

    def zero_columns(self, constant_mask: Mask) -> Self:
        """Return the matrices with the rows and columns in `constant_mask` (G, p) set to 0. Overwrites the arrays."""

    def build_scatter(
        self, residuals: Sequence[Floats], scales: Floats, missing_scatters: Sequence[Floats | None]
    ) -> Self:
        """Return scatter in the same representation: `scale × RᵀR + missing_scatter` for each R (n, p) of `residuals`.

        A missing scatter is as for `add_scatter`. A dense stack of one matrix gets the sum.
        """

    def sum_squared_correlations(self, variances: Floats) -> Floats:
        """Return the squared Frobenius norm (G,) of each matrix, standardized by `variances` (G, p)."""

    def compute_min_eigenvalues(self) -> Floats:
        """Return the smallest eigenvalue (G,) of each correlation matrix, or a lower bound on it."""

    def project_onto_axes(self, axes: Floats) -> Floats:
        """Return the covariances (G, r, r) along `axes` (p, r)."""

    def multiply_vectors(self, g: int, vectors: Floats) -> Floats:
        """Return `vectors` Σ for matrix `g`, (n, p)."""

    def solve_system(self, g: int, vectors: Floats) -> Floats:
        """Return `vectors` Σ⁻¹ for matrix `g`, (n, p)."""

    def compute_squared_mahalanobis(self, g: int, residuals: Floats) -> Floats:
        """Return r Σ⁻¹ rᵀ (n,) under matrix `g` for each row r of `residuals` (n, p)."""

    def condition_on_observed(self, g: int, missing_patterns: MissingPatterns) -> ConditionalGaussian:
        """Return the distribution under matrix `g` of each row's missing values given its observed values."""
