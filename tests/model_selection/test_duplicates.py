import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import gda
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.training_set import TrainingSet
from gda.metrics.calibration import compute_calibration_metrics
from gda.metrics.classification import compute_classification_metrics
from gda.model_selection.duplicates import find_duplicate_groups, may_have_duplicates
from gda.model_selection.feature_count import compute_feature_count_curve
from gda.model_selection.search import search_hyperparameters, subsample_rows
from gda.model_selection.splitters import Splitter
from gda.model_selection.validation import validate_model

ORIGINALS = np.tile(np.arange(80), 4)
X, y = np.random.default_rng(0).normal(size=(80, 30)).round(3)[ORIGINALS], ORIGINALS % 2


def find_groups(values, labels):
    return find_duplicate_groups(FeatureMatrix.from_array(values), np.asarray(labels, dtype=np.uint8))


def is_constant_within(values, groups):
    return pd.Series(values).groupby(groups).nunique().max() == 1


def is_same_partition(first, second):
    return is_constant_within(first, second) and is_constant_within(second, first)


def draw_ratings(row_count, column_count, level_count, correlation):
    """Return independent rows of correlated ordinal columns, and their classes."""
    rng, labels = np.random.default_rng(1), np.arange(row_count) % 2
    shared, noise = rng.normal(size=(row_count, 1)), rng.normal(size=(row_count, column_count))
    latent = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * noise + 3 * labels[:, None] - 2
    return np.floor((latent + 2) * level_count / 4).clip(0, level_count - 1), labels


@settings(max_examples=25, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 40), st.integers(2, 6), st.booleans())
def test_groups_are_the_original_rows(seed, column_count, copy_count, is_resampled):
    rng = np.random.default_rng(seed)
    originals = rng.integers(60, size=60 * copy_count) if is_resampled else np.arange(60).repeat(copy_count)
    assert is_same_partition(find_groups(rng.normal(size=(60, column_count))[originals], originals % 3), originals)


def test_missing_values_and_signed_zeros_compare_equal():
    values = X.copy()
    values[:, 0], values[:, 1] = np.repeat([np.nan, -np.nan], 160), np.repeat([0.0, -0.0], 160)
    assert is_same_partition(find_groups(values, y), ORIGINALS)


def test_oversampling_of_one_small_class_is_detected():
    originals = np.r_[np.arange(2_000), np.arange(8).repeat(3)]
    values = np.random.default_rng(0).normal(size=(2_000, 6)).round(1)
    assert is_same_partition(find_groups(values[originals], originals < 8), originals)


def test_copies_of_binary_rows_are_detected():
    assert is_same_partition(find_groups(X > 0, y), ORIGINALS)


def test_copies_are_detected_beside_constant_columns():
    assert is_same_partition(find_groups(np.c_[X[:, :2], np.zeros((320, 9))], y), ORIGINALS)


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize(("column_count", "level_count"), [(1, 40), (3, 2), (16, 2), (9, 10), (2, 40)])
def test_chance_ties_are_not_grouped(column_count, level_count, correlation):
    assert find_groups(*draw_ratings(700, column_count, level_count, correlation)) is None


@pytest.mark.parametrize("encode", [lambda level: np.eye(40)[level], lambda level: np.c_[level, level // 4]])
def test_columns_derived_from_one_category_are_not_grouped(encode):
    levels = np.random.default_rng(0).integers(40, size=600)
    assert find_groups(encode(levels), levels % 2) is None


def test_rows_of_zeros_are_not_grouped():
    assert find_groups(np.r_[X[:80], np.zeros((40, 30))], y[:120]) is None


def test_iris_keeps_leave_one_out():
    assert gda.validate(*load_iris(return_X_y=True)).method == "leave-one-out"


def test_validation_equals_grouped_cross_validation_in_scikit_learn():
    result = gda.validate(X, y)
    assert is_constant_within(result.folds, ORIGINALS)
    reference = LinearDiscriminantAnalysis(solver="lsqr")
    expected = cross_val_predict(reference, X, y, cv=PredefinedSplit(result.folds), method="predict_proba")
    assert_allclose(result.posterior, expected, atol=1e-8)


def test_method_and_note_report_the_grouping():
    result = gda.validate(X, y, folds=5)
    assert result.method == "stratified 5-fold cross-validation (duplicate rows held out together)"
    assert "240 duplicate rows" in str(result.notes[0])


def test_unusable_identifier_column_does_not_hide_duplicates():
    frame = pd.DataFrame(X).assign(record=[f"R{index}" for index in range(320)])
    assert is_constant_within(gda.validate(frame, y).folds, ORIGINALS)


def test_subjects_that_share_a_duplicate_are_held_out_together():
    subjects = np.r_[np.arange(80) // 2, np.arange(100, 340)]
    folds = gda.validate(X, y, subjects=subjects).folds
    assert is_constant_within(folds, ORIGINALS // 2)


def test_duplicates_within_subjects_need_no_note():
    result = gda.validate(X, y, subjects=ORIGINALS // 2)
    assert (result.method, result.notes) == ("10-fold cross-validation by subject", ())


def test_explicit_folds_are_kept():
    folds = np.arange(320) // 80
    assert_array_equal(gda.validate(X, y, folds=folds).folds, folds)


def test_leave_one_out_holds_out_single_rows():
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X[1:], y[1:]).predict_proba(X[:1])[0]
    assert_allclose(gda.leave_one_out(X, y)[0], expected, atol=0.01)  # The priors differ by one row.


def test_search_scores_duplicated_noise_at_chance():
    assert (
        min(
            score.error
            for score in search_hyperparameters(TrainingSet.from_arrays(X, y)).ranked
            if score.error is not None
        )
        > 0.25
    )


def test_subsample_keeps_the_groups():
    originals = np.tile(np.arange(4_000), 2)
    values = np.random.default_rng(0).normal(size=(4_000, 3))[originals]
    subsample, splitter, _ = subsample_rows(TrainingSet.from_arrays(values, originals % 2), Splitter(), "search")
    assert len(subsample.class_indices) < len(originals)
    assert is_same_partition(splitter.subjects, subsample.matrix.to_array()[:, 0])


def test_selection_curve_scores_duplicated_noise_at_chance():
    assert min(compute_feature_count_curve(FitOptions(), TrainingSet.from_arrays(X, y)).errors) > 0.3


@pytest.mark.parametrize(
    "get_estimate",
    [
        lambda predictions: compute_classification_metrics(predictions).error,
        lambda predictions: compute_calibration_metrics(predictions).curve.observed_proportion,
    ],
)
def test_duplicates_in_a_test_set_do_not_narrow_intervals(get_estimate):
    training_set = TrainingSet.from_arrays(np.random.default_rng(1).normal(size=(200, 30)), np.arange(200) % 2)
    once, repeated = (
        get_estimate(validate_model(FitOptions(), training_set, Splitter(test_set=(X[:n], y[:n])))) for n in (80, 320)
    )
    assert np.nanmean(repeated.high - repeated.low) == pytest.approx(np.nanmean(once.high - once.low), rel=0.2)


def test_copies_that_differ_in_a_visit_number_are_held_out_together():
    X = np.random.default_rng(0).normal(size=(40, 12)).round(3).repeat(4, axis=0)
    X, y = np.column_stack([X, np.tile([1, 2, 3, 4], 40)]), (np.arange(40) % 2).repeat(4)
    assert np.ptp(gda.validate(X, y, "qda").folds.reshape(40, 4), axis=1).max() == 0


@pytest.mark.parametrize(("copy_count", "expected"), [(0, False), (25, False), (26, True)])
def test_ties_are_examined_once_they_exceed_five_percent_of_the_smallest_class(copy_count, expected):
    """26 copies and their originals are 52 of the class's 1,000 rows."""
    X, class_indices = np.random.default_rng(0).normal(size=(4_000, 3)), np.repeat([0, 1], [1_000, 3_000])
    X[:copy_count] = X[500 : 500 + copy_count]
    matrix = FeatureMatrix.from_array(X)
    assert may_have_duplicates(matrix, class_indices) is expected
    assert (find_duplicate_groups(matrix, class_indices) is not None) is expected
