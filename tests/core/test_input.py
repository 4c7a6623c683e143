"""Input types for X and y, their validation, and the size limits."""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gda
from gda.core.labels import encode_labels
from tests.support.datasets import make_blobs
from tests.support.error_codes import assert_raises_code

X, y = make_blobs()
TABLE = pd.DataFrame(X, columns=["a", "b", "c"])
TEXT_LABELS = np.array(["None", "b", "é"])[y]


def replace_cell(value):
    rows = X.tolist()
    rows[4][1] = value
    return rows


def measure_peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "labels",
    [
        y * 7,
        y - 1,
        y * 10**12,
        y.astype(np.uint64),
        y / 2,
        y == 1,
        TEXT_LABELS,
        TEXT_LABELS.tolist(),
        pd.Series(TEXT_LABELS),
        pd.Series(y, dtype="Int64"),
        pd.Categorical(TEXT_LABELS, categories=["é", "unused", "b", "None"]),
    ],
)
def test_classes_are_sorted_as_numpy_does(labels):
    classes, class_indices = encode_labels(labels)
    expected, expected_indices = np.unique(np.asarray(labels), return_inverse=True)
    assert classes.tolist() == expected.tolist()
    assert class_indices.tolist() == expected_indices.tolist()


@pytest.mark.parametrize("names", [[0, 1], ["a", "b"], [-0.5, 0.5]])
def test_single_row_class_is_encoded_among_many_rows(names):
    is_majority = np.arange(200_000) != 150_001
    assert (encode_labels(np.array(names)[is_majority.astype(int)])[1] == is_majority).all()


def test_tuples_are_valid_labels():
    model = gda.fit(X, pd.Series([(int(k), "x") for k in y]))
    assert model.classes.tolist() == [(0, "x"), (1, "x"), (2, "x")]


@pytest.mark.parametrize(
    ("labels", "code", "pattern"),
    [
        (y[1:], "invalid_shape", "75 rows but y has 74 labels"),
        (y * 0, "invalid_label", "only one class"),
        ([*y[1:], None], "invalid_label", "Row 75 has no class label"),
        ([*TEXT_LABELS[1:], np.nan], "invalid_label", "Row 75 has no class label"),
        (np.append(y[1:], np.nan), "invalid_label", "Row 75 has no class label"),
        (pd.Series([*y[1:], pd.NA], dtype="Int64"), "invalid_label", "Row 75 has no class label"),
        ([*TEXT_LABELS[1:], 3], "invalid_label", "mix text and numbers"),
        (np.eye(3)[y], "invalid_shape", "one class label for each row"),
        ([*y[1:], [1, 2]], "invalid_shape", "one class label for each row"),
        (pd.Series([[k] for k in y]), "invalid_shape", "one class label for each row"),
    ],
)
def test_invalid_labels_are_named_in_the_error(labels, code, pattern):
    with assert_raises_code(code, pattern):
        gda.fit(X, labels)


@pytest.mark.parametrize(
    ("rows", "code", "pattern"),
    [
        (replace_cell(-np.inf), "invalid_value", "Row 5 has infinity in column “x2”"),
        (replace_cell("<0.5"), "invalid_value", "Row 5 has “<0.5” in column “x2”"),
        (replace_cell(10**400), "invalid_value", "Row 5 has “1000.* in column “x2”"),
        (pd.DataFrame(replace_cell("<0.5"), columns=TABLE.columns), "invalid_value", "Row 5 has “<0.5” in column “b”"),
        (replace_cell([1, 2]), "invalid_shape", "differ in length"),
        (X * 1j, "invalid_value", "real numbers"),
        (X[:, :, None], "invalid_shape", "3 dimensions"),
        (
            TABLE.assign(d=0).set_axis(["a", "b", "c", "a"], axis=1),
            "duplicate_column",
            "More than one column is called “a”",
        ),
    ],
)
@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_invalid_cells_are_named_in_fitting_and_scoring(rows, code, pattern, kind):
    with assert_raises_code(code, pattern):
        gda.fit(rows, y, kind)
    with assert_raises_code(code, pattern):
        gda.fit(TABLE if isinstance(rows, pd.DataFrame) else X, y == 0, kind).posterior(rows)


@pytest.mark.parametrize(
    "rows",
    [replace_cell(None), np.ma.masked_equal(replace_cell(-99), -99), pd.DataFrame(replace_cell(None), dtype="Float64")],
)
def test_missing_value_representations_are_equivalent(rows):
    expected = gda.fit(replace_cell(np.nan), y).posterior(replace_cell(np.nan))
    assert_allclose(gda.fit(rows, y).posterior(rows), expected)


def test_infinity_in_a_later_block_reports_its_row():
    rows, labels = make_blobs((40_000, 40_000), 2)
    model = gda.fit(rows, labels)
    rows[70_000, 1] = np.inf
    for job in (lambda: gda.fit(rows, labels), lambda: model.predict(rows)):
        with assert_raises_code("invalid_value", "Row 70,001 has infinity"):
            job()


def test_columns_are_matched_by_name():
    model = gda.fit(TABLE, y)
    assert_allclose(model.posterior(TABLE[["c", "a", "b"]].assign(comment="text")), model.posterior(X))
    assert_allclose(model.posterior(TABLE.iloc[0, ::-1]), model.posterior(X[:1]))


def test_absent_column_is_named_in_the_error():
    with assert_raises_code("unknown_column", "no column “b”"):
        gda.fit(TABLE, y).posterior(TABLE.drop(columns="b"))


def test_wrong_column_count_is_rejected():
    with assert_raises_code("invalid_shape", "2 columns, but the model needs 3"):
        gda.fit(TABLE, y).posterior(X[:, :2])


def test_empty_table_can_be_scored():
    assert gda.fit(X, y, "qda").posterior(X[:0]).shape == (0, 3)


def test_empty_table_cannot_be_fitted():
    with assert_raises_code("invalid_shape", "empty"):
        gda.fit(X[:0], y[:0])


def test_class_count_limit_is_enforced():
    values = np.sin(np.arange(404))
    assert len(gda.fit(values, np.arange(404) % 100).classes) == 100
    with assert_raises_code("limit_exceeded", "more than 100 classes"):
        gda.fit(values, np.arange(404) % 101)


def test_continuous_labels_are_rejected():
    values = np.sin(np.arange(404))
    with assert_raises_code("invalid_label", "continuous measurement"):
        gda.fit(values, values)


@pytest.mark.parametrize(
    ("row_count", "feature_count", "pattern", "remedies"),
    [
        (5_000, 50_001, "the limit is 50,000", []),
        (10_000, 6_000, "needs 14,400 MB", ["Use diagonal LDA"]),
        (5_000, 1_000, "needs 400 MB, and the limit is 256 MB", ["Use LDA", "Use LDA with automatic shrinkage"]),
        (1_000, 1_000, "needs 400 MB", ["Use LDA with automatic shrinkage"]),
    ],
)
def test_oversized_model_is_rejected_before_allocation(row_count, feature_count, pattern, remedies):
    def assert_fit_is_rejected():
        with assert_raises_code("limit_exceeded", pattern) as caught:
            gda.fit(np.broadcast_to(1.0, (row_count, feature_count)), np.arange(row_count) % 50, "qda")
        assert [remedy.label for remedy in caught.value.remedies] == remedies

    assert measure_peak_bytes(assert_fit_is_rejected) < 8_000_000


@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_large_table_is_never_copied_whole(kind, convert):
    rows, labels = np.random.default_rng(0).normal(size=(200_000, 10)), np.arange(200_000) % 3
    table = convert(rows)
    assert measure_peak_bytes(lambda: gda.fit(table, labels, kind).predict(table)) < rows.nbytes / 2


def test_importing_and_fitting_load_no_heavy_library():
    script = "import sys, gda; gda.fit([0, 1, 4, 6], [0, 0, 1, 1]).predict([3]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(gda.__file__).parents[1], text=True)
    assert "gda" in output.split()
    assert not {"streamlit", "plotly", "pandas", "scipy", "sklearn"} & set(output.split())


def test_unknown_package_attribute_raises_attribute_error():
    assert not hasattr(gda, "no_such_thing")


def test_model_of_percentage_points_rejects_proportions():
    text = "purity,group\n" + "".join(f"{50 + 7 * row % 30}%,{'ab'[row % 2]}\n" for row in range(20))
    points, proportions = gda.read_dataset(text.encode(), percent_points=True), gda.read_dataset(text.encode())
    model = gda.fit(points.X, points.y)
    assert len(model.predict(points.X)) == 20
    with assert_raises_code("unit_mismatch", "“purity” does not match"):
        model.predict(proportions.X)


@pytest.mark.parametrize(
    ("column", "pattern"),
    [
        (pd.date_range("2020", periods=75), "“odd” to a number"),
        (pd.to_timedelta(range(75), "D"), "“odd” to a number"),
        ([[k % 2] for k in range(75)], "“odd” holds lists"),
    ],
)
def test_column_of_unsupported_type_is_named_in_the_error(column, pattern):
    X, y = make_blobs()
    with assert_raises_code("invalid_feature", pattern):
        gda.fit(pd.DataFrame(X).assign(odd=column), y)


def test_flat_sequence_is_one_row_when_one_feature_is_selected():
    X, y = make_blobs()
    table = pd.DataFrame(X, columns=list("abc"))
    model = gda.fit(table, y, select=1)
    expected = model.posterior(table)
    for row in (X[0], X[0].tolist(), table.iloc[0]):
        assert_allclose(model.posterior(row), expected[:1], strict=True)
    column = table[model.features[0]]
    assert_allclose(model.posterior(column[:3]), expected[:3])
    assert_allclose(model.posterior(column.to_numpy()), expected)


def test_coerced_options_round_trip_through_the_model_file(tmp_path):
    X, y = make_blobs()
    gda.save(gda.fit(X, y, "qda", unbiased=1, robust=0, pooling=True, select=np.int64(2)), tmp_path / "model.json")
    assert gda.load(tmp_path / "model.json").recipe.options == {
        "kind": "qda",
        "unbiased": True,
        "pooling": 1,
        "select": 2,
    }


@pytest.mark.parametrize("options", [{"robust": "no"}, {"unbiased": 2}, {"select": np.array([1, 2])}])
def test_invalid_option_value_is_rejected(options):
    with assert_raises_code("invalid_parameter", "must be"):
        gda.fit(*make_blobs(), **options)
