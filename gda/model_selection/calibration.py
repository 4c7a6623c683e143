"""Calibration of a fitted model, from the scores of rows that refits of it did not see."""

from dataclasses import replace
from typing import Any

import numpy as np

from gda.core.calibration.calibration import Calibration
from gda.core.calibration.drift import DriftReference
from gda.core.calibration.posterior_map import GaussianScores, fit_posterior_map
from gda.core.calibration.prior_estimation import ScoreHistogram
from gda.core.calibration.typicality import FRatios, fit_typicality_map
from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.core.model import Model
from gda.core.priors import Priors
from gda.core.training_set import TrainingSet
from gda.errors import Note
from gda.model_selection.cross_validation import Fold, cross_validate, fit_fold
from gda.model_selection.splitters import NO_FOLD, Splitter, assign_stratified_folds
from gda.utils.array_types import Indices
from gda.utils.chunks import compute_block_size

_MAX_SCORED_ROWS = 5_000  # More rows hardly change the few parameters.
_MIN_CLASS_ROWS = 200  # Scored in each class that has as many.
_MAX_TEN_FOLD_ROWS = 1_000
_FOLD_SEED = 1  # Not the seed of the search, whose own folds favor its winner.
_NO_CALIBRATION_NOTE = Note(
    "The model is not calibrated: that needs held-out rows of two classes, and too few rows or subjects can be spared."
)


def add_calibration(model: Model, options: FitOptions, training_set: TrainingSet, subjects: Any = None) -> Model:
    """Return `model`, which `options` gave on `training_set`, with its `calibration`.

    Its posteriors change only if `options.calibrate`. If rows of two classes cannot be held out, it gets no
    calibration, and a note if `options.calibrate`.
    """
    assert model.recipe
    subjects = Splitter(None, subjects).group_duplicates(training_set).subjects
    if (held_out := _score_held_out_rows(model, options, training_set, subjects)) is None:
        notes = (*model.notes, _NO_CALIBRATION_NOTE) if options.calibrate else model.notes
        return replace(model, recipe=replace(model.recipe, calibrate=False), notes=notes)
    row_indices, scores, ratios = held_out
    class_indices, class_counts = training_set.class_indices[row_indices].astype(np.intp), training_set.class_counts
    posterior_map = fit_posterior_map(
        scores, class_indices, class_counts, None if subjects is None else subjects[row_indices]
    )
    calibration = Calibration(
        posterior_map,
        fit_typicality_map(ratios, class_indices, len(class_counts)),
        ScoreHistogram.from_rows(posterior_map.compute_log_densities(scores), class_indices),
        _build_drift_reference(model, training_set, subjects),
    )
    recipe = replace(model.recipe, calibrate=options.calibrate)
    return replace(model, calibration=calibration, is_calibrated=options.calibrate, recipe=recipe)


def _score_held_out_rows(
    model: Model, options: FitOptions, training_set: TrainingSet, subjects: Indices | None
) -> tuple[Indices, GaussianScores, FRatios] | None:
    """Return the indices (m,) of the scored rows, their scores, and their ratios (1, m) in their own class.

    Returns None unless rows of two classes could be held out.
    """
    folds = _assign_folds(training_set.class_indices, subjects)
    is_sampled, parts = np.zeros(len(folds), dtype=bool), list[tuple[Any, ...]]()
    is_sampled[_sample_rows(training_set.class_indices, np.flatnonzero(folds != NO_FOLD))] = True

    def fit_and_score(fold: Fold, options: FitOptions, priors: Priors, rule: Rule) -> Model:
        fold_model = fit_fold(fold, options, priors, rule)
        assert fold.test_indices is not None
        row_indices = fold.test_indices[is_sampled[fold.test_indices]]
        matrix = training_set.matrix.take_rows(row_indices).select_columns(fold_model.features)
        block_size = compute_block_size(sum(fold_model.gaussians.means.shape))
        for row_slice, block in fold_model.encoding.encode_matrix(matrix).iter_blocks(block_size):
            class_indices = training_set.class_indices[row_indices[row_slice]].astype(np.intp)
            ratios = fold_model.compute_f_ratios(block).take_gaussians(class_indices[None])
            parts.append((row_indices[row_slice], *fold_model.compute_gaussian_scores(block), *ratios))
        return fold_model

    options = replace(options, calibrate=False)
    cross_validate(fit_and_score, {options: model.with_rule(Rule())}, training_set, Splitter(folds, subjects))
    if len({k for part in parts for k in np.unique(training_set.class_indices[part[0]]).tolist()}) < 2:
        return None
    row_indices, *arrays = (np.concatenate(blocks, axis=-1) for blocks in zip(*parts, strict=True))
    return row_indices, GaussianScores(*arrays[:3]), FRatios(*arrays[3:])


def _assign_folds(class_indices: Indices, subjects: Indices | None) -> Indices:
    """Return each row's fold. A large table holds out only as many folds as give `_MAX_SCORED_ROWS` rows."""
    fold_count = 10 if len(class_indices) <= _MAX_TEN_FOLD_ROWS else 5
    folds = assign_stratified_folds(class_indices, subjects, fold_count, _FOLD_SEED)
    proportion = max(_MAX_SCORED_ROWS / len(class_indices), _MIN_CLASS_ROWS / np.bincount(class_indices).min())
    return np.where(folds < proportion * fold_count, folds, NO_FOLD)


def _sample_rows(class_indices: Indices, row_indices: Indices) -> Indices:
    """Return up to about `_MAX_SCORED_ROWS` of `row_indices`, evenly spaced in each class. Small ones stay whole."""
    samples, row_classes = [], class_indices[row_indices]
    for k in np.unique(row_classes):
        rows = row_indices[row_classes == k]
        count = min(max(len(rows) * _MAX_SCORED_ROWS // len(row_indices), _MIN_CLASS_ROWS), len(rows))
        samples.append(rows[np.arange(count) * len(rows) // count])
    return np.sort(np.concatenate(samples))


def _build_drift_reference(model: Model, training_set: TrainingSet, subjects: Indices | None) -> DriftReference:
    """Return the reference of a sample of the rows. A class counts for no more rows than it has subjects."""
    K, class_indices = len(model.classes), training_set.class_indices
    sample = training_set.take_rows(_sample_rows(class_indices, np.arange(len(class_indices))))
    terms = model.encoding.encode_matrix(sample.matrix.select_columns(model.features))
    reference = DriftReference.from_rows(terms, sample.class_indices, model.means, model.standard_deviations**2)
    if subjects is None:
        return reference
    subject_counts = np.bincount(np.unique(subjects * K + class_indices) % K, minlength=K)
    counts = np.minimum(reference.moments.counts, subject_counts[:, None])
    return replace(reference, moments=reference.moments._replace(counts=counts))
