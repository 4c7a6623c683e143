"""The search's candidates: coarse hyperparameter grids, restricted to what is feasible for the dataset's size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from gda.core.fit_options import MAX_COMPONENTS, FitOptions
from gda.core.gaussians import MAX_NARROW_FEATURES
from gda.core.training_set import TrainingSet
from gda.utils.array_types import Indices
from gda.utils.chunks import CACHE_CELLS, compute_block_size

LDA, QDA = FitOptions("lda"), FitOptions("qda")
COMPONENT_COUNTS = (1, 4, 16, 64)

_SHRINKAGES = (0.002, 0.15, 0.45, 1.0)
# Proportion of a Gaussian's covariance that comes from its own rows; the rest is pooled.
_UNPOOLED_PROPORTIONS = (0.95, 0.7, 0.0)
_FEATURE_COUNTS = (40, 15, 6, 2)
_MIXTURE_FEATURE_COUNT = 6  # Mixtures are also fitted to this many selected features, to exclude noise.
_MIN_ROWS_PER_COMPONENT = 4  # In the largest class.
_MAX_SUBSAMPLE_ROWS, _MIN_SUBSAMPLE_ROWS = 5_000, 300
_MAX_TEN_FOLD_ROWS, _MAX_TEN_FOLD_CELLS = 500, 50_000
_MAX_SCATTER_OPERATIONS = 2e9  # To compute the scatter matrices.
_MAX_UNPOOLED_OPERATIONS = 3e8  # To factor and score one covariance per Gaussian.


@dataclass(frozen=True)
class DatasetDimensions:
    """The properties of a training set that determine the candidates."""

    class_counts: Indices
    feature_count: int
    numeric_count: int  # Features that are not categorical.
    term_count: int
    has_missing_values: bool = False
    max_features: int | None = None  # None unless it is below `feature_count`.

    @classmethod
    def from_training_set(cls, training_set: TrainingSet, max_features: int | None = None) -> DatasetDimensions:
        level_counts = [
            len(training_set.matrix.levels.get(name, ()))
            for name in training_set.matrix.names
            if name not in training_set.high_cardinality_names
        ]
        blocks = training_set.matrix.iter_blocks(compute_block_size(len(training_set.matrix.names), CACHE_CELLS))
        has_missing_values = any(np.isnan(block).any() for _, block in blocks)
        return cls(
            training_set.class_counts,
            len(level_counts),
            level_counts.count(0),
            sum(max(count - 1, 1) for count in level_counts),
            has_missing_values,
            max_features if max_features and max_features < len(level_counts) else None,
        )

    @property
    def max_row_count(self) -> int:
        """The subsample size that allows a few hundred fits in seconds."""
        row_count = max(
            _MAX_SCATTER_OPERATIONS / self.term_count**2, (_MAX_SCATTER_OPERATIONS / self.term_count) ** 0.5
        )
        return int(np.clip(row_count, _MIN_SUBSAMPLE_ROWS, _MAX_SUBSAMPLE_ROWS))

    @property
    def fold_count(self) -> int:
        """10 for a small dataset, where fits are cheap and scores are noisy; otherwise 5."""
        row_count = self.class_counts.sum()
        return 10 if row_count <= _MAX_TEN_FOLD_ROWS and row_count * self.term_count <= _MAX_TEN_FOLD_CELLS else 5

    @property
    def preprocessing_cell_count(self) -> int:
        """The cells in one copy of the terms and the class scatter, over every fold and the fit to all rows."""
        row_count = int(self.class_counts.sum()) + len(self.class_counts) * self.term_count
        return (self.fold_count + 1) * row_count * self.term_count

    def estimate_gaussian_count(self, components: int) -> int:
        """Return the approximate number of Gaussians in a model with `components` per class."""
        return int((self.class_counts // _MIN_ROWS_PER_COMPONENT).clip(1, components).sum())

    def limit_features(self, options: FitOptions) -> FitOptions:
        """Return `options` with at most `max_features` features."""
        if self.max_features is None or (isinstance(options.select, int) and options.select <= self.max_features):
            return options
        return replace(options, select=self.max_features)

    def is_feasible(self, options: FitOptions) -> bool:
        """Return whether `options` apply to this dataset, and their estimated operation count is small enough."""
        row_count = int(self.class_counts.sum())
        max_components = min(MAX_COMPONENTS, int(self.class_counts.max()) // _MIN_ROWS_PER_COMPONENT)
        is_unpooled = options.pooling_weight < 1
        feature_count = options.select if isinstance(options.select, int) else self.feature_count
        term_count = self.term_count * feature_count / self.feature_count
        is_optional_selection = options.select not in (None, self.max_features)
        if is_optional_selection and not 0 < feature_count <= 0.7 * min(self.feature_count, row_count):
            return False
        if options.components > max(max_components, 1):
            return False
        if not self.numeric_count and (options.transform or is_unpooled):
            return False
        # Too few rows to estimate separate covariances or many components.
        if term_count > max(MAX_NARROW_FEATURES, row_count / 2):
            return not is_unpooled and options.components <= (COMPONENT_COUNTS[1] if term_count < row_count else 1)
        return (
            not is_unpooled
            or self.estimate_gaussian_count(options.components) * term_count**2 * (term_count + row_count / 5)
            <= _MAX_UNPOOLED_OPERATIONS
        )


def build_base_candidates(dimensions: DatasetDimensions) -> list[FitOptions]:
    """Return candidates with one Gaussian per class on all features, with and without a power transform."""
    return [
        *_build_covariance_grid(dimensions, [FitOptions(), FitOptions(transform="power")], _UNPOOLED_PROPORTIONS),
        *map(dimensions.limit_features, (LDA, QDA)),
    ]


def build_feature_selection_candidates(dimensions: DatasetDimensions, best_options: FitOptions) -> list[FitOptions]:
    """Return candidates with one Gaussian per class on selected features, and the transform of `best_options`."""
    return _build_covariance_grid(
        dimensions,
        [FitOptions(transform=best_options.transform, select=count) for count in _FEATURE_COUNTS],
        _UNPOOLED_PROPORTIONS[1:],
    )


def build_mixture_candidates(
    dimensions: DatasetDimensions, best_options: FitOptions, components: int
) -> list[FitOptions]:
    """Return candidates with `components` Gaussians per class, and the transform of `best_options`."""
    base_options = [
        FitOptions(transform=best_options.transform, select=count, components=components)
        for count in (None, _MIXTURE_FEATURE_COUNT)
    ]
    return _build_covariance_grid(dimensions, base_options, _UNPOOLED_PROPORTIONS[1:])


def build_neighbor_candidates(dimensions: DatasetDimensions, best_options: FitOptions) -> list[FitOptions]:
    """Return variants of `best_options` that differ in one hyperparameter, by less than a grid step."""
    candidates = [replace(best_options, transform=None if best_options.transform else "power")]
    if best_options.components > 1:
        counts = best_options.components // 2, min(best_options.components * 2, MAX_COMPONENTS)
        candidates += [replace(best_options, components=count) for count in counts]
    if isinstance(best_options.select, int):
        candidates += [
            replace(best_options, select=count)
            for count in (best_options.select * 2, best_options.select * 2 // 3 or 1)
        ]
    if best_options.shape == "full":
        candidates.append(
            replace(best_options, shrinkage=0.03, refine=best_options.refine and not dimensions.has_missing_values)
        )
    return list(filter(dimensions.is_feasible, map(dimensions.limit_features, candidates)))


def compute_complexity(options: FitOptions) -> float:
    """Return the complexity that orders candidates: 0 for plain LDA, plus a penalty for each extension."""
    extensions = options.pooling_weight < 1, options.transform, options.select, options.components > 1
    is_regularized = options.pooling or options.shrinkage or options.shape != "full" or not options.refine
    return sum(map(bool, extensions)) + float(np.log2(options.components)) / 4 + (0.5 if is_regularized else 0)


def _build_covariance_grid(
    dimensions: DatasetDimensions, base_options: Iterable[FitOptions], unpooled_proportions: Iterable[float]
) -> list[FitOptions]:
    """Return the feasible combinations of `base_options`, pooling and shrinkage.

    No candidate runs EM, so all share the same k-means clusters and imputed values.
    """
    candidates, base_options = [], map(dimensions.limit_features, base_options)
    for base, unpooled_proportion, shrinkage in product(base_options, unpooled_proportions, _SHRINKAGES):
        # `pooling` weights rows, so it depends on the number of Gaussians.
        pooling = (1 - unpooled_proportion) / (
            1 - unpooled_proportion + unpooled_proportion * dimensions.estimate_gaussian_count(base.components)
        )
        is_single_gaussian = base.components == 1
        if (
            shrinkage == _SHRINKAGES[0]
            and is_single_gaussian
            and not unpooled_proportion
            and dimensions.term_count < dimensions.class_counts.sum() / 4
        ):
            shrinkage = 0.0  # The pooled covariance is well conditioned.
        candidates.append(
            replace(
                base,
                kind="qda",
                pooling=float(f"{pooling:.2g}"),
                shrinkage=shrinkage,
                refine=is_single_gaussian and not dimensions.has_missing_values,
            )
        )
    return [options.canonical for options in candidates if dimensions.is_feasible(options)]
