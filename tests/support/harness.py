"""A loopback Streamlit server and Chromium helpers, for the browser tests and the benchmarks."""

import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import psutil
import pyarrow.csv
from playwright.sync_api import Browser, Frame, Page, sync_playwright

ROOT = Path(__file__).parents[2]
APP, BASELINE = ROOT / "app.py", ROOT / "benchmarks" / "baseline_app.py"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FIRST_CHART = ".js-plotly-plot .trace"
LAPTOP_VIEWPORT = {"width": 1366, "height": 768}


@dataclass
class Server:
    port: int
    process: psutil.Process
    log: IO[bytes]

    def get_url(self, path: str = "") -> str:
        return f"http://127.0.0.1:{self.port}/{path}"

    @property
    def memory_megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    @property
    def peak_megabytes(self) -> float:
        """The peak resident set size (Linux's VmHWM)."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def read_log(self) -> str:
        return Path(self.log.name).read_text()


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def start_server(script: Path = APP, port: int = 0, **environment: str) -> Iterator[Server]:
    """Run `script` on `port` (a free one if 0), with the extra `environment` variables.

    The working directory is the script's, so that the baseline does not load the app's configuration.
    """
    port = port or find_free_port()
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        str(script),
        "--server.address=127.0.0.1",
        f"--server.port={port}",
    ]
    command += ["--server.headless=true", "--browser.gatherUsageStats=false"]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, cwd=script.parent, stdout=log, stderr=log, env=os.environ | environment)
        try:
            server = Server(port, psutil.Process(process.pid), log)
            while not _is_listening(port):
                if process.poll() is not None:
                    raise RuntimeError(server.read_log())
                time.sleep(0.01)
            yield server
        finally:
            process.kill()
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def wait_until_idle(page: Page | Frame, idle_milliseconds: int = 450) -> None:
    """Wait until no script has run and no chart has been busy for `idle_milliseconds`."""
    page.evaluate("window.lastBusy = performance.now()")
    page.wait_for_function(
        """idleMilliseconds => {
            const idle = document.querySelector('[data-test-script-state="notRunning"]');
            if (!idle || document.querySelector('.gda-chart[aria-busy="true"]')) window.lastBusy = performance.now();
            return performance.now() - window.lastBusy > idleMilliseconds;
        }""",
        arg=idle_milliseconds,
        polling=20,
        timeout=300_000,
    )


def open_url(page: Page, url: str) -> None:
    page.goto(url, timeout=180_000)
    page.wait_for_selector(FIRST_CHART, state="attached", timeout=180_000)
    wait_until_idle(page)


def record_transfer_sizes(page: Page) -> list[int]:
    """Return a list to which the byte size of each response and WebSocket message to `page` is appended."""
    sizes, network = [], page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.on("Network.loadingFinished", lambda event: sizes.append(int(event["encodedDataLength"])))
    page.on("websocket", lambda socket: socket.on("framereceived", lambda payload: sizes.append(len(payload))))
    return sizes


def generate_csv(row_count: int, feature_count: int, class_count: int) -> bytes:
    """Generate a seeded CSV file of overlapping Gaussian classes, with text labels."""
    rng = np.random.default_rng(row_count + feature_count + class_count)
    class_indices = rng.integers(class_count, size=row_count)
    values = (
        rng.normal(size=(row_count, feature_count))
        + rng.normal(size=(class_count, feature_count))[class_indices] * 2 / feature_count**0.5
    )
    columns = {f"feature {j}": column for j, column in enumerate(values.T.round(4))}
    file = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.table(columns | {"label": np.char.add("group ", class_indices.astype(str))}), file)
    return file.getvalue()


def print_table(title: str, headings: list[str], rows: list[list[object]]) -> None:
    print(f"\n## {title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
