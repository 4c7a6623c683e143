"""The handler of unexpected exceptions in page scripts, fragments, callbacks and downloads.

It logs the exception without its message, which may quote a cell, and reruns the app. The router then renders
`render_error_page` instead of the page, until the user clicks one of its buttons or opens another page.
"""

import logging
import traceback
from collections.abc import Callable
from typing import Literal

import streamlit as st

from gda.study.memory_budget import InsufficientMemoryError
from gda.ui import compat
from gda.ui.components.markdown import escape_markdown
from gda.ui.session_state import ErrorState, RecoveryAction, get_session_state

ERROR_MESSAGE = "This page stopped because of an unexpected error in GDA Dashboard."

_MAX_RERUN_COUNT = 3  # Ends the loop if the router or the error page itself keeps raising.

_logger = logging.getLogger(__name__)


def install_error_handler() -> None:
    """Handle every later uncaught exception of this session."""
    get_session_state().has_error_handler = True
    compat.set_exception_handler(_handle_exception)


def set_recovery_actions(list_actions: Callable[[], list[RecoveryAction]]) -> None:
    """Register the current page's actions. `list_actions` is called when the error page is rendered."""
    get_session_state().error.list_actions = list_actions


def has_page_failed(page_title: str) -> bool:
    """Return whether the page with this title has an error to show. A change of page clears the error."""
    state = get_session_state()
    if state.error.page_title not in (None, page_title):
        state.error = ErrorState()
    state.error.page_title = page_title
    return state.error.has_failed


def render_error_page() -> None:
    state = get_session_state().error

    def run_action(action: RecoveryAction) -> None:
        state.has_failed = False
        action.callback()

    st.title(state.page_title, anchor=False)
    st.error(ERROR_MESSAGE, icon=":material/error:")
    with st.container(horizontal=True):
        for index, action in enumerate([*state.list_actions(), RecoveryAction("Try again", lambda: None)]):
            button_type: Literal["primary", "secondary"] = "secondary" if index else "primary"
            st.button(action.label, f"guard.{action.label}", on_click=run_action, args=(action,), type=button_type)
    state.rerun_count = 0


def _handle_exception(error: Exception) -> bool:
    if not get_session_state().has_error_handler:
        return False
    if isinstance(error, InsufficientMemoryError):  # Any job may be refused, and the rest of the page stays usable.
        st.error(escape_markdown(error), icon=":material/error:")
        return True
    # `traceback.format_tb` would emit a DeprecationWarning for a page's module, which has no loader.
    frames = "".join(
        f'  File "{frame.f_code.co_filename}", line {line_number}, in {frame.f_code.co_name}\n'
        for frame, line_number in traceback.walk_tb(error.__traceback__)
    )
    _logger.error("Traceback (most recent call last):\n%s%s (message omitted)", frames, type(error).__qualname__)
    state = get_session_state().error
    if state.rerun_count >= _MAX_RERUN_COUNT:
        state.rerun_count = 0
        st.error(f"{ERROR_MESSAGE} Open the app in a new tab.", icon=":material/error:")
    elif compat.request_rerun():  # False if a newer run has superseded this one; the exception is then ignored.
        state.has_failed = True
        state.rerun_count += 1
    return True
