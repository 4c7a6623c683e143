import html
import re
from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from gda import GDAError
from gda.lessons.univariate.chart import format_log_odds_latex
from gda.lessons.univariate.state import PRESETS, UnivariateState
from gda.presentation.charts.scene import encode_json
from tests.lessons.courses import COURSES

NAMED_LESSONS = ["univariate", "lda_vs_qda", "prior_shifts", "estimation"]


def set_names(state, class_names, axis_names=()):
    for field_name, names in (("class_name", class_names), ("axis_name", axis_names)):
        for index, name in enumerate(names):
            state = state.with_field(f"{field_name}.{index}", name)
    return state


def build_explore_scene(name, class_names, axis_names=()):
    return COURSES[name].build_scene(
        -1, set_names(COURSES[name].steps[-1].initial_state, class_names, axis_names), None
    )


@settings(max_examples=50)
@given(st.lists(st.text() | st.text("_~%5F7E+&= a"), max_size=5), st.lists(st.text(), max_size=2))
def test_any_names_round_trip_through_a_link(class_names, axis_names):
    course, state = COURSES["univariate"], set_names(UnivariateState(), class_names, axis_names)
    step_index = len(course.steps) - 1
    assert course.decode_query(dict(parse_qsl(urlencode(course.encode_query(step_index, state))))) == (
        step_index,
        state,
    )


@pytest.mark.parametrize("name", NAMED_LESSONS)
def test_names_label_the_legend_and_the_axis(name):
    panel = build_explore_scene(name, ["zebra", "ant"], ["Height (m)"]).panels[0]
    assert [trace["name"] for trace in panel.traces if "name" in trace][:2] == ["zebra", "ant"]
    assert panel.layout["xaxis"]["title"]["text"] == "Height (m)"


@pytest.mark.parametrize("name", NAMED_LESSONS)
def test_markup_in_names_is_escaped(name):
    scene = build_explore_scene(name, ['"><u>$x$', "%{y}<u>"], ["<u>$x$", "<u>%{y}"])
    figures = encode_json([(panel.traces, panel.layout) for panel in scene.panels]).decode()
    assert not re.search(r"<u>|\$|%\{", figures)
    assert "<u>" not in scene.controls_html + scene.readout
    assert '"><u>$x$' in html.unescape(scene.readout)


def test_names_out_of_alphabetical_order_keep_their_classes():
    state = set_names(PRESETS["One threshold"], ["zebra", "ant"])
    posterior = norm.pdf(0.5) / (norm.pdf(0.5) + norm.pdf(0.5, 2))
    assert (
        f"zebra is chosen with posterior {posterior:.3f}" in COURSES["univariate"].build_scene(-1, state, None).sentence
    )


def test_formula_and_score_table_number_the_classes_alike():
    state = set_names(PRESETS["One threshold"], ["zebra", "ant"])
    assert format_log_odds_latex(state).endswith(r"g_1(x) - g_2(x) = 2\,x - 2\,")
    assert "g₁ − g₂ = −1.000" in COURSES["univariate"].build_scene(-1, state, None).readout


def test_repeated_name_is_numbered():
    assert set_names(UnivariateState(), ["cat", " cat "]).class_names == ("cat", "cat (2)")


def test_control_characters_in_a_link_are_not_shown():
    assert UnivariateState().with_query({"names": "a\0\n\u202eb____"}).class_names == ("a b", "class 2")


@pytest.mark.parametrize("query", [{"names": "a" * 21 + "____"}, {"axes": "a" * 41 + "_"}, {"names": "a_b_c_d_e_f"}])
def test_link_with_too_long_or_too_many_names_is_rejected(query):
    with pytest.raises(GDAError, match="damaged"):
        UnivariateState().with_query(query)


def test_guided_step_ignores_names_and_options_of_explore():
    course = COURSES["prior_shifts"]
    query = {"step": "2", "names": "p_b___", "kind": "both", "plane": "1"}
    assert course.decode_query(query) == (1, course.steps[1].initial_state)
