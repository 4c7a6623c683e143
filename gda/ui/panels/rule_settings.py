"""Controls for the decision rule. Of a sensitivity, a threshold and costs, the last one set gives the others."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from gda.core.decision import Rule
from gda.core.model import Model
from gda.errors import GDAError
from gda.model_selection import threshold
from gda.presentation.tables.decision_rule import count_threshold_digits
from gda.presentation.text_format import format_percent, sort_indices_naturally
from gda.study import metrics
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import create_control_row, render_number_input, render_paginator, render_selectbox

_MAX_COST_INPUTS = 12
_MAX_COST = 1e12


def render_rule_controls(workspace: Workspace) -> None:
    model = workspace.study.model

    def update_rule(**changes: Any) -> None:
        workspace.apply_changes(rule=replace(workspace.study.rule, **changes))

    with create_control_row("rule"):
        if len(model.classes) == 2:
            _render_binary_controls(workspace, model, update_rule)
        else:
            with (popover := st.popover("Costs of errors", key="costs", on_change="rerun")):
                if popover.open:
                    _render_cost_matrix(workspace, model)
        _render_certainty_input(model, update_rule)
        if model.rule != (default_rule := Rule(positive=model.rule.positive)):
            st.button("Reset the rule", on_click=_set_rule, args=(workspace, default_rule), type="tertiary")


def move_threshold(workspace: Workspace, false_positive_rate: float, true_positive_rate: float) -> None:
    """Request the sensitivity of the nearest point on the ROC curve."""
    study = workspace.study
    if (roc := metrics.get_roc_curve(study)) and study.model.priors.all():
        _set_sensitivity(workspace, threshold.find_nearest_sensitivity(roc, false_positive_rate, true_positive_rate))


def _set_rule(workspace: Workspace, rule: Rule) -> None:
    workspace.apply_changes(rule=rule)


def _set_sensitivity(workspace: Workspace, sensitivity: float | None) -> None:
    """Request `sensitivity`. None withdraws the request and keeps the current threshold."""
    model = workspace.study.model
    if sensitivity is None:
        _set_rule(workspace, model.rule.without_sensitivity)
    elif model.priors.all():
        _set_rule(workspace, model.rule.with_sensitivity(threshold.get_positive_class(model), sensitivity))
    else:
        raise GDAError(
            "sensitivity needs priors above 0 for both classes. Raise the prior that is 0.", code="invalid_value"
        )


def _render_binary_controls(workspace: Workspace, model: Model, update_rule: Callable[..., None]) -> None:
    k, rule = threshold.get_positive_class(model), model.rule
    names = {class_index: str(model.classes[class_index]) for class_index in sort_indices_naturally(model.classes)}
    render_selectbox(
        "Positive class", names, "rule.positive", k, lambda class_index: update_rule(positive=class_index), width=150
    )
    render_number_input(
        "Cut-off",
        "rule.cut_off",
        rule.compute_threshold(k),
        lambda value: _set_rule(workspace, Rule.from_threshold(k, value, workspace.study.rule.certainty)),
        is_proportion=True,
        digits=count_threshold_digits(rule.compute_threshold(k)),
        width=110,
    )
    if (held_out_sensitivity := metrics.get_sensitivity(workspace.study)) is not None:
        render_number_input(
            "Sensitivity",
            "rule.sensitivity",
            rule.sensitivity,
            partial(_set_sensitivity, workspace),
            is_proportion=True,
            is_optional=True,
            width=120,
            placeholder=f"now {format_percent(held_out_sensitivity)}",
            help="Type 90% to find 90% of the positive class. The cut-off then follows the priors and the model.",
        )
    _render_cost_input(workspace, "Cost of a miss", k, 1 - k, 120)
    _render_cost_input(workspace, "Cost of a false alarm", 1 - k, k, 140)


def _render_cost_matrix(workspace: Workspace, model: Model) -> None:
    order = sort_indices_naturally(model.classes)
    names = model.classes[order].tolist()
    classes_per_page = max(_MAX_COST_INPUTS // (len(order) - 1), 1)
    with create_control_row("costs"):
        for i in render_paginator("True class", names, "costs.group", classes_per_page):
            for j in range(len(order)):
                if i != j:
                    _render_cost_input(
                        workspace,
                        f"True {escape_markdown(names[i])}, predicted {escape_markdown(names[j])}",
                        order[i],
                        order[j],
                        200,
                    )


def _render_cost_input(workspace: Workspace, label: str, true_index: int, predicted_index: int, width: int) -> None:
    model = workspace.study.model
    cost = float(model.rule.get_cost_matrix(len(model.classes))[true_index, predicted_index])
    setter = partial(_set_cost, workspace, true_index, predicted_index)
    render_number_input(
        label,
        f"rule.cost.{true_index}.{predicted_index}",
        cost,
        setter,
        0,
        _MAX_COST,
        digits=8 if model.rule.sensitivity is None else 4,
        width=width,
    )


def _set_cost(workspace: Workspace, true_index: int, predicted_index: int, cost: float) -> None:
    model = workspace.study.model
    costs = model.rule.get_cost_matrix(len(model.classes))
    costs[true_index, predicted_index] = cost
    if not costs[true_index].any():
        raise GDAError("At least one error cost for this true class must be above 0.", code="invalid_value")
    _set_rule(workspace, replace(model.rule.without_sensitivity, costs=tuple(map(tuple, costs.tolist()))))


def _render_certainty_input(model: Model, update_rule: Callable[..., None]) -> None:
    min_certainty = 1 / len(model.classes)
    render_number_input(
        "Unsure below",
        "rule.certainty",
        model.rule.certainty or None,
        lambda value: update_rule(certainty=value or 0.0),
        min_certainty,
        is_proportion=True,
        is_optional=True,
        width=130,
        placeholder="never",
        help="Type 80% to leave a case undecided unless its class is that probable, once weighted by any costs.",
    )
