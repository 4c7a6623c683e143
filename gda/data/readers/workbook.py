"""Reader for Excel and ODS workbooks."""

import datetime
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

import numpy as np
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gda.core.number_parsing import is_number
from gda.data.parse_options import ParseOptions
from gda.data.readers.header import MAX_LEADING_LINES, detect_header
from gda.data.readers.raw_table import (
    DETECT_SHEET_REMEDY,
    RawTable,
    Row,
    build_no_rows_error,
    build_sheet_notes,
    check_shape,
    check_sheet,
    convert_rows_to_columns,
    translate_errors,
)
from gda.data.readers.workbook_size import CELL_BYTES, check_archive
from gda.errors import GDAError
from gda.utils.formatting import quote_name

_DAMAGED_MESSAGE = (
    "The file cannot be opened as a workbook: it is damaged, has a password, or is another kind of document, such as "
    "Word's. Save the table again as an Excel or ODS workbook, or as CSV."
)


def read_workbook(file: BinaryIO, parse_options: ParseOptions) -> RawTable:
    """Read the sheet that `parse_options.sheet` names, by default the visible sheet with the most numbers.

    Raises `GDAError` if the workbook is damaged or exceeds a size limit, or if the sheet is absent or empty.
    """
    with translate_errors(_DAMAGED_MESSAGE):
        check_archive(file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheets = tuple(sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
            check_sheet(sheets, parse_options)
            visible_names = {
                sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            }
            candidates = (_load_sheet(workbook, name) for name in sheets if parse_options.sheet in (None, name))
            sheet = max(candidates, key=lambda sheet: _score_sheet(sheet, sheet.name in visible_names))
    if sheet.start is None:
        remedies = [DETECT_SHEET_REMEDY] if parse_options.sheet and len(sheets) > 1 else []
        raise GDAError(f"The sheet {quote_name(sheet.name)} is empty: it has no rows.", *remedies, code="too_few_rows")
    check_shape(sheet.height, sheet.width, CELL_BYTES)

    header = detect_header(
        list(islice(_iter_rows(sheet), sheet.start[0] + MAX_LEADING_LINES + (parse_options.skip or 0))), parse_options
    )
    if not (columns := convert_rows_to_columns(islice(_iter_rows(sheet), header.data_start, None))):
        raise build_no_rows_error()
    line_numbers = np.arange(len(columns[0]), dtype=np.int32) + (header.data_start + 1)
    raw = header.build_raw_table(columns, line_numbers)
    raw.source_indices = [sheet.start[1] + index for index in raw.source_indices]
    notes = build_sheet_notes(sheet.name, sheets, parse_options) + raw.notes
    return replace(
        raw, parse_options=replace(raw.parse_options, sheet=sheet.name, separator=None), notes=notes, sheets=sheets
    )


def estimate_memory(file: BinaryIO) -> int:
    if not zipfile.is_zipfile(file):
        return 12 * file.seek(0, io.SEEK_END)
    with translate_errors(_DAMAGED_MESSAGE):
        return 3 * sum(member.file_size for member in zipfile.ZipFile(file).infolist())


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _iter_rows(sheet: CalamineSheet) -> Iterator[Row]:
    """Yield the rows as text, from the sheet's first line. A vertically merged cell is repeated in each of its rows."""
    if sheet.start is None:
        return
    merges = _find_vertical_merges(sheet)
    spans: dict[int, tuple[int, str]] = {}  # (last line, text) by column index.
    has_seen_number = False
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for line, cells in enumerate(rows):
        row = [_format_cell(cell) for cell in cells]
        has_seen_number = has_seen_number or any(isinstance(cell, float | int) for cell in cells)
        for j, (last_line, text) in spans.items():
            row[j] = text if line <= last_line else row[j]
        if has_seen_number:  # a heading merged over the row of units is not repeated
            spans.update((j, (last_line, row[j])) for j, last_line in merges.get(line, ()))
        yield row


def _find_vertical_merges(sheet: CalamineSheet) -> dict[int, list[tuple[int, int]]]:
    """Return the (column index, last line) of each single-column merged range, keyed by its first line."""
    merges: dict[int, list[tuple[int, int]]] = {}
    with suppress(MergedCellsNotSupported):  # ODS
        for (first_line, left), (last_line, right) in sheet.merged_cell_ranges:
            if left == right and sheet.start and 0 <= (j := left - sheet.start[1]) < sheet.width:
                merges.setdefault(first_line, []).append((j, last_line))
    return merges


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell).strip()


def _score_sheet(sheet: CalamineSheet, is_visible: bool) -> tuple[bool, int]:
    """Return a sort key for the data sheet: (is visible and has numbers, score proportional to their count)."""
    if sheet.start is None:
        return False, -1
    number_counts = [sum(map(is_number, row)) for row in islice(filter(any, _iter_rows(sheet)), 1000)]
    return is_visible and sum(number_counts) > 0, sum(number_counts) * (
        sheet.height if len(number_counts) == 1000 else 1000
    )
