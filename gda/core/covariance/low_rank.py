"""Diagonal and diagonal-plus-low-rank covariance matrices, inverted by the Woodbury identity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gda.core.covariance.conditional import LowRankConditional, WoodburyFactor
from gda.core.covariance.dense import DenseCovariance, SingularCovarianceError, check_dense_size
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.utils.array_types import Floats, Mask
from gda.utils.linalg import COLLINEARITY_TOLERANCE, get_diagonals, invert_lower_triangular


@dataclass(frozen=True, eq=False)
class LowRankCovariance:
    """A `CovarianceStack` whose matrix g is diag(base[g]) + basisᵀ diag(weights[g]) basis.

    All matrices share the basis, so pooling combines only `base` and `weights`.
    """

    base: Floats  # (G, p)
    basis: Floats  # (r, p)
    weights: Floats  # (G, r)
    is_dense = False

    @classmethod
    def from_diagonals(cls, variances: Floats) -> LowRankCovariance:
        """Return the diagonal matrices of `variances` (G, p)."""
        return cls(np.ascontiguousarray(variances), np.empty((0, variances.shape[1])), np.empty((len(variances), 0)))

    def __len__(self) -> int:
        return len(self.base)

    @property
    def is_diagonal(self) -> bool:
        return not len(self.basis)

    @property
    def low_rank(self) -> LowRankCovariance:
        return self

    @cached_property
    def diagonals(self) -> Floats:
        return self.base + self.weights @ np.square(self.basis) if len(self.basis) else self.base

    @cached_property
    def dense(self) -> DenseCovariance:
        G, p = self.base.shape
        check_dense_size(G, p)
        matrices = np.array([self.basis.T * basis_weights @ self.basis for basis_weights in self.weights])
        matrices[:, np.arange(p), np.arange(p)] += self.base
        return DenseCovariance(matrices)

    def combine_matrices(self, linear_map: Callable[[Floats], Floats]) -> LowRankCovariance:
        return LowRankCovariance(linear_map(self.base), self.basis, linear_map(self.weights))

    def select_columns(self, columns: Any) -> LowRankCovariance:
        return LowRankCovariance(self.base[:, columns], self.basis[:, columns], self.weights)

    def shrink_to_diagonal(self, intensities: Floats | float, variances: Floats | None = None) -> LowRankCovariance:
        target_weights, target = np.reshape(intensities, (-1, 1)), self.diagonals if variances is None else variances
        return LowRankCovariance(
            (1 - target_weights) * self.base + target_weights * target, self.basis, (1 - target_weights) * self.weights
        )

    def pool_columns(self, pooled: LowRankCovariance, column_mask: Mask) -> LowRankCovariance:
        base = np.where(column_mask, pooled.base, self.base)
        if self.is_diagonal:
            return LowRankCovariance.from_diagonals(base)
        weighted = np.sqrt(pooled.weights.T) * self.basis
        explained = (
            self.basis[:, column_mask] @ np.linalg.lstsq(weighted[:, column_mask], weighted, COLLINEARITY_TOLERANCE)[0]
        )
        weights = np.hstack([np.broadcast_to(pooled.weights, self.weights.shape), self.weights])
        return LowRankCovariance(
            base, np.vstack([explained, np.where(column_mask, 0, self.basis - explained)]), weights
        )

    def add_scatter(self, scatter: Floats, proportions: Floats) -> LowRankCovariance:
        return LowRankCovariance(self.base + np.outer(proportions, scatter), self.basis, self.weights)

    def zero_columns(self, constant_mask: Mask) -> LowRankCovariance:
        self.base[constant_mask], self.basis[constant_mask[self.weights.argmax(axis=0)]] = 0, 0
        return LowRankCovariance(self.base, self.basis, self.weights)  # without the cached diagonals

    def build_scatter(
        self, residuals: Sequence[Floats], scales: Floats, missing_scatters: Sequence[Floats | None]
    ) -> LowRankCovariance:
        base = np.array([np.zeros(self.base.shape[1]) if scatter is None else scatter for scatter in missing_scatters])
        if self.is_diagonal:
            squares = np.array([np.einsum("np,np->p", rows, rows) for rows in residuals])
            return LowRankCovariance.from_diagonals(base + scales[:, None] * squares)
        return LowRankCovariance(
            base, np.vstack(residuals), np.diag(scales).repeat([len(rows) for rows in residuals], axis=1)
        )

    def compute_min_eigenvalues(self) -> Floats:
        return (self.base / self.diagonals).min(axis=1)

    def sum_squared_correlations(self, variances: Floats) -> Floats:
        """Requires `base` to be 0."""
        grams = (self._compute_gram_matrix(g, np.where(row > 0, row, np.inf)) for g, row in enumerate(variances))
        return np.array([np.vdot(gram, gram) for gram in grams])

    def project_onto_axes(self, axes: Floats) -> Floats:
        projected_basis = self.basis @ axes
        parts = zip(self.base, self.weights, strict=True)
        return np.array(
            [axes.T * base @ axes + projected_basis.T * weights @ projected_basis for base, weights in parts]
        )

    def multiply_vectors(self, g: int, vectors: Floats) -> Floats:
        return vectors * self.base[g] + vectors @ self.basis.T * self.weights[g] @ self.basis

    @cached_property
    def log_normalizers(self) -> Floats:
        if not (self.base > COLLINEARITY_TOLERANCE * self.diagonals).all():
            raise SingularCovarianceError
        log_normalizers = -0.5 * np.log(self.base).sum(axis=1)
        if len(self.basis):
            log_normalizers += [np.log(get_diagonals(factor.whitener)).sum() for factor in self._factors]
        return log_normalizers

    def solve_system(self, g: int, vectors: Floats) -> Floats:
        scaled = vectors / self.base[g]
        if len(self.basis):
            basis, roots, _, whitener = self._factors[g]
            scaled -= (scaled @ basis.T * roots) @ whitener.T @ whitener * roots @ basis / self.base[g]
        return scaled

    def compute_squared_mahalanobis(self, g: int, residuals: Floats) -> Floats:
        distances = np.square(residuals) @ (1 / self.base[g])
        if len(self.basis):
            basis, roots, _, whitener = self._factors[g]
            whitened = (residuals / self.base[g] @ basis.T * roots) @ whitener.T
            distances -= np.einsum("nr,nr->n", whitened, whitened)
        return distances

    def condition_on_observed(self, g: int, missing_patterns: MissingPatterns) -> LowRankConditional:
        return LowRankConditional(missing_patterns, self.base[g], self._factors[g] if len(self.basis) else None)

    @cached_property
    def _factors(self) -> list[WoodburyFactor]:
        factors = []
        for g, base in enumerate(self.base):
            capacitance = self._compute_gram_matrix(g, base)
            capacitance += np.eye(len(capacitance))
            whitener = invert_lower_triangular(np.linalg.cholesky(capacitance[None]))[0]
            factors.append(WoodburyFactor(*self._get_active_basis(g), capacitance, whitener))
        return factors

    def _get_active_basis(self, g: int) -> tuple[Floats, Floats]:
        """Return the slice of `basis` that spans matrix `g`'s nonzero weights, and those weights' square roots."""
        active_indices = np.flatnonzero(self.weights[g])
        span = slice(active_indices[0], active_indices[-1] + 1) if len(active_indices) else slice(1)
        return self.basis[span], np.sqrt(self.weights[g, span])

    def _compute_gram_matrix(self, g: int, variances: Floats) -> Floats:
        basis, roots = self._get_active_basis(g)
        scaled = basis / np.sqrt(variances)
        return scaled @ scaled.T * np.outer(roots, roots)
