"""Number parsing for a whole table: detects the numeric columns, and each one's decimal mark and unit.

Columns are concatenated in batches for Arrow, so the running time depends on the cell count, not the column count.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gda.core.number_parsing import (
    CURRENCIES,
    MAX_EXACT_INTEGER,
    NON_NUMERIC_MARKER_PATTERN,
    NUMBER_PATTERNS,
    SYMBOL_PATTERN,
    NumberFormat,
    find_blank_cells,
    infer_unit,
    match_pattern,
    parse_numbers,
    strip_unit,
)
from gda.core.schema import PERCENT
from gda.data.column import sample_indices
from gda.data.readers.number_notes import describe_ambiguity, describe_units
from gda.data.readers.raw_table import RawTable, scatter_text, stack_columns
from gda.errors import Note
from gda.limits import MAX_CLASSES, MEGABYTE
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.chunks import CACHE_CELLS, compute_block_size, limit_blas_threads, map_row_chunks

_VERBATIM_NUMBER_PATTERN = rf"^0\d+$|{SYMBOL_PATTERN}"  # Numbers whose text is kept, such as 007 and 5%.
_VERBATIM_LABEL_PATTERN = r"^(\+\d|\d+\.[1-9]0)$"  # Also kept if they may be class labels: +1, 1.10.
_MIN_ENCODED_ROWS = 5000


class AmbiguousColumn(NamedTuple):
    """A column that either decimal mark could parse. Its text is kept, because a model may need the other mark."""

    example: str
    cells: pa.ChunkedArray


@dataclass(frozen=True)
class ParsedColumns:
    """The result of `parse_cells` for p columns and n rows. Dictionaries are keyed by column index.

    values: (p, n), read-only; zero in text columns.
    numeric_mask, invalid_mask: (p,), whether a column is numeric, and whether it has invalid cells.
    original_text: the text columns, which may be dictionary-encoded, and the cells of numeric columns that `values`
        cannot reproduce.
    """

    values: Floats
    numeric_mask: Mask
    original_text: dict[int, pa.ChunkedArray]
    invalid_mask: Mask
    number_formats: list[NumberFormat]
    ambiguous_columns: dict[int, AmbiguousColumn]
    notes: list[Note]  # on the number formats


class _CellSample:
    """A sample of rows from every column. Each mask is (columns, rows), and false in columns stored as numbers."""

    def __init__(self, raw: RawTable, is_text: Mask, stripped_indices: Iterable[int] = ()) -> None:
        """`stripped_indices` has the columns of `raw` that differ from the file, because their unit is removed."""
        self.rows = sample_indices(len(raw.line_numbers), min(300, max(8, 30_000 // len(is_text))))
        columns, rows, chunks = raw.columns, self.rows, []
        if raw.converted:
            columns, rows = raw.read_rows(rows), np.arange(len(rows))
            for j in stripped_indices:
                columns[j] = raw.columns[j].take(self.rows)
        for batch in _iter_batches(is_text.tolist(), len(columns[0])):
            flat_indices = (np.arange(batch.stop - batch.start)[:, None] * len(columns[0]) + rows).ravel()
            if is_text[batch.start]:
                chunks += stack_columns(columns[batch]).take(flat_indices).chunks
            else:
                chunks.append(pa.repeat("", len(flat_indices)))
        self.cells = pc.utf8_trim_whitespace(pa.chunked_array(chunks, pa.string()))
        self.point_mask, self.comma_mask = (
            self.match_cells(NUMBER_PATTERNS["."]),
            self.match_cells(NUMBER_PATTERNS[","]),
        )
        self.number_mask = self.point_mask | self.comma_mask
        self.text_mask = ~(
            self.number_mask
            | self.match_cells(NON_NUMERIC_MARKER_PATTERN)
            | find_blank_cells(self.cells).reshape(self.number_mask.shape)
        )

    def match_cells(self, pattern: str) -> Mask:
        return match_pattern(self.cells, pattern).reshape(-1, len(self.rows))

    def match_columns(self, pattern: str) -> Mask:
        """Return the mask of columns in which any sampled cell matches `pattern`."""
        return np.asarray(self.match_cells(pattern).any(axis=1))

    def get_cells(self, j: int, cell_mask: Mask) -> list[str]:
        return self.cells.slice(j * len(self.rows), len(self.rows)).filter(cell_mask[j]).to_pylist()


def parse_cells(raw: RawTable, names: Sequence[str], keep_text: bool) -> ParsedColumns:
    """Parse the columns of `raw` as numbers where possible.

    raw: modified in place. Its columns are released as they are parsed, and its decimal mark is set.
    names: the column names to use in notes.
    keep_text: whether to keep the original text of every cell.
    """
    pa.default_memory_pool().release_unused()  # Free the reader's temporary buffers.
    is_text = np.array([cells.type == pa.string() for cells in raw.columns])
    is_categorical = np.array([heading in raw.declared.categories for heading in raw.headings])
    sample = _CellSample(raw, is_text & ~is_categorical)
    word_units = _find_word_units(sample)
    raw.restore_text(word_units)
    cells_with_units = {j: raw.columns[j] for j in word_units}
    for j, unit in word_units.items():
        raw.columns[j] = strip_unit(raw.columns[j], unit)
    if word_units:
        sample = _CellSample(raw, is_text & ~is_categorical, word_units)
    is_numeric = ~is_categorical & (sample.number_mask.any(axis=1) | (sample.text_mask.mean(axis=1) < 0.5))
    marks, ambiguous_cells = _find_decimal_marks(raw, sample)
    units = {
        j: unit
        for j, unit in (_find_symbols(sample, raw.parse_options.percent_points) | word_units).items()
        if is_numeric[j]
    }
    decimal, percent_points = raw.parse_options.decimal, raw.parse_options.percent_points
    header_units = [raw.declared.units.get(heading, "") for heading in raw.headings]
    formats = [NumberFormat(mark, units.get(j, header_units[j]), percent_points) for j, mark in enumerate(marks)]
    is_verbatim = sample.match_columns(_VERBATIM_NUMBER_PATTERN) | (is_text & keep_text)
    is_verbatim_label = sample.match_columns(_VERBATIM_LABEL_PATTERN)
    applied_formats = [
        number_format if number_format.decimal else NumberFormat(decimal, number_format.unit, percent_points)
        for number_format in formats
    ]
    if raw.converted:
        block = raw.converted.compact_values(raw.source_indices, raw.line_numbers)
        needs_text = (
            is_verbatim
            | ~is_numeric
            | [
                number_format.decimal != raw.converted.decimal or number_format.is_proportion
                for number_format in applied_formats
            ]
        )
        needs_text |= is_verbatim_label & (_count_distinct_values(block[:, sample.rows]) <= MAX_CLASSES)
        block[~is_numeric & [cells.null_count > 0 for cells in raw.columns]] = 0
        raw.restore_text({*np.flatnonzero(needs_text).tolist(), *ambiguous_cells})
    else:
        block = np.zeros((len(names), len(raw.line_numbers)))
    ambiguous = {j: AmbiguousColumn(cell, raw.columns[j]) for j, cell in ambiguous_cells.items()}
    parsed = ParsedColumns(block, is_numeric, {}, np.zeros_like(is_numeric), formats, ambiguous, [])
    batch_keys = zip(is_numeric.tolist(), (cells.type for cells in raw.columns), applied_formats, strict=True)
    batches = list(_iter_batches(list(batch_keys), len(raw.line_numbers)))

    def store_text_column(j: int) -> None:
        parsed.original_text[j], raw.columns[j] = _compact_text(raw.columns[j].cast(pa.string()).fill_null("")), None

    def parse_batch(batch: slice) -> None:
        if is_numeric[batch.start]:
            cells, values = stack_columns(raw.columns[batch]), block[batch]
            if is_text[batch.start]:
                _parse_remaining_cells(cells, applied_formats[batch.start], values.reshape(-1))
                if is_verbatim_label[batch].any():
                    is_verbatim[batch] |= is_verbatim_label[batch] & _has_few_values(values[:, sample.rows])
            else:
                values[:] = cells.cast(pa.float64(), safe=False).to_numpy().reshape(values.shape)
            _store_original_text(parsed, batch, cells, is_verbatim[batch])
            del cells
        for j in range(batch.start, batch.stop):
            if is_numeric[j]:
                raw.columns[j] = None
            elif not (raw.converted and raw.columns[j].null_count):
                store_text_column(j)
        if block[batch].nbytes > MEGABYTE and not raw.converted:
            pa.default_memory_pool().release_unused()

    with limit_blas_threads(block.size * (len(batches) > 1)):
        list(
            map_row_chunks(
                lambda group: list(map(parse_batch, batches[group])), len(batches), block.size // len(batches)
            )
        )
    reclassified_indices = [j for j, cells in enumerate(raw.columns) if cells is not None]
    raw.restore_text(reclassified_indices)
    for j in reclassified_indices:
        store_text_column(j)
    parsed = replace(parsed, original_text=dict(sorted(parsed.original_text.items())) | cells_with_units)
    block.flags.writeable = False
    pa.default_memory_pool().release_unused()
    if ambiguous_cells:
        parsed.notes.append(describe_ambiguity({names[j]: cell for j, cell in ambiguous_cells.items()}, decimal))
    parsed.notes.extend(describe_units({names[j]: unit for j, unit in units.items() if is_numeric[j]}, percent_points))
    return parsed


def _iter_batches(keys: Sequence[Hashable], row_count: int) -> Iterator[slice]:
    """Yield slices of adjacent columns with equal `keys`, each of one column or a bounded number of cells."""
    width, start = compute_block_size(row_count, 2 * CACHE_CELLS), 0
    for _, run in groupby(keys):
        stop = start + len(list(run))
        yield from (slice(first, min(first + width, stop)) for first in range(start, stop, width))
        start = stop


def _compact_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `cells` as one chunk, which is dictionary-encoded if they are many and repeat."""
    if len(cells) <= _MIN_ENCODED_ROWS or len(cells[:_MIN_ENCODED_ROWS].unique()) > MAX_CLASSES:
        return pa.chunked_array([cells.combine_chunks()])  # Each small chunk would keep its whole allocation alive.
    encoded = cells.dictionary_encode().combine_chunks()
    index_type = pa.from_numpy_dtype(np.min_scalar_type(-len(encoded.dictionary)))
    return pa.chunked_array([encoded.cast(pa.dictionary(index_type, pa.string()))])


def _parse_remaining_cells(cells: pa.ChunkedArray, number_format: NumberFormat, values: Floats) -> None:
    """Parse `cells` into `values`, except the null cells, which the reader has converted."""
    if not cells.null_count:
        parse_numbers(cells, number_format, out=values)
    elif cells.null_count < len(cells):
        indices = pc.indices_nonzero(cells.is_valid()).to_numpy()
        values[indices] = parse_numbers(pa.chunked_array([cells.drop_null().combine_chunks()]), number_format)


def _count_distinct_values(values: Floats) -> Indices:
    ordered = np.sort(values, axis=1)
    return np.asarray(1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1))


def _has_few_values(values: Floats) -> Mask:
    return _count_distinct_values(values) <= np.minimum(MAX_CLASSES, np.isfinite(values).sum(axis=1) / 2)


def _store_original_text(parsed: ParsedColumns, batch: slice, cells: pa.ChunkedArray, is_verbatim: Mask) -> None:
    """Store the text of missing markers, invalid cells, inexact integers and the columns in `is_verbatim`.

    Also reclassifies as text the columns of `batch` that the sample wrongly showed as numeric.
    """
    values = parsed.values[batch]
    if not is_verbatim.any() and values.min() > -MAX_EXACT_INTEGER and values.max() < MAX_EXACT_INTEGER:
        return
    keep_mask = ~((values > -MAX_EXACT_INTEGER) & (values < MAX_EXACT_INTEGER))
    keep_mask[is_verbatim] = True
    values[np.isinf(values)] = np.nan
    kept_text = cells.filter(keep_mask.ravel()).cast(pa.string()).fill_null("")
    is_filled = pc.not_equal(kept_text, "").to_numpy()
    keep_mask[keep_mask], kept_text = is_filled, kept_text.filter(is_filled)
    flat_indices = np.flatnonzero(keep_mask)
    is_invalid = np.isnan(values.ravel()[flat_indices]) & ~find_blank_cells(kept_text)
    column_indices, invalid_cells = flat_indices[is_invalid] // values.shape[1], kept_text.filter(is_invalid)
    parsed.invalid_mask[batch.start + column_indices] = True

    original_text = scatter_text(kept_text, keep_mask.ravel(), flat_indices)
    for j in np.flatnonzero(keep_mask.any(axis=1)):
        parsed.original_text[batch.start + j] = original_text.slice(j * values.shape[1], values.shape[1])

    is_word = ~match_pattern(pc.utf8_trim_whitespace(invalid_cells), NON_NUMERIC_MARKER_PATTERN)
    word_counts, number_counts = (
        np.bincount(column_indices[is_word], minlength=len(values)),
        np.isfinite(values).sum(axis=1),
    )
    for j in np.flatnonzero(parsed.invalid_mask[batch] & ((10 * word_counts > number_counts) | (number_counts == 0))):
        if _is_text_column(
            values[j], int(word_counts[j]), len(invalid_cells.filter(is_word & (column_indices == j)).unique())
        ):
            parsed.numeric_mask[batch.start + j] = parsed.invalid_mask[batch.start + j] = False
            values[j] = 0


def _is_text_column(values: Floats, word_count: int, distinct_word_count: int) -> bool:
    """Return whether a mixed column is text: mostly words, codes such as ticket numbers, or grades such as 1, 2, 3+."""
    numbers = values[~np.isnan(values)]
    distinct_number_count = len(np.unique(numbers))
    if word_count >= len(numbers) and distinct_word_count >= distinct_number_count:
        return True
    return (
        bool((numbers == np.rint(numbers)).all())
        and word_count >= 3
        and (distinct_word_count > 3 or distinct_number_count <= 10)
    )


def _find_word_units(sample: _CellSample) -> dict[int, str]:
    """Return the unit of each column of cells such as 39.1 mm, by column index."""
    candidates: Indices = np.flatnonzero((sample.text_mask & sample.match_cells(r"\d\s*\D\S*$")).any(axis=1))
    filled_mask = sample.text_mask | sample.number_mask
    return {j: unit for j in candidates.tolist() if (unit := infer_unit(sample.get_cells(j, filled_mask)))}


def _find_symbols(sample: _CellSample, percent_points: bool) -> dict[int, str]:
    """Return each column's most frequent currency or percent sign, by column index.

    A percent sign that changes the scale must be on at least half of the nonzero numbers.
    """
    if not sample.match_columns(SYMBOL_PATTERN).any():
        return {}
    symbols = PERCENT + CURRENCIES
    counts = np.array([(sample.number_mask & sample.match_cells(f"[{symbol}]")).sum(axis=1) for symbol in symbols])
    if not percent_points:
        counts[0, 2 * counts[0] < (sample.number_mask & sample.match_cells("[1-9]")).sum(axis=1)] = 0
    return {j: symbols[counts[:, j].argmax()] for j in np.flatnonzero(counts.any(axis=0)).tolist()}


def _find_decimal_marks(raw: RawTable, sample: _CellSample) -> tuple[list[str | None], dict[int, str]]:
    """Return the mark that each column shows, or None, and by column index a cell that either mark could parse.

    Sets `raw.parse_options.decimal` to the file's mark, which applies to the columns that show none.
    """
    if raw.parse_options.decimal:
        return [raw.parse_options.decimal] * len(raw.columns), {}
    point_counts, comma_counts = (
        (sample.point_mask & ~sample.comma_mask).sum(axis=1),
        (sample.comma_mask & ~sample.point_mask).sum(axis=1),
    )
    ambiguous_masks = {mark: sample.point_mask & sample.comma_mask & sample.match_cells(f"[{mark}]") for mark in ".,"}
    separator = raw.parse_options.separator
    if separator is None:  # Numbers from a binary format were formatted with a decimal point.
        point_counts = np.where(comma_counts == 0, point_counts + ambiguous_masks["."].sum(axis=1), point_counts)
    has_mark = point_counts + comma_counts > 0
    if has_mark.any():
        comma_margin = 2 * (comma_counts > point_counts).sum() - has_mark.sum()
        file_mark = "," if comma_margin > 0 or (comma_margin == 0 and separator == ";") else "."
    else:
        file_mark = "," if separator != "," and ambiguous_masks[","].any() else "."
    other_mark = "," if file_mark == "." else "."
    # The file's mark is unambiguous if another column confirms it, or if the separator is a comma.
    ambiguous_mask = (
        ambiguous_masks[other_mark]
        if has_mark.any() or separator == ","
        else ambiguous_masks[other_mark] | ambiguous_masks[file_mark]
    )
    ambiguous_cells = {
        j: sample.get_cells(j, ambiguous_mask)[0]
        for j in np.flatnonzero(ambiguous_mask.any(axis=1) & ~has_mark).tolist()
    }
    raw.parse_options = replace(raw.parse_options, decimal=file_mark)
    marks = np.where(comma_counts > point_counts, ",", ".").tolist()
    return [mark if has_mark[j] else None for j, mark in enumerate(marks)], ambiguous_cells
