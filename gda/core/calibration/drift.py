"""A test of whether each term's distribution in a batch is a mixture of its class distributions in training.

It compares the means of bounded statistics of each term: its winsorized value, and whether it exceeds each cut point.
Means alone would miss a shift that other class proportions can imitate.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gda.core.feature_matrix import FeatureMatrix
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import compute_block_size

# In standard deviations of all classes together, from their mean.
_LIMITS, _CUT_POINTS = (-5.0, 5.0), (-1.2, -0.4, 0.4, 1.2)
_FALSE_ALARM_RATE = 0.02  # For all statistics together.
_MIN_SHIFT = 0.1  # In within-class standard deviations. A smaller shift hardly moves an estimate.


class SampleMoments(NamedTuple):
    """Moments of the observed values of r statistics, in each of K groups of rows. Each is (K, r)."""

    counts: Floats
    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class DriftReference:
    """The (1 + m) q statistics of q terms, and their moments in each class in training."""

    limits: Floats  # (2, q)
    cut_points: Floats  # (m, q)
    moments: SampleMoments

    @classmethod
    def from_parameters(cls, means: Floats, variances: Floats, class_counts: Floats) -> DriftReference:
        """Return the reference of a model's own moments (K, q). It has no cut point, since they give no shape."""
        counts = np.broadcast_to(class_counts[:, None], means.shape)
        limits = _compute_z_score_values(_LIMITS, means, variances)
        return cls(limits, limits[:0], SampleMoments(counts, means, variances))

    @classmethod
    def from_rows(
        cls, terms: FeatureMatrix, class_indices: Indices, means: Floats, variances: Floats
    ) -> DriftReference:
        """Reduce the training `terms` (n, q). The model's `means` and `variances` (K, q) set the cut points."""
        limits, cut_points = (_compute_z_score_values(points, means, variances) for points in (_LIMITS, _CUT_POINTS))
        return cls(limits, cut_points, _compute_moments(terms, class_indices, len(means), limits, cut_points))

    @property
    def class_means(self) -> Floats:
        """Of the winsorized terms, (K, q)."""
        return self.moments.means[:, : self.limits.shape[1]]

    def summarize_batch(self, terms: FeatureMatrix) -> SampleMoments:
        return _compute_moments(terms, np.zeros(len(terms), np.intp), 1, self.limits, self.cut_points)

    def compute_drift_ratios(self, batch: SampleMoments, priors: Floats, covariance: Floats) -> Floats:
        """Return each term's shift in `batch` over the largest that chance explains, (q,). Above 1 is drift.

        priors, covariance: the batch's estimated class proportions (K,) and their covariance (K, K).
        """
        training, ((counts,), (means,), (variances,)) = self.moments, batch
        expected, within = priors @ training.means, priors @ training.variances
        offsets = training.means - expected
        # An estimate in [0, 1] has a bounded variance, whatever its linear approximation says.
        estimate_variances = np.vecdot(offsets, covariance @ offsets, axis=0).clip(0, np.ptp(offsets, axis=0) ** 2 / 4)
        # A sample that lacks a rare value underestimates the variance, so both samples get the larger estimate.
        variances = np.maximum(variances, within + priors @ offsets**2)
        training_variances = np.maximum(training.variances, variances - priors @ offsets**2)
        standard_errors = np.sqrt(
            variances / counts.clip(min=1)
            + priors**2 @ (training_variances / training.counts.clip(min=1))
            + estimate_variances
        )
        critical_value = NormalDist().inv_cdf(1 - _FALSE_ALARM_RATE / (2 * len(expected)))
        max_shifts = np.maximum(critical_value * standard_errors, _MIN_SHIFT * np.sqrt(within))
        max_shifts = np.maximum(max_shifts, 1e-9 * np.abs(training.means).max(axis=0)).clip(min=1e-300)
        ratios = np.where(counts > 0, np.abs(means - expected) / max_shifts, 0)
        return ratios.reshape(-1, self.limits.shape[1]).max(axis=0)


def _compute_z_score_values(z_scores: tuple[float, ...], means: Floats, variances: Floats) -> Floats:
    """Return the values (len(z_scores), q) at `z_scores` in an equal mixture of the classes."""
    return means.mean(axis=0) + np.outer(z_scores, np.sqrt(variances.mean(axis=0) + means.var(axis=0)))


def _compute_moments(
    terms: FeatureMatrix, group_indices: Indices, group_count: int, limits: Floats, cut_points: Floats
) -> SampleMoments:
    centers = np.vstack([limits.mean(axis=0), np.zeros_like(cut_points)])  # They avoid cancellation.
    sums = np.zeros((3, group_count, centers.size))
    for row_slice, block in terms.iter_blocks(compute_block_size(group_count + centers.size)):
        indicators = (group_indices[row_slice] == np.arange(group_count)[:, None]).astype(np.float64)
        statistics = np.hstack([block.clip(*limits) - centers[0], *(block > points for points in cut_points)])
        is_observed = np.tile(~np.isnan(block), len(centers))
        statistics[~is_observed] = 0
        sums += [indicators @ values for values in (is_observed, statistics, statistics**2)]
    offsets, squares = sums[1:] / sums[0].clip(min=1)
    return SampleMoments(sums[0], centers.ravel() + offsets, (squares - offsets**2).clip(min=0))
