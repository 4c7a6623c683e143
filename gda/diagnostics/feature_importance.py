"""Wilks' lambda, F-to-remove and Fisher ratios. The tests assume a shared covariance."""

from dataclasses import dataclass

import numpy as np

from gda.core.canonical_axes import compute_axes_from_means, compute_canonical_axes
from gda.core.class_statistics import ClassStatistics
from gda.core.model import Model
from gda.core.preprocessing.category_blocks import find_category_columns
from gda.core.preprocessing.feature_selection import compute_rao_f
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices
from gda.utils.linalg import standardize_covariances, try_cholesky


@dataclass(frozen=True)
class WilksLambda:
    """Wilks' lambda, det(within scatter) / det(total scatter), with Rao's F approximation."""

    value: float
    f: float
    df1: int
    df2: float
    p_value: float


@dataclass(frozen=True, eq=False)
class FToRemove:
    """Partial F tests of each feature given all the others. Arrays are (p,)."""

    wilks_lambdas: Floats  # Wilks' lambda without the feature
    f: Floats
    df1: Floats
    df2: Floats
    p_values: Floats
    tolerance: Floats  # Minimum proportion of the feature's within-class variance that the others leave unexplained.


def compute_wilks_lambda(statistics: ClassStatistics) -> WilksLambda:
    """Test that all class means are equal. Raises `GDAError` if the pooled covariance is singular."""
    _compute_within_correlations(statistics)
    (K, q), n = statistics.means.shape, int(statistics.counts.sum())
    return _run_rao_f_test(float(np.log1p(compute_canonical_axes(statistics).eigenvalues).sum()), q, K, n)


def compute_f_to_remove(statistics: ClassStatistics, feature_indices: Indices | None = None) -> FToRemove:
    """Test for each feature that it adds no separation to the others.

    feature_indices: each term's feature, (q,). By default each term is one feature.

    Raises `GDAError` if the pooled covariance is singular.
    """
    correlations = _compute_within_correlations(statistics)
    inverse, axes = np.linalg.inv(correlations), compute_canonical_axes(statistics)
    (K, q), n = statistics.means.shape, int(statistics.counts.sum())
    feature_indices = np.arange(q) if feature_indices is None else feature_indices
    total_log_inverse, rows = np.log1p(axes.eigenvalues).sum(), []
    for feature in range(feature_indices.max() + 1):
        terms = np.flatnonzero(feature_indices == feature)
        factor = np.linalg.cholesky(inverse[np.ix_(terms, terms)])
        # A feature's loadings decompose into the canonical axes and the null space of the between-class scatter.
        loadings = np.linalg.solve(factor, axes.standardized_coefficients[terms])
        null_space_part = np.eye(len(terms)) - loadings @ loadings.T if q >= K else 0
        partial_lambdas = np.linalg.eigvalsh(null_space_part + loadings / (1 + axes.eigenvalues) @ loadings.T)
        partial_log_inverse = -np.log(partial_lambdas.clip(1 / (1 + axes.eigenvalues[0]), 1)).sum()
        test = _run_rao_f_test(partial_log_inverse, len(terms), K, n - q + len(terms))
        inflation = np.linalg.eigvalsh(factor.T @ correlations[np.ix_(terms, terms)] @ factor)[-1]
        rows.append(
            (np.exp(partial_log_inverse - total_log_inverse), test.f, test.df1, test.df2, test.p_value, 1 / inflation)
        )
    return FToRemove(*np.transpose(rows))


def _run_rao_f_test(log_inverse: float, term_count: int, class_count: int, row_count: int) -> WilksLambda:
    """Return the F test of a Wilks' lambda of exp(−`log_inverse`)."""
    from scipy.special import fdtrc

    f, df1, df2 = compute_rao_f(log_inverse, term_count, class_count - 1, row_count - class_count)
    return WilksLambda(float(np.exp(-log_inverse)), float(f), df1, float(df2), float(fdtrc(df1, df2, f)))


def compute_fisher_ratios(model: Model) -> Floats:
    """Return each term's ratio of between-class to within-class variance, (q,)."""
    proportions = model.moments.proportions
    return proportions @ (model.means - proportions @ model.means) ** 2 / (proportions @ model.standard_deviations**2)


def select_top_features(model: Model, count: int) -> tuple[str, ...]:
    """Return the `count` features with the largest Fisher ratios. A category uses its best linear contrast."""
    ratios, weights = compute_fisher_ratios(model), model.moments.proportions
    for columns in find_category_columns(model.encoding):
        within = model.gaussians.covariance.select_columns(columns).dense.matrices.mean(axis=0)
        ratios[columns] = compute_axes_from_means(model.means[:, columns], weights, within).eigenvalues[0]
    ranked = dict.fromkeys(model.encoding.feature_indices[np.argsort(-ratios, kind="stable")].tolist())
    return tuple(model.features[j] for j in list(ranked)[:count])


def compute_rows_per_term(model: Model) -> float:
    """Return the training rows per term of the covariance that is estimated from the fewest rows."""
    counts = np.asarray(model.class_counts)
    rows = (
        counts.sum()
        if model.gaussians.has_shared_covariance
        else (counts / np.bincount(model.moments.component_classes)).min()
    )
    return float(rows / len(model.terms))


def _compute_within_correlations(statistics: ClassStatistics) -> Floats:
    """Return the pooled within-class correlation matrix. Raises `GDAError` if it is singular."""
    correlations = standardize_covariances(statistics.within_scatter)[1]
    if try_cholesky(correlations) is None:
        raise GDAError(
            "Wilks' lambda and F to remove are not defined: the pooled covariance is singular. "
            "Choose fewer features, or add rows.",
            code="singular_covariance",
        )
    return correlations
