"""Behavior common to all pages. These also fail if Streamlit's front end changes a name that assets/shell.js uses."""

import re

from playwright.sync_api import expect

from tests.support import harness

TWO_CLASS_LINK = "lda_vs_qda?classes=1_0_1_0_1_0~1_2_1_0_1_0"


def wait_for_reconnection(session):
    expect(session.page.get_by_test_id("stApp")).to_have_attribute("data-test-connection-state", "CONNECTED")
    session.wait_until_idle()


def test_first_edit_and_click_work_after_server_restart(create_session):
    with harness.start_server() as old_server:
        typing_session, clicking_session = (
            create_session(old_server).open_page(TWO_CLASS_LINK),
            create_session(old_server).open_page(TWO_CLASS_LINK),
        )
        for session in (typing_session, clicking_session):
            session.type_text("Prior of class 1, typed", 0.3)
    with harness.start_server(port=old_server.port) as new_server:
        wait_for_reconnection(typing_session)
        typing_session.type_text("Prior of class 1, typed", 0.1)
        assert typing_session.get_value("Prior of class 2") == 0.9
        expect(typing_session.page.locator(".gda-waiting")).to_have_count(0)
        wait_for_reconnection(clicking_session)
        assert clicking_session.get_value("Prior of class 1") == 0.3
        clicking_session.click_text("Three lines")
        expect(clicking_session.page.get_by_label("Prior of class 3, typed")).to_be_visible()
        assert "Traceback" not in new_server.read_log()


def test_sweep_resumes_after_server_restart(create_session):
    with harness.start_server() as old_server:
        session = create_session(old_server).open_page("prior_shifts?step=explore")
    session.page.get_by_role("button", name="Play").click()
    before = session.sentence.inner_text()
    with harness.start_server(port=old_server.port):
        for _ in range(3):
            expect(session.sentence).not_to_have_text(before)
            before = session.sentence.inner_text()


def test_transfer_size_of_first_and_cached_page_loads(browser, server):
    with browser.new_context() as context:  # BrowserSession intercepts requests, which disables the cache
        page = context.new_page()
        transfer_sizes = harness.record_transfer_sizes(page)
        harness.open_url(page, server.get_url(TWO_CLASS_LINK))
        first = sum(transfer_sizes)
        harness.open_url(page, server.get_url(TWO_CLASS_LINK))
        assert 1e6 < first < 5e6
        assert sum(transfer_sizes) - first < 0.4e6


def test_dark_theme_persists_after_reload_on_another_page(session):
    def get_background_color():
        return session.page.get_by_test_id("stApp").evaluate("app => getComputedStyle(app).backgroundColor")

    session.open_page("")
    light = get_background_color()
    session.click_element(session.page.get_by_test_id("stMainMenu"))
    session.click_element(session.page.get_by_role("menuitemradio", name="Dark"))
    session.press_key("Escape")
    dark = get_background_color()
    session.navigate_to("One feature")
    harness.open_url(session.page, session.page.url)
    assert get_background_color() == dark != light


def test_sidebar_closes_after_navigation_on_phone(create_session):
    session = create_session(is_phone=True).open_page("")
    session.navigate_to("One feature")
    expect(session.page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")


def test_closed_popover_does_not_restore_stale_value(session):
    session.open_page("lda_vs_qda?step=explore").click_text("More")
    popover = session.page.get_by_test_id("stPopoverBody")
    session.click_element(popover.get_by_text("4", exact=True))
    session.press_key("Escape")
    expect(session.page.get_by_label("Prior of class 4, typed")).to_be_visible()
    session.click_text("Ellipse")
    session.type_text("Prior of class 1, typed", 0.25)
    assert session.get_value("Prior of class 2") == 0.75
    session.click_text("More")
    expect(popover.get_by_role("radio", name="2", exact=True)).to_be_checked()


def test_header_is_opaque_and_above_the_title_on_phone(create_session):
    session = create_session(is_phone=True).open_page("predict")
    header = session.page.get_by_test_id("stHeader")
    expect(header).to_have_css("background-color", re.compile(r"^rgb\("))
    assert header.bounding_box()["height"] <= session.main.locator("h1").bounding_box()["y"]
