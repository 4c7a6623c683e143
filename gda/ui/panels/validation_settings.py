"""Controls for the validation scheme, and the held-out error summary."""

from contextlib import suppress

import streamlit as st

from gda.errors import GDAError
from gda.presentation import evaluation_summary
from gda.study import metrics
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import render_selectbox
from gda.ui.panels import file_input, results

_MAX_COLUMNS_PER_END = 250  # Only this many first and last columns are offered as the subject.


def render_validation_controls(workspace: Workspace) -> None:
    """Render the choice between holding out rows, holding out subjects and using a test file."""
    study = workspace.study
    with suppress(GDAError):
        columns = study.table_source.table.columns
        subject = study.config.column_options.subject
        with suppress(GDAError):
            subject = study.data.dataset.subject
        subject_choices = [*columns[:_MAX_COLUMNS_PER_END], *columns[-_MAX_COLUMNS_PER_END:], *filter(None, [subject])]
        render_selectbox(
            "Hold out",
            {False: "Rows"} | {name: f"Each {name}" for name in subject_choices},
            "subject",
            subject or False,
            lambda name: workspace.apply_changes(subject=name),
            help="If a patient, site or plot has several rows, choose its column, so that they are held out together.",
        )
    if study.test and not study.test.file.is_absent:
        st.button(
            f"Stop testing on {escape_markdown(study.test.title)}", on_click=lambda: workspace.apply_changes(test=None)
        )
    else:
        file_input.render_uploader("Or a test file", "test", lambda file: workspace.apply_changes(test=file))


def render_test_parse_options(workspace: Workspace) -> None:
    if test := workspace.study.test:
        with (expander := st.expander("How the test file was read", key="test reading.open", on_change="rerun")):
            if expander.open:
                file_input.render_parse_options(
                    "test reading",
                    test,
                    lambda parse_options: workspace.apply_changes(test_parse_options=parse_options),
                )


def try_validation(workspace: Workspace) -> GDAError | None:
    """Compute the held-out metrics with a progress bar. Return the `GDAError` if that fails."""
    try:
        with results.show_search_progress(workspace, "Holding rows out…"):
            metrics.get_classification_metrics(workspace.study)
            metrics.get_headline_metrics(workspace.study)
    except GDAError as error:
        return error
    return None


def require_validation(workspace: Workspace) -> None:
    """Render the error and stop the script unless validation succeeds."""
    if error := try_validation(workspace):
        st.error(escape_markdown(error), icon=":material/error:")
        results.render_remedies(workspace, error)
        render_test_parse_options(workspace)
        st.stop()


def render_headline(workspace: Workspace) -> None:
    if error := try_validation(workspace):
        st.info(escape_markdown(error))
        return
    lead, details = evaluation_summary.build_headline(workspace.study)
    st.markdown(f"**{escape_markdown(lead)}** {escape_markdown(details)}")
    results.render_notes(workspace.study.evaluation.notes, workspace, "validation note")
