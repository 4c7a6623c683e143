"""`Validation`: out-of-fold predictions as the public API returns them, with their tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gda.errors import Note
from gda.metrics.calibration import CalibrationMetrics, compute_calibration_metrics
from gda.metrics.classification import ClassificationMetrics, compute_classification_metrics
from gda.metrics.confidence_intervals import UNDEFINED_ESTIMATE, Estimate
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.roc import iter_roc_curves
from gda.model_selection.threshold import get_positive_class
from gda.utils.array_types import Floats, Indices, Labels
from gda.utils.formatting import format_count, quote_name
from gda.utils.summary import MAX_SUMMARY_COLUMNS, Summarized, Summary

_UNSURE_HEADING = "(unsure)"


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Summarized):
    """The result of `gda.validate`: out-of-fold predictions for each of n rows."""

    predictions: OutOfFoldPredictions
    row_count: int  # n, including the rows that could not be held out.
    notes: tuple[Note, ...]  # Why rows could not be held out, and any duplicate rows.
    has_custom_priors: bool = False
    # Of a study: the nested predictions, if their error replaces that of a model that was chosen by hand.
    headline: OutOfFoldPredictions | None = None

    @property
    def method(self) -> str:
        return self.predictions.method

    @property
    def classes(self) -> Labels:
        return self.predictions.classes

    @property
    def error(self) -> float:
        """The proportion of the held-out rows that are misclassified, if the rule had to decide each."""
        return (self.headline or self.predictions).error

    @property
    def sensitivity(self) -> float | None:
        """If one was requested, the sensitivity on rows that did not tune their threshold."""
        return self._compute_recall(True)

    @property
    def specificity(self) -> float | None:
        """The specificity that goes with `sensitivity`."""
        return self._compute_recall(False)

    @cached_property
    def posterior(self) -> Floats:
        """(n, K); NaN for a row that could not be held out."""
        return self._expand_rows(self.predictions.posterior, np.nan)

    @cached_property
    def folds(self) -> Indices:
        """(n,); −1 for a row that could not be held out."""
        return self._expand_rows(self.predictions.folds, -1)

    @cached_property
    def classification_metrics(self) -> ClassificationMetrics:
        return compute_classification_metrics(self.predictions)

    @cached_property
    def calibration_metrics(self) -> CalibrationMetrics:
        positive = get_positive_class(self.predictions.model)
        return compute_calibration_metrics(self.predictions, positive, self.has_custom_priors)

    def get_metrics(self) -> Any:
        """Return a DataFrame with a row for each metric, and the columns estimate, lower and upper (95% interval).

        Rates omit the rows of which the rule is unsure. With custom priors, weighted_error, log_loss, brier_score and
        the calibration rows are weighted to them. For more than two classes, auc is the mean of the classes' own.
        """
        import pandas as pd

        model, rates, calibration = self.predictions.model, self.classification_metrics, self.calibration_metrics
        aucs = [roc.auc_estimate if roc else UNDEFINED_ESTIMATE for roc in iter_roc_curves(self.predictions)]
        is_binary = len(self.classes) == 2
        estimates = {"error": self._headline_metrics.error}
        if self.has_custom_priors:
            estimates["weighted_error"] = self._headline_metrics.compute_weighted_error(model.priors)
        estimates |= {
            "log_loss": calibration.log_loss,
            "brier_score": calibration.brier_score,
            "auc": aucs[1] if is_binary else Estimate(np.mean([auc.value for auc in aucs]), np.nan, np.nan),
            "calibration_slope": calibration.slope,
            "calibration_intercept": calibration.intercept,
        }
        for name, by_class in (("sensitivity", rates.sensitivity), ("precision", rates.precision)):
            estimates |= {f"{name}: {label}": by_class.get_element(k) for k, label in enumerate(self.classes)}
        if not is_binary:
            estimates |= {f"auc: {label}": auc for label, auc in zip(self.classes, aucs, strict=True)}
        values = np.array(list(estimates.values()), dtype=np.float64)
        return pd.DataFrame(values, pd.Index(estimates, name="metric"), ["estimate", "lower", "upper"])

    def get_confusion_matrix(self) -> Any:
        """Return a DataFrame of row counts: true classes down, predicted across, and last any unsure rows."""
        import pandas as pd

        headings, counts = self._get_confusion_counts()
        return pd.DataFrame(counts, pd.Index(self.classes.tolist(), name="true"), pd.Index(headings, name="predicted"))

    @property
    def _headline_metrics(self) -> ClassificationMetrics:
        return compute_classification_metrics(self.headline) if self.headline else self.classification_metrics

    def _compute_recall(self, is_positive: bool) -> float | None:
        """Return the recall of the positive or the negative class, or None unless the rule has a sensitivity."""
        predictions, rule = self.headline or self.predictions, self.predictions.model.rule
        if rule.sensitivity is None:
            return None
        row_mask = (predictions.class_indices == rule.positive) == is_positive
        is_correct = predictions.best_classes[row_mask] == predictions.class_indices[row_mask]
        return float(is_correct.mean()) if len(is_correct) else np.nan

    def _get_confusion_counts(self) -> tuple[list[Any], Indices]:
        metrics, headings = self.classification_metrics, self.classes.tolist()
        if not metrics.unsure_counts.any():
            return headings, metrics.confusion_matrix
        return [*headings, _UNSURE_HEADING], np.column_stack([metrics.confusion_matrix, metrics.unsure_counts])

    def _build_summary(self) -> Summary:
        metrics, (headings, counts) = self._headline_metrics, self._get_confusion_counts()
        error, decided_count = metrics.error, int(metrics.class_counts.sum())
        rows = format_count(decided_count, "decided row" if metrics.unsure_counts.any() else "row")
        sentences = [
            f"Held-out error: {error.value:.1%} (95% interval {error.low:.1%} to {error.high:.1%}; "
            f"{metrics.error_count:,} of {rows})."
            if decided_count
            else "The rule is unsure of every held-out row."
        ]
        if self.sensitivity is not None:
            name = quote_name(self.classes[get_positive_class(self.predictions.model)])
            sentences.append(f"Sensitivity for {name}: {self.sensitivity:.1%}. Specificity: {self.specificity:.1%}.")
        table = []
        if len(self.classes) <= MAX_SUMMARY_COLUMNS:
            table = [
                ["True \\ Predicted", *map(str, headings)],
                *(
                    [str(name), *(f"{count:,}" for count in row)]
                    for name, row in zip(self.classes, counts, strict=True)
                ),
            ]
        return Summary(f"Validation by {self.method}", sentences, table, self.notes)

    def _expand_rows(self, values: Any, fill_value: float) -> Any:
        """Return `values` of the held-out rows as an array of all rows."""
        if len(values) == self.row_count:
            return values
        expanded = np.full((self.row_count, *values.shape[1:]), fill_value)
        expanded[self.predictions.row_indices] = values
        return expanded
