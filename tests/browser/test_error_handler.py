"""The error page on a server that, like Community Cloud, is set to show tracebacks."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import harness

PRIVATE_CELL = "Jane Doe"  # the message of the exceptions in faults_app.py


@pytest.fixture(scope="module")
def faulty_server(browser, tmp_path_factory):
    directory = tmp_path_factory.mktemp("faults")
    shutil.copytree(harness.ROOT / "pages", directory / "pages")
    shutil.copytree(harness.ROOT / ".streamlit", directory / ".streamlit")
    script = shutil.copy(Path(__file__).with_name("faults_app.py"), directory)
    environment = {"PYTHONPATH": str(harness.ROOT), "STREAMLIT_CLIENT_SHOW_ERROR_DETAILS": "full"}
    with harness.start_server(Path(script), **environment) as server:
        yield server


@pytest.fixture
def session(create_session, faulty_server):
    session = create_session(faulty_server)
    session.allow_error_page = True
    return session


def assert_error_page(session):
    expect(session.error_message).to_be_visible()
    session.wait_until_idle()
    expect(session.page.get_by_test_id("stException")).to_have_count(0)
    assert "ValueError" in session.server.read_log()
    assert PRIVATE_CELL not in session.page.content() + session.server.read_log()


def test_reset_recovers_from_options_restored_by_reload(session):
    session.open_page("fit").upload_file("Your own table", "mine.csv", harness.generate_csv(60, 3, 2))
    session.select_option("Model", "QDA")
    session.navigate_to("Evaluate")
    assert_error_page(session)
    session.click_text("Undo")
    session.navigate_to("Fit")  # where the tab stores the option before a page fails on it
    session.select_option("Model", "QDA")
    session.navigate_to("Evaluate")
    assert_error_page(session)
    session.page.reload()
    assert_error_page(session)
    session.click_text("Reset this table's choices")
    expect(session.main).to_contain_text("mine.csv")
    expect(session.page.locator(harness.FIRST_CHART).first).to_be_attached()


def test_lesson_recovers_from_chart_callback_exception(session):
    session.open_page("univariate?step=explore")
    session.click_element(session.page.locator(".gda-chart input[type=range]").first)
    assert_error_page(session)
    session.click_text("Try again")
    expect(session.sentence).to_be_visible()
    session.click_element(session.page.locator(".gda-chart input[type=range]").first)
    assert_error_page(session)
    session.click_text("Reset the lesson")
    expect(session.page.get_by_role("button", name="Back")).to_be_disabled()
    assert "explore" not in session.page.url


def test_browser_session_fails_on_the_error_page(session):
    session.allow_error_page = False
    session.open_page("fit").select_option("Model", "QDA")
    with pytest.raises(AssertionError, match="Traceback"):
        session.navigate_to("Evaluate")
