"""Scenes of the LDA and QDA lesson: the same bivariate classes with a shared covariance and with class covariances."""

from collections.abc import Set

from gda.core.boundary import Boundary
from gda.core.model import Model
from gda.diagnostics.true_error import true_error
from gda.lessons import live_equations
from gda.lessons.lda_vs_qda.state import COMPARISONS, LdaVsQdaState
from gda.lessons.phrases import describe_identical_classes
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation import latex
from gda.presentation.charts import plane_traces
from gda.presentation.charts.scene import Panel, Scene, SliderGroup, Viewport
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.text_format import format_coordinates, format_fixed, format_percent
from gda.utils.formatting import join_phrases

DEFAULT_LAYERS = frozenset({"lda", "qda", "true ellipses", "point", "tables", "delta"})
_SHAPE_NAMES = {"none": "absent", "point": "a single point", "ellipse": "an ellipse"}


def build_scene(state: LdaVsQdaState, zoom: Viewport | None, layers: Set[str] = DEFAULT_LAYERS) -> Scene:
    """Build both panels. Without the layers "lda" and "qda", the left has only points and the right only Gaussians."""
    true_model, models, viewport = state.build_model(), state.models, zoom or state.default_viewport
    samples, point = (
        plane_traces.build_sample_markers(true_model),
        [plane_traces.build_point_marker(state.point)] if "point" in layers else [],
    )
    panels = []
    for model, title, has_class_covariances in zip(models, COMPARISONS[state.compare][1:], (False, True), strict=True):
        has_regions = ("qda" if has_class_covariances else "lda") in layers
        traces = (
            [*plane_traces.build_model_regions(model, viewport, state.shading), *samples] if has_regions else [*samples]
        )
        if has_regions or has_class_covariances:
            traces += plane_traces.build_ellipses(model)
        if has_class_covariances and "true ellipses" in layers:
            traces += plane_traces.build_ellipses(true_model, "dot", 1.5)
        traces += [*plane_traces.build_mean_markers(model), *point]
        heading = title if has_regions else "Each class's own Gaussian" if has_class_covariances else "The cases"
        layout = plane_traces.build_plane_layout(state.default_viewport, state.axis_names, heading)
        handles = [
            *state.build_handles(model, with_shape_handles=has_class_covariances),
            plane_traces.build_point_handle(state.point),
        ]
        panels.append(
            Panel(f"Decision regions of {title}" if has_regions else heading, traces, layout, handles, True, 385)
        )

    groups = [
        build_weight_sliders(state.class_names, state.priors),
        state.build_point_group(state.default_viewport),
        *state.build_class_groups(),
    ]
    if state.compare != "nearest":
        blend = state.build_slider("blend", "Blend", "Blend into the shared covariance", is_proportion=True)
        groups.insert(1, SliderGroup("Blend into the shared covariance", [blend]))
    models_by_title, readout = dict(zip(state.titles, models, strict=True)), ""
    if "tables" in layers:
        for title, model in models_by_title.items():
            readout += render_score_table(
                model,
                state.point,
                f"{title} at {format_coordinates(state.point)}",
                show_linear_scores="delta" in layers,
            )
    if "decision functions" in layers:
        readout += live_equations.format_decision_functions({"LDA": models[0], "QDA": models[1]}, highlighted="squares")
    return Scene(panels, groups, _describe_scene(state, models, true_model, layers), readout)


def describe_shape(boundary: Boundary) -> str:
    shape = boundary.shape()
    return _SHAPE_NAMES.get(shape, f"a {shape}")


def _describe_scene(state: LdaVsQdaState, models: tuple[Model, Model], true_model: Model, layers: Set[str]) -> str:
    left, right = models
    if "lda" not in layers:
        correlation_list = join_phrases(
            f"{format_fixed(value, 2)} for {name}"
            for value, name in zip(state.correlations, state.class_names, strict=True)
        )
        return f"The correlation of the two features is {correlation_list}."
    if "predictions" in layers:
        lda, qda = state.predictions
        return f"At the cross, LDA says {lda} and QDA says {qda}."
    if "qda" not in layers:
        shape, error = describe_shape(state.compute_boundary(left)), format_percent(true_error(left, true_model))
        return f"Under LDA the boundary is {shape}, and {error} of cases fall on the wrong side."
    (a, b), (left_title, right_title) = (state.class_names[k] for k in state.selected_pair), state.titles
    errors = true_error(left, true_model), true_error(right, true_model)
    if state.compare == "nearest":
        return (
            f"Both rules pick the nearest mean and ignore the priors. By Mahalanobis distance "
            f"{format_percent(errors[0])} of points are misclassified, and by Euclidean distance "
            f"{format_percent(errors[1])}.{describe_identical_classes(left)}"
        )
    error_difference = round(100 * errors[0], 1) - round(100 * errors[1], 1)
    better = right_title if error_difference > 0 else left_title
    comparison = (
        f"{better} is better by {abs(error_difference):.1f} percentage points"
        if error_difference
        else "they do equally well"
    )
    return (
        f"Under {right_title}, the boundary of {a} and {b} is {describe_shape(state.compute_boundary(right))}. The "
        f"share of cases called wrongly is {format_percent(errors[0])} for {left_title} and "
        f"{format_percent(errors[1])} for {right_title}, so {comparison}."
        + describe_identical_classes(left, f"Under {left_title}")
    )


def format_coefficients_latex(state: LdaVsQdaState, model: Model) -> str:
    """Format A, b and c of the selected pair's decision function xᵀAx + bᵀx + c under `model`."""
    boundary, (a, b) = state.compute_boundary(model), (state.class_numbers[k] for k in state.selected_pair)
    A, linear, c = (
        latex.round_for_display(boundary.quadratic),
        latex.round_for_display(boundary.linear),
        round(boundary.constant, 3),
    )
    return latex.align_equations(
        [
            rf"A &= {latex.format_matrix(A)} \quad b = {latex.format_matrix(linear)}",
            rf"c &= {latex.format_number(c)}",
            rf"g_{a} - g_{b} &= x^\top A x + b^\top x + c",
        ]
    )
