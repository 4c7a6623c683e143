"""Removal of blank rows and columns, comments, repeated headers and footers from a text table."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gda.core.number_parsing import PLAIN_CHARACTERS_PATTERN, is_number, match_pattern, trim_cells
from gda.data.column import normalize_text
from gda.data.readers.raw_table import RawTable, stack_columns
from gda.errors import Note
from gda.utils.array_types import Indices, Mask
from gda.utils.chunks import CACHE_CELLS, compute_block_size
from gda.utils.formatting import format_count, quote_name

_MAX_EXAMINED_COLUMNS = 30  # Comments and footers are detected from this many leading cells.
_CONVERTED_CELL = "0"  # Stands for the text of a converted number, which equals no heading.
_SUMMARY_LABEL = re.compile(
    r"((grand )?totals?|sum|mean|average|median|std|sd|count|summe|gesamt|moyenne):?", re.IGNORECASE
)


def drop_non_data_rows(raw: RawTable, only_blanks: bool) -> None:
    """Remove blank rows and columns from `raw` in place.

    Unless `only_blanks`, also remove repeated headers, comments and footers, and add a note for each kind.
    """
    nonblank_indices = [j for j, cells in enumerate(raw.columns) if raw.headings[j] or not _is_blank(cells)]
    raw.headings, raw.columns = [raw.headings[j] for j in nonblank_indices], [raw.columns[j] for j in nonblank_indices]
    raw.source_indices = [raw.source_indices[j] for j in nonblank_indices]
    if not nonblank_indices:
        return
    first_column = trim_cells(raw.columns[0])
    keep_mask = np.ones(len(first_column), dtype=bool)
    keep_mask[_find_matching_rows(raw, first_column, [""] * len(nonblank_indices))] = False
    if not only_blanks:
        repeated_headers = _find_matching_rows(raw, first_column, raw.headings)
        _exclude_rows(raw, keep_mask, repeated_headers[keep_mask[repeated_headers]], "repeating the header")
        _exclude_rows(raw, keep_mask, _find_comment_rows(raw, first_column), "of comment")
        _exclude_rows(raw, keep_mask, _find_footer_rows(raw, np.flatnonzero(keep_mask)), "below the table")
    if not keep_mask.all():
        raw.line_numbers = raw.line_numbers[keep_mask]
        for j, cells in enumerate(raw.columns):
            raw.columns[j] = _filter_chunks(cells, keep_mask)


def _filter_chunks(cells: pa.ChunkedArray, keep_mask: Mask) -> pa.ChunkedArray:
    """Return `cells.filter(keep_mask)`, without copying the chunks that lose no row."""
    chunks, start = [], 0
    for chunk in cells.chunks:
        mask, start = keep_mask[start : start + len(chunk)], start + len(chunk)
        chunks.append(chunk if mask.all() else chunk.filter(mask))
    return pa.chunked_array(chunks, cells.type)


def _is_blank(cells: pa.ChunkedArray) -> bool:
    return not (cells.null_count or cells[0].as_py().strip() or match_pattern(cells, r"[^\s\p{Z}]").any())


def _find_true_rows(mask: pa.ChunkedArray) -> Indices:
    return np.flatnonzero(mask.fill_null(False).to_numpy())


def _find_matching_rows(raw: RawTable, first_column: pa.ChunkedArray, cells: list[str]) -> Indices:
    """Return the indices of the rows whose trimmed cells equal `cells`."""
    rows = _find_true_rows(pc.equal(first_column, cells[0]))
    batch_width = compute_block_size(len(first_column), CACHE_CELLS)
    for j in range(1, len(cells), batch_width):
        if not len(rows):
            break
        offsets = np.arange(len(cells[j : j + batch_width]))
        actual_cells = pc.utf8_trim_whitespace(
            stack_columns(raw.columns[j : j + batch_width]).take((offsets[:, None] * len(first_column) + rows).ravel())
        )
        is_equal = pc.equal(actual_cells, pa.array(cells[j : j + batch_width]).take(offsets.repeat(len(rows))))
        rows = rows[is_equal.fill_null(False).to_numpy().reshape(len(offsets), -1).all(axis=0)]
    return rows


def _find_comment_rows(raw: RawTable, first_column: pa.ChunkedArray) -> Indices:
    """Return the indices of comment rows. A leading # is not sufficient: #12 may be an ID and #N/A an invalid cell."""
    rows = _find_true_rows(pc.starts_with(first_column, "#"))
    if not len(rows) or len(raw.columns) == 1:
        return rows[:0]
    is_comment = ~match_pattern(first_column.take(rows), r"^#([A-Z/0]+[!?A]|\d+)$")
    for column in raw.columns[1:_MAX_EXAMINED_COLUMNS]:
        is_comment &= ~match_pattern(column.take(rows).fill_null(_CONVERTED_CELL), r"^\W*\d")
    return rows[is_comment | match_pattern(first_column.take(rows), r"^#+ \D")]


def _find_footer_rows(raw: RawTable, rows: Indices) -> list[int]:
    """Return the longest suffix of `rows`, up to 20, that consists of footnotes or summary rows such as totals."""
    footer_rows: list[int] = []
    for row in rows[:0:-1][:20].tolist():
        cells = _get_row_cells(raw.columns, row)
        texts = [(j, cell) for j, cell in enumerate(cells) if cell and not is_number(cell)]
        if not texts or len(cells) == 1:
            break
        j, text = texts[0]
        is_remark = j == 0 and not any(cells[1:])
        if not (is_remark or _SUMMARY_LABEL.fullmatch(text)):
            break
        if re.fullmatch(PLAIN_CHARACTERS_PATTERN, text):  # It may occur in a converted number.
            raw.restore_text([j])
        if len(_find_true_rows(pc.match_substring(raw.columns[j], text))) > 1:
            break
        footer_rows.insert(0, row)
    return footer_rows


def _get_row_cells(columns: list[pa.ChunkedArray], row: int) -> list[str]:
    cells = (column[row].as_py() for column in columns[:_MAX_EXAMINED_COLUMNS])
    return [_CONVERTED_CELL if cell is None else normalize_text(cell) for cell in cells]


def _exclude_rows(raw: RawTable, keep_mask: Mask, rows: Iterable[int], description: str) -> None:
    if rows := [int(row) for row in rows]:
        keep_mask[rows] = False
        text = quote_name(" ".join(filter(None, _get_row_cells(raw.read_rows(np.array(rows[:1])), 0))))
        raw.notes.append(
            Note(
                f"Skipped {format_count(len(rows), 'line')} {description}, "
                f"from line {raw.line_numbers[rows[0]]:,}: {text}."
            )
        )
