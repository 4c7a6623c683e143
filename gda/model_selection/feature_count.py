"""Cross-validated error by number of features, with selection repeated in each fold, and the choice of a number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from gda.core.decision import Rule
from gda.core.fit_options import SUBSET_SIZES, FitOptions, SelectOption
from gda.core.fitting import Fitter
from gda.core.model import Model
from gda.core.preprocessing.feature_selection import MAX_EXHAUSTIVE_FEATURES
from gda.core.priors import Priors, normalize_priors
from gda.core.training_set import TrainingSet
from gda.errors import Note
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.cross_validation import (
    MAX_POSTERIOR_RULE,
    FitFunction,
    Fold,
    cross_validate_candidates,
    fit_fold,
)
from gda.model_selection.search import (
    STANDARD_ERROR_TOLERANCE,
    CandidateScore,
    Losses,
    get_most_complete_result,
    score_candidate,
    subsample_rows,
)
from gda.model_selection.splitters import Splitter

type _Scores = dict[SelectOption, tuple[CandidateScore, Losses]]

_FEATURE_COUNTS = (*range(1, 16), 20, 30, 50)
_SUBSET_METHODS: tuple[Literal["pair", "triple"], ...] = ("pair", "triple")


class SelectionStep(NamedTuple):
    feature: str
    f_to_enter: float  # NaN if the feature is redundant given the earlier steps.
    fold_proportion: float  # Proportion of folds that selected the feature.


class FeatureSubset(NamedTuple):
    options: FitOptions
    features: tuple[str, ...]  # Selected on all rows.
    error: float  # As in `FeatureCountCurve.errors`.


@dataclass(frozen=True)
class FeatureCountCurve:
    feature_counts: tuple[int, ...]
    # One for each count, under the rule and weighted by the priors; None if a fold failed to fit.
    errors: tuple[float | None, ...]
    has_costs: bool  # Whether the errors are mean costs.
    is_weighted: bool  # Whether the priors differ from the class proportions.
    baseline_error: float | None  # That of the best fixed answer; None under a sensitivity, which it cannot meet.
    chosen_count: int | None  # As for select="auto"; None if no count could be fitted.
    steps: tuple[SelectionStep, ...]
    voting_select: SelectOption  # The `select` option behind each step's `fold_proportion`.
    subsets: tuple[FeatureSubset, ...]  # The best pair and triple, up to `MAX_EXHAUSTIVE_FEATURES` features.
    method: str
    notes: tuple[Note, ...]


def choose_feature_count(
    options: FitOptions, training_set: TrainingSet, priors: Priors, rule: Rule, subjects: Any = None
) -> FitOptions:
    """Return `options` with the smallest `select`, up to `max_features`, whose loss is within tolerance of the best.

    Raises `GDAError` if no count can be fitted.
    """
    priors = normalize_priors(priors, training_set.classes, training_set.class_counts)
    feature_count, max_count = _count_features(Fitter(training_set), options)
    limit = min(options.max_features or feature_count, feature_count)
    training_set, splitter, _ = subsample_rows(training_set, Splitter(None, subjects), "selection")
    selects = _list_counts(min(max_count, limit), limit)[::-1]
    scores, _ = _score_selections(options, selects, feature_count, training_set, splitter, priors, rule)
    return scores[_find_smallest_adequate_count(scores, selects)][0].options


def compute_feature_count_curve(
    fit_options: FitOptions,
    training_set: TrainingSet,
    splitter: Splitter = Splitter(),  # noqa: B008 (a Splitter is immutable)
    priors: Priors = None,
    rule: Rule = MAX_POSTERIOR_RULE,
) -> FeatureCountCurve:
    """Cross-validate `fit_options` with each number of features, on shared folds.

    A step's `fold_proportion` counts the folds that selected it under `fit_options.select`. If that is None, it uses
    the chosen count.

    Raises `GDAError` if no count can be fitted.
    """
    fitter, priors = Fitter(training_set), normalize_priors(priors, training_set.classes, training_set.class_counts)
    feature_count, max_count = _count_features(fitter, fit_options)
    requested_count = min(fit_options.select, feature_count) if isinstance(fit_options.select, int) else max_count
    feature_counts = _list_counts(max_count, requested_count, feature_count)
    subset_methods = [name for name in _SUBSET_METHODS if SUBSET_SIZES[name] < feature_count <= MAX_EXHAUSTIVE_FEATURES]
    # Largest count first: smaller forward selections are its prefixes.
    selects: list[SelectOption] = [*reversed(feature_counts), *subset_methods]

    f_to_enter = _compute_f_to_enter(
        fitter,
        fit_options,
        fit_options.select if isinstance(fit_options.select, str) else max(max_count, requested_count),
    )
    voting_selects = (
        [fit_options.select]
        if fit_options.select
        else [count for count in reversed(feature_counts) if count <= max_count]
    )
    fold_selections: dict[int, dict[SelectOption, Mapping[str, float]]] = {}

    def fit_and_record_selections(fold: Fold, options: FitOptions, priors: Priors, rule: Rule) -> Model:
        if fold.label is not None and fold.label not in fold_selections:
            fold_selections[fold.label] = {
                select: _compute_f_to_enter(fold.fitter, fit_options, select) for select in voting_selects
            }
        return fit_fold(fold, options, priors, rule)

    is_weighted = not np.allclose(priors, training_set.class_counts / training_set.class_counts.sum())
    training_set, splitter, notes = subsample_rows(training_set, splitter, "curve")
    scores, predictions = _score_selections(
        fit_options, selects, feature_count, training_set, splitter, priors, rule, fit_and_record_selections
    )
    errors = {select: score.cost for select, (score, _) in scores.items() if score.cost is not None}
    counts = [count for count in _list_counts(max_count, feature_count) if count in scores]
    chosen_count = _find_smallest_adequate_count(scores, counts) if counts else None
    voting_select = fit_options.select or min(chosen_count or max_count, max_count)
    has_costs = rule.sensitivity is None and rule.costs is not None
    costs = (rule if has_costs else MAX_POSTERIOR_RULE).get_cost_matrix(len(priors))
    fold_labels = np.unique(predictions.folds).tolist()
    votes = Counter(name for label in fold_labels for name in fold_selections[label][voting_select])
    return FeatureCountCurve(
        tuple(feature_counts),
        tuple(map(errors.get, feature_counts)),
        has_costs,
        is_weighted,
        float((priors @ costs).min()) if rule.sensitivity is None else None,
        chosen_count,
        tuple(SelectionStep(name, f, votes[name] / len(fold_labels)) for name, f in f_to_enter.items()),
        voting_select,
        tuple(
            FeatureSubset(
                replace(fit_options, select=name), tuple(_compute_f_to_enter(fitter, fit_options, name)), errors[name]
            )
            for name in subset_methods
            if name in errors
        ),
        predictions.method,
        notes + predictions.notes,
    )


def _count_features(fitter: Fitter, options: FitOptions) -> tuple[int, int]:
    """Return the number of usable features, and the most that forward selection is tried with."""
    feature_count = len(fitter.select_features(replace(options, select=None)).encoding.features)
    return feature_count, min(feature_count, max(len(fitter.training_set.class_indices) // 2, 1), _FEATURE_COUNTS[-1])


def _list_counts(max_count: int, *other_counts: int) -> list[int]:
    return sorted({count for count in _FEATURE_COUNTS if count < max_count} | {max_count, *other_counts})


def _score_selections(
    options: FitOptions,
    selects: Sequence[SelectOption],
    feature_count: int,
    training_set: TrainingSet,
    splitter: Splitter,
    priors: Priors,
    rule: Rule,
    fit: FitFunction = fit_fold,
) -> tuple[_Scores, OutOfFoldPredictions]:
    """Return the scores of the `selects` that held out the most rows, and the predictions of one of them."""
    candidates = [
        replace(options, select=None if select == feature_count else select, max_features=None) for select in selects
    ]
    results = cross_validate_candidates(candidates, training_set, splitter, priors, fit=fit)
    predictions = get_most_complete_result(results)
    scores = {
        select: score_candidate(candidate, result, rule)
        for select, candidate, result in zip(selects, candidates, results, strict=True)
        if isinstance(result, OutOfFoldPredictions) and len(result.row_indices) == len(predictions.row_indices)
    }
    return scores, predictions


def _find_smallest_adequate_count(scores: _Scores, counts: Sequence[int]) -> int:
    losses = {count: scores[count][1] for count in counts if count in scores}
    best = min(losses.values(), key=lambda loss: loss.subject_losses.sum())
    return min(count for count in losses if not losses[count].is_significantly_worse(best, STANDARD_ERROR_TOLERANCE))


def _compute_f_to_enter(fitter: Fitter, options: FitOptions, select: SelectOption) -> Mapping[str, float]:
    """Return the F-to-enter of each feature that `select` keeps, in order of entry."""
    return fitter.select_features(replace(options, select=select)).f_to_enter or {}
