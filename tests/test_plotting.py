import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import confusion_matrix, roc_auc_score

import gda
from tests.support.datasets import make_blobs, make_skewed_table
from tests.support.error_codes import assert_raises_code

X, Y = make_blobs()
FRAME = pd.DataFrame(X, [f"<b>{index}" for index in range(len(X))], ["a", "b", "c"])
MODEL = gda.fit(FRAME, Y)


def get_plotted_points(figure):
    """Return the coordinates of the plotted rows, in the order of `FRAME`."""
    points = {
        int(text.removeprefix("row &lt;b&gt;")): point
        for trace in figure.select_traces(lambda trace: bool(trace.hovertext))
        for text, *point in zip(trace.hovertext, trace.x, trace.y, strict=True)
    }
    return [points[index] for index in range(len(FRAME))]


def test_rows_lie_at_their_canonical_scores():
    figure = gda.plot_decision_regions(MODEL, FRAME, Y)
    assert_allclose(get_plotted_points(figure), MODEL.compute_canonical_scores(FRAME), atol=1e-4)


def test_features_choose_the_axes():
    figure = gda.plot_decision_regions(MODEL, FRAME, features=["c", "a"])
    assert (figure.layout.xaxis.title.text, figure.layout.yaxis.title.text) == ("c", "a")
    assert_allclose(get_plotted_points(figure), FRAME[["c", "a"]], atol=1e-4)


def test_subset_of_the_classes_keeps_its_color():
    figure = gda.plot_decision_regions(MODEL, FRAME[Y == 2], Y[Y == 2])
    [rows], [legend_entry] = (
        figure.select_traces(lambda trace: bool(trace.hovertext)),
        figure.select_traces({"name": "2"}),
    )
    assert rows.marker.color.rpartition(",")[0] == legend_entry.marker.color.rpartition(",")[0]


@pytest.mark.parametrize("columns", [["a"], ["a", "site"], ["a", "b", "site", "smoker"]], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"transform": "log", "components": 2, "calibrate": True}], ids=["plain", "full"]
)
def test_legend_names_the_classes_with_and_without_rows(columns, options):
    table, labels = make_skewed_table()
    model = gda.fit(table[columns], labels, **options).with_rule(gda.Rule(certainty=0.6))
    for arguments in ((), (table,), (table, labels)):
        figure = gda.plot_decision_regions(model, *arguments)
        assert {trace.name for trace in figure.data if trace.showlegend} >= {"0", "1", "2"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"X": FRAME, "y": Y + 1}, "unknown_class"),
        ({"X": FRAME, "y": Y[1:]}, "invalid_shape"),
        ({"y": Y}, "invalid_shape"),
        ({"X": FRAME.assign(a=np.inf)}, "invalid_value"),
        ({"features": ["a", "d"]}, "invalid_parameter"),
        ({"features": "ab"}, "invalid_parameter"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, code):
    with assert_raises_code(code):
        gda.plot_decision_regions(MODEL, **arguments)


def test_estimator_is_referred_to_its_model():
    with assert_raises_code("invalid_parameter", "model_"):
        gda.plot_decision_regions(gda.GaussianDiscriminant().fit(X, Y))


def test_confusion_figure_has_the_counts():
    result = gda.validate(X, Y)
    expected = confusion_matrix(Y, result.posterior.argmax(axis=1))
    assert_allclose(gda.plot_confusion_matrix(result).data[0].text, expected)


def test_area_under_the_plotted_roc_curve_is_the_auc():
    result = gda.validate(X, Y == 0)
    curve = max(gda.plot_roc_curve(result).data, key=lambda trace: len(trace.x))
    assert -np.trapezoid(curve.y, curve.x) == pytest.approx(roc_auc_score(Y == 0, result.posterior[:, 1]), abs=1e-4)


@pytest.mark.parametrize("name", ["plot_confusion_matrix", "plot_roc_curve", "plot_calibration_curve"])
def test_model_is_rejected_as_a_result(name):
    with assert_raises_code("invalid_parameter", "gda.validate"):
        getattr(gda, name)(MODEL)
