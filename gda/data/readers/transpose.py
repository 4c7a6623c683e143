"""Transposition of tables with one column per case and one row per feature, such as gene expression matrices."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from gda.core.number_parsing import MISSING_MARKERS, NumberFormat, is_number, parse_numbers
from gda.data.column import normalize_text, sample_indices
from gda.data.readers.raw_table import ColumnDeclarations, RawTable, build_no_rows_error, check_shape, transpose_columns
from gda.data.readers.sample_names import find_classes
from gda.errors import Note, Remedy
from gda.utils.formatting import format_names

_MIN_FEATURE_COUNT = 50  # Minimum row count for suggesting a transpose from the column names.
_MIN_CLASS_SIZE = 3
_SAMPLED_ROW_COUNT, _MAX_SCALE_ROWS = 100, 1000
_MAX_SCALE_STEPS = 11  # A column with at most this many distinct values is a rating scale, not a sample.
_MAX_SCALE_RATIO = 4  # between the interquartile ranges of any two samples


def transpose_table(raw: RawTable) -> RawTable:
    """Return `raw` transposed: its first column becomes the header, and its header the first column.

    Annotation columns are dropped with a note. If there is no row of classes, a "Group" column is derived from the
    sample names where possible. `line_numbers` of the result are the original column numbers.
    """
    if len(raw.columns) < 2 or not len(raw.line_numbers):
        raise build_no_rows_error()
    case_columns = _find_numeric_run(raw.columns)
    check_shape(len(case_columns), len(raw.line_numbers) + 1)
    columns = transpose_columns([_cast_to_text(raw.columns[index]) for index in case_columns])
    headings = [normalize_text(name) for name in _cast_to_text(raw.columns[0]).to_pylist()]
    text = "The table is transposed, so that each of its columns is a case."
    if raw.parse_options.header is not False:
        has_class_row = not all(map(_is_numeric_column, columns[:20] + columns[-5:]))
        if not has_class_row and (classes := find_classes([raw.headings[index] for index in case_columns])):
            if len(classes) < len(case_columns):  # Drop numeric annotations, such as a gene's length.
                case_columns = [case_columns[index] for index in classes]
                columns = transpose_columns([_cast_to_text(raw.columns[index]) for index in case_columns])
            headings.append("Group")
            columns.append(pa.chunked_array([list(classes.values())]))
            text += " “Group” is the part of each case's name that it shares with others."
        headings.insert(0, raw.headings[0])
        columns.insert(0, pa.chunked_array([[raw.headings[index] for index in case_columns]], pa.string()))
    read_indices = {0, *case_columns}
    if annotations := [heading for index, heading in enumerate(raw.headings) if index not in read_indices]:
        text += f" Not read, as it describes the features: {format_names(annotations)}."
    return replace(
        raw,
        headings=headings,
        columns=columns,
        line_numbers=np.array(case_columns, dtype=np.int32) + 1,
        notes=[*raw.notes, Note(text, Remedy("Do not transpose it", {"turned": False}))],
        extra_cells={},
        leading_rows=[],
        declared=ColumnDeclarations(),
        source_indices=[],
    )


def flag_sample_columns(raw: RawTable) -> RawTable:
    """Add a note that offers to transpose `raw`, if its columns are named by class and have a common scale.

    The transpose is not automatic, because repeated measurements such as left_1 and right_1 look the same.
    """
    row_count = len(raw.line_numbers)
    if row_count < max(_MIN_FEATURE_COUNT, 3 * len(raw.columns)) or not find_classes(raw.headings[1:]):
        return raw
    numeric_run = _find_numeric_run(raw.read_rows(sample_indices(row_count, _SAMPLED_ROW_COUNT)))
    classes = find_classes([raw.headings[index] for index in numeric_run])
    class_sizes = Counter(classes.values())
    if min(class_sizes.values(), default=0) < _MIN_CLASS_SIZE:
        return raw
    sample = raw.read_rows(sample_indices(row_count, _MAX_SCALE_ROWS))
    if not _has_common_scale([sample[numeric_run[index]] for index in classes], raw.parse_options.decimal or "."):
        return raw
    raw.restore_text([0])
    if len(raw.columns[0].unique()) < 0.9 * row_count:
        return raw
    text = f"The columns look like samples of {format_names(class_sizes, 4)}, but each row is read as a case."
    note = Note(text, Remedy("Transpose the table: the cases are in columns", {"turned": True}))
    return replace(raw, notes=[*raw.notes, note], declared=replace(raw.declared, has_sample_columns=True))


def _find_numeric_run(columns: list[pa.ChunkedArray]) -> list[int]:
    """Return the indices of the longest run of columns, after the first, that no column of text interrupts."""
    indices = range(1, len(columns))
    runs = [
        list(run) for is_text, run in groupby(indices, lambda index: _is_text_column(columns[index])) if not is_text
    ]
    run = max(runs, key=len, default=list(indices))
    return run[next((offset for offset, index in enumerate(run) if _is_numeric_column(columns[index])), 0) :]


def _has_common_scale(columns: list[pa.ChunkedArray], decimal: str) -> bool:
    """Return whether `columns` are continuous, with overlapping interquartile intervals of similar widths."""
    quartiles = []
    for cells in columns:
        values = parse_numbers(_cast_to_text(cells), NumberFormat(decimal))
        if len(np.unique(values := values[np.isfinite(values)])) <= _MAX_SCALE_STEPS:
            return False
        quartiles.append(np.quantile(values, [0.25, 0.75]))
    lower, upper = np.transpose(quartiles)
    return bool(lower.max() <= upper.min() and (upper - lower).max() <= _MAX_SCALE_RATIO * (upper - lower).min())


def _cast_to_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(pa.string()).fill_null("")


def _sample_cells(cells: pa.ChunkedArray) -> list[str]:
    return [
        cell.strip() for cell in _cast_to_text(cells.take(sample_indices(len(cells), _SAMPLED_ROW_COUNT))).to_pylist()
    ]


def _is_numeric_column(cells: pa.ChunkedArray) -> bool:
    sample = _sample_cells(cells)
    return 4 * sum(map(is_number, sample)) > len(sample)


def _is_text_column(cells: pa.ChunkedArray) -> bool:
    sample = _sample_cells(cells)
    return 4 * sum(bool(cell) and cell not in MISSING_MARKERS and not is_number(cell) for cell in sample) >= 3 * len(
        sample
    )
