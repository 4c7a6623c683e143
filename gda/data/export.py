"""CSV export, with cells escaped against spreadsheet formula injection."""

import codecs
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gda.core.number_parsing import has_character, parse_plain_numbers
from gda.data.column import normalize_text
from gda.data.readers.dispatch import Source, iter_raw_blocks
from gda.data.readers.raw_table import RawTable, stack_columns, unstack_columns
from gda.data.table import Table
from gda.utils.array_types import Indices
from gda.utils.chunks import BLOCK_CELLS, CACHE_CELLS, compute_block_size

_FORMULA_PATTERN = r"^(\s*[-=+@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER_PATTERN = r"^\s*([-+]?[$€£]?(\d[\d,.’ \x{a0}\x{202f}]*|[.,]\d+)([eE][-+]?\d+)?[%$€£]?|[-+]+)\s*$"


def serialize_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as CSV without its index, in UTF-8 with the byte order mark that Excel needs."""
    names = _escape_formulas(pa.array([str(name) for name in frame.columns], pa.string())).to_pylist()
    columns = [
        pa.array(series, from_pandas=True)
        if pd.api.types.is_numeric_dtype(series)
        else _escape_formulas(_convert_to_strings(series))
        for _, series in frame.items()
    ]
    file = io.BytesIO()
    file.write(codecs.BOM_UTF8)
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, names), file, pyarrow.csv.WriteOptions(batch_size=16_384))
    return file.getvalue()


def find_escaped_text(values: Iterable[object]) -> str | None:
    """Return the first string in `values` that an export prefixes with an apostrophe, or None."""
    return _find_formula(pa.array([value for value in values if isinstance(value, str)], pa.string()))


def find_escaped_cell(table: Table) -> str | None:
    """Return a header or cell of `table` that `export_with_columns` prefixes with an apostrophe, or None."""
    overflow_cells = (cell for cells in table.extra_cells.values() for cell in cells.split(_get_separator(table)))
    matches = filter(None, map(_find_formula, map(table.get_original_text, table.original_text)))
    return find_escaped_text([*table.headers, *overflow_cells]) or next(matches, None)


def get_file_extension(table: Table) -> str:
    """Return the extension for the output of `export_with_columns`."""
    return {"\t": ".tsv", " ": ".txt"}.get(_get_separator(table), ".csv")


def export_with_columns(
    source: Source,
    table: Table,
    get_new_columns: Callable[[slice], Mapping[str, Any]],
    row_indices: Indices | None = None,
    dropped_names: Collection[str] = (),
) -> bytes:
    """Return the output of `iter_export_blocks` as one file."""
    file = io.BytesIO()
    file.writelines(iter_export_blocks(source, table, get_new_columns, row_indices, dropped_names))
    return file.getvalue()


def iter_export_blocks(
    source: Source,
    table: Table,
    get_new_columns: Callable[[slice], Mapping[str, Any]],
    row_indices: Indices | None = None,
    dropped_names: Collection[str] = (),
) -> Iterator[bytes]:
    """Yield the cells of `source` with columns appended, as UTF-8 text with its separator and decimal mark.

    table: the table that was read from `source`.
    get_new_columns: returns the new columns by name, for a slice of `row_indices`.
    row_indices: ascending indices into `table`, by default all. Other lines get empty cells.
    dropped_names: the columns of `table` to omit.
    """
    separator = _get_separator(table)
    decimal = table.layout.decimal if table.layout.separator else "."
    dropped_headings = {table.headers[table.column_indices[name]] for name in dropped_names}
    has_all_rows = row_indices is None or len(row_indices) == len(table)
    selected_lines = table.line_numbers if has_all_rows else table.line_numbers[row_indices]
    new_names = list(get_new_columns(slice(0, 1)))

    def format_rows(columns: list[pa.ChunkedArray], lines: Indices) -> pa.Array:
        first, last = selected_lines.searchsorted(np.array([lines[0], lines[-1] + 1], selected_lines.dtype)).tolist()
        value_indices = np.full(len(lines), -1)
        value_indices[lines.searchsorted(selected_lines[first:last])] = np.arange(last - first)
        new_columns = get_new_columns(slice(first, last)) if last > first else dict.fromkeys(new_names, np.zeros(0))
        cells = _format_source_columns(columns, separator)
        cells += [_format_new_column(new_columns[name], value_indices, separator, decimal) for name in new_names]
        return pc.binary_join_element_wise(*cells, separator).combine_chunks()

    for block_index, raw in enumerate(iter_raw_blocks(source, table.requested_options, bool(table.layout.turned))):
        column_indices = [j for j, heading in enumerate(raw.headings) if heading not in dropped_headings]
        if not block_index:
            header_rows = _build_header_rows(raw, column_indices, new_names)
            yield codecs.BOM_UTF8 + "".join(f"{_format_row(row, separator)}\n" for row in header_rows).encode()
        block_size = max(200, compute_block_size(len(column_indices) + len(new_names), BLOCK_CELLS // 4))
        for start in range(0, len(raw.line_numbers), block_size):
            lines = raw.line_numbers[start : start + block_size]
            columns = [raw.columns[j].slice(start, block_size) for j in column_indices]
            yield _join_lines(format_rows(columns, lines), lines, raw.extra_cells, separator).to_pybytes()
        raw.columns.clear()
        pa.default_memory_pool().release_unused()


def _get_separator(table: Table) -> str:
    if len(table.columns) == 1 and table.layout.separator:  # A single column shows no separator.
        return ";" if table.layout.decimal == "," else ","
    return table.layout.separator or ","


def _build_header_rows(raw: RawTable, column_indices: list[int], new_names: list[str]) -> list[list[str]]:
    """Return the title rows, the header with `new_names` appended, and any units row."""
    header_index = raw.parse_options.skip if raw.leading_rows and raw.parse_options.header else len(raw.leading_rows)
    titles, (header, *units) = raw.leading_rows[:header_index], raw.leading_rows[header_index:] or [raw.headings]
    headings = [
        cell if heading and normalize_text(cell).endswith(heading) else heading
        for heading, cell in zip_longest(raw.headings, header, fillvalue="")
    ]
    units = [[row[j] if j < len(row) else "" for j in column_indices] + [""] * len(new_names) for row in units if row]
    return [*titles, [headings[j] for j in column_indices] + new_names, *units]


def _format_row(cells: list[str], separator: str) -> str:
    return separator.join(_escape_cells(pa.array(cells, pa.string()), separator).to_pylist())


def _format_source_columns(columns: list[pa.ChunkedArray], separator: str) -> list[pa.ChunkedArray]:
    """Cast and escape `columns`. Short ones are batched, since an Arrow call costs as much as 1,000 cells."""
    texts = [cells if cells.type == pa.string() else cells.cast(pa.string()).fill_null("") for cells in columns]
    group_size, escaped_columns = compute_block_size(len(texts[0]), CACHE_CELLS), []
    for j in range(0, len(texts), group_size):
        group = texts[j : j + group_size]
        escaped_columns += unstack_columns(
            pa.chunked_array([_escape_cells(stack_columns(group).combine_chunks(), separator)]), len(group)
        )
    return escaped_columns


def _format_new_column(values: Any, value_indices: Indices, separator: str, decimal: str | None) -> pa.Array:
    """Return the escaped text of `values` at `value_indices`, with an empty cell for the index −1."""
    if isinstance(values.dtype, pd.CategoricalDtype):  # Escape each level only once.
        values = pd.Categorical(values)
        cells, value_indices = (
            _convert_to_strings(values.categories),
            np.append(values.codes, np.int8(-1))[value_indices],
        )
    else:
        cells = pa.array(values, from_pandas=True) if values.dtype.kind in "iuf" else _convert_to_strings(values)
    text = cells.cast(pa.string()).fill_null("")
    if decimal == "," and cells.type != pa.string():
        text = pc.replace_substring(text, ".", ",")
    text = pa.concat_arrays([text, pa.array([""])])
    if cells.type == pa.string() or separator in f" {decimal}":  # Numbers rarely need quoting.
        text = _escape_cells(text, separator)
    return text.take(value_indices % len(text))


def _join_lines(text: pa.Array, lines: Indices, overflow_by_line: Mapping[int, str], separator: str) -> pa.Buffer:
    """Join the rows `text` with newlines. Cells beyond the source's last column follow the new columns."""
    if overflow_by_line:
        escaped_overflow = [
            cells and _format_row(cells.split(separator), separator)
            for cells in map(overflow_by_line.get, lines.tolist())
        ]
        text = pc.binary_join_element_wise(
            text, pa.array(escaped_overflow, pa.string()), separator, null_handling="skip"
        )
    line_list = pa.ListArray.from_arrays([0, len(text) + 1], pa.concat_arrays([text, pa.array([""])]))
    return pc.binary_join(line_list, "\n")[0].as_buffer()


def _convert_to_strings(values: Any) -> pa.Array:
    cells = pa.array(pd.Series(values).astype(str), pa.string(), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _escape_cells(text: pa.Array, separator: str) -> pa.Array:
    """Escape formulas in `text`, and quote the cells that need it."""
    text = _escape_formulas(text)
    if separator != " " and not any(has_character(text, character.encode()) for character in f'"\n\r{separator}'):
        return text
    needs_quotes = pc.match_substring_regex(text, rf'["\n\r]|\Q{separator}\E' + (r"|^$|\t" if separator == " " else ""))
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text
    )


def _escape_formulas(text: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each cell that a spreadsheet would evaluate as a formula."""
    # Casting to numbers is much faster than matching the patterns.
    non_numeric_cells = text.filter(np.isnan(parse_plain_numbers(text, "," if has_character(text, b",") else ".")))
    if not pc.any(_is_formula(non_numeric_cells)).as_py():
        return text
    return pc.if_else(_is_formula(text), pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _find_formula(text: pa.Array | pa.ChunkedArray) -> str | None:
    matches = text.filter(_is_formula(text))
    return matches[0].as_py() if len(matches) else None


def _is_formula(text: pa.Array) -> pa.Array:
    return pc.and_not(
        pc.match_substring_regex(text, _FORMULA_PATTERN), pc.match_substring_regex(text, _SIGNED_NUMBER_PATTERN)
    )
