"""The home page's entry to a published model or study."""

import streamlit as st

from gda.study.start_file import StartFile
from gda.ui.components.markdown import escape_markdown
from gda.ui.navigation import get_page_path
from gda.ui.panels.tab_storage import sync_tab_storage
from gda.ui.session_state import get_session_state


def render_start_card(start_file: StartFile) -> None:
    """Render the card. A session that starts here goes straight to a published model."""
    state, has_model = get_session_state(), start_file.study.loaded_model is not None
    page_path = get_page_path("predict" if has_model else "fit")
    if has_model and state.is_first_page and not st.query_params:
        st.switch_page(page_path)
    sync_tab_storage(state.workspace)  # Otherwise a restored state would later replace what the button opens.
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape_markdown(start_file.title)}** is published here.")
        if st.button("Open the calculator" if has_model else "Open the study", type="primary"):
            state.workspace.open_start_file()
            st.switch_page(page_path)
