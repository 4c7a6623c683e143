"""Typicality: the probability that a new member of a class lies farther from it than a row does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gda.core.fit_options import FitOptions
from gda.core.gaussians import Gaussians
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.linalg import freeze_array

DEFAULT_MIN_TYPICALITY = 0.01  # A row resembles no class if every typicality is below this.

_KNOT_TAILS = np.array([0.99, 0.95, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002])
_MIN_TAIL_COUNT = 4  # Rows beyond the last knot, so that one or two typing errors cannot move it.
_SCALE_PSEUDO_COUNT = 3  # Rows' worth of the pooled scale in each class's.
_MAX_DEGREES_OF_FREEDOM = 1e9  # Stands for known parameters, under which the F distribution is chi-square.


class FRatios(NamedTuple):
    """Hotelling's predictive F of n rows under each of G Gaussians, or under the nearest Gaussian of G classes."""

    values: Floats  # (G, n)
    numerator_df: Floats  # (G, n): the observed numeric features; 0 if there are none
    denominator_df: Floats  # (G, n)

    @classmethod
    def from_terms(
        cls,
        gaussians: Gaussians,
        block: Floats,
        indicator_mask: Mask,
        counts: Floats | None,
        options: FitOptions | None,
    ) -> FRatios:
        """Measure the numeric terms of `block` (n, q) given its indicators, so that a rare level is not atypical.

        counts: the training rows of each Gaussian, (G,), or None if the parameters are known.
        """
        distances = gaussians.compute_density_terms(block)[0]
        if indicator_mask.any():
            distances -= gaussians.select_columns(indicator_mask).compute_density_terms(block[:, indicator_mask])[0]
        distances = distances.clip(min=0)
        p = np.broadcast_to((~np.isnan(block) & ~indicator_mask).sum(axis=1, dtype=np.float64), distances.shape)
        if counts is None or options is None:
            return cls(distances / p.clip(min=1), p, np.broadcast_to(_MAX_DEGREES_OF_FREEDOM, p.shape))
        counts, weight = counts.clip(min=1)[:, None], options.pooling_weight
        scatter_df, divisors = (
            ((1 - weight) * values + weight * values.sum()).clip(min=1)
            for values in (counts - 1, options.compute_divisors(counts))
        )
        # Only an unregularized covariance loses a degree of freedom to each correlated feature.
        denominator_df = (scatter_df - (p - 1 if options.needs_full_rank else 0 * p)).clip(min=1)
        return cls(distances * denominator_df / ((1 + 1 / counts) * divisors * p.clip(min=1)), p, denominator_df)

    def take_gaussians(self, indices: Indices) -> FRatios:
        """Return for each row the ratios of the Gaussians at `indices`, (G', n)."""
        return FRatios(*(np.take_along_axis(array, indices, axis=0) for array in self))

    def compute_tails(self) -> Floats:
        """Return the typicalities (G, n) if the classes are Gaussian."""
        from scipy.special import fdtrc

        return np.where(
            self.numerator_df > 0, fdtrc(self.numerator_df.clip(min=1), self.denominator_df, self.values), 1
        )

    def standardize(self, scales: Floats | float = 1.0) -> Floats:
        """Return the cube root of `values / scales` as a z-score, comparable between degrees of freedom."""
        numerator_term = 2 / (9 * self.numerator_df.clip(min=1))
        return (np.cbrt(self.values / scales) - 1 + numerator_term) / np.sqrt(
            numerator_term + 2 / (9 * self.denominator_df)
        )


@dataclass(frozen=True, eq=False)
class TypicalityMap:
    """The distribution of out-of-fold rows' ratios in their own class: a scale for each class, and one shape."""

    scales: Floats  # (K,)
    knots: Floats  # (m,): ascending quantiles of the standardized ratios
    tails: Floats  # (m,): the proportion of rows above each knot
    decay_rate: float  # Of the exponential tail beyond the last knot.

    def compute_tails(self, ratios: FRatios) -> Floats:
        """Return the typicalities (K, n) of the classes' `ratios`."""
        z_scores = ratios.standardize(self.scales[:, None])
        log_tails = np.interp(z_scores, self.knots, np.log(self.tails), left=0)
        log_tails -= self.decay_rate * (z_scores - self.knots[-1]).clip(min=0)
        return np.where(ratios.numerator_df > 0, np.exp(log_tails), 1)


def fit_typicality_map(ratios: FRatios, class_indices: Indices, class_count: int) -> TypicalityMap | None:
    """Fit to out-of-fold rows' `ratios` (1, n) in their own class. Returns None if too few have a numeric value."""
    is_observed = ratios.numerator_df[0] > 0
    ratios, class_indices = FRatios(*(array[0, is_observed] for array in ratios)), class_indices[is_observed]
    if len(class_indices) < 2 * _MIN_TAIL_COUNT:
        return None
    roots = np.cbrt(ratios.values)
    roots = roots.clip(1e-3, max(2 * float(np.quantile(roots, 0.9)), 1e-3))  # Bounds the influence of an outlier.
    scales = (
        (np.bincount(class_indices, roots, class_count) + _SCALE_PSEUDO_COUNT * roots.mean())
        / (np.bincount(class_indices, minlength=class_count) + _SCALE_PSEUDO_COUNT)
    ) ** 3
    z_scores = ratios.standardize(scales[class_indices])
    tails = _KNOT_TAILS[len(z_scores) * _KNOT_TAILS >= _MIN_TAIL_COUNT]
    # A new row exceeds the i-th largest of n with probability i / (n + 1), which is Weibull's plotting position.
    knots = np.quantile(z_scores, 1 - tails, method="weibull")
    inner_tail = min(5 * tails[-1], 0.9)
    width = knots[-1] - np.quantile(z_scores, 1 - inner_tail, method="weibull")
    decay_rate = float(np.log(inner_tail / tails[-1]) / max(width, 0.25))  # Tied values can give a width of 0.
    return TypicalityMap(freeze_array(scales), freeze_array(knots), freeze_array(tails), decay_rate)
