"""Tables, plots and diagnostics of a calibrated model: decisions are calibrated, and densities are the Gaussians'."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gda
from gda.core.fitting import compute_log_likelihood
from gda.core.training_set import TrainingSet
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.diagnostics.linear_equation import build_linear_equation
from gda.diagnostics.true_error import true_error
from gda.presentation.charts.decision_plot import DecisionPlot
from gda.presentation.tables.html_table import render_score_table

y = np.repeat([0, 1], [300, 100])
X = np.random.default_rng(0).standard_t(2, (400, 2)) + 2.0 * y[:, None]
ONE_FEATURE_MODEL = gda.fit(X[:, :1], y, "qda", calibrate=True)
CLASS_GAUSSIANS = [stats.norm(X[y == k, 0].mean(), X[y == k, 0].std()) for k in range(2)]


def parse_table_numbers(html):
    """Return the numeric cells (K, columns) of a score table. A bound such as <0.001 is read as its number."""
    cells = re.findall(r"<td[^>]*>(?:&[lg]t;)?([^<]*)</td>", html.replace("−", "-").replace(",", ""))
    return np.array(cells, dtype=float).reshape(2, -1)


@pytest.mark.parametrize("options", [{"kind": "lda"}, {"kind": "qda"}, {"components": 2}], ids=str)
def test_score_table_terms_sum_to_the_score(options):
    html = render_score_table(gda.fit(X, y, calibrate=True, **options), np.array([4.0, -3.0]), "")
    numbers = parse_table_numbers(html)
    assert "Calibration" in html
    assert_allclose(numbers[:, :-2].sum(axis=1), numbers[:, -2], atol=0.003)


def test_score_table_volume_excludes_the_calibration():
    numbers = parse_table_numbers(render_score_table(ONE_FEATURE_MODEL, np.array([9.0]), ""))
    assert_allclose(numbers[:, 1], [-np.log(gaussian.std()) for gaussian in CLASS_GAUSSIANS], atol=0.001)


def test_score_table_calibration_is_finite_under_a_zero_prior():
    assert "nan" not in render_score_table(ONE_FEATURE_MODEL.with_priors([1, 0]), np.array([9.0]), "").lower()


def test_score_table_shows_typicality_beside_the_posterior():
    html = render_score_table(ONE_FEATURE_MODEL, np.array([1.0]), "", typicality=np.array([0.25, 0.5]))
    assert parse_table_numbers(html)[:, -2].tolist() == [0.25, 0.5]


def test_decision_intervals_match_calibrated_predictions():
    intervals, x = compute_decision_intervals(ONE_FEATURE_MODEL), np.linspace(-30, 30, 6001)
    assert (intervals.decisions[intervals.breakpoints.searchsorted(x)] == ONE_FEATURE_MODEL.predict(x[:, None])).all()


@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize("feature_count", [1, 2])
def test_true_error_matches_simulated_calibrated_predictions(kind, feature_count):
    model, means = gda.fit(X[:, :feature_count], y, kind, calibrate=True), np.outer([0, 2], np.ones(feature_count))
    labels = np.arange(200_000) % 2
    points = np.random.default_rng(1).normal(means[labels])
    truth = gda.Model.from_parameters(means, np.eye(feature_count)[None])
    expected = np.mean(model.predict(points) != labels)
    assert true_error(model, truth, draws=200_000) == pytest.approx(expected, abs=0.004)


def test_density_curves_are_gaussian():
    plot = DecisionPlot.from_model(ONE_FEATURE_MODEL, X[:, :1], np.arange(len(y)), y)
    traces = plot.build_panel(ONE_FEATURE_MODEL, None, None).traces
    curves = [trace for trace in traces if trace.get("line", {}).get("width") == 2.5]
    for curve, gaussian, prior in zip(curves, CLASS_GAUSSIANS, [0.75, 0.25], strict=True):
        assert_allclose(curve["y"], prior * gaussian.pdf(curve["x"]), atol=1e-4)


def test_log_likelihood_is_gaussian():
    expected = sum((CLASS_GAUSSIANS[k].logpdf(X[y == k, 0]) + np.log(np.mean(y == k))).sum() for k in range(2))
    assert compute_log_likelihood(ONE_FEATURE_MODEL, TrainingSet.from_arrays(X[:, :1], y)) == pytest.approx(expected)


def test_equation_error_offers_to_remove_the_calibration():
    with pytest.raises(gda.GDAError, match="Calibration bends") as error:
        build_linear_equation(gda.fit(X, y, calibrate=True), 0, 1)
    assert error.value.remedies[0].change == {"calibrate": False}
