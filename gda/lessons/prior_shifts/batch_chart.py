"""The scene of an unlabeled batch: its histogram, and the mixture of the class densities under the shifted priors."""

from functools import lru_cache

import numpy as np

from gda.diagnostics.learning_curves import draw_training_set
from gda.lessons.prior_shifts.boundary_description import format_prior
from gda.lessons.prior_shifts.state import PriorShiftsState
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation.charts import density_traces
from gda.presentation.charts.scene import Panel, Scene, Viewport
from gda.presentation.style import build_area, build_axis, build_layout, build_line, get_class_color
from gda.utils.array_types import Floats

BATCH_CLASS_SIZES = (900, 100)
_SEED = 3
_BIN_WIDTH = 0.2


def draw_batch(state: PriorShiftsState) -> Floats:
    """Return the unlabeled rows, (n, 1), of a seeded sample with `BATCH_CLASS_SIZES`."""
    return draw_training_set(state.build_model(), BATCH_CLASS_SIZES, np.random.default_rng(_SEED)).matrix.source


@lru_cache(maxsize=8)  # The scene, the conditions and the finding of one state all call it.
def estimate_second_prior(state: PriorShiftsState) -> float:
    """Return the proportion of the second class that `Model.estimate_priors` finds in the batch."""
    return float(state.build_model().estimate_priors(draw_batch(state)).priors[1])


def compute_misfit(state: PriorShiftsState) -> float:
    """Return the batch's log-likelihood at the estimated priors minus that at the shifted priors, to one decimal."""
    model, rows, estimate = state.build_model(), draw_batch(state), estimate_second_prior(state)
    maximum, current = (
        np.logaddexp.reduce(model.with_priors(priors).scores(rows), axis=1).sum()
        for priors in ((1 - estimate, estimate), state.shifted_weights)
    )
    return round(max(0.0, float(maximum - current)), 1)


def count_second_class_predictions(state: PriorShiftsState) -> int:
    """Return the number of rows in the batch that the unshifted model predicts as the second class."""
    return int(np.count_nonzero(state.build_model().predict(draw_batch(state)) == state.class_names[1]))


def build_scene(state: PriorShiftsState, zoom: Viewport | None) -> Scene:
    (_, after), values = state.last_model_pair, draw_batch(state)[:, 0]
    span = state.default_viewport.x
    counts, edges = np.histogram(values, np.arange(span[0], span[1] + _BIN_WIDTH / 2, _BIN_WIDTH))
    x, scale = density_traces.compute_curve_grid(after, (zoom or state.default_viewport).x), len(values) * _BIN_WIDTH
    class_counts = scale * density_traces.compute_weighted_densities(after, x)
    traces = [
        build_area(
            edges.repeat(2), np.pad(counts.repeat(2), 1), "rgba(128,128,128,0.3)", name="the catch", showlegend=True
        ),
        *(build_line(x, class_counts[:, k], get_class_color(k), name=name) for k, name in enumerate(state.class_names)),
        build_line(x, class_counts.sum(axis=1), width=3, name="their sum"),
    ]
    layout = build_layout(
        build_axis(state.axis_names[0], span),
        build_axis("Fish", (0, scale * density_traces.compute_density_limit(after)), fixedrange=True),
    )
    sentence = (
        f"With a prior of {format_prior(after.priors[1])} for {state.class_names[1]}, the misfit between the sum and "
        f"these {len(values):,} fish is {compute_misfit(state):.1f}. The best prior makes it 0."
    )
    panel = Panel("The catch and the mixture", traces, layout, is_zoom_linked=True, height=385)
    return Scene([panel], [build_weight_sliders(state.class_names, after.priors)], sentence)
