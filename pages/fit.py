"""The Fit page: data input, decision regions, parameter estimates and equations."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from gda.presentation import latex, model_parameters
from gda.presentation.charts.fitted_plot import get_fitted_plot
from gda.presentation.tables import data_summary, descriptive_tables, feature_tables
from gda.presentation.text_format import format_fixed, sort_indices_naturally
from gda.study.fit_diagnostics import compute_training_log_likelihood
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import create_control_row, render_lazy_tabs, render_paginator, show_progress
from gda.ui.navigation import render_next_link, start_page
from gda.ui.panels import columns, loaded_model, model_search, model_settings, results, upload, validation_settings
from gda.ui.panels.decision_chart import DecisionChart
from gda.ui.panels.equation_panel import render_calibration_notice, render_named_equation
from gda.ui.panels.export import render_export_panel
from gda.ui.panels.session_bar import render_session_bar
from gda.ui.session_state import get_session_state

start_page("Fit")
workspace = get_session_state().workspace
render_session_bar(workspace)
if workspace.loaded_model:
    loaded_model.render_fit_page(workspace, workspace.loaded_model)
    st.stop()
study, fit = workspace.study, workspace.study.fit
upload.render_drop_zone(workspace)

# The containers exist even if the fit fails, so that the column editor keeps its position and focus.
summary_container, controls_row, result_container = st.container(), create_control_row("fit"), st.container()
with controls_row:
    model_settings.render_label_menu(workspace)
    model_settings.render_kind_menu(workspace)
    model_settings.render_priors_menu(workspace)
with result_container:
    model_search.render_search_result(workspace)
    fit_error = results.fit_or_render_error(workspace)
with controls_row:
    model_settings.render_fit_options(workspace)
    if not fit_error:
        model_settings.render_view_options(workspace, study.model)
    model_search.render_search_button(workspace)
if not fit_error:
    with summary_container:
        upload.render_data_summary(workspace)
    with result_container:
        build_scene = partial(model_parameters.build_scene, fit.memoize_call(model_parameters.build_overview_table))
        DecisionChart(
            "fit", get_fitted_plot(workspace.study), lambda: workspace.study.model, workspace.set_priors
        ).render_chart(build_scene)
        headline_container = st.container(key="gda-headline")


def render_columns_tab() -> None:
    columns.render_column_editor(workspace, None if fit_error else fit.model)
    upload.render_parse_options(workspace)
    if fit_error:
        return
    dataset = study.data.dataset
    if len(dataset.row_indices) < len(dataset.table):
        results.render_result_tables(data_summary.build_excluded_rows_table(dataset))
    if credit := study.table_source.file.credit:
        st.caption(f"Data: {escape_markdown(credit)}")


def render_class_paginator(key: str, page_size: int) -> list[int]:
    order = sort_indices_naturally(fit.model.classes)
    return [order[i] for i in render_paginator("Classes", fit.model.classes[order].tolist(), key, page_size)]


def render_estimates_tab() -> None:
    model = study.model
    with show_progress("Summarising the columns…"):
        results.render_result_tables(*fit.memoize_call(descriptive_tables.build_descriptive_tables))
    st.subheader("The model's parameters", anchor=False)
    results.render_result_tables(
        model_parameters.build_class_summary_table(model), model_parameters.build_standard_deviation_table(fit)
    )
    if model.mixture is not None:
        results.render_result_tables(model_parameters.build_components_table(model))
    if len(model.terms) > model_parameters.MAX_MATRIX_TERMS:
        st.caption("There are too many features to print a covariance. The model file has it.")
    else:
        results.render_result_tables(
            *(
                model_parameters.build_covariance_table(model, k)
                for k in ([0] if model.uncalibrated.is_linear else render_class_paginator("covariance", 3))
            )
        )
    with st.expander("How they were estimated"):
        st.latex(model_parameters.format_estimator_formulas(fit.fit_options))
        st.markdown(model_parameters.describe_estimation(fit, study.priors is not None))
        log_likelihood = study.fit.memoize_call(compute_training_log_likelihood, tuple(model.priors.tolist()))
        st.markdown(f"The log-likelihood is **{format_fixed(log_likelihood, 2)}**.")


def render_features_tab() -> None:
    with results.show_error_as_info(), show_progress("Computing feature importance…"):
        sentence, ranking = fit.memoize_call(feature_tables.build_importance_section)
        st.markdown(escape_markdown(sentence))
        for warning in fit.memoize_call(feature_tables.list_warnings):
            st.warning(escape_markdown(warning))
        results.render_result_tables(ranking, *fit.memoize_call(feature_tables.build_canonical_tables))


def render_equations_tab() -> None:
    model = study.model
    if model.is_calibrated and model.mixture is None:
        render_calibration_notice(workspace)
        return
    render_named_equation(workspace)
    if model.mixture is not None:
        return
    st.subheader("Each class's score", anchor=False)
    is_written_out = len(model.terms) <= model_parameters.MAX_EQUATION_TERMS
    has_quadratic_tables = not model.is_linear and len(model.terms) <= model_parameters.MAX_MATRIX_TERMS
    class_indices = render_class_paginator("equations", 5) if is_written_out or has_quadratic_tables else []
    if is_written_out:
        st.latex(latex.align_equations(model_parameters.format_score_equation(model, k) for k in class_indices))
        legend = [f"class {k + 1} is {escape_markdown(model.classes[k])}" for k in class_indices]
        legend += [f"$x_{j + 1}$ is {escape_markdown(name)}" for j, name in enumerate(model.terms)]
        st.caption(f"Here {', '.join(legend)}. The constants include the log priors.")
    if model.is_linear or has_quadratic_tables:
        results.render_result_tables(
            model_parameters.build_coefficients_table(model),
            *(model_parameters.build_quadratic_table(model, k) for k in class_indices if has_quadratic_tables),
        )
    else:
        st.caption("There are too many features to print a quadratic score. The model file has it.")


tabs: dict[str, Callable[[], object]] = {
    "Estimates": render_estimates_tab,
    "Features": render_features_tab,
    "Equations": render_equations_tab,
    "Report and code": partial(render_export_panel, workspace),
}
if fit_error:
    tabs = dict.fromkeys(tabs, partial(st.caption, "There is no model yet. The reason is given above."))
render_lazy_tabs("fit tab", {"Columns": render_columns_tab, **tabs})
if not fit_error:
    render_next_link("evaluate", "this model")
    with headline_container:  # Rendered last, because validation can be the slowest step.
        validation_settings.render_headline(workspace)
