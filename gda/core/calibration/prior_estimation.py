"""The class proportions of an unlabeled batch, by EM and an adjustment for the errors of out-of-fold rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gda.core.calibration.drift import DriftReference
from gda.core.feature_matrix import FeatureMatrix
from gda.core.preprocessing.encoding import Encoding
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices
from gda.utils.linalg import apply_column_softmax
from gda.utils.statistical_tests import Z_95

_MAX_DEFICIT = 12  # Of a rounded log density below its row's largest.

_RULE_OF_THREE = 3  # With no case in n rows, a proportion is below 3/n at 95% confidence.
_MAX_HISTOGRAM_CELLS = 2**18
_MAX_BATCH_CELLS, _MIN_SAMPLE_ROWS = 2_000_000, 200  # Cells are rows × (classes + terms).
_EM_TOLERANCE = 1e-7
_MAX_EM_OPERATIONS, _MAX_EM_ITERATIONS = 1e8, 2_000  # Operations are classes × rows × iterations.
_MIN_CLASS_ROWS = 0.5  # Rows' worth of each estimate, because a prior of 0 makes a class impossible.
_UNIFORM_WEIGHT = 0.1  # Of equal priors in those of the adjustment, so that no class's posterior is always 0.


@dataclass(frozen=True, eq=False)
class PriorEstimate:
    """The estimated class proportions of a batch, each (K,), with 95% intervals for the population it came from."""

    priors: Floats
    lower: Floats
    upper: Floats
    drifted_features: tuple[str, ...] = ()  # If there are any, the classes have changed and the estimate is invalid.


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    """The counts of each class's out-of-fold rows in cells of their calibrated log densities. It holds no row."""

    deficits: Indices  # (K, cells): how far each class's log density is below the largest, in [0, `_MAX_DEFICIT`]
    class_indices: Indices  # (cells,): the true class
    counts: Indices  # (cells,)

    @classmethod
    def from_rows(cls, log_densities: Floats, class_indices: Indices) -> ScoreHistogram | None:
        """Count the rows of `log_densities` (K, n). Returns None if a class has none, or the cells are too many."""
        cells, counts = np.unique(
            np.vstack([class_indices, _round_deficits(log_densities)]), axis=1, return_counts=True
        )
        if cells.size > _MAX_HISTOGRAM_CELLS or len(np.unique(class_indices)) < len(log_densities):
            return None
        return cls(cells[1:], cells[0], counts)


def estimate_batch_priors(
    terms: FeatureMatrix,
    encoding: Encoding,
    compute_log_densities: Callable[[Floats], Floats],
    histogram: ScoreHistogram | None,
    reference: DriftReference,
) -> PriorEstimate:
    """Estimate the class proportions of `terms` (n, q), and test each feature for drift from `reference`.

    compute_log_densities: maps terms (n, q) to log densities (n, K), calibrated if there is a `histogram`.

    Uses a random sample of a batch above `_MAX_BATCH_CELLS`. Raises `GDAError` if no row has a value.
    """
    if len(terms) > (max_rows := max(_MAX_BATCH_CELLS // sum(reference.class_means.shape), _MIN_SAMPLE_ROWS)):
        terms = terms.take_rows(np.sort(np.random.default_rng(0).choice(len(terms), max_rows, replace=False)))
    rows = terms.to_array()
    terms.check_finite(0, rows)
    if not len(rows := rows[~np.isnan(rows).all(axis=1)]):
        raise GDAError("There are no values to estimate the class proportions from.", code="too_few_rows")
    class_counts = reference.moments.counts.max(axis=1).clip(min=1)
    mean_log_densities = compute_log_densities(reference.class_means).T
    estimate, covariance = _estimate_proportions(
        compute_log_densities(rows).T, mean_log_densities, histogram, class_counts
    )
    batch = reference.summarize_batch(FeatureMatrix.from_array(rows))
    ratios = reference.compute_drift_ratios(batch, estimate.priors, covariance)
    if ratios.max() <= 1:
        return estimate
    # A drifted feature biases the estimate, which makes the other features look shifted. So test again without it.
    is_worst = encoding.feature_indices == encoding.feature_indices[ratios.argmax()]
    rows[:, is_worst] = np.nan
    retest, covariance = _estimate_proportions(compute_log_densities(rows).T, mean_log_densities, None, class_counts)
    is_drifted = is_worst | (reference.compute_drift_ratios(batch, retest.priors, covariance) > 1)
    return replace(
        estimate, drifted_features=tuple(encoding.features[j] for j in np.unique(encoding.feature_indices[is_drifted]))
    )


class _ReferenceSample(NamedTuple):
    """Weighted rows of known class, whose mean posteriors are the columns of M."""

    posterior: Floats  # (K, m)
    weights: Floats  # (K, m): each row's weight in each class. They sum to 1 in a class.
    class_counts: Floats  # (K,): the independent rows behind each class; infinite for known parameters

    @property
    def matrix(self) -> Floats:
        return self.posterior @ self.weights.T

    def compute_noise(self, proportions: Floats) -> Floats:
        """Return the sampling covariance (K, K) of M `proportions`."""
        K, matrix, factors = len(proportions), self.matrix, proportions**2 / self.class_counts
        noise = (self.posterior * (factors @ self.weights)) @ self.posterior.T - (matrix * factors) @ matrix.T
        return noise + _build_row_covariance(K) * np.sum(factors / self.class_counts) / K


def _estimate_proportions(
    log_densities: Floats, mean_log_densities: Floats, histogram: ScoreHistogram | None, class_counts: Floats
) -> tuple[PriorEstimate, Floats]:
    """Return the estimate for a batch's `log_densities` (K, n), and its covariance (K, K).

    M is from `histogram` or, without one, from the batch's rows weighted by their posteriors.

    mean_log_densities: of the class means, (K, K). They stand in for the rows of a class that the batch lacks.
    """
    K, n = log_densities.shape
    initial = _maximize_likelihood(log_densities)
    log_priors = np.log(_smooth_priors(initial))[:, None]
    if histogram:
        posterior, sample_posterior = (
            apply_column_softmax(log_priors - deficits)
            for deficits in (_round_deficits(log_densities), histogram.deficits)
        )
        weights = (histogram.class_indices == np.arange(K)[:, None]) * histogram.counts.astype(np.float64)
        class_counts = np.minimum(class_counts, weights.sum(axis=1))
    else:
        sample_posterior = apply_column_softmax(log_priors + np.hstack([log_densities, mean_log_densities]))
        posterior, likelihoods = sample_posterior[:, :n], apply_column_softmax(log_densities.copy())
        weights = likelihoods / (initial @ likelihoods)  # They sum to n for each class that EM finds in the batch.
        weights = np.hstack([weights, np.diag((n - weights.sum(axis=1)).clip(min=0))])
    sample = _ReferenceSample(sample_posterior, weights / weights.sum(axis=1, keepdims=True), class_counts)
    return _adjust_estimate(initial, posterior, sample)


def _adjust_estimate(initial: Floats, posterior: Floats, sample: _ReferenceSample) -> tuple[PriorEstimate, Floats]:
    """Move EM's `initial` estimate toward the solution of M π = q, where q is the mean of `posterior` (K, n)."""
    (K, n), mean_posterior = posterior.shape, posterior.mean(axis=1)
    inverse = np.linalg.inv(sample.matrix + 1e-9 * np.eye(K))  # Identical classes make M singular.
    batch_noise = (posterior @ posterior.T / n - np.outer(mean_posterior, mean_posterior)) / n
    batch_noise += _build_row_covariance(K) * (_RULE_OF_THREE / (Z_95 * n)) ** 2
    batch_covariance, training_covariance, matrix_covariance = (
        inverse @ noise @ inverse.T
        for noise in (batch_noise, sample.compute_noise(_smooth_priors(initial)), sample.compute_noise(np.ones(K)))
    )
    covariance = batch_covariance + training_covariance
    # As in Fieller's interval for a ratio, the width has no bound once M's own interval includes a singular matrix.
    precisions = (1 - Z_95**2 * matrix_covariance.diagonal()).clip(min=1e-12)
    half_widths = Z_95 * np.sqrt(covariance.diagonal().clip(min=0) / precisions)

    # Where calibration holds, EM is the more precise. So keep only the part of the adjustment that exceeds its noise.
    solution, noise_level = inverse @ mean_posterior, np.trace(training_covariance)
    signal_level = max(np.sum((solution - initial) ** 2), noise_level, 1e-300)
    priors = _project_onto_simplex(solution + (initial - solution) * noise_level / signal_level)
    priors = priors.clip(min=_MIN_CLASS_ROWS / max(n, K))
    priors /= priors.sum()
    lower, upper = np.minimum(solution, priors) - half_widths, np.maximum(solution, priors) + half_widths
    return PriorEstimate(priors, lower.clip(0, 1), upper.clip(0, 1)), covariance


def _smooth_priors(priors: Floats) -> Floats:
    return (1 - _UNIFORM_WEIGHT) * priors + _UNIFORM_WEIGHT / len(priors)


def _build_row_covariance(class_count: int) -> Floats:
    """Return the covariance from one row of unknown class. It keeps an interval open where a sample has no variance."""
    return (class_count * np.eye(class_count) - 1) / (class_count - 1)


def _maximize_likelihood(log_densities: Floats) -> Floats:
    """Return the maximum-likelihood mixing proportions (K,) of `log_densities` (K, n), by EM."""
    likelihoods = apply_column_softmax(log_densities.copy())
    priors = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(int(np.clip(_MAX_EM_OPERATIONS / likelihoods.size, 20, _MAX_EM_ITERATIONS))):
        previous, priors = priors, priors * (likelihoods @ (1 / (priors @ likelihoods))) / likelihoods.shape[1]
        if np.abs(priors - previous).max() < _EM_TOLERANCE:
            break
    return priors


def _round_deficits(log_densities: Floats) -> Indices:
    return np.rint(log_densities.max(axis=0) - log_densities).clip(max=_MAX_DEFICIT).astype(np.intp)


def _project_onto_simplex(values: Floats) -> Floats:
    """Return the nearest vector to `values` whose entries are non-negative and sum to 1."""
    shift = ((np.sort(values)[::-1].cumsum() - 1) / np.arange(1, len(values) + 1)).max()
    return (values - shift).clip(min=0)
