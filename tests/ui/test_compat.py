"""Each hook into a private part of Streamlit, Starlette or glibc still has its effect."""

import asyncio
import inspect
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartParser
from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES
from streamlit import delta_generator, env_util
from streamlit.testing.v1 import AppTest

from benchmarks.protocol import connect_client
from gda.ui import compat
from tests.support import harness

requires_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")


def run_coroutine(coroutine):
    with ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop
        return thread.submit(asyncio.run, coroutine).result()


def run_python(program):
    """Run `program` in a new process and return its standard output."""
    return subprocess.check_output([sys.executable, "-c", program], cwd=harness.ROOT, text=True).strip()


def run_streamlit_script(program):
    """Run `program` under AppTest and return its variable `result`."""
    start = "import streamlit as st\nfrom gda.ui import compat\n"
    test = AppTest.from_string(f"{start}{program}\nst.session_state.result = result", default_timeout=60).run()
    assert not test.exception, test.exception[0].message
    return test.session_state["result"]


def test_main_script_path_is_running_script():
    assert run_streamlit_script("result = compat.get_main_script_path() == __file__")


def test_published_url_is_relative_and_depends_on_media_type():
    first, second = run_streamlit_script("result = [compat.publish_bytes(b'same', f'a/b; secret={n}') for n in (1, 2)]")
    assert first != second
    assert not first.startswith("/")
    assert len(first.rpartition("/")[2]) >= 32


def test_gzip_responses_are_not_compressed_again():
    assert "application/gzip" in DEFAULT_EXCLUDED_CONTENT_TYPES


def test_console_check_is_skipped(monkeypatch):
    checks = []
    monkeypatch.setattr(env_util, "is_repl", lambda: checks.append(1))
    for hook, count in [("compat.skip_console_check()", 0), ("", 1)]:
        monkeypatch.setattr(delta_generator, "_use_warning_has_been_displayed", False)
        run_streamlit_script(f"{hook}\nresult = bool(st.text('first'))")
        assert len(checks) == count


def test_large_upload_stays_in_memory(monkeypatch):
    async def is_upload_in_memory():
        async def stream_body():
            yield b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n%s\r\n--b--' % bytes(2 << 20)

        form = await MultiPartParser(
            Headers({"Content-Type": "multipart/form-data; boundary=b"}), stream_body()
        ).parse()
        with form["f"].file as file:
            return file.name is None

    monkeypatch.setattr(MultiPartParser, "spool_max_size", 1 << 20)
    monkeypatch.setattr(MultiPartParser, "parse", inspect.unwrap(MultiPartParser.parse))  # Other tests install hooks.
    assert not run_coroutine(is_upload_in_memory())
    compat.disable_upload_spooling()
    assert run_coroutine(is_upload_in_memory())


def test_uploads_are_listed_and_removed():
    program = """
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
context = get_script_run_ctx()
context.uploaded_file_mgr.add_file(context.session_id, UploadedFileRec("7", "a.csv", "text/csv", b"x"))
uploads = [(upload.file_id, upload.name, upload.data) for upload in compat.list_uploads()]
compat.remove_upload("7")
result = [uploads, compat.list_uploads()]"""
    assert run_streamlit_script(program) == [[("7", "a.csv", b"x")], []]


def test_close_session_closes_only_disconnected_sessions():
    async def connect_twice(server):
        for _ in range(2):
            async with connect_client(server):
                pass

    with harness.start_server(Path(__file__).with_name("hooks_app.py"), PYTHONPATH=str(harness.ROOT)) as server:
        run_coroutine(connect_twice(server))
        assert "Sessions: True False True" in server.read_log()


def measure_retained_megabytes(setup_code, cleanup_code, block_bytes):
    """Return the growth in RSS after allocating 60 MB in blocks of `block_bytes` and freeing all but one."""
    program = f"""
import psutil
from gda.ui import compat
{setup_code}
b"x" * 30_000_000  # Raises glibc's dynamic mmap threshold.
start = psutil.Process().memory_info().rss
blocks = [bytearray(b"x") * {block_bytes} for _ in range(60_000_000 // {block_bytes})]
del blocks[:-1]
{cleanup_code}
print((psutil.Process().memory_info().rss - start) / 1e6)"""
    return float(run_python(program))


@requires_glibc
def test_malloc_thresholds_release_large_blocks():
    retained = measure_retained_megabytes("compat.configure_malloc_thresholds()", "", 3_000_000)
    assert retained < 20 < measure_retained_megabytes("", "", 3_000_000)


@requires_glibc
def test_trim_heap_releases_small_blocks():
    retained = measure_retained_megabytes("", "compat.trim_heap()", 10_000)
    assert retained < 20 < measure_retained_megabytes("", "", 10_000)


def test_prepare_server_limits_blas_without_retaining_calling_thread():
    program = """
import gc, threading, weakref, threadpoolctl
from gda.ui.server import prepare_server
thread = threading.Thread(target=prepare_server)
thread.start()
thread.join()
thread = weakref.ref(thread)
gc.collect()
print(thread(), {pool["num_threads"] for pool in threadpoolctl.threadpool_info()})"""
    assert run_python(program) == "None {1}"
