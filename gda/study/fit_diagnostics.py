"""Statistics of the training rows. Call each function through `FitResult.memoize_call`, which caches its result."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from gda.core.canonical_axes import AxisTests, CanonicalAxes, compute_canonical_axes, run_axis_tests
from gda.core.class_statistics import ClassStatistics
from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.core.fitting import compute_log_likelihood
from gda.diagnostics import assumptions, descriptive_statistics, distribution_shape, feature_importance, linear_equation
from gda.diagnostics.descriptive_statistics import ClassMoments, FeatureSummaries
from gda.diagnostics.scatter_matrices import estimate_measurement_statistics, estimate_pooled_statistics
from gda.errors import GDAError
from gda.study import memory_budget, memory_estimates
from gda.study.fit_result import FitResult
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import compute_block_size


def reserve_decomposition_memory(fit: FitResult, description: str) -> AbstractContextManager[None]:
    """Reserve memory to decompose the pooled covariance of the model's terms."""
    byte_count = memory_estimates.estimate_decomposition_bytes(fit.model, len(fit.data.dataset.y))
    return memory_budget.reserve_memory(byte_count, description)


def compute_training_log_likelihood(fit: FitResult, priors: tuple[float, ...]) -> float:
    with _reserve_scoring_memory(fit, "The log-likelihood"):
        return compute_log_likelihood(fit.model.with_priors(priors), fit.data.training_set)


def compute_training_distances(fit: FitResult) -> assumptions.WithinClassDistances:
    """Return each row's squared Mahalanobis distance to its class."""
    with _reserve_scoring_memory(fit, "Finding the outlying rows"):
        return assumptions.compute_within_class_distances(fit.model, fit.data.training_set)


def compute_qq_plots(fit: FitResult, max_points: int) -> tuple[assumptions.QuantilePlot, ...]:
    """Return each class's chi-square Q-Q plot of at most `max_points` points."""
    distances = fit.memoize_call(compute_training_distances)
    with memory_budget.reserve_memory(memory_estimates.estimate_qq_plot_bytes(len(distances.squared)), "The Q-Q plot"):
        return assumptions.compute_chi_square_qq(distances, max_points)


def run_shape_tests(fit: FitResult) -> distribution_shape.DistributionShape:
    """Test each column for skewness and each class for clusters."""
    byte_count = memory_estimates.estimate_shape_test_bytes(fit.model, len(fit.data.dataset.y))
    with memory_budget.reserve_memory(byte_count, "Checking each class's distribution"):
        return distribution_shape.check_distribution_shape(fit.model, fit.data.training_set)


def run_box_m_test(fit: FitResult) -> assumptions.BoxM:
    """Test the numeric terms for equal class covariances. Raises `GDAError` if a covariance is singular."""
    term_count = int(np.count_nonzero(~fit.model.encoding.indicator_mask))
    byte_count = memory_estimates.estimate_fit_bytes(fit.data, FitOptions("qda"), term_count)
    with memory_budget.reserve_memory(byte_count, "Box's M"):
        return assumptions.run_box_m_test(estimate_measurement_statistics(fit.model, fit.data.training_set))


def summarize_features(fit: FitResult, features: tuple[str, ...]) -> FeatureSummaries:
    """Return the class summaries and the test of each of the numeric `features`, untransformed."""
    class_indices, class_count = fit.data.training_set.class_indices, len(fit.model.classes)
    with _reserve_summary_memory(fit, features):
        parts = [
            descriptive_statistics.summarize_columns(values, class_indices, class_count)
            for _, values in _iter_column_blocks(fit, features)
        ]
    return _concatenate_columns(parts)


def compute_term_moments(fit: FitResult, term_indices: tuple[int, ...]) -> ClassMoments:
    """Return each class's own moments of the observed values of numeric terms, after any transform."""
    model, parts = fit.model, []
    features = tuple(model.features[j] for j in model.encoding.feature_indices[list(term_indices)])
    class_indices = fit.data.training_set.class_indices
    with _reserve_summary_memory(fit, features):
        for names, values in _iter_column_blocks(fit, features):
            for j, name in enumerate(names):
                if name in model.transforms:
                    values[:, j] = model.transforms[name].transform_values(values[:, j])
            parts.append(descriptive_statistics.compute_class_moments(values, class_indices, len(model.classes)))
    return _concatenate_columns(parts)


def count_levels(fit: FitResult) -> dict[str, Indices]:
    """Return each categorical feature's contingency table, (levels, K)."""
    columns = {name: fit.data.dataset.X[name].array for name in fit.model.codings}
    return {
        name: descriptive_statistics.build_contingency_table(
            values.codes, len(values.categories), fit.data.training_set.class_indices, len(fit.model.classes)
        )
        for name, values in columns.items()
    }


def run_wilks_test(fit: FitResult) -> feature_importance.WilksLambda:
    statistics = fit.memoize_call(_estimate_statistics)
    with reserve_decomposition_memory(fit, "Wilks' lambda"):
        return feature_importance.compute_wilks_lambda(statistics)


def run_removal_tests(fit: FitResult) -> feature_importance.FToRemove:
    """Return each feature's F to remove and tolerance."""
    statistics = fit.memoize_call(_estimate_statistics)
    with reserve_decomposition_memory(fit, "Ranking the features"):
        return feature_importance.compute_f_to_remove(statistics, fit.model.encoding.feature_indices)


def run_canonical_analysis(fit: FitResult) -> tuple[CanonicalAxes, Floats, AxisTests]:
    """Return the canonical axes under the pooled covariance, the class centroids (K, r) on them, and their tests."""
    statistics = fit.memoize_call(_estimate_statistics)
    with reserve_decomposition_memory(fit, "Finding the canonical axes"):
        axes = compute_canonical_axes(statistics)
    return axes, axes.compute_scores(statistics.means), run_axis_tests(axes, statistics.counts)


def find_rounded_equation(
    fit: FitResult, priors: tuple[float, ...], rule: Rule, a: int, b: int
) -> linear_equation.LinearEquation:
    """Return the equation between classes `a` and `b`, with the fewest digits that keep the training decisions."""
    model = fit.model.with_priors(priors).with_rule(rule)
    return linear_equation.round_equation(linear_equation.build_linear_equation(model, a, b), model, fit.data.dataset.X)


def _iter_column_blocks(fit: FitResult, features: tuple[str, ...]) -> Iterator[tuple[list[str], Floats]]:
    """Yield the names and copied values of each block of numeric `features`; one empty block if there are none."""
    X = fit.data.dataset.X
    width = compute_block_size(len(X))
    for start in range(0, max(len(features), 1), width):
        names = list(features[start : start + width])
        yield names, X[names].to_numpy(np.float64, copy=True)


def _reserve_scoring_memory(fit: FitResult, description: str) -> AbstractContextManager[None]:
    """Reserve memory for one pass over the training rows that keeps a few values per row."""
    byte_count = memory_estimates.estimate_scoring_bytes(
        fit.model, len(fit.data.dataset.y), fit.model.has_missing_values
    )
    return memory_budget.reserve_memory(byte_count, description)


def _reserve_summary_memory(fit: FitResult, features: tuple[str, ...]) -> AbstractContextManager[None]:
    byte_count = memory_estimates.estimate_summary_bytes(len(fit.data.dataset.y), len(features))
    return memory_budget.reserve_memory(byte_count, "Summarizing the features")


def _concatenate_columns(parts: list[Any]) -> Any:
    """Concatenate arrays, or equally nested named tuples of arrays, along the last axis."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts, axis=-1)
    return type(parts[0])(*(_concatenate_columns(list(arrays)) for arrays in zip(*parts, strict=True)))


def _estimate_statistics(fit: FitResult) -> ClassStatistics:
    """Return the class means and the pooled scatter. Raises `GDAError` if there are more than n − K terms."""
    if len(fit.model.terms) > len(fit.data.line_numbers) - len(fit.model.classes):
        raise GDAError(
            "There are too few rows to test these features together, or to give their canonical coefficients. The "
            "Estimates tab tests each one alone. Or keep just the best few, under Options.",
            code="too_few_rows",
        )
    byte_count = memory_estimates.estimate_fit_bytes(fit.data, FitOptions("lda"), len(fit.model.terms))
    with memory_budget.reserve_memory(byte_count, "Testing the features together"):
        return estimate_pooled_statistics(fit.model, fit.data.training_set)
