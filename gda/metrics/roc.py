"""One-vs-rest ROC curves of held-out predictions, and their AUC with DeLong's interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gda.metrics.confidence_intervals import Estimate
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.statistical_tests import Z_95


@dataclass(frozen=True, eq=False)
class RocCurve:
    """The ROC curve of one class against the rest. A row is predicted positive if its score exceeds the threshold."""

    log_likelihood_ratios: Floats  # (m,): the scores. They rank as the posterior does, but do not saturate.
    is_positive: Mask  # (m,)
    subjects: Indices | None = None

    @cached_property
    def positive_scores(self) -> Floats:
        return np.sort(self.log_likelihood_ratios[self.is_positive])

    @cached_property
    def negative_scores(self) -> Floats:
        return np.sort(self.log_likelihood_ratios[~self.is_positive])

    @cached_property
    def thresholds(self) -> Floats:
        """One threshold for each vertex of the curve, ascending."""
        return np.append(-np.inf, np.unique(self.log_likelihood_ratios))

    def compute_rates(self, thresholds: Floats | float) -> tuple[Floats, Floats]:
        """Return the false and true positive rates, each with the shape of `thresholds`."""
        false_positive_rate, true_positive_rate = (
            1 - scores.searchsorted(thresholds, "right") / len(scores)
            for scores in (self.negative_scores, self.positive_scores)
        )
        return np.asarray(false_positive_rate), np.asarray(true_positive_rate)

    def sample_thresholds(self, max_count: int = 400) -> Floats:
        """Return ascending thresholds for plotting: all of them, or about `max_count` quantiles of both classes."""
        if len(self.log_likelihood_ratios) < max_count:
            return self.thresholds
        quantile_levels = np.linspace(0, 1, max_count // 2)
        quantiles = [
            scores[(quantile_levels * (len(scores) - 1)).astype(np.intp)]
            for scores in (self.negative_scores, self.positive_scores)
        ]
        return np.unique(np.concatenate([[-np.inf], *quantiles]))

    @cached_property
    def auc(self) -> float:
        return float(_compute_placement_values(self.negative_scores, self.positive_scores).mean())

    @cached_property
    def auc_estimate(self) -> Estimate:
        """The AUC with DeLong's interval, in Obuchowski's clustered form. The bounds are NaN if the variance is 0."""
        groups = np.arange(len(self.log_likelihood_ratios)) if self.subjects is None else self.subjects
        comparisons = (self.is_positive, self.negative_scores, 1), (~self.is_positive, self.positive_scores, -1)
        components = []
        for row_mask, other_scores, sign in comparisons:
            placements = _compute_placement_values(other_scores, self.log_likelihood_ratios[row_mask])
            group_count = int(np.count_nonzero(np.bincount(groups[row_mask])))
            influence = (
                sign * np.bincount(groups[row_mask], placements - placements.mean(), groups.max() + 1) / len(placements)
            )
            components.append((influence, group_count / (group_count - 1) if group_count > 1 else np.nan))
        (positive_influence, positive_factor), (negative_influence, negative_factor) = components
        group_count = int(np.count_nonzero(np.bincount(groups)))
        variance = (
            positive_factor * positive_influence @ positive_influence
            + negative_factor * negative_influence @ negative_influence
        )
        variance += 2 * group_count / max(group_count - 1, 1) * positive_influence @ negative_influence
        half_width = Z_95 * np.sqrt(variance) if variance > 0 else np.nan
        return Estimate(self.auc, np.maximum(self.auc - half_width, 0), np.minimum(self.auc + half_width, 1))


def iter_roc_curves(predictions: OutOfFoldPredictions) -> Iterator[RocCurve | None]:
    """Yield each class's curve, or None if it lacks positive or negative rows. Each takes O(m log m)."""
    log_densities, K = predictions.log_densities, len(predictions.model.classes)
    log_priors = predictions.model.log_priors if K > 2 else np.zeros(2)  # With two classes the priors cancel.
    best_classes, top_scores, second_scores, remaining_sums = _find_top_two_scores(log_densities, log_priors)
    for k in range(K):
        is_positive = predictions.class_indices == k
        if is_positive.all() or not is_positive.any():
            yield None
            continue
        with np.errstate(all="ignore"):
            # The sum over the other classes excludes the top score, to avoid cancellation.
            other_sums = (remaining_sums - np.exp(log_densities[k] + log_priors[k] - second_scores)).clip(min=0)
            rest_scores = np.where(
                best_classes == k,
                second_scores + np.log(remaining_sums),
                top_scores + np.log1p(other_sums * np.exp(second_scores - top_scores)),
            )
            log_likelihood_ratios = np.nan_to_num(
                log_densities[k] - np.where(np.isnan(rest_scores), top_scores, rest_scores)
            )
        yield RocCurve(log_likelihood_ratios, is_positive, predictions.subjects)


def _find_top_two_scores(log_densities: Floats, log_priors: Floats) -> tuple[Indices, Floats, Floats, Floats]:
    """Return each row's best class, its two highest scores, and Σ exp(score − second) over all but the best class."""
    row_count = log_densities.shape[1]
    best_classes, top_scores, second_scores, remaining_sums = (
        np.zeros(row_count, dtype=np.intp),
        *np.full((2, row_count), -np.inf),
        np.zeros(row_count),
    )
    for k in np.flatnonzero(np.isfinite(log_priors)):
        score = log_densities[k] + log_priors[k]
        best_classes[score > top_scores] = k
        top_scores, second_scores = (
            np.maximum(top_scores, score),
            np.maximum(second_scores, np.minimum(top_scores, score)),
        )
    with np.errstate(all="ignore"):
        for k in np.flatnonzero(np.isfinite(log_priors)):
            remaining_sums += np.where(best_classes == k, 0, np.exp(log_densities[k] + log_priors[k] - second_scores))
    return best_classes, top_scores, second_scores, remaining_sums


def _compute_placement_values(sorted_scores: Floats, scores: Floats) -> Floats:
    """Return the proportion of `sorted_scores` below each of `scores`. A tie counts as one half."""
    return (sorted_scores.searchsorted(scores, "left") + sorted_scores.searchsorted(scores, "right")) / (
        2 * len(sorted_scores)
    )
