"""Simulated learning curves: the true error of LDA and QDA against sample size, for a known population."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.fitting import Fitter
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.diagnostics.true_error import true_error
from gda.errors import GDAError
from gda.utils.array_types import Floats

CANDIDATES = {"LDA": FitOptions("lda"), "QDA": FitOptions("qda"), "Half pooled": FitOptions("qda", pooling=0.5)}
CLASS_SIZES = np.array([4, 6, 10, 16, 25, 40, 64, 100, 160, 250, 400, 640])  # Rows per class.
# Samples at every size, and at the sizes near the crossover of LDA and QDA.
MIN_REPEAT_COUNT, MAX_REPEAT_COUNT = 10, 100

_TEST_POINT_COUNT = 2_400
_MIN_ERROR_DIFFERENCE = 5e-4


@dataclass(frozen=True, eq=False)
class TrueErrorEstimator:
    """Estimates true errors on a fixed set of test points.

    Each point contributes its regret: the largest true posterior minus that of the predicted class. This has much lower
    variance than counting errors, and is never below the Bayes error.
    """

    bayes_error: float
    points: Floats
    regrets: Floats  # (n, K), weighted so that the predicted classes' entries sum to the excess error

    @classmethod
    def from_population(cls, population: Model, bayes_error: float) -> TrueErrorEstimator:
        class_size = _TEST_POINT_COUNT // len(population.classes)
        test_set = draw_training_set(population, class_size, np.random.default_rng(0))
        posterior = population.posterior(test_set.matrix.source)
        regrets = (
            (posterior.max(axis=1, keepdims=True) - posterior)
            * population.priors[test_set.class_indices, None]
            / class_size
        )
        return cls(bayes_error, test_set.matrix.source, regrets)

    def estimate_error(self, model: Model) -> float:
        """Return the Bayes error plus the regret of `model` on the test points."""
        predicted = model.posterior(self.points).argmax(axis=1)
        return self.bayes_error + float(self.regrets[np.arange(len(predicted)), predicted].sum())


@dataclass(frozen=True, eq=False)
class LearningCurves:
    feature_count: int
    bayes_error: float
    errors: Mapping[str, Floats]  # Mean for each of `CANDIDATES` at each of `CLASS_SIZES`; NaN if a fit fails.
    error_differences: Floats  # LDA's error minus QDA's at each size, minus `_MIN_ERROR_DIFFERENCE`.
    margins_of_error: Floats  # Two standard errors of `error_differences`.

    @property
    def crossover(self) -> float | None:
        """The class size above which QDA has a lower error than LDA, or None if it has not at the largest size."""
        return _find_crossover(self.error_differences)

    @property
    def crossover_range(self) -> tuple[float | None, float | None]:
        """The crossover with `error_differences` increased, and decreased, by `margins_of_error`."""
        return _find_crossover(self.error_differences + self.margins_of_error), _find_crossover(
            self.error_differences - self.margins_of_error
        )


def _find_crossover(error_differences: Floats) -> float | None:
    if not error_differences[-1] > 0:
        return None
    last_index = np.flatnonzero(~(error_differences > 0)).max(initial=-1)
    if last_index < 0 or np.isnan(error_differences[last_index]):
        return float(CLASS_SIZES[last_index + 1])
    return float(
        np.exp(
            np.interp(
                0, error_differences[last_index : last_index + 2], np.log(CLASS_SIZES[last_index : last_index + 2])
            )
        )
    )


def draw_training_set(population: Model, class_sizes: int | Sequence[int], rng: np.random.Generator) -> TrainingSet:
    """Draw `class_sizes` rows from each class. For a fixed seed they are continuous in the population's parameters."""
    K, p = population.means.shape
    counts = np.broadcast_to(class_sizes, K)
    rows = np.concatenate(
        [population.gaussians.unwhiten_points(k, rng.standard_normal((counts[k], p))) for k in range(K)]
    )
    return TrainingSet(FeatureMatrix.from_array(rows), population.classes, np.arange(K, dtype=np.uint8).repeat(counts))


def fit_random_sample(
    population: Model, class_size: int, names: Sequence[str], rng: np.random.Generator
) -> dict[str, Model]:
    """Fit the `CANDIDATES` in `names` to one sample, with the population's priors. Failed fits are omitted."""
    fitter, models = Fitter(draw_training_set(population, class_size, rng)), {}
    for name in names:
        with suppress(GDAError):
            models[name] = fitter.fit_model(CANDIDATES[name], population.priors)
    return models


def compute_learning_curves(population: Model, feature_count: int, seed: int = 0) -> LearningCurves:
    """Simulate the learning curves of `with_feature_count(population, feature_count)`."""
    informative, population = (
        with_feature_count(population, count) for count in (min(feature_count, len(population.features)), feature_count)
    )
    estimator = TrueErrorEstimator.from_population(population, true_error(informative, informative, draws=100_000))
    rng = np.random.default_rng(seed)
    errors: list[dict[str, list[float]]] = [{name: [] for name in CANDIDATES} for _ in CLASS_SIZES]

    def simulate_errors(size_index: int, names: Sequence[str], repeat_count: int) -> None:
        while len(errors[size_index]["LDA"]) < repeat_count:
            models = fit_random_sample(population, int(CLASS_SIZES[size_index]), names, rng)
            for name in names:
                errors[size_index][name].append(estimator.estimate_error(models[name]) if name in models else np.nan)

    for size_index in range(len(CLASS_SIZES)):
        simulate_errors(size_index, list(CANDIDATES), MIN_REPEAT_COUNT)
    while True:
        differences = [np.subtract(values["LDA"], values["QDA"]) - _MIN_ERROR_DIFFERENCE for values in errors]
        mean_differences = np.array([values.mean() for values in differences])
        margins_of_error = np.array([2 * values.std(ddof=1) / np.sqrt(len(values)) for values in differences])
        last_lda_index = np.flatnonzero(~(mean_differences > margins_of_error)).max(initial=-1)
        uncertain_indices = np.flatnonzero(np.abs(mean_differences) < margins_of_error).tolist()
        bracket_indices = [last_lda_index, last_lda_index + 1] if 0 <= last_lda_index < len(CLASS_SIZES) - 1 else []
        pending_indices = [
            size_index
            for size_index in uncertain_indices + bracket_indices
            if len(differences[size_index]) < MAX_REPEAT_COUNT and np.isfinite(mean_differences[size_index])
        ]
        if not pending_indices:
            means = {name: np.array([np.mean(values[name]) for values in errors]) for name in CANDIDATES}
            return LearningCurves(feature_count, estimator.bayes_error, means, mean_differences, margins_of_error)
        simulate_errors(int(max(pending_indices)), ("LDA", "QDA"), MAX_REPEAT_COUNT)


def with_feature_count(population: Model, feature_count: int) -> Model:
    """Return `population` truncated, or padded with standard normal noise features, to `feature_count` features."""
    K, retained_count = len(population.classes), min(feature_count, len(population.features))
    means, covariances = np.zeros((K, feature_count)), np.tile(np.eye(feature_count), (K, 1, 1))
    means[:, :retained_count] = population.means[:, :retained_count]
    covariances[:, :retained_count, :retained_count] = population.covariances[:, :retained_count, :retained_count]
    return Model.from_parameters(means, covariances, population.priors, population.classes)
