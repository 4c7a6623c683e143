"""The app in a sandboxed frame, behind a reverse proxy with a path prefix."""

import csv

from playwright.sync_api import expect


def test_live_chart_repaints_and_its_state_survives_a_reload_of_the_host_page(cloud_session):
    session = cloud_session.open_page("lda_vs_qda?classes=1_0_1_0_1_0~1_2_1_0_1_0")
    assert session.get_painted_classes([(1.5, 0)]) == [[1]]  # The boundary is midway between the means: x = 1.
    initial_url = session.page.url
    session.drag_mouse((2, 0), (4, 0))
    assert session.get_painted_classes([(1.5, 0)]) == [[0]]
    expect(session.page).not_to_have_url(initial_url)
    session.reload_page()
    assert session.get_painted_classes([(1.5, 0), (2.5, 0)]) == [[0], [1]]


def test_uploaded_cases_are_downloaded_with_predictions(cloud_session):
    cases = b"bill length (mm),bill depth (mm),flipper length (mm),body mass (g)\n47,15,217,5100\n"  # Gentoo's means.
    cloud_session.open_page("predict").upload_file("A file of cases", "cases.csv", cases)
    (row,) = csv.DictReader(cloud_session.download_file("Predictions").decode().splitlines())
    assert float(row["P(Gentoo)"]) > 0.99
