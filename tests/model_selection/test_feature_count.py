import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f_oneway
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import gda
from gda.core.fit_options import FitOptions
from gda.core.training_set import TrainingSet
from gda.model_selection.feature_count import compute_feature_count_curve
from gda.model_selection.splitters import Splitter
from tests.support.paths import DATA_DIRECTORY

IRIS = pd.read_csv(DATA_DIRECTORY / "references" / "iris.csv")


def make_noise(row_count, feature_count):
    return np.random.default_rng(0).normal(size=(row_count, feature_count)), np.arange(row_count) % 2


def test_steps_on_iris_match_published_order():
    X = IRIS.drop(columns="class")
    curve = compute_feature_count_curve(FitOptions(select=2), TrainingSet.from_arrays(X, IRIS["class"]))
    assert [step.feature for step in curve.steps] == X.columns[[2, 1, 3, 0]].tolist()
    assert_allclose([step.f_to_enter for step in curve.steps], [1180.16, 43.04, 34.57, 4.72], atol=0.005)
    assert curve.feature_counts == (1, 2, 3, 4)
    assert sum(step.fold_proportion for step in curve.steps) == pytest.approx(2)


def test_curve_repeats_selection_in_each_fold():
    (X, y), folds = make_noise(60, 8), np.arange(60) // 12
    curve = compute_feature_count_curve(FitOptions(select=1), TrainingSet.from_arrays(X, y), Splitter(folds))
    for count in (1, 8):
        pipeline = make_pipeline(SelectKBest(k=count), LinearDiscriminantAnalysis())
        expected = np.mean(cross_val_predict(pipeline, X, y, cv=PredefinedSplit(folds)) != y)
        assert curve.errors[count - 1] == pytest.approx(expected)
    top_features = [f_oneway(*(X[(folds != fold) & (y == k)] for k in (0, 1))).statistic.argmax() for fold in range(5)]
    assert {step.feature: step.fold_proportion for step in curve.steps} == {
        f"x{j + 1}": top_features.count(j) / 5 for j in range(8)
    }


def test_best_pair_can_exclude_best_single_feature():
    X, y = make_noise(200, 4)
    X[:, 0] += y
    X[:, 2] = X[:, 1] + 0.1 * X[:, 2] + 0.4 * y
    curve = compute_feature_count_curve(FitOptions(), TrainingSet.from_arrays(X, y))
    pair, triple = curve.subsets
    assert curve.steps[0].feature == "x1"
    assert (curve.voting_select, [step.fold_proportion for step in curve.steps]) == (3, [1, 1, 1, 0])
    assert (set(pair.features), set(triple.features)) == ({"x2", "x3"}, {"x1", "x2", "x3"})
    assert pair.error < 0.06 < 0.2 < curve.errors[1]
    assert pair.error == gda.validate(X, y, folds=10, **pair.options.options).error


def test_curve_on_wide_noise_is_near_chance():
    curve = compute_feature_count_curve(FitOptions(), TrainingSet.from_arrays(*make_noise(60, 1500)), Splitter(5))
    assert (curve.feature_counts[-1], curve.errors[-1], curve.subsets) == (1500, None, ())
    assert min(curve.errors[:-1]) > 0.3
    assert len(curve.steps) == curve.feature_counts[-2] == 30


def test_category_is_one_step_and_constant_is_last():
    X, y = make_noise(90, 1)
    site = np.where(y, "east", np.array(["north", "south", "east"])[np.arange(90) % 3])
    curve = compute_feature_count_curve(
        FitOptions(), TrainingSet.from_arrays(pd.DataFrame({"flat": 1.0, "size": X[:, 0], "site": site}), y)
    )
    assert [step.feature for step in curve.steps] == ["site", "size", "flat"]
