import html
import io
import re

import numpy as np
import pandas as pd
import pytest

import gda
from gda.core.decision import Rule
from gda.model_selection.threshold import get_positive_class
from gda.study.fit_result import FitResult
from gda.study.memory_budget import InsufficientMemoryError
from gda.study.source_files import SourceFile
from tests.support.models import MODEL_OPTIONS, make_mixed_table, make_wide_table

# Classes N(0, 1) and N(2, 1), so that the log odds of b are 2x − 2 under equal priors.
ONE_FEATURE_CSV = b"x,label\n-1,a\n1,a\n-1,a\n1,a\n1,b\n3,b\n1,b\n3,b\n"


def encode_table(X, y=None):
    return (X if y is None else X.assign(label=y)).to_csv(index=False).encode()


def load_cases(page, contents):
    page.workspace.apply_changes(cases=SourceFile("new.csv", contents))
    return page.run_script()


def download_predictions(page, **options):
    return pd.read_csv(io.BytesIO(page.download_file("Predictions")), **options)


def get_contribution_bars(page):
    """Return the text of each bar of the contribution chart, by tick label."""
    panel = page.scenes[0]["panels"][0]
    return dict(zip(panel["layout"]["yaxis"]["ticktext"], panel["traces"][-1]["text"], strict=True))


def make_normal_table(counts, seed=0):
    """Return `counts` rows of the classes a and b, which are N(0, 1) and N(2, 1) in x, and N(10, 1) in z."""
    rng, y = np.random.default_rng(seed), np.repeat(["a", "b"], counts)
    return pd.DataFrame({"x": rng.normal(2 * (y == "b")), "z": rng.normal(10, 1, len(y))}), y


def open_shifted_batch(app, z_factor=1, **changes):
    X, _ = make_normal_table((900, 100), seed=1)
    page = app("predict", encode_table(*make_normal_table((700, 300))), **changes)
    return load_cases(page, encode_table(X.assign(z=z_factor * X["z"])))


def get_button_labels(page):
    return [button.label for button in page.test.button]


def test_certain_answer_is_not_green(app):
    page = app("predict", encode_table(*make_normal_table((500, 500)))).type_text("z", 10).type_text("x", 4)
    assert "Almost certainly “b”" in page.test.info[0].value
    assert not page.test.success


def test_example_from_the_training_table_gets_no_words_of_certainty(app):
    assert app("predict").test.info[0].value.startswith("**Predicted: “Adelie”.**")


def test_row_of_the_fitted_table_gets_no_words_of_certainty(app):
    assert "This row made the model" in app("predict", case_source="fitted").scenes[0]["outcome"]


def test_one_click_calibrates_the_model(app):
    page = app("predict", ONE_FEATURE_CSV).type_text("x", 2.5)
    calibrated = re.search(r"calibrated probability is ([\d.]+),.* textbook posterior is 0.953", page.text)[1]
    assert f"Its probability is {calibrated}," in page.click_button("Calibrate the model").text
    assert "Calibration" in get_contribution_bars(page)


def test_loaded_model_has_no_calibrate_button(app):
    page = app("fit", ONE_FEATURE_CSV).open_tab("fit", "Report and code")
    page.workspace.load_model(SourceFile("model.json", page.download_file("Model")))
    assert "textbook posterior is 0.953" in page.open_page("predict").type_text("x", 2.5).text
    assert "Calibrate the model" not in get_button_labels(page)


def test_min_typicality_can_be_changed(app):
    page = app("predict", encode_table(*make_normal_table((500, 500)))).type_text("z", 10).type_text("x", 4.5)
    assert "resembles no class" not in page.text  # The chi-square tail of 2.5² is 0.044.
    page.test.session_state["predict options"] = True
    assert "This case resembles no class" in page.run_script().type_text("Resembles no class below", "20%").text


def test_insufficient_memory_for_calibration_is_a_message(app, monkeypatch):
    def raise_error(fit):
        raise InsufficientMemoryError("Calibrating needs more memory.", code="insufficient_memory")

    monkeypatch.setattr(FitResult, "model_with_calibration", property(raise_error))
    assert app("predict").test.error[0].value == "Calibrating needs more memory."


def test_batch_states_the_flags_expected_by_chance(app):
    assert "On average, about 10 rows would resemble no class by chance." in open_shifted_batch(app).text


def test_batch_interval_covers_the_true_proportion(app):
    match = re.search(r"looks \d+% “b” \((\d+) to (\d+)%\), against 30% in training", open_shifted_batch(app).text)
    assert 0 < int(match[1]) <= 10 <= int(match[2]) < 20


def test_one_click_adopts_the_priors_of_the_batch(app):
    page = open_shifted_batch(app).click_button("Use as the priors")
    assert page.workspace.study.model.priors == pytest.approx([0.9, 0.1], abs=0.04)
    assert "Use as the priors" not in get_button_labels(page)


def test_drifted_feature_is_named_and_withholds_the_priors(app):
    page = open_shifted_batch(app, z_factor=1.05)
    assert page.test.warning[0].value.startswith("“z” has drifted")
    assert "Use as the priors" not in get_button_labels(page)


def test_uploaded_training_table_gets_no_estimate_of_priors(app):
    table = encode_table(*make_normal_table((700, 300)))
    assert "This batch" not in load_cases(app("predict", table, priors="equal"), table).text


def test_uninformative_interval_is_replaced_by_its_reason(app):
    assert "too uncertain to estimate" in load_cases(app("predict", ONE_FEATURE_CSV), b"x\n" + b"0\n2\n1\n" * 4).text


def test_contributions_and_prior_sum_to_log_odds(app):
    page = app("predict", ONE_FEATURE_CSV, priors=[0.8, 0.2]).type_text("x", "2,5")
    assert get_contribution_bars(page) == {"x = 2.5": "+3.00", "Prior": "−1.39", "<b>Total</b>": "+1.61"}


def test_manual_case_follows_rule(app):
    page = app("predict", ONE_FEATURE_CSV, rule=Rule.from_threshold(1, 0.1)).type_text("x", 0.5)
    assert re.search(r"Call it “b”, by the rule.* 0.269", page.text)
    page.workspace.apply_changes(rule=Rule(certainty=0.8))
    assert "Unsure, by the rule" in page.run_script().text


@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_every_model_kind_explains_case_and_scores_file(app, options):
    X, y = make_mixed_table(missing_rate=0.05)
    page, reference_model = app("predict", encode_table(X, y), **options), gda.fit(X, y, **options)
    page.click_button("Empty all").type_text(
        name := next(name for name in reference_model.features if name != "site"), 19 if name == "length" else 2
    )
    case = X[:1].mask(np.ones((1, 4), bool)).assign(**{name: 19.0 if name == "length" else 2.0})
    first, second, _ = np.sort(reference_model.posterior(case)[0])[::-1]
    assert float(get_contribution_bars(page)["<b>Total</b>"]) == pytest.approx(np.log(first / second), abs=0.006)

    new = make_mixed_table(40, missing_rate=0.1, seed=2)[0][list(reference_model.features)[::-1]].dropna(how="all")
    predictions = download_predictions(load_cases(page, encode_table(new)))
    np.testing.assert_allclose(predictions.filter(like="P("), reference_model.posterior(new), atol=1e-9)
    assert predictions["Predicted"].tolist() == reference_model.predict(new).tolist()


def test_categorical_feature_uses_selectbox(app):
    page = app("predict", encode_table(*make_mixed_table())).select_option("site", "west")
    assert "site = west" in get_contribution_bars(page)
    assert get_contribution_bars(page.select_option("site", "No value"))["site: no value"] == "0.00"


def test_input_of_newly_added_feature_is_empty(app):
    page = app("predict", encode_table(*make_mixed_table()), features=["length"]).type_text("length", 21)
    page.workspace.apply_changes(features=["length", "depth"])
    assert [text_input.value for text_input in page.run_script().test.text_input] == ["21", ""]


def test_wide_table_shows_largest_contributions(app):
    page = app("predict", encode_table(*make_wide_table()))
    assert "293 other features" in get_contribution_bars(page)
    assert "299 of the 300 features have a value" in page.type_text("gene 0", "").text


def test_wide_table_scores_every_row(app):
    page = app("predict", encode_table(*make_wide_table()))
    assert len(download_predictions(load_cases(page, encode_table(make_wide_table(50)[0])))) == 50


def test_summary_and_file_follow_priors_and_rule(app):
    x = np.linspace(-1, 3, 41)
    page = load_cases(
        app("predict", ONE_FEATURE_CSV, priors=[0.6, 0.4], rule=Rule.from_threshold(1, 0.25, 0.7)),
        encode_table(pd.DataFrame({"x": x})),
    )
    odds = np.exp(2 * x - 2) * 0.4 / 0.6
    expected = np.select([3 * odds > 7 / 3, 3 * odds < 3 / 7], ["b", "a"], "unsure")
    predictions = download_predictions(page)
    assert predictions["Decision"].tolist() == expected.tolist()
    assert predictions["Predicted"].tolist() == np.where(odds > 1, "b", "a").tolist()
    assert "{} “b”, {} “a”, {} unsure".format(*((expected == name).sum() for name in ("b", "a", "unsure"))) in page.text


def test_predictions_file_preserves_input_cells(app):
    lines = ["id;x;dose", "SD;0,50;10 mg", "#7;2,5;12 mg", "1.10;3;1 mg", "2E2;0;2 mg", "last;;"]
    page = load_cases(app("predict", ONE_FEATURE_CSV), "\n".join(lines).encode())
    predictions = page.download_file("Predictions").decode("utf-8-sig").replace('"', "").splitlines()
    assert [";".join(line.split(";")[:3]) for line in predictions] == lines
    assert re.match(r"SD;0,50;10 mg;a;;0,7310585786;0,2689414214;", predictions[1])
    assert "Not scored" in predictions[-1]


def test_rescoring_replaces_only_generated_columns(app):
    page = load_cases(
        app("predict", ONE_FEATURE_CSV, rule=Rule(certainty=0.6)), b"Remark,x,Decision\nmine,0,keep\nalso,3,this\n"
    )
    first_download = page.download_file("Predictions")
    assert load_cases(page, first_download).download_file("Predictions") == first_download
    page.workspace.apply_changes(rule=Rule())
    predictions = download_predictions(page.run_script())
    assert list(predictions) == [
        "Remark",
        "x",
        "Decision",
        "Predicted",
        "Remark (2)",
        "P(a)",
        "P(b)",
        "Score of a",
        "Score of b",
        *(f"{measure} of {name}" for measure in ("Calibrated probability", "Typicality") for name in "ab"),
        "Runner-up",
        "Likelihood ratio",
    ]
    assert predictions[["Remark", "Decision"]].to_numpy().tolist() == [["mine", "keep"], ["also", "this"]]


def test_unseen_level_and_invalid_cell_are_missing_with_remark(app):
    cases = b"length,site,mass,depth\n21,moon,1,2\n21,,1,2\n<5,west,1,2\n900,west,1,2\n"
    page = load_cases(app("predict", encode_table(*make_mixed_table())), cases)
    predictions = download_predictions(page)
    assert predictions["P(ant)"][0] == predictions["P(ant)"][1]
    assert "“site” is a value not seen in training (“moon”)" in predictions["Remark"][0]
    assert "“<5”" in predictions["Remark"][2]
    assert predictions["Remark"][3].startswith("Resembles no class: “length” is 900")
    assert predictions["P(ant)"].notna().all()
    assert "moon" in page.open_tab("predict", "Rows to check").text


def test_unlabeled_rows_and_training_table_can_be_scored(app):
    page = app("predict", ONE_FEATURE_CSV + b"0,\n2,\n3,\n").set_widget("button_group", "Cases", "unlabelled")
    assert "Scored 3 of 3 rows: 2 “b”, 1 “a”" in page.text
    assert download_predictions(page)["Predicted"].dropna().tolist() == ["a", "b", "b"]
    assert "Scored 11 of 11 rows" in page.set_widget("button_group", "Cases", "fitted").text
    assert "quote the held-out error" in page.text


@pytest.mark.parametrize("cases", [b"x,id\n?,1\n", b"x\n1e6\n", b"x\n1\n"])
def test_single_row_batch_renders(app, cases):
    assert "of 1 row" in load_cases(app("predict", ONE_FEATURE_CSV), cases).text


def test_renamed_column_can_be_aliased(app):
    page = load_cases(app("predict", ONE_FEATURE_CSV), b"id,other\nfirst,2\n")
    assert "no column “x”" in page.test.error[0].value
    assert "1 “b”" in page.select_option("Column for x", "other").text


def test_saved_model_predicts_identically_until_refit(app):
    X, y = make_mixed_table(missing_rate=0.05)
    first = app("fit", encode_table(X, y), kind="qda", transform="power", priors=[1, 1, 4], rule=Rule(certainty=0.6))
    saved = first.open_tab("fit", "Report and code").download_file("Model")
    expected = load_cases(first.open_page("predict"), encode_table(X)).download_file("Predictions")

    page = app("predict")
    page.workspace.load_model(SourceFile("insects.json", saved))
    assert "Your saved model “insects.json”: QDA with power transforms" in page.run_script().text
    assert len(get_contribution_bars(page)) == 7
    assert load_cases(page, encode_table(X)).download_file("Predictions") == expected
    page.workspace.apply_changes(kind="naive_bayes")
    assert "The model: Naive Bayes" in page.run_script().text


def test_table_name_may_equal_download_name(app):
    page = app("fit")
    page.workspace.open_file(SourceFile("fitted_rows.csv", ONE_FEATURE_CSV))
    assert "library(MASS)" in page.open_tab("fit", "Report and code").text


def test_equation_is_shown_for_any_class_pair(app):
    page = (
        app("fit", encode_table(*make_mixed_table())).open_tab("fit", "Equations").select_option("Equation for", "cat")
    )
    assert re.search(r"cat if .* otherwise bee", page.text)
    assert re.search(r"bee if .* otherwise cat", page.select_option("Equation for", "bee").text)


def test_threshold_has_contribution_bar(app):
    page = app("predict", ONE_FEATURE_CSV, rule=Rule.from_threshold(1, 0.1)).type_text("x", 0.5)
    assert get_contribution_bars(page) == {
        "x = 0.5": "−1.00",
        "Cut-off": "+2.20",
        "Prior": "0.00",
        "<b>Total</b>": "+1.20",
    }


def test_batch_shows_rule_once_and_one_decision_column(app):
    page = load_cases(app("predict", ONE_FEATURE_CSV, rule=Rule.from_threshold(1, 0.1)), b"x\n0.5\n")
    assert page.text.count("cut-off of 0.1") + page.scenes[0]["outcome"].count("cut-off of") == 1
    assert re.search(r"Line\s+Decision\s+Posterior", page.text)


def test_invalid_cells_warn_but_missing_values_do_not(app):
    page = app("predict", encode_table(*make_mixed_table()))
    assert not load_cases(page, b"length,site,mass,depth\n21,,1,2\nn/a,west,1,2\n").test.warning
    (warning,) = load_cases(page, b"length,site,mass,depth\n21,West,1,2\n20k,,1,2\n").test.warning
    assert "No row has a usable value for “site”. In 2 rows" in warning.value
    assert "on line 3, “length” is not a number (“20k”)" in warning.value


def test_unusable_test_file_column_is_reported(app):
    X, y = make_mixed_table()
    page = app(
        "evaluate",
        encode_table(X[::2], y[::2]),
        test=SourceFile("test.csv", encode_table(X[1::2].assign(site="moon"), y[1::2])),
    )
    assert "No row has a usable value for “site”" in page.text


def write_formatted_table(template):
    values = [19_000, 21_000, 19_000, 21_000, 21_000, 23_000, 21_000, 23_000]
    return encode_table(pd.DataFrame({"x": [template(value) for value in values], "label": list("aaaabbbb")}))


def test_assumption_about_a_batch_is_shown_beside_the_result(app):
    page = load_cases(app("predict", write_formatted_table("{:,}".format)), b"x\tid\n22,345\tp\n")
    assert "1 “b”" in page.text
    assert "a thousands mark, as in training" in page.text
    assert "1 that resembles no class" in page.click_button("Use a decimal comma").text


def test_predictions_file_uses_the_decimal_mark_that_was_assumed(app):
    page = load_cases(app("predict", write_formatted_table("{:,}".format)), b"x\tid\n21,000\tp\n")
    assert download_predictions(page, sep="\t")["P(a)"].tolist() == [0.5]


@pytest.mark.parametrize("text", ["21.08", "21.08%", "21,08 %"])
def test_typed_percentage_is_on_the_scale_of_training(app, text):
    page = app("predict", write_formatted_table(lambda value: f"{value // 1000}%")).type_text("x (%)", text)
    assert "0.540" in page.text  # the log odds are 2 × 0.08
    assert "x = 21.08%" in map(html.unescape, get_contribution_bars(page))


def test_number_and_text_missing_codes_open_every_page(app):
    page = app("fit", ONE_FEATURE_CSV, missing={"x": [-99, "NA"]})
    for name in ("fit", "evaluate", "predict"):
        assert not page.open_page(name).test.error


def test_typed_thousands_mark_follows_the_training_file(app):
    page = app("predict", write_formatted_table("{:,}".format)).type_text("x", "21,080")
    assert "0.540" in page.text


def test_negative_test_result_is_not_the_positive_class(app):
    assert (
        get_positive_class(
            app("predict", ONE_FEATURE_CSV.replace(b",a", b",+ve").replace(b",b", b",-ve")).workspace.study.model
        )
        == 0
    )


def test_typed_value_in_another_unit_names_the_training_unit(app):
    page = app("predict", b"x,label\n60 kg,a\n62 kg,a\n64 kg,a\n70 kg,b\n72 kg,b\n75 kg,b\n").type_text(
        "x (kg)", "154 lb"
    )
    assert re.search("154 lb.* is not a number in “kg”", page.text)


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"kind": "qda", "priors": [0, 1, 1]}])
def test_extreme_value_in_a_batch_is_flagged(app, options):
    X, _ = make_mixed_table(60, seed=1)
    X.loc[0, "length"] = 1e300
    page = load_cases(app("predict", encode_table(*make_mixed_table()), **options), encode_table(X))
    assert download_predictions(page)["Remark"][0].startswith("Resembles no class: “length” is 1e+300")


def test_novel_rows_are_counted_apart(app):
    page = load_cases(app("predict", ONE_FEATURE_CSV), b"x\n0\n2\n2\n900\n")
    assert "2 “b”, 1 “a”, 1 that resembles no class." in page.text


def test_novel_rows_are_marked_in_the_plot(app):
    page = load_cases(app("predict", ONE_FEATURE_CSV), b"x\n0\n2\n2\n900\n")
    assert "Resembles no class" in str(page.scenes[0])


def test_preview_has_the_posterior_of_the_decided_class(app):
    page = load_cases(app("predict", ONE_FEATURE_CSV, rule=Rule.from_threshold(1, 0.1)), b"x\n0.5\n")
    assert re.search(r"Typicality\s+Remark\s+x\s+2\W+b\s+0.269", page.text)
