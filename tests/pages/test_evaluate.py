import io
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from gda.study.source_files import SourceFile
from tests.support.page_tables import encode_csv, make_frame
from tests.support.paths import DATA_DIRECTORY

REFERENCES = DATA_DIRECTORY / "references"
TABS = ["Errors", "Choose features", "Assumptions"]


def read_reference(name):
    return (REFERENCES / f"{name}.csv").read_bytes()


def get_plain_text(page):
    return " ".join(page.text.replace("\\", "").split())


@pytest.fixture
def pima(app):
    return app(
        "evaluate", read_reference("pima"), unbiased=True, test=SourceFile("test.csv", read_reference("pima_test"))
    )


@pytest.fixture(scope="module")
def pima_truth():
    """Return the diabetic mask of the test rows, and scikit-learn's decision scores."""
    training, test = (pd.read_csv(REFERENCES / f"{name}.csv") for name in ("pima", "pima_test"))
    reference_model = LinearDiscriminantAnalysis().fit(training.drop(columns="class"), training["class"])
    return (test["class"] == "Yes").to_numpy(), reference_model.decision_function(test.drop(columns="class"))


SHAPES = {
    "one feature": (make_frame(feature_count=1, class_count=2), {}),
    "many classes": (make_frame(400, 2, 40), {"kind": "naive_bayes"}),
    "wide": (make_frame(20, 300, 2), {}),
    "a class of one": (pd.concat([make_frame(class_count=2), make_frame(1).assign(label="alone")]), {}),
    "a zero prior": (make_frame(class_count=2), {"priors": [0, 1]}),
    "missing values and a category": (
        make_frame().assign(site=list("abcde") * 12, f0=lambda t: t["f0"].mask(t["f1"] > 2)),
        {},
    ),
    "categories only": (make_frame(class_count=2).assign(site=list("abcde") * 12), {"features": ["site"]}),
    "clusters": (make_frame(120, class_count=2), {"components": 2, "transform": "power", "select": 2}),
    "no errors": (
        make_frame(class_count=2).assign(f0=lambda t: t["f0"] + 999 * (t["label"] == "c1")),
        {"kind": "qda"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_tab_renders_for_each_table_shape(app, shape):
    table, changes = SHAPES[shape]
    page = app("evaluate", encode_csv(table), **changes)
    for title in TABS:
        page.test.session_state["calibration"] = True
        assert "Held-out error" in page.open_tab("evaluate", title).text
        assert not page.test.error
        assert "nan" not in get_plain_text(page).split()


def test_summary_matches_published_pima_results(pima, pima_truth):
    text = get_plain_text(pima)
    assert "Held-out error: 20.2%" in text
    assert "67 of 332 rows" in text
    assert "Always answering “No” would miss 32.8%" in text
    assert "No 198 25 ■ Yes 42 67" in text  # as in MASS
    assert f"AUC {roc_auc_score(*pima_truth):.3f}" in text


def test_page_has_four_tabs(pima):
    assert len(pima.test.tabs) == 4


def test_custom_priors_weight_the_error(pima):
    pima.workspace.set_priors(np.array([0.9, 0.1]))
    assert "Held-out error: 25.6%" in get_plain_text(pima.run_script())
    assert "Weighted to your priors, the error is 9.7%" in get_plain_text(pima)
    assert "against 10.0% for the best fixed answer" in get_plain_text(pima)
    assert "Weighted to your priors, the error is 9.7%" in get_plain_text(pima.open_page("fit"))


def test_sensitivity_sets_rule_on_all_pages(pima, pima_truth):
    is_diabetic, scores = pima_truth
    text = get_plain_text(pima.type_text("Sensitivity", "90%"))
    flagged = scores > pima.workspace.study.model.rule.log_likelihood_ratio * 200 / 198 + np.log(68 / 132)
    headline = f"Held-out error: {np.mean(flagged != is_diabetic):.1%}"
    assert headline in text
    assert f"Sensitivity ■ Yes {flagged[is_diabetic].mean():.1%}" in text
    threshold = pima.find_widget("text_input", "Cut-off").value
    assert headline in get_plain_text(pima.open_page("fit"))
    assert f"cut-off of {threshold}" in get_plain_text(pima.open_page("predict"))


def test_tuning_warning_is_shown_only_for_the_rows_that_chose_the_threshold(pima):
    assert "chosen on the training rows" in get_plain_text(pima.type_text("Sensitivity", "90%"))
    pima.workspace.apply_changes(test=None)
    assert "cut-off was chosen without its rows" in get_plain_text(
        pima.open_page("evaluate").type_text("Unsure below", "60%")
    )


def test_sensitivity_box_keeps_the_request_under_other_priors(pima):
    pima.type_text("Sensitivity", "90%").workspace.set_priors(np.array([0.98, 0.02]))
    assert pima.run_script().find_widget("text_input", "Sensitivity").value == "0.9"


@pytest.mark.parametrize(("label", "text"), [("Cut-off", "0.2"), ("Cost of a miss", "4"), ("Sensitivity", "")])
def test_other_rule_input_withdraws_the_sensitivity(pima, label, text):
    assert pima.type_text("Sensitivity", "90%").type_text(label, text).workspace.study.rule.sensitivity is None


def test_search_is_repeated_with_max_features(app):
    page = app("evaluate", encode_csv(make_frame(class_count=2))).open_tab("evaluate", "Choose features")
    page.test.session_state["evaluate tab"] = "Choose features"
    page.type_text("Find the best model with at most", "1")
    assert len(page.workspace.study.model.features) == 1


def test_automatic_count_reports_the_nested_error(app):
    page = app("evaluate", encode_csv(make_frame(class_count=2))).open_tab("evaluate", "Choose features")
    page.test.session_state["evaluate tab"] = "Choose features"
    assert "of the choice of the feature count" in get_plain_text(page.select_option("Features to use", "Automatic"))


def test_cost_sets_the_threshold(pima):
    assert pima.type_text("Cost of a miss", "4").find_widget("text_input", "Cut-off").value == "0.2"
    assert "on average" in get_plain_text(pima)
    assert "cut-off was chosen without its rows" not in get_plain_text(pima)


def test_threshold_sets_the_cost(pima):
    assert pima.type_text("Cut-off", "1/10").find_widget("text_input", "Cost of a miss").value == "9"


def test_positive_class_mirrors_the_threshold_and_keeps_the_costs(pima):
    before = pima.type_text("Cut-off", "1/10").workspace.study.rule.costs
    assert pima.select_option("Positive class", "No").find_widget("text_input", "Cut-off").value == "0.9"
    assert pima.workspace.study.rule.costs == before


def test_reset_restores_the_default_threshold(pima):
    assert (
        pima.type_text("Cut-off", "1/10").click_button("Reset the rule").find_widget("text_input", "Cut-off").value
        == "0.5"
    )


@pytest.mark.parametrize(
    ("label", "text"), [("Cut-off", "1"), ("Sensitivity", "90"), ("Cost of a miss", "0"), ("Unsure below", "100%")]
)
def test_invalid_rule_input_shows_error_and_keeps_rule(pima, label, text):
    before = pima.workspace.study.rule
    assert ":red[" in pima.type_text(label, text).text
    assert pima.workspace.study.rule == before


def test_certainty_reports_decided_and_undecided_counts(pima, pima_truth):
    is_diabetic, scores = pima_truth
    scores = (scores - np.log(68 / 132)) * 198 / 200 + np.log(68 / 132)  # with the divisor n − K
    is_decided = abs(scores) >= np.log(4)
    text = get_plain_text(pima.type_text("Unsure below", "80%"))
    assert f"{((scores > 0) != is_diabetic)[is_decided].sum()} of {is_decided.sum()} decided rows" in text
    assert f"unsure of {(~is_decided).sum()}" in text
    assert "332 rows" in get_plain_text(pima.type_text("Unsure below", ""))


def test_rule_without_decided_rows_is_reported(app):
    page = app("evaluate", encode_csv(make_frame(class_count=2).assign(label=list("aabb") * 15)))
    assert "No held-out row is decided" in page.type_text("Unsure below", "0.9999").text


def test_confusion_matrix_of_many_classes_is_complete_and_naturally_sorted(app):
    page = app("evaluate", encode_csv(make_frame(400, 2, 40)))
    cells = page.scenes[0]["panels"][0]["traces"][0]
    assert cells["x"] == cells["y"] == [f"c{k}" for k in range(40)]
    matrix = pd.read_csv(io.BytesIO(page.download_file("Confusion matrix")), index_col=0)
    assert matrix.to_numpy().tolist() == cells["text"]
    assert set(matrix.sum(axis=1)) == {10}
    assert "Most confused pairs" in page.text


def test_cost_matrix_input_with_three_classes(app):
    page = app("evaluate", encode_csv(make_frame()))
    page.test.session_state["costs"] = True
    page.run_script().test.session_state["costs"] = True
    page.type_text("True c2, predicted c1", "1000000")
    assert page.workspace.study.rule.costs[2] == (1, 1e6, 0)
    assert "least expected cost" in page.text


def test_exported_folds_reproduce_error_in_scikit_learn(app):
    page = app("evaluate", encode_csv(make_frame(90).assign(plot=np.arange(90) // 9 * 1.5))).select_option(
        "Hold out", "Each plot"
    )
    table = pd.read_csv(io.BytesIO(page.download_file("Held-out probabilities")))
    assert (table.groupby("plot")["Held-out fold"].nunique() == 1).all()
    split = PredefinedSplit(table["Held-out fold"])
    predicted = cross_val_predict(LinearDiscriminantAnalysis(), table[["f0", "f1", "f2"]], table["label"], cv=split)
    assert f"{(predicted != table['label']).sum()} of 90 rows" in page.text


def test_mismatched_test_file_offers_removal(app):
    page = app("evaluate", test=SourceFile("test.csv", encode_csv(make_frame())))
    assert "species" in page.test.error[0].value
    assert "Held-out error" in page.click_button("Stop using the test file").text


def test_search_reports_result_and_applies_selected_candidate(app):
    table = make_frame(120, 2, 2)
    table[["f0", "f1"]] = (table[["f0", "f1"]] - 0.5).mul(np.where(table["label"] == "c1", 6, 1), axis=0)
    page = app("evaluate", encode_csv(table)).click_button("Find the best model")
    search = page.workspace.study.fit.search
    assert f"against LDA's {search.lda_score.error:.1%}" in page.test.expander[0].label
    assert page.test.button(f"search.use.{search.ranked.index(search.selected)}").label == "In use"
    page.test.button(f"search.use.{search.ranked.index(search.lda_score)}").click()
    assert page.run_script().workspace.study.fit.fit_options.description == "LDA with calibration"
    assert page.workspace.study.fit.search is search


def test_feature_subset_is_applied_by_count_or_best_pair(app):
    table = make_frame(120, 5, 2)
    table[["f0", "f2", "f4"]] = np.random.default_rng(2).normal(size=(120, 3))
    page = app("evaluate", encode_csv(table)).open_tab("evaluate", "Choose features")
    option = next(
        name for name in page.find_widget("selectbox", "Features to use").options if name.startswith("The first 1 ")
    )
    page.test.session_state["evaluate tab"] = "Choose features"
    assert page.select_option("Features to use", option).workspace.study.model.features in {("f1",), ("f3",)}
    button_label = next(element.label for element in page.test.button if element.label.startswith("Use the best pair"))
    assert set(page.click_button(button_label).workspace.study.model.features) == {"f1", "f3"}


def make_violating_csv(cause):
    table = make_frame(400, 2, 2)
    if cause == "skewed":
        table["f1"] = np.exp(1.5 * table["f1"])
    elif cause == "several clusters":
        table.iloc[::4, :2] += 5
    else:
        table.loc[7, "f1"] = 12.3
    return encode_csv(table)


@pytest.mark.parametrize(
    ("cause", "remedy_label", "option"),
    [
        ("skewed", "Transform the columns", "transform"),
        ("several clusters", "Fit 3 clusters in each class", "components"),
        ("may be entry errors", "Give far rows less weight", "robust"),
    ],
)
def test_assumption_check_names_violation_and_offers_remedy(app, cause, remedy_label, option):
    page = app("evaluate", make_violating_csv(cause)).open_tab("evaluate", "Assumptions")
    assert cause in page.text
    assert ("entry errors" in page.text) == (option == "robust")
    assert list(page.click_button(remedy_label).workspace.study.fit.fit_options.options) == [option]


def test_box_m_is_shown_only_for_single_gaussians(app):
    assert "140.943 on 20 degrees" in app("evaluate", read_reference("iris")).open_tab("evaluate", "Assumptions").text
    page = app("evaluate", read_reference("iris"), components=2).open_tab("evaluate", "Assumptions")
    assert "do not apply" in page.text
    assert "chi-square" not in page.text


def test_errors_tab_names_label_and_misclassified_rows(app):
    table = make_frame(class_count=2)
    table.insert(0, "sample", [f"S{row}x" for row in range(len(table))])
    table.loc[6, ["f0", "f1", "f2"]] = 4  # far on the other class's side
    text = get_plain_text(app("evaluate", encode_csv(table)).open_tab("evaluate", "Errors"))
    assert "how well it tells “label”" in text
    assert "Precision (NPV)" in text
    assert re.search(r"\b8\b\D{1,40}S6x", text)


def test_confusion_matrix_labels_all_thirty_classes(app):
    page = app("evaluate", encode_csv(make_frame(300, 2, 30)))
    assert str(page.scenes).count("dtick") == 2


def test_rule_replaces_the_baseline_with_the_rates(pima):
    assert "Always answering" in get_plain_text(pima)
    assert "Always answering" not in get_plain_text(pima.type_text("Cut-off", "0.01"))
