"""Behavior common to the data pages: errors and remedies, Undo, the study file and the memory budget."""

import pytest

import gda
from gda.data import model_file
from gda.study import memory_budget
from gda.study.source_files import SourceFile
from tests.support.page_tables import encode_csv, make_frame
from tests.support.paths import DATA_DIRECTORY


def upload_file(page, name, contents):
    page.test.file_uploader[0].set_value((name, contents, "application/octet-stream"))
    return page.run_script()


ERROR_CASES = {
    "empty": (b"", {}, "empty"),
    "one class": (encode_csv(make_frame(class_count=1)), {}, "only one class"),
    "encoding": (encode_csv(make_frame()).replace(b"c1", "é".encode("cp1252")), {}, "encoding"),
    "continuous label": (encode_csv(make_frame()), {"label": "f1"}, "continuous"),
    "small class": ((DATA_DIRECTORY / "references" / "fgl.csv").read_bytes(), {"kind": "qda"}, "Tabl"),
    "constant in a class": (
        encode_csv(make_frame().assign(g=lambda t: t.f0**2 * (t.label != "c1"))),
        {"kind": "qda"},
        "does not vary",
    ),
    "classes excluded": (encode_csv(make_frame()), {"without_classes": ["c0", "c1"]}, "two classes"),
    "no features": (encode_csv(make_frame()), {"features": []}, "No feature"),
    "no such subject": (encode_csv(make_frame()), {"subject": "plot"}, "to name the subjects"),
}


@pytest.mark.parametrize("case", ERROR_CASES)
def test_error_names_cause_on_every_page_and_offers_working_remedies(app, case):
    table, changes, cause = ERROR_CASES[case]
    page = app("fit", table, unbiased=True, **changes)
    buttons = [button.label for button in page.test.button if (button.key or "").startswith("remedy")]
    assert buttons
    for label in buttons:
        assert "Held-out error" in page.click_button(label).text
        assert cause in page.click_button("Undo").test.error[0].value
    assert page.workspace.study.config.fit_options.unbiased
    assert all(cause in page.open_page(name).test.error[0].value for name in ("evaluate", "predict"))


def test_wide_table_is_shrunk_with_note(app):
    page = app("fit", encode_csv(make_frame(20, 40, 2)))
    assert not page.test.error
    assert "shrunk automatically" in page.text
    assert "Held-out error" in page.text


def test_undo_reverts_change_from_another_page(app):
    page = app("fit")
    assert page.find_widget("button", "Undo").disabled
    page.select_option("Model", "QDA").open_page("evaluate").click_button("Undo")
    assert page.find_widget("selectbox", "Model").value == "LDA"


def test_saved_study_reproduces_pages_in_new_session(app):
    first = app(
        "evaluate",
        encode_csv(make_frame()),
        kind="qda",
        priors=[0.2, 0.3, 0.5],
        test=SourceFile("test.csv", encode_csv(make_frame(200)[99:])),
    )
    second = upload_file(app("fit"), "table.gda", first.download_file("Save study"))
    for name in ("fit", "evaluate", "predict"):
        assert second.open_page(name).text == first.open_page(name).text
    assert second.open_page("evaluate").find_widget("button", "Stop testing on test.csv")


def test_damaged_study_file_keeps_current_study(app):
    page = app("fit", encode_csv(make_frame()), kind="qda")
    upload_file(page, "table.gda", page.download_file("Save study")[:-30])
    assert "This study file is damaged" in page.test.error[0].value
    assert page.workspace.study.model.recipe.kind == "qda"


def test_model_file_uploaded_on_fit_opens_predict(app):
    model = gda.fit(make_frame().drop(columns="label"), make_frame().label)
    page = upload_file(app("fit"), "field.json", model_file.serialize_model(model))
    assert page.test.title[0].value == "Predict"
    assert "field.json" in page.text


def test_repeated_identifier_is_default_subject_with_remedy(app):
    page = app("fit", encode_csv(make_frame().assign(Patient=[f"P{row // 3}" for row in range(60)])))
    assert "by subject" in page.text
    assert "leave-one-out" in page.click_button("Hold out single rows").text


def test_categorical_column_is_offered_as_subject(app):
    page = app("fit", encode_csv(make_frame().assign(site=[f"S{row // 12}" for row in range(60)])))
    assert "leave-one-subject-out" in page.click_button("Hold out each “site”").text


def test_hold_out_menu_shows_and_clears_detected_subject(app):
    page = app("evaluate", encode_csv(make_frame().assign(Patient=[f"P{row // 3}" for row in range(60)])))
    assert page.find_widget("selectbox", "Hold out").value == "Each Patient"
    page.find_widget("selectbox", "Hold out").select("Rows")
    assert page.run_script().workspace.study.data.subjects is None


def test_insufficient_memory_error_can_be_retried(app, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_memory_limit", memory_budget.get_resident_bytes)
    page = app("fit", encode_csv(make_frame(60_000)))
    assert "MB of memory" in page.test.error[0].value
    monkeypatch.undo()
    assert "Held-out error" in page.click_button("Try again").text
