"""Detection of the separator of delimited text from its leading lines."""

import csv
from collections import Counter

from gda.core.number_parsing import UNIT_PATTERN, is_number
from gda.data.parse_options import SEPARATORS
from gda.data.readers.raw_table import Row


def split_line(line: str, separator: str) -> Row:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:  # a cell too long for the csv module
        return [cell.strip() for cell in line.split(separator)]


def detect_separator(leading_lines: list[str]) -> str:
    """Return the best separator by consistency of row length, a matching header and the proportion of numeric cells."""
    lines = [line.strip(" \n")[:2000] for line in leading_lines if line.strip() and not line.startswith("#")]
    if _is_one_column(lines):
        return ";" if "\t" in lines[0] else "\t"
    first_lines, lines = lines[:20], lines[-40:]

    def score_separator(separator: str) -> float:
        rows = [row for line in lines if len(row := split_line(line, separator)) > 1]
        cells = [cell for row in rows for cell in row if cell]
        if not cells:
            return 0
        width, modal_row_count = Counter(map(len, rows)).most_common(1)[0]
        text_rows = (row for line in first_lines if not any(map(is_number, row := split_line(line, separator))))
        has_header = any(max(2, width - 1) <= len(row) <= width for row in text_rows)  # row names may have no heading
        weight = (1.6 if has_header else 1) * (0.7 if separator == " " else 1)
        # If all lines have the same cell count, reduce the weight of numbers inside labels such as “kind 8”.
        is_consistent = (
            separator != " " and modal_row_count == len(lines) and len(split_line(first_lines[0], separator)) == width
        )
        return (
            weight
            * (len(rows) + modal_row_count)
            * (sum(map(is_number, cells)) / len(cells) + (0.4 if is_consistent and has_header else 0.05))
        )

    best_separator = max(SEPARATORS.values(), key=score_separator)
    return (
        best_separator
        if 2 * sum(best_separator in line for line in lines) >= len(lines) and score_separator(best_separator)
        else ","
    )


def _strip_spaced_unit(line: str) -> str:
    """Return "120" for "120 lb". One letter may be a second column, such as the m of m and f."""
    number, _, unit = line.rpartition(" ")
    is_unit = len(unit) > 1 and UNIT_PATTERN.fullmatch(unit) and set(unit).isdisjoint(SEPARATORS.values())
    return number if is_unit and is_number(number) else line


def _is_one_column(lines: list[str]) -> bool:
    """Return whether `lines` are a heading above single numbers, whose commas and spaces are not separators."""
    lines = lines[:1] + list(map(_strip_spaced_unit, lines[1:]))
    numbers = [line for line in lines[1:] if is_number(line)]
    if not numbers or 2 * len(numbers) < len(lines) - 1:
        return False
    header_text, number_text = "".join(lines[: lines.index(numbers[0]) or 1]), "".join(numbers)
    return not any(mark in header_text and mark in number_text for mark in ", ")
