"""Closes disconnected sessions to free their uploads. Streamlit evicts them only when other sessions disconnect."""

import gc
import time
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock, Thread
from weakref import ref

import pyarrow as pa
import streamlit as st

from gda.limits import MEGABYTE
from gda.study import memory_budget
from gda.study.workspace import Workspace
from gda.ui import code_update, compat

_CLEANUP_INTERVAL_SECONDS = 1.0
_MAX_RETAINED_BYTES = 15 * MEGABYTE  # Total file size of disconnected sessions. The most recent one is exempt.


@dataclass
class _SessionRecord:
    workspace_ref: ref[Workspace]
    last_connected_time: float


_records: dict[str, _SessionRecord] = {}  # By session id.
_cleanup_lock = Lock()


def register_session(workspace: Workspace) -> None:
    if session_id := compat.get_session_id():
        _records[session_id] = _SessionRecord(ref(workspace), time.monotonic())
        _start_cleanup_thread()


@cache
def _start_cleanup_thread() -> None:
    def run_cleanup_loop() -> None:
        while _records or not code_update.is_unloaded():  # After an update, the new package has its own loop.
            has_closed_any = _close_disconnected_sessions(st.get_option("server.disconnectedSessionTTL"))
            time.sleep(_CLEANUP_INTERVAL_SECONDS)  # Lets the server drop its references to closed sessions.
            if has_closed_any:
                _release_memory()

    memory_budget.release_callbacks[:] = partial(_close_disconnected_sessions, 0), _release_memory
    Thread(target=run_cleanup_loop, name="gda session cleanup", daemon=True).start()


def _close_disconnected_sessions(timeout: float) -> bool:
    """Close sessions disconnected for `timeout` seconds or beyond `_MAX_RETAINED_BYTES`. Return whether any were."""
    with _cleanup_lock:
        now, disconnected = time.monotonic(), []
        for session_id, record in list(_records.items()):
            if compat.is_connected(session_id):
                record.last_connected_time = now
            else:
                disconnected.append((record.last_connected_time, session_id, _count_file_bytes(record)))
        retained_bytes, has_closed_any = 0, False
        for rank, (last_connected_time, session_id, byte_count) in enumerate(sorted(disconnected, reverse=True)):
            retained_bytes += byte_count
            if now - last_connected_time >= timeout or (rank and byte_count and retained_bytes > _MAX_RETAINED_BYTES):
                compat.close_session(session_id)
                del _records[session_id]
                has_closed_any = True
        return has_closed_any


def _count_file_bytes(record: _SessionRecord) -> int:
    workspace = record.workspace_ref()
    return sum(inputs.files.size for inputs in workspace.all_inputs) if workspace else 0


def _release_memory() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    compat.trim_heap()
