"""The class statistics behind the significance tests, each limited to the matrices that its test reads."""

import numpy as np

from gda.core.class_statistics import ClassStatistics, compute_class_statistics
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.fitting import compute_term_statistics, fit_model
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.diagnostics.encoded_cases import iter_encoded_blocks
from gda.errors import GDAError


def estimate_pooled_statistics(model: Model, training_set: TrainingSet) -> ClassStatistics:
    """Return the class means and one pooled scatter matrix of the model's terms. Missing values enter by LDA's EM."""
    terms = TrainingSet(model.build_term_matrix(training_set.matrix), training_set.classes, training_set.class_indices)
    if not model.has_missing_values:
        return compute_class_statistics(terms, "pooled")
    pooled_model = fit_model(terms, FitOptions("lda"))
    if pooled_model.terms != model.terms or pooled_model.statistics is None:
        raise GDAError(
            "Some features are collinear, so the pooled covariance is singular. Choose fewer features.",
            code="singular_covariance",
        )
    return pooled_model.statistics


def estimate_measurement_statistics(model: Model, training_set: TrainingSet) -> ClassStatistics:
    """Return each class's mean and scatter matrix of the terms that are not indicators of a category."""
    if not model.encoding.indicator_mask.any():
        return compute_term_statistics(model, training_set)
    columns = np.flatnonzero(~model.encoding.indicator_mask)
    values = np.vstack([block[:, columns] for _, block in iter_encoded_blocks(model, training_set.matrix)])
    measurements = TrainingSet(
        FeatureMatrix(values, tuple(model.terms[j] for j in columns)), training_set.classes, training_set.class_indices
    )
    if not np.isnan(values).any():
        return compute_class_statistics(measurements)
    return compute_term_statistics(fit_model(measurements, FitOptions("diagonal_lda")), measurements)
