"""Hyperparameter grid search on shared folds. It selects the simplest candidate within a tolerance of the best loss."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.core.fitting import StepCache
from gda.core.model import Model
from gda.core.priors import Priors, normalize_priors
from gda.core.training_set import TrainingSet
from gda.errors import GDAError, Note
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection import search_space
from gda.model_selection.cross_validation import (
    MAX_POSTERIOR_RULE,
    FitFunction,
    Fold,
    cross_validate_candidates,
    fit_fold,
)
from gda.model_selection.search_space import COMPONENT_COUNTS, LDA, QDA, DatasetDimensions, compute_complexity
from gda.model_selection.splitters import Splitter, encode_groups, sample_stratified_rows
from gda.model_selection.threshold import tune_rule
from gda.utils import progress
from gda.utils.array_types import Floats

_MAX_RANKED_COUNT = 6
_MAX_CACHED_CELLS = 2**17  # Preprocessing keeps about five copies of them: 5 MB.
# Standard errors by which the loss of a simpler candidate, or of plain LDA, may exceed the best loss.
STANDARD_ERROR_TOLERANCE, LDA_STANDARD_ERROR_TOLERANCE = 0.25, 1.25
RELATIVE_TOLERANCE = 0.01  # Proportion of the best loss that is added to the tolerance.
MAX_LOSS_DIFFERENCE = 0.04  # Upper bound on the tolerance: about three percentage points of error.


@dataclass(frozen=True)
class CandidateScore:
    """A candidate's cross-validated scores, weighted by the priors. They are optimistic for the selected one."""

    options: FitOptions
    error: float | None = None
    cost: float | None = None  # Mean cost per row; equals `error` if the rule has no costs.
    failure_message: str | None = None

    @property
    def final_options(self) -> FitOptions:
        """The options to fit with once the candidate is chosen. Only then is it calibrated, which takes refits."""
        return replace(self.options, calibrate=True)


@dataclass(frozen=True)
class SearchResult:
    selected: CandidateScore
    lda_score: CandidateScore
    ranked: tuple[CandidateScore, ...]  # By ascending cost; always includes `selected`, LDA and QDA.
    candidate_count: int
    row_count: int  # After subsampling.
    method: str
    notes: tuple[Note, ...]

    @property
    def selected_options(self) -> FitOptions:
        return self.selected.final_options


def search_hyperparameters(
    training_set: TrainingSet,
    priors: Priors = None,
    rule: Rule = MAX_POSTERIOR_RULE,
    subjects: Any = None,
    max_features: int | None = None,
) -> SearchResult:
    """Select the fit options for `priors` and `rule` by cross-validation.

    subjects: each row's subject, (n,). A subject's rows are held out together, as are duplicates.
    max_features: the most features of any candidate, including LDA and QDA.

    Raises `GDAError` if no candidate can be fitted.
    """
    priors = normalize_priors(priors, training_set.classes, training_set.class_counts)
    training_set, splitter, notes = subsample_rows(training_set, Splitter(None, subjects), "search")
    dimensions = DatasetDimensions.from_training_set(training_set, max_features)
    lda, qda = map(dimensions.limit_features, (LDA, QDA))
    splitter = replace(splitter, folds=dimensions.fold_count)
    results = CandidateResults(training_set, splitter, priors, rule, lda, qda, _build_fit_function(dimensions))
    with progress.map_to_range(0, 0.2):
        results.evaluate_candidates(search_space.build_base_candidates(dimensions))
    best_options = results.get_best_candidate()
    with progress.map_to_range(0.2, 0.5):
        results.evaluate_candidates(
            search_space.build_feature_selection_candidates(dimensions, best_options)
            + search_space.build_mixture_candidates(dimensions, best_options, COMPONENT_COUNTS[1])
        )

    def evaluate_mixtures(grid_index: int) -> None:
        if results.should_add_components(*COMPONENT_COUNTS[grid_index - 2 : grid_index]):
            results.evaluate_candidates(
                search_space.build_mixture_candidates(dimensions, best_options, COMPONENT_COUNTS[grid_index])
            )

    with progress.map_to_range(0.5, 0.9):
        progress.run_each(evaluate_mixtures, range(2, len(COMPONENT_COUNTS)))
    with progress.map_to_range(0.9, 1):
        results.evaluate_candidates(search_space.build_neighbor_candidates(dimensions, results.get_best_candidate()))
    selected_options = results.select_candidate()
    ranked, row_count = results.rank_candidates(selected_options), len(training_set.class_indices)
    return SearchResult(
        results.scores[selected_options],
        results.scores[lda],
        ranked,
        len(results.scores),
        row_count,
        results.method,
        notes + results.notes,
    )


def _build_fit_function(dimensions: DatasetDimensions) -> FitFunction:
    """Return a `FitFunction` that keeps each fold's preprocessing for later rounds, if the table is small enough."""
    if dimensions.preprocessing_cell_count > _MAX_CACHED_CELLS:
        return fit_fold
    caches: dict[bytes, StepCache] = {}  # By held-out rows, which can differ between rounds if a class is small.

    def fit_with_cache(fold: Fold, options: FitOptions, priors: Priors, rule: Rule) -> Model:
        key = b"" if fold.test_indices is None else fold.test_indices.tobytes()
        fold.fitter.cache = caches.setdefault(key, fold.fitter.cache)
        return fit_fold(fold, options, priors, rule)

    return fit_with_cache


def subsample_rows(
    training_set: TrainingSet, splitter: Splitter, task_name: str
) -> tuple[TrainingSet, Splitter, tuple[Note, ...]]:
    """Return a stratified subsample small enough for hundreds of fits, its splitter, and notes on both.

    The splitter has duplicates grouped. `task_name` appears in the note on subsampling.
    """
    splitter = splitter.group_duplicates(training_set)  # Before subsampling, which would hide most of the evidence.
    row_count = len(training_set.class_indices)
    row_indices = sample_stratified_rows(
        training_set.class_indices, DatasetDimensions.from_training_set(training_set).max_row_count
    )
    if len(row_indices) == row_count:
        return training_set, splitter, splitter.notes
    folds = np.asarray(splitter.folds)[row_indices] if np.ndim(splitter.folds) else splitter.folds
    subjects = encode_groups(splitter.subjects, row_count)
    splitter = replace(splitter, folds=folds, subjects=None if subjects is None else subjects[row_indices])
    note = Note(
        f"The {task_name} used a stratified sample of {len(row_indices):,} of the {row_count:,} rows. "
        "The model uses them all."
    )
    return training_set.take_rows(row_indices), splitter, (note, *splitter.notes)


def get_most_complete_result(results: list[OutOfFoldPredictions | GDAError]) -> OutOfFoldPredictions:
    """Return the result with the most held-out rows. Raises the first error if all `results` are errors."""
    best = max(results, key=lambda result: len(result.row_indices) if isinstance(result, OutOfFoldPredictions) else 0)
    if isinstance(best, GDAError):
        raise best
    return best


class Losses(NamedTuple):
    subject_losses: Floats  # By subject, or by row if there are no subjects. They sum to the total loss.
    weights: Floats  # Each subject's proportion of the total weight.

    def is_significantly_worse(self, other: Losses, standard_error_tolerance: float) -> bool:
        """Return whether the paired loss difference from `other` exceeds the tolerance.

        The tolerance is capped, because with few subjects the standard error would exceed any difference.
        """
        differences = self.subject_losses - other.subject_losses
        total_difference = differences.sum()
        standard_error = np.linalg.norm(differences - total_difference * self.weights)
        return bool(
            total_difference
            > min(
                standard_error_tolerance * standard_error + RELATIVE_TOLERANCE * other.subject_losses.sum(),
                MAX_LOSS_DIFFERENCE,
            )
        )


@dataclass
class CandidateResults:
    """The scores of all candidates evaluated so far, on the same folds of `training_set`."""

    training_set: TrainingSet
    splitter: Splitter
    priors: Floats
    rule: Rule
    lda: FitOptions = LDA
    qda: FitOptions = QDA
    fit: FitFunction = fit_fold
    scores: dict[FitOptions, CandidateScore] = field(default_factory=dict)
    losses: dict[FitOptions, Losses] = field(default_factory=dict)  # Only of candidates that did not fail.
    method: str = ""
    notes: tuple[Note, ...] = ()
    row_count: int = 0  # Rows that can be held out.

    def evaluate_candidates(self, candidates: list[FitOptions]) -> None:
        """Cross-validate the new `candidates`. Raises plain LDA's `GDAError` if no candidate can be fitted."""
        candidates = [options for options in dict.fromkeys(candidates) if options not in self.scores]
        results = dict(
            zip(
                candidates,
                cross_validate_candidates(candidates, self.training_set, self.splitter, self.priors, fit=self.fit),
                strict=True,
            )
        )
        if not self.losses:
            most_complete = get_most_complete_result([results[self.lda], *results.values()])
            self.method = most_complete.method
            self.notes = most_complete.notes
            self.row_count = len(most_complete.row_indices)
        for options, result in results.items():
            if isinstance(result, GDAError):
                self.scores[options] = CandidateScore(options, failure_message=str(result))
            elif len(result.row_indices) != self.row_count:
                self.scores[options] = CandidateScore(options, failure_message=" ".join(map(str, result.notes)))
            else:
                self.scores[options], self.losses[options] = score_candidate(options, result, self.rule)

    def get_best_candidate(self) -> FitOptions:
        return min(self.losses, key=self._get_loss)

    def should_add_components(self, previous_count: int, current_count: int) -> bool:
        """Return whether `current_count` components had a loss below, or within tolerance of, `previous_count`."""
        previous_loss, current_loss = (
            min((self._get_loss(options) for options in self.losses if options.components == count), default=np.inf)
            for count in (previous_count, current_count)
        )
        return current_loss < (1 + RELATIVE_TOLERANCE) * previous_loss

    def select_candidate(self) -> FitOptions:
        """Return the simplest candidate within tolerance of the best loss.

        Plain LDA has a wider tolerance, and is only replaced by a candidate with a lower cost.
        """
        best_losses = self.losses[self.get_best_candidate()]
        within_tolerance = [
            options
            for options, losses in self.losses.items()
            if not losses.is_significantly_worse(best_losses, STANDARD_ERROR_TOLERANCE)
        ]
        simplest = min(within_tolerance, key=lambda options: (compute_complexity(options), self._get_loss(options)))
        keeps_lda = self.lda in self.losses and not (
            self.losses[self.lda].is_significantly_worse(best_losses, LDA_STANDARD_ERROR_TOLERANCE)
            and self._get_cost(simplest) < self._get_cost(self.lda)
        )
        return self.lda if keeps_lda else simplest

    def rank_candidates(self, selected_options: FitOptions) -> tuple[CandidateScore, ...]:
        """Return the scores of `selected_options`, LDA, QDA and the best of each other family, by ascending cost."""
        candidates = dict.fromkeys([selected_options, self.lda, self.qda])
        families = {_get_family_key(options) for options in candidates}
        for options in sorted(self.losses, key=self._get_loss):
            if len(candidates) < _MAX_RANKED_COUNT and _get_family_key(options) not in families:
                candidates[options] = None
                families.add(_get_family_key(options))
        return tuple(self.scores[options] for options in sorted(candidates, key=self._get_cost))

    def _get_loss(self, options: FitOptions) -> float:
        return float(self.losses[options].subject_losses.sum())

    def _get_cost(self, options: FitOptions) -> float:
        cost = self.scores[options].cost
        return np.inf if cost is None else cost


def _get_family_key(options: FitOptions) -> tuple[object, ...]:
    return (
        options.kind,
        options.transform,
        bool(options.select),
        options.components > 1,
        options.robust,
        bool(options.shrinkage),
    )


def score_candidate(
    options: FitOptions, predictions: OutOfFoldPredictions, rule: Rule
) -> tuple[CandidateScore, Losses]:
    """Return the scores and the per-subject losses of `predictions` under `rule`.

    The loss is the mean of the normalized regret and the Brier score, which has lower variance. Both use the priors and
    the rule's class weights. For a sensitivity, each candidate gets its own threshold, the classes have equal weight in
    the loss, and the cost is the error.
    """
    priors, class_indices = predictions.model.priors, predictions.class_indices
    decisions = predictions.with_model(predictions.model.with_rule(tune_rule(rule, predictions))).best_classes
    if rule.sensitivity is not None:
        rule = replace(rule, log_likelihood_ratio=0.0).apply_priors(priors)
    K = len(priors)
    costs, class_weights = rule.get_cost_matrix(K), rule.compute_class_weights(K)
    brier_scores = np.empty(len(class_indices))
    for row_slice, posterior in predictions.iter_posterior_blocks():
        weighted = posterior * class_weights
        residuals = (
            weighted / weighted.sum(axis=1, keepdims=True).clip(min=1e-300) - np.eye(K)[class_indices[row_slice]]
        )
        brier_scores[row_slice] = np.vecdot(residuals, residuals)

    weights = _normalize_weights((priors / np.bincount(class_indices, minlength=K).clip(min=1))[class_indices])
    # Rounded, so that equal scores compare equal whatever the order of summation.
    error, cost = (
        float(f"{weights @ values:.12g}") for values in (decisions != class_indices, costs[class_indices, decisions])
    )
    cost_weights = weights * class_weights[class_indices]
    regrets = (
        (K - 1)
        * weights
        * (costs[class_indices, decisions] - costs[class_indices, class_indices])
        / (cost_weights.sum() or 1)
    )
    losses = (regrets + _normalize_weights(cost_weights) * brier_scores) / 2
    subjects = np.arange(len(class_indices)) if predictions.subjects is None else predictions.subjects
    sums = (np.bincount(subjects, values).astype(np.float64) for values in (losses, _normalize_weights(cost_weights)))
    return CandidateScore(options, error, cost if rule.sensitivity is None else error), Losses(*sums)


def _normalize_weights(weights: Floats) -> Floats:
    return weights / (weights.sum() or 1)
