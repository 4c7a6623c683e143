"""The distribution of rows' missing values given their observed values.

Each pattern needs the inverse of one matrix: the missing block of the precision, the observed block of the covariance,
or a low-rank covariance's capacitance, whichever is smallest. The inverses are computed a batch at a time and only
`_MAX_CACHED_CELLS` of them are kept, so their memory does not grow with the number of rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gda.core.covariance.missing_patterns import MissingPatterns, PatternBatch
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import BLOCK_CELLS, compute_block_size
from gda.utils.linalg import get_diagonals, standardize_covariances

_MAX_CACHED_CELLS = 4 * BLOCK_CELLS  # No more inverses are cached once they total this many cells.


class WoodburyFactor(NamedTuple):
    """For Σ = D + FᵀF with F = roots × basis, the capacitance C = I + F D⁻¹ Fᵀ."""

    basis: Floats  # (r, p)
    roots: Floats  # (r,)
    capacitance: Floats  # (r, r)
    whitener: Floats  # (r, r): W with W C Wᵀ = I


class ConditionalGaussian(ABC):
    """The conditional distribution of each row's missing values under one covariance."""

    def __init__(self, missing_patterns: MissingPatterns) -> None:
        self.missing_patterns = missing_patterns
        self._cached_inverses: list[Floats] = []

    @abstractmethod
    def impute_residuals(self, residuals: Floats) -> None:
        """Write the conditional means into the missing cells of `residuals`, which are centered rows."""

    @abstractmethod
    def compute_half_log_determinants(self) -> Floats:
        """Return ½ log of the determinant of each row's conditional covariance, (n,)."""

    @abstractmethod
    def compute_missing_scatter(self, weights: Floats) -> Floats:
        """Return the sum of the rows' conditional covariances with `weights` (n,): (p, p), or its diagonal."""

    @abstractmethod
    def _build_matrices(self, batch: PatternBatch) -> Floats:
        """Return the matrix to invert for each pattern of `batch`."""

    def _get_batches(self) -> list[PatternBatch]:
        return self.missing_patterns.batches

    def _get_matrix_size(self, batch: PatternBatch) -> int:
        return batch.columns.shape[1]

    def _count_working_cells(self, batch: PatternBatch) -> int:
        """Return the size of the largest array that `_build_matrices` allocates for one pattern."""
        return batch.columns.shape[1] ** 2

    def split_rows(self) -> Iterator[tuple[slice, Self]]:
        """Yield chunks of rows, each with its own distribution, whose inverses all fit in the cache."""
        sizes = [(batch, self._get_matrix_size(batch) ** 2) for batch in self._get_batches()]
        if sum(len(batch.columns) * cell_count for batch, cell_count in sizes) <= _MAX_CACHED_CELLS:
            yield slice(None), self
            return
        cell_counts = np.zeros(len(self.missing_patterns.mask), dtype=np.int64)
        for batch, cell_count in sizes:
            cell_counts[batch.rows] = cell_count
        starts = np.unique(cell_counts.cumsum() // (_MAX_CACHED_CELLS // 2), return_index=True)[1]
        for start, stop in pairwise([*starts.tolist(), len(cell_counts)]):
            chunk = copy(self)
            chunk.missing_patterns, chunk._cached_inverses = MissingPatterns(self.missing_patterns.mask[start:stop]), []
            yield slice(start, stop), chunk

    def _iterate_inverses(self) -> Iterator[tuple[PatternBatch, Floats]]:
        """Yield each batch with the inverses of its patterns' matrices."""
        cache, cell_count = self._cached_inverses, 0
        batches = (
            part
            for batch in self._get_batches()
            for part in batch.split_patterns(compute_block_size(self._count_working_cells(batch), BLOCK_CELLS))
        )
        for index, batch in enumerate(batches):
            inverses = cache[index] if index < len(cache) else np.linalg.inv(self._build_matrices(batch))
            if index == len(cache) and cell_count < _MAX_CACHED_CELLS:
                cache.append(inverses)
            cell_count += inverses.size
            yield batch, inverses


class DenseConditional(ConditionalGaussian):
    """Under a dense covariance. The matrices are those of the standardized features."""

    def __init__(self, missing_patterns: MissingPatterns, covariance: Floats, whitener: Floats) -> None:
        super().__init__(missing_patterns)
        self._scales, self._correlations = standardize_covariances(covariance)
        self._whitener = whitener * self._scales
        self._precision = self._whitener.T @ self._whitener
        self._has_observed_blocks = any(batch.uses_observed_block for batch in missing_patterns.batches)

    def impute_residuals(self, residuals: Floats) -> None:
        residuals.put(self.missing_patterns.cells, 0)
        gradients = residuals @ (self._precision / self._scales[:, None])
        coefficients = np.zeros(residuals.shape if self._has_observed_blocks else 0)
        for batch, inverses in self._iterate_inverses():
            cells, scales = batch.cells, self._scales[batch.columns].take(batch.pattern_indices, axis=0)
            if batch.uses_observed_block:
                coefficients.put(cells, _multiply_rows(inverses, batch, residuals.take(cells) / scales))
            else:
                residuals.put(cells, -_multiply_rows(inverses, batch, gradients.take(cells)) * scales)
        if self._has_observed_blocks:
            np.add(
                residuals,
                coefficients @ self._correlations * self._scales,
                out=residuals,
                where=self.missing_patterns.mask,
            )

    def compute_half_log_determinants(self) -> Floats:
        half_log_determinants, log_scales = np.zeros(len(self.missing_patterns.mask)), np.log(self._scales)
        for batch, inverses in self._iterate_inverses():
            block_log_scales = log_scales[batch.columns].sum(axis=1, where=~batch.padding_mask)
            if batch.uses_observed_block:
                block_log_scales = (log_scales - np.log(get_diagonals(self._whitener))).sum() - block_log_scales
            half_log_determinants[batch.rows] = (0.5 * np.linalg.slogdet(inverses)[1] + block_log_scales)[
                batch.pattern_indices
            ]
        return half_log_determinants

    def compute_missing_scatter(self, weights: Floats) -> Floats:
        """Return the weighted sum (p, p) of the rows' conditional covariances.

        From an observed block, a row's is R − R A R, where A holds the block's inverse and is zero elsewhere.
        """
        p = len(self._scales)
        total, observed_total, observed_weight = np.zeros((p, p)), np.zeros((p, p)), 0.0
        for batch, inverses in self._iterate_inverses():
            pattern_weights = np.bincount(batch.pattern_indices, weights[batch.rows])
            weighted_inverses = inverses * (pattern_weights[:, None] * ~batch.padding_mask)[:, :, None]
            target = observed_total if batch.uses_observed_block else total
            np.add.at(target.ravel(), self._index_blocks(batch).ravel(), weighted_inverses.ravel())
            if batch.uses_observed_block:
                observed_weight += pattern_weights.sum()
        if self._has_observed_blocks:
            total += observed_weight * self._correlations - self._correlations @ observed_total @ self._correlations
            total = (total + total.T) / 2
        return total * np.outer(self._scales, self._scales)

    def _build_matrices(self, batch: PatternBatch) -> Floats:
        matrix = self._correlations if batch.uses_observed_block else self._precision
        blocks = matrix.take(self._index_blocks(batch))
        patterns, positions = batch.padding_mask.nonzero()
        blocks[patterns, positions] = blocks[patterns, :, positions] = 0
        blocks[patterns, positions, positions] = 1
        return blocks

    def _index_blocks(self, batch: PatternBatch) -> Indices:
        """Return the flat indices (u, k, k) of each pattern's block in a p × p matrix."""
        return len(self._scales) * batch.columns[:, :, None] + batch.columns[:, None, :]


class LowRankConditional(ConditionalGaussian):
    """Under Σ = D + FᵀF, or D alone if `factor` is None. The matrices are those of the features divided by √D."""

    def __init__(self, missing_patterns: MissingPatterns, base: Floats, factor: WoodburyFactor | None) -> None:
        super().__init__(missing_patterns)
        self._base, self._scales, self._factor = base, np.sqrt(base), factor
        self._rank = len(factor.roots) if factor else 0

    def impute_residuals(self, residuals: Floats) -> None:
        np.copyto(residuals, 0, where=self.missing_patterns.mask)
        if not self._factor:
            return
        basis, roots, _, whitener = self._factor
        projections = residuals / self._base @ basis.T * roots
        smoothed = projections @ whitener.T @ whitener * roots @ basis  # at a missing cell, −D Σ⁻¹ r
        latent, coefficients = np.zeros(projections.shape), np.zeros(residuals.shape)
        for batch, inverses in self._iterate_inverses():
            cells, scales = batch.cells, self._scales[batch.columns].take(batch.pattern_indices, axis=0)
            if self._should_use_capacitance(batch):
                latent[batch.rows] = _multiply_rows(inverses, batch, projections[batch.rows])
            elif batch.uses_observed_block:
                coefficients.put(cells, _multiply_rows(inverses, batch, residuals.take(cells) / scales) / scales)
            else:
                residuals.put(cells, _multiply_rows(inverses, batch, smoothed.take(cells) / scales) * scales)
        latent += coefficients @ basis.T * roots
        np.add(residuals, latent * roots @ basis, out=residuals, where=self.missing_patterns.mask)

    def compute_half_log_determinants(self) -> Floats:
        half_log_determinants = self.missing_patterns.mask @ np.log(self._scales)
        for batch, inverses in self._iterate_inverses():
            assert self._factor
            half_log_determinants[batch.rows] += 0.5 * np.linalg.slogdet(inverses)[1][batch.pattern_indices]
            if batch.uses_observed_block or self._should_use_capacitance(batch):
                half_log_determinants[batch.rows] -= np.log(get_diagonals(self._factor.whitener)).sum()
        return half_log_determinants

    def compute_missing_scatter(self, weights: Floats) -> Floats:
        """Under a diagonal covariance, return the weighted sum (p,) of the rows' conditional variances."""
        return weights @ self.missing_patterns.mask * self._base

    def _get_batches(self) -> list[PatternBatch]:
        return self.missing_patterns.batches if self._factor else []

    def _should_use_capacitance(self, batch: PatternBatch) -> bool:
        return self._rank < batch.columns.shape[1]

    def _get_matrix_size(self, batch: PatternBatch) -> int:
        return min(self._rank, batch.columns.shape[1])

    def _count_working_cells(self, batch: PatternBatch) -> int:
        return self._rank * batch.columns.shape[1]

    def _build_matrices(self, batch: PatternBatch) -> Floats:
        assert self._factor
        basis, roots, capacitance, whitener = self._factor
        loadings = basis.T[batch.columns] * roots  # (u, k, r)
        loadings /= self._scales[batch.columns, None]
        loadings[batch.padding_mask] = 0
        identity = np.eye(self._get_matrix_size(batch))
        if self._should_use_capacitance(batch):
            return (
                identity + loadings.mT @ loadings if batch.uses_observed_block else capacitance - loadings.mT @ loadings
            )
        if batch.uses_observed_block:
            return identity + loadings @ loadings.mT
        whitened = (loadings.reshape(-1, self._rank) @ whitener.T).reshape(loadings.shape)
        return identity - whitened @ whitened.mT


def _multiply_rows(matrices: Floats, batch: PatternBatch, vectors: Floats) -> Floats:
    """Multiply each row of `vectors` by its pattern's matrix, copying at most `BLOCK_CELLS` of `matrices` at once."""
    if len(matrices) == 1:
        return vectors @ matrices[0].T
    products, row_count = np.empty(vectors.shape), compute_block_size(matrices[0].size, BLOCK_CELLS)
    for start in range(0, len(vectors), row_count):
        chunk = slice(start, start + row_count)
        np.einsum(
            "nij,nj->ni", matrices.take(batch.pattern_indices[chunk], axis=0), vectors[chunk], out=products[chunk]
        )
    return products
