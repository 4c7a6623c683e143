"""Detection of training rows and cells that can be computed from a model's means and covariances."""

from dataclasses import replace

import numpy as np

from gda.core.feature_matrix import FeatureMatrix
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import compute_block_size
from gda.utils.formatting import quote_name

MAX_CHECKED_MEANS = 500  # A model with more does not fit in a link.

_MIN_VALUE_COUNT = 3  # The mean and the variance of fewer values determine them.
_MIN_SAMPLE_ROWS = 16  # Expected in the smallest group.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def add_disclosure(model: Model, training_set: TrainingSet) -> Model:
    """Return `model`, which was fitted to `training_set`, with its `disclosure`, up to `MAX_CHECKED_MEANS`."""
    if model.disclosure is not None or model.gaussians.means.size > MAX_CHECKED_MEANS:
        return model
    return replace(model, disclosure=_describe_small_gaussian(model) or _describe_sparse_feature(model, training_set))


def _describe_small_gaussian(model: Model) -> str:
    assert model.class_counts is not None
    component_classes = model.moments.component_classes
    counts = model.class_counts[component_classes] * (model.mixture.weights if model.mixture else 1)
    if counts.min().round() >= _MIN_VALUE_COUNT:
        return ""
    k = component_classes[counts.argmin()]
    subject = "The class" if model.class_counts[k] < _MIN_VALUE_COUNT else "A cluster of the class"
    return f"{subject} {quote_name(model.classes[k])} has fewer than {_MIN_VALUE_COUNT} rows"


def _describe_sparse_feature(model: Model, training_set: TrainingSet) -> str:
    """Describe the first feature with too few values in a class, or with a single row that differs from the mode.

    The covariances of the latter are proportional to that row's residuals.
    """
    matrix, class_indices = training_set.matrix.select_columns(model.features), training_set.class_indices
    assert model.class_counts is not None
    partitions = {"class": (class_indices, model.class_counts)}
    if model.mixture:
        component_indices = _assign_components(model, matrix, class_indices)
        partitions["cluster"] = component_indices, np.unique_counts(component_indices).counts
    has_covariances = model.recipe is None or model.recipe.shape == "full"
    for group_name, (group_indices, group_sizes) in partitions.items():
        for j in _screen_features(model, matrix, group_indices, group_sizes):
            name, column = model.features[j], _read_values(model, matrix.take_columns([j]))
            if name in matrix.levels:
                counts, non_modal_counts = _count_levels(column[:, 0], len(matrix.levels[name]), group_indices)
            else:
                counts, non_modal_counts = _count_numbers(column, group_indices)
            if group_name == "class" and counts.min() < _MIN_VALUE_COUNT:
                class_name = quote_name(model.classes[counts.argmin()])
                return f"{quote_name(name)} has fewer than {_MIN_VALUE_COUNT} values in the class {class_name}"
            if model.gaussians.has_shared_covariance:
                non_modal_counts = non_modal_counts.sum(axis=0)
            if has_covariances and (non_modal_counts == 1).any():
                return f"A value of {quote_name(name)} occurs in only one row of a {group_name}"
    return ""


def _screen_features(model: Model, matrix: FeatureMatrix, group_indices: Indices, group_sizes: Indices) -> list[int]:
    """Return the indices of the features that a subsample cannot clear. No count falls with more rows."""
    step = max(int(group_sizes.min()) // _MIN_SAMPLE_ROWS, 1)
    starts = np.arange(0, len(group_indices) - step + 1, step)
    sample = starts + (starts * _GOLDEN_RATIO % 1 * step).astype(np.intp)  # A fixed stride could miss a periodic group.
    non_modal_counts = _count_numbers(_read_values(model, matrix.take_rows(sample)), group_indices[sample])[1]
    is_cleared = (non_modal_counts > 1).all(axis=0) & (len(non_modal_counts) == len(group_sizes))
    return [j for j, name in enumerate(matrix.names) if name in matrix.levels or not is_cleared[j]]


def _read_values(model: Model, matrix: FeatureMatrix) -> Floats:
    """Return the values of `matrix` after the model's transforms, which can make a value missing."""
    values = matrix.to_array().copy()
    for j, name in enumerate(matrix.names):
        if name in model.transforms:
            values[:, j] = model.transforms[name].transform_values(values[:, j])
    return values


def _count_numbers(values: Floats, group_indices: Indices) -> tuple[Indices, Indices]:
    """Return for each non-empty group and each column the counts of observed values, and of those unlike the mode.

    The second count is exact if it is 0 or 1, since the mode is then the minimum or the maximum.
    """
    sizes = np.bincount(group_indices)
    sizes = sizes[sizes > 0]
    starts, values = sizes.cumsum() - sizes, values[group_indices.astype(np.int16).argsort(kind="stable")]
    counts = np.add.reduceat(~np.isnan(values), starts)
    minimum_counts, maximum_counts = (
        np.add.reduceat(values == extreme.reduceat(values, starts).repeat(sizes, axis=0), starts)
        for extreme in (np.fmin, np.fmax)
    )
    return counts, counts - np.maximum(minimum_counts, maximum_counts)


def _count_levels(level_indices: Floats, level_count: int, group_indices: Indices) -> tuple[Indices, Indices]:
    """As `_count_numbers`, for the indicator of each level of one category."""
    is_observed, group_count = ~np.isnan(level_indices), int(group_indices.max()) + 1
    cell_indices = group_indices[is_observed].astype(np.intp) * level_count + level_indices[is_observed].astype(np.intp)
    level_counts = np.bincount(cell_indices, minlength=group_count * level_count).reshape(group_count, level_count)
    counts = level_counts.sum(axis=1, keepdims=True)
    return counts, np.minimum(level_counts, counts - level_counts)


def _assign_components(model: Model, matrix: FeatureMatrix, class_indices: Indices) -> Indices:
    """Return the index of each row's most probable component within its class."""
    assert model.mixture
    component_indices = np.empty(len(matrix), dtype=np.intp)
    block_size = compute_block_size(sum(model.gaussians.means.shape))
    for row_slice, block in model.encoding.encode_matrix(matrix).iter_blocks(block_size):
        scores = model.gaussians.compute_relative_log_densities(block) + np.log(model.mixture.weights)[:, None]
        is_in_class = model.mixture.component_classes[:, None] == class_indices[row_slice]
        component_indices[row_slice] = np.where(is_in_class, scores, -np.inf).argmax(axis=0)
    return component_indices
