"""The heaviest tables through every tab and download, under a memory budget. Each step must finish or be refused.

python -m benchmarks.memory_budget [--cap MB] [part of a table's name ...]

The server is killed if its resident memory exceeds the cap, and the benchmark then exits with an error.
"""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from functools import partial
from threading import Thread

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import ConnectionClosed

from benchmarks import memory
from tests.support.harness import Server, generate_csv, print_table, start_server
from tests.support.memory_peaks import TableShape

TABS = {"fit": ("Estimates", "Features", "Equations"), "evaluate": ("Choose features", "Assumptions", "Errors")}
MEMORY_ERROR_TEXT = "MB of memory"

# Each table's generator, and whether to search for its best model.
TABLES: dict[str, tuple[Callable[[], bytes], bool]] = {
    "1,000,000 × 10": (partial(generate_csv, 1_000_000, 10, 3), False),
    "400,000 × 2 in 100 classes": (partial(generate_csv, 400_000, 2, 100), False),
    "1,000,000 × 4, 10% duplicates": (TableShape(1_000_000, 4, 2, duplicate_proportion=0.1).generate_csv, False),
    "200,000 × 10, 20% missing": (TableShape(200_000, 10, 3, missing_proportion=0.2).generate_csv, False),
    "70,000 × 7, with 4 categories": (TableShape(70_000, 3, 3, category_count=4).generate_csv, True),
    "200 × 10,000": (partial(generate_csv, 200, 10_000, 3), False),
}


class RecordingSocket:
    """A WebSocket that records what `memory.DataClient` ignores: stateful containers, and refusals of any format."""

    def __init__(self, client: memory.DataClient) -> None:
        self._socket, self._widgets, self.send = client.socket, client.widgets, client.socket.send
        self.refusals: set[str] = set()

    async def recv(self) -> bytes:
        delta = ForwardMsg.FromString(contents := await self._socket.recv()).delta
        for widget_id in filter(None, (delta.add_block.tab_container.id, delta.add_block.expandable.id)):
            self._widgets[f"key={widget_id.split('-', 2)[2]}"] = widget_id
        for text in (delta.new_element.alert.body, delta.new_element.markdown.body):
            if MEMORY_ERROR_TEXT in text:
                self.refusals.add(text.partition(" needs about")[0].replace("\\", ""))
        return contents


async def run_steps(client: memory.DataClient, contents: bytes, should_search: bool) -> AsyncIterator[str]:
    """Visit every tab and download, and yield the name of each step after it."""
    await client.upload_file(memory.TABLE_UPLOADER_LABEL, "table", contents)
    yield "Fit"
    if should_search:
        await client.rerun_script("Find the best model", trigger_value=True)
        yield "Search"
    for page, tabs in TABS.items():
        await client.open_page(page)
        if f"key={page} tab" not in client.widgets:  # The fit or the validation was refused.
            return
        for tab in tabs:
            await client.rerun_script(f"key={page} tab", string_value=tab)
            yield tab
    await client.rerun_script("key=calibration", bool_value=True)
    yield "Calibration"
    for label, tab in (
        ("Held-out probabilities", "Errors"),
        ("Report", "Report and code"),
        ("Model", "Report and code"),
    ):
        await client.rerun_script("key=evaluate tab", string_value=tab)
        client.widgets[f"button={label}"] = client.widgets[label]  # Other labels contain this one.
        await client.download_file(f"button={label}")
        yield f"{label} download"
    await client.open_page("predict")
    yield "Predict"


async def visit_table(server: Server, contents: bytes, should_search: bool) -> list[str]:
    """Return the step that reached the peak, and the refused jobs."""
    async with memory.connect_data_client(server) as client:
        client.socket = socket = RecordingSocket(client)
        peaks = {step: server.peak_megabytes async for step in run_steps(client, contents, should_search)}
        assert all(MEMORY_ERROR_TEXT in error for error in client.errors), client.errors
        return [max(peaks, key=peaks.get), "; ".join(sorted(socket.refusals)) or "none"]


def measure_table(name: str, max_megabytes: int) -> list[str]:
    generate_contents, should_search = TABLES[name]
    contents = generate_contents()
    with start_server(STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION="false", GDA_MEMORY_MB=str(max_megabytes)) as server:
        Thread(target=memory.enforce_memory_limit, args=(server, max_megabytes), daemon=True).start()
        try:
            remarks = asyncio.run(visit_table(server, contents, should_search))
        except ConnectionClosed, ConnectionError:
            sys.exit(f"{name}: the server ended, or was killed for exceeding {max_megabytes} MB.\n{server.read_log()}")
        assert "Traceback" not in server.read_log(), server.read_log()
        return [name, f"{server.peak_megabytes:.0f} MB", f"{sum(server.process.cpu_times()[:2]):.1f} s", *remarks]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=int, default=690)
    parser.add_argument("tables", nargs="*", default=[""])
    options = parser.parse_args()
    names = [name for name in TABLES if any(part in name for part in options.tables)]
    print_table(
        f"Every tab and download under a budget of {options.cap} MB",
        ["Table", "Peak", "Processor time, with start-up", "Step of the peak", "Refused"],
        [measure_table(name, options.cap) for name in names],
    )
