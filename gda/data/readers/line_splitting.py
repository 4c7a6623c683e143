"""Splitting of delimited text into Arrow columns. Short rows are padded, and surplus cells are kept separately."""

import csv
import io
from array import array
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gda.core.number_parsing import has_character, is_number
from gda.data.readers.raw_table import Row, translate_errors, transpose_columns
from gda.data.readers.row_blocks import merge_quoted_lines
from gda.data.readers.separator import split_line
from gda.errors import GDAError
from gda.utils.array_types import Indices
from gda.utils.chunks import BLOCK_BYTES, limit_blas_threads, map_row_chunks

type Columns = list[pa.ChunkedArray]

_MAX_NARROW_COLUMNS = 1000
_MIN_BLOCK_BYTES, _MIN_BLOCK_BYTES_PER_COLUMN = BLOCK_BYTES, 8192
_FIRST_BLOCK_BYTES = 1 << 16
_GROUP_BLOCK_COUNT = 2
_MIN_ARROW_BYTES_PER_COLUMN = 3000  # Arrow's CSV reader allocates about twice this for each column.
_UNCLOSED_QUOTE_MESSAGE = "The file cannot be split into rows. Look for a quotation mark that is never closed."


class SplitRows(NamedTuple):
    columns: list[pa.ChunkedArray]
    line_numbers: Indices
    extra_cells: dict[int, str]  # The cells after the last column, by line number.


class _SplitBlock(NamedTuple):
    columns: list[pa.ChunkedArray]
    line_break_counts: Indices  # Quoted line breaks in each row.
    extra_cells: dict[int, str]  # The cells after the last column, by row index.
    unclosed_row: int | None = None  # The index of a row in which a quoted cell contains data rows.


@dataclass(frozen=True)
class DelimitedRows:
    """The data rows of UTF-8 text. Its methods raise `GDAError` if a quotation mark is not closed."""

    read_blocks: Callable[[int], Iterator[bytes]]  # Yields the rows as blocks of whole lines of a minimum size.
    size: int  # In bytes.
    line_count: int  # At least the number of rows.
    first_line_number: int
    separator: str
    modal_width: int  # The most frequent number of cells in a row.
    width: int  # The number of columns to return.

    def split_first_rows(self) -> SplitRows:
        """Return a small first block of rows."""
        return next(replace(self, read_blocks=lambda _: self.read_blocks(_FIRST_BLOCK_BYTES)).iter_blocks())

    def iter_blocks(self) -> Iterator[SplitRows]:
        """Yield blocks of rows as text columns, holding one at a time."""
        return (rows for rows, _ in self._number_lines((self._split_block(text), None) for text in self._iter_texts()))

    def map_blocks[Result](self, function: Callable[[Columns], Result]) -> Generator[tuple[SplitRows, Result]]:
        """Yield each block of `iter_blocks` with `function(block.columns)`, using the threads of `map_row_chunks`."""

        def split_texts(texts: tuple[bytes, ...]) -> list[tuple[_SplitBlock, Result]]:
            return [(block, function(block.columns)) for block in map(self._split_block, texts)]

        def submit_group(texts: tuple[bytes, ...]) -> Iterator[tuple[_SplitBlock, Result]]:
            return chain.from_iterable(map_row_chunks(lambda part: split_texts(texts[part]), len(texts), BLOCK_BYTES))

        def iter_results() -> Iterator[tuple[_SplitBlock, Result]]:
            previous: Iterable[tuple[_SplitBlock, Result]] = []
            for current in map(submit_group, batched(self._iter_texts(), _GROUP_BLOCK_COUNT, strict=False)):
                yield from previous  # The threads already work on `current`.
                previous = current
            yield from previous

        with limit_blas_threads(self.size if self.size > self._block_bytes else 0):
            yield from self._number_lines(iter_results())

    @property
    def _block_bytes(self) -> int:
        return _compute_block_bytes(self.width)

    def _iter_texts(self) -> Iterator[bytes]:
        return merge_quoted_lines(self.read_blocks(self._block_bytes), self.separator)

    def _split_block(self, text: bytes) -> _SplitBlock:
        with translate_errors(_UNCLOSED_QUOTE_MESSAGE, "invalid_layout"):
            if not _uses_arrow(self.width, self.size):
                return _split_wide(text, self.separator, self.width)
            columns, extra_cells = _split_narrow(
                pa.py_buffer(text), self.separator, self.modal_width, self.width, self._block_bytes * 9 // 8
            )
        if b'"' not in text:
            return _SplitBlock(columns, np.zeros(len(columns[0]), np.int32), extra_cells)
        return _resolve_line_breaks(columns, extra_cells, self.separator)

    def _number_lines[Result](self, blocks: Iterator[tuple[_SplitBlock, Result]]) -> Iterator[tuple[SplitRows, Result]]:
        next_line_number = self.first_line_number
        for (columns, break_counts, extra_cells, unclosed_row), result in blocks:
            line_numbers = np.arange(next_line_number, next_line_number + len(break_counts), dtype=np.int32)
            if break_count := int(break_counts.sum()):
                line_numbers += break_counts.cumsum() - break_counts
            if unclosed_row is not None:
                raise GDAError(
                    f"A quotation mark on line {line_numbers[unclosed_row]:,} is not closed, so the rows below it run "
                    "together. Close it or remove it.",
                    code="invalid_layout",
                )
            next_line_number += len(break_counts) + break_count
            cells_by_line = {int(line_numbers[row]): text for row, text in extra_cells.items()}
            yield SplitRows(columns, line_numbers, cells_by_line), result


def concatenate_blocks(blocks: Sequence[SplitRows]) -> SplitRows:
    if len(blocks) == 1:
        return blocks[0]
    return SplitRows(
        [
            pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
            for parts in zip(*(block.columns for block in blocks), strict=True)
        ],
        np.concatenate([block.line_numbers for block in blocks]),
        {line: cells for block in blocks for line, cells in block.extra_cells.items()},
    )


def estimate_split_memory(width: int, size: int, block_count: int = 2 * _GROUP_BLOCK_COUNT) -> int:
    """Return the approximate peak bytes of splitting `block_count` blocks, for `size` bytes in `width` columns."""
    block_bytes = min(5 * size, block_count * 5 * _compute_block_bytes(width))
    return block_bytes + width * (2 * _MIN_ARROW_BYTES_PER_COLUMN if _uses_arrow(width, size) else 1000)


def _compute_block_bytes(width: int) -> int:
    return max(_MIN_BLOCK_BYTES, _MIN_BLOCK_BYTES_PER_COLUMN * width)


def _uses_arrow(width: int, size: int) -> bool:
    """Return whether Arrow's CSV reader splits the file, and not Python's, which needs no memory for each column."""
    return width <= max(_MAX_NARROW_COLUMNS, size / _MIN_ARROW_BYTES_PER_COLUMN)


def _resize_row(cells: Row, separator: str, width: int) -> tuple[Row, str]:
    """Return `cells` padded or truncated to `width`, and the surplus cells joined by `separator`."""
    if len(cells) > width and separator == "\t" and sum(map(bool, cells)) == width:  # Tabs repeated for alignment.
        cells = list(filter(None, cells))
    return cells[:width] + [""] * (width - len(cells)), separator.join(cells[width:]) if any(cells[width:]) else ""


def _split_wide(text: bytes, separator: str, width: int) -> _SplitBlock:
    reader = csv.reader(
        (line.decode().replace("\r\n", "\n") for line in io.BytesIO(text)), delimiter=separator, strict=True
    )
    groups: list[list[pa.Array]] = [[] for _ in range(0, width, _MAX_NARROW_COLUMNS)]
    end_lines, extra_cells = [0], {}
    for row, parsed_cells in enumerate(reader):
        cells, surplus = _resize_row(parsed_cells, separator, width)
        if surplus:
            extra_cells[row] = surplus
        end_lines.append(reader.line_num)
        for j, group in enumerate(groups):
            group.append(pa.array(cells[j * _MAX_NARROW_COLUMNS : (j + 1) * _MAX_NARROW_COLUMNS], pa.string()))
    columns = []
    while groups:  # One group at a time, so that two copies of the table never coexist.
        columns += transpose_columns([pa.chunked_array([cells]) for cells in groups.pop(0)])
        pa.default_memory_pool().release_unused()
    return _SplitBlock(columns, np.diff(end_lines) - 1, extra_cells)


def _split_narrow(
    body: pa.Buffer, separator: str, modal_width: int, width: int, buffer_bytes: int
) -> tuple[list[pa.ChunkedArray], dict[int, str]]:
    ragged_text: dict[int, bytearray] = defaultdict(bytearray)  # Keyed by cell count.
    ragged_rows: dict[int, array[int]] = defaultdict(lambda: array("q"))
    extra_cells: dict[int, str] = {}

    def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        text, cell_count = row.text.replace("\r\n", "\n"), row.actual_columns
        if cell_count > width:
            cells, surplus = _resize_row(split_line(text, separator), separator, width)
            if surplus:
                extra_cells[row.number - 1] = surplus
            text, cell_count = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells), width
        ragged_text[cell_count] += f"{text}\n".encode()
        ragged_rows[cell_count].append(row.number - 1)
        return "skip"

    def parse_csv(text: pa.Buffer, cell_count: int, on_ragged: object = None) -> list[pa.ChunkedArray]:
        names = [str(index) for index in range(cell_count)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            # Arrow reports the row numbers of ragged rows only when single-threaded.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=buffer_bytes),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return [*table.columns, *[pa.chunked_array([pa.repeat("", len(table))])] * (width - cell_count)]

    columns = parse_csv(body, modal_width, collect_ragged_row)
    if ragged_rows:
        groups = [parse_csv(pa.py_buffer(ragged_text.pop(cell_count)), cell_count) for cell_count in ragged_rows]
        ragged_indices = np.concatenate(list(ragged_rows.values()))
        regular_indices = np.delete(np.arange(len(columns[0]) + len(ragged_indices)), ragged_indices)
        order = np.argsort(np.append(regular_indices, ragged_indices), kind="stable")
        for j, column in enumerate(columns):
            chunks = [*column.chunks, *(chunk for group in groups for chunk in group[j].chunks)]
            columns[j] = pa.chunked_array(chunks).take(order)
    return columns, extra_cells


def _resolve_line_breaks(columns: list[pa.ChunkedArray], extra_cells: dict[int, str], separator: str) -> _SplitBlock:
    """Count the line breaks in quoted cells, convert them to LF, and look for a cell that contains data rows."""
    total_counts = np.zeros(len(columns[0]), dtype=np.int32)
    for j, column in enumerate(columns):
        if not any(has_character(chunk, b"\n") for chunk in column.chunks):
            continue
        columns[j] = pc.replace_substring(column, "\r\n", "\n")
        break_counts = pc.count_substring(column, "\n").to_numpy()
        total_counts += break_counts
        for row in np.flatnonzero(break_counts > 1).tolist():
            cells = split_line(columns[j][row].as_py().split("\n")[1], separator)
            if len(cells) >= len(columns) and any(map(is_number, cells)):
                return _SplitBlock(columns, total_counts, extra_cells, row)
    return _SplitBlock(columns, total_counts, extra_cells)
