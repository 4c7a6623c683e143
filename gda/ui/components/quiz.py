"""Renders and grades questions and exercises. Answers are stored in the session state."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from gda.errors import GDAError
from gda.lessons.practice.exercises import Exercise
from gda.lessons.practice.state import Question
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import bind_widget
from gda.ui.session_state import get_session_state


def render_question(key: str, question: Question) -> bool | None:
    """Render a multiple-choice question with feedback. Return whether the answer is correct, or None if unanswered."""
    answers = get_session_state().quiz_answers
    st.markdown(question.text)
    binding = bind_widget(key, answers.get(key), lambda option: answers.update({key: option}))
    selected = st.radio(question.text, list(question.feedback), index=None, label_visibility="collapsed", **binding)
    if selected is None:
        return None
    is_correct = selected == question.answer
    (st.success if is_correct else st.warning)(
        f"**{'Right' if is_correct else 'Not quite'}.** {question.feedback[selected]}"
    )
    return is_correct


def render_exercise(key: str, exercise: Exercise, on_show_solution: Callable[[], None]) -> bool:
    """Render an exercise's inputs and grade them. Return whether every answer is correct."""
    entered_answers: dict[str, str] = get_session_state().quiz_answers.setdefault(key, {})
    st.markdown(exercise.prompt)
    with st.container(horizontal=True):
        for answer_field in exercise.answer_fields:
            binding = bind_widget(
                f"{key}.{answer_field.label}",
                entered_answers.get(answer_field.label, ""),
                partial(entered_answers.__setitem__, answer_field.label),
            )
            st.text_input(answer_field.label, width=130, autocomplete="off", **binding)
    with st.container(horizontal=True):
        is_check_clicked = st.button("Check", type="primary")
        st.button("Show the solution", on_click=on_show_solution)
    if all(entered_answers.get(answer_field.label, "").strip() for answer_field in exercise.answer_fields):
        return _grade_answers(exercise, entered_answers)
    if is_check_clicked:
        st.info("Fill in every box. Two decimals are enough at each step, and a fraction will do.")
    return False


def clear_answer(key: str) -> None:
    get_session_state().quiz_answers.pop(key, None)


def _grade_answers(exercise: Exercise, entered_answers: dict[str, str]) -> bool:
    try:
        incorrect_labels = [
            answer_field.label
            for answer_field in exercise.answer_fields
            if not answer_field.is_correct(entered_answers[answer_field.label])
        ]
    except GDAError as error:
        st.info(escape_markdown(error))
        return False
    if incorrect_labels:
        st.warning(f"**Not yet.** Look again at: {', '.join(incorrect_labels).lower()}.")
    else:
        st.success("**Right.**")
    return not incorrect_labels
