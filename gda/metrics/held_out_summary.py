"""Conversion between held-out predictions and the summary that a saved model stores."""

import numpy as np

from gda.core.held_out_summary import HeldOutSummary
from gda.metrics.classification import ClassificationMetrics, compute_classification_metrics
from gda.metrics.confidence_intervals import Estimate
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.roc import iter_roc_curves


def summarize_held_out(predictions: OutOfFoldPredictions, method: str, label: tuple[str, ...]) -> HeldOutSummary:
    """Summarize `predictions` under their model's priors and rule. `label` names the columns of true classes."""
    model, performance = predictions.model, compute_classification_metrics(predictions)
    roc = next(iter_roc_curves(predictions)) if len(model.classes) == 2 else None
    return HeldOutSummary(
        method,
        label,
        model.priors,
        model.rule,
        performance.confusion_matrix,
        performance.unsure_counts,
        np.array(performance.error, dtype=np.float64),
        np.array(performance.sensitivity),
        np.array(performance.precision),
        np.array(roc.auc_estimate, dtype=np.float64) if roc else None,
    )


def build_summary_metrics(summary: HeldOutSummary) -> ClassificationMetrics:
    estimates = (Estimate(*rates) for rates in (summary.error, summary.sensitivity, summary.precision))
    return ClassificationMetrics(summary.confusion_matrix, summary.unsure_counts, *estimates)
