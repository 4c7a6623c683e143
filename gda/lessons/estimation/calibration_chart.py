"""The scene of overconfidence: the stated and the observed error of a fitted model's predictions on new rows."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gda.api import fit
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.diagnostics.learning_curves import draw_training_set, with_feature_count
from gda.lessons.estimation.state import EstimationState
from gda.presentation.charts.scene import Panel, Scene, SliderGroup
from gda.presentation.style import GRAY, Trace, build_axis, build_layout, get_class_color
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import format_count

FEATURE_COUNT, TEST_ROW_COUNT = 20, 4_000
_MEAN_DISTANCE = 3.0  # In standard deviations of the first feature. The other features are noise.
_TRAINING_SEED, _TEST_SEED = 2, 100
_BIN_EDGES, _BIN_LABELS = (0.7, 0.9, 0.99), ("0.5–0.7", "0.7–0.9", "0.9–0.99", "0.99–1")
_MIN_BIN_SIZE = 20  # The error rate of a smaller bin is too noisy to plot.
_ERROR_COLOR = get_class_color(4)


class ConfidenceBins(NamedTuple):
    """The test rows, binned by their largest posterior. Each field has one value per bin."""

    counts: Indices
    error_counts: Floats
    stated_error_counts: Floats  # The sum of 1 − the largest posterior.

    def format_top_bin(self) -> str:
        """Format the size and the errors of the bin of posteriors from 0.99."""
        count, error_count = self.counts[-1], self.error_counts[-1]
        calls = f"{format_count(int(count), 'call') if count else 'no calls'} at 0.99 or more"
        return f"{calls}, with {_format_error_count(error_count)}" if count else calls


def _format_error_count(error_count: float) -> str:
    return format_count(round(error_count), "error") if round(error_count) else "no errors"


@cache
def draw_samples() -> tuple[Floats, TrainingSet]:
    """Return the training rows, (2, n, p), of which each fit uses the first of each class; and the test set."""
    informative = Model.from_parameters([[0], [_MEAN_DISTANCE]], [[[1]]])
    population, max_size = (
        with_feature_count(informative, FEATURE_COUNT),
        EstimationState.get_bounds("calibration_class_size")[1],
    )
    training_set = draw_training_set(population, int(max_size), np.random.default_rng(_TRAINING_SEED))
    test_set = draw_training_set(population, TEST_ROW_COUNT // 2, np.random.default_rng(_TEST_SEED))
    return training_set.matrix.source.reshape(2, -1, FEATURE_COUNT), test_set


@cache
def compute_confidence_bins(class_size: int, is_calibrated: bool) -> ConfidenceBins:
    """Fit LDA to `class_size` rows of each class, and bin its predictions of the test set."""
    training_rows, test_set = draw_samples()
    model = fit(
        np.concatenate(training_rows[:, :class_size]), np.repeat([0, 1], class_size), "lda", calibrate=is_calibrated
    )
    posterior = model.posterior(test_set.matrix.source)
    confidences, is_error = posterior.max(axis=1), posterior.argmax(axis=1) != test_set.class_indices
    bin_indices, bin_count = np.digitize(confidences, _BIN_EDGES), len(_BIN_LABELS)
    return ConfidenceBins(
        np.bincount(bin_indices, minlength=bin_count),
        np.bincount(bin_indices, is_error, bin_count),
        np.bincount(bin_indices, 1 - confidences, bin_count),
    )


def build_scene(state: EstimationState) -> Scene:
    bins = compute_confidence_bins(state.calibration_class_size, state.is_calibrated)
    divisors = np.where(bins.counts >= _MIN_BIN_SIZE, bins.counts, np.nan) / 100
    x_axis = build_axis("Posterior of the call", type="category", fixedrange=True)
    count_panel = Panel(
        "Calls at each posterior",
        [
            _build_bars("wrong calls", bins.error_counts, _ERROR_COLOR),
            _build_bars("right calls", bins.counts - bins.error_counts, get_class_color(2, 0.5)),
        ],
        build_layout(x_axis, build_axis("New fish", (0, TEST_ROW_COUNT)), "How sure it is", barmode="stack"),
        height=385,
    )
    error_panel = Panel(
        "Promised and actual errors",
        [
            _build_bars("promised errors", bins.stated_error_counts / divisors, GRAY),
            _build_bars("actual errors", bins.error_counts / divisors, _ERROR_COLOR),
        ],
        build_layout(x_axis, build_axis("Wrong calls, %", (0, 65)), "How often it is wrong"),
        height=385,
    )
    promised, actual = (
        _format_error_count(float(counts.sum())) for counts in (bins.stated_error_counts, bins.error_counts)
    )
    sentence = (
        f"On {TEST_ROW_COUNT:,} new fish, the model makes {bins.format_top_bin()}. Over all its calls, it promises "
        f"{promised} and makes {actual}."
    )
    slider = state.build_slider("calibration_class_size", "Rows a class", "Rows in a class", 1)
    return Scene([error_panel, count_panel], [SliderGroup("", [slider])], sentence)


def _build_bars(name: str, heights: Floats, color: str) -> Trace:
    style = {"marker": {"color": color}, "showlegend": True, "hoverinfo": "skip"}
    return {"type": "bar", "name": name, "x": list(_BIN_LABELS), "y": heights.round(2).tolist()} | style
