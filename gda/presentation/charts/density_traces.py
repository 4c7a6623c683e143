"""Traces and layouts for one-feature plots: stacked subplots with a shared x axis, over full-height regions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gda.core.model import Model
from gda.diagnostics.decision_intervals import DecisionIntervals, compute_decision_intervals
from gda.presentation.charts.scene import Handle, Span
from gda.presentation.style import (
    GRAY,
    FigureLayout,
    Trace,
    build_area,
    build_axis,
    build_labels,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
)
from gda.presentation.text_format import escape_plot_text, format_fixed
from gda.utils.array_types import Floats, Indices

# Regions use the axis "y", whose range [0, 1] spans the figure. The subplots use "y2", "y3" and so on.
TOP_ROW_AXIS = "y2"


def compute_curve_grid(model: Model, span: Span) -> Floats:
    """Return uniform x values in `span`, plus values beside each boundary and around each narrow class."""
    is_narrow = model.standard_deviations[:, 0] < (span[1] - span[0]) / 50
    dense_points = model.means[is_narrow] + model.standard_deviations[is_narrow] * np.linspace(-4, 4, 41)
    boundary_neighbors = compute_decision_intervals(model).breakpoints[:, None] + 1e-6 * (span[1] - span[0]) * np.array(
        [-1, 1]
    )
    x = np.unique(np.concatenate([np.linspace(*span, 201), dense_points.ravel(), boundary_neighbors.ravel()]))
    return x[(span[0] <= x) & (x <= span[1])]


def compute_weighted_densities(model: Model, x: Floats) -> Floats:
    """Return π_k N(x; μ_k, σ_k²), (n, K)."""
    return np.exp(model.uncalibrated.scores(x)) / np.sqrt(2 * np.pi)


def compute_density_limit(model: Model) -> float:
    """Return a y limit above every weighted density and its handle, which does not depend on the priors."""
    return float(1.12 / (np.sqrt(2 * np.pi) * model.standard_deviations.min()))


def build_bands(lows: Floats, highs: Floats, span: Span, color: str) -> Trace:
    """Return a full-height rectangle from each of `lows` to its value in `highs`, clipped to `span`."""
    lows, highs = lows.clip(*span), highs.clip(*span)
    x = np.stack([lows, highs, highs, lows, np.full(len(lows), np.nan)], axis=1).ravel()
    return build_area(x, np.tile([0, 0, 1, 1, np.nan], len(lows)), color)


def build_region_bands(intervals: DecisionIntervals, class_count: int, span: Span) -> list[Trace]:
    edges = intervals.edges
    return [
        build_bands(
            edges[:-1][intervals.decisions == k], edges[1:][intervals.decisions == k], span, get_class_color(k, 0.13)
        )
        | {"meta": "region"}
        for k in range(class_count)
    ]


def build_vertical_lines(points: Floats, color: str | None = GRAY, dash: str = "solid") -> Trace:
    """Return a full-height line at each x in `points`."""
    return build_line(np.repeat(points, 3), np.tile([0, 1, np.nan], len(points)), color, 1.5, dash)


def build_boundary_traces(points: Floats, span: Span, formatter: Callable[[float], str] = format_fixed) -> list[Trace]:
    """Return a line at each of the `points` within `span`, labeled above the plot. Close points share a label."""
    points = points[(span[0] < points) & (points < span[1])]
    groups = np.split(points, 1 + np.flatnonzero(np.diff(points) > (span[1] - span[0]) / 5)) if len(points) else []
    text = [", ".join(map(formatter, group)) if len(group) <= 3 else f"{len(group)} boundaries" for group in groups]
    margin = (span[1] - span[0]) / 20
    label_positions = np.clip([group.mean() for group in groups], span[0] + margin, span[1] - margin)
    return [
        build_vertical_lines(points),
        build_labels(label_positions, np.ones(len(label_positions)), text, cliponaxis=False),
    ]


def build_class_curves(x: Floats, heights: Floats, yaxis: str = TOP_ROW_AXIS, **style: Any) -> list[Trace]:
    """Return one line per class, from `heights` (n, K) at `x`."""
    return [build_line(x, column, get_class_color(k), yaxis=yaxis, **style) for k, column in enumerate(heights.T)]


def build_error_areas(x: Floats, densities: Floats, decisions: Indices) -> list[Trace]:
    """Return the areas under `densities` (n, K) where `decisions` (n,) is another class. They sum to the error rate."""
    return [
        build_line(
            x,
            np.where(decisions == k, 0, column),
            width=0,
            fill="tozeroy",
            fillcolor=get_class_color(k, 0.55),
            yaxis=TOP_ROW_AXIS,
        )
        for k, column in enumerate(densities.T)
    ]


def compute_peak_heights(model: Model, weighted: bool = True) -> Floats:
    """Return each class's density (K,) at its mean, multiplied by its prior if `weighted`."""
    return (model.priors if weighted else 1) / (np.sqrt(2 * np.pi) * model.standard_deviations[:, 0])


def build_peak_markers(model: Model, weighted: bool = True) -> list[Trace]:
    """Return a marker at each class's peak, with a legend entry."""
    class_peaks = zip(model.classes, model.means[:, 0], compute_peak_heights(model, weighted), strict=True)
    return [
        build_markers([x], [y], k, 9, yaxis=TOP_ROW_AXIS, name=escape_plot_text(name, 20))
        for k, (name, x, y) in enumerate(class_peaks)
    ]


def build_point_line(point: Floats) -> Trace:
    return build_vertical_lines(point, color=None, dash="dot")


def build_point_handle(point: Floats) -> Handle:
    return Handle("point", float(point[0]), 0, "point", "The point being scored", is_horizontal=True, yaxis="yaxis2")


def build_stacked_layout(
    span: Span, name: str, rows: Sequence[tuple[str, Span, float]], title: str = ""
) -> FigureLayout:
    """Return a layout with one subplot for each (axis title, range, relative height) in `rows`, from the top."""
    heights = np.array([height for _, _, height in rows])
    tops = 1 - np.append(0, heights.cumsum()) / heights.sum()
    axes = {
        f"yaxis{row + 2}": build_axis(
            label,
            limits,
            fixedrange=True,
            nticks=5,
            domain=[max(float(tops[row + 1]), 0), float(tops[row]) - (0.05 if row else 0)],
        )
        for row, (label, limits, _) in enumerate(rows)
    }
    region_axis = {"range": [0, 1], "visible": False, "fixedrange": True}
    figure_layout = build_layout(build_axis(escape_plot_text(name, 60), span), region_axis, title, **axes)
    figure_layout["margin"] |= {"t": 46 if title else 30}  # Space for the boundary labels.
    return figure_layout
