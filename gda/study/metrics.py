"""Cached metrics of a study's held-out predictions."""

from contextlib import AbstractContextManager

from gda.core.decision import Rule
from gda.metrics import calibration, classification
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.roc import RocCurve
from gda.model_selection import threshold
from gda.model_selection.feature_count import FeatureCountCurve, compute_feature_count_curve
from gda.model_selection.splitters import Splitter
from gda.study import memory_budget, memory_estimates
from gda.study.evaluation import CachedValidation, Evaluation
from gda.study.fit_result import FitResult
from gda.study.study import Study


def get_classification_metrics(study: Study) -> classification.ClassificationMetrics:
    return study.evaluation.memoize_call(_compute_classification_metrics)


def get_headline_metrics(study: Study) -> classification.ClassificationMetrics:
    if not study.evaluation.is_headline_separate:
        return get_classification_metrics(study)
    return study.evaluation.memoize_call(_compute_headline_metrics)


def get_row_posteriors(study: Study) -> classification.RowPosteriors:
    return study.evaluation.memoize_call(_compute_row_posteriors)


def get_calibration_metrics(study: Study) -> calibration.CalibrationMetrics:
    """Return the metrics of the held-out posteriors, weighted to the priors if the user set any."""
    return study.evaluation.memoize_call(_compute_calibration_metrics, study.priors is not None)


def get_roc_curve(study: Study) -> RocCurve | None:
    """Return the positive class's ROC curve, or None unless there are two classes and both have held-out rows."""
    if len(study.model.classes) > 2:
        return None
    return study.evaluation.validation.memoize_call(_compute_roc_curve, threshold.get_positive_class(study.model))


def get_sensitivity(study: Study) -> float | None:
    """Return the proportion of positive held-out rows above the threshold, unsure or not; None without a ROC curve."""
    if get_roc_curve(study) is None:
        return None
    predictions, k = study.evaluation.predictions, threshold.get_positive_class(study.model)
    return float((predictions.best_classes[predictions.class_indices == k] == k).mean())


def get_feature_count_curve(study: Study) -> FeatureCountCurve:
    """Return the cross-validated error by feature count, under the priors and the rule. A test file stays unseen."""
    priors = tuple(study.model.priors.tolist())
    return study.fit.memoize_call(_compute_feature_count_curve, study.config.folds, priors, study.rule)


def _reserve_metric_memory(
    predictions: OutOfFoldPredictions, row_bytes: int = memory_estimates.CLASSIFICATION_ROW_BYTES
) -> AbstractContextManager[None]:
    byte_count = memory_estimates.estimate_metric_bytes(predictions, row_bytes)
    return memory_budget.reserve_memory(byte_count, f"Evaluating {len(predictions.class_indices):,} held-out rows")


def _compute_headline_metrics(evaluation: Evaluation) -> classification.ClassificationMetrics:
    with _reserve_metric_memory(evaluation.headline.predictions):
        return classification.compute_classification_metrics(evaluation.headline.predictions)


def _compute_classification_metrics(evaluation: Evaluation) -> classification.ClassificationMetrics:
    with _reserve_metric_memory(evaluation.predictions):
        return classification.compute_classification_metrics(evaluation.predictions)


def _compute_row_posteriors(evaluation: Evaluation) -> classification.RowPosteriors:
    with _reserve_metric_memory(evaluation.predictions):
        return classification.compute_row_posteriors(evaluation.predictions)


def _compute_calibration_metrics(evaluation: Evaluation, weight_to_priors: bool) -> calibration.CalibrationMetrics:
    positive = threshold.get_positive_class(evaluation.model)
    with _reserve_metric_memory(evaluation.predictions, memory_estimates.CALIBRATION_ROW_BYTES):
        return calibration.compute_calibration_metrics(evaluation.predictions, positive, weight_to_priors)


def _compute_roc_curve(validation: CachedValidation, k: int) -> RocCurve | None:
    with _reserve_metric_memory(validation.predictions, memory_estimates.ROC_ROW_BYTES):
        return threshold.build_roc_curve(validation.predictions, k)


def _compute_feature_count_curve(
    fit: FitResult, folds: int | None, priors: tuple[float, ...], rule: Rule
) -> FeatureCountCurve:
    splitter = Splitter(folds, fit.data.subjects)
    byte_count = memory_estimates.estimate_selection_bytes(fit.data, fit.fit_options)
    with memory_budget.reserve_memory(byte_count, "Comparing the numbers of features"):
        return compute_feature_count_curve(fit.fit_options, fit.data.training_set, splitter, priors, rule)
