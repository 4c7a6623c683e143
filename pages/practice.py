"""Exercises, common mistakes and closing questions."""

import streamlit as st

from gda.lessons.course import Course, Step
from gda.lessons.practice import exercise_chart, mistakes
from gda.lessons.practice.exercises import generate_exercise
from gda.lessons.practice.questions import QUESTIONS
from gda.lessons.practice.state import PARTS, PracticeState
from gda.ui.components.quiz import clear_answer, render_exercise, render_question
from gda.ui.components.widgets import render_number_input
from gda.ui.lesson_controller import LessonController
from gda.ui.navigation import PAGES, render_next_link, render_page_link, start_page

start_page("Practice", "Six kinds of exercise to work out, then four common mistakes, and five questions to end with.")
lesson = LessonController(
    "practice", Course(lambda state, zoom, _: mistakes.build_scene(state, zoom), [Step("Practice", PracticeState())])
)
state = lesson.state
with lesson.options_row:
    lesson.render_segmented_control("Part", "part", PARTS)

if state.part == "exercises":
    with lesson.options_row:
        render_number_input(
            "Set",
            "set",
            state.set,
            lambda seed: lesson.set_field("set", seed),
            *PracticeState.get_bounds("set"),
            is_integer=True,
            width=110,
            help="A set's number, or the link to this page, gives everyone the same exercises.",
        )
        st.button(
            "Previous", on_click=lambda: lesson.load_state(lesson.state.skip_exercises(-1)), disabled=state.number == 1
        )
        st.button("Next exercise", on_click=lambda: lesson.load_state(lesson.state.skip_exercises(1)))
    exercise, key = generate_exercise(state.set, state.number), f"exercise.{state.set}.{state.number}"
    left, right = st.columns(2, gap="medium")
    with left:
        st.subheader(f"{state.number}. {exercise.title}", anchor=False)
        is_correct = render_exercise(key, exercise, on_show_solution=lambda: lesson.set_field("done", True))
        if is_solved := is_correct or state.done:
            st.markdown(exercise.solution)
            render_page_link(
                exercise.lesson, f"Open it in **{PAGES[exercise.lesson].title}**", exercise.state.encode_query()
            )
    with right:
        lesson.render_chart(
            scene_builder=lambda _, zoom: exercise_chart.build_scene(exercise, is_solved, zoom),
            on_reset=lambda: clear_answer(key),
        )
elif state.part == "mistakes":
    with lesson.options_row:
        lesson.render_segmented_control(
            "Mistake", "mistake", {i: mistake.title for i, mistake in enumerate(mistakes.MISTAKES)}
        )
    lesson.render_chart(get_zoom_key=lambda state: state.mistake)
else:
    for question_index, (page_name, step, question) in enumerate(QUESTIONS):
        with st.container(border=True):
            if render_question(f"question.{question_index}", question) is False:
                render_page_link(page_name, f"See it in **{PAGES[page_name].title}**, step {step}", {"step": str(step)})
    render_next_link("fit", "a model to your own table")
