"""Parsing of new cases for prediction."""

import io

import openpyxl
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import gda
from gda import GDAError
from gda.data.cases import match_cases, match_model
from gda.data.parse_options import ParseOptions
from gda.data.table import read_table


@pytest.mark.parametrize(
    ("text", "features", "expected"),
    [
        ("x\n1.5", ["x"], [[1.5]]),
        ("bill length\n1.5\n2\n", ["bill length"], [[1.5], [2]]),
        ("mass, g\n1.5\n2\n", ["mass, g"], [[1.5], [2]]),
        ("x\n1,5\n?\n2,5\n\n3\n", ["x"], [[1.5], [nan], [2.5], [3]]),
        ("x\n1 234\n2 345\n", ["x"], [[1234], [2345]]),
        ("x\nn.d.\n1\n2\n", ["x"], [[nan], [1], [2]]),
        ("b,a\n1,2\n", ["a", "b"], [[2, 1]]),
        ("b a\n1 200\n", ["a", "b"], [[200, 1]]),
        ("B; a \n1,5;2,5\n", ["a", "b"], [[2.5, 1.5]]),
        ("b,a\n1,?\n", ["a", "b"], [[nan, 1]]),
        ("a,b\n1,\n1,2\n3,4\n", ["a", "b"], [[1, nan], [1, 2], [3, 4]]),
        ("a,b,c\n0,1,2\n", ["a", "b", "c"], [[0, 1, 2]]),
        ("a,b,c\n0,1,2\n4,4,4\n", ["a", "c"], [[0, 2], [4, 4]]),
        ("id,a,b,group\nP1,1,2,\n", ["a", "b"], [[1, 2]]),
        ("a;b\n1,5;1,5\nlost;2\nwet;3\n", ["a", "b"], [[1.5, 1.5], [nan, 2], [nan, 3]]),
    ],
)
def test_cases_are_matched_by_name(text, features, expected):
    cases = match_cases(read_table(text.encode(), every_row=True), features)
    assert list(cases.X) == features
    assert_array_equal(cases.X, expected)


def test_missing_and_invalid_cells_get_remarks():
    table = read_table(b"x,sex\n1,m\n2,f\n,m\n3,1\n<1,\n-99,f\nNA,\n1,m,5\n", every_row=True)
    cases = match_cases(table, ["x", "sex"], {"sex": ("f", "m")}, missing={"x": (-99,)})
    assert_array_equal(cases.X["x"], [1, 2, nan, 3, nan, nan, nan, 1])
    assert cases.X["sex"].cat.codes.tolist() == [1, 0, 1, -1, -1, 0, -1, 1]
    assert cases.remarks.tolist() == [
        *("", "", "“x” is blank", "“sex” is a value not seen in training (“1”)"),
        *("“x” is not a number (“<1”), with 1 more missing value", "“x” is a missing code (“-99”)"),
        *(
            "“x” is missing (“NA”), with 1 more missing value",
            "“sex” is followed by more cells than there are columns (“5”)",
        ),
    ]
    assert cases.usable.tolist() == (cases.reasons == "").tolist() == [True] * 4 + [False, True, False, False]


@pytest.mark.parametrize("level", ["10 mg", "1.10", "01", "5%", "+1"])
def test_single_case_matches_its_level(level):
    codings = {"dose": ("1", "1.1", "10", level)}
    assert (
        match_cases(read_table(f"x,dose\n1.5,{level}".encode(), every_row=True), ["dose"], codings).X["dose"][0]
        == level
    )


def fit_purity_model(values, **options):
    data = gda.read_dataset(pd.DataFrame({"purity": values, "group": list("ab") * 6}).to_csv().encode(), **options)
    return gda.fit(data.X, data.y)


PERCENT_POINTS = [96.6, 91.2, 95.1, 90.4, 97.3, 92.8, 94.9, 89.5, 96.0, 93.1, 98.2, 91.7]
PERCENT_STRINGS = [f"{value}%" for value in PERCENT_POINTS]


def test_cases_are_read_with_the_missing_codes_of_training():
    cases = match_model(
        read_table(b"p\n-99\n95\n"), fit_purity_model([-99, *PERCENT_POINTS[1:]]), aliases={"purity": "p"}
    )
    assert_array_equal(cases.X["purity"], [nan, 95])


def test_percentage_parses_equally_from_text_and_workbook():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["purity"])
    for row, value in enumerate([0.966, 0.912, 0.951], 2):
        workbook.active.cell(row, 1, value).number_format = "0.0%"
    workbook.save(file)
    for source in (file, b"purity\n96.6%\n91.2%\n95.1%"):
        assert match_model(read_table(source), fit_purity_model(PERCENT_STRINGS)).X["purity"].tolist() == [
            0.966,
            0.912,
            0.951,
        ]


def test_error_names_all_missing_columns():
    with pytest.raises(GDAError, match="no column “b” and “d”") as error:
        match_cases(read_table(b"a,c\n1,2\n"), ["a", "b", "d"])
    assert error.value.code == "unknown_column"


def test_numeric_header_is_offered_as_a_remedy():
    content, features = b"400,410\n1.5,2.5\n", ["400", "410"]
    with pytest.raises(GDAError, match="header") as error:
        match_cases(read_table(content), features)
    assert error.value.code == "unknown_column"
    parse_options = ParseOptions(**error.value.remedies[0].change)
    assert_array_equal(match_cases(read_table(content, parse_options), features).X, [[1.5, 2.5]])
