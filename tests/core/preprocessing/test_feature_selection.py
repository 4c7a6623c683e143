import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f_oneway

from gda.core.preprocessing.feature_selection import FeatureSelector
from tests.support.paths import DATA_DIRECTORY

IRIS = pd.read_csv(DATA_DIRECTORY / "references" / "iris.csv")
VALUES, CLASS_INDICES = IRIS.drop(columns="class").to_numpy(), pd.factorize(IRIS["class"])[0]


def select_features(values, class_indices, feature_indices, select):
    return FeatureSelector(values, class_indices, feature_indices).select_features(select)


def compute_wilks_lambda(values, class_indices):
    within = values - pd.DataFrame(values).groupby(class_indices).transform("mean").to_numpy()
    total = values - values.mean(axis=0)
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


def compute_partial_f(values, class_indices, others, column):
    class_count = class_indices.max() + 1
    ratio = (compute_wilks_lambda(values[:, others], class_indices) if others else 1) / compute_wilks_lambda(
        values[:, [*others, column]], class_indices
    )
    return (ratio - 1) * (len(class_indices) - class_count - len(others)) / (class_count - 1)


def make_correlated_data(seed):
    rng = np.random.default_rng(seed)
    class_indices = np.arange(90) % (2 + seed % 3)
    return (rng.normal(size=(90, 7)) + 0.5 * rng.normal(size=(4, 7))[class_indices]) @ rng.normal(
        size=(7, 7)
    ), class_indices


def test_iris_entry_order_matches_published_values_in_any_units():
    selection = select_features(VALUES * [1e-30, 1, 1e30, 1] + [0, 1e6, 0, 0], CLASS_INDICES, np.arange(4), "stepwise")
    assert selection.feature_indices.tolist() == [2, 1, 3, 0]
    assert_allclose(selection.f_to_enter, [1180.16, 43.04, 34.57, 4.72], atol=0.005)


def test_multi_column_feature_f_matches_r_manova():
    """summary(manova(petals ~ Species), test = "Wilks"), then sepals ~ petals + Species. A copy adds nothing."""
    selection = select_features(VALUES[:, [0, 1, 2, 3, 3]], CLASS_INDICES, np.array([0, 0, 1, 1, 1]), 2)
    assert selection.feature_indices.tolist() == [1, 0]
    assert_allclose(selection.f_to_enter, [275.90008, 26.39843017])


@pytest.mark.parametrize("seed", range(6))
def test_forward_selection_equals_brute_force(seed):
    values, class_indices = make_correlated_data(seed)
    selection, entered = select_features(values, class_indices, np.arange(7), 5), []
    for feature, f in zip(*selection, strict=True):
        candidate_f = {
            column: compute_partial_f(values, class_indices, entered, column)
            for column in range(7)
            if column not in entered
        }
        assert feature == max(candidate_f, key=candidate_f.get)
        assert f == pytest.approx(candidate_f[feature])
        entered.append(feature)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("select", "count"), [("pair", 2), ("triple", 3)])
def test_best_subset_equals_brute_force(select, count, seed):
    values, class_indices = make_correlated_data(seed)
    best = min(combinations(range(7), count), key=lambda subset: compute_wilks_lambda(values[:, subset], class_indices))
    assert tuple(sorted(select_features(values, class_indices, np.arange(7), select).feature_indices)) == best


@pytest.mark.parametrize("columns", [1, 2])
def test_triple_of_fewer_features_selects_all(columns):
    assert (
        len(select_features(VALUES[:, :columns], CLASS_INDICES, np.arange(columns), "triple").feature_indices)
        == columns
    )


@pytest.mark.parametrize("seed", range(12))
def test_stepwise_stops_when_no_feature_can_enter_or_leave(seed):
    values, class_indices = make_correlated_data(seed)
    selected = select_features(values, class_indices, np.arange(7), "stepwise").feature_indices.tolist()
    for column in range(7):
        f = compute_partial_f(values, class_indices, [other for other in selected if other != column], column)
        assert f >= 2.71 if column in selected else f < 3.84


def test_selection_is_independent_of_earlier_selections():
    values, class_indices = make_correlated_data(1)
    selector = FeatureSelector(values, class_indices, np.arange(7))
    for select in (4, "pair", 2, "stepwise", 9, 1):
        assert_allclose(selector.select_features(select), select_features(values, class_indices, np.arange(7), select))


def test_stepwise_removes_redundant_feature():
    rng, class_indices = np.random.default_rng(0), np.arange(400) % 2
    parts = rng.normal(size=(400, 2)) + class_indices[:, None]
    values = np.c_[parts.sum(axis=1) + 0.6 * rng.normal(size=400), parts]
    assert select_features(values, class_indices, np.arange(3), 1).feature_indices.tolist() == [0]
    assert sorted(select_features(values, class_indices, np.arange(3), "stepwise").feature_indices) == [1, 2]


def test_column_with_missing_values_gets_f_of_observed_values():
    column = np.where(np.arange(150) % 3 * (CLASS_INDICES > 0), np.nan, VALUES[:, 0])
    expected = f_oneway(*(column[~np.isnan(column) & (k == CLASS_INDICES)] for k in range(3))).statistic
    assert select_features(column[:, None], CLASS_INDICES, np.arange(1), 1).f_to_enter[0] == pytest.approx(expected)


def test_high_cardinality_category_does_not_win_by_chance():
    rng, class_indices = np.random.default_rng(0), np.arange(120) % 2
    values = np.c_[np.eye(40)[rng.integers(40, size=120), 1:], rng.normal(size=120) + class_indices]
    assert compute_wilks_lambda(
        values[:, np.flatnonzero(values[:, :-1].any(axis=0))], class_indices
    ) < compute_wilks_lambda(values[:, -1:], class_indices)
    assert select_features(values, class_indices, np.r_[np.zeros(39, int), 1], 1).feature_indices.tolist() == [1]


def test_duplicate_constant_and_empty_columns_rank_last():
    values = np.c_[np.full(150, 0.1), np.full(150, np.nan), VALUES[:, :2], 3 * VALUES[:, 1]]
    selection = select_features(values, CLASS_INDICES, np.arange(5), 9)
    assert sorted(selection.feature_indices[3:]) == [0, 1]
    assert np.isnan(selection.f_to_enter).tolist() == [False, False, True, True, True]


def test_stepwise_selects_one_feature_if_none_is_significant():
    values = np.tile([[1.0, 2], [1, 2], [2, 5], [2, 5], [4, 1], [4, 1]], (3, 1))
    assert len(select_features(values, np.arange(18) % 2, np.arange(2), "stepwise").feature_indices) == 1


def test_wide_selection_allocates_no_square_matrix():
    class_indices = np.arange(40) % 2
    values = np.random.default_rng(0).normal(size=(40, 10_000))
    values[:, 77] += 4 * class_indices
    tracemalloc.start()
    selection = select_features(values, class_indices, np.arange(10_000), 50)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selection.feature_indices[0] == 77
    assert len(set(selection.feature_indices)) == 50
    assert peak_bytes < 10 * values.nbytes


def test_wide_selection_prefers_informative_features_to_noise():
    class_indices = np.arange(40) % 2
    values = np.random.default_rng(0).normal(size=(40, 3000))
    values[:, :25] += 1.6 * class_indices[:, None]
    assert (select_features(values, class_indices, np.arange(3000), 12).feature_indices < 25).sum() >= 11


def test_wide_selection_finds_suppressor_feature():
    class_indices = np.arange(60) % 2
    values = np.random.default_rng(0).normal(size=(60, 3000))
    values[:, 0] = values[:, 1] + 0.2 * values[:, 0] + 2 * class_indices
    assert select_features(values, class_indices, np.arange(3000), 2).feature_indices.tolist() == [0, 1]
