"""The data pages while a loaded model is in use, and the link to a model."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import gda
from gda.data.model_file import deserialize_model, serialize_model
from gda.data.model_link import encode_link
from gda.study.source_files import SourceFile
from tests.support.datasets import load_reference_dataset, make_blobs
from tests.support.paths import DATA_DIRECTORY

IRIS_MODEL = (DATA_DIRECTORY / "models" / "version-4.json").read_bytes()
IRIS_X, IRIS_Y = load_reference_dataset("iris")
IRIS_CSV = IRIS_X.assign(Species=IRIS_Y).to_csv(index=False).encode()
PENGUIN_WORDS = re.compile("penguin|Gentoo|Ad[eé]lie|flipper", re.IGNORECASE)


def load_model(page, contents=IRIS_MODEL):
    page.workspace.load_model(SourceFile("model.json", contents))
    return page.run_script()


def upload_test_file(page, table):
    page.workspace.apply_changes(saved_test=SourceFile("test.csv", table.to_csv(index=False).encode()))
    return page.run_script()


def copy_link(page):
    page.click_button("Copy link")
    (component,) = (item for item in page.test.get("bidi_component") if item.proto.component_name == "gda_model_link")
    return {"model": json.loads(component.proto.json)["query"].removeprefix("?model=")}


def test_model_download_has_the_title_and_the_held_out_confusion_matrix(app):
    page = app("evaluate", IRIS_CSV).open_tab("evaluate", "Report and code")
    page.test.session_state["evaluate tab"] = "Report and code"
    page.type_text("The model's title", "Irises").open_tab("evaluate", "Report and code")
    page.test.session_state["evaluate tab"] = "Report and code"
    saved = json.loads(page.download_file("Model"))
    predicted = cross_val_predict(LinearDiscriminantAnalysis(priors=[1 / 3] * 3), IRIS_X, IRIS_Y, cv=LeaveOneOut())
    assert (saved["title"], saved["held_out"]["confusion"]) == ("Irises", confusion_matrix(IRIS_Y, predicted).tolist())


@pytest.mark.parametrize("name", ["fit", "evaluate", "predict"])
def test_page_shows_the_loaded_model_and_nothing_of_the_table(app, name):
    page = load_model(app(name))
    assert "Iris species" in page.text
    assert "versicolor" in page.text
    assert not PENGUIN_WORDS.search(page.text + json.dumps(page.scenes))
    assert not {"Save study", "Report"} & {button.label for button in page.test.button}


@pytest.mark.parametrize("name", ["fit", "evaluate"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_page_shows_a_model_of_an_earlier_version(app, name, version):
    page = load_model(app(name), (DATA_DIRECTORY / "models" / f"version-{version}.json").read_bytes())
    assert ("saved without held-out results" if name == "evaluate" else "priors and means") in page.text


def test_fit_shows_a_model_without_counts(app):
    assert (
        "Priors and means"
        in load_model(app("fit"), serialize_model(gda.Model.from_parameters([[0], [1]], [[[1]]]))).text
    )


def test_use_my_data_imports_the_loaded_model(app):
    page = load_model(app("fit")).open_page("lda_vs_qda", {"step": "explore"}).click_button("Use my data")
    assert "versicolor" in page.text
    assert not PENGUIN_WORDS.search(page.text)


def test_evaluate_shows_the_saved_summary(app):
    page = load_model(app("evaluate"))
    assert "Held-out error: 2.0%** (95% interval 0.7% to 5.7%; 3 of 150 rows, by leave-one-out)" in page.text
    assert not page.test.warning


def test_evaluate_says_when_the_priors_have_changed(app):
    page = load_model(app("evaluate"))
    page.workspace.set_prediction_priors([0.1, 0.1, 0.8])
    assert "now has other priors" in page.run_script().test.warning[0].value


def test_evaluate_says_when_the_rule_has_changed(app):
    model = deserialize_model(IRIS_MODEL).with_costs([[0, 1, 1], [9, 0, 9], [1, 1, 0]])
    assert "now has another rule" in load_model(app("evaluate"), serialize_model(model)).test.warning[0].value


@pytest.mark.parametrize("label", ["Species", "truth"])
def test_loaded_model_is_tested_on_a_labelled_file(app, label):
    table = (IRIS_X + 0.3).assign(site="north", **{label: IRIS_Y})
    reference = LinearDiscriminantAnalysis().fit(IRIS_X, IRIS_Y)
    error_count = (reference.predict(IRIS_X + 0.3) != IRIS_Y).sum()
    page = upload_test_file(load_model(app("evaluate")), table)
    assert f"{error_count} of 150 rows, by a separate test set" in page.text


def test_model_with_integer_classes_and_no_summary_is_tested(app):
    X, y = make_blobs((40, 40))
    X = pd.DataFrame(X).add_prefix("x")
    error_count = (LinearDiscriminantAnalysis().fit(X, y).predict(X) != y).sum()
    page = upload_test_file(load_model(app("evaluate"), serialize_model(gda.fit(X, y))), X.assign(outcome=y))
    assert f"{error_count} of 80 rows" in page.text
    assert "AUC" in page.text


def test_file_without_a_label_is_refused_with_the_classes(app):
    page = upload_test_file(load_model(app("evaluate")), IRIS_X)
    assert "No column of it names the model's classes, “setosa”" in page.test.error[0].value


def test_leaving_the_model_restores_the_table_without_the_models_test_file(app):
    page = upload_test_file(load_model(app("evaluate")), IRIS_X.assign(Species=IRIS_Y))
    assert "Gentoo" in page.click_button("Fit a table instead").text
    assert list(page.workspace.study.inputs.files.by_role) == ["table"]


def test_link_gives_the_answer_of_the_app(app):
    values = dict(zip(IRIS_X.columns, [6.0, 2.7, 5.0, 1.6], strict=True))
    author = app("predict", IRIS_CSV, manual_values=values, min_typicality=0.05)
    answer = (author.test.warning or author.test.info)[0].value
    visitor = app("predict", query=copy_link(author), min_typicality=0.4)
    visitor.workspace.apply_changes(manual_values=values)
    assert (visitor.run_script().test.warning or visitor.test.info)[0].value == answer


def test_link_says_what_it_holds(app):
    assert "It holds no rows" in app("predict").click_button("Copy link").text


def test_opening_a_link_keeps_the_visitors_table(app):
    page = app("predict", IRIS_CSV, {"model": encode_link(gda.fit(*make_blobs()))}, kind="qda")
    page.open_page("fit").click_button("Back to table.csv")
    assert page.workspace.study.model.recipe.kind == "qda"


def test_link_leaves_the_url_with_its_model(app):
    page = app("predict", query={"model": encode_link(gda.fit(*make_blobs()))}).click_button("Fit a table instead")
    assert (page.workspace.loaded_model, page.test.query_params) == (None, {})


def test_damaged_link_says_so_and_shows_no_other_model(app):
    page = app("predict", query={"model": encode_link(gda.fit(*make_blobs()))[:-9]})
    assert "This link is damaged" in page.test.error[0].value
    assert not page.scenes


def test_title_stays_text(app):
    model = replace(deserialize_model(IRIS_MODEL), title="[a](b) <i>")
    assert r"\[a\](b) \<i\>" in load_model(app("predict"), serialize_model(model)).text


@pytest.mark.parametrize(("table", "can_undo"), [(None, False), (IRIS_CSV, True)], ids=["untouched", "upload"])
def test_opening_a_link_is_an_undo_step_only_over_the_users_work(app, table, can_undo):
    page = app("predict", table, {"model": encode_link(gda.fit(*make_blobs()))})
    assert page.workspace.can_undo == can_undo


def test_predict_shows_the_title_of_a_fitted_model(app):
    assert "**Irises** · The model" in app("predict", IRIS_CSV, title="Irises").text


def test_priors_do_not_invalidate_the_summary_of_a_sensitivity_rule(app):
    study = gda.load_study(IRIS_CSV, without_classes=["setosa"], sensitivity={"virginica": 0.9})
    page = load_model(app("evaluate"), serialize_model(study.model))
    page.workspace.set_prediction_priors([0.9, 0.1])
    assert not page.run_script().test.warning


@pytest.mark.parametrize("is_loaded", [False, True])
def test_test_file_in_another_unit_gets_a_warning(app, is_loaded):
    name = IRIS_X.columns[0]
    table = IRIS_X.assign(**{name: IRIS_X[name] * 3}, Species=IRIS_Y)
    if is_loaded:
        page = upload_test_file(load_model(app("evaluate")), table)
    else:
        page = app("evaluate", IRIS_CSV, test=SourceFile("test.csv", table.to_csv(index=False).encode()))
    assert any("No class resembles 150 of 150 rows" in warning.value for warning in page.test.warning)


@pytest.mark.parametrize("label", ["Species", "truth"])
def test_file_with_other_labels_is_refused_with_those_labels(app, label):
    page = upload_test_file(load_model(app("evaluate")), IRIS_X.assign(**{label: ["F", "M"] * 75}))
    assert re.search("“F”.*“M”", page.test.error[0].value)


def test_model_that_is_too_large_for_a_link_is_offered_as_a_file(app):
    contents = serialize_model(gda.fit(*make_blobs(p=30), shrinkage=0.1))
    page = load_model(app("predict"), contents).click_button("Copy link")
    assert page.download_file("Model") == contents
