"""A lesson's edits, keys, focus and history entries across changes of step and page."""

import re

import pytest
from playwright.sync_api import expect

PRIOR = "Prior of class 2"
THRESHOLD_STEP = "prior_shifts?step=2"


def get_step_button(session, name):
    return session.main.locator(".st-key-gda-steps").get_by_role("radio", name=re.compile(f"^{name}"))


def delay_responses(session):
    """Return a function that starts or ends the buffering of the server's messages."""
    delayed_messages, state = [], {"is_delaying": False}

    def connect_socket(socket):
        state["socket"] = socket
        socket.connect_to_server().on_message(
            lambda message: delayed_messages.append(message) if state["is_delaying"] else socket.send(message)
        )

    def set_delaying(is_delaying):
        while delayed_messages:
            state["socket"].send(delayed_messages.pop(0))
        state["is_delaying"] = is_delaying

    session.page.route_web_socket(re.compile("_stcore/stream"), connect_socket)
    return set_delaying


@pytest.mark.parametrize("is_phone", [True, False], ids=["tap", "page_down"])
def test_uncommitted_text_is_applied_to_its_own_step(create_session, is_phone):
    session = create_session(is_phone=is_phone).open_page(THRESHOLD_STEP)
    session.type_text(f"{PRIOR}, typed", 0.8, confirm_key=None)
    session.click_text("Next") if is_phone else session.press_key("PageDown")
    expect(session.page).to_have_url(re.compile(r"\?step=3$"))
    assert session.get_value(PRIOR) == pytest.approx(1 / 3, abs=1e-3)
    session.navigate_back()
    assert session.get_value(PRIOR) == 0.8


def test_edit_before_the_next_step_arrives_is_applied_to_the_visible_step(session):
    set_delaying = delay_responses(session)
    session.open_page(THRESHOLD_STEP)
    set_delaying(True)
    session.main.get_by_role("button", name="Next").click()
    session.type_text(f"{PRIOR}, typed", 0.8, confirm_key=None)
    session.page.keyboard.press("Enter")
    set_delaying(False)
    expect(get_step_button(session, "3")).to_be_checked()
    session.wait_until_idle()
    assert session.get_value(PRIOR) == pytest.approx(1 / 3, abs=1e-3)
    session.click_text("Back")
    assert session.get_value(PRIOR) == 0.8


def test_tapped_preset_replaces_uncommitted_text(create_session):
    session = create_session(is_phone=True).open_page("univariate?step=explore")
    session.type_text(f"{PRIOR}, typed", 0.123, confirm_key=None)
    session.click_text("Same mean")
    expect(session.main.get_by_role("radio", name="Same mean")).to_be_checked()


@pytest.mark.parametrize("is_phone", [False, True], ids=["mouse", "touch"])
def test_click_is_kept_if_widget_is_replaced_during_the_press(create_session, is_phone):
    session = create_session(is_phone=is_phone).open_page(THRESHOLD_STEP)
    x, y = session.get_center(get_step_button(session, "1"))
    cdp_session = session.context.new_cdp_session(session.page)
    if is_phone:
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    else:
        session.page.mouse.move(x, y)
        session.page.mouse.down()
    session.press_key("PageDown")
    expect(get_step_button(session, "3")).to_be_checked()
    if is_phone:
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        session.page.mouse.up()
    session.wait_until_idle()
    assert session.page.url.endswith("?step=1")


def test_history_has_one_entry_for_each_step(session):
    session.open_page("").navigate_to("Prior shifts")
    initial_length = session.page.evaluate("history.length")
    session.click_text("Next")
    for prior in (0.6, 0.7):
        session.type_text(f"{PRIOR}, typed", prior)
    assert "0.7" in session.page.url
    assert session.page.evaluate("history.length") == initial_length + 1
    session.navigate_back()
    expect(get_step_button(session, "1")).to_be_checked()
    session.navigate_back()
    expect(session.main.locator("h1")).to_have_text("GDA Dashboard")


def test_host_page_gets_the_step_on_return_to_a_lesson(cloud_session):
    cloud_session.open_page(THRESHOLD_STEP).navigate_to("One feature")
    cloud_session.navigate_to("Prior shifts")
    assert cloud_session.page.url.endswith(f"/{THRESHOLD_STEP}")
    cloud_session.reload_page()
    expect(get_step_button(cloud_session, "2")).to_be_checked()


def test_keys_scroll_explore_without_leaving_it(session):
    session.open_page("univariate?step=explore").press_key("ArrowRight")
    session.press_key("PageDown")
    assert session.page.url.endswith("/univariate?step=explore")
    assert session.main.evaluate("main => main.scrollTop") > 0
    session.press_key("PageUp")
    assert session.page.url.endswith("/univariate?step=explore")


def test_lost_focus_moves_to_the_current_step(session):
    session.open_page(THRESHOLD_STEP).click_text("Back")  # It becomes disabled.
    expect(get_step_button(session, "1")).to_be_focused()
    session.press_key("ArrowRight")  # The step buttons are replaced.
    expect(get_step_button(session, "2")).to_be_focused()


def test_typing_replaces_a_committed_value(session):
    box = session.open_page(THRESHOLD_STEP).main.get_by_label(f"{PRIOR}, typed")
    for text, expected, is_clicked in [("0.6", 0.6, True), ("1/5", 0.2, True), ("0.3", 0.3, False)]:
        if is_clicked:
            box.click()
        session.page.keyboard.type(text)
        session.press_key("Enter")
        assert session.get_value(PRIOR) == expected
