"""Summaries of the parsed table, and of its excluded rows and columns."""

from gda.data.dataset import Dataset
from gda.data.inference.label_column import build_label_guess_notes
from gda.data.table import Table
from gda.errors import Note
from gda.presentation.tables.feature_tables import list_sample_size_warnings
from gda.presentation.tables.html_table import Html
from gda.presentation.tables.result_table import Field, ResultTable, format_text
from gda.study.fit_result import FitResult
from gda.utils.formatting import format_count, format_names

_MAX_PREVIEW_ROWS, _MAX_PREVIEW_COLUMNS = 6, 20


def summarize_data(fit: FitResult) -> str:
    """Return one line with the counts of rows, features and classes that were read and that the model uses."""
    dataset, model = fit.data.dataset, fit.model
    rows = format_count(len(dataset.table), "row")
    if len(dataset.row_indices) < len(dataset.table):
        rows = f"{len(dataset.row_indices):,} of {rows}"
    features = format_count(len(dataset.features), "feature")
    if len(model.features) < len(dataset.features):
        features = f"{len(model.features):,} of {features}"
    if len(model.features) <= 3:
        features += f" ({format_names(model.features)})"
    description = f"{rows}, {features} and {len(model.classes)} classes of {format_names(dataset.label)}."
    options = fit.effective_options
    return description if options.description == options.title else f"{description} {options.description}."


def collect_notes(fit: FitResult) -> list[Note]:
    """Return the notes from parsing and fitting. Label and leakage warnings come first, then notes with remedies."""
    dataset = fit.data.dataset
    label_notes = build_label_guess_notes(dataset.table, dataset.label[0], dataset.runners_up)
    data_notes = [note for note in fit.data.notes if note not in label_notes]
    warnings = [note for note in data_notes if note in dataset.leakage_notes]
    others = [*fit.model.notes, *(note for note in data_notes if note not in warnings)]
    return [
        *(Note(note.text) for note in label_notes if dataset.runners_up),  # The label menu replaces its remedy.
        *warnings,
        *map(Note, list_sample_size_warnings(fit)),
        *sorted(others, key=lambda note: note.remedy is None),
    ]


def render_preview(table: Table) -> Html:
    rows = slice(_MAX_PREVIEW_ROWS)
    frame = table.to_frame(rows, table.columns[:_MAX_PREVIEW_COLUMNS])
    fields = [Field(name, cells.array, format_text) for name, cells in frame.items()]
    title = f"The first of {format_count(len(table), 'row')} and {format_count(len(table.columns), 'column')}, as read"
    return ResultTable(title, [Field("Line", table.line_numbers[rows], format_text), *fields]).html


def build_excluded_rows_table(dataset: Dataset) -> ResultTable:
    fields = [Field(name.capitalize(), cells.array, format_text) for name, cells in dataset.left_out().items()]
    return ResultTable("Excluded rows", fields)


def build_excluded_columns_table(dataset: Dataset) -> ResultTable:
    excluded = [column for column in dataset.columns if column.role == "left out"]
    names, reasons = [column.name for column in excluded], [column.exclusion_reason for column in excluded]
    return ResultTable(
        "Excluded columns", [Field("Column", names, format_text), Field("Excluded", reasons, format_text)]
    )
