"""In the second session, calls `close_session` on both sessions and prints which remain."""

import sys
import time

import streamlit as st

from gda.ui import compat

sessions = vars(sys).setdefault("sessions", [])
sessions.append(compat.get_session_id())
if len(sessions) == 2:
    while compat.is_connected(sessions[0]):
        time.sleep(0.05)
    get_session_info = st.runtime.get_instance()._session_mgr.get_session_info
    was_stored = get_session_info(sessions[0]) is not None
    for session in sessions:
        compat.close_session(session)
    print(
        "Sessions:", was_stored, get_session_info(sessions[0]) is not None, compat.is_connected(sessions[1]), flush=True
    )
