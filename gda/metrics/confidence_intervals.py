"""95% confidence intervals for proportions and means: Wilson, cluster-adjusted and weighted."""

from typing import Any, NamedTuple

import numpy as np

from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.statistical_tests import Z_95


class Estimate(NamedTuple):
    """A statistic with its 95% interval, or arrays of them. NaN where there are no rows."""

    value: Any
    low: Any
    high: Any

    def get_element(self, index: Any) -> Estimate:
        return Estimate(*(values[index] for values in self))

    @property
    def complement(self) -> Estimate:
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)


UNDEFINED_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


def divide_or_nan(numerator: Any, denominator: Any) -> Floats:
    """Return `numerator / denominator`, and NaN where `denominator` is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


def compute_wilson_interval(proportion: Any, trial_count: Any) -> Estimate:
    """Return the Wilson score interval for a `proportion` of `trial_count` trials."""
    correction = divide_or_nan(np.full(np.shape(trial_count), Z_95**2), trial_count)
    center = proportion + correction / 2
    half_width = np.sqrt(correction * (proportion * (1 - proportion) + correction / 4))
    low, high = (center - half_width) / (1 + correction), (center + half_width) / (1 + correction)
    return Estimate(proportion, np.clip(low, 0, proportion), np.clip(high, proportion, 1))


def estimate_group_proportions(
    successes: Mask, groups: Indices, group_count: int, subjects: Indices | None = None
) -> Estimate:
    """Return the proportion of `successes`, (n,), in each group, (group_count,).

    With `subjects`, (n,), the intervals use the effective sample size under clustering.
    """
    row_counts = np.bincount(groups, minlength=group_count)
    proportions = divide_or_nan(np.bincount(groups[successes], minlength=group_count), row_counts)
    if subjects is None or not len(successes):
        return compute_wilson_interval(proportions, row_counts)
    return compute_wilson_interval(
        proportions, _estimate_effective_sample_sizes(successes, groups, subjects, proportions, row_counts)
    )


def estimate_proportion(successes: Mask, subjects: Indices | None = None) -> Estimate:
    """Return the proportion of `successes`, (n,), with an interval that is clustered by `subjects`."""
    return estimate_group_proportions(successes, np.zeros(len(successes), dtype=np.uint8), 1, subjects).get_element(0)


def estimate_weighted_mean(estimates: Estimate, weights: Floats) -> Estimate:
    """Return the weighted mean of independent proportions, with a MOVER (variance estimates recovery) interval."""
    value, low, high = estimates.get_element(weights > 0)
    weights = divide_or_nan(weights[weights > 0], weights.sum())
    mean = weights @ value if len(weights) else np.nan
    return Estimate(
        mean, mean - np.linalg.norm(weights * (value - low)), mean + np.linalg.norm(weights * (high - value))
    )


def estimate_mean_loss(
    losses: Floats,
    max_loss: float,
    weights: Floats | None = None,
    subjects: Indices | None = None,
    strata: Indices | None = None,
) -> Estimate:
    """Return the mean of `losses`, (n,), in [0, max_loss]. They are skewed, so the interval is on the log scale."""
    weights = np.ones(len(losses)) if weights is None else weights
    mean = np.average(losses, weights=weights)
    if not 0 < mean < np.inf:
        return Estimate(mean, np.nan, np.nan)
    factor = np.exp(compute_sandwich_margin(weights * (losses / mean - 1) / weights.sum(), subjects, strata))
    return Estimate(mean, mean / factor, np.minimum(mean * factor, max_loss))


def compute_sandwich_margin(influences: Floats, subjects: Indices | None, strata: Indices | None = None) -> float:
    """Return the half-width of a t interval from each row's `influences`, (n,). NaN for fewer than two subjects.

    strata: each row's stratum, (n,), if the total weight of each is fixed. Only the variance within them then counts.
    """
    from scipy.special import stdtrit

    if strata is not None:
        sizes = np.bincount(strata)[strata]
        residuals = influences - np.bincount(strata, influences)[strata] / sizes
        # A stratum of one row has no variance estimate, so it stays uncentered.
        influences = np.where(sizes > 1, residuals * np.sqrt(sizes / (sizes - 1).clip(min=1)), influences)
    totals = influences if subjects is None else np.bincount(subjects, influences)[np.bincount(subjects) > 0]
    if (count := len(totals)) < 2:
        return np.nan
    return float(stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1) * totals @ totals))


def _estimate_effective_sample_sizes(
    successes: Mask, groups: Indices, subjects: Indices, proportions: Floats, row_counts: Indices
) -> Floats:
    """Return for each group the number of independent rows that has the same variance as its clustered rows."""
    from scipy.special import stdtrit

    group_count = len(row_counts)
    pairs, pair_indices = np.unique(subjects.astype(np.intp) * group_count + groups, return_inverse=True)
    pair_groups = pairs % group_count
    subject_counts = np.bincount(pair_groups, minlength=group_count)
    sums_of_squares = np.bincount(
        pair_groups, np.bincount(pair_indices, successes - proportions[groups]) ** 2, group_count
    )
    binomial_variances = proportions * (1 - proportions) * row_counts
    design_effects = np.maximum(
        divide_or_nan(sums_of_squares * subject_counts, binomial_variances * (subject_counts - 1)), 1
    )
    # Widens the interval when few subjects make the variance imprecise.
    quantile_ratios = stdtrit(subject_counts - 1, 0.975) / stdtrit(row_counts - 1, 0.975)
    # With one subject or constant outcomes the design effect is undefined, so each subject counts once.
    return np.where(np.isnan(design_effects), subject_counts, row_counts / design_effects / quantile_ratios**2)
