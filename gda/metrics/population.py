"""Predictive values and expected cost of a classifier in a population with a given prevalence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gda.metrics.confidence_intervals import divide_or_nan
from gda.utils.array_types import Floats


@dataclass(frozen=True, eq=False)
class PopulationMetrics:
    """One-vs-rest metrics. Arrays are (K,), and NaN where the denominator is zero."""

    error: float
    expected_cost: float  # Per case.
    sensitivity: Floats
    specificity: Floats
    positive_predictive_value: Floats
    negative_predictive_value: Floats
    false_negatives_per_1000: Floats
    false_positives_per_1000: Floats


def compute_population_metrics(decision_rates: Any, prevalence: Any, costs: Any = None) -> PopulationMetrics:
    """Return the metrics of `decision_rates`, P(decided j | true i), (K, K), at `prevalence`, (K,).

    `costs`, (K, K), defaults to 0-1 loss.
    """
    decision_rates, prevalence = np.asarray(decision_rates, dtype=np.float64), np.asarray(prevalence, dtype=np.float64)
    off_diagonal = 1 - np.eye(len(decision_rates))
    joint = np.where(prevalence[:, None] > 0, prevalence[:, None] * decision_rates, 0) / prevalence.sum()
    true_positives, true_negatives = joint.diagonal(), (off_diagonal @ joint @ off_diagonal).diagonal()
    false_negatives, false_positives = (joint * off_diagonal).sum(axis=1), (joint * off_diagonal).sum(axis=0)
    return PopulationMetrics(
        error=float(false_negatives.sum()),
        expected_cost=float((joint * (off_diagonal if costs is None else costs)).sum()),
        sensitivity=decision_rates.diagonal(),
        specificity=divide_or_nan(true_negatives, true_negatives + false_positives),
        positive_predictive_value=divide_or_nan(true_positives, true_positives + false_positives),
        negative_predictive_value=divide_or_nan(true_negatives, true_negatives + false_negatives),
        false_negatives_per_1000=1000 * false_negatives,
        false_positives_per_1000=1000 * false_positives,
    )
