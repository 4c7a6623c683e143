"""The charts of the pages as Plotly figures."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import wrap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from gda.core.labels import encode_labels
from gda.core.model import Model, check_model
from gda.core.priors import find_class_index
from gda.errors import GDAError
from gda.model_selection.threshold import build_roc_curve, get_positive_class
from gda.model_selection.validation_result import Validation
from gda.presentation.charts.calibration_curve import build_calibration_panel
from gda.presentation.charts.confusion_matrix import build_heatmap_panel
from gda.presentation.charts.decision_plot import DecisionPlot, ViewOptions
from gda.presentation.charts.performance_curves import build_roc_panel, build_threshold_panel
from gda.presentation.charts.scene import Panel
from gda.presentation.text_format import escape_plot_text
from gda.utils.array_types import Indices
from gda.utils.formatting import format_names

_CAPTION_LINE_LENGTH = 85  # Characters.
_CAPTION_LINE_HEIGHT, _TITLE_HEIGHT, _EXTRA_HEIGHT = 16, 40, 90  # Pixels.


def plot_decision_regions(model: Model, X: Any = None, y: Any = None, *, features: Sequence[str] = ()) -> go.Figure:
    """Plot the regions that `model` decides, with the rows X colored by their labels y.

    features: the two features to plot. By default, a model of more than two is projected onto its canonical axes.

    Raises `GDAError` if X does not match the model, or y or `features` has an unknown name.
    """
    check_model(model)
    view = ViewOptions(tuple(map(str, [features] if isinstance(features, str) else features)))
    if view.restrict_to_model(model).feature_pair != view.feature_pair:
        raise GDAError(
            f"features must name two of {format_names(model.features)}; got {format_names(view.feature_pair)}.",
            code="invalid_parameter",
        )
    matrix = model.read_features(np.empty((0, len(model.features))) if X is None else X)
    row_indices = np.arange(len(matrix))
    class_indices = None if y is None else _find_class_indices(model, y, len(matrix))
    has_index = hasattr(X, "iloc") and len(X) == len(matrix)
    plot = replace(
        DecisionPlot.from_model(model, X if len(matrix) else matrix, row_indices, class_indices, view),
        row_labels=X.index if has_index else row_indices,
    )
    return _build_figure(plot.build_panel(model, None, None), plot.build_caption(model))


def plot_confusion_matrix(result: Validation) -> go.Figure:
    """Plot the held-out counts of `result`, with true classes down and predicted classes across."""
    return _build_figure(build_heatmap_panel(_check_result(result).classes, result.classification_metrics))


def plot_roc_curve(result: Validation) -> go.Figure:
    """Plot the positive class's ROC curve with a point at the cut-off, or for more than two classes, each one's."""
    predictions = _check_result(result).predictions
    if len(result.classes) > 2:
        return _build_figure(build_roc_panel(predictions))
    positive = get_positive_class(predictions.model)
    if (roc := build_roc_curve(predictions, positive)) is None:
        raise GDAError("A ROC curve needs held-out rows of both classes.", code="too_few_rows")
    title = f"ROC curve of {escape_plot_text(result.classes[positive])} (AUC {roc.auc:.3f}), with the cut-off"
    return _build_figure(build_threshold_panel(roc, predictions.model, title))


def plot_calibration_curve(result: Validation) -> go.Figure:
    """Plot the observed proportions of `result` against its held-out probabilities, on axes of log odds."""
    return _build_figure(build_calibration_panel(_check_result(result).classes, result.calibration_metrics))


def _check_result(result: Any) -> Validation:
    if not isinstance(result, Validation):
        raise GDAError(
            f"result must come from gda.validate or study.validation; got {type(result).__name__}.",
            code="invalid_parameter",
        )
    return result


def _find_class_indices(model: Model, y: Any, row_count: int) -> Indices:
    labels, label_indices = encode_labels(y)
    if len(label_indices) != row_count:
        raise GDAError(
            f"y must have one label for each of the {row_count:,} rows of X; got {len(label_indices):,}.",
            code="invalid_shape",
        )
    return np.array([find_class_index(model.classes, label) for label in labels.tolist()], dtype=np.intp)[label_indices]


def _build_figure(panel: Panel, caption: str = "") -> go.Figure:
    """Return `panel` with what a page would supply around it: a title, the caption and a background."""
    figure, lines = go.Figure(panel.traces, panel.layout), wrap(caption, _CAPTION_LINE_LENGTH)
    top_margin = _TITLE_HEIGHT + _CAPTION_LINE_HEIGHT * (len(lines) + 2 if lines else 0)  # Boundary labels need a line.
    return figure.update_layout(
        template="plotly_white",
        height=panel.height + _EXTRA_HEIGHT + top_margin,
        margin={"t": top_margin, "r": 24},
        title={
            "text": figure.layout.title.text or panel.description,
            "subtitle": {"text": "<br>".join(lines), "font": {"size": 12}},
        },
    )
