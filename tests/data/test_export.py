"""CSV export, checked with the standard library's reader."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gda.data.export import export_with_columns, serialize_csv
from gda.data.parse_options import ParseOptions
from gda.data.table import read_table


def parse_exported_csv(frame):
    return list(csv.reader(io.StringIO(serialize_csv(frame).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1"])
@pytest.mark.parametrize("dtype", [str, object, "category"])
def test_formulas_in_cells_and_headers_are_escaped(text, dtype):
    assert parse_exported_csv(pd.DataFrame({text: [text, "plain"]}, dtype=dtype)) == [
        ["'" + text],
        ["'" + text],
        ["plain"],
    ]


def test_numbers_and_other_text_are_unchanged():
    frame = pd.DataFrame({"x": [-0.1, None], "class": ["-1", 'Adélie, "big"\n<b>'], "n": pd.array([None, 3], "Int64")})
    assert parse_exported_csv(frame) == [["x", "class", "n"], ["-0.1", "-1", ""], ["", 'Adélie, "big"\n<b>', "3"]]


def test_csv_starts_with_a_byte_order_mark():
    assert serialize_csv(pd.DataFrame({"é": []})).startswith(b"\xef\xbb\xbf")


def export_scores(source, row_indices=None, dropped_names=(), every_row=True, **parse_options):
    """Return the exported text, with each row's index plus 0.5 in a new column."""
    table = read_table(source, ParseOptions(**parse_options), every_row)
    scores = np.arange(len(table))[slice(None) if row_indices is None else row_indices] + 0.5
    return export_with_columns(
        source, table, lambda row_slice: {"score": scores[row_slice]}, row_indices, dropped_names
    ).decode("utf-8-sig")


@pytest.mark.parametrize(
    "rows",
    [
        ["1.10,2E2,10 mg", "SD,1.50,5 mg", "#7,-0.0,5 mg", "# lost,,", "007,1e-3,NA", "Total,3,", "late,,"],
        ["# 1,2.5,a", "#2,3.5,b", "#3,4.5,a"],
        ["SD,0.50,10 mg", "#7,2.5,12 mg", "1.10,3,1 mg", "2E2,0,2 mg", "last,,"],
        ["first,,", "second,2.5,b", "third,4.5,a"],
        ["SD,n.d.,", "id,x,dose", "third,4.5,a", "fourth,-,a", "fifth,5.5,b", "sixth,6.5,b"],
    ],
    ids=range(5),
)
def test_export_preserves_every_row_and_cell(rows):
    expected = ["id,x,dose,score", *(f"{row},{n}.5" for n, row in enumerate(rows))]
    assert export_scores("\n".join(["id,x,dose", *rows]).encode()).splitlines() == expected


def test_export_preserves_separator_decimal_mark_titles_and_blank_lines():
    text = "sep=;\nPlot 7\nid;x\n;mm\na;1,50\n\nb;1.234,5\n"
    assert export_scores(text.encode()) == "sep=;\nPlot 7\nid;x;score\n;mm;\na;1,50;0,5\n;;\nb;1.234,5;1,5\n"


def test_single_column_separator_follows_the_decimal_mark():
    assert export_scores(b"x\n-1,5\n2,5\n") == "x;score\n-1,5;0,5\n2,5;1,5\n"


def test_second_export_replaces_the_dropped_columns():
    first_export = export_scores(b"id\tx\na\t1.5\nb\t2.5\n")
    assert export_scores(first_export.encode(), dropped_names=["score"]) == first_export


def test_unselected_rows_get_empty_cells():
    text = export_scores(b"x,y\n1.5,a\n# a remark\n2.5,\n3.5,b\n", row_indices=np.array([1]), every_row=False)
    assert text == "x,y,score\n1.5,a,\n# a remark,,\n2.5,,1.5\n3.5,b,\n"


def test_formulas_are_escaped_in_titles_headers_and_extra_cells():
    text = export_scores(b"=title\n=id,x,z\n@a,-1.5,1\nb,-2+3,2\nc,4,3,=more\nd,5,4\n")
    assert text == "'=title\n'=id,x,z,score\n'@a,-1.5,1,0.5\nb,'-2+3,2,1.5\nc,4,3,2.5,'=more\nd,5,4,3.5\n"


def test_parquet_and_excel_sources_are_exported_as_csv():
    frame, workbook = pd.DataFrame({"id": ["1.10", "2E2"], "x": [1.234, None], "n": [2**50, 3]}), io.BytesIO()
    frame.to_excel(workbook, index=False)
    for source in (frame.to_parquet(), workbook.getvalue()):
        assert export_scores(source) == f"id,x,n,score\n1.10,1.234,{2**50},0.5\n2E2,,3,1.5\n"


def test_rows_stay_aligned_across_blocks():
    row_count = 400_000
    lines = export_scores(b"n\n" + "\n".join(map(str, range(row_count))).encode()).splitlines()
    assert lines[1:] == [f"{n},{n}.5" for n in range(row_count)]


@given(st.lists(st.text('ab1.,;\t "#\né', max_size=6), min_size=1, max_size=6), st.sampled_from(",;\t| "))
def test_arbitrary_text_round_trips(cells, separator):
    rows, file = [["x", "z", "id"], *(["1.5", "2.5", cell] for cell in cells)], io.StringIO()
    csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    text = export_scores(file.getvalue().encode(), separator=separator)
    actual = [row[:3] for row in csv.reader(io.StringIO(text), delimiter=separator)]
    assert actual == [[x, z, "'" + cell if cell.startswith("\t") else cell] for x, z, cell in rows]
