"""The column editor as an HTML table. The script identifies a control by its data-column and data-field."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import escape

import numpy as np

from gda.core.fit_options import FitOptions
from gda.core.model import Model
from gda.data.column import Column, sample_indices
from gda.data.column_summary import ColumnSummary, summarize_columns
from gda.diagnostics.descriptive_statistics import assign_bins, build_contingency_table
from gda.errors import GDAError
from gda.limits import MAX_LEVELS
from gda.presentation.number_input import format_number_input
from gda.presentation.style import GRAY, get_class_color
from gda.presentation.tables.html_table import Html, render_table
from gda.presentation.text_format import format_count_with_percent, format_significant, truncate_middle
from gda.study.training_data import TrainingData
from gda.utils.array_types import Indices

_HEADINGS = ("Column", "Feature", "Type", "Transform", "Missing codes", "Missing values", "By class", "")
_TYPE_LABELS = {
    "number": "Number",
    "category": "Category",
    "id": "ID",
    "date": "Date",
    "text": "Text",
    "empty": "Empty",
}
_TRANSFORM_LABELS = {"": "None", "log": "Log", "power": "Best power"}
_MAX_BINS, _MAX_HISTOGRAM_ROWS, _MAX_HISTOGRAM_CLASSES = 20, 20_000, 10


def build_column_summaries(data: TrainingData) -> tuple[ColumnSummary, ...]:
    return summarize_columns(data.table_source.table, data.column_options)


def filter_columns(columns: Sequence[ColumnSummary], query: str) -> list[ColumnSummary]:
    """Return the `columns` that the comma-separated `query` names. A term that is no full name matches substrings."""
    parts = {part.strip().casefold() for part in (query, *query.split(","))} - {""}
    names = [column.name.casefold() for column in columns]
    fragments = parts - set(names)
    return [
        column
        for column, name in zip(columns, names, strict=True)
        if not parts or name in parts or any(fragment in name for fragment in fragments)
    ]


def get_requested_transforms(options: FitOptions, columns: Sequence[ColumnSummary]) -> dict[str, str]:
    """Return the transform method that `options` requests, by column name."""
    if isinstance(options.transform, str):
        return {
            column.name: options.transform for column in columns if column.role == "feature" and column.type == "number"
        }
    return dict(options.transform or ())


def render_columns_table(
    data: TrainingData, summaries: Sequence[ColumnSummary], methods: Mapping[str, str], model: Model | None
) -> Html:
    source = data.table_source.table
    rows, class_indices = sample_indices(len(source), _MAX_HISTOGRAM_ROWS), None
    with suppress(GDAError):
        sampled_rows = sample_indices(len(data.line_numbers), _MAX_HISTOGRAM_ROWS)
        rows, class_indices = data.dataset.row_indices[sampled_rows], data.training_set.class_indices[sampled_rows]
    model_features = set(model.features) if model else set()

    def render_row(summary: ColumnSummary) -> list[object]:
        name, column, is_feature = summary.name, source[summary.name], summary.role == "feature"
        remark = f"Excluded {summary.exclusion_reason}." if summary.exclusion_reason else ""
        if model and is_feature and name not in model_features:
            remark = "Not kept by the model."
        elif model and name in model.transforms:
            remark = f"Used as {model.transforms[name].format_formula(name)}."
        elif model and is_feature and name in methods:
            remark = "Best as it is."
        is_editable = summary.can_be_feature and summary.role != "label" and name != data.column_options.subject
        return [
            name,
            Html("<b>Label</b>") if summary.role == "label" else _render_checkbox(name, is_feature, is_editable),
            _render_type_cell(summary, column),
            _render_select(name, "transform", _TRANSFORM_LABELS, methods.get(name, ""))
            if is_feature and summary.type == "number"
            else "",
            _render_missing_codes_input(summary) if is_feature or summary.role == "label" else "",
            format_count_with_percent(summary.gaps, len(source)) if summary.gaps else "",
            _render_histogram(summary, column, rows, class_indices) if summary.can_be_feature else "",
            remark,
        ]

    return render_table(_HEADINGS, map(render_row, summaries), css_class="gda-columns")


def _format_control_attributes(name: str, field: str, title: str) -> str:
    return f'data-column="{escape(name)}" data-field="{field}" aria-label="{escape(title)}"'


def _render_checkbox(name: str, is_checked: bool, is_enabled: bool) -> Html:
    state = " checked" if is_checked else "" if is_enabled else " disabled"
    attributes = _format_control_attributes(name, "feature", f"Use {name} as a feature")
    return Html(f'<label><input type="checkbox" {attributes}{state}></label>')


def _render_select(name: str, field: str, options: Mapping[str, str], selected: str) -> Html:
    items = (
        f'<option value="{key}"{" selected" if key == selected else ""}>{options[key]}</option>' for key in options
    )
    attributes = _format_control_attributes(name, field, f"{field.capitalize()} of {name}")
    return Html(f"<select {attributes}>{''.join(items)}</select>")


def _render_type_cell(summary: ColumnSummary, column: Column) -> str:
    """Return a number/category menu for a numeric feature with few distinct values, otherwise the type's label."""
    if summary.role != "feature" or column.numbers is None:
        return _TYPE_LABELS[summary.type]
    if summary.type != "category" and not column.has_at_most_levels(MAX_LEVELS):
        return _TYPE_LABELS["number"]
    return _render_select(
        summary.name, "type", {key: _TYPE_LABELS[key] for key in ("number", "category")}, summary.type
    )


def _render_missing_codes_input(summary: ColumnSummary) -> Html:
    codes_text = "; ".join(code if isinstance(code, str) else format_number_input(code) for code in summary.missing)
    attributes = _format_control_attributes(summary.name, "missing", f"Missing codes of {summary.name}")
    return Html(f'<input type="text" {attributes} value="{escape(codes_text)}" placeholder="none" autocomplete="off">')


def _render_histogram(summary: ColumnSummary, column: Column, rows: Indices, class_indices: Indices | None) -> Html:
    """Return an SVG histogram of the largest classes, each normalized to its own count, and the value range."""
    missing_mask = (column.blank_mask | column.match_codes(summary.missing))[rows]
    if missing_mask.all():
        return Html()
    if column.numbers is None or summary.type == "category":
        cells = column.categorical[rows[~missing_mask]].remove_unused_categories()
        bin_indices, bin_count, names = cells.codes, len(cells.categories), cells.categories
        extent = ", ".join(truncate_middle(name, 12) for name in names) if bin_count <= 3 else f"{bin_count} values"
    else:
        values = column.numbers[rows[~missing_mask]]
        bin_count = int(np.clip(len(values) ** 0.5, 5, _MAX_BINS))
        bin_indices = assign_bins(values, bin_count)
        extent = f"{format_significant(float(np.nanmin(values)))} to {format_significant(float(np.nanmax(values)))}"
    groups = np.zeros_like(bin_indices) if class_indices is None else class_indices[~missing_mask]
    counts = build_contingency_table(bin_indices, bin_count, groups, int(groups.max()) + 1)
    proportions = counts / counts.sum(axis=0).clip(min=1)
    heights = 100 - np.rint(95 * proportions / (proportions.max() or 1)).astype(int)
    paths = ""
    for k in np.argsort(-counts.sum(axis=0), kind="stable")[:_MAX_HISTOGRAM_CLASSES].tolist():
        steps = "".join(f"V{height}h1" for height in heights[:, k])
        paths += f'<path color="{GRAY if class_indices is None else get_class_color(k)}" d="M0 100{steps}V100"/>'
    svg = f'<svg viewBox="0 0 {bin_count} 100" preserveAspectRatio="none" aria-hidden="true">{paths}</svg>'
    return Html(f"{svg}<i>{escape(extent)}</i>")
