"""The feature selection tab: cross-validated error by feature count, with controls that apply a subset."""

from dataclasses import replace

import streamlit as st

from gda.core.fit_options import SelectOption
from gda.presentation.charts import selection_curve
from gda.study import metrics
from gda.study.workspace import Workspace
from gda.ui.components.chart import render_figures
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import create_control_row, render_selectbox, show_progress
from gda.ui.panels import model_search, results


def render_feature_selection(workspace: Workspace) -> None:
    study = workspace.study
    select = "auto" if study.config.fit_options.select == "auto" else study.fit.fit_options.select

    def apply_selection(select: SelectOption) -> None:
        workspace.apply_changes(
            fit_options=replace(workspace.study.fit.fit_options, select=select), is_count_tuned=True
        )

    with results.show_error_as_info():
        with show_progress("Choosing the features again in each fold…"):
            curve = metrics.get_feature_count_curve(study)
        st.markdown(escape_markdown(selection_curve.summarize_curve(curve)))
        with create_control_row("selection"):
            render_selectbox(
                "Features to use",
                selection_curve.list_select_options(curve, select),
                "selection.count",
                select,
                apply_selection,
                width=220,
            )
            for subset in curve.subsets:
                st.button(
                    escape_markdown(selection_curve.format_subset_label(curve, subset)),
                    on_click=apply_selection,
                    args=(subset.options.select,),
                    disabled=subset.options.select == select,
                )
            model_search.render_max_features_input(workspace)
        curve_column, table_column = st.columns(2)
        with curve_column:
            render_figures("selection", selection_curve.build_error_panel(curve))
        with table_column:
            results.render_result_tables(selection_curve.build_entry_order_table(curve))
        results.render_notes(curve.notes)
