"""Load tests in which every client moves a prior every two seconds.

python -m benchmarks.classroom [part of a scenario's name ...]
"""

import asyncio
import random
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.protocol import connect_client
from tests.support.harness import (
    APP,
    BASELINE,
    Server,
    generate_csv,
    launch_chromium,
    open_url,
    print_table,
    start_server,
    wait_until_idle,
)

CLASS_SIZE, LECTURE_SIZE, MOVE_INTERVAL_SECONDS, ROUND_COUNT = 30, 100, 2, 6
LESSONS = [f"{name}?step=explore" for name in ("univariate", "lda_vs_qda", "prior_shifts", "costs", "estimation")]
PAGES = [*LESSONS, "fit"]


@dataclass
class Scenario:
    pages: list[str]
    client_count: int = CLASS_SIZE
    duration_seconds: float = 20
    is_synchronized: bool = False  # Every client sets the same priors. Otherwise no two have the same state.
    has_upload: bool = False  # One more visitor uploads 50 MB, in Chromium.
    script: Path = APP


SCENARIOS = {
    f"{CLASS_SIZE} on the baseline": Scenario([""], script=BASELINE),
    f"{LECTURE_SIZE} who follow a teacher": Scenario(["lda_vs_qda?step=explore"], LECTURE_SIZE, is_synchronized=True),
    f"{LECTURE_SIZE} who all differ": Scenario(LESSONS, LECTURE_SIZE),
    f"{CLASS_SIZE} during an upload": Scenario(PAGES, duration_seconds=40, has_upload=True),
}


@dataclass
class Measurements:
    latencies: list[float] = field(default_factory=list)
    page_rerun_count: int = 0
    error_count: int = 0


async def sleep_until(deadline: float) -> None:
    await asyncio.sleep(deadline - time.perf_counter())


async def simulate_client(
    server: Server, scenario: Scenario, index: int, start_barrier: asyncio.Barrier, measurements: Measurements
) -> None:
    page, rng = scenario.pages[index % len(scenario.pages)], random.Random(0 if scenario.is_synchronized else index)
    async with connect_client(server, page) as client:
        if page in LESSONS and not scenario.is_synchronized:
            await client.send_edit("x", index / 100)
        await start_barrier.wait()
        end_time = time.perf_counter() + scenario.duration_seconds
        move_time = time.perf_counter() + random.Random(f"phase {index}").uniform(0, MOVE_INTERVAL_SECONDS)
        while move_time < end_time:
            await sleep_until(move_time)
            wait_seconds = time.perf_counter() - move_time  # For a page rerun that has not finished.
            measurements.latencies.append(wait_seconds + await client.edit_prior(round(rng.uniform(0.05, 0.95), 2)))
            move_time = max(move_time + MOVE_INTERVAL_SECONDS, time.perf_counter())
            if client.page_rerun_time < move_time:
                await sleep_until(client.page_rerun_time)
                await client.end_gesture()
                measurements.page_rerun_count += 1
    measurements.error_count += client.error_count


def time_upload(server: Server, file: Path) -> float:
    """Return the seconds from selecting `file` until its held-out error is shown."""
    with launch_chromium() as browser:
        page = browser.new_page()
        open_url(page, server.get_url("fit"))
        started = time.perf_counter()
        page.locator("input[type=file]").first.set_input_files(file)
        page.locator(".st-key-gda-headline").get_by_text("“group").wait_for(timeout=120_000)
        elapsed = time.perf_counter() - started
        wait_until_idle(page)
        return elapsed


async def run_scenario(server: Server, scenario: Scenario) -> list[object]:
    start_barrier, measurements = asyncio.Barrier(scenario.client_count + 1), Measurements()
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        if scenario.has_upload:
            Path(file.name).write_bytes(generate_csv(600_000, 10, 3))
        clients = asyncio.gather(
            *(simulate_client(server, scenario, i, start_barrier, measurements) for i in range(scenario.client_count))
        )
        await asyncio.wait_for(start_barrier.wait(), 180)
        initial_cpu_seconds = sum(server.process.cpu_times()[:2])
        upload_seconds = scenario.has_upload and await asyncio.to_thread(time_upload, server, Path(file.name))
        await clients
    move_count = len(measurements.latencies)
    return [
        move_count,
        measurements.page_rerun_count,
        *(f"{1000 * seconds:.0f} ms" for seconds in np.percentile(measurements.latencies, [50, 95, 100])),
        f"{1000 * (sum(server.process.cpu_times()[:2]) - initial_cpu_seconds) / move_count:.0f} ms",
        measurements.error_count + server.read_log().count("Traceback"),
        f"{server.peak_megabytes:.0f} MB",
        f"{upload_seconds:.1f} s" if upload_seconds else "–",
    ]


def is_selected(name: str) -> bool:
    return any(part in name for part in sys.argv[1:] or [""])


def main() -> None:
    rows = []
    for name in filter(is_selected, SCENARIOS):
        with start_server(SCENARIOS[name].script) as server:
            rows.append([name, *asyncio.run(run_scenario(server, SCENARIOS[name]))])
    headings = ["Visitors", "Moves", "Page reruns", "Median", "95th percentile", "Maximum", "CPU time a move"]
    print_table("Classroom", [*headings, "Errors", "Peak memory", "Upload of 50 MB"], rows)

    if is_selected("memory"):
        readings = []
        with start_server() as server:
            for _ in range(ROUND_COUNT):
                asyncio.run(run_scenario(server, Scenario(PAGES, duration_seconds=MOVE_INTERVAL_SECONDS)))
                readings.append(f"{server.memory_megabytes:.0f}")
        print_table(
            "Server memory in MB, after so many visitors have come and gone",
            [str(CLASS_SIZE * (i + 1)) for i in range(ROUND_COUNT)],
            [readings],
        )


if __name__ == "__main__":
    main()
