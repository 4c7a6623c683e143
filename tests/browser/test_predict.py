import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gda.data.model_file import deserialize_model
from tests.support.paths import DATA_DIRECTORY

REFERENCES = DATA_DIRECTORY / "references"
MEASUREMENTS = "bill length (mm),bill depth (mm),flipper length (mm),body mass (g)"
UPLOADER_LABEL = "Your own table"


def build_penguin_csv(substituted_name):
    """Build 20,000 cases that differ between calls only in the name of row 6,000."""
    names = [f"bird {row:05}" for row in range(20_000)]
    names[6_000] = substituted_name
    return "\n".join([f"name,{MEASUREMENTS}", *(f"{name},39.1,18.7,181,3750" for name in names)]).encode()


def test_downloads_differing_in_one_cell_get_distinct_urls(session, create_session):
    other, urls = create_session().open_page("predict"), []
    session.open_page("predict")
    for active_session, name in (session, "first name"), (session, "other name"), (other, "third name"):
        active_session.page.on("request", lambda request: urls.append(request.url))
        active_session.upload_file("A file of cases", "cases.csv", build_penguin_csv(name))
        contents = active_session.download_file("Predictions")
        assert len(contents) > 2**20
        assert re.findall(rb"\w+ name", contents) == [name.encode()]
    assert len({url for url in urls if "/media/" in url}) == 3


def test_unconfirmed_prior_applies_to_every_download(session):
    session.open_page("predict").upload_file("A file of cases", "one.csv", f"{MEASUREMENTS}\n44,18,195,3700\n".encode())
    before = pd.read_csv(io.BytesIO(session.download_file("Predictions")))
    session.type_text("Prior of Adelie, typed", 0.9, confirm_key=None)
    after = pd.read_csv(io.BytesIO(session.download_file("Predictions")))
    score_increase = (after["Score of Adelie"] - before["Score of Adelie"]).item()
    assert score_increase == pytest.approx(np.log(0.9 / (151 / 342)), abs=0.01)

    session.navigate_to("Fit")
    session.click_text("Report and code")
    session.type_text("Prior of Adelie, typed", 0.7, confirm_key=None)
    assert deserialize_model(session.download_file("Model")).priors[0] == pytest.approx(0.7)
    session.type_text("Prior of Adelie, typed", 0.123, confirm_key=None)
    assert "0.123 for “Adelie”".encode() in session.download_file("Report")


@pytest.mark.parametrize("is_phone", [False, True])
def test_manual_case_prediction_is_in_the_initial_viewport(create_session, is_phone):
    session = create_session(is_phone=is_phone).open_page("predict")
    answer = session.main.get_by_test_id("stAlert")
    expect(answer).to_be_in_viewport(ratio=1)
    session.click_text("Empty all")
    session.type_text("flipper length (mm)", 225)
    expect(answer).to_contain_text(re.compile("(Almost certainly|Very likely) “Gentoo”"))
    tick_labels = session.page.locator(".gda-plot").first.locator(".ytick")
    expect(tick_labels.filter(has_text="no value")).to_have_count(3)
    session.type_text("flipper length (mm)", "long")
    expect(session.page.get_by_label("flipper length (mm)", exact=True)).to_have_value("225")
    assert session.main.evaluate("main => main.scrollWidth <= main.clientWidth")


def test_saved_model_matches_scikit_learn_and_scores_in_another_session(session, create_session):
    train, test = (pd.read_csv(REFERENCES / name) for name in ("pima.csv", "pima_test.csv"))
    cases = test.drop(columns="class").iloc[:, ::-1].astype({"glu": object})
    cases.loc[1, "bmi"], cases.loc[2, "glu"] = 336, "?"
    session.open_page("fit").upload_file(UPLOADER_LABEL, "pima.csv", (REFERENCES / "pima.csv").read_bytes())
    session.type_text("Prior of No, typed", "90%")
    session.click_text("Report and code")
    model = session.download_file("Model")
    session.navigate_to("Predict")
    session.upload_file("A file of cases", "new.csv", cases.to_csv(index=False).encode())
    contents = session.download_file("Predictions")

    predictions, X = pd.read_csv(io.BytesIO(contents)), train.drop(columns="class")
    for rows, features in (slice(3, None), X.columns), (slice(2, 3), X.columns.drop("glu")):
        odds = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(X[features], train["class"]).decision_function
        np.testing.assert_allclose(
            predictions["P(Yes)"][rows], 1 / (1 + 9 * np.exp(-odds(test[features][rows]))), atol=1e-9
        )
    assert list(predictions.columns[:7]) == list(cases.columns)
    assert predictions["Remark"][1].startswith("Resembles no class: “bmi” is 336")

    second_session = create_session().open_page("predict")
    second_session.click_text("Options")
    second_session.upload_file("A saved model", "diabetes.json", model)
    second_session.press_key("Escape")
    expect(second_session.main).to_contain_text("Your saved model “diabetes.json”")
    second_session.upload_file("A file of cases", "new.csv", cases.to_csv(index=False).encode())
    assert second_session.download_file("Predictions") == contents


def test_report_with_many_long_class_names_opens_offline_without_overflow(session, create_session, tmp_path):
    classes = ["<img src=x onerror=alert(1)>", "W" * 60, *(f"a rather long name for kind {k}" for k in range(13))]
    class_indices, names = np.arange(600) % 15, [f"measurement_number_{j}_in_millimetres" for j in range(12)]
    frame = pd.DataFrame(
        1e-4 * (np.random.default_rng(0).normal(size=(600, 12)) + class_indices[:, None]), columns=names
    )
    session.open_page("fit").upload_file(
        UPLOADER_LABEL, "many.csv", frame.assign(label=np.array(classes)[class_indices]).to_csv(index=False).encode()
    )
    session.click_text("Report and code")
    (tmp_path / "report.html").write_bytes(session.download_file("Report"))

    page = create_session(offline=True, viewport={"width": 700, "height": 1000}).page  # A4, less its margins
    page.emulate_media(media="print")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".figure").first.locator(".legendtext")).to_have_count(15)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.body.scrollWidth <= document.body.clientWidth")
    assert page.evaluate("[...document.querySelectorAll('.scrollbar')].every(bar => !bar.height.baseVal.value)")


def test_markup_in_names_is_escaped(session):
    classes = ["**bold** $x$", "<img src=x onerror=alert(1)>", "=1+1 %{x} www.example.org"]
    names = [
        "1. *a* _b_ __e_f__ g_h_i ~~c~~ $d$",
        "- [x](y) &amp; <i>z</i> \\",
        "# :red[r] :smile: a->b me@example.org `q`",
    ]
    class_indices = np.arange(60) % 3
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)) + class_indices[:, None], columns=names)
    session.open_page("fit").upload_file(
        UPLOADER_LABEL, "<b>.csv", frame.assign(label=np.array(classes)[class_indices]).to_csv(index=False).encode()
    )
    markup = session.main.locator("img, a[href*='example.org'], strong:text-is('bold'), :is(i, em):text-is('z')")
    session.click_text("Equations")
    assert markup.count() == 0
    session.navigate_to("Predict")
    expect(session.main.get_by_test_id("stTextInput").locator("label")).to_have_text(names)
    expect(session.page.locator(".legendtext")).to_have_text(classes)
    assert markup.count() == 0
    session.click_text("The fitted table")
    expect(session.main).to_contain_text(f"“{classes[0]}”")
    assert markup.count() == 0


def test_study_or_model_uploaded_as_cases_is_opened(session, create_session):
    session.open_page("fit").upload_file(UPLOADER_LABEL, "pima.csv", (REFERENCES / "pima.csv").read_bytes())
    session.click_text("Report and code")
    study, model = session.download_file("Save study"), session.download_file("Model")
    other = create_session().open_page("predict")
    other.upload_file("A file of cases", "pima.gda", study)
    expect(other.main).to_contain_text("fitted to pima.csv")
    other.upload_file("A file of cases", "model.json", model)
    expect(other.main).to_contain_text("Your saved model “model.json”")


def test_invalid_input_keeps_its_label_and_position(session):
    session.open_page("fit").upload_file(
        UPLOADER_LABEL, "t.csv", b"debt_ratio,age,y\n.1,3,a\n.3,5,a\n.2,9,a\n.5,4,b\n.7,8,b\n.9,5,b\n"
    )
    session.navigate_to("Predict")
    session.type_text("debt_ratio", "abc")
    expect(session.main).to_contain_text("is not a number")
    tops = [session.page.get_by_label(name, exact=True).bounding_box()["y"] for name in ("debt_ratio", "age")]
    assert tops[0] == tops[1]
    assert session.page.get_by_role("button", name="Empty all").bounding_box()["y"] == pytest.approx(tops[0], abs=4)


def test_case_sources_are_in_the_viewport_on_phone(create_session):
    session = create_session(is_phone=True).open_page("predict")
    session.upload_file("A file of cases", "the birds of this season.csv", f"{MEASUREMENTS}\n44,18,195,3700\n".encode())
    expect(session.main.get_by_text("The fitted table", exact=True)).to_be_in_viewport(ratio=1)
