"""Cached held-out predictions of a study: computed once, then reweighted for any priors and rule."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gda.core.decision import Rule
from gda.core.model import Model
from gda.data.export import export_with_columns
from gda.data.table import Table
from gda.errors import GDAError, Note, Remedy
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.splitters import Splitter
from gda.model_selection.threshold import apply_fold_thresholds, tune_rule
from gda.model_selection.validation import validate_model
from gda.study import memory_budget, memory_estimates
from gda.study.cached_result import CachedResult, cached_step
from gda.study.config import DecisionConfig
from gda.study.fit_result import FitResult
from gda.study.source_files import TableSource
from gda.study.test_set import EvaluationSet, build_test_set
from gda.study.tuning import CachedTuning
from gda.utils.array_types import Indices
from gda.utils.formatting import quote_name
from gda.utils.linalg import apply_column_softmax

FOLD_COLUMN = "Held-out fold"
_TUNED_THRESHOLD_NOTE = Note(
    "The cut-off was chosen on these rows, so its rates are optimistic. Type the sensitivity again to have them "
    "cross-validated, and to keep it under other priors."
)
_UNVALIDATED_THRESHOLD_NOTE = Note(
    "One fold has all the positive rows, so the cut-off cannot be cross-validated, and its rates are optimistic."
)
_OVERRIDDEN_TUNING_NOTE = Note(
    "You chose this model after seeing held-out errors, so its own figures are optimistic. Quote the headline: it is "
    "from nested cross-validation, unless this model's own error is higher."
)
_RESET_RULE_REMEDY = Remedy("Reset the rule", {"rule": Rule()})


class Headline(NamedTuple):
    """The predictions whose error is reported first."""

    predictions: OutOfFoldPredictions
    nested_tuning: CachedTuning | None

    @property
    def method(self) -> str:
        method = self.predictions.method
        return f"{method} of {self.nested_tuning.title}" if self.nested_tuning else method


@dataclass(frozen=True)
class CachedValidation(CachedResult):
    """The part of an evaluation that does not depend on the current priors or rule."""

    fit: FitResult
    folds: int | None
    test: TableSource | None

    @cached_step
    def evaluation_set(self) -> EvaluationSet:
        data, model = self.fit.data, self.fit.model
        if self.test is None:
            dataset = data.dataset
            return EvaluationSet(
                dataset.table, dataset.row_indices, dataset.X, dataset.y, data.subjects, data.validation_notes
            )
        try:
            byte_count = memory_estimates.estimate_test_set_bytes(data, self.test.table)
            with memory_budget.reserve_memory(byte_count, "Taking the features from the test file"):
                return build_test_set(self.test.table, data, model)
        except memory_budget.InsufficientMemoryError:
            raise
        except GDAError as error:
            remedies = [
                Remedy(remedy.label, {"test_parse_options": remedy.apply_to(self.test.parse_options)})
                for remedy in error.remedies
                if remedy.is_applicable(self.test.parse_options)
            ]
            text = f"The test file {quote_name(self.test.title)} cannot be used. {error}"
            raise GDAError(
                text, *remedies[:2], Remedy("Stop using the test file", {"test": None}), code=error.code
            ) from None

    @property
    def non_nested_predictions(self) -> OutOfFoldPredictions:
        """The training rows' out-of-fold predictions under this model's options. A sensitivity is tuned on them."""
        return self.fit.memoize_call(_cross_validate_model, self.folds)

    @property
    def nested_tuning(self) -> CachedTuning | None:
        """The choice whose nested cross-validation gives `predictions`, if any."""
        return None if self.test else self.fit.applied_tuning

    @cached_step
    def predictions(self) -> OutOfFoldPredictions:
        """The predictions for the test file; or else those of `nested_tuning`; or else `non_nested_predictions`."""
        if self.test:
            test_set = self.evaluation_set
            splitter = Splitter(subjects=test_set.subjects, test_set=(test_set.X, test_set.y))
            return _validate_within_budget(self.fit, splitter, len(test_set.rows))
        return self.nested_tuning.nested_predictions if self.nested_tuning else self.non_nested_predictions


def _cross_validate_model(fit: FitResult, folds: int | None) -> OutOfFoldPredictions:
    return _validate_within_budget(fit, Splitter(folds, fit.data.subjects), len(fit.data.dataset.y))


def _validate_within_budget(fit: FitResult, splitter: Splitter, row_count: int) -> OutOfFoldPredictions:
    description = f"Holding out {row_count:,} rows in {len(fit.model.classes)} classes"
    with memory_budget.reserve_memory(
        memory_estimates.estimate_validation_bytes(fit.data, fit.fit_options, row_count), description
    ):
        return validate_model(fit.fit_options, fit.data.training_set, splitter, model=fit.model)


@dataclass(frozen=True)
class Evaluation(CachedResult):
    """A `CachedValidation` under the priors and rule of `decision_config`."""

    validation: CachedValidation
    decision_config: DecisionConfig
    threshold_source: str | None = None  # As in `StudyConfig`.

    @property
    def fit(self) -> FitResult:
        return self.validation.fit

    @cached_step
    def model(self) -> Model:
        """The fitted model with the effective priors and rule."""
        decision_config = self.fit.data.resolve_decision_config(self.decision_config)
        model, rule = self.fit.model.with_priors(decision_config.priors), decision_config.rule
        if rule.sensitivity is None:
            return model.with_rule(rule)
        try:
            return model.with_rule(tune_rule(rule, self.validation.non_nested_predictions))
        except memory_budget.InsufficientMemoryError:
            raise
        except GDAError as error:
            raise GDAError(str(error), _RESET_RULE_REMEDY, code=error.code) from None

    @cached_step
    def predictions(self) -> OutOfFoldPredictions:
        """The held-out predictions under `model`. Their `row_indices` index `X` and `line_numbers`.

        For a sensitivity, each row is decided by a threshold that was tuned without it.
        """
        if tuning := self.validation.nested_tuning:
            return tuning.predict_nested(self.model)
        predictions = self.validation.predictions.with_model(self.model)
        return apply_fold_thresholds(predictions) if self._is_threshold_from_evaluated_rows else predictions

    @property
    def _is_threshold_from_evaluated_rows(self) -> bool:
        return self.model.rule.sensitivity is not None and not self.validation.test

    @property
    def is_threshold_optimistic(self) -> bool:
        """Whether `predictions` use a threshold that was tuned on their own rows, for lack of folds."""
        return self._is_threshold_from_evaluated_rows and self.predictions.thresholds is None

    @property
    def overridden_tunings(self) -> list[CachedTuning]:
        """The choices whose errors the user saw before choosing by hand, which makes `predictions` optimistic."""
        if self.validation.test:
            return []
        return [tuning for tuning in self.fit.tunings if tuning is not self.validation.nested_tuning]

    @cached_step
    def headline(self) -> Headline:
        """`predictions`, or the nested ones of an overridden choice if their error is higher."""
        candidates = [Headline(self.predictions, self.validation.nested_tuning)]
        candidates += [Headline(tuning.predict_nested(self.model), tuning) for tuning in self.overridden_tunings]
        return max(candidates, key=lambda headline: headline.predictions.error)

    @property
    def is_headline_separate(self) -> bool:
        """Whether `headline` has other predictions than `predictions`."""
        return self.headline.predictions is not self.predictions

    @property
    def table(self) -> Table:
        """The training table, or the test file's."""
        return self.validation.evaluation_set.table

    @property
    def X(self) -> Any:
        return self.validation.evaluation_set.X

    @property
    def line_numbers(self) -> Indices:
        return self.table.line_numbers[self.validation.evaluation_set.rows]

    @property
    def notes(self) -> tuple[Note, ...]:
        notes = [*self.validation.evaluation_set.notes, *self.predictions.notes]
        if self.overridden_tunings:
            notes.append(_OVERRIDDEN_TUNING_NOTE)
        if self.is_threshold_optimistic:
            notes.append(_UNVALIDATED_THRESHOLD_NOTE)
        evaluated_file = (self.validation.test or self.fit.data.table_source).file
        if self.threshold_source == evaluated_file.name and self.model.rule.costs:
            notes.append(_TUNED_THRESHOLD_NOTE)
        resolve = self.fit.data.resolve_decision_config
        notes += [
            tuning.outdated_note
            for tuning in self.fit.tunings
            if resolve(tuning.decision_config) != resolve(self.decision_config)
        ]
        return tuple(notes)

    def export_predictions(self) -> bytes:
        """Return the original table with each held-out row's fold, which starts at 1, and its posteriors."""
        file, predictions = (self.validation.test or self.fit.data.table_source).file, self.predictions
        names = [f"Held-out P({label})" for label in predictions.classes]

        def build_columns(span: slice) -> dict[str, Any]:
            posterior = apply_column_softmax(predictions.log_densities[:, span] + predictions.model.log_priors[:, None])
            return {FOLD_COLUMN: predictions.folds[span] + 1} | dict(zip(names, posterior, strict=True))

        rows = self.validation.evaluation_set.rows[predictions.row_indices]
        byte_count = memory_estimates.estimate_held_out_file_bytes(predictions, len(file.contents))
        with memory_budget.reserve_memory(byte_count, "Writing the held-out probabilities"):
            return export_with_columns(
                file.contents, self.table, build_columns, rows, {FOLD_COLUMN, *names} & set(self.table.columns)
            )
