import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.metrics import log_loss

import gda
from gda.core.calibration.posterior_map import GaussianScores, PosteriorMap, fit_posterior_map
from tests.support.datasets import draw_shifted_classes, make_blobs
from tests.support.error_codes import assert_raises_code
from tests.support.models import MODEL_OPTIONS, make_mixed_table, make_wide_table


def apply_formula(a, s, c, b, log_densities, distances):
    deficits = log_densities.max(axis=0) - log_densities
    return np.asarray(b)[:, None] - a * s * np.log(1 + deficits / (s * (1 + c * distances)))


def make_scores(seed, row_count=200):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 3
    log_densities = 4 * (rng.standard_t(4, (3, row_count)) + 1.5 * np.eye(3)[y].T)
    return GaussianScores(log_densities, rng.chisquare(5, row_count), np.ones(row_count)), y


@pytest.mark.parametrize("seed", range(3))
def test_fit_reaches_the_minimum_that_scipy_finds(seed):
    scores, y = make_scores(seed)
    counts = np.bincount(y)

    def compute_loss(parameters):
        (log_a, log_s, log_c), b = parameters[:3], parameters[3:]
        logits = apply_formula(*np.exp(parameters[:3]), b, *scores[:2]) + np.log(counts)[:, None]
        centered_log_c = log_c + np.log(np.median(1 + scores.min_distances)) + 1
        penalty = 0.3 * log_a**2 + 0.1 * (log_s - 3) ** 2 + 0.2 * centered_log_c**2 + 0.5 * b @ b
        smoothing = 0.5 / (len(y) + 1)
        targets = np.where(np.eye(3)[y].T, 1 - smoothing, smoothing / 2)
        return penalty - np.sum(targets * log_softmax(logits, axis=0))

    fitted = fit_posterior_map(scores, y, counts)
    parameters = np.append(np.log([fitted.slope, fitted.scale, fitted.distance_weight]), fitted.offsets)
    assert compute_loss(parameters) < minimize(compute_loss, np.zeros(6)).fun + 0.02


@given(st.floats(0, 50), st.integers(0, 100))
def test_added_distance_equals_larger_distances(distance, seed):
    scores, _ = make_scores(seed, 9)
    actual = PosteriorMap(0.7, 3.0, 0.2, np.array([0.1, 0, -0.3])).add_distance(distance).compute_log_densities(scores)
    expected = apply_formula(0.7, 3.0, 0.2, [0.1, 0, -0.3], scores.log_densities, scores.min_distances + distance)
    assert_allclose(actual, expected, atol=1e-12)


def test_overconfident_model_is_corrected_on_new_rows():
    rng = np.random.default_rng(0)
    training, (X, y) = (draw_shifted_classes(rng, n, feature_count=20, degrees_of_freedom=3) for n in (400, 10_000))
    plain, calibrated = (gda.fit(*training, "qda", calibrate=calibrate).posterior(X) for calibrate in (False, True))
    assert plain.max(axis=1).mean() > np.mean(plain.argmax(axis=1) == y) + 0.1
    assert calibrated.max(axis=1).mean() == pytest.approx(np.mean(calibrated.argmax(axis=1) == y), abs=0.04)


def test_correct_model_is_not_harmed():
    rng = np.random.default_rng(0)
    training, (X, y) = draw_shifted_classes(rng, 500), draw_shifted_classes(rng, 10_000)
    plain, calibrated = (log_loss(y, gda.fit(*training, calibrate=flag).posterior(X)) for flag in (False, True))
    assert calibrated < plain + 0.01


def test_rare_class_of_a_large_table_keeps_its_proportion():
    """Calibration samples the common class, and must weight it back."""
    rng = np.random.default_rng(0)
    model = gda.fit(*draw_shifted_classes(rng, 60_000, (0.99, 0.01)), calibrate=True)
    X, y = draw_shifted_classes(rng, 100_000, (0.99, 0.01))
    assert model.posterior(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


def test_subjects_are_held_out_together():
    """Each subject has its own noise and a random class, so only leakage can make the model confident."""
    rng = np.random.default_rng(0)
    subjects = np.arange(300) // 10
    X, y = rng.normal(size=(30, 25))[subjects] + 0.1 * rng.normal(size=(300, 25)), subjects % 2
    posterior = gda.fit(X, y, calibrate=True, subjects=subjects).posterior(rng.normal(size=(500, 25)))
    assert np.mean(posterior.max(axis=1) > 0.95) < 0.05


@pytest.fixture(scope="module", params=MODEL_OPTIONS)
def calibrated_fit(request):
    X, y = make_mixed_table(150, missing_rate=0.05)
    return gda.fit(X, y, calibrate=True, **MODEL_OPTIONS[request.param]), X


def test_prior_adds_only_its_log(calibrated_fit):
    model, X = calibrated_fit
    priors = np.array([0.1, 0.2, 0.7])
    expected = softmax(np.log(model.posterior(X)) + np.log(priors / model.priors), axis=1)
    assert_allclose(model.with_priors(priors).posterior(X), expected, atol=1e-12)


def test_score_parts_add_up_to_the_posterior(calibrated_fit):
    model, X = calibrated_fit
    scores = np.log(model.priors) + model.compute_log_normalizers(X) - model.distances(X) / 2
    assert_allclose(softmax(scores, axis=1), model.posterior(X), atol=1e-10)


def test_empty_row_gets_the_priors(calibrated_fit):
    model, X = calibrated_fit
    assert_allclose(model.posterior(X[:1].mask(np.ones((1, 4), bool)))[0], model.priors, atol=1e-9)


def test_very_far_row_has_a_finite_posterior(calibrated_fit):
    model, X = calibrated_fit
    assert model.posterior(X.dropna()[:1].assign(length=1e300)).sum() == pytest.approx(1)


def test_uncalibrated_model_equals_the_plain_fit():
    X, y = make_blobs()
    assert_allclose(gda.fit(X, y, calibrate=True).uncalibrated.posterior(X), gda.fit(X, y).posterior(X))


def test_calibration_does_not_depend_on_units():
    X, y = make_blobs()
    rescaled = X * [1e-6, 1, 1e6] + [0, 100, 0]
    actual = gda.fit(rescaled, y, "qda", calibrate=True).posterior(rescaled)
    assert_allclose(actual, gda.fit(X, y, "qda", calibrate=True).posterior(X), atol=1e-6)


def test_few_rows_without_an_error_do_not_justify_certainty():
    rng = np.random.default_rng(0)
    y = np.arange(30) % 2
    model = gda.fit(rng.normal(size=(30, 2)) + 8 * y[:, None], y, calibrate=True)
    assert 0.9 < np.median(model.posterior(rng.normal(size=(100, 2)))[:, 0]) < 0.999


def test_wide_table_is_calibrated():
    X, y = make_wide_table(2040)
    posterior = gda.fit(X[:40], y[:40], shrinkage="auto", calibrate=True).posterior(X[40:])
    is_correct = np.array(["ill", "well"])[posterior.argmax(axis=1)] == y[40:]
    assert posterior.max(axis=1).mean() == pytest.approx(is_correct.mean(), abs=0.06)


def test_calibrated_model_has_no_polynomial_boundary():
    with assert_raises_code("unsupported_operation", "model.uncalibrated"):
        gda.fit(*make_blobs(), calibrate=True).boundary(0, 1)


def test_plain_model_has_no_calibrated_posterior():
    X, y = make_blobs()
    with assert_raises_code("unsupported_operation", "calibrate=True"):
        gda.fit(X, y).compute_calibrated_posterior(X)


def test_model_without_spare_rows_stays_uncalibrated_with_a_note():
    model = gda.fit([[0.0], [1.0], [4.0], [6.0]], list("aabb"), "qda", calibrate=True)
    assert (model.is_calibrated, model.recipe.calibrate, len(model.notes)) == (False, False, 1)


@pytest.mark.parametrize("class_count", [2, 3])
def test_class_of_one_subject_is_still_found(class_count):
    rng, priors = np.random.default_rng(0), np.full(class_count, 1 / class_count)
    (X, y), (new_X, new_y) = (draw_shifted_classes(rng, n, priors) for n in (300, 3000))
    subjects = np.where(y == 0, 0, 1 + np.arange(300) % 8)
    plain, calibrated = (gda.fit(X, y, calibrate=flag, subjects=subjects).predict(new_X) for flag in (False, True))
    assert np.mean(calibrated[new_y == 0] == 0) > np.mean(plain[new_y == 0] == 0) - 0.05


def test_repeated_rows_of_few_subjects_do_not_justify_certainty():
    rng, confident_errors = np.random.default_rng(0), []
    y, subjects = np.arange(400) % 2, np.arange(400) % 8
    new_X, new_y = draw_shifted_classes(rng, 1000, feature_count=2)
    for _ in range(20):
        X = (rng.normal(size=(8, 2)) + 2 * np.eye(2)[y[:8]])[subjects] + 0.1 * rng.normal(size=(400, 2))
        posterior = gda.fit(X, y, calibrate=True, subjects=subjects).posterior(new_X)
        confident_errors.append((posterior.max(axis=1) >= 0.99) & (posterior.argmax(axis=1) != new_y))
    assert np.mean(confident_errors) < 0.005
