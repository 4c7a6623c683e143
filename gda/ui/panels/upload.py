"""The Fit page's table input, data summary and parse options."""

import streamlit as st

from gda.data.examples import EXAMPLES
from gda.errors import GDAError, Note
from gda.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gda.presentation.tables import data_summary
from gda.study.source_files import SourceFile
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import render_selectbox
from gda.ui.panels import file_input
from gda.utils.formatting import format_count

_MAX_VISIBLE_NOTES = 3
_PARSE_OPTIONS_TITLE = "How the file was read"


def render_drop_zone(workspace: Workspace) -> None:
    """Render the uploader, the paste input and the menu of example tables."""
    tables = workspace.tables
    titles = {name: example.title for name, example in EXAMPLES.items()} | {
        key: file.title for key, file in tables.items()
    }

    def open_table(key: str | None) -> None:
        workspace.open_file(SourceFile.from_example(key) if key in EXAMPLES else tables[key])

    help_text = (
        f"Up to {MAX_UPLOAD_BYTES // MEGABYTE} MB; a saved study or model opens here too. The file stays in this "
        "server's memory and in this browser tab: never on the server's disk, and never seen by another visitor."
    )
    with st.container(horizontal=True, vertical_alignment="center", key="gda-upload"):
        label = "Your own table: drop CSV, Excel, SPSS, Stata, SAS, R or Parquet here"
        file_input.render_uploader(label, "upload", workspace.open_file, width="stretch", help=help_text)
        file_input.render_paste_input("pasted", workspace.open_file)
        current = workspace.study.table_source.file.table_key
        render_selectbox("Data", titles, "source", current, open_table, width=210, label_visibility="collapsed")


def render_data_summary(workspace: Workspace) -> None:
    """Render a one-line summary of the dataset and its notes. Notes beyond the first few are behind a toggle."""
    study = workspace.study
    name = f"{study.table_source.title} (an example)" if study.table_source.file.example else study.table_source.title
    notes = study.fit.memoize_call(data_summary.collect_notes)
    visible_count = len(notes) if len(notes) <= _MAX_VISIBLE_NOTES else _MAX_VISIBLE_NOTES - 1
    if study.table_source.file.example:
        visible_count = 0
    with st.container(key="gda-data-summary", gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{escape_markdown(name)}:** {escape_markdown(data_summary.summarize_data(study.fit))}",
                width="content",
            )
            if notes[visible_count:] and st.toggle(
                format_count(len(notes) - visible_count, "more note" if visible_count else "note"), key="all notes"
            ):
                visible_count = len(notes)
        for index, note in enumerate(notes[:visible_count]):
            _render_note(workspace, note, f"note.{index}")


def render_parse_options(workspace: Workspace) -> None:
    """Render the parse options in an expander, which is open if the dataset cannot be built."""
    try:
        _ = workspace.study.data.dataset
    except GDAError:
        expander = st.expander(_PARSE_OPTIONS_TITLE, expanded=True)
    else:
        expander = st.expander(_PARSE_OPTIONS_TITLE, key="parser settings", on_change="rerun")
        if not expander.open:
            return
    with expander:
        file_input.render_parse_options(
            "reading",
            workspace.study.table_source,
            lambda parse_options: workspace.apply_changes(parse_options=parse_options),
        )


def _render_note(workspace: Workspace, note: Note, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(escape_markdown(note), width="content")
        if remedy := note.remedy:
            st.button(
                escape_markdown(remedy.label), f"{key}.{remedy.label}", on_click=workspace.apply_remedy, args=(remedy,)
            )
