"""Single imputation for `refine=False`, and the means of a class that has no observed value in a column."""

from dataclasses import replace

import numpy as np

from gda.core.class_statistics import ClassStatistics, count_observed
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.core.covariance_estimation import estimate_covariances
from gda.core.em.algorithm import run_em
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.gaussians import Gaussians
from gda.core.preprocessing.category_blocks import CategoryBlocks
from gda.core.preprocessing.pipeline import PreparedData
from gda.core.remedies import build_exclusion_remedies
from gda.errors import Note
from gda.utils.array_types import Indices
from gda.utils.formatting import format_names, quote_name

_IMPUTATION_SHRINKAGE = 0.002  # Just enough to keep the covariance invertible.
_MAX_IMPUTATION_ITERATIONS = 20  # Parameters that converge more slowly are poorly determined by the data.


def impute_conditional_means(
    prepared: PreparedData, class_statistics: ClassStatistics, blocks: CategoryBlocks
) -> PreparedData:
    """Return `prepared` with each missing value at its conditional mean under LDA, and with `missing_scatter` set.

    `prepared` and `class_statistics`, where EM starts, are in the whitened coordinates of `blocks`.
    """
    assert prepared.missing_mask is not None
    training_set, component_classes = prepared.training_set, np.arange(len(class_statistics.counts))
    options = FitOptions(
        "lda" if class_statistics.matrices.is_dense else "diagonal_lda", shrinkage=_IMPUTATION_SHRINKAGE
    )
    statistics, notes = run_em(
        prepared,
        blocks,
        options,
        class_statistics,
        _IMPUTATION_SHRINKAGE,
        max_iterations=_MAX_IMPUTATION_ITERATIONS,
        accelerate=False,
    )
    statistics, unobserved_notes = impute_unobserved_class_means(
        prepared, options, statistics, component_classes, blocks
    )
    conditional = estimate_covariances(options, statistics, _IMPUTATION_SHRINKAGE, blocks).condition_on_observed(
        0, MissingPatterns(prepared.missing_mask)
    )
    values, means = training_set.matrix.to_array(), statistics.means[training_set.class_indices]
    residuals = values - means
    conditional.impute_residuals(residuals)
    matrix = FeatureMatrix(np.where(prepared.missing_mask, means + residuals, values), training_set.matrix.names)
    missing_scatter = conditional.compute_missing_scatter(np.ones(len(values)))
    notes = prepared.notes + notes + unobserved_notes
    return replace(
        prepared, training_set=replace(training_set, matrix=matrix), missing_scatter=missing_scatter, notes=notes
    )


def impute_unobserved_class_means(
    prepared: PreparedData,
    options: FitOptions,
    statistics: ClassStatistics,
    component_classes: Indices,
    blocks: CategoryBlocks,
) -> tuple[ClassStatistics, tuple[Note, ...]]:
    """Where a class has no value in a column, predict its mean from the other classes by the pooled regression.

    The data do not identify that mean, and the posterior depends on it, so a note states the assumption. Returns
    `statistics` with those means replaced, and one note for each such class.
    """
    if prepared.missing_mask is None:
        return statistics, ()
    training_set, encoding = prepared.training_set, prepared.encoding
    unobserved_mask = count_observed(training_set, prepared.missing_mask) == 0
    if not unobserved_mask.any():
        return statistics, ()
    pooled_options = replace(options, pooling=1.0)
    pooled = estimate_covariances(pooled_options, statistics, 0.0 if pooled_options.needs_full_rank else 0.1, blocks)
    means, notes = statistics.means.copy(), []
    for k in np.flatnonzero(unobserved_mask.any(axis=1)):
        weights = statistics.counts * (~unobserved_mask[:, unobserved_mask[k]]).sum(axis=1)[component_classes]
        reference_gaussian = Gaussians.from_parameters([weights @ statistics.means / weights.sum()], pooled)
        means[component_classes == k] = reference_gaussian.impute_conditional_means(
            0, np.where(unobserved_mask[k], np.nan, means[component_classes == k])
        )
        names = [
            encoding.features[feature_index]
            for feature_index in np.unique(encoding.feature_indices[unobserved_mask[k]])
        ]
        text = (
            f"Class {quote_name(training_set.classes[k])} has no value in {format_names(names)}, so the model "
            "assumes that it is like the average of the other classes there. A value near that average can raise its "
            "probability, and a distant one lower it, though no row of the class supports either."
        )
        notes.append(Note(text, *build_exclusion_remedies(names, encoding.features)))
    return replace(statistics, means=means), tuple(notes)
