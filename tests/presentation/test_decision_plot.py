"""The decision plot's regions, markers and captions match the model's decisions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gda
from gda.core.decision import Rule
from gda.presentation.charts.decision_plot import DecisionPlot, ViewOptions
from gda.presentation.tables.html_table import render_score_table
from tests.support.datasets import load_reference_dataset
from tests.support.polygons import find_covered_points


def find_region_indices(traces, points):
    """Return the index of the class whose region covers each point: −1 in the unsure band, and −2 for none."""
    indices = np.full(len(points), -2)
    for k, trace in enumerate(trace for trace in traces if trace.get("meta") == "region"):
        indices[find_covered_points(trace, points)] = k
    for trace in traces:
        if trace.get("name") == "unsure":
            indices[find_covered_points(trace, points)] = -1
    return indices


def build_plot(model, X, y, **view):
    return DecisionPlot.from_model(model, X, np.arange(len(y)) + 2, y, ViewOptions(**view))


def make_lognormal_table(seed, feature_count, class_count=3):
    rng, y = np.random.default_rng(seed), np.arange(300) % class_count
    centers = rng.normal(size=(2 * class_count, feature_count))
    X = np.exp(0.4 * (centers[np.arange(300) % (2 * class_count)] + 0.6 * rng.normal(size=(300, feature_count))))
    return pd.DataFrame(X, columns=list("abcd")[:feature_count]), y


OPTIONS = [{}, {"kind": "qda", "transform": "log"}, {"components": 2, "transform": "power"}]
RULES = [Rule(), Rule(((0, 1, 9), (4, 0, 1), (1, 1, 0))), Rule(certainty=0.6)]


@pytest.mark.parametrize("feature_count", [1, 2])
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("rule", RULES)
def test_regions_in_original_units_match_model_decisions(feature_count, options, rule):
    X, y = make_lognormal_table(feature_count, feature_count)
    model = gda.fit(X, y, **options)
    plot, model = build_plot(model, X, y), model.with_priors([0.5, 0.2, 0.3]).with_rule(rule)
    cases = np.random.default_rng(0).uniform(X.min(), X.max(), (1_000, feature_count))
    points = cases if feature_count == 2 else np.column_stack([cases, np.full(1_000, 0.5)])
    expected = [-1 if decision is None else decision for decision in model.decide(cases)]
    assert np.mean(find_region_indices(plot.build_panel(model, None, None).traces, points) == expected) >= 0.998


@pytest.mark.parametrize(("scale", "offset"), [([1e-9, 1e9], 0), (1, 1.7e9)])
def test_regions_match_predictions_at_extreme_scales(scale, offset):
    X, y = make_lognormal_table(0, 2)
    X = X * scale + offset
    model = gda.fit(X, y, "qda")
    assert (
        np.mean(
            find_region_indices(build_plot(model, X, y).build_panel(model, None, None).traces, X.to_numpy())
            == model.predict(X)
        )
        > 0.99
    )


@pytest.mark.parametrize("rule", [Rule.from_threshold(1, 0.1), Rule(certainty=0.9)])
def test_boundary_between_distant_classes_is_straight(rule):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + y[:, None] * [900, 400]
    model = gda.fit(X, y).with_rule(rule)
    traces = build_plot(model, X, y).build_panel(model, None, None).traces
    assert max(len(trace["x"]) for trace in traces if "fillcolor" in trace) < 25


def build_log_transform_traces():
    X, y = np.exp([[-1.0], [0], [1], [1], [2], [3]]), np.repeat([0, 1], 3)
    model = gda.fit(X, y, transform="log")
    return build_plot(model, X, y).build_panel(model, None, None).traces


def test_boundary_under_log_transform_is_the_geometric_mean():
    assert np.nanmax(build_log_transform_traces()[0]["x"]) == pytest.approx(np.e, abs=1e-3)


def test_density_curve_under_log_transform_integrates_to_the_prior():
    traces = build_log_transform_traces()
    curve = next(trace for trace in traces if trace.get("line", {}).get("width") == 2.5)
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(0.5, abs=0.01)


def test_categorical_axis_has_regions_for_each_level():
    X, y = make_lognormal_table(0, 1, class_count=2)
    X["site"] = np.random.default_rng(0).choice(["north", "south", "west"], 300)
    X["a"] += (X["site"] == "south") * 0.5
    model = gda.fit(X, y)
    plot = build_plot(model, X, y)
    panel = plot.build_panel(model, None, None)
    assert panel.layout["yaxis"]["ticktext"] == ["north", "south", "west"]
    assert np.mean(find_region_indices(panel.traces, plot.plotted_rows.points) == model.predict(X)) > 0.99


def test_mixture_has_one_ellipse_per_component():
    X, y = make_lognormal_table(0, 4)
    model = gda.fit(X, y, components=2)
    traces = build_plot(model, X, y, feature_pair=("d", "b")).build_panel(model, None, None).traces
    centers = [(np.mean(t["x"][:-1]), np.mean(t["y"][:-1])) for t in traces if t.get("meta") == "ellipse"]
    assert_allclose(centers, model.gaussians.means[:, [3, 1]], atol=1e-4)
    assert len(centers) == 6


def test_caption_counts_rows_where_projection_matches_full_model():
    X, y = load_reference_dataset("crabs")
    model, pair = gda.fit(X, y), tuple(X.columns[:2])
    agreement_count = (gda.fit(X[list(pair)], y).predict(X) == model.predict(X)).sum()
    plot = build_plot(model, X, pd.factorize(y, sort=True)[0], feature_pair=pair)
    assert agreement_count < 190
    assert f"for {agreement_count} of 200 rows" in plot.build_caption(model)


def test_incomplete_row_is_hollow_and_scored_on_observed_features():
    X, y = make_lognormal_table(0, 4)
    X.iloc[5, 2] = np.nan
    model = gda.fit(X, y, "qda")
    plot = build_plot(model, X, y)
    focus = plot.update_focus(plot.get_initial_focus(), "line", [7])
    scene = plot.build_scene(model, focus, None)
    [hollow] = [t for t in scene.panels[0].traces if "hovertext" in t and t["marker"]["symbol"].endswith("-open")]
    assert hollow["hovertext"] == ["line 7"]
    for covariance in model.covariances:
        log_normalizer = -0.5 * np.linalg.slogdet(covariance[np.ix_([0, 1, 3], [0, 1, 3])])[1]
        assert f"<td>{log_normalizer:.3f}</td>".replace("-", "−") in scene.readout


def test_mixture_score_table_shows_log_density_and_rule_decision():
    X, y = make_lognormal_table(0, 1, class_count=2)
    model = gda.fit(X, y, "qda", components=2)
    means, variances = model.gaussians.means[:, 0], model.gaussians.variances[:, 0]
    component_densities = model.mixture.weights * np.exp(-0.5 * (1 - means) ** 2 / variances) / np.sqrt(variances)
    other_class = int(model.posterior([[1.0]]).argmin())
    html = render_score_table(model.with_rule(Rule.from_threshold(other_class, 1e-9)), np.array([1.0]), "")
    assert all(
        f"{value:.3f}".replace("-", "−") in html
        for value in np.log(np.bincount(model.mixture.component_classes, component_densities))
    )
    assert "Distance" not in html
    assert f"The decision rule predicts “{other_class}”" in html


def test_unplotted_row_can_be_selected_by_line_number():
    rng, y = np.random.default_rng(0), np.arange(5_000) % 2
    X = rng.normal(size=(5_000, 2))
    plot = DecisionPlot.from_model(gda.fit(X, y), X, 2 * np.arange(5_000) + 2, y)
    row = np.setdiff1d(np.arange(100, 5_000), plot.plotted_rows.rows)[0]
    focus = plot.update_focus(plot.get_initial_focus(), "line", [2 * row + 2])
    assert_allclose(focus.case, X[row])
    steps = [plot.update_focus(focus, "line", [focus.line + step]).line - focus.line for step in (-1, 1)]
    assert steps == [-2, 2]


def test_highlight_reduces_opacity_of_other_classes():
    X, y = make_lognormal_table(0, 4)
    model = gda.fit(X, y)
    traces = build_plot(model, X, y, highlight=("0", "gone")).build_panel(model, None, None).traces
    opacities = {t["hovertext"][0]: float(t["marker"]["color"][:-1].split(",")[3]) for t in traces if "hovertext" in t}
    assert opacities["line 2"] > 4 * max(opacities["line 3"], opacities["line 4"])
