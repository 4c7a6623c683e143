"""Links that a release has produced must keep opening the same step and state. Never regenerate these queries."""

from urllib.parse import parse_qsl, urlencode

import pytest
from msgspec.structs import replace

from gda.lessons import home_chart
from gda.lessons.course import Course, Step
from gda.lessons.estimation.state import ManualEstimate
from gda.lessons.gaussian_parameters import GaussianParameters
from gda.lessons.practice.state import PracticeState
from tests.lessons.courses import COURSES

ALL_COURSES = COURSES | {"home": home_chart.COURSE, "practice": Course(None, [Step("Practice", PracticeState())])}

EXPLORE = -1  # The index of the last step.

# Page, query string, step index, and the fields that differ from that step's initial state.
RELEASED_LINKS = [
    ("home", "v=2&x=1&y=-2&end=1", 0, {"x": 1, "y": -2}),
    ("univariate", "step=3", 2, {}),
    (
        "univariate",
        "v=2&step=1&guess=2&done=1&classes=0.5_2_0.6_0_1_0~0.5_3_1_0_1_0&end=1",
        0,
        {
            "guess": 2,
            "done": True,
            "classes": (GaussianParameters(0.5, x=2, std_along=0.6), GaussianParameters(0.5, x=3, std_along=1)),
        },
    ),
    (
        "univariate",
        "v=2&step=explore&x=-1.25&frame=1_0_3&rung=priors&end=1",
        EXPLORE,
        {"x": -1.25, "frame": (1, 0, 3), "assumption_level": "priors"},
    ),
    (
        "lda_vs_qda",
        "v=2&step=1&done=1&classes=0.5_2_0.6_2.3_0.4_30~0.5_3_1.1_2.9_0.3_-30&end=1",
        0,
        {
            "done": True,
            "classes": (
                GaussianParameters(weight=0.5, x=2, y=2.3, std_along=0.6, std_across=0.4, tilt=30),
                GaussianParameters(weight=0.5, x=3, y=2.9, std_along=1.1, std_across=0.3, tilt=-30),
            ),
        },
    ),
    (
        "lda_vs_qda",
        "v=2&step=explore&x=1&y=2&compare=diagonal&blend=0.4&pair=2&shading=1&end=1",
        EXPLORE,
        {"x": 1, "y": 2, "compare": "diagonal", "blend": 0.4, "pair": 2, "shading": True},
    ),
    ("prior_shifts", "v=2&step=4&after=0.4_0.6&end=1", 3, {"shifted_weights": (0.4, 0.6)}),
    (
        "prior_shifts",
        "v=2&step=explore&after=0.7_0.3&kind=qda&plane=0&swept=0&end=1",
        EXPLORE,
        {"shifted_weights": (0.7, 0.3), "kind": "qda", "is_bivariate": False, "swept_class": 0},
    ),
    ("costs", "v=2&step=3&done=1&miss=9&end=1", 2, {"done": True, "miss_cost": 9}),
    (
        "costs",
        "v=2&step=explore&part=three&prevalence=0.02&alarm=2&gap=3&weights=0.2_0.6_0.2&costs=10_8_2_1_40_2&end=1",
        EXPLORE,
        {
            "part": "three",
            "prevalence": 0.02,
            "false_alarm_cost": 2,
            "separation": 3,
            "weights": (0.2, 0.6, 0.2),
            "costs": (10, 8, 2, 1, 40, 2),
        },
    ),
    ("estimation", "v=2&step=3&done=1&few=2&end=1", 2, {"done": True, "variance_sample_size": 2}),
    (
        "estimation",
        "v=2&step=explore&part=curves&seed=1&size=30&guesses=1_-3_1.8_0_1_0~1_2_1.8_0_1_0&shown=1&width=3&end=1",
        EXPLORE,
        {
            "part": "curves",
            "seed": 1,
            "class_size": 30,
            "guesses": (ManualEstimate(1, -3, 1.8), ManualEstimate(1, 2, 1.8)),
            "selected_class": 1,
            "feature_count_index": 3,
        },
    ),
    ("practice", "v=2&done=1&set=42&number=3&end=1", 0, {"done": True, "set": 42, "number": 3}),
    (
        "practice",
        "v=2&guess=1&x=0.5&part=mistakes&mistake=2&weights=0.3_0.7&end=1",
        0,
        {"guess": 1, "x": 0.5, "part": "mistakes", "mistake": 2, "weights": (0.3, 0.7)},
    ),
]

pytestmark = pytest.mark.parametrize(("page", "query_string", "step_index", "changes"), RELEASED_LINKS)


def test_released_link_opens_the_same_step_and_state(page, query_string, step_index, changes):
    course = ALL_COURSES[page]
    expected = replace(course.steps[step_index].initial_state, **changes)
    assert course.decode_query(dict(parse_qsl(query_string))) == (step_index % len(course.steps), expected)


def test_state_encodes_to_the_released_link(page, query_string, step_index, changes):
    course = ALL_COURSES[page]
    state = replace(course.steps[step_index].initial_state, **changes)
    assert urlencode(course.encode_query(step_index, state)) == query_string
