"""The Evaluate page: held-out metrics, the decision rule, feature selection and assumption checks."""

from functools import partial

import streamlit as st

from gda.data.export import get_file_extension
from gda.presentation import evaluation_summary
from gda.presentation.charts import assumption_checks, confusion_matrix
from gda.presentation.charts.prior_controls import apply_prior_edit
from gda.study import metrics
from gda.ui.components.chart import LiveChart, render_figures
from gda.ui.components.downloads import render_download_button
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import create_control_row, render_lazy_tabs, show_progress
from gda.ui.navigation import render_next_link, start_page
from gda.ui.panels import loaded_model, model_search, model_settings, results, rule_settings, validation_settings
from gda.ui.panels.calibration_panel import render_calibration_panel
from gda.ui.panels.export import render_export_panel
from gda.ui.panels.feature_count_panel import render_feature_selection
from gda.ui.panels.session_bar import render_session_bar
from gda.ui.panels.shift_warning import render_shift_warning
from gda.ui.session_state import get_session_state

start_page("Evaluate")
workspace = get_session_state().workspace
render_session_bar(workspace)
if workspace.loaded_model:
    loaded_model.render_evaluate_page(workspace, workspace.loaded_model)
    st.stop()
study = workspace.study
subtitle = st.empty()
with create_control_row():
    model_settings.render_kind_menu(workspace)
    model_search.render_search_button(workspace)
    model_settings.render_priors_menu(workspace)
    validation_settings.render_validation_controls(workspace)
model_search.render_search_result(workspace)
results.require_model(workspace)
subtitle.markdown(escape_markdown(evaluation_summary.describe_evaluation(study)))
validation_settings.require_validation(workspace)


def apply_chart_edit(name: str, values: list[float]) -> None:
    if name.startswith("prior."):
        model = workspace.study.model
        workspace.set_priors(apply_prior_edit(model.priors, name, values[0], classes=model.classes))
    else:
        rule_settings.move_threshold(workspace, *values[:2])


results.render_notes(study.evaluation.notes, workspace, "validation note")
render_shift_warning(study)
with st.container(key="gda-evaluation"):
    LiveChart(
        "evaluate_chart", lambda viewport: evaluation_summary.build_scene(workspace.study), apply_chart_edit
    ).render_chart()
rule_settings.render_rule_controls(workspace)


def render_errors_tab() -> None:
    evaluation, result = study.evaluation, metrics.get_classification_metrics(study)
    with show_progress("Listing the misclassified rows…"):
        misclassified_rows = confusion_matrix.build_misclassified_table(
            evaluation.predictions, metrics.get_row_posteriors(study), evaluation.table, evaluation.line_numbers
        )
    results.render_result_tables(
        *evaluation_summary.build_detail_tables(study), *([misclassified_rows] if result.error_count else [])
    )
    with st.container(horizontal=True):
        render_download_button(
            "Confusion matrix",
            lambda: confusion_matrix.build_confusion_table(study.model.classes, result).to_csv(),
            "confusion.csv",
        )
        render_download_button(
            "Held-out probabilities",
            lambda: workspace.study.evaluation.export_predictions(),
            f"held_out{get_file_extension(evaluation.table)}",
            help="Your table with each row's fold and held-out probabilities",
        )
    render_calibration_panel(workspace)
    validation_settings.render_test_parse_options(workspace)


def render_assumptions_tab() -> None:
    with show_progress("Checking each class's distribution…"):
        advice, plot, outliers = (
            assumption_checks.check_assumptions(study),
            assumption_checks.build_qq_panel(study),
            assumption_checks.build_outliers_table(study),
        )
    for index, note in enumerate(advice):
        with st.container(horizontal=True, vertical_alignment="center", key=f"gda-advice-{index}"):
            st.markdown(escape_markdown(note))
            if note.remedy:
                remedied_options = note.remedy.apply_to(study.fit.fit_options)
                st.button(
                    note.remedy.label,
                    f"assumption remedy.{index}",
                    on_click=partial(workspace.apply_changes, fit_options=remedied_options),
                )
    st.caption(
        f"{evaluation_summary.format_headline_error(study)}. Keep a remedy only if that falls; Undo takes it back."
    )
    if plot:
        render_figures("qq", plot)
    if outliers:
        results.render_result_tables(outliers)


render_lazy_tabs(
    "evaluate tab",
    {
        "Errors": render_errors_tab,
        "Choose features": partial(render_feature_selection, workspace),
        "Assumptions": render_assumptions_tab,
        "Report and code": partial(render_export_panel, workspace),
    },
)
render_next_link("predict", "new cases")
