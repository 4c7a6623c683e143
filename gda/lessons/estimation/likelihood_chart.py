"""Manual maximum-likelihood fitting: draggable Gaussians over a sample, and the log-likelihood surface."""

from collections.abc import Set

import numpy as np

from gda.core.fitting import compute_log_likelihood
from gda.core.model import Model
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.lessons import live_equations
from gda.lessons.estimation.state import EstimationState
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation.charts import density_traces
from gda.presentation.charts.region_contours import ContourGrid
from gda.presentation.charts.scene import Handle, Panel, Scene, SliderGroup, Viewport
from gda.presentation.style import (
    build_area,
    build_axis,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
    split_xy,
)
from gda.presentation.tables.html_table import render_class_labels, render_score_table, render_table
from gda.presentation.text_format import escape_plot_text, format_fixed
from gda.utils.array_types import Floats

CONTOUR_LEVELS = (1, 3, 6, 12, 25, 50)  # Log-likelihood differences from the maximum.
DEFAULT_LAYERS = frozenset({"surface", "point", "table"})
_MIN_LOG_DENSITY = -9.0  # Lower values are clipped in the plot.


def build_scene(state: EstimationState, zoom: Viewport | None, layers: Set[str] = DEFAULT_LAYERS) -> Scene:
    manual_fit, training_set, span = (
        state.manual_fit_state,
        state.training_set,
        (zoom or state.manual_fit_state.default_viewport).x,
    )
    model, fitted_model = manual_fit.build_model(), state.fitted_model
    class_values = [training_set.matrix.source[training_set.class_indices == k, 0] for k in range(state.class_count)]
    log_densities, max_log_densities = (_compute_log_densities(item, class_values) for item in (model, fitted_model))

    x = density_traces.compute_curve_grid(model, span)
    traces = [
        *density_traces.build_class_curves(x, density_traces.compute_weighted_densities(model, x), width=2.5),
        *density_traces.build_peak_markers(model),
    ]
    if "point" in layers:
        traces += density_traces.build_region_bands(compute_decision_intervals(model), state.class_count, span)
    # Drawn even when empty: the chart needs the region layer's axis, and Plotly drops an axis without traces.
    traces.append(density_traces.build_point_line(manual_fit.point if "point" in layers else np.empty(0)))
    for k, (x_values, class_log_densities) in enumerate(zip(class_values, log_densities, strict=True)):
        tips = class_log_densities.clip(min=_MIN_LOG_DENSITY)
        stems = np.column_stack([0 * tips, tips, np.nan * tips]).ravel()
        traces += [
            build_markers(x_values, 0 * x_values, k, 7, 0.8, yaxis=density_traces.TOP_ROW_AXIS),
            build_line(x_values.repeat(3), stems, get_class_color(k, 0.6), 1.2, yaxis="y3"),
            build_markers(x_values, tips, k, 6, yaxis="y3"),
        ]
    max_density = 1.15 * max(float(density_traces.compute_peak_heights(item).max()) for item in (model, fitted_model))
    max_log_density = max(1.5, np.log(density_traces.compute_density_limit(model)) + 0.5)
    subplots = [
        ("Prior × density", (-0.06 * max_density, max_density), 1.5),
        ("Log density", (_MIN_LOG_DENSITY - 0.5, max_log_density), 1.2),
    ]
    figure_layout = density_traces.build_stacked_layout(
        manual_fit.default_viewport.x, manual_fit.axis_names[0], subplots
    )
    handles = [*manual_fit.build_handles(model), density_traces.build_point_handle(manual_fit.point)]
    panels = [Panel("Gaussians over a sample", traces, figure_layout, handles, True, 385)]
    if "surface" in layers:
        panels.append(_build_surface_panel(state, fitted_model, len(class_values[state.selected_class])))

    counts = np.bincount(training_set.class_indices)
    sums, max_sums = (
        np.array([class_terms.sum() for class_terms in item]) for item in (log_densities, max_log_densities)
    )
    total, maximum = (sums + counts * model.log_priors), (max_sums + counts * fitted_model.log_priors)
    terms = zip(
        render_class_labels(state.class_names), counts, sums, counts * model.log_priors, total, maximum, strict=True
    )
    body = [[label, count, *(format_fixed(value, 2) for value in values)] for label, count, *values in terms]
    sums_table = render_table(
        ["Class", "Rows", "Sum of log-densities", "Rows × log prior", "Together", "At the peak"],
        body,
        "The log-likelihood",
    )
    groups = [
        build_weight_sliders(state.class_names, manual_fit.priors),
        *manual_fit.build_class_groups(),
        SliderGroup("The sample", [state.build_slider("class_size", "Rows a class", "Average rows in a class", 1)]),
        manual_fit.build_point_group(manual_fit.default_viewport),
    ]
    readout = sums_table if "table" in layers else ""
    if "estimates" in layers:
        readout += live_equations.format_estimates(fitted_model, counts, state.selected_class)
    if "point" in layers:
        readout += render_score_table(model, manual_fit.point, f"Scores at x = {format_fixed(state.x, 2)}")
    return Scene(panels, groups, _describe_likelihood(total.sum(), maximum.sum()), readout)


def compute_likelihood_deficit(state: EstimationState) -> float:
    """Return the maximum log-likelihood minus the log-likelihood of `state.guesses`."""
    training_set = state.training_set
    return compute_log_likelihood(state.fitted_model, training_set) - compute_log_likelihood(
        state.manual_fit_state.build_model(), training_set
    )


def _compute_log_densities(model: Model, class_values: list[Floats]) -> list[Floats]:
    return [model.scores(x)[:, k] - model.log_priors[k] - 0.5 * np.log(2 * np.pi) for k, x in enumerate(class_values)]


def _build_surface_panel(state: EstimationState, fitted_model: Model, row_count: int) -> Panel:
    k, guess = state.selected_class, state.guesses[state.selected_class]
    mean, fitted_std = fitted_model.means[k, 0], fitted_model.standard_deviations[k, 0]
    viewport = Viewport(
        state.manual_fit_state.default_viewport.x,
        (min(0.1, fitted_std / 3), max(2.0, 1.2 * guess.std_along, 2.5 * fitted_std)),
    )
    dense_means = mean + fitted_std * np.linspace(-3, 3, 41)
    grid = ContourGrid(np.union1d(np.linspace(*viewport.x, 121), dense_means), np.geomspace(*viewport.y, 80))
    means, standard_deviations = split_xy(grid.points)
    deficit = row_count * (
        np.log(standard_deviations / fitted_std)
        + (fitted_std**2 + (means - mean) ** 2) / (2 * standard_deviations**2)
        - 0.5
    )
    traces = [
        *(
            build_area(*split_xy(grid.trace_region(-deficit, -level)), get_class_color(k, 0.14))
            for level in CONTOUR_LEVELS
        ),
        build_markers([mean], [fitted_std], size=9, marker={"symbol": "star"}, name="the peak"),
        build_markers([guess.x], [guess.std_along], k, 10, name="your guess"),
    ]
    figure_layout = build_layout(
        build_axis("Mean μ", viewport.x),
        build_axis("Standard deviation σ", (0, viewport.y[1])),
        f"Log-likelihood of {escape_plot_text(state.class_names[k], 16)}",
    )
    handle = Handle(
        "surface",
        guess.x,
        guess.std_along,
        "mean",
        f"Mean and standard deviation of {state.class_names[k]}",
        get_class_color(k),
    )
    return Panel("The likelihood surface", traces, figure_layout, [handle], height=385)


def _describe_likelihood(total: float, maximum: float) -> str:
    if maximum - total < 0.005:
        return (
            f"The log-likelihood is {format_fixed(total, 2)}: this is the peak. No other Gaussians and priors make "
            "this sample more likely."
        )
    return (
        f"The log-likelihood is {format_fixed(total, 2)}, which is {format_fixed(maximum - total, 2)} below its peak "
        f"of {format_fixed(maximum, 2)}."
    )
