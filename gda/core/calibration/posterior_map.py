"""The map from Gaussian log densities to calibrated ones, and its fit to out-of-fold rows.

With d_k = max_j L_j − L_k and D² the squared distance to the nearest Gaussian,

    L'_k = b_k − a s log(1 + d_k / (s (1 + c D²)))

which has the form of a log likelihood ratio of t distributions. It does not depend on the priors.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gda.utils.array_types import Floats, Indices
from gda.utils.linalg import apply_column_softmax, freeze_array

# A Gaussian penalty on log a, log s, log(c × the median of 1 + D²) and each b_k. Its center is near the identity map.
_PENALTY_CENTERS, _PENALTY_WEIGHTS, _OFFSET_PENALTY_WEIGHT = (0.0, 3.0, -1.0), (0.3, 0.1, 0.2), 0.5
# Label smoothing, as in Platt's scaling: n rows with no error justify a probability of about 1 − 1/n, and no more.
_PSEUDO_ERROR_COUNT = 0.5
_MAX_ITERATIONS, _MAX_HALVINGS = 50, 12
_MAX_STEP = 2.0  # In any one parameter.
_LOSS_TOLERANCE = 1e-3  # In the total log loss, on which scale 2 is a significant difference.


class GaussianScores(NamedTuple):
    """The input of a `PosteriorMap`, for n rows."""

    log_densities: Floats  # (K, n), up to a constant for each row
    min_distances: Floats  # (n,): D²
    observed_proportions: Floats  # (n,): of the terms. It scales b, so that an empty row gets the priors.

    @classmethod
    def from_parts(cls, block: Floats, distances: Floats, log_normalizers: Floats) -> GaussianScores:
        """Build from the terms `block` (n, q), their squared `distances` (K, n) and `log_normalizers`."""
        observed_proportions = (
            1 - is_missing.mean(axis=1) if (is_missing := np.isnan(block)).any() else np.ones(len(block))
        )
        return cls(log_normalizers - 0.5 * distances, distances.min(axis=0), observed_proportions)


@dataclass(frozen=True, eq=False)
class PosteriorMap:
    slope: float  # a
    scale: float  # s
    distance_weight: float  # c
    offsets: Floats  # b, (K,)

    def compute_log_densities(self, scores: GaussianScores) -> Floats:
        """Return L' (K, n)."""
        values = np.log1p(self.compute_scaled_deficits(scores))
        values *= -self.slope * self.scale
        values += self.offsets[:, None] * scores.observed_proportions
        return values

    def compute_scaled_deficits(self, scores: GaussianScores) -> Floats:
        """Return d_k / (s (1 + c D²)), (K, n)."""
        deficits = scores.log_densities.max(axis=0) - scores.log_densities
        deficits /= self.scale * (1 + self.distance_weight * scores.min_distances)
        return deficits

    def add_distance(self, distance: float) -> PosteriorMap:
        """Return the map that gives the result of this one for a D² that is larger by `distance`."""
        factor = 1 + self.distance_weight * distance
        return replace(
            self, slope=self.slope / factor, scale=self.scale * factor, distance_weight=self.distance_weight / factor
        )


def fit_posterior_map(
    scores: GaussianScores, class_indices: Indices, class_counts: Indices, subjects: Indices | None = None
) -> PosteriorMap:
    """Minimize the penalized log loss of out-of-fold `scores` by Fisher scoring.

    class_counts: the training rows in each class, (K,). They give the priors, and the weight of each class's rows.
    subjects: of the scored rows, (n,). Dependent rows count for less.

    A class without a scored row takes no part, or its offset would make it impossible. Its offset is 0.
    """
    scored_classes, class_indices = np.unique(class_indices, return_inverse=True)
    scores = scores._replace(log_densities=scores.log_densities[scored_classes])
    sample_size = len(class_indices) if subjects is None else _estimate_sample_size(scores, class_indices, subjects)
    posterior_map = _minimize_log_loss(scores, class_indices, class_counts[scored_classes], sample_size)
    offsets = np.zeros(len(class_counts))
    offsets[scored_classes] = posterior_map.offsets
    return replace(posterior_map, offsets=freeze_array(offsets))


def _estimate_sample_size(scores: GaussianScores, class_indices: Indices, subjects: Indices) -> float:
    """Return the row count over the design effect of the margin by which a row's class leads or trails the others."""
    is_true_class = class_indices == np.arange(len(scores.log_densities))[:, None]
    rival_scores = scores.log_densities.max(axis=0, where=~is_true_class, initial=-np.inf)
    margins = np.arcsinh(scores.log_densities.T[is_true_class.T] - rival_scores)
    residuals = margins - (np.bincount(class_indices, margins) / np.bincount(class_indices))[class_indices]
    subject_sums, subject_count = np.bincount(subjects, residuals), len(np.unique(subjects))
    correction = subject_count / max(subject_count - len(is_true_class), 1)  # For the estimated class means.
    design_effect = correction * (subject_sums @ subject_sums) / max(residuals @ residuals, 1e-300)
    return max(len(margins) / max(design_effect, 1), subject_count)


def _minimize_log_loss(
    scores: GaussianScores, class_indices: Indices, class_counts: Indices, sample_size: float
) -> PosteriorMap:
    K = len(class_counts)
    log_priors, smoothing = np.log(class_counts)[:, None], _PSEUDO_ERROR_COUNT / (sample_size + 2 * _PSEUDO_ERROR_COUNT)
    targets = np.where(class_indices == np.arange(K)[:, None], 1 - smoothing, smoothing / (K - 1))
    row_weights = (class_counts / np.bincount(class_indices))[class_indices]
    row_weights *= sample_size / row_weights.sum()
    centers = np.append(_PENALTY_CENTERS, np.zeros(K))
    centers[2] -= np.log1p(np.median(scores.min_distances))
    penalty_weights = np.append(_PENALTY_WEIGHTS, np.full(K, _OFFSET_PENALTY_WEIGHT))

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        logits = _build_map(parameters).compute_log_densities(scores) + log_priors
        margins = logits.max(axis=0) - np.vecdot(logits, targets, axis=0)
        posterior = apply_column_softmax(logits)
        losses = margins - np.log(posterior.max(axis=0))
        return float(row_weights @ losses + penalty_weights @ (parameters - centers) ** 2), posterior

    parameters = centers
    loss, posterior = compute_loss(parameters)
    for _ in range(_MAX_ITERATIONS):
        gradient, information = _compute_derivatives(_build_map(parameters), scores, posterior, targets, row_weights)
        step = np.linalg.solve(
            information + np.diag(2 * penalty_weights), gradient + 2 * penalty_weights * (parameters - centers)
        )
        step /= max(1, np.abs(step).max() / _MAX_STEP)
        previous_loss = loss
        for candidate in parameters - 0.5 ** np.arange(_MAX_HALVINGS)[:, None] * step:
            if (result := compute_loss(candidate))[0] < loss:
                parameters, (loss, posterior) = candidate, result
                break
        if previous_loss - loss < _LOSS_TOLERANCE:
            break
    return _build_map(parameters)


def _build_map(parameters: Floats) -> PosteriorMap:
    """Return the map of `parameters`: log a, log s, log c and b."""
    slope, scale, distance_weight = np.exp(parameters[:3]).tolist()
    return PosteriorMap(slope, scale, distance_weight, freeze_array(parameters[3:]))


def _compute_derivatives(
    posterior_map: PosteriorMap, scores: GaussianScores, posterior: Floats, targets: Floats, row_weights: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient (3 + K,) and the Fisher information of the log loss, for the parameters of `_build_map`."""
    deficits, amplitude = posterior_map.compute_scaled_deficits(scores), posterior_map.slope * posterior_map.scale
    slope_derivatives, divisor_derivatives = -amplitude * np.log1p(deficits), amplitude * deficits / (1 + deficits)
    distance_terms = posterior_map.distance_weight * scores.min_distances
    jacobian = np.array(
        [
            slope_derivatives,
            slope_derivatives + divisor_derivatives,
            divisor_derivatives * (distance_terms / (1 + distance_terms)),
        ]
    )
    jacobian -= np.einsum("jkn,kn->jn", jacobian, posterior)[:, None]

    offset_weights = row_weights * scores.observed_proportions
    residuals = posterior - targets
    gradient = np.append(np.tensordot(jacobian, residuals * row_weights), residuals @ offset_weights)

    weighted_jacobian = jacobian * posterior
    shape_block = (weighted_jacobian * row_weights).reshape(3, -1) @ jacobian.reshape(3, -1).T
    cross_block = weighted_jacobian @ offset_weights
    weighted_posterior = posterior * (offset_weights * scores.observed_proportions)
    offset_block = np.diag(weighted_posterior.sum(axis=1)) - weighted_posterior @ posterior.T
    return gradient, np.block([[shape_block, cross_block], [cross_block.T, offset_block]])
