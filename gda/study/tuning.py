"""A study's cross-validated choices, the model search and the feature count, with their nested cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, ClassVar

from gda.core.decision import Rule
from gda.core.fit_options import AUTO_KIND, FitOptions
from gda.core.model import Model
from gda.core.priors import Priors
from gda.core.training_set import TrainingSet
from gda.errors import Note, Remedy
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.search import SearchResult, search_hyperparameters
from gda.model_selection.splitters import Splitter
from gda.model_selection.threshold import apply_fold_thresholds
from gda.model_selection.validation import choose_options, fit_or_search, predict_inner_folds, validate_model
from gda.study import memory_budget, memory_estimates
from gda.study.background_tasks import BackgroundTask
from gda.study.cached_result import CachedResult, cached_step
from gda.study.config import DecisionConfig
from gda.study.training_data import TrainingData
from gda.utils.array_types import Indices

PLAIN_LDA_REMEDY = Remedy("Use plain LDA", {"fit_options": FitOptions(), "search_decision_config": None})


class _Stage(Enum):
    CHOICE = auto()
    OUTER_FOLDS = auto()
    INNER_FOLDS = auto()


@dataclass(frozen=True)
class CachedTuning(CachedResult):
    """The choice that `options` leave to cross-validation on the training rows. It does not depend on the test file."""

    title: ClassVar[str]
    outdated_note: ClassVar[Note]  # Shown once the priors or the rule differ from `decision_config`.

    data: TrainingData
    options: FitOptions
    decision_config: DecisionConfig
    folds: int | None

    @property
    def selected_options(self) -> FitOptions:
        raise NotImplementedError

    @cached_step
    def best_model(self) -> Model:
        return fit_within_budget(self.data, self.selected_options)

    @cached_step
    def nested_predictions(self) -> OutOfFoldPredictions:
        """Predictions from nested cross-validation, which repeats the choice in each fold."""
        data, config = self.data, self.data.resolve_decision_config(self.decision_config)
        options, splitter = adapt_options(self.options, data), Splitter(self.folds, data.subjects)
        validate = partial(
            validate_model, options, data.training_set, splitter, config.priors, config.rule, self.best_model
        )
        description = f"Repeating {self.title} in each fold"
        return self._run_task(_Stage.OUTER_FOLDS, description, validate, self._estimate_validation_bytes())

    @cached_step
    def _inner_predictions(self) -> dict[int, OutOfFoldPredictions]:
        data = self.data
        predict = partial(predict_inner_folds, self.nested_predictions, self.options, data.training_set, data.subjects)
        description = "Choosing the cut-off in each fold"
        return self._run_task(_Stage.INNER_FOLDS, description, predict, self._estimate_validation_bytes())

    def predict_nested(self, model: Model) -> OutOfFoldPredictions:
        """Return `nested_predictions` under the priors and rule of `model`.

        For a sensitivity, each fold's model has its own threshold, since that of `model` suits only its scores.
        """
        predictions = self.nested_predictions.with_model(model)
        if model.rule.sensitivity is None:
            return predictions
        return apply_fold_thresholds(predictions, self._inner_predictions)

    @cached_step
    def _tasks(self) -> dict[_Stage, BackgroundTask[Any]]:
        return {stage: BackgroundTask() for stage in _Stage}

    def _estimate_validation_bytes(self) -> int:
        options = replace(self.selected_options, select=1)  # Another fold may choose options that copy the rows.
        return memory_estimates.estimate_validation_bytes(self.data, options, len(self.data.dataset.y))

    def _run_task[Value](
        self, stage: _Stage, description: str, compute: Callable[[], Value], extra_bytes: int = 0
    ) -> Value:
        """Return the result of `compute`, from the background task of `stage`. `description` is for a memory error."""
        byte_count = memory_estimates.estimate_search_bytes(self.data) + extra_bytes

        def compute_within_budget() -> Value:
            with memory_budget.reserve_memory(byte_count, description, PLAIN_LDA_REMEDY):
                return compute()

        task: BackgroundTask[Value] = self._tasks[stage]
        return task.wait_for_result(compute_within_budget)

    def _get_arguments(self) -> tuple[TrainingSet, Priors, Rule, Indices | None]:
        """Return the arguments that every choice takes. The last is the subjects."""
        config = self.data.resolve_decision_config(self.decision_config)
        return self.data.training_set, config.priors, config.rule, self.data.subjects


@dataclass(frozen=True)
class CachedSearch(CachedTuning):
    """The hyperparameter search."""

    title = "the whole search"
    outdated_note = Note(
        "The search ran under other priors or another rule.", Remedy("Search again", {"kind": AUTO_KIND})
    )

    @cached_step
    def search(self) -> SearchResult:
        search = partial(search_hyperparameters, *self._get_arguments(), self.options.max_features)
        return self._run_task(_Stage.CHOICE, "The search", search)

    @property
    def selected_options(self) -> FitOptions:
        return self.search.selected_options


@dataclass(frozen=True)
class CachedCountSelection(CachedTuning):
    """The choice of select="auto"."""

    title = "the choice of the feature count"
    outdated_note = Note(
        "The number of features was chosen under other priors or another rule.",
        Remedy("Choose it again", {"select": "auto"}),
    )

    @cached_step
    def selected_options(self) -> FitOptions:
        choose = partial(choose_options, adapt_options(self.options, self.data), *self._get_arguments())
        return self._run_task(_Stage.CHOICE, "Choosing the number of features", choose)


def adapt_options(options: FitOptions, data: TrainingData) -> FitOptions:
    """Return `options` without transforms of columns that are not numeric features, and with shrinkage if n − K ≤ p."""
    dataset = data.dataset
    if isinstance(options.transform, tuple):
        numeric_features = set(dataset.features) - set(dataset.codings)
        options = replace(
            options, transform=tuple(pair for pair in options.transform if pair[0] in numeric_features) or None
        )
    # The pooled covariance would be singular with one row held out.
    is_wide = data.encoded_column_count >= len(dataset.y) - len(dataset.y.categories)
    if is_wide and options.needs_full_rank and not (options.select or options.is_tuned):
        return replace(options, shrinkage="auto")
    return options


def fit_within_budget(data: TrainingData, fit_options: FitOptions) -> Model:
    remedies = [] if is_default(fit_options) and not fit_options.calibrate else [PLAIN_LDA_REMEDY]
    with memory_budget.reserve_memory(
        memory_estimates.estimate_fit_bytes(data, fit_options),
        f"Fitting {fit_options.description}",
        *remedies,
    ):
        return fit_or_search(fit_options, data.training_set, subjects=data.subjects)


def is_default(fit_options: FitOptions) -> bool:
    """Return whether `fit_options` are plain LDA, with either covariance divisor, calibrated or not."""
    return fit_options == FitOptions(unbiased=fit_options.unbiased, calibrate=fit_options.calibrate)
