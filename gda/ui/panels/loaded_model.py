"""What the data pages show of a loaded model. None of it comes from the session's table."""

from functools import partial

import streamlit as st

from gda.core.held_out_summary import HeldOutSummary
from gda.core.model import Model
from gda.errors import GDAError
from gda.metrics.classification import compute_row_posteriors
from gda.presentation import batch_predictions, model_parameters, saved_model_summary
from gda.presentation.charts import confusion_matrix
from gda.study.saved_model_evaluation import evaluate_saved_model
from gda.study.source_files import TableSource
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import create_control_row, render_paginator, show_progress
from gda.ui.navigation import render_next_link
from gda.ui.panels import export, file_input, results, shift_warning
from gda.utils.formatting import format_names, quote_name


def format_heading(workspace: Workspace) -> str:
    """Return Markdown with the title, origin and kind of the loaded model, or else of the fitted one."""
    study = workspace.study
    if (saved := study.saved) and study.loaded_model:
        title, description = saved.model.title, saved_model_summary.describe_saved_model(saved.file, saved.model)
        if saved.file.is_shared and workspace.uploaded_file:
            description += f" Your table {quote_name(workspace.uploaded_file.name)} is kept, under Fit."
    else:
        title, description = study.config.title, batch_predictions.describe_fitted_model(study)
    return (f"**{escape_markdown(title.strip())}** · " if title.strip() else "") + escape_markdown(description)


def render_unload_button(workspace: Workspace) -> None:
    """Render the button that stops using the model file. It names the user's table, if there is one."""
    table = workspace.study.table_source.file
    label = "Fit a table instead" if table.example else f"Back to {escape_markdown(table.name)}"
    st.button(label, "unload model", on_click=partial(workspace.apply_changes, saved=None))


def render_fit_page(workspace: Workspace, model: Model) -> None:
    st.markdown(format_heading(workspace))
    with st.container(horizontal=True):
        render_unload_button(workspace)
        export.render_model_download(workspace)
    st.caption("The model came without its table, so there are no rows to show or to fit again.")
    results.render_notes(model.notes)
    tables = [model_parameters.build_class_summary_table(model)]
    if model.mixture:
        tables.append(model_parameters.build_components_table(model))
    results.render_result_tables(*tables)
    if len(model.terms) <= model_parameters.MAX_MATRIX_TERMS:
        is_shared = model.uncalibrated.is_linear
        class_indices = [0] if is_shared else render_paginator("Classes", model.classes.tolist(), "covariance", 3)
        results.render_result_tables(*(model_parameters.build_covariance_table(model, k) for k in class_indices))
    render_next_link("evaluate", "this model")


def render_evaluate_page(workspace: Workspace, model: Model) -> None:
    st.markdown(format_heading(workspace))
    test = workspace.study.saved_test
    with create_control_row():
        if test:
            st.button(
                f"Stop testing on {escape_markdown(test.title)}",
                on_click=partial(workspace.apply_changes, saved_test=None),
            )
        else:
            file_input.render_uploader(
                "Test it on a labelled file",
                "saved test",
                lambda file: workspace.apply_changes(saved_test=file),
                width=180,
            )
        render_unload_button(workspace)
    if test:
        _render_test_results(workspace, model, test)
    elif model.held_out:
        if warning := saved_model_summary.describe_changed_conditions(model):
            st.warning(warning)
        _render_summary(model, model.held_out, "These figures were saved with the model.")
    else:
        st.info("This model was saved without held-out results. Test it on a file with the true class of each row.")
    render_next_link("predict", "new cases")


def _render_summary(model: Model, summary: HeldOutSummary, source_text: str) -> None:
    lead, details = saved_model_summary.build_headline(model, summary)
    st.markdown(f"**{escape_markdown(lead)}** {escape_markdown(details)}")
    st.caption(escape_markdown(f"{source_text} {saved_model_summary.describe_conditions(model, summary)}"))
    results.render_result_tables(*saved_model_summary.build_summary_tables(model, summary))


def _render_test_results(workspace: Workspace, model: Model, test: TableSource) -> None:
    try:
        with show_progress("Scoring the test file…"):
            evaluation = evaluate_saved_model(workspace.study)
    except GDAError as error:
        text = f"The test file {quote_name(test.title)} cannot be used. {error}"
        st.error(escape_markdown(text), icon=":material/error:")
    else:
        test_set, predictions, summary = evaluation.test_set, evaluation.predictions, evaluation.summary
        results.render_notes((*test_set.notes, *predictions.notes))
        source_text = (
            f"The true classes are in {format_names(summary.label)}. If any of these rows trained the model, the "
            "figures are optimistic; a model file cannot tell."
        )
        shift_warning.render_shift_warning(workspace.study)
        _render_summary(model, summary, source_text)
        if summary.error[0] > 0:
            line_numbers, posteriors = test_set.table.line_numbers[test_set.rows], compute_row_posteriors(predictions)
            results.render_result_tables(
                confusion_matrix.build_misclassified_table(predictions, posteriors, test_set.table, line_numbers)
            )
    with (expander := st.expander("How the test file was read", key="saved test reading.open", on_change="rerun")):
        if expander.open:
            file_input.render_parse_options(
                "saved test reading", test, lambda options: workspace.apply_changes(saved_test_parse_options=options)
            )
