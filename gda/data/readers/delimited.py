"""Reader for delimited text: CSV, TSV, space-separated values and pasted cells."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, takewhile
from typing import BinaryIO

from gda.data.parse_options import ParseOptions
from gda.data.readers.header import MAX_LEADING_LINES, Header, detect_header
from gda.data.readers.line_splitting import DelimitedRows, SplitRows, estimate_split_memory
from gda.data.readers.number_conversion import (
    estimate_row_text_bytes,
    is_worth_converting,
    select_plain_columns,
    split_and_convert,
)
from gda.data.readers.raw_table import RawTable, Row, build_no_rows_error, check_shape
from gda.data.readers.row_blocks import skip_bytes, strip_alignment_spaces
from gda.data.readers.separator import detect_separator, split_line
from gda.data.readers.text_encoding import Utf8Text
from gda.errors import GDAError, Remedy
from gda.utils.formatting import quote_name

PREVIEW_BYTES = 1 << 20
_PREVIEW_BLOCK_BYTES = 1 << 15
_SAMPLED_ROW_COUNT = 50
_MAX_COMMENT_LINES = 5000


def read_delimited(file: BinaryIO, parse_options: ParseOptions, converts_numbers: bool = False) -> RawTable:
    """Read text, detecting the separator and header where `parse_options` has None.

    converts_numbers: whether the result may have `converted` cells, whose text is read from `file` on demand.

    Raises `GDAError` if the text cannot be decoded or split, has no rows, or exceeds a size limit.
    """
    header, rows = _detect_layout(file, parse_options)
    column_indices, decimal = list[int](), "."
    if converts_numbers and not header.parse_options.turned and is_worth_converting(rows.line_count, rows.width):
        column_indices, decimal = _select_plain_columns(header, rows)
    all_rows, converted = split_and_convert(rows, column_indices, decimal)
    return replace(_build_raw_table(header, all_rows), converted=converted)


def iter_delimited_blocks(file: BinaryIO, parse_options: ParseOptions) -> Iterator[RawTable]:
    """Yield the table of `read_delimited` in blocks of consecutive rows."""
    header, rows = _detect_layout(file, parse_options)
    return (_build_raw_table(header, block) for block in rows.iter_blocks())


def _select_plain_columns(header: Header, rows: DelimitedRows) -> tuple[list[int], str]:
    raw = _build_raw_table(header, rows.split_first_rows())
    return select_plain_columns(
        [cells[:_SAMPLED_ROW_COUNT] for cells in raw.columns], raw.headings, raw.parse_options.decimal
    )


def _build_raw_table(header: Header, rows: SplitRows) -> RawTable:
    return replace(header.build_raw_table(rows.columns, rows.line_numbers), extra_cells=rows.extra_cells)


def _detect_layout(file: BinaryIO, parse_options: ParseOptions) -> tuple[Header, DelimitedRows]:
    text = Utf8Text(file, parse_options.encoding)
    leading_lines = _read_leading_lines(text.iter_blocks, parse_options)
    if not any(line.strip() for line in leading_lines):
        raise GDAError("The file is empty: it has no rows.", code="too_few_rows")
    separator_directive = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', leading_lines[0], re.IGNORECASE)
    separator = parse_options.separator or (
        separator_directive[1] if separator_directive else detect_separator(leading_lines[parse_options.skip or 0 :])
    )
    if len(separator) != 1 or not separator.isascii() or separator in '"\0\r\n':
        remedies = [Remedy("Detect the separator", {"separator": None})] * bool(parse_options.separator)
        raise GDAError(
            f"separator must be one plain character, such as a comma or a tab; got {quote_name(separator)}.",
            *remedies,
            code="invalid_parameter",
        )
    has_alignment_spaces = separator == " " or any(f'{separator} "' in line for line in leading_lines)

    def read_blocks(min_size: int) -> Iterator[bytes]:
        blocks = text.iter_blocks(min_size)
        return strip_alignment_spaces(blocks, separator) if has_alignment_spaces else blocks

    if has_alignment_spaces:
        leading_lines = _read_leading_lines(read_blocks, parse_options)
    rows = _split_leading_lines(leading_lines, separator)
    rows[0] = [] if separator_directive else rows[0]
    check_shape(1, max(map(len, rows)))
    header = detect_header(rows, replace(parse_options, separator=separator))
    line_sizes = list(map(len, islice(_iter_lines(read_blocks), header.data_start + 1)))
    if len(line_sizes) <= header.data_start:
        raise build_no_rows_error()
    width = max(header.width, len(header.headings))
    check_shape(text.line_count - header.data_start, width)
    if separator_directive:
        header.leading_rows[0] = split_line(leading_lines[0], separator)
    return header, DelimitedRows(
        lambda min_size: skip_bytes(read_blocks(min_size), sum(line_sizes[:-1])),
        text.size,
        text.line_count - header.data_start,
        header.data_start + 1,
        separator,
        header.width,
        width,
    )


def estimate_memory(preview: bytes, size: int) -> int:
    """Return the approximate peak bytes of reading a table from a file of `size` bytes that starts with `preview`."""
    row_count, width = _estimate_shape(preview, size)
    text_bytes = size + 4 * row_count * width  # Each cell's text has a 4-byte offset.
    if is_worth_converting(row_count, width):
        with suppress(GDAError):
            header, rows = _detect_layout(io.BytesIO(preview), ParseOptions(encoding="latin-1"))
            column_indices, decimal = ([], ".") if header.parse_options.turned else _select_plain_columns(header, rows)
            text_bytes = int(
                row_count * estimate_row_text_bytes(rows.split_first_rows().columns, column_indices, decimal)
            )
    return row_count * (8 * width + 8) + text_bytes + estimate_split_memory(width, size)


def estimate_block_memory(preview: bytes, size: int) -> int:
    """Return the approximate peak bytes of `iter_delimited_blocks`, with the arguments of `estimate_memory`."""
    return estimate_split_memory(_estimate_shape(preview, size)[1], size, block_count=2)


def _estimate_shape(preview: bytes, size: int) -> tuple[int, int]:
    """Return the approximate numbers of rows and columns."""
    line_count = max(preview.count(b"\n"), preview.count(b"\r"), 1)
    return line_count * size // max(len(preview), 1), 1 + round(max(map(preview.count, b",;\t| ")) / line_count)


def _iter_lines(read_blocks: Callable[[int], Iterator[bytes]]) -> Iterator[bytes]:
    return chain.from_iterable(map(io.BytesIO, read_blocks(_PREVIEW_BLOCK_BYTES)))


def _iter_preview_lines(read_blocks: Callable[[int], Iterator[bytes]]) -> Iterator[str]:
    """Yield the lines in the first `PREVIEW_BYTES` and three more, with their line endings."""
    size, extra_line_count = 0, 0
    for line in _iter_lines(read_blocks):
        if (extra_line_count := extra_line_count + (size >= PREVIEW_BYTES)) > 3:
            return
        size += len(line := line.replace(b"\r\n", b"\n"))
        yield line.decode()


def _read_leading_lines(read_blocks: Callable[[int], Iterator[bytes]], parse_options: ParseOptions) -> list[str]:
    """Return the lines used to detect the separator and header, including leading comments and skipped lines."""
    first_lines = islice(_iter_preview_lines(read_blocks), _MAX_COMMENT_LINES)
    comment_line_count = len(list(takewhile(lambda line: line[0] == "#" or line.encode().isspace(), first_lines)))
    line_count = MAX_LEADING_LINES + max(parse_options.skip or 0, comment_line_count)
    return list(islice(_iter_preview_lines(read_blocks), min(line_count, 2 * PREVIEW_BYTES)))


def _split_leading_lines(lines: list[str], separator: str) -> list[Row]:
    """Return one row for each line. A row with quoted line breaks is at its first line, followed by empty rows."""
    rows: list[Row] = []
    while len(rows) < len(lines):
        lookahead = lines[len(rows) : len(rows) + 10]
        line_count = next((n for n in range(1, len(lookahead) + 1) if "".join(lookahead[:n]).count('"') % 2 == 0), 1)
        if line_count > 1 and not re.search(f'(^|{re.escape(separator)})"([^"]|"")*$', lookahead[0]):
            line_count = 1
        rows += [split_line("".join(lookahead[:line_count]), separator), *([] for _ in range(line_count - 1))]
    return rows
