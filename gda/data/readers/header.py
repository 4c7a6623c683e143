"""Detection of a table's title lines, header, units row and orientation."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import pyarrow as pa

from gda.core.number_parsing import MISSING_MARKERS, NON_NUMERIC_MARKER_PATTERN, UNIT_PATTERN, is_number, normalize_code
from gda.data.column import normalize_text
from gda.data.parse_options import ParseOptions
from gda.data.readers import orange
from gda.data.readers.raw_table import ColumnDeclarations, RawTable, Row, build_no_rows_error
from gda.errors import Note, Remedy
from gda.utils.array_types import Indices
from gda.utils.formatting import format_count, format_names

MAX_LEADING_LINES = 200  # Lines examined to detect the header.
_MAX_EDGE_COLUMNS = 60  # Columns examined at each end of a row.

_UNIT = re.compile(rf"[(\[].*[)\]]|.*[/%°].*|:?[-–=]+:?|1?|{UNIT_PATTERN.pattern}", re.IGNORECASE)
_CLASS_ROW = re.compile(r"class(es)?|labels?|groups?|target|condition|phenotype|diagnosis|outcome", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    headings: Row
    leading_rows: list[Row]  # The lines above the first data row.
    width: int  # The most frequent cell count of a row, including blank cells.
    parse_options: ParseOptions
    notes: list[Note]
    declared: ColumnDeclarations

    @property
    def data_start(self) -> int:
        return len(self.leading_rows)

    def build_raw_table(self, columns: list[pa.ChunkedArray], line_numbers: Indices) -> RawTable:
        headings = self.headings + [""] * (len(columns) - len(self.headings))
        return RawTable(
            headings,
            columns,
            line_numbers,
            self.parse_options,
            self.notes,
            leading_rows=self.leading_rows,
            declared=self.declared,
        )


def detect_header(leading_rows: list[Row], parse_options: ParseOptions) -> Header:
    """Infer the `header`, `skip`, `units_row` and `turned` options that are None in `parse_options`.

    `leading_rows` has the trimmed cells of each of the file's first lines. Raises `GDAError` if all are blank or
    skipped.
    """
    rows = {line: row for line, row in enumerate(leading_rows) if any(row) and line >= (parse_options.skip or 0)}
    if not rows:
        remedies = [Remedy("Find the table", {"skip": None})] if parse_options.skip else []
        raise build_no_rows_error(*remedies)
    profile = _DataProfile(list(rows.values()))
    if (
        not parse_options.skip
        and parse_options.header is not False
        and (declared := orange.parse_declarations(leading_rows))
    ):
        parse_options = replace(parse_options, header=True, skip=0, units_row=False, turned=bool(parse_options.turned))
        return Header(
            list(map(normalize_text, leading_rows[0])), leading_rows[:3], profile.width, parse_options, [], declared
        )

    is_transposed = profile.is_transposed(list(rows.values())) if parse_options.turned is None else parse_options.turned
    first_line, has_header = (profile.find_first_wide_row(rows), True) if is_transposed else profile.locate_table(rows)
    if parse_options.skip is not None:
        has_header, first_line = has_header or first_line > min(rows), min(rows)
    use_header = has_header if parse_options.header is None else parse_options.header
    later_lines = [line for line in rows if line > first_line]
    has_units = use_header and bool(later_lines) and parse_options.units_row is not False
    has_units = has_units and bool(
        parse_options.units_row or (not is_transposed and profile.is_units_row(rows[later_lines[0]]))
    )

    notes = []
    if titles := [" ".join(filter(None, row)) for row in leading_rows[:first_line] if any(row)]:
        notes.append(Note(f"Skipped {format_count(len(titles), 'line')} above the table: {format_names(titles, 3)}."))
    if has_units:
        units = format_names(filter(None, rows[later_lines[0]]))
        text = f"Line {later_lines[0] + 1} is read as units, not as data: {units}."
        notes.append(Note(text, Remedy("Read it as data", {"units_row": False})))
    if not use_header:
        text = f"No header was read, so line {first_line + 1} is data and the columns are named “Column 1” and so on."
        notes.append(Note(text, Remedy("Use it as the header", {"header": True})))
    elif parse_options.header is None and not is_transposed and profile.is_numeric_row(rows[first_line]):
        text = f"The numbers on line {first_line + 1} are read as the names of the columns."
        notes.append(Note(text, Remedy("Read them as data", {"header": False})))
    headings = profile.parse_headings(rows[first_line]) if use_header else []
    headings += [""] * (profile.trimmed_width - len(headings))
    last_header_line = later_lines[0] if has_units else first_line
    data_start = (
        next((line for line in rows if line > last_header_line), len(leading_rows)) if use_header else first_line
    )
    parse_options = replace(
        parse_options, header=use_header, skip=first_line, units_row=has_units, turned=is_transposed
    )
    cells = zip(headings, (cell.strip("()[] ") for cell in rows[last_header_line]), strict=False) if has_units else ()
    declared = ColumnDeclarations(units={heading: unit for heading, unit in cells if _is_unit(unit)})
    return Header(headings, leading_rows[:data_start], profile.width, parse_options, notes, declared)


def _is_unit(cell: str) -> bool:
    """Return whether `cell` is a unit. "%" is excluded: it does not show whether 12% is written as 12 or as 0.12."""
    return cell != "%" and len(cell) < 20 and bool(UNIT_PATTERN.fullmatch(cell))


def _count_trimmed_cells(row: Row) -> int:
    """Return the length of `row` without its trailing blank cells."""
    return next((index for index in range(len(row), 0, -1) if row[index - 1]), 0)


def _is_missing_marker(cell: str) -> bool:
    return cell in MISSING_MARKERS or bool(re.match(NON_NUMERIC_MARKER_PATTERN, cell) and re.search(r"\w", cell))


class _DataProfile:
    """Column statistics of the leading rows that contain numbers, used to classify rows as titles, headers or data."""

    def __init__(self, rows: list[Row]) -> None:
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        rows = [row for row in rows if any(map(is_number, row))] or rows
        self.width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        self.rows = [row for row in rows if len(row) == self.width]
        self.trimmed_width = sorted(map(_count_trimmed_cells, self.rows))[len(self.rows) * 9 // 10]
        self.examined_columns = [
            j for j in range(self.width) if j < _MAX_EDGE_COLUMNS or j >= self.width - _MAX_EDGE_COLUMNS
        ]
        self.value_counts = {j: Counter(row[j] for row in self.rows if row[j]) for j in self.examined_columns}
        self.filled_columns = [j for j, cells in self.value_counts.items() if 2 * cells.total() > len(self.rows)]
        self.numeric_columns = [j for j in self.filled_columns if self._is_numeric_column(self.value_counts[j])]
        self.text_columns = {j: self.value_counts[j] for j in self.filled_columns if j not in self.numeric_columns}

    @staticmethod
    def _is_numeric_column(cells: Counter[str]) -> bool:
        number_count = sum(count for cell, count in cells.items() if is_number(cell))
        return 2 * number_count > sum(count for cell, count in cells.items() if cell not in MISSING_MARKERS)

    def find_first_wide_row(self, rows: dict[int, Row]) -> int:
        return next((line for line, row in rows.items() if self._is_wide_row(row) and row[0][:2] != "# "), min(rows))

    def is_transposed(self, rows: list[Row]) -> bool:
        """Return whether a row holds class labels, and either has a label's name or no column could be the label."""
        boundaries = pairwise(sorted({0, *self.text_columns, self.width}))
        samples = max(([j for j in self.numeric_columns if start < j < stop] for start, stop in boundaries), key=len)
        has_numeric_ids = 2 * len(self.value_counts[0]) > len(self.rows) and all(map(str.isdigit, self.value_counts[0]))
        if len(samples) < 4 or not (0 in self.text_columns or has_numeric_ids):
            return False
        candidates = [j for j in self.numeric_columns if 1 < len(self.value_counts[j]) <= min(10, len(self.rows) / 2)]
        candidates += [j for j, counts in self.text_columns.items() if 1 < len(counts) <= len(self.rows) / 2]
        if {0, *samples} & set(candidates):
            return False
        # Annotations, such as a gene's biotype, are blank in the row of classes.
        if candidates or max(self.text_columns, default=0) > samples[0]:
            rows = [
                row for row in rows[:10] if _CLASS_ROW.fullmatch(row[0]) and not any(self._get_cells(row, candidates))
            ]
        return any(self._is_class_row(row, samples) for row in rows)

    def _is_class_row(self, row: Row, samples: list[int]) -> bool:
        cells = list(filter(None, self._get_cells(row, samples)))
        if 2 * len(cells) <= len(samples) or not 1 < len(set(cells)) <= len(cells) / 2:
            return False
        is_non_class = (is_number(cell) or _is_missing_marker(cell) or _UNIT.fullmatch(cell) for cell in set(cells))
        return bool(_CLASS_ROW.fullmatch(row[0])) or not any(is_non_class)

    def locate_table(self, rows: dict[int, Row]) -> tuple[int, bool]:
        """Return the index of the table's first line, and whether it is a header. `rows` is keyed by line index."""
        lines = list(rows)
        pairs = (a for a, b in pairwise(lines) if self.is_numeric_row(rows[a]) and self.is_numeric_row(rows[b]))
        first_line = next(pairs, next((line for line in reversed(lines) if self.is_numeric_row(rows[line])), None))
        if first_line is None:
            first_line = self.find_first_wide_row(rows)
            return first_line, not self._has_label(rows[first_line], min_count=3)
        is_numbered = first_line != lines[-1] and self._is_numbered_header(rows[first_line])
        previous_row = rows.get(first_line - 1, [])
        if is_numbered and sum(map(bool, self._get_cells(previous_row, self.examined_columns))) < len(
            self.filled_columns
        ):
            return first_line, True
        header_lines: list[int] = []
        comment_lines: list[int] = []
        for line in reversed([line for line in lines if line < first_line]):
            row = rows[line]
            if not header_lines and self._is_data_row(row):
                first_line = line
            elif self._is_wide_row(row):
                (comment_lines if row[0].startswith("#") else header_lines).append(line)
        header_lines = header_lines or [
            line for line in comment_lines[:1] if len(self.parse_headings(rows[line])) == self.trimmed_width
        ]
        if not header_lines:
            return first_line, first_line != lines[-1] and self._is_numbered_header(rows[first_line])
        if plain_lines := [line for line in header_lines if self._is_plain_header(rows[line])]:
            # A data row with invalid cells, or a repeated header, must not make the header above it a title.
            header_line = min(line for line in plain_lines if rows[line] == rows[plain_lines[0]])
            if all(line in rows for line in range(header_line, header_lines[0])) and (
                header_line < plain_lines[0] or self._has_numeric_or_missing_cell(rows[header_lines[0]])
            ):
                return header_line, True
        has_header_above = len(header_lines) > 1 and all(
            self._get_cells(rows[header_lines[1]], self.numeric_columns[1:])
        )
        return header_lines[has_header_above and self.is_units_row(rows[header_lines[0]])], True

    def _is_plain_header(self, row: Row) -> bool:
        cells = self._get_cells(row, self.filled_columns)
        return all(cells[1:]) and len(set(cells)) == len(cells) and not self._has_numeric_or_missing_cell(row)

    def _has_numeric_or_missing_cell(self, row: Row) -> bool:
        return any(
            is_number(cell) or cell in MISSING_MARKERS or re.match(NON_NUMERIC_MARKER_PATTERN, cell)
            for cell in self._get_cells(row, self.numeric_columns)
        )

    def parse_headings(self, row: Row) -> Row:
        names = [normalize_text(cell) for cell in row[: _count_trimmed_cells(row)]]
        if names[:1] == ["#"] and len(names) > self.width:  # NumPy writes its header as a comment
            return names[1:]
        if names and names[0].startswith("# ") and not names[0].startswith("# of"):
            names[0] = names[0][2:]
        if len(row) == self.width - 1 == self.trimmed_width - 1:  # R leaves out the name of the first column
            first_cells = [other_row[0] for other_row in self.rows]
            has_row_names = len(set(first_cells)) == len(first_cells) and (
                0 in self.text_columns or all(map(str.isdigit, first_cells))
            )
            if has_row_names or (0 in self.text_columns and self.width - 1 in self.numeric_columns):
                return ["", *names]
        return names

    def is_units_row(self, row: Row) -> bool:
        cells = self._get_cells(row, self.numeric_columns)
        units = set(cells) - {"", "1"}  # 1 is the unit of a ratio
        if not units or any(map(is_number, units)) or self._is_data_row(row) or self.is_numeric_row(row):
            return False
        is_unlabeled = bool(self.text_columns) and not any(self._get_cells(row, list(self.text_columns))) and all(cells)
        return is_unlabeled or 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)

    @staticmethod
    def _get_cells(row: Row, indices: list[int]) -> Row:
        return [row[j] if j < len(row) else "" for j in indices]

    def _is_wide_row(self, row: Row) -> bool:
        """Return whether `row` has over half as many filled cells as a data row, or lacks only its first cell."""
        return 2 * sum(map(bool, row)) > len(self.filled_columns) * self.width / len(self.examined_columns) or (
            len(row) > 1 and not row[0] and all(row[1:])
        )

    def is_numeric_row(self, row: Row) -> bool:
        number_count = sum(map(is_number, self._get_cells(row, self.numeric_columns)))
        return 2 * number_count > len(self.numeric_columns) and self._is_wide_row(row) and not row[0].startswith("# ")

    def _is_data_row(self, row: Row) -> bool:
        """Return whether `row` is a case, possibly with invalid cells."""
        cells = self._get_cells(row, self.numeric_columns)
        is_value = [is_number(cell) or _is_missing_marker(cell) for cell in cells]
        is_punctuation = [not any(map(str.isalnum, cell)) for cell in cells]
        if self._has_label(row) and len(row) >= self.trimmed_width:
            return (
                len(cells) < 2
                or any(is_value)
                or any(is_punctuation)
                or self._has_label(row, columns=self.numeric_columns)
            )
        return self._is_wide_row(row) and any(is_value) and all(map(max, is_value, is_punctuation, strict=False))

    def _has_label(self, row: Row, min_count: int = 2, columns: list[int] | None = None) -> bool:
        """Return whether `row` has a value that occurs `min_count` times, in half of the columns that have one.

        `columns` defaults to the text columns.
        """
        repeating = [j for j in columns or self.text_columns if max(self.value_counts[j].values()) >= min_count]
        match_count = sum(
            self.value_counts[j][cell] >= min_count
            for j, cell in zip(repeating, self._get_cells(row, repeating), strict=True)
        )
        return 2 * match_count >= len(repeating) > 0

    def _is_numbered_header(self, row: Row) -> bool:
        """Return whether the numbers in `row` are column names, such as wavelengths, years or pandas' 0, 1, 2."""
        if self._has_label(row):
            return False
        filled = list(filter(None, row))
        if len(filled) + len(self.text_columns) > 2 and filled == [str(count) for count in range(len(filled))]:
            return True
        labels = [j for j, counts in self.text_columns.items() if 2 * len(counts) <= counts.total() + 1]
        is_named = all(self._get_cells(row, labels)) if labels else not self._is_data_row(row)
        cells = {
            j: row[j]
            for j in self.numeric_columns[:_MAX_EDGE_COLUMNS]
            if j < len(row) and re.fullmatch(r"\d+([.,]\d+)?", row[j])
        }
        steps = [b - a for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells.values())]
        is_monotonic = bool(steps) and (min(steps) > 0 or max(steps) < 0)
        is_evenly_spaced = (
            is_monotonic and len(steps) > 1 and all(abs(step - steps[0]) <= abs(step) / 4 for step in steps)
        )
        if is_named and (is_evenly_spaced or (is_monotonic and all(map(str.isdigit, cells.values())))):
            return True
        return is_monotonic and len(steps) > 1 and 5 * sum(self._is_outlier(row, j) for j in cells) > 4 * len(cells)

    def _is_outlier(self, row: Row, j: int) -> bool:
        """Return whether the distance from `row[j]` to the other values of column `j` exceeds their range."""
        cell_value, *column_values = (normalize_code(other_row[j].replace(",", ".")) for other_row in (row, *self.rows))
        others = [value for value in column_values if isinstance(value, float) and value != cell_value]
        if not isinstance(cell_value, float) or len(others) < max(4, len(column_values) / 2):
            return False
        return max(min(others) - cell_value, cell_value - max(others)) > max(others) - min(others)
