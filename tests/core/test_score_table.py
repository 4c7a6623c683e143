import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import gda
from tests.support.datasets import compute_log_joint, fit_reference_model, make_blobs, make_skewed_table

X, Y = make_blobs()
FRAME = pd.DataFrame(X, [f"case {index}" for index in range(len(X))][::-1], ["a", "b", "c"])


def test_scores_match_scipy():
    expected = compute_log_joint(X, *fit_reference_model(X, Y, "qda"), np.bincount(Y) / len(Y))
    scores = gda.fit(X, Y, "qda").get_score_table(X)["score"].unstack()
    assert_allclose(scores - 1.5 * np.log(2 * np.pi), expected)


@pytest.mark.parametrize("options", [{}, {"components": 2}, {"calibrate": True}, {"components": 2, "calibrate": True}])
def test_columns_add_up_to_the_posterior(options):
    features, labels = make_skewed_table()
    table = gda.fit(features, labels, **options).get_score_table(features)
    assert_allclose(table["score"], table["log_prior"] + table["log_normalizer"] - table["squared_distance"] / 2)
    assert_allclose(table["posterior"].unstack(), softmax(table["score"].unstack(), axis=1), atol=1e-12)


def test_rows_keep_their_labels_and_order():
    index = gda.fit(FRAME, Y).get_score_table(FRAME).index
    assert index.names == ["row", "class"]
    assert index.tolist() == [(row, k) for row in FRAME.index for k in range(3)]


def test_rows_keep_each_level_of_a_multi_index():
    rows = FRAME[:2].set_axis(pd.MultiIndex.from_tuples([("p", 1), ("p", 1)], names=["patient", "visit"]))
    index = gda.fit(FRAME, Y).get_score_table(rows).index
    assert (index.names, index[-1]) == (["patient", "visit", "class"], ("p", 1, 2))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(FRAME.loc["case 7"], ["case 7"]), (X[0], [0]), (pl.from_pandas(FRAME[:2]), [0, 1]), (FRAME[:0], [])],
    ids=["series", "flat array", "polars", "empty"],
)
def test_row_labels_of_other_inputs(rows, expected):
    assert gda.fit(FRAME, Y).get_score_table(rows).index.unique("row").tolist() == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(FRAME[["a"]].loc["case 7"], ["case 7"]), (FRAME["a"][:1], ["case 74"])],
    ids=["row", "column"],
)
def test_series_of_a_one_feature_model_keeps_its_row_label(rows, expected):
    assert gda.fit(FRAME[["a"]], Y).get_score_table(rows).index.unique("row").tolist() == expected
