"""`RawTable`, the output of every reader, with the size checks and errors that the readers share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Protocol

import numpy as np
import pyarrow as pa

from gda.data.parse_options import ParseOptions
from gda.errors import ErrorCode, GDAError, Note, Remedy
from gda.limits import MAX_FEATURES, MAX_UNPACKED_BYTES, MEGABYTE
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.formatting import format_names, quote_name

type Row = list[str]

MAX_COLUMNS = MAX_FEATURES + 100  # Allows for label, identifier and comment columns.
DETECT_SHEET_REMEDY = Remedy("Find the table with the data", {"sheet": None})


@dataclass(frozen=True)
class ColumnDeclarations:
    """Column metadata stored in a file, keyed by heading."""

    label: str | None = None
    categories: frozenset[str] = frozenset()
    levels: Mapping[str, frozenset[str]] = field(default_factory=dict)  # Valid values, even "NA" or "?".
    units: Mapping[str, str] = field(default_factory=dict)  # from a row of units
    ignored_columns: tuple[str, ...] = ()  # columns that are neither features nor the label
    missing_codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    missing_ranges: Mapping[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)  # inclusive bounds
    has_sample_columns: bool = False  # Whether the headings suggest that the table needs transposing.


class NumberSource(Protocol):
    """The numbers that a reader has converted, and their text. See `number_conversion.ConvertedNumbers`."""

    @property
    def decimal(self) -> str: ...

    def read_text(self, column_indices: Sequence[int], line_numbers: Indices) -> list[pa.ChunkedArray]: ...

    def compact_values(self, column_indices: Sequence[int], line_numbers: Indices) -> Floats: ...


@dataclass
class RawTable:
    """The cells of a file, before number parsing and type inference."""

    headings: list[str]
    columns: list[pa.ChunkedArray]  # Each is numeric or text. A null in text is a number in `converted`.
    line_numbers: Indices
    parse_options: ParseOptions
    notes: list[Note] = field(default_factory=list)
    sheets: tuple[str, ...] = ()
    extra_cells: dict[int, str] = field(default_factory=dict)  # The cells after the last column, by line number.
    leading_rows: list[Row] = field(default_factory=list)  # Titles, the header and the units row.
    declared: ColumnDeclarations = field(default_factory=ColumnDeclarations)
    source_indices: list[int] = field(default_factory=list)  # each column's index in the file; 0, 1, … by default
    converted: NumberSource | None = None

    def __post_init__(self) -> None:
        self.source_indices = self.source_indices or list(range(len(self.columns)))

    def read_rows(self, rows: Indices) -> list[pa.ChunkedArray]:
        """Return the original cells of every column at the ascending indices `rows`."""
        if self.converted:
            return self.converted.read_text(self.source_indices, self.line_numbers[rows])
        return [cells.take(rows) for cells in self.columns]

    def restore_text(self, indices: Iterable[int]) -> None:
        """Replace the converted cells of the columns at `indices` with their original text."""
        if self.converted and (indices := [j for j in indices if self.columns[j].null_count]):
            columns = self.converted.read_text([self.source_indices[j] for j in indices], self.line_numbers)
            for j, cells in zip(indices, columns, strict=True):
                self.columns[j] = cells


def clear_text_options(parse_options: ParseOptions) -> ParseOptions:
    """Return `parse_options` without the options that do not apply to a format that stores its column names."""
    return replace(parse_options, separator=None, header=None, skip=None, units_row=None)


def convert_rows_to_columns(rows: Iterable[Row]) -> list[pa.ChunkedArray]:
    """Return text columns from `rows` of equal length, converting one block of rows at a time."""
    blocks = [
        [pa.array(cells, pa.string()) for cells in zip(*block, strict=True)]
        for block in batched(rows, 10_000, strict=False)
    ]
    return [pa.chunked_array(chunks) for chunks in zip(*blocks, strict=True)]


def stack_columns(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Concatenate `columns` of one type, so that a single Arrow call processes all of them."""
    if len(columns) == 1:
        return columns[0]
    return pa.chunked_array([pa.concat_arrays([chunk for column in columns for chunk in column.chunks])])


def unstack_columns(cells: pa.ChunkedArray, column_count: int) -> list[pa.ChunkedArray]:
    """Split `cells` into `column_count` equal slices: the inverse of `stack_columns`."""
    row_count = len(cells) // max(column_count, 1)
    return [cells.slice(j * row_count, row_count) for j in range(column_count)]


def transpose_columns(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Return one array for each row of `columns`, which must have the same type and length."""
    order = np.arange(len(columns) * len(columns[0]), dtype=np.int32).reshape(len(columns), -1).T.ravel()
    return unstack_columns(stack_columns(columns).take(order), len(columns[0]))


def scatter_text(text: pa.ChunkedArray, mask: Mask, indices: Indices) -> pa.ChunkedArray:
    """Return `text` at the `indices` where `mask` is true, and null elsewhere. `take` is several times slower."""
    cells = pa.concat_arrays([pa.array([""]), *text.chunks])
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(indices) + 1, 4)
    offsets = offsets.repeat(np.diff(indices, prepend=-1, append=len(mask)))
    validity = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.chunked_array(
        [pa.StringArray.from_buffers(len(mask), pa.py_buffer(offsets), cells.buffers()[2], validity)]
    )


def check_shape(row_count: int, column_count: int, cell_bytes: int = 8) -> None:
    """Raise `GDAError` if a table would exceed `MAX_COLUMNS`, or `MAX_UNPACKED_BYTES` at `cell_bytes` per cell."""
    if column_count > MAX_COLUMNS:
        raise GDAError(
            f"The table has {column_count:,} columns, and the limit is {MAX_FEATURES:,} features. "
            "Keep only the columns you need, with one row for each case.",
            code="limit_exceeded",
        )
    check_unpacked_size(
        row_count * column_count * cell_bytes, f"A table of {row_count:,} rows and {column_count:,} columns"
    )


def check_unpacked_size(size: int, subject: str = "The file") -> None:
    if size > MAX_UNPACKED_BYTES:
        raise GDAError(
            f"{subject} would unpack to {size / MEGABYTE:,.0f} MB, and the limit is "
            f"{MAX_UNPACKED_BYTES // MEGABYTE} MB. Keep only the rows and columns you need.",
            code="limit_exceeded",
        )


def build_no_rows_error(*remedies: Remedy) -> GDAError:
    return GDAError(
        "The file has no rows of data. It needs one row for each case, under the column names.",
        *remedies,
        code="too_few_rows",
    )


def check_sheet(sheets: Sequence[str], parse_options: ParseOptions) -> None:
    """Raise `GDAError` unless `parse_options.sheet` is None or in `sheets`.

    A sheet is one of several tables in a workbook, an archive or an R workspace.
    """
    if parse_options.sheet is not None and parse_options.sheet not in sheets:
        raise GDAError(
            f"The file holds no {quote_name(parse_options.sheet)}, only {format_names(sheets)}.",
            DETECT_SHEET_REMEDY,
            code="invalid_layout",
        )


def build_sheet_notes(sheet: str, sheets: Sequence[str], parse_options: ParseOptions) -> list[Note]:
    return (
        [Note(f"Read {quote_name(sheet)}, of {format_names(sheets)}.")]
        if parse_options.sheet is None and len(sheets) > 1
        else []
    )


@contextmanager
def translate_errors(message: str, code: ErrorCode = "damaged_file") -> Iterator[None]:
    """Convert any other exception to a `GDAError`: libraries raise many exception types on a damaged file."""
    try:
        yield
    except GDAError:
        raise
    except Exception as error:
        raise GDAError(message, code=code) from error
