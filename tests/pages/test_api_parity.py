"""The public API and the pages give the same numbers and files."""

import io
import re

import pandas as pd
import pytest

import gda
from gda.presentation.text_format import format_fixed, format_percent, format_probability
from gda.study.source_files import SourceFile
from tests.support.page_tables import encode_csv, make_frame

TABLE = encode_csv(make_frame(90, class_count=2))
CASES = encode_csv(make_frame(20).drop(columns="label").mask(lambda frame: frame > 3))
DATA = gda.read_dataset(TABLE)


@pytest.fixture(params=[{}, {"kind": "qda", "calibrate": True, "priors": "equal"}], ids=["plain", "calibrated"])
def options(request):
    return request.param


def test_score_table(app, options):
    page = app("predict", TABLE, case_source="fitted", **options)
    readout = page.scenes[0]["readout"]
    row_index = int(re.search(r"Line (\d+)", readout)[1]) - 2
    table = gda.load_study(TABLE, **options).model.get_score_table(DATA.X).loc[row_index]
    html_table = re.search(r"gda-scores.*", readout)[0]
    headings, *html_rows = (
        re.findall(r"<t[hd]\b.*?>(.*?)(?:<i>.*?)?</t[hd]>", row) for row in html_table.split("</tr>")[:-1]
    )
    for html_row, row in zip(html_rows, table.itertuples(), strict=True):
        cells = {"Calibration": "0"} | dict(zip(headings, html_row, strict=True))
        names = "Log prior", "Volume", "Calibration", "Distance", "Score"
        log_prior, volume, calibration, distance, score = (float(cells[name].replace("−", "-")) for name in names)
        expected = row.log_prior, row.log_normalizer, -row.squared_distance / 2, row.score
        assert (log_prior, volume + calibration, distance, score) == pytest.approx(expected, abs=1e-3)
        assert cells["Posterior"] == format_probability(row.posterior)
        assert cells["Typicality"] == format_probability(row.typicality)


def test_metrics(app, options):
    page = app("evaluate", TABLE, **options)
    page.test.session_state["calibration"] = True
    text = " ".join(page.run_script().text.split())
    table = gda.validate(DATA.X, DATA.y, **options).get_metrics()
    assert "Held-out error: {} (95% interval {} to {};".format(*map(format_percent, table.loc["error"])) in text
    assert "{} {}–{}".format(*map(format_fixed, table.loc["auc"])) in text
    titles = {"log_loss": "Log loss", "brier_score": "Brier score", "calibration_slope": "Calibration slope"}
    for name, title in titles.items():
        assert " ".join([title, *map(format_fixed, table.loc[name])]) in text


def test_confusion_matrix(app, options):
    expected = pd.read_csv(io.BytesIO(app("evaluate", TABLE, **options).download_file("Confusion matrix")), index_col=0)
    for result in (gda.validate(DATA.X, DATA.y, **options), gda.load_study(TABLE, **options).validation):
        assert result.get_confusion_matrix().to_dict() == expected.to_dict()


def test_predictions_file(app, options, tmp_path):
    expected = app("predict", TABLE, cases=SourceFile("cases.csv", CASES), **options).download_file("Predictions")
    gda.write_predictions(gda.load_study(TABLE, **options).model, CASES, tmp_path / "predicted.csv")
    assert (tmp_path / "predicted.csv").read_bytes() == expected


def test_report(app, options, tmp_path):
    expected = app("evaluate", TABLE, **options).open_tab("evaluate", "Report and code").download_file("Report")
    (tmp_path / "table.csv").write_bytes(TABLE)
    gda.load_study(tmp_path / "table.csv", **options).write_report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == expected
