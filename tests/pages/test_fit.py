"""The Fit page: the column editor, the fit options and the view options."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from gda.errors import GDAError
from gda.ui.panels import columns
from tests.support.page_tables import encode_csv, make_frame

TABS = ["Columns", "Estimates", "Features", "Equations"]


def make_clinic_table(row_count=120):
    rng, sick = np.random.default_rng(0), np.arange(row_count) % 2
    table = pd.DataFrame(
        {
            "patient id": np.arange(row_count) + 1,
            "dose": np.exp(rng.normal(sick)).round(3),
            "pressure": rng.normal(80 + 5 * sick, 8).round(),
            "ward": rng.integers(1, 4, row_count),
            "smoker": rng.choice(["never", "former", "current"], row_count),
            "outcome": np.where(sick, "sick", "well"),
        }
    )
    table.loc[[3, 10, 50], "pressure"] = -99
    return table


def get_editor_rows(page):
    """Return the HTML of each row of the column editor, by column name."""
    [table] = [element for element in page.test.get("bidi_component") if element.proto.component_name == "gda_columns"]
    rows = re.findall(r"<tr><th>(.*?)</th>(.*?)</tr>", json.loads(table.proto.json)["html"])
    return dict(rows[1:])


def set_popover_widget(page, popover, kind, label, value):
    page.test.session_state[popover] = True
    page.run_script().find_widget(kind, label).set_value(value)
    page.test.session_state[popover] = True
    return page.run_script()


def edit_cell(page, *cell):
    columns.apply_cell_edit(page.workspace, *cell)
    return page.run_script()


def test_page_summarizes_dataset_and_estimates(app):
    table = make_clinic_table()
    page = app("fit", encode_csv(table))
    assert "120 rows, 4 features and 2 classes of “outcome”" in page.text
    sick = table.loc[table["outcome"] == "sick", "dose"]
    assert f"{sick.mean():.2f} ± " in page.scenes[0]["readout"]
    assert "δ" not in page.scenes[0]["readout"]
    assert "Horizontal" not in page.scenes[0]["controls"]


def test_column_editor_summarizes_each_column(app):
    rows = get_editor_rows(app("fit", encode_csv(make_clinic_table())))
    assert "row numbers or IDs" in rows["patient id"]
    assert "3 (2%)" in rows["pressure"]
    assert 'value="-99"' in rows["pressure"]
    assert rows["dose"].count("<path") == 2


def select_label(page, name):
    page.find_widget("selectbox", "Label").select(name)
    return page.run_script()


@pytest.fixture
def clinic_page(app):
    return app("fit", encode_csv(make_clinic_table()))


def test_column_editor_makes_a_number_a_category(clinic_page):
    assert edit_cell(clinic_page, "ward", "type", "category").workspace.study.model.codings["ward"] == ("1", "2", "3")


def test_column_editor_sets_a_transform(clinic_page):
    assert "log(dose)" in edit_cell(clinic_page, "dose", "transform", "log").workspace.study.model.terms
    assert "Used as log(dose)" in get_editor_rows(clinic_page)["dose"]


def test_column_editor_clears_and_sets_missing_codes(clinic_page):
    assert not edit_cell(clinic_page, "pressure", "missing", "").workspace.study.model.has_missing_values
    dataset = edit_cell(clinic_page, "pressure", "missing", "-99 0").workspace.study.data.dataset
    assert dataset.missing == {"pressure": (-99, 0)}


def test_column_editor_excludes_a_feature(clinic_page):
    model = edit_cell(clinic_page, "dose", "feature", False).workspace.study.model
    assert model.features == ("pressure", "ward", "smoker")


def test_label_menu_changes_the_classes(clinic_page):
    assert select_label(clinic_page, "smoker").workspace.study.model.classes.tolist() == ["current", "former", "never"]


def test_note_remedies_clear_missing_code_and_drop_categories(app):
    page = app("fit", encode_csv(make_clinic_table()))
    page.test.toggle(key="all notes").set_value(True)
    assert not page.run_script().click_button("Read -99 as measured").workspace.study.model.has_missing_values
    assert page.click_button("Use numbers only").workspace.study.model.features == ("dose", "pressure", "ward")


def test_column_editor_searches_wide_table_after_fit_error(app):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3_000)).round(2)).add_prefix("gene ")
    page = app("fit", encode_csv(table.assign(tumour=list("ab") * 6)))
    assert len(get_editor_rows(page)) == 30
    assert "tumour" in get_editor_rows(page)
    assert page.click_button("Untick all").test.error
    assert edit_cell(page, "gene 7", "feature", True).workspace.study.model.features == ("gene 7",)
    assert list(get_editor_rows(page.type_text("Find columns", "Gene 29, gene 2999"))) == ["gene 29", "gene 2999"]
    assert page.click_button("Use only these").workspace.study.model.features == ("gene 29", "gene 2999")


@pytest.mark.parametrize(
    ("text", "codes"),
    [("-9,-99", (-9, -99)), ("98, 99", (98, 99)), ("−9 999", (-9, 999)), ("not known; 0", ("not known", 0)), (" ", ())],
)
def test_parse_missing_codes_accepts_common_separators(text, codes):
    assert columns.parse_missing_codes(text, ".") == codes


def test_parse_missing_codes_comma_depends_on_decimal_mark():
    assert columns.parse_missing_codes("99,9", ",") == (99.9,)
    with pytest.raises(GDAError, match="98,99") as raised:
        columns.parse_missing_codes("98,99", ".")
    assert raised.value.code == "invalid_value"


def test_options_popover_sets_fit_options(app):
    page = app("fit", encode_csv(make_clinic_table()))
    set_popover_widget(page, "options", "button_group", "Transform skewed columns", "power")
    set_popover_widget(page, "options", "button_group", "Clusters in each class", 2)
    set_popover_widget(page, "options", "selectbox", "Features to keep", "The best few, one by one")
    set_popover_widget(page, "options", "text_input", "How many", "3")
    set_popover_widget(page, "options", "toggle", "Robust: give outliers less weight", True)
    assert page.workspace.study.model.recipe.options == {
        "transform": "power",
        "select": 3,
        "components": 2,
        "robust": True,
    }


def test_view_selects_other_canonical_axes(app):
    rng, codes = np.random.default_rng(0), np.arange(240) % 12
    table = pd.DataFrame(rng.normal(size=(240, 5)) + rng.normal(size=(12, 5))[codes]).add_prefix("f")
    page = app("fit", encode_csv(table.assign(site=[f"site {code + 1}" for code in codes])))
    [panel] = set_popover_widget(page, "view", "selectbox", "Up", "Axis 4").scenes[0]["panels"]
    assert panel["layout"]["yaxis"]["title"]["text"].startswith("Canonical axis 4")
    assert [trace["name"] for trace in panel["traces"] if "name" in trace] == [f"site {n}" for n in range(1, 13)]


SHAPES = {
    "transformed": (encode_csv(make_clinic_table()), {"kind": "qda", "transform": "power"}),
    "clusters": (encode_csv(make_clinic_table()), {"components": 2, "robust": True}),
    "one category": (encode_csv(make_clinic_table()), {"features": ("smoker",)}),
    "a number and a category": (
        encode_csv(make_clinic_table()),
        {"features": ("pressure", "smoker"), "kind": "naive_bayes"},
    ),
    "one feature": (encode_csv(make_clinic_table()), {"select": 1}),
    "many classes": (encode_csv(make_frame(400, 2, 40)), {"kind": "naive_bayes"}),
    "wide": (encode_csv(make_frame(20, 400, 2)), {"kind": "qda"}),
    "a class of one": (encode_csv(make_frame()) + b"1,2,3,alone\n", {}),
    "a zero prior": (encode_csv(make_frame()), {"priors": [0, 0, 1]}),
    "mixed units": (
        encode_csv(make_frame().eval("f0 = f0 * 1e-9\nf1 = f1 + 1.7e9\nsum = f2 * 2")),
        {"kind": "qda", "pooling": 0.3},
    ),
    "equal means": (
        encode_csv(pd.DataFrame(np.tile(np.eye(4, 3), (2, 1)), columns=list("uvw")).assign(y=list("aaaabbbb"))),
        {},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_tab_renders_for_each_table_shape(app, shape):
    table, changes = SHAPES[shape]
    page = app("fit", table, **changes)
    for title in TABS:
        assert not page.open_tab("fit", title).test.error
        assert "Held-out error" in page.text
        assert " nan" not in page.text


def test_parse_options_are_shown_when_reading_fails(app):
    table = encode_csv(make_frame()).replace(b"c1", "é".encode("cp1252"))
    page = app("fit", table)
    page.select_option(
        "Encoding", next(name for name in page.find_widget("selectbox", "Encoding").options if "Western" in name)
    )
    assert "é" in page.workspace.study.model.classes


def test_parse_options_are_hidden_for_readable_file(app):
    assert "Encoding" not in [element.label for element in app("fit", encode_csv(make_frame())).test.selectbox]


def test_label_menu_lists_every_candidate(app):
    rng = np.random.default_rng(0)
    table = make_frame().drop(columns="label").assign(**{name: rng.choice(["p", "q"], 60) for name in ("u", "v", "w")})
    page = app("fit", encode_csv(table[["f0", "u", "v", "w", "f1"]]))
    other_labels = sorted({"u", "v", "w"} - set(page.workspace.study.data.dataset.label))
    assert "that is a guess" in page.text
    assert sorted(page.find_widget("selectbox", "Label").options) == ["u", "v", "w"]
    assert select_label(page, other_labels[1]).workspace.study.data.dataset.label == (other_labels[1],)


def test_label_menu_replaces_invalid_label(app):
    page = app("fit", encode_csv(make_clinic_table()), label="dose")
    assert page.test.error
    assert not select_label(page, "smoker").test.error


def test_label_menu_lists_numeric_column_of_wide_table(app):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 301)).round(2)).add_prefix("g")
    page = app("fit", encode_csv(table.assign(g150=np.arange(12) % 2)))
    assert select_label(page, "g150").workspace.study.data.dataset.label == ("g150",)


def test_note_remedy_merges_labels(app):
    page = app("fit", encode_csv(make_frame()).replace(b"c1\n", b"C1\n", 5)).click_button("Merge them")
    assert page.workspace.study.model.classes.tolist() == ["c0", "c1", "c2"]


def test_large_table_is_fully_fitted_and_subsampled_for_plot(app):
    assert (
        "All 6,000 rows are used; a stratified sample of 1,200 is drawn"
        in app("fit", encode_csv(make_frame(6000))).text
    )


def test_classes_with_the_same_file_name_each_have_a_download(app):
    table = make_frame().replace({"c0": "α", "c1": "β", "c2": "γ"})
    page = app("fit", encode_csv(table), kind="qda").open_tab("fit", "Estimates")
    assert sum("Covariance of" in (element.key or "") for element in page.test.button) == 3


def test_transposed_table_keeps_sample_names(app):
    samples = [f"{group}_{number}" for group in ("ctrl", "ko") for number in range(1, 7)]
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 12)), columns=samples)
    genes.insert(0, "gene", [f"G{number}x" for number in range(40)])
    page = app("fit", encode_csv(genes))
    assert "If these are your samples, transpose the table" in page.text
    page.click_button("Transpose the table: the cases are in columns")
    line, name = re.search(r"Line (\d+) \(ID (\w+)\), labelled", page.text).groups()
    assert name == genes.columns[int(line) - 1]
    assert "mean ± SD" in page.text
