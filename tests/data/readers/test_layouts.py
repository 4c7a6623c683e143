"""Detection of separators, headers, number formats and orientation, on one table saved in many layouts."""

import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import gda
from gda.data.parse_options import ParseOptions
from gda.data.table import read_table

FRAME = pd.DataFrame(
    {
        "width": [0.435, 2.87, -1.2, 0.95, 3.125, 4.5, 2.75, 3.9, 1.65, 4.05, 0.7, 3.3],
        "mass": [1250.5, 1125.0, 14000.25, 935.5, 975.0, 1050.0, 825.75, 1150.0, 1275.5, 950.0, 1325.0, 1025.5],
        "seeds": [7, 31, 12, 5, 44, 19, 23, 8, 15, 60, 2, 27],
        "Art": ["Adélie"] * 6 + ["Gentoo"] * 6,
    }
)
FEATURES = ("width", "mass", "seeds")
NUMBERED = FRAME.assign(Art=[1] * 6 + [2] * 6)
SUBSET = FRAME.set_axis([140, 3, 77, 21, 9, 58, 3, 101, 34, 12, 66, 90])


def build_csv(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def build_formatted_csv(format_number, **options):
    return build_csv(FRAME.assign(width=FRAME.width.map(format_number), mass=FRAME.mass.map(format_number)), **options)


def make_formatter(thousands, decimal):
    return lambda value: f"{value:,.4f}".translate({ord(","): thousands, ord("."): decimal})


HEADER, BODY = build_csv().split("\n", 1)
HEADER += "\n"

TEXTS = {
    "pandas index": build_csv(index=True),
    "pandas index of a resample": build_csv(SUBSET, index=True),
    "pandas index saved twice": build_csv(pd.read_csv(io.StringIO(build_csv(SUBSET, index=True))), index=True),
    "pandas print": FRAME.to_string(),
    "R write.csv2": build_csv(index=True, sep=";", decimal=",", quoting=2),
    "R write.table": build_csv(index=True, index_label=False, sep=" ", quoting=2),
    "R write.table with tabs": build_csv(index=True, index_label=False, sep="\t"),
    "Excel US": build_formatted_csv(make_formatter(",", "."), lineterminator="\r\n"),
    "Excel German": "\ufeff" + build_formatted_csv(make_formatter(".", ","), sep=";", lineterminator="\r\n"),
    "Excel French": build_formatted_csv(make_formatter("\u202f", ","), sep=";"),
    "Excel Swiss": build_formatted_csv(make_formatter("’", "."), sep=";"),
    "accounting": build_formatted_csv(lambda value: f"${value:,}" if value > 0 else f"(${-value})"),
    "trailing minus": build_formatted_csv(lambda value: f"{abs(value)}{'-' * (value < 0)}"),
    "typographic minus": build_csv().replace("-", "−"),
    "scientific": build_formatted_csv("{:.8E}".format),
    "units in the cells": build_formatted_csv("{} mm".format),
    "pasted cells": build_csv(sep="\t", decimal=",").rstrip(),
    "tabs doubled to align": build_csv(sep="\t").replace("\t31", "\t\t31"),
    "quoted decimal commas": build_csv(decimal=","),
    "spaces and decimal commas": build_csv(sep=" ", decimal=","),
    "spaces after commas": build_csv(quoting=2).replace(",", ", "),
    "Markdown": "".join(
        f"|{line}|\n" for line in build_csv(sep="|").replace("\n", "\n---|---|---|---\n", 1).splitlines()
    ),
    "old Mac line ends": build_csv(lineterminator="\r"),
    "doubled line ends": build_csv(lineterminator="\r\r\n"),
    "titles": "Field season, 2024\nBy A. Smith, B. Jones, C. Lee, D. Wu\n\n" + build_csv(),
    "instrument settings": "Date,2024-01-01\nTemperature,21.5\nRuns,12\n\n" + build_csv(),
    "grouped headings": "Size,,Yield,\n" + build_csv(),
    "comments": "# one\n# two, three\n" + HEADER + "# four, 5\n" + BODY + "# end\n",
    "300 comments": "# remark\n" * 300 + build_csv(),
    "header as a comment": "# " + build_csv(sep=" "),
    "units": HEADER + "cm,g,,\n" + BODY,
    "units in words": HEADER + "inches,kcal,counts,text\n" + BODY,
    "units with a ratio": HEADER + "mmHg,mg/dL,1,\n" + BODY,
    "footer": build_csv() + "\nMean,3.1,3.2,\nSource: our survey\n",
    "repeated header": build_csv().replace("2.75", HEADER + "2.75"),
    "blank rows and a blank column": ",,,,\n" + "".join(f",{line}\n,,,,\n" for line in build_csv().splitlines()),
    "some trailing separators": build_csv().replace("Gentoo", "Gentoo,,", 2),
    "remarks on some rows": HEADER.replace("Art", "Art,remark") + BODY.replace("Gentoo", 'Gentoo,"wet,\nlame"', 2),
    "decomposed accents and padding": build_csv().replace("Adélie", " Ade\u0301lie\u00a0", 3),
}


def assert_matches_frame(data, features=FEATURES, frame=FRAME):
    assert data.features == features
    assert_array_equal(data.X, frame.iloc[:, :3])
    assert list(data.y) == frame.Art.astype(str).tolist()


def join_notes(data):
    return " ".join(map(str, data.notes))


@pytest.mark.parametrize("name", TEXTS)
def test_text_layout_is_detected(name):
    assert_matches_frame(gda.read_dataset(TEXTS[name].encode()))


@pytest.mark.parametrize("frame", [FRAME, NUMBERED], ids=["text labels", "numeric labels"])
@pytest.mark.parametrize("options", [{}, {"sep": " "}, {"sep": "\t"}, {"sep": ";", "decimal": ","}], ids=str)
def test_headerless_columns_get_default_names(frame, options):
    data = gda.read_dataset(build_csv(frame, header=False, **options).encode())
    assert_matches_frame(data, ("Column 1", "Column 2", "Column 3"), frame)


@pytest.mark.parametrize("frame", [FRAME, NUMBERED], ids=["text labels", "numeric labels"])
@pytest.mark.parametrize("names", ["0 1 2 3", "400 410 420 class", "443 490 665 class"])
def test_numeric_header_is_detected(frame, names):
    data = gda.read_dataset(build_csv(frame, header=names.split()).encode())
    assert_matches_frame(data, tuple(names.split()[:3]), frame)
    assert "names of the columns" in join_notes(data)


@pytest.mark.parametrize("row_names", [False, True])
def test_header_distinguishes_decimal_comma_from_separator(row_names):
    text = build_csv(FRAME[["Art", "seeds"]].assign(seeds=FRAME.seeds / 100), sep=" ", decimal=",", index=row_names)
    assert_array_equal(gda.read_dataset(text.encode()).X["seeds"], FRAME.seeds / 100)


def test_increasing_first_row_is_data():
    assert gda.read_dataset(b"0,1,2,a\n3,1,5,a\n2,2,7,b\n9,4,4,b\n").X.iloc[0].tolist() == [0, 1, 2]


def test_header_resembling_units_is_not_replaced_by_a_title():
    data = gda.read_dataset(("Site,North\n" + build_csv(header=["kg/ha", "g/l", "n/m", "Art"])).encode())
    assert_matches_frame(data, ("kg/ha", "g/l", "n/m"))


def test_repeated_names_are_numbered():
    data = gda.read_dataset(("x,x,x (2),Art\n" + BODY).encode())
    assert_matches_frame(data, ("x", "x (3)", "x (2)"))


def test_detected_parse_options_are_reported_and_can_be_overridden():
    text = ("Title\n\n" + build_csv(sep=";", decimal=",").replace("\n", "\ncm;g;;\n", 1)).encode()
    parse_options = ParseOptions(separator=";", decimal=",", header=True, skip=2, units_row=True, turned=False)
    assert read_table(text).layout == parse_options
    assert_matches_frame(gda.read_dataset(text, **vars(parse_options)))
    assert len(read_table(text, ParseOptions(units_row=False))) == 13


@pytest.mark.parametrize("separator", [",", ", ", " ", "\t"])
@pytest.mark.parametrize("label", ['big, "old"', 'big "old"', '"old", big'])
def test_quoted_cell_keeps_its_spaces(label, separator):
    quoted = '"' + label.replace('"', '""') + '"'
    rows = [["x", "group"], ["1.5", quoted], ["2.5", quoted], ["4.5", '"b"'], ["7.5", '"b"']]
    assert list(gda.read_dataset("\n".join(map(separator.join, rows)).encode()).y) == [label, label, "b", "b"]


@pytest.mark.parametrize("labels", [["a", "b"], [1, 2]], ids=str)
@pytest.mark.parametrize("names", [[900, 950, 1000, 1050], [1802.5, 1800.57, 1798.64, 1796.71]], ids=str)
def test_wavelengths_after_a_blank_cell_are_a_header(names, labels):
    spectra = pd.DataFrame(np.random.default_rng(0).random((12, 4)).round(4), labels * 6, names)
    data = gda.read_dataset(spectra.to_csv().encode())
    assert (data.features, len(data.y)) == (tuple(map(str, names)), 12)


def test_text_only_table_is_read_with_or_without_header():
    votes = np.random.default_rng(0).choice(["y", "n", "?"], (40, 6))
    frame = pd.DataFrame(votes, pd.Index(["left", "right"] * 20, name="party")).add_prefix("vote ")
    for header, label in ((False, "Column 1"), (True, "party")):
        data = gda.read_dataset(frame.to_csv(header=header).encode())
        assert (data.label, data.X.shape, data.X.isna().sum().sum()) == ((label,), (40, 6), (votes == "?").sum())


def test_heading_may_equal_a_column_value():
    data = gda.read_dataset(build_csv(FRAME.rename(columns={"Art": "Gentoo"})).encode())
    assert_matches_frame(data)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ",", "na_rep": "NA"}], ids=str)
def test_wide_table_keeps_values_and_line_numbers(options):
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(size=(8, 2500)).round(4)).add_prefix("g").mask(rng.random((8, 2500)) < 0.01)
    frame = genes.assign(group=["a,\nb", "c"] * 4)
    data = gda.read_dataset((build_csv(frame, **options) + "\n").encode())
    assert_array_equal(data.X, genes)
    assert (list(data.y), data.table.line_numbers.tolist()) == (["a, b", "c"] * 4, [2, 4, 5, 7, 8, 10, 11, 13])
    assert_array_equal(gda.read_dataset(frame).X, genes)


GENES = pd.DataFrame(np.random.default_rng(0).normal(8, size=(30, 8)).round(2)).add_prefix("S").rename("g{}".format)
GROUPS = ["ill"] * 4 + ["well"] * 4


def insert_row(text, row):
    return text.replace("\n", "\n" + ",".join(row) + "\n", 1)


TRANSPOSED_TEXTS = {
    "a row of classes": insert_row(GENES.to_csv(index_label="Sample"), ["Diet", *GROUPS]),
    "no corner cell": insert_row(GENES.to_csv(index_label=False), ["Group", *GROUPS]),
    "classes as the header": GENES.to_csv(header=GROUPS),
    "descriptions": insert_row(GENES.assign(about="na")[["about", *GENES]].to_csv(), ["Group", "", *GROUPS]),
}


@pytest.mark.parametrize("name", TRANSPOSED_TEXTS)
def test_cases_in_columns_are_transposed(name):
    data = gda.read_dataset(TRANSPOSED_TEXTS[name].encode())
    assert (data.features, list(data.y)) == (tuple(GENES.index), GROUPS)
    assert_array_equal(data.X, GENES.T)
    assert {"turned": False} in [note.remedy.change for note in data.notes if note.remedy]


def test_transpose_is_offered_when_there_is_no_label():
    long_table = pd.concat([GENES] * 8, ignore_index=True).rename("g{}".format)
    contents = (long_table.to_csv() + ",".join(["Diet", *GROUPS])).encode()
    with pytest.raises(gda.GDAError, match="label") as error:
        gda.read_dataset(contents)
    assert list(gda.read_dataset(contents, **error.value.remedies[0].change).y) == GROUPS


def test_transposed_cases_get_classes_from_their_names():
    contents = GENES.to_csv(header=[f"{group}_{n}" for n, group in enumerate(GROUPS)]).encode()
    assert list(gda.read_dataset(contents, turned=True).y) == GROUPS


def test_numbers_inside_labels_do_not_make_the_space_a_separator():
    data = gda.read_dataset(b"site,label\n" + b"east,kind 8\nnorth,kind 10\neast,kind 10\n" * 3)
    assert data.class_choices == ("kind 10", "kind 8")


def test_header_may_omit_the_leading_label_column():
    assert_matches_frame(gda.read_dataset(build_csv(FRAME.set_index("Art"), index=True, index_label=False).encode()))


def test_grouped_headings_do_not_transpose_a_labeled_table():
    text = ",left,left,left,left,right,right,right,right,right\n" + GENES.assign(y=[0, 1] * 15).to_csv()
    assert gda.read_dataset(text.encode()).X.shape == (30, 8)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac_roman"])
def test_encoding_is_never_guessed(encoding):
    contents = build_csv().encode(encoding)
    with pytest.raises(gda.GDAError, match="encoding") as error:
        gda.read_dataset(contents)
    assert {"encoding": encoding} in [remedy.change for remedy in error.value.remedies]
    assert_matches_frame(gda.read_dataset(contents, encoding=encoding))


@pytest.mark.parametrize(
    ("contents", "options", "cause", "code"),
    [
        ("", {}, "empty", "too_few_rows"),
        (build_csv(), {"encoding": "hex"}, "no text encoding called hex", "invalid_encoding"),
        (build_csv().replace("Gentoo", "Gen\0too"), {}, "NUL", "invalid_encoding"),
        (build_csv().replace("Adélie", '"Adélie', 1), {}, "quotation mark on line 2", "invalid_layout"),
        (build_csv(sep=":"), {}, "separator", "invalid_layout"),
        ("PK\x03\x04 and no more", {}, "workbook", "damaged_file"),
        ("PAR1\x15 and no more", {}, "Parquet", "damaged_file"),
    ],
    ids=range(7),
)
def test_unreadable_text_raises_with_cause_and_code(contents, options, cause, code):
    with pytest.raises(gda.GDAError, match=cause) as error:
        gda.read_dataset(contents.encode(), **options)
    assert error.value.code == code


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
def test_data_sheet_is_detected(engine):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine=engine) as workbook:
        pd.DataFrame({"About": ["Collected in", 2024]}).to_excel(workbook, sheet_name="Read me")
        FRAME.describe().to_excel(workbook, sheet_name="Summary")
        titled = [
            ["Field season", *[None] * 4],
            [None] * 5,
            [None, *FRAME],
            *([None, *row] for row in FRAME.to_numpy()),
        ]
        pd.DataFrame(titled).to_excel(workbook, sheet_name="Data", header=False, index=False, startrow=1, startcol=1)
    data = gda.read_dataset(file)
    assert_matches_frame(data)
    assert (data.table.sheets, data.table.line_numbers[0]) == (("Read me", "Summary", "Data"), 5)
    assert len(read_table(file, ParseOptions(sheet="Summary"))) == 8


def test_error_cells_and_numbers_stored_as_text():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in [list(FRAME), *FRAME.astype({"mass": str}).to_numpy().tolist(), ["#DIV/0!", 1, 2, "Gentoo"]]:
        workbook.active.append(row)
    workbook.save(file)
    data = gda.read_dataset(file)
    assert_array_equal(data.X, [*FRAME.iloc[:, :3].to_numpy(), [np.nan, 1, 2]])
    assert "“#DIV/0!” on line 14" in join_notes(data)


def test_vertically_merged_label_applies_to_each_row():
    file = io.BytesIO()
    FRAME.rename_axis("id").set_index("Art", append=True).swaplevel().to_excel(file)
    assert_matches_frame(gda.read_dataset(file))


@pytest.mark.parametrize(
    "frame", [FRAME, SUBSET, FRAME.set_index("Art"), FRAME.astype({"Art": "category", "seeds": "Int8"})], ids=range(4)
)
def test_parquet_and_dataframe_match_the_source(frame):
    assert_matches_frame(gda.read_dataset(frame.to_parquet()))
    assert_matches_frame(gda.read_dataset(frame))


def test_unsupported_parquet_columns_are_noted():
    data = gda.read_dataset(FRAME.assign(photo=b"\xff", track=[np.ones(2)] * 12, at=pd.Timestamp(0)).to_parquet())
    assert_matches_frame(data)
    assert all(f"“{name}”" in join_notes(data) for name in ("photo", "track", "at"))


def test_parquet_view_types_are_read_or_noted():
    file, table = io.BytesIO(), pa.table(FRAME.iloc[:, :3])
    table = table.append_column("Art", pa.array(FRAME.Art.tolist(), pa.string_view()))
    pq.write_table(table.append_column("photo", pa.array([b"\xff"] * 12, pa.binary_view())), file)
    data = gda.read_dataset(file)
    assert_matches_frame(data)
    assert "“photo”" in join_notes(data)


def test_dataframe_accepts_any_dtype():
    days = pd.date_range("2020", periods=12)
    others = {
        "took": days - days[0],
        "month": days.to_period("D"),
        "zoned": days.tz_localize("UTC"),
        "band": pd.cut(FRAME.seeds, 3),
        "wave": np.arange(12) * 1j,
        "half": FRAME.width.astype("float16"),
        "sparse": pd.arrays.SparseArray(FRAME.width),
        "huge": [10**30, 1] * 6,
        "mixed": [1, "a", None] * 4,
        "price": [Decimal("1.50")] * 12,
        "raw": pd.Categorical([b"\xff"] * 12),
    }
    data = gda.read_dataset(FRAME.assign(**others), "Art", FEATURES)
    assert_matches_frame(data)
    assert [column.name for column in data.columns[4:]] == list(others)


def test_transposed_dataframe_uses_its_index_as_feature_names():
    assert_array_equal(gda.read_dataset(GENES.set_axis(GROUPS, axis=1), turned=True).X, GENES.T)


def get_encoding_labels(contents):
    with pytest.raises(gda.GDAError, match="encoding") as error:
        gda.read_dataset(contents)
    return {remedy.change["encoding"]: remedy.label for remedy in error.value.remedies}


@pytest.mark.parametrize(("encoding", "word"), [("cp1250", "dąb"), ("gb18030", "橡树"), ("utf-16", "chêne")])
def test_encoding_remedy_shows_a_non_ascii_line(encoding, word):
    text = "x,tree\r\n" + "1.5,pine\r\n" * 40_000 + f"2.5,{word}\r\n"
    assert get_encoding_labels(text.encode(encoding))[encoding].endswith(f": “2.5,{word}”")


def test_encoding_excerpt_of_a_long_line_is_short():
    label = get_encoding_labels(("1," * 500 + "chêne" + ",2" * 500).encode("cp1252"))["cp1252"]
    assert "chêne" in label
    assert len(label) < 80


def test_encoding_that_cannot_decode_the_file_is_not_offered():
    assert "cp1252" not in get_encoding_labels("x,tree\n1,Ťis\n".encode("cp1250"))  # 0x8D is unassigned in cp1252
