"""The Predict page: posteriors and feature contributions for one entered case or a file of cases."""

from functools import partial

import streamlit as st

from gda.diagnostics.case_scores import CaseScores
from gda.errors import GDAError
from gda.presentation import batch_predictions, batch_priors, case_explanation, case_summary, predictions_file
from gda.presentation.tables import decision_rule
from gda.study import manual_input, prediction_batch
from gda.ui.components.downloads import render_download_button
from gda.ui.components.markdown import escape_markdown, render_html_tables
from gda.ui.components.widgets import create_control_row, render_lazy_tabs, show_progress
from gda.ui.navigation import start_page
from gda.ui.panels import case_input, file_input, loaded_model, model_link, model_settings, results
from gda.ui.panels.session_bar import render_session_bar
from gda.ui.session_state import get_session_state

start_page("Predict")
workspace = get_session_state().workspace
model_link.open_link(workspace)
render_session_bar(workspace)
study = workspace.study
heading, controls_row = st.container(), create_control_row()
with controls_row:
    case_controls = st.container(horizontal=True, vertical_alignment="bottom", width="content")
    link_control = st.container(width="content")
    options = st.popover("Options", key="predict options", on_change="rerun")
with options, create_control_row("model"):
    file_input.render_uploader("A saved model", "model file", workspace.load_model)
    if study.saved:
        loaded_model.render_unload_button(workspace)
if not workspace.loaded_model:
    results.require_model(workspace)
try:
    with show_progress("Calibrating the probabilities on held-out rows…"):
        model, source = workspace.prediction_model, prediction_batch.get_case_source(study)
except GDAError as error:
    st.error(escape_markdown(error), icon=":material/error:")
    st.button("Try again")
    st.stop()
heading.markdown(loaded_model.format_heading(workspace))
with case_controls:
    case_input.render_case_source(workspace)
with link_control:
    model_link.render_copy_button(workspace)
with st.container():  # Exists without a link too, so that the chart keeps its position.
    model_link.render_requested_link(workspace)
if options.open:  # Its menus may have 50,000 options.
    with options:
        case_input.render_min_typicality(workspace)
        model_settings.render_view_menus(workspace, model)

if source == "typed":
    case = manual_input.encode_case(model, manual_input.get_case_values(study))
    is_example = not manual_input.has_manual_values(study)
    is_training_row = is_example and not workspace.loaded_model
    summary = case_summary.summarize_prediction(model, case, "training" if is_training_row else "new")
    sentences = [summary.details]
    if case_summary.has_custom_rule(model):
        sentences.append(decision_rule.describe_rule(model))
    if is_example:
        sentences.append("It is an example: type over it.")
    with st.container(horizontal=True, vertical_alignment="center", key="gda-answer"):
        (st.warning if summary.is_doubtful else st.info)(
            f"**{escape_markdown(summary.headline)}** {escape_markdown(' '.join(sentences))}"
        )
        scores = CaseScores(model, case[None])
        if scores.is_changed_by_calibration[0] and not (is_training_row or case_summary.is_novel(scores)):
            case_input.render_calibrate_button(workspace)
    case_input.render_feature_inputs(workspace)
    case_input.render_manual_case_chart(workspace, case)
    if options.open:
        with options:
            results.render_result_tables(case_explanation.build_contributions_table(model, case))
            st.caption(
                "Start from a case midway between the two classes' means, and move in a straight line to this one. "
                "Each feature's contribution is what it adds to the log odds along that line. With the prior's, and "
                "any from calibration, they add up exactly. In a linear model the midway case favours neither class; "
                "in others it has its own contribution.",
                width=400,
            )
    st.stop()

try:
    with show_progress("Scoring the cases…"):
        if source == "file":
            case_input.render_column_aliases(workspace)
        batch = prediction_batch.PredictionBatch.from_study(study)
        headline, explanation = batch_predictions.summarize_predictions(batch, model)
        prior_summary, cell_warnings = batch_priors.summarize_batch_priors(batch, model), batch.cell_warnings
except GDAError as error:
    st.error(escape_markdown(error), icon=":material/error:")
    with st.container(horizontal=True):
        if study.cases and source == "file":
            file_input.render_encoding_buttons(error, study.cases, partial(case_input.set_parse_options, workspace))
        st.button("Type a case instead", on_click=partial(workspace.apply_changes, case_source="typed"))
    if source == "file":
        case_input.render_parse_options(workspace)
    st.stop()
with st.container(horizontal=True, vertical_alignment="center", key="gda-scored"):
    render_download_button(
        "Predictions",
        partial(predictions_file.iter_predictions_file, batch, model),
        predictions_file.get_file_name(batch),
        type="primary",
    )
    st.markdown(f"**{escape_markdown(headline)}** {escape_markdown(explanation)}")
if prior_summary.is_warning:
    st.warning(escape_markdown(prior_summary.text))
elif prior_summary.text:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape_markdown(prior_summary.text)}**", width="content")
        if (offered_priors := prior_summary.offered_priors) is not None:
            st.button("Use as the priors", on_click=workspace.set_prediction_priors, args=(offered_priors,))
if calibration_text := batch_predictions.describe_calibration_effect(batch, model):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(calibration_text), width="content")
        case_input.render_calibrate_button(workspace)
if escape_note := batch.memoize_call(predictions_file.build_escape_note):
    st.caption(escape_markdown(escape_note))
if cell_warnings:
    st.warning(escape_markdown(" ".join(map(str, cell_warnings))))
if source == "file":
    case_input.render_assumptions(workspace, batch)
    if options.open:
        with options:
            st.markdown("**How the file was read**")
            case_input.render_parse_options(workspace, batch.cases.table)
case_input.render_batch_chart(workspace, batch)


def render_preview() -> None:
    render_html_tables(batch_predictions.build_preview_table(batch, model).html)


def render_remarks() -> None:
    results.render_result_tables(batch_predictions.build_remarks_table(batch, model))


if len(batch.find_flagged_rows(model.min_typicality)):
    render_lazy_tabs("predict tab", {"Every case": render_preview, "Rows to check": render_remarks})
else:
    render_preview()
