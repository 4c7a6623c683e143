"""The true error and the Bayes error of a model, for a population with known Gaussians and priors."""

import math

import numpy as np

from gda.core.model import Model
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.errors import GDAError
from gda.utils.array_types import Floats
from gda.utils.chunks import compute_block_size
from gda.utils.formatting import format_names
from gda.utils.linalg import solve_quadratic

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_SECTORS = np.linspace(0, np.pi, 33)
_MAX_RADIUS = 10.0  # In standard deviations; the probability beyond it is negligible.


def true_error(model: Model, truth: Model, *, draws: int = 1_000_000, seed: int = 0) -> float:
    """Return the error rate of `model` in the population `truth`; the Bayes error when they are the same.

    Exact for one feature and for two-class LDA, and within 1e-4 for two features. Otherwise, and for a mixture or a
    calibrated model of several features, it is a Monte Carlo estimate from about `draws` points and `seed`, with a
    standard error of at most 0.5 / √draws.

    Raises `GDAError` if `truth` is a mixture, if either model has categories or transforms, or if `truth` has other
    classes or lacks a feature of `model`.
    """
    if truth.mixture or any(checked_model.codings or checked_model.transforms for checked_model in (model, truth)):
        raise GDAError(
            "truth must have one Gaussian for each class, and neither model may have categories or transforms.",
            code="unsupported_operation",
        )
    truth, model = _align_features(truth, model), model.with_costs(None)
    K, p = model.means.shape
    if p == 1:
        recalls = compute_decision_rates(model, truth).diagonal()
    elif K == 2 and model.is_linear:
        recalls = _compute_half_space_recalls(model, truth)
    elif p == 2 and model.mixture is None and not model.is_calibrated:
        recalls = np.array([_integrate_recall_2d(model, truth, k) for k in range(K)])
    else:
        rng = np.random.default_rng(seed)
        sizes = np.ceil(draws * truth.priors).clip(min=1).astype(int)
        recalls = np.array([_simulate_recall(model, truth, k, size, rng) for k, size in enumerate(sizes)])
    return float(np.clip(truth.priors @ (1 - recalls), 0, 1))


def compute_decision_rates(model: Model, population: Model) -> Floats:
    """Return the exact P(decided class | true class), (K, K), for a model with one feature."""
    intervals = compute_decision_intervals(model)
    masses = np.diff(compute_normal_cdf((intervals.edges - population.means) / population.standard_deviations), axis=1)
    return masses @ np.eye(len(model.classes))[intervals.decisions]


def compute_normal_cdf(z: Floats) -> Floats:
    """Return Φ(z) for a small array, without the 0.3 s that importing SciPy adds to a lesson's first view."""
    return np.reshape([0.5 * math.erfc(-value / math.sqrt(2)) for value in np.ravel(z)], np.shape(z))


def _align_features(truth: Model, model: Model) -> Model:
    """Return the marginal of `truth` on the features of `model`, in their order."""
    if model.classes.tolist() != truth.classes.tolist():
        raise GDAError(
            f"The model has classes {format_names(model.classes)}, but the truth has {format_names(truth.classes)}.",
            code="unknown_class",
        )
    if not (model.schema.by_name and truth.schema.by_name) and len(model.features) == len(truth.features):
        return truth
    if missing := [name for name in model.features if name not in truth.features]:
        raise GDAError(
            f"The truth has no feature {format_names(missing)}. Give both models the same features.",
            code="unknown_column",
        )
    columns = [truth.features.index(name) for name in model.features]
    covariances = truth.covariances[:, columns][:, :, columns]
    return Model.from_parameters(truth.means[:, columns], covariances, truth.priors, truth.classes)


def _compute_half_space_recalls(model: Model, truth: Model) -> Floats:
    """Return the recalls, (2,), of a linear binary model, whose decision function is Gaussian in each true class."""
    boundary = model.boundary(*model.classes)
    normal = boundary.linear
    score_means = (truth.means - model.means.mean(axis=0)) @ normal + boundary.log_prior_odds
    standard_deviations = np.sqrt(truth.covariances @ normal @ normal)
    first_class_rates = (
        compute_normal_cdf(score_means / standard_deviations) if normal.any() else (score_means >= 0).astype(float)
    )
    return np.array([first_class_rates[0], 1 - first_class_rates[1]])


def _integrate_recall_2d(model: Model, truth: Model, k: int) -> float:
    """Return the recall of class `k` for two features.

    After whitening that class, each line through its mean crosses the boundaries at roots of quadratics, and the
    probability between two radii has a closed form. The remaining integral over the angle uses quadrature.
    """
    if not model.priors[k]:
        return 0.0
    whiteners = model.gaussians.broadcast_stack(model.gaussians.whiteners)
    linear_maps = whiteners @ np.linalg.cholesky(truth.covariances[k])
    offsets = np.matvec(whiteners, truth.means[k] - model.means)
    scores = (
        -0.5 * linear_maps.mT @ linear_maps,
        -np.vecmat(offsets, linear_maps),
        model.log_priors + model.gaussians.log_normalizers - 0.5 * np.vecdot(offsets, offsets),
    )
    other_classes = np.flatnonzero((np.arange(len(model.classes)) != k) & (model.priors > 0))
    A, b, c = (term[k] - term[other_classes] for term in scores)

    angles, weights = _build_angular_quadrature(
        np.concatenate([A, b[:, :, None] * b[:, None, :] - 4 * c[:, None, None] * A])
    )
    directions = np.stack([np.cos(angles), np.sin(angles)])
    curvatures, slopes = (A @ directions * directions).sum(axis=1), b @ directions  # (other classes, lines)
    crossings = np.nan_to_num(solve_quadratic(curvatures, slopes, c[:, None]), nan=_MAX_RADIUS).clip(
        -_MAX_RADIUS, _MAX_RADIUS
    )
    endpoints = np.full((len(angles), 2), [-_MAX_RADIUS, _MAX_RADIUS])
    radii = np.sort(np.concatenate([*crossings, endpoints], axis=1), axis=1)

    interior_radii = 0.6 * radii[:, :-1] + 0.4 * radii[:, 1:]
    is_correct = np.ones(interior_radii.shape, dtype=bool)
    for other_class, curvature, slope, intercept in zip(other_classes, curvatures, slopes, c, strict=True):
        margin = (curvature[:, None] * interior_radii + slope[:, None]) * interior_radii + intercept
        is_correct &= margin >= 0 if k < other_class else margin > 0
    masses = np.diff(np.sign(radii) * -np.expm1(-0.5 * radii**2), axis=1)
    return float(weights @ (masses * is_correct).sum(axis=1) / (2 * np.pi))


def _build_angular_quadrature(quadratic_forms: Floats) -> tuple[Floats, Floats]:
    """Return quadrature angles and weights on [0, π], split where a quadratic form dᵀMd is zero or nearest to zero.

    In those directions a line is tangent to a boundary or parallel to its asymptote.
    """
    mean, cosine, sine = (
        (quadratic_forms[:, 0, 0] + quadratic_forms[:, 1, 1]) / 2,
        (quadratic_forms[:, 0, 0] - quadratic_forms[:, 1, 1]) / 2,
        quadratic_forms[:, 0, 1],
    )
    amplitude = np.maximum(np.hypot(cosine, sine), np.abs(mean)).clip(min=1e-300)
    phase, root_angle = np.arctan2(sine, cosine), np.arccos(-mean / amplitude)
    edges = np.unique(np.concatenate([_SECTORS, (phase + root_angle) / 2 % np.pi, (phase - root_angle) / 2 % np.pi]))
    widths = np.diff(edges)[:, None]
    node_angles = np.pi / 2 * _NODES  # The sine concentrates the nodes at both ends, where the integrand is steep.
    angles = edges[:-1, None] + widths * (1 + np.sin(node_angles)) / 2
    return angles.ravel(), (widths * _WEIGHTS * np.cos(node_angles) * np.pi / 4).ravel()


def _simulate_recall(model: Model, truth: Model, k: int, draw_count: int, rng: np.random.Generator) -> float:
    p = len(model.features)
    block_size = compute_block_size(p)
    correct_count = 0
    for start in range(0, draw_count, block_size):
        points = truth.gaussians.unwhiten_points(k, rng.standard_normal((min(block_size, draw_count - start), p)))
        correct_count += int(np.count_nonzero(model.predict(points) == model.classes[k]))
    return correct_count / draw_count
