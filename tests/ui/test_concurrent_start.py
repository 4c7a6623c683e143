import asyncio
from concurrent.futures import ThreadPoolExecutor

from benchmarks.protocol import connect_client
from gda.ui.navigation import PAGES
from tests.support.harness import start_server


def test_concurrent_first_requests_all_render_charts():
    async def load_page(server, page):
        async with connect_client(server, page) as client:
            return client.error_count, bool(client.scene)

    async def load_all_pages(server):
        return await asyncio.gather(*(load_page(server, page) for page in [*PAGES, *reversed(PAGES)]))

    with start_server() as server, ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop
        assert set(thread.submit(asyncio.run, load_all_pages(server)).result()) == {(0, True)}, server.read_log()
