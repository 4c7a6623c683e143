"""The notes shown with downloads and with the spreadsheet formula."""

import pytest

from tests.support.paths import DATA_DIRECTORY

SIGNED_LABELS = (DATA_DIRECTORY / "files" / "signed_labels.csv").read_bytes()
TABLE = b"name,x,label\nu,-1.5,a\nv,-0.5,a\nw,0.25,a\nx,1.5,b\ny,2.5,b\nz,4,b\n"


@pytest.mark.parametrize(
    ("table", "escaped"),
    [(SIGNED_LABELS, "'+ve"), (TABLE.replace(b"\nv", b"\n@v"), "'@v"), (TABLE.replace(b"name", b"=n"), "'=n")],
    ids=["class", "cell", "heading"],
)
def test_predict_reports_an_escaped_cell(app, table, escaped):
    page = app("predict", table, case_source="fitted")
    assert "leading apostrophe" in page.text
    assert escaped.encode() in page.download_file("Predictions")


def test_predict_has_no_escape_note_for_negative_numbers(app):
    assert "apostrophe" not in app("predict", TABLE, case_source="fitted").text


def test_r_download_reports_an_escaped_class(app):
    assert "The R code removes it" in app("fit", SIGNED_LABELS).open_tab("fit", "Report and code").text


def test_toggle_switches_the_formula_to_decimal_commas(app):
    page = app("fit", TABLE).open_tab("fit", "Equations")
    assert ',"a")' in page.text or ',"b")' in page.text
    page.find_widget("toggle", "My spreadsheet uses decimal commas").set_value(True)
    assert ');"")' in page.open_tab("fit", "Equations").text


def test_unavailable_formula_shows_reason(app):
    page = app("fit", TABLE.replace(b"-1.5", b"(1.5)")).open_tab("fit", "Equations")
    assert "There is no spreadsheet formula" in page.text


@pytest.mark.parametrize("name", ["fit", "evaluate", "predict"])
def test_page_does_not_describe_a_selection_without_effect(app, name):
    assert "chosen feature" not in app(name, TABLE, select=9).text


def test_table_download_reports_an_escaped_class(app):
    assert "leading apostrophe" in app("fit", SIGNED_LABELS).open_tab("fit", "Estimates").text
