"""The check of whether training data can be computed from a model's parameters."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gda
from tests.support.datasets import make_blobs

X, Y = make_blobs((20, 20, 20))
TABLE = pd.DataFrame(X).add_prefix("x")
CLASS_ROWS = [np.flatnonzero(k == Y) for k in range(3)]


def add_flag(row_indices, base=0.0):
    return TABLE.assign(flag=base + TABLE.index.isin(row_indices))


@pytest.mark.parametrize("kind", ["lda", "qda", "naive_bayes"])
def test_continuous_features_disclose_nothing(kind):
    assert gda.fit(TABLE, Y, kind).disclosure == ""


@pytest.mark.parametrize("row_count", [1, 2])
def test_class_of_very_few_rows_is_reported(row_count):
    assert "“2” has fewer than 3 rows" in gda.fit(*make_blobs((20, 20, row_count))).disclosure


@pytest.mark.parametrize("rare_level", ["a", "z"])
def test_level_of_one_row_is_reported(rare_level):
    table = TABLE.assign(site=[rare_level, *["m", "n"] * 29, "m"])
    assert "“site” occurs in only one row" in gda.fit(table, Y).disclosure


@pytest.mark.parametrize("base", [0.0, 37.5, Y], ids=["zero", "constant", "constant by class"])
def test_number_of_one_row_is_reported(base):
    assert "“flag” occurs in only one row" in gda.fit(add_flag([7], base), Y).disclosure


def test_one_row_in_a_class_is_reported_only_if_the_class_has_its_own_covariance():
    table = add_flag([CLASS_ROWS[0][0], *CLASS_ROWS[1][:5], *CLASS_ROWS[2][:5]])
    assert [bool(gda.fit(table, Y, kind).disclosure) for kind in ("lda", "qda", "naive_bayes")] == [False, True, False]


@pytest.mark.parametrize("kind", ["lda", "diagonal_lda", "spherical_lda"])
@pytest.mark.parametrize("value_count", [1, 2, 3])
def test_feature_needs_three_values_in_each_class(kind, value_count):
    table = TABLE.assign(x1=TABLE["x1"].mask(TABLE.index.isin(CLASS_ROWS[1][value_count:])))
    expected = "“x1” has fewer than 3 values in the class “1”" if value_count < 3 else ""
    assert gda.fit(table, Y, kind).disclosure == expected


def test_one_row_in_a_cluster_is_reported():
    rng, cluster_indices = np.random.default_rng(0), np.arange(160) // 40
    flags = np.where(cluster_indices == 0, np.arange(160) == 3, np.arange(160) % 2)
    table = pd.DataFrame(rng.normal(size=(160, 4)) + 50 * cluster_indices[:, None]).assign(flag=flags)
    model = gda.fit(table, cluster_indices // 2, "qda", components=2)
    assert model.disclosure == "A value of “flag” occurs in only one row of a cluster"


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 999), st.sampled_from([-2.0, 1.0, np.nan]), max_size=4))
def test_result_on_more_rows_than_the_subsample_matches_a_direct_count(cells):
    y, column = np.arange(1000) % 2, np.zeros(1000)
    column[list(cells)] = list(cells.values())
    counters = [Counter(column[(y == k) & ~np.isnan(column)]) for k in range(2)]
    non_modal_count = sum(counter.total() - max(counter.values()) for counter in counters)
    model = gda.fit(np.column_stack([np.random.default_rng(0).normal(size=1000), column]), y)
    assert bool(model.disclosure) == (non_modal_count == 1)
