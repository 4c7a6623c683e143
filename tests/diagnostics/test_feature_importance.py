"""Canonical axes, Wilks' lambda and F to remove."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f as f_distribution
from scipy.stats import f_oneway

import gda
from gda.core.canonical_axes import compute_canonical_axes
from gda.core.class_statistics import compute_class_statistics
from gda.core.training_set import TrainingSet
from gda.diagnostics.feature_importance import compute_f_to_remove, compute_wilks_lambda
from tests.support.datasets import MASS_DATASETS, load_mass_results, load_reference_dataset, make_blobs


def compute_statistics(X, y):
    return compute_class_statistics(TrainingSet.from_arrays(X, y))


@pytest.mark.parametrize("name", MASS_DATASETS)
def test_wilks_lambda_and_proportion_of_trace_match_r(name):
    statistics, reference = compute_statistics(*load_reference_dataset(name)), load_mass_results(name)
    wilks, expected = compute_wilks_lambda(statistics), reference["wilks"]
    assert_allclose(list(vars(wilks).values()), [expected[k] for k in ("lambda", "approx_f", "df1", "df2", "p_value")])
    assert_allclose(
        compute_canonical_axes(statistics).proportion_of_trace, reference["lda"]["moment"]["proportion_of_trace"]
    )


def test_canonical_axes_satisfy_their_definitions():
    X, y = load_reference_dataset("crabs")
    axes = compute_canonical_axes(compute_statistics(X, y))
    residuals = (X - X.groupby(y).transform("mean")).to_numpy()
    scores, within = axes.compute_scores(X.to_numpy()), residuals @ axes.coefficients
    assert_allclose(within.T @ within / 196, np.eye(3), atol=1e-10)
    assert_allclose(scores.mean(axis=0), 0, atol=1e-10)
    assert_allclose(axes.correlations**2, 1 - within.var(axis=0) / scores.var(axis=0))
    assert_allclose(axes.structure_matrix, np.corrcoef(residuals.T, within.T)[:5, 5:])
    assert_allclose(axes.standardized_coefficients, axes.coefficients * residuals.std(axis=0, ddof=4)[:, None])


def test_canonical_axis_signs_are_invariant():
    X, y = make_blobs()
    first, second = (
        compute_canonical_axes(compute_statistics(*table)).standardized_coefficients
        for table in [(X, y), (X * [1e-6, 1, 1e6], -y)]
    )
    assert_allclose(first, second)
    assert (first.max(axis=0) == np.abs(first).max(axis=0)).all()


@pytest.mark.parametrize(
    "table", [load_reference_dataset("iris"), load_reference_dataset("pima"), make_blobs((20,) * 5, p=2)]
)
def test_f_to_remove_matches_explicit_removal(table):
    X, y = np.asarray(table[0]), table[1]
    (n, p), classes = X.shape, np.unique(y)
    residuals = np.vstack([X[y == label] - X[y == label].mean(axis=0) for label in classes])

    def compute_lambda(columns):
        within, total = residuals[:, columns], (X - X.mean(axis=0))[:, columns]
        return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)

    reduced_lambdas = np.array([compute_lambda(np.arange(p) != j) for j in range(p)])
    df1, df2 = len(classes) - 1, n - len(classes) - p + 1
    expected = (reduced_lambdas / compute_lambda(np.arange(p)) - 1) * df2 / df1
    removal = compute_f_to_remove(compute_statistics(X, y))
    assert_allclose([removal.wilks_lambdas, removal.f], [reduced_lambdas, expected])
    assert_allclose(removal.p_values, f_distribution.sf(expected, df1, df2))


def test_tests_of_one_feature_equal_anova():
    X, y = make_blobs(p=1)
    expected = f_oneway(*(X[y == k, 0] for k in range(3)))
    wilks, removal = compute_wilks_lambda(compute_statistics(X, y)), compute_f_to_remove(compute_statistics(X, y))
    assert_allclose([(wilks.f, wilks.p_value), (*removal.f, *removal.p_values)], [expected, expected])


def test_equal_means_give_lambda_of_one():
    statistics = compute_statistics(np.tile(make_blobs()[0], (2, 1)), np.repeat([0, 1], 75))
    assert (compute_wilks_lambda(statistics).value, compute_wilks_lambda(statistics).p_value) == (1, 1)
    assert compute_canonical_axes(statistics).proportion_of_trace.tolist() == [0]


@pytest.mark.parametrize("analysis", [compute_canonical_axes, compute_wilks_lambda, compute_f_to_remove])
def test_singular_covariance_raises(analysis):
    with pytest.raises(gda.GDAError, match="pooled covariance") as error:
        analysis(compute_statistics(*make_blobs((5, 5), p=12)))
    assert error.value.code == "singular_covariance"
