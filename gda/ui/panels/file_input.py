"""File uploaders, the paste input, and the controls for parse options."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from gda.data.parse_options import ENCODINGS, SEPARATORS, ParseOptions
from gda.data.table import Table
from gda.errors import GDAError
from gda.presentation.tables.data_summary import render_preview
from gda.study import study_file
from gda.study.file_revisions import PASTED_FILE_NAME
from gda.study.source_files import SourceFile, TableSource
from gda.ui import compat
from gda.ui.components.markdown import escape_markdown, render_html_tables
from gda.ui.components.widgets import create_control_row, render_number_input, render_selectbox
from gda.ui.navigation import get_page_path
from gda.ui.session_state import FileHandler, get_session_state, get_widget_value, set_widget_value

_YES_OR_NO = {"Yes": True, "No": False}


def render_uploader(label: str, key: str, on_file: FileHandler, **kwargs: Any) -> None:
    """Render an uploader that passes its file to `on_file` and then resets, so that Streamlit retains no copy."""
    uploads = get_session_state().uploads
    version = uploads.versions.setdefault(key, 0)
    uploads.handlers[re.sub(r"[^\w-]", "-", key)] = key, on_file

    def on_upload() -> None:
        if (upload := get_widget_value(f"{key}.{version}")) is None or version != uploads.versions[key]:
            return  # Until the widget is replaced, each rerun reports the received file as deleted.
        uploads.versions[key] += 1
        if hasattr(upload, "getvalue"):
            _receive_upload(upload, upload.getvalue(), on_file)
            upload.truncate(0)  # Streamlit keeps `upload` until this run ends.
        else:  # The file was sent to a session that has since closed.
            set_upload_error("The connection broke during the upload. Choose the file again.")

    st.file_uploader(label, key=f"{key}.{version}", on_change=on_upload, **{"width": 130, **kwargs})


def receive_orphaned_uploads(css_key: str) -> None:
    """Receive files that arrived after their uploader, which the browser identifies by `css_key`, was unmounted."""
    uploads = get_session_state().uploads
    if css_key in uploads.handlers:
        key, on_file = uploads.handlers[css_key]
        for upload in compat.list_uploads():
            uploads.versions[key] += 1
            _receive_upload(upload, upload.data, on_file)


def _receive_upload(upload: Any, contents: bytes, on_file: FileHandler) -> None:
    get_session_state().uploads.received_count += 1
    compat.remove_upload(upload.file_id)
    if upload.type == compat.REJECTED_UPLOAD_TYPE:
        set_upload_error(contents.decode(errors="replace"))
    else:
        _dispatch_file(SourceFile.from_upload(upload.name, contents), on_file)


def render_paste_input(key: str, on_file: FileHandler) -> None:
    def on_submit() -> None:
        _dispatch_file(SourceFile(PASTED_FILE_NAME, get_widget_value(key).encode(errors="replace")), on_file)
        set_widget_value(f"{key}.open", False)

    with st.popover("Paste", key=f"{key}.open", on_change="rerun"), st.form(f"{key}.form", border=False):
        st.text_area("Cells copied from a spreadsheet, with their column names", key=key, height=200, width=420)
        st.form_submit_button("Use these cells", on_click=on_submit, type="primary")


def _dispatch_file(file: SourceFile, on_file: FileHandler) -> None:
    """Pass a table to `on_file`. A study or model file is opened as such, whichever uploader received it."""
    state = get_session_state()
    state.uploads.error = None
    if file.is_model or study_file.is_study_file(file):
        on_file = state.workspace.open_file
    try:
        on_file(file)
    except GDAError as error:
        set_upload_error(error)
    if state.workspace.study.inputs.files.saved is file and state.page_title != "Predict":
        state.uploads.should_open_predict = True


def set_upload_error(message: object) -> None:
    """Store an error from a callback. It is shown until the study's inputs change or another file arrives."""
    get_session_state().uploads.error = str(message), get_session_state().workspace.study.inputs


def render_upload_outcome() -> None:
    """Switch to the Predict page if a model file was just opened; otherwise render any upload error."""
    uploads = get_session_state().uploads
    if uploads.should_open_predict:
        uploads.should_open_predict = False
        st.switch_page(get_page_path("predict"))
    if uploads.error and uploads.error[1] == get_session_state().workspace.study.inputs:
        st.error(escape_markdown(uploads.error[0]), icon=":material/error:")
    else:
        uploads.error = None


def render_encoding_buttons(
    error: GDAError, table_source: TableSource, set_parse_options: Callable[[ParseOptions], None]
) -> None:
    """Render a button for each remedy of `error` that changes the parse options of `table_source`."""
    for remedy in error.remedies:
        if remedy.is_applicable(table_source.parse_options):
            st.button(
                escape_markdown(remedy.label),
                on_click=partial(set_parse_options, remedy.apply_to(table_source.parse_options)),
            )


def _build_encoding_options(table_source: TableSource) -> dict[str, str]:
    """Map menu labels to codecs. Unless the file is UTF-8, each that decodes it shows an excerpt in its label."""
    labels = {codec: name for name, codec in ENCODINGS.items()}
    try:
        _ = (
            replace(table_source, parse_options=replace(table_source.parse_options, encoding=ParseOptions.encoding))
            .reuse_cached((table_source,))
            .table
        )
    except GDAError as error:
        labels |= {remedy.change["encoding"]: remedy.label for remedy in error.remedies if "encoding" in remedy.change}
    return {label: codec for codec, label in labels.items()}


def render_parse_options(
    key: str, table_source: TableSource, set_parse_options: Callable[[ParseOptions], object], table: Table | None = None
) -> None:
    """Render a control for each parse option, and a preview of `table` (by default, that of `table_source`)."""
    with suppress(GDAError):
        table = table or table_source.table
    requested, resolved = table_source.parse_options, table.layout if table else table_source.parse_options

    def make_setter(name: str) -> Callable[[Any], object]:
        return lambda value: set_parse_options(replace(requested, **{name: value}))

    def render_option(label: str, name: str, options: Mapping[str, Any], **kwargs: Any) -> None:
        names = {value: title for title, value in options.items()}
        if name != "encoding":
            inferred_title = names.get(getattr(resolved, name)) if getattr(requested, name) is None else None
            names = {None: f"{inferred_title} (assumed)" if inferred_title else "Detect", **names}
        render_selectbox(label, names, f"{key}.{name}", getattr(requested, name), make_setter(name), **kwargs)

    with create_control_row(key):
        if table and table.sheets:
            render_option("Sheet", "sheet", {sheet: sheet for sheet in table.sheets})
        if table is None or resolved.separator:
            encodings = table_source.memoize_call(_build_encoding_options)
            render_option("Encoding", "encoding", encodings, width=290 if encodings == ENCODINGS else 560)
            render_option("Separator", "separator", SEPARATORS)
        render_option("Decimal mark", "decimal", {"Point": ".", "Comma": ","}, width=165)
        if table is None or resolved.skip is not None:
            render_option("Header row", "header", _YES_OR_NO, width=145)
            render_option("Row of units", "units_row", _YES_OR_NO, width=145)
            skip = resolved.skip, make_setter("skip")
            render_number_input(
                "Lines above the table", f"{key}.skip", *skip, 0, 10_000, is_optional=True, is_integer=True, width=145
            )
        render_option("Samples are in", "turned", {"Rows": False, "Columns": True}, width=165)
    if table:
        render_html_tables(render_preview(table))
