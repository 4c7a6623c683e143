import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gda
from gda.core.priors import replace_prior
from tests.support.datasets import compute_class_proportions, compute_log_joint, fit_reference_model, make_blobs
from tests.support.error_codes import assert_raises_code

UNIT_VARIANCE, VARIANCE_4 = [[1.0]], [[4.0]]


def compute_linear_scores(model, point):
    coefficients = map(model.compute_score_coefficients, range(len(model.classes)))
    return [linear @ point + constant for _, linear, constant in coefficients]


def test_prior_shift_moves_the_univariate_threshold():
    model = gda.Model.from_parameters([[0], [2]], [UNIT_VARIANCE, UNIT_VARIANCE], classes=[1, 2])
    shifted = model.with_priors([0.2, 0.8])
    assert_allclose(compute_linear_scores(model, [0.5]) - np.log(1 / 2), [0, -1], atol=1e-12)
    assert_allclose(compute_linear_scores(shifted, [0.5]), [-1.609, -1.223], atol=5e-4)
    assert_allclose([*model.boundary(1, 2).roots(), *shifted.boundary(1, 2).roots()], [1, 0.307], atol=5e-4)
    assert [*model.predict([0.5]), *shifted.predict([0.5])] == [1, 2]


def test_prior_shift_translates_linear_boundaries():
    model = gda.Model.from_parameters([[0, 0], [2, 0], [0, 2]], [np.eye(2)] * 3, classes=[1, 2, 3])
    shifted, point = model.with_priors([0.1, 0.6, 0.3]), [0.8, 0.7]
    assert_allclose(compute_linear_scores(model, point) - np.log(1 / 3), [0, -0.4, -0.6], atol=1e-12)
    assert_allclose(compute_linear_scores(shifted, point), [-2.303, -0.911, -1.804], atol=5e-4)
    assert [*model.predict(point), *shifted.predict(point)] == [1, 2]
    assert_allclose(shifted.boundary(1, 2).linear, [-2, 0])


def test_prior_shift_removes_a_quadratic_boundary():
    model = gda.Model.from_parameters([[0], [0]], [UNIT_VARIANCE, VARIANCE_4], classes=[1, 2])
    shifted = model.with_priors([0.2, 0.8])
    assert_allclose(model.boundary(1, 2).roots(), [-1.360, 1.360], atol=5e-4)
    assert shifted.boundary(1, 2).roots().size == 0
    assert_allclose([np.diff(variant.scores([0.5])).item() for variant in (model, shifted)], [-0.599, 0.787], atol=5e-4)
    assert_allclose(model.with_priors([1, 2]).boundary(1, 2).roots(), [0], atol=1e-12)


@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize(("counts", "p"), [((50, 60), 1), ((50, 60), 12), ((50, 60, 70, 80), 3), ((70, 80, 90), 37)])
@pytest.mark.parametrize("offset", [0, 500, 1e5])
def test_scoring_methods_match_scipy(kind, counts, p, offset):
    X, y = make_blobs(counts, p)
    means, covariances = fit_reference_model(X, y, kind)
    scores = compute_log_joint(X, means, covariances, compute_class_proportions(y)) + p / 2 * np.log(2 * np.pi)
    distances = cdist(X, means[:1], "mahalanobis", VI=np.linalg.inv(covariances[0])) ** 2
    X_shifted = X + offset
    model = gda.fit(X_shifted, y, kind)
    assert_allclose(model.scores(X_shifted), scores, atol=1e-8)
    assert_allclose(model.distances(X_shifted)[:, :1], distances, atol=1e-8)
    assert_allclose(np.diff(model.log_densities(X_shifted) + model.log_priors), np.diff(scores), atol=1e-8)
    assert model.predict(X_shifted).tolist() == scores.argmax(axis=1).tolist()
    assert (X_shifted == X + offset).all(), "scoring must not write to its input"


def test_quadratic_coefficients_give_the_score():
    X, y = make_blobs()
    A, b, c = gda.fit(X, y, "qda").compute_score_coefficients(1)
    log_joint = compute_log_joint(X, *fit_reference_model(X, y, "qda"), compute_class_proportions(y))
    expected = log_joint[:, 1] + 1.5 * np.log(2 * np.pi)
    assert_allclose(np.vecdot(X @ A, X) + X @ b + c, expected)


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 1], [4, 0]],
        {"sick": {"sick": 0, "fit": 4}, "fit": {"sick": 1, "fit": 0}},
        pd.DataFrame([[4, 0], [0, 1]], index=["sick", "fit"], columns=["fit", "sick"]),
    ],
)
def test_costs_shift_the_decision_threshold(costs):
    model = gda.Model.from_parameters([[0], [2]], [UNIT_VARIANCE], classes=["fit", "sick"])
    threshold = 1 - np.log(4) / 2
    assert model.decide([threshold - 1e-6, threshold + 1e-6], costs).tolist() == ["fit", "sick"]


@pytest.mark.parametrize("costs", [[[0, 1]], [[0, np.nan], [1, 0]], [[0, 1], [1]], "high", {0: {0: 0, 1: 1}}])
def test_invalid_costs_are_rejected(costs):
    with assert_raises_code("invalid_parameter", r"[Cc]ost"):
        gda.Model.from_parameters([[0], [2]], [UNIT_VARIANCE]).decide([1], costs)


@pytest.mark.parametrize("priors", [[1, 3], [0.5e308, 1.5e308], {"b": 3, "a": 1}, pd.Series({"b": 0.75, "a": 0.25})])
def test_priors_are_normalized(priors):
    assert_allclose(gda.Model.from_parameters([[0], [2]], [UNIT_VARIANCE], priors, ["a", "b"]).priors, [0.25, 0.75])


@pytest.mark.parametrize(
    ("priors", "code", "pattern"),
    [
        ([1], "invalid_parameter", "each of the 2 classes"),
        ([-1, 2], "invalid_parameter", "prior of “a” is -1"),
        ([1, np.nan], "invalid_parameter", "prior of “b” is nan"),
        ([0, 0], "invalid_parameter", "Every prior is zero"),
        ({"a": 1}, "invalid_parameter", "No prior was given for “b”"),
        ({"a": 1, "c": 1}, "unknown_class", "no class 'c'"),
        ("uniform", "invalid_parameter", "priors.*“uniform”"),
    ],
)
def test_invalid_priors_are_named_in_the_error(priors, code, pattern):
    with assert_raises_code(code, pattern):
        gda.Model.from_parameters([[0], [2]], [UNIT_VARIANCE], priors, ["a", "b"])


def test_replace_prior_keeps_the_other_ratios():
    assert_allclose(replace_prior(np.array([0.5, 0.1, 0.4]), 0, 0.75), [0.75, 0.05, 0.2])
    assert_allclose(replace_prior(np.array([1.0, 0, 0]), 0, 0.5), [0.5, 0.25, 0.25])


def test_from_parameters_sorts_classes_with_their_parameters():
    model = gda.Model.from_parameters([[5], [7]], [UNIT_VARIANCE, VARIANCE_4], [1, 3], ["z", "a"])
    assert model.classes.tolist() == ["a", "z"]
    assert_allclose([model.means.ravel(), model.covariances.ravel(), model.priors], [[7, 5], [4, 1], [0.75, 0.25]])


@pytest.mark.parametrize(
    ("changes", "code", "pattern"),
    [
        ({"means": [0, 1]}, "invalid_shape", "shape"),
        ({"means": [[0, 0], [np.inf, 0]]}, "invalid_parameter", "finite"),
        (
            {"covariances": [np.eye(2), [[1, 2], [2, 1]]]},
            "singular_covariance",
            "“1” is singular or not positive definite",
        ),
        ({"covariances": [np.eye(2), [[1, 0.5], [0, 1]]]}, "invalid_parameter", "“1” is not symmetric"),
        ({"covariances": [np.eye(2), [[0, 0], [0, 1]]]}, "singular_covariance", "variance of zero"),
        ({"classes": ["a", "a"]}, "invalid_parameter", "distinct classes.*“a” and “a”"),
        ({"classes": ["a", 1]}, "invalid_label", "mix text and numbers"),
    ],
)
def test_invalid_parameters_are_named_in_the_error(changes, code, pattern):
    with assert_raises_code(code, pattern):
        gda.Model.from_parameters(**{"means": [[0, 0], [1, 1]], "covariances": [np.eye(2)] * 2} | changes)


@pytest.mark.parametrize("name", ["classes", "priors", "means", "covariances"])
def test_model_arrays_are_read_only(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(gda.fit(*make_blobs(), "qda"), name)[0] = 0
