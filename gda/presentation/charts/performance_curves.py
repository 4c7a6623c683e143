"""ROC curves."""

import numpy as np

from gda.core.model import Model
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.roc import RocCurve, iter_roc_curves
from gda.model_selection.threshold import convert_to_log_likelihood_ratio, get_positive_class
from gda.presentation.charts.scene import Handle, Panel
from gda.presentation.style import (
    GRAY,
    FigureLayout,
    build_axis,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
)
from gda.presentation.text_format import escape_plot_text, sort_indices_naturally

_UNIT_RANGE = (-0.03, 1.03)
_DIAGONAL = build_line((0, 1), (0, 1), GRAY, 1, "dot")


def build_threshold_panel(roc: RocCurve, model: Model, title: str, rates: tuple[float, float] | None = None) -> Panel:
    """Return the positive class's ROC curve, with a handle at the threshold and the unsure band as a thick segment.

    rates: the false and true positive rates of the handle, if they are not those of the model's threshold on `roc`.
    """
    k, thresholds = get_positive_class(model), roc.sample_thresholds()
    false_positive_rate, true_positive_rate = rates or map(
        float, roc.compute_rates(convert_to_log_likelihood_ratio(model, model.rule.compute_threshold(k)))
    )
    low, high = (convert_to_log_likelihood_ratio(model, bound) for bound in model.rule.compute_unsure_band(k))
    band = np.array([low, *thresholds[(low < thresholds) & (thresholds < high)], high] if low < high else [])
    traces = [
        _DIAGONAL,
        build_line(*roc.compute_rates(band), get_class_color(k, 0.3), 11),
        build_line(*roc.compute_rates(thresholds), get_class_color(k), 2.5),
        build_markers([false_positive_rate], [true_positive_rate], size=9),
    ]
    handle = Handle(
        "point",
        false_positive_rate,
        true_positive_rate,
        "point",
        "Drag along the curve to choose the cut-off",
        is_constrained=True,
    )
    return Panel("ROC curve", traces, _build_roc_layout(title), [handle], is_zoom_linked=True, height=340)


def build_roc_panel(predictions: OutOfFoldPredictions) -> Panel:
    classes = predictions.model.classes
    curves = {
        k: build_line(
            *roc.compute_rates(roc.sample_thresholds(200)),
            get_class_color(k),
            name=f"{escape_plot_text(classes[k], 24)} (AUC {roc.auc:.3f})",
        )
        for k, roc in enumerate(iter_roc_curves(predictions))
        if roc
    }
    traces = [_DIAGONAL, *(curves[k] for k in sort_indices_naturally(classes) if k in curves)]
    return Panel("ROC curves", traces, _build_roc_layout("Each class against the rest"))


def _build_roc_layout(title: str) -> FigureLayout:
    x_axis = build_axis("False alarms (1 − specificity)", _UNIT_RANGE, tickformat=".0%")
    return build_layout(x_axis, build_axis("Sensitivity", _UNIT_RANGE, tickformat=".0%"), title)
