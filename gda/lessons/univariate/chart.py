"""Scenes and formulas of the one-feature lesson: densities, scores and posteriors."""

from collections.abc import Set

import numpy as np

from gda.core.model import Model
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.diagnostics.true_error import true_error
from gda.lessons import live_equations
from gda.lessons.phrases import describe_identical_classes, format_boundary_points
from gda.lessons.prior_weights import build_weight_sliders
from gda.lessons.univariate.state import UnivariateState
from gda.presentation import latex
from gda.presentation.charts import density_traces
from gda.presentation.charts.scene import Panel, Scene, Span, Viewport
from gda.presentation.style import GRAY, build_line
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.text_format import format_fixed, format_percent, format_probability
from gda.utils.formatting import join_phrases

DEFAULT_LAYERS = frozenset({"priors", "errors", "posteriors", "scores", "odds", "table"})


def build_scene(state: UnivariateState, zoom: Viewport | None, layers: Set[str] = DEFAULT_LAYERS) -> Scene:
    """Build the scene. Without the layer "priors", densities are unweighted and no regions are drawn."""
    model, span, is_weighted = state.constrained_model, (zoom or state.default_viewport).x, "priors" in layers
    x, intervals = density_traces.compute_curve_grid(model, span), compute_decision_intervals(model)
    scores, densities = model.scores(x), density_traces.compute_weighted_densities(model, x)
    traces = [density_traces.build_point_line(state.point)]
    if is_weighted:
        traces += density_traces.build_region_bands(intervals, state.class_count, span)
        traces += density_traces.build_boundary_traces(intervals.breakpoints, span)
    if "errors" in layers:
        traces += density_traces.build_error_areas(x, densities, scores.argmax(axis=1))
    traces += density_traces.build_class_curves(x, densities if is_weighted else densities / model.priors, width=2.5)
    traces += density_traces.build_peak_markers(model, is_weighted)

    subplots: list[tuple[str, Span, float]] = [
        ("Prior × density" if is_weighted else "Density", (0, density_traces.compute_density_limit(model)), 2)
    ]
    if "posteriors" in layers:
        subplots.append(("Posterior", (-0.05, 1.05), 1))
        traces += density_traces.build_class_curves(x, model.posterior(x), f"y{len(subplots) + 1}")
    if "scores" in layers:
        subplots.append(("Score", (-7.5, max(1.0, 0.3 - float(np.log(model.standard_deviations.min())))), 1.2))
        traces += density_traces.build_class_curves(x, scores.clip(min=-100), f"y{len(subplots) + 1}")
    if "odds" in layers and state.class_count == 2:
        subplots.append(("g₁ − g₂", (-7, 7), 1))
        first, second = state.class_numbers
        score_difference, y_axis = (scores[:, first] - scores[:, second]).clip(-100, 100), f"y{len(subplots) + 1}"
        traces += [build_line(span, [0, 0], GRAY, 1, yaxis=y_axis), build_line(x, score_difference, yaxis=y_axis)]
    panel = Panel(
        "Densities, scores and posteriors",
        traces,
        density_traces.build_stacked_layout(state.default_viewport.x, state.axis_names[0], subplots),
        [*state.build_handles(model, is_weighted=is_weighted), density_traces.build_point_handle(state.point)],
        is_zoom_linked=True,
        height=440,
    )
    groups = [
        build_weight_sliders(model.classes, model.priors),
        state.build_point_group(state.default_viewport),
        *state.build_class_groups(),
    ]
    return Scene([panel], groups, _describe_scene(state, model, span, layers), _format_readout(state, model, layers))


def _describe_scene(state: UnivariateState, model: Model, span: Span, layers: Set[str]) -> str:
    location = f"At x = {format_fixed(state.x, 2)}"
    if "priors" not in layers:
        densities = live_equations.compute_densities(model, state.point)
        density_list = join_phrases(
            f"{format_fixed(density)} for {name}" for density, name in zip(densities, state.class_names, strict=True)
        )
        return f"{location}, the dotted line, the density is {density_list}."
    points, winners = compute_decision_intervals(model)
    posterior = model.posterior([state.point])[0]
    if len(points):
        sentence = f"The boundary is at {format_boundary_points(points, span)}."
    else:
        sentence = f"There is no boundary: {model.classes[winners[0]]} is chosen everywhere."
    sentence += f" {location}, {model.classes[posterior.argmax()]} is chosen"
    sentence += f" with posterior {format_probability(posterior.max())}." if "posteriors" in layers else "."
    if "errors" in layers:
        error = format_percent(true_error(model, model))
        sentence += f" The filled areas are the mistakes, and add up to {error}: no rule can do better."
    return sentence + describe_identical_classes(model)


def _format_readout(state: UnivariateState, model: Model, layers: Set[str]) -> str:
    readout = ""
    if "table" in layers:
        readout += render_score_table(
            model, state.point, f"Scores at x = {format_fixed(state.x, 2)}", show_linear_scores="odds" in layers
        )
    if "notation" in layers:
        readout += live_equations.format_distributions(state)
    if "products" in layers:
        readout += live_equations.format_weighted_densities(model, state.point)
    if "bayes" in layers:
        readout += live_equations.format_bayes_rule(model, state.point)
    if "score formula" in layers:
        readout += live_equations.format_scores(model, state.point, has_table="table" in layers)
    if "decision function" in layers:
        readout += live_equations.format_decision_functions({"": model}, highlighted="squares")
    return readout


def format_score_latex(state: UnivariateState) -> str:
    """Format the general score and each class's score, with the terms common to all classes struck out."""
    model = state.constrained_model

    def cancel_term(term: str, is_cancelled: bool) -> str:
        return rf"\textcolor{{gray}}{{\cancel{{{term}}}}}" if is_cancelled else term

    sigma = r"\sigma" if state.is_tied else r"\sigma_k"
    has_equal_priors = state.assumption_level == "priors"
    prior, log_normalizer = cancel_term(r"\log \pi_k", has_equal_priors), cancel_term(rf"\log {sigma}", state.is_tied)
    lines = [
        rf"g_k(x) &= {prior} - {log_normalizer} - "
        rf"\frac{{(x-\mu_k)^2}}{{{cancel_term(f'2{sigma}^2', has_equal_priors)}}}"
    ]
    for k, number in state.class_numbers.items():
        mean, standard_deviation = model.means[k, 0], model.standard_deviations[k, 0]
        prior, log_normalizer = (
            cancel_term(rf"\log {model.priors[k]:.3g}", has_equal_priors),
            cancel_term(rf"\log {standard_deviation:.3g}", state.is_tied),
        )
        squared_difference = f"(x {'-' if mean >= 0 else '+'} {abs(mean):g})^2"
        lines.append(
            rf"g_{number}(x) &= {prior} - {log_normalizer} - "
            rf"\frac{{{squared_difference}}}{{{cancel_term(f'{2 * standard_deviation**2:.3g}', has_equal_priors)}}}"
        )
    return latex.align_equations(lines)


def format_log_odds_latex(state: UnivariateState) -> str:
    """Format the decision function of the classes numbered 1 and 2."""
    first, second, *_ = (state.class_names[k] for k in state.class_numbers)
    boundary = state.constrained_model.boundary(first, second)
    parts = (
        latex.round_for_display(np.asarray(part)) for part in (boundary.quadratic, boundary.linear, boundary.constant)
    )
    quadratic, linear, constant = parts
    terms = latex.format_polynomial(quadratic, linear, float(constant))
    return rf"\log \frac{{P(1 \mid x)}}{{P(2 \mid x)}} = g_1(x) - g_2(x) = {terms}"
