"""The syntax of ARFF files, as Weka's description of the format gives it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gda
from gda.data.parse_options import ParseOptions
from gda.data.readers.dispatch import read_raw_table


def build_arff(kind, *rows):
    head = f"@relation r % remark\n@attribute size numeric % in cm\n@attribute kind {kind} % of tree\n@data % rows\n"
    return (head + "\n".join(rows)).encode()


def read_columns(contents):
    return [column.to_pylist() for column in read_raw_table(contents, ParseOptions()).columns]


@pytest.mark.parametrize(
    ("row", "expected"),
    {
        "1,x % first, 'second": "x",
        "1,x% first": "x",
        "1,'5 % off' % remark": "5 % off",
        "1,5%": "5%",
        '1,"it\'s"': "it's",
        r"1,'it\'s'": "it's",
        "1,'it''s'": "it's",
        "1 , 'a, b' ": "a, b",
        "1\t'a, b'": "a, b",
        "1, scots pine": "scots pine",
        "1,x,": "x",
        "1,?": "",
        "1,'?'": "?",
        "1,x,{2.5}": "x",
    }.items(),
)
def test_value_syntax(row, expected):
    assert read_columns(build_arff("string", row)) == [["1"], [expected]]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text("a ,%?{}1'\"\\"), st.sampled_from("'\"")), min_size=1, max_size=4))
def test_quoted_values_round_trip(values):
    escaped = [quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote for text, quote in values]
    contents = build_arff("string", *(f"1,{value} % it's a remark" for value in escaped))
    assert read_columns(contents)[1] == [text for text, _ in values]


@pytest.mark.parametrize("row", ["2", "2,x,y", "2,'x"])
def test_invalid_row_raises_with_its_line_number(row):
    with pytest.raises(gda.GDAError, match=r"[Ll]ine 6 ") as error:
        gda.read_dataset(build_arff("{x,y}", "1,x", row))
    assert error.value.code == "invalid_layout"


def test_instance_weights_are_reported_as_unused():
    data = gda.read_dataset(build_arff("{x,y}", "1.5,x,{2}", "2,y", "3,x", "4,y, {0.5}"))
    assert "unweighted" in data.notes[0].text


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("date", "2020-03-0{}T13:30:00", "2020-03-01 13:30:00"),
        ('DATE "yyyyMMdd"', "2020030{}", "2020-03-01"),
        ("date yyyy", "202{}", "2021-01-01"),
        ("date ww", "2{}", "21"),
    ],
)
def test_date_attribute_is_not_a_feature(kind, value, expected):
    head = f"@relation r\n@attribute visit {kind}\n@attribute size real\n@attribute class {{x,y}}\n@data\n"
    rows = [f"{value.format(day)},{day / 3},{'xy'[day % 2]}" for day in (1, 4, 2, 7)]
    data = gda.read_dataset((head + "\n".join([*rows, "?,0.5,x"])).encode())
    assert data.table["visit"].to_text().to_pylist()[::4] == [expected, ""]
    assert data.features == ("size",)


def test_declared_na_is_a_class():
    data = gda.read_dataset(build_arff("{NA,EU,'?'}", "1.5,NA", "2,EU", "3,NA", "5,'?'", "4,?"))
    assert list(data.y) == ["NA", "EU", "NA", "?"]


def test_declared_na_is_a_level():
    rows = [f"{size / 2},{kind}" for size, kind in enumerate(["NA", "EU", "NA", "?", "EU", "NA"])]
    contents = build_arff("{NA,EU}", *(f"{row},{'xy'[index // 3]}" for index, row in enumerate(rows)))
    data = gda.read_dataset(contents.replace(b"@data", b"@attribute class {x,y}\n@data"))
    assert data.X["kind"].value_counts().to_dict() == {"NA": 3, "EU": 2}
