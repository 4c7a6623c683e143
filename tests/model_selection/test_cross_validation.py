import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gda
from gda.core.fit_options import FitOptions
from gda.core.training_set import TrainingSet
from gda.model_selection.cross_validation import cross_validate_candidates
from gda.model_selection.splitters import Splitter, assign_stratified_folds, encode_groups
from gda.model_selection.validation import validate_model
from gda.utils.progress import use_callback
from tests.support.datasets import (
    compute_class_proportions,
    compute_reference_posterior,
    fit_reference_model,
    load_mass_results,
    load_reference_dataset,
    make_blobs,
    make_skewed_table,
)

X, y = make_blobs()
TRAINING_SET = TrainingSet.from_arrays(X, y)


def test_default_leave_one_out_matches_mass():
    result = validate_model(FitOptions("qda", unbiased=True), TrainingSet.from_arrays(*load_reference_dataset("pima")))
    reference = load_mass_results("pima")
    assert (result.method, result.notes) == ("leave-one-out", ())
    assert_allclose(result.posterior[reference["rows"]], reference["qda"]["loo"]["posterior"], atol=1e-9)
    assert (result.posterior.argmax(axis=1) != result.class_indices).sum() == reference["qda"]["loo"]["errors"]


def test_folds_are_stratified_and_seeded():
    folds = assign_stratified_folds(TRAINING_SET.class_indices, None, 5, 0)
    assert [np.bincount(y[folds == fold]).tolist() for fold in range(5)] == [[4, 6, 5]] * 5
    assert folds.tolist() == assign_stratified_folds(TRAINING_SET.class_indices, None, 5, 0).tolist()
    assert folds.tolist() != assign_stratified_folds(TRAINING_SET.class_indices, None, 5, 1).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "qda", "shrinkage": "auto"},
        {"transform": "power", "select": 2},
        {"components": 2, "robust": True},
        {"kind": "qda", "pooling": 0.4, "select": "stepwise"},
    ],
)
def test_validate_refits_all_steps_in_each_fold(options):
    table, labels = make_skewed_table()
    result = gda.validate(table, labels, folds=3, **options)
    assert result.method == "stratified 3-fold cross-validation"
    for fold in range(3):
        test_mask = result.folds == fold
        model = gda.fit(table[~test_mask], labels[~test_mask], priors=compute_class_proportions(labels), **options)
        assert_allclose(result.posterior[test_mask], model.posterior(table[test_mask]), atol=1e-9)
    assert result.error == np.mean(result.posterior.argmax(axis=1) != labels)
    assert_allclose(gda.validate(table, labels, folds=result.folds, **options).posterior, result.posterior)


@pytest.mark.parametrize("kind", ["lda", "diagonal_lda", "qda"])
def test_leave_one_out_with_categories_equals_refits(kind):
    table, labels = make_skewed_table(45, missing_rate=0)
    table.loc[7, "site"] = "only here"
    expected = [
        gda.fit(table.drop(row), np.delete(labels, row), kind, priors=compute_class_proportions(labels)).posterior(
            table.loc[[row]]
        )[0]
        for row in table.index
    ]
    assert_allclose(gda.leave_one_out(table, labels, kind), expected, atol=1e-9)


def test_take_rows_composes_indices():
    first, second = np.array([9, 3, 50, 7, 21]), np.array([4, 0, 2])
    inner = TrainingSet.from_arrays(pd.DataFrame(X), y).take_rows(first).take_rows(second)
    assert_allclose(inner.matrix.to_array(), X[first][second])
    assert inner.class_indices.tolist() == y[first][second].tolist()


def test_candidates_share_folds_and_return_their_errors():
    rows, labels = make_blobs((20, 3, 20))
    lda, qda, pooled = cross_validate_candidates(
        [FitOptions(), FitOptions("qda"), FitOptions("qda", pooling=0.5)],
        TrainingSet.from_arrays(rows, labels),
        Splitter(3),
    )
    assert isinstance(qda, gda.GDAError)
    assert_allclose(lda.posterior, gda.validate(rows, labels, folds=3).posterior)
    assert_allclose(pooled.posterior, gda.validate(rows, labels, "qda", folds=lda.folds, pooling=0.5).posterior)


def test_progress_increases_to_one():
    fractions = []
    with use_callback(fractions.append):
        validate_model(FitOptions(), TRAINING_SET, Splitter(5), model=gda.fit(X, y))
    assert fractions == sorted(fractions)
    assert set(fractions) == {0.2, 0.4, 0.6, 0.8, 1}


def test_validate_holds_out_whole_subjects():
    subjects = np.array([f"mouse {row % 7}" for row in range(len(y))])
    result = gda.validate(X, y, "qda", subjects=subjects)
    assert result.method == "leave-one-subject-out"
    for subject in set(subjects):
        test_mask = subjects == subject
        expected = compute_reference_posterior(
            X[test_mask], *fit_reference_model(X[~test_mask], y[~test_mask], "qda"), compute_class_proportions(y)
        )
        assert_allclose(result.posterior[test_mask], expected, atol=1e-10)


def test_subject_folds_prevent_leakage():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    rows = rng.normal(size=(40, 40))[subjects] + rng.normal(0, 0.05, (200, 40))
    by_subject = gda.validate(rows, subjects % 2, subjects=subjects)
    assert by_subject.method == "10-fold cross-validation by subject"
    assert gda.validate(rows, subjects % 2).error < 0.05
    assert by_subject.error > 0.3


@pytest.mark.parametrize(("kind", "class_size"), [("lda", 1), ("naive_bayes", 2), ("qda", 4)])
@pytest.mark.parametrize("folds", [None, 10])
def test_validate_reports_class_too_small_to_hold_out(kind, class_size, folds):
    rows, labels = make_blobs((20, class_size, 20))
    result = gda.validate(rows, labels, kind, folds=folds)
    assert np.isnan(result.posterior).any(axis=1).tolist() == (result.folds < 0).tolist() == (labels == 1).tolist()
    assert "of “1”: too few would be left" in str(*result.notes)


def test_validate_reports_class_with_one_subject():
    result = validate_model(FitOptions(), TRAINING_SET, Splitter(subjects=np.where(y == 0, -1, np.arange(len(y)))))
    assert set(result.class_indices) == {1, 2}
    assert "20 rows of “0”: a class has too few other subjects" in str(*result.notes)


def test_validate_raises_if_no_row_can_be_held_out():
    with pytest.raises(gda.GDAError, match="No row could be held out") as error:
        gda.validate(X, y, subjects=y)
    assert error.value.code == "too_few_rows"


def test_validate_reports_failed_refit():
    rows, class_rows = X.copy(), np.flatnonzero(y == 1)
    rows[class_rows[1:], 2] = 0
    result = validate_model(FitOptions("qda"), TrainingSet.from_arrays(rows, y))
    assert set(range(len(y))) - set(result.row_indices) == {class_rows[0]}
    assert "“x3” does not vary" in str(*result.notes)


@pytest.mark.parametrize("subjects", [["a", None, "b"], [1.0, np.nan, 2.0], pd.Series(["a", None, "b"])])
def test_encode_groups_names_row_with_missing_subject(subjects):
    with pytest.raises(gda.GDAError, match=r"Row 2 .* subject") as error:
        encode_groups(subjects, 3)
    assert error.value.code == "invalid_value"


@pytest.mark.parametrize(
    ("options", "code", "pattern"),
    [
        ({"subjects": [1, 2]}, "invalid_shape", "subjects .* 75 rows"),
        ({"folds": 1}, "invalid_parameter", "folds .* got 1"),
        ({"folds": [0, 1]}, "invalid_shape", "folds .* 75 rows"),
        ({"folds": np.arange(75) % 2, "subjects": np.arange(75) // 5}, "invalid_parameter", "subject of row 2"),
        ({"kind": "auto", "pooling": 0.5}, "invalid_parameter", "pooling"),
    ],
)
def test_validate_rejects_invalid_options(options, code, pattern):
    with pytest.raises(gda.GDAError, match=pattern) as error:
        gda.validate(X, y, **options)
    assert error.value.code == code


def test_with_model_applies_priors_and_costs_without_refit():
    costs = np.array([[0, 1, 1], [9, 0, 3], [1, 1, 0]])
    result = validate_model(FitOptions(), TRAINING_SET).with_model(gda.fit(X, y, priors=[5, 1, 2]).with_costs(costs))
    expected = gda.leave_one_out(X, y, priors=[5, 1, 2])
    assert_allclose(result.posterior, expected)
    predicted = result.posterior.argmax(axis=1)
    assert result.decisions.tolist() == (expected @ costs).argmin(axis=1).tolist() != predicted.tolist()
    assert result.error == np.mean(result.decisions != y)


def test_large_result_is_stored_as_float32(monkeypatch):
    monkeypatch.setattr("gda.model_selection.cross_validation._MAX_FLOAT64_CELLS", 10)
    result = validate_model(FitOptions("qda"), TRAINING_SET)
    assert result.log_densities.itemsize == 4
    assert_allclose(result.posterior, gda.leave_one_out(X, y, "qda"), atol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_test_set_excludes_unknown_classes(convert):
    rows, labels = convert(np.column_stack([np.ones(len(y)), X])), np.array(["0", "1", "new"])[y]
    result = validate_model(FitOptions(), TrainingSet.from_arrays(rows, y), Splitter(test_set=(rows, labels)))
    assert result.row_indices.tolist() == np.flatnonzero(y < 2).tolist()
    assert result.class_indices.tolist() == y[y < 2].tolist()
    assert_allclose(result.posterior, gda.fit(X, y).posterior(X[y < 2]), atol=1e-12)
    assert list(map(str, result.notes)) == [
        "Left out 25 test rows labelled “new”: the model has no such class.",
        "The test set has no rows of “2”.",
    ]


def test_test_set_without_known_class_raises():
    with pytest.raises(gda.GDAError, match="test set") as error:
        validate_model(FitOptions(), TRAINING_SET, Splitter(test_set=(X, y + 10)))
    assert error.value.code == "unknown_class"


def test_subjects_accept_tuples():
    numbers = np.arange(len(y)) // 3
    pairs = [divmod(number, 5) for number in numbers.tolist()]
    assert (gda.validate(X, y, subjects=pairs).folds == gda.validate(X, y, subjects=numbers).folds).all()


def test_subjects_reject_lists():
    with pytest.raises(gda.GDAError, match="subjects") as error:
        gda.validate(X, y, subjects=[[0] * (number + 1) for number in np.arange(len(y)) // 3])
    assert error.value.code == "invalid_shape"


def test_fold_labels_accept_integral_floats():
    folds = np.arange(len(y)) % 4 - 1
    assert (gda.validate(X, y, folds=folds.astype(float)).folds == folds).all()
