"""Expectation-maximization (EM) for missing values, Gaussian mixtures and robust (Student's t) weights."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gda.core.class_statistics import ClassStatistics, compute_class_statistics, count_observed
from gda.core.covariance.dense import SingularCovarianceError
from gda.core.covariance.missing_patterns import MissingPatterns
from gda.core.covariance.protocol import CovarianceStack
from gda.core.covariance_estimation import estimate_covariances
from gda.core.em.acceleration import Accelerator, can_accelerate
from gda.core.em.convergence import (
    MIN_COMPONENT_VARIANCE_RATIO,
    ConvergenceError,
    Estimate,
    LikelihoodRule,
    ParameterChangeRule,
    StoppingRule,
)
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.gaussians import Gaussians
from gda.core.mixture import Mixture
from gda.core.preprocessing.category_blocks import CategoryBlocks
from gda.core.preprocessing.pipeline import PreparedData
from gda.core.training_set import TrainingSet
from gda.errors import Note
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.linalg import compute_column_medians

ROBUST_DEGREES_OF_FREEDOM = 5  # Of the t distribution that gives the robust weights.
MIN_COMPONENT_SIZE = 1.5  # Expected rows. Below this, one row can dominate the mean.

_MAX_ITERATIONS = 1_000
_MIN_BURN_IN_ITERATIONS = 50
_MAX_E_STEP_OPERATIONS = 5e9  # With missing values. A costlier E-step uses the diagonal covariance.
_MAX_TIED_PROPORTION = 0.6  # A column with more rows than this at their class's median sets no robust weight.

_POOLED_NOTE = Note(
    "A class has too few observed values for its own covariance, so missing values were imputed under the pooled one."
)
_SHRUNK_NOTE = Note(
    "Some columns are observed together in too few rows, so missing values were imputed under a shrunk covariance."
)
_DIAGONAL_NOTE = Note(
    "There are too many columns to impute missing values from the other columns, so each was imputed from its "
    "class's mean and standard deviation."
)


def run_em(
    prepared: PreparedData,
    blocks: CategoryBlocks,
    options: FitOptions,
    initial: ClassStatistics,
    shrinkage: Floats | float,
    component_classes: Indices | None = None,
    max_iterations: int = _MAX_ITERATIONS,
    accelerate: bool = True,
) -> tuple[ClassStatistics, tuple[Note, ...]]:
    """Return the expected statistics at convergence, and a note if the E-step needed a simpler covariance.

    prepared, initial: the rows, and the G components' starting statistics, in the whitened coordinates of `blocks`.
    options, shrinkage: the covariance estimator of the M-step, and its shrinkage intensities.
    component_classes: (G,), the class of each component. By default each class has one.
    max_iterations: the limit if each class has one component.
    accelerate: whether to extrapolate. Mixtures and robust fits never do, since they must stop before a collapse.

    Raises `SingularCovarianceError` if EM fails under every covariance that it tries.
    """
    if component_classes is None:
        component_classes = np.arange(len(initial.counts))
    steps = _EMSteps(options, prepared.training_set, prepared.missing_mask, blocks, initial, component_classes)
    estimators, row_count = list(steps.iterate_estimators(shrinkage)), len(prepared.training_set.class_indices)
    accelerate = accelerate and not steps.is_mixture and not options.robust and can_accelerate(initial)
    rule: StoppingRule
    for estimator in estimators:
        if steps.is_mixture:
            rule = LikelihoodRule(blocks, row_count, options.robust)
        else:  # The last estimator has no fallback, so it may converge at any rate.
            burn_in_iterations = max_iterations if estimator is estimators[-1] else steps.burn_in_iterations
            rule = ParameterChangeRule(blocks, row_count, options.robust, max_iterations, burn_in_iterations)
        with suppress(SingularCovarianceError, ConvergenceError):
            return _iterate_steps(steps, estimator, rule, accelerate), estimator.notes
    raise SingularCovarianceError


def _iterate_steps(steps: _EMSteps, estimator: _Estimator, rule: StoppingRule, accelerate: bool) -> ClassStatistics:
    """Alternate the E-step and the M-step until `rule` stops them."""
    previous, iteration = Estimate(steps.initial, steps.run_m_step(estimator, steps.initial), -np.inf), 0
    accelerator = Accelerator(steps.initial, partial(steps.run_m_step, estimator)) if accelerate else None
    while True:
        current = None
        with suppress(SingularCovarianceError):
            statistics, log_likelihood = steps.run_e_step(previous.gaussians, previous.statistics.counts)
            current = Estimate(
                statistics, steps.run_m_step(estimator, statistics), log_likelihood, previous.iteration + 1
            )
        if result := rule.find_result(iteration, previous, current):
            return result.statistics
        assert current
        previous = accelerator.extrapolate_estimate(previous, current) if accelerator else current
        iteration += 1


class _Estimator(NamedTuple):
    """A covariance estimator for the M-step."""

    options: FitOptions
    shrinkage: Floats | float
    notes: tuple[Note, ...] = ()


class _ClassRows(NamedTuple):
    """The rows of one class that every E-step reads."""

    values: Floats  # (n, p), NaN where missing
    missing_patterns: MissingPatterns | None
    components: slice


class _ComponentStatistics(NamedTuple):
    """One component's result of an E-step."""

    size: float  # the sum of the responsibilities
    total_weight: float  # equal to `size` unless the fit is robust
    mean: Floats  # (p,)
    residuals: Floats  # (n, p), times the square roots of the weights
    missing_scatter: Floats | None  # the summed conditional covariances of the missing values: (p, p) or a diagonal


@dataclass(frozen=True, eq=False)
class _EMSteps:
    """The E-step and the M-step on one training set, with what all iterations share."""

    options: FitOptions
    training_set: TrainingSet  # of terms, with missing values at their class means
    missing_mask: Mask | None
    blocks: CategoryBlocks
    initial: ClassStatistics
    component_classes: Indices

    @property
    def is_mixture(self) -> bool:
        return len(self.component_classes) > len(self.training_set.classes)

    @property
    def burn_in_iterations(self) -> int:
        """Iterations to get near the limit. If a proportion s of a column is observed, EM's rate is 1 − s."""
        observed_counts = count_observed(self.training_set, self.missing_mask)
        ratios = self.training_set.class_counts[:, None] / np.where(observed_counts > 0, observed_counts, np.inf)
        return max(_MIN_BURN_IN_ITERATIONS, int(4 * ratios.max()))

    def iterate_estimators(self, shrinkage: Floats | float) -> Iterator[_Estimator]:
        """Yield the requested estimator, then its fallbacks: with too few values the likelihood has no maximum."""
        options, has_missing_values = self.options, self.missing_mask is not None
        if options.shape == "full" and (not self.initial.matrices.is_dense or self._is_too_costly):
            kind = "diagonal_lda" if has_missing_values or options.pooling_weight else "naive_bayes"
            yield _Estimator(replace(options, kind=kind), 0.0, (_DIAGONAL_NOTE,) if has_missing_values else ())
            return
        if not self._has_sparse_class:
            yield _Estimator(options, shrinkage)
        if has_missing_values and options.pooling_weight < 1:
            yield _Estimator(replace(options, pooling=1.0), float(np.mean(shrinkage)), (_POOLED_NOTE,))
        if has_missing_values and options.shape == "full":
            yield _Estimator(replace(options, pooling=1.0), 0.25, (_SHRUNK_NOTE,))

    def run_m_step(self, estimator: _Estimator, statistics: ClassStatistics) -> Gaussians:
        """Return the Gaussians of `statistics`. Raises `SingularCovarianceError` if a covariance is singular."""
        covariance = estimate_covariances(estimator.options, statistics, estimator.shrinkage, self.blocks)
        return Gaussians.from_parameters(statistics.means, covariance)

    def run_e_step(self, gaussians: Gaussians, counts: Floats) -> tuple[ClassStatistics, float]:
        """Return the expected statistics and, for a mixture, the log-likelihood. `counts` (G,) weight the components.

        Raises `SingularCovarianceError` if a component has collapsed to a point.
        """
        components, log_likelihood, marginal = [], 0.0, None
        if self.is_mixture or self.options.robust:
            mask = self._distance_mask
            marginal = gaussians.covariance if mask.all() else gaussians.covariance.select_columns(mask)
        responsibilities: Floats
        weights: Floats
        for rows in self._class_rows:
            responsibilities = weights = np.ones((1, len(rows.values)))
            if marginal is not None:
                responsibilities, weights, class_total = self._compute_weights(rows, gaussians.means, marginal, counts)
                log_likelihood += class_total
            for index, g in enumerate(range(len(counts))[rows.components]):
                components.append(_compute_component(rows, gaussians, g, responsibilities[index], weights[index]))
                if len(weights) > 1 and _is_point_mass(
                    components[-1], gaussians.broadcast_stack(gaussians.variances)[g]
                ):
                    raise SingularCovarianceError
        statistics, constant = self._combine_components(components), self._constant_statistics
        return constant.merge_statistics(statistics) if constant else statistics, log_likelihood

    @property
    def _is_too_costly(self) -> bool:
        p = len(self.blocks.indicator_mask)
        if self.missing_mask is None or p <= 50:
            return False
        operation_count = len(self.initial.matrices) * p**3
        for values, missing_patterns, _ in self._class_rows:
            batches = missing_patterns.batches if missing_patterns else []
            operation_count += len(values) * p**2 + sum(b.columns.size * b.columns.shape[1] ** 2 for b in batches)
        return operation_count > _MAX_E_STEP_OPERATIONS

    @property
    def _has_sparse_class(self) -> bool:
        """Whether a class has too few observed values in some column for a covariance of its own."""
        if self.missing_mask is None or self.options.pooling_weight == 1:
            return False
        observed_counts = count_observed(self.training_set, self.missing_mask).min(axis=1)
        min_rows = self.options.compute_min_class_size(np.count_nonzero(~self.blocks.indicator_mask))
        return bool(((observed_counts < self.training_set.class_counts) & (observed_counts <= min_rows)).any())

    @cached_property
    def _constant_row_mask(self) -> Mask:
        """The rows that contribute the same statistics to every iteration."""
        if self.missing_mask is None or self.is_mixture or self.options.robust or not self.initial.matrices.is_dense:
            return np.zeros(len(self.training_set.class_indices), dtype=bool)
        return np.count_nonzero(self.missing_mask, axis=1) == 0

    @cached_property
    def _constant_statistics(self) -> ClassStatistics | None:
        if not self._constant_row_mask.any():
            return None
        constant_rows = self.training_set.take_rows(np.flatnonzero(self._constant_row_mask))
        return compute_class_statistics(constant_rows, "pooled" if len(self.initial.matrices) == 1 else "each")

    @cached_property
    def _distance_mask(self) -> Mask:
        """The terms that determine the weights. Indicators and heavily tied columns would collapse to points."""
        training_set, is_numeric = self.training_set, ~self.blocks.indicator_mask
        if not self.options.robust:
            return is_numeric
        counts = training_set.class_counts[:, None]
        by_class = (
            training_set.matrix.take_rows(np.flatnonzero(training_set.class_indices == k)) for k in range(len(counts))
        )
        tie_counts = np.array(
            [(values == compute_column_medians(values)).sum(axis=0) for values in map(FeatureMatrix.to_array, by_class)]
        )
        if self.options.pooling_weight:
            tie_counts, counts = tie_counts.sum(axis=0, keepdims=True), counts.sum(keepdims=True)
        mask = is_numeric & (tie_counts <= _MAX_TIED_PROPORTION * counts).all(axis=0)
        return mask if mask.any() else is_numeric

    @cached_property
    def _class_rows(self) -> list[_ClassRows]:
        class_rows = []
        for k, components in enumerate(Mixture.from_counts(self.component_classes, self.initial.counts).class_slices):
            row_indices = np.flatnonzero((self.training_set.class_indices == k) & ~self._constant_row_mask)
            values, missing_patterns = self.training_set.matrix.take_rows(row_indices).to_array(), None
            if self.missing_mask is not None and (mask := self.missing_mask[row_indices]).any():
                values[mask], missing_patterns = np.nan, MissingPatterns(mask)
            class_rows.append(_ClassRows(values, missing_patterns, components))
        return class_rows

    def _compute_weights(
        self, rows: _ClassRows, means: Floats, marginal: CovarianceStack, counts: Floats
    ) -> tuple[Floats, Floats, float]:
        """Return the responsibilities and the weights, both (C, n), of a class's C components, and its log-likelihood.

        `marginal` is the covariance of the terms in `_distance_mask`.
        """
        span, columns = rows.components, slice(None) if self._distance_mask.all() else self._distance_mask
        values = rows.values[:, columns]
        covariance = marginal if len(marginal) == 1 else marginal.combine_matrices(lambda stack: stack[span])
        distances, log_normalizers = Gaussians.from_parameters(means[span, columns], covariance).compute_density_terms(
            values
        )
        scores = np.log(counts[span] / counts[span].sum())[:, None] + log_normalizers - 0.5 * distances
        max_scores = scores.max(axis=0)
        scores -= max_scores
        totals = np.exp(scores, out=scores).sum(axis=0)
        weights = responsibilities = np.divide(scores, totals, out=scores)
        if self.options.robust:
            weights = (
                responsibilities
                * (ROBUST_DEGREES_OF_FREEDOM + (~np.isnan(values)).sum(axis=1))
                / (ROBUST_DEGREES_OF_FREEDOM + distances)
            )
        return responsibilities, weights, float(max_scores.sum() + np.log(totals).sum())

    def _combine_components(self, components: list[_ComponentStatistics]) -> ClassStatistics:
        sizes, total_weights, means, residuals, missing_scatters = zip(*components, strict=True)
        counts, weights, scales = np.array(sizes), np.array(total_weights), np.ones(len(components))
        if self.options.robust:  # The weights average 1 at the maximum, and enforcing that speeds up convergence.
            scales *= counts.sum() / weights.sum() if self.options.pooling_weight else counts / weights.clip(min=1e-300)
        scatter = self.initial.matrices.build_scatter(residuals, scales, missing_scatters)
        counts = counts if self.is_mixture else counts.round().astype(np.int64)
        return replace(self.initial, counts=counts, means=np.array(means), matrices=scatter)


def _compute_component(
    rows: _ClassRows, gaussians: Gaussians, g: int, responsibilities: Floats, weights: Floats
) -> _ComponentStatistics:
    """Return the expected statistics of component `g`, given its `responsibilities` and `weights`, both (n,)."""
    residuals, missing_scatter = rows.values - gaussians.means[g], None
    if rows.missing_patterns:
        conditional = gaussians.covariance.condition_on_observed(gaussians.get_matrix_index(g), rows.missing_patterns)
        conditional.impute_residuals(residuals)
        missing_scatter = conditional.compute_missing_scatter(responsibilities)
    total_weight = float(weights.sum())
    shift = weights @ residuals / max(total_weight, 1e-300)
    if gaussians.is_wide:  # Each row then belongs to one component, and the others need not store it.
        residuals, weights = residuals[responsibilities > 1e-9], weights[responsibilities > 1e-9]
    residuals -= shift
    residuals *= np.sqrt(weights)[:, None]
    size = float(responsibilities.sum())
    return _ComponentStatistics(size, total_weight, gaussians.means[g] + shift, residuals, missing_scatter)


def _is_point_mass(component: _ComponentStatistics, variances: Floats) -> bool:
    """Return whether a component has collapsed to copies of one row, which a saved model would disclose."""
    scatter = np.einsum("np,np->p", component.residuals, component.residuals)
    min_scatter = MIN_COMPONENT_VARIANCE_RATIO**2 * component.size * variances
    return component.size < MIN_COMPONENT_SIZE or bool((scatter < min_scatter).all())
