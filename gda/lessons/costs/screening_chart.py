"""Scenes of the costs lesson with two classes: a threshold on one test result."""

from collections.abc import Set

import numpy as np

from gda.core.model import Model
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.diagnostics.true_error import compute_decision_rates, compute_normal_cdf
from gda.lessons import live_equations
from gda.lessons.costs.state import SCREENING_CLASSES, CostsState
from gda.lessons.phrases import format_boundary_points
from gda.metrics.population import compute_population_metrics
from gda.presentation.charts import density_traces
from gda.presentation.charts.scene import Handle, Panel, Scene, SliderGroup, Span, Viewport
from gda.presentation.style import (
    GRAY,
    Trace,
    build_area,
    build_axis,
    build_labels,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
)
from gda.presentation.tables.html_table import Html, render_expected_costs, render_score_table, render_table
from gda.presentation.text_format import format_fixed, format_percent, format_probability
from gda.utils.array_types import Floats

DEFAULT_LAYERS = frozenset({"point", "costs", "weighted prior", "roc", "icon array", "scores", "expected costs"})
_VIEWPORT = Viewport((-3.5, 7.5), (0, 1))
_POSTERIOR_SUBPLOT = ("P(ill | x)", (-0.05, 1.05), 1.0)
_ICON_COLUMNS, _ICON_ROWS = 50, 20
_HEIGHT, _SMALL_HEIGHT = 380, 250


def build_scene(state: CostsState, zoom: Viewport | None, layers: Set[str] = DEFAULT_LAYERS) -> Scene:
    # With two classes, weighting the priors gives the minimum-cost decisions.
    model, weighted_model, span = (state.model, state.cost_weighted_model, (zoom or _VIEWPORT).x)
    rates = compute_decision_rates(model, model), compute_decision_rates(weighted_model, model)
    outcome_counts = _count_outcomes(model.priors[:, None] * rates[1])
    panels = [_build_prior_panel(state, model, span, "point" in layers)]
    if "costs" in layers:
        panels.append(_build_cost_panel(state, model, weighted_model, span, "weighted prior" in layers))
    if "roc" in layers:
        panels.append(_build_roc_panel(state, *rates))
    if "icon array" in layers:
        panels.append(_build_icon_array_panel(outcome_counts, _SMALL_HEIGHT if "roc" in layers else _HEIGHT))
    groups = [
        SliderGroup(
            "How common is the illness?",
            [
                state.build_slider(
                    "prevalence",
                    "Prevalence",
                    "Prior of ill: the prevalence",
                    0.001,
                    color=get_class_color(1),
                    is_proportion=True,
                )
            ],
        ),
        SliderGroup(
            "What does a mistake cost?",
            [
                state.build_slider("miss_cost", "A miss", "Cost of a miss", 1),
                state.build_slider("false_alarm_cost", "False alarm", "Cost of a false alarm", 1),
            ],
        ),
        SliderGroup(
            "How good is the test?", [state.build_slider("separation", "Separation", "Separation of the means")], True
        ),
        state.build_point_group(_VIEWPORT),
    ]
    readout = ""
    if "scores" in layers:
        readout += render_score_table(model, state.point, f"Scores at x = {format_fixed(state.x, 2)}")
    if "bayes" in layers:
        readout += live_equations.format_bayes_rule(model, state.point)
    if "cost formula" in layers:
        readout += live_equations.format_expected_costs(model, state.point, state.miss_cost, state.false_alarm_cost)
    if "expected costs" in layers:
        readout += render_expected_costs(model, state.point, state.cost_matrix)
    if "weighted prior" in layers:
        readout += _format_rule_table(state, model, weighted_model)
    return Scene(panels, groups, _describe_scene(state, model, weighted_model, "costs" in layers), readout)


def compute_threshold(model: Model) -> float:
    return float(model.boundary(*SCREENING_CLASSES).roots()[0])


def _build_region_traces(decision_model: Model, reference_model: Model, span: Span) -> list[Trace]:
    intervals = compute_decision_intervals(decision_model)
    return [
        *density_traces.build_region_bands(intervals, 2, span),
        density_traces.build_vertical_lines(np.array([compute_threshold(reference_model)]), dash="dash"),
        *density_traces.build_boundary_traces(intervals.breakpoints, span),
    ]


def _build_prior_panel(state: CostsState, model: Model, span: Span, has_point: bool) -> Panel:
    x, equal_prior_model = density_traces.compute_curve_grid(model, span), model.with_priors("equal")
    traces = [
        *_build_region_traces(model, equal_prior_model, span),
        *([density_traces.build_point_line(state.point)] if has_point else []),
        *density_traces.build_class_curves(x, density_traces.compute_weighted_densities(model, x), width=2.5),
        *density_traces.build_peak_markers(model),
        build_line(x, equal_prior_model.posterior(x)[:, 1], get_class_color(1), 1.5, "dash", yaxis="y3"),
        build_line(x, model.posterior(x)[:, 1], get_class_color(1), 2.5, yaxis="y3"),
        build_line(span, (0.5, 0.5), GRAY, 1, yaxis="y3"),
    ]
    figure_layout = density_traces.build_stacked_layout(
        _VIEWPORT.x,
        "Test result x",
        [("Prior × density", (0, 0.48), 1.2), _POSTERIOR_SUBPLOT],
        "1. Prevalence (dashed: 0.5)",
    )
    mean_handle = Handle(
        "separation",
        state.separation,
        density_traces.compute_peak_heights(model)[1],
        "mean",
        "Mean of ill",
        get_class_color(1),
        True,
        "yaxis2",
    )
    return Panel(
        "What prevalence does",
        traces,
        figure_layout,
        [mean_handle, density_traces.build_point_handle(state.point)],
        True,
        _HEIGHT,
    )


def _build_cost_panel(
    state: CostsState, model: Model, weighted_model: Model, span: Span, has_weighted_posterior: bool
) -> Panel:
    x, posterior_threshold = (
        density_traces.compute_curve_grid(model, span),
        state.false_alarm_cost / (state.false_alarm_cost + state.miss_cost),
    )
    posterior, max_cost = (
        model.posterior(x),
        max(state.false_alarm_cost, min(state.miss_cost, 3 * state.false_alarm_cost)),
    )
    traces = [
        *_build_region_traces(weighted_model, model, span),
        density_traces.build_point_line(state.point),
        *(
            curve | {"name": f"call {name}", "showlegend": True}
            for curve, name in zip(
                density_traces.build_class_curves(x, posterior @ state.cost_matrix, width=2.5),
                SCREENING_CLASSES,
                strict=True,
            )
        ),
        build_line(x, posterior[:, 1], get_class_color(1), 2.5, yaxis="y3"),
        build_line(span, (posterior_threshold, posterior_threshold), GRAY, 1, yaxis="y3"),
    ]
    if has_weighted_posterior:
        traces.append(
            build_line(
                x, weighted_model.posterior(x)[:, 1], get_class_color(6), 2, "dot", yaxis="y3", name="cost as prior"
            )
        )
    figure_layout = density_traces.build_stacked_layout(
        _VIEWPORT.x,
        "Test result x",
        [("Expected cost", (0, 1.3 * max_cost), 1.2), _POSTERIOR_SUBPLOT],
        "2. Then costs (dashed: equal)",
    )
    return Panel(
        "What costs do", traces, figure_layout, [density_traces.build_point_handle(state.point)], True, _HEIGHT
    )


def _build_roc_panel(state: CostsState, prior_rates: Floats, cost_rates: Floats) -> Panel:
    thresholds = np.linspace(-4, 9, 80)
    traces = [
        build_line(compute_normal_cdf(-thresholds), compute_normal_cdf(state.separation - thresholds), GRAY),
        build_markers(
            prior_rates[:1, 1], prior_rates[1:, 1], size=11, marker={"symbol": "circle-open"}, name="1. Prevalence"
        ),
        build_markers(cost_rates[:1, 1], cost_rates[1:, 1], size=9, name="2. Then costs"),
    ]
    figure_layout = build_layout(
        build_axis("False alarms among the healthy", (-0.03, 1.03)),
        build_axis("Ill people found", (-0.03, 1.03)),
        "One ROC curve",
    )
    figure_layout["legend"] |= {
        "orientation": "v",
        "x": 1,
        "xanchor": "right",
        "y": 0.03,
        "yref": "paper",
        "bgcolor": "rgba(0,0,0,0)",
    }
    return Panel("ROC curve", traces, figure_layout, height=_SMALL_HEIGHT)


def _count_outcomes(joint_probabilities: Floats) -> list[int]:
    """Return true positives, false negatives, false positives and true negatives as integers that sum to 1,000."""
    return np.diff(np.round(1000 * joint_probabilities.ravel()[[3, 2, 1, 0]].cumsum()), prepend=0).astype(int).tolist()


def _build_icon_array_panel(outcome_counts: list[int], height: int) -> Panel:
    """Draw one square for each of 1,000 people, in column-major order."""
    fills = get_class_color(1, 0.9), get_class_color(1, 0.35), get_class_color(0, 0.9), get_class_color(0, 0.25)
    outcome_names = "ill, found", "ill, missed", "healthy, alarmed", "healthy, cleared"
    traces, edges = [], np.cumsum([0, *outcome_counts])
    for fill, start, stop in zip(fills, edges, edges[1:], strict=False):
        (a, low), (b, high) = divmod(start, _ICON_ROWS), divmod(stop, _ICON_ROWS)
        x, y = [a, a + 1, a + 1, b + 1, b + 1, b, b, a], [low, low, 0, 0, high, high, _ICON_ROWS, _ICON_ROWS]
        traces.append(
            build_area(x, y, fill) if b > a else build_area([a, a + 1, a + 1, a], [low, low, high, high], fill)
        )
    x_edges, y_edges = np.arange(_ICON_COLUMNS + 1), np.arange(_ICON_ROWS + 1)
    mesh_x = np.append(x_edges.repeat(3), np.tile([0, _ICON_COLUMNS, np.nan], len(y_edges)))
    mesh_y = np.append(np.tile([0, _ICON_ROWS, np.nan], len(x_edges)), y_edges.repeat(3))
    legend_positions = np.array([1, 1, 25, 25]), np.array([-3, -7, -3, -7])
    traces += [
        build_line(mesh_x, mesh_y, "rgba(128,128,128,0.45)", 0.6),
        build_markers(*legend_positions, size=12, marker={"symbol": "square", "color": list(fills)}),
        build_labels(
            legend_positions[0] + 1.5,
            legend_positions[1],
            [f"{n} {outcome_name}" for n, outcome_name in zip(outcome_counts, outcome_names, strict=True)],
            "middle right",
        ),
    ]
    figure_layout = build_layout(
        build_axis("", (-0.5, 50.5), visible=False), build_axis("", (-9.5, 20.5), visible=False), "1,000 people"
    )
    return Panel(
        "The outcome for 1,000 people",
        traces,
        figure_layout | {"margin": {"l": 12, "r": 8, "t": 30, "b": 8}},
        height=height,
    )


def _describe_scene(state: CostsState, model: Model, weighted_model: Model, has_costs: bool) -> str:
    prevalence_clause = (
        f"A prevalence of {format_percent(state.prevalence)} puts the boundary at "
        f"{format_fixed(compute_threshold(model))}"
    )
    if state.prevalence != 0.5:
        prevalence_clause = (
            f"A prevalence of {format_percent(state.prevalence)} moves the posterior, and with it the boundary from "
            f"{format_fixed(state.separation / 2)} to "
            f"{format_boundary_points([compute_threshold(model)], _VIEWPORT.x)}"
        )
    if not has_costs:
        return f"{prevalence_clause}."
    if state.miss_cost == state.false_alarm_cost:
        return f"{prevalence_clause}. Both mistakes cost the same, so the boundary stays there."
    posterior_threshold = state.false_alarm_cost / (state.false_alarm_cost + state.miss_cost)
    return (
        f"{prevalence_clause}. Costs leave the posterior alone and move the boundary to "
        f"{format_boundary_points([compute_threshold(weighted_model)], _VIEWPORT.x)}, where "
        f"P(ill | x) = {format_probability(posterior_threshold)}."
    )


def _format_rule_table(state: CostsState, model: Model, weighted_model: Model) -> Html:
    rules = {
        "Prevalence alone": (model, model),
        "Prevalence, then costs": (weighted_model, model),
        "Costs put into the prior": (weighted_model, weighted_model),
    }
    rows = []
    for title, (decision_model, posterior_model) in rules.items():
        result = compute_population_metrics(
            compute_decision_rates(decision_model, model), model.priors, state.cost_matrix
        )
        posterior = format_probability(posterior_model.posterior([state.point])[0, 1])
        rows.append(
            [
                title,
                format_probability(posterior_model.priors[1]),
                format_fixed(compute_threshold(decision_model)),
                posterior,
                format_percent(result.error),
                format_fixed(result.expected_cost),
            ]
        )
    note = "The last rule has the right boundary, but unless the costs are equal its posterior (dotted) is wrong."
    return render_table(
        ["Rule", "Prior of ill", "Boundary", "P(ill | x)", "Error", "Cost a person"],
        rows,
        "A prior can imitate a cost",
        note,
    )
