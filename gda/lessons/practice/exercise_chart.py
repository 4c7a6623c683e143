"""The scene of an exercise. Regions and scores are hidden until the solution is shown."""

from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.lessons.gaussian_classes import VIEWPORT_1D, VIEWPORT_2D
from gda.lessons.practice.exercises import Exercise
from gda.lessons.prior_shifts.state import PriorShiftsState
from gda.presentation.charts import density_traces, plane_traces
from gda.presentation.charts.scene import Panel, Scene, Viewport
from gda.presentation.style import build_markers
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.text_format import format_coordinates


def build_scene(exercise: Exercise, is_solved: bool, zoom: Viewport | None) -> Scene:
    state = exercise.state
    model = (
        next(iter(state.model_pairs.values()))[is_solved]
        if isinstance(state, PriorShiftsState)
        else state.build_model()
    )
    if state.feature_count == 2:
        regions = plane_traces.build_model_regions(model, zoom or VIEWPORT_2D) if is_solved else []
        traces = [
            *regions,
            *plane_traces.build_ellipses(model),
            *plane_traces.build_mean_markers(model),
            plane_traces.build_point_marker(state.point),
        ]
        layout = plane_traces.build_plane_layout(VIEWPORT_2D, state.axis_names)
    else:
        span, intervals = (zoom or VIEWPORT_1D).x, compute_decision_intervals(model)
        x = density_traces.compute_curve_grid(model, span)
        traces = [density_traces.build_point_line(state.point if exercise.has_point else state.point[:0])]
        if is_solved:
            traces += [
                *density_traces.build_region_bands(intervals, 2, span),
                *density_traces.build_boundary_traces(intervals.breakpoints, span),
            ]
        if is_solved or not exercise.class_samples:
            traces += [
                *density_traces.build_class_curves(x, density_traces.compute_weighted_densities(model, x), width=2.5),
                *density_traces.build_peak_markers(model),
            ]
        max_density = 1.25 * float(density_traces.compute_peak_heights(model).max())
        traces += [
            build_markers(
                rows,
                [max_density * (0.03 + 0.05 * k)] * len(rows),
                k,
                10,
                yaxis=density_traces.TOP_ROW_AXIS,
                name=f"rows of {state.class_names[k]}",
            )
            for k, rows in enumerate(exercise.class_samples)
        ]
        layout = density_traces.build_stacked_layout(VIEWPORT_1D.x, "x", [("Prior × density", (0, max_density), 1)])
    # At the answer's priors the scores tie, so the score table is omitted.
    is_prior_exercise = isinstance(state, PriorShiftsState)
    table = (
        render_score_table(model, state.point, f"Scores at {format_coordinates(state.point)}")
        if is_solved and exercise.has_point and not is_prior_exercise
        else ""
    )
    caption = "Drawn at the prior of the answer." if is_solved else "Drawn with equal priors."
    return Scene(
        [Panel(exercise.title, traces, layout, is_zoom_linked=True, height=360)],
        (),
        caption if is_prior_exercise else "",
        table,
    )
