"""Traces and layouts for two-feature plots."""

import numpy as np

from gda.core.model import Model
from gda.presentation.charts.region_contours import ContourGrid, compute_margins
from gda.presentation.charts.scene import Handle, Viewport
from gda.presentation.style import (
    GRAY,
    FigureLayout,
    Trace,
    build_area,
    build_axis,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
    split_xy,
)
from gda.presentation.text_format import escape_plot_text
from gda.utils.array_types import Floats

ELLIPSE_RADIUS = 2.0  # The Mahalanobis radius, which encloses 86% of the probability mass.
SHADED_POSTERIORS = (0.6, 0.75, 0.9, 0.99)

_ANGLES = np.linspace(0, 2 * np.pi, 65)
ELLIPSE_CIRCLE = ELLIPSE_RADIUS * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_STANDARD_NORMAL_SAMPLES = np.random.default_rng(7).standard_normal((5, 60, 2))


def build_region_traces(grid: ContourGrid, scores: Floats, opacity: float | Floats = 0.17) -> list[Trace]:
    """Return each class's outlined region, from `scores` (n, K) at `grid.points`. `opacity` may be per class."""
    opacities = np.broadcast_to(opacity, scores.shape[1])
    return [
        build_area(
            *split_xy(grid.trace_region(margin)),
            get_class_color(k, opacities[k]),
            line={"width": 1.5, "color": GRAY},
            meta="region",
        )
        for k, margin in enumerate(compute_margins(scores))
    ]


def build_model_regions(model: Model, viewport: Viewport, shading: bool = False) -> list[Trace]:
    """Return the regions of `model`. `shading` adds a layer at each level in `SHADED_POSTERIORS`."""
    grid = ContourGrid.from_viewport(viewport, model)
    scores = model.scores(grid.points)
    if not shading:
        return build_region_traces(grid, scores)
    bands = []
    for k in range(len(model.classes)):
        log_odds = scores[:, k] - np.logaddexp.reduce(np.delete(scores.T, k, axis=0))
        bands += [
            build_area(*split_xy(grid.trace_region(log_odds, np.log(p / (1 - p)))), get_class_color(k, 0.08))
            for p in SHADED_POSTERIORS
        ]
    return bands + build_region_traces(grid, scores, opacity=0.05)


def build_ellipses(model: Model, dash: str = "solid", width: float = 2) -> list[Trace]:
    return [
        build_line(
            *split_xy(model.gaussians.unwhiten_points(k, ELLIPSE_CIRCLE)),
            color=get_class_color(k),
            width=width,
            dash=dash,
        )
        for k in range(len(model.classes))
    ]


def build_sample_markers(model: Model) -> list[Trace]:
    """Return a sample from each of at most five classes. Its noise is fixed, so it moves with the parameters."""
    return [
        build_markers(
            *split_xy(model.gaussians.unwhiten_points(k, _STANDARD_NORMAL_SAMPLES[k])), k=k, size=4, opacity=0.7
        )
        for k in range(len(model.classes))
    ]


def build_mean_markers(model: Model) -> list[Trace]:
    """Return a marker at each class mean. Class names go in the legend, so that no line overlaps them."""
    return [
        build_markers(*split_xy(mean), k=k, size=11, name=escape_plot_text(model.classes[k], 20))
        for k, mean in enumerate(model.means)
    ]


def build_point_marker(point: Floats) -> Trace:
    return build_markers(*split_xy(point), size=11, marker={"symbol": "x-thin-open", "line": {"width": 2.5}})


def build_point_handle(point: Floats) -> Handle:
    return Handle("point", float(point[0]), float(point[1]), "point", "The point being scored")


def build_plane_layout(
    viewport: Viewport, names: tuple[str, ...], title: str = "", equal_scales: bool = True
) -> FigureLayout:
    scale_options = {"scaleanchor": "x", "constraintoward": "top"} if equal_scales else {}
    return build_layout(
        build_axis(escape_plot_text(names[0], 60), viewport.x, constrain="domain", constraintoward="left"),
        build_axis(escape_plot_text(names[1], 60), viewport.y, constrain="domain", **scale_options),
        title,
    )
