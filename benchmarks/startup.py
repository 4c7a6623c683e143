"""Transferred bytes and seconds to each page's first chart, against baseline_app.py."""

import sys
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from tests.support.harness import (
    APP,
    BASELINE,
    FIRST_CHART,
    LAPTOP_VIEWPORT,
    launch_chromium,
    print_table,
    record_transfer_sizes,
    start_server,
    wait_until_idle,
)

PAGES = ["home", "univariate", "lda_vs_qda?step=explore", "fit", "evaluate", "predict"]
START_COUNT = 5
NETWORK_CONDITIONS = {"offline": False, "latency": 20, "downloadThroughput": 10e6 / 8, "uploadThroughput": 10e6 / 8}


def time_page_load(page: Page, url: str) -> float:
    started = time.perf_counter()
    page.goto(url, wait_until="commit")
    page.wait_for_function("chart => document.querySelector(chart)", arg=FIRST_CHART, timeout=120_000)
    return time.perf_counter() - started


def measure_start_time(browser: Browser, script: Path, path: str) -> float:
    """Return the seconds from starting a server to its first chart, in a browser with an empty cache."""
    with browser.new_context(viewport=LAPTOP_VIEWPORT) as context:
        page, started = context.new_page(), time.perf_counter()
        with start_server(script) as server:
            time_page_load(page, server.get_url(path))
            return time.perf_counter() - started


def measure_page_loads(browser: Browser, script: Path, path: str) -> list[str]:
    """Return the bytes and seconds of a first and a repeated page load from a running server, at 10 Mbit/s."""
    with start_server(script) as server:
        with browser.new_context() as warm_up_context:
            time_page_load(warm_up_context.new_page(), server.get_url(path))
        with browser.new_context(viewport=LAPTOP_VIEWPORT) as context:
            page, cells = context.new_page(), []
            received, network = record_transfer_sizes(page), context.new_cdp_session(page)
            network.send("Network.enable")
            network.send("Network.emulateNetworkConditions", NETWORK_CONDITIONS)
            for _ in range(2):
                received.clear()
                seconds = time_page_load(page, server.get_url(path))
                wait_until_idle(page, idle_milliseconds=1500)
                cells += [f"{sum(received) / 1e6:.2f} MB", f"{seconds:.1f} s"]
            return cells


def main() -> None:
    apps = {"Baseline": (BASELINE, "")} | {path: (APP, path) for path in sys.argv[1:] or PAGES}
    with launch_chromium() as browser:
        rounds = [{name: measure_start_time(browser, *app) for name, app in apps.items()} for _ in range(START_COUNT)]
        starts = {name: median(times[name] for times in rounds) for name in apps}
        rows = [
            [
                name,
                f"{starts[name]:.2f} s ({starts[name] / starts['Baseline']:.2f})",
                *measure_page_loads(browser, *app),
            ]
            for name, app in apps.items()
        ]
    visit_headings = ["First visit (< 5 MB)", "at 10 Mbit/s", "Later visit (< 0.4 MB)", "at 10 Mbit/s"]
    print_table("Opening", ["Page", "Start to first chart (≤ 0.6)", *visit_headings], rows)


if __name__ == "__main__":
    main()
