"""Degenerate data give a correct model, or an error that names the cause and offers working remedies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gda
from tests.support.datasets import KINDS, load_reference_dataset, make_blobs

X, y = load_reference_dataset("iris")
NOISE = np.sin(np.arange(len(y)))
parametrize_kinds = pytest.mark.parametrize("kind", KINDS)
parametrize_scale_invariant_kinds = pytest.mark.parametrize("kind", KINDS[:-1])


def compute_posterior(table, kind):
    return gda.fit(table, y, kind).posterior(table)


def assert_remedies_work(error, table, labels, **options):
    for remedy in error.remedies:
        change = dict(remedy.change)
        rows = ~np.isin(labels, change.pop("without_classes", []))
        reduced = table[rows].drop(columns=change.pop("without_features", []))
        assert np.isfinite(gda.fit(reduced, labels[rows], **options | change).posterior(reduced)).all(), remedy


def assert_fit_fails(table, labels, code, pattern, **options):
    """Check the error's `code` and `pattern` and that each remedy works. Return the remedies' labels."""
    with pytest.raises(gda.GDAError, match=pattern) as caught:
        gda.fit(table, labels, **options)
    assert caught.value.code == code
    assert_remedies_work(caught.value, table, labels, **options)
    return [remedy.label for remedy in caught.value.remedies]


@parametrize_scale_invariant_kinds
def test_posterior_is_invariant_to_units(kind):
    assert_allclose(compute_posterior(X * [1e-9, 1e9, 1, 1e-100], kind), compute_posterior(X, kind), atol=1e-11)


def test_spherical_model_depends_on_units_and_has_note():
    assert (
        abs(compute_posterior(X * [100, 1, 1, 1], "spherical_lda") - compute_posterior(X, "spherical_lda")).max() > 0.5
    )
    assert "depends on the features' units" in str(gda.fit(X, y, "spherical_lda").notes[0])


@parametrize_kinds
def test_posterior_is_invariant_to_offset(kind):
    integers = (X * 10).round()
    assert_allclose(compute_posterior(integers + 1.7e9, kind), compute_posterior(integers, kind), atol=1e-6)


@parametrize_kinds
def test_float32_input_equals_float64(kind):
    single = (X + 1000).astype(np.float32)
    assert_allclose(
        compute_posterior(single, kind), compute_posterior(single.astype(np.float64) - 1000, kind), atol=1e-10
    )


@parametrize_kinds
@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (0.1, "the same in every row"),
        (0.0, "the same in every row"),
        (X["Petal.Width"] * 2.54 + 32, "follows exactly from “Petal.Width”."),
        (X["Sepal.Width"] + X["Petal.Width"], "follows exactly from “Sepal.Width” and “Petal.Width”."),
    ],
)
def test_redundant_column_is_excluded_with_note(kind, extra, reason):
    extended = X.assign(surplus=extra)
    model = gda.fit(extended, y, kind)
    assert model.features == tuple(X.columns)
    assert "“surplus”" in str(model.notes[0])
    assert reason in str(model.notes[0])
    for table in (extended, extended.to_numpy(), X, X.to_numpy()):
        assert_allclose(model.posterior(table), compute_posterior(X, kind), atol=1e-10)


def test_extreme_row_does_not_make_columns_redundant():
    table = X.copy()
    table.iloc[7] = 999_999_999
    assert assert_fit_fails(table, y, "singular_covariance", "one extreme row", kind="lda")
    assert gda.fit(table, y, "naive_bayes").features == tuple(X.columns)


def test_duplicate_column_is_excluded_despite_extreme_cell():
    table = X.copy()
    table.iloc[7, 0] = 999_999_999
    assert gda.fit(table.assign(twin=table.iloc[:, 0]), y).features == tuple(X.columns)


@pytest.mark.parametrize("kind", ["qda", "naive_bayes"])
@pytest.mark.parametrize("classes", [2, 3])
def test_extreme_value_in_one_class_does_not_affect_others(kind, classes):
    rows, labels = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % classes
    contaminated = rows.copy()
    contaminated[0, 0] = 1e20
    clean = gda.fit(rows, labels, kind).distances(rows)
    assert_allclose(gda.fit(contaminated, labels, kind).distances(rows)[:, 1:], clean[:, 1:], rtol=1e-9)
    assert np.mean(gda.leave_one_out(contaminated, labels, kind).argmax(axis=1) != labels) > 0.4


@pytest.mark.parametrize("kind", ["qda", "naive_bayes"])
def test_column_constant_in_one_class_raises_with_remedies(kind):
    extended = X.assign(dose=np.where(y == "versicolor", 0.3, NOISE))
    assert "dose" in gda.fit(extended, y, "lda").features
    remedies = assert_fit_fails(
        extended, y, "singular_covariance", "class “versicolor”, “dose” does not vary", kind=kind
    )
    assert remedies == ["Use LDA", "Pool the covariances by 20%", "Leave out “dose”"]


def test_exclusion_remedy_covers_every_class():
    extended = X.assign(dose=np.where(y == "setosa", 0, NOISE), age=np.where(y == "virginica", X.iloc[:, 0], NOISE**2))
    assert "Leave out “dose” and “age”" in assert_fit_fails(
        extended, y, "singular_covariance", "“setosa”, “dose”", kind="qda"
    )


def test_class_too_small_for_qda_raises_with_remedies():
    assert gda.fit(X[:103], y[:103], "lda").class_counts.tolist() == [50, 50, 3]
    remedies = assert_fit_fails(
        X[:103], y[:103], "too_few_rows", "at least 5 rows in each class, but “virginica” has 3", kind="qda"
    )
    assert remedies == ["Use LDA", "Pool the covariances by 20%", "Leave out “virginica”"]


@parametrize_kinds
def test_function_of_label_raises_label_leakage(kind):
    code = np.repeat([0.1, 0.2, 0.3], 50)
    assert assert_fit_fails(X.assign(code=code), y, "label_leakage", "“code”", kind=kind) == ["Leave out “code”"]
    assert assert_fit_fails(pd.DataFrame({"code": code}), y, "label_leakage", "“code”", kind=kind) == []


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_label_in_column_difference_raises_with_remedy(kind):
    extended = X.assign(shifted=X["Petal.Width"] + np.repeat([1, 2, 3], 50))
    assert "Leave out “shifted”" in assert_fit_fails(
        extended, y, "singular_covariance", "“shifted” follows from", kind=kind
    )


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_more_features_than_rows_needs_shrinkage(kind):
    rng, labels = np.random.default_rng(0), np.arange(330) % 3
    wide = pd.DataFrame(rng.normal(size=(330, 100)) + rng.normal(size=(3, 100))[labels])
    remedies = assert_fit_fails(
        wide[:30], labels[:30], "too_few_rows", "100 features are more than 30 rows.*shrinkage", kind=kind
    )
    assert remedies[0] == "Use automatic shrinkage"
    assert not any("Leave out" in label for label in remedies)
    model = gda.fit(wide[:30], labels[:30], kind, shrinkage="auto")
    assert len(model.features) == 100
    assert (model.predict(wide[30:]) == labels[30:]).mean() > 0.95


def test_remedies_work_on_small_integer_tables():
    rng, remedy_count = np.random.default_rng(0), 0
    for _ in range(1500):
        counts = rng.integers(1, 8, rng.integers(2, 5))
        labels = np.repeat(np.arange(len(counts)), counts)
        table = pd.DataFrame(rng.integers(3, size=(len(labels), rng.integers(1, 7)))).add_prefix("x")
        options = {
            "kind": ["lda", "qda", "qda", "naive_bayes"][rng.integers(4)],
            "pooling": [0, 0, 0.3, 1e-14][rng.integers(4)],
            "shrinkage": [0, 0, "auto", 1e-14][rng.integers(4)],
        }
        try:
            gda.fit(table, labels, **options)
        except gda.GDAError as error:
            if error.code != "label_leakage":
                assert_remedies_work(error, table, labels, **options)  # leakage is reported before any other error
                remedy_count += len(error.remedies)
    assert remedy_count > 500


@parametrize_kinds
def test_equal_class_means_give_priors(kind):
    rows = make_blobs()[0]
    model = gda.fit(np.tile(rows, (2, 1)), np.repeat(["a", "b"], len(rows)), kind, priors=[1, 3])
    assert_allclose(model.posterior(rows), np.tile([0.25, 0.75], (len(rows), 1)))


@pytest.mark.parametrize("distance", [1e3, 1e20, 1e200, 1.7e308])
def test_distant_point_gets_correct_class(distance):
    lda = gda.Model.from_parameters([[0], [2], [4]], [[[0.01]]])
    qda = gda.Model.from_parameters([[0], [2]], [[[4]], [[1]]])
    assert lda.posterior([-distance, distance]).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert qda.posterior([-distance, distance]).tolist() == [[1, 0], [1, 0]]
    assert np.isfinite(qda.scores([distance])).all()


@parametrize_kinds
def test_zero_prior_class_is_never_predicted(kind):
    model = gda.fit(X, y, kind, priors=[0, 1, 1])
    assert not model.posterior(X)[:, 0].any()
    assert_allclose(model.posterior(X).sum(axis=1), 1)
    assert "setosa" not in model.predict(X)


def test_tie_goes_to_first_class():
    model = gda.Model.from_parameters([[3.5], [1.5]], [[[0.7]]], classes=["a", "b"])
    assert model.posterior([2.5]).tolist() == [[0.5, 0.5]]
    assert [*model.predict([2.5]), *model.decide([2.5], [[0, 1], [1, 0]])] == ["a", "a"]


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_extreme_magnitudes_raise_with_remedy(scale):
    assert assert_fit_fails(X.assign(odd=NOISE * scale), y, "invalid_value", "“odd”") == ["Leave out “odd”"]


def test_constant_table_raises():
    assert assert_fit_fails(X * 0, y, "invalid_feature", "“Sepal.Length”") == []


def test_one_row_per_class_raises():
    assert assert_fit_fails(X[::50], y[::50], "too_few_rows", "one row") == []
