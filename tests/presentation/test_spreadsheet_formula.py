"""The spreadsheet formula is recalculated by LibreOffice Calc, and must give the model's decisions."""

import io
import os
import re
import shutil
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gda import GDAError
from gda.core.decision import Rule
from gda.data.cases import match_model
from gda.presentation.codegen.spreadsheet_formula import build_formula
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs
from tests.support.libreoffice import append_to_text_file, append_to_workbook, recalculate_formulas
from tests.support.paths import DATA_DIRECTORY

requires_calc = pytest.mark.skipif(
    not shutil.which("soffice") and not os.environ.get("CI"), reason="LibreOffice Calc is not installed"
)

FILES = DATA_DIRECTORY / "files"
ROW_COUNT = 60
CLASS_INDICES = np.arange(ROW_COUNT) % 2
RNG = np.random.default_rng(0)
X, Z = RNG.normal(20 + 3 * CLASS_INDICES, 3).round(1), RNG.normal(CLASS_INDICES).round(2)
FLAGS = RNG.random(ROW_COUNT) < 0.25 + 0.5 * CLASS_INDICES
LEVEL_INDICES = FLAGS + (RNG.random(ROW_COUNT) < 0.4).astype(int)
LABELS = np.array(["a", "b"])[CLASS_INDICES].tolist()
LONG_TEXT = 'long "name", ' * 30 + "end"


def format_cells(template, decimal, values=X):
    return [template.format(value).translate(str.maketrans(".,", ".," if decimal == "." else ",.")) for value in values]


def replace_first(cells, *replacements):
    return [*replacements, *cells[len(replacements) :]]


def select_levels(*levels):
    return [levels[index] for index in (FLAGS.astype(int) if len(levels) == 2 else LEVEL_INDICES)]


def build_study(contents, name="table.csv", **options):
    return Study(StudyInputs.from_file(SourceFile(name, contents))).apply_changes(**options)


def build_text_study(cells, decimal=".", labels=LABELS, title="", **options):
    table = pd.DataFrame({"x": cells, "z": format_cells("{}", decimal, Z), "label": labels})
    contents = title + table.to_csv(index=False, sep="," if decimal == "." else ";")
    return build_study(contents.encode(), label="label", features=("x", "z"), **options)


def build_workbook_study(cells, number_format="General", **options):
    """The table starts at C4, under a title."""
    workbook, output = openpyxl.Workbook(), io.BytesIO()
    workbook.active["C1"] = "Survey"
    for row, values in enumerate([("x", "z", "label"), *zip(cells, Z.tolist(), LABELS, strict=True)], 4):
        for column, value in zip((3, 5, 6), values, strict=True):
            workbook.active.cell(row, column, value)
        workbook.active.cell(row, 3).number_format = number_format
    workbook.save(output)
    return build_study(output.getvalue(), "table.xlsx", label="label", features=("x", "z"), **options)


def build_wide_study(feature_count, decimal="."):
    values = np.random.default_rng(1).normal(0.1 * CLASS_INDICES[:, None], size=(ROW_COUNT, feature_count)).round(3)
    table = pd.DataFrame(values).add_prefix("x").assign(label=LABELS)
    contents = table.to_csv(index=False, sep="," if decimal == "." else ";", decimal=decimal)
    return build_study(contents.encode(), label="label", kind="diagonal_lda", turned=False)


@cache
def build_text_studies(decimal):
    numbers, percents = format_cells("{}", decimal), format_cells("{}%", decimal)
    skewed = format_cells("{:.3f}", decimal, np.exp(X / 3))
    unlabeled = replace_first(LABELS, "", "")
    cases = {
        "missing_markers": (replace_first(numbers, "", "NA", ".", "-", "n.d.", "<5", "#N/A", " ", "inf"), {}),
        "title_rows": (numbers, {"title": "Survey\n\n"}),
        "spaces": (format_cells("  {} ", decimal), {}),
        "no_break_spaces": (format_cells("{}\u00a0", decimal), {}),
        "units": (replace_first(format_cells("{} mm", decimal), "", "2 cm", numbers[2], "mm", "21 MM"), {}),
        "thousands": (format_cells("{:,.1f}", decimal, 100 * X), {}),
        "thousands_and_units": (format_cells("{:,.1f} g", decimal, 100 * X), {}),
        "currency": (format_cells("${}", decimal), {}),
        "unicode_minus": (format_cells("−{}", decimal), {}),
        "exponents": (format_cells("{:.4e}", decimal, 1e-12 * X), {}),
        "percents": (replace_first(percents, ""), {}),
        "spaced_percents": (format_cells("{} %", decimal), {}),
        "percent_points": (replace_first(percents, "-99"), {"percent_points": True, "missing": {"x": [-99]}}),
        "missing_codes": (replace_first(numbers, "-99", "999", "none"), {"missing": {"x": [-99, 999]}}),
        "log": (replace_first(skewed, "0", "-2"), {"transform": {"x": "log"}, "labels": unlabeled}),
        "power": (replace_first(skewed, "0", "90000"), {"transform": "power", "labels": unlabeled}),
        "unsure_band": (numbers, {"rule": Rule.from_threshold(1, 0.4, certainty=0.7)}),
        "priors": (numbers, {"priors": [0.8, 0.2]}),
        "levels": (replace_first(select_levels("Aa", "AA", "a*"), "", " Aa ", "AA\u00a0", "NA"), {}),
        "unseen_level": (replace_first(select_levels("u", "v", "w"), "moon"), {"labels": unlabeled}),
        "level_missing_code": (replace_first(select_levels("u", "v", "w"), "refused"), {"missing": {"x": ["refused"]}}),
        "booleans": (replace_first(select_levels("FALSE", "TRUE"), ""), {}),
        "lower_case_booleans": (replace_first(select_levels("false", "true"), ""), {}),
        "german_booleans": (replace_first(select_levels("FALSCH", "WAHR"), ""), {}),
        "numeric_levels": (replace_first(select_levels("0", "02", f"2{decimal}50"), ""), {"categories": ("x",)}),
        "convertible_levels": (select_levels("5%", "1/2", "10-19"), {"categories": ("x",)}),
        "long_literals": (select_levels(LONG_TEXT, "v"), {"labels": [LONG_TEXT, "b.c"] * (ROW_COUNT // 2)}),
    }
    studies = {name: build_text_study(cells, decimal, **options) for name, (cells, options) in cases.items()}
    return studies | {"wide": build_wide_study(200, decimal)}


@cache
def build_workbook_studies():
    return {
        "birds": build_study((FILES / "birds_from_column_b.xlsx").read_bytes(), "birds.xlsx"),
        "units": build_workbook_study(replace_first(format_cells("{} mm", "."), 20.5, None)),
        "booleans": build_workbook_study(replace_first(FLAGS.tolist(), None)),
        "boolean_text": build_workbook_study(select_levels("false", "true")),
        "percent_format": build_workbook_study((X / 100).tolist(), "0%"),
        "percent_text": build_workbook_study(format_cells("{}%", "."), percent_points=True),
        "numeric_levels": build_workbook_study(replace_first(select_levels(0, 1.5, 2), None, "2"), categories=("x",)),
        "numbers_as_text": build_workbook_study(replace_first(X.tolist(), " 19 ", "-99"), missing={"x": [-99]}),
    }


def compute_expected(study):
    """Return the model's decision by sheet row, with "" where a value is missing."""
    model, table = study.model, study.table_source.table
    features = match_model(table, model).X
    decisions = [name or "unsure" for name in model.decide(features)]
    assert len(set(decisions)) > 1
    decisions = np.where(np.isnan(model.encode(features)).any(axis=1), "", decisions)
    return dict(zip(table.line_numbers.tolist(), decisions.tolist(), strict=True))


def build_sheet(study, decimal):
    file, table, formula = study.table_source.file, study.table_source.table, build_formula(study, 1, 0, decimal).text
    if file.name.endswith(".xlsx"):
        return append_to_workbook(file.contents, formula, table.line_numbers.tolist())
    return append_to_text_file(file.contents, table.layout.separator, formula, table.line_numbers.tolist())


def find_mismatches(studies, columns):
    """Return {study name: [(row, actual, expected), …]} for the studies with a mismatched cell."""
    mismatches = {
        name: [(row, columns[name][row - 1], value) for row, value in compute_expected(study).items()]
        for name, study in studies.items()
    }
    return {
        name: mismatched_cells
        for name, cells in mismatches.items()
        if (mismatched_cells := [c for c in cells if c[1] != c[2]])
    }


@requires_calc
@pytest.mark.parametrize("detect_special_numbers", [False, True])
@pytest.mark.parametrize(("locale", "decimal"), [("en-US", "."), ("de-DE", ",")])
def test_formula_entered_beside_a_text_file_gives_the_model_decisions(
    locale, decimal, detect_special_numbers, tmp_path
):
    studies = build_text_studies(decimal)
    files = {f"{name}.csv": build_sheet(study, decimal) for name, study in studies.items()}
    assert find_mismatches(studies, recalculate_formulas(files, tmp_path, locale, detect_special_numbers)) == {}


@requires_calc
@pytest.mark.parametrize("locale", ["en-US", "de-DE"])
def test_formula_stored_in_a_workbook_gives_the_model_decisions(locale, tmp_path):
    studies = build_workbook_studies()
    files = {f"{name}.xlsx": build_sheet(study, ".") for name, study in studies.items()}
    assert find_mismatches(studies, recalculate_formulas(files, tmp_path, locale)) == {}


@requires_calc
@pytest.mark.parametrize(("locale", "decimal"), [("en-US", "."), ("de-DE", ",")])
def test_formula_for_files_with_decimal_points_matches_scikit_learn(locale, decimal, tmp_path):
    paths = [FILES / "birds_empty_column.csv", FILES / "birds_with_units.csv"]
    files = {path.name: build_sheet(build_study(path.read_bytes()), decimal) for path in paths}
    columns = recalculate_formulas(files, tmp_path, locale)
    for path in paths:
        table = pd.read_csv(path, dtype=str).filter(["wing", "tarsus", "bill", "mass", "sex"])
        labels, features = table.pop("sex"), table.replace(" mm", "", regex=True).astype(float)
        expected = LinearDiscriminantAnalysis(solver="lsqr").fit(features, labels).predict(features)
        assert columns[path.stem][1:] == expected.tolist()


@requires_calc
def test_formula_is_blank_in_a_declared_missing_range(tmp_path):
    table = pd.DataFrame({"x": replace_first(X.tolist(), 900, 950, 999), "label": LABELS})
    pyreadstat.write_sav(table, tmp_path / "table.sav", missing_ranges={"x": [{"lo": 900, "hi": 999}]})
    formula = build_formula(build_study((tmp_path / "table.sav").read_bytes(), "table.sav"), 1, 0, ".").text
    sheet = append_to_text_file(table.to_csv(index=False).encode(), ",", formula, range(2, ROW_COUNT + 2))
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X[3:, None], LABELS[3:]).predict(X[3:, None])
    assert recalculate_formulas({"table.csv": sheet}, tmp_path, "en-US")["table"][1:] == ["", "", "", *expected]


def test_decimal_comma_formula_leaves_string_literals_unchanged():
    contents = b'x;label\n-0,1875;"a, ""b""."\n0,3125;"a, ""b""."\n0,3125;c\n0,8125;c\n'
    formula = build_formula(build_study(contents, label="label"), 1, 0, ",")
    assert formula.text == '=IFERROR(IF(8*VALUE(TRIM(A2))>2,5;"c";"a, ""b"".");"")'


@pytest.mark.parametrize("name", ["wide", "long_literals"])
def test_formula_is_within_excel_limits(name):
    text = build_formula(build_text_studies(".")[name], 1, 0, ".").text
    string_literal = r'"((?:[^"]|"")*)"'
    assert len(text) <= 8192
    assert max(map(len, re.findall(string_literal, text))) <= 255
    assert re.sub(string_literal, "", text).count(",") < 255


@pytest.mark.parametrize("feature_count", [260, 500])
def test_formula_over_the_length_limit_raises(feature_count):
    with pytest.raises(GDAError, match="longer than Excel allows") as error:
        build_formula(build_wide_study(feature_count), 0, 1, ".")
    assert error.value.code == "limit_exceeded"


@pytest.mark.parametrize("cell", ["(5)", "5-", "1/2", "TRUE"])
def test_cell_that_a_spreadsheet_may_parse_differently_is_named(cell):
    with pytest.raises(GDAError, match=re.escape(f"“{cell}” in “x”, on line 2")):
        build_formula(build_text_study(replace_first(format_cells("{}", "."), cell)), 0, 1, ".")


@pytest.mark.parametrize("percent_points", [False, True])
def test_bare_number_among_percents_raises(percent_points):
    study = build_text_study(replace_first(format_cells("{}%", "."), "17.2"), percent_points=percent_points)
    with pytest.raises(GDAError, match=r"“17\.2” in “x”"):
        build_formula(study, 0, 1, ".")


@pytest.mark.parametrize("levels", [("01", "1", "u"), ("TRUE", "true", "u")])
def test_levels_that_a_spreadsheet_merges_raise(levels):
    with pytest.raises(GDAError, match="“x” as one value") as error:
        build_formula(build_text_study(select_levels(*levels), categories=("x",)), 0, 1, ".")
    assert error.value.code == "unsupported_operation"


def test_formula_starts_in_row_2_for_a_format_without_a_header_line():
    table = pd.DataFrame({"x": [-3, -1, -1, 1], "label": list("aabb")})
    formula = build_formula(build_study(table.to_parquet(), "table.parquet"), 1, 0, ".")
    assert "TRIM(A2)" in formula.text
    assert "row 2" in formula.note
