"""Conversion of plain numbers, such as -1.5, while delimited text is split, so that their text is never all in memory.

A converted cell is null in its text column. `parse_cells` decides each column's format from a sample of the text, and
calls `read_text` for a column whose conversion does not agree with that format, or whose text must be kept.
"""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gda.core.number_parsing import MAX_EXACT_INTEGER, PLAIN_CHARACTERS_PATTERN, parse_plain_numbers
from gda.data.column import sample_indices
from gda.data.readers.line_splitting import Columns, DelimitedRows, SplitRows, concatenate_blocks
from gda.data.readers.raw_table import scatter_text
from gda.utils.array_types import Floats, Indices

_CACHED_SAMPLE_ROWS = 1000  # A smaller sample of `sample_indices` is a subset of these.
_MIN_CONVERTED_CELLS = 1_000_000  # The text of fewer cells takes little memory.
_MAX_CONVERTED_COLUMNS = 32  # A wider file has few rows in a block, and `parse_cells` batches its columns.
_CACHED_LAST_ROWS = 25  # The message about a footer quotes one of them.


@dataclass(frozen=True)
class ConvertedNumbers:
    """The numbers of a file's converted cells. Its column indices are those of `RawTable.source_indices`."""

    values: Floats  # (columns, lines); zero in the columns that are not converted
    line_numbers: Indices  # of the rows of `values`
    decimal: str
    rows: DelimitedRows
    cached_rows: SplitRows  # The text of the rows that are likely to be requested.

    def read_text(self, column_indices: Sequence[int], line_numbers: Indices) -> Columns:
        """Return the original text of some columns, in the rows at the ascending `line_numbers`."""
        if len(line_numbers) <= len(cached := self.cached_rows.line_numbers) and np.isin(line_numbers, cached).all():
            return _select_cells(self.cached_rows, column_indices, line_numbers).columns
        blocks = []
        with closing(self.rows.map_blocks(len)) as results:
            for block, _ in results:
                blocks.append(_select_cells(block, column_indices, line_numbers))
                if block.line_numbers[-1] >= line_numbers[-1]:
                    break
        return concatenate_blocks(blocks).columns

    def compact_values(self, column_indices: Sequence[int], line_numbers: Indices) -> Floats:
        """Return the values of the ascending `column_indices` and `line_numbers`, overwriting `values`."""
        shape = len(column_indices), len(line_numbers)
        if shape == self.values.shape:
            return self.values
        rows = self.line_numbers.searchsorted(line_numbers)
        compacted = self.values.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
        for target, j in zip(compacted, column_indices, strict=True):
            target[:] = self.values[j].take(rows)
        return compacted


def select_plain_columns(columns: Columns, headings: Sequence[str], decimal: str | None) -> tuple[list[int], str]:
    """Return the indices of the sampled `columns` that are mostly plain numbers, and their decimal mark.

    A column whose heading could be a number is excluded, because a repeated header is detected by its text.
    """
    cells = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
    masks = {
        mark: pc.match_substring_regex(cells, rf"^ *[-+]?(0|[1-9]\d*)([{mark}]\d+)?([eE][-+]?\d+)? *$")
        .to_numpy(zero_copy_only=False)
        .reshape(len(columns), -1)
        for mark in decimal or ".,"
    }
    decimal = max(masks, key=lambda mark: masks[mark].sum())
    is_text = (
        pc.match_substring_regex(cells, r"\d").to_numpy(zero_copy_only=False).reshape(len(columns), -1) > masks[decimal]
    )
    is_plain = (masks[decimal].sum(axis=1) > 10 * is_text.sum(axis=1)) & (masks[decimal].mean(axis=1) > 0.2)
    return [j for j in np.flatnonzero(is_plain).tolist() if not _could_be_number(headings[j])], decimal


def _could_be_number(text: str) -> bool:
    return bool(re.fullmatch(PLAIN_CHARACTERS_PATTERN, text) and re.match(r"[^eE]", text))


def is_worth_converting(row_count: int, column_count: int) -> bool:
    return row_count * column_count > _MIN_CONVERTED_CELLS and column_count <= _MAX_CONVERTED_COLUMNS


def split_and_convert(
    rows: DelimitedRows, column_indices: list[int], decimal: str
) -> tuple[SplitRows, ConvertedNumbers | None]:
    """Split all `rows`, converting the plain numbers in `column_indices`, which are written with `decimal`."""
    if not column_indices:
        return concatenate_blocks([block for block, _ in rows.map_blocks(len)]), None
    values = np.zeros((rows.width, rows.line_count))
    last_rows = rows.line_count - 1 - np.arange(_CACHED_LAST_ROWS)
    cached_lines = rows.first_line_number + np.union1d(sample_indices(rows.line_count, _CACHED_SAMPLE_ROWS), last_rows)
    blocks, cached_blocks, start = [], [], 0
    nulls = pa.nulls(0, pa.string())
    for block, results in rows.map_blocks(
        lambda columns: [_convert_cells(columns[j], decimal) for j in column_indices]
    ):
        cached_blocks.append(_select_cells(block, range(rows.width), cached_lines))
        row_count = len(block.line_numbers)
        nulls = nulls if len(nulls) >= row_count else pa.nulls(2 * row_count, pa.string())
        for j, (numbers, text) in zip(column_indices, results, strict=True):
            values[j, start : start + row_count] = numbers
            block.columns[j] = pa.chunked_array([nulls[:row_count]]) if text is None else text
        blocks.append(block)
        start += row_count
    all_rows, cached_rows = concatenate_blocks(blocks), concatenate_blocks(cached_blocks)
    converted = ConvertedNumbers(values, all_rows.line_numbers, decimal, rows, cached_rows)
    return all_rows, converted


def estimate_row_text_bytes(columns: Columns, column_indices: list[int], decimal: str) -> float:
    """Return the bytes of text that `split_and_convert` keeps for each row, if all rows are like `columns`."""
    kept = (_convert_cells(cells, decimal)[1] if j in column_indices else cells for j, cells in enumerate(columns))
    # `parse_cells` copies each column that is kept.
    return 1.5 * sum(int(cells.nbytes) for cells in kept if cells is not None) / len(columns[0])


def _convert_cells(cells: pa.ChunkedArray, decimal: str) -> tuple[Floats, pa.ChunkedArray | None]:
    """Return the values of `cells`, and the text of those that are not exact plain numbers, or None if all are."""
    values = parse_plain_numbers(cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks(), decimal)
    if values.min() > -MAX_EXACT_INTEGER and values.max() < MAX_EXACT_INTEGER:
        return values, None
    is_kept = ~(np.abs(values) < MAX_EXACT_INTEGER)
    indices = np.flatnonzero(is_kept)
    return values, scatter_text(cells.take(indices), is_kept, indices)


def _select_cells(rows: SplitRows, column_indices: Sequence[int], line_numbers: Indices) -> SplitRows:
    """Return the `column_indices` of those `rows` that start on one of the ascending `line_numbers`."""
    first, last = line_numbers.searchsorted(rows.line_numbers[[0, -1]] + np.array([0, 1], np.int32))
    indices = rows.line_numbers.searchsorted(line_numbers[first:last].astype(np.int32))
    indices = indices[rows.line_numbers[indices] == line_numbers[first:last]]
    table = pa.Table.from_arrays([rows.columns[j] for j in column_indices], [""] * len(column_indices))
    return SplitRows(table.take(indices).columns, rows.line_numbers[indices], {})
