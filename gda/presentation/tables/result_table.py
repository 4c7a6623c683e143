"""Result tables, which are rounded and truncated as HTML, and complete at full precision as CSV."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from gda.data.export import find_escaped_text, serialize_csv
from gda.limits import MAX_CLASSES
from gda.presentation.tables.html_table import Html, render_class_label, render_table
from gda.presentation.text_format import format_significant, sort_indices_naturally
from gda.utils.array_types import Labels
from gda.utils.formatting import join_phrases, quote_name

CORNER_HEADING = "True ↓  Predicted →"
MAX_DISPLAYED_ROWS = 100
MAX_CLASS_COLUMNS = MAX_CLASSES + 10  # For tables with one column per class.


class Field(NamedTuple):
    """A column of a `ResultTable`. `formatter` applies to the HTML only."""

    name: str
    values: Any
    formatter: Callable[[Any], object] = format_significant


@dataclass(frozen=True)
class ResultTable:
    title: str
    fields: Sequence[Field]
    note: str = ""
    highlighted_row: int | None = None
    row_count: int | None = None  # The total, if `fields` hold only the first rows.
    build_all_fields: Callable[[], Sequence[Field]] | None = None  # Returns the fields with all rows.
    max_columns: int = 24

    @property
    def html(self) -> Html:
        fields = self.fields[: self.max_columns]
        cells = ([field.formatter(value) for value in field.values[:MAX_DISPLAYED_ROWS]] for field in fields)
        truncation = self.describe_truncation(MAX_DISPLAYED_ROWS, self.max_columns)
        note = f"{self.note} Showing {truncation}; the CSV has all." if truncation else self.note
        return render_table(
            [field.name for field in fields], zip(*cells, strict=True), self.title, note.strip(), self.highlighted_row
        )

    @property
    def escape_note(self) -> str:
        """The note for a heading or a displayed row that `to_csv` prefixes with an apostrophe, or ""."""
        values = (value for field in self.fields[: self.max_columns] for value in field.values[:MAX_DISPLAYED_ROWS])
        return format_escape_note(find_escaped_text([*(field.name for field in self.fields), *values]))

    def describe_truncation(self, max_rows: int, max_columns: int) -> str:
        """Return a phrase such as "100 of 250 rows", or "" if the table is within `max_rows` and `max_columns`."""
        row_count = self.row_count or len(self.fields[0].values)
        sizes = (max_rows, row_count, "rows"), (max_columns, len(self.fields), "columns")
        return join_phrases(f"{limit} of {total:,} {unit}" for limit, total, unit in sizes if total > limit)

    def to_csv(self) -> bytes:
        fields = self.build_all_fields() if self.build_all_fields else self.fields
        frame = pd.DataFrame({index: field.values for index, field in enumerate(fields)}, copy=False)
        return serialize_csv(frame.set_axis([field.name for field in fields], axis=1))  # Names may repeat.


def format_escape_note(cell: str | None) -> str:
    """Describe the formula guard with `cell` as the example. Returns "" if `cell` is None."""
    if cell is None:
        return ""
    escaped = quote_name(f"'{cell}")
    return f"In the file, {quote_name(cell)} is {escaped}: a leading apostrophe keeps text from being run as a formula."


def build_lazy_table(
    title: str, row_count: int, build_fields: Callable[[slice], Sequence[Field]], note: str = ""
) -> ResultTable:
    """Return a table that calls `build_fields` for the displayed rows now, and for all rows on download."""
    return ResultTable(
        title,
        build_fields(slice(MAX_DISPLAYED_ROWS)),
        note,
        row_count=row_count,
        build_all_fields=lambda: build_fields(slice(None)),
    )


def build_class_table(title: str, classes: Labels, fields: Sequence[Field], note: str = "") -> ResultTable:
    """Return a table with one row per class in natural order. The values of `fields` follow `classes`."""
    order = sort_indices_naturally(classes)
    ordered = [field._replace(values=[field.values[k] for k in order]) for field in fields]
    return ResultTable(title, [build_class_field("Class", classes, order), *ordered], note)


def format_text(value: Any) -> str:
    return "" if pd.isna(value) else str(value)


def format_integer(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:,.0f}"


def build_class_field(name: str, classes: Labels, class_indices: Any) -> Field:
    """Return a column of class labels for `class_indices`. The index -1 is blank."""
    labels = {label: render_class_label(k, label) for k, label in enumerate(classes.tolist())}
    values = pd.Categorical.from_codes(class_indices, list(labels))
    return Field(name, values, lambda label: labels.get(label, ""))


def build_matrix_fields(
    names: Sequence[object], matrix: Any, formatter: Callable[[Any], object] = format_significant
) -> list[Field]:
    return [Field(str(name), values, formatter) for name, values in zip(names, matrix.T, strict=True)]
