"""A seeded random walk over whatever controls each page shows. For a longer one: WALK_STEPS=200 WALK_SEED=1."""

import asyncio
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from benchmarks.protocol import connect_client
from gda.ui.navigation import PAGES
from tests.support import harness

STEPS, SEED = int(os.environ.get("WALK_STEPS", "15")), os.environ.get("WALK_SEED", "0")
TEXTS = ["0.3", "1/3", "20%", "2", "7", "0", "1", "−1,5", "1,000", "1e9", "none", ""]
MIXED = "".join(f"{i},{i % 7 or ''},{i * i % 11 + i % 2},{'nse'[i % 3]},{['no', 'yes'][i % 2]}\n" for i in range(60))
FILES = {
    "three.csv": harness.generate_csv(90, 3, 3),
    "one feature.csv": harness.generate_csv(40, 1, 2),
    "wide.csv": harness.generate_csv(20, 40, 2),
    "mixed.csv": f"id,a,b,site,outcome\n{MIXED}".encode(),
    "penguins.csv": (harness.ROOT / "gda/data/example_files/penguins.csv").read_bytes(),
    "header.csv": b"a,b,label\n",
    "noise.csv": random.Random(0).randbytes(300),
}
# Control selectors, keyed by the RandomWalker method that operates them.
CONTROLS = {
    "click_control": (
        "button:not(.modebar-btn, [data-testid=stFileUploaderDropzone] *, [data-testid=stElementToolbar] *)"
    ),
    "pick_option": "[role=tab], [role=radio], summary, label:has(input[type=checkbox], input[type=radio])",
    "follow_link": "a[data-testid=stPageLink-NavLink]",
    "select_option": "[role=combobox]",
    "type_text": "input[type=text]:not([role=combobox], [readonly]), textarea",
    "drag_slider": ".gda-slider [type=range], [data-testid=stSlider]",
    "drag_control": ".gda-handle, .nsewdrag, [data-testid=stDataFrame]",
    "click_toolbar": ".modebar-btn",
    "upload_file": "[data-testid=stFileUploaderDropzone]",
    "click_reset": ".gda-reset",
}


class RandomWalker:
    def __init__(self, session, rng):
        self.session, self.page, self.rng, self.history = session, session.page, rng, []

    def run_action(self):
        overlay = self.page.locator("[data-testid=stPopoverBody], [role=dialog]").filter(visible=True)
        container = overlay.last if overlay.count() else self.session.main
        enabled_controls = {
            action: container.locator(f":is({selector}):not(:disabled, [aria-disabled=true])").filter(visible=True)
            for action, selector in CONTROLS.items()
        }
        weights = {action: controls.count() ** 0.5 for action, controls in enabled_controls.items()}
        weights |= {"press_escape": 2} if overlay.count() else {"navigate_back": 1, "navigate_away": 0.5}
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        self.history.append(action)
        try:
            if action in enabled_controls:
                control = enabled_controls[action].nth(self.rng.randrange(enabled_controls[action].count()))
                self.history[-1] += control.evaluate("e => ` “${e.ariaLabel || e.title || e.innerText || ''}”`")
                getattr(self, action)(control)
            else:
                getattr(self, action)()
        except PlaywrightTimeoutError:  # covered by a list or a tooltip
            self.history[-1] += " (timed out)"
            self.press_escape()
        for pause in self.page.get_by_role("button", name="Pause").all():
            pause.click()
        self.session.wait_until_idle()

    def click_control(self, control):
        control.click(timeout=5000)

    pick_option = follow_link = click_toolbar = click_reset = click_control

    def select_option(self, control):
        self.click_control(control)
        options = self.page.get_by_role("option")
        options.first.wait_for(timeout=5000)
        option = options.nth(self.rng.randrange(min(options.count(), 6)))
        self.history[-1] += f" {option.inner_text()}"
        self.click_control(option)
        if options.count():
            self.press_escape()

    def type_text(self, control):
        self.click_control(control)
        text = self.rng.choice(TEXTS)
        self.history[-1] += f" {text!r}"
        for key in ("ControlOrMeta+A", "Backspace"):
            self.page.keyboard.press(key)
        self.page.keyboard.type(text)
        self.page.keyboard.press(self.rng.choice(["Enter", "Tab"]))

    def drag_control(self, control):
        control.scroll_into_view_if_needed(timeout=5000)
        box = control.bounding_box()
        x, y = box["x"] + box["width"] * self.rng.random(), box["y"] + box["height"] * self.rng.uniform(0.3, 0.7)
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        if self.rng.random() < 0.6:
            self.page.mouse.move(x + self.rng.uniform(-150, 150), y + self.rng.uniform(-100, 100), steps=4)
        self.page.mouse.up()

    drag_slider = drag_control

    def upload_file(self, control):
        name = self.rng.choice(list(FILES))
        self.history[-1] += f" {name}"
        with self.page.expect_file_chooser(timeout=10_000) as dialog:
            self.click_control(control)
        dialog.value.set_files({"name": name, "mimeType": "text/csv", "buffer": FILES[name]})

    def press_escape(self):
        self.page.keyboard.press("Escape")

    def navigate_back(self):
        if self.page.evaluate("navigation.canGoBack"):
            self.page.go_back()

    def navigate_away(self):
        links = self.page.get_by_test_id("stSidebarNavLink")
        page_index = next((i for i, name in enumerate(PAGES) if f"/{name}" in self.page.url), 0)
        self.click_control(links.nth((page_index + self.rng.choice([-1, 1])) % len(PAGES)))


def fetch_scene(server, url):
    """Return the first chart's scene for a new client that opens `url`."""

    async def receive_scene():
        async with connect_client(server, url.removeprefix(server.get_url())) as client:
            return client.scene

    with ThreadPoolExecutor(1) as thread:  # Playwright holds this thread's event loop
        return thread.submit(asyncio.run, receive_scene()).result()


@pytest.mark.parametrize("name", PAGES)
def test_random_actions_raise_no_error_and_links_reproduce_the_scene(session, name):
    explore = "?step=explore" if PAGES[name].section == "Learn" and name != "practice" else ""
    walker = RandomWalker(session.open_page(name + explore), random.Random(f"{name} {SEED}"))
    log_offset = len(session.server.read_log())
    for _ in range(STEPS):
        walker.run_action()
        history = "\n".join([session.page.url, *walker.history])
        assert session.server.read_log()[log_offset:] == "", history
        assert session.page.get_by_test_id("stException").count() == 0, history
        assert session.errors == [], history
        chart = session.page.locator(".gda-chart").first
        if chart.locator(".gda-copy:enabled").is_visible():
            scene = fetch_scene(session.server, session.page.url)
            input_values = chart.evaluate(
                "s => [...s.querySelectorAll('[role=spinbutton]')].map(e => [e.name, +e.value])"
            )
            assert scene["sentence"] == session.sentence.text_content(), history
            assert [[box, scene["values"].get(box)] for box, _ in input_values] == input_values, history
