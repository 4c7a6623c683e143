"""The column editor: each column's inclusion, type, transform and missing-value codes."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import streamlit as st

from gda.core.model import Model
from gda.core.number_parsing import is_number
from gda.data.column_options import MissingCodes
from gda.data.column_summary import ColumnSummary
from gda.data.inference.label_column import find_label_candidates
from gda.errors import GDAError
from gda.presentation.number_input import parse_number_input
from gda.presentation.tables import column_editor
from gda.presentation.text_format import sort_indices_naturally
from gda.study.workspace import Workspace
from gda.ui.components.asset_loader import read_asset
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import bind_widget, create_control_row, render_paginator, render_selectbox
from gda.ui.panels.model_settings import get_editable_options
from gda.ui.session_state import get_session_state, get_widget_value
from gda.utils.formatting import quote_name

_PAGE_SIZE, _MAX_COLUMNS_WITHOUT_SEARCH = 30, 12


class _CellEdit(msgspec.Struct):
    id: str
    column: str
    field: str
    value: bool | str


def render_column_editor(workspace: Workspace, model: Model | None) -> None:
    """Render the editor. It is also shown if the fit fails (`model` is None), so that the cause can be corrected."""
    data = workspace.study.data
    try:
        summaries = data.memoize_call(column_editor.build_column_summaries)
    except GDAError:
        return
    with create_control_row("columns"):
        matches = _render_column_search(workspace, summaries)
        names, key = [summary.name for summary in matches], f"columns.page.{data.table_source.title}.{len(matches)}"
        page_columns = [matches[j] for j in render_paginator("Page", names, key, _PAGE_SIZE)] if matches else []
        _render_class_options(workspace, tuple(summary.name for summary in summaries if summary.role == "label"))
    with st.container():
        if error := get_session_state().column_edit_error:
            get_session_state().column_edit_error = ""
            st.error(escape_markdown(error), icon=":material/error:")
        if not matches:
            st.caption("No column has such a name.")
    transforms = column_editor.get_requested_transforms(get_editable_options(workspace), summaries)
    component = st.components.v2.component(
        "gda_columns", html='<div class="gda-columns-frame"></div>', js=read_asset("columns.js"), isolate_styles=False
    )
    html, acknowledged_id = (
        str(column_editor.render_columns_table(data, page_columns, transforms, model)),
        get_session_state().last_column_edit_id,
    )
    component(
        key="columns",
        data={"html": html, "acknowledged_id": acknowledged_id},
        on_edits_change=partial(_handle_edits, workspace),
    )


def apply_cell_edit(workspace: Workspace, column: str, field: str, value: bool | str) -> None:
    """Set `field` ("feature", "type", "missing" or "transform") of `column` to `value`."""
    column_options, table = workspace.study.config.column_options, workspace.study.table_source.table
    name = table.resolve_name(column)
    if field == "feature":
        workspace.apply_changes(column_options=column_options.with_feature(name, bool(value)))
    elif field == "type":
        other_categories = tuple(category for category in column_options.categories if category != name)
        workspace.apply_changes(categories=(*other_categories, name) if value == "category" else other_categories)
    elif field == "missing":
        workspace.apply_changes(
            column_options=column_options.with_missing(name, parse_missing_codes(str(value), table.layout.decimal))
        )
    elif field == "transform":
        fit_options = get_editable_options(workspace)
        transforms = column_editor.get_requested_transforms(
            fit_options, workspace.study.data.memoize_call(column_editor.build_column_summaries)
        ) | {name: str(value)}
        workspace.apply_changes(
            fit_options=replace(fit_options, transform=tuple(pair for pair in transforms.items() if pair[1]) or None)
        )


def parse_missing_codes(text: str, decimal: str | None) -> MissingCodes:
    """Parse missing-value codes separated by semicolons or commas; numbers may also be separated by spaces.

    Raises `GDAError` for a comma between digits, unless `decimal` is ",".
    """
    codes: list[float | str] = []
    for part in filter(None, map(str.strip, re.split(r";|(?<!\d),|,(?!\d)", text))):
        if not all(map(is_number, part.split())):
            codes.append(part)
        elif "," in part and decimal != ",":
            raise GDAError(
                f"{quote_name(part)} could be one code or several. Put a space or a semicolon between codes.",
                code="invalid_value",
            )
        else:
            codes += map(parse_number_input, part.split())
    return tuple(codes)


def _handle_edits(workspace: Workspace) -> None:
    with suppress(msgspec.ValidationError):
        edits = msgspec.convert(get_widget_value("columns").get("edits"), list[_CellEdit])
        state = get_session_state()
        applied_count = next(
            (count for count, cell_edit in enumerate(edits, 1) if cell_edit.id == state.last_column_edit_id), 0
        )
        for cell_edit in edits[applied_count:]:
            state.last_column_edit_id = cell_edit.id
            try:
                apply_cell_edit(workspace, cell_edit.column, cell_edit.field, cell_edit.value)
            except GDAError as error:
                state.column_edit_error = str(error)


def _render_column_search(workspace: Workspace, summaries: tuple[ColumnSummary, ...]) -> list[ColumnSummary]:
    """Render the search input and its bulk actions. Return the matching columns."""
    column_options, query = workspace.study.config.column_options, ""
    if len(summaries) > _MAX_COLUMNS_WITHOUT_SEARCH:
        key = f"columns.find.{workspace.study.table_source.title}"
        query = st.text_input("Find columns", key=key, placeholder="Names, with commas between", width=250)
    matches = column_editor.filter_columns(summaries, query)
    if len(matches) > _PAGE_SIZE:  # Puts the label column on the first page.
        matches.sort(key=lambda summary: summary.role != "label")
    names = tuple(summary.name for summary in matches if summary.can_be_feature and summary.role != "label")

    def render_button(label: str, **changes: Any) -> None:
        st.button(label, on_click=partial(workspace.apply_changes, **changes), disabled=not names)

    cleared_overrides: dict[str, Any] = {"with_features": (), "without_features": ()}
    if query.strip():
        render_button("Use only these", features=names, **cleared_overrides)
        render_button("Leave these out", without_features=(*column_options.without_features, *names))
    elif column_options.features is not None or column_options.without_features or column_options.with_features:
        render_button("Back to the usual features", features=None, **cleared_overrides)
    elif len(summaries) > _MAX_COLUMNS_WITHOUT_SEARCH:
        render_button("Untick all", features=(), **cleared_overrides)
    return matches


def _render_class_options(workspace: Workspace, label: tuple[str, ...]) -> None:
    """Render the popover for excluded classes, a second label column and label normalization."""
    study, column_options = workspace.study, workspace.study.config.column_options
    popover = st.popover("Classes", key="classes", on_change="rerun")
    if not popover.open:
        return
    classes: tuple[str, ...] = ()
    with suppress(GDAError):
        classes = study.data.dataset.class_choices
    names = list(dict.fromkeys([*classes, *column_options.without_classes]))
    label = column_options.label or label
    second_label_choices = [
        name for name in (*label[1:], *find_label_candidates(study.table_source.table)) if name not in label[:1]
    ]

    def render_toggle(title: str, field: str) -> None:
        st.toggle(
            title,
            **bind_widget(
                field, getattr(column_options, field), lambda is_enabled: workspace.apply_changes(**{field: is_enabled})
            ),
        )

    with popover:
        binding = bind_widget(
            "without",
            list(column_options.without_classes),
            lambda names: workspace.apply_changes(without_classes=names),
        )
        st.multiselect("Classes to leave out", [names[k] for k in sort_indices_naturally(names)], width=320, **binding)
        render_selectbox(
            "Make classes from a second column too",
            {None: "No second column"} | {name: name for name in second_label_choices},
            "second",
            label[1] if len(label) > 1 else None,
            lambda name: workspace.apply_changes(label=(*label[:1], name) if name else label[:1] or None),
            width=320,
        )
        render_toggle("NA is a class", "na_is_class")
        render_toggle("Merge labels that differ only by case", "merge_case")
