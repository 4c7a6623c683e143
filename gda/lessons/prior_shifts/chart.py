"""Scenes of the prior shifts lesson: the same Gaussians before and after a change of priors."""

from collections.abc import Set
from itertools import combinations

import numpy as np

from gda.core.model import Model
from gda.core.priors import replace_prior
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.diagnostics.true_error import true_error
from gda.lessons import live_equations
from gda.lessons.phrases import describe_identical_classes
from gda.lessons.prior_shifts import boundary_description
from gda.lessons.prior_shifts.state import PriorShiftsState
from gda.lessons.prior_shifts.sweep_diagram import (
    build_sweep_panel,
    compute_cross_section,
    format_event_table,
    list_sweep_events,
)
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation import latex
from gda.presentation.charts import density_traces
from gda.presentation.charts import plane_traces as plane
from gda.presentation.charts.region_contours import ContourGrid, compute_margins
from gda.presentation.charts.scene import Panel, Scene, Sweep, Viewport
from gda.presentation.style import GRAY, build_area, build_line, get_class_color, split_xy
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.text_format import format_coordinates, format_fixed, format_percent
from gda.utils.array_types import Floats

DEFAULT_LAYERS = frozenset({"point", "ellipses", "diagram", "tables", "events", "errors", "formula", "prior terms"})
_SWEPT_PRIORS = [step / 100 for step in range(1, 100)]
_EVENT_TOLERANCE = 1e-4  # An event is reported if its prior is within this distance.


def build_scene(state: PriorShiftsState, zoom: Viewport | None, layers: Set[str] = DEFAULT_LAYERS) -> Scene:
    model_pairs, k, viewport = state.model_pairs, state.swept_class, zoom or state.default_viewport
    before, after = list(model_pairs.values())[-1]  # QDA if both are shown: only its boundary changes type.
    build_panel = _build_panel_2d if state.is_bivariate else _build_panel_1d
    panels = [build_panel(state, title, *models, viewport, layers) for title, models in model_pairs.items()]
    if "diagram" in layers and len(model_pairs) == 1:
        panels.append(build_sweep_panel(after, k, state.point, state.axis_names, state.default_viewport))
    groups = [
        build_weight_sliders(state.class_names, after.priors, heading="Priors after"),
        build_weight_sliders(state.class_names, before.priors, "before", "Priors before (dashed)")._replace(
            is_collapsed=True
        ),
        state.build_point_group(state.default_viewport),
        *state.build_class_groups(),
    ]
    sweep_events = list_sweep_events(after, k, state.point if "point" in layers else None)
    pauses = [round(prior, 4) for prior, _ in sweep_events if _SWEPT_PRIORS[0] <= prior <= _SWEPT_PRIORS[-1]]
    other_priors = np.round(replace_prior(after.priors, k, 0), 3).tolist()
    key = repr((state.classes, state.kind, state.is_bivariate, k, other_priors))
    label, values = f"Sweep the prior of {state.class_names[k]}", sorted({*_SWEPT_PRIORS, *pauses})
    sweep = Sweep(f"prior.{k}", label, values, after.priors[k], key, pauses=pauses)

    current_events = [
        (prior, description) for prior, description in sweep_events if abs(prior - after.priors[k]) < _EVENT_TOLERANCE
    ]
    sentence = " ".join(
        f"{description}, at a prior of {format_fixed(prior)}." for prior, description in current_events
    ) or _describe_scene(state, model_pairs, layers)
    readout = _format_readout(state, model_pairs, layers) + (
        format_event_table(state.class_names[k], sweep_events) if "events" in layers else ""
    )
    return Scene(panels, groups, sentence, readout, sweep)


def _format_readout(state: PriorShiftsState, model_pairs: dict[str, tuple[Model, Model]], layers: Set[str]) -> str:
    """Format equations and score tables: before and after the shift for one model, only after it for two."""
    if len(model_pairs) == 1:
        models = dict(zip(("Before", "After"), *model_pairs.values(), strict=True))
    else:
        models = {title: after for title, (_, after) in model_pairs.items()}
    is_highlighted, readout = "prior terms" in layers, ""
    if "formula" in layers:
        readout += live_equations.format_decision_functions(models, "constant" if is_highlighted else None)
    location = f"at x = {format_coordinates(state.point)}"
    if "table after" in layers:
        readout += render_score_table(
            models["After"], state.point, f"Scores {location}", is_highlighted, show_linear_scores=False
        )
    if "tables" in layers:
        for title, model in models.items():
            readout += render_score_table(model, state.point, f"{title}: scores {location}", is_highlighted)
    return readout


def _build_panel_1d(
    state: PriorShiftsState, title: str, before: Model, after: Model, viewport: Viewport, layers: Set[str]
) -> Panel:
    span, old, new = viewport.x, compute_decision_intervals(before), compute_decision_intervals(after)
    edges = np.unique(np.concatenate([span, old.breakpoints, new.breakpoints]).clip(*span))
    midpoints = (edges[:-1] + edges[1:]) / 2
    old_winners, new_winners = (
        old.decisions[np.searchsorted(old.breakpoints, midpoints)],
        new.decisions[np.searchsorted(new.breakpoints, midpoints)],
    )
    gained_masks = [(new_winners == k) & (old_winners != k) for k in range(state.class_count)]
    x = density_traces.compute_curve_grid(after, span)
    traces = [
        *density_traces.build_region_bands(new, state.class_count, span),
        *(
            density_traces.build_bands(edges[:-1][gained_mask], edges[1:][gained_mask], span, get_class_color(k, 0.35))
            for k, gained_mask in enumerate(gained_masks)
        ),
        density_traces.build_vertical_lines(old.breakpoints, dash="dash"),
        *density_traces.build_boundary_traces(new.breakpoints, span),
        *density_traces.build_class_curves(
            x, density_traces.compute_weighted_densities(before, x), width=1.5, dash="dash"
        ),
        *density_traces.build_class_curves(x, density_traces.compute_weighted_densities(after, x), width=2.5),
        *density_traces.build_peak_markers(after),
    ]
    if "point" in layers:
        traces.append(density_traces.build_point_line(state.point))
    subplots = [("Prior × density", (0.0, density_traces.compute_density_limit(after)), 1.0)]
    layout = density_traces.build_stacked_layout(
        state.default_viewport.x, state.axis_names[0], subplots, f"{title} (dashed: before)"
    )
    handles = [
        *state.build_handles(after, with_shape_handles=title == "QDA" or state.is_tied),
        density_traces.build_point_handle(state.point),
    ]
    return Panel(f"Regions of {title} before and after", traces, layout, handles, True, 385)


def _build_panel_2d(
    state: PriorShiftsState, title: str, before: Model, after: Model, viewport: Viewport, layers: Set[str]
) -> Panel:
    grid = ContourGrid.from_viewport(viewport, after)
    scores = after.scores(grid.points)
    old_scores = scores + before.log_priors - after.log_priors
    gains = np.minimum(compute_margins(scores), -compute_margins(old_scores))
    traces = [
        *plane.build_region_traces(grid, scores),
        *(build_area(*split_xy(grid.trace_region(gain)), get_class_color(k, 0.35)) for k, gain in enumerate(gains)),
        build_line(*split_xy(grid.trace_boundaries(old_scores)), width=1.2, dash="dash"),
        *(plane.build_ellipses(after, width=1.5) if "ellipses" in layers else []),
        *(plane.build_sample_markers(state.build_model()) if "cases" in layers else []),
        *plane.build_mean_markers(after),
    ]
    if "diagram" in layers and state.kind != "both":
        origin, direction = compute_cross_section(after, state.swept_class, state.point)
        traces.append(build_line(*split_xy(origin + np.array([[-8], [8]]) * direction), GRAY, 1, "dot"))
    if "point" in layers:
        traces.append(plane.build_point_marker(state.point))
    layout = plane.build_plane_layout(state.default_viewport, state.axis_names, f"{title} (dashed: before)")
    handles = [
        *state.build_handles(after, with_shape_handles=title == "QDA" or state.is_tied),
        plane.build_point_handle(state.point),
    ]
    return Panel(f"Regions of {title} before and after", traces, layout, handles, True, 385)


def _describe_scene(state: PriorShiftsState, model_pairs: dict[str, tuple[Model, Model]], layers: Set[str]) -> str:
    before, after = list(model_pairs.values())[-1]
    if np.allclose(before.priors, after.priors, rtol=1e-4, atol=0):
        return "The priors have not changed yet, so nothing has moved."
    effects = [boundary_description.describe_effect(*models) for models in model_pairs.values()]
    sentence = boundary_description.describe_prior_change(before, after, state.swept_class)
    sentence += f" {effects[0]}." if len(effects) == 1 else f" under LDA {effects[0]}. Under QDA it {effects[1]}."
    if "point" in layers:
        sentence += f" The point {boundary_description.describe_point_change(before, after, state.point)}."
    if "errors" in layers:
        old_error, new_error = (format_percent(true_error(model, after)) for model in (before, after))
        sentence += f" Keeping the old priors would now give {old_error} errors, against {new_error} with the new."
    return sentence + (describe_identical_classes(before, "Before") or describe_identical_classes(after, "After"))


def format_displacements_latex(state: PriorShiftsState) -> str:
    """Format each class pair's LDA normal n, change r in log prior odds, and displacement −r n / (nᵀn)."""
    before, after = state.model_pairs["LDA"]
    lines = []
    for a, b in combinations(state.class_numbers, 2):
        old, new = (model.boundary(state.class_names[a], state.class_names[b]) for model in (before, after))
        normal, log_odds_change = new.linear, new.log_prior_odds - old.log_prior_odds
        displacement = (
            _format_vector(-log_odds_change * normal / (normal @ normal)) if normal.any() else r"\text{no boundary}"
        )
        pair = f"{{{state.class_numbers[a]}{state.class_numbers[b]}}}"
        lines.append(
            rf"n_{pair} &= {_format_vector(normal)} & r_{pair} &= {log_odds_change:z.3f} & \Delta_{pair} &= "
            rf"{displacement}"
        )
    return latex.align_equations(lines)


def _format_vector(values: Floats) -> str:
    return format_coordinates(values, 3).replace("−", "-")
