"""Renders result tables, notes, errors and their remedies."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import streamlit as st

from gda.data.examples import DEFAULT_EXAMPLE
from gda.errors import GDAError, Note, Remedy
from gda.presentation.tables.result_table import ResultTable
from gda.study import background_tasks
from gda.study.memory_budget import InsufficientMemoryError
from gda.study.source_files import SourceFile
from gda.study.workspace import Workspace
from gda.ui.components.downloads import render_download_button
from gda.ui.components.markdown import escape_markdown, render_html_tables
from gda.ui.components.widgets import show_progress
from gda.ui.navigation import render_page_link


def render_result_tables(*result_tables: ResultTable) -> None:
    """Render tables side by side, each with a CSV download."""
    with st.container(horizontal=True, gap="medium"):
        for result_table in result_tables:
            name = "_".join(re.findall(r"[a-z0-9]+", result_table.title.lower()))
            with st.container(width="content", gap=None):
                render_html_tables(result_table.html)
                render_download_button(
                    "CSV",
                    result_table.to_csv,
                    f"{name}.csv",
                    key=f"table.{result_table.title}",
                    type="tertiary",
                    help="Download the whole table",
                )
                if escape_note := result_table.escape_note:
                    st.caption(escape_markdown(escape_note))


def render_notes(notes: Iterable[Note], workspace: Workspace | None = None, key: str = "note") -> None:
    """Render `notes`, with a button for each note's remedy if `workspace` is given."""
    for index, note in enumerate(notes):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.caption(escape_markdown(note), width="content")
            if workspace and note.remedy:
                _render_remedy_buttons(workspace, [note.remedy], f"{key}.{index}")


@contextmanager
def show_error_as_info() -> Iterator[None]:
    """Catch a `GDAError` in the block and render it as an info message."""
    try:
        yield
    except GDAError as error:
        st.info(escape_markdown(error))


@contextmanager
def show_search_progress(workspace: Workspace, text: str) -> Iterator[None]:
    """Like `show_progress`, and add a stop button if the block waits for a model search."""
    with show_progress(text):
        placeholder = st.empty()

        @cache
        def render_stop_button() -> None:
            placeholder.button("Stop the search", f"stop.{text}", on_click=workspace.stop_search)

        with background_tasks.notify_on_wait(render_stop_button):
            yield
        placeholder.empty()


def fit_or_render_error(workspace: Workspace) -> GDAError | None:
    """Read the table and fit the model. On a `GDAError`, render it with its effective remedies and return it."""
    study = workspace.study
    try:
        with show_progress("Reading the file…"):
            _ = study.data.training_set
        with show_search_progress(
            workspace, "Trying models on held-out rows…" if study.fit.cached_search else "Fitting…"
        ):
            _ = study.model, study.fit.search
    except GDAError as error:
        if study.table_source.file.is_absent:
            st.info(escape_markdown(error), icon=":material/upload_file:")
            return error
        st.error(escape_markdown(error), icon=":material/error:")
        # A wrong encoding also yields a model, so every encoding is offered and the user decides.
        should_offer_all = isinstance(error, InsufficientMemoryError) or any(
            "encoding" in remedy.change for remedy in error.remedies
        )
        with show_progress("Testing remedies…"):
            remedies = list(error.remedies) if should_offer_all else study.get_effective_remedies(error)
        with st.container(horizontal=True):
            _render_remedy_buttons(workspace, remedies, "remedy")
            if isinstance(error, InsufficientMemoryError):
                st.button("Try again")
            elif not remedies:
                example = SourceFile.from_example(DEFAULT_EXAMPLE)
                st.button("Open the bundled penguins", "remedy.example", on_click=workspace.open_file, args=(example,))
        return error
    return None


def require_model(workspace: Workspace) -> None:
    """Stop the script unless the study's model can be fitted."""
    if fit_or_render_error(workspace):
        render_page_link("fit", "Change the data or the settings on the Fit page")
        st.stop()


def render_remedies(workspace: Workspace, error: GDAError) -> None:
    with st.container(horizontal=True):
        _render_remedy_buttons(workspace, error.remedies, "validation remedy")


def _render_remedy_buttons(workspace: Workspace, remedies: Iterable[Remedy], key: str) -> None:
    for index, remedy in enumerate(remedies):
        label_hash = hash(remedy.label)  # A label may quote the file, and a key may be logged.
        st.button(
            escape_markdown(remedy.label),
            key=f"{key}.{index}.{label_hash}",
            on_click=workspace.apply_remedy,
            args=(remedy,),
        )
