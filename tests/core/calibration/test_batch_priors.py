import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest, norm

import gda
from tests.support.datasets import draw_shifted_classes
from tests.support.error_codes import assert_raises_code
from tests.support.models import make_mixed_table

KNOWN_MODEL = gda.Model.from_parameters([[0], [2]], [[[1]]])


def test_known_parameters_give_the_maximum_likelihood_estimate():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500) + 2 * (rng.random(500) < 0.2)
    expected = minimize_scalar(lambda w: -np.log((1 - w) * norm.pdf(x) + w * norm.pdf(x, 2)).sum(), bounds=(0, 1)).x
    assert KNOWN_MODEL.estimate_priors(x[:, None]).priors[1] == pytest.approx(expected, abs=1e-4)


def test_separated_classes_give_the_binomial_interval():
    estimate = gda.Model.from_parameters([[0], [50]], [[[1]]]).estimate_priors(np.repeat([[0], [50]], [700, 300], 0))
    assert_allclose([estimate.lower[1], estimate.upper[1]], binomtest(300, 1000).proportion_ci(), atol=0.002)


def test_absent_class_keeps_half_a_row():
    estimate = gda.Model.from_parameters([[0], [50]], [[[1]]]).estimate_priors(np.zeros((100, 1)))
    assert estimate.priors[1] == pytest.approx(0.5 / 100.5)


def test_absent_class_has_an_open_interval():
    estimate = gda.Model.from_parameters([[0], [50]], [[[1]]]).estimate_priors(np.zeros((100, 1)))
    assert estimate.upper[1] == pytest.approx(3 / 100, abs=0.006)  # The rule of three.


@pytest.mark.parametrize("priors", [(0.9, 0.1), (0.6, 0.1, 0.3)], ids=str)
def test_interval_coverage_and_drift_false_positive_rate(priors):
    rng, equal_priors = np.random.default_rng(0), np.full(len(priors), 1 / len(priors))
    estimates = [
        gda.fit(*draw_shifted_classes(rng, 300, equal_priors, degrees_of_freedom=4), calibrate=True).estimate_priors(
            draw_shifted_classes(rng, 2000, priors, degrees_of_freedom=4)[0]
        )
        for _ in range(40)
    ]
    assert np.mean([(estimate.lower <= priors) & (priors <= estimate.upper) for estimate in estimates]) > 0.88
    assert np.mean([estimate.upper - estimate.lower for estimate in estimates]) < 0.2
    assert sum(bool(estimate.drifted_features) for estimate in estimates) <= 4


def test_noise_gives_an_uninformative_interval():
    rng = np.random.default_rng(0)
    model = gda.fit(rng.normal(size=(200, 5)), np.arange(200) % 2, calibrate=True)
    estimate = model.estimate_priors(rng.normal(size=(500, 5)))
    assert estimate.upper[0] - estimate.lower[0] > 0.8


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("name", ["x0", "x3"], ids=["discriminating feature", "noise feature"])
def test_only_the_rescaled_feature_is_named(name, calibrate):
    rng = np.random.default_rng(0)

    def draw_table(bad_rate):
        y = rng.random(1500) < bad_rate
        return pd.DataFrame(5 + rng.normal(size=(1500, 4)) + np.outer(y, [1.5, 1, 0.7, 0])).add_prefix("x"), y

    model, (batch, _) = gda.fit(*draw_table(0.3), calibrate=calibrate), draw_table(0.25)
    assert model.estimate_priors(batch.assign(**{name: 1.3 * batch[name]})).drifted_features == (name,)


@pytest.mark.parametrize("feature_count", [1, 4])
def test_shift_that_other_proportions_imitate_in_the_mean_is_named(feature_count):
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 4 == 0
    X, batch = 10 + rng.normal(size=(2, 1000, feature_count)) + 3 * np.outer(y, np.eye(feature_count)[0])
    batch[:, 0] *= 1.1
    assert gda.fit(X, y, calibrate=True).estimate_priors(batch).drifted_features == ("x1",)


@pytest.mark.parametrize("calibrate", [False, True])
def test_typing_error_does_not_hide_drift(calibrate):
    rng = np.random.default_rng(0)
    model, (batch, _) = gda.fit(*draw_shifted_classes(rng, 1000), calibrate=calibrate), draw_shifted_classes(rng, 1000)
    batch[:, 3] += 0.6
    batch[0, 3] = -9999
    assert model.estimate_priors(batch).drifted_features == ("x4",)


def test_drifted_category_is_named():
    model, (batch, _) = gda.fit(*make_mixed_table(600), calibrate=True), make_mixed_table(600, seed=1)
    assert "site" in model.estimate_priors(batch.assign(site="west")).drifted_features


@pytest.mark.parametrize("options", [{"robust": True}, {"components": 2}, {"kind": "spherical_lda"}], ids=str)
def test_skewed_batch_with_missing_values_has_no_drift(options):
    model = gda.fit(*make_mixed_table(600, 0.1), calibrate=True, **options)
    assert model.estimate_priors(make_mixed_table(3000, 0.1, seed=1)[0]).drifted_features == ()


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_estimate_is_a_distribution_within_its_intervals(values):
    estimate = KNOWN_MODEL.estimate_priors(np.array(values)[:, None])
    assert estimate.priors.sum() == pytest.approx(1)
    assert ((estimate.lower >= 0) & (estimate.lower <= estimate.priors) & (estimate.priors <= estimate.upper)).all()


def test_batch_is_not_modified():
    X = np.random.default_rng(0).normal(50, 1, (100, 1))
    original = X.copy()
    KNOWN_MODEL.estimate_priors(X)
    assert (original == X).all()


def test_batch_without_values_is_refused():
    with assert_raises_code("too_few_rows", "no values"):
        KNOWN_MODEL.estimate_priors([[np.nan]])
