"""Selection of columns, rows and labels, and the remedies of its errors and notes."""

import msgspec
import numpy as np
import pandas as pd
import pytest

import gda
from gda.data.column_options import ColumnOptions
from gda.data.column_summary import summarize_columns
from gda.data.table import read_table

BASE = pd.DataFrame(
    {
        "x": [0.4, 2.8, 1.2, 0.9, 3.1, 4.5, 2.7, 3.9, 1.6, 4.0, 0.7, 3.3],
        "z": [12.5, 11.2, 14.0, 13.5, 9.7, 10.5, 8.2, 11.5, 12.7, 9.5, 13.2, 10.2],
        "group": ["a"] * 6 + ["b"] * 6,
    }
)


def build_csv(extra_lines="", **columns):
    return (BASE.assign(**columns).to_csv(index=False, lineterminator="\n") + extra_lines).encode()


def join_notes(data):
    return " ".join(map(str, data.notes))


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", range(1, 13), "IDs"),
        ("plant", range(101, 113), "IDs"),
        ("plant", range(12, 0, -1), "IDs"),
        ("plant", [7, 2, 11, 4, 9, 1, 12, 5, 3, 10, 6, 8], "IDs"),
        ("PatientID", [17, 18, 230, 231, 41, 45, 9, 2, 88, 70, 5, 6], "IDs"),
        ("tube", [f"{7 * n:04}" for n in range(12)], "IDs"),
        ("when", pd.date_range("2020", periods=12), "dates"),
        ("when", ["Jan 5, 2020", "Feb 17, 2021", "May 1, 2020"] * 4, "dates"),
        ("when", ["2020-01-05T10:00:00Z", "2021-01-05T10:00:00Z"] * 6, "dates"),
        ("date", range(45352, 45388, 3), "dates"),
        ("year", [2007, 2008, 2009] * 4, "dates"),
        ("who", [f"Smith, {letter}." for letter in "ABCDEFGHIJKL"], "free text"),
        ("Remarks", ["wet", None, "lame", None] * 3, "free text"),
        ("ticket", [f"PC {n}" if n % 3 == 0 else 17 * n * n + 1000 for n in range(12)], "free text"),
        ("set", ["Train", "Test"] * 6, "training and test"),
        ("is_train", [1, 1, 0] * 4, "training and test"),
        ("code", [7] * 6 + [3] * 6, "copy of the label"),
        ("alive", ["no"] * 6 + ["yes"] * 6, "copy of the label"),
        ("subgroup", ["a1"] * 3 + ["a2"] * 3 + ["b1"] * 6, "copy of the label"),
        ("lab", "Oslo", "same in every row"),
        ("rare", [1.5] + [None] * 11, "almost empty"),
        ("nothing", None, "empty"),
    ],
)
def test_excluded_column_is_named_with_its_reason(name, cells, reason):
    data = gda.read_dataset(build_csv(**{name: cells}))
    assert (data.features, data.label, len(data.y)) == (("x", "z"), ("group",), 12)
    assert (data.columns[-1].name, data.columns[-1].role) == (name, "left out")
    assert reason in data.columns[-1].exclusion_reason
    for dataset in (data, gda.read_dataset(build_csv(**{name: cells}), features=["z"])):
        assert any(reason in note.text and f"“{name}”" in note.text for note in dataset.notes)


def test_distinct_integers_without_a_header_are_measurements():
    assert gda.read_dataset(b"3750,181,a\n3800,186,a\n3250,195,b\n4675,190,b\n").X.shape == (4, 2)


def test_record_numbers_without_a_header_are_ids():
    ids = np.random.default_rng(0).integers(800_000, 90_000_000, 36)
    content = pd.concat([BASE] * 3).set_axis(ids).to_csv(header=False).encode()
    assert gda.read_dataset(content).features == ("Column 2", "Column 3")


def test_incomplete_rows_are_dropped_only_on_request():
    content = build_csv(u=BASE.x.mask(BASE.index % 3 == 0), v=BASE.z.mask(BASE.index % 3 == 1))
    data = gda.read_dataset(content)
    assert (data.X.shape, len(data.left_out())) == ((12, 4), 0)
    assert data.gaps.to_dict("index") == {"u": {"a": 2, "b": 2}, "v": {"a": 2, "b": 2}}
    assert "differ between" not in join_notes(data)
    complete = gda.read_dataset(content, gaps="drop")
    assert complete.X["x"].tolist() == BASE.x[2::3].tolist()
    assert complete.left_out()["column"].tolist() == ["u", "v"] * 4


def test_class_dependent_missingness_gets_a_note():
    frame = pd.concat([BASE] * 10, ignore_index=True)
    frame.loc[(frame.group == "a") & (frame.index % 2 == 0), "z"] = None
    assert "“z” has no value in 50% of “a” and 0% of “b”" in join_notes(gda.read_dataset(frame))


def test_coordinate_named_y_is_not_the_label():
    assert gda.read_dataset(b"x,y,pen\n1.5,1,a\n2.5,2,a\n3.5,1,b\n0.5,2,b\n").label == ("pen",)


@pytest.mark.parametrize(
    "levels", [["m", "f", "u"], ["TRUE", "FALSE", "FALSE"], ["0", "1", "3+"], ["<20", ">30", "None"]]
)
def test_text_with_few_values_is_a_category(levels):
    data = gda.read_dataset(build_csv("1.5,2.5,a,?\n", kind=levels * 4), label="group")
    assert data.X["kind"].tolist()[:-1] == levels * 4
    assert data.X["kind"].isna().sum() == 1
    assert data.codings == {"kind": tuple(sorted(set(levels)))}


def test_numbers_only_remedy_reverts_numeric_categories():
    content = build_csv(site=[1, 2, 10] * 4, sex=["m", "f"] * 6)
    data = gda.read_dataset(content, categories="site")
    assert data.codings == {"site": ("1", "10", "2"), "sex": ("f", "m")}
    numbers = gda.read_dataset(content, **{"categories": "site", **data.numbers_only_remedy.change})
    assert (numbers.features, numbers.codings, numbers.numbers_only_remedy) == (("x", "z", "site"), {}, None)
    assert "sex" in gda.read_dataset(content, numbers_only=True, with_features="sex").codings


def test_declared_category_keeps_numeric_codes_as_text():
    frame = BASE.assign(site=pd.Categorical([1, 2, 10] * 4))
    for source in (frame, frame.to_parquet()):
        assert gda.read_dataset(source).codings == {"site": ("1", "10", "2")}


def test_levels_come_from_training_rows_only():
    assert gda.read_dataset(build_csv("1.5,2.5,,u\n", sex=["m", "f"] * 6)).codings == {"sex": ("f", "m")}


@pytest.mark.parametrize("cell", ["<0.5", "#DIV/0!", "inf", "-Infinity", "1e999", "n.d.", "-", "1.2.3", "0x10"])
@pytest.mark.parametrize("line", [2, 8, 14])
def test_invalid_cell_is_missing_and_reported(cell, line):
    lines = build_csv().decode().splitlines()
    lines.insert(line - 1, f"{cell},1.5,a")
    data = gda.read_dataset("\n".join(lines).encode())
    assert data.X["x"].dropna().tolist() == BASE.x.tolist()
    assert data.X["z"][line - 2] == 1.5
    assert all(part in join_notes(data) for part in (f"line {line}", "“x”", cell))
    dropped = gda.read_dataset("\n".join(lines).encode(), gaps="drop")
    assert dropped.left_out()[["line", "column", "cell"]].to_numpy().tolist() == [[line, "x", cell]]


def test_column_mostly_below_detection_limit_is_numeric():
    data = gda.read_dataset(build_csv(lead=["<0.5", "<0.5", 1.25, "<0.5", "n.d.", 3.5] * 2))
    assert data.X["lead"].dropna().tolist() == [1.25, 3.5] * 2


def test_cell_in_another_unit_is_invalid():
    data = gda.read_dataset(build_csv("3 cm,1.5,a\n", x=BASE.x.map("{} mm".format)))
    assert data.X["x"].isna().tolist() == [False] * 12 + [True]
    assert "“3 cm” on line 14" in join_notes(data)


def test_line_numbers_count_blank_lines_and_quoted_newlines():
    data = gda.read_dataset(b'Title\n\nx,group\n1,"a\nb"\n\n2,c\n?,c\n3,c\n', gaps="drop")
    assert data.left_out()["line"].tolist() == [8]


def test_overlong_row_adds_no_class():
    data = gda.read_dataset(build_csv("1,5,2.5,a\n"))
    assert (data.class_choices, len(data.unlabelled)) == (("a", "b"), 0)
    assert data.left_out()[["line", "cell"]].to_numpy().tolist() == [[14, "a"]]


def test_rows_without_a_label_are_kept_for_prediction():
    data = gda.read_dataset(build_csv("1.5,2.5,\n3.5,4.5\n"))
    assert data.table.to_frame(data.unlabelled)["z"].tolist() == [2.5, 4.5]
    assert data.left_out()["reason"].tolist() == ["no label"] * 2


@pytest.mark.parametrize(
    "classes", [["None", "null"], ["01", "02"], ["1.1", "1.10"], ["+1", "-1"], ["0", "1"], ["10 mg", "5 mg"]]
)
def test_labels_keep_their_original_text(classes):
    assert list(gda.read_dataset(build_csv(group=classes * 6)).y) == classes * 6


def test_na_label_is_missing_unless_na_is_class():
    content = build_csv(group=["EU", "NA", "AS"] * 4)
    assert len(gda.read_dataset(content).unlabelled) == 4
    assert gda.read_dataset(content, na_is_class=True).class_choices == ("AS", "EU", "NA")


def test_merge_case_keeps_the_most_frequent_spelling():
    assert list(gda.read_dataset(build_csv("1.5,2.5,A\n"), merge_case=True).y) == [*BASE.group, "a"]


def test_two_column_label_supports_without_classes():
    data = gda.read_dataset(build_csv(sex=["m", "f"] * 6), ["group", "sex"], without_classes="b / m")
    assert data.y.value_counts().to_dict() == {"a / f": 3, "a / m": 3, "b / f": 3}


def test_column_names_match_case_insensitively():
    assert gda.read_dataset(build_csv(), "GROUP", without_features=" X").features == ("z",)


def test_apply_changes_extends_exclusions():
    changed = ColumnOptions(label=("a",), without_features=("x",)).apply_changes(
        {"without_features": ("z",), "label": None}
    )
    assert changed == ColumnOptions(without_features=("x", "z"))


@pytest.mark.parametrize(
    ("code", "message", "content", "options"),
    [
        ("invalid_label", "“x” is a continuous", build_csv(), {"label": "x"}),
        ("unknown_column", "no column “w”", build_csv(), {"features": ["w"]}),
        ("invalid_feature", "“group”.*it is the label", build_csv(), {"label": "group", "features": ["x", "group"]}),
        ("invalid_feature", "“site”.*neither numbers", build_csv(site="north"), {"features": ["x", "site"]}),
        ("invalid_feature", "“n” cannot be a category", build_csv(n=3), {"categories": "n"}),
        ("unknown_column", "no column “v”", build_csv(), {"missing": {"v": [0]}}),
        ("invalid_parameter", "gaps.*“keep” or “drop”.*“fill”", build_csv(), {"gaps": "fill"}),
        ("invalid_feature", "No feature is chosen", build_csv(), {"features": []}),
        (
            "invalid_label",
            "two columns at most.*“v”",
            build_csv(u=["m", "f"] * 6, v=["p", "q"] * 6),
            {"label": ["group", "u", "v"]},
        ),
        ("invalid_label", "only one class, “EU”", build_csv(group=["EU", "NA"] * 6), {}),
        ("too_few_rows", "No complete row.*“b”", build_csv(x=[1.5, 2.5, 0.5] * 2 + [None] * 6), {"gaps": "drop"}),
        ("invalid_layout", "only one column", build_csv(), {"separator": ";"}),
        (None, "one plain character", build_csv(), {"separator": "::"}),
        ("invalid_parameter", "decimal.*point or a comma.*“x”", build_csv(), {"decimal": "x"}),
        ("invalid_parameter", "skip.*negative.*-1", build_csv(), {"skip": -1}),
        (None, "no rows", build_csv(), {"skip": 500}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_remedy_resolves_its_error(code, message, content, options):
    with pytest.raises(gda.GDAError, match=message) as error:
        gda.read_dataset(content, **options)
    assert code in (None, error.value.code)
    assert error.value.remedies
    for remedy in error.value.remedies:
        assert len(gda.read_dataset(content, **{**options, **remedy.change}).y) == 12


def test_failing_remedy_is_not_offered():
    with pytest.raises(gda.GDAError, match="it is the label") as error:
        gda.read_dataset(build_csv(), "group", ["group"])
    assert (error.value.code, error.value.remedies) == ("invalid_feature", ())


def test_table_of_continuous_columns_has_no_label():
    with pytest.raises(gda.GDAError, match="No column looks like a label") as error:
        gda.read_dataset(build_csv(group=BASE.x * 2))
    assert error.value.code == "invalid_label"


@pytest.mark.parametrize(
    ("content", "expected_before", "expected_after"),
    [
        (b"x;group\n1,234;a\n2,345;a\n987;b\n1,500;b\n", (4, 1.234), (4, 1234)),
        (b'x,group\n"1,234",a\n"2,345",a\n987,b\n12,b\n', (4, 1234), (4, 1.234)),
        (b"1.5,a\n2.5,a\n3.5,b\n0.5,b\n", (4, 1.5), (3, 2.5)),
        (build_csv("1.5,2.5,NA\n"), (12, 0.4), (13, 0.4)),
        (build_csv("1.5,?,a\n" * 6), (18, 0.4), (12, 0.4)),
        (build_csv(x=BASE.x.map("{}%".format)), (12, 0.004), (12, 0.4)),
    ],
    ids=["decimal comma", "thousands", "header", "NA", "missing values", "percent"],
)
def test_note_remedy_changes_the_dataset(content, expected_before, expected_after):
    data = gda.read_dataset(content)
    [remedy] = [note.remedy for note in data.notes if note.remedy]
    changed = gda.read_dataset(content, **remedy.change)
    assert [(len(dataset.y), dataset.X.iloc[0, 0]) for dataset in (data, changed)] == [expected_before, expected_after]


def test_columns_are_summarized_under_invalid_options():
    columns = summarize_columns(read_table(build_csv(group=BASE.x * 2)), ColumnOptions(features=["x", "gone"]))
    assert [(column.role, column.type) for column in columns] == [("feature", "number"), *[("left out", "number")] * 2]


def test_column_options_round_trip_through_json():
    column_options = (
        ColumnOptions("group", missing={"x": [0, "n.d."]}, categories=["z"]).with_missing("z", []).with_feature("u")
    )
    assert msgspec.json.decode(msgspec.json.encode(column_options), type=ColumnOptions) == column_options
    assert column_options.missing == (("x", (0.0, "n.d.")), ("z", ()))


def test_column_derived_from_the_label_is_excluded():
    data = gda.read_dataset(build_csv(group=list("abc") * 4, feathers=[1, 0, 0] * 4), label="group")
    assert "copy of the label, or of part of it: “feathers”" in join_notes(data)


def test_spelling_variants_of_a_level_get_a_note():
    data = gda.read_dataset(build_csv(sex=["male", "Male.", "female"] * 4))
    assert "“Male.” and “male” in “sex”" in join_notes(data)
