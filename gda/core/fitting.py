"""Model fitting: preprocessing, class statistics, EM if needed, and covariance estimation."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gda.core.class_statistics import ClassStatistics, ScatterForm, compute_class_statistics
from gda.core.covariance.dense import DenseCovariance, SingularCovarianceError
from gda.core.covariance_estimation import estimate_covariances, estimate_shrinkage
from gda.core.em.algorithm import run_em
from gda.core.em.imputation import impute_conditional_means, impute_unobserved_class_means
from gda.core.em.kmeans import build_feature_map, cluster_classes
from gda.core.fit_options import FitOptions
from gda.core.mixture import Mixture
from gda.core.model import Model
from gda.core.preprocessing.category_blocks import CategoryBlocks
from gda.core.preprocessing.pipeline import (
    PreparedData,
    apply_selection,
    build_selector,
    choose_scatter_form,
    drop_redundant_columns,
    encode_features,
    whiten_categories,
)
from gda.core.priors import Priors, normalize_priors
from gda.core.remedies import USE_SINGLE_GAUSSIAN
from gda.core.singularity import explain_singular_covariance
from gda.core.training_set import TrainingSet
from gda.errors import GDAError, Note
from gda.utils.array_types import Indices
from gda.utils.chunks import limit_blas_threads
from gda.utils.formatting import format_names

_SPHERICAL_UNITS_NOTE = Note(
    "The spherical model depends on the features' units: put them on one scale, or use another kind."
)
_MIN_STANDARD_DEVIATION_RATIO = 0.2  # Of the within-class value, for a column that is constant within clusters.


type StepCache = dict[Hashable, Any]


class _InitialComponents(NamedTuple):
    """The classes, or the k-means clusters of a mixture."""

    training_set: TrainingSet
    statistics: ClassStatistics
    component_classes: Indices  # (G,)


def fit_model(training_set: TrainingSet, options: FitOptions, priors: Priors = None) -> Model:
    """Return the model of `training_set`. Raises `GDAError`, with remedies, if `options` or `priors` do not suit it."""
    return Fitter(training_set).fit_model(options, priors)


class Fitter:
    """Fits models to one training set, and caches the steps that their options have in common."""

    def __init__(self, training_set: TrainingSet) -> None:
        self.training_set = training_set
        self.cache: StepCache = {}  # The steps before clustering. Fitters of the same rows may share it.
        self._component_cache: StepCache = {}

    def fit_model(self, options: FitOptions, priors: Priors = None) -> Model:
        """As the function `fit_model`."""
        with limit_blas_threads(len(self.training_set.class_indices) * len(self.training_set.matrix.names)):
            return self._estimate_model(options, priors)

    def _estimate_model(self, options: FitOptions, priors: Priors) -> Model:
        terms, term_statistics = self.prepare_terms(options)
        prepared, class_statistics, blocks = _memoize_step(
            self.cache, (terms, term_statistics), partial(whiten_categories, terms, term_statistics, options)
        )
        prior_weights = normalize_priors(priors, self.training_set.classes, class_statistics.counts)
        has_missing_values = prepared.missing_mask is not None
        if has_missing_values and not options.allows_em:
            prepared = _memoize_step(
                self.cache,
                (prepared, "complete"),
                partial(impute_conditional_means, prepared, class_statistics, blocks),
            )
        initial = self._initialize_components(options, prepared, class_statistics, blocks)
        statistics, notes = initial.statistics, prepared.notes
        is_mixture = len(initial.component_classes) > len(prior_weights)
        if is_mixture:  # clusters can separate the levels exactly, so add one average row's scatter
            blocks = replace(blocks, ridge=1 / len(self.training_set.class_indices))
        shrinkage = estimate_shrinkage(options, initial.training_set, statistics, blocks)
        try:
            if options.allows_em and (has_missing_values or options.robust or is_mixture):
                statistics, fallback_notes = run_em(
                    prepared, blocks, options, statistics, shrinkage, initial.component_classes
                )
                statistics, unobserved_notes = impute_unobserved_class_means(
                    prepared, options, statistics, initial.component_classes, blocks
                )
                notes += fallback_notes + unobserved_notes
            gaussians = blocks.build_gaussians(
                statistics.means, estimate_covariances(options, statistics, shrinkage, blocks)
            )
        except SingularCovarianceError:
            raise self._explain_singular_fit(options, blocks, statistics, shrinkage) from None
        if options.shape == "spherical" and np.count_nonzero(~blocks.indicator_mask) > 1:
            notes += (_SPHERICAL_UNITS_NOTE,)
        if len(small_classes := self.training_set.classes[np.bincount(initial.component_classes) < options.components]):
            notes += (
                Note(
                    f"{format_names(small_classes)} had too few rows for {options.components} clusters, and got fewer."
                ),
            )
        return Model(
            self.training_set.classes,
            prepared.encoding,
            prior_weights,
            gaussians,
            self.training_set.build_schema(prepared.encoding.features, prepared.encoding.levels),
            notes=notes,
            recipe=options.restrict_to_fit(
                len(self.training_set.matrix.names),
                len(prepared.encoding.features),
                prepared.encoding.transforms,
                is_mixture,
                has_missing_values,
            ),
            class_counts=class_statistics.counts,
            mixture=Mixture.from_counts(initial.component_classes, statistics.counts) if is_mixture else None,
            statistics=term_statistics,
            has_missing_values=has_missing_values,
        )

    def select_features(self, options: FitOptions) -> PreparedData:
        """Return the encoded terms of the features that `options.select` selects."""
        terms = _memoize_step(
            self.cache, ("encode", options.transform), lambda: encode_features(self.training_set, options)
        )
        if (select := options.select) is None:
            return terms
        selector = _memoize_step(self.cache, (terms, "selector"), lambda: build_selector(terms))
        return _memoize_step(
            self.cache, (terms, select), lambda: apply_selection(terms, selector.select_features(select))
        )

    def prepare_terms(self, options: FitOptions) -> tuple[PreparedData, ClassStatistics]:
        """Return the selected, non-redundant terms and their statistics, with missing values at the class means."""
        selection = self.select_features(options)
        scatter_form = self._choose_scatter_form(options, selection.training_set, selection)
        return _memoize_step(self.cache, (selection, scatter_form), lambda: drop_redundant_columns(selection, options))

    def _initialize_components(
        self, options: FitOptions, prepared: PreparedData, class_statistics: ClassStatistics, blocks: CategoryBlocks
    ) -> _InitialComponents:
        numeric_count = np.count_nonzero(~prepared.encoding.indicator_mask)
        if not numeric_count and (options.robust or (options.components > 1 and options.refine)):
            raise GDAError(
                f"components={options.components} with robust={options.robust} needs a numeric feature, "
                "but every feature is categorical.",
                USE_SINGLE_GAUSSIAN,
                code="invalid_parameter",
            )
        components = prepared.training_set
        component_classes: Indices = np.arange(len(class_statistics.counts))
        if options.components == 1 and prepared.missing_scatter is None:
            return _InitialComponents(components, class_statistics, component_classes)
        if options.components > 1:
            min_cluster_size = options.compute_min_class_size(numeric_count) + (2 if options.allows_em else 0)
            components, component_classes = _memoize_step(
                self._component_cache,
                (prepared, options.components, min_cluster_size, options.allows_em),
                lambda: cluster_classes(
                    prepared.training_set,
                    build_feature_map(blocks, class_statistics, options.allows_em),
                    options.components,
                    min_cluster_size,
                ),
            )
        scatter_form = self._choose_scatter_form(options, components, components)
        statistics = _memoize_step(
            self._component_cache,
            (components, scatter_form),
            partial(compute_class_statistics, components, scatter_form)
            if options.allows_em
            else partial(_compute_unrefined_statistics, components, scatter_form, prepared, class_statistics, blocks),
        )
        return _InitialComponents(components, statistics, component_classes)

    def _choose_scatter_form(self, options: FitOptions, training_set: TrainingSet, key: Hashable) -> ScatterForm:
        """Return the form that `options` needs. Per-class scatter cached under `key` substitutes for the pooled."""
        scatter_form = choose_scatter_form(options, training_set)
        is_cached = (key, "each") in self.cache or (key, "each") in self._component_cache
        return "each" if scatter_form == "pooled" and is_cached else scatter_form

    def _explain_singular_fit(
        self, options: FitOptions, blocks: CategoryBlocks, statistics: ClassStatistics, shrinkage: Any
    ) -> GDAError:
        if options.components > 1 or options.robust:
            # An error in the simpler fit takes precedence.
            self.fit_model(replace(options, components=1, robust=False))
            return GDAError(
                f"{options.description} collapses onto rows with tied or dependent values, so a covariance is "
                "singular. Fit one Gaussian to each class, or leave out columns with few distinct values.",
                USE_SINGLE_GAUSSIAN,
                code="singular_covariance",
            )
        encoding, estimate = blocks.encoding, estimate_covariances(options, statistics, shrinkage, blocks)
        feature_statistics = replace(
            statistics, features=tuple(encoding.features[index] for index in encoding.feature_indices)
        )
        return explain_singular_covariance(
            feature_statistics.add_scatter(blocks.compute_added_scatter(options.needs_full_rank)), options, estimate
        )


def _memoize_step[Step](cache: StepCache, key: Hashable, step: Callable[[], Step]) -> Step:
    if key not in cache:
        cache[key] = step()
    return cache[key]


def _compute_unrefined_statistics(
    components: TrainingSet,
    scatter_form: ScatterForm,
    prepared: PreparedData,
    class_statistics: ClassStatistics,
    blocks: CategoryBlocks,
) -> ClassStatistics:
    """Return the statistics of `components` without EM, including the conditional scatter of imputed values.

    A discrete column can be constant within every cluster. It then gets a fraction of its within-class scatter.
    """
    statistics = compute_class_statistics(components, scatter_form)
    if (is_constant := ~blocks.average_blocks(statistics.matrices.diagonals).any(axis=0)).any():
        within = blocks.average_blocks(class_statistics.matrices.diagonals.sum(axis=0))
        statistics = statistics.add_scatter(is_constant * _MIN_STANDARD_DEVIATION_RATIO**2 * within)
    return statistics if prepared.missing_scatter is None else statistics.add_scatter(prepared.missing_scatter)


def compute_term_statistics(model: Model, training_set: TrainingSet) -> ClassStatistics:
    """Return unregularized per-class statistics of the model's terms, including any pseudo-rows.

    With missing values they are the expected statistics under QDA. Raises `GDAError` if the terms are collinear.
    """
    options = FitOptions("qda")
    prepared = PreparedData(
        model.encoding,
        TrainingSet(model.build_term_matrix(training_set.matrix), training_set.classes, training_set.class_indices),
    )
    prepared, statistics = (
        drop_redundant_columns(prepared, options)
        if model.has_missing_values
        else (prepared, compute_class_statistics(prepared.training_set))
    )
    if statistics.features != model.terms:
        raise GDAError(
            "Some features are linearly dependent, so each class's covariance cannot be estimated.",
            code="singular_covariance",
        )
    prepared, statistics, blocks = whiten_categories(prepared, statistics, options)
    if model.has_missing_values:
        with suppress(SingularCovarianceError):
            statistics = run_em(prepared, blocks, options, statistics, 0)[0]
    if not blocks.blocks:
        return statistics
    scatter = DenseCovariance(statistics.add_scatter(blocks.compute_added_scatter(needs_full_rank=True)).scatter)
    return replace(
        statistics, means=blocks.unwhiten_means(statistics.means), matrices=blocks.unwhiten_matrices(scatter)
    )


def compute_log_likelihood(model: Model, training_set: TrainingSet) -> float:
    """Return Σ log π_y + log f(x | y) over the observed values, on the scale of the model's terms."""
    total, model = 0.0, model.uncalibrated
    for span, block in model.build_term_matrix(training_set.matrix).iter_blocks(
        model.gaussians.choose_block_size(is_linear=False)
    ):
        true_class_scores = model.term_model.scores(block)[np.arange(len(block)), training_set.class_indices[span]]
        total += true_class_scores.sum() - 0.5 * np.log(2 * np.pi) * np.count_nonzero(~np.isnan(block))
    return float(total)
