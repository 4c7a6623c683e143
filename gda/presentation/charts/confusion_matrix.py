"""The confusion matrix of the held-out rows, and the tables of rates and errors that derive from it."""

import numpy as np

from gda.data.table import Table
from gda.metrics.classification import ClassificationMetrics, RowPosteriors, find_misclassified_rows
from gda.metrics.confidence_intervals import Estimate, divide_or_nan
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.population import compute_population_metrics
from gda.presentation.charts.scene import Panel
from gda.presentation.style import build_axis, build_labels, build_layout
from gda.presentation.tables.html_table import Html, render_class_label, render_table
from gda.presentation.tables.result_table import (
    CORNER_HEADING,
    Field,
    ResultTable,
    build_class_field,
    build_class_table,
    build_lazy_table,
    build_matrix_fields,
    format_integer,
    format_text,
)
from gda.presentation.text_format import (
    escape_plot_text,
    format_fixed,
    format_percent,
    format_probability,
    sort_indices_naturally,
)
from gda.utils.array_types import Floats, Indices, Labels

_CORRECT_RGB, _ERROR_RGB, _UNSURE_RGB = "31,131,207", "213,94,0", "128,128,128"
_MAX_OPACITY = 0.6  # Keeps a cell's text legible in both themes.
_MAX_ANNOTATED_CLASSES = 16  # With more classes, counts appear only on hover.
_MAX_LABELED_CLASSES = 32  # With more classes, some tick labels are skipped.
_MAX_PAIRS = 10


def build_confusion_table(classes: Labels, performance: ClassificationMetrics, title: str = "") -> ResultTable:
    order, names, counts = _sort_confusion_matrix(classes, performance)
    fields = [build_class_field(CORNER_HEADING, classes, order), *build_matrix_fields(names, counts, format_integer)]
    return ResultTable(title or "Held-out confusion", fields, max_columns=len(fields))


def build_shaded_table(classes: Labels, performance: ClassificationMetrics, title: str = "") -> Html:
    """Return the confusion matrix as an HTML table with shaded cells, for a small number of classes."""
    order, names, counts = _sort_confusion_matrix(classes, performance)
    intensities = _compute_intensities(counts)

    def format_cell(i: int, j: int) -> Html:
        rgb = _UNSURE_RGB if j == len(order) else _CORRECT_RGB if i == j else _ERROR_RGB
        background = f"rgba({rgb},{_MAX_OPACITY * abs(intensities[i, j]):.2f})"
        return Html(f'<span class="gda-shaded" style="background:{background}">{counts[i, j]:,}</span>')

    rows = [
        [render_class_label(k, classes[k]), *(format_cell(i, j) for j in range(len(names)))]
        for i, k in enumerate(order)
    ]
    return render_table([CORNER_HEADING, *names], rows, title)


def build_heatmap_panel(classes: Labels, performance: ClassificationMetrics, title: str = "") -> Panel:
    """Return the confusion matrix as a heatmap, for any number of classes."""
    order, names, counts = _sort_confusion_matrix(classes, performance)
    color_scale = [
        [0, f"rgba({_ERROR_RGB},{_MAX_OPACITY})"],
        [0.5, f"rgba({_ERROR_RGB},0)"],
        [0.5, f"rgba({_CORRECT_RGB},0)"],
        [1, f"rgba({_CORRECT_RGB},{_MAX_OPACITY})"],
    ]
    ticks = np.array(_deduplicate_names([escape_plot_text(name, 16) for name in names]))
    heatmap = {
        "type": "heatmap",
        "x": ticks.tolist(),
        "y": ticks[: len(order)].tolist(),
        "z": _compute_intensities(counts).round(2).tolist(),
        "text": counts.tolist(),
        "hovertemplate": "True %{y}<br>Predicted %{x}<br>Rows: %{text}<extra></extra>",
        "colorscale": color_scale,
        "zmin": -1,
        "zmax": 1,
        "showscale": False,
    }
    true_indices, predicted_indices = np.nonzero(np.full(counts.shape, len(order) <= _MAX_ANNOTATED_CLASSES))
    count_labels = [f"{row_count:,}" for row_count in counts[true_indices, predicted_indices].tolist()]
    font = {"size": 14 if len(order) < 8 else 10}
    annotations = build_labels(
        ticks[predicted_indices], ticks[true_indices], count_labels, "middle center", textfont=font
    )
    axis_style, height = {"type": "category", "showgrid": False, "ticks": ""}, 350
    if _MAX_ANNOTATED_CLASSES < len(order) <= _MAX_LABELED_CLASSES:
        axis_style, height = axis_style | {"dtick": 1, "tickfont": {"size": 10}}, 160 + 12 * len(order)
    x_axis = build_axis("Predicted", (-0.5, len(names) - 0.5)) | axis_style
    y_axis = build_axis("True class", (len(order) - 0.5, -0.5)) | axis_style
    return Panel(
        "Confusion matrix",
        [heatmap, annotations],
        build_layout(x_axis, y_axis, title or "Confusion matrix"),
        height=height,
    )


def build_class_rates_table(classes: Labels, performance: ClassificationMetrics) -> ResultTable:
    """Return each class's sensitivity and precision, with 95% intervals."""
    fields = [
        Field("Sensitivity", performance.sensitivity.value, format_percent),
        Field("95% interval", _format_intervals(performance.sensitivity), format_text),
        Field("Precision", performance.precision.value, format_percent),
        Field("95% interval", _format_intervals(performance.precision), format_text),
    ]
    note = "Sensitivity: the proportion of a class's rows that are found. Precision: how often that answer is right."
    return build_class_table("By class", classes, fields, note)


def build_binary_rates_table(
    classes: Labels, performance: ClassificationMetrics, positive: int, auc: Estimate, priors: Floats | None
) -> ResultTable:
    """Return sensitivity, specificity, PPV, NPV and AUC; with `priors`, also the rates in that population."""
    order = [positive, 1 - positive]
    recall, precision = performance.sensitivity.get_element(order), performance.precision.get_element(order)

    def build_field(name: str, precisions: Floats) -> Field:
        return Field(name, [*map(format_percent, [*recall.value, *precisions]), format_fixed(auc.value)], format_text)

    auc_interval = "–" if np.isnan(auc.low) else f"{format_fixed(auc.low)}–{format_fixed(auc.high)}"
    fields = [
        Field("Measure", ["Sensitivity", "Specificity", "Precision (PPV)", "Precision (NPV)", "AUC"], format_text),
        build_class_field("Class", classes, [*order, *order, -1]),
        build_field("Held out" if priors is None else "As sampled", precision.value),
        Field("95% interval", [*_format_intervals(recall), *_format_intervals(precision), auc_interval], format_text),
    ]
    if priors is not None:
        fields.append(
            build_field(
                "Your priors",
                compute_population_metrics(
                    performance.decision_rates, performance.compute_decided_proportions(priors)
                ).positive_predictive_value[order],
            )
        )
    return ResultTable(
        "", fields, "All but the AUC count decided rows only." if performance.unsure_counts.any() else ""
    )


def build_population_table(classes: Labels, performance: ClassificationMetrics, priors: Floats) -> ResultTable:
    population_rates = compute_population_metrics(
        performance.decision_rates, performance.compute_decided_proportions(priors)
    )
    fields = [
        Field("Prior", priors, format_percent),
        Field("Specificity", population_rates.specificity, format_percent),
        Field("Positive predictive value", population_rates.positive_predictive_value, format_percent),
        Field("Negative predictive value", population_rates.negative_predictive_value, format_percent),
        Field("Misses per 1,000", population_rates.false_negatives_per_1000, _format_one_decimal),
        Field("False alarms per 1,000", population_rates.false_positives_per_1000, _format_one_decimal),
    ]
    note = "Each class against the rest, among decided cases: the held-out rows, weighted to your priors."
    return build_class_table("In your population", classes, fields, note)


def build_confused_pairs_table(classes: Labels, performance: ClassificationMetrics) -> ResultTable:
    first, second = performance.find_confused_pairs()[:_MAX_PAIRS].T
    a_as_b_counts, b_as_a_counts = (
        performance.confusion_matrix[first, second],
        performance.confusion_matrix[second, first],
    )
    fields = [
        build_class_field("Class A", classes, first),
        build_class_field("Class B", classes, second),
        Field("A predicted as B", a_as_b_counts, format_integer),
        Field("B predicted as A", b_as_a_counts, format_integer),
        Field("Of all errors", divide_or_nan(a_as_b_counts + b_as_a_counts, performance.error_count), format_percent),
    ]
    return ResultTable("Most confused pairs", fields)


def build_misclassified_table(
    predictions: OutOfFoldPredictions, posteriors: RowPosteriors, source: Table, lines: Indices
) -> ResultTable:
    misclassified_rows, classes = find_misclassified_rows(predictions, posteriors), predictions.model.classes

    def build_fields(row_slice: slice) -> list[Field]:
        rows = misclassified_rows[row_slice]
        line_numbers = lines[predictions.row_indices[rows]]
        names = source.get_row_names(line_numbers)
        return [
            Field("Line", line_numbers, format_text),
            *([Field("ID", names, format_text)] if names else []),
            build_class_field("True class", classes, predictions.class_indices[rows]),
            build_class_field("Predicted", classes, predictions.decisions[rows]),
            Field("P(predicted)", posteriors.decided_class[rows], format_probability),
            Field("P(true)", posteriors.true_class[rows], format_probability),
        ]

    return build_lazy_table("Misclassified rows", len(misclassified_rows), build_fields, "The lowest P(true) first.")


def _sort_confusion_matrix(
    classes: Labels, performance: ClassificationMetrics
) -> tuple[list[int], list[object], Indices]:
    """Return the class indices in natural order, the column names and the counts, with any unsure column last."""
    order = sort_indices_naturally(classes)
    names, counts = classes[order].tolist(), performance.confusion_matrix[np.ix_(order, order)]
    if performance.unsure_counts.any():
        return order, [*names, "Unsure"], np.column_stack([counts, performance.unsure_counts[order]])
    return order, names, counts


def _compute_intensities(counts: Indices) -> Floats:
    """Return the square roots of the row proportions, which emphasize rare errors, negated off the diagonal."""
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1))
    return np.where(np.eye(len(counts), counts.shape[1]), roots, -roots)


def _deduplicate_names(names: list[str]) -> list[str]:
    """Number all `names` if any two are equal, because Plotly merges categories with the same text."""
    return names if len(set(names)) == len(names) else [f"{i}. {name}" for i, name in enumerate(names, 1)]


def _format_intervals(estimate: Estimate) -> list[str]:
    bounds = zip(estimate.low, estimate.high, strict=True)
    return [
        "–" if np.isnan(low) else f"{format_percent(low).rstrip('%')}–{format_percent(high)}" for low, high in bounds
    ]


def _format_one_decimal(value: float) -> str:
    return format_fixed(value, 1)
