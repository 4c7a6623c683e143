"""Text inputs that name the classes and axes of a lesson's Explore step."""

from functools import partial

import streamlit as st

from gda.lessons.custom_names import MAX_AXIS_NAME_LENGTH, MAX_CLASS_NAME_LENGTH
from gda.lessons.gaussian_classes import ClassesState
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import bind_widget
from gda.ui.lesson_controller import LessonController
from gda.utils.formatting import join_phrases


def render_name_inputs[State: ClassesState](lesson: LessonController[State]) -> None:
    """Render an input for each class and axis. Imported classes keep the table's names, so they have none."""
    state = lesson.state
    if state.display_names:
        return
    for field_name, values, default_names, max_length in (
        ("class_name", state.custom_class_names, state.default_class_names, MAX_CLASS_NAME_LENGTH),
        ("axis_name", state.custom_axis_names, state.default_axis_names, MAX_AXIS_NAME_LENGTH),
    ):
        with st.container(horizontal=True):
            for index, (value, default_name) in enumerate(zip(values, default_names, strict=False)):
                setter = partial(lesson.set_field, f"{field_name}.{index}")
                st.text_input(
                    f"Name of {default_name}",
                    max_chars=max_length,
                    autocomplete="off",
                    width=150,
                    **bind_widget(f"{lesson.name}.{field_name}.{index}", value, setter),
                )


def render_class_numbers(state: ClassesState) -> None:
    """If the classes have names, render a caption with their numbers in the formulas, which contain no user text."""
    if state.class_names != state.default_class_names:
        numbers = (f"{number} is “{state.class_names[k]}”" for k, number in state.class_numbers.items())
        st.caption(escape_markdown(f"In the formulas, {join_phrases(numbers)}."))
