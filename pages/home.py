"""The home page: an introduction, links to the lessons and to Fit, and an interactive chart."""

import streamlit as st

from gda.lessons.home_chart import COURSE
from gda.ui.lesson_controller import LessonController
from gda.ui.navigation import render_page_link, start_page
from gda.ui.session_state import get_session_state

start_page(
    "GDA Dashboard",
    "Gaussian discriminant analysis sorts cases into classes: it describes each class by a bell curve, and gives a new "
    "case to the likeliest one. Learn how that works a step at a time, or fit it to your own table.",
)
if start_file := get_session_state().start_file:
    from gda.ui.panels.start_card import render_start_card  # Home starts faster without this import.

    render_start_card(start_file)
lesson_column, fit_column = st.columns(2)
with lesson_column.container(border=True, gap=None):
    render_page_link("univariate", "**Learn how it works**", icon="school")
    st.markdown("Five short lessons, then practice. First-year statistics is enough.")
with fit_column.container(border=True, gap=None):
    render_page_link("fit", "**Use my table**")
    st.markdown("Upload a table, test the model, and download a report.")
LessonController("home", COURSE).render_chart()
