"""Lesson: one feature."""

import streamlit as st

from gda.lessons.univariate.chart import format_log_odds_latex, format_score_latex
from gda.lessons.univariate.state import ASSUMPTION_LEVELS, PRESETS
from gda.lessons.univariate.steps import COURSE
from gda.presentation import latex
from gda.ui.lesson_controller import LessonController
from gda.ui.model_import import render_import_button, sync_imported_model
from gda.ui.name_editor import render_class_numbers, render_name_inputs
from gda.ui.navigation import start_page

ASSUMPTION_TEXT = {
    "general": "Every term can differ between the classes. The $x^2$ terms do not cancel unless two variances are "
    "equal, so a pair of classes ties at two points, one or none.",
    "variances": "With one shared variance (here, the average of the classes' own), $\\log\\sigma$ is the same for "
    "everyone and cannot change the winner. The $x^2$ terms cancel too, so two different means tie at one point.",
    "priors": "With equal priors as well, $\\log\\pi_k$ drops out, and the common factor $2\\sigma^2$ changes no "
    "ranking. What is left is the **nearest mean**, and each boundary is a midpoint.",
}

start_page("One feature")
lesson = LessonController("univariate", COURSE)
lesson.render_guided_step()

sync_imported_model(lesson)
state = lesson.state
with lesson.options_row:
    lesson.render_presets(PRESETS)
    with st.popover("More"):
        lesson.render_segmented_control("Assumptions", "assumption_level", ASSUMPTION_LEVELS)
        lesson.render_class_count(state.allowed_class_counts)
        render_name_inputs(lesson)
    render_import_button(lesson)
lesson.render_chart()
st.caption("The highest curve wins. Drag a peak or a flank, move a prior, or click anywhere to score a point.")
render_class_numbers(state)

left, right = st.columns(2, gap="large")
with left:
    st.subheader("The ladder of assumptions", anchor=False)
    st.markdown(
        f"**{ASSUMPTION_LEVELS[state.assumption_level]}.** {ASSUMPTION_TEXT[state.assumption_level]} "
        "The rungs are under *More*."
    )
    st.latex(format_score_latex(state))
with right:
    st.subheader("The decision function", anchor=False)
    st.markdown(
        "The difference of two scores is the log of their posterior odds. Where it is positive the first class beats "
        "the second, and where it is zero they tie."
    )
    st.latex(format_log_odds_latex(state))
    st.markdown("The table splits each score into three terms. $D^2$ is the squared distance in standard deviations.")
    st.latex(latex.SCORE_FORMULA)

with st.expander("Why the largest score is the largest posterior"):
    st.markdown(
        r"""
Write $f_k$ for the density of class $k$. Bayes' rule gives

$$
P(k \mid x) = \frac{\pi_k f_k(x)}{\sum_j \pi_j f_j(x)}.
$$

The denominator is the same for every class, so the largest posterior has the largest $\pi_k f_k(x)$: the highest curve
in the top plot. A logarithm keeps that order, and for a Gaussian

$$
\log \pi_k f_k(x) = \log\pi_k - \log\sigma_k - \frac{(x-\mu_k)^2}{2\sigma_k^2} - \tfrac12\log 2\pi .
$$

The last term (in which $\pi$ is 3.14…) is also common to all. What remains is the score $g_k$, and
$P(k \mid x) = e^{g_k} / \sum_j e^{g_j}$.
"""
    )
