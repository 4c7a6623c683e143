"""Conversion of a fitted model to the classes of a lesson."""

import numpy as np

from gda.core.model import Model
from gda.diagnostics.projection import Axis, Projection
from gda.lessons.gaussian_classes import CLASS_COUNTS, DisplayNames, ImportedClasses
from gda.lessons.gaussian_parameters import GaussianParameters, compute_tilt
from gda.lessons.prior_weights import round_weights
from gda.utils.linalg import get_diagonals

_MAX_ELLIPSE_EXTENT = 4.5  # Upper bound on |mean| + 2σ along each axis, after scaling.


def import_classes(model: Model, projection: Projection, feature_count: int, table_title: str) -> ImportedClasses:
    """Project the largest classes of `model` onto `feature_count` (1 or 2) axes of `projection`.

    The Gaussians are centered and scaled to fit the default viewport. `table_title` is for the caption.
    """
    if projection.directions.shape[1] > len(projection.axes):  # A multilevel category spans several directions.
        projection = Projection.from_canonical_axes(model)
    projected_model, names = projection.project_model(model), list(map(str, model.classes))
    sizes = model.priors if model.class_counts is None else model.class_counts
    class_indices = sorted(np.argsort(-sizes, kind="stable")[: CLASS_COUNTS[-1]].tolist(), key=names.__getitem__)

    axis_count = min(feature_count, len(projection.axes))
    projected_means, projected_covariances = (
        projected_model.means[class_indices, :axis_count],
        projected_model.covariances[class_indices, :axis_count, :axis_count],
    )
    means, covariances = np.zeros((len(class_indices), 2)), np.tile(np.eye(2), (len(class_indices), 1, 1))
    axis_scales = np.sqrt(get_diagonals(projected_covariances).mean(axis=0))
    means[:, :axis_count] = (
        projected_means - (projected_means.max(axis=0) + projected_means.min(axis=0)) / 2
    ) / axis_scales
    covariances[:, :axis_count, :axis_count] = projected_covariances / np.outer(axis_scales, axis_scales)
    scale = _MAX_ELLIPSE_EXTENT / (np.abs(means) + 2 * np.sqrt(get_diagonals(covariances))).max()

    gaussians, weights = [], round_weights(model.priors[class_indices])
    for weight, (x, y), covariance in zip(weights, (scale * means).tolist(), scale**2 * covariances, strict=True):
        variances, directions = np.linalg.eigh(covariance)
        std_across, std_along = np.sqrt(variances if axis_count == 2 else covariance.diagonal()[::-1]).tolist()
        gaussians.append(
            GaussianParameters(
                weight, x, std_along, y, std_across, compute_tilt(directions[:, 1]) if axis_count == 2 else 0.0
            )
        )
    axes = (*map(_format_axis_name, projection.axes[:axis_count]), "noise")[:2]
    excluded_names = tuple(name for k, name in enumerate(names) if k not in class_indices)
    return ImportedClasses(
        DisplayNames(tuple(names[k] for k in class_indices), axes),
        tuple(gaussians),
        excluded_names,
        table_title,
        _describe_simplification(model),
    )


def _format_axis_name(axis: Axis) -> str:
    name = axis.name.split(" (")[0] if axis.name.startswith("Canonical axis") else axis.name
    return f"{name}, {'transformed' if axis.transform else 'rescaled'}"


def _describe_simplification(model: Model) -> str:
    if model.mixture is not None:
        return " Each class's clusters are merged into one Gaussian."
    return " They share one shape: fit QDA there to give each its own." if model.gaussians.has_shared_covariance else ""
