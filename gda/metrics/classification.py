"""Confusion matrix, error, sensitivity, precision and misclassified rows of held-out predictions."""

from dataclasses import dataclass

import numpy as np

from gda.core.decision import UNSURE
from gda.metrics.confidence_intervals import (
    Estimate,
    divide_or_nan,
    estimate_group_proportions,
    estimate_proportion,
    estimate_weighted_mean,
)
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.utils.array_types import Floats, Indices


@dataclass(frozen=True, eq=False)
class ClassificationMetrics:
    """Metrics under the model's priors and rule. All but `unsure_counts` exclude the unsure rows."""

    confusion_matrix: Indices  # (K, K): [true class, decided class]
    unsure_counts: Indices  # (K,) by true class
    error: Estimate
    sensitivity: Estimate  # (K,)
    precision: Estimate  # (K,)

    @property
    def class_counts(self) -> Indices:
        return self.confusion_matrix.sum(axis=1)

    @property
    def error_count(self) -> int:
        return int(self.confusion_matrix.sum() - self.confusion_matrix.trace())

    @property
    def decision_rates(self) -> Floats:
        """P(decided class | true class), (K, K)."""
        return divide_or_nan(self.confusion_matrix, self.class_counts[:, None])

    @property
    def majority_baseline(self) -> tuple[int, float]:
        """The index of the majority class, and the error of always predicting it."""
        return int(self.class_counts.argmax()), float(
            1 - divide_or_nan(self.class_counts.max(), self.class_counts.sum())
        )

    def compute_decided_proportions(self, priors: Floats) -> Floats:
        """Return the class proportions, (K,), among the decided rows of a population with `priors`.

        They are NaN if a class with a positive prior has no held-out row.
        """
        weights = np.where(
            priors > 0, priors * divide_or_nan(self.class_counts, self.class_counts + self.unsure_counts), 0
        )
        return divide_or_nan(weights, weights.sum())

    def compute_weighted_error(self, priors: Floats) -> Estimate:
        """Return the error in a population with `priors`, (K,)."""
        return estimate_weighted_mean(self.sensitivity.complement, self.compute_decided_proportions(priors))

    def compute_mean_costs(self, costs: Floats, class_proportions: Floats) -> tuple[float, float]:
        """Return the mean cost per row of the rule and of the best constant decision, for `costs`, (K, K)."""
        is_present = class_proportions != 0
        return float(class_proportions[is_present] @ (self.decision_rates * costs).sum(axis=1)[is_present]), float(
            (class_proportions @ costs).min()
        )

    def find_confused_pairs(self) -> Indices:
        """Return the pairs of class indices with any confusion, (pairs, 2), by descending error count."""
        pair_counts = np.triu(self.confusion_matrix + self.confusion_matrix.T, 1)
        return np.argwhere(pair_counts)[np.argsort(-pair_counts[pair_counts > 0], kind="stable")]


@dataclass(frozen=True, eq=False)
class RowPosteriors:
    """Two posteriors of each of the m held-out rows."""

    true_class: Floats  # (m,)
    decided_class: Floats  # (m,), ignoring the rule's `certainty`


def compute_classification_metrics(predictions: OutOfFoldPredictions) -> ClassificationMetrics:
    """Return the metrics of `predictions`, with 95% intervals that are clustered by subject."""
    K, is_decided = len(predictions.model.classes), predictions.decisions != UNSURE
    class_indices, decisions = predictions.class_indices[is_decided], predictions.decisions[is_decided]
    subjects = None if predictions.subjects is None else predictions.subjects[is_decided]
    is_correct = class_indices == decisions
    return ClassificationMetrics(
        compute_confusion_matrix(class_indices, decisions, K),
        np.bincount(predictions.class_indices[~is_decided], minlength=K),
        estimate_proportion(~is_correct, subjects),
        estimate_group_proportions(is_correct, class_indices, K, subjects),
        estimate_group_proportions(is_correct, decisions, K, subjects),
    )


def compute_confusion_matrix(class_indices: Indices, decisions: Indices, class_count: int) -> Indices:
    """Return counts, (K, K), indexed by [true class, decided class]."""
    return np.bincount(class_indices.astype(np.intp) * class_count + decisions, minlength=class_count**2).reshape(
        class_count, class_count
    )


def compute_row_posteriors(predictions: OutOfFoldPredictions) -> RowPosteriors:
    true_class, decided_class = np.empty((2, len(predictions.class_indices)))
    for row_slice, posterior in predictions.iter_posterior_blocks():
        block_rows = np.arange(len(posterior))
        true_class[row_slice] = posterior[block_rows, predictions.class_indices[row_slice]]
        decided_class[row_slice] = posterior[block_rows, predictions.model.rule.choose_classes(posterior)]
    return RowPosteriors(true_class, decided_class)


def find_misclassified_rows(predictions: OutOfFoldPredictions, posteriors: RowPosteriors) -> Indices:
    """Return the indices of the misclassified rows in `predictions`, by ascending posterior of the true class."""
    error_indices = np.flatnonzero(
        (predictions.decisions != predictions.class_indices) & (predictions.decisions != UNSURE)
    )
    return error_indices[np.argsort(posteriors.true_class[error_indices], kind="stable")]
