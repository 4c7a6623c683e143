"""Interaction latency and frame rate of each page in Chromium, against baseline_app.py.

python -m benchmarks.interaction [page ...]
"""

import math
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from statistics import mean, median

from playwright.sync_api import Browser, Page

from gda.lessons.prior_shifts.state import PRESETS
from tests.support.harness import (
    BASELINE,
    LAPTOP_VIEWPORT,
    launch_chromium,
    open_url,
    print_table,
    start_server,
    wait_until_idle,
)

LESSONS = [f"{name}?step=explore" for name in ("univariate", "lda_vs_qda", "prior_shifts", "costs", "estimation")]
PAGES = ["home", *LESSONS, "practice?part=mistakes", "fit", "evaluate", "predict"]
PRIOR_SELECTOR = "input[type=range][aria-label^=Prior]:visible"
KEYBOARD_PAGE = "lda_vs_qda"
MOVE_COUNT, DRAG_SECONDS, SWEEP_SECONDS, IDLE_MILLISECONDS = 9, 2, 3, 200

# Records the time of each pointer or key press, and of each frame in which the regions or Evaluate's metrics change.
REPAINT_OBSERVER_SCRIPT = """
window.repaints = [];
let [last, pending] = ["", false];
const recordRepaint = () => {
  const selector = ".js-fill, .contourfill path, .st-key-gda-evaluation :is(td, path, .gda-lead)";
  const fills = [...document.querySelectorAll(selector)];
  const now = fills.map(fill => fill.getAttribute("d") ?? fill.textContent).join("");
  if (now && now !== last) (last = now), setTimeout(() => repaints.push(performance.now()));
  pending = false;
};
new MutationObserver(() => (pending ||= requestAnimationFrame(recordRepaint)))
  .observe(document, { subtree: true, characterData: true, childList: true, attributeFilter: ["d"] });
for (const type of ["pointerdown", "keydown"]) {
  addEventListener(type, event => ((window.pressed = event.timeStamp), (repaints = [])), true);
}
"""
NETWORK_DELAY_SCRIPT = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) { setTimeout(() => send.call(this, data), 100); };
"""
# Records each frame that shows a new scene. Once a boundary has vanished, only the curves move.
FRAME_RECORDER_SCRIPT = """() => {
  const seen = (window.shown = new Set());
  let last = document.querySelector(".gda-chart").textContent;
  addEventListener("gda-drawn", ({ target }) => {
    if (target.textContent.replace("❚❚ Pause", "▶ Play") !== last) requestAnimationFrame(time => seen.add(time));
    last = target.textContent.replace("❚❚ Pause", "▶ Play");
  });
}"""
HANDLE_LAG_SCRIPT = """handle => {
  window.lag = 0;
  addEventListener("pointermove", ({ clientX }) => requestAnimationFrame(() => {
    const { left, width } = handle.getBoundingClientRect();
    if (window.pointer === clientX) lag = Math.max(lag, Math.abs(left + width / 2 - clientX));
  }, window.pointer = clientX));
}"""


def open_page(browser: Browser, url: str, *scripts: str) -> Page:
    page = browser.new_page(viewport=LAPTOP_VIEWPORT)
    for script in (REPAINT_OBSERVER_SCRIPT, *scripts):
        page.add_init_script(script)
    open_url(page, url)
    if "practice" in url:  # an exercise's priors are fixed, but those of a revealed mistake move
        page.get_by_text("It moves too far").click()
        wait_until_idle(page)
    return page


def locate_prior_track(page: Page) -> dict:
    prior_sliders = page.locator(PRIOR_SELECTOR)
    box = (
        prior_sliders if page.locator(".gda-chart").count() else page.get_by_test_id("stSlider")
    ).first.bounding_box()
    thumb = page.get_by_role("slider").first.bounding_box()
    return box if page.locator(".gda-chart").count() else box | {"y": thumb["y"], "height": thumb["height"]}


def measure_repaint_time(page: Page, move_prior: Callable[[int], None]) -> float:
    """Return the median milliseconds from the press in `move_prior(index)` to the frame that shows the new regions."""
    times = []
    for index in range(MOVE_COUNT):
        move_prior(index)
        page.wait_for_function("repaints.length")
        times.append(page.evaluate("repaints[0] - pressed"))
        wait_until_idle(page, IDLE_MILLISECONDS)
    return median(times)


def measure_click_time(page: Page) -> float:
    """No click repeats a prior, so none is answered from the cache of scenes."""
    box = locate_prior_track(page)

    def click_track(index: int) -> None:
        proportion = 0.75 - 0.6 * (index % 2) + 0.01 * index
        page.mouse.click(box["x"] + box["width"] * proportion, box["y"] + box["height"] / 2)

    return measure_repaint_time(page, click_track)


def measure_key_time(page: Page) -> float:
    """Step the first prior up from the middle of its track, through values that no click has set."""
    box = locate_prior_track(page)
    page.mouse.click(box["x"] + box["width"] * 0.4, box["y"] + box["height"] / 2)
    wait_until_idle(page)
    slider = page.locator(PRIOR_SELECTOR) if page.locator(".gda-chart").count() else page.get_by_role("slider")
    slider.first.focus()
    return measure_repaint_time(page, lambda index: page.keyboard.press("ArrowRight"))


def measure_drag_rate(page: Page, box: dict, amplitude: float) -> float:
    """Return the region redraws per second while the pointer oscillates by `amplitude` pixels."""
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    started = time.perf_counter()
    while (elapsed := time.perf_counter() - started) < DRAG_SECONDS:
        page.mouse.move(x + amplitude * 2 / math.pi * math.asin(math.sin(4 * elapsed)), y)
    rate = page.evaluate("1000 * repaints.length / (performance.now() - pressed)")
    page.mouse.up()
    wait_until_idle(page)
    return rate


def measure_sweep_rate(page: Page, preset: str) -> tuple[float, float]:
    """Return the seconds until the sweep's first frame, and the frames per second outside its pauses."""
    page.get_by_role("radio", name=preset, exact=True).click()
    wait_until_idle(page)
    page.evaluate(FRAME_RECORDER_SCRIPT)
    page.get_by_role("button", name="Play").click()
    page.wait_for_timeout(1000 * SWEEP_SECONDS)
    frames = page.evaluate("[...shown].map(time => (time - pressed) / 1000)")
    page.get_by_role("button", name="Pause").click()
    return frames[0], 1 / mean(interval for a, b in pairwise(frames) if (interval := b - a) < 1)


def format_time(milliseconds: float, baseline_milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms ({milliseconds / baseline_milliseconds:.2f})"


def measure_page(page: Page, baseline_click_time: float, baseline_key_time: float) -> list[str]:
    if not page.locator(PRIOR_SELECTOR).count():
        return ["no prior slider", "–", "–", "–"]
    click_time, means = format_time(measure_click_time(page), baseline_click_time), page.locator(".gda-mean")
    key_time = format_time(measure_key_time(page), baseline_key_time) if KEYBOARD_PAGE in page.url else "–"
    mean_drag_rate = f"{measure_drag_rate(page, means.first.bounding_box(), 30):.0f}" if means.count() else "–"
    return [
        click_time,
        key_time,
        f"{measure_drag_rate(page, locate_prior_track(page), 40):.0f}",
        mean_drag_rate,
    ]


def main() -> None:
    with launch_chromium() as browser:
        with start_server(BASELINE) as server, open_page(browser, server.get_url()) as page:
            baseline_times = measure_click_time(page), measure_key_time(page)
        rows = [["Baseline", *map("{:.0f} ms".format, baseline_times), "–", "–"]]
        with start_server() as server:
            for path in sys.argv[1:] or PAGES:
                with open_page(browser, server.get_url(path)) as page:
                    rows.append([path.partition("?")[0], *measure_page(page, *baseline_times)])
            headings = ["Page", "Click to repaint", "Arrow key to repaint", "Redraws a second, prior", "Mean"]
            print_table("Interaction", headings, rows)
            if sys.argv[1:]:
                return

            with open_page(browser, server.get_url("prior_shifts?step=explore")) as page:
                sweeps = [[preset, *map("{:.2f}".format, measure_sweep_rate(page, preset))] for preset in PRESETS]
            print_table("Prior sweep", ["Example", "Seconds to start", "Frames a second"], sweeps)
            with open_page(browser, server.get_url("lda_vs_qda?step=explore"), NETWORK_DELAY_SCRIPT) as page:
                handle = page.locator(".gda-mean").first
                box = handle.bounding_box()
                page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
                handle.evaluate(HANDLE_LAG_SCRIPT)
                rate = measure_drag_rate(page, box, 30)
                row = [f"{page.evaluate('lag'):.1f}", f"{rate:.1f}"]
            print_table(
                "With 100 ms added to the round trip",
                ["Maximum pixels from handle to pointer", "Redraws a second (≥ 8)"],
                [row],
            )


if __name__ == "__main__":
    main()
