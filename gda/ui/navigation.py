"""The page registry, the router, and links between pages."""

import os
import runpy
from typing import NamedTuple

import streamlit as st

from gda.errors import GDAError
from gda.limits import START_FILE_VARIABLE
from gda.ui.code_update import get_loaded_version, rerun_if_updated
from gda.ui.compat import get_main_script_path, skip_console_check
from gda.ui.components.asset_loader import build_stylesheet, load_shell, mount_script, read_asset
from gda.ui.components.downloads import resume_downloads
from gda.ui.components.markdown import escape_markdown
from gda.ui.error_handler import has_page_failed, install_error_handler, render_error_page
from gda.ui.server import install_upload_hooks, prepare_server
from gda.ui.session_state import get_session_state


class PageInfo(NamedTuple):
    title: str
    icon: str
    section: str


# Keyed by file name under pages/, which is also the URL path. Lessons are in teaching order.
PAGES = {
    "home": PageInfo("Home", "home", ""),
    "univariate": PageInfo("One feature", "ssid_chart", "Learn"),
    "lda_vs_qda": PageInfo("LDA and QDA", "scatter_plot", "Learn"),
    "prior_shifts": PageInfo("Prior shifts", "balance", "Learn"),
    "costs": PageInfo("Priors and costs", "payments", "Learn"),
    "estimation": PageInfo("Estimation", "target", "Learn"),
    "practice": PageInfo("Practice", "quiz", "Learn"),
    "fit": PageInfo("Fit", "upload_file", "Your data"),
    "evaluate": PageInfo("Evaluate", "fact_check", "Your data"),
    "predict": PageInfo("Predict", "online_prediction", "Your data"),
}


def get_page_path(name: str) -> str:
    return f"pages/{name}.py"


def run_router() -> None:
    """Render the navigation and run the current page, or the error page if it has raised an exception."""
    install_upload_hooks()  # First: a browser that reconnects to a restarted server already shows an uploader.
    install_error_handler()
    skip_console_check()
    # Without an icon of its own, a page would fetch its Material one from Google.
    st.set_page_config(page_icon=read_asset("icon.svg"), layout="wide", initial_sidebar_state=200)
    sections: dict[str, list[st.Page]] = {}
    for name, page_info in PAGES.items():
        icon, is_default = f":material/{page_info.icon}:", name == "home"
        page = st.Page(
            get_page_path(name),
            title=page_info.title,
            icon=icon,
            url_path="start" if is_default else name,
            default=is_default,
        )
        sections.setdefault(page_info.section, []).append(page)
    sections[""].append(st.Page(get_page_path("home"), title="Home", url_path="home", visibility="hidden"))
    current_page = st.navigation(sections, expanded=True)
    if get_session_state().page_title not in (None, current_page.title):
        rerun_if_updated()  # The page's script may be compiled from a newer file than the loaded modules.
    _require_start_file()
    has_failed = has_page_failed(current_page.title)
    st.html(build_stylesheet())
    get_session_state().has_page_changed = get_session_state().page_title != current_page.title
    with st.container(key="gda-hidden"):
        load_shell(list(PAGES))
        mount_script("version", "version", data=get_loaded_version())
        resume_downloads(cancel_requests=get_session_state().has_page_changed or has_failed)
    prepare_server()
    get_session_state().is_first_page = get_session_state().page_title is None
    get_session_state().page_title = current_page.title
    if has_failed:
        render_error_page()
    else:
        get_session_state().is_routed = True
        current_page.run()


def _require_start_file() -> None:
    """Give a new session the published file, if there is one. If that is unusable, say why and stop the script."""
    state = get_session_state()
    if state.start_file or not os.environ.get(START_FILE_VARIABLE):
        return
    from gda.study.start_file import get_start_file  # Imports the file readers, which lessons do not need.

    try:
        state.start_file = get_start_file()
    except GDAError as error:
        st.error(
            f"This app cannot start. {escape_markdown(error)} Its owner sets the file in `{START_FILE_VARIABLE}`.",
            icon=":material/error:",
        )
        st.stop()


def start_page(title: str, introduction: str = "") -> None:
    """Render a page's title. Every page calls this first.

    If a server's first request is a deep link, Streamlit runs the file under pages/ directly and skips app.py. This
    function then runs app.py, whose router runs the page again.
    """
    state = get_session_state()
    if not state.is_routed:
        runpy.run_path(get_main_script_path())
        st.stop()
    state.is_routed = False
    with st.container(gap=None):
        st.title(title, anchor=False)
        if introduction:
            st.markdown(introduction)


def render_page_link(name: str, label: str = "", query: dict[str, str] | None = None, icon: str = "") -> None:
    """Render a link to the page `name`, with `query` as its URL parameters."""
    page_info = PAGES[name]
    st.page_link(
        get_page_path(name),
        label=label or page_info.title,
        icon=f":material/{icon or page_info.icon}:",
        query_params=query,
    )


def render_next_link(name: str, suffix: str = "") -> None:
    """Render the "Next" link at the end of a page."""
    with st.container(border=True, width="content"):
        render_page_link(name, f"Next: **{PAGES[name].title}** {suffix}".strip(), icon="arrow_forward")
