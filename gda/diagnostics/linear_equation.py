"""A linear model's decision between two classes, as a weighted sum of terms and a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gda.core.decision import Rule
from gda.core.model import Model
from gda.core.remedies import DO_NOT_CALIBRATE
from gda.diagnostics.encoded_cases import iter_encoded_blocks
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import quote_name

_DIGIT_COUNTS = range(4, 17)
_LOG_ODDS_TOLERANCE = 0.05  # Keeps a posterior accurate to about one percentage point.


@dataclass(frozen=True, eq=False)
class LinearEquation:
    """Decides class `a` if `terms @ weights` is above `high`, and class `b` if it is below `low`."""

    a: int
    b: int
    weights: Floats  # (q,)
    low: float
    high: float  # Equal to `low` unless the rule has an unsure band.
    offset: float  # `terms @ weights - offset` is the log odds of `a` against `b`.

    def round_coefficients(self, digits: int) -> LinearEquation:
        low, high, offset, *weights = (
            float(f"{x:.{digits}g}") for x in (self.low, self.high, self.offset, *self.weights)
        )
        return replace(self, weights=np.array(weights), low=low, high=high, offset=offset)

    def orient_weights(self) -> LinearEquation:
        """Return the equation, negated with `a` and `b` swapped if most weights are negative.

        With equal counts of both signs, the first nonzero weight becomes positive.
        """
        signs = np.sign(self.weights[self.weights != 0])
        if (signs.sum() or signs[:1].sum()) >= 0:
            return self
        # Subtraction from 0 avoids a negative zero.
        return LinearEquation(self.b, self.a, 0 - self.weights, 0 - self.high, 0 - self.low, 0 - self.offset)

    def classify_rows(self, terms: Floats) -> Indices:
        """Return for each row of `terms`, (n, q), 1 for class `a`, −1 for `b`, and 0 if unsure or incomplete."""
        sums = terms @ self.weights
        return (sums > self.high).astype(np.int8) - (sums < self.low)


def build_linear_equation(model: Model, a: int, b: int) -> LinearEquation:
    """Return the equation between classes `a` and `b`, under the model's priors and their pairwise costs.

    Most of its weights are positive, so its `a` and `b` may be swapped.

    Raises `GDAError` for a nonlinear or calibrated model, or if a zero prior or cost makes the decision constant.
    """
    if not model.uncalibrated.is_linear:
        raise GDAError(
            "Only a linear model has one equation: LDA, with one Gaussian for each class.", code="unsupported_operation"
        )
    if model.is_calibrated:
        raise GDAError(
            "Calibration bends the boundary, so no linear equation decides as this model does.",
            DO_NOT_CALIBRATE,
            code="unsupported_operation",
        )
    if len(model.classes) == 2:
        thresholds = np.array(model.rule.compute_unsure_band(a))
    else:
        costs = model.rule.get_cost_matrix(len(model.classes))[np.ix_([a, b], [a, b])]
        thresholds = np.full(2, Rule(tuple(map(tuple, costs))).compute_threshold(0))
    if not (model.priors[[a, b]].all() and ((thresholds > 0) & (thresholds < 1)).all()):
        raise GDAError(
            f"With a prior or a cost of zero, no measurement can change the choice between "
            f"{quote_name(model.classes[a])} and {quote_name(model.classes[b])}.",
            code="invalid_parameter",
        )
    mean_a, mean_b = model.means[[a, b]]
    (weights,) = model.gaussians.solve_system(a, (mean_a - mean_b)[None])
    offset = float(weights @ (mean_a + mean_b) / 2 - model.log_priors[a] + model.log_priors[b])
    low, high = offset + np.log(thresholds / (1 - thresholds))
    return LinearEquation(a, b, weights, float(low), float(high), offset).orient_weights()


def round_equation(exact: LinearEquation, model: Model, X: Any) -> LinearEquation:
    """Return `exact` rounded to the fewest digits that preserve the decisions and log odds of every row of `X`."""

    def is_equivalent(rounded: LinearEquation, terms: Floats) -> bool:
        log_odds_errors = terms @ (rounded.weights - exact.weights) - (rounded.offset - exact.offset)
        return not (np.abs(log_odds_errors) > _LOG_ODDS_TOLERANCE).any() and np.array_equal(
            rounded.classify_rows(terms), exact.classify_rows(terms)
        )

    candidates = map(exact.round_coefficients, _DIGIT_COUNTS)
    return next(
        (
            rounded
            for rounded in candidates
            if all(is_equivalent(rounded, terms) for _, terms in iter_encoded_blocks(model, X))
        ),
        exact,
    )
