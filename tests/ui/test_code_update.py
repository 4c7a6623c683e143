"""An update of the files under a running server. Session state is tested in tests/browser/test_code_update.py."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.protocol import connect_client
from gda.limits import START_FILE_VARIABLE
from tests.support import harness
from tests.support.code_update import append_line, copy_app, update_app
from tests.support.paths import DATA_DIRECTORY

PROBE = """
import gc, threading
gc.collect()
thread_count = sum(thread.name == "gda session cleanup" for thread in threading.enumerate())
file_count = sum(type(value).__name__ == "StartFile" for value in gc.get_objects())
print(f"{thread_count} cleanup threads, {file_count} start files", flush=True)
"""


@pytest.fixture
def server(tmp_path):
    with harness.start_server(copy_app(tmp_path)) as instance:
        yield instance


def run_coroutine(coroutine):
    with ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop
        return thread.submit(asyncio.run, coroutine).result()


async def load_page(server, page=""):
    """Return whether `page` shows a chart and no exception in a new session."""
    async with connect_client(server, page) as client:
        return bool(client.scene) and not client.error_count


def test_concurrent_new_sessions_run_each_update_made_while_none_was_connected(server, tmp_path):
    async def load_pages():
        return await asyncio.gather(*(load_page(server, page) for page in 3 * ["", "univariate", "costs"]))

    assert run_coroutine(load_page(server))
    for version in (2, 3):
        update_app(tmp_path, version)
        assert all(run_coroutine(load_pages()))
        assert server.read_log().count(f"at version {version}") == 9
    assert "Traceback" not in server.read_log()


def test_update_replaces_a_page_that_a_connected_session_has_compiled(server, tmp_path):
    async def update_while_connected():
        async with connect_client(server):
            update_app(tmp_path, 2)
            await load_page(server)

    run_coroutine(update_while_connected())
    assert "Ran home at version 2" in server.read_log()


def test_unchanged_files_are_imported_once(server, tmp_path):
    append_line(tmp_path / "gda/ui/navigation.py", "print('Imported the router', flush=True)")
    for page in ("", "costs", ""):
        assert run_coroutine(load_page(server, page))
    assert server.read_log().count("Imported the router") == 1


def test_update_repairs_an_earlier_update_that_broke_the_router(server, tmp_path):
    assert run_coroutine(load_page(server))
    append_line(tmp_path / "gda/ui/navigation.py", "from gda.ui.session_state import VERSION_2")
    assert not run_coroutine(load_page(server))
    update_app(tmp_path, 2)
    assert run_coroutine(load_page(server))


def test_exception_from_a_module_imported_after_the_update_triggers_the_switch(server, tmp_path):
    append_line(tmp_path / "pages/home.py", "if st.query_params: import gda.addition")

    async def import_after_update():
        async with connect_client(server) as client:
            update_app(tmp_path, 2)
            append_line(tmp_path / "gda/addition.py", "from gda.ui.session_state import VERSION_2")
            client.query = "step=1"
            await client.rerun_script()
            while "Ran home at version 2" not in server.read_log():
                await asyncio.sleep(0.05)
            return client.error_count

    assert run_coroutine(asyncio.wait_for(import_after_update(), 60)) == 0
    assert "ImportError" in server.read_log()


def test_update_ends_the_old_cleanup_thread_and_frees_the_old_start_file(tmp_path, monkeypatch):
    monkeypatch.setenv(START_FILE_VARIABLE, str(DATA_DIRECTORY / "models" / "version-4.json"))
    monkeypatch.setenv("STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL", "1")
    app_path = copy_app(tmp_path)
    page_path = tmp_path / "pages/predict.py"
    page_path.write_text(PROBE + page_path.read_text(encoding="utf-8"), encoding="utf-8")

    async def wait_until_released(server):
        async with connect_client(server, "predict") as client:
            while True:  # The first run precedes the new thread, so only later ones count.
                await asyncio.sleep(1)
                await client.rerun_script()
                if server.read_log().endswith("1 cleanup threads, 1 start files\n"):
                    return

    with harness.start_server(app_path) as server:
        run_coroutine(load_page(server, "predict"))
        update_app(tmp_path, 2)
        run_coroutine(asyncio.wait_for(wait_until_released(server), 60))
