import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gda
from gda.diagnostics.projection import Projection
from tests.support.datasets import load_reference_dataset


@pytest.mark.parametrize("name", ["iris", "pima"])
@pytest.mark.parametrize("kind", ["lda", "diagonal_lda", "spherical_lda"])
def test_canonical_projection_preserves_linear_posteriors_up_to_three_classes(name, kind):
    X, y = load_reference_dataset(name)
    model = gda.fit(X, y, kind)
    projection = Projection.from_canonical_axes(model)
    projected_model = projection.project_model(model)
    assert_allclose(projected_model.posterior(projection.project_rows(np.asarray(X))), model.posterior(X), atol=1e-9)
    assert_allclose(projected_model.covariances[0], np.eye(2), atol=1e-9)


def test_projected_covariances_equal_those_of_projected_rows():
    X, y = load_reference_dataset("crabs")
    model = gda.fit(X, y, "qda")
    for projection in (
        Projection.from_canonical_axes(model, (2, 0)),
        Projection.from_features(model, model.features[:0:-3]),
    ):
        points = projection.project_rows(np.asarray(X))
        expected = [np.cov(points[y == name].T, ddof=0) for name in model.classes]
        assert_allclose(projection.project_model(model).covariances, expected, atol=1e-9)


def test_second_binary_axis_is_the_residual_principal_component():
    X, y = load_reference_dataset("pima")
    projection = Projection.from_canonical_axes(gda.fit(X, y))
    residuals = (X - X.groupby(y).transform("mean")).to_numpy()
    first, second = (residuals @ projection.directions).T
    remainder = (residuals - np.outer(first, first @ residuals / (first @ first))) / residuals.std(axis=0)
    assert abs(np.corrcoef(np.linalg.svd(remainder, full_matrices=False)[0][:, 0], second)[0, 1]) > 0.999


@pytest.mark.parametrize("class_count", [2, 3])
def test_wide_projection_is_exact_without_a_square_matrix(class_count):
    rng, y = np.random.default_rng(0), np.arange(30) % class_count
    X = rng.normal(size=(30, 5_000)) + 0.02 * y[:, None]
    model = gda.fit(X, y, shrinkage=0.5)
    tracemalloc.start()
    projection = Projection.from_canonical_axes(model)
    projected_model = projection.project_model(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    X_test = rng.normal(size=(20, 5_000))
    assert_allclose(projected_model.posterior(projection.project_rows(X_test)), model.posterior(X_test), atol=1e-7)
    assert peak < 20e6  # one 5,000 × 5,000 matrix takes 200 MB


def test_feature_projection_uses_original_units_and_levels():
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    X = pd.DataFrame({"dose": np.exp(rng.normal(y)), "site": rng.choice(list("abc"), 90)})
    model = gda.fit(X, y, transform={"dose": "log"})
    projection = Projection.from_model(model)
    points = projection.project_rows(model.encode(X))
    assert_allclose(points[:, 0], X["dose"])
    assert [projection.axes[1].levels[int(level)] for level in points[:, 1]] == X["site"].tolist()
    assert_allclose(
        projection.project_model(model).posterior(projection.encode_points(points)), model.posterior(X), atol=1e-9
    )


def test_missing_value_is_imputed_by_conditional_mean():
    model = gda.Model.from_parameters([[0, 0], [2, 4]], [[[1, 0.5], [0.5, 1]]])
    # At x = 1 the classes tie, and regression gives 0 + 0.5 × 1 and 4 − 0.5 × 1.
    assert_allclose(
        model.moments.impute_unlabeled_rows(np.array([[1, np.nan], [np.nan, np.nan], [7, 8]])), [[1, 2], [1, 2], [7, 8]]
    )


def test_mixture_axes_equal_single_gaussian_axes():
    X, y = load_reference_dataset("iris")
    mixture, single_gaussian = (Projection.from_canonical_axes(gda.fit(X, y, components=count)) for count in (2, 1))
    assert_allclose(mixture.directions, single_gaussian.directions, rtol=1e-6)
