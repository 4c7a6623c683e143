import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from tests.support.datasets import (
    KINDS,
    MASS_DATASETS,
    compute_class_proportions,
    load_mass_results,
    load_reference_dataset,
    make_blobs,
)

parametrize_kind_and_pooling = pytest.mark.parametrize(
    ("kind", "pooling"), [*((kind, 0) for kind in KINDS), ("qda", 0.3), ("naive_bayes", 0.3), ("qda", 1)]
)


def compute_refit_posteriors(X, y, kind, rows=None, **options):
    options = {"priors": compute_class_proportions(y)} | options
    rows = range(len(y)) if rows is None else rows
    return [gda.fit(np.delete(X, i, axis=0), np.delete(y, i), kind, **options).posterior(X[[i]])[0] for i in rows]


@pytest.mark.parametrize("name", MASS_DATASETS)
@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_leave_one_out_matches_mass(name, kind):
    (X, y), reference = load_reference_dataset(name), load_mass_results(name)
    if "error" in reference[kind]["loo"]:
        with pytest.raises(gda.GDAError, match="Tabl"):
            gda.leave_one_out(X, y, kind, unbiased=True)
        return
    posterior = gda.leave_one_out(X, y, kind, unbiased=True)
    assert np.isfinite(posterior).all()
    assert_allclose(posterior[reference["rows"]], reference[kind]["loo"]["posterior"], rtol=0, atol=1e-9)


@parametrize_kind_and_pooling
@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("outlier", [0, 300, 1e9])
def test_leave_one_out_equals_refits(kind, pooling, unbiased, outlier):
    X, y = make_blobs((9, 14, 11))
    X[3, 1] += outlier
    options = {"unbiased": unbiased, "pooling": pooling}
    assert_allclose(
        gda.leave_one_out(X, y, kind, **options), compute_refit_posteriors(X, y, kind, **options), rtol=0, atol=1e-9
    )


@parametrize_kind_and_pooling
@pytest.mark.parametrize(("counts", "p"), [((40_000, 30_000), 1), ((30, 40), 20), ((700,) * 5, 12)], ids=str)
def test_leave_one_out_equals_refits_for_other_shapes(kind, pooling, counts, p):
    X, y = make_blobs(counts, p)
    X += 700
    rows, options = [0, len(y) // 2, len(y) - 1], {"pooling": pooling, "priors": np.arange(len(counts)) + 1}
    assert_allclose(
        gda.leave_one_out(X, y, kind, **options)[rows],
        compute_refit_posteriors(X, y, kind, rows, **options),
        atol=1e-10,
    )


@parametrize_kind_and_pooling
def test_leave_one_out_with_identical_class_covariances(kind, pooling):
    rows = np.random.default_rng(0).integers(20, size=(8, 2))
    X, y = np.vstack([rows, rows + 4]), np.repeat([0, 1], 8)
    assert_allclose(
        gda.leave_one_out(X, y, kind, pooling=pooling),
        compute_refit_posteriors(X, y, kind, pooling=pooling),
        atol=1e-10,
    )


@pytest.mark.parametrize("kind", ["lda", "qda", "naive_bayes"])
@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
def test_leave_one_out_reestimates_shrinkage(kind, shrinkage):
    X, y = make_blobs((9, 14, 11))
    expected = compute_refit_posteriors(X, y, kind, shrinkage=shrinkage)
    assert_allclose(gda.leave_one_out(X, y, kind, shrinkage=shrinkage), expected, atol=1e-10)


@pytest.mark.parametrize("kind", ["lda", "diagonal_lda", "spherical_lda"])
def test_leave_one_out_with_columns_dropped_from_some_refits(kind):
    X, y = make_blobs((9, 14, 11))
    X = np.column_stack([np.ones(len(y)), X, X[:, 0] + X[:, 1], np.arange(len(y)) == 5])
    assert_allclose(gda.leave_one_out(X, y, kind), compute_refit_posteriors(X, y, kind), atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_leave_one_out_with_collinearity_broken_by_one_row(kind):
    X, y = make_blobs((9, 14, 11))
    X = np.column_stack([X, X.sum(axis=1) + (np.arange(len(y)) == 5)])
    assert_allclose(
        gda.leave_one_out(X, y, kind, pooling=0.5), compute_refit_posteriors(X, y, kind, pooling=0.5), atol=1e-9
    )


@pytest.mark.parametrize("kind", ["diagonal_lda", "spherical_lda"])
def test_leave_one_out_with_more_features_than_rows(kind):
    X, y = make_blobs((5, 6), p=20)
    X[:, 3] = np.arange(len(y)) == 5
    assert_allclose(gda.leave_one_out(X, y, kind), compute_refit_posteriors(X, y, kind), atol=1e-9)


def test_leave_one_out_names_class_with_too_few_rows():
    with pytest.raises(gda.GDAError, match="4 rows of “1”: too few"):
        gda.leave_one_out(*make_blobs((20, 4)), "qda")


def test_leave_one_out_names_row_whose_refit_fails():
    X, y = make_blobs()
    class_rows = np.flatnonzero(y == 1)
    X[class_rows[1:], 2] = 0
    with pytest.raises(gda.GDAError, match=rf"without row {class_rows[0] + 1}\..*“1”.*“x3”"):
        gda.leave_one_out(X, y, "qda")
