"""Multivariate Gaussian densities: Mahalanobis distances and log densities, with missing values marginalized."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np

from gda.core.covariance.dense import DenseCovariance
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.core.covariance.protocol import CovarianceStack
from gda.utils.array_types import Floats
from gda.utils.chunks import CACHE_CELLS
from gda.utils.linalg import compute_column_medians, compute_squared_norms, freeze_array, multiply_matrices

MAX_NARROW_FEATURES = 100  # With more features, a p × p matrix is allocated only if the model needs it.

_MAX_UNCENTERED_OFFSET = 1e3  # In standard deviations. Such an offset loses at most 3 of 16 digits.
_MAX_OFFSET = 1e100  # In standard deviations. Rows are clipped to it, so that squares stay finite.
_PANEL_HEIGHT = 16  # Rows of a whitener in one matrix product.


class InfiniteValueError(ArithmeticError):
    """A row contains an infinite value. The caller converts this to a `GDAError` that names the column."""


@dataclass(frozen=True, eq=False)
class Gaussians:
    """G Gaussians over p terms. A row with NaN is scored on the marginal distribution of its observed values."""

    means: Floats  # (G, p)
    covariance: CovarianceStack  # 1 or G matrices
    log_normalizers: Floats  # (G,): −½ log|Σ|

    @classmethod
    def from_parameters(cls, means: Any, covariance: CovarianceStack | Floats) -> Gaussians:
        """Build from `means` (G, p) and G or 1 covariances. Raises `SingularCovarianceError` if one is singular."""
        if isinstance(covariance, np.ndarray):
            is_shared = (covariance[-1] == covariance[0]).all() and (covariance == covariance[0]).all()
            covariance = DenseCovariance(freeze_array(covariance[:1] if is_shared else covariance))
        return cls(freeze_array(means), covariance, np.zeros(len(means)) + covariance.log_normalizers)

    @property
    def has_shared_covariance(self) -> bool:
        return len(self.covariance) == 1

    @property
    def is_wide(self) -> bool:
        """Whether `covariances`, `whiteners` and `compute_precision` are expensive, and may exceed the memory limit."""
        return not self.covariance.is_dense and self.means.shape[1] > MAX_NARROW_FEATURES

    @property
    def variances(self) -> Floats:
        """(G or 1, p)"""
        return self.covariance.diagonals

    @property
    def covariances(self) -> Floats:
        """(G or 1, p, p)"""
        return self.covariance.dense.matrices

    @property
    def whiteners(self) -> Floats:
        """(G or 1, p, p): lower triangular W with W Σ Wᵀ = I."""
        return self.covariance.dense.whiteners

    def broadcast_stack(self, stack: Floats) -> Floats:
        """Return a read-only view (G, …) of `stack` (G or 1, …)."""
        return np.broadcast_to(stack, (len(self.means), *stack.shape[1:]))

    def get_matrix_index(self, g: int) -> int:
        return 0 if self.has_shared_covariance else g

    def compute_precision(self, g: int) -> Floats:
        """Return Σ⁻¹ (p, p) of Gaussian `g`."""
        whitener = self.broadcast_stack(self.whiteners)[g]
        return whitener.T @ whitener

    def solve_system(self, g: int, vectors: Floats) -> Floats:
        """Return `vectors` Σ⁻¹ for Gaussian `g`, (n, p)."""
        return self.covariance.solve_system(self.get_matrix_index(g), vectors)

    def multiply_vectors(self, g: int, vectors: Floats) -> Floats:
        """Return `vectors` Σ for Gaussian `g`, (n, p)."""
        return self.covariance.multiply_vectors(self.get_matrix_index(g), vectors)

    def unwhiten_points(self, g: int, points: Floats) -> Floats:
        """Map `points` (n, p) from the standard normal distribution to Gaussian `g`: μ + L z, where L Lᵀ = Σ."""
        return self.means[g] + points @ np.linalg.cholesky(self.broadcast_stack(self.covariances)[g]).T

    def select_columns(self, columns: Any) -> Gaussians:
        """Return the marginal Gaussians of `columns`: a mask, indices or a slice."""
        return Gaussians.from_parameters(self.means[:, columns], self.covariance.select_columns(columns))

    def impute_conditional_means(self, g: int, rows: Floats) -> Floats:
        """Return `rows` (n, p) with each NaN replaced by its conditional mean under Gaussian `g`."""
        missing_patterns, residuals = MissingPatterns(np.isnan(rows)), rows - self.means[g]
        self.covariance.condition_on_observed(self.get_matrix_index(g), missing_patterns).impute_residuals(residuals)
        return np.where(missing_patterns.mask, residuals + self.means[g], rows)

    def choose_block_size(self, is_linear: bool) -> int:
        """Return the number of rows to score at a time, so that the working arrays fit the CPU cache."""
        G, p = self.means.shape
        height = min(p, _PANEL_HEIGHT) if self.covariance.is_dense else 1
        whitened_count = 1 if not is_linear and self._first_gaussian else G
        return max(
            3 * CACHE_CELLS // (G + p // 2 if is_linear else max(G, whitened_count * height) + p),
            min(256, 8 * CACHE_CELLS // p),
            1,
        )

    def compute_density_terms(self, block: Floats) -> tuple[Floats, Floats]:
        """Return the squared Mahalanobis distances (G, n) of `block` (n, p), and the log normalizers −½ log|Σ|.

        The normalizers are (G, 1), or (G, n) if a value is missing. Raises `InfiniteValueError` if one is infinite.
        """
        log_normalizers = self.log_normalizers[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            distances = self._compute_squared_mahalanobis(block)
            if np.isfinite(distances.sum()):  # NaN and infinity propagate, so finite blocks need no other check.
                return distances, log_normalizers
            non_finite_indices = np.flatnonzero(~np.isfinite(distances).all(axis=0))
            log_normalizers = log_normalizers.repeat(len(block), axis=1)
            rows = self._clip_rows(block[non_finite_indices])
            missing_patterns = MissingPatterns(np.isnan(rows))
            for matrix_index in range(len(self.covariance)):
                for chunk, conditional in self.covariance.condition_on_observed(
                    matrix_index, missing_patterns
                ).split_rows():
                    indices, corrections = non_finite_indices[chunk], conditional.compute_half_log_determinants()
                    for g in range(len(self.means)) if self.has_shared_covariance else [matrix_index]:
                        residuals = rows[chunk] - self.means[g]
                        conditional.impute_residuals(residuals)
                        distances[g, indices] = self.covariance.compute_squared_mahalanobis(matrix_index, residuals)
                        log_normalizers[g, indices] += corrections
        return distances, log_normalizers

    def compute_relative_log_densities(self, block: Floats) -> Floats:
        """Return the log densities (G, n) of `block` (n, p), up to a constant for each row.

        With a shared covariance the quadratic term is part of that constant. Raises `InfiniteValueError` if a value is
        infinite.
        """
        if not self.has_shared_covariance:
            values, log_normalizers = self.compute_density_terms(block)
            values *= -0.5
            values += log_normalizers
            return values
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._compute_linear_scores(block)
            if not np.isfinite(values.sum()):
                block = self._clip_rows(block)
                values, is_incomplete = self._compute_linear_scores(block), np.isnan(block).any(axis=1)
                if is_incomplete.any():
                    values[:, is_incomplete] = -0.5 * self.compute_density_terms(block[is_incomplete])[0]
        return values

    @cached_property
    def _center(self) -> Floats:
        return compute_column_medians(self.means)  # With three or more means, robust to one outlying mean.

    @cached_property
    def _origin(self) -> Floats | None:
        """The point subtracted from rows to avoid cancellation, or None if the means are near enough to 0."""
        center = self._center
        return center if (center**2 > _MAX_UNCENTERED_OFFSET**2 * self.variances).any() else None

    def _clip_rows(self, block: Floats) -> Floats:
        """Scale rows toward `_center` until no value is over `_MAX_OFFSET` standard deviations from it."""
        if np.isinf(block).any():
            raise InfiniteValueError
        offsets, max_offsets = block - self._center, _MAX_OFFSET * np.sqrt(self.variances.min(axis=0))
        if not (np.abs(offsets) > max_offsets).any():
            return block
        scales = np.fmin.reduce(max_offsets / np.abs(offsets).clip(min=1e-300), axis=1, keepdims=True)
        return np.where(scales < 1, self._center + scales * offsets, block)

    def _compute_squared_mahalanobis(self, block: Floats) -> Floats:
        if first := self._first_gaussian:  # The other distances differ from its own by a linear function.
            distances = self._compute_linear_scores(block)
            distances -= distances[0] + 0.5 * first._compute_squared_mahalanobis(block)
            distances *= -2
            return np.maximum(distances, 0, out=distances)
        if self._panels is None:
            return np.array(
                [
                    self.covariance.compute_squared_mahalanobis(self.get_matrix_index(g), block - mean)
                    for g, mean in enumerate(self.means)
                ]
            )
        (n, p), G = block.shape, len(self.means)
        terms = np.empty((1 + p, n))
        terms[0] = 1
        np.subtract(block.T, self._center[:, None], out=terms[1:])
        parts = (compute_squared_norms((panel @ terms[: panel.shape[1]]).reshape(G, -1, n)) for panel in self._panels)
        return reduce(iadd, parts)

    @cached_property
    def _first_gaussian(self) -> Gaussians | None:
        """The first of several Gaussians with a shared covariance, unless its distances would dwarf the others'."""
        if not self.has_shared_covariance or len(self.means) == 1:
            return None
        if self.covariance.compute_squared_mahalanobis(0, self.means - self.means[0]).max() > _MAX_UNCENTERED_OFFSET**2:
            return None
        return Gaussians(self.means[:1], self.covariance, self.log_normalizers[:1])

    @cached_property
    def _panels(self) -> list[Floats] | None:
        """Matrices that map (1, x − center) to a few rows of W (x − μ), for all Gaussians at once.

        W is lower triangular, so a panel ends at the diagonal, which saves up to half of the operations. None if the
        covariance is not dense, or if the means are so far apart that a common center would lose precision.
        """
        offsets = self.means - self._center
        if not self.covariance.is_dense or (offsets**2 > _MAX_UNCENTERED_OFFSET**2 * self.variances).any():
            return None
        whiteners, p = self.broadcast_stack(self.whiteners), offsets.shape[1]
        affine_maps = np.concatenate([-(whiteners @ offsets[:, :, None]), whiteners], axis=2)
        panel_count = math.ceil(p / _PANEL_HEIGHT)
        stops = [p * panel // panel_count for panel in range(panel_count + 1)]
        return [affine_maps[:, start:stop, : 1 + stop].reshape(-1, 1 + stop) for start, stop in pairwise(stops)]

    def _compute_linear_scores(self, block: Floats) -> Floats:
        slopes, intercepts = self._linear_coefficients
        if self._origin is not None:
            block = block - self._origin
        if len(slopes) == 2:  # Only the difference matters, which halves the operations.
            values: Floats = np.zeros((2, len(block)))
            np.add(multiply_matrices(slopes[1:] - slopes[:1], block.T), intercepts[1] - intercepts[0], out=values[1:])
        else:
            values = multiply_matrices(slopes, block.T)
            values += intercepts
        return values

    @cached_property
    def _linear_coefficients(self) -> tuple[Floats, Floats]:
        """Under a shared covariance, the slopes (G, p) of the linear scores and their intercepts (G, 1)."""
        offsets = self.means - self._center
        slopes = self.solve_system(0, offsets)
        intercepts = -0.5 * np.vecdot(slopes, offsets)
        return slopes, (intercepts - slopes @ self._center if self._origin is None else intercepts)[:, None]
