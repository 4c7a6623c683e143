"""The section “Can the probabilities be trusted?”, for the Evaluate page and the report."""

import math

from gda.errors import Note, Remedy
from gda.metrics.calibration import CONFIDENT_POSTERIOR, Assessment, CalibrationMetrics
from gda.metrics.confidence_intervals import Estimate
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.presentation.charts.calibration_curve import build_calibration_panel
from gda.presentation.charts.performance_curves import build_roc_panel
from gda.presentation.charts.scene import Panel
from gda.presentation.tables.result_table import Field, ResultTable, format_text
from gda.presentation.text_format import format_fixed, format_percent
from gda.utils.array_types import Labels
from gda.utils.formatting import format_count, quote_name

_CALIBRATE = Remedy("Calibrate the model", {"calibrate": True})

TITLE = "Can the probabilities be trusted?"
CURVE_CAPTION = (
    "Well calibrated probabilities have bars that cross the dotted line. The axes are in log odds; "
    "a hollow mark is a proportion of 0 or 1."
)


def describe_assessment(predictions: OutOfFoldPredictions, metrics: CalibrationMetrics) -> Note:
    """Return the answer and its evidence, with the remedy of calibration if an uncalibrated model fails."""
    errors, assessment = metrics.errors, metrics.assessment
    answer = {
        Assessment.CALIBRATED: "Yes, as far as the held-out rows can show",
        Assessment.OVERCONFIDENT: "No, the probabilities are overconfident",
        Assessment.UNDERCONFIDENT: "No, the probabilities are underconfident",
        Assessment.BIASED: f"No, the probabilities of {_describe_outcome(predictions.classes, metrics)} are too "
        + ("low" if metrics.intercept.value > 0 else "high"),
        Assessment.UNINFORMATIVE: "The probabilities hardly vary between rows, so they add little to the priors",
        Assessment.INCONCLUSIVE: "There are too few rows to tell, though they show no clear fault"
        if metrics.has_several_classes
        else "Rows of one class alone cannot tell",
    }[assessment]
    sentences = [
        f"{answer}{_describe_confident_errors(metrics)}.",
        f"The probabilities imply an error rate of {format_percent(errors.expected_rate)} for the likeliest class, "
        f"and it was {_format_rate(errors.rate)}.",
    ]
    if metrics.is_weighted:
        sentences.append("The rates and the table are weighted to your priors.")
    elif assessment is Assessment.BIASED:
        sentences.append("If these rows have other class proportions than the training rows, set the priors to them.")
    has_fault = assessment in (Assessment.OVERCONFIDENT, Assessment.UNDERCONFIDENT, Assessment.BIASED)
    can_improve = has_fault and not predictions.model.is_calibrated
    return Note(" ".join(sentences), _CALIBRATE if can_improve else None)


def build_metrics_table(classes: Labels, metrics: CalibrationMetrics) -> ResultTable:
    estimates = {
        "Log loss": metrics.log_loss,
        "Brier score": metrics.brier_score,
        "Calibration slope": metrics.slope,
        "Calibration intercept": metrics.intercept,
    }
    columns = zip(("Estimate", "95% from", "95% to"), zip(*estimates.values(), strict=True), strict=True)
    fields = [Field(name, values, format_fixed) for name, values in columns]
    note = (
        "Lower is better for the log loss and the Brier score. The slope and the intercept are for the log odds of "
        f"{_describe_outcome(classes, metrics)}, and ideally 1 and 0. A slope below 1 means probabilities that are too "
        "extreme; an intercept below 0, too high."
    )
    if math.isnan(metrics.slope.value):
        note += " The slope has no estimate, since the probabilities separate the outcomes completely."
    return ResultTable("Probability metrics", [Field("Figure", list(estimates), format_text), *fields], note)


def build_panels(predictions: OutOfFoldPredictions, metrics: CalibrationMetrics) -> list[Panel]:
    """Return the calibration curve and, for more than two classes, the one-vs-rest ROC curves."""
    roc_panels = [build_roc_panel(predictions)] if metrics.positive is None else []
    return [build_calibration_panel(predictions.classes, metrics), *roc_panels]


def build_report_items(
    predictions: OutOfFoldPredictions, metrics: CalibrationMetrics
) -> list[str | ResultTable | Panel]:
    calibration_panel, *roc_panels = build_panels(predictions, metrics)
    return [
        *roc_panels,
        f"{TITLE} {describe_assessment(predictions, metrics)}",
        build_metrics_table(predictions.classes, metrics),
        calibration_panel,
        CURVE_CAPTION,
    ]


def _describe_confident_errors(metrics: CalibrationMetrics) -> str:
    """Return a clause, with its leading punctuation, on the rows with a posterior of `CONFIDENT_POSTERIOR` or more."""
    errors = metrics.confident_errors
    if not errors.row_count:
        return f"; no row was given {CONFIDENT_POSTERIOR} or more"
    if metrics.is_weighted:  # The row counts do not give the weighted rate, so they are omitted.
        value, low, high = (f"{1000 * rate:,.0f}" for rate in errors.rate)
        return (
            f"; at your priors, {value} in 1,000 calls at {CONFIDENT_POSTERIOR} or more would be wrong "
            f"(95% interval {low} to {high})"
        )
    return (
        f"; of {format_count(errors.row_count, 'call')} at {CONFIDENT_POSTERIOR} or more, {errors.error_count:,} "
        f"{'was' if errors.error_count == 1 else 'were'} wrong, a rate of "
        f"{_format_rate(errors.rate)}"
    )


def _describe_outcome(classes: Labels, metrics: CalibrationMetrics) -> str:
    return "each row's likeliest class" if metrics.positive is None else quote_name(classes[metrics.positive])


def _format_rate(rate: Estimate) -> str:
    return f"{format_percent(rate.value)} (95% interval {format_percent(rate.low)} to {format_percent(rate.high)})"
