import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import harness

DOWNLOAD_URL = re.compile(r"(?<!/static)/media/")


def build_expected_contents(digit):
    return b"x" * 1_000_000 + str(digit).encode() + b"y" * 9_000_000


@pytest.fixture(scope="module")
def download_server(browser):
    with harness.start_server(Path(__file__).with_name("downloads_app.py"), PYTHONPATH=str(harness.ROOT)) as server:
        yield server


@pytest.fixture
def open_download_page(create_session, download_server):
    def open_session(session=None):
        session = session or create_session(download_server)
        session.media_responses = []
        session.page.on(
            "response", lambda response: DOWNLOAD_URL.search(response.url) and session.media_responses.append(response)
        )
        session.page.goto(session.server.get_url())
        return session

    return open_session


def test_download_is_per_session_and_uses_unconfirmed_input(open_download_page):
    first, second = open_download_page(), open_download_page()
    for session, digit in [(first, 1), (second, 2), (first, 3)]:
        session.type_text("Digit", digit, confirm_key=None)
        assert (session.download_file("Save") == build_expected_contents(digit)) is True


def test_download_url_is_unique_uncompressed_and_single_use(open_download_page):
    session = open_download_page()
    for _ in range(2):
        session.download_file("Save")
        session.wait_until_idle()
    urls = {response.url for response in session.media_responses}
    assert len(urls) == 2
    assert not any("content-encoding" in response.headers for response in session.media_responses)
    assert [session.context.request.get(url).status for url in urls] == [404, 404]


@pytest.mark.parametrize(("supports_ranges", "expected_statuses"), [(True, [206, 206]), (False, [200])])
def test_download_through_a_proxy_is_complete_and_transferred_once(
    create_cloud_session, open_download_page, download_server, supports_ranges, expected_statuses
):
    session = open_download_page(create_cloud_session(download_server, supports_ranges))
    assert (session.download_file("Save") == build_expected_contents(0)) is True
    assert [response.status for response in session.media_responses] == expected_statuses
    assert not any("content-encoding" in response.headers for response in session.media_responses)


def test_file_in_parts_is_complete_even_if_two_parts_are_equal(open_download_page):
    assert (open_download_page().download_file("Stream") == b"0" * (10 << 20) + b"1" * (4 << 20)) is True


def test_proxy_page_with_status_200_is_not_saved_as_the_file(open_download_page):
    session = open_download_page()
    session.page.route(DOWNLOAD_URL, lambda route: route.fulfill(body="<p>Sign in</p>"))
    session.click_text("Save")
    expect(session.page.locator(".gda-transfer")).to_contain_text("digit.csv did not arrive")


def test_failed_download_shows_its_error(open_download_page):
    session = open_download_page()
    session.type_text("Digit", 9)
    session.click_text("Save")
    expect(session.page.get_by_test_id("stAlert")).to_contain_text("Nine is too many.")


def test_invalid_number_keeps_the_previous_value_and_shows_an_error(open_download_page):
    session = open_download_page()
    session.type_text("Digit", "8/2")
    session.type_text("Digit", "1,000")
    expect(session.main).to_contain_text("could mean 1000 or 1")
    expect(session.page.get_by_label("Digit")).to_have_value("4")
    session.type_text("Digit", 5)
    expect(session.main).not_to_contain_text("could mean")


def test_predictions_use_an_unconfirmed_prior(session):
    cases = b"bill length (mm),bill depth (mm),flipper length (mm),body mass (g)\n44,18,192,3800\n"
    session.open_page("predict").upload_file("A file of cases", "cases.csv", cases)
    odds = []
    for prior in (0.2, 0.6):
        session.type_text("Prior of Adelie, typed", prior, confirm_key=None)
        (row,) = csv.DictReader(session.download_file("Predictions").decode().splitlines())
        odds.append(float(row["P(Adelie)"]) / (1 - float(row["P(Adelie)"])))
    assert odds[1] / odds[0] == pytest.approx((0.6 / 0.4) / (0.2 / 0.8), rel=1e-6)
