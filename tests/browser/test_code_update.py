"""An update of the files under a running server, with connected sessions that hold instances of the old classes."""

import pytest
from playwright.sync_api import expect

from tests.support import harness
from tests.support.code_update import copy_app, update_app


@pytest.fixture
def app_server(browser, tmp_path):
    with harness.start_server(copy_app(tmp_path)) as server:
        yield server


def wait_for_version(session, version):
    """Wait until the page and the chart's JavaScript both have `version`."""
    session.get_app_frame().wait_for_function(f"window.chartVersion === {version}")
    expect(session.main).to_contain_text(f"Version {version}")
    session.wait_for_chart()


def test_session_that_opens_another_page_switches_version_and_keeps_its_study(
    create_cloud_session, app_server, tmp_path
):
    session = create_cloud_session(app_server).open_page("fit")
    session.upload_file("Your own table", "groups.csv", harness.generate_csv(60, 2, 2))
    session.type_text("Prior of group 1, typed", 0.2)
    update_app(tmp_path, 2)
    session.app.get_by_test_id("stSidebarNav").get_by_text("Predict", exact=True).click()
    wait_for_version(session, 2)
    assert session.get_value("Prior of group 1") == 0.2
    session.upload_file("A file of cases", "cases.csv", b"feature 0,feature 1\n0,0\n")
    assert b"P(group 1)" in session.download_file("Predictions")
    assert "Traceback" not in app_server.read_log()


def test_idle_lesson_switches_version_with_a_new_session_and_keeps_its_state(
    create_cloud_session, app_server, tmp_path
):
    session = create_cloud_session(app_server).open_page("lda_vs_qda?classes=1_0_1_0_1_0~1_2_1_0_1_0")
    session.drag_mouse((2, 0), (4, 0))
    update_app(tmp_path, 2)
    create_cloud_session(app_server).open_page("")
    wait_for_version(session, 2)
    assert session.get_value("Mean x₁ of class 2") == pytest.approx(4, abs=0.1)
    assert "Traceback" not in app_server.read_log()
