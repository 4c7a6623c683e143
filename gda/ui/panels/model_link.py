"""The Predict page's link to its model: copying one, and opening one."""

import streamlit as st

from gda.data.model_link import decode_link, encode_link
from gda.errors import GDAError
from gda.study.shared_model import build_shared_model
from gda.study.source_files import SourceFile
from gda.study.workspace import Workspace
from gda.ui.components.asset_loader import read_asset
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import show_progress
from gda.ui.panels.export import render_model_download
from gda.ui.session_state import get_session_state

_PARAMETER = "model"
_CONTENTS_TEXT = (
    "The link holds the model itself: its title, the names of its classes, features and levels, its counts, means, "
    "covariances, transforms, priors and rule, and its held-out results. It holds no rows and no typed case. Anyone "
    "who has the link can read all that; nothing is stored on the server."
)


def open_link(workspace: Workspace) -> None:
    """Load the model in the URL once, over the session's table. Remove it from the URL when another model is in use."""
    state = get_session_state()
    if (value := st.query_params.get(_PARAMETER)) is None:
        return
    try:
        file = SourceFile("linked model.json", decode_link(value), is_linked=True)
    except GDAError as error:
        st.error(escape_markdown(error), icon=":material/link_off:")
        st.button("Continue without it", on_click=st.query_params.clear)
        st.stop()
    saved_file = workspace.study.inputs.files.saved
    is_new, state.link.opened_value = state.has_page_changed or value != state.link.opened_value, value
    if saved_file and workspace.loaded_model and saved_file.digest == file.digest:
        return
    if is_new:
        workspace.open_calculator(file)
    else:
        del st.query_params[_PARAMETER]


def render_copy_button(workspace: Workspace) -> None:
    def request_link() -> None:
        link = get_session_state().link
        link.requested_inputs = workspace.study.inputs
        link.request_count += 1

    st.button("Copy link", icon=":material/link:", on_click=request_link, help="A link that opens this model here")


def render_requested_link(workspace: Workspace) -> None:
    """Copy and show the link, from a click until the next change. Its held-out summary is computed only now."""
    state, study = get_session_state(), workspace.study
    if state.link.requested_inputs != study.inputs or state.has_page_changed:
        state.link.requested_inputs = None
        return
    try:
        with show_progress("Holding rows out…"):
            value = encode_link(build_shared_model(study))
    except GDAError as error:
        st.warning(escape_markdown(error), icon=":material/link_off:")
        render_model_download(workspace)
        return
    component = st.components.v2.component(
        "gda_model_link",
        html='<label class="gda-model-link"><b role="status"></b><input readonly aria-label="Link"></label>',
        js=read_asset("model_link.js"),
        isolate_styles=False,
    )
    with st.container(border=True, gap="xsmall"):
        request_id = f"{state.tab_storage.session_id} {state.link.request_count}"
        component(key="model_link", data={"query": f"?{_PARAMETER}={value}", "request_id": request_id})
        st.caption(_CONTENTS_TEXT)
