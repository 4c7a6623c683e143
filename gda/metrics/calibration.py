"""How well held-out probabilities match the outcomes: scoring rules, the calibration curve and an assessment."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gda.metrics.confidence_intervals import (
    Estimate,
    divide_or_nan,
    estimate_group_proportions,
    estimate_mean_loss,
    estimate_weighted_mean,
)
from gda.metrics.logistic_calibration import compute_sigmoid, estimate_intercept, estimate_slope
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.utils.array_types import Floats, Indices, Mask

CONFIDENT_POSTERIOR = 0.99
BIN_EDGES = (0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999)

_MAX_LOG_ODDS = 36.0  # Beyond this, a probability rounds to 1 in float64.
_MAX_RATIO = 1.25  # Of a slope or of odds to the ideal value. A smaller departure is tolerated even if significant.
_MAX_CONCLUSIVE_SLOPE_RATIO = 2.0
_MIN_ERROR_COUNT, _MIN_CONFIDENT_ERROR_COUNT = 5, 2  # Wilson's lower bound is too high for fewer.
_MIN_CONFIDENT_PROPORTION = 0.9


class Assessment(Enum):
    CALIBRATED = auto()
    OVERCONFIDENT = auto()
    UNDERCONFIDENT = auto()
    BIASED = auto()  # Two classes: the positive class's probabilities are too high or too low on the whole.
    UNINFORMATIVE = auto()  # The probabilities are right on the whole, but nearly constant.
    INCONCLUSIVE = auto()


class CalibrationCurve(NamedTuple):
    """Arrays with one element for each bin between `BIN_EDGES`. Proportions are NaN in an empty bin."""

    row_counts: Indices
    mean_posterior: Floats
    observed_proportion: Estimate


class TopClassErrors(NamedTuple):
    """The errors of the most probable class in a set of rows, whatever the decision rule."""

    row_count: int
    error_count: int
    rate: Estimate
    expected_rate: float  # If the posteriors were correct.


@dataclass(frozen=True, eq=False)
class CalibrationMetrics:
    """Metrics of the held-out posteriors, with 95% intervals that are clustered by subject.

    `slope`, `intercept` and `curve` describe one binary outcome: with two classes, that a row is in class `positive`;
    with more, that it is in its most probable class.
    """

    positive: int | None  # None for more than two classes.
    log_loss: Estimate
    brier_score: Estimate  # In [0, 1] for two classes. For more, the sum over the classes, in [0, 2].
    slope: Estimate
    intercept: Estimate  # With the slope fixed at 1.
    curve: CalibrationCurve
    errors: TopClassErrors
    confident_errors: TopClassErrors  # Of the rows whose largest posterior is at least `CONFIDENT_POSTERIOR`.
    log_odds_deviation: float  # The standard deviation of the outcome's predicted log odds.
    is_weighted: bool
    has_several_classes: bool  # Among the rows.

    @property
    def assessment(self) -> Assessment:
        """The first departure that is both significant and large; otherwise whether the rows could have shown one."""
        slope, errors, confident, max_rate = self.slope, self.errors, self.confident_errors, 1 - CONFIDENT_POSTERIOR
        if not self.has_several_classes:
            return Assessment.INCONCLUSIVE
        has_excess_errors = (
            errors.error_count >= _MIN_ERROR_COUNT
            and errors.rate.low > errors.expected_rate
            and _exceeds_odds_ratio(errors.rate.value, errors.expected_rate)
        )
        has_few_errors = errors.rate.high < errors.expected_rate and _exceeds_odds_ratio(
            errors.expected_rate, errors.rate.value
        )
        if confident.error_count >= _MIN_CONFIDENT_ERROR_COUNT and confident.rate.low > max_rate:
            return Assessment.OVERCONFIDENT
        # The slope of nearly constant log odds is imprecise at any row count, and leave-one-out biases it downward.
        is_constant = self.log_odds_deviation < np.log(_MAX_RATIO)
        if slope.high < 1 and slope.value < 1 / _MAX_RATIO and not (has_few_errors or is_constant):
            return Assessment.OVERCONFIDENT
        is_shifted = self.intercept.low > 0 or self.intercept.high < 0
        if self.positive is not None and is_shifted and abs(self.intercept.value) > np.log(_MAX_RATIO):
            return Assessment.BIASED
        if has_excess_errors:
            return Assessment.OVERCONFIDENT
        if has_few_errors or (slope.low > 1 and slope.value > _MAX_RATIO):
            return Assessment.UNDERCONFIDENT
        if is_constant and self.intercept.high - self.intercept.low < 2 * np.log(_MAX_CONCLUSIVE_SLOPE_RATIO):
            return Assessment.UNINFORMATIVE
        is_slope_precise = slope.low > 1 / _MAX_CONCLUSIVE_SLOPE_RATIO and slope.high < _MAX_CONCLUSIVE_SLOPE_RATIO
        is_tail_verified = (
            confident.rate.high <= max_rate and confident.row_count >= _MIN_CONFIDENT_PROPORTION * errors.row_count
        )
        return Assessment.CALIBRATED if is_slope_precise or is_tail_verified else Assessment.INCONCLUSIVE


class _RowScores(NamedTuple):
    """Arrays (m,)."""

    log_losses: Floats
    squared_errors: Floats  # Summed over the classes.
    top_log_odds: Floats  # Of the most probable class.
    top_classes: Indices


def compute_calibration_metrics(
    predictions: OutOfFoldPredictions, positive: int = 1, weight_to_priors: bool = False
) -> CalibrationMetrics:
    """Return the metrics of `predictions`.

    positive: the index of the positive class, if there are two classes.
    weight_to_priors: weight the rows so that the class proportions equal the model's priors. Rows of a class with a
    zero prior are then omitted.
    """
    scores, class_indices, subjects = _score_rows(predictions), predictions.class_indices, predictions.subjects
    is_binary, weights = len(predictions.classes) == 2, None
    if weight_to_priors and (is_kept := predictions.model.priors[class_indices] > 0).any():
        scores, class_indices = _RowScores._make(values[is_kept] for values in scores), class_indices[is_kept]
        subjects = None if subjects is None else subjects[is_kept]
        weights = predictions.model.priors[class_indices] / np.bincount(class_indices)[class_indices]
        weights /= weights.mean()

    is_error, error_probabilities = scores.top_classes != class_indices, compute_sigmoid(-scores.top_log_odds)
    log_odds, outcomes = scores.top_log_odds, ~is_error
    if is_binary:
        log_odds, outcomes = np.where(scores.top_classes == positive, log_odds, -log_odds), class_indices == positive

    def summarize_errors(row_mask: Mask) -> TopClassErrors:
        counts, expected, observed = _summarize_groups(
            error_probabilities, is_error, row_mask.astype(np.intp), 2, weights, subjects
        )
        error_count = int(np.count_nonzero(is_error & row_mask))
        return TopClassErrors(int(counts[1]), error_count, observed.get_element(1), float(expected[1]))

    errors = summarize_errors(np.ones(len(is_error), dtype=bool))
    if weights is not None:  # Over all rows the class totals are fixed, so the sample is stratified.
        class_rates = estimate_group_proportions(is_error, class_indices, class_indices.max() + 1, subjects)
        errors = errors._replace(rate=estimate_weighted_mean(class_rates, np.bincount(class_indices, weights)))
    probabilities = compute_sigmoid(log_odds)
    sampling = weights, subjects, None if weights is None else class_indices
    centered_log_odds = log_odds - np.average(log_odds, weights=weights)
    bins = np.searchsorted(BIN_EDGES, probabilities, "right")
    return CalibrationMetrics(
        positive if is_binary else None,
        estimate_mean_loss(scores.log_losses, np.inf, *sampling),
        estimate_mean_loss(scores.squared_errors / (2 if is_binary else 1), 1 if is_binary else 2, *sampling),
        estimate_slope(log_odds, outcomes, *sampling),
        estimate_intercept(log_odds, outcomes, *sampling),
        _summarize_groups(probabilities, outcomes, bins, len(BIN_EDGES) + 1, weights, subjects),
        errors,
        summarize_errors(error_probabilities <= 1 - CONFIDENT_POSTERIOR),
        log_odds_deviation=float(np.sqrt(np.average(centered_log_odds**2, weights=weights))),
        is_weighted=weights is not None,
        has_several_classes=bool(np.ptp(class_indices)),
    )


def _score_rows(predictions: OutOfFoldPredictions) -> _RowScores:
    row_count = len(predictions.class_indices)
    log_losses, squared_errors, top_log_odds = np.empty((3, row_count))
    top_classes = np.empty(row_count, dtype=np.intp)
    for row_slice, posterior in predictions.iter_posterior_blocks():
        rows, class_indices = np.arange(len(posterior)), predictions.class_indices[row_slice]
        top_classes[row_slice] = posterior.argmax(axis=1)
        scores, top_posterior = (
            predictions.log_densities[:, row_slice].T + predictions.model.log_priors,
            posterior.max(1),
        )
        # Relative to the most probable class, so that the loss stays finite on underflow.
        log_losses[row_slice] = scores.max(axis=1) - scores[rows, class_indices] - np.log(top_posterior)
        is_top_class = top_classes[row_slice, None] == np.arange(posterior.shape[1])
        with np.errstate(divide="ignore"):
            top_log_odds[row_slice] = np.log(top_posterior) - np.log(posterior.sum(axis=1, where=~is_top_class))
        posterior[rows, class_indices] -= 1
        squared_errors[row_slice] = np.vecdot(posterior, posterior)
    return _RowScores(log_losses, squared_errors, top_log_odds.clip(max=_MAX_LOG_ODDS), top_classes)


def _summarize_groups(
    probabilities: Floats,
    outcomes: Mask,
    groups: Indices,
    group_count: int,
    weights: Floats | None,
    subjects: Indices | None,
) -> CalibrationCurve:
    """Return each group's row count, mean of `probabilities`, and proportion of `outcomes`."""
    observed = estimate_group_proportions(outcomes, groups, group_count, subjects)
    row_counts = np.bincount(groups, minlength=group_count)
    if weights is None:
        return CalibrationCurve(
            row_counts, divide_or_nan(np.bincount(groups, probabilities, group_count), row_counts), observed
        )

    def compute_mean_weights(row_mask: Mask) -> Floats:
        """Return each group's mean weight in `row_mask`, or the overall mean for a group without such rows."""
        means = divide_or_nan(*(np.bincount(groups[row_mask], w, group_count) for w in (weights[row_mask], None)))
        return np.nan_to_num(means, nan=weights[row_mask].mean() if row_mask.any() else 1.0)

    # Weighting multiplies the odds of the outcome, and both of their bounds, by the ratio of the mean weights.
    ratios = compute_mean_weights(outcomes) / compute_mean_weights(~outcomes)
    return CalibrationCurve(
        row_counts,
        divide_or_nan(*(np.bincount(groups, values, group_count) for values in (weights * probabilities, weights))),
        Estimate(*(ratios * values / (ratios * values + (1 - values)) for values in observed)),
    )


def _exceeds_odds_ratio(larger: float, smaller: float) -> bool:
    return larger * (1 - smaller) > _MAX_RATIO * smaller * (1 - larger)
