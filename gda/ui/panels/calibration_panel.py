"""The expander that reports how well the held-out probabilities are calibrated."""

import streamlit as st

from gda.presentation import calibration_summary
from gda.study.metrics import get_calibration_metrics
from gda.study.workspace import Workspace
from gda.ui.components.chart import render_figures
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import show_progress
from gda.ui.panels import results


def render_calibration_panel(workspace: Workspace) -> None:
    expander = st.expander(calibration_summary.TITLE, key="calibration", on_change="rerun")
    if not expander.open:
        return
    with expander:
        with show_progress("Checking the probabilities…"):
            predictions, metrics = workspace.study.evaluation.predictions, get_calibration_metrics(workspace.study)
            panels = calibration_summary.build_panels(predictions, metrics)
        assessment = calibration_summary.describe_assessment(predictions, metrics)
        st.markdown(escape_markdown(assessment))
        if assessment.remedy:
            st.button(assessment.remedy.label, "calibrate", on_click=workspace.apply_remedy, args=(assessment.remedy,))
        results.render_result_tables(calibration_summary.build_metrics_table(predictions.classes, metrics))
        render_figures("curves", *panels)
        st.caption(calibration_summary.CURVE_CAPTION)
