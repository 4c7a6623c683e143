"""Feature contributions to one row's log odds, by integrated gradients."""

from dataclasses import dataclass

import numpy as np

from gda.core.gaussians import Gaussians
from gda.core.model import Model
from gda.diagnostics.encoded_cases import clip_extreme_values
from gda.utils.array_types import Floats, Indices

_PATH_POSITIONS = np.linspace(0, 1, 513)  # The contributions sum exactly for any number of steps.


@dataclass(frozen=True, eq=False)
class Contributions:
    """An additive decomposition of the log odds of one class against another."""

    prior: float
    baseline: float  # Log likelihood ratio at the midpoint of the two class means; 0 in a linear model.
    features: Floats  # (p,): contributions along the path from the midpoint to the row; 0 if missing.
    calibration: float  # The change that calibration makes to the log likelihood ratio; 0 in a plain model.
    total: float


def compute_contributions(model: Model, case: Floats, a: int, b: int) -> Contributions:
    """Decompose the log odds of class `a` against class `b` at the encoded row `case`, (q,).

    Missing terms are marginalized. A term's contribution is its displacement from the midpoint of the class means times
    the mean gradient of the log odds along that displacement.
    """
    prior = float(model.log_priors[a] - model.log_priors[b])
    observed_indices, feature_contributions = np.flatnonzero(~np.isnan(case)), np.zeros(len(model.features))
    if not len(observed_indices):
        return Contributions(prior, 0.0, feature_contributions, 0.0, prior)
    gaussians = model.gaussians.select_columns(observed_indices)
    start = model.means[[a, b]].mean(axis=0)[observed_indices]
    case = clip_extreme_values(model, case)
    displacement = case[observed_indices] - start
    (log_density_a, gradient_a), (log_density_b, gradient_b) = (
        _integrate_gradient(gaussians, *_get_class_components(model, k), start, displacement) for k in (a, b)
    )
    np.add.at(
        feature_contributions,
        model.encoding.feature_indices[observed_indices],
        displacement * (gradient_a - gradient_b),
    )
    baseline = 0.0 if model.uncalibrated.is_linear else log_density_a - log_density_b
    log_ratio = gaussian_log_ratio = baseline + float(feature_contributions.sum())
    if model.is_calibrated:
        (log_densities,) = model.term_model.log_densities([case])
        log_ratio = float(log_densities[a] - log_densities[b])
    return Contributions(prior, baseline, feature_contributions, log_ratio - gaussian_log_ratio, prior + log_ratio)


def _get_class_components(model: Model, k: int) -> tuple[Indices, Floats]:
    """Return the indices and the weights of the Gaussians of class `k`."""
    if model.mixture is None:
        return np.array([k]), np.ones(1)
    component_indices = np.flatnonzero(model.mixture.component_classes == k)
    return component_indices, model.mixture.weights[component_indices]


def _integrate_gradient(
    gaussians: Gaussians, component_indices: Indices, weights: Floats, start: Floats, displacement: Floats
) -> tuple[float, Floats]:
    """Return a class's log density at `start`, and its mean gradient from there to `start + displacement`."""
    offsets = gaussians.means[component_indices] - start
    solved = np.array(
        [
            gaussians.solve_system(g, np.array([offset, displacement]))
            for g, offset in zip(component_indices, offsets, strict=True)
        ]
    )
    gradients = solved[:, 0]
    # A shared covariance's quadratic term cancels in the log odds.
    curvatures = np.zeros_like(gradients) if gaussians.has_shared_covariance else solved[:, 1]
    start_log_densities = (
        np.log(weights) + gaussians.log_normalizers[component_indices] - 0.5 * np.vecdot(offsets, gradients)
    )
    log_densities = (
        start_log_densities[:, None]
        + np.outer(gradients @ displacement, _PATH_POSITIONS)
        - 0.5 * np.outer(curvatures @ displacement, _PATH_POSITIONS**2)
    )

    # Over a step, the change in the log of a sum is exactly the changes in its terms' logs, weighted by the ratios
    # of their logarithmic means to the sum's. As the steps shrink, these weights become the components' posteriors.
    log_totals = np.logaddexp.reduce(log_densities, axis=0)
    responsibilities = np.exp(
        _compute_log_logarithmic_means(log_densities) - _compute_log_logarithmic_means(log_totals)
    ) * np.diff(_PATH_POSITIONS)
    midpoints = (_PATH_POSITIONS[1:] + _PATH_POSITIONS[:-1]) / 2
    return float(log_totals[0]), responsibilities.sum(axis=1) @ gradients - (responsibilities @ midpoints) @ curvatures


def _compute_log_logarithmic_means(log_values: Floats) -> Floats:
    """Return log((v − u) / (log v − log u)) for adjacent u and v along the last axis, given their logs."""
    differences = np.abs(np.diff(log_values)).clip(min=1e-300)
    return np.maximum(log_values[..., 1:], log_values[..., :-1]) + np.log(-np.expm1(-differences) / differences)
