"""The cross-validation loop, which takes the fit as a callable; leave-one-out and test-set predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gda.core.decision import Rule
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.fitting import Fitter
from gda.core.labels import encode_labels
from gda.core.model import Model
from gda.core.preprocessing.encoding import Encoding
from gda.core.priors import Priors
from gda.core.training_set import TrainingSet
from gda.errors import GDAError, Note
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.leave_one_out import has_closed_form, iter_downdated_log_densities
from gda.model_selection.splitters import NO_FOLD, Splitter, compute_test_indices, encode_groups
from gda.utils import progress
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import compute_block_size, limit_blas_threads
from gda.utils.formatting import format_count, format_names

MAX_POSTERIOR_RULE = Rule()
DEFAULT_FOLD_COUNT = 10

_MAX_REFIT_COUNT = 50  # Above this many refits, default leave-one-out falls back to k-fold.
_MAX_FLOAT64_CELLS = 2**23  # A larger compact result is stored as float32.


class Fold(NamedTuple):
    """The training rows of one fold."""

    label: int | None  # The fold's value in `OutOfFoldPredictions.folds`; None if no row is held out.
    fitter: Fitter  # Shared by all candidates, so that common steps run once per fold.
    subjects: Any = None
    test_indices: Indices | None = None  # The held-out rows, in the whole training set.


type FitFunction = Callable[[Fold, FitOptions, Priors, Rule], Model]


def fit_fold(fold: Fold, options: FitOptions, priors: Priors, rule: Rule) -> Model:
    """Fit `options`, whose kind must not be "auto", to the training rows of `fold`. The default `FitFunction`."""
    model = fold.fitter.fit_model(options, priors)
    return model if rule == MAX_POSTERIOR_RULE else model.with_rule(rule)


def cross_validate(
    fit: FitFunction,
    models: Mapping[FitOptions, Model],
    training_set: TrainingSet,
    splitter: Splitter,
    default_fold_count: int = DEFAULT_FOLD_COUNT,
    compact: bool = True,
) -> dict[FitOptions, OutOfFoldPredictions | GDAError]:
    """Call `fit` for each candidate in each fold, and score the held-out rows.

    `models` maps each candidate's options to its fit to all rows, which supplies the priors and the rule. `splitter` is
    used unchanged, so call its `group_duplicates` first. If `compact`, a large result is stored as float32.

    Returns each candidate's predictions, or a `GDAError` if no row could be held out. An invalid `splitter`
    raises `GDAError`.
    """
    class_indices, results = training_set.class_indices, dict[FitOptions, OutOfFoldPredictions | GDAError]()
    runs = [
        _CandidateRun(options, model, _allocate_log_densities(model, len(class_indices), compact))
        for options, model in models.items()
    ]
    subjects = encode_groups(splitter.subjects, len(class_indices))
    folds, method = splitter.assign_folds(class_indices, subjects, default_fold_count)
    test_indices = compute_test_indices(folds, class_indices, subjects, min(run.min_class_count for run in runs))
    progress.run_each(partial(_fit_and_score_fold, fit, runs, training_set, folds, subjects), test_indices)
    for run in runs:
        try:
            results[run.options] = run.build_predictions(
                method, training_set, folds, subjects, splitter.groups_are_duplicates
            )
        except GDAError as error:
            results[run.options] = error
    return results


def cross_validate_candidates(
    candidates: Sequence[FitOptions],
    training_set: TrainingSet,
    splitter: Splitter,
    priors: Priors = None,
    rule: Rule = MAX_POSTERIOR_RULE,
    fit: FitFunction = fit_fold,
) -> list[OutOfFoldPredictions | GDAError]:
    """Fit each candidate to all rows, then `cross_validate` those that succeed. Returns a result or error for each."""
    all_rows = Fold(None, Fitter(training_set), splitter.subjects)
    models, results = {}, dict[FitOptions, OutOfFoldPredictions | GDAError]()
    for options in candidates:
        progress.report_fraction(0)  # Lets a listener cancel between fits.
        try:
            models[options] = fit(all_rows, options, priors, rule)
        except GDAError as error:
            results[options] = error
    if models:
        results |= cross_validate(fit, models, training_set, splitter)
    return [results[options] for options in candidates]


def predict_leave_one_out(
    options: FitOptions, model: Model, training_set: TrainingSet, splitter: Splitter, compact: bool
) -> OutOfFoldPredictions | None:
    """Return leave-one-out predictions by rank-one downdates of `model`, refitting rows where those are imprecise.

    Returns None if `options` have no closed form, if `splitter` specifies other folds or subjects, or if too many rows
    need a refit and `splitter` does not request leave-one-out. Raises `GDAError` if no row can be held out.
    """
    n = len(training_set.class_indices)
    is_requested = splitter.is_leave_one_out(n)
    if not (
        (is_requested or (splitter.folds is None and splitter.subjects is None)) and has_closed_form(options, model)
    ):
        return None
    run, folds = _CandidateRun(options, model, _allocate_log_densities(model, n, compact)), np.arange(n)
    with limit_blas_threads(n * len(model.terms)):
        for row_slice, log_densities in iter_downdated_log_densities(model, training_set):
            _store_log_densities(log_densities, run.log_densities, row_slice)
    can_hold_out = (training_set.class_counts > run.min_class_count)[training_set.class_indices]
    run.log_densities[0, ~can_hold_out] = np.nan
    refit_indices = list(np.argwhere(np.isnan(run.log_densities[0]) & can_hold_out))
    if not is_requested and len(refit_indices) > _MAX_REFIT_COUNT:
        return None
    progress.run_each(partial(_fit_and_score_fold, fit_fold, [run], training_set, folds, None), refit_indices)
    return run.build_predictions("leave-one-out", training_set, folds)


@dataclass
class _CandidateRun:
    """One candidate's accumulated log densities and failed folds."""

    options: FitOptions
    model: Model
    log_densities: Floats  # (K, n), NaN until a row is scored
    failures: list[tuple[Indices, GDAError]] = field(default_factory=list)

    @property
    def min_class_count(self) -> int:
        return self.options.compute_min_class_size(np.count_nonzero(~self.model.encoding.indicator_mask))

    def build_predictions(
        self,
        method: str,
        training_set: TrainingSet,
        folds: Indices,
        subjects: Indices | None = None,
        groups_are_duplicates: bool = False,
    ) -> OutOfFoldPredictions:
        """Return the scored rows, with notes on the others. Raises `GDAError` if no row was scored."""
        is_scored = ~np.isnan(self.log_densities[0])
        notes = self._describe_unscored_rows(
            training_set,
            np.flatnonzero(~is_scored & (folds != NO_FOLD)),
            subjects is not None and not groups_are_duplicates,
        )
        if not is_scored.any():
            cause = self.failures[0][1] if self.failures else GDAError("", code="too_few_rows")
            raise GDAError(" ".join(["No row could be held out.", *map(str, notes)]), *cause.remedies, code=cause.code)
        # Avoids a copy of the log densities where possible.
        log_densities = self.log_densities if is_scored.all() else self.log_densities.compress(is_scored, axis=1)
        return OutOfFoldPredictions(
            method,
            self.model,
            np.flatnonzero(is_scored),
            training_set.class_indices[is_scored],
            log_densities,
            folds[is_scored],
            None if subjects is None else subjects[is_scored],
            notes,
        )

    def _describe_unscored_rows(
        self, training_set: TrainingSet, unscored_indices: Indices, has_subjects: bool
    ) -> tuple[Note, ...]:
        """Return a note for the rows whose fold failed to fit, and one for those whose class is too small."""
        notes = []
        if self.failures:
            failed_indices, error = np.concatenate([rows for rows, _ in self.failures]), self.failures[0][1]
            unscored_indices = np.setdiff1d(unscored_indices, failed_indices)
            fold_suffix = " and its fold" if len(self.failures[0][0]) > 1 else ""
            cause = f"no model fits without row {failed_indices[0] + 1:,}{fold_suffix}"
            text = f"Did not hold out {format_count(len(failed_indices), 'row')}: {cause}. {error}"
            notes.append(Note(text, *error.remedies[:1]))
        if len(unscored_indices):
            class_names = format_names(training_set.classes[np.unique(training_set.class_indices[unscored_indices])])
            cause = "a class has too few other subjects" if has_subjects else "too few would be left to fit the class"
            notes.append(
                Note(f"Did not hold out {format_count(len(unscored_indices), 'row')} of {class_names}: {cause}.")
            )
        return tuple(notes)


def _fit_and_score_fold(
    fit: FitFunction,
    runs: list[_CandidateRun],
    training_set: TrainingSet,
    folds: Indices,
    subjects: Indices | None,
    test_indices: Indices,
) -> None:
    """Fit each run's candidate without the rows `test_indices`, and store their log densities in the run."""
    train_indices = np.delete(np.arange(len(training_set.class_indices)), test_indices)
    fold = Fold(
        int(folds[test_indices[0]]),
        Fitter(training_set.take_rows(train_indices)),
        None if subjects is None else subjects[train_indices],
        test_indices,
    )
    test_matrix = training_set.matrix.take_rows(test_indices)
    encoded_matrices: dict[Encoding, FeatureMatrix] = {}

    def fit_and_score_candidate(run: _CandidateRun) -> None:
        try:
            model = fit(fold, run.options, run.model.priors, run.model.rule)
        except GDAError as error:
            # Store a copy, because the traceback would keep the fold's arrays alive.
            run.failures.append((test_indices, GDAError(str(error), *error.remedies, code=error.code)))
            return
        if model.encoding not in encoded_matrices:
            encoded_matrices[model.encoding] = model.build_term_matrix(
                test_matrix.select_columns(model.features)
            ).materialize_if_small()
        _score_rows(model.term_model, encoded_matrices[model.encoding], run.log_densities, test_indices)

    progress.run_each(fit_and_score_candidate, runs)


def predict_test_set(model: Model, splitter: Splitter, X: Any, labels: Any, compact: bool) -> OutOfFoldPredictions:
    """Score a separate test set `X`, (n, p), with its n `labels`.

    Rows whose class the model lacks are excluded and reported in the notes. Raises `GDAError` if that is all rows, or
    if `X` and `labels` differ in length.
    """
    matrix, (classes, class_indices) = model.read_features(X), encode_labels(labels)
    if len(class_indices) != len(matrix):
        raise GDAError(
            f"The test set has {format_count(len(matrix), 'row')} but {format_count(len(class_indices), 'label')}.",
            code="invalid_shape",
        )
    subjects = encode_groups(splitter.subjects, len(class_indices))
    # Labels from a file are text, so classes also match by their string form.
    index_by_label = {name: k for k, label in enumerate(model.classes.tolist()) for name in (label, str(label))}
    model_class_indices = np.array(
        [index_by_label.get(name, index_by_label.get(str(name), -1)) for name in classes.tolist()], dtype=np.intp
    )
    row_indices = np.flatnonzero(model_class_indices[class_indices] >= 0)
    if not len(row_indices):
        raise GDAError(
            f"No row of the test set has one of the model's classes, {format_names(model.classes)}. "
            f"Its labels are {format_names(classes)}: rename them.",
            code="unknown_class",
        )
    notes = []
    if unknown_count := len(class_indices) - len(row_indices):
        count, class_names = format_count(unknown_count, "test row"), format_names(classes[model_class_indices < 0])
        notes.append(Note(f"Left out {count} labelled {class_names}: the model has no such class."))
    if len(absent_classes := np.delete(model.classes, model_class_indices[model_class_indices >= 0])):
        notes.append(Note(f"The test set has no rows of {format_names(absent_classes)}."))
    log_densities = _allocate_log_densities(model, len(row_indices), compact)
    matrix = matrix.take_rows(row_indices)
    _score_rows(model, matrix, log_densities, np.arange(len(row_indices)))
    class_indices = model_class_indices[class_indices[row_indices]]
    splitter = replace(splitter, subjects=None if subjects is None else subjects[row_indices])
    splitter = splitter.group_duplicate_rows(matrix, class_indices)
    return OutOfFoldPredictions(
        "a separate test set",
        model,
        row_indices,
        class_indices,
        log_densities,
        folds=np.zeros_like(row_indices),
        subjects=splitter.subjects,
        notes=(*notes, *splitter.notes),
    )


def _allocate_log_densities(model: Model, row_count: int, compact: bool) -> Floats:
    use_float32 = compact and len(model.classes) * row_count > _MAX_FLOAT64_CELLS
    return np.full((len(model.classes), row_count), np.nan, dtype=np.float32 if use_float32 else np.float64)


def _score_rows(model: Model, matrix: FeatureMatrix, output: Floats, output_indices: Indices) -> None:
    """Write the log densities of `matrix` to `output[:, output_indices]`, in blocks."""
    block_size = compute_block_size(len(model.classes))
    for start in range(0, len(matrix), block_size):
        row_slice = slice(start, start + block_size)
        _store_log_densities(model.log_densities(matrix.take_rows(row_slice)).T, output, output_indices[row_slice])


def _store_log_densities(log_densities: Floats, output: Floats, output_indices: Any) -> None:
    if output.dtype != log_densities.dtype:  # Subtract each row's maximum, so that float32 keeps the differences.
        log_densities = (log_densities - log_densities.max(axis=0)).clip(min=np.finfo(output.dtype).min)
    output[:, output_indices] = log_densities
