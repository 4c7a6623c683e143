import os
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from gda.ui.error_handler import ERROR_MESSAGE
from tests.support import harness
from tests.support.cloud_host import FRAME_NAME, CloudHost, start_cloud_host

TIMEOUT_MILLISECONDS = 90_000  # Sufficient under heavy CPU load.
PHONE_OPTIONS = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=TIMEOUT_MILLISECONDS / 3)


class BrowserSession:
    """A browser context that drives the app only through real clicks, key presses, taps and swipes.

    `page` is the browser tab. `app` locates the app's elements: `page`, or the frame if `server` is a `CloudHost`.
    """

    def __init__(self, browser, server, is_phone=False, **options):
        self.server, self.is_phone, self.errors = server, is_phone, []
        if is_phone:
            options = PHONE_OPTIONS | options
        permissions = ["clipboard-read", "clipboard-write"]
        self.context = browser.new_context(
            **{"viewport": harness.LAPTOP_VIEWPORT, "permissions": permissions, **options}
        )
        self.context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), self._handle_external_request)
        self.context.set_default_timeout(TIMEOUT_MILLISECONDS)
        self.is_framed, self.allow_error_page = isinstance(server, CloudHost), False
        self.open_tab()

    def open_tab(self):
        """Open a new tab in the same context, and drive it from now on."""
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.app = self.page.frame_locator(f"[name={FRAME_NAME}]") if self.is_framed else self.page
        self.sentence = self.app.locator(".gda-sentence").first
        self.readout = self.app.locator(".gda-readout").first
        self.main = self.app.get_by_test_id("stMain")
        self.error_message = self.app.get_by_text(ERROR_MESSAGE)

    def _handle_external_request(self, route):
        self.errors.append(f"External request to {route.request.url}")
        route.abort()

    def open_page(self, path):
        self.page.goto(self.server.get_url(path))
        self.wait_for_chart()
        return self

    def reload_page(self):
        self.page.reload()
        self.wait_for_chart()

    def wait_for_chart(self):
        self.app.locator(harness.FIRST_CHART).first.wait_for(state="attached", timeout=180_000)
        harness.wait_until_idle(self.get_app_frame())

    def get_app_frame(self):
        return self.page.frame(FRAME_NAME) if self.is_framed else self.page.main_frame

    def wait_until_idle(self):
        harness.wait_until_idle(self.get_app_frame())
        assert self.allow_error_page or not self.error_message.count(), self.server.read_log()

    def click_element(self, target):
        """Click a locator, or on a phone tap it."""
        target.tap() if self.is_phone else target.click()

    def navigate_to(self, title):
        if self.is_phone:
            self.app.get_by_test_id("stExpandSidebarButton").tap()
        self.click_element(self.app.get_by_test_id("stSidebarNav").get_by_text(title, exact=True))
        expect(self.page).to_have_title(re.compile(re.escape(title)))
        self.wait_until_idle()

    def navigate_back(self):
        self.page.go_back()
        self.wait_until_idle()

    def click_text(self, name):
        """Click the first visible element whose text is `name`, in the page, a popover or a dialog."""
        containers = self.app.locator("[data-testid=stMain], [data-testid=stPopoverBody], [role=dialog]")
        self.click_element(containers.get_by_text(name, exact=True).filter(visible=True).first)
        self.wait_until_idle()

    def select_option(self, label, option):
        """Select `option` in the combobox whose name ends with `label`."""
        menu = self.app.get_by_role("combobox", name=re.compile(f"{re.escape(label)}$")).first
        menu.scroll_into_view_if_needed()
        self.wait_until_idle()  # Scrolling closes an open combobox.
        self.click_element(menu)
        self.click_element(self.app.get_by_role("option", name=option, exact=True))
        self.wait_until_idle()

    def type_text(self, label, value, confirm_key="Enter"):
        """Replace the text of the input `label` with `value`, then press `confirm_key` unless it is None."""
        self.click_element(self.app.get_by_label(label, exact=True))
        self.page.keyboard.press("ControlOrMeta+A")
        self.page.keyboard.press("Backspace")
        self.page.keyboard.type(str(value))
        if confirm_key:
            self.press_key(confirm_key)

    def press_key(self, name):
        self.page.keyboard.press(name)
        self.wait_until_idle()

    def swipe_screen(self, start, end, steps=10):
        """Send a touch gesture from the pixel `start` to the pixel `end`."""
        cdp_session = self.context.new_cdp_session(self.page)
        for step in range(steps + 1):
            x, y = (a + (b - a) * step / steps for a, b in zip(start, end, strict=True))
            touch = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            cdp_session.send("Input.dispatchTouchEvent", touch)
        self.page.wait_for_timeout(150)  # Prevents momentum scrolling.
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        cdp_session.detach()
        self.wait_until_idle()

    def upload_file(self, label, name, contents):
        uploader = self.app.get_by_test_id("stFileUploader").filter(has_text=label)
        with self.page.expect_file_chooser() as dialog:
            self.click_element(uploader.get_by_test_id("stFileUploaderDropzone"))
        with self.page.expect_response(re.compile("upload_file")):
            dialog.value.set_files({"name": name, "mimeType": "text/csv", "buffer": contents})
        self.wait_until_idle()

    def download_file(self, button):
        with self.page.expect_download() as download_info:
            self.click_element(self.app.get_by_role("button", name=re.compile(f"{button}$")).first)
        return download_info.value.path().read_bytes()

    def get_center(self, target):
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def evaluate_plot(self, script, panel=0):
        """Call the JavaScript function `script` on the Plotly element with index `panel`."""
        return self.app.locator(".gda-plot").nth(panel).evaluate(script)

    def to_pixel(self, x, y, panel=0):
        return self.evaluate_plot(
            f"""plot => {{
                const {{ xaxis, yaxis }} = plot._fullLayout, box = plot.getBoundingClientRect();
                return [box.left + xaxis._offset + xaxis.l2p({x}), box.top + yaxis._offset + yaxis.l2p({y})];
            }}""",
            panel,
        )

    def drag_mouse(self, start, end, panel=0, release=True):
        self.page.mouse.move(*self.to_pixel(*start, panel))
        self.page.mouse.down()
        self.page.mouse.move(*self.to_pixel(*end, panel), steps=12)
        if release:
            self.page.mouse.up()
            self.wait_until_idle()

    def get_value(self, label):
        return float(self.app.get_by_label(f"{label}, typed", exact=True).input_value())

    def get_painted_classes(self, points, panel=0):
        """Return, for each of `points`, the indices of the classes whose rendered region contains it."""
        return self.evaluate_plot(
            f"""plot => {{
                const {{ xaxis, yaxis }} = plot._fullLayout;
                const regions = [...plot.querySelectorAll(".scatterlayer .trace")]
                    .filter(node => node.__data__[0].trace.meta === "region")
                    .map(node => node.querySelector(".js-fill"));
                return {[list(map(float, point)) for point in points]}.map(([x, y]) => regions.flatMap(
                    (fill, k) => fill?.isPointInFill(new DOMPoint(xaxis.l2p(x), yaxis.l2p(y))) ? [k] : []));
            }}""",
            panel,
        )


@pytest.fixture(scope="session")
def browser():
    if harness.CHROMIUM is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    with harness.launch_chromium() as instance:
        yield instance


@pytest.fixture(scope="session")
def server(browser):
    with harness.start_server() as instance:
        yield instance


@pytest.fixture
def create_session(browser, server):
    sessions, log_offset = [], len(server.read_log())

    def start_session(target_server=server, **options):
        sessions.append(BrowserSession(browser, target_server, **options))
        return sessions[-1]

    yield start_session
    for session in sessions:
        session.context.close()
    assert [error for session in sessions for error in session.errors] == []
    assert "Traceback" not in server.read_log()[log_offset:], server.read_log()[log_offset:]


@pytest.fixture
def session(create_session):
    return create_session()


@pytest.fixture
def create_cloud_session(create_session, server):
    """Like `create_session`, but behind a new `CloudHost`. `session.page.url` is then the host page's URL."""
    with ExitStack() as stack:

        def start_session(target_server=server, supports_ranges=True, **options):
            return create_session(stack.enter_context(start_cloud_host(target_server, supports_ranges)), **options)

        yield start_session


@pytest.fixture
def cloud_session(create_cloud_session):
    return create_cloud_session()
