"""Descriptions of a model's decision rule: its threshold, reject option ("unsure") and cost matrix."""

import math

import numpy as np

from gda.core.model import Model
from gda.model_selection.threshold import get_positive_class
from gda.presentation.tables.result_table import CORNER_HEADING, ResultTable, build_class_field, build_matrix_fields
from gda.presentation.text_format import format_percent, sort_indices_naturally
from gda.utils.formatting import quote_name


def count_threshold_digits(threshold: float) -> int:
    """Return the significant digits to display: all for a short decimal, otherwise 4 after any leading nines."""
    leading_nines = int(-math.log10(max(1 - threshold, 1e-16)))
    return 14 if f"{threshold:.14g}" == f"{threshold:.{leading_nines + 8}g}" else leading_nines + 4


def format_threshold(threshold: float) -> str:
    return f"{threshold:.{count_threshold_digits(threshold)}g}"


def describe_rule(model: Model) -> str:
    rule = model.rule
    if len(model.classes) == 2:
        positive = get_positive_class(model)
        low, high = rule.compute_unsure_band(positive)
        name, other = quote_name(model.classes[positive]), quote_name(model.classes[1 - positive])
        if rule.sensitivity is not None and not model.priors.all():
            return "With a prior of zero, every case gets the other class, whatever the requested sensitivity."
        purpose = "" if rule.sensitivity is None else f", set for {100 * rule.sensitivity:.6g}% sensitivity"
        if rule.certainty <= 0.5:
            return (
                f"A case is classified as {name} when its probability is above the cut-off of "
                f"{format_threshold(high)}{purpose}."
            )
        return (
            f"A case is classified as {name} when its probability is above {format_threshold(high)}, {other} below "
            f"{format_threshold(low)}, and unsure in between, "
            f"around the cut-off of {format_threshold(rule.compute_threshold(positive))}{purpose}."
        )
    assigned_class = "its likeliest class" if rule.costs is None else "the class with the least expected cost"
    if not rule.certainty:
        return f"A case is given {assigned_class}."
    measure_name = "probability" if rule.costs is None else "probability, weighted by the costs,"
    return (
        f"A case is given {assigned_class}, and is unsure if that class's {measure_name} "
        f"is below {format_percent(rule.certainty)}."
    )


def build_cost_item(model: Model) -> str | ResultTable:
    """Return the table of costs; for two classes, whose costs may be derived from a cut-off, a sentence."""
    if len(model.classes) == 2:
        positive, costs = get_positive_class(model), model.rule.get_cost_matrix(2)
        return (
            f"The cut-off corresponds to a cost of {costs[positive, 1 - positive]:.4g} for a miss and "
            f"{costs[1 - positive, positive]:.4g} for a false alarm."
        )
    order = sort_indices_naturally(model.classes)
    costs = model.rule.get_cost_matrix(len(order))[np.ix_(order, order)]
    fields = [
        build_class_field(CORNER_HEADING, model.classes, order),
        *build_matrix_fields(model.classes[order].tolist(), costs),
    ]
    return ResultTable("Costs", fields, max_columns=len(fields))
