"""What SPSS, Stata, SAS and R files declare about their columns. formats/make.R wrote the R files."""

from datetime import date
from math import inf, nan

import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import gda
from gda.data.table import read_table
from tests.support.paths import DATA_DIRECTORY

DIRECTORY = DATA_DIRECTORY / "formats"
TREES = pd.DataFrame({"girth": [35.2, 40.1, 38.5, 50.5, 44.3, 48.7], "tree": ["pine", "oak"] * 3})
WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}
SPSS_DAY = (date(2020, 3, 1) - date(1582, 10, 14)).days
STATA_DAY = SAS_DAY = (date(2020, 3, 1) - date(1960, 1, 1)).days


@pytest.fixture
def write_file(tmp_path):
    def write_frame(frame, extension="sav", **kwargs):
        WRITERS[extension](frame, path := tmp_path / f"trees.{extension}", **kwargs)
        return path

    return write_frame


def get_cells(table, name):
    return table[name].to_text().to_pylist()


@pytest.mark.parametrize(("lower", "upper"), [(990, 999), (990, inf), (-inf, -1)])
def test_spss_missing_range_is_applied_and_declared(write_file, lower, upper):
    frame = TREES.assign(age=[31, 45, 995 if lower > 0 else -5, 0, 52, 38])
    table = read_table(write_file(frame, missing_ranges={"age": [{"lo": lower, "hi": upper}, 0]}))
    assert_array_equal(table["age"].numbers, [31, 45, nan, nan, 52, 38])
    assert (table.declarations.missing_codes, table.declarations.missing_ranges) == (
        {"age": (0,)},
        {"age": ((lower, upper),)},
    )


def test_spss_missing_string_is_blank(write_file):
    table = read_table(write_file(TREES.assign(site=list("nsxnsx")), missing_ranges={"site": ["x"]}))
    assert get_cells(table, "site") == ["n", "s", "", "n", "s", ""]


def test_value_label_equal_to_a_missing_code_remains_a_value(write_file):
    options = {"variable_value_labels": {"nests": {1: "0", 2: "1+"}}, "missing_ranges": {"nests": [0]}}
    data = gda.read_dataset(write_file(TREES.assign(nests=[1, 1, 2, 0, 2, 1]), **options), "tree")
    assert data.X["nests"].isna().tolist() == [False, False, False, True, False, False]


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_codes_that_share_a_value_label_are_distinct_classes(write_file, extension):
    labels = {"tree": {1: "Other", 2: "oak", 3: "Other "}}
    data = gda.read_dataset(write_file(TREES.assign(tree=[1, 2, 3] * 2), extension, variable_value_labels=labels))
    assert list(data.y) == ["Other (1)", "oak", "Other (3)"] * 2
    assert "share a value label" in str(data.notes[0])


def assert_is_unweighted(data, weight_name):
    assert weight_name not in data.features
    assert any(weight_name in note.text and "unweighted" in note.text for note in data.notes)


@pytest.mark.parametrize("text_length", [3, 20])
def test_spss_weight_is_not_a_feature(write_file, text_length):
    frame = TREES.assign(site="n" * text_length, freq=[4, 1, 4, 2, 1, 8], height=[9.5, 7, 8, 6, 7, 5])
    path = write_file(frame, column_labels={"girth": "At 1.3 m."}, missing_ranges={"girth": [-1, -2]})
    contents = bytearray(path.read_bytes())
    contents[76] = 3 + (text_length + 7) // 8  # the header's weight index counts 8-byte cells from 1
    data = gda.read_dataset(contents, "tree")
    assert data.features == ("girth", "height")
    assert_is_unweighted(data, "freq")


def test_spss_portable_weight_is_not_a_feature(tmp_path):
    pyreadstat.write_por(TREES.assign(freq=[4, 1, 4, 2, 1, 8]), tmp_path / "trees.por")
    text = (tmp_path / "trees.por").read_bytes().translate(None, b"\r\n").replace(b"70/5/GIRTH", b"64/FREQ70/5/GIRTH")
    contents = b"".join(text[start : start + 80].ljust(80, b"Z") + b"\r\n" for start in range(0, len(text), 80))
    assert_is_unweighted(gda.read_dataset(contents, "TREE"), "FREQ")


@pytest.mark.parametrize(
    ("extension", "format_name", "value", "expected"),
    [
        ("sav", "MOYR8", SPSS_DAY * 86_400, "2020-03-01"),
        ("sav", "QYR8", SPSS_DAY * 86_400, "2020-03-01"),
        ("sav", "DATETIME20", SPSS_DAY * 86_400 + 48_600, "2020-03-01 13:30:00"),
        ("sav", "TIME8", 48_600, "13:30:00"),
        ("sav", "DTIME12", 900_000, "900000"),
        ("sav", "WKDAY9", 3, "3"),
        ("sav", "DATE11", 1e15, "1000000000000000"),
        ("dta", "%tdDD/NN/CCYY", STATA_DAY, "2020-03-01"),
        ("dta", "%tcCCYY.NN.DD", (STATA_DAY * 86_400 + 48_600) * 1000, "2020-03-01 13:30:00"),
        ("dta", "%tm", 60 * 12 + 2, "2020-03-01"),
        ("dta", "%tq", 60 * 4 + 1, "2020-04-01"),
        ("dta", "%ty", 2020, "2020-01-01"),
        ("dta", "%tw", 3130, "3130"),
        ("xpt", "MONYY7.", SAS_DAY, "2020-03-01"),
        ("xpt", "YYQ6.", SAS_DAY, "2020-03-01"),
        ("xpt", "DTDATE9.", SAS_DAY * 86_400, "2020-03-01"),
        ("xpt", "HOUR5.", 48_600, "13:30:00"),
    ],
)
def test_declared_date_is_not_a_feature(write_file, extension, format_name, value, expected):
    frame = TREES.assign(visit=[value, nan, value, value, value, value])
    data = gda.read_dataset(write_file(frame, extension, variable_format={"visit": format_name}), "tree")
    assert get_cells(data.table, "visit")[:2] == [expected, ""]
    assert data.features == ("girth",)


def test_haven_missing_values_are_applied():
    table = read_table(DIRECTORY / "haven.rds")
    assert_array_equal(table["dose"].numbers, [nan, 2.5, nan, 3.5, nan, 4.5])
    assert get_cells(table, "soil") == ["clay", "sand", "", "", "clay", "sand"]
    assert get_cells(table, "site") == ["n", "s", "", "n", "n", "s"]


def test_haven_missing_values_are_declared():
    declared = read_table(DIRECTORY / "haven.rds").declarations
    assert declared.missing_codes == {"dose": (0,)}
    assert declared.missing_ranges == {"dose": ((990, inf),), "soil": ((8, 9),)}


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "count": ["7", "-3", "", "4294967296"],
        "soil": ["clay", "", "sand", "clay"],
        "height": ["20.5", "21.5", "16.2", "17.8"],
        "height (2)": ["1.5", "2.5", "0.5", "4.5"],
        "healthy": ["True", "", "False", "True"],
        "tags": ["1 2", "a", "", "3"],
        "crown.width": ["3.5", "2.5", "4.5", "1.5"],
        "date": ["2020-02-28", "2020-02-29", "2020-03-01", ""],
        "integer_date": ["2020-02-28", "2020-02-29", "2020-03-01", ""],
        "instant": [f"2020-02-28 13:30:0{second}" for second in range(4)],
        "month": [f"2020-0{month}-01" for month in range(2, 6)],
        "clock": [f"13:30:0{second}" for second in range(4)],
    }.items(),
)
def test_r_column_type(name, expected):
    assert get_cells(read_table(DIRECTORY / "column_types.rds"), name)[:4] == expected


def test_r_dates_are_not_features():
    features = gda.read_dataset(DIRECTORY / "column_types.rds", "tree").features
    assert not {"date", "integer_date", "instant", "fields", "month", "clock", "open_ended"} & set(features)


def test_r_row_names_are_not_a_feature():
    data = gda.read_dataset(DIRECTORY / "row_names.rds")
    assert data.features == ("girth", "height")
    assert any("row names" in note.text for note in data.notes)
