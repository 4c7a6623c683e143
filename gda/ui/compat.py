"""All uses of private Streamlit, Starlette and glibc APIs. tests/ui/test_compat.py fails if one of them changes."""

import asyncio
import ctypes
import inspect
import io
import platform
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from starlette.datastructures import FormData, Headers, UploadFile
from starlette.formparsers import MultiPartParser
from streamlit import delta_generator, error_util, runtime
from streamlit.runtime import fragment
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import RerunData, exec_code, get_script_run_ctx
from streamlit.runtime.state import SafeSessionState, SessionState
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from gda.errors import GDAError

REJECTED_UPLOAD_TYPE = "text/x-gda-rejected-upload"

_sessions: WeakValueDictionary[str, Any] = WeakValueDictionary()

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def get_main_script_path() -> str:
    context = get_script_run_ctx()
    assert context is not None
    return context.main_script_path


def clear_script_cache() -> None:
    """Discard the bytecode of the main script and the pages, which Streamlit keeps while any session is connected."""
    runtime.get_instance()._script_cache.clear()


def set_exception_handler(handler: Callable[[Exception], bool]) -> None:
    """Pass uncaught exceptions to `handler`. Streamlit logs and displays only those for which it returns False.

    A `try` in the script cannot cover callbacks or fragment reruns, and `st.App(on_script_error=…)` runs only after
    the message has been logged. The exceptions behind `st.stop` and `st.rerun` never reach `handler`.
    """

    def dispatch_exception(error: Exception, on_script_error: Any) -> None:
        if not handler(error):
            error_util.handle_user_script_exception(error, on_script_error)

    for module in (exec_code, fragment):
        module.handle_user_script_exception = dispatch_exception  # type: ignore[attr-defined]


def request_rerun() -> bool:
    """Queue a full run of the current page. Unlike `st.rerun`, this works after the script has ended.

    Returns False if a newer run has replaced this one.
    """
    context: Any = get_script_run_ctx()
    rerun_data = RerunData(
        query_string=context.query_string,
        page_script_hash=context.page_script_hash,
        cached_message_hashes=context.cached_message_hashes,
        context_info=context.context_info,
    )
    return context.script_requests.request_rerun(rerun_data)


def install_rerun_queue(timeout_seconds: float = 2.0) -> None:
    """Defer a request for a full run until the current run's callbacks have returned, or for `timeout_seconds`.

    Streamlit would stop that run at once, and so discard the click that started it.
    """
    request_rerun = inspect.unwrap(AppSession.request_rerun)
    run_callbacks = inspect.unwrap(SafeSessionState.on_script_will_rerun)

    @wraps(run_callbacks)
    def run_and_record_callbacks(state: Any, *args: Any, **kwargs: Any) -> None:
        try:
            run_callbacks(state, *args, **kwargs)
        finally:
            vars(state)["has_run_callbacks"] = True  # Each script runner has its own SafeSessionState.

    def process_queue(session: Any) -> None:
        while session.rerun_queue:
            (client_state, deadline), runner = session.rerun_queue[0], session._scriptrunner
            is_full_run = not (client_state and client_state.fragment_id)
            has_pending_callbacks = runner and "has_run_callbacks" not in vars(runner._session_state)
            if is_full_run and has_pending_callbacks and monotonic() < deadline:
                session._event_loop.call_later(0.005, process_queue, session)
                return
            session.rerun_queue.popleft()
            request_rerun(session, client_state)

    @wraps(request_rerun)
    def enqueue_rerun(session: Any, client_state: Any) -> None:
        vars(session).setdefault("rerun_queue", deque()).append((client_state, monotonic() + timeout_seconds))
        if len(session.rerun_queue) == 1:
            process_queue(session)

    SafeSessionState.on_script_will_rerun = run_and_record_callbacks  # type: ignore[assignment, method-assign]
    AppSession.request_rerun = enqueue_rerun  # type: ignore[assignment, method-assign]


def rerun_idle_sessions() -> None:
    """Start a full run of the current page in every connected session that has finished its last run."""
    server: Any = runtime.get_instance()

    def request_reruns() -> None:
        for info in server._session_mgr.list_active_sessions():
            client_state = info.session._client_state  # Has no page and no query until a run has finished.
            if info.session._scriptrunner is None and client_state.page_script_hash:
                info.session.request_rerun(client_state)

    server._get_async_objs().eventloop.call_soon_threadsafe(request_reruns)


def publish_bytes(contents: bytes, media_type: str) -> str:
    """Serve `contents` from memory until this session's next full run ends. Return the URL, relative to a page.

    The URL is a hash of `media_type` and of samples of `contents`. Starlette compresses the response, slowly, unless
    `media_type` is a compressed type or the request has a Range header.
    """
    return runtime.get_instance().media_file_mgr.add(contents, media_type, coordinates=media_type).lstrip("/")


def disable_upload_spooling() -> None:
    """Keep uploads in memory. By default Starlette writes any upload over 1 MB to a temporary file."""
    MultiPartParser.spool_max_size = 0


def install_upload_admission(reserve_memory: Callable[[int], AbstractContextManager[None]]) -> None:
    """Parse each upload inside `reserve_memory(content_length)`.

    If that raises `GDAError`, the body is discarded, and the script receives the error message as a file of type
    `REJECTED_UPLOAD_TYPE`.
    """
    parse = inspect.unwrap(MultiPartParser.parse)  # A repeated call replaces the wrapper.

    @wraps(parse)
    async def parse_with_reservation(parser: MultiPartParser) -> FormData:
        with ExitStack() as stack:
            try:
                await asyncio.to_thread(
                    stack.enter_context, reserve_memory(int(parser.headers.get("content-length", 0)))
                )
            except GDAError as error:
                async for _ in parser.stream:
                    pass
                headers = Headers({"content-type": REJECTED_UPLOAD_TYPE})
                return FormData(file=UploadFile(io.BytesIO(str(error).encode()), filename="rejected", headers=headers))
            form = await parse(parser)
            for upload in form.values():
                if isinstance(upload, UploadFile):
                    # Shrinks the buffer in place, so that `read` shares it instead of copying it on the event loop.
                    upload.file._file.getvalue()  # type: ignore[attr-defined]
            return form

    MultiPartParser.parse = parse_with_reservation  # type: ignore[assignment, method-assign]


def list_uploads() -> list[UploadedFileRec]:
    """Return the uploads that Streamlit stores for this session, oldest first."""
    context: Any = get_script_run_ctx()
    records = context.uploaded_file_mgr.file_storage.get(context.session_id, {})
    return list(records.values())


def remove_upload(file_id: str) -> None:
    context: Any = get_script_run_ctx()
    context.uploaded_file_mgr.remove_file(context.session_id, file_id)


def get_session_id() -> str | None:
    """Return the session's id, or None if the script is not run by a real server."""
    context = get_script_run_ctx()
    server = runtime.Runtime._instance
    if not context or type(server) is not runtime.Runtime:
        return None
    if info := server._session_mgr.get_active_session_info(context.session_id):
        _sessions[context.session_id] = info.session
    return context.session_id


def stop_if_superseded() -> None:
    """Stop this run if a newer one has started. Streamlit checks for that on every access to the session state."""
    if context := get_script_run_ctx(suppress_warning=True):
        _ = "" in context.session_state


def is_connected(session_id: str) -> bool:
    return runtime.get_instance().is_active_session(session_id)


def close_session(session_id: str) -> None:
    """Close the session if it is disconnected, and evict expired sessions. Deadlocks on the server's own thread."""
    server: Any = runtime.get_instance()

    async def close_if_disconnected() -> None:
        if not server.is_active_session(session_id):
            server.close_session(session_id)
            if closed_session := _sessions.get(session_id):  # The event loop still references the last one served.
                closed_session._session_state = SessionState()
                closed_session._fragment_storage.clear()
        server._session_mgr._session_storage._cache.expire()

    asyncio.run_coroutine_threadsafe(close_if_disconnected(), server._get_async_objs().eventloop).result()


def trim_heap() -> None:
    """Return the free pages of glibc's heaps to the operating system."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def skip_console_check() -> None:
    """Skip the REPL check before Streamlit's first element, which takes 0.2 s."""
    delta_generator._use_warning_has_been_displayed = True


def configure_malloc_thresholds() -> None:
    """Make glibc unmap large blocks when they are freed, instead of retaining them in each run's per-thread arena."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2 << 20)
        mallopt(_M_TRIM_THRESHOLD, 8 << 20)
