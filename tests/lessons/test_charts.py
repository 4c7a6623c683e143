import json
import re
from urllib.parse import parse_qsl, urlencode

import numpy as np
import plotly.graph_objects as go
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from gda import GDAError
from gda.diagnostics.prior_sweep import find_boundary_events
from gda.lessons import home_chart
from gda.lessons.costs import screening_chart, triage_chart
from gda.lessons.costs.state import CostsState
from gda.lessons.estimation import likelihood_chart
from gda.lessons.estimation.state import EstimationState
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.lda_vs_qda.state import COMPARISONS, LdaVsQdaState
from gda.lessons.practice import mistakes
from gda.lessons.practice.state import PracticeState
from gda.lessons.prior_shifts.state import PriorShiftsState
from gda.lessons.univariate.state import UnivariateState
from gda.presentation.charts.scene import encode_json
from tests.lessons.courses import COURSES, PRESETS


def get_explore_builder(course):
    return lambda state, zoom: course.build_scene(len(course.steps) - 1, state, zoom)


build_univariate_scene = get_explore_builder(COURSES["univariate"])
build_lda_vs_qda_scene = get_explore_builder(COURSES["lda_vs_qda"])
build_prior_shifts_scene = get_explore_builder(COURSES["prior_shifts"])
SCENES = [
    (get_explore_builder(home_chart.COURSE), home_chart.HomeState()),
    *((get_explore_builder(COURSES[name]), state) for name, presets in PRESETS.items() for state in presets.values()),
    (build_univariate_scene, UnivariateState(assumption_level="priors").with_field("class_count", 5)),
    *((build_lda_vs_qda_scene, LdaVsQdaState(compare=name, shading=True)) for name in COMPARISONS),
    (build_prior_shifts_scene, PriorShiftsState(kind="both").with_field("class_count", 5)),
    (build_prior_shifts_scene, PriorShiftsState(kind="qda", is_bivariate=True).with_field("class_count", 4)),
    *((get_explore_builder(COURSES["costs"]), CostsState(part=part)) for part in ("two", "three")),
    *(
        (get_explore_builder(COURSES["estimation"]), EstimationState(part=part))
        for part in ("hand", "divisors", "samples")
    ),
    *((mistakes.build_scene, PracticeState(mistake=i, guess=0)) for i in range(4)),
]


@pytest.mark.parametrize(("build_scene", "state"), SCENES)
def test_figures_match_plotly_schema_and_have_axis_titles(build_scene, state):
    for panel in build_scene(state, None).panels:
        figure = go.Figure(json.loads(encode_json({"data": panel.traces, "layout": panel.layout})))
        assert figure.layout.xaxis.title.text or figure.layout.xaxis.visible is False


@pytest.mark.parametrize(("build_scene", "state"), SCENES)
@settings(max_examples=6)
@given(data=st.data())
def test_extreme_edits_give_finite_scene_and_link_round_trips(build_scene, state, data):
    scene = build_scene(state, None)
    edits = [
        st.tuples(st.just(slider.name), st.sampled_from([[slider.low], [slider.high], [0.0], [-1e9], [1e9]]))
        for group in scene.groups
        for slider in group.sliders
    ]
    coordinates = st.lists(st.sampled_from([-70.0, -1.0, 0.0, 0.013, 2.0, 70.0]), min_size=2, max_size=2)
    edits += [st.tuples(st.just(handle.name), coordinates) for panel in scene.panels for handle in panel.handles]
    for name, values in data.draw(st.lists(st.one_of(edits), min_size=3, max_size=12)):
        state = state.apply_edit(name, values)
    scene = build_scene(state, None)
    assert not re.search(r"\bnan\b|\binf\b|>–<", scene.sentence + scene.readout)
    assert type(state)().with_query(dict(parse_qsl(urlencode(state.encode_query())))) == state


def test_screening_scene_matches_closed_form():
    scene = screening_chart.build_scene(
        CostsState(prevalence=0.02, miss_cost=20.0, false_alarm_cost=2.0, separation=3.0), None
    )
    threshold = 1.5 + np.log(0.98 * 2 / (0.02 * 20)) / 3
    assert f"to {1.5 + np.log(49) / 3:.3f}. " in scene.sentence
    assert f"to {threshold:.3f}, where P(ill | x) = {2 / 22:.3f}" in scene.sentence
    outcome_counts = [int(label.split()[0]) for label in scene.panels[3].traces[-1]["text"]]
    expected = [
        20 * norm.sf(threshold - 3),
        20 * norm.cdf(threshold - 3),
        980 * norm.sf(threshold),
        980 * norm.cdf(threshold),
    ]
    assert sum(outcome_counts) == 1000
    assert outcome_counts == pytest.approx(expected, abs=1)


TRIAGE_COSTS = [(1.0, 1.0, 2.0, 2.0, 10.0, 10.0), CostsState().costs, (1.0, 1.0, 1.0, 3.0, 1.0, 1.0)]


@pytest.mark.parametrize("costs", TRIAGE_COSTS)
def test_triage_cost_scores_select_minimum_cost_class(costs):
    state = CostsState(part="three", costs=costs)
    points = np.random.default_rng(0).uniform(-5, 5, (4000, 2))
    decisions = state.model.decide(points, state.cost_matrix)
    np.testing.assert_array_equal(
        state.model.classes[triage_chart.compute_cost_scores(state.model, points, state.cost_matrix).argmax(axis=1)],
        decisions,
    )


@pytest.mark.parametrize("costs", TRIAGE_COSTS)
def test_triage_sentence_reports_whether_priors_reproduce_costs(costs):
    state = CostsState(part="three", costs=costs)
    points = np.random.default_rng(0).uniform(-5, 5, (4000, 2))
    decisions = state.model.decide(points, state.cost_matrix)
    is_reproduced = (state.cost_weighted_model.predict(points) == decisions).all()
    assert ("no prior gives" in triage_chart.build_scene(state, None, set()).sentence) != is_reproduced


def test_manual_log_likelihood_matches_scipy():
    state = EstimationState()
    x, class_indices = state.training_set.matrix.source[:, 0], state.training_set.class_indices
    total = norm.logpdf(x, np.array([-3, 3])[class_indices], 1.8).sum() + len(x) * np.log(0.5)
    maximum = sum(
        (norm.logpdf(rows, *norm.fit(rows)) + np.log(len(rows) / len(x))).sum()
        for rows in (x[class_indices == 0], x[class_indices == 1])
    )
    assert (
        f"is −{-total:.2f}, which is {maximum - total:.2f} below" in likelihood_chart.build_scene(state, None).sentence
    )


def test_tie_is_not_reported_as_win():
    scene = build_univariate_scene(PRESETS["univariate"]["Same mean"].with_field("assumption_level", "variances"), None)
    assert "tie everywhere" in scene.sentence
    assert "wins" not in scene.sentence + scene.readout


def test_boundary_outside_viewport_is_reported():
    assert "−7.644 (out of view) and 0.436." in build_univariate_scene(UnivariateState(), None).sentence


@pytest.mark.parametrize("mistake_index", range(4))
def test_mistake_starts_where_rules_disagree(mistake_index):
    sentence = mistakes.build_scene(
        PracticeState().with_field("mistake", mistake_index).apply_edit("guess", [0]), None
    ).sentence
    assert sorted(re.findall(r"says class (\d)", sentence)) == ["1", "2"]


def test_truncated_link_is_rejected_at_every_length():
    link = urlencode(PRESETS["prior_shifts"]["Three lines translate"].encode_query())
    for length in range(1, len(link)):
        with pytest.raises(GDAError, match="cut short") as raised:
            PriorShiftsState().with_query(dict(parse_qsl(link[:length], keep_blank_values=True)))
        assert raised.value.code == "invalid_link"


def test_version_1_link_truncated_inside_class_is_rejected():
    with pytest.raises(GDAError, match="cut short") as raised:
        UnivariateState().with_query({"v": "1", "classes": "1_0_1_0_1_0~1_0_2"})
    assert raised.value.code == "invalid_link"


def test_class_count_change_keeps_prior_ratios():
    shifted = PRESETS["prior_shifts"]["Three lines translate"].with_field("class_count", 4)
    assert shifted.shifted_weights[:3] == (0.1, 0.6, 0.3)
    assert shifted.with_field("class_count", 2).shifted_weights == (0.1, 0.6)


def test_class_count_change_keeps_selected_pair():
    state = LdaVsQdaState(pair=2)
    assert state.selected_pair == state.with_field("class_count", 5).selected_pair == (1, 2)
    assert state.with_field("class_count", 2).selected_pair == (0, 1)


def test_hyperbola_preset_flips_between_its_priors():
    state = PRESETS["prior_shifts"]["A hyperbola flips"]
    before, after = state.model_pairs["QDA"]
    (event,) = find_boundary_events(after, 1)
    assert before.priors[1] + 0.2 < event.prior < after.priors[1] - 0.2
    assert "flipped the boundary" in build_prior_shifts_scene(state, None).sentence


def test_sweep_pauses_at_each_event_and_describes_it():
    state = PRESETS["prior_shifts"]["A boundary vanishes"]
    sweep = build_prior_shifts_scene(state, None).sweep
    flip_prior = norm.pdf(0.5) / (norm.pdf(0.5) + norm.pdf(0.5, scale=2))
    assert sweep.pauses == pytest.approx([flip_prior, 2 / 3], abs=1e-4)
    assert set(sweep.pauses) <= set(sweep.values)
    paused_scene = build_prior_shifts_scene(state.apply_edit(sweep.name, sweep.pauses[1:]), None)
    assert "vanishes, at a prior of 0.667" in paused_scene.sentence
    assert paused_scene.sweep.key == sweep.key


def test_reported_ellipse_area_ratio_matches_monte_carlo():
    state = PRESETS["prior_shifts"]["Slide or shrink"]
    points = np.random.default_rng(0).uniform(-5, 5, (200_000, 2))
    before, after = (np.mean(model.predict(points) == "class 1") for model in state.model_pairs["QDA"])
    reported_percentage = re.search(r"to (\d+)% of its area", build_prior_shifts_scene(state, None).sentence)[1]
    assert int(reported_percentage) == pytest.approx(100 * after / before, abs=1.5)


def test_mle_outside_slider_bounds_is_reached_plotted_and_linked():
    state = EstimationState(
        classes=(build_gaussian(-1, 0, 0.1, 0.1), build_gaussian(5, 0, 2, 2)), class_size=4, seed=1
    ).with_mle_guesses()
    assert state.guesses[0].std_along < GaussianParameters.get_bounds("std_along")[0]
    scene = likelihood_chart.build_scene(state, None)
    assert "this is the peak" in scene.sentence
    assert max(handle.y for handle in scene.panels[0].handles) < scene.panels[0].layout["yaxis2"]["range"][1]
    assert EstimationState().with_query(state.encode_query()) == state
