import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import chi2, norm, qmc

import gda
from tests.support.datasets import compute_log_joint

UNIT_VARIANCE, VARIANCE_FOUR = [[1.0]], [[4.0]]


def make_random_model(seed, K, p, shared=False):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(1 if shared else K, p, p))
    covariances = factors @ factors.mT + 0.05 * np.eye(p)
    return gda.Model.from_parameters(rng.normal(size=(K, p)), covariances, rng.uniform(0.2, 1, K))


def integrate_error(model, truth):
    """Return the error by quasi-Monte Carlo, with SciPy's densities."""
    standard_points = ndtri(qmc.Sobol(len(model.features), rng=0).random_base2(18) + 2.0**-31)
    errors = []
    for k, (mean, covariance) in enumerate(zip(truth.means, truth.covariances, strict=True)):
        points = mean + standard_points @ np.linalg.cholesky(covariance).T
        errors.append(
            (compute_log_joint(points, model.means, model.covariances, model.priors).argmax(axis=1) != k).mean()
        )
    return truth.priors @ errors


def test_true_error_matches_univariate_closed_forms():
    threshold, edge = 1 - np.log(4) / 2, np.sqrt(8 * np.log(2) / 3)
    for means, covariances, priors, expected in [
        ([[0], [2]], [UNIT_VARIANCE], [1, 1], norm.cdf(-1)),
        ([[0], [2]], [UNIT_VARIANCE], [1, 4], 0.2 * norm.sf(threshold) + 0.8 * norm.cdf(threshold - 2)),
        ([[0], [0]], [UNIT_VARIANCE, VARIANCE_FOUR], [1, 1], norm.sf(edge) + norm.cdf(edge / 2) - 0.5),
        ([[0], [0]], [UNIT_VARIANCE, VARIANCE_FOUR], [1, 4], 0.2),
    ]:
        model = gda.Model.from_parameters(means, covariances, priors)
        assert gda.true_error(model, model) == pytest.approx(expected, abs=1e-12)


def test_true_error_of_binary_lda_matches_closed_form():
    model = make_random_model(0, 2, 12, shared=True).with_priors("equal")
    mean_difference = model.means[0] - model.means[1]
    expected = norm.cdf(-np.sqrt(mean_difference @ np.linalg.solve(model.covariances[0], mean_difference)) / 2)
    assert gda.true_error(model, model) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("p", "tolerance"), [(2, 1e-8), (4, 1.5e-3)])
def test_true_error_of_concentric_spheres(p, tolerance):
    model = gda.Model.from_parameters(np.zeros((2, p)), [np.eye(p), 4 * np.eye(p)])
    radius = 4 / 3 * p * np.log(4)
    assert gda.true_error(model, model) == pytest.approx(
        (chi2.sf(radius, p) + chi2.cdf(radius / 4, p)) / 2, abs=tolerance
    )


@pytest.mark.parametrize(
    ("K", "p", "shared"), [(4, 1, False), (2, 2, True), (2, 2, False), (4, 2, True), (5, 2, False)]
)
@pytest.mark.parametrize("bayes", [True, False])
def test_true_error_matches_quasi_monte_carlo(K, p, shared, bayes):
    model = make_random_model(K, K, p, shared)
    truth = model if bayes else make_random_model(99, K, p)
    assert gda.true_error(model, truth) == pytest.approx(integrate_error(model, truth), abs=1e-4)


def test_true_error_simulation_is_seeded():
    model = make_random_model(0, 3, 3)
    first, repeated, other = (gda.true_error(model, model, draws=5000, seed=seed) for seed in (1, 1, 2))
    assert first == repeated != other


@pytest.mark.parametrize(("K", "p"), [(2, 1), (2, 2), (3, 2), (3, 3)])
def test_true_error_of_constant_classifier(K, p):
    truth = make_random_model(0, K, p, shared=True)
    certain = truth.with_priors(np.eye(K)[1])
    tied = gda.Model.from_parameters(np.zeros((K, p)), [np.eye(p)])
    assert gda.true_error(certain, truth, draws=100) == pytest.approx(1 - truth.priors[1])
    assert gda.true_error(tied, truth, draws=100) == pytest.approx(1 - truth.priors[0])


def test_true_error_matches_features_by_name():
    truth = gda.Model.from_parameters([[0, 0], [5, 2]], [np.eye(2)], features=["a", "b"])
    model = gda.Model.from_parameters([[0], [2]], [UNIT_VARIANCE], features=["b"])
    assert gda.true_error(model, truth) == pytest.approx(norm.cdf(-1))
    with pytest.raises(gda.GDAError, match="“a”") as error:
        gda.true_error(truth, model)
    assert error.value.code == "unknown_column"


def test_true_error_rejects_different_classes():
    with pytest.raises(gda.GDAError, match="classes") as error:
        gda.true_error(make_random_model(0, 2, 1), make_random_model(0, 3, 1))
    assert error.value.code == "unknown_class"
