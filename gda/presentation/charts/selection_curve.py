"""The cross-validated error against the number of selected features, and the features' order of entry."""

import numpy as np

from gda.core.fit_options import SELECTION_METHODS, SelectOption
from gda.model_selection.feature_count import FeatureCountCurve, FeatureSubset
from gda.presentation.charts.scene import Panel
from gda.presentation.style import build_axis, build_layout, build_line, build_markers, get_class_color
from gda.presentation.tables.result_table import Field, ResultTable, format_integer, format_text
from gda.presentation.text_format import escape_plot_text, format_percent, format_significant
from gda.utils.formatting import format_count, format_names

_LOG_TICKS = [step * 10**power for power in range(5) for step in (1, 3)]
_MIN_BASELINE_RATIO = 0.9  # An error above this proportion of the baseline's is no clear gain.


def _get_errors_by_count(curve: FeatureCountCurve) -> dict[int, float]:
    """Return the held-out error by feature count, without the counts at which the fit failed."""
    return {
        feature_count: error
        for feature_count, error in zip(curve.feature_counts, curve.errors, strict=True)
        if error is not None
    }


def _get_measure_name(curve: FeatureCountCurve) -> str:
    measure = "cost" if curve.has_costs else "error"
    return f"weighted {measure}" if curve.is_weighted else measure


def _format_error(curve: FeatureCountCurve, error: float) -> str:
    return format_significant(error, 3) if curve.has_costs and not np.isnan(error) else format_percent(error)


def summarize_curve(curve: FeatureCountCurve) -> str:
    errors_by_count, measure = _get_errors_by_count(curve), _get_measure_name(curve)
    if curve.chosen_count is None:
        return "This model could not be fitted to any number of these features."
    sentences = [
        f"The automatic choice is {format_count(curve.chosen_count, 'feature')}: the fewest that are not clearly worse "
        f"than the best, by the {measure} and the Brier score under your priors and rule.",
        f"These figures, by {curve.method}, only compare the counts, and the lowest is optimistic. "
        "Choose one, and the headline allows for that by nested cross-validation.",
    ]
    if curve.baseline_error is not None and min(errors_by_count.values()) >= _MIN_BASELINE_RATIO * curve.baseline_error:
        sentences.insert(
            1,
            f"No count clearly beats the best fixed answer, whose {measure} is "
            f"{_format_error(curve, curve.baseline_error)}; for a rare class, set a sensitivity or costs.",
        )
    return " ".join(sentences)


def list_select_options(curve: FeatureCountCurve, select: SelectOption) -> dict[SelectOption, str]:
    """Return a label for each available value of `FitOptions.select`, including the current value `select`."""
    option_labels: dict[SelectOption, str] = {None: "All", "auto": "Automatic", "stepwise": "Stepwise, by F"}
    option_labels |= {
        feature_count: f"The first {feature_count:,} ({_format_error(curve, error)})"
        for feature_count, error in _get_errors_by_count(curve).items()
    }
    option_labels.setdefault(select, f"The {'best' if isinstance(select, str) else 'first'} {select}")
    return option_labels


def format_subset_label(curve: FeatureCountCurve, subset: FeatureSubset) -> str:
    names = format_names(subset.features)
    return f"Use the best {_describe_subset_size(subset)}: {names} ({_format_error(curve, subset.error)})"


def build_error_panel(curve: FeatureCountCurve) -> Panel:
    errors_by_count = _get_errors_by_count(curve)
    feature_counts, error_rates = list(errors_by_count), list(errors_by_count.values())
    hover_text = [
        f"{format_count(feature_count, 'feature')}: {_format_error(curve, error)}"
        for feature_count, error in errors_by_count.items()
    ]
    traces = [
        build_line(feature_counts, error_rates, get_class_color(0)),
        build_markers(feature_counts, error_rates, 0, 7, hovertext=hover_text, cliponaxis=False),
    ]
    for subset in curve.subsets:
        name = f"Best {_describe_subset_size(subset)}"
        names = [", ".join(map(escape_plot_text, subset.features))]
        traces.append(
            build_markers(
                [len(subset.features)], [subset.error], len(subset.features) - 1, 10, name=name, hovertext=names
            )
        )
    x_axis = build_axis("Number of features", tickvals=feature_counts)
    if max(feature_counts, default=0) > 20:
        x_axis |= {"type": "log", "tickvals": _LOG_TICKS, "ticktext": [f"{n:,}" for n in _LOG_TICKS]}
    measure = _get_measure_name(curve)
    y_axis = build_axis(f"Held-out {measure}", tickformat=".3~g" if curve.has_costs else ".1~%", rangemode="tozero")
    title = f"{measure.capitalize()} against the number of features"
    return Panel(title, traces, build_layout(x_axis, y_axis), height=320)


def build_entry_order_table(curve: FeatureCountCurve) -> ResultTable:
    steps, errors_by_count = curve.steps, _get_errors_by_count(curve)
    feature_counts = range(1, len(steps) + 1)
    fields = [
        Field("Feature", [step.feature for step in steps], format_text),
        Field("Step", list(feature_counts), format_integer),
        Field("F to enter", [step.f_to_enter for step in steps]),
        Field(
            "Folds that chose it",
            [step.fold_proportion for step in steps],
            lambda proportion: format_percent(proportion, 0),
        ),
        Field(
            _get_measure_name(curve).capitalize(),
            [errors_by_count.get(feature_count, np.nan) for feature_count in feature_counts],
            lambda error: _format_error(curve, error),
        ),
    ]
    selection_name = (
        SELECTION_METHODS[curve.voting_select]
        if isinstance(curve.voting_select, str)
        else f"their first {curve.voting_select}"
    )
    note = (
        "Each step adds the feature that most lowers Wilks' lambda; with more features than rows, the best one alone "
        f"unless another beats chance. The proportion of folds is for {selection_name}."
    )
    return ResultTable("Order of entry", fields, note)


def _describe_subset_size(subset: FeatureSubset) -> str:
    return "pair" if len(subset.features) == 2 else "triple"
