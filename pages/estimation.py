"""Lesson: maximum-likelihood estimation, bias, variance and learning curves."""

import streamlit as st

from gda.diagnostics.learning_curves import MAX_REPEAT_COUNT, MIN_REPEAT_COUNT
from gda.lessons.estimation import likelihood_chart, sampling_chart
from gda.lessons.estimation.state import PARTS
from gda.lessons.estimation.steps import COURSE
from gda.ui.components.widgets import show_progress
from gda.ui.lesson_controller import LessonController
from gda.ui.model_import import render_import_button, sync_imported_model
from gda.ui.name_editor import render_name_inputs
from gda.ui.navigation import start_page
from gda.utils.formatting import join_phrases

PART_TEXT = {
    "hand": "Each stem is one row's log-density under its own class's Gaussian, and the log-likelihood adds them up. A "
    "narrow curve rewards the rows near its mean and punishes the others hard. The surface shows every mean and σ "
    f"for the class that you last moved; its bands end {join_phrases(map(str, likelihood_chart.CONTOUR_LEVELS))} below "
    f"the peak.",
    "divisors": "Rows lie closer to their own mean than to the true one, so maximum likelihood, which divides by $n$, "
    "gives $(n-1)/n$ of the variance on average. Dividing by $n-1$ removes that bias, at the price of more scatter. "
    "R's MASS divides by $n-1$ and scikit-learn by $n$; the Fit page offers both.",
    "samples": "LDA's lines agree more closely with each other, but cannot follow a curve: that is **bias**. QDA can, "
    "but its extra parameters make it wander more from sample to sample: that is **variance**. More rows cure variance "
    "and not bias. Every fit is told the true priors.",
    "curves": f"Each point is the average over {MIN_REPEAT_COUNT} samples, or {MAX_REPEAT_COUNT} where LDA and QDA are "
    f"close. The truth is the one under Many samples, and features past the second are noise. "
    "For $p$ features QDA estimates $p(p+1)/2$ covariance "
    "entries in every class, and cannot be fitted with $p$ rows or fewer. *Half pooled* moves each class's covariance "
    "towards the shared one, with a pooling of 0.5.",
}

start_page("Estimation")
lesson = LessonController("estimation", COURSE)
if lesson.is_exploring:
    sync_imported_model(lesson)
    with lesson.options_row:
        lesson.render_segmented_control("Part", "part", PARTS, label_visibility="collapsed")
        part = lesson.state.part
        st.button(
            "New sample" if part == "hand" else "New samples",
            on_click=lambda: lesson.set_state(lesson.state.with_next_seed()),
        )
        if part == "hand":
            st.button("Jump to the peak", on_click=lambda: lesson.set_state(lesson.state.with_mle_guesses()))
        if part == "curves":
            counts = {i: f"{count} features" for i, count in enumerate(sampling_chart.FEATURE_COUNTS)}
            lesson.render_selectbox("Features", "feature_count_index", counts, width=140, label_visibility="collapsed")
        if part in ("hand", "samples") and not lesson.state.is_private:
            with st.popover("Names"):
                render_name_inputs(lesson)
        if part != "divisors":
            render_import_button(lesson)
if lesson.state.part == "curves":
    with lesson.notes_container, show_progress("Fitting many samples…"):
        sampling_chart.get_learning_curves(lesson.state)
lesson.render_chart(get_zoom_key=lambda state: state.part)
if not lesson.is_exploring:
    st.stop()

st.markdown(PART_TEXT[lesson.state.part])
with st.expander("From independent rows to the estimates"):
    st.markdown(
        r"""
The rows are independent, so the likelihood of the sample is a product,
$\prod_i \pi_{y_i} N(x_i; \mu_{y_i}, \Sigma_{y_i})$.
Its logarithm has the same peak, and is a sum that falls apart by class:

$$
\ell = \sum_k n_k \log\pi_k \;-\; \tfrac12 \sum_k \Big( n_k \log|\Sigma_k|
{}+ \sum_{y_i = k} (x_i-\mu_k)^\top \Sigma_k^{-1} (x_i-\mu_k) \Big) + \text{constant}.
$$

**Priors.** Only the first sum has them, and they add up to one. With a multiplier $\lambda$ for that constraint, the
slope is zero where $n_k/\pi_k = \lambda$ for every class. So $\hat\pi_k = n_k/n$.

**Means.** The slope in $\mu_k$ is $\Sigma_k^{-1}\sum_{y_i=k}(x_i - \mu_k)$. It is zero at the average of the class's
rows, whatever the covariance.

**Covariances.** Let $S_k = \sum_{y_i=k}(x_i-\hat\mu_k)(x_i-\hat\mu_k)^\top$. The terms with $\Sigma_k$ are
$\tfrac12 n_k\log|\Sigma_k^{-1}| - \tfrac12\operatorname{tr}(\Sigma_k^{-1}S_k)$, and their slope in $\Sigma_k^{-1}$ is
$\tfrac12(n_k\Sigma_k - S_k)$. So $\hat\Sigma_k = S_k/n_k$. If the classes share one covariance the slopes add up, and
$\hat\Sigma = \sum_k S_k / n$.
"""
    )
