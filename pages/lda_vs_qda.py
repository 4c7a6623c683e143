"""Lesson: a shared covariance (LDA) and class covariances (QDA)."""

import streamlit as st

from gda.lessons.lda_vs_qda.chart import describe_shape, format_coefficients_latex
from gda.lessons.lda_vs_qda.state import COMPARISONS, PRESETS
from gda.lessons.lda_vs_qda.steps import COURSE
from gda.ui.lesson_controller import LessonController
from gda.ui.model_import import render_import_button, sync_imported_model
from gda.ui.name_editor import render_class_numbers, render_name_inputs
from gda.ui.navigation import start_page

COMPARISON_TEXT = {
    "full": "**LDA** gives every class the same covariance, here the average of their own. The quadratic terms of two "
    "scores then cancel, and a boundary is straight. **QDA** keeps each covariance, so they stay and it can bend.",
    "diagonal": "A **diagonal** covariance ignores correlation: the ellipses line up with the axes, and $A$ has no "
    "cross term. With a variance for each class, this is Gaussian naive Bayes.",
    "spherical": "A **spherical** covariance has one variance in all directions, so the ellipses are circles. With one "
    "for each class, a boundary is a circle, a line or absent.",
    "nearest": "With equal priors, LDA picks the nearest mean in **Mahalanobis** distance, which counts steps in units "
    "of the shared ellipse. **Euclidean** distance is sure to agree only when that ellipse is a circle.",
}

start_page("LDA and QDA")
lesson = LessonController("lda_vs_qda", COURSE)
lesson.render_guided_step()

sync_imported_model(lesson)
state = lesson.state
with lesson.options_row:
    lesson.render_presets(PRESETS)
    with st.popover("More"):
        lesson.render_class_count(state.allowed_class_counts)
        lesson.render_segmented_control("Compare", "compare", {key: names[0] for key, names in COMPARISONS.items()})
        pairs = {i: f"{state.class_names[a]} and {state.class_names[b]}" for i, (a, b) in enumerate(state.class_pairs)}
        lesson.render_selectbox("Pair", "pair", pairs, width=260)
        lesson.render_toggle(
            "Shade the posterior", "shading", help="The colour deepens at posteriors of 0.6, 0.75, 0.9 and 0.99."
        )
        render_name_inputs(lesson)
    render_import_button(lesson)
lesson.render_chart()

st.subheader("The pair's decision function", anchor=False)
st.markdown(COMPARISON_TEXT[state.compare])
for column, model, title in zip(st.columns(2), state.models, state.titles, strict=True):
    column.markdown(f"**{title}**: the boundary is {describe_shape(state.compute_boundary(model))}.")
    column.latex(format_coefficients_latex(state, model))
render_class_numbers(state)
st.caption(
    "Drag a mean, or a handle on an ellipse. "
    "Ellipses lie at two standard deviations and hold 86% of a class. Solid ones are the model's; dotted ones are the "
    "classes' own, from which the points are drawn. A pair's boundary shows only where no third class wins."
)

with st.expander("Where A, b and c come from, and what names the curve"):
    st.markdown(
        r"""
Multiplying out the distance term turns each score into $g_k(x) = x^\top A_k x + b_k^\top x + c_k$, with

$$
A_k = -\tfrac12\Sigma_k^{-1}, \qquad b_k = \Sigma_k^{-1}\mu_k, \qquad
c_k = -\tfrac12\mu_k^\top\Sigma_k^{-1}\mu_k - \tfrac12\log|\Sigma_k| + \log\pi_k .
$$

A pair's $A$, $b$ and $c$ are the differences of these. If the covariances are equal then $A = 0$, and all that is left
of each score is $\delta_k = x^\top\Sigma^{-1}\mu_k - \tfrac12\mu_k^\top\Sigma^{-1}\mu_k + \log\pi_k$.

| $A$ | The boundary is usually | In special cases |
| --- | --- | --- |
| $\det A > 0$ | an ellipse, or absent | a single point |
| $\det A < 0$ | a hyperbola | two crossing lines |
| $\det A = 0$, $A \ne 0$ | a parabola | two parallel lines, one line, or absent |
| $A = 0$ | a line | absent, if the means are equal |
"""
    )
