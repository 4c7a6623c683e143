"""Fisher's canonical axes, which maximize the ratio of between-class to within-class variance."""

from dataclasses import dataclass

import numpy as np

from gda.core.class_statistics import ClassStatistics, estimate_rounding_error
from gda.core.covariance.dense import SingularCovarianceError
from gda.core.gaussians import Gaussians
from gda.core.remedies import USE_SHRUNK_LDA
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices
from gda.utils.linalg import standardize_covariances


@dataclass(frozen=True, eq=False)
class CanonicalAxes:
    """r = min(K − 1, p) axes by descending eigenvalue. Each axis's largest standardized coefficient is positive."""

    center: Floats  # (p,): the mean of all the rows
    coefficients: Floats  # (p, r): scores have unit variance within the classes
    eigenvalues: Floats  # (r,): scatter between the classes over scatter within them
    standardized_coefficients: Floats  # (p, r): the coefficients of features that have unit variance within the classes
    structure_matrix: Floats  # (p, r): correlations of the features with the scores, within the classes

    @property
    def correlations(self) -> Floats:
        """The canonical correlations, (r,)."""
        return np.sqrt(self.eigenvalues / (1 + self.eigenvalues))

    @property
    def proportion_of_trace(self) -> Floats:
        """Each axis's proportion of the between-class variance, (r,). All zero if the means are equal."""
        return self.eigenvalues / (self.eigenvalues.sum() or 1)

    @property
    def constants(self) -> Floats:
        """The intercepts, (r,), that center `x @ coefficients` at zero."""
        return -self.center @ self.coefficients

    def compute_scores(self, array: Floats) -> Floats:
        """Return the canonical scores, (n, r), of `array`, (n, p)."""
        return (array - self.center) @ self.coefficients


@dataclass(frozen=True, eq=False)
class AxisTests:
    """Bartlett's tests. Element j of each array, (r,), tests that the class means are equal on axes j to r."""

    wilks_lambdas: Floats
    chi_squares: Floats
    df: Indices
    p_values: Floats


def run_axis_tests(axes: CanonicalAxes, class_counts: Floats | Indices) -> AxisTests:
    """Run Bartlett's chi-square test on each axis together with all later axes."""
    from scipy.special import chdtrc

    (p, r), K, n = axes.coefficients.shape, len(class_counts), class_counts.sum()
    log_inverses = np.log1p(axes.eigenvalues)[::-1].cumsum()[::-1]
    chi_squares, df = (n - 1 - (p + K) / 2) * log_inverses, (p - np.arange(r)) * (K - 1 - np.arange(r))
    return AxisTests(np.exp(-log_inverses), chi_squares, df, chdtrc(df, chi_squares))


def compute_canonical_axes(statistics: ClassStatistics) -> CanonicalAxes:
    """Return the axes under the pooled covariance with divisor n − K. Raises `GDAError` if it is singular."""
    degrees_of_freedom = max(statistics.counts.sum() - len(statistics.counts), 1)
    return compute_axes_from_means(
        statistics.means, statistics.counts / degrees_of_freedom, statistics.within_scatter / degrees_of_freedom
    )


def compute_axes_from_means(means: Floats, weights: Floats, within_covariance: Floats) -> CanonicalAxes:
    """Return the axes of `means`, (K, p), with `weights`, (K,), under `within_covariance`, (p, p).

    Raises `GDAError` if `within_covariance` is singular.
    """
    try:
        whitener = Gaussians.from_parameters(means, within_covariance[None]).whiteners[0]
    except SingularCovarianceError:
        raise GDAError(
            "The pooled covariance is singular, so the canonical axes are not defined. Use fewer features.",
            USE_SHRUNK_LDA,
            code="singular_covariance",
        ) from None
    center = weights @ means / weights.sum()
    offsets = np.where(np.ptp(means, axis=0) > estimate_rounding_error(means).max(axis=0), means - center, 0)
    _, singular_values, directions = np.linalg.svd(
        np.sqrt(weights)[:, None] * offsets @ whitener.T, full_matrices=False
    )
    coefficients = whitener.T @ directions[: len(weights) - 1].T
    standard_deviations = standardize_covariances(within_covariance)[0][:, None]
    coefficients *= np.sign([column[np.abs(column).argmax()] for column in (coefficients * standard_deviations).T])
    eigenvalues = singular_values[: len(weights) - 1] ** 2
    return CanonicalAxes(
        center,
        coefficients,
        eigenvalues,
        coefficients * standard_deviations,
        within_covariance @ coefficients / standard_deviations,
    )
