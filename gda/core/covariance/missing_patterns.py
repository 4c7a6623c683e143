"""The patterns of missing values in a matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gda.utils.array_types import Indices, Mask

_SMALL_BLOCK_SIZE = 8  # A missing block of up to this many columns is too cheap to be worth replacing.
_MAX_PADDING_CELLS = 1_000  # Inverting this many more matrix cells costs as much as the calls for another batch.


class PatternBatch(NamedTuple):
    """Rows whose linear systems are solved as one stack of k × k matrices.

    A smaller system is padded at the start with copies of its first column, for which its matrix must have an identity
    block. In a write to `cells`, the column's own value comes after the copies' and overwrites them.
    """

    rows: Indices  # (n,)
    pattern_indices: Indices  # (n,): each row's index among the u distinct patterns
    uses_observed_block: bool  # whether the systems are solved on the observed columns, which are then the fewer
    columns: Indices  # (u, k): the columns of each pattern's system
    padding_mask: Mask  # (u, k): the entries of `columns` that are copies
    cells: Indices  # (n, k): the flat indices of each row's `columns` in the whole matrix

    def split_patterns(self, max_patterns: int) -> Iterator[PatternBatch]:
        """Yield batches of at most `max_patterns` patterns that together hold all the rows."""
        if len(self.columns) <= max_patterns:
            yield self
            return
        for start in range(0, len(self.columns), max_patterns):
            chunk = slice(start, start + max_patterns)
            row_mask = (self.pattern_indices >= chunk.start) & (self.pattern_indices < chunk.stop)
            yield self._replace(
                rows=self.rows[row_mask],
                pattern_indices=self.pattern_indices[row_mask] - start,
                columns=self.columns[chunk],
                padding_mask=self.padding_mask[chunk],
                cells=self.cells[row_mask],
            )


@dataclass(frozen=True, eq=False)
class MissingPatterns:
    mask: Mask  # (n, p)

    @cached_property
    def cells(self) -> Indices:
        """The flat indices of the missing values."""
        return np.flatnonzero(self.mask)

    @cached_property
    def batches(self) -> list[PatternBatch]:
        """The rows that have a missing value, grouped by the size of their systems."""
        rows, column_count, batches = np.flatnonzero(self.mask.any(axis=1)), self.mask.shape[1], []
        packed = np.ascontiguousarray(np.packbits(self.mask, axis=1)[rows])
        _, first_indices, pattern_indices = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        patterns = self.mask[rows[first_indices]]
        missing_counts = patterns.sum(axis=1)
        observed_counts = column_count - missing_counts
        is_mostly_missing = missing_counts > np.maximum(observed_counts, _SMALL_BLOCK_SIZE)
        for uses_observed_block, sizes in (False, missing_counts), (True, observed_counts):
            is_eligible = is_mostly_missing == uses_observed_block
            for min_size, max_size in _group_sizes(sizes[is_eligible]):
                is_member = is_eligible & (sizes >= min_size) & (sizes <= max_size)
                columns, padding_mask = _find_padded_columns(patterns[is_member] != uses_observed_block, max_size)
                row_mask = is_member[pattern_indices]
                batch_rows, indices = rows[row_mask], (is_member.cumsum() - 1)[pattern_indices[row_mask]]
                cells = column_count * batch_rows[:, None] + columns.take(indices, axis=0)
                batches.append(PatternBatch(batch_rows, indices, uses_observed_block, columns, padding_mask, cells))
        return batches


def _group_sizes(sizes: Indices) -> list[tuple[int, int]]:
    """Return the least and the greatest of `sizes` in each batch. Size 0 has no column to pad with, so it is alone."""
    counts, ranges = np.bincount(sizes), list[tuple[int, int]]()
    for size in np.flatnonzero(counts)[::-1].tolist():
        if size and ranges and counts[size] * (ranges[-1][1] ** 2 - size**2) <= _MAX_PADDING_CELLS:
            ranges[-1] = size, ranges[-1][1]
        else:
            ranges.append((size, size))
    return ranges


def _find_padded_columns(mask: Mask, size: int) -> tuple[Indices, Mask]:
    """Return the indices (u, size) of the true cells in each row of `mask` (u, p), and the mask of their padding."""
    counts = mask.sum(axis=1, keepdims=True)
    offsets = np.arange(size) - size + counts
    starts = counts.cumsum(axis=0) - counts
    return (np.flatnonzero(mask) % mask.shape[1])[starts + np.maximum(offsets, 0)], offsets < 0
