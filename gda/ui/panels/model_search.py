"""The model search button and the ranking of its candidates."""

from functools import partial

import streamlit as st

from gda.core.fit_options import FitOptions
from gda.errors import GDAError
from gda.model_selection.search import SearchResult
from gda.presentation.tables import search_ranking as words
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import render_number_input
from gda.ui.panels import results
from gda.ui.session_state import get_session_state, set_widget_value

_CELL_WIDTH = 54  # pixels
_NO_REFINEMENT_NOTE = "“No EM refinement” is a quicker fit: clusters by k-means, and missing values imputed once."


def render_search_button(workspace: Workspace) -> None:
    def request_search() -> None:
        workspace.apply_changes(kind="auto")
        set_widget_value("search.ranking", True)

    st.button("Find the best model", on_click=request_search, icon=":material/search:")


def render_max_features_input(workspace: Workspace) -> None:
    render_number_input(
        "Find the best model with at most",
        "search.max_features",
        workspace.study.config.search_max_features,
        lambda count: workspace.apply_changes(kind="auto", max_features=count),
        low=1,
        is_optional=True,
        is_integer=True,
        width=240,
        placeholder="any number of features",
    )


def render_search_result(workspace: Workspace) -> None:
    """Run any requested search, with progress and a stop button, and render its ranking. The page reports errors."""
    fit = workspace.study.fit
    if fit.cached_search is None:
        return
    try:
        with results.show_search_progress(workspace, "Searching for the best model…"):
            search = fit.cached_search.search
            fit_options = fit.fit_options
    except GDAError:
        return
    if get_session_state().has_page_changed:
        set_widget_value("search.ranking", False)  # Collapsed, so that the page's own result is in view.
    title = f"**Best model:** {escape_markdown(words.summarize_search(search))}"
    with st.expander(title, key="search.ranking", on_change="rerun"):
        _render_ranking(workspace, search, fit_options)
        results.render_notes(search.notes)


def _render_ranking(workspace: Workspace, search: SearchResult, current_options: FitOptions) -> None:
    table = words.build_ranking_table(search)
    name_column, *metric_columns = table.fields
    with st.container(key="gda-ranking", gap=None):
        with st.container(horizontal=True):
            st.space(_CELL_WIDTH)
            _render_ranking_row([column.name for column in metric_columns], name_column.name, is_bold=True)
        for index, trial in enumerate(search.ranked):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(
                    "In use" if trial.final_options == current_options else "Use",
                    key=f"search.use.{index}",
                    on_click=partial(workspace.apply_changes, fit_options=trial.final_options),
                    disabled=trial.final_options == current_options or trial.failure_message is not None,
                    width=_CELL_WIDTH,
                )
                _render_ranking_row(
                    [column.values[index] for column in metric_columns],
                    name_column.values[index],
                    is_bold=index == table.highlighted_row,
                )
    has_unrefined_model = any(not trial.options.canonical.allows_em for trial in search.ranked)
    st.caption(escape_markdown(f"{table.note} {_NO_REFINEMENT_NOTE}" if has_unrefined_model else table.note))


def _render_ranking_row(metric_values: list[str], name: str, is_bold: bool) -> None:
    style = "**{}**" if is_bold else "{}"
    for value in metric_values:
        st.markdown(style.format(escape_markdown(value)), width=_CELL_WIDTH, text_alignment="right")
    st.markdown(style.format(escape_markdown(name)))
