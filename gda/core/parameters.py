"""Validation of the parameters and names that a user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gda.core.covariance.dense import SingularCovarianceError
from gda.core.gaussians import Gaussians
from gda.core.labels import build_class_array, sort_labels
from gda.core.priors import Priors, find_class_index, normalize_priors
from gda.core.schema import generate_names
from gda.errors import GDAError
from gda.utils.array_types import Floats, Labels
from gda.utils.formatting import format_names, quote_name
from gda.utils.linalg import get_diagonals, standardize_covariances, try_cholesky


def parse_parameters(
    means: Any, covariances: Any, priors: Priors, classes: Sequence[Any] | Labels | None, features: Sequence[str] | None
) -> tuple[Labels, tuple[str, ...], Floats, Gaussians]:
    """Return the sorted classes, the feature names, and the priors and Gaussians in the order of those classes."""
    means, covariances = _parse_moments(means, covariances)
    K, p = means.shape
    input_classes = build_class_array(range(K) if classes is None else classes)
    names = generate_names(p) if features is None else tuple(features)
    if len(input_classes) != K or len(set(input_classes)) != K or len(names) != p or len(set(names)) != p:
        raise GDAError(
            f"means of shape {means.shape} need {K} distinct classes and {p} distinct features; "
            f"got {format_names(input_classes)}, and {format_names(names)}.",
            code="invalid_parameter",
        )
    order = [find_class_index(input_classes, name) for name in sort_labels(input_classes.tolist())]
    gaussians = _build_gaussians(means, covariances, input_classes, order)
    sorted_classes = build_class_array(input_classes[order])
    sorted_priors = normalize_priors(normalize_priors(priors, input_classes, None)[order], sorted_classes, None)
    return sorted_classes, names, sorted_priors, gaussians


def _parse_moments(means: Any, covariances: Any) -> tuple[Floats, Floats]:
    """Return finite arrays (K, p) and (K or 1, p, p). Raises `GDAError` for any other input."""
    requirement = "means must have shape (K, p) and covariances (K, p, p), for K ≥ 2 classes and p features"
    try:
        means, covariances = np.asarray(means, dtype=np.float64), np.asarray(covariances, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise GDAError(f"{requirement}; got ragged or non-numeric values.", code="invalid_shape") from error
    K, p = means.shape if means.ndim == 2 else (0, 0)
    if K < 2 or p < 1 or covariances.shape not in ((K, p, p), (1, p, p)):
        raise GDAError(f"{requirement}; got {means.shape} and {covariances.shape}.", code="invalid_shape")
    if not (np.isfinite(means).all() and np.isfinite(covariances).all()):
        raise GDAError("means and covariances must be finite; got NaN or infinity.", code="invalid_parameter")
    return means, covariances


def _build_gaussians(means: Floats, covariances: Floats, classes: Labels, order: list[int]) -> Gaussians:
    """Return the Gaussians of `classes[order]`. Raises `GDAError` unless each covariance is positive definite."""
    for name, covariance in zip(classes, covariances, strict=False):
        _check_covariance(name, covariance)
    try:
        return Gaussians.from_parameters(means[order], covariances[order] if len(covariances) > 1 else covariances)
    except SingularCovarianceError:
        k = next(k for k, matrix in enumerate(standardize_covariances(covariances)[1]) if try_cholesky(matrix) is None)
        raise GDAError(
            f"The covariance of class {quote_name(classes[k])} is singular or not positive definite.",
            code="singular_covariance",
        ) from None


def _check_covariance(class_name: Any, covariance: Floats) -> None:
    if (get_diagonals(covariance) <= 0).any():
        raise GDAError(
            f"Class {quote_name(class_name)} has a variance of zero or less. Every variance must be positive.",
            code="singular_covariance",
        )
    correlations = standardize_covariances(covariance)[1]
    if np.abs(correlations - correlations.T).max() > 1e-9:
        raise GDAError(f"The covariance of class {quote_name(class_name)} is not symmetric.", code="invalid_parameter")
