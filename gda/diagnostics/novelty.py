"""The most outlying feature of a row that resembles no class, and the classes that can hide such a row."""

from typing import NamedTuple

import numpy as np

from gda.core.model import Model
from gda.diagnostics.encoded_cases import clip_extreme_values, invert_transform
from gda.utils.array_types import Floats, Indices

_DISTANT_RATIO = 3.0  # Of a distant row's Mahalanobis distance to the usual one.


class OutlyingFeatures(NamedTuple):
    """Each array has one entry per row."""

    feature_indices: Indices  # Index in `model.features` of the value that contributes most to the distance.
    values: Floats  # That value, in the original units.
    expected: Floats  # Its conditional mean under the nearest Gaussian, given the row's other values.


def find_outlying_features(model: Model, terms: Floats) -> OutlyingFeatures:
    """Return the most outlying numeric feature of each row of `terms` (n, q), which must have one that is observed."""
    clipped = clip_extreme_values(model, terms)
    nearest_components = model.gaussians.compute_density_terms(clipped)[0].argmin(axis=0)
    term_indices, expected = np.empty(len(terms), dtype=np.intp), np.empty(len(terms))
    for g in np.unique(nearest_components).tolist():
        component_mask = nearest_components == g
        term_indices[component_mask], expected[component_mask] = _find_outlying_terms(model, g, clipped[component_mask])
    feature_indices, values = model.encoding.feature_indices[term_indices], terms[np.arange(len(terms)), term_indices]
    for j in np.unique(feature_indices):
        feature_mask = feature_indices == j
        values[feature_mask], expected[feature_mask] = invert_transform(
            model, model.features[j], [values[feature_mask], expected[feature_mask]]
        )
    return OutlyingFeatures(feature_indices, values, expected)


def find_diffuse_classes(model: Model) -> Indices:
    """Return the indices of the classes for which a row at `_DISTANT_RATIO` times the usual distance is typical.

    The usual distance is that of the held-out rows of the least scattered class, and at least that of a Gaussian.
    """
    if not (typicality_map := model.calibration and model.calibration.typicality_map):
        return np.arange(0)
    ratios = model.compute_f_ratios(model.gaussians.means[:1])
    value = _DISTANT_RATIO**2 * max(float(typicality_map.scales.min()), 1.0)
    tails = typicality_map.compute_tails(ratios._replace(values=np.full(ratios.values.shape, value)))
    return np.flatnonzero((tails >= model.min_typicality)[:, 0] & (ratios.numerator_df[:, 0] > 0))


def _find_outlying_terms(model: Model, g: int, terms: Floats) -> tuple[Indices, Floats]:
    """Return the index of each row's term with the largest z-score under Gaussian `g`, and its conditional mean."""
    gaussians = model.gaussians
    precisions = (
        1 / gaussians.broadcast_stack(gaussians.variances)[g]
        if gaussians.is_wide
        else gaussians.compute_precision(g).diagonal()
    )
    residuals = gaussians.impute_conditional_means(g, terms) - gaussians.means[g]
    z_scores = np.abs(gaussians.solve_system(g, residuals)) / np.sqrt(precisions)
    term_indices = np.where(np.isnan(terms) | model.encoding.indicator_mask, -1, z_scores).argmax(axis=1)
    cells, masked_terms = (np.arange(len(terms)), term_indices), terms.copy()
    masked_terms[cells] = np.nan
    return term_indices, gaussians.impute_conditional_means(g, masked_terms)[cells]
