import numpy as np
import pytest

import gda
from gda.diagnostics.novelty import find_outlying_features
from tests.support.datasets import KINDS, load_reference_dataset
from tests.support.models import MODEL_OPTIONS, make_mixed_table, make_wide_table


@pytest.mark.parametrize("kind", KINDS)
def test_mistyped_value_is_the_most_outlying(kind):
    model, (X, _) = gda.fit(*load_reference_dataset("pima"), kind), load_reference_dataset("pima_test")
    outlying = find_outlying_features(model, model.encode(X[:1].assign(bmi=336)))
    assert (model.features[outlying.feature_indices[0]], outlying.values[0]) == ("bmi", 336)
    assert 25 < outlying.expected[0] < 45


def test_expected_value_is_the_conditional_mean():
    covariance = np.full((3, 3), 0.5) + 0.5 * np.eye(3)
    model = gda.Model.from_parameters([[0, 0, 0], [-9, -9, -9]], [covariance])
    outlying = find_outlying_features(model, np.array([[1, 50, 2], [np.nan, 50, 3]]))
    assert outlying.feature_indices.tolist() == [1, 1]
    assert outlying.expected == pytest.approx([1, 1.5])


@pytest.mark.parametrize("name", [name for name in MODEL_OPTIONS if name != "selected"])
@pytest.mark.parametrize("typo", [200.0, 1e250])
def test_outlying_value_is_reported_in_original_units(name, typo):
    model = gda.fit(*make_mixed_table(missing_rate=0.05), **MODEL_OPTIONS[name])
    X, _ = make_mixed_table(60, missing_rate=0.1, seed=1)
    (feature_index,), (value,), (expected,) = find_outlying_features(model, model.encode(X[7:8].assign(length=typo)))
    assert (model.features[feature_index], value) == ("length", pytest.approx(typo))
    assert 16 < expected < 26


@pytest.mark.parametrize("kind", ["lda", "qda", "diagonal_lda"])
def test_outlying_feature_with_more_features_than_rows(kind):
    X, y = make_wide_table(80)
    model, X_test = gda.fit(X[:40], y[:40], kind, shrinkage="auto"), X[40:41].copy()
    X_test.iloc[0, 77] = 500
    assert find_outlying_features(model, model.encode(X_test)).feature_indices.tolist() == [77]
