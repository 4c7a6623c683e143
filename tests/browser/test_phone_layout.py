"""What is visible on a screen 390 pixels wide."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def phone(create_session):
    return create_session(is_phone=True)


@pytest.mark.parametrize("path", ["", "evaluate"])
def test_controls_do_not_cover_the_figure(phone, path):
    figure = phone.open_page(path).main.locator(".gda-panel").first.bounding_box()
    assert phone.main.locator(".gda-controls").first.bounding_box()["y"] >= figure["y"] + figure["height"]


def test_finding_appears_above_the_step_bar_after_a_swipe(phone):
    slider = phone.open_page("univariate?step=2").main.get_by_role("slider", name="Prior of salmon")
    phone.click_text("Left")
    x, y = phone.get_center(slider)
    phone.swipe_screen((x, y), (x + 110, y))
    finding, step_bar = (phone.main.locator(name).bounding_box() for name in (".gda-finding", ".st-key-gda-steps"))
    assert finding["y"] + finding["height"] <= step_bar["y"]
    expect(phone.main.locator(".gda-panel")).to_be_in_viewport(ratio=0.9)


def test_step_buttons_are_visible_without_scrolling(phone):
    button = phone.open_page("estimation?step=6").main.get_by_role("button", name="Calibrated")
    box, step_bar = button.bounding_box(), phone.main.locator(".st-key-gda-steps").bounding_box()
    assert box["y"] + box["height"] <= step_bar["y"]


def test_chart_that_answers_too_sure_is_visible_with_the_finding(phone):
    phone.open_page("estimation?step=6").click_text("Calibrated")
    expect(phone.main.locator(".gda-finding")).to_be_in_viewport(ratio=0.9)
    expect(phone.main.get_by_role("figure", name="Calls at each posterior")).to_be_in_viewport(ratio=0.9)


def test_score_table_shows_every_column(phone):
    table = phone.open_page("lda_vs_qda?step=explore").readout.locator(".gda-scores > div").first
    expect(table.get_by_role("columnheader")).to_have_count(8)
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_long_press_hint_needs_a_touch_screen(phone, session):
    expect(phone.open_page("").main.get_by_text("press and hold")).to_be_visible()
    expect(session.open_page("").main.get_by_text("press and hold")).to_be_hidden()
