"""Clicks that coincide with a chart's edit, a widget's replacement or another click."""

import re

import pytest
from playwright.sync_api import expect

PRIOR_INPUT = "Prior of class 2, typed"


class MessageBuffer:
    """Forwards the WebSocket messages of one direction, or buffers them while paused."""

    def __init__(self):
        self.messages, self.is_paused, self.destination = [], False, None

    def receive_message(self, message):
        self.messages.append(message)
        if not self.is_paused:
            self.flush_messages()

    def flush_messages(self):
        while self.messages:
            self.destination.send(self.messages.pop(0))

    def resume_forwarding(self):
        self.is_paused = False
        self.flush_messages()


@pytest.fixture
def buffers(session):
    """The buffers of the requests and the responses of `session`."""
    requests, responses = MessageBuffer(), MessageBuffer()

    def connect_socket(socket):
        requests.destination, responses.destination = socket.connect_to_server(), socket
        socket.on_message(requests.receive_message)
        requests.destination.on_message(responses.receive_message)

    session.page.route_web_socket(re.compile("_stcore/stream"), connect_socket)
    return requests, responses


def wait_until(session, is_met):
    for _ in range(300):
        if is_met():
            return
        session.page.wait_for_timeout(50)
    pytest.fail("The condition was not met within 15 s.")


def count_next_clicks(requests):
    return sum(b"gda-next" in message for message in requests.messages)


def test_clicks_before_a_late_timer_are_sent_separately(session, buffers):
    requests, _ = buffers
    session.open_page("prior_shifts")
    requests.is_paused = True
    # A busy main thread handles input events before timers.
    session.page.evaluate(
        """() => {
            const { setTimeout } = window;
            window.setTimeout = (action, delay, ...args) => setTimeout(action, delay || 400, ...args);
        }"""
    )
    session.main.get_by_role("button", name="Next").click(click_count=3)
    wait_until(session, lambda: count_next_clicks(requests) == 3)


def test_second_click_during_a_pending_edit_is_sent(session, buffers):
    requests, responses = buffers
    session.open_page("prior_shifts?step=2").type_text(PRIOR_INPUT, 0.8, confirm_key=None)
    responses.is_paused = True
    session.main.get_by_role("button", name="Next").click(click_count=2)
    wait_until(session, lambda: responses.messages)
    requests.is_paused = True
    responses.resume_forwarding()
    wait_until(session, lambda: count_next_clicks(requests) == 2)


def test_click_during_a_page_rerun_reaches_the_replacement_widget(session, buffers):
    requests, _ = buffers
    session.open_page("univariate?step=explore").type_text(PRIOR_INPUT, 0.123, confirm_key=None)
    requests.is_paused = True
    session.page.keyboard.press("Enter")
    wait_until(session, lambda: requests.messages)
    requests.flush_messages()
    wait_until(session, lambda: any(re.search(rb'"is_final": ?true', message) for message in requests.messages))
    preset = session.main.get_by_role("radio", name="Same mean")
    clicked_element = preset.element_handle()
    clicked_element.click()
    requests.resume_forwarding()
    wait_until(session, lambda: not clicked_element.evaluate("element => element.isConnected"))
    session.wait_until_idle()
    expect(preset).to_be_checked()


def test_replayed_click_keeps_its_modifier_keys(session):
    session.open_page("prior_shifts?step=2").type_text(PRIOR_INPUT, 0.8, confirm_key=None)
    session.page.evaluate("document.addEventListener('click', (event) => (window.lastClick = event), true)")
    session.app.get_by_test_id("stSidebarNav").get_by_text("Practice").click(modifiers=["ControlOrMeta"])
    session.page.wait_for_function("window.lastClick")
    assert session.page.evaluate("lastClick.ctrlKey || lastClick.metaKey")


def test_clicks_that_reach_the_server_together_are_all_applied(session, buffers):
    requests, _ = buffers
    session.open_page("prior_shifts")
    requests.is_paused = True
    session.main.get_by_role("button", name="Next").click(click_count=5)
    wait_until(session, lambda: count_next_clicks(requests) == 5)
    requests.resume_forwarding()
    expect(session.page).to_have_url(re.compile(r"\?step=6$"), timeout=15_000)
