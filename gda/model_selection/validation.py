"""Fit and validate a model from its options, including those that cross-validation tunes."""

from dataclasses import replace
from typing import Any

import numpy as np

from gda.core.decision import Rule
from gda.core.fit_options import AUTO_KIND, FitOptions
from gda.core.fitting import Fitter
from gda.core.model import Model
from gda.core.priors import Priors
from gda.core.training_set import TrainingSet
from gda.errors import GDAError
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.calibration import add_calibration
from gda.model_selection.cross_validation import (
    DEFAULT_FOLD_COUNT,
    MAX_POSTERIOR_RULE,
    Fold,
    cross_validate,
    fit_fold,
    predict_leave_one_out,
    predict_test_set,
)
from gda.model_selection.feature_count import choose_feature_count
from gda.model_selection.search import search_hyperparameters
from gda.model_selection.splitters import Splitter, encode_groups
from gda.model_selection.threshold import tune_rule
from gda.utils import progress

_NESTED_FOLD_COUNT = 5  # Default number of outer folds around a search.


def choose_options(
    options: FitOptions, training_set: TrainingSet, priors: Priors, rule: Rule, subjects: Any
) -> FitOptions:
    """Return `options` with the result of any kind="auto" or select="auto" in its place."""
    if options.kind == AUTO_KIND:
        return search_hyperparameters(training_set, priors, rule, subjects, options.max_features).selected_options
    return choose_feature_count(options, training_set, priors, rule, subjects) if options.is_tuned else options


def fit_or_search(
    options: FitOptions,
    training_set: TrainingSet,
    priors: Priors = None,
    rule: Rule = MAX_POSTERIOR_RULE,
    subjects: Any = None,
) -> Model:
    """Fit a model to all rows. A sensitivity in `rule` is tuned on that model's own out-of-fold scores."""
    options = choose_options(options, training_set, priors, rule, subjects)
    model = _fit_and_calibrate(Fold(None, Fitter(training_set), subjects), options, priors)
    if rule.sensitivity is not None:
        rule = tune_rule(rule, validate_model(options, training_set, Splitter(None, subjects), model=model))
    return model.with_rule(rule)


def validate_model(
    options: FitOptions,
    training_set: TrainingSet,
    splitter: Splitter = Splitter(),  # noqa: B008 (a Splitter is immutable)
    priors: Priors = None,
    rule: Rule = MAX_POSTERIOR_RULE,
    model: Model | None = None,
    compact: bool = True,
) -> OutOfFoldPredictions:
    """Return predictions for held-out rows, from a test set, leave-one-out or k-fold cross-validation.

    `model` is the fit to all rows, if already computed. Duplicate rows are held out together unless `splitter`
    specifies each row's fold. If `compact`, a large result is stored as float32.

    A sensitivity in `rule` guides any search, but the threshold stays that of `model`: see `predict_inner_folds`.

    Rows that cannot be held out are reported in the result's notes. Raises `GDAError` if no row can be.
    """
    if model is None:
        subjects = None if splitter.test_set else splitter.subjects  # With a test set, `subjects` describe its rows.
        with progress.map_to_range(0, 1 / (1 + _NESTED_FOLD_COUNT)):
            model = fit_or_search(options, training_set, priors, rule, subjects)
    model = model.with_priors(priors).with_rule(rule if rule.sensitivity is None else model.rule)
    if splitter.test_set:
        return predict_test_set(model, splitter, *splitter.test_set, compact)
    splitter = splitter.group_duplicates(training_set)
    if predictions := predict_leave_one_out(options, model, training_set, splitter, compact):
        return predictions
    fold_options: dict[int, FitOptions] = {}

    def choose_and_fit(fold: Fold, options: FitOptions, priors: Priors, _: Rule) -> Model:
        assert fold.label is not None
        fold_options[fold.label] = choose_options(options, fold.fitter.training_set, priors, rule, fold.subjects)
        return _fit_and_calibrate(fold, fold_options[fold.label], priors)

    fold_count = _NESTED_FOLD_COUNT if options.is_tuned else DEFAULT_FOLD_COUNT
    result = cross_validate(choose_and_fit, {options: model}, training_set, splitter, fold_count, compact)[options]
    if isinstance(result, GDAError):
        raise result
    return replace(result, notes=splitter.notes + result.notes, fold_options=fold_options if options.is_tuned else {})


def predict_inner_folds(
    predictions: OutOfFoldPredictions, options: FitOptions, training_set: TrainingSet, subjects: Any = None
) -> dict[int, OutOfFoldPredictions]:
    """Cross-validate each fold's model within that fold's training rows, for `apply_fold_thresholds`.

    `options` apply to the folds for which `predictions` record no choice. Raises `GDAError` if a fold has no row to
    hold out.
    """
    row_count, inner_predictions = len(training_set.class_indices), dict[int, OutOfFoldPredictions]()
    subjects = encode_groups(subjects, row_count)

    def validate_fold(fold: int) -> None:
        train_indices = np.delete(np.arange(row_count), predictions.row_indices[predictions.folds == fold])
        inner_predictions[fold] = validate_model(
            predictions.fold_options.get(fold, options),
            training_set.take_rows(train_indices),
            Splitter(None, None if subjects is None else subjects[train_indices]),
        )

    progress.run_each(validate_fold, np.unique(predictions.folds).tolist())
    return inner_predictions


def _fit_and_calibrate(fold: Fold, options: FitOptions, priors: Priors) -> Model:
    model = fit_fold(fold, options, priors, MAX_POSTERIOR_RULE)
    return add_calibration(model, options, fold.fitter.training_set, fold.subjects) if options.calibrate else model
