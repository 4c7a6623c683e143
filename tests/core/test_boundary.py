import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from tests.support.datasets import compute_class_proportions, compute_log_joint, fit_reference_model, make_blobs
from tests.support.error_codes import assert_raises_code


@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize("p", [1, 2, 12])
def test_coefficients_give_the_log_odds(kind, p):
    X, y = make_blobs(p=p)
    X += 3
    boundary = gda.fit(X, y, kind).boundary(2, 0)
    scores = compute_log_joint(X, *fit_reference_model(X, y, kind), compute_class_proportions(y))
    odds = np.vecdot(X @ boundary.quadratic, X) + X @ boundary.linear + boundary.constant
    assert_allclose(odds, scores[:, 2] - scores[:, 0], atol=1e-9)
    assert boundary.quadratic.any() == (kind == "qda")


@pytest.mark.parametrize(
    ("mean", "variances", "priors", "shape"),
    [
        ([2, 1], [1, 1], [1, 3], "line"),
        ([0, 0], [1, 1], [1, 3], "none"),
        ([1, 0], [4, 9], [1, 1], "ellipse"),
        ([0, 0], [4, 4], [1, 4], "point"),
        ([0, 0], [4, 4], [1, 5], "none"),
        ([0, 2], [4, 1], [1, 1], "parabola"),
        ([1, 0], [4, 1], [1, 1], "pair of lines"),
        ([0, 0], [4, 1], [1, 2], "line"),
        ([0, 0], [4, 1], [1, 3], "none"),
        ([0, 0], [4, 0.25], [1, 2], "hyperbola"),
        ([0, 0], [4, 0.25], [1, 1], "pair of lines"),
        ([1, 0], [4, 9], [0, 1], "none"),
        ([2, 1], [1, 1], [1, 0], "none"),
    ],
)
@pytest.mark.parametrize("linear_map", [np.eye(2), np.array([[1e-6, 2e-6], [-3e5, 1e5]])], ids=["plain", "sheared"])
def test_conic_shape_against_a_standard_normal(mean, variances, priors, shape, linear_map):
    covariances = [linear_map @ linear_map.T, linear_map @ np.diag(variances) @ linear_map.T]
    model = gda.Model.from_parameters([[0, 0], linear_map @ mean], covariances, priors)
    assert model.boundary(0, 1).shape() == model.boundary(1, 0).shape() == shape


@pytest.mark.parametrize("seed", range(20))
def test_roots_solve_the_quadratic(seed):
    rng = np.random.default_rng(seed)
    means, variances, priors = rng.normal(size=2), rng.uniform(0.2, 4, 2), rng.dirichlet([1, 1])
    scores = [-0.5 / variances, means / variances, np.log(priors / np.sqrt(variances)) - means**2 / variances / 2]
    roots = np.roots([first - second for first, second in scores])
    model = gda.Model.from_parameters(means[:, None], variances[:, None, None], priors)
    assert_allclose(model.boundary(0, 1).roots(), np.sort(roots[np.isreal(roots)].real))


def test_nearly_equal_variances_keep_the_near_root():
    roots = gda.Model.from_parameters([[1e9], [1e9 + 2]], [[[1]], [[1 + 1e-9]]]).boundary(0, 1).roots()
    assert len(roots) == 2
    assert roots[1] - 1e9 == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("variance", "priors"), [(1, [1, 1]), (1, [1, 2]), (4, [0, 1]), (4, [1, 0])])
def test_roots_are_empty_without_a_boundary(variance, priors):
    assert gda.Model.from_parameters([[0], [0]], [[[1]], [[variance]]], priors).boundary(0, 1).roots().size == 0


def test_roots_and_shape_reject_three_features():
    boundary = gda.fit(*make_blobs()).boundary(0, 1)
    for method in (boundary.roots, boundary.shape):
        with assert_raises_code("unsupported_operation", "got 3"):
            method()
