"""The decision rule, which maps posteriors to classes under misclassification costs and a reject option."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices

UNSURE = -1  # The class index of a rejected case.

MAX_LOG_RATIO = 690.0  # Beyond this a ratio of costs or of likelihoods overflows.


@dataclass(frozen=True)
class Rule:
    """Decides the class of maximum posterior, or of minimum expected cost. A threshold is a ratio of two costs."""

    costs: tuple[tuple[float, ...], ...] | None = None  # [true class][decided class]
    positive: int | None = None  # The index of the class that a threshold refers to. It affects no decision.
    certainty: float = 0.0  # A case is unsure if the cost-weighted posterior of its decided class is below this.
    # A requested sensitivity for `positive`, and the log likelihood ratio that gives it. They determine `costs`.
    # Until the ratio has been tuned on a model's scores, the rule is only a request, and using it raises `GDAError`.
    sensitivity: float | None = None
    log_likelihood_ratio: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.certainty < 1:
            raise GDAError(f"certainty must be in [0, 1); got {self.certainty}.", code="invalid_parameter")
        if self.sensitivity is not None:
            is_proportion = isinstance(self.sensitivity, Real) and 0 < self.sensitivity <= 1
            if not is_proportion or self.positive not in (0, 1):
                raise GDAError(
                    f"sensitivity must be in (0, 1], for one of two classes; got {self.sensitivity!r}.",
                    code="invalid_parameter",
                )
            object.__setattr__(self, "sensitivity", float(self.sensitivity))
        if self.costs is not None:
            costs = np.asarray(self.costs, dtype=np.float64)
            is_zero_one_loss = np.array_equal(costs, 1 - np.eye(len(costs)))
            object.__setattr__(self, "costs", None if is_zero_one_loss else tuple(map(tuple, costs.tolist())))

    @classmethod
    def from_threshold(cls, positive: int, threshold: float, certainty: float = 0.0) -> Rule:
        """Return the two-class rule that decides class `positive` if its posterior exceeds `threshold`.

        A false positive costs 1. Raises `GDAError` unless `threshold` is in (0, 1).
        """
        if not 0 < threshold < 1:
            raise GDAError(f"The cut-off must be in (0, 1); got {threshold}.", code="invalid_parameter")
        return cls(_build_binary_costs(positive, (1 - threshold) / threshold), positive, certainty)

    def with_sensitivity(self, positive: int, sensitivity: float) -> Rule:
        """Return a request for `sensitivity` in class `positive`, with the same `certainty`."""
        return Rule(positive=positive, certainty=self.certainty, sensitivity=sensitivity)

    @property
    def without_sensitivity(self) -> Rule:
        """The rule with the same costs, which no longer follow the priors."""
        return replace(self, sensitivity=None, log_likelihood_ratio=None)

    def apply_priors(self, priors: Floats) -> Rule:
        """Return the rule whose costs put the threshold at `log_likelihood_ratio` under `priors`, if it has one."""
        self._check_threshold()
        if self.log_likelihood_ratio is None or self.positive is None:
            return self
        with np.errstate(divide="ignore"):
            log_odds = self.log_likelihood_ratio + np.log(priors[self.positive]) - np.log(priors[1 - self.positive])
        miss_cost = float(np.exp(-np.clip(log_odds, -MAX_LOG_RATIO, MAX_LOG_RATIO)))
        return replace(self, costs=_build_binary_costs(self.positive, miss_cost))

    def get_cost_matrix(self, class_count: int) -> Floats:
        """Return the costs (K, K), which default to zero-one loss."""
        self._check_threshold()
        return 1 - np.eye(class_count) if self.costs is None else np.array(self.costs)

    def compute_threshold(self, positive: int) -> float:
        """Return the posterior above which class `positive` is decided, for two classes."""
        class_weights = self.compute_class_weights(2)
        return float(class_weights[1 - positive] / class_weights.sum())

    def compute_unsure_band(self, positive: int) -> tuple[float, float]:
        """Return the interval of posteriors of class `positive` in which a case is unsure, for two classes."""
        threshold, certainty = self.compute_threshold(positive), max(self.certainty, 0.5)
        lower, upper = (
            threshold * level / (threshold * level + (1 - threshold) * (1 - level))
            for level in (1 - certainty, certainty)
        )
        return lower, upper

    def choose_classes(self, posterior: Floats) -> Indices:
        """Return the best class index (n,) for `posterior` (n, K), ignoring `certainty`. Ties go to the first."""
        self._check_threshold()
        return posterior.argmax(axis=1) if self.costs is None else (posterior @ np.array(self.costs)).argmin(axis=1)

    def decide(self, posterior: Floats) -> Indices:
        """Return the result of `choose_classes`, with `UNSURE` for the cases below `certainty`."""
        decisions = self.choose_classes(posterior)
        if self.certainty:
            weighted = posterior * self.compute_class_weights(posterior.shape[1])
            decisions[weighted[np.arange(len(decisions)), decisions] < self.certainty * weighted.sum(axis=1)] = UNSURE
        return decisions

    def compute_class_weights(self, class_count: int) -> Floats:
        """Return each true class's total excess cost of a wrong decision (K,), or ones if all are zero."""
        costs = self.get_cost_matrix(class_count)
        class_weights = (costs - costs.diagonal()[:, None]).sum(axis=1).clip(min=0)
        return class_weights if class_weights.any() else np.ones(class_count)

    def _check_threshold(self) -> None:
        if self.sensitivity is not None and self.log_likelihood_ratio is None:
            raise GDAError(
                f"A rule with sensitivity={self.sensitivity:g} has no threshold until it is tuned on held-out rows. "
                "Give the sensitivity to gda.fit.",
                code="invalid_parameter",
            )


def _build_binary_costs(positive: int, miss_cost: float) -> tuple[tuple[float, ...], ...]:
    """Return the costs under which a false positive costs 1, and a false negative `miss_cost`."""
    return ((0.0, 1.0), (miss_cost, 0.0)) if positive else ((0.0, miss_cost), (1.0, 0.0))
