"""Lesson: the effect of priors on the decision boundary."""

import streamlit as st

from gda.lessons.prior_shifts.chart import format_displacements_latex
from gda.lessons.prior_shifts.state import MODEL_KINDS, PRESETS
from gda.lessons.prior_shifts.steps import BATCH_STEP, COURSE
from gda.ui.lesson_controller import LessonController
from gda.ui.model_import import render_import_button, sync_imported_model
from gda.ui.name_editor import render_class_numbers, render_name_inputs
from gda.ui.navigation import render_page_link, start_page

start_page("Prior shifts")
lesson = LessonController("prior_shifts", COURSE)
if lesson.step is BATCH_STEP:
    lesson.render_chart()
    render_page_link("predict", "Estimate the class proportions of your own cases in **Predict**")
    st.stop()
lesson.render_guided_step()

sync_imported_model(lesson)
state = lesson.state
with lesson.options_row:
    lesson.render_presets(PRESETS)
    with st.popover("More"):
        lesson.render_segmented_control("Model", "kind", MODEL_KINDS)
        lesson.render_segmented_control("Features", "is_bivariate", {False: "One", True: "Two"})
        lesson.render_class_count(state.allowed_class_counts)
        lesson.render_selectbox("Class to sweep", "swept_class", dict(enumerate(state.class_names)))
        render_name_inputs(lesson)
    render_import_button(lesson)
lesson.render_chart(get_zoom_key=lambda state: state.is_bivariate)

st.subheader("Only the constant changes", anchor=False)
st.markdown("A prior adds $\\log\\pi_k$ to one score and touches nothing else: never a mean, never a covariance.")
if "LDA" in state.model_pairs:
    st.markdown(
        "Under LDA a pair's boundary is square to the normal $n = \\Sigma^{-1}(\\mu_a - \\mu_b)$, which has no "
        "prior in it, so the boundary cannot turn. When the log prior odds of $a$ against $b$ grow by $r$, it "
        "slides by "
        "$\\Delta = -r\\,n / (n^\\top n)$:"
    )
    st.latex(format_displacements_latex(state))
    render_class_numbers(state)
if "QDA" in state.model_pairs:
    st.markdown(
        "Under QDA the decision function is curved, and a prior lifts or lowers all of it. Its zero set need not just "
        "slide: it can shrink to a point and vanish, appear, or break through a pair of lines into another hyperbola."
    )

with st.expander("Where the LDA displacement comes from"):
    st.markdown(
        r"""
The decision function is $d(x) = n^\top x + c$, and the priors enter only through $\log(\pi_a/\pi_b)$ in $c$. If that
grows by $r$, the new boundary is $n^\top x + c + r = 0$. Take a point $x_0$ of the old boundary and step along the
normal to $x_0 + t\,n$:

$$
n^\top x_0 + c + t\,n^\top n + r = 0 \quad\Longrightarrow\quad t = -\frac{r}{n^\top n}.
$$

So every point moves by the same $\Delta = -r\,n/(n^\top n)$, into the region of the class that became rarer. The
farther apart the classes, the longer $n$ is, and the less a prior matters.
"""
    )
