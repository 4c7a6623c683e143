"""Scenes of sampling variability: variance estimates, fitted boundaries and learning curves."""

from collections.abc import Set
from functools import lru_cache

import numpy as np

from gda.core.fit_options import FitOptions
from gda.diagnostics import learning_curves
from gda.diagnostics.learning_curves import LearningCurves, TrueErrorEstimator
from gda.diagnostics.true_error import true_error
from gda.lessons.estimation.state import EstimationState
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation.charts import plane_traces
from gda.presentation.charts.region_contours import ContourGrid
from gda.presentation.charts.scene import Panel, Scene, SliderGroup, Viewport
from gda.presentation.style import (
    GRAY,
    Trace,
    build_axis,
    build_labels,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
    split_xy,
)
from gda.presentation.tables.html_table import render_score_table, render_table
from gda.presentation.text_format import format_coordinates, format_fixed, format_percent
from gda.utils import progress
from gda.utils.formatting import join_phrases

_VARIANCE_SAMPLE_COUNT, _BOUNDARY_SAMPLE_COUNT = 4_000, 15
FEATURE_COUNTS = (2, 5, 10, 20)
# Methods use colors that the first classes do not.
_LINE_STYLES = ((get_class_color(6), "solid"), (get_class_color(4), "dash"), (get_class_color(7), "dashdot"))


def build_divisor_scene(state: EstimationState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    """Compare the variance estimators with divisors n and n − 1 on simulated samples."""
    n = state.variance_sample_size
    samples = np.random.default_rng(state.seed).standard_normal((_VARIANCE_SAMPLE_COUNT, n))
    scatter = np.square(samples - samples.mean(axis=1, keepdims=True)).sum(axis=1)
    estimates = {
        name: scatter / FitOptions(unbiased=unbiased).compute_divisors(np.array(n))
        for name, unbiased in (("n", False), ("n − 1", True))
    }
    edges, sample_counts = (
        np.linspace(0, 4, 41),
        np.unique(np.geomspace(1, _VARIANCE_SAMPLE_COUNT, 200).round().astype(int)),
    )
    histograms, averages = (
        [build_line((1, 1), (0, 100), GRAY, 1.5, "dot")],
        [build_line((1, _VARIANCE_SAMPLE_COUNT), (1, 1), GRAY, 1.5, "dot")],
    )
    for (name, values), (color, dash) in zip(estimates.items(), _LINE_STYLES, strict=False):
        percentages = 100 * np.histogram(values, edges)[0] / _VARIANCE_SAMPLE_COUNT
        histograms.append(
            build_line(edges.repeat(2)[1:-1], percentages.repeat(2), color, dash=dash, name=f"Divided by {name}")
        )
        averages.append(
            build_line(
                sample_counts,
                values.cumsum()[sample_counts - 1] / sample_counts,
                color,
                dash=dash,
                name=f"Divided by {name}",
            )
        )
    panels = [
        Panel(
            "Estimates of a variance",
            histograms,
            build_layout(
                build_axis("Estimated variance", (0, 4)),
                build_axis("% of samples", (0, 38 if n < 4 else 20)),
                "One sample at a time",
            ),
        ),
        Panel(
            "Their running average",
            averages,
            build_layout(
                build_axis("Samples so far", (0, np.log10(_VARIANCE_SAMPLE_COUNT)), type="log", dtick=1),
                build_axis("Average estimate", (0, 2)),
                "On average",
            ),
        ),
    ]
    rows = [
        [name, format_fixed(values.mean()), format_fixed(expected), format_fixed(np.square(values - 1).mean())]
        for (name, values), expected in zip(estimates.items(), ((n - 1) / n, 1), strict=True)
    ]
    sentence = (
        f"The true variance is 1. Over {_VARIANCE_SAMPLE_COUNT:,} samples of {n} rows, dividing by n gives "
        f"{rows[0][1]} on average, "
        f"and dividing by n − 1 gives {rows[1][1]}."
    )
    summary = render_table(["Divisor", "Average", "In theory", "Mean squared error"], rows, "The two estimates")
    return Scene(
        panels,
        [SliderGroup("Each sample", [state.build_slider("variance_sample_size", "Rows, n", "Rows in a sample", 1)])],
        sentence,
        summary,
    )


def build_boundary_scene(state: EstimationState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    """Overlay the LDA and QDA boundaries of repeated samples on the true regions."""
    true_model, viewport, rng = state.build_model(), zoom or state.default_viewport, np.random.default_rng(state.seed)
    sample_fits = [
        learning_curves.fit_random_sample(true_model, state.class_size, ("LDA", "QDA"), rng)
        for _ in range(_BOUNDARY_SAMPLE_COUNT)
    ]
    evaluator, grid = (
        TrueErrorEstimator.from_population(true_model, true_error(true_model, true_model)),
        ContourGrid.from_viewport(viewport, line_count=44),
    )
    points, regions = grid.points, plane_traces.build_model_regions(true_model, viewport)
    class_traces = [*plane_traces.build_ellipses(true_model), *plane_traces.build_mean_markers(true_model)]
    if "point" in layers:
        class_traces.append(plane_traces.build_point_marker(state.point))
    panels, errors = [], []
    for name in ("LDA", "QDA"):
        models = [per_sample[name] for per_sample in sample_fits if name in per_sample]
        fitted_boundaries = np.concatenate([grid.trace_boundaries(model.scores(points)) for model in models])
        traces = [*regions, build_line(*split_xy(fitted_boundaries), width=1, opacity=0.4), *class_traces]
        handles = [*state.build_handles(true_model), plane_traces.build_point_handle(state.point)]
        panels.append(
            Panel(
                f"{name} on many samples",
                traces,
                plane_traces.build_plane_layout(state.default_viewport, state.axis_names, name),
                handles,
                True,
                385,
            )
        )
        errors.append([evaluator.estimate_error(model) for model in models])
    lda, qda = (
        f"{format_percent(float(np.mean(per_sample)))} (from {format_percent(min(per_sample))} to "
        f"{format_percent(max(per_sample))})"
        for per_sample in errors
    )
    sentence = (
        f"Thin lines are fits to {_BOUNDARY_SAMPLE_COUNT} samples of {state.class_size} rows a class; the colours are "
        f"the true regions. On new cases the average error is {lda} for LDA and {qda} for QDA, and the best possible "
        f"is {format_percent(evaluator.bayes_error)}."
    )
    groups = [
        SliderGroup("Each sample", [state.build_slider("class_size", "Rows a class", "Rows in a class", 1)]),
        build_weight_sliders(state.class_names, state.priors),
        state.build_point_group(state.default_viewport),
        *state.build_class_groups(),
    ]
    scores = (
        render_score_table(true_model, state.point, f"True scores at {format_coordinates(state.point)}")
        if "point" in layers
        else ""
    )
    return Scene(panels, groups, sentence, scores)


def get_learning_curves(state: EstimationState) -> list[LearningCurves]:
    """Return cached learning curves for each of `FEATURE_COUNTS`. Imported classes bypass the process-wide cache."""
    if state.source is None:
        return _compute_cached_learning_curves(state.classes, state.seed)
    key, cache = (state.classes, state.seed), state.source.result_cache
    if key not in cache:
        cache.clear()
        cache[key] = _compute_learning_curves(*key)
    return cache[key]


def _compute_learning_curves(classes: tuple[GaussianParameters, ...], seed: int) -> list[LearningCurves]:
    true_model, all_curves = ClassesState(classes=classes).build_model(), []
    for feature_count in FEATURE_COUNTS:
        all_curves.append(learning_curves.compute_learning_curves(true_model, feature_count, seed))
        progress.report_fraction(len(all_curves) / len(FEATURE_COUNTS))
    return all_curves


_compute_cached_learning_curves = lru_cache(maxsize=32)(_compute_learning_curves)


def build_learning_curve_scene(state: EstimationState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    all_curves = get_learning_curves(state)
    selected, sizes = all_curves[state.feature_count_index], learning_curves.CLASS_SIZES
    if "crossovers" not in layers:
        all_curves = [selected]
    max_error = 105 * np.nanmax(list(selected.errors.values())) + 0.1
    traces: list[Trace] = [
        build_line(sizes, 100 * errors, color, 2.5, dash, name=name)
        for (name, errors), (color, dash) in zip(selected.errors.items(), _LINE_STYLES, strict=True)
    ]
    traces.append(build_line(sizes[[0, -1]], [100 * selected.bayes_error] * 2, GRAY, 1.5, "dot", name="Bayes error"))
    traces.append(build_line([selected.crossover or np.nan] * 2, (0, max_error), GRAY, 1))
    size_axis = {"type": "log", "tickvals": [4, 10, 25, 64, 160, 400]}
    span = np.log10([sizes[0] * 0.9, sizes[-1] * 1.3])
    crossovers = [(curves.feature_count, curves.crossover) for curves in all_curves if curves.crossover]
    x, y = split_xy(np.array(crossovers, dtype=float))
    crossover_traces = [
        build_line(x, y),
        build_markers(x, y, size=9),
        build_labels(x, y, [f"{size:.0f}  " for _, size in crossovers], "top left"),
    ]
    panels = [
        Panel(
            "Learning curves",
            traces,
            build_layout(
                build_axis("Rows in each class", span, **size_axis),
                build_axis("True error, %", (0, max_error)),
                f"With {selected.feature_count} features",
            ),
        ),
        Panel(
            "Where QDA overtakes LDA",
            crossover_traces,
            build_layout(
                build_axis("Features", (0, all_curves[-1].feature_count + 1)),
                build_axis("Rows in each class", span, **size_axis),
                "QDA overtakes LDA at",
            ),
        ),
    ]
    return Scene(
        panels if crossovers and "crossovers" in layers else panels[:1], (), _describe_learning_curves(all_curves)
    )


def _describe_learning_curves(all_curves: list[LearningCurves]) -> str:
    crossovers = [
        f"{_format_crossover(curves)} with {curves.feature_count} features" for curves in all_curves if curves.crossover
    ]
    counts_without_crossover = [str(curves.feature_count) for curves in all_curves if not curves.crossover]
    sentence = f"QDA is ahead of LDA from about {join_phrases(crossovers)}. " if crossovers else ""
    if counts_without_crossover:
        largest_size = learning_curves.CLASS_SIZES[-1]
        sentence += (
            f"With {join_phrases(counts_without_crossover)} features, QDA is not clearly ahead even at {largest_size} "
            f"rows a class. "
        )
    if crossovers:
        sentence += "A range in brackets allows for the luck of the samples."
    return sentence


def _format_crossover(curves: LearningCurves) -> str:
    low, high = curves.crossover_range
    span = f"{low:.0f} to {high:.0f}" if high else f"{low:.0f} or more"
    return f"{curves.crossover:.0f} rows a class ({span})"
