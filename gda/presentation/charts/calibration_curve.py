"""The calibration curve, on logit axes so that the tails are visible."""

import numpy as np

from gda.metrics.calibration import CalibrationMetrics
from gda.presentation.charts.scene import Panel
from gda.presentation.style import GRAY, build_axis, build_layout, build_line, build_markers, get_class_color
from gda.presentation.text_format import escape_plot_text, format_percent
from gda.utils.array_types import Floats, Labels
from gda.utils.formatting import format_count

_TICKS = {1e-4: "≤0.0001", 0.01: "0.01", 0.1: "0.1", 0.5: "0.5", 0.9: "0.9", 0.99: "0.99", 1 - 1e-4: "≥0.9999"}
_AXIS_PADDING = 0.7  # In log odds.


def build_calibration_panel(classes: Labels, metrics: CalibrationMetrics) -> Panel:
    """Return each bin's observed proportion, with its 95% interval as a bar, against its mean probability."""
    is_nonempty = metrics.curve.row_counts > 0
    row_counts, observed = metrics.curve.row_counts[is_nonempty], metrics.curve.observed_proportion
    observed = observed.get_element(is_nonempty)
    x, y, low, high = map(_convert_to_axis, (metrics.curve.mean_posterior[is_nonempty], *observed))
    hover_text = [
        f"{format_count(count, 'row')}: {format_percent(value)} "
        f"(95% interval {format_percent(lower)} to {format_percent(upper)})"
        for count, value, lower, upper in zip(row_counts.tolist(), *observed, strict=True)
    ]
    ticks, color = _convert_to_axis(np.array(list(_TICKS))), get_class_color(metrics.positive or 0)
    symbols = np.where((observed.value > 0) & (observed.value < 1), "circle", "circle-open").tolist()
    traces = [
        build_line(ticks[[0, -1]], ticks[[0, -1]], GRAY, 1, "dot"),
        build_line(x.repeat(3), np.column_stack([low, high, np.full(len(x), np.nan)]).ravel(), color, 1.5),
        build_markers(x, y, size=9, marker={"color": color, "symbol": symbols}, hovertext=hover_text),
    ]
    if metrics.positive is None:
        titles, start = ("Probability of the likeliest class", "Proportion correct"), np.min([x, low], initial=0)
    else:
        name = escape_plot_text(classes[metrics.positive], 24)
        titles, start = (f"Predicted probability of {name}", "Observed proportion"), ticks[0]
    span = start - _AXIS_PADDING, ticks[-1] + _AXIS_PADDING
    x_axis, y_axis = (
        build_axis(title, span, tickvals=ticks.tolist(), ticktext=list(_TICKS.values())) for title in titles
    )
    return Panel("Calibration", traces, build_layout(x_axis, y_axis, "Calibration, with 95% intervals"))


def _convert_to_axis(probabilities: Floats) -> Floats:
    """Return the log odds of `probabilities`, clipped to the outer ticks."""
    clipped = probabilities.clip(min(_TICKS), max(_TICKS))
    return np.log(clipped / (1 - clipped))
