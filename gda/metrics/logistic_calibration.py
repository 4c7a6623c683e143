"""The calibration slope and intercept: logistic regressions of a binary outcome on its predicted log odds."""

import numpy as np

from gda.metrics.confidence_intervals import UNDEFINED_ESTIMATE, Estimate, compute_sandwich_margin
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.statistical_tests import Z_95

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 30
_STEP_TOLERANCE = 1e-7
_MAX_LEVERAGE = 0.99


def estimate_slope(
    log_odds: Floats,
    outcomes: Mask,
    weights: Floats | None = None,
    subjects: Indices | None = None,
    strata: Indices | None = None,
) -> Estimate:
    """Return b of logit P(outcome) = a + b × `log_odds`, (m,). It is NaN if `log_odds` separate the `outcomes`."""
    positives, negatives = log_odds[outcomes], log_odds[~outcomes]
    if positives.min(initial=np.inf) >= negatives.max(initial=-np.inf) or negatives.min() >= positives.max():
        return UNDEFINED_ESTIMATE
    design = np.array([np.ones(len(log_odds)), log_odds - log_odds.mean()])
    return _estimate_last_coefficient(design, 0.0, outcomes, weights, subjects, strata)


def estimate_intercept(
    log_odds: Floats,
    outcomes: Mask,
    weights: Floats | None = None,
    subjects: Indices | None = None,
    strata: Indices | None = None,
) -> Estimate:
    """Return a of logit P(outcome) = a + `log_odds`, (m,). It is NaN if `outcomes` are constant."""
    if outcomes.all() or not outcomes.any():
        return UNDEFINED_ESTIMATE
    return _estimate_last_coefficient(np.ones((1, len(log_odds))), log_odds, outcomes, weights, subjects, strata)


def compute_sigmoid(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def _estimate_last_coefficient(
    design: Floats,
    offsets: Floats | float,
    outcomes: Mask,
    weights: Floats | None,
    subjects: Indices | None,
    strata: Indices | None,
) -> Estimate:
    """Return the coefficient of the last row of `design`, (r, m), with Wald's interval.

    With `weights`, the interval uses the sandwich variance within `strata`, since the information matrix is then no
    variance. With only `subjects`, it uses the sandwich variance where that is larger.
    """
    row_weights = np.ones(len(outcomes)) if weights is None else weights
    signs = np.where(outcomes, 1.0, -1.0)

    def compute_losses(coefficients: Floats) -> Floats:
        return np.logaddexp(0, -signs * (coefficients @ design + offsets))

    coefficients = np.zeros(len(design))
    losses = compute_losses(coefficients)
    for _ in range(_MAX_ITERATIONS):
        miss_probabilities = -np.expm1(-losses)
        gradients = design * (row_weights * signs * miss_probabilities)
        curvatures = row_weights * miss_probabilities * np.exp(-losses)
        covariance = np.linalg.pinv((design * curvatures) @ design.T)
        step = covariance @ gradients.sum(axis=1)
        if np.abs(step).max() < _STEP_TOLERANCE:
            break
        # Saturated probabilities have almost no curvature, so Newton's step is bounded.
        step /= max(1, np.abs(step).max() / (5 + np.abs(coefficients).max()))
        for candidate in coefficients + 0.5 ** np.arange(_MAX_HALVINGS)[:, None] * step:
            if row_weights @ ((candidate_losses := compute_losses(candidate)) - losses) < 0:
                coefficients, losses = candidate, candidate_losses
                break
        else:
            break
    margin = Z_95 * np.sqrt(covariance[-1, -1])
    if weights is not None:
        # The HC3 correction, because a few heavily weighted rows can dominate the fit.
        leverages = (curvatures * np.vecdot(design, covariance @ design, axis=0)).clip(max=_MAX_LEVERAGE)
        margin = compute_sandwich_margin(covariance[-1] @ gradients / (1 - leverages), subjects, strata)
    elif subjects is not None:
        margin = np.maximum(margin, compute_sandwich_margin(covariance[-1] @ gradients, subjects))
    return Estimate(coefficients[-1], coefficients[-1] - margin, coefficients[-1] + margin)
