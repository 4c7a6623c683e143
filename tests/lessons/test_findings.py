"""A finding that shows is true of the state on screen, and no lesson shows a negative zero."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gda.lessons.practice.exercises import generate_exercise
from tests.lessons.courses import COURSES, STEPS, TASKS, strip_markup
from tests.lessons.finding_oracles import ORACLES, fit_batch

NEGATIVE_ZERO = re.compile(r"[−-]\s*0\.0+(?!\d)|[−-]0(?![\d.])")


def build_edit_strategy(step, scene):
    """Return a strategy for the edits of `scene`: a slider's position, a typed value, a drag or a button."""
    edits = [st.just((name, [value])) for name, value in step.buttons.values()]
    for input_name, slider in scene.sliders_by_input_name.items():
        positions = st.integers(round(slider.low / slider.step), round(slider.high / slider.step))
        edits.append(positions.map(lambda position, s=slider: (s.name, [position * s.step])))
        typed_values = st.floats(*(slider.limits or (slider.low, slider.high)))
        edits.append(typed_values.map(lambda value, name=input_name: (name, [value])))
    coordinates = st.lists(st.integers(-100, 600).map(lambda value: value / 100), min_size=2, max_size=2)
    edits += [st.tuples(st.just(handle.name), coordinates) for panel in scene.panels for handle in panel.handles]
    return st.one_of(edits)


def apply_edits(name, step_index, edits):
    """Return the state and the scene after `edits`, which are (edit name, values) pairs."""
    step = COURSES[name].steps[step_index]
    state = step.initial_state
    for edit_name, values in edits:
        state = step.apply_edit(state, edit_name, values)
    return state, COURSES[name].build_scene(step_index, state, None)


def check_finding(name, step_index, state, scene):
    """Check the finding of `scene` against the step's oracle. Return whether there is one."""
    match = re.search(r'class="gda-finding"[^>]*><b>.*?</b>(.*)</p>', scene.outcome)
    if not match:
        assert "The answer is" not in scene.outcome
        return False
    finding = strip_markup(match[1])
    numbers = re.findall(r"-?[0-9]+(?:\.[0-9]+)?", re.sub(r"(?<=\d),(?=\d)", "", finding).replace("−", "-"))
    for text, expected in zip(numbers, ORACLES[name][step_index](state, finding), strict=True):
        assert float(text) == pytest.approx(expected, abs=0.51 * 10.0 ** -len(text.partition(".")[2])), finding
    return True


def get_instructed_edits(name, step_index):
    return [(edit_name, [value]) for edit_name, value in TASKS[name][step_index][0].items()]


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_finding_is_true_after_the_instructed_edits(name, step_index):
    assert check_finding(name, step_index, *apply_edits(name, step_index, get_instructed_edits(name, step_index)))


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_finding_is_true_of_every_reachable_state(name, step_index):
    step, (_, initial_scene) = COURSES[name].steps[step_index], apply_edits(name, step_index, [])
    edit_lists = st.lists(build_edit_strategy(step, initial_scene), max_size=3)

    @settings(max_examples=8 if step.title == "Many samples" else 40)
    @given(edit_lists, st.sampled_from([get_instructed_edits(name, step_index), []]), edit_lists)
    def check_reachable_state(first_edits, instructed_edits, last_edits):
        state, scene = apply_edits(name, step_index, first_edits + instructed_edits + last_edits)
        check_finding(name, step_index, state, scene)
        assert not NEGATIVE_ZERO.search(strip_markup(f"{scene.sentence} {scene.outcome} {scene.readout}"))

    check_reachable_state()


@pytest.mark.parametrize(
    ("name", "step_index", "edits", "instruction"),
    [
        ("univariate", 4, {"gaussian.1.std_along": 0.59}, "raise the standard deviation"),
        ("univariate", 4, {"x": 2, "gaussian.1.std_along": 1.2}, "move the fish back"),
        ("lda_vs_qda", 0, {"gaussian.1.std_along": 0.3, "gaussian.1.tilt": -30}, "longer along its tilt"),
        ("lda_vs_qda", 1, {"gaussian.1.y": 2.3, "gaussian.1.x": 2}, "move the two means apart"),
        ("prior_shifts", 2, {"prior.0.typed": 0.44, "prior.1.typed": 0.55}, "type 0.1 for"),
        ("prior_shifts", 2, {"prior.0.typed": 0.1}, "type 0.6 for"),
        ("prior_shifts", 5, {"prior.1": 0.25}, "lower the prior"),
        ("prior_shifts", 5, {"prior.1": 0.05}, "raise the prior"),
        ("costs", 0, {"x": 4, "prevalence": 0.1}, "move the result back"),
    ],
)
def test_state_that_contradicts_the_answer_shows_an_instruction(name, step_index, edits, instruction):
    state, scene = apply_edits(name, step_index, [(edit_name, [value]) for edit_name, value in edits.items()])
    assert not state.done
    assert instruction in scene.outcome


@pytest.mark.parametrize("prior", [0.001, 0.07, 0.09, 0.1, 0.12, 0.15, 0.16, 0.5])
def test_unknown_prior_caption_and_task_use_the_log_likelihood_deficit(prior):
    state, scene = apply_edits("prior_shifts", 5, [("prior.1", [prior])])
    _, misfit = fit_batch(state)
    assert f"fish is {misfit:.1f}." in scene.sentence
    assert state.done == (round(misfit, 1) <= 2)


@pytest.mark.parametrize(("class_size", "is_calibrated"), [(15, 1), (200, 0), (200, 1)])
def test_too_sure_reports_exact_counts_and_every_cause(class_size, is_calibrated):
    edits = [("calibration_class_size", [class_size]), ("is_calibrated", [is_calibrated])]
    state, scene = apply_edits("estimation", 5, edits)
    assert check_finding("estimation", 5, state, scene)
    assert not re.search("about|%", scene.sentence + strip_markup(scene.outcome))


def test_finding_is_hidden_after_the_state_leaves_the_task():
    state, scene = apply_edits("univariate", 1, [("prior.1", [0.8]), ("prior.1", [0.2])])
    assert state.done
    assert "To see the finding, raise the prior of salmon to 0.8." in strip_markup(scene.outcome)


@pytest.mark.parametrize("prior", [0.5, 0.6666, 0.6667, 0.66667])
def test_constant_that_rounds_to_zero_has_no_minus_sign(prior):
    _, scene = apply_edits("prior_shifts", 3, [("prior.1", [prior])])
    assert not NEGATIVE_ZERO.search(strip_markup(scene.readout))


def test_exercises_have_no_negative_zero():
    exercises = (generate_exercise(seed, number) for seed in range(1, 40) for number in range(1, 7))
    assert [item.solution for item in exercises if NEGATIVE_ZERO.search(item.prompt + item.solution)] == []
