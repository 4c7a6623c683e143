import gc
import weakref

import pytest

from gda.lessons.course import MAX_SHARED_SCENES, Course, Step
from gda.lessons.gaussian_classes import ClassesState, DisplayNames, ImportedClasses
from gda.lessons.gaussian_parameters import build_gaussian
from gda.presentation.charts.scene import Scene, Viewport, encode_json
from tests.lessons.courses import COURSES, STEPS, TASKS


@pytest.fixture
def course():
    return Course(lambda state, zoom, layers: Scene([], sentence=str(state.x)), [Step("Explore", ClassesState())])


def build_imported_classes():
    names = DisplayNames(("cases", "controls"), ("dose", "age"))
    return ImportedClasses(names, (build_gaussian(-1, 0), build_gaussian(1, 1)), (), "trial.csv", "")


def test_equal_states_share_one_scene(course):
    assert course.build_scene(0, ClassesState(x=1.5), None) is course.build_scene(0, ClassesState(x=1.5), None)


def test_zoomed_scene_is_not_cached(course):
    arguments = 0, ClassesState(), Viewport((0, 1), (0, 1))
    assert course.build_scene(*arguments) is not course.build_scene(*arguments)


def test_least_recently_used_scene_is_evicted(course):
    scenes = [course.build_scene(0, ClassesState(x=i / 100), None) for i in range(MAX_SHARED_SCENES + 1)]
    assert course.build_scene(0, ClassesState(x=0.0), None) is not scenes[0]


@pytest.mark.parametrize("name", ["univariate", "lda_vs_qda", "prior_shifts", "estimation"])
def test_imported_classes_never_enter_the_cache(name):
    course, source = COURSES[name], build_imported_classes()
    state = course.steps[-1].initial_state.with_imported_classes(source).apply_edit("prior.0", [0.3])
    arguments = len(course.steps) - 1, state, None
    assert course.build_scene(*arguments) is not course.build_scene(*arguments)
    source_ref = weakref.ref(source)
    del source, state, arguments
    gc.collect()
    assert source_ref() is None


@pytest.mark.parametrize(("name", "step_index"), STEPS)
def test_scene_is_a_pure_function_of_the_state(name, step_index):
    course, step = COURSES[name], COURSES[name].steps[step_index]
    state = step.initial_state
    for edit_name, value in TASKS[name][step_index][0].items():
        state = step.apply_edit(state, edit_name, [value])
    shared_scene = course.build_scene(step_index, state, None)
    course.build_scene(step_index, step.initial_state, None)
    uncached_scene = Course(course.scene_builder, course.steps).build_scene(step_index, state, None)
    assert encode_json(shared_scene.panels) == encode_json(uncached_scene.panels)
    assert shared_scene[1:] == uncached_scene[1:]
