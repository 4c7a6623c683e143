"""Tuning of the binary decision threshold on held-out rows, and cross-validation of that threshold."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from gda.core.decision import Rule
from gda.core.model import Model
from gda.errors import GDAError
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.roc import RocCurve, iter_roc_curves

_MAX_READABLE_RATIO = 15.0  # Far above this log likelihood ratio, the posterior threshold rounds to 1.
_MAX_FOLD_COUNT = 10  # More folds, as in leave-one-out, are merged for tuning thresholds.
_NEGATIVE_CLASS_PATTERN = re.compile(
    r"0|[-−](ve)?|false|no|neg(ative)?|controls?|ctrl|healthy|normal|benign|absent", re.IGNORECASE
)


def get_positive_class(model: Model) -> int:
    """Return the index of the positive class of a binary model.

    It is `model.rule.positive` if set. Otherwise, if one class has a negative name such as "control", it is the other;
    failing that, the minority class.
    """
    if model.rule.positive is not None:
        return model.rule.positive
    is_first_negative, is_second_negative = (
        bool(_NEGATIVE_CLASS_PATTERN.fullmatch(str(name))) for name in model.classes[:2]
    )
    if is_first_negative != is_second_negative:
        return 1 if is_first_negative else 0
    return 0 if model.class_counts is not None and model.class_counts[0] < model.class_counts[1] else 1


def convert_to_log_likelihood_ratio(model: Model, threshold: float) -> float:
    """Return the log likelihood ratio at which the positive class's posterior equals `threshold`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.log(threshold) - np.log1p(-threshold) - _compute_prior_log_odds(model))


def build_roc_curve(predictions: OutOfFoldPredictions, positive: int) -> RocCurve | None:
    """Return the curve of class `positive`, or None unless it and another class have held-out rows."""
    return next(islice(iter_roc_curves(predictions), positive, None))


def tune_rule(rule: Rule, predictions: OutOfFoldPredictions) -> Rule:
    """Return `rule` with the threshold that gives its sensitivity on `predictions`; unchanged if it requests none.

    Raises `GDAError` if a class has no held-out row.
    """
    if rule.sensitivity is None or rule.positive is None:
        return rule
    if (roc := build_roc_curve(predictions, rule.positive)) is None:
        raise GDAError(
            f"sensitivity={rule.sensitivity:g} needs held-out rows of both classes, but one class has too few rows. "
            "Set a cut-off or costs instead.",
            code="too_few_rows",
        )
    return replace(rule, log_likelihood_ratio=find_threshold(roc, rule.sensitivity))


def apply_fold_thresholds(
    predictions: OutOfFoldPredictions, inner_predictions: Mapping[int, OutOfFoldPredictions] | None = None
) -> OutOfFoldPredictions:
    """Return `predictions` with each fold's threshold tuned without its rows, for the sensitivity of their rule.

    A fold's threshold is tuned on its `inner_predictions`. The default needs no refit: it uses the other folds' scores,
    which must come from the same fit options, and leaves `thresholds` None if one fold has all the positive rows.
    """
    rule, folds = predictions.model.rule, predictions.folds
    assert rule.sensitivity is not None
    thresholds = np.empty(len(folds))
    if inner_predictions is not None:
        for fold, inner in inner_predictions.items():
            thresholds[folds == fold] = tune_rule(rule, inner).log_likelihood_ratio
        return replace(predictions, thresholds=thresholds)
    positive = get_positive_class(predictions.model)
    scores = np.nan_to_num(predictions.log_densities[positive] - predictions.log_densities[1 - positive])
    is_positive = predictions.class_indices == positive
    folds = (np.random.default_rng(0).permutation(folds.max() + 1) % _MAX_FOLD_COUNT)[folds]
    for fold in range(_MAX_FOLD_COUNT):
        train_mask = folds != fold
        roc = RocCurve(scores[train_mask], is_positive[train_mask])
        if not len(roc.positive_scores):
            return predictions
        thresholds[~train_mask] = find_threshold(roc, rule.sensitivity)
    return replace(predictions, thresholds=thresholds)


def find_threshold(roc: RocCurve, sensitivity: float) -> float:
    """Return a log likelihood ratio with at least `sensitivity` on `roc`, and the fewest false positives.

    It lies midway between the lowest positive score that must exceed it and the next negative score below.
    """
    high = roc.positive_scores[-max(math.ceil(sensitivity * len(roc.positive_scores) - 1e-9), 1)]
    lower_count = roc.negative_scores.searchsorted(high)
    low = roc.negative_scores[lower_count - 1] if lower_count else high - 2
    midpoint = float(low / 2 + high / 2)
    return min(midpoint, _MAX_READABLE_RATIO) if low < _MAX_READABLE_RATIO else midpoint


def find_nearest_sensitivity(roc: RocCurve, false_positive_rate: float, true_positive_rate: float) -> float:
    """Return the sensitivity at the vertex of `roc` nearest to the given rates, rounded down to 0.1%, and above 0."""
    false_positive_rates, true_positive_rates = roc.compute_rates(roc.sample_thresholds(2_000))
    distances = np.hypot(false_positive_rates - false_positive_rate, true_positive_rates - true_positive_rate)
    return max(math.floor(1000 * true_positive_rates[distances.argmin()] + 1e-9), 1) / 1000


def _compute_prior_log_odds(model: Model) -> float:
    positive = get_positive_class(model)
    return float(model.log_priors[positive] - model.log_priors[1 - positive])
