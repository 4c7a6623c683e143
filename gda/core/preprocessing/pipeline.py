"""The preprocessing steps of a fit: encoding, transforms, feature selection and removal of redundant terms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gda.core.class_statistics import (
    ClassStatistics,
    MissingValuesError,
    ScatterForm,
    compute_class_statistics,
    count_observed,
)
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.gaussians import MAX_NARROW_FEATURES
from gda.core.preprocessing.category_blocks import CategoryBlocks, is_label_copy
from gda.core.preprocessing.collinearity import CONSTANT_REASON, find_redundant_columns
from gda.core.preprocessing.encoding import Category, Encoding
from gda.core.preprocessing.feature_selection import FeatureSelector, SelectedFeatures
from gda.core.preprocessing.transforms import fit_transforms
from gda.core.remedies import build_exclusion_remedies
from gda.core.training_set import TrainingSet
from gda.errors import GDAError, Note, Remedy
from gda.utils.array_types import Floats, Mask
from gda.utils.formatting import format_names, quote_name

_TOO_FEW_VALUES_REASON = "it has too few values"
_MAX_NOTES = 10
_MAX_SPARSE_VALUE_COUNT = 30


@dataclass(frozen=True, eq=False)
class PreparedData:
    """A training set of terms, with the results of the preprocessing steps so far."""

    encoding: Encoding
    training_set: TrainingSet  # of terms; imputed if `missing_mask` is set
    notes: tuple[Note, ...] = ()
    missing_mask: Mask | None = None
    missing_scatter: Floats | None = None  # after single imputation, the summed conditional covariances
    f_to_enter: Mapping[str, float] | None = None  # the selected features in order of entry, with their F

    def select_terms(self, term_mask: Mask) -> PreparedData:
        """Return the data restricted to the terms in `term_mask` (q,)."""
        if term_mask.all():
            return self
        missing_mask = None
        if self.missing_mask is not None and self.missing_mask[:, term_mask].any():
            missing_mask = self.missing_mask[:, term_mask]
        training_set = self.training_set.take_columns(np.flatnonzero(term_mask))
        return replace(
            self, encoding=self.encoding.select_terms(term_mask), training_set=training_set, missing_mask=missing_mask
        )

    def drop_terms(self, reasons: Mapping[int, str]) -> PreparedData:
        """Drop the terms that index `reasons`, with a note for each feature. Raises `GDAError` if none remains."""
        if not reasons:
            return self
        encoding, term_mask = self.encoding, np.ones(len(self.encoding.terms), dtype=bool)
        term_mask[list(reasons)] = False
        if not term_mask.any():
            raise GDAError(
                f"No feature is usable: {reasons[0]} in {format_names(encoding.features)}. Choose other columns.",
                code="invalid_feature",
            )
        names = {encoding.features[encoding.feature_indices[term]]: reasons[term] for term in sorted(reasons)}
        return replace(self.select_terms(term_mask), notes=self.notes + _describe_excluded_features(names))


def encode_features(training_set: TrainingSet, options: FitOptions) -> PreparedData:
    """Return the training set as terms, with categories encoded by their observed levels and transforms fitted.

    Raises `GDAError` if no feature varies or `options.transform` cannot be applied.
    """
    matrix, categories, reasons = training_set.matrix, {}, {}
    for name, levels in matrix.levels.items():
        if name in matrix.names and name not in training_set.high_cardinality_names:
            level_indices = matrix.select_columns((name,)).to_array()[:, 0]
            observed_levels = tuple(
                levels[index]
                for index in np.flatnonzero(np.bincount(level_indices[level_indices >= 0].astype(np.intp)))
            )
            if len(observed_levels) > 1:
                categories[name] = Category(observed_levels, observed_levels[1:])
            else:
                reasons[name] = CONSTANT_REASON if observed_levels else _TOO_FEW_VALUES_REASON
    if reasons or training_set.high_cardinality_names:
        if not (
            features := tuple(
                name for name in matrix.names if name not in (*reasons, *training_set.high_cardinality_names)
            )
        ):
            raise GDAError(
                f"No feature varies: every row has the same {format_names(reasons)}. Choose other columns.",
                code="invalid_feature",
            )
        matrix = matrix.select_columns(features)
    encoding = Encoding(matrix.names, categories)
    if options.transform:
        numeric_names = tuple(name for name in matrix.names if name not in categories)
        methods = _resolve_transform_methods(options, training_set, numeric_names)
        if numeric_names:
            values = _read_finite_values(matrix.select_columns(numeric_names))
            fitted = fit_transforms(values, training_set.class_indices, methods, numeric_names)
            transforms = {name: transform for name, transform in zip(numeric_names, fitted, strict=True) if transform}
            encoding = replace(encoding, transforms=transforms)
    terms = TrainingSet(
        encoding.encode_matrix(matrix).materialize_if_small(), training_set.classes, training_set.class_indices
    )
    return PreparedData(encoding, terms, training_set.notes + _describe_excluded_features(reasons))


def build_selector(prepared: PreparedData) -> FeatureSelector:
    """Return a selector over the features of `prepared`. Raises `GDAError` if a value is infinite."""
    training_set, values = prepared.training_set, _read_finite_values(prepared.training_set.matrix)
    pseudo_rows = _build_pseudo_rows(prepared, values) if prepared.encoding.categories else None
    return FeatureSelector(values, training_set.class_indices, prepared.encoding.feature_indices, pseudo_rows)


def _build_pseudo_rows(prepared: PreparedData, values: Floats) -> Floats:
    """Return residuals (r, p) for the null space of each category's scatter. A copy of the label gets none."""
    training_set = prepared.training_set
    counts = count_observed(training_set, np.isnan(values))
    sums = np.array([np.nansum(values[training_set.class_indices == k], axis=0) for k in range(len(counts))])
    parts = [np.empty((0, values.shape[1]))]
    for block in CategoryBlocks.from_means(prepared.encoding, counts, sums / counts.clip(min=1)).blocks:
        if not is_label_copy(block, counts):
            parts.append(np.zeros((np.count_nonzero(block.null_mask), values.shape[1])))
            parts[-1][:, block.columns] = block.inverse[block.null_mask]
    return np.vstack(parts)


def apply_selection(prepared: PreparedData, selection: SelectedFeatures) -> PreparedData:
    """Return the terms of the selected features, with `f_to_enter` set."""
    encoding = prepared.encoding
    f_to_enter = {
        encoding.features[j]: f
        for j, f in zip(selection.feature_indices.tolist(), selection.f_to_enter.tolist(), strict=True)
    }
    return replace(
        prepared.select_terms(np.isin(encoding.feature_indices, selection.feature_indices)), f_to_enter=f_to_enter
    )


def choose_scatter_form(options: FitOptions, training_set: TrainingSet) -> ScatterForm:
    """Return the cheapest form of scatter that suffices for `options` on `training_set`."""
    n, p = len(training_set.class_indices), len(training_set.matrix.names)
    if p > MAX_NARROW_FEATURES and options.shape != "full":
        return "diagonal"
    if p > max(MAX_NARROW_FEATURES, n):
        return "residuals"
    return "pooled" if options.pooling_weight == 1 else "each"


def drop_redundant_columns(prepared: PreparedData, options: FitOptions) -> tuple[PreparedData, ClassStatistics]:
    """Return the data without sparse, constant or collinear terms, and its statistics.

    Missing values are set to their class means. Raises `GDAError` as `find_redundant_columns` does.
    """
    try:
        statistics = compute_class_statistics(
            prepared.training_set, choose_scatter_form(options, prepared.training_set)
        )
    except MissingValuesError:
        return drop_redundant_columns(_impute_class_means(prepared), options)
    reasons = find_redundant_columns(statistics, prepared.training_set, prepared.encoding, prepared.missing_mask)
    if not reasons:
        return prepared, statistics
    reduced = prepared.drop_terms(reasons)
    if choose_scatter_form(options, reduced.training_set) != choose_scatter_form(options, prepared.training_set):
        return drop_redundant_columns(reduced, options)
    return reduced, statistics.select_columns(~np.isin(np.arange(len(statistics.features)), list(reasons)))


def whiten_categories(
    prepared: PreparedData, statistics: ClassStatistics, options: FitOptions
) -> tuple[PreparedData, ClassStatistics, CategoryBlocks]:
    """Return `prepared` and `statistics` in whitened coordinates, and the map back to terms."""
    training_set, encoding = prepared.training_set, prepared.encoding
    if not encoding.categories:
        return prepared, statistics, CategoryBlocks(encoding)
    blocks = CategoryBlocks.from_means(encoding, count_observed(training_set, prepared.missing_mask), statistics.means)
    training_set = replace(training_set, matrix=blocks.whiten_rows(training_set.matrix))
    prepared = replace(prepared, training_set=training_set, notes=prepared.notes + _describe_identifying_levels(blocks))
    if not statistics.matrices.is_dense:
        return prepared, compute_class_statistics(training_set, choose_scatter_form(options, training_set)), blocks
    matrices = blocks.whiten_matrices(statistics.matrices.dense)
    statistics = replace(statistics, means=blocks.whiten_values(statistics.means), matrices=matrices)
    if len(blocks.blocks) > 1:
        blocks = blocks.with_joint_scatter(_compute_indicator_scatter(prepared, statistics))
    return prepared, statistics, blocks


def _compute_indicator_scatter(prepared: PreparedData, statistics: ClassStatistics) -> Floats:
    """Return the indicators' within-class scatter over the rows that have every category."""
    indicator_mask = prepared.encoding.indicator_mask
    if prepared.missing_mask is None or (is_complete := ~prepared.missing_mask[:, indicator_mask].any(axis=1)).all():
        return statistics.select_columns(indicator_mask).within_scatter
    if not is_complete.any():
        return np.zeros_like(statistics.select_columns(indicator_mask).within_scatter)
    complete = prepared.training_set.take_columns(np.flatnonzero(indicator_mask)).take_rows(np.flatnonzero(is_complete))
    return compute_class_statistics(complete, "pooled").within_scatter


def _describe_identifying_levels(blocks: CategoryBlocks) -> tuple[Note, ...]:
    features, feature_indices = blocks.encoding.features, blocks.encoding.feature_indices
    names = [features[feature_indices[block.columns.start]] for block in blocks.blocks if block.null_mask.any()]
    if not names:
        return ()
    text = (
        f"Some classes share no level of {format_names(names)} with the others, which the model takes as "
        "almost certain evidence. Leave out a column that was derived from the label."
    )
    return (Note(text, *build_exclusion_remedies(names, features)),)


def _impute_class_means(prepared: PreparedData) -> PreparedData:
    """Set missing values to their class means, or the overall mean if a class has none, and drop sparse columns."""
    training_set = prepared.training_set
    values = _read_finite_values(training_set.matrix).copy(order="C")
    missing_mask = np.isnan(values)
    values[missing_mask] = 0
    class_masks = [training_set.class_indices == k for k in range(len(training_set.classes))]
    observed_counts = count_observed(training_set, missing_mask)
    with np.errstate(all="ignore"):
        sums = np.array([values[class_mask].sum(axis=0) for class_mask in class_masks])
        means = np.where(observed_counts > 0, sums / observed_counts, sums.sum(axis=0) / observed_counts.sum(axis=0))
    rows, columns = np.nonzero(missing_mask)
    values[rows, columns] = means[training_set.class_indices[rows], columns]
    imputed = replace(
        prepared,
        training_set=replace(training_set, matrix=FeatureMatrix(values, training_set.matrix.names)),
        missing_mask=missing_mask,
    )
    # A column with barely more values than there are columns would appear collinear with them,
    # and one with no more values than classes has no degree of freedom for a variance.
    has_few_values = observed_counts.sum(axis=0) <= max(
        min(sum(observed_counts.shape), len(values) // 4, _MAX_SPARSE_VALUE_COUNT), len(observed_counts)
    )
    is_sparse = missing_mask.any(axis=0) & (has_few_values | (observed_counts.max(axis=0) < 2))
    return imputed.drop_terms(dict.fromkeys(np.flatnonzero(is_sparse).tolist(), _TOO_FEW_VALUES_REASON))


def _read_finite_values(matrix: FeatureMatrix) -> Floats:
    values = matrix.to_array()
    matrix.check_finite(0, values)
    return values


def _resolve_transform_methods(
    options: FitOptions, training_set: TrainingSet, numeric_names: tuple[str, ...]
) -> list[str | None]:
    """Return the requested transform of each of `numeric_names`. An array's columns may be given by index."""
    if isinstance(options.transform, str):
        return [options.transform] * len(numeric_names)
    requested, known = dict(options.transform or ()), set(numeric_names)
    if not (training_set.schema and training_set.schema.by_name):
        requested = {f"x{int(name) + 1}" if name.isdecimal() else name: method for name, method in requested.items()}
    if unknown_names := [name for name in requested if name not in known]:
        valid_methods = {name: method for name, method in requested.items() if name in known}
        raise GDAError(
            f"{format_names(unknown_names)} cannot be transformed, "
            f"since the numeric features are {format_names(numeric_names)}.",
            Remedy(f"Do not transform {format_names(unknown_names, 3)}", {"transform": valid_methods or None}),
            code="unknown_column",
        )
    return [requested.get(name) for name in numeric_names]


def _describe_excluded_features(reasons: Mapping[str, str]) -> tuple[Note, ...]:
    notes = [Note(f"Excluded {quote_name(name)}: {reason}.") for name, reason in reasons.items()]
    if len(notes) > _MAX_NOTES + 1:
        notes[_MAX_NOTES:] = [
            Note(f"Excluded {format_names(list(reasons)[_MAX_NOTES:])}: they are also constant, sparse or redundant.")
        ]
    return tuple(notes)
