"""The export panel: the HTML report, the model file, and Python and R code that reproduces the fit."""

import streamlit as st

from gda.core.model import Model
from gda.data.model_file import serialize_model
from gda.errors import GDAError
from gda.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gda.presentation.charts.fitted_plot import get_fitted_plot
from gda.presentation.codegen import scripts
from gda.presentation.report.html_report import render_report
from gda.study import memory_budget, memory_estimates
from gda.study.shared_model import build_shared_model
from gda.study.workspace import Workspace
from gda.ui.components.downloads import render_download_button
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import bind_widget, create_control_row
from gda.ui.panels import results

_MAX_TITLE_LENGTH = 200


def render_export_panel(workspace: Workspace) -> None:
    study = workspace.study
    with create_control_row("export"):
        render_download_button(
            "Report",
            lambda: render_report(workspace.study, get_fitted_plot(workspace.study)),
            "report.html",
            type="primary",
        )
        render_model_download(workspace)
        st.text_input(
            "The model's title",
            max_chars=_MAX_TITLE_LENGTH,
            placeholder="The model's title (optional)",
            label_visibility="collapsed",
            autocomplete="off",
            width=320,
            **bind_widget("model title", study.config.title, lambda title: workspace.apply_changes(title=title)),
        )
    st.caption(
        "The report is one HTML file that opens offline and prints; its figure shows your rows. The model file holds "
        "the parameters, priors, decision rule and held-out results, and opens on any data page or with `gda.load`."
    )
    left, right = st.columns(2)
    with left:
        st.markdown("**The same model in Python**")
        st.code(scripts.generate_python_script(study), "python", wrap_lines=True)
        render_download_button(
            "The data it reads", study.table_source.file.get_contents, study.table_source.file.name, type="tertiary"
        )
    with right:
        st.markdown("**The same model in R**")
        with results.show_error_as_info():
            st.code(scripts.generate_r_script(study), "r", wrap_lines=True)
            rows_file_name = scripts.FITTED_ROWS_FILE
            render_download_button(
                "The rows it reads",
                lambda: scripts.build_training_csv(workspace.study),
                rows_file_name,
                type="tertiary",
            )
            if escape_note := scripts.build_escape_note(study):
                st.caption(escape_markdown(escape_note))


def render_model_download(workspace: Workspace) -> None:
    render_download_button("Model", lambda: _serialize_model(build_shared_model(workspace.study)), "model.json")


def _serialize_model(model: Model) -> bytes:
    """Return the model file. Raises `GDAError` if it exceeds `MAX_UPLOAD_BYTES`, since the app could not open it."""
    with memory_budget.reserve_memory(memory_estimates.estimate_model_file_bytes(model), "Writing the model file"):
        contents = serialize_model(model)
    if len(contents) > MAX_UPLOAD_BYTES:
        raise GDAError(
            f"This model takes {len(contents) // MEGABYTE:,} MB, and the app opens files of up to "
            f"{MAX_UPLOAD_BYTES // MEGABYTE} MB. Save the study instead, or select fewer features, or run the Python "
            "code and call gda.save.",
            code="limit_exceeded",
        )
    return contents
