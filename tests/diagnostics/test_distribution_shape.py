import numpy as np
import pandas as pd
import pytest

import gda
from gda.core.training_set import TrainingSet
from gda.diagnostics.distribution_shape import DistributionShape, check_distribution_shape


def make_gaussian_table(seed=0, row_count=400):
    y = np.arange(row_count) % 2
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(row_count, 3)) + 3 * y[:, None], columns=list("abc")
    ), y


def fit_and_check_shape(X, y, **options):
    return check_distribution_shape(gda.fit(X, y, **options), TrainingSet.from_arrays(X, y))


@pytest.mark.parametrize("row_count", [24, 70, 400])
def test_shape_check_false_positive_rate_on_gaussian_data(row_count):
    assert (
        sum(
            fit_and_check_shape(*make_gaussian_table(seed, row_count)) != DistributionShape({}, ())
            for seed in range(40)
        )
        <= 2
    )


def test_shape_check_reports_skewness_until_transformed():
    X, y = make_gaussian_table()
    X["b"] = np.exp(X["b"]).mask(X["a"].rank() % 7 == 0)
    X["site"], X["flag"] = np.where(np.arange(400) % 19, "here", "there"), np.arange(400) % 23 == 0
    result = fit_and_check_shape(X, y)
    assert (list(result.skewed_features), result.bimodal_classes) == (["b"], ())
    assert fit_and_check_shape(X, y, transform="power").skewed_features == {}


def test_shape_check_ignores_a_single_outlier():
    X, y = make_gaussian_table()
    X.loc[5, "a"] = 500
    assert fit_and_check_shape(X, y) == DistributionShape({}, ())


def test_shape_check_reports_bimodal_class():
    X, y = make_gaussian_table()
    X.iloc[1::4] += 4
    assert fit_and_check_shape(X, y) == DistributionShape({}, (1,))


def test_shape_check_accepts_thousands_of_gaussian_columns():
    X, y = np.random.default_rng(0).normal(size=(80, 3000)), np.arange(80) % 2
    assert fit_and_check_shape(X, y, shrinkage="auto") == DistributionShape({}, ())
