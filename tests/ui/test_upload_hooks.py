"""The upload hooks are installed by the first run of any page, and never by an import."""

import asyncio
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from starlette.formparsers import MultiPartParser
from streamlit.testing.v1 import AppTest

from benchmarks.memory import TABLE_UPLOADER_LABEL, connect_data_client
from gda.ui.server import install_upload_hooks
from tests.support.harness import APP, ROOT, find_free_port, start_server

MULTIPART_HEADERS = {"Content-Type": "multipart/form-data; boundary=b"}
MULTIPART_BODY = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n%s\r\n--b--' % bytes(3 << 20)


def test_importing_the_ui_patches_nothing():
    program = """
import importlib, pkgutil
from starlette.formparsers import MultiPartParser
from streamlit import delta_generator
from streamlit.runtime import fragment
from streamlit.runtime.scriptrunner import exec_code
import gda.ui

def copy_attributes():
    return [dict(vars(target)) for target in (MultiPartParser, delta_generator, fragment, exec_code)]

original_attributes = copy_attributes()
for module in pkgutil.walk_packages(gda.ui.__path__, "gda.ui."):
    importlib.import_module(module.name)
assert copy_attributes() == original_attributes"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_first_upload_is_admitted_after_deep_link_and_after_restart():
    """A browser that reconnects to a restarted server requests its current page, as a deep link does."""

    async def upload_large_file(server):
        async with connect_data_client(server) as client:  # Opens /fit.
            with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
                connection.request(
                    "PUT", f"/_stcore/upload_file/{client.session}/id", MULTIPART_BODY, MULTIPART_HEADERS
                )
                assert connection.getresponse().status == 204
            uploader_state = {"uploaded_file_info": [{"file_id": "id", "name": "large.csv"}]}
            await client.rerun_script(TABLE_UPLOADER_LABEL, file_uploader_state_value=uploader_state)
            return client.errors

    port, environment = find_free_port(), {"GDA_MEMORY_MB": "1", "STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION": "false"}
    for _ in range(2):
        with start_server(port=port, **environment) as server, ThreadPoolExecutor(1) as thread:
            errors = thread.submit(asyncio.run, upload_large_file(server)).result()
        assert any("Receiving this file" in error for error in errors)


@pytest.mark.parametrize("page", ["home", "costs", "predict"])
def test_first_run_of_any_page_installs_hooks(page, monkeypatch):
    monkeypatch.setattr(MultiPartParser, "parse", inspect.unwrap(MultiPartParser.parse))
    monkeypatch.setattr(MultiPartParser, "spool_max_size", 1 << 20)
    AppTest.from_file(APP, default_timeout=60).switch_page(f"pages/{page}.py").run()
    assert (MultiPartParser.spool_max_size, hasattr(MultiPartParser.parse, "__wrapped__")) == (0, True)


def test_repeated_installation_wraps_the_parser_once():
    install_upload_hooks()
    install_upload_hooks()
    assert MultiPartParser.parse.__wrapped__ is inspect.unwrap(MultiPartParser.parse)
