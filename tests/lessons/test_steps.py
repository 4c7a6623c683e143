import re

import pytest

from gda.lessons.practice.questions import QUESTIONS
from gda.lessons.prompts import SKIPPED_GUESS
from tests.lessons.courses import COURSES, STEPS, TASKS, strip_markup


def build_initial_scene(name, step_index):
    return COURSES[name].build_scene(step_index, COURSES[name].steps[step_index].initial_state, None)


def collect_scene_text(scene):
    labels = [text for panel in scene.panels for trace in panel.traces for text in trace.get("text", [])]
    return " ".join([scene.sentence, *re.sub(r"<[^>]*>", " ", strip_markup(scene.readout)).split(), *labels])


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_text_has_two_or_three_sentences(name, step_index):
    step = COURSES[name].steps[step_index]
    assert 2 <= len(re.findall(r"\.( |$)", strip_markup(step.text))) <= 3


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_shows_only_its_own_controls(name, step_index):
    step, scene = COURSES[name].steps[step_index], build_initial_scene(name, step_index)
    assert len(scene.sliders_by_input_name) == len(step.sliders) <= 3
    assert {handle.name for panel in scene.panels for handle in panel.handles} <= set(step.handles)
    assert all(
        s.title.startswith("Prior")
        for s in scene.sliders_by_input_name.values()
        if s.name.startswith(("prior", "prevalence"))
    )


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_panels_use_the_primary_y_axis(name, step_index):
    scene = build_initial_scene(name, step_index)
    assert all(any("yaxis" not in trace for trace in panel.traces) for panel in scene.panels)


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_starts_incomplete_with_boundary_in_view(name, step_index):
    scene = build_initial_scene(name, step_index)
    assert "Done" not in scene.outcome
    assert "disabled" not in scene.lead
    assert "out of view" not in scene.sentence


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_controls_complete_its_task(name, step_index):
    course, (edits, expected) = COURSES[name], TASKS[name][step_index]
    step, scene = course.steps[step_index], build_initial_scene(name, step_index)
    state = step.apply_edit(step.initial_state, "guess", [step.task.options.index(step.task.answer)])
    for edit, value in edits.items():
        assert edit in scene.values or (edit, value) in step.buttons.values()
        state = step.apply_edit(state, edit, [value])
    final_scene = course.build_scene(step_index, state, None)
    assert "Done, and as you predicted" in final_scene.outcome
    assert final_scene.lead.count(" disabled>") == final_scene.lead.count("<button")
    assert any(phrase in collect_scene_text(final_scene) for phrase in expected.split("|"))
    assert course.decode_query(course.encode_query(step_index, state)) == (step_index, state)
    assert "Done" not in course.build_scene(step_index, state.reset_to(step.initial_state), None).outcome


def test_incorrect_prediction_is_corrected():
    course = COURSES["univariate"]
    step = course.steps[1]
    state = step.initial_state
    for edit, value in [("guess", 2), ("prior.1", 0.8)]:
        state = step.apply_edit(state, edit, [value])
    assert "not as you predicted. The answer is “Left”." in course.build_scene(1, state, None).outcome


def has_posterior_plot(scene):
    return any(
        axis.get("title", {}).get("text") == "Posterior"
        for axis in scene.panels[0].layout.values()
        if isinstance(axis, dict)
    )


@pytest.mark.parametrize("guess", [0, SKIPPED_GUESS], ids=["predicted", "skipped"])
@pytest.mark.parametrize(
    ("name", "step_index", "shows_answer"),
    [
        ("univariate", 2, has_posterior_plot),
        ("univariate", 3, lambda scene: has_posterior_plot(scene) or "Posterior" in scene.readout),
        ("lda_vs_qda", 4, lambda scene: any("fill" in trace for trace in scene.panels[1].traces)),
        ("prior_shifts", 1, lambda scene: "<mark>" in scene.readout or "stressed" in scene.readout),
        ("prior_shifts", 3, lambda scene: len(scene.panels) == 2),
        ("costs", 3, lambda scene: "cost as prior" in repr(scene.panels) or "0.500" in scene.readout),
    ],
)
def test_answer_is_drawn_only_after_a_prediction_or_skip(name, step_index, shows_answer, guess):
    course, scene = COURSES[name], build_initial_scene(name, step_index)
    assert not shows_answer(scene)
    assert f'name="guess" value="{guess}"' in scene.lead
    state = course.steps[step_index].initial_state.apply_edit("guess", [guess])
    assert shows_answer(course.build_scene(step_index, state, None))


@pytest.mark.parametrize(
    ("step_index", "explanation"), [(1, "does nothing else"), (2, "the means and the shared covariance alone")]
)
def test_prior_shift_explanation_appears_only_in_the_finding(step_index, explanation):
    step = COURSES["prior_shifts"].steps[step_index]
    assert explanation not in build_initial_scene("prior_shifts", step_index).lead
    assert explanation in step.task.format_finding(step.initial_state)


def test_three_classes_caption_does_not_state_what_bends_a_boundary():
    assert not re.search("straight|bend", build_initial_scene("costs", 4).sentence)


def test_calibration_class_size_keeps_its_link_key():
    _, state = COURSES["estimation"].decode_query({"v": "2", "step": "6", "rows": "40", "end": "1"})
    assert state.calibration_class_size == 40


def test_task_done_without_a_prediction_draws_the_answer():
    course = COURSES["univariate"]
    state = course.steps[2].apply_edit(course.steps[2].initial_state, "x", [2])
    assert has_posterior_plot(course.build_scene(2, state, None))


def test_one_fish_task_completes_only_where_models_disagree():
    step = COURSES["lda_vs_qda"].steps[4]
    states = [step.apply_edit(step.initial_state, "point", [x / 4, y / 4]) for x in range(20) for y in range(8)]
    predictions = {tuple(model.predict([s.point])[0] for model in s.models) for s in states if s.done}
    assert predictions == {("bass", "salmon")}
    assert not any(s.done for s in states if s.y == 1)  # a drag along the bottom, to the salmon's side


def test_cost_as_prior_step_has_no_cost_slider():
    assert list(COURSES["costs"].steps[3].sliders) == ["x"]


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_title_does_not_reveal_the_answer(name, step_index):
    step = COURSES[name].steps[step_index]
    assert not re.search("slide|shrink|vanish|flip", step.title.lower())


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_step_table_omits_delta(name, step_index):
    assert "δ" not in build_initial_scene(name, step_index).readout


def test_first_score_table_explains_its_symbols():
    course = COURSES["univariate"]
    assert "Σ is σ², and D is (x − μ) / σ" in collect_scene_text(
        course.build_scene(3, course.steps[3].initial_state.apply_edit("guess", [0]), None)
    )


def test_review_questions_use_no_matrix_algebra():
    assert r"\top" not in repr(QUESTIONS)


@pytest.mark.parametrize("name", COURSES)
def test_link_without_step_opens_explore_or_first_step(name):
    course = COURSES[name]
    state_class = type(course.steps[0].initial_state)
    explore_index = len(course.steps) - 1
    assert course.decode_query({"v": "1"}) == (explore_index, state_class())
    assert course.decode_query({"x": "0.25"}) == (explore_index, state_class(x=0.25))
    assert course.decode_query({"step": "explore"}) == (explore_index, course.steps[-1].initial_state)
    assert course.decode_query({"utm_source": "mail"}) == (0, course.steps[0].initial_state)


@pytest.mark.parametrize(
    "term",
    [
        *["density", "prior", "posterior", "score", "pooled", "hyperbola", "row"],
        *["linear discriminant analysis", "quadratic discriminant analysis"],
    ],
)
def test_term_is_defined_at_first_use(term):
    steps = [step for course in COURSES.values() for step in course.steps[:-1]]
    texts = (f"{s.text} {s.task.question} {s.task.format_finding(s.initial_state)}".lower() for s in steps)
    assert f"<b>{term}</b>" in next(text for text in texts if re.search(rf"\b{term}", text))
