"""A page with a 10 MB download whose only variable byte is far from its start, middle and end."""

import streamlit as st

from gda.errors import GDAError
from gda.ui.components.downloads import render_download_button, resume_downloads
from gda.ui.components.widgets import render_number_input

state = st.session_state
resume_downloads(cancel_requests=False)
render_number_input(
    "Digit", "box", state.get("digit", 0), lambda digit: state.update(digit=digit), 0, 9, is_integer=True
)


def build_contents():
    if state.get("digit") == 9:
        raise GDAError("Nine is too many.", code="invalid_value")
    return b"x" * 1_000_000 + b"%d" % state.get("digit", 0) + b"y" * 9_000_000


render_download_button("Save", build_contents, "digit.csv")
render_download_button("Stream", lambda: (b"%d" % (n // 10) * 2**20 for n in range(14)), "parts.csv")
