"""Pagination of tables for printing."""

import re
from html import unescape

from gda.presentation.tables.html_table import Html, render_cell, render_table
from gda.presentation.tables.result_table import ResultTable

_PAGE_WIDTH = 94  # Characters.
_MAX_CELL_WIDTH, _MAX_HEADING_WIDTH = 32, 14  # Characters, beyond which report.html wraps the text.
_CELL_PADDING, _MIN_ROW_HEADER_WIDTH = 1.6, 15  # Characters.
_NARROW_CHARACTERS = " .,()[]"
_MAX_ROWS, _MAX_COLUMNS = 120, 110
_MAX_UNBROKEN_ROWS = 30  # About two thirds of a page. report.html keeps a table of at most this many on one page.


def paginate_table(result_table: ResultTable) -> Html:
    """Split `result_table` into tables that each fit the page width and repeat its first column."""
    fields = result_table.fields[:_MAX_COLUMNS]
    cells = [[field.formatter(value) for value in field.values[:_MAX_ROWS]] for field in fields]
    widths = [_estimate_column_width(field.name, column) for field, column in zip(fields, cells, strict=True)]
    widths[0] = min(widths[0], _estimate_wrapped_width(cells[0]))
    pages = [[0]]
    for j in range(1, len(fields)):
        if len(pages[-1]) > 1 and widths[j] + sum(widths[i] for i in pages[-1]) > _PAGE_WIDTH:
            pages.append([0])
        pages[-1].append(j)

    truncation = result_table.describe_truncation(len(cells[0]), len(fields))
    note = (
        f"{result_table.note} These are the first {truncation}; the app's downloads have all."
        if truncation
        else result_table.note
    )
    is_short = len(cells[0]) <= _MAX_UNBROKEN_ROWS
    markup = "".join(
        render_table(
            [fields[j].name for j in page],
            zip(*(cells[j] for j in page), strict=True),
            result_table.title if page is pages[0] else f"{result_table.title}, continued",
            note.strip() if page is pages[-1] else "",
            result_table.highlighted_row,
            css_class="unbroken" if is_short else "",
        )
        for page in pages
    )
    has_short_parts = len(pages) * len(cells[0]) <= _MAX_UNBROKEN_ROWS
    return Html(f'<div class="unbroken">{markup}</div>' if has_short_parts else markup)


def _estimate_column_width(heading: str, cells: list[object]) -> float:
    max_width = max((_estimate_text_width(_extract_text(cell)) for cell in cells), default=0)
    return _CELL_PADDING + max(min(max_width, _MAX_CELL_WIDTH), min(len(heading), _MAX_HEADING_WIDTH))


def _estimate_wrapped_width(cells: list[object]) -> float:
    """Return the width of the row headers `cells` when report.html wraps them at spaces."""
    texts = map(_extract_text, cells)
    # Text beyond _MAX_CELL_WIDTH has a fixed width.
    words = (word for text in texts for word in (text.split(" ") if len(text) <= _MAX_CELL_WIDTH else [text]))
    return _CELL_PADDING + max([_MIN_ROW_HEADER_WIDTH, *map(_estimate_text_width, words)])


def _estimate_text_width(text: str) -> float:
    return len(text) - 0.4 * sum(character in _NARROW_CHARACTERS for character in text)


def _extract_text(cell: object) -> str:
    return unescape(re.sub("<[^>]*>", "", render_cell(cell)))
