"""The server's memory in its heaviest jobs, after clients disconnect, and over many reruns.

python -m benchmarks.memory [--cap MB] [part of a job's name ...]

With a cap, the server is told its limit, and is killed, as a container's would be, if its resident memory passes it.
The kernel's per-process limits are unsuitable: they count address space, of which Arrow reserves a gigabyte.
"""

import argparse
import asyncio
import io
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http.client import HTTPConnection
from threading import Thread

import numpy as np
import pyarrow
import pyarrow.parquet
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from benchmarks import protocol
from tests.support.harness import Server, generate_csv, print_table, start_server

TABLE_UPLOADER_LABEL, CASES_UPLOADER_LABEL = "Your own table", "A file of cases"
ROUND_COUNT, RERUN_COUNT = 6, 2_000
SESSION_SECONDS = 20  # instead of two minutes, for the job that waits for sessions to end


class DataClient:
    """A client of Streamlit's WebSocket protocol that uploads and downloads files."""

    def __init__(self, server: Server, socket) -> None:
        self.server, self.socket = server, socket
        self.page = self.session = ""
        self.widgets: dict[str, str] = {}  # ids by label
        self.pending_download: dict = {}
        self.errors: list[str] = []

    async def rerun_script(self, label: str = "", **value: object) -> None:
        request = BackMsg(rerun_script={"page_name": self.page})
        if label:
            widget = next(widget for name, widget in self.widgets.items() if label in name)
            request.rerun_script.widget_states.widgets.add(id=widget, **value)
        await self._run_request(request)

    async def _run_request(self, request: BackMsg) -> None:
        await self.socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await asyncio.wait_for(self.socket.recv(), 900))
            if message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return
            self.session = message.new_session.initialize.session_id or self.session
            element = message.delta.new_element
            assert not element.HasField("exception"), self.server.read_log()
            if element.HasField("alert") and element.alert.format == element.alert.ERROR:
                self.errors.append(element.alert.body)
            if element.bidi_component.component_name == "gda_download":
                self.pending_download = json.loads(element.bidi_component.json)
                self.pending_download |= {"id": element.bidi_component.id, "fragment_id": message.delta.fragment_id}
            for widget in (element.button, element.file_uploader):
                self.widgets[widget.label] = widget.id

    async def open_page(self, page: str) -> None:
        self.page = page
        await self.rerun_script()

    async def upload_file(self, label: str, name: str, contents: bytes) -> None:
        head = f'--part\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'.encode()
        body, headers = head + contents + b"\r\n--part--\r\n", {"Content-Type": "multipart/form-data; boundary=part"}
        await asyncio.to_thread(self._send_request, "PUT", f"/_stcore/upload_file/{self.session}/{name}", body, headers)
        await self.rerun_script(
            label, file_uploader_state_value={"uploaded_file_info": [{"file_id": name, "name": name}]}
        )

    async def download_file(self, label: str) -> int:
        """Fetch each part in ranges, as the page does, and return the number of bytes."""
        await self.rerun_script(label, trigger_value=True)
        byte_count = 0
        while part := self.pending_download:
            assert not part.get("error"), part["error"]
            for start in range(0, part["size"], 8 << 20):
                headers = {"Range": f"bytes={start}-{min(start + (8 << 20), part['size']) - 1}"}
                await asyncio.to_thread(self._send_request, "GET", f"/{part['address']}", None, headers)
            byte_count, self.pending_download = byte_count + part["size"] - part["start"], {}
            if not part["isLast"]:
                request = BackMsg(rerun_script={"page_name": self.page, "fragment_id": part["fragment_id"]})
                state = json.dumps({"received": part["index"] + 1})
                request.rerun_script.widget_states.widgets.add(id=part["id"], json_value=state)
                await self._run_request(request)
                assert self.pending_download["index"] == part["index"] + 1
        return byte_count

    def _send_request(self, *request) -> None:
        connection = HTTPConnection("127.0.0.1", self.server.port)
        connection.request(*request)
        response = connection.getresponse()
        assert response.status < 300, response.status
        response.read()


@asynccontextmanager
async def connect_data_client(server: Server) -> AsyncIterator[DataClient]:
    address = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    async with connect(address, max_size=None, open_timeout=120, ping_interval=None, proxy=None) as socket:
        client = DataClient(server, socket)
        await client.open_page("fit")
        yield client


async def evaluate_table(server: Server, contents: bytes) -> str:
    async with connect_data_client(server) as client:
        await client.upload_file(TABLE_UPLOADER_LABEL, "table", contents)
        await client.open_page("evaluate")
        return client.errors[0] if client.errors else ""


async def run_many_classes_job(server: Server) -> str:
    return await evaluate_table(server, generate_csv(400_000, 2, 100))


async def run_parquet_job(server: Server) -> str:
    rng = np.random.default_rng(0)
    class_indices = rng.integers(100, size=3_000_000)
    columns = {
        name: (rng.normal(size=100)[class_indices] * 3 + rng.normal(size=len(class_indices))).round(1) for name in "uv"
    }
    labels = pyarrow.DictionaryArray.from_arrays(class_indices, [f"group {index}" for index in range(100)])
    pyarrow.parquet.write_table(pyarrow.table(columns | {"label": labels}), file := io.BytesIO())
    return await evaluate_table(server, file.getvalue())


async def run_predictions_job(server: Server) -> str:
    contents = generate_csv(1_000_000, 10, 3)
    async with connect_data_client(server) as client:
        await client.upload_file(TABLE_UPLOADER_LABEL, "table", contents)
        await client.open_page("evaluate")
        await client.open_page("predict")
        peaks = f"{server.peak_megabytes:.0f} MB before the cases"
        await client.upload_file(CASES_UPLOADER_LABEL, "cases", generate_csv(1_000_001, 10, 3))
        started = time.perf_counter()
        byte_count = 0 if client.errors else await client.download_file("Predictions")
        download = f"{byte_count / 1e6:.0f} MB downloaded in {time.perf_counter() - started:.1f} s"
        return client.errors[0] if client.errors else f"{peaks}; {download}"


async def run_wide_search_job(server: Server) -> str:
    async with connect_data_client(server) as client:
        await client.upload_file(TABLE_UPLOADER_LABEL, "table", generate_csv(60, 2_000, 3))
        started = time.perf_counter()
        await client.rerun_script("Find the best model", trigger_value=True)
        return f"search and nested error {time.perf_counter() - started:.1f} s {''.join(client.errors[:1])}"


async def run_concurrent_clients_job(server: Server) -> str:
    readings, errors = [], []
    for round_index in range(ROUND_COUNT):
        tables = [generate_csv(50_000 + 5 * round_index + index, 20, 3) for index in range(5)]
        errors += filter(None, await asyncio.gather(*(evaluate_table(server, table) for table in tables)))
        readings.append(f"{server.memory_megabytes:.0f}")
    return f"after each wave {', '.join(readings)} MB; {len(errors)} errors"


async def run_disconnection_job(server: Server) -> str:
    await evaluate_table(server, generate_csv(1_000, 10, 3))
    initial_megabytes = server.memory_megabytes
    for index in range(5):
        await evaluate_table(server, generate_csv(240_000 + index, 10, 3))
    await asyncio.sleep(5)
    retained_megabytes = server.memory_megabytes - initial_megabytes
    await asyncio.sleep(SESSION_SECONDS)
    final_megabytes = server.memory_megabytes - initial_megabytes
    return f"{retained_megabytes:.0f} MB left after 5 s, and {final_megabytes:.0f} MB once the last session has ended"


async def run_reruns_job(server: Server) -> str:
    """Streamlit's garbage collection after each run is turned off."""
    readings = []
    async with protocol.connect_client(server, "fit") as client:
        for rerun in range(2, RERUN_COUNT + 1, 2):  # each move reruns the chart, and then the page
            await client.move_prior(0.05 + rerun % 89 / 100, pause=0)
            if rerun % 400 == 0:
                readings.append(f"{server.memory_megabytes:.0f}")
    assert not client.error_count
    return f"after every 400: {', '.join(readings)} MB"


JOBS = {
    "400,000 × 2 in 100 classes, to Evaluate": run_many_classes_job,
    "3,000,000 × 2 in 100 classes, as Parquet, to Evaluate": run_parquet_job,
    "1,000,000 × 10, to downloaded predictions": run_predictions_job,
    "60 × 2,000, finding the best model": run_wide_search_job,
    "Five visitors at once with 50,000 × 20, in waves": run_concurrent_clients_job,
    "Five visitors with 20 MB files, who leave": run_disconnection_job,
    "2,000 reruns of Fit": run_reruns_job,
}


def enforce_memory_limit(server: Server, max_megabytes: int) -> None:
    with suppress(OSError, IndexError):  # the server has ended
        while server.peak_megabytes <= max_megabytes:
            time.sleep(0.01)
        server.process.kill()


def measure_job(name: str, max_megabytes: int | None) -> list[object]:
    settings = {"STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION": "false"}  # these clients send no cookies
    if JOBS[name] is run_disconnection_job:
        settings["STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL"] = str(SESSION_SECONDS)
    if max_megabytes:
        settings["GDA_MEMORY_MB"] = str(max_megabytes)
    with start_server(**settings) as server:
        if max_megabytes:
            Thread(target=enforce_memory_limit, args=(server, max_megabytes), daemon=True).start()
        remark = asyncio.run(JOBS[name](server))
        assert "Traceback" not in server.read_log(), server.read_log()
        return [name, f"{server.peak_megabytes:.0f} MB", f"{sum(server.process.cpu_times()[:2]):.1f} s", remark]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=int)
    parser.add_argument("jobs", nargs="*", default=[""])
    options = parser.parse_args()
    job_names = [name for name in JOBS if any(part in name for part in options.jobs)]
    rows = [measure_job(name, options.cap) for name in job_names]
    print_table("The server's memory", ["Job", "Peak", "Processor time, with start-up", "Remarks"], rows)
