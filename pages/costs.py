"""Lesson: class priors and misclassification costs."""

import streamlit as st

from gda.lessons.costs.steps import COURSE
from gda.ui.lesson_controller import LessonController
from gda.ui.navigation import start_page

start_page("Priors and costs")
lesson = LessonController("costs", COURSE)
lesson.render_guided_step()

with lesson.options_row:
    part_labels = {"two": "Healthy or ill", "three": "Healthy, mild or serious"}
    lesson.render_segmented_control("Story", "part", part_labels, label_visibility="collapsed")
state = lesson.state
lesson.render_chart(get_zoom_key=lambda state: state.part)

st.subheader("Believe first, then decide", anchor=False)
st.markdown(
    "The posterior uses the priors and knows nothing of costs. The decision is the one whose cost, averaged over that "
    "posterior, is least. Here $c_{ij}$ is the cost of deciding $j$ when the truth is $i$."
)
st.latex(r"\text{decide the } j \text{ with the least } \sum_i P(i \mid x)\, c_{ij}")
if state.part == "two":
    st.markdown(
        "With two classes, calling someone healthy risks a miss, and calling them ill risks a false alarm: those are "
        "the two curves of expected cost, and the lower one wins. Dashed lines show each plot before its own step. "
        "Call a person ill when"
    )
    st.latex(
        r"P(\text{ill} \mid x) > \frac{c_\text{alarm}}{c_\text{alarm} + c_\text{miss}} = "
        rf"\frac{{{state.false_alarm_cost:g}}}{{{state.false_alarm_cost:g} + {state.miss_cost:g}}}"
    )

with st.expander("Why a prior can imitate a cost with two classes, but not with three"):
    st.markdown(
        r"""
Write $f_k$ for the densities. With two classes, *ill* is the cheaper decision when

$$
c_\text{miss}\,\pi_\text{ill}\, f_\text{ill}(x) > c_\text{alarm}\,\pi_\text{healthy}\, f_\text{healthy}(x).
$$

Each cost only ever multiplies one prior, so priors in the ratio of those products give the same boundary. They do not
give the same posterior: the numbers they produce are no longer the chance that the person is ill.

With three classes, decisions $a$ and $b$ tie where

$$
c_{ba}\,\pi_b f_b - c_{ab}\,\pi_a f_a + (c_{ma} - c_{mb})\,\pi_m f_m = 0,
$$

and $m$ is the third class. Unless $c_{ma} = c_{mb}$, its density has a say in a boundary that is not its own, which
bends. Under priors alone, a tie of $a$ and $b$ never depends on $m$.
"""
    )
