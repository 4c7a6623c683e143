"""Scenes of the costs lesson with three classes, where no priors can in general reproduce a cost matrix."""

from collections.abc import Set

import numpy as np

from gda.core.model import Model
from gda.lessons.costs.state import ERROR_PAIRS, TRIAGE_CLASSES, CostsState
from gda.lessons.gaussian_classes import VIEWPORT_2D
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation.charts import plane_traces
from gda.presentation.charts.region_contours import ContourGrid
from gda.presentation.charts.scene import Panel, Scene, Slider, SliderGroup, Viewport
from gda.presentation.style import build_line, get_class_color, split_xy
from gda.presentation.tables.html_table import Html, render_expected_costs, render_score_table
from gda.presentation.text_format import format_coordinates, format_probability
from gda.utils.array_types import Floats


def compute_cost_scores(model: Model, points: Floats, costs: Floats) -> Floats:
    """Return −log expected cost, (n, K), up to a constant in each row, at `points`, (n, 2).

    `costs` is (K, K), with true classes in rows. The logarithm keeps contours smooth far from the means.
    """
    joint = model.scores(points)
    joint -= joint.max(axis=1, keepdims=True)
    return -np.log(np.exp(joint.clip(min=-600)) @ costs)


def build_scene(state: CostsState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    model, costs = state.model, state.cost_matrix
    grid = ContourGrid.from_viewport(zoom or VIEWPORT_2D)
    prior_scores = model.scores(grid.points)
    class_traces = [
        *plane_traces.build_ellipses(model, width=1.5),
        *plane_traces.build_mean_markers(model),
        plane_traces.build_point_marker(state.point),
    ]
    prior_boundary = build_line(*split_xy(grid.trace_boundaries(prior_scores)), width=1.2, dash="dash")
    regions = {
        "1. Priors": plane_traces.build_region_traces(grid, prior_scores),
        "2. Then costs": [
            *plane_traces.build_region_traces(grid, compute_cost_scores(model, grid.points, costs)),
            prior_boundary,
        ],
    }
    panels = [
        Panel(
            title,
            traces + class_traces,
            plane_traces.build_plane_layout(VIEWPORT_2D, ("Marker x₁", "Marker x₂"), title),
            [plane_traces.build_point_handle(state.point)],
            True,
            385,
        )
        for title, traces in regions.items()
    ]
    sliders = [
        Slider(
            f"cost.{i}",
            f"called {TRIAGE_CLASSES[predicted]}",
            f"Cost of calling a {TRIAGE_CLASSES[true]} case {TRIAGE_CLASSES[predicted]}",
            cost,
            *CostsState.get_bounds("miss_cost"),
            1,
            get_class_color(true),
        )
        for i, ((true, predicted), cost) in enumerate(zip(ERROR_PAIRS, state.costs, strict=True))
    ]
    groups = [
        build_weight_sliders(TRIAGE_CLASSES, model.priors),
        *(
            SliderGroup(Html(f"Cost if a {name} case is"), sliders[2 * k : 2 * k + 2])
            for k, name in enumerate(TRIAGE_CLASSES)
        ),
        state.build_point_group(VIEWPORT_2D),
    ]
    tables = (
        render_score_table(model, state.point, f"Scores at {format_coordinates(state.point)}")
        if "scores" in layers
        else ""
    )
    return Scene(panels, groups, _describe_scene(state), tables + render_expected_costs(model, state.point, costs))


def _describe_scene(state: CostsState) -> str:
    if state.costs[::2] != state.costs[1::2]:
        return (
            "Under any priors these boundaries are straight. The costs bend at least one of them, because some class "
            "has one mistake that is worse than its other: no prior gives the second plot's regions."
        )
    priors = ", ".join(map(format_probability, state.cost_weighted_model.priors))
    return f"These costs give the same regions as the priors {priors}."
