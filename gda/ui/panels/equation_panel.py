"""The equation of a linear model with feature names, as text and as a spreadsheet formula."""

from functools import partial

import streamlit as st

from gda.core.remedies import DO_NOT_CALIBRATE
from gda.presentation.codegen.spreadsheet_formula import build_formula
from gda.presentation.model_parameters import CALIBRATED_SCORE_NOTE
from gda.presentation.tables import equation
from gda.presentation.text_format import sort_indices_naturally
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import create_control_row, render_selectbox
from gda.ui.panels import results


def render_calibration_notice(workspace: Workspace) -> None:
    """Render why a calibrated model has no equations, with a button that refits it without calibration."""
    st.info(f"{CALIBRATED_SCORE_NOTE} Without calibration it has exact equations, but other probabilities.")
    # The options in effect, since the search would calibrate its selection again.
    fit_options = DO_NOT_CALIBRATE.apply_to(workspace.study.fit.fit_options)
    st.button(DO_NOT_CALIBRATE.label, "uncalibrate", on_click=partial(workspace.apply_changes, fit_options=fit_options))


def render_named_equation(workspace: Workspace) -> None:
    study, model = workspace.study, workspace.study.model
    a, b = equation.get_class_pair(study)

    def set_class_pair(first: int, second: int) -> None:
        workspace.apply_changes(equation_classes=(str(model.classes[first]), str(model.classes[second])))

    if model.is_linear and len(model.classes) > 2:
        names = {k: str(model.classes[k]) for k in sort_indices_naturally(model.classes)}
        with create_control_row("equation"):
            render_selectbox("Equation for", names, "equation.a", a, lambda k: set_class_pair(k, a if k == b else b))
            render_selectbox(
                "Against",
                {k: name for k, name in names.items() if k != a},
                "equation.b",
                b,
                lambda k: set_class_pair(a, k),
            )
    with results.show_error_as_info():
        linear_equation = equation.format_equation(study, a, b)
        st.code(linear_equation.text, None, wrap_lines=True)
        st.caption(escape_markdown(linear_equation.note))
        if linear_equation.weights:
            results.render_result_tables(linear_equation.weights)
        with st.expander("As a spreadsheet formula", type="compact"), results.show_error_as_info():
            has_commas = st.toggle("My spreadsheet uses decimal commas", study.table_source.table.layout.decimal == ",")
            formula = build_formula(study, a, b, "," if has_commas else ".")
            st.code(formula.text, None, wrap_lines=True)
            st.caption(escape_markdown(formula.note))
