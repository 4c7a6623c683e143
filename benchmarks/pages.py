"""Seconds for each page, tab and download in Chromium, on small and large tables. * marks a progress display."""

import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from tests.support.harness import (
    LAPTOP_VIEWPORT,
    Server,
    generate_csv,
    launch_chromium,
    open_url,
    print_table,
    start_server,
    wait_until_idle,
)

TABLES = {
    "150 rows": (150, 4, 3),
    "10,000 rows": (10_000, 10, 3),
    "1,000,000 rows": (1_000_000, 10, 3),
    "500 features": (5_000, 500, 3),
    "50 classes": (10_000, 10, 50),
}
TIMING_SCRIPT = """
const pollProgress = () => {
  window.progress ||= document.querySelector("[data-testid^=stSpinner], [data-testid=stProgress], .gda-waiting");
  requestAnimationFrame(pollProgress);
};
pollProgress();
addEventListener("gda-drawn", () => (window.drawn = performance.now()));
addEventListener("pointerdown", event => (window.acted = event.timeStamp), true);
addEventListener("change", event => event.target.files && (window.acted = event.timeStamp), true);
"""


def measure_workflow(page: Page, server: Server, file: Path) -> dict[str, str]:
    results = {}

    def time_step(name: str, action: Callable[[], object], end: str = "Math.max(lastBusy, drawn)") -> None:
        page.evaluate("window.progress = null")
        action()
        wait_until_idle(page, idle_milliseconds=700)
        star = "*" if page.evaluate("Boolean(progress)") else ""
        results[name] = f"{page.evaluate(f'{end} - acted') / 1000:.1f}{star}"

    def upload_file(label: str = "") -> None:
        uploader = page.get_by_test_id("stFileUploader").filter(has_text=label).first
        with page.expect_response(re.compile("upload_file"), timeout=120_000):
            uploader.locator("input").set_input_files(file)

    def download_file(name: str) -> None:
        with page.expect_download(timeout=300_000):
            page.get_by_role("button", name=re.compile(f"{name}$")).last.click()
        page.evaluate("window.saved = performance.now()")

    def open_tab(name: str) -> None:
        page.get_by_role("tab", name=name, exact=True).click()

    def time_tabs(title: str) -> None:
        for name in page.get_by_role("tab").all_inner_texts()[1:]:
            time_step(f"{title}: {name}", partial(open_tab, name))

    def open_page(name: str) -> None:
        page.get_by_test_id("stSidebarNav").get_by_text(name, exact=True).click()

    def move_prior() -> None:
        page.locator("input[type=range][aria-label^=Prior]").first.click(position={"x": 60, "y": 8})

    def choose_qda() -> None:
        page.locator("h1").scroll_into_view_if_needed()
        wait_until_idle(page)  # a menu closes if the page is still scrolling
        page.get_by_role("combobox", name=re.compile("Model$")).click()
        page.get_by_role("option", name="QDA", exact=True).click()

    open_url(page, server.get_url("fit"))
    initial_megabytes = server.memory_megabytes
    time_step("Upload, to plot and held-out error", upload_file)
    results["Memory that it added"] = (
        f"{server.peak_megabytes - initial_megabytes:.0f} MB, for {file.stat().st_size / 1e6:.1f}"
    )
    time_step("Move a prior, until the whole page has caught up", move_prior)
    time_tabs("Fit")
    time_step("Open Evaluate", partial(open_page, "Evaluate"))
    time_tabs("Evaluate")
    for name in ("Report", "Model"):
        time_step(f"Download the {name.lower()}", partial(download_file, name), "saved")
    time_step("Switch to QDA", choose_qda)
    time_step("Open Predict", partial(open_page, "Predict"))
    time_step("Predict the same file", partial(upload_file, "A file of cases"))
    time_tabs("Predict")
    time_step("Download the predictions", partial(download_file, "Predictions"), "saved")
    results["Peak memory"] = f"{server.peak_megabytes:.0f} MB"
    assert "Traceback" not in server.read_log(), server.read_log()
    return results


def main() -> None:
    columns = {}
    with launch_chromium() as browser, tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or TABLES:
            file = Path(directory) / "table.csv"
            file.write_bytes(generate_csv(*TABLES[name]))
            with start_server() as server, browser.new_page(viewport=LAPTOP_VIEWPORT) as page:
                page.add_init_script(TIMING_SCRIPT)
                columns[name] = measure_workflow(page, server, file)
    steps = {step: None for column in columns.values() for step in column}
    print_table(
        "Pages",
        ["Step", *columns],
        [[step, *(timings.get(step, "–") for timings in columns.values())] for step in steps],
    )


if __name__ == "__main__":
    main()
