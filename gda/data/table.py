"""A parsed table, stored by column, and `read_table`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from gda.core.number_parsing import MISSING_MARKERS, NumberFormat
from gda.data.column import Column, normalize_text
from gda.data.parse_options import ParseOptions
from gda.data.readers.cell_parsing import AmbiguousColumn, parse_cells
from gda.data.readers.dispatch import Source, open_raw_table
from gda.data.readers.raw_table import ColumnDeclarations, RawTable, build_no_rows_error
from gda.data.readers.row_filters import drop_non_data_rows
from gda.errors import GDAError, Note, Remedy
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.formatting import format_names, quote_name

_EDGE_COLUMN_COUNT = 100  # numeric columns examined at either end of a wide table
_MAX_ORIGINAL_TEXT_CELLS = 1_000_000  # a larger file of cases does not keep the original text of its numbers


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Per-column data is stored in arrays and `Column` objects are lazy, so 50,000 columns add little overhead."""

    columns: tuple[str, ...]
    headers: Sequence[str]
    source_indices: Sequence[int]  # each column's index in the file, in which empty columns count
    values: Floats  # (columns, rows), read-only; zero in text columns
    numeric_mask: Mask  # which columns are numeric
    original_text: Mapping[int, pa.ChunkedArray]  # by column index: the cells that `values` cannot reproduce
    columns_with_invalid_cells: frozenset[str]  # numeric columns with cells that do not parse
    number_formats: Sequence[NumberFormat]  # `decimal` is None where a column shows no mark, and the layout's applies
    ambiguous_columns: Mapping[int, AmbiguousColumn]  # by column index
    line_numbers: Indices  # each row's line in the file, from 1
    requested_options: ParseOptions
    layout: ParseOptions  # `requested_options`, completed with the detected values
    sheets: tuple[str, ...]
    reader_notes: tuple[Note, ...]
    number_notes: tuple[Note, ...]
    extra_cells: Mapping[int, str]  # by line number: the cells beyond the last column
    declarations: ColumnDeclarations
    _column_cache: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __getitem__(self, name: str) -> Column:
        if (name := self.resolve_name(name)) not in self._column_cache:
            j = self.column_indices[name]
            markers = MISSING_MARKERS - self.declarations.levels.get(self.headers[j], frozenset())
            self._column_cache[name] = Column(
                self.headers[j], self.values[j] if self.numeric_mask[j] else None, self.original_text.get(j), markers
            )
        return self._column_cache[name]

    def __contains__(self, name: str) -> bool:
        return name in self.column_indices or self._match_name(name) is not None

    @property
    def notes(self) -> tuple[Note, ...]:
        """The assumptions made in reading the file."""
        return self.reader_notes + self.number_notes

    def resolve_name(self, name: str) -> str:
        """Return the column that matches `name`, ignoring extra whitespace and, if unambiguous, case.

        Raises `GDAError` if no column matches.
        """
        if (column_name := name if name in self.column_indices else self._match_name(name)) is None:
            raise GDAError(
                f"There is no column {quote_name(name)}. The columns are {format_names(self.columns, 12)}.",
                Remedy("Guess the label and the features", {"label": None, "features": None}),
                code="unknown_column",
            )
        return column_name

    def _match_name(self, name: str) -> str | None:
        normalized_name = normalize_text(str(name))
        return (
            normalized_name
            if normalized_name in self.column_indices
            else self._names_by_casefold.get(normalized_name.casefold())
        )

    @cached_property
    def _names_by_casefold(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self.columns:
            names[name.casefold()] = None if name.casefold() in names else name
        return names

    @cached_property
    def column_indices(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.columns)}

    @cached_property
    def examined_columns(self) -> tuple[str, ...]:
        """The columns tested as a label, ID, date or split: all but the inner numeric columns of a wide table."""
        is_examined = ~self.numeric_mask
        is_examined[:_EDGE_COLUMN_COUNT] = is_examined[-_EDGE_COLUMN_COUNT:] = True
        return tuple(self.columns[j] for j in np.flatnonzero(is_examined))

    @cached_property
    def missing_counts(self) -> Indices:
        """The number of missing values in each column, without missing codes."""
        counts = np.fromiter(map(np.count_nonzero, np.isnan(self.values)), np.intp)
        for j in np.flatnonzero(~self.numeric_mask):
            counts[j] = np.count_nonzero(self[self.columns[j]].blank_mask)
        return counts

    @cached_property
    def minimums(self) -> Floats:
        return np.fmin.reduce(self.values, axis=1)

    @cached_property
    def maximums(self) -> Floats:
        return np.fmax.reduce(self.values, axis=1)

    @cached_property
    def is_overlong(self) -> Mask:
        """Which rows have more cells than there are columns."""
        return np.isin(self.line_numbers, list(self.extra_cells))

    def get_original_text(self, index: int) -> pa.ChunkedArray:
        """Return `original_text[index]` as plain strings."""
        return self.original_text[index].cast(pa.string())

    def get_row_names(self, lines: Indices) -> list[str]:
        """Return the first cell of the rows on `lines` if that column contains IDs or names, otherwise []."""
        first = self[self.columns[0]]
        return (
            first.to_text(self.line_numbers.searchsorted(lines)).to_pylist()
            if first.inferred_type in ("id", "text")
            else []
        )

    def compute_blank_mask(self, columns: Sequence[str], rows: Indices) -> Mask:
        """Return a (columns, rows) mask of the cells that are empty or contain a missing marker such as NA."""
        blank_mask = np.isnan(self.values[np.ix_(np.array([self.column_indices[name] for name in columns]), rows)])
        for j, name in enumerate(columns):
            if name in self.columns_with_invalid_cells or not self.numeric_mask[self.column_indices[name]]:
                blank_mask[j] = self[name].blank_mask[rows]
        return blank_mask

    def to_frame(
        self, rows: Indices | Sequence[int] | slice | None = None, columns: Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Return the cells of `rows` and `columns` (default: all) for display."""
        row_indices = None if rows is None else np.arange(len(self))[rows]
        names = self.columns if columns is None else columns
        return pd.DataFrame({name: self[name].to_series(row_indices) for name in names}, copy=False)

    def to_categorical(self, name: str, rows: Indices | None = None) -> pd.Categorical:
        """Return column `name` at `rows` as a categorical of strings. An empty cell has the code -1."""
        labels = self[name].categorical
        return labels if rows is None else labels[rows].remove_unused_categories()


def read_table(source: Source, parse_options: ParseOptions = ParseOptions(), every_row: bool = False) -> Table:  # noqa: B008 (immutable)
    """Parse a file into a `Table`. The format is detected from the content.

    source: a path, bytes, a binary file or a DataFrame.
    parse_options: overrides of the detected encoding, separator, header and so on.
    every_row: if True, no row is dropped as a comment or a total. Use it for a file of cases.

    Raises `GDAError` if an option is invalid, or the source is unreadable, too large or has no rows.
    """
    if parse_options.decimal not in (None, ".", ","):
        text = f"decimal must be a point or a comma; got {quote_name(parse_options.decimal)}."
        raise GDAError(text, Remedy("Detect the decimal mark", {"decimal": None}), code="invalid_parameter")
    if parse_options.skip is not None and parse_options.skip < 0:
        text = f"skip cannot be negative; got {parse_options.skip}."
        raise GDAError(text, Remedy("Detect the lines to skip", {"skip": None}), code="invalid_parameter")
    if every_row:  # the orientation cannot be detected without a label
        parse_options = replace(parse_options, turned=bool(parse_options.turned))
    with open_raw_table(source, parse_options) as raw:
        if raw.parse_options.skip is not None:
            drop_non_data_rows(raw, only_blanks=every_row)
        if not raw.columns or not len(raw.line_numbers):
            raise build_no_rows_error()
        names = _deduplicate_names(raw)
        cells = parse_cells(
            raw, names, keep_text=every_row and len(names) * len(raw.line_numbers) <= _MAX_ORIGINAL_TEXT_CELLS
        )
    return Table(
        columns=names,
        headers=names if raw.parse_options.header is False and not raw.parse_options.turned else raw.headings,
        source_indices=raw.source_indices,
        values=cells.values,
        numeric_mask=cells.numeric_mask,
        original_text=cells.original_text,
        columns_with_invalid_cells=frozenset(names[j] for j in np.flatnonzero(cells.invalid_mask)),
        number_formats=cells.number_formats,
        ambiguous_columns=cells.ambiguous_columns,
        line_numbers=raw.line_numbers,
        requested_options=parse_options,
        layout=raw.parse_options,
        sheets=raw.sheets,
        reader_notes=tuple(raw.notes),
        number_notes=tuple(cells.notes),
        extra_cells=raw.extra_cells,
        declarations=raw.declared,
    )


def _deduplicate_names(raw: RawTable) -> tuple[str, ...]:
    names: dict[str, None] = {}
    copy_counts: dict[str, int] = {}
    used_names, renamed = set(raw.headings), []
    for column_number, header in enumerate(raw.headings, 1):
        name = base = header or f"Column {column_number}"
        if not header or header in names:
            while name in used_names:
                copy_counts[base] = copy_counts.get(base, 1) + 1
                name = f"{base} ({copy_counts[base]})"
            if header:
                renamed.append(name)
        used_names.add(name)
        names[name] = None
    if renamed:
        raw.notes.append(Note(f"Repeated column names were numbered: {format_names(renamed)}."))
    return tuple(names)
