"""The data pages with a calibrated model, and the buttons that add and remove calibration."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from tests.support.datasets import draw_shifted_classes
from tests.support.page_tables import encode_csv, make_frame

TABLE = encode_csv(make_frame(90))
EXPANDER_KEYS = "calibration", "parser settings", "view", "classes", "costs"


def open_expanders(page):
    for key in EXPANDER_KEYS:
        page.test.session_state[key] = True
    return page


def build_downloads(page):
    """Click every download button in view, and return the files by name."""
    for button in page.test.button:
        if button.icon == ":material/download:":
            button.click()
    downloads = open_expanders(page).run_script().state.pending_downloads
    assert not page.test.error
    return dict(downloads.pop(token) for token in list(downloads))


@pytest.mark.parametrize(
    ("options", "class_count", "feature_count"),
    [({"kind": "lda"}, 2, 1), ({"kind": "qda"}, 3, 3), ({"components": 2}, 2, 2)],
    ids=["lda", "qda", "mixture"],
)
def test_every_tab_and_download_works(app, options, class_count, feature_count):
    table = encode_csv(make_frame(90, feature_count, class_count))
    page, files = app("fit", table, calibrate=True, case_source="fitted", **options), {}
    for name in ("fit", "evaluate"):
        for title in [tab.label for tab in page.open_page(name).test.tabs]:
            open_expanders(page).open_tab(name, title).test.session_state[f"{name} tab"] = title
            files |= build_downloads(page)
    files |= build_downloads(page.open_page("predict"))
    assert {"report.html", "model.json", "held_out.csv", "probability_metrics.csv"} <= files.keys()
    assert b"model.uncalibrated" not in files["report.html"]  # The report prints the message of a `GDAError`.


def test_calibrated_lda_has_a_shared_covariance(app):
    assert "Shared covariance" in app("fit", TABLE, calibrate=True).open_tab("fit", "Estimates").text


@pytest.mark.parametrize("changes", [{"calibrate": True}, {"kind": "auto"}], ids=str)
def test_one_click_restores_the_equations(app, changes):
    page = app("fit", encode_csv(make_frame(40, 1, 2)), **changes).open_tab("fit", "Equations")
    assert "This model is calibrated" in page.text
    assert "Discriminant coefficients" in page.click_button("Do not calibrate").open_tab("fit", "Equations").text


def test_one_click_calibrates_an_overconfident_model(app):
    X, y = draw_shifted_classes(np.random.default_rng(0), 400, feature_count=8, degrees_of_freedom=3)
    page = open_expanders(app("evaluate", encode_csv(pd.DataFrame(X).add_prefix("f").assign(label=y)), kind="qda"))
    assert "overconfident" in page.run_script().text
    assert "Yes, as far as" in open_expanders(page.click_button("Calibrate the model")).run_script().text


def test_exported_probabilities_match_scikit_learn(app):
    table = pd.read_csv(io.BytesIO(app("evaluate", TABLE, folds=5).download_file("Held-out probabilities")))
    X, split = table[["f0", "f1", "f2"]], PredefinedSplit(table["Held-out fold"])
    model = LinearDiscriminantAnalysis("lsqr")
    expected = cross_val_predict(model, X, table["label"], cv=split, method="predict_proba")
    assert_allclose(table[[f"Held-out P(c{k})" for k in range(3)]], expected, atol=1e-9)
