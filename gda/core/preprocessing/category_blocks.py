"""Coordinates in which no estimate depends on which level of a category has no indicator.

A category's indicators form a block, which is whitened by its pooled within-class scatter. Another reference level
only rotates the whitened block, so an estimator is invariant if it gives all of a block's coordinates one variance
wherever it would use a diagonal.

A direction with no within-class scatter gets the scatter of the pseudo-rows: half a row of each level in each class.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gda.core.covariance.dense import DenseCovariance
from gda.core.covariance.low_rank import LowRankCovariance
from gda.core.covariance.protocol import CovarianceStack
from gda.core.feature_matrix import FeatureMatrix
from gda.core.gaussians import MAX_NARROW_FEATURES, Gaussians
from gda.core.preprocessing.encoding import Encoding
from gda.errors import GDAError, Remedy
from gda.limits import MAX_MODEL_BYTES, MEGABYTE
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.linalg import COLLINEARITY_TOLERANCE

PSEUDO_COUNT = 0.5  # rows of each level in each class

_ROUNDING_ERROR = 1e-12  # in a proportion, or in a scatter divided by its row count


class CategoryBlock(NamedTuple):
    """The w indicators of one category."""

    columns: slice
    whitener: Floats  # (w, w): indicators @ whitener has identity scatter, counting the pseudo-rows
    inverse: Floats  # (w, w)
    null_mask: Mask  # (w,): the whitened coordinates that are constant within every class
    pseudo_scatter: Floats  # (w,): the pseudo-rows' scatter, which is diagonal in whitened coordinates


def find_category_columns(encoding: Encoding) -> Iterator[slice]:
    """Yield the terms of each category."""
    for feature_index in np.unique(encoding.feature_indices[encoding.indicator_mask]):
        yield slice(*encoding.feature_indices.searchsorted([feature_index, feature_index + 1]).tolist())


def build_block(columns: slice, observed_counts: Indices, means: Floats) -> CategoryBlock:
    """Whiten a category, given each class's count of observed values and mean of every term, both (K, p)."""
    counts, proportions = observed_counts[:, columns.start], means[:, columns]
    class_count, width = proportions.shape
    scatter = np.diag(counts @ proportions) - proportions.T * counts @ proportions
    pseudo_factor = np.linalg.cholesky(PSEUDO_COUNT * class_count * (np.eye(width) - 1 / (width + 1)))
    pseudo_whitener = np.linalg.inv(pseudo_factor)
    ratios, axes = np.linalg.eigh(pseudo_whitener @ scatter @ pseudo_whitener.T)
    null_mask = ratios <= _ROUNDING_ERROR * counts.sum()
    scales = np.sqrt(np.where(null_mask, 1, ratios))
    return CategoryBlock(
        columns, pseudo_whitener.T @ axes / scales, (pseudo_factor @ axes * scales).T, null_mask, scales**-2
    )


def is_label_copy(block: CategoryBlock, observed_counts: Indices) -> bool:
    """Return whether the levels correspond one to one to the classes that have observed values."""
    class_count = np.count_nonzero(observed_counts[:, block.columns.start])
    return bool(block.null_mask.all()) and len(block.null_mask) + 1 == class_count


@dataclass(frozen=True, eq=False)
class CategoryBlocks:
    """The map between terms and whitened coordinates. It leaves numeric terms unchanged."""

    encoding: Encoding
    blocks: tuple[CategoryBlock, ...] = ()
    joint_null_rows: Floats | None = None  # (r, p): a factor of the pseudo-rows' scatter where categories are dependent
    ridge: float = 0.0  # scatter added to every whitened indicator

    @classmethod
    def from_means(cls, encoding: Encoding, observed_counts: Indices, means: Floats) -> CategoryBlocks:
        """Build from each class's count of observed values and mean of every term, both (K, p)."""
        columns = find_category_columns(encoding)
        return cls(encoding, tuple(build_block(span, observed_counts, means) for span in columns))

    @property
    def indicator_mask(self) -> Mask:
        return self.encoding.indicator_mask

    def with_joint_scatter(self, scatter: Floats) -> CategoryBlocks:
        """Add the null space of `scatter`, the within-class scatter (q, q) of all whitened indicators together."""
        scales = np.sqrt(np.concatenate([block.pseudo_scatter for block in self.blocks]))
        scatter = scatter + np.diag(self._diagonal_scatter[self.indicator_mask])
        eigenvalues, axes = np.linalg.eigh(scatter)
        if not (null_mask := eigenvalues <= COLLINEARITY_TOLERANCE).any():
            return self
        rows = np.zeros((np.count_nonzero(null_mask), len(self.indicator_mask)))
        rows[:, self.indicator_mask] = np.linalg.qr(scales[:, None] * axes[:, null_mask])[0].T * scales
        return replace(self, joint_null_rows=rows)

    def compute_added_scatter(self, needs_full_rank: bool) -> Floats:
        """Return the scatter that keeps the indicators' covariance invertible: a diagonal (p,), or a matrix (p, p).

        Dependence between categories is included only if `needs_full_rank`.
        """
        if not needs_full_rank or self.joint_null_rows is None:
            return self._diagonal_scatter
        return np.diag(self._diagonal_scatter) + self.joint_null_rows.T @ self.joint_null_rows

    def average_blocks(self, values: Floats) -> Floats:
        """Replace the values (…, p) in each block by their mean."""
        feature_indices = self.encoding.feature_indices
        if len(feature_indices) == len(self.encoding.features):
            return values
        widths = np.bincount(feature_indices)
        return (np.add.reduceat(values, widths.cumsum() - widths, axis=-1) / widths).take(feature_indices, axis=-1)

    def whiten_values(self, values: Floats) -> Floats:
        """Map terms (…, p) to whitened coordinates."""
        result = np.array(values)
        for block in self.blocks:
            result[..., block.columns] = values[..., block.columns] @ block.whitener
        return result

    def unwhiten_values(self, values: Floats) -> Floats:
        """Map whitened coordinates (…, p) to terms."""
        result = np.array(values)
        for block in self.blocks:
            result[..., block.columns] = values[..., block.columns] @ block.inverse
        return result

    def whiten_rows(self, matrix: FeatureMatrix) -> FeatureMatrix:
        """Return rows that are whitened as they are read."""
        return matrix.map_rows(lambda rows: self.whiten_values(rows.to_array()), matrix.names).materialize_if_small()

    def whiten_matrices(self, matrices: DenseCovariance) -> DenseCovariance:
        """Map scatter or covariance `matrices` from terms to whitened coordinates."""
        return DenseCovariance(self.whiten_values(self.whiten_values(matrices.matrices).mT))

    def unwhiten_matrices(self, matrices: DenseCovariance) -> DenseCovariance:
        """Map scatter or covariance `matrices` from whitened coordinates to terms."""
        result = self.unwhiten_values(self.unwhiten_values(matrices.matrices).mT)
        return DenseCovariance((result + result.mT) / 2)

    def unwhiten_means(self, means: Floats) -> Floats:
        """As `unwhiten_values`, but the proportion of a level that a class lacks is exactly 0."""
        means = self.unwhiten_values(means)
        return np.where(self.indicator_mask & (np.abs(means) < _ROUNDING_ERROR), 0, means)

    def build_gaussians(self, means: Floats, covariance: CovarianceStack) -> Gaussians:
        """Return the Gaussians over terms from whitened estimates. Raises `SingularCovarianceError` if singular."""
        if not self.blocks:
            return Gaussians.from_parameters(means, covariance)
        if (low_rank := covariance.low_rank) is None:
            return Gaussians.from_parameters(self.unwhiten_means(means), self.unwhiten_matrices(covariance.dense))
        low_rank = self._unwhiten_low_rank(low_rank)
        is_dense = not low_rank.is_diagonal and len(self.indicator_mask) <= MAX_NARROW_FEATURES
        return Gaussians.from_parameters(self.unwhiten_means(means), low_rank.dense if is_dense else low_rank)

    def _unwhiten_low_rank(self, covariance: LowRankCovariance) -> LowRankCovariance:
        """Map to terms. A block's diagonal becomes full: `base` gets its smallest eigenvalue, and `basis` the rest."""
        base, factors, weights = covariance.base.copy(), [], [covariance.weights]
        for block in self.blocks:
            diagonal = covariance.base[:, block.columns]
            minimum = diagonal.min(axis=1, keepdims=True)
            has_excess = (diagonal > minimum).any(axis=0)
            eigenvalues, axes = np.linalg.eigh(block.inverse.T @ block.inverse)
            base[:, block.columns] = minimum * eigenvalues[0]
            factors.append(np.vstack([axes.T[1:], block.inverse[has_excess]]))
            weights += [minimum * (eigenvalues[1:] - eigenvalues[0]), (diagonal - minimum)[:, has_excess]]
        start, rank = len(covariance.basis), sum(part.shape[1] for part in weights)
        _check_basis_size(rank - start, base.shape[1], len(self.blocks))
        basis = np.zeros((rank, base.shape[1]))
        basis[:start] = self.unwhiten_values(covariance.basis)
        for block, factor in zip(self.blocks, factors, strict=True):
            basis[start : start + len(factor), block.columns] = factor
            start += len(factor)
        return LowRankCovariance(base, basis, np.hstack(weights))

    @cached_property
    def _diagonal_scatter(self) -> Floats:
        diagonal = self.ridge * self.indicator_mask
        for block in self.blocks:
            diagonal[block.columns] += block.null_mask
        return diagonal


def _check_basis_size(rank: int, term_count: int, category_count: int) -> None:
    if (byte_count := 8 * rank * term_count) > MAX_MODEL_BYTES:
        raise GDAError(
            f"The covariance of {category_count:,} categories among {term_count:,} terms needs "
            f"{byte_count // MEGABYTE:,} MB, and the limit is {MAX_MODEL_BYTES // MEGABYTE} MB. Select fewer features.",
            Remedy("Select the best 50 features", {"select": 50}),
            code="limit_exceeded",
        )
