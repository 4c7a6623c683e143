"""Checks of the Gaussian assumptions: Mahalanobis outliers, chi-square Q-Q plots and Box's M test."""

from dataclasses import dataclass

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.diagnostics.encoded_cases import iter_encoded_blocks
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import format_names
from gda.utils.linalg import get_diagonals, standardize_covariances, try_cholesky

_FAMILYWISE_ERROR_RATE = 0.05  # Probability that Gaussian data has at least one row flagged as an outlier.
# More outliers than both of these limits indicate heavy tails.
_MAX_ISOLATED_OUTLIER_COUNT, _MAX_ISOLATED_OUTLIER_PROPORTION = (5, 0.005)


@dataclass(frozen=True, eq=False)
class WithinClassDistances:
    """Each row's squared Mahalanobis distance to its own class, on its observed numeric features. Arrays are (n,)."""

    squared: Floats
    observed_counts: Indices  # Observed numeric features.
    thresholds: Floats  # A row whose squared distance is larger is an outlier.
    class_indices: Indices

    @property
    def outlier_indices(self) -> Indices:
        """The rows beyond their thresholds, by descending ratio to the threshold."""
        rows = np.flatnonzero(self.squared > self.thresholds)
        return rows[np.argsort(-self.squared[rows] / self.thresholds[rows], kind="stable")]

    @property
    def has_heavy_tails(self) -> bool:
        """Whether there are too many outliers to be isolated data errors."""
        return len(self.outlier_indices) > max(
            _MAX_ISOLATED_OUTLIER_COUNT, _MAX_ISOLATED_OUTLIER_PROPORTION * len(self.squared)
        )


@dataclass(frozen=True, eq=False)
class QuantilePlot:
    """One class's ordered squared distances against chi-square quantiles. Gaussian rows lie on the diagonal."""

    expected: Floats
    observed: Floats
    row_indices: Indices


@dataclass(frozen=True)
class BoxM:
    chi_square: float
    df: int
    p_value: float


def compute_within_class_distances(model: Model, training_set: TrainingSet) -> WithinClassDistances:
    """Return the distances and outlier thresholds of `training_set`, to which `model` must have been fitted.

    A wide model's covariance overfits its training rows, so only its variances are used.
    """
    n, columns = len(training_set.class_indices), np.flatnonzero(~model.encoding.indicator_mask)
    squared, observed_counts = np.zeros(n), np.zeros(n, dtype=np.intp)
    if not len(columns):
        return WithinClassDistances(squared, observed_counts, np.full(n, np.inf), training_set.class_indices)
    gaussians = model.gaussians.select_columns(columns) if model.encoding.indicator_mask.any() else model.gaussians
    for row_slice, block in iter_encoded_blocks(model, training_set.matrix):
        values, class_indices = block[:, columns], training_set.class_indices[row_slice]
        observed_counts[row_slice] = np.isfinite(values).sum(axis=1)
        if model.gaussians.is_wide:
            cells = np.ix_(class_indices, columns)
            squared[row_slice] = np.nansum(
                ((values - model.means[cells]) / model.standard_deviations[cells]) ** 2, axis=1
            )
        else:
            distances = gaussians.compute_density_terms(values)[0]
            distances = model.mixture.compute_class_minimums(distances) if model.mixture else distances
            squared[row_slice] = distances[class_indices, np.arange(len(class_indices))]
    alpha = _FAMILYWISE_ERROR_RATE / n
    if model.gaussians.is_wide:
        thresholds = _compute_empirical_thresholds(squared, observed_counts, alpha)
    else:
        thresholds = _compute_gaussian_thresholds(
            model, np.bincount(training_set.class_indices), int(observed_counts.max()), alpha
        )[training_set.class_indices, observed_counts]
    return WithinClassDistances(squared, observed_counts, thresholds, training_set.class_indices)


def compute_chi_square_qq(distances: WithinClassDistances, max_points: int = 300) -> tuple[QuantilePlot, ...]:
    """Return a Q-Q plot for each class, subsampled to `max_points`, of which a third are the largest distances."""
    from scipy.special import chdtri

    p, plots = int(distances.observed_counts.max()), []
    squared = _convert_degrees_of_freedom(distances.squared, distances.observed_counts.clip(min=1), max(p, 1))
    for k in range(int(distances.class_indices.max()) + 1):
        rows = np.flatnonzero((distances.class_indices == k) & (distances.observed_counts > 0))
        ranks, tail_count = np.arange(len(rows)), max_points // 3
        if len(rows) > max_points:
            ranks = np.append(
                np.linspace(0, len(rows) - tail_count - 1, max_points - tail_count).astype(np.intp), ranks[-tail_count:]
            )
        plotted_rows = rows[squared[rows].argsort()[ranks]]
        plots.append(QuantilePlot(chdtri(p, 1 - (ranks + 0.5) / len(rows)), squared[plotted_rows], plotted_rows))
    return tuple(plots)


def _compute_gaussian_thresholds(model: Model, counts: Indices, max_observed_count: int, alpha: float) -> Floats:
    """Return the squared distance exceeded with probability `alpha`, indexed by [class, observed feature count]."""
    from scipy.special import betainccinv, chdtri

    options, p, counts = model.recipe, np.arange(max_observed_count + 1), counts[:, None]
    thresholds = np.tile(chdtri(p, alpha), (len(counts), 1))
    is_sample_covariance = (
        options and options.shape == "full" and not (options.shrinkage or options.robust or model.mixture)
    )
    if options and is_sample_covariance and options.pooling_weight in (0, 1):
        # A row contributes to the covariance estimate, so its distance has a scaled beta distribution.
        degrees_of_freedom, divisors = counts - 1, options.compute_divisors(counts)
        if options.pooling_weight:
            degrees_of_freedom, divisors = degrees_of_freedom.sum(keepdims=True), divisors.sum()
        max_distances = divisors * (counts - 1) / counts
        thresholds = np.where(
            (degrees_of_freedom > p) & (counts > 1),
            max_distances * betainccinv(p / 2, (degrees_of_freedom - p) / 2, alpha),
            np.inf,
        )
    return np.where(p > 0, thresholds, np.inf)


def _compute_empirical_thresholds(squared: Floats, observed_counts: Indices, alpha: float) -> Floats:
    """Return thresholds, (n,), from the median and MAD of the distances' cube roots, which are nearly normal."""
    from scipy.special import ndtri

    cube_roots = np.cbrt(squared / observed_counts.clip(min=1))
    robust_scale = np.median(abs(cube_roots - np.median(cube_roots))) / ndtri(0.75)
    return observed_counts * (np.median(cube_roots) - ndtri(alpha) * robust_scale) ** 3


def _convert_degrees_of_freedom(squared: Floats, observed_counts: Indices, p: int) -> Floats:
    """Map chi-square values on `observed_counts` degrees of freedom to the same quantile on `p` (Wilson-Hilferty)."""
    observed_variance, target_variance = 2 / (9 * observed_counts), 2 / (9 * p)
    return (
        p
        * (
            1
            - target_variance
            + (np.cbrt(squared / observed_counts) - 1 + observed_variance)
            * np.sqrt(target_variance / observed_variance)
        )
        ** 3
    )


def run_box_m_test(statistics: ClassStatistics) -> BoxM:
    """Run Box's M test of equal class covariances.

    Raises `GDAError` if `statistics` has only the pooled scatter, or a class's covariance is singular.
    """
    from scipy.special import chdtrc

    (K, p), degrees_of_freedom = statistics.means.shape, statistics.counts - 1
    scatters = statistics.scatter
    if len(scatters) < K:
        raise GDAError(
            "Box's M needs a covariance for each class, but only the pooled one was kept.", code="unsupported_operation"
        )
    log_determinants = np.array([_compute_log_determinant(scatter) for scatter in scatters])
    if (is_singular := np.isnan(log_determinants) | (degrees_of_freedom < p)).any():
        raise GDAError(
            f"Box's M is not defined: the covariance of {format_names(statistics.classes[is_singular])} is singular. "
            f"Each class needs at least {p + 1:,} rows, and no feature that is constant in it "
            "or collinear with the others.",
            code="singular_covariance",
        )
    pooled_log_determinant = _compute_log_determinant(scatters.sum(axis=0)) - p * np.log(degrees_of_freedom.sum())
    m = max(
        float(degrees_of_freedom @ (pooled_log_determinant - log_determinants + p * np.log(degrees_of_freedom))), 0.0
    )
    correction = (
        ((1 / degrees_of_freedom).sum() - 1 / degrees_of_freedom.sum())
        * (2 * p**2 + 3 * p - 1)
        / (6 * (p + 1) * (K - 1))
    )
    chi_square, df = float(m * (1 - correction)), (K - 1) * p * (p + 1) // 2
    return BoxM(chi_square, df, float(chdtrc(df, chi_square)))


def _compute_log_determinant(scatter: Floats) -> float:
    """Return log det `scatter`, or NaN if it is singular."""
    standard_deviations, correlations = standardize_covariances(scatter)
    factor = try_cholesky(correlations)
    return np.nan if factor is None else float(2 * np.log(get_diagonals(factor) * standard_deviations).sum())
