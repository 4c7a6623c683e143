"""Initialization of mixtures: seeded k-means within each class."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.covariance.dense import DenseCovariance
from gda.core.preprocessing.category_blocks import CategoryBlocks
from gda.core.training_set import TrainingSet
from gda.utils.array_types import Floats, Indices, Mask

type FeatureMap = Callable[[Floats], Floats]

_MIN_EXTRA_ROWS = 2  # A class gets at most one cluster per `min_cluster_size` plus this many rows.
_WHITENING_SHRINKAGE = 0.1  # Prevents directions of near-zero variance from dominating the distances.
_MAX_ROWS = 2_000  # The centers are fitted to a subsample of this many rows of a class.
_CANDIDATE_COUNT = 8  # Rows sampled for each new center.
_MAX_ITERATIONS = 20
_TIE_TOLERANCE = 1e-10  # relative; discrete rows tie exactly, and rounding error must not break their ties


def build_feature_map(blocks: CategoryBlocks, class_statistics: ClassStatistics, is_refined: bool) -> FeatureMap:
    """Return the map from a class's centered rows (n, p) to the coordinates in which k-means measures distances.

    If `is_refined`, EM estimates the clusters' shapes later, so the numeric terms are only standardized. Otherwise they
    are whitened by the pooled covariance. Indicators are used only if there is no numeric term.
    """
    is_numeric = ~blocks.indicator_mask
    if not is_numeric.any():
        return partial(_encode_all_levels, blocks)
    if is_refined or not class_statistics.matrices.is_dense:
        return lambda rows: _standardize_columns(rows[:, is_numeric])
    whitener = (
        DenseCovariance(class_statistics.within_scatter[None])
        .select_columns(is_numeric)
        .shrink_to_diagonal(_WHITENING_SHRINKAGE)
        .whiteners[0]
    )
    return lambda rows: rows[:, is_numeric] @ whitener.T


def cluster_classes(
    training_set: TrainingSet, feature_map: FeatureMap, max_clusters: int, min_cluster_size: int
) -> tuple[TrainingSet, Indices]:
    """Return the training set labeled by cluster, and the class (G,) of each cluster.

    A class gets fewer than `max_clusters` if a cluster would have fewer than `min_cluster_size` rows, or a mean equal
    to one of its rows.
    """
    component_indices, component_classes = np.empty(len(training_set.class_indices), dtype=np.int16), list[int]()
    for k in range(len(training_set.classes)):
        row_indices = np.flatnonzero(training_set.class_indices == k)
        rows = training_set.matrix.take_rows(row_indices).to_array()
        labels = _run_k_means(
            feature_map(rows - rows.mean(axis=0)),
            min(max_clusters, len(rows) // (min_cluster_size + _MIN_EXTRA_ROWS)),
            min_cluster_size,
        )
        component_indices[row_indices] = len(component_classes) + labels
        component_classes += [k] * (int(labels.max()) + 1)
    return replace(
        training_set, classes=training_set.classes[component_classes], class_indices=component_indices
    ), np.array(component_classes)


def _encode_all_levels(blocks: CategoryBlocks, centered: Floats) -> Floats:
    """Return centered indicators of every level, the reference level too, so that all levels are equally far apart."""
    terms = blocks.unwhiten_values(centered)
    return np.column_stack([terms, *(-terms[:, block.columns].sum(axis=1) for block in blocks.blocks)])


def _standardize_columns(centered: Floats) -> Floats:
    norms = np.sqrt(np.einsum("np,np->p", centered, centered))
    return centered / np.where(norms > 0, norms, np.inf)


def _run_k_means(rows: Floats, max_clusters: int, min_cluster_size: int) -> Indices:
    """Return each row's cluster, (n,), by Lloyd's algorithm. Invalid clusters are removed, the smallest first."""
    if max_clusters < 2:
        return np.zeros(len(rows), dtype=np.intp)
    rng = np.random.default_rng(0)
    subsample = rows if len(rows) <= _MAX_ROWS else rows[rng.choice(len(rows), _MAX_ROWS, replace=False)]
    centers, labels = _initialize_centers(subsample, max_clusters, rng), None
    for _ in range(_MAX_ITERATIONS):
        previous, labels = labels, _score_centers(subsample, centers).argmax(axis=1)
        if previous is not None and (labels == previous).all():
            break
        centers = _compute_cluster_means(subsample, labels, len(centers))[
            np.bincount(labels, minlength=len(centers)) > 0
        ]
    scores = _score_centers(rows, centers)
    labels, is_retained = scores.argmax(axis=1), np.ones(len(centers), dtype=bool)
    while np.count_nonzero(is_retained) > 1:
        sizes = np.bincount(labels, minlength=len(centers))
        is_invalid = is_retained & (sizes < max(min_cluster_size, 2))  # One row is its own mean.
        if not is_invalid.any():
            is_invalid = _find_point_clusters(rows, labels, len(centers))
        if not is_invalid.any():
            break
        removed = np.where(is_invalid, sizes, len(rows) + 1).argmin()
        is_retained[removed], scores[:, removed] = False, -np.inf
        labels[labels == removed] = scores[labels == removed].argmax(axis=1)
    return (is_retained.cumsum() - 1)[labels]


def _compute_cluster_means(rows: Floats, labels: Indices, cluster_count: int) -> Floats:
    """Return the mean (k, p) of each cluster, which is 0 if it is empty."""
    membership = np.zeros((cluster_count, len(rows)))
    membership[labels, np.arange(len(rows))] = 1
    return membership @ rows / np.maximum(np.bincount(labels, minlength=cluster_count), 1)[:, None]


def _find_point_clusters(rows: Floats, labels: Indices, cluster_count: int) -> Mask:
    """Return a mask of the clusters whose mean is one of their rows, which a saved model would disclose."""
    residuals = rows - _compute_cluster_means(rows, labels, cluster_count)[labels]
    is_mean = np.vecdot(residuals, residuals) <= _TIE_TOLERANCE**2 * np.vecdot(rows, rows).mean()
    return np.bincount(labels[is_mean], minlength=cluster_count) > 0


def _initialize_centers(rows: Floats, max_clusters: int, rng: np.random.Generator) -> Floats:
    """Return centers by greedy k-means++: each is the best of a few rows sampled by squared distance."""
    squared_norms, ones = np.vecdot(rows, rows), np.ones(len(rows))
    # The product of these is the squared distance less its rounding error, so that equal rows are at 0 after clipping.
    lower_norms = (1 - _TIE_TOLERANCE / 100) * squared_norms
    left, right = np.column_stack([-2 * rows, lower_norms, ones]), np.vstack([rows.T, ones, lower_norms])
    center_indices, min_distances, cumulative_weights = list[int](), np.full(len(rows), np.inf), ones.cumsum()
    while len(center_indices) < max_clusters and cumulative_weights[-1]:
        draws: Floats = cumulative_weights[-1] * rng.random(_CANDIDATE_COUNT if center_indices else 1)
        candidates: Indices = cumulative_weights.searchsorted(draws)
        distances = left.take(candidates, axis=0) @ right
        inertias = np.minimum(distances, min_distances, out=distances) @ ones
        best_index = (inertias <= inertias.min() + _TIE_TOLERANCE * cumulative_weights[-1]).argmax()
        center_indices.append(candidates[best_index])
        min_distances = np.maximum(distances[best_index], 0)
        cumulative_weights = min_distances.cumsum()
    return rows[center_indices]


def _score_centers(rows: Floats, centers: Floats) -> Floats:
    """Return scores (n, k) that are greatest at each row's nearest center, the first on a tie."""
    squared_norms = np.vecdot(centers, centers)
    scores = rows @ centers.T
    scores -= 0.5 * squared_norms + _TIE_TOLERANCE * squared_norms.cumsum()
    return scores
