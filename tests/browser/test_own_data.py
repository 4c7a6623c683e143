"""Persistence of uploaded data and options, and their isolation between sessions."""

import re
import time

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.support import harness

PENGUINS = ["Adelie", "Chinstrap", "Gentoo"]


def build_csv(classes, row_count=60, seed=0):
    class_indices = np.arange(row_count) % len(classes)
    frame = pd.DataFrame(
        np.random.default_rng(seed).normal(size=(row_count, 3)) + class_indices[:, None], columns=list("abc")
    )
    return frame.assign(label=np.array(classes)[class_indices]).to_csv(index=False).encode()


def get_legend(session):
    return session.page.locator(".gda-plot").first.locator(".legendtext")


def get_model_menu(session):
    return session.page.get_by_role("combobox", name=re.compile("Model$"))


def configure_study(session, contents=None):
    session.open_page("fit").upload_file("Your own table", "heart.csv", contents or build_csv(["no", "yes"]))
    expect(get_legend(session)).to_have_text(["no", "yes"])
    expect(session.page.get_by_test_id("stAlertContentError")).to_have_count(0)
    session.select_option("Model", "QDA")
    session.type_text("Prior of yes, typed", 0.2)
    return session


def assert_study_restored(session):
    expect(get_legend(session)).to_have_text(["no", "yes"])
    session.wait_until_idle()
    expect(get_model_menu(session)).to_have_value("QDA")
    assert session.get_value("Prior of yes") == 0.2


def test_reload_restores_tables_and_options_but_new_tab_starts_empty(session):
    configure_study(session).navigate_to("Evaluate")
    session.upload_file("test file", "later.csv", build_csv(["no", "yes"], seed=1))
    expect(session.main).to_contain_text("later.csv")
    session.wait_until_idle()
    before = session.main.inner_text()
    session.page.reload()
    expect(session.main).to_have_text(before, use_inner_text=True)

    session.navigate_to("Fit")
    session.select_option("Data", "Iris flowers")
    session.open_page("univariate").navigate_to("Fit")
    expect(get_legend(session)).to_have_text(["setosa", "versicolor", "virginica"])
    session.select_option("Data", "heart.csv")
    assert_study_restored(session)

    session.page.close()
    session.open_tab()
    expect(get_legend(session.open_page("fit"))).to_have_text(PENGUINS)
    assert "heart" not in str(session.context.storage_state(indexed_db=True))


def test_server_restart_restores_study_and_accepts_next_upload(create_session):
    with harness.start_server() as first:
        session = configure_study(create_session(first))
    with harness.start_server(port=first.port) as second:
        expect(session.page.get_by_role("button", name="Undo")).to_be_disabled()  # so this is the new session
        expect(get_model_menu(session)).to_be_enabled()
        assert_study_restored(session)
        session.upload_file("Your own table", "next.csv", build_csv(["left", "right"]))
        expect(get_legend(session)).to_have_text(["left", "right"])
        assert "Traceback" not in second.read_log()


def test_session_expired_while_offline_is_restored(create_session):
    with harness.start_server(STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="1") as server:
        session = create_session(server)
        session.page.add_init_script(
            "WebSocket = class extends WebSocket { constructor(...args) { super(...args); window.lastSocket = this; } }"
        )
        configure_study(session).context.set_offline(True)
        session.page.evaluate("lastSocket.close()")  # Offline mode does not close an open socket.
        session.page.wait_for_timeout(4000)
        session.context.set_offline(False)
        expect(session.page.get_by_role("button", name="Undo")).to_be_disabled()
        expect(get_model_menu(session)).to_be_enabled()
        assert_study_restored(session)
        session.select_option("Model", "LDA")
        expect(session.page.get_by_role("button", name="Undo")).to_be_enabled()
        assert "Traceback" not in server.read_log()


def test_table_too_large_for_browser_storage_is_requested_by_name(session):
    contents = build_csv(["no", "yes"], row_count=150_000)
    configure_study(session, contents).page.reload()
    expect(session.main).to_contain_text("“heart.csv” was too large to keep. Upload it again")
    expect(session.page.locator(".gda-plot")).to_have_count(0)
    session.upload_file("Your own table", "heart.csv", contents)
    assert_study_restored(session)


def test_saved_study_opens_in_another_session(session, create_session):
    saved = configure_study(session).download_file("Save study")
    other = create_session().open_page("fit")
    other.upload_file("Your own table", "heart.gda", saved)
    assert_study_restored(other)
    other.click_text("Undo")
    expect(get_legend(other)).to_have_text(PENGUINS)


def build_heart_file():
    return {"name": "heart.csv", "mimeType": "text/csv", "buffer": build_csv(["no", "yes"])}


def start_upload(session, file):
    with session.page.expect_file_chooser() as dialog:
        session.page.get_by_test_id("stFileUploaderDropzone").click()
    dialog.value.set_files(file)


def test_upload_completes_after_navigation(session):
    pending_routes = []
    session.open_page("fit").page.route(re.compile("upload_file"), pending_routes.append)
    with session.page.expect_request(re.compile("upload_file")):
        start_upload(session, build_heart_file())
    session.navigate_to("Evaluate")
    pending_routes[0].continue_()
    expect(session.main).to_contain_text("heart.csv")


def test_upload_before_first_chart_completes(create_session):
    with harness.start_server() as new_server:
        session = create_session(new_server)
        session.page.goto(new_server.get_url("fit"))
        start_upload(session, build_heart_file())
        expect(get_legend(session)).to_have_text(["no", "yes"])
        assert "Traceback" not in new_server.read_log()


def test_search_shows_progress_and_can_be_stopped(session):
    session.open_page("fit").upload_file("Your own table", "big.csv", harness.generate_csv(6_000, 60, 8))
    session.select_option("Model", "QDA")
    session.page.get_by_role("button", name="Find the best model").click()
    expect(session.page.get_by_role("progressbar")).to_be_visible()
    session.page.get_by_role("button", name="Stop the search").click()
    expect(get_model_menu(session)).to_have_value("QDA")
    expect(session.main).to_contain_text("Held-out error")


def test_upload_over_memory_budget_is_rejected_before_buffering(create_session):
    with harness.start_server(GDA_MEMORY_MB="100") as limited_server:
        session = create_session(limited_server).open_page("fit")
        session.upload_file("Your own table", "big.csv", build_csv(["no", "yes"], row_count=60_000))
        expect(session.main).to_contain_text("Receiving this file needs about 7 MB of memory")
        expect(get_legend(session)).to_have_text(PENGUINS)
        session.click_text("Estimates")  # a rerun that changes no option
        expect(session.main).to_contain_text("Receiving this file needs")
        session.upload_file("Your own table", "small.csv", build_csv(["no", "yes"]))
        expect(session.main).not_to_contain_text("Receiving this file needs")


def test_uploads_of_closed_sessions_are_freed(create_session, tmp_path):
    with harness.start_server(STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="1") as server:
        session = configure_study(create_session(server))
        before = server.memory_megabytes
        (large := tmp_path / "large.csv").write_bytes(harness.generate_csv(560_000, 10, 2))  # 47 MB
        session.context.unroute_all()  # or Playwright would copy the upload to inspect it
        start_upload(session, large)
        expect(get_legend(session)).to_have_text(["group 0", "group 1"])
        session.wait_until_idle()
        assert server.memory_megabytes > before + 90
        session.page.close()
        for _ in range(60):
            if server.memory_megabytes < before + 40:
                return
            time.sleep(0.5)
        raise AssertionError(f"{server.memory_megabytes - before:.0f} MB were not freed")


def test_upload_does_not_leak_to_other_sessions_url_log_or_disk(create_session, tmp_path):
    with harness.start_server(TMPDIR=str(tmp_path)) as new_server:
        first, second = create_session(new_server).open_page("fit"), create_session(new_server).open_page("fit")
        directory_mtime = tmp_path.stat().st_mtime_ns
        first.upload_file(
            "Your own table", "secret.csv", build_csv(["secret-a", "secret-b"], row_count=40_000)
        )  # over 2 MB
        expect(get_legend(first)).to_have_text(["secret-a", "secret-b"])
        first.download_file("Save study")
        assert tmp_path.stat().st_mtime_ns == directory_mtime
        assert first.page.url == new_server.get_url("fit")
        for title in ("Evaluate", "Predict", "Fit"):
            second.navigate_to(title)
            expect(second.main).to_contain_text("Adelie")
            assert "secret" not in second.page.content()
        assert "secret" not in new_server.read_log()


def test_pasted_cells_are_fitted(session):
    session.open_page("fit").click_text("Paste")
    cells = session.page.get_by_role("textbox", name="Cells copied")
    cells.click()
    session.page.evaluate(
        "text => navigator.clipboard.writeText(text)", build_csv(["a", "b"]).decode().replace(",", "\t")
    )
    session.page.keyboard.press("ControlOrMeta+V")
    session.page.get_by_role("button", name="Use these cells").click()
    expect(get_legend(session)).to_have_text(["a", "b"])
    expect(cells).to_be_hidden()
