"""A lazy view of a table, converted to float64 one block at a time so that it is never copied whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from gda.core.categories import Levels
from gda.core.labels import is_missing
from gda.core.schema import generate_names
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import compute_block_size
from gda.utils.formatting import format_names, quote_name

_MAX_MATERIALIZED_CELLS = 2**22


class BlockSource(Protocol):
    """A table that returns an array for given rows and columns. `column_indices=None` selects every column."""

    def __len__(self) -> int: ...

    def read(self, row_indices: slice | Indices, column_indices: Sequence[int] | None) -> Any: ...


@dataclass(frozen=True)
class FeatureMatrix:
    """A view (n, p) of selected rows and columns of an array or a `BlockSource`.

    Reading values raises `GDAError` if a cell is neither a real number nor missing.
    """

    source: Any  # An array or a `BlockSource`.
    names: tuple[str, ...]
    column_indices: Sequence[int] | None = None  # Indices into `source`; None selects every column.
    row_indices: Indices | None = None  # Indices into `source`; None selects every row.
    levels: Mapping[str, Levels] = field(default_factory=dict)  # The levels of each column of level indices.

    @classmethod
    def from_array(cls, array: Any) -> FeatureMatrix:
        """Wrap an (n, p) array, naming its columns x1, x2, …"""
        return cls(array, generate_names(array.shape[1]))

    def __len__(self) -> int:
        return len(self.source if self.row_indices is None else self.row_indices)

    def take_rows(self, row_indices: slice | Indices) -> FeatureMatrix:
        """Return a lazy view of the rows at `row_indices`."""
        if isinstance(row_indices, slice):
            row_indices = np.arange(*row_indices.indices(len(self)))
        return replace(self, row_indices=row_indices if self.row_indices is None else self.row_indices[row_indices])

    def take_columns(self, column_indices: Iterable[int]) -> FeatureMatrix:
        """Return a lazy view of the columns at `column_indices`."""
        column_indices, source_indices = list(column_indices), self.column_indices or range(len(self.names))
        return replace(
            self,
            names=tuple(self.names[j] for j in column_indices),
            column_indices=[source_indices[j] for j in column_indices],
        )

    def select_columns(self, names: tuple[str, ...]) -> FeatureMatrix:
        """Return a view of the columns `names`, in that order. Raises `GDAError` if one is absent."""
        if names == self.names:
            return self
        column_indices = {name: j for j, name in enumerate(self.names)}
        if absent_names := [name for name in names if name not in column_indices]:
            raise GDAError(
                f"The table has no column {format_names(absent_names)}. Its columns are {format_names(self.names)}.",
                code="unknown_column",
            )
        return self.take_columns(column_indices[name] for name in names)

    def map_rows(self, function: Callable[[FeatureMatrix], Floats], names: tuple[str, ...]) -> FeatureMatrix:
        """Return a lazy matrix of the columns `names`, which `function` computes from each block of these rows."""
        return FeatureMatrix(_MappedRows(self, function), names)

    def materialize_if_small(self) -> FeatureMatrix:
        """Return an array-backed matrix, which is faster to reread, if it is within `_MAX_MATERIALIZED_CELLS`."""
        if len(self) * len(self.names) > _MAX_MATERIALIZED_CELLS or isinstance(self.source, np.ndarray):
            return self
        return FeatureMatrix(self.to_array(), self.names, levels=self.levels)

    def iter_blocks(self, block_size: int, row_slice: slice = slice(None)) -> Iterator[tuple[slice, Floats]]:
        """Yield (row slice, values) for blocks of at most `block_size` rows of `row_slice`. Missing values are NaN."""
        first, last, _ = row_slice.indices(len(self))
        step = block_size
        if not isinstance(self.source, np.ndarray):
            step *= compute_block_size(block_size * len(self.names))  # Each read of a source has a fixed cost.
        for start in range(first, last, step):
            values = self._read_values(start, min(start + step, last))
            for offset in range(0, len(values), block_size):
                block = values[offset : offset + block_size]
                yield slice(start + offset, start + offset + len(block)), block

    def to_array(self) -> Floats:
        """Return all values (n, p). Do not modify the result: it may be the caller's input array."""
        return self._read_values(0, len(self))

    def check_finite(self, start: int, block: Floats) -> None:
        """Raise `GDAError` if `block`, whose first row has the index `start`, has an infinite value."""
        if len(infinite_cells := np.argwhere(np.isinf(block))):
            row, column = infinite_cells[0].tolist()
            raise GDAError(
                f"Row {self._get_row_number(start + row):,} has infinity in column {quote_name(self.names[column])}. "
                "Correct the value, or replace it with a missing value.",
                code="invalid_value",
            )

    def _get_row_number(self, row: int) -> int:
        return int(row if self.row_indices is None else self.row_indices[row]) + 1

    def _read_values(self, start: int, stop: int) -> Floats:
        row_indices = slice(start, stop) if self.row_indices is None else self.row_indices[start:stop]
        if isinstance(self.source, np.ndarray):
            array = (
                self.source[row_indices]
                if self.column_indices is None
                else self.source[row_indices][:, self.column_indices]
            )
        else:
            array = self.source.read(row_indices, self.column_indices)
        if array.dtype.kind in "cmM":
            raise GDAError(
                f"Features must be real numbers, but X has dtype {array.dtype}. Convert them first.",
                code="invalid_value",
            )
        try:
            return array.astype(np.float64, copy=False)
        except TypeError, ValueError, OverflowError:
            pass
        values = np.empty(array.shape)
        for (row, column), cell in np.ndenumerate(array):
            try:
                values[row, column] = np.nan if is_missing(cell) else float(cell)
            except (TypeError, ValueError, OverflowError) as error:
                raise GDAError(
                    f"Row {self._get_row_number(start + row):,} has {quote_name(cell)} in column "
                    f"{quote_name(self.names[column])}, where a number is required. Correct the cell, or replace it "
                    "with a missing value, as gda.read_dataset does.",
                    code="invalid_value",
                ) from error
        return values


@dataclass(frozen=True, eq=False)
class _MappedRows:
    matrix: FeatureMatrix
    function: Callable[[FeatureMatrix], Floats]

    def __len__(self) -> int:
        return len(self.matrix)

    def read(self, row_indices: slice | Indices, column_indices: Sequence[int] | None) -> Floats:
        values = self.function(self.matrix.take_rows(row_indices))
        return values if column_indices is None else values[:, column_indices]
