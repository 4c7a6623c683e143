import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import gda
from gda.core.preprocessing.transforms import POWERS, Transform, fit_transforms
from gda.data.model_file import deserialize_model, serialize_model
from gda.errors import GDAError
from tests.support.paths import DATA_DIRECTORY

IRIS = pd.read_csv(DATA_DIRECTORY / "references" / "iris.csv")


def fit_powers(values, class_indices):
    return fit_transforms(values, class_indices, ["power"] * values.shape[1], list("abcdefg")[: values.shape[1]])


@pytest.mark.parametrize("unit", [1, 1e-9, 3e40])
def test_powers_match_mass_boxcox_in_any_unit(unit):
    """MASS::boxcox(x ~ Species) over POWERS peaks at −0.5, 0.5, 0.25 and 0.5; the second gains only 0.4."""
    fitted = fit_powers(IRIS.drop(columns="class").to_numpy() * unit, pd.factorize(IRIS["class"])[0])
    assert [transform and transform.power for transform in fitted] == [-0.5, None, 0.25, 0.5]


@pytest.mark.parametrize("rows", [400, 20_000])
def test_generating_power_is_inverted_with_missing_values(rows):
    rng, class_indices = np.random.default_rng(0), np.arange(rows) % 2
    normal = rng.normal(size=rows) + 3 * class_indices + 5
    values = np.c_[np.exp(normal), normal**2, 1 / normal, normal, normal - 5]
    values[rng.random(values.shape) < 0.1] = np.nan
    assert [transform and transform.power for transform in fit_powers(values, class_indices)] == [
        0,
        0.5,
        -1,
        None,
        None,
    ]


def test_shift_scales_with_column_units():
    rng, class_indices = np.random.default_rng(0), np.arange(300) % 2
    counts = np.floor(np.exp(1.5 * rng.normal(size=300) + class_indices))
    small, large = fit_powers(np.c_[counts, 1e6 * counts], class_indices)
    assert small.power == large.power < 0.5
    assert large.shift == pytest.approx(1e6 * small.shift)
    assert small.shift > 0


def test_unsuitable_columns_are_not_transformed():
    class_indices = np.arange(60) % 3
    rare, single = 1.0 + 50 * (np.arange(60) < 4), np.r_[1, np.full(59, np.nan)]
    assert (
        fit_powers(np.c_[np.ones(60), rare, np.full(60, np.nan), single, 10.0**class_indices], class_indices)
        == [None] * 5
    )


def test_log_of_zero_raises_with_working_remedy():
    values, class_indices = np.array([[1, 0], [2, 1], [3, 9], [4, 2.0]]), np.array([0, 0, 1, 1])
    with pytest.raises(GDAError, match="“dose” has a minimum of 0") as error:
        fit_transforms(values, class_indices, ["log", "log"], ["age", "dose"])
    assert error.value.code == "invalid_value"
    methods = error.value.remedies[0].change["transform"]
    assert fit_transforms(values, class_indices, [methods["age"], methods["dose"]], ["age", "dose"])[0] == Transform()


def test_plain_log_equals_the_natural_log():
    values = np.array([1e-300, 0.5, 7, 1e300, np.nan])
    assert_array_equal(Transform().transform_values(values), np.log(values))


def test_only_non_positive_values_under_the_plain_log_are_out_of_domain():
    values = [-3, 0, 1e-320, 2, np.nan]
    assert Transform().is_out_of_domain(values).tolist() == [True, True, False, False, False]
    assert not Transform(0.0, 1.0, 0.0, 3.0).is_out_of_domain(values).any()


def test_inverse_of_the_plain_log_stays_in_its_domain():
    assert (Transform().invert_values([-1e4, -1e300]) > 0).all()


@pytest.mark.parametrize("value", [0, -3])
def test_value_outside_the_log_domain_is_marginalized_by_a_saved_model(value):
    rng, class_indices = np.random.default_rng(0), np.arange(200) % 2
    X = np.exp(rng.normal(class_indices[:, None], 1 + class_indices[:, None], size=(200, 2)))
    model = deserialize_model(serialize_model(gda.fit(X, class_indices, "qda", transform="log")))
    densities = np.array([norm(*norm.fit(np.log(X[class_indices == k, 1]))).pdf(np.log(2)) for k in (0, 1)])
    assert_allclose(model.posterior([[value, 2]])[0], densities / densities.sum())


@given(st.sampled_from(POWERS), st.floats(0, 5), st.floats(0.01, 2), st.floats(0.1, 100))
def test_transform_is_increasing_and_invertible(power, shift, start, width):
    transform = Transform(power, shift, start - shift, start - shift + width)
    values = np.linspace(transform.low - width, transform.high + width, 50)
    assert (np.diff(transform.transform_values(values)) > 0).all()
    assert_allclose(transform.invert_values(transform.transform_values(values)), values, atol=1e-8)
    assert np.isfinite(transform.transform_values([-1e308, 1e308])).all()
    assert np.isnan(transform.transform_values(np.nan))
    assert np.isnan(transform.invert_values(np.nan))


def test_transform_extrapolates_linearly():
    assert_allclose(Transform(0.5, 1.0, 0.0, 3.0).transform_values([-2, 0, 3, 7]), [0, 1, 2, 3])


@pytest.mark.parametrize("fields", [(0.5, 0, -1, 1), (0.5, 0, 2, 1), (np.nan, 0, 2, 3), (2, 0, 1, 1e200)])
def test_invalid_transform_parameters_raise(fields):
    with pytest.raises(GDAError) as error:
        Transform(*fields)
    assert error.value.code == "invalid_parameter"
